"""An optimizer plugin for tapeflow. Load it with `load_plugin("fast_division")`."""

from pathlib import Path

LIBRARY = Path(__file__).with_name("fast_division.plugin")
