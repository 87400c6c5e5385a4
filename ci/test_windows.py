"""Run the tests under CPython for Windows, on Linux with wine. Arguments go to pytest."""

import re
import shlex
import sys
import tempfile
import tomllib
from pathlib import Path

from _bootstrap import LOCKS, ROOT, enter

_TARGET = "cp312-win_amd64"
_SUITES = ["tests/runtime", "tests/wheelgate"]
# What only lints or builds.
_NOT_NEEDED = re.compile("clang-format|import-linter|nanobind|ruff|scikit-build-core|zizmor")
_SECONDS = 3 * 3600


def main() -> int:
    import wheelgate
    from wheelgate._src.base.progress import output_to
    from wheelgate._src.project.targets import parse_target
    from wheelgate._src.runners.environment import NotRunError
    from wheelgate._src.runners.table import runner_for, why_not_run

    target = parse_target(_TARGET)
    if not (runner := runner_for(target)):
        print(f"Cannot run {target}: {why_not_run(target)}", file=sys.stderr)
        return 2
    log = ROOT / ".cache" / "windows.log"
    log.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as name, wheelgate.progress_to(print):
        scratch = Path(name)
        for project in (ROOT, ROOT / "build_tools"):
            built = wheelgate.build(project, scratch / "dist", builder="zig", targets=[_TARGET])
            if not built.ok:
                print(*(each.message for each in built.errors), sep="\n", file=sys.stderr)
                return 1
        environment = runner.environment(runner.interpreter_for(target), scratch, log)
        with output_to(lambda text: print(text, end="", flush=True)):
            if not environment.install(_requirements(scratch)).ok:
                return 1
            tests = ["python", "-m", "pytest", "-rfEs", *(sys.argv[1:] or _SUITES)]
            try:
                return not environment.run(tests, _SECONDS, cwd=ROOT, variables=_variables()).ok
            except NotRunError as reason:
                print(reason, file=sys.stderr)
                return 1


def _variables() -> dict[str, str]:
    """The tests of wheelgate compile their samples with this machine's zig."""
    zig = ["/usr/bin/env", f"HOME={Path.home()}", sys.executable, "-m", "ziglang"]
    return {"LINUX_ZIG": shlex.join(zig)}


def _requirements(scratch: Path) -> list[str]:
    """The wheels, and the packages of the tests on Linux, at the same versions."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    names = [it for it in groups["test"] if isinstance(it, str) and not _NOT_NEEDED.match(it)]
    pins = re.findall(r"^\w.*?(?= \\$)", (LOCKS / "test.txt").read_text("utf-8"), re.MULTILINE)
    (scratch / "pins.txt").write_text("\n".join(pins), encoding="utf-8")
    wheels = [str(each) for each in scratch.glob("dist/*.whl")]
    return [*wheels, "wheelgate[tools]", *names, "--constraints", "pins.txt"]


if __name__ == "__main__":
    enter("test")
    sys.exit(main())
