"""smoke, with real environments. Dependencies come from a folder of wheels made here."""

import os
import platform
import signal
import sys
from dataclasses import replace

import pytest
from binaries import EXTENSION, MAC, executable, extension, on_import
from factory import HOST, INIT, SERIES, Project, Release, Wheel, packed, rules, write

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.evidence.receipts import read_receipts, verdicts
from wheelgate._src.project.discovery import find_projects
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import Settings
from wheelgate._src.provision.interpreters import find_interpreters
from wheelgate._src.smoke.stage import smoke

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="the sample is not made for macOS")

IS_WINDOWS = sys.platform == "win32"
CRASH = "*(volatile int *)8 = 1;"
CRASHED = "crashed with status 0xc0000005" if IS_WINDOWS else "was killed by SIGSEGV"
ADDS = ("python", "-c", "import pebble_math; raise SystemExit(pebble_math.add(2, 3) != 5)")
LAZY = "def add(left, right):\n    from . import _core\n\n    return _core.add(left, right)\n"
WITH_EXTRA = {"dependencies": ("gravel; extra == 'plot'",), "fields": ("Provides-Extra: plot",)}


class Gravel(Project):
    """A dependency."""

    @property
    def stem(self):
        return f"gravel-{self.version}"


def gravel(version, source):
    wheel = Wheel(Gravel(version, "gravel", changed={"__init__.py": source}), None)
    wheel.edit("METADATA", "pebble-math", "gravel")
    wheel.edit("entry_points.txt", "pebble-math = gravel.cli:main", "sift = gravel:sift")
    return wheel


@pytest.fixture(autouse=True)
def local_index(tmp_path, monkeypatch):
    wheels = [gravel("1.0", ""), gravel("2.0", "def sift():\n    print('sifted')\n")]
    folder = write(tmp_path / "index", packed(*wheels))
    config = write(tmp_path, {"uv.toml": f"no-index = true\nfind-links = ['{folder}']".encode()})
    monkeypatch.setenv("UV_CONFIG_FILE", str(config / "uv.toml"))


@pytest.fixture
def run(tmp_path):
    """Run smoke on wheels, or on this machine's wheel of a project."""

    def run_smoke(*wheels, settings=None, **options):
        wheels = [Wheel(each, HOST) if isinstance(each, Project) else each for each in wheels]
        dist = write(tmp_path / "à publier [1] #2" / "dist", packed(*wheels))
        options.setdefault("pythons", [[sys.executable]])
        return smoke(dist, Settings(project=tmp_path, **settings or {}), **options)

    return run_smoke


def with_init(text, **options):
    return Project(changed={"__init__.py": INIT + text}, **options)


def test_a_foreign_wheel_is_not_run(run, tmp_path):
    host, foreign = Wheel(Project(), HOST), Wheel(Project(), MAC)
    report = run(host, foreign, settings={"smoke_command": ADDS})
    expected = {host.filename: "passed", foreign.filename: "not run"}
    assert report.findings == ()
    assert {each.name: each.status for each in report.files} == expected
    dist = next(tmp_path.glob("à*/dist"))
    [project] = find_projects(dist, Settings(project=tmp_path, smoke_command=ADDS))
    found = verdicts(project, dist.with_name(".wheelgate"))
    assert {name: each.status for name, each in found.items()} == expected


def test_running_nothing_is_no_pass(run):
    assert rules(run(Wheel(Project(), MAC), Project(requires_python=">=3.99"))) == {"not-run"}


def test_running_nothing_is_a_warning_where_that_is_allowed(run):
    report = run(Wheel(Project(), MAC), allow_not_run=True)
    assert report.ok
    assert [each.rule for each in report.findings] == ["not-run"]


def test_with_no_targets_every_interpreter_that_fits_is_used(run):
    versions = {each.label for each in find_interpreters() if each.version >= sys.version_info[:2]}
    [result] = run(Wheel(Project(), HOST, abi3=True), pythons=()).files
    kind, _, places = result.detail.partition(": ")
    assert kind == "imports only"
    assert set(places.partition(". ")[0].split("; ")) == {
        each for each in versions if not each.endswith("t")
    }


def test_with_targets_another_python_of_the_machine_is_not_used(run, monkeypatch):
    [here, *_] = find_interpreters()
    newer = replace(here, version=(3, 99, 0), abi="cp399")
    monkeypatch.setattr(
        "wheelgate._src.smoke.interpreters.find_interpreters", lambda: [newer, here]
    )
    settings = {"targets": (running_target().identifier, "cp312-win_amd64")}

    [result] = run(Wheel(Project(), HOST, abi3=True), settings=settings, pythons=()).files

    assert result.detail.partition(". ")[0] == f"imports only: {here.label}"  # qemu may follow


