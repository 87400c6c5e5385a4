"""The runners. The first that fits is taken."""

from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.launched import LaunchedRunner
from wheelgate._src.runners.native import NativeRunner
from wheelgate._src.runners.node import NodeRunner
from wheelgate._src.runners.qemu import QemuRunner
from wheelgate._src.runners.runner import Runner
from wheelgate._src.runners.wine.runner import WineRunner

RUNNERS: tuple[Runner, ...] = (
    NativeRunner(),
    QemuRunner(),
    WineRunner(),
    NodeRunner(),
    LaunchedRunner(),
)
_SYSTEMS = {"macosx": "macOS", "win": "Windows", "android": "Android", "ios": "iOS"}


def runner_of(interpreter: Interpreter) -> Runner:
    return next(each for each in RUNNERS if each.starts(interpreter))


def runner_for(target: Target) -> Runner | None:
    """The one that can get the target's interpreter unasked."""
    return next((it for it in RUNNERS if it.reaches(target) and not it.lacks(target)), None)


def why_not_run(target: Target) -> str:
    """For a target with no runner."""
    if runner := next((each for each in RUNNERS if each.reaches(target)), None):
        return str(runner.lacks(target))
    if target.implementation != "cp":
        return "only CPython's wheels are run"
    system = _SYSTEMS.get(target.platform.family, target.platform.family)
    return f"it needs {system} on {target.platform.architecture}"
