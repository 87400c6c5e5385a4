"""Rules on how one archive is put together."""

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
STRAY_FILE = Rule(
    "stray-file",
    Severity.WARNING,
    "The folder holds something that is no wheel and no sdist. An error for a .zip, an .egg and "
    "the like.",
    "Move it away. PyPI takes only .whl and .tar.gz files.",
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
UNSAFE_PATH = Rule(
    "unsafe-path",
    Severity.ERROR,
    "A member's path or link leaves the archive, or a wheel holds a link.",
    "Ship real files, under relative paths with forward slashes.",
)
NAME_COLLISION = Rule(
    "name-collision",
    Severity.ERROR,
    "Two members would be one file once installed, or one has a name that Windows cannot create. "
    "A warning where the tags spare it such systems.",
    "Rename or remove one of the files.",
)
WHEEL_FILE = Rule(
    "wheel-file",
    Severity.ERROR,
    "WHEEL disagrees with the file's name on the tags or the build, or has an unknown version.",
    "Change tags with `wheel tags`, not by renaming the file.",
)
TAG = Rule(
    "tag-unusable",
    Severity.ERROR,
    "No installer accepts a tag of this wheel.",
    "Let the build backend choose the tag, or correct it with `wheel tags`.",
)
SDIST_LAYOUT = Rule(
    "sdist-layout",
    Severity.ERROR,
    "The sdist lacks its one top folder or PKG-INFO, or holds a special file.",
    "Make the sdist with `python -m build --sdist`.",
)
SDIST_INCOMPLETE = Rule(
    "sdist-incomplete",
    Severity.ERROR,
    "The sdist lacks its build script or a file that pyproject.toml names. A warning for a module"
    " that only the wheels have.",
    "Include the file in the sdist, and build the wheels from the sdist.",
)
LICENCE_FILE = Rule(
    "license-file",
    Severity.ERROR,
    "A License-File of the metadata is not in the archive.",
    "Correct `license-files` in pyproject.toml, or keep the file when repacking.",
)
ENTRY_POINT = Rule(
    "entry-point",
    Severity.ERROR,
    "entry_points.txt is malformed, or names a module or function that is not there.",
    "Correct the entry point in pyproject.toml, or ship its module.",
)
SCRIPT = Rule(
    "script",
    Severity.ERROR,
    "A script names the build machine's interpreter, or a program is not executable.",
    "Start scripts with `#!python`, and keep file modes when repacking.",
)
