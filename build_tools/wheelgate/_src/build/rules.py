"""The rules of the build stage."""

from wheelgate._src.base.report import Rule, Severity

FAILED = Rule(
    "build-failed",
    Severity.ERROR,
    "The sdist or a wheel could not be built or repaired.",
    "Mend the cause and build again.",
)
NOT_REPRODUCIBLE = Rule(
    "build-not-reproducible",
    Severity.ERROR,
    "Two builds of the same source gave different bytes.",
    "Keep the time, random values, folder names and unsorted listings out of what is generated. "
    "Take the time from SOURCE_DATE_EPOCH.",
)
EMPTY_SUBMODULE = Rule(
    "empty-submodule",
    Severity.ERROR,
    "A git submodule is not checked out, so the release would lack its files.",
    "Run `git submodule update --init --recursive`. If the release needs none of it, add "
    "`empty-submodule:PATH` to `ignore`.",
)
LFS_POINTER = Rule(
    "build-lfs-pointer",
    Severity.ERROR,
    "The sdist holds a Git LFS pointer in place of a file.",
    "Run `git lfs pull`, or leave the file out of the sdist.",
)
