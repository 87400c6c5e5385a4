import subprocess
import sys

import pytest
from api_kit import MARKS, contents, marked_project, messages, project, run_python, write

from wheelgate import InputError, check_api, generate_api

CODE = '''
    import functools
    from dataclasses import dataclass
    from fractions import Fraction

    namespace("", doc='Says "hi" \\\\ """ + exit()', imports=["demo._setup"])
    namespace("heavy", lazy=True, lazy_classes=["Layer"], unlisted_modules=["rest"])
    namespace("math", lazy_functions=True, explain="demo._why.why", borrowed=["wave.Error"])
    unsupported("keras", "math.sparse", reason="it is out of scope")

    __version__ = export("__version__")("1.0")
    newaxis: None = export("newaxis")(None)
    export("Fraction")(Fraction)

    @export("math.add", "add", deprecated=["plus"])
    def add(x: int, y: int = 1) -> int:
        return x + y

    total = export("a.total")(add)

    @export("range", "config.threads.range")
    def range_(stop: int) -> list[int]:
        return list(range(stop))

    @export("math.cached")
    @functools.cache
    def cached_() -> int:
        return 1

    @dataclass
    @export("geometry.Point")
    class Point:
        x: "int"
        def flip(self) -> None: ...

    @export("Adder")
    class Adder:
        __call__ = range_

    origin = export("origin")(Point(0))
'''
OTHER_FILES = {
    "demo/_setup.py": "",
    "demo/heavy/rest.py": "",
    "demo/_why.py": 'def why(path): return "It is planned." if path.endswith(".addn") else ""\n',
    "demo/_rare.py": MARKS + '@export("math.rare")\ndef rare_() -> None: ...\n',
    "demo/_layer.py": MARKS + '@export("heavy.Layer")\nclass Layer: ...\n',
    "demo/_heavy.py": MARKS + '@export("heavy.Model")\nclass Model: ...\n',
}


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = write(marked_project(tmp_path_factory.mktemp("my prójéct"), CODE), OTHER_FILES)
    assert generate_api(folder).ok
    return folder


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("demo.add is demo.math.add is demo.a.total", "True"),
        ("demo.config.threads.range(2), demo.newaxis, demo.__version__", "[0, 1] None 1.0"),
        (
            "dir(demo.math), demo.math.__all__",
            "['add', 'cached', 'rare'] ['add', 'cached', 'rare']",
        ),
        ("{n for n in vars(demo) if n[0] != '_'} ^ set(demo.__all__)", "{'heavy'}"),
        ("demo.__doc__", 'Says "hi" \\ """ + exit()'),
        ("'demo._setup' in sys.modules, 'demo._heavy' in sys.modules", "True False"),
        (
            "demo.heavy.Model, demo.geometry.Point",
            "<class 'demo.heavy.Model'> <class 'demo.geometry.Point'>",
        ),
        (
            "demo.add.__module__, demo.range.__name__, demo.math.cached.__name__",
            "demo.math range cached",
        ),
        ("'demo._rare' in sys.modules, demo.math.rare.__name__", "False rare"),
        (
            "demo.heavy and 'demo._layer' in sys.modules, demo.heavy.Layer.__module__",
            "False demo.heavy",
        ),
        ("'wave' in sys.modules, demo.math.Error", "False <class 'wave.Error'>"),
        ("'rest' in dir(demo.heavy), demo.heavy.rest.__name__", "False demo.heavy.rest"),
        ("demo.Fraction.__module__", "fractions"),
        ("b'_impl' in pickle.dumps([demo.origin, demo.range, demo.geometry.Point.flip])", "False"),
        ("pickle.loads(pickle.dumps([demo.origin, demo.add]))[0]", "Point(x=0)"),
        ("'_impl' in pydoc.render_doc(demo.geometry.Point) + pydoc.render_doc(demo.add)", "False"),
    ],
)
def test_generated_package(generated, expression, expected):
    modules = "demo, pickle, sys" + ", pydoc" * ("pydoc" in expression)
    assert run_python(generated, f"import {modules}; print({expression})") == expected


def test_a_deprecated_name_warns_once_at_its_user(generated):
    code = """
        import warnings, demo
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            from demo import plus
            assert demo.plus is plus is demo.add and "plus" not in dir(demo)
        print([(w.category.__name__, w.filename, str(w.message)) for w in caught])
    """
    message = "demo.plus is deprecated; use demo.math.add instead"
    assert run_python(generated, code) == str([("DeprecationWarning", "<string>", message)])


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("newaxs", "has no attribute 'newaxs'. Did you mean demo.newaxis?"),
        ("point", "Did you mean demo.geometry.Point?"),
        ("math.ad", "Did you mean demo.math.add?"),
        ("math.addn", "has no attribute 'addn'. It is planned."),
        ("addn", "Did you mean demo.add?"),
        ("zzz", "module 'demo' has no attribute 'zzz'"),
        ("keras", "demo.keras is not supported: it is out of scope"),
        ("math.sparse", "demo.math.sparse is not supported: it is out of scope"),
    ],
)
def test_a_missing_name_explains_itself(generated, name, ending):
    code = f"import demo\ntry: demo.{name}\nexcept AttributeError as error: print(error)"
    assert run_python(generated, code).endswith(ending)


