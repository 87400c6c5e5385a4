"""`wheelgate smoke`."""

import argparse
import shlex
from pathlib import Path

from wheelgate._src.base.quoting import keeping_backslashes
from wheelgate._src.base.report import Report
from wheelgate._src.cli.options import (
    add_dist_arguments,
    add_index_url_option,
    add_previous_option,
    named_settings,
)
from wheelgate._src.smoke.stage import smoke


def configure(parser: argparse.ArgumentParser) -> None:
    add_dist_arguments(parser)
    add_python_options(parser)
    add_previous_option(parser)
    add_index_url_option(parser)
    parser.add_argument("--no-sdist", action="store_true", help="do not build and run the sdist")
    parser.add_argument("--extras", action="store_true", help="try each extra too")
    parser.add_argument("--lowest", action="store_true", help="try the lowest dependencies too")
    parser.add_argument(
        "--allow-not-run", action="store_true", help="only warn if no wheel runs on this machine"
    )
    parser.add_argument(
        "--receipts", type=Path, metavar="DIR", help="default: .wheelgate/receipts beside DIST"
    )
    parser.add_argument(
        "--logs", type=Path, metavar="DIR", help="default: .wheelgate/logs beside DIST"
    )


def add_python_options(parser: argparse.ArgumentParser) -> None:
    """Those that `release` has too."""
    for flag, summary in [
        (
            "--python",
            "use this CPython, not the targets' or those found here; it may follow an emulator",
        ),
        ("--also-python", "use this CPython as well"),
    ]:
        parser.add_argument(
            flag, action="append", default=[], type=command, metavar="COMMAND", help=summary
        )


def run(options: argparse.Namespace) -> Report:
    return smoke(
        options.dist,
        named_settings(options),
        pythons=options.python,
        also_pythons=options.also_python,
        sdist=not options.no_sdist,
        extras=options.extras,
        lowest=options.lowest,
        allow_not_run=options.allow_not_run,
        receipts=options.receipts,
        logs=options.logs,
        previous=options.previous,
        index_url=options.index_url,
    )


def command(text: str) -> list[str]:
    """A path is taken whole, spaces and backslashes included."""
    is_whole = Path(text).is_file() or not text.strip()
    return [text] if is_whole else shlex.split(keeping_backslashes(text))
