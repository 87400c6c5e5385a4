"""Reading `[tool.wheelgate]`."""

import sys

import pytest

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.process import run
from wheelgate._src.project.settings import IndexProfile, Settings, load_settings


@pytest.fixture
def load(tmp_path):
    def run(text, start="[tool.wheelgate]\n"):
        (tmp_path / "pyproject.toml").write_bytes((start + text).encode())
        return load_settings(tmp_path)

    return run


def test_all_are_optional(load, tmp_path):
    assert load_settings(tmp_path) == load("") == load("", start="") == Settings(project=tmp_path)


def test_a_file_as_windows_saves_it(load):
    text = "targets = ['CP312-Win_AMD64 ']\r\nsmoke-command = 'python \"{project}/é a.py\"'\r\n"
    settings = load(text, start="\ufeff[tool.wheelgate]\r\n")
    assert settings.targets == ("cp312-win_amd64",)
    assert settings.smoke_command == ("python", "{project}/é a.py")


@pytest.mark.parametrize(
    ("text", "size"), [("3_000", 3000), ("'3 MB'", 3 * 10**6), ("'1.5kib'", 1536)]
)
def test_sizes(load, text, size):
    assert load(f"max-size = {text}").max_size == size


def test_each_line_of_a_command_is_a_command(load):
    settings = load("smoke-command = '''\r\na '1; 2' '' \\\r\n #3\r\n\r\nb&&c &&\r\nd'''")
    assert settings.smoke_command == ("a", "1; 2", "", "#3", "&&", "b", "&&", "c", "&&", "d")


def test_a_path_keeps_its_backslashes(load):
    settings = load(r"""smoke-command = 'C:\py\a.exe {project}\tests\.a "\b\"" my\ file'""")
    assert settings.smoke_command == (r"C:\py\a.exe", r"{project}\tests\.a", '\\b"', "my file")


def test_the_index_table(load):
    settings = load("index = { local-versions = true, platform-tags = ['linux_*'] }")
    assert settings.index == IndexProfile(local_versions=True, platform_tags=("linux_*",))


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("max_size = 1", "Did you mean 'max-size'"),
        ("Targets = []", "Did you mean 'targets'"),
        ("colour = 1", "Choose from: "),
        ("max-size = true", "number of bytes"),
        ("max-size = -1", "number of bytes"),
        ("max-size = '3,5 MB'", "number of bytes"),
        ("targets = 'cp312-win_amd64'", "list of strings"),
        ("targets = ['cp312-linux']", "not a cibuildwheel identifier"),
        ("targets = ['pp3*']", "matches no CPython build"),
        ("smoke-command = 'python \"a'", "No closing quotation"),
        ("smoke-command = 'python a.py | tee log'", "no shell runs it"),
        ("smoke-command = 'python a.py; exit 1'", "no shell runs it"),
        ("smoke-command = 'cd {project} && pytest'", "no shell runs it"),
        ("[tool.Wheel-gate]", "would not be read"),
        ("smoke-requires = ['a b']", "smoke-requires in"),
        ("smoke-timeout = nan", "number of seconds"),
        ("ignore = ['secrets:*.pem']", "Did you mean 'secret'"),
        ("index = 'private'", "must be a table"),
        ("index.local-version = true", "Did you mean 'local-versions'"),
        ("targets = [", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line(load, text, clue):
    with pytest.raises(SettingsError, match=clue) as raised:
        load(text)
    assert "pyproject.toml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_patterns_select_what_requires_python_allows(load):
    patterns = "['cp3*-win_amd64', '!*t-*', '!cp315-*', 'pp311-macosx_{arm64,x86_64}']"
    assert load(f"targets = {patterns}\n[project]\nrequires-python = '>=3.13'").targets == (
        *("cp313-win_amd64", "cp314-win_amd64", "pp311-macosx_arm64", "pp311-macosx_x86_64"),
    )


def test_a_star_is_what_cibuildwheel_builds_by_default(load, tmp_path):
    ours = load("targets = ['*']").targets
    command = [sys.executable, "-m", "cibuildwheel", "--print-build-identifiers", "--archs=all"]
    theirs = [
        identifier
        for system in ("linux", "macos", "windows")
        for identifier in run([*command, f"--platform={system}"], cwd=tmp_path).output.split()
    ]
    assert sorted(ours) == sorted(theirs)
