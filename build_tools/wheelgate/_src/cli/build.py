"""`wheelgate build`."""

import argparse
import json
from pathlib import Path

from wheelgate._src.base.report import Report
from wheelgate._src.build.stage import build
from wheelgate._src.builders.choice import NAMES
from wheelgate._src.cli.options import add_project_argument
from wheelgate._src.cli.outputs import set_step_outputs
from wheelgate._src.init.jobs import list_jobs
from wheelgate._src.project.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_build_options(parser)
    add = parser.add_argument
    add("--into", type=Path, default=Path("wheelhouse"), metavar="DIR", help="default: wheelhouse")
    add("--verify", action="store_true", help="build twice, and name the members that differ")
    part = parser.add_mutually_exclusive_group().add_argument
    part("--list-jobs", action="store_true", help="build nothing; list the workflow's jobs")
    part("--sdist-only", action="store_true", help="build no wheel")
    part(
        "--from-sdist",
        type=Path,
        metavar="PATH",
        help="build only wheels, from this sdist or the one in this folder",
    )


def add_build_options(parser: argparse.ArgumentParser) -> None:
    """Those that `release` has too."""
    add_builder_options(parser)
    parser.add_argument(
        "--no-reuse", action="store_true", help="build even what an earlier run has built"
    )


def add_builder_options(parser: argparse.ArgumentParser) -> None:
    """Those that `plan` has too."""
    add_project_argument(parser)
    add = parser.add_argument
    add(
        "--builder",
        type=str.lower,
        choices=NAMES,
        default="auto",
        help="auto takes cibuildwheel; where that cannot run, a rehearsal takes zig or host",
    )
    add(
        "--targets",
        action="append",
        default=[],
        metavar="TARGETS",
        help="identifiers, patterns over the project's targets such as '*-manylinux_*', or "
        "'all' (default: the running CPython's)",
    )


def run(options: argparse.Namespace) -> Report:
    if options.list_jobs:
        report = list_jobs(load_settings(options.project).targets)
        jobs = json.dumps(report.to_json()["jobs"])
        set_step_outputs({"jobs": jobs, "not-run": " ".join(report.not_run)})
        return report
    return build(
        options.project,
        options.into,
        builder=options.builder,
        targets=options.targets,
        sdist=options.from_sdist,
        wheels=not options.sdist_only,
        reuse=not options.no_reuse,
        verify=options.verify,
    )
