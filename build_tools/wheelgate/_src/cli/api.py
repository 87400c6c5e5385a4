"""`wheelgate api`: generate, check and accept."""

import argparse
from pathlib import Path

from wheelgate._src.api.accept import accept_api
from wheelgate._src.api.check import check_api
from wheelgate._src.api.generate import generate_api
from wheelgate._src.base.report import Report
from wheelgate._src.cli.options import add_output_options
from wheelgate._src.project.settings import load_settings

_TARGET = "a project folder, a wheel or a folder of wheels (default: the current folder)"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_output_options(action)
        return action

    generate = add_action("generate", "write the public modules and the reference from the marks")
    generate.add_argument(
        "target", nargs="?", default=".", metavar="PROJECT", help="default: the current folder"
    )
    check = add_action("check", "find stale generated files, leaks and breaks, running no code")
    accept = add_action("accept", "write the snapshot, which accepts every change since the last")
    for action in (check, accept):
        action.add_argument("target", nargs="?", default=".", metavar="TARGET", help=_TARGET)
        action.add_argument(
            "--project",
            type=Path,
            metavar="DIR",
            help="the folder with the settings (default: TARGET, or for wheels the current one)",
        )
    check.add_argument(
        "--previous", metavar="OLD", help="the last release, in any of the forms of TARGET"
    )
    check.add_argument(
        "--strict", action="store_true", help="refuse leaks even with no marks and no snapshot"
    )


def run(options: argparse.Namespace) -> Report:
    if options.action == "generate":
        return generate_api(options.target)
    settings = options.project and load_settings(options.project)
    if options.action == "accept":
        return accept_api(options.target, settings)
    return check_api(options.target, settings, previous=options.previous, strict=options.strict)
