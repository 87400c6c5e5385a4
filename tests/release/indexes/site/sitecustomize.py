"""Loaded by each child of these tests: it keeps them on loopback, and can move PyPI there."""

import os
import sys


def only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        raise SystemExit(f"a test must not look for {arguments[0]}")


sys.addaudithook(only_loopback)
if os.environ.get("STAND_IN_PYPI") and any("ask_twine" in each for each in sys.orig_argv):
    from id._internal.oidc import ambient
    from twine import utils

    utils.DEFAULT_REPOSITORY = os.environ["STAND_IN_PYPI"]
    assert ambient.detect_gcp
    ambient.detect_gcp = lambda audience: None  # it would ask a cloud's metadata address
