"""`wheelgate check`."""

import argparse

from wheelgate._src.base.report import Report
from wheelgate._src.check.stage import check
from wheelgate._src.cli.options import (
    add_dist_arguments,
    add_index_url_option,
    add_previous_option,
    named_settings,
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_dist_arguments(parser)
    add_previous_option(parser)
    add_index_url_option(parser)


def run(options: argparse.Namespace) -> Report:
    settings = named_settings(options)
    return check(options.dist, settings, previous=options.previous, index_url=options.index_url)
