"""Reading and uploading take the same login, certificates and proxy, and show no secret."""

import base64
import os
import ssl
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from faulty_index import LOGIN, TOKEN, answers, fails_with
from stand_ins import KINDS, Kind, Registry

from wheelgate import InputError, ToolError
from wheelgate._src.indexes import layouts, repository
from wheelgate._src.indexes.access import Access, Login
from wheelgate._src.indexes.client import read_index
from wheelgate._src.indexes.repository import find_repository, index_to_read, is_at_pypi


def names_on(index):
    return list(read_index(index, "pebble-math", [], patience=0))


def write_pypirc(**sections):
    text = "".join(f"[{name}]\n{lines}\n" for name, lines in sections.items())
    Path(".pypirc").write_text(f"[distutils]\nindex-servers = {' '.join(sections)}\n{text}")


@pytest.mark.parametrize("password", ["5 € a day", "café au lait"])
def test_a_password_may_hold_any_letter(start, publish, files, variables, password):
    index = start(Registry(KINDS["Nexus"], f"us:{password}"))
    variables(TWINE_USERNAME="us", TWINE_PASSWORD=password)

    publish(index.repository)

    assert index.files == files


@pytest.mark.parametrize("password", ["", "x-oauth-basic"])
def test_a_token_as_the_user_name_is_never_shown(start, publish, variables, password):
    index = start(Registry(KINDS["Nexus"], f"{TOKEN}:{password}"))
    variables(TWINE_USERNAME=TOKEN, TWINE_PASSWORD=password)
    index.upload_faults.append(fails_with(400))

    result = publish(index.repository, "--verbose", expect=1)

    seen = result.text + Path(".wheelgate/logs/publish.log").read_text()
    assert "You sent Basic ***, or ***:" in seen
    assert TOKEN not in seen
    assert base64.b64encode(index.login.encode()).decode() not in seen


def test_a_client_certificate_is_login_enough(start, publish, files, tls):
    tls.verify_mode = ssl.CERT_REQUIRED
    index = start(Registry(KINDS["Nexus"], login=None), tls)
    write_pypirc(ours=f"repository={index.repository}\nca_cert=ca.pem\nclient_cert=client.pem")

    publish("ours")

    assert names_on(index_to_read(index.simple)) == list(files)


def test_an_unknown_or_missing_ca_is_named(start, tls, variables):
    index = start(Registry(KINDS["Nexus"]), tls)
    with pytest.raises(ToolError, match=r"(?s)CERTIFICATE_VERIFY_FAILED.*TWINE_CERT"):
        names_on(index_to_read(index.simple))

    variables(TWINE_CERT="elsewhere.pem")
    with pytest.raises(InputError, match="no CA bundle"):
        index_to_read(index.simple)


def test_reads_and_uploads_go_through_the_proxy(nexus, publish, files, variables):
    variables(**LOGIN, http_proxy=nexus.url)

    publish("http://127.0.0.1:1/repository/ours/")

    assert nexus.files == files


@pytest.mark.skipif(sys.platform == "win32", reason="the program is a script")
@pytest.mark.parametrize("on_path", ["keyring", "twine"])
def test_a_keyring_plugin_may_live_in_another_environment(nexus, keyring, monkeypatch, on_path):
    keyring(nexus.repository, "us", "from a plugin, 5 €")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    scripts, links = Path("theirs").absolute(), Path("bin").absolute()
    for folder in (scripts, links):
        folder.mkdir()
    for name in ("keyring", "twine"):
        command = f'"{sys.executable}" -m keyring --keyring-backend json_keyring.Keyring "$@"'
        (scripts / name).write_text(f"#!/bin/sh\n{command}\n")
        (scripts / name).chmod(0o755)
    (links / on_path).symlink_to(scripts / on_path)
    monkeypatch.setenv("PATH", str(links), prepend=os.pathsep)

    login = find_repository(nexus.repository).reading.login

    assert (login.user, login.password) == ("us", "from a plugin, 5 €")


def test_a_reader_finds_the_keyrings_login_for_the_upload_url(nexus, files, keyring):
    nexus.files |= files
    keyring(nexus.repository, "__token__", TOKEN)

    assert names_on(index_to_read(nexus.simple)) == list(files)


def test_a_reader_takes_the_nearest_section_of_its_own_host(nexus, files):
    nexus.files |= files
    write_pypirc(
        elsewhere="repository=http://127.0.0.1:1/repository/ours/\npassword=wrong",
        neighbour=f"repository={nexus.url}repository/ours-too/\npassword=wrong",
        ours=f"repository={nexus.repository}\npassword={TOKEN}",
    )

    assert names_on(index_to_read(nexus.simple)) == list(files)
    assert len(nexus.logins) == 1


