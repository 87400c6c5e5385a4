"""`wheelgate plan`."""

import argparse
from collections.abc import Iterator

from wheelgate._src.cli import text
from wheelgate._src.cli.build import add_builder_options
from wheelgate._src.cli.publish import add_index_options, inherited_index_url
from wheelgate._src.plan import PlanReport, plan


def configure(parser: argparse.ArgumentParser) -> None:
    add_builder_options(parser)
    add_index_options(parser)


def run(options: argparse.Namespace) -> PlanReport:
    return plan(
        options.project,
        builder=options.builder,
        targets=options.targets,
        repository=options.repository,
        index_url=inherited_index_url(options),
    )


def render(report: PlanReport, *, verbose: bool = False) -> str:
    return "\n\n".join(filter(None, [summary(report), text.render(report, verbose=verbose)]))


def summary(report: PlanReport) -> str:
    if not report.project:
        return ""
    state = {True: "has this version", False: "lacks this version", None: "cannot be read"}
    facts = {
        "release": f"{report.project} {report.version}",
        "tag": f"{report.tag}, {'on' if report.is_tagged else 'not on'} this commit",
        "index": f"{report.index_url} {state[report.is_taken]}{', to be resumed' * report.resumes}",
        "last release": report.last_version or "none known",
        "credentials": report.credentials or "none",
    }
    lines = [f"{name:13} {text.printable(value)}" for name, value in facts.items()]
    table = text.render_table(("targets", "builder", "runner", "tests"), list(_rows(report)))
    return "\n".join([*lines, "", table])


def _rows(report: PlanReport) -> Iterator[tuple[str, ...]]:
    """One for the Pythons of a platform that are treated alike."""
    pythons: dict[tuple[str, ...], list[str]] = {}
    for each in report.targets:
        python, _, platform = each.target.partition("-")
        way = (each.builder, each.runner or "none here", each.tests if each.runner else "")
        pythons.setdefault((platform, *way), []).append(python)
    for (platform, *rest), names in pythons.items():
        yield (f"{names[0] if len(names) == 1 else '{' + ','.join(names) + '}'}-{platform}", *rest)
