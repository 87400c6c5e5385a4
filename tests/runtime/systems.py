"""Marks for tests that some systems cannot run."""

import ctypes
import os

import pytest

IS_WINE = os.name == "nt" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

needs_links = pytest.mark.skipif(IS_WINE, reason="wine makes no symbolic links")
NO_RAY = "under wine, Ray's agents take longer to start than its raylet waits"
needs_ray = pytest.mark.skipif(IS_WINE, reason=NO_RAY)
