"""`wheelgate check`."""

import argparse

from wheelgate._src.base.report import Report
from wheelgate._src.check.stage import check
from wheelgate._src.cli.options import add_dist_arguments, named_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_dist_arguments(parser)
    parser.add_argument(
        "--previous",
        metavar="DIR|VERSION",
        help="the release to compare with: a folder, or a version or `latest` on the index",
    )
    parser.add_argument(
        "--index-url", metavar="URL", help="the simple index for --previous (default: PyPI)"
    )


def run(options: argparse.Namespace) -> Report:
    settings = named_settings(options)
    return check(options.dist, settings, previous=options.previous, index_url=options.index_url)
