import os

import pytest
from faulty_index import faulty_index
from release_kit import Project

_INHERITED = ("CIBW_", "GITHUB_", "TWINE_", "WHEELGATE_", "SOURCE_DATE_EPOCH")


@pytest.fixture(scope="module", autouse=True)
def isolated(tmp_path_factory):
    """No credentials, cached wheels or container engine of the machine reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [each for each in os.environ if each.startswith(_INHERITED)]:
            patch.delenv(name)
        scratch = tmp_path_factory.getbasetemp()
        patch.setenv("WHEELGATE_CACHE_DIR", str(scratch / "wheelgate cache"))
        patch.setenv("DOCKER_HOST", f"unix://{scratch}/no-engine")
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
        yield


@pytest.fixture
def tiny(tmp_path):
    return Project.tiny(tmp_path)


@pytest.fixture
def index(tmp_path):
    with faulty_index(tmp_path / "index") as running:
        yield running
