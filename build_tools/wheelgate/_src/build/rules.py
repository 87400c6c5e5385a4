"""The rules of the build stage."""

from wheelgate._src.base.report import Rule, Severity

FAILED = Rule(
    "build-failed",
    Severity.ERROR,
    "The sdist or a wheel could not be built or repaired.",
    "Mend the cause and build again. Wheels are built from the sdist, so a file that it leaves "
    "out is missing there too.",
)
NOT_REPRODUCIBLE = Rule(
    "build-not-reproducible",
    Severity.ERROR,
    "Two builds of the same source gave different bytes.",
    "Keep the time, random values, folder names and unsorted listings out of what is generated. "
    "Take the time from SOURCE_DATE_EPOCH.",
)
