"""The runner of child processes."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import run
from wheelgate._src.base.progress import output_to
from wheelgate._src.base.quoting import command_line


def python(code, *arguments, **options):
    return run([sys.executable, "-c", code, *arguments], **options)


def test_a_failure_shows_the_cause_and_the_log_but_no_traceback(tmp_path):
    log = tmp_path / "logs" / "child.log"
    with pytest.raises(ToolError) as raised:
        python("raise KeyError(6 * 7)", log=log)
    assert str(raised.value).endswith(f"exited with 1\nKeyError: 42\nFull log: {log}")
    assert "Traceback" in log.read_text()


def test_a_traceback_that_another_tool_quotes():
    lines = ["E  Traceback (most recent call last):", 'E    File "a.py"', "E  KeyError: 1"]
    assert python("import sys; print(sys.argv[1])", "\n".join(lines)).tail() == lines[-1]


def test_a_missing_program_is_named():
    with pytest.raises(ToolError, match="no program `no-such-tool`"):
        run(["no-such-tool"])


def test_secrets_reach_neither_the_result_nor_the_log(tmp_path):
    code = "import os, sys; print(os.environ['TWINE_PASSWORD'], *sys.argv)"
    arguments = ["pw", "https://me:in-a-url@example.org/"]
    options = {"credentials": {"TWINE_PASSWORD": "from-the-environment"}, "secrets": ["pw"]}
    ended = python(code, *arguments, log=tmp_path / "log", **options)
    assert ended.output == "*** -c *** https://***@example.org/\n"
    assert "in-a-url" not in ended.command + (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("name", "value", "is_passed"),
    [
        ("TWINE_USERNAME", "me", False),
        ("UV_PUBLISH_TOKEN", "x", False),
        ("TEST_PYPI_API_TOKEN", "x", False),
        ("ACTIONS_ID_TOKEN_REQUEST_URL", "x", False),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "x", False),
        ("SIGSTORE_ID_TOKEN", "x", False),
        ("CIRCLE_OIDC_TOKEN_V2", "x", False),
        ("DEPLOY", "the upload's password", False),
        ("MIRROR", "https://me:the upload's password@example.org", False),
        ("UNRELATED", f"pypi-Ag{'x' * 40}", False),
        ("HF_TOKEN", "for the project's own tests", True),
    ],
)
def test_a_child_gets_no_upload_credentials(monkeypatch, name, value, is_passed):
    monkeypatch.setenv("TWINE_PASSWORD", "the upload's password")
    monkeypatch.setenv(name, value)
    code = "import os, sys; print([each in os.environ for each in sys.argv[1:]])"
    ended = python(code, "TWINE_PASSWORD", name, env=dict(os.environ))
    assert ended.output == f"{[False, is_passed]}\n"


def test_output_is_logged_and_shown_masked_while_the_child_runs(tmp_path):
    log, seen = tmp_path / "log", []
    code = (
        "import pathlib, sys, time\n"
        "print('half of a-sec', end='', flush=True); time.sleep(0.5); print('ret', flush=True)\n"
        "while '\\nhalf' not in pathlib.Path(sys.argv[1]).read_text(): time.sleep(0.05)"
    )
    with output_to(seen.append):
        python(code, log, log=log, secrets=["a-secret"], timeout=60)
    assert "half of ***\n" in seen


def test_none_removes_a_variable(monkeypatch):
    monkeypatch.setenv("COLOUR", "green")
    assert python("import os; print(os.getenv('COLOUR'))", env={"COLOUR": None}).output == "None\n"


def test_the_time_limit():
    ended = python("import time; time.sleep(600)", timeout=0.2, check=False)
    assert not ended.ok
    assert ended.ending == "was still running at the time limit of 0.2 s"


@pytest.mark.parametrize("seconds", [0, 600], ids=["at its end", "at the time limit"])
def test_what_a_child_leaves_running_is_stopped(seconds):
    grandchild = (
        "import socket, sys, time\n"
        "line = socket.create_connection(('127.0.0.1', int(sys.argv[1])))\n"
        "print(flush=True); time.sleep(600)"
    )
    code = (
        "import subprocess, sys, time\n"
        "subprocess.Popen([sys.executable, '-c', *sys.argv[1:]], stdout=-1).stdout.readline()\n"
        f"time.sleep({seconds})"
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        python(code, grandchild, str(server.getsockname()[1]), timeout=10, check=False)
        with server.accept()[0] as line, contextlib.suppress(ConnectionResetError):
            line.settimeout(30)
            assert line.recv(1) == b""  # the grandchild's end is closed


def test_output_beyond_ascii_arrives_whole():
    code = r"import sys; print('\xe9\u65e5', flush=True); sys.stdout.buffer.write(b'caf\xe9')"
    assert python(code).output == "é日\ncaf\ufffd"


def test_a_command_is_shown_as_this_systems_shell_takes_it():
    line = command_line([sys.executable, "-c", "import sys; print(sys.argv[1])", r"C:\a b&c"])
    assert subprocess.check_output(line, shell=True, text=True) == "C:\\a b&c\n"
