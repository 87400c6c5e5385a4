"""Options that several commands share."""

import argparse
import os
from pathlib import Path

from wheelgate._src.project.settings import Settings, load_settings

_OUTPUT_FLAGS = {
    "--json": "print the report as JSON",
    "--quiet": "show no progress",
    "--verbose": "show every finding, and what each program prints as it comes",
}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Every command gets these; one with subcommands adds them to each of those."""
    # With no default, a subcommand's parser does not undo what its parent has read.
    for flag, summary in _OUTPUT_FLAGS.items():
        parser.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=summary)


def add_project_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="PROJECT",
        help="default: the current folder",
    )


def add_dist_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dist",
        nargs="?",
        type=Path,
        default=Path("dist"),
        metavar="DIST",
        help="the folder that holds the release (default: dist)",
    )
    parser.add_argument(
        "--project",
        type=Path,
        metavar="DIR",
        help="the folder whose pyproject.toml has the settings (default: found from the files)",
    )


def add_previous_option(parser: argparse.ArgumentParser, default: str = "none") -> None:
    parser.add_argument(
        "--previous",
        metavar="DIR|VERSION",
        help="the release to compare with: a folder, or a version or `latest` on the index "
        f"(default: {default})",
    )


def add_index_url_option(parser: argparse.ArgumentParser) -> None:
    """For a command that only reads."""
    parser.add_argument(
        "--index-url",
        metavar="URL",
        default=os.environ.get("WHEELGATE_INDEX_URL"),
        help="the simple index of earlier releases (default: $WHEELGATE_INDEX_URL, or else PyPI)",
    )


def named_settings(options: argparse.Namespace) -> Settings | None:
    return load_settings(options.project) if options.project else None
