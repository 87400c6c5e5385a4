"""`wheelgate notes`."""

import argparse

from wheelgate._src.base.progress import progress
from wheelgate._src.cli.api_diff import render_markdown
from wheelgate._src.cli.options import add_dist_arguments, add_index_url_option, named_settings
from wheelgate._src.cli.outputs import set_step_outputs
from wheelgate._src.notes.stage import NotesReport, release_notes

_LONGEST = 120_000  # GitHub refuses a release whose notes have over 125,000 characters


def configure(parser: argparse.ArgumentParser) -> None:
    add_dist_arguments(parser)
    add_index_url_option(parser)


def run(options: argparse.Namespace) -> NotesReport:
    report = release_notes(options.dist, named_settings(options), index_url=options.index_url)
    for note in report.notes:  # standard output is for the notes alone
        progress(note)
    set_step_outputs({"prerelease": str(report.is_prerelease).lower()})
    return report


def render(report: NotesReport, *, verbose: bool = False) -> str:
    parts = [report.changelog, render_markdown(report.api) if report.api else None]
    text = "\n\n".join(filter(None, parts)) or f"{report.project} {report.version}"
    if len(text) > _LONGEST:
        return text[:_LONGEST].rpartition("\n")[0] + "\n\nThe rest is left out for its length."
    return text
