"""The logger of tapeflow's warnings."""

import logging

from tapeflow._src.export import export


@export("get_logger")
def get_logger() -> logging.Logger:
    """The logger named "tapeflow". Its level decides which of tapeflow's messages show."""
    return logging.getLogger("tapeflow")
