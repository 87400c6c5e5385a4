"""Stand-ins for Google's and Azure's storage on loopback. See docs/files.md for what they need.

Their settings are complete and name dummy credentials, so no client asks another host for any.
"""

import base64
import contextlib
import os
import shutil
import socket
import subprocess

import pytest

STORES = ["s3", *(pytest.param(scheme, marks=pytest.mark.peer) for scheme in ("gs", "abfs"))]

_GCSFS_STAYS_LOCAL = {
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "true",  # It may ask the metadata server, even when anonymous.
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # That needs gRPC, which the emulator lacks.
}


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def google_storage():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _GCSFS_STAYS_LOCAL.items():
            patch.setenv(name, value)
        pytest.importorskip("gcsfs")
        emulator, port = pytest.importorskip("gcp_storage_emulator.server"), _free_port()
        with emulator.create_server("127.0.0.1", port, in_memory=True):
            yield {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon", "project": "dummy"}


@contextlib.contextmanager
def azure_storage():
    pytest.importorskip("adlfs")
    program = shutil.which("azurite-blob") or pytest.skip("needs Azurite")
    port, key = _free_port(), base64.b64encode(b"dummy").decode()
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"dummy:{key}"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("successfully listens" in line for line in server.stdout)
            endpoint = f"BlobEndpoint=http://127.0.0.1:{port}/dummy"
            yield {"connection_string": f"AccountName=dummy;AccountKey={key};{endpoint}"}
        finally:
            server.kill()
