import json
import random
import tracemalloc

import pytest
from api_kit import contents, marked_project, messages, project, write, zipped

import wheelgate
from wheelgate import InputError, SettingsError, accept_api, check_api, generate_api
from wheelgate._src.api.sources import MAX_MODULE_BYTES
from wheelgate._src.cli import main

WHEEL = "demo-1-py3-none-any.whl"


@pytest.fixture(autouse=True)
def _away_from_our_own_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def generated(tmp_path):
    generate_api(marked_project(tmp_path / "project", 'x = export("math.x", "y.y")(1)'))
    return tmp_path / "project"


@pytest.mark.parametrize("as_wheel", [False, True])
@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("demo/_impl.py", b"math.x", b"math.z", "demo/math/__init__.py is not what the marks give"),
        ("demo/_impl.py", b'"y.y"', b'"y.y", "z.z"', "demo/z/__init__.py has not been generated"),
        ("demo/_impl.py", b', "y.y"', b"", "demo/y/__init__.py is generated, but no mark needs"),
        ("demo/__init__.py", b"\n__all__", b"\n_x = 1\n__all__", "demo/__init__.py is not what"),
    ],
)
def test_a_stale_file_is_refused(generated, path, old, new, expected, as_wheel):
    write(generated, {path: (generated / path).read_bytes().replace(old, new)})
    report = check_api(zipped(generated / WHEEL, contents(generated)) if as_wheel else generated)
    assert any(each.startswith(expected) for each in messages(report, "api-stale"))
    assert not report.ok


def test_marks_that_were_never_generated_are_stale(tmp_path):
    assert messages(check_api(marked_project(tmp_path, 'x = export("x")(1)')), "api-stale")


def test_a_windows_checkout_is_not_stale(generated):
    write(generated, {n: text.replace(b"\n", b"\r\n") for n, text in contents(generated).items()})
    assert check_api(generated).findings == ()


def test_delvewheels_patch_is_not_stale(generated):
    files = contents(generated)
    patch = b"\n\n# start delvewheel patch\ndef _patch():\n    pass\n# end delvewheel patch\n"
    head, found, rest = files["demo/__init__.py"].partition(b"\n\n")
    assert found
    files["demo/__init__.py"] = (head + found + patch + b"\n" + rest.lstrip()).replace(
        b"\n", b"\r\n"
    )
    assert check_api(zipped(generated / WHEEL, files)).findings == ()


def test_another_package_s_own_export_is_no_mark(tmp_path):
    files = {
        "demo/__init__.py": "",
        "demo/_registry.py": "def export(name): return lambda f: f",
        "demo/_csv.py": "from ._registry import export\n@export('csv')\ndef write(): ...",
    }
    assert check_api(project(tmp_path, files)).findings == ()


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("demo/__init__.py", ""),
        ("demo.py", ""),
        ("src/demo/__init__.py", ""),
        ("src/other/__init__.py", ""),
        ("src/company/tool/__init__.py", ""),
        ("python/demo/__init__.py", ""),
        ("lib/other/__init__.py", ""),
        ("Other/__init__.py", ""),
        ("a/b/c/__init__.py", '[tool.wheelgate.api]\npackages = ["a/b/c"]'),
    ],
)
def test_the_package_is_found_in_usual_layouts(tmp_path, path, settings):
    decoys = ["tests/__init__.py", "setup.py", "build/demo/__init__.py", ".venv/demo/__init__.py"]
    project(tmp_path, dict.fromkeys([path, *decoys], "import os"), settings)
    assert [each.file for each in check_api(tmp_path).findings] == [path]


def test_a_package_folder_may_be_named_itself(tmp_path):
    write(tmp_path, {"demo/__init__.py": "import os"})
    assert messages(check_api("demo"), "api-leak") == ["demo shows imported modules: os"]


def test_a_project_with_only_an_extension_passes(tmp_path):
    assert check_api(project(tmp_path, {"src/demo.c": ""})).findings == ()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"demo/__init__.py": "def f(a): return 'other body'", "demo/_win.pyd": ""}, None),
        ({"demo/__init__.py": "def f(a): ...", "0a1b__mypyc.so": "", "f0__mypyc.so": ""}, None),
        ({"demo-1.data/platlib/demo/__init__.py": "def f(a): ...\r\n"}, None),
        ({"demo/__init__.py": "def f(a, b=1): ..."}, "demo.f differs from"),
        ({"demo/__init__.py": "def _p(): ...\n_p()\ndel _p\ndef f(a): ..."}, None),
        ({"demo/__init__.py": "def f(a): ...\ndel f"}, "demo.f is missing"),
        ({"demo/__init__.py": ""}, "demo.f is missing"),
        ({"demo/__init__.py": "def f(a): ...", "demo/win.pyd": ""}, "demo.win is here, but not"),
    ],
)
def test_all_wheels_export_the_same_api(tmp_path, files, expected):
    zipped(
        tmp_path / "dist/demo-1-cp311-abi3-linux_x86_64.whl", {"demo/__init__.py": "def f(a): ..."}
    )
    zipped(tmp_path / "dist/demo-1-cp311-abi3-win_amd64.whl", files)
    found = [each.message[: len(expected or "")] for each in check_api("dist").errors]
    assert found == ([expected] if expected else [])