@pytest.mark.parametrize(
    ("project", "rule", "clue"),
    [
        (with_init("import gravel"), "smoke-import", "No module named 'gravel'"),
        (with_init("import pytest"), "smoke-import", "No module named 'pytest'"),
        (with_init("raise SystemExit(0)"), "smoke-import", "SystemExit"),
        (with_init("import os; os._exit(0)"), "smoke-crash", "exited with 0 while importing"),
        (
            with_init("import atexit, os; atexit.register(os.abort)"),
            "smoke-crash",
            f"{'exited with 3' if IS_WINDOWS else 'SIGABRT'} on shutdown",
        ),
        (with_init("__version__ = '1.9.0'"), "smoke-version", "'1.9.0', not 1.10.0"),
        (Project(script="cli:run"), "smoke-entry-point", "no attribute 'run'"),
        (Project(script="cli:__name__"), "smoke-entry-point", "cannot be called"),
        (Project(dependencies=("gravel>=3",)), "smoke-install", "gravel>=3"),
        (
            Project(changed={"plot/__init__.py": "import gravel"}),
            "smoke-import",
            "pebble_math.plot",
        ),
        (
            Project(package="pebble.math", changed={"_series.py": "("}),
            "smoke-import",
            "SyntaxError",
        ),
        (Project(changed={"area.py": "from .shapes import Disc"}), "smoke-import", ".shapes"),
        (
            Project(changed={"cli.py": "def main():\n    import gravel"}),
            "smoke-program",
            "No module named 'gravel'",
        ),
        (Project(package="json"), "smoke-import", "not from the installed wheel"),
    ],
)
def test_refused(run, project, rule, clue):
    report = run(project)
    assert report.errors[0].rule == rule
    assert clue in report.errors[0].message
    assert "Traceback" not in str(report)
    assert report.files[0].status == "failed"


@pytest.mark.parametrize(
    "project",
    [
        with_init("import gravel", dependencies=("gravel", "absent; os_name == 'java'")),
        with_init("__version__ = '1.10+g1234 (fast)'\nprint('hello')"),
        with_init("del __version__"),
        Project(changed={"for_django.py": "import django", "script.py": "raise SystemExit(1)"}),
        Project(changed={"fast.py": "from ._speedups import add"}),
        Project(changed={"cli.py": "import sys\ndef main():\n    int(sys.argv[1])"}),
        Project(changed={"plot/__init__.py": "import gravel"}, **WITH_EXTRA),
        Project(
            changed={"registry/__init__.py": "import winreg", "tests/__init__.py": "import pytest"}
        ),
        Project(changed={"__main__.py": "raise SystemExit(2)"}, package="pebble.math"),
    ],
)
def test_accepted(run, project):
    assert run(project).files[0].status == "passed"


def test_a_second_package_may_need_an_extra(run):
    wheel = Wheel(Project(**WITH_EXTRA), HOST)
    wheel.members["pebble_server.py"] = b"import gravel\n__version__ = '0.1'\n"
    assert run(wheel, extras=True).ok


def test_a_plugin_may_need_its_host(run):
    wheel = Wheel(Project(changed={"plugin.py": "import pytest"}), HOST)
    wheel.members[f"{wheel.info}/entry_points.txt"] += b"[pytest11]\npebble = pebble_math.plugin\n"
    report = run(wheel)
    assert report.ok
    assert rules(report, "warning") >= {"smoke-entry-point"}


@pytest.mark.parametrize(
    ("statements", "clue"),
    [
        (CRASH, f"{CRASHED} while importing pebble_math._core"),
        pytest.param(
            "extern void left_out(void); left_out();",
            "undefined symbol: left_out",
            marks=pytest.mark.skipif(IS_WINDOWS, reason="such a DLL cannot be linked"),
        ),
    ],
)
def test_each_extension_is_imported(run, statements, clue):
    wheel = Wheel(Project(changed={"__init__.py": LAZY}, **WITH_EXTRA), HOST)
    wheel.members[wheel.extension] = extension(HOST.target, on_import(statements))
    [finding] = run(wheel).errors
    assert clue in finding.message


