"""The rules of the publish stage."""

from wheelgate._src.base.report import Rule, Severity

UNCOMMITTED = Rule(
    "publish-uncommitted",
    Severity.ERROR,
    "The project has uncommitted changes, or had them when the sdist was built.",
    "Commit or remove the changes, then build again.",
)
TAG = Rule(
    "publish-tag",
    Severity.ERROR,
    "The git tag names another version than the files, or another commit than they came from.",
    "Set the version in the project's metadata, commit, and tag that commit.",
)
OTHER_SOURCE = Rule(
    "publish-other-source",
    Severity.ERROR,
    "A wheel was built from another sdist than the release's.",
    "Build the wheel again from the release's sdist.",
)
STAND_IN = Rule(
    "publish-stand-in",
    Severity.ERROR,
    "A wheel for a real index was built by a builder that stood in for cibuildwheel unasked, "
    "or is for Windows and was built on the project's Linux branch.",
    "Build it with cibuildwheel, or name the other builder with --builder. Mend a Windows branch.",
)
SMOKE_FAILED = Rule(
    "publish-smoke-failed",
    Severity.ERROR,
    "A file failed its smoke test on some machine.",
    "Mend the fault. If it lay in the machine, run `wheelgate smoke` there again.",
)
CHANGED = Rule(
    "publish-changed",
    Severity.ERROR,
    "A file has changed since it was tested.",
    "Run `wheelgate smoke` on the files as they are now.",
)
NOT_RUN = Rule(
    "publish-not-run",
    Severity.ERROR,
    "Nobody has run a wheel. In a rehearsal, and for an sdist, this is a warning.",
    "Run `wheelgate smoke` where it can run and bring the receipts here, or pass --allow-not-run.",
)
VERSION_TAKEN = Rule(
    "publish-version-taken",
    Severity.ERROR,
    "Before the build: the index already has this version. A note in a rehearsal.",
    "Raise the version. To finish a half-done release, `wheelgate publish` its own files.",
)
NO_LOGIN = Rule(
    "publish-no-login",
    Severity.ERROR,
    "Before the build: twine would find no credentials. A note in a rehearsal.",
    "Set TWINE_USERNAME and TWINE_PASSWORD, or the repository's section in ~/.pypirc, to a login "
    "that may upload this project. On PyPI that is a token, or Trusted Publishing.",
)
NAME_HELD = Rule(
    "publish-name-held",
    Severity.ERROR,
    "The index holds a file's name with other bytes.",
    "A name is usable once: publish the files that were first uploaded, or raise the version.",
)
STRANGER = Rule(
    "publish-stranger",
    Severity.WARNING,
    "The index holds a file of this version that is not in the release.",
    "Make sure that it was built from the same source, or yank it.",
)
QUOTA = Rule(
    "publish-quota",
    Severity.WARNING,
    "The project would pass 90% of its quota. Past all of it, on PyPI, this is an error.",
    "Ask the index for more room, then set max-project-size in [tool.wheelgate.index].",
)
LATE = Rule(
    "publish-late",
    Severity.WARNING,
    "The version's first file is near 14 days old. After that PyPI takes no more: an error there.",
    "Finish this release now, or raise the version.",
)
UPLOAD = Rule(
    "publish-upload",
    Severity.ERROR,
    "The index refused a file, or kept failing.",
    "Mend the cause and run the same command again: it sends only what is missing.",
)
NOT_LISTED = Rule(
    "publish-not-listed",
    Severity.ERROR,
    "The index does not list a file of the release.",
    "Check --index-url, and run the same command again: it sends only what is missing.",
)
INSTALL = Rule(
    "publish-install",
    Severity.ERROR,
    "In a rehearsal, pip could not install the release from the index.",
    "Mend what pip reports.",
)
