"""`wheelgate release`."""

import argparse
from collections.abc import Sequence

from packaging.utils import parse_wheel_filename

from wheelgate._src.base.report import FileResult, format_size
from wheelgate._src.cli import text
from wheelgate._src.cli.build import add_build_options
from wheelgate._src.cli.publish import add_repository_options, inherited_index_url, install_line
from wheelgate._src.cli.smoke import add_python_options
from wheelgate._src.release import ReleaseReport, TargetResult, release

_FILE_COLUMNS = ("file", "size", "tags", "index")
_TARGET_COLUMNS = ("target", "built by", "checked", "run on")


def configure(parser: argparse.ArgumentParser) -> None:
    add_build_options(parser)
    add_python_options(parser)
    add_repository_options(parser)


def run(options: argparse.Namespace) -> ReleaseReport:
    return release(
        options.project,
        builder=options.builder,
        targets=options.targets,
        reuse=not options.no_reuse,
        previous=options.previous,
        pythons=options.python,
        also_pythons=options.also_python,
        repository=options.repository,
        index_url=inherited_index_url(options),
        allow_not_run=options.allow_not_run,
        patience=options.patience,
    )


def render(report: ReleaseReport, *, verbose: bool = False) -> str:
    results = {(stage.stage, file.name): file for stage in report.stages for file in stage.files}
    files = {name: file for (stage, name), file in results.items() if stage in ("build", "collect")}
    ending = [text.verdict(report), install_line(report.install)]
    if not report.ok:
        ending = [
            f"Full logs: {text.printable(str(report.logs))}",
            f"release: refused by the {report.stages[-1].stage} stage",
        ]
    parts = [
        text.render_findings(report.findings, verbose=verbose),
        "\n".join(map(text.indented, report.notes)),
        text.render_table(_FILE_COLUMNS, [_file_row(each, results) for each in files.values()]),
        text.render_table(_TARGET_COLUMNS, sorted(map(_target_row, report.targets), key=_platform)),
        "\n".join(filter(None, ending)),
    ]
    return "\n\n".join(filter(None, parts))


def _file_row(file: FileResult, results: dict[tuple[str, str], FileResult]) -> list[str]:
    upload = results.get(("publish", file.name))
    size = format_size(file.size or 0)
    return [file.name, size, _tags(file.name), upload.status if upload else ""]


def _target_row(result: TargetResult) -> list[str]:
    where = result.ran_on if result.smoke in ("passed", "") else f"{result.smoke}: {result.ran_on}"
    return [result.target, result.built_by or "not built", result.checked, where]


def _platform(row: Sequence[str]) -> str:
    return row[0].partition("-")[2]


def _tags(name: str) -> str:
    if not name.endswith(".whl"):
        return "source"
    # Of a platform's aliases, the modern one: manylinux_2_17, not manylinux2014.
    tags = parse_wheel_filename(name)[3]
    return str(max(tags, key=str))
