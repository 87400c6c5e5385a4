"""The runners. The first that fits is taken."""

from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.launched import LaunchedRunner
from wheelgate._src.runners.native import NativeRunner
from wheelgate._src.runners.runner import Runner

RUNNERS: tuple[Runner, ...] = (NativeRunner(), LaunchedRunner())


def runner_of(interpreter: Interpreter) -> Runner:
    return next(each for each in RUNNERS if each.starts(interpreter))


def runner_for(target: Target) -> Runner | None:
    return next((each for each in RUNNERS if each.reaches(target)), None)
