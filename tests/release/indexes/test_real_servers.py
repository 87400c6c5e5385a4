"""A real devpi and a real pypiserver, each with a login from the keyring and a private CA."""

import socket
import subprocess
import sys
import time

import pytest
import requests
from factory import contents
from faulty_index import TOKEN, Index, arrives_then, faulty_index, listening, resets
from release_kit import ROOT

from wheelgate._src.base.tools import python_of, uv

PASSWORD = "50 € für Zoë"


@pytest.fixture
def devpi(tmp_path, tls):
    """Offline, and with no mirror of PyPI. Its index root/dev is not volatile."""
    python = python_of(tmp_path / "environment")
    uv("venv", "--python", sys.executable, tmp_path / "environment")
    uv("pip", "sync", f"--python={python}", "--require-hashes", ROOT / "ci/locks/devpi.txt")
    state = ["--serverdir", tmp_path / "devpi"]
    setup = ["--no-root-pypi", "--root-passwd", PASSWORD]
    subprocess.run([python.with_name("devpi-init"), *state, *setup], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port), "--offline-mode"]
    quick = ["--argon2-memory-cost=64", "--argon2-time-cost=1"]
    with subprocess.Popen([python.with_name("devpi-server"), *state, *address, *quick]) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.1)
            requests.put(
                f"http://127.0.0.1:{port}/root/dev",
                json={"volatile": False, "bases": []},
                auth=("root", PASSWORD.encode()),
            ).raise_for_status()
            with listening(Index(backend_port=port), tls=tls) as front:
                yield front
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_devpi(devpi, publish, lay_out, keyring, variables, tmp_path):
    repository = f"{devpi.url}root/dev/"
    keyring(repository, "root", PASSWORD)
    variables(TWINE_CERT=tmp_path / "ca.pem")
    devpi.upload_faults.append(arrives_then(resets))

    result = publish(repository)

    assert result.statuses == ["uploaded"] * 2
    assert len(devpi.uploads) == 2
    assert f"{repository}+simple/" in result.report["install"]
    lay_out("dist", "1.10.0", readme="Other bytes\n")
    assert publish(repository, expect=1).errors == {"publish-name-held"}


def test_pypiserver_that_shows_nothing_to_strangers(
    publish, wheelgate, lay_out, keyring, tls, tmp_path
):
    earlier = lay_out("old", "1.9.0", shapes="def area(): ...")
    guarded = "list,download,update"
    with faulty_index(tmp_path / "index", guarded=guarded, tls=tls) as index:
        keyring(index.url, "__token__", TOKEN)
        section = f"[ours]\nrepository = {index.url}\nca_cert = ~/ca.pem\n"
        (tmp_path / ".pypirc").write_text(f"[distutils]\nindex-servers = ours\n{section}")

        publish("ours", "old")
        assert contents(index.folder) == earlier
        assert publish("ours", expect=1).errors == {"module-dropped"}

        reading = ["--json", "--index-url", f"{index.url}simple/"]
        checked = wheelgate("check", "--previous", "latest", *reading, expect=1)
        assert checked.errors == {"module-dropped"}
        diff = wheelgate("api", "diff", "pebble-math==1.9.0", "dist", *reading)
        assert "pebble_math.shapes" in [each["name"] for each in diff.report["changes"]]
        (tmp_path / "pyproject.toml").write_text('[project]\nname = "pebble-math"\nversion = "2"')
        assert wheelgate("plan", "--builder", "pure", *reading).report["last_version"] == "1.9.0"
