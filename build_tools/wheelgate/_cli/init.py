"""`wheelgate init`."""

import argparse
from pathlib import Path

from wheelgate._init.stage import init
from wheelgate._report import Report
from wheelgate._settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", nargs="?", type=Path, default=Path(), help="default: the current folder")
    add("--workflow", default="release.yml", metavar="NAME", help="default: %(default)s")
    add(
        "--requirement",
        help="what the workflow gives pip to install wheelgate, such as a git URL "
        "(default: this version, by name)",
    )
    add("--force", action="store_true", help="replace a workflow of that name")


def run(options: argparse.Namespace) -> Report:
    return init(
        load_settings(options.project),
        workflow=options.workflow,
        requirement=options.requirement,
        force=options.force,
    )
