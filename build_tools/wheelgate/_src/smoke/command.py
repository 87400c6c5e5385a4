"""`smoke-command`, which no shell runs."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from itertools import groupby, takewhile
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import find_program
from wheelgate._src.base.report import Finding
from wheelgate._src.project.settings import Settings
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def run_smoke_command(
    settings: Settings, file: str, environment: Environment, seconds: float
) -> Iterator[Finding]:
    project = str(settings.project.absolute())
    for is_separator, group in groupby(settings.smoke_command, lambda word: word == "&&"):
        words = [word.replace("{project}", project) for word in group]
        if not is_separator and (cause := _failure(words, environment, seconds)):
            yield rules.COMMAND.finding(cause, file)
            return


def belongs_to_another_python(program: str, environment: Environment) -> bool:
    """Such as a `pytest` on PATH, which would test whatever its own Python has installed."""
    if Path(program).name != program or shutil.which(program, path=environment.scripts):
        return False
    if not (found := find_program(program)):
        return False
    if found.lower().endswith(".exe"):  # an entry point's launcher has a zip at its end
        return zipfile.is_zipfile(found)
    with Path(found).open("rb") as stream:
        head = stream.read(300)
    return head.startswith(b"#!") and (b"python" in head or b"pyenv" in head)


def _failure(words: list[str], environment: Environment, seconds: float) -> str | None:
    assignments = list(takewhile(_ASSIGNMENT.match, words[:-1]))
    # The command reads the checkout itself, which it must leave as it was.
    variables = {"PYTHONDONTWRITEBYTECODE": "1"}
    variables |= dict(each.split("=", 1) for each in assignments)
    words = words[len(assignments) :]
    if belongs_to_another_python(words[0], environment):
        return f"`{words[0]}` is not in the fresh environment; add it to smoke-requires"
    try:
        ended = environment.run(words, seconds, variables=variables)
    except ToolError as error:
        return str(error)
    return None if ended.ok else f"`{ended.command}` {ended.ending}\n{ended.tail()}".strip()
