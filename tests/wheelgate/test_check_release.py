"""check on the files of a release together."""

from dataclasses import replace

import pytest
from binaries import EXTENSION, LINUX, LINUX_ARM, MAC, MUSL, PY, WINDOWS, extension
from factory import INIT, PLATFORMS, SERIES, Project, Release, Sdist, Wheel, errors, packed, rules

OLDER = Project(version="1.9.0")
NEXT = str(int(PY) + 1)
GUARDED = "try:\n    from ._core import add\nexcept ImportError:\n    from operator import add"
WITH_FALLBACK = Project(changed={"__init__.py": INIT.replace("from ._core import add", GUARDED)})
DELVEWHEEL = (
    "\n\n# start delvewheel patch\ndef _delvewheel_patch_1_9_0():\n    import os\n\n\n"
    "_delvewheel_patch_1_9_0()\n# end delvewheel patch\n"
)


def add_extension(release, platforms):
    for platform in platforms:
        binary = extension(platform.target, EXTENSION.replace("_core", "_more"))
        release.wheels[platform].members[f"pebble_math/_more{platform.suffix}"] = binary


def test_one_version(judge, release):
    release.wheels[WINDOWS] = Wheel(OLDER, WINDOWS)
    assert errors(judge(release)) == {("mixed-release", release.wheels[WINDOWS].filename)}


@pytest.mark.parametrize(
    ("rival", "expected"),
    [
        (
            lambda: Wheel(Project(), replace(LINUX, tag=f"{LINUX.tag}.manylinux2014_x86_64")),
            {"duplicate"},
        ),
        (lambda: Wheel(Project(), replace(LINUX, tag=f"{LINUX.tag}.manylinux_2_28_x86_64")), set()),
        (lambda: Sdist(Project(version="1.10")), {"duplicate"}),
        (lambda: Wheel(Project(), replace(LINUX, tag="manylinux_2_28_x86_64")), set()),
        (lambda: Wheel(Project(), LINUX, build="2"), set()),
        (lambda: Wheel(Project(), LINUX, abi3=True), set()),
    ],
)
def test_overlapping_files(judge, release, rival, expected):
    assert rules(judge(release.files() | packed(rival()))) == expected


def test_a_release_without_sdist_or_wheels_only_warns(judge, release):
    for files in (packed(release.sdist), packed(*release.wheels.values())):
        assert [(each.rule, each.severity) for each in judge(files).findings] == [
            ("partial-release", "warning")
        ]


@pytest.mark.parametrize(
    ("abi3", "target", "is_covered"),
    [
        (False, f"cp{PY}-manylinux_aarch64", True),
        (False, f"cp{PY}-musllinux_x86_64", False),
        (False, f"cp{PY}-macosx_x86_64", False),
        (False, f"cp{PY}-macosx_universal2", False),
        (False, f"cp{PY}-win32", False),
        (False, f"cp{NEXT}-win_amd64", False),
        (False, f"pp{PY}-win_amd64", False),
        (True, f"cp{NEXT}-win_amd64", True),
        (True, "cp315t-win_amd64", False),
        (True, "cp310-win_amd64", False),
    ],
)
def test_targets(judge, abi3, target, is_covered):
    report = judge(Release(abi3=abi3), targets=(target,))
    assert errors(report) == (set() if is_covered else {("target-missing", target)})


def test_a_pure_fallback_is_sound_but_covers_no_target(judge):
    files = Release(WITH_FALLBACK).files() | packed(Wheel(WITH_FALLBACK, None))
    assert judge(files).findings == ()
    assert rules(judge(files, targets=(f"cp{PY}-win32",))) == {"target-missing"}


def test_a_pure_fallback_must_do_without_the_extension(judge, release):
    pure = Wheel(Project(), None)
    assert errors(judge(release.files() | packed(pure))) == {("extension-missing", pure.filename)}


@pytest.mark.parametrize(
    ("specifier", "abi3", "errors_and_warnings"),
    [
        (f">=3.{NEXT[1:]}", False, (True, False)),
        (f">=3.{NEXT[1:]}", True, (False, False)),
        (f">=3.{PY[1:]}.4", False, (False, False)),
        (f"==3.{PY[1:]}.*", False, (False, False)),
        (">=3.9", False, (False, False)),
        ("", False, (False, True)),
    ],
)
def test_requires_python(judge, specifier, abi3, errors_and_warnings):
    report = judge(Release(Project(requires_python=specifier), abi3=abi3))
    found = tuple(rules(report, each) == {"requires-python"} for each in ("error", "warning"))
    assert found == errors_and_warnings


