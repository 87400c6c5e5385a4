"""Rules of `smoke`."""

from wheelgate._src.base.report import Rule, Severity

INSTALL = Rule(
    "smoke-install",
    Severity.ERROR,
    "The file does not build or install, or its dependencies cannot be met.",
    "Correct the dependencies or the build; the log has the installer's whole output.",
)
IMPORT = Rule(
    "smoke-import",
    Severity.ERROR,
    "A public package or an extension fails to import, or comes from elsewhere than the wheel. A "
    "warning for a part that needs an optional dependency or another system.",
    "Ship the missing module, or declare the dependency.",
)
CRASH = Rule(
    "smoke-crash",
    Severity.ERROR,
    "The interpreter crashed, exited or ran past the time limit.",
    "Repeat the step under `python -X faulthandler`. If it is only slow, raise `smoke-timeout`.",
)
VERSION = Rule(
    "smoke-version",
    Severity.ERROR,
    "`__version__` is not the version in the metadata.",
    "Keep the version in one place.",
)
ENTRY_POINT = Rule(
    "smoke-entry-point",
    Severity.ERROR,
    "An entry point does not load. A warning for a plugin whose host is not installed.",
    "Correct the entry point in pyproject.toml, or declare what it imports.",
)
COMMAND = Rule(
    "smoke-command",
    Severity.ERROR,
    "`smoke-command` failed, crashed or ran past the time limit.",
    "Read the log. The command runs in an empty folder: reach your files through {project}.",
)
TESTS = Rule(
    "smoke-tests",
    Severity.ERROR,
    "The tests that the project gives cibuildwheel failed, crashed or ran past the time limit.",
    "Read the log. If they need their container, set `smoke-command` to what can run anywhere.",
)
LEFT_OUT = Rule(
    "smoke-left-out",
    Severity.WARNING,
    "A step of the tests would have changed this machine's system, and was not run.",
    "If the tests need what it installs, install that yourself.",
)
PROGRAM = Rule(
    "smoke-program",
    Severity.ERROR,
    "A program of the wheel crashes or cannot be loaded, whatever its arguments. A warning for a "
    "script that may only lack an extra.",
    "Install the wheel and start the program; the log has what it printed.",
)
CPU = Rule(
    "smoke-cpu",
    Severity.ERROR,
    "Under qemu, on the oldest CPU that its dependencies run on, the wheel dies of an illegal "
    "instruction.",
    "Build without -march=native and the like, or choose the newer instructions at run time.",
)
SIDE_EFFECT = Rule(
    "smoke-changes-process",
    Severity.ERROR,
    "An import makes the whole process flush tiny floats to zero. A warning for a free-threaded "
    "wheel that turns the GIL back on.",
    "Build without -Ofast, -ffast-math and -funsafe-math-optimizations, when linking too.",
)
NOT_RUN = Rule(
    "not-run",
    Severity.ERROR,
    "No wheel could run here. A warning for a target with no interpreter, and for an sdist that "
    "could not be built for want of a compiler or an index.",
    "Run `wheelgate smoke` on a machine that fits, or name an interpreter with --python.",
)
SDIST_DIFFERS = Rule(
    "sdist-builds-less",
    Severity.WARNING,
    "Built here, the sdist lacks modules of the release's wheel for the same interpreter.",
    "Include their sources in the sdist, and look for a skipped compile step in the log.",
)
