import logging
import uuid

import fsspec
import pytest
from files import clouds
from files.web_server import serving
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

import tapeflow as tf


def pytest_ignore_collect(collection_path, config):
    """An environment for `-m peer` need not have what the other tests here import."""
    with_peers = ("test_filesystem_contract", "test_object_stores", "test_pretrained")
    return (config.option.markexpr == "peer" and collection_path.stem not in with_peers) or None


@pytest.fixture(scope="session")
def s3_options():
    """The settings of an S3 server on loopback. They are complete, so no client looks for more."""
    from moto import backends
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # It would search its own folder at each request, which takes a second under wine.
        patch.setattr(backends, "list_of_moto_modules", list(backends.list_of_moto_modules()).copy)
        yield {
            "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "key": "dummy",
            "secret": "dummy",
            "client_kwargs": {"region_name": "eu-west-1"},
        }
    server.stop()


@pytest.fixture(scope="session")
def gs_options():
    with clouds.google_storage() as options:
        yield options


@pytest.fixture(scope="session")
def abfs_options():
    with clouds.azure_storage() as options:
        yield options


def new_bucket(scheme, options, monkeypatch):
    """Reached as users reach one: through fsspec's settings for its scheme."""
    monkeypatch.setitem(fsspec.config.conf, scheme, options)
    bucket = f"bucket-{uuid.uuid4().hex}"
    fsspec.filesystem(scheme).mkdir(bucket)
    return f"{scheme}://{bucket}"


@pytest.fixture
def s3(s3_options, monkeypatch):
    return new_bucket("s3", s3_options, monkeypatch)


@pytest.fixture
def gs(gs_options, monkeypatch):
    return new_bucket("gs", gs_options, monkeypatch)


@pytest.fixture
def abfs(abfs_options, monkeypatch):
    return new_bucket("abfs", abfs_options, monkeypatch)


@pytest.fixture
def ram():
    directory = f"ram://{uuid.uuid4().hex}"
    tf.io.gfile.makedirs(directory)
    yield directory
    tf.io.gfile.rmtree(directory)


@pytest.fixture
def local(tmp_path):
    return str(tmp_path)


@pytest.fixture
def file_url(tmp_path):
    directory = tmp_path / "é 100% [a]"
    directory.mkdir()
    return directory.as_uri()


@pytest.fixture
def registered(tmp_path):
    """fsspec's local disk, in a form that tapeflow does not take for its own."""
    (tmp_path / "top").mkdir()
    disk = LocalFileSystem(auto_mkdir=True)
    tf.io.gfile.register_filesystem("mine", DirFileSystem(str(tmp_path), disk))
    yield "mine://top"
    tf.io.gfile.register_filesystem("mine", None)


class _MovesByPattern(MemoryFileSystem):
    def mv(self, source, target):
        """As in gcsfs, it expands patterns and passes over directories."""
        for path in filter(self.isfile, self.expand_path(source)):
            self.cp_file(path, target)
            self.rm_file(path)


@pytest.fixture
def own_move(ram):
    tf.io.gfile.register_filesystem("box", _MovesByPattern())
    yield ram.replace("ram", "box", 1)
    tf.io.gfile.register_filesystem("box", None)


@pytest.fixture(params=["local", "ram", "s3"])
def anywhere(request):
    """An empty directory on each kind of filesystem."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def web(tmp_path):
    with serving(tmp_path) as server:
        yield server