@pytest.mark.parametrize(
    ("change", "is_sound"),
    [
        ({"dependencies": ("a<2", "b; os_name == 'nt'")}, False),
        ({"dependencies": ("a>=1,<2",)}, False),
        ({"requires_python": ">=3.9"}, False),
        ({"classifiers": ()}, True),
        ({"dependencies": ('B ; os_name=="nt"', "A (<2, >=1)")}, True),
        ({"fields": ("License-File: LICENSE",)}, True),
    ],
)
def test_metadata_agrees(judge, change, is_sound):
    project = Project(dependencies=("a>=1,<2", "b; os_name == 'nt'"))
    release = Release(project)
    odd = release.wheels[MAC] = Wheel(replace(project, **change), MAC)
    assert errors(judge(release)) == (set() if is_sound else {("metadata-differs", odd.filename)})


def test_only_a_dynamic_field_may_differ_from_the_sdist(judge):
    release = Release(Project(dependencies=("a",)))
    release.sdist = Sdist(Project())
    assert rules(judge(release)) == {"metadata-differs"}
    release.sdist = Sdist(Project(fields=("Dynamic: requires-dist",)))
    assert judge(release).findings == ()
    release.wheels[LINUX] = Wheel(Project(), LINUX)
    assert errors(judge(release)) == {("metadata-differs", release.wheels[LINUX].filename)}


def test_a_full_matrix_starts_where_requires_python_does(judge):
    project = Project(requires_python=">=3.9")
    wheels = [Wheel(project, LINUX, abi3=True, python=f"cp{each}-abi3") for each in (310, 311, 312)]
    assert rules(judge(packed(Sdist(project), *wheels)), "warning") == {"requires-python"}


def test_an_extension_may_be_for_newer_pythons_only(judge):
    wheels = [Wheel(Project(), LINUX, abi3=True, python=f"cp{n}-abi3") for n in (311, 312, 313)]
    more = {
        "pebble_math/_more.abi3.so": extension(LINUX.target, EXTENSION.replace("_core", "_more"))
    }
    wheels[2].members |= more
    assert judge(packed(*wheels)).ok
    wheels[0].members |= more
    assert errors(judge(packed(*wheels))) == {("extension-missing", wheels[1].filename)}


def test_a_stale_module(judge, release):
    stale = release.wheels[LINUX_ARM]
    stale.members[SERIES] += b"total = max\n"
    assert errors(judge(release)) == {("module-differs", stale.filename)}
    assert errors(judge(packed(*release.wheels.values()))) == {("module-differs", stale.filename)}


def test_an_sdist_of_other_sources(judge, release):
    release.sdist.members[f"src/{SERIES}"] += b"total = max\n"
    assert rules(judge(release)) == {"module-differs"}


def test_line_endings_generated_files_and_delvewheels_patch_are_no_fault(judge, release):
    windows = release.wheels[WINDOWS]
    name = "pebble_math/__init__.py"
    windows.members[name] = windows.members[name].replace(b'"""\n', f'"""\n{DELVEWHEEL}'.encode())
    for name in windows.members.keys() - {windows.extension}:
        windows.members[name] = windows.members[name].replace(b"\n", b"\r\n")
    release.sdist.members["src/pebble_math/_version.py"] = b"version = None\n"
    for platform, wheel in release.wheels.items():
        wheel.members["pebble_math/_version.py"] = b"version = '1.10.0'\n"
        wheel.members["pebble_math/_build_info.py"] = f"TARGET = {platform.target!r}\n".encode()
    assert judge(release).findings == ()
    assert judge(packed(*release.wheels.values())).ok


@pytest.mark.parametrize("name", ["_series.py", "lazy.py", "table.json"])
def test_a_file_is_missing_from_one_wheel(judge, name):
    release = Release(Project(changed={"lazy.py": "", "table.json": "{}"}))
    del release.wheels[WINDOWS].members[f"pebble_math/{name}"]
    assert errors(judge(release)) == {("module-missing", release.wheels[WINDOWS].filename)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_series.py", {"module-missing"}),
        ("__init__.py", {"module-missing"}),
        ("geometry/__init__.py", {"module-missing"}),
        ("tests/__init__.py", set()),
        ("_build_helper.py", set()),
    ],
)
def test_a_module_of_the_sdist_is_in_no_wheel(judge, release, name, expected):
    release.sdist.members.setdefault(f"src/pebble_math/{name}", b"")
    for wheel in release.wheels.values():
        wheel.members.pop(f"pebble_math/{name}", None)
    assert rules(judge(release)) == expected


def test_a_module_that_the_sdist_lacks_only_warns(judge, release):
    del release.sdist.members[f"src/{SERIES}"]
    assert [(each.rule, each.severity) for each in judge(release).findings] == [
        ("sdist-incomplete", "warning")
    ]


