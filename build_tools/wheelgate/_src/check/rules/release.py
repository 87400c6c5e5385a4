"""Rules on the files of a release together, and against the previous release."""

from wheelgate._src.base.report import Rule, Severity

MIXED = Rule(
    "mixed-release",
    Severity.ERROR,
    "The files are of more than one project or version.",
    "Sort them with `wheelgate collect`, and build what is then missing.",
)
DUPLICATE = Rule(
    "duplicate",
    Severity.ERROR,
    "There is a second sdist, or two wheels share a tag and a build tag, so that the installer's "
    "choice is chance.",
    "Keep one of the files.",
)
PARTIAL = Rule(
    "partial-release",
    Severity.WARNING,
    "The release has no sdist, or no wheel.",
    "Add it, so that every user has something to install.",
)
METADATA_DIFFERS = Rule(
    "metadata-differs",
    Severity.ERROR,
    "The wheels differ in their requirements, or from a field of the sdist that is not Dynamic. A"
    " warning for other fields.",
    "Build every wheel from one sdist, and express what depends on the platform as markers.",
)
MODULE_MISSING = Rule(
    "module-missing",
    Severity.ERROR,
    "A wheel lacks a module or data file that its siblings or the sdist have. A warning where "
    "that may be meant.",
    "Build every wheel from one sdist, and see that the backend includes the file.",
)
MODULE_DIFFERS = Rule(
    "module-differs",
    Severity.ERROR,
    "A module's source differs between files, beyond line endings, delvewheel's patch and what "
    "the build generates.",
    "Build every wheel from one sdist, in a clean folder.",
)
TARGET = Rule(
    "target-missing",
    Severity.ERROR,
    "No wheel covers one of `targets`.",
    "Find the job that should have built it, or take it out of `targets`.",
)
REQUIRES_PYTHON = Rule(
    "requires-python",
    Severity.ERROR,
    "Requires-Python excludes the Python of a wheel's tag. A warning if it admits a Python older "
    "than every wheel's.",
    "Make `requires-python` agree with the Pythons that you build for.",
)
PLATFORM_DROPPED = Rule(
    "platform-dropped",
    Severity.ERROR,
    "The previous release had a wheel for a platform, or for a Python still supported, and this "
    "one has none. A warning if the system only has to be newer.",
    "Build the wheel. If dropping it is meant, ignore this rule for the old wheel's name.",
)
MODULE_DROPPED = Rule(
    "module-dropped",
    Severity.ERROR,
    "A public module of the previous release is gone.",
    "Restore it. If dropping it is meant, ignore this rule for its path.",
)
SIZE_JUMP = Rule(
    "size-jump",
    Severity.WARNING,
    "A file is over 1.5 times the size of its predecessor, and 100 kB larger.",
    "See whether debug symbols, test data or another library came in.",
)
VERSION_ORDER = Rule(
    "version-order",
    Severity.WARNING,
    "The version is not above the previous one.",
    "Raise the version, or name the release that this one follows.",
)
