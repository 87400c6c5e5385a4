"""Against a stand-in for PyPI, which takes each OIDC token once."""

from pathlib import Path

import pytest
from faulty_index import passes
from stand_ins import Warehouse, oidc_token

GITLAB = {"GITLAB_CI": "true", "PYPI_ID_TOKEN": oidc_token("the job's only one")}


@pytest.fixture
def pypi(start, variables, monkeypatch):
    monkeypatch.setattr("wheelgate._src.indexes.repository._PYPI_DOMAIN", "127.0.0.1")
    warehouse = start(Warehouse())
    variables(STAND_IN_PYPI=warehouse.repository, WHEELGATE_INDEX_URL=warehouse.simple)
    return warehouse


@pytest.fixture
def on_github(pypi, variables):
    variables(
        GITHUB_ACTIONS="true",
        ACTIONS_ID_TOKEN_REQUEST_URL=f"{pypi.url}runner",
        ACTIONS_ID_TOKEN_REQUEST_TOKEN="the runner's",
    )


def revokes(pypi):
    def fault(exchange):
        pypi.tokens.clear()
        passes(exchange)

    return fault


@pytest.mark.parametrize("life", [900, 60], ids=["fresh", "about to run out"])
def test_gitlabs_one_token_is_exchanged_once(pypi, publish, files, variables, life):
    variables(**GITLAB, TWINE_PASSWORD="")
    pypi.life = life
    publish(pypi.repository, "--dry-run")

    publish(pypi.repository)

    assert (pypi.files, len(pypi.exchanged)) == (files, 1)


@pytest.mark.parametrize(("life", "exchanges"), [(900, 1), (60, 2)])
def test_githubs_token_is_renewed_in_time(pypi, on_github, publish, files, life, exchanges):
    pypi.life = life

    publish(pypi.repository)

    assert (pypi.files, len(pypi.exchanged)) == (files, exchanges)


def test_a_token_that_runs_out_during_an_upload_is_renewed(pypi, on_github, publish, files):
    pypi.life = 60
    pypi.upload_faults.append(revokes(pypi))

    publish(pypi.repository)

    assert pypi.files == files


def test_where_it_cannot_be_renewed_a_new_job_finishes(pypi, publish, files, variables):
    variables(**GITLAB)
    pypi.life = 60
    pypi.upload_faults += [passes, revokes(pypi)]

    first = publish(pypi.repository, "--verbose", expect=1)

    assert first.statuses == ["uploaded", "not sent"]
    assert "Run the job again" in first.report["findings"][-1]["fix"]
    seen = first.text + Path(".wheelgate/logs/publish.log").read_text()
    assert "minted-secret" not in seen
    assert GITLAB["PYPI_ID_TOKEN"] not in seen
    assert "invalid-reuse-token" in publish(pypi.repository, expect=1).stdout
    variables(PYPI_ID_TOKEN=oidc_token("the next job's"))
    assert publish(pypi.repository).statuses == ["already there", "uploaded"]


@pytest.mark.parametrize(
    ("service", "cause"),
    [({}, "no CI job"), ({"GITLAB_CI": "true"}, "id_tokens"), ({"GITHUB_ACTIONS": 1}, "permiss")],
)
def test_a_job_without_an_oidc_token_is_told_so(pypi, publish, variables, service, cause):
    variables(**service)

    assert cause in publish(pypi.repository, expect=1).report["findings"][-1]["message"]
    assert not pypi.uploads
