"""The rules that findings about an API name."""

from wheelgate._src.base.report import Rule, Severity

MARK = Rule(
    "api-mark",
    Severity.ERROR,
    "An export mark is malformed, or claims a name or file that is taken.",
    "Change the mark, then run `wheelgate api generate`.",
)
STALE = Rule(
    "api-stale",
    Severity.ERROR,
    "A generated file is missing, left over, or not what the marks give.",
    "Run `wheelgate api generate` and commit the result.",
)
LEAK = Rule(
    "api-leak",
    Severity.WARNING,
    "An import or a helper shows in a public namespace. An error with marks or a snapshot.",
    "Start the name with an underscore or move it to a private module. If it is meant to be "
    "public, list it in __all__.",
)
MISSING = Rule(
    "api-missing",
    Severity.WARNING,
    "`__all__` lists a name that does not exist. An error with marks or a snapshot.",
    "Define the name or take it out of __all__; until then `import *` fails.",
)
BREAK = Rule(
    "api-break",
    Severity.ERROR,
    "Code written for the snapshot or the previous release would stop working. A note if the "
    "version announces a break since that release.",
    "Restore it, or run `wheelgate api accept` and commit the snapshot if the break is meant.",
)
CHANGED = Rule(
    "api-changed",
    Severity.WARNING,
    "A public name was added, or changed in a way that breaks no caller.",
    "Run `wheelgate api accept` and commit the snapshot.",
)
DIFFERS = Rule(
    "api-differs",
    Severity.ERROR,
    "The wheels of one release export different APIs.",
    "Build every wheel from the same sdist.",
)
STUB = Rule(
    "api-stub",
    Severity.WARNING,
    "A stub has a function or a class that the imported extension lacks, or allows a call that it "
    "refuses. A note for one that the stub lacks.",
    "Correct the stub, or the extension.",
)
NOT_COMPARED = Rule(
    "api-not-compared",
    Severity.WARNING,
    "The previous release's wheel cannot be read, installed or imported here, so a break may have "
    "gone unseen.",
    "To compare with another release, name it with --previous.",
)
UNREADABLE = Rule(
    "api-unreadable",
    Severity.WARNING,
    "A module cannot be parsed, so its API is unknown. An error with marks or a snapshot.",
    "Mend the file. If it uses newer syntax, run wheelgate with a newer Python.",
)
DAMAGED = Rule(
    "api-damaged",
    Severity.ERROR,
    "A wheel cannot be read as a zip file.",
    "Build or download it again.",
)
