"""`wheelgate publish`."""

import argparse
import os
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.cli import text
from wheelgate._src.cli.options import add_dist_arguments, add_previous_option, named_settings
from wheelgate._src.cli.outputs import set_step_outputs
from wheelgate._src.publish.stage import DEFAULT_PATIENCE, PublishReport, publish, read_back


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_dist_arguments(parser)
    add_repository_options(parser)
    add(
        "--targets",
        action="append",
        default=[],
        help="what a rehearsal requires (default: the running CPython's); a real release needs all",
    )
    add(
        "--allow-no-targets",
        action="store_true",
        help="of a project with no `targets`, require only the last release's platforms",
    )
    add(
        "--receipts",
        type=Path,
        metavar="DIR",
        help="where the receipts are, at any depth (default: .wheelgate/receipts, beside DIST)",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--dry-run", action="store_true", help="check everything and print the plan")
    mode(
        "--stage",
        type=Path,
        metavar="DIR",
        help="check everything and copy what the index lacks here, for another uploader",
    )
    mode("--read-back", action="store_true", help="only compare DIST with what the index holds")


def add_index_options(parser: argparse.ArgumentParser) -> None:
    """Those that `plan` has too."""
    add = parser.add_argument
    add(
        "--repository",
        metavar="NAME_OR_URL",
        help="pypi, testpypi, a section of ~/.pypirc or an upload URL "
        "(default: a rehearsal against an index on loopback)",
    )
    add(
        "--index-url",
        metavar="URL",
        help="its simple index (default: $WHEELGATE_INDEX_URL, or else found from the upload URL)",
    )


def add_repository_options(parser: argparse.ArgumentParser) -> None:
    """Those that `release` has too."""
    add_index_options(parser)
    add_previous_option(parser, "with --repository, the last release there")
    add = parser.add_argument
    add("--allow-not-run", action="store_true", help="publish wheels that nobody has run")
    add(
        "--patience",
        type=_seconds,
        default=DEFAULT_PATIENCE,
        metavar="SECONDS",
        help="how long to outwait a transient fault or a stale page (default: %(default)s)",
    )


def inherited_index_url(options: argparse.Namespace) -> str | None:
    return options.index_url or os.environ.get("WHEELGATE_INDEX_URL")


def run(options: argparse.Namespace) -> PublishReport:
    if options.read_back:
        if options.repository is None:
            raise InputError("--read-back needs --repository: a rehearsal's index does not last.")
        return read_back(
            options.dist,
            options.repository,
            index_url=inherited_index_url(options),
            patience=options.patience,
        )
    report = publish(
        options.dist,
        named_settings(options),
        repository=options.repository,
        index_url=inherited_index_url(options) if options.repository else options.index_url,
        targets=options.targets,
        allow_not_run=options.allow_not_run,
        allow_no_targets=options.allow_no_targets,
        dry_run=options.dry_run,
        stage_into=options.stage,
        receipts=options.receipts,
        previous=options.previous,
        patience=options.patience,
    )
    if options.stage and report.ok:
        staged = sum(each.status == "staged" for each in report.files)
        set_step_outputs({"upload-url": report.upload_url or "", "staged": str(staged)})
    return report


def render(report: PublishReport, *, verbose: bool = False) -> str:
    return "\n".join(
        filter(None, [text.render(report, verbose=verbose), install_line(report.install)])
    )


def install_line(command: str | None) -> str:
    return f"Install it with: {text.printable(command)}" if command else ""


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of seconds, not {text!r}")
    return float(text)
