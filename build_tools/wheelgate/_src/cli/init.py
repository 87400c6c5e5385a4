"""`wheelgate init`."""

import argparse

from wheelgate._src.base.report import Report
from wheelgate._src.cli.options import add_project_argument
from wheelgate._src.init.stage import init


def configure(parser: argparse.ArgumentParser) -> None:
    add_project_argument(parser)
    add = parser.add_argument
    add("--workflow", default="release.yml", metavar="NAME", help="default: %(default)s")
    add(
        "--requirement",
        help="what the workflow gives pip to install wheelgate, such as a git URL "
        "(default: this version, by name)",
    )
    add("--force", action="store_true", help="replace a workflow of that name")


def run(options: argparse.Namespace) -> Report:
    return init(
        options.project,
        workflow=options.workflow,
        requirement=options.requirement,
        force=options.force,
    )