def test_a_reader_sends_twines_variables_only_when_asked(nexus, files, variables):
    nexus.files |= files
    variables(**LOGIN)

    assert names_on(index_to_read(nexus.simple)) == list(files)
    assert [bool(each) for each in nexus.logins] == [False, True]


@pytest.mark.parametrize(
    "sign", [{"TWINE_REPOSITORY_URL": "http://127.0.0.1:1/"}, {"TWINE_PASSWORD": "pypi-Ag"}]
)
def test_a_reader_sends_no_login_that_is_another_indexs(nexus, variables, sign):
    variables(**LOGIN | sign)

    with pytest.raises(ToolError, match=r"(?s)401.*Put a login"):
        names_on(index_to_read(nexus.simple))
    assert nexus.logins == [None]


def test_a_redirect_to_another_host_gets_no_login(start, nexus, files, variables):
    other = start(Registry(KINDS["Nexus"], login=None))
    other.files |= files
    nexus.page_faults.append(answers(302, {"Location": f"{other.simple}pebble-math/"}))
    variables(**LOGIN)

    assert names_on(find_repository(nexus.repository)) == list(files)
    assert other.logins == [None]


@pytest.fixture
def pypi(start, lay_out, monkeypatch):
    """It holds a stranger's project of the same name, and is told apart by its host's name."""
    monkeypatch.setattr(repository, "_PYPI_DOMAIN", "localhost")
    index = start(Registry(KINDS["Nexus"], login=None))
    index.url = index.url.replace("127.0.0.1", "localhost")
    index.files |= lay_out("theirs", "1.9.0", theirs="def run(): ...")
    return index


def test_previous_is_not_redirected_to_a_namesake_on_pypi(nexus, pypi, wheelgate, files):
    nexus.page_faults.append(answers(303, {"Location": f"{pypi.simple}pebble-math/"}))

    wheelgate("check", "--previous", "latest", "--index-url", nexus.simple)

    assert (nexus.page_faults, pypi.logins) == ([], [])


@pytest.mark.parametrize(
    "folder", ["{pypi}files/", f"http://127.0.0.1:1/packages/ab/cd/{'e' * 60}/"]
)
def test_a_namesakes_files_that_an_index_mirrors_are_not_its_own(nexus, pypi, variables, folder):
    wheel, sdist = pypi.files
    links = {wheel: folder.format(pypi=pypi.url), sdist: "/root/pypi/+f/123/"}
    page = "".join(f'<a href="{folder}{name}">{name}</a>' for name, folder in links.items())
    nexus.page_faults += [answers(200, {}, page.encode())] * 2
    variables(**LOGIN)

    assert names_on(find_repository(nexus.repository)) == []
    assert names_on(index_to_read(nexus.simple)) == [wheel, sdist]  # as a mirror of PyPI


def test_pypi_is_known_by_its_domain():
    host = urlsplit(repository.PYPI_SIMPLE_ENDPOINT).hostname
    assert all(map(is_at_pypi, [f"https://{host}/simple/", f"http://Test.{host.upper()}/legacy/"]))
    assert not any(map(is_at_pypi, [f"https://not{host}/", f"https://{host}.example/"]))


@pytest.mark.parametrize("kind", KINDS)
def test_the_index_follows_from_the_upload_url(start, kind):
    index = start(Registry(KINDS[kind]))
    access = Access(login=Login("__token__", TOKEN, ""))

    for spelling in (index.repository.rstrip("/"), index.repository.rstrip("/") + "/"):
        assert layouts.find_index(spelling, access) == index.simple


def test_googles_layout_is_known_by_its_host(monkeypatch):
    monkeypatch.setattr(layouts, "_is_devpi", lambda home, session: False)
    home = "https://europe-python.example/project/ours"

    assert layouts._search(home, session=None) == f"{home}/simple/"


def test_an_unknown_layout_needs_a_page_that_confirms_it(start, variables):
    index = start(Registry(Kind("/a/b/c/", "/a/b/c/simple/")))
    variables(**LOGIN)
    index.page_faults += [answers(302, {"Location": "/login"}), answers(200)]

    with pytest.raises(InputError, match="Pass --index-url"):
        find_repository(index.repository)
    assert find_repository(index.repository).index_url == index.simple
