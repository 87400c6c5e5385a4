"""Rules of `collect`."""

from wheelgate._src.base.report import Rule, Severity

CONFLICT = Rule(
    "name-conflict",
    Severity.ERROR,
    "Two different files have one name.",
    "Build each file in one job only, or leave the stale source out.",
)
ARTIFACT = Rule(
    "artifact-damaged",
    Severity.ERROR,
    "A zip of CI artifacts is cut short, corrupt or past the limits.",
    "Download the artifact again.",
)
EMPTY_SOURCE = Rule(
    "source-empty",
    Severity.WARNING,
    "A source holds no wheel and no sdist.",
    "See whether the job that fills it has failed.",
)
PROJECTS = Rule(
    "several-projects",
    Severity.WARNING,
    "The sources hold files of more than one project.",
    "Unless they are a workspace's, keep the wheels of dependencies apart.",
)
LEFT_BEHIND = Rule(
    "platform-left-behind",
    Severity.WARNING,
    "A platform has wheels only among the versions set aside.",
    "Build the kept version for that platform too.",
)