@pytest.mark.parametrize("place", ["{stem}.data/scripts/count", "pebble_math/scripts/count"])
@pytest.mark.parametrize(("body", "refused"), [(CRASH, True), ("return 2;", False)])
def test_each_program_is_started(run, place, body, refused):
    wheel, name = Wheel(Project(), HOST), place.format(stem=Project().stem) + ".exe" * IS_WINDOWS
    wheel.members[name] = executable(HOST.target, body)
    assert [CRASHED in each.message for each in run(wheel).errors] == [True] * refused


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="sets that CPU's flags")
def test_an_import_that_changes_arithmetic(run):
    wheel = Wheel(Project(), HOST)
    flush = 'unsigned flags = 0x9fc0; __asm__ volatile("ldmxcsr %0" : : "m"(flags));'
    wheel.members[wheel.extension] = extension(HOST.target, on_import(flush))
    assert rules(run(wheel)) == {"smoke-changes-process"}


def test_a_workspaces_sibling_wins_over_the_index(run, tmp_path):
    for name in ("gravel", "pebble-math"):
        write(tmp_path / name, {"pyproject.toml": f'[project]\nname = "{name}"'.encode()})
    (tmp_path / "pyproject.toml").touch()
    needy = with_init("from gravel import unreleased as _new", dependencies=("gravel",))

    report = run(needy, gravel("1.5", "unreleased = sift = print"))

    assert [each.status for each in report.files] == ["passed", "passed"]


def test_a_hang_names_the_time_limit(run):
    report = run(with_init("import time; time.sleep(600)"), settings={"smoke_timeout": 0.5})
    assert "time limit of 0.5 s" in report.errors[0].message


@pytest.mark.skipif(IS_WINDOWS, reason="os.kill ends a process there, and wine has no console")
def test_an_interrupt_stops_the_run_and_leaves_no_receipt(run, tmp_path):
    interrupt = f"import os, time; os.kill({os.getpid()}, {signal.SIGINT:d}); time.sleep(600)"
    with pytest.raises(KeyboardInterrupt):
        run(with_init(interrupt))
    assert read_receipts(tmp_path) == []


def test_the_source_tree_hides_nothing(run, tmp_path, monkeypatch):
    wheel = Wheel(Project(), HOST)
    write(tmp_path, wheel.members)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    where = "import pebble_math, sys; assert pebble_math.__file__.startswith(sys.prefix)"
    assert run(wheel, settings={"smoke_command": ("python", "-c", where)}).ok
    del wheel.members[SERIES]
    assert rules(run(wheel)) == {"smoke-import"}


def test_smoke_requires_come_only_after_the_imports(run):
    settings = {"smoke_requires": ("gravel",), "smoke_command": ("sift",)}
    assert run(Project(), settings=settings).ok
    assert rules(run(with_init("import gravel"), settings=settings)) == {"smoke-import"}


def test_the_command_sees_the_project_and_fails_the_wheel(run, tmp_path):
    (tmp_path / "my check.py").write_text("import pebble_math\nassert pebble_math.add(2, 3) == 5\n")
    settings = {"smoke_command": ("pebble-math", "&&", "python", "{project}/my check.py")}
    wheel = Wheel(Project(), HOST)
    assert run(wheel, settings=settings).ok
    wheel.members[wheel.extension] = extension(
        HOST.target, EXTENSION.replace("left + right", "left - right")
    )
    [finding] = run(wheel, settings=settings).errors
    assert finding.rule == "smoke-command"
    assert "AssertionError" in finding.message
    assert "Traceback" not in finding.message
    assert "Traceback" in next(tmp_path.glob("à*/.wheelgate/logs/*/*.log")).read_text()


@pytest.mark.parametrize(
    ("program", "clue"), [("pytest", "add it to smoke-requires"), ("no-such", "no program")]
)
def test_a_command_outside_the_environment(run, program, clue):
    assert clue in run(Project(), settings={"smoke_command": (program,)}).errors[0].message


def test_extras_on_request(run):
    project = Project(
        dependencies=("gravel>=3; extra == 'plot'",), fields=("Provides-Extra: plot",)
    )
    assert run(project).ok
    assert "extra plot" in run(project, extras=True).errors[0].message


def test_a_module_that_lacks_only_its_declared_extra_is_no_finding(run):
    assert not run(Project(changed={"plot.py": "import gravel"}, **WITH_EXTRA)).findings
    assert run(Project(changed={"plot.py": "import undeclared"}, **WITH_EXTRA)).findings


def test_with_its_extra_an_optional_package_must_import(run):
    project = Project(changed={"plot/__init__.py": "import gravel, undeclared"}, **WITH_EXTRA)
    assert run(project).ok
    assert "undeclared" in run(project, extras=True).errors[0].message