def test_a_module_for_one_system(judge, release):
    release.sdist.members["src/pebble_math/_windows.py"] = b""
    release.wheels[WINDOWS].members["pebble_math/_windows.py"] = b""
    assert judge(release).findings == ()


def test_a_module_that_two_unlike_wheels_lack(judge):
    release = Release(Project(changed={"lazy.py": "", "_posix.py": ""}))
    del release.wheels[WINDOWS].members["pebble_math/_posix.py"]
    assert judge(release).findings == ()
    for platform in (LINUX_ARM, MAC):
        del release.wheels[platform].members["pebble_math/lazy.py"]
    assert errors(judge(release)) == {("module-missing", release.wheels[LINUX_ARM].filename)}


def test_namespace_packages(judge):
    release = Release(Project(package="pebble.math"))
    release.sdist.members["src/pebble/__init__.py"] = b"declare_namespace(__name__)"
    assert judge(release).findings == ()


def test_an_empty_wheel(judge):
    wheel = Wheel(Project(dependencies=("a",)), None)
    wheel.members = {name: data for name, data in wheel.members.items() if "-info/" in name}
    del wheel.members[f"{wheel.info}/entry_points.txt"]
    assert judge(packed(wheel)).ok  # it only pulls in its dependency
    assert "empty-wheel" in rules(judge(packed(wheel, Sdist(Project()))))


def test_a_skipped_compile_step_is_one_finding(judge, release):
    del release.wheels[MAC].members[release.wheels[MAC].extension]
    assert [each.rule for each in judge(release).findings] == ["extension-missing"]


def test_the_tag_declares_an_extension(judge):
    wheel = Wheel(WITH_FALLBACK, LINUX)
    wheel.rename(wheel.extension, "pebble_math.libs/libhelper.so.1")
    assert errors(judge(packed(wheel))) == {("extension-missing", wheel.filename)}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": WITH_FALLBACK.pyproject()},
        {"setup.py": b"setup(ext_modules=[setuptools.Extension('a', ['a.c'])])"},
        {"pyproject.toml": b"build-system.build-backend = 'maturin'"},
    ],
)
def test_the_project_declares_an_extension(judge, files):
    sdist, pure = Sdist(WITH_FALLBACK), Wheel(WITH_FALLBACK, None)
    sdist.members["pyproject.toml"] = b""
    assert judge(packed(sdist, pure)).ok
    sdist.members |= files
    assert errors(judge(packed(sdist, pure))) == {("extension-missing", pure.filename)}


def test_an_extension_that_setup_py_makes_only_where_it_can(judge):
    sdist, pure = Sdist(WITH_FALLBACK), Wheel(WITH_FALLBACK, None)
    sdist.members |= {
        "pyproject.toml": b"",
        "setup.py": b"if has_compiler():\n    found = cythonize('a.py')",
    }
    assert [each.severity for each in judge(packed(sdist, pure)).findings] == ["warning"]


@pytest.mark.parametrize(
    ("switch", "is_ok"), [("os.getenv('FAST') == '1'", True), ("not os.getenv('SLOW')", False)]
)
def test_an_extension_that_is_off_by_default_may_be_absent(judge, switch, is_ok):
    sdist, pure = Sdist(WITH_FALLBACK), Wheel(WITH_FALLBACK, None)
    script = f"FAST = {switch}\nif FAST:\n    modules = [Extension('a', ['a.c'])]\n"
    sdist.members |= {"pyproject.toml": b"", "setup.py": script.encode()}
    assert judge(packed(sdist, pure)).ok == is_ok


@pytest.mark.parametrize(
    ("holders", "lost_on"),
    [
        ([LINUX, MAC, WINDOWS], LINUX_ARM),
        ([LINUX, LINUX_ARM, WINDOWS], MAC),
        ([LINUX, LINUX_ARM, MAC], None),
        ([LINUX, WINDOWS], None),
        ([WINDOWS], None),
        (PLATFORMS, None),
    ],
)
def test_siblings_declare_an_extension_unless_the_platform_explains_it(
    judge, release, holders, lost_on
):
    add_extension(release, holders)
    expected = {("extension-missing", release.wheels[lost_on].filename)} if lost_on else set()
    assert errors(judge(release)) == expected


def test_an_extension_that_the_package_can_do_without(judge):
    optional = "try:\n    from . import _more\nexcept ImportError:\n    _more = None\n"
    release = Release(Project(changed={"fast.py": optional}), [*PLATFORMS, MUSL])
    add_extension(release, PLATFORMS)
    report = judge(release)
    assert report.ok
    assert rules(report, "warning") == {"extension-missing"}
