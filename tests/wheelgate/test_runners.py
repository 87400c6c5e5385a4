"""smoke under wine, qemu and node. The interpreters are fetched into the user's cache."""

import json
import platform
import shutil
import sys
from pathlib import Path

import pytest
from binaries import LINUX_ARM, MAC, MUSL, PY, WINDOWS, executable, extension, on_import
from factory import INIT, Project, Wheel, packed, write

from wheelgate import Settings, smoke
from wheelgate._src.runners.wine.batch import as_batch

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="emulates from x86-64 Linux"
)
needs_wine = pytest.mark.skipif(not shutil.which("wine"), reason="needs wine")
needs_qemu = pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-user")

CHECK = b"""
import os, subprocess, sys, sysconfig, pebble_math
assert sysconfig.get_platform().startswith(sys.argv[1])
assert os.environ["SUM"] == str(pebble_math.add(2, 3))
if sys.platform != "emscripten":
    assert subprocess.check_output(["pebble-math"], text=True) == "5\\n"
    subprocess.run([sys.executable, "-c", "import pebble_math"], check=True)
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my café (100%)", {"my tests/check.py": CHECK})


@pytest.fixture
def run(project):
    def run_smoke(wheel, tests=None, **settings):
        if tests:
            text = f"[tool.cibuildwheel]\ntest-command = {json.dumps(tests)}\n"
            write(project, {"pyproject.toml": f"{text}test-environment = 'SUM=5'".encode()})
        dist = write(project / "dist", packed(wheel))
        return smoke(dist, Settings(project=project, **settings))

    return run_smoke


def receipt(project):
    [file] = project.glob(".wheelgate/receipts/*.json")
    return json.loads(file.read_bytes())


def running_in(folder):
    """The processes whose variables name the folder."""
    found = []
    for each in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [each.parent.name] * (bytes(folder) in each.read_bytes())
        except OSError:
            continue
    return found


@needs_wine
def test_a_projects_tests_run_under_wine_and_cmd(run, project):
    steps = [
        r'cd "{project}\my tests"',
        "python check.py win-amd64",
        "python -c \"assert '%d%%' % 5 == '5' + chr(37)\"",
        'python -c "exit(3)" || python -c "open(r\'{wheel}\')"',
    ]
    [result] = run(Wheel(Project(), WINDOWS), " && ".join(steps)).files

    assert result.status == "passed"
    assert result.detail.endswith("(emulated by wine)")
    assert (receipt(project)["run"], receipt(project)["emulator"]) == ("emulated", "wine")


@needs_wine
def test_under_wine_a_failure_is_not_lost(run):
    """wine's cmd would go on after it, and Linux would take its status for 0."""
    tests = "python -c \"print('caf\\xe9'); exit(256)\" && python -c pass"
    [finding] = run(Wheel(Project(), WINDOWS), tests).errors
    assert finding.message.endswith("exited with 256\ncafé")


@needs_wine
def test_under_wine_memory_is_capped_and_nothing_outlives_the_time_limit(
    run, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(write(tmp_path / "scratch", {"keep": b""})))
    code = """
import ctypes, subprocess, sys, time
reserve = ctypes.windll.kernel32.VirtualAlloc
reserve.restype = ctypes.c_void_p
if not reserve(None, ctypes.c_size_t(2**40), 0x2000, 1):  # addresses alone, with no access
    sleep = [sys.executable, '-c', 'import time; time.sleep(600)']
    subprocess.Popen(sleep, creationflags=subprocess.DETACHED_PROCESS)
    time.sleep(600)
"""
    wheel = Wheel(Project(changed={"__init__.py": INIT + code}), WINDOWS)

    [finding] = run(wheel, smoke_timeout=10).errors

    assert "time limit" in finding.message
    assert running_in(tmp_path / "scratch") == []


@needs_wine
@pytest.mark.emulated
def test_under_wine_a_shell_script_reaches_the_windows_python(run, project):
    write(project, {"suite.sh": b'python "$1/my tests/check.py" win-amd64'})
    assert run(Wheel(Project(), WINDOWS), "bash {project}/suite.sh {project}").ok