def test_lowest_dependencies_on_request(run):
    project = with_init("from gravel import sift as _sift", dependencies=("gravel>=1",))
    assert run(project).ok
    assert "lowest dependencies" in run(project, lowest=True).errors[0].message
    assert run(replace(project, dependencies=("gravel>=2",)), lowest=True).ok


def test_a_damaged_wheel_fails_even_if_foreign(tmp_path):
    wheel = Wheel(Project(), MAC)
    dist = write(tmp_path / "dist", {wheel.filename: wheel.pack()[:-50]})
    assert rules(smoke(dist, Settings(), pythons=[[sys.executable]])) == {"archive-damaged"}


@pytest.mark.skipif("LINUX_ZIG" in os.environ, reason="wine has no MSVC")
def test_the_sdist_is_built_and_run(run, monkeypatch):
    sdist = Release().sdist
    assert "not run" in {each.status for each in run(sdist, sdist=False).files}
    monkeypatch.delenv("UV_CONFIG_FILE")  # setuptools comes from the real index
    report = run(sdist, Project(changed={"lazy.py": ""}), settings={"smoke_command": ADDS})
    assert [each.status for each in report.files] == ["passed", "passed"]
    assert rules(report, "warning") == {"sdist-builds-less"}
    del sdist.members["native/core.c"]
    [finding] = run(sdist).errors
    assert (finding.rule, finding.file) == ("smoke-install", sdist.filename)
    assert "core.c" in finding.message


def test_an_index_out_of_reach_is_no_verdict(run, monkeypatch, tmp_path):
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty cache"))
    assert run(Release().sdist).files[0].status == "not run"
    with pytest.raises(ToolError, match="Cannot reach the index"):
        run(Project(dependencies=("gravel",)), sdist=False)
    assert read_receipts(next(tmp_path.glob("à*")) / ".wheelgate/receipts") == []


@pytest.mark.skipif(IS_WINDOWS, reason="launchers are for POSIX systems")
def test_an_interpreter_behind_a_launcher(run):
    """`env` stands in for an emulator. Scripts and child processes must go through it too."""
    child = (
        "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
    )
    through = "import os, gravel, pebble_math; os.environ['LAUNCHED'], os.environ['SET']"
    command = ("pebble-math", "&&", "sift", "&&", "SET=1", "python", "-c", child, through)
    settings = {"smoke_command": command, "smoke_requires": ("gravel",)}
    report = run(Project(), settings=settings, pythons=[["env", "LAUNCHED=1", sys.executable]])
    assert report.findings == ()
    assert report.files[0].detail.endswith("(env LAUNCHED=1)")


@pytest.mark.parametrize("command", [["no-such-python"], ["true"], []])
def test_a_command_that_is_no_python(run, command):
    with pytest.raises((InputError, ToolError), match=r"no program|does not start a Python|empty"):
        run(Project(), pythons=[command])


@pytest.mark.emulated
def test_an_emulated_cpu_gets_no_kernels_that_were_chosen_for_the_real_one(run, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    project = with_init("import os; assert 'OPENBLAS_CORETYPE' not in os.environ")

    assert not run(project).ok
    assert run(project, pythons=[["qemu-x86_64", "-cpu", "Nehalem", sys.executable]]).ok


@pytest.mark.emulated
def test_an_emulated_cpu_finds_instructions_that_it_lacks(run):
    wheel = Wheel(Project(), HOST)
    wheel.members[wheel.extension] = extension(HOST.target, on_import('__asm__("vzeroupper");'))
    assert run(wheel).ok
    report = run(wheel, also_pythons=[["qemu-x86_64", "-cpu", "Nehalem", sys.executable]])
    [finding] = report.errors
    assert "(qemu-x86_64 -cpu Nehalem): Python was killed by SIGILL" in finding.message


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("own", "dependencys", "refused_on"),
    [("popcnt", "nop", "Opteron_G1"), ("popcnt", "popcnt", None), ("avx", "popcnt", "Nehalem")],
)
def test_the_oldest_cpu_is_the_oldest_that_the_dependencies_run_on(
    run, tmp_path, own, dependencys, refused_on
):
    instructions = {"nop": "nop", "popcnt": "popcnt %%eax, %%eax", "avx": "vzeroupper"}

    def needing(name):
        return extension(
            HOST.target, on_import(f'__asm__ volatile("{instructions[name]}":::"eax");')
        )

    dependency = gravel("3.0", "from . import _core\nsift = print")
    dependency.members["gravel/_core.so"] = needing(dependencys)
    write(tmp_path / "index", packed(dependency))
    wheel = Wheel(with_init("import gravel", dependencies=("gravel",)), HOST)
    wheel.members[wheel.extension] = needing(own)

    report = run(wheel, pythons=(), settings={"targets": (running_target().identifier,)})

    found = [(each.rule, refused_on in each.message) for each in report.errors]
    assert found == [("smoke-cpu", True)] * bool(refused_on)
    assert refused_on or "no illegal instruction" in report.files[0].detail