def test_the_newest_previous_wheel_of_the_project_counts(tmp_path):
    for name, code in [("demo-9", "old = 1"), ("demo-10", "x = 1"), ("zebra-11", "z = 1")]:
        zipped(tmp_path / f"old/{name}-py3-none-any.whl", {"demo/__init__.py": code})
    wheel = zipped(tmp_path / WHEEL, {"demo/__init__.py": "x = 1"})
    assert check_api(wheel, previous="old").findings == ()


@pytest.mark.parametrize(
    "source",
    [b"print 'old'", b"x = '\xff'", b"x = 1\0", b"x = " + b"[" * 999, b"x = 1" + b" + 1" * 9999],
    ids=["syntax", "encoding", "null", "brackets", "chain"],
)
def test_an_unreadable_module_is_named_and_breaks_nothing(tmp_path, source):
    old = zipped(tmp_path / "old" / WHEEL, {"demo/__init__.py": "x = 1"})
    report = check_api(zipped(tmp_path / WHEEL, {"demo/__init__.py": source}), previous=old)
    assert [each.rule for each in report.findings] == ["api-unreadable"]


def test_a_huge_table_is_read_in_little_memory(tmp_path):
    source = "TABLE = [\n" + "    1, 2,\n" * 200_000 + "]\ndef f(): ...\n"
    old = zipped(tmp_path / "old" / WHEEL, {"demo/__init__.py": "TABLE = 1\ndef f(): ..."})
    new = zipped(tmp_path / WHEEL, {"demo/__init__.py": source.encode()})
    tracemalloc.start()
    try:
        assert check_api(new, previous=old).findings == ()
        assert tracemalloc.get_traced_memory()[1] < 15 * len(source)
    finally:
        tracemalloc.stop()


def test_declared_encodings_and_accents_are_read(tmp_path):
    source = "# coding: latin-1\ndef café(prix='é'): ...".encode("latin-1")
    accept_api(project(tmp_path, {"demo/__init__.py": source}))
    assert "demo.café: function(prix='é')" in (tmp_path / "api-snapshot.txt").read_text("utf-8")


def test_cycles_of_imports_end(tmp_path):
    files = {
        "demo/a.py": "from .b import *\nfrom .b import x\ny = x",
        "demo/b.py": "from .a import *\nfrom .a import x",
    }
    assert accept_api(project(tmp_path, files)).ok


def test_a_damaged_wheel_gives_a_report(tmp_path):
    whole = zipped(tmp_path / WHEEL, {"demo/__init__.py": "x = 1"}).read_bytes()
    chance, rules = random.Random(0), set()
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        (tmp_path / WHEEL).write_bytes(damaged)
        try:
            rules |= {each.rule for each in check_api(WHEEL).findings}
        except InputError as error:
            rules.add("limit" if "over the limit" in str(error) else str(error))
    assert rules - {"limit"} == {"api-damaged"}


def test_a_module_past_the_limit_is_not_read(tmp_path):
    zipped(tmp_path / WHEEL, {"demo.py": b"#" * (MAX_MODULE_BYTES + 1)})
    with pytest.raises(InputError, match=r"demo\.py .* over the limit of 16 MiB"):
        check_api(WHEEL)


@pytest.mark.parametrize(
    ("target", "cause"),
    [("absent", "does not exist"), ("empty", "holds no wheel"), ("a.tar.gz", "unpack it")],
)
def test_a_wrong_target_is_explained(tmp_path, target, cause):
    write(tmp_path, {"empty/notes.txt": "", "a.tar.gz": ""})
    with pytest.raises(InputError, match=cause):
        check_api(target)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("snapshots = 'a'", "Did you mean 'snapshot'"),
        ("packages = 'demo'", "expected a list"),
        ("packages = ['absent']", "absent does not exist"),
        ("reference = ''", "expected a path"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, line, cause):
    with pytest.raises(SettingsError, match=cause):
        check_api(project(tmp_path, {}, f"[tool.wheelgate.api]\n{line}"))


def test_the_command_line(tmp_path, capsys):
    marked_project(tmp_path, '@export("f")\ndef f(a, b): ...')
    actions = ["check", "generate", "accept", "check"]
    assert [main(["api", action]) for action in actions] == [1, 0, 0, 0]
    marked_project(tmp_path, '@export("f")\ndef f(a): ...')
    capsys.readouterr()
    assert main(["api", "check", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["findings"][0]["member"] == "demo.f"
    assert main(["api", "check", "absent"]) == 2


def test_wheelgate_s_own_names_all_load():
    assert dir(wheelgate) == sorted(wheelgate.__all__)
    assert [getattr(wheelgate, name).__name__ for name in wheelgate.__all__] == wheelgate.__all__
