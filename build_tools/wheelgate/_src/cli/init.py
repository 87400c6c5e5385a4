"""`wheelgate init`."""

import argparse

from wheelgate._src.base.report import Report
from wheelgate._src.cli.options import (
    add_index_url_option,
    add_previous_option,
    add_project_argument,
)
from wheelgate._src.init.stage import SERVICES, init


def configure(parser: argparse.ArgumentParser) -> None:
    add_project_argument(parser)
    add = parser.add_argument
    add("--ci", type=str.lower, choices=SERVICES, default="github", help="default: %(default)s")
    add("--workflow", metavar="NAME", help="default: release.yml, or .gitlab-ci.yml")
    add(
        "--requirement",
        help="what the workflow gives pip to install wheelgate, such as a git URL "
        "(default: a copy of this one, put into the repository)",
    )
    add_previous_option(parser, "latest")
    add_index_url_option(parser)
    add("--force", action="store_true", help="replace a workflow of that name")


def run(options: argparse.Namespace) -> Report:
    return init(
        options.project,
        ci=options.ci,
        workflow=options.workflow,
        requirement=options.requirement,
        previous=options.previous,
        index_url=options.index_url,
        force=options.force,
    )
