"""`wheelgate api`."""

import argparse
from pathlib import Path

from wheelgate._api.generate import generate_api
from wheelgate._cli._options import add_output_options
from wheelgate._report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    generate = actions.add_parser("generate", help="write the public modules from the marks")
    generate.add_argument("project", nargs="?", type=Path, default=Path())
    add_output_options(generate)


def run(options: argparse.Namespace) -> Report:
    return generate_api(options.project)
