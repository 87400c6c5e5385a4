import os
import subprocess

import pytest
from faulty_index import faulty_index
from release_kit import Project

_STAND_IN = "localhost/builder-stand-in"
_INHERITED = ("CI_COMMIT_TAG", "CIBW_", "GITHUB_", "TWINE_", "WHEELGATE_", "SOURCE_DATE_EPOCH")


@pytest.fixture(scope="module", autouse=True)
def isolated(tmp_path_factory):
    """No credentials, cached wheels or container engine of the machine reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [each for each in os.environ if each.startswith(_INHERITED)]:
            patch.delenv(name)
        scratch = tmp_path_factory.getbasetemp()
        patch.setenv("WHEELGATE_CACHE_DIR", str(scratch / "wheelgate cache"))
        patch.setenv("WHEELGATE_INDEX_URL", "http://127.0.0.1:1/simple/")  # what a rehearsal reads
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


@pytest.fixture
def stand_in_image(monkeypatch):
    # cibuildwheel would pull an image that is missing.
    assert "CONTAINERS_STORAGE_CONF" in os.environ, "run this through ci/test_in_container.sh"
    subprocess.run(["podman", "image", "exists", _STAND_IN], check=True)
    monkeypatch.setenv("CIBW_CONTAINER_ENGINE", "podman; disable_host_mount: true")
    monkeypatch.setenv("CIBW_MANYLINUX_X86_64_IMAGE", _STAND_IN)
    monkeypatch.setenv("CIBW_DEPENDENCY_VERSIONS", "latest")  # a mirror may lack the pinned ones