@needs_wine
@pytest.mark.emulated
@pytest.mark.parametrize("python", ["cp312", "cp313", "cp314", "cp314t"])
def test_each_python_starts_under_wine(run, python):
    copies = "import shutil; shutil.copy2(__file__, 'copy'); add = print"
    wheel = Wheel(Project(changed={"_core.py": copies}), None)
    [result] = run(wheel, targets=(f"{python}-win_amd64",)).files
    assert (result.status, "wine" in result.detail) == ("passed", True)


@needs_wine
@pytest.mark.emulated
def test_a_tool_that_only_wine_lacks_is_no_verdict(run):
    [result] = run(Wheel(Project(), WINDOWS), "cat {wheel}").files
    assert (result.status, result.detail) == ("not run", "its tests need `cat`, which wine lacks")


@needs_wine
@pytest.mark.emulated
def test_under_wine_a_program_that_crashes_is_refused(run):
    wheel = Wheel(Project(), WINDOWS)
    wheel.members["pebble_math/count.exe"] = executable(WINDOWS.target, "*(volatile int *)8 = 1;")
    [finding] = run(wheel).errors
    assert "count.exe crashed with status 0xc0000005" in finding.message


def test_a_batch_file_keeps_quotes_groups_and_variables():
    lines = as_batch('a "&&" %PATH% 5% && (b && c) || d ^&& e').splitlines()
    assert lines[1:-1] == [
        'a "&&" %PATH% 5%% ',
        "if %errorlevel%==0  (b && c) ",
        "if not %errorlevel%==0  d ^&& e",
    ]


@needs_qemu
def test_a_projects_tests_and_programs_run_under_qemu(run, project):
    wheel = Wheel(Project(), LINUX_ARM)
    wheel.members["pebble_math/scripts/count"] = executable(LINUX_ARM.target, "return 7;")
    start = (
        "import os, subprocess as s; exit(s.call(os.path.dirname(p.__file__) + '/scripts/count'))"
    )
    tests = 'python "{project}/my tests/check.py" linux-aarch64 && '
    tests += f'(python -c "import pebble_math as p; {start}"; test $? = 7)'

    assert run(wheel, tests).ok
    assert (receipt(project)["run"], receipt(project)["emulator"]) == ("emulated", "qemu")


@needs_qemu
@pytest.mark.emulated
def test_a_crash_under_qemu(run):
    wheel = Wheel(Project(), LINUX_ARM)
    wheel.members[wheel.extension] = extension(LINUX_ARM.target, on_import("__builtin_trap();"))
    [finding] = run(wheel).errors
    assert "(emulated by qemu): Python was killed by SIGTRAP" in finding.message


@needs_qemu
@pytest.mark.emulated
@pytest.mark.parametrize(("dependency", "status"), [("docopt", "passed"), ("pylzma", "not run")])
def test_a_dependency_without_a_wheel_must_be_pure(run, dependency, status):
    [result] = run(Wheel(Project(dependencies=(dependency,)), LINUX_ARM)).files
    assert result.status == status


@pytest.mark.emulated
@pytest.mark.parametrize("python", ["312", "313", "314"])
def test_a_projects_tests_run_under_node(run, python):
    add = "def add(left, right):\n    return left + right\n"
    wheel = Wheel(Project(changed={"_core.py": add}), None)
    tests = 'pebble-math && python "{project}/my tests/check.py" emscripten && python -c "exit(9)"'

    [finding] = run(wheel, tests, targets=(f"cp{python}-pyodide_wasm32",)).errors

    assert "(emulated by node)" in finding.message
    assert finding.message.endswith("exited with 9\n5")


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        (WINDOWS, "apt-get install wine"),
        (LINUX_ARM, "apt-get install qemu-user"),
        (MUSL, "--also-python"),
        (MAC, "it needs macOS"),
    ],
)
def test_a_wheel_that_cannot_run_says_what_it_needs(run, monkeypatch, tmp_path, target, advice):
    wheel = Wheel(Project(), target)
    monkeypatch.setenv("PATH", str(tmp_path))

    report = run(wheel, targets=(f"cp{PY}-{target.identifier}",))

    [result], [row], [finding] = report.files, report.targets, report.errors
    assert result.status == row.status == "not run"
    assert all(advice in each for each in (result.detail, row.detail, finding.message))
