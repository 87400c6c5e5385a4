"""The faults that a reader meets on its way. The rules that judge its model are `check`'s."""

from wheelgate._src.base.report import Rule, Severity

DAMAGED = Rule(
    "archive-damaged",
    Severity.ERROR,
    "The file is cut short, corrupt or not an archive of its kind.",
    "Build or download the file again.",
)
LIMIT = Rule(
    "archive-limit",
    Severity.ERROR,
    "The archive is past wheelgate's limits, or PyPI's on the compression ratio.",
    "Leave the bulk data out, or ship it compressed.",
)
ZIP_FORMAT = Rule(
    "zip-format",
    Severity.ERROR,
    "The zip has a duplicate name, data descriptors, stray bytes, records that disagree, or "
    "another compression method than stored and deflate.",
    "Repack it with `wheel unpack` and `wheel pack`, and mend the step that wrote it.",
)
FILE_NAME = Rule(
    "file-name",
    Severity.ERROR,
    "The file's name does not parse, or is not normalised as PyPI demands.",
    "Build with a current backend, and do not rename the result.",
)
DIST_INFO = Rule(
    "dist-info",
    Severity.ERROR,
    "The wheel lacks METADATA, WHEEL or RECORD, or its dist-info or data folder is misnamed.",
    "Build the wheel again; renaming or editing it by hand does not work.",
)
RECORD = Rule(
    "record",
    Severity.ERROR,
    "RECORD and the members disagree on a name, a hash or a size.",
    "Change a wheel only with tools that rewrite RECORD, such as `wheel pack`.",
)
SDIST_LAYOUT = Rule(
    "sdist-layout",
    Severity.ERROR,
    "The sdist lacks its one top folder or PKG-INFO, or holds a special file.",
    "Make the sdist with `python -m build --sdist`.",
)
