"""Rules on metadata, and on what the index takes."""

from wheelgate._src.base.report import Rule, Severity

INVALID = Rule(
    "metadata-invalid",
    Severity.ERROR,
    "The metadata breaks the standard, or PyPI's rules on a summary, address, URL, licence or "
    "Dynamic field.",
    "Correct the field in pyproject.toml, and build again.",
)
IDENTITY = Rule(
    "metadata-identity",
    Severity.ERROR,
    "The metadata's name or version is not the one in the file's name.",
    "Build the file again; renaming does not change its version.",
)
METADATA_VERSION = Rule(
    "metadata-version",
    Severity.ERROR,
    "The index does not take this Metadata-Version.",
    "Have the backend write an older one, or list it in `index.metadata-versions`.",
)
LOCAL_VERSION = Rule(
    "local-version",
    Severity.ERROR,
    "The version has a local part, such as +cpu.",
    "Build from a clean tag. For a private index, set `index.local-versions`.",
)
PLATFORM_TAG = Rule(
    "platform-tag",
    Severity.ERROR,
    "The index does not take a platform tag, such as linux_x86_64 or macosx_13_3_arm64.",
    "Run `auditwheel repair` on a Linux wheel, and target macOS N.0. For a private index, list "
    "the tag in `index.platform-tags`.",
)
CLASSIFIER = Rule(
    "classifier",
    Severity.ERROR,
    "A classifier is unknown, deprecated or private.",
    "Correct or remove it. If the index takes it, list it in `index.classifiers`.",
)
DIRECT_URL = Rule(
    "direct-url",
    Severity.ERROR,
    "A dependency is given by URL.",
    "Depend on a released version. For a private index, set `index.direct-urls`.",
)
DESCRIPTION = Rule(
    "description",
    Severity.ERROR,
    "The description does not render. A warning if it or its content type is missing.",
    "Name the README in `readme` in pyproject.toml, and use no Sphinx-only markup in it.",
)
STDLIB_NAME = Rule(
    "stdlib-name",
    Severity.ERROR,
    "The project has the name of a standard library module, which PyPI refuses for a new project.",
    "Rename the project, or ignore this rule if it is on PyPI already.",
)
SIZE = Rule(
    "size",
    Severity.ERROR,
    "A file is over `max-size`, or the release is over `index.max-project-size`.",
    "Strip the binaries and leave out test data, or raise the limit if the index allows.",
)