def with_cibuildwheel(folder, settings):
    write(folder, {"pyproject.toml": f"[tool.cibuildwheel]\n{settings}\n".encode()})


def test_cibuildwheels_tests_are_the_default(run, tmp_path):
    check = "import os, gravel, pebble_math\nassert pebble_math.add(2, 3) == int(os.environ['SUM'])"
    write(tmp_path, {"my tests/adds.py": check.encode(), "needs.txt": b"gravel"})
    with_cibuildwheel(
        tmp_path,
        """
        test-command = "false"
        before-test = "echo ready > prepared"
        test-requires = ["-r", "needs.txt"]
        test-environment = { SUM = "5" }
        test-sources = ["my tests"]
        [[tool.cibuildwheel.overrides]]
        select = "*linux*"
        test-command = ["test -f {wheel}", 'cat "{project}/prepared" | grep y', "python my*/*.py"]
        [[tool.cibuildwheel.overrides]]
        select = "*-win*"
        test-command = ["dir {wheel}", 'type "{package}\\prepared"', 'python "my tests/adds.py"']
        """,
    )
    wheel = Wheel(Project(), HOST)
    [result] = run(wheel).files
    assert (result.status, result.detail.partition(":")[0]) == ("passed", "cibuildwheel's tests")
    assert not (tmp_path / "prepared").exists()

    wheel.members[wheel.extension] = extension(
        HOST.target, EXTENSION.replace("left + right", "left - right")
    )
    [finding] = run(wheel).errors
    assert finding.rule == "smoke-tests"
    assert "AssertionError" in finding.message


@pytest.mark.parametrize(
    ("settings", "detail"),
    [
        ('test-command = "false"\ntest-skip = "cp3*"', "imports only (test-skip)"),
        ('test-command = "sift"\ntest-extras = "plot"', "cibuildwheel's tests"),
        (
            'test-command = "sift"\ntest-groups = "a"\n[dependency-groups]\na = ["gravel"]',
            "cibuildwheel's tests",
        ),
    ],
)
def test_cibuildwheels_other_settings(run, tmp_path, settings, detail):
    with_cibuildwheel(tmp_path, settings)
    [result] = run(Project(**WITH_EXTRA)).files
    assert (result.status, result.detail.partition(":")[0]) == ("passed", detail)


def test_cibuildwheels_tests_are_not_for_a_pure_fallback(run, tmp_path):
    with_cibuildwheel(tmp_path, 'test-command = "false"')
    pure = Wheel(Project(changed={"__init__.py": "add = sum"}), None)
    assert rules(run(pure)) == {"smoke-tests"}

    report = run(pure, Wheel(Project(), MAC))

    assert report.ok
    [project] = find_projects(next(tmp_path.glob("à*/dist")), Settings(project=tmp_path))
    assert verdicts(project, next(tmp_path.glob("à*/.wheelgate")))[pure.filename].status == "passed"


@pytest.mark.skipif(IS_WINDOWS, reason="the steps are for a Linux container")
def test_a_containers_steps_are_left_out_and_named(run, tmp_path, monkeypatch):
    marker = tmp_path / "the system changed"
    yum = write(tmp_path / "bin", {"yum": f"#!/bin/sh\ntouch '{marker}'".encode()}) / "yum"
    yum.chmod(0o755)
    monkeypatch.setenv("PATH", f"{yum.parent}:{os.environ['PATH']}")
    write(tmp_path, {"suite.sh": b"yum install -y fonts\ntest -f $1/prepared"})
    steps = 'before-test = "yum install -y zlib && touch prepared"'
    with_cibuildwheel(tmp_path, f'{steps}\ntest-command = "sh -e {{project}}/suite.sh {{project}}"')

    report = run(Project())

    assert report.errors == ()
    assert [each.message.partition("system: ")[2] for each in report.findings] == [
        "yum install -y zlib",
        "yum install -y fonts",
    ]
    assert not marker.exists()


def test_a_test_runner_of_another_python_is_not_taken(run, tmp_path):
    with_cibuildwheel(tmp_path, 'test-command = "pytest --version"')
    assert "add it to test-requires" in run(Project()).errors[0].message
