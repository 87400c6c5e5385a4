"""An optimizer plugin for tapeflow. Load it with `load_plugin("fast_division")`."""

from pathlib import Path as _Path

__all__ = ["LIBRARY"]

LIBRARY = _Path(__file__).with_name("fast_division.plugin")
