"""Rules on what an archive holds."""

from wheelgate._src.base.report import Rule, Severity

EMPTY = Rule(
    "empty-wheel",
    Severity.ERROR,
    "The wheel installs nothing. A warning for a pure wheel that only pulls in dependencies.",
    "Tell the build backend where the packages are.",
)
EXTENSION_MISSING = Rule(
    "extension-missing",
    Severity.ERROR,
    "A wheel lacks an extension that its tag, its siblings or its project declares. A warning "
    "where the platform may explain it.",
    "Look for a failed or skipped compile step in the build's log.",
)
TOP_LEVEL = Rule(
    "top-level",
    Severity.ERROR,
    "The wheel installs a folder such as tests or docs straight into site-packages, over other "
    "projects' files. A warning for a loose README.md, utils/ and such.",
    "Exclude it from the wheel, or move it inside the package.",
)
LEFTOVER = Rule(
    "leftover",
    Severity.WARNING,
    "The archive holds caches or build leftovers. An error for version control data and editable "
    "installs.",
    "Build from a clean checkout or from the sdist, and exclude these files.",
)
SECRET = Rule(
    "secret",
    Severity.ERROR,
    "A text file holds a private key, a token or a password. A warning for a key among tests, "
    "examples or docs.",
    "Remove the file from the package and revoke the secret.",
)
OBFUSCATED = Rule(
    "obfuscated",
    Severity.ERROR,
    "A module is the output of PyArmor or SourceDefender, which PyPI refuses.",
    "Ship the plain source, or ignore this rule for a private index.",
)
DEBUG_SYMBOLS = Rule(
    "debug-symbols",
    Severity.WARNING,
    "A binary carries debug information, or the wheel holds a .pdb file or .dSYM folder.",
    "Link with -s, or run `auditwheel repair --strip`.",
)
