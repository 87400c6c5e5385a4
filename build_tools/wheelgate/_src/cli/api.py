"""`wheelgate api`: generate, check, accept and diff."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.api.accept import accept_api
from wheelgate._src.api.check import check_api
from wheelgate._src.api.diff import ApiDiff, diff_api
from wheelgate._src.api.generate import generate_api
from wheelgate._src.base.report import Report
from wheelgate._src.cli import api_diff, text
from wheelgate._src.cli.options import add_index_url_option, add_output_options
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
    _configure_diff(add_action("diff", "list what changed, and the version that fits"))


def _configure_diff(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    forms = "a project folder, a wheel, a folder of wheels, or an index's 1.2, latest or NAME==1.2"
    add("old", metavar="OLD", help=forms)
    add("new", metavar="NEW", nargs="?", default=".", help="the same (default: the current folder)")
    add("--markdown", action="store_true", help="print it for release notes")
    add("--no-import", action="store_true", help="run no code: read extensions from their stubs")
    add_index_url_option(parser)


@dataclass(frozen=True, kw_only=True)
class _MarkdownDiff(ApiDiff):
    """One that is to be printed as Markdown."""


def render(report: Report, *, verbose: bool = False) -> str:
    if isinstance(report, _MarkdownDiff):
        return api_diff.render_markdown(report)
    if isinstance(report, ApiDiff):
        return api_diff.render_text(report, verbose=verbose)
    return text.render(report, verbose=verbose)


def run(options: argparse.Namespace) -> Report:
    if options.action == "diff":
        diff = diff_api(
            options.old, options.new, index_url=options.index_url, imports=not options.no_import
        )
        return _MarkdownDiff(**vars(diff)) if options.markdown else diff
    if options.action == "generate":
        return generate_api(options.target)
    settings = options.project and load_settings(options.project)
    if options.action == "accept":
        return accept_api(options.target, settings)
    return check_api(options.target, settings, previous=options.previous, strict=options.strict)
