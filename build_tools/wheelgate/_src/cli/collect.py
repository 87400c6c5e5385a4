"""`wheelgate collect`."""

import argparse
from pathlib import Path

from wheelgate._src.base.report import Report
from wheelgate._src.collect.stage import collect


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SRC", help="a folder, a zip, a wheel or an sdist"
    )
    parser.add_argument(
        "--into",
        default=Path("dist"),
        type=Path,
        metavar="DIST",
        help="the folder for the release (default: dist); the rest goes to extra_wheels/ beside it",
    )
    parser.add_argument("--version", help="the version to keep (default: the newest)")


def run(options: argparse.Namespace) -> Report:
    return collect(options.sources, options.into, version=options.version)
