import logging
import uuid

import pytest
from files.web_server import serving

import tapeflow as tf


def pytest_ignore_collect(collection_path, config):
    """An environment for `-m peer` need not have what the other tests here import."""
    return (config.option.markexpr == "peer" and collection_path.stem != "test_pretrained") or None


@pytest.fixture(autouse=True)
def _no_global_seed():
    tf.random.set_seed(None)
    yield
    tf.random.set_seed(None)


@pytest.fixture(scope="session")
def s3_options():
    """The settings of an S3 server on loopback. They are complete, so no client looks for more."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield {
            "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "key": "dummy",
            "secret": "dummy",
            "client_kwargs": {"region_name": "eu-west-1"},
        }
    server.stop()


@pytest.fixture
def s3(s3_options, monkeypatch):
    """A new bucket, reached as users reach one: through fsspec's settings for `s3://`."""
    import fsspec

    monkeypatch.setitem(fsspec.config.conf, "s3", s3_options)
    bucket = f"s3://bucket-{uuid.uuid4().hex}"
    fsspec.filesystem("s3").mkdir(bucket)
    return bucket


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
    return f"file://{tmp_path}"


@pytest.fixture
def registered(tmp_path):
    from fsspec.implementations.dirfs import DirFileSystem
    from fsspec.implementations.local import LocalFileSystem

    (tmp_path / "top").mkdir()
    tf.io.gfile.register_filesystem("mine", DirFileSystem(str(tmp_path), LocalFileSystem()))
    yield "mine://top"
    tf.io.gfile.register_filesystem("mine", None)


@pytest.fixture(params=["local", "ram", "s3"])
def anywhere(request):
    """An empty directory on each kind of filesystem."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def web(tmp_path):
    with serving(tmp_path) as server:
        yield server
