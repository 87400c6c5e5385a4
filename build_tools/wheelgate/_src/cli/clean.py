"""`wheelgate clean`."""

import argparse

from wheelgate._src.base.report import Report
from wheelgate._src.clean import clean
from wheelgate._src.cli.options import add_project_argument


def configure(parser: argparse.ArgumentParser) -> None:
    add_project_argument(parser)


def run(options: argparse.Namespace) -> Report:
    return clean(options.project)