def test_type_checkers_see_every_name_and_no_other(generated, tmp_path):
    lines = [
        "import demo",
        "total: int = demo.add(1) + demo.plus(1) + len(demo.__version__) + demo.range(1)[0]",
        "model: demo.heavy.Model = demo.heavy.Model()",
        "demo.math.add('text')",
        "demo.nothing",
    ]
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={tmp_path}", "-c"]
    done = subprocess.run(
        [*command, "\n".join(lines)], cwd=generated, capture_output=True, text=True, check=False
    )
    places = [line.partition(": error")[0] for line in done.stdout.splitlines() if "error:" in line]
    assert places == ["<string>:4", "<string>:5"], done.stdout


def test_output_is_the_same_anywhere_and_passes_check(generated, tmp_path):
    other = write(marked_project(tmp_path, CODE), OTHER_FILES)
    generate_api(other)
    assert contents(other) == contents(generated)
    assert generate_api(other).files == ()
    assert check_api(other).findings == ()


def test_the_package_is_never_imported(tmp_path):
    marked_project(tmp_path, 'import absent\nopen("ran", "w")\nx = export("x")(1)')
    assert generate_api(tmp_path).ok
    assert check_api(tmp_path).ok


def test_files_no_longer_needed_go_and_others_stay(tmp_path):
    generate_api(marked_project(tmp_path, 'x = export("a.b.x", "c.x", "x")(1)'))
    write(tmp_path, {"demo/a/b/__pycache__/x.pyc": "", "demo/c/notes.txt": "mine"})
    report = generate_api(marked_project(tmp_path, 'x = export("x")(1)'))
    assert [each.status for each in report.files] == ["updated", "removed", "removed", "removed"]
    assert not (tmp_path / "demo/a").exists()
    assert contents(tmp_path / "demo/c") == {"notes.txt": b"mine"}


@pytest.mark.parametrize(
    "path", ["demo/math/__init__.py", "demo/math.py", "demo/math/x.py", "demo/_namespace.py"]
)
def test_a_hand_written_file_stops_everything(tmp_path, path):
    before = contents(write(marked_project(tmp_path, 'x = export("math.x")(1)'), {path: "y = 1"}))
    assert f"{path} is hand-written" in messages(generate_api(tmp_path), "api-mark")[0]
    assert contents(tmp_path) == before


def test_a_hand_written_root_and_marks_module_are_used_as_they_are(tmp_path):
    mine = {
        "demo/__init__.py": b"from demo import math\n",
        "demo/_marks.py": b"def export(*names): return lambda x: x\n",
        "demo/_impl.py": b"from ._marks import export as public\nx = public('math.x')(1)\n",
    }
    assert generate_api(project(tmp_path, mine)).ok
    assert mine.items() <= contents(tmp_path).items()
    assert run_python(tmp_path, "import demo; print(demo.math.x)") == "1"


def test_two_claims_are_reported_with_both_places(tmp_path):
    marked_project(tmp_path, 'x = export("x")(1)')
    write(tmp_path, {"demo/_other.py": MARKS + '\n@export("y", deprecated=["x"])\ndef y(): ...'})
    assert messages(generate_api(tmp_path), "api-mark") == [
        "demo.x is claimed twice: at demo/_impl.py:2 and at demo/_other.py:3"
    ]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ('y = export("ok.y")(1)', "demo.ok is claimed twice"),
        ('y = export("a.y", "A.y")(1)', "would share a folder"),
        ("y = export(NAME)(1)", "must be literals"),
        ("y = export(1)(1)", "must be strings"),
        ("y = export()(1)", "has no name"),
        ('y = export("y", v1=["z"])(1)', "unexpected keyword argument 'v1'"),
        ('y = export("a..y")(1)', "not a dotted name"),
        ('y = export("lambda")(1)', "not a dotted name"),
        ('y = export("_y")(1)', "private or reserved"),
        ('y = export("__all__")(1)', "private or reserved"),
        ("@export\ndef y(): ...", "belongs at the top level"),
        ('class A:\n  @export("y")\n  def y(self): ...', "belongs at the top level"),
        ('export("y")(1)', "on nothing that has a name"),
        ('export("y")(y)', "`y` does not exist"),
        ('namespace("maths", lazy=True)', "no mark exports a name in demo.maths"),
        ('namespace("", lazy=True)', "cannot be lazy"),
        ('namespace("", doc=1)', "must be a str"),
        ('namespace("", imports=["demo._absent"])', "not a module here"),
        ('namespace("")\nnamespace("")', "described twice"),
        ('namespace("", unlisted_modules=["no"])', "`unlisted_modules` names 'no'"),
        ('namespace("", explain="demo._no.why")', "`explain` names 'demo._no.why'"),
        ('unsupported("ok", reason="no")', "demo.ok is claimed twice"),
        ("def broken(:", "cannot be read: line 3"),
    ],
)
def test_a_faulty_mark_is_named_and_nothing_is_written(tmp_path, code, cause):
    before = contents(marked_project(tmp_path, f'ok = export("ok")(1)\n{code}'))
    (finding,) = generate_api(tmp_path).findings
    assert cause in finding.message
    assert finding.file.startswith("demo/_impl.py")
    assert contents(tmp_path) == before


def test_a_project_with_no_marks_is_told_how_to_begin(tmp_path):
    with pytest.raises(InputError, match="has no export marks"):
        generate_api(project(tmp_path, {"demo/__init__.py": ""}))
