"""Build, judge and publish a release of Python wheels as a whole.

Each stage is a function that returns a `Report` and prints nothing. A refusal is a report that is
not `ok`; a stage that cannot do its work raises a `WheelgateError`.

    report = wheelgate.check(Path("dist"))
    for finding in report.errors:
        print(finding.rule, finding.file, finding.message, finding.fix)
"""

# Names load on first use, and not even `typing` is imported, so that the command starts quickly.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from wheelgate._src.api.accept import accept_api
    from wheelgate._src.api.check import check_api
    from wheelgate._src.api.diff import ApiChange, ApiDiff, diff_api
    from wheelgate._src.api.generate import generate_api
    from wheelgate._src.base.errors import InputError, SettingsError, ToolError, WheelgateError
    from wheelgate._src.base.progress import progress_to
    from wheelgate._src.base.report import FileResult, Finding, Report, Severity
    from wheelgate._src.build.stage import BuildReport, build
    from wheelgate._src.check.stage import check
    from wheelgate._src.clean import clean
    from wheelgate._src.collect.stage import collect
    from wheelgate._src.init.stage import InitReport, init
    from wheelgate._src.notes.stage import NotesReport, release_notes
    from wheelgate._src.plan import PlannedTarget, PlanReport, plan
    from wheelgate._src.project.settings import IndexProfile, Settings, load_settings
    from wheelgate._src.publish.stage import PublishReport, publish, read_back
    from wheelgate._src.release import ReleaseReport, TargetResult, release
    from wheelgate._src.smoke.stage import SmokeReport, TargetRun, smoke

__all__ = [
    "ApiChange",
    "ApiDiff",
    "BuildReport",
    "FileResult",
    "Finding",
    "IndexProfile",
    "InitReport",
    "InputError",
    "NotesReport",
    "PlanReport",
    "PlannedTarget",
    "PublishReport",
    "ReleaseReport",
    "Report",
    "Settings",
    "SettingsError",
    "Severity",
    "SmokeReport",
    "TargetResult",
    "TargetRun",
    "ToolError",
    "WheelgateError",
    "accept_api",
    "build",
    "check",
    "check_api",
    "clean",
    "collect",
    "diff_api",
    "generate_api",
    "init",
    "load_settings",
    "plan",
    "progress_to",
    "publish",
    "read_back",
    "release",
    "release_notes",
    "smoke",
]

_NAMES_BY_MODULE = {
    "api.accept": ["accept_api"],
    "api.check": ["check_api"],
    "api.diff": ["ApiChange", "ApiDiff", "diff_api"],
    "api.generate": ["generate_api"],
    "build.stage": ["BuildReport", "build"],
    "check.stage": ["check"],
    "collect.stage": ["collect"],
    "base.errors": ["InputError", "SettingsError", "ToolError", "WheelgateError"],
    "init.stage": ["InitReport", "init"],
    "notes.stage": ["NotesReport", "release_notes"],
    "base.progress": ["progress_to"],
    "publish.stage": ["PublishReport", "publish", "read_back"],
    "clean": ["clean"],
    "plan": ["PlanReport", "PlannedTarget", "plan"],
    "release": ["ReleaseReport", "TargetResult", "release"],
    "base.report": ["FileResult", "Finding", "Report", "Severity"],
    "project.settings": ["IndexProfile", "Settings", "load_settings"],
    "smoke.stage": ["SmokeReport", "TargetRun", "smoke"],
}


def _load(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}._src.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__.copy()


if not TYPE_CHECKING:  # so that type checkers still flag a misspelt name
    __getattr__ = _load
del TYPE_CHECKING
