"""Options that several commands share."""

import argparse
from pathlib import Path


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Every command gets these; one with subcommands adds them to each of those."""
    # With no default, a subcommand's parser does not undo what its parent has read.
    for flag, summary in [("--json", "print the report as JSON"), ("--quiet", "show no progress")]:
        parser.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=summary)


def add_project_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the folder whose pyproject.toml has the settings (default: the current one)",
    )
