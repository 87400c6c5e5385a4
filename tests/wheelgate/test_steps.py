"""cibuildwheel's shell steps, on a machine that is no container."""

import sys

import pytest

from wheelgate._src.base.process import run
from wheelgate._src.project.steps import for_this_machine, shell_command


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("apk add fonts && pip install six", "pip install six"),
        ("pip install six\nDEBIAN_FRONTEND=x sudo apt-get -y install a", "pip install six"),
        ("cp lib.so /usr/local/lib && make -C c all", "make -C c all"),
        ("curl -sS https://example.org/rust | sh -s", ""),
        ("if true; then /usr/bin/dnf install a; fi && true", ""),
        ("bash {project}/system.sh && true", "true"),
    ],
)
def test_what_would_change_the_system_is_left_out(tmp_path, command, kept):
    (tmp_path / "system.sh").write_text("cd zlib\nmake -j4 install\n")
    step = for_this_machine(command, tmp_path)
    assert (step.command, bool(step.left_out)) == (kept, True)


@pytest.mark.parametrize(
    "command",
    [
        "pytest {project}/tests -k 'not apt and not sudo ' > /dev/null",
        "pip install -r {project}/lib/requirements.txt && cp -r {project}/bin .",
        "python -c 'print(1 && 2)'\npython -m brew_tests  # not yum install",
    ],
)
def test_what_only_looks_so_stays(tmp_path, command):
    assert for_this_machine(command, tmp_path).command == command


@pytest.mark.skipif(sys.platform == "win32", reason="cmd quotes otherwise")
@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_folders_name_stays_text(quote):
    name = '/my café\'s "$(echo run)" `x` \\'
    command = shell_command(f"printf %s {quote}{{project}}/a{quote} {{other}}", {"project": name})
    assert run(command).output == f"{name}/a{{other}}"
