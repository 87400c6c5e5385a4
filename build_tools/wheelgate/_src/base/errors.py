"""Errors that stop a stage before it has a verdict. A refusal is a report, never an error."""

from wheelgate._src.base.report import Report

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


class Unfinished(ToolError):
    """It stopped amid steps that cannot be undone. `report` tells what became of each file."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report


class Interrupted(KeyboardInterrupt):
    """The same, by Ctrl-C or a signal."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report
