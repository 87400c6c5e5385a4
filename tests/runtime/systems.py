"""Marks for tests that some systems cannot run."""

import ctypes
import os

import pytest

IS_WINE = os.name == "nt" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

needs_links = pytest.mark.skipif(IS_WINE, reason="wine makes no symbolic links")
