"""`wheelgate release`."""

import argparse
from collections import Counter

from packaging.utils import parse_wheel_filename

from wheelgate._src.base.report import FileResult, Severity, format_size
from wheelgate._src.cli import text
from wheelgate._src.cli.build import add_build_options
from wheelgate._src.cli.publish import add_repository_options, inherited_index_url, install_line
from wheelgate._src.cli.smoke import add_python_options
from wheelgate._src.release import ReleaseReport, release

_COLUMNS = ("file", "size", "tags", "checks", "where it ran", "index")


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
        text.render_table(_COLUMNS, [_row(each, report, results) for each in files.values()]),
        "\n".join(filter(None, ending)),
    ]
    return "\n\n".join(filter(None, parts))


def _row(
    file: FileResult, report: ReleaseReport, results: dict[tuple[str, str], FileResult]
) -> list[str]:
    smoke, upload = results.get(("smoke", file.name)), results.get(("publish", file.name))
    if not file.name.endswith(".whl"):
        where = "as the wheels' source"
    elif smoke and smoke.status != "passed":
        where = f"{smoke.status}: {smoke.detail}"
    else:
        where = smoke.detail if smoke else ""
    size = format_size(file.size or 0)
    checks = _checks(file.name, report)
    return [file.name, size, _tags(file.name), checks, where, upload.status if upload else ""]


def _tags(name: str) -> str:
    if not name.endswith(".whl"):
        return "source"
    # Of a platform's aliases, the modern one: manylinux_2_17, not manylinux2014.
    tags = parse_wheel_filename(name)[3]
    return str(max(tags, key=str))


def _checks(name: str, report: ReleaseReport) -> str:
    checked = [each for each in report.stages if each.stage == "check"]
    counts = Counter(each.severity for it in checked for each in it.findings if each.file == name)
    if counts[Severity.ERROR]:
        return "refused"
    if warnings := counts[Severity.WARNING]:
        return f"{warnings} warning{'s' * (warnings > 1)}"
    return "passed" if checked else ""
