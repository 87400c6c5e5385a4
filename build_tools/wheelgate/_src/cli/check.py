"""`wheelgate check`."""

import argparse
from pathlib import Path

from wheelgate._src.base.report import Report
from wheelgate._src.check.stage import check
from wheelgate._src.cli.options import add_project_option
from wheelgate._src.project.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dist",
        type=Path,
        nargs="?",
        default=Path("dist"),
        metavar="DIST",
        help="the folder that holds the release (default: dist)",
    )
    parser.add_argument(
        "--previous",
        metavar="DIR|VERSION",
        help="the release to compare with: a folder, or a version or `latest` on the index",
    )
    parser.add_argument(
        "--index-url", metavar="URL", help="the simple index for --previous (default: PyPI)"
    )
    add_project_option(parser)


def run(options: argparse.Namespace) -> Report:
    settings = load_settings(options.project) if options.project else None
    return check(options.dist, settings, previous=options.previous, index_url=options.index_url)
