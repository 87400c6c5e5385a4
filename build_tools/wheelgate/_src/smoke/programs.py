"""Start each program that a wheel ships, to see that it lives past its loader."""

import os
import re
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgate._src.archives import Member, Wheel
from wheelgate._src.archives.names import is_sample
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Completed
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules

_SECONDS = 5  # one that is still running by then has started
# A program may refuse or even crash on what it does not expect, but not on all of these.
_ARGUMENTS = (("--help",), ("--version",), ())
_SCRIPT = re.compile(r"[^/]+\.data/scripts/([^/]+)")
_FORMATS = {"win": "PE", "macosx": "Mach-O"}
_SIGNALS = (signal.SIGABRT, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
# A wrapper passes its program's signal on as a shell does, or as sys.exit(-N).
_CRASH_CODES = {code for each in _SIGNALS for code in (128 + each, 256 - each)}
_BROKEN = re.compile(
    r"error while loading shared libraries|symbol lookup error|Library not loaded|Error relocating"
    r"|version `\w+_[\d.]+' not found|bad interpreter|^(?:SyntaxError|NameError): "
    r"|^(?:FileNotFound|Permission|OS)Error: .*site-packages|^/usr/bin/env: ",
    re.MULTILINE,
)
_IMPORT_FAILS = re.compile(r"^(?:ModuleNotFound|Import)Error: ", re.MULTILINE)


def start_programs(
    wheel: Wheel, file: str, environment: Environment, extra: str | None
) -> Iterator[Finding]:
    # Such a program may be for those who install an extra.
    has_extras = bool(wheel.metadata.get("provides_extra"))
    for name, command in _programs(wheel, environment, extra):
        try:
            endings = _failures(command, environment)
        except ToolError as error:
            yield rules.PROGRAM.finding(f"{name} does not start: {error}", file)
            continue
        if endings:
            first = endings[0]
            is_optional = has_extras and _IMPORT_FAILS.search(first.output)
            cause = f"the program {name} {first.ending}\n{first.tail(4)}".strip()
            yield rules.PROGRAM.finding(
                cause, file, severity=Severity.WARNING if is_optional else None
            )


def _programs(
    wheel: Wheel, environment: Environment, extra: str | None
) -> Iterator[tuple[str, list[str]]]:
    """Not the graphical scripts, which need a screen."""
    names = [
        each.name
        for each in wheel.entry_points
        if each.group == "console_scripts"
        and all(canonicalize_name(it) == extra for it in each.extras)
    ]
    for member in wheel.members:
        script = _SCRIPT.fullmatch(member.name)
        if script and (
            _is_program(member, environment) or _has_shebang(environment.scripts / script[1])
        ):
            names.append(script[1])
    for name in names:
        path = shutil.which(name, path=environment.scripts) or environment.scripts / name
        yield name, [str(path)]
    for name, member in wheel.tree.items():
        if _is_program(member, environment) and not is_sample(name):
            path = environment.site_packages / name
            is_executable = name.lower().endswith(".exe") or os.access(path, os.X_OK)
            if is_executable and (command := environment.program_command(path)):
                yield name, command


def _is_program(member: Member, environment: Environment) -> bool:
    """A few libraries can be started too, and a pure wheel may hold other systems' programs."""
    platform = parse_platform(environment.interpreter.platform)
    if not member.binary or member.binary.format != _FORMATS.get(platform.family, "ELF"):
        return False
    return not re.search(r"\.so(?:\.|$)", member.name) and any(
        not each.is_library and each.architecture == platform.architecture
        for each in member.binary.images
    )


def _has_shebang(script: Path) -> bool:
    if os.name == "nt" or not script.is_file():
        return False
    with script.open("rb") as stream:
        return stream.read(2) == b"#!"


def _failures(command: list[str], environment: Environment) -> list[Completed]:
    """Nothing as soon as one start is sound. What it writes goes to a home of its own."""
    home = environment.scratch / "home"
    home.mkdir(exist_ok=True)
    variables = {"HOME": str(home), "USERPROFILE": str(home), "QT_QPA_PLATFORM": "offscreen"}
    endings = []
    for arguments in _ARGUMENTS:
        ended = environment.run([*command, *arguments], _SECONDS, cwd=home, variables=variables)
        if not _has_failed(ended):
            return []
        endings.append(ended)
    return endings


def _has_failed(ended: Completed) -> bool:
    if ended.ok or ended.timed_out_after:
        return False
    crashed = ended.crashed or ended.returncode in _CRASH_CODES
    return crashed or bool(_BROKEN.search(ended.output) or _IMPORT_FAILS.search(ended.output))
