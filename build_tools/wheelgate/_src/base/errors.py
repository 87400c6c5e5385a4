"""Errors that stop a stage before it has a verdict. A refusal is a report, never an error."""

EXIT_GOOD = 0
EXIT_REFUSED = 1
EXIT_UNABLE = 2
EXIT_INTERRUPTED = 130


class WheelgateError(Exception):
    """A stage could not do its work. The message names the cause and the fix."""


class InputError(WheelgateError):
    """An argument names something missing, empty or of the wrong kind."""


class SettingsError(WheelgateError):
    """`[tool.wheelgate]` cannot be used as written."""


class ToolError(WheelgateError):
    """A program or an index that wheelgate drives is missing, failed or ran out of time."""
