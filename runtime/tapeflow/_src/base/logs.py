"""The logger of tapeflow's warnings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tapeflow._src.export import export

if TYPE_CHECKING:
    import logging


@export("get_logger")
def get_logger() -> logging.Logger:
    """The logger named "tapeflow". Its level decides which of tapeflow's messages show."""
    import logging  # It is slow to import, and most runs log nothing.

    return logging.getLogger("tapeflow")
