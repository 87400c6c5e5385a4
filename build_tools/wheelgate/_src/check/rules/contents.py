"""Rules on what one archive holds that it should not."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.archives.names import extension_suffix, is_sample
from wheelgate._src.base.report import Severity, format_size
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, file_rule, release_rule, wheel_rule

_COMMON_FOLDERS = re.compile(
    r"tests?|testing|unit_?tests|docs?|documentation|examples?|samples|demos?|benchmarks?"
    r"|build|dist|src|scripts|ci|wheelhouse|\.?venv|node_modules|\.github",
    re.IGNORECASE,
)
_GENERIC_FOLDERS = re.compile(
    r"(?:assets|bin|common|config|data|include|libs?|native|tools|utils?|vendor)/"
)
_COMMON_MODULES = re.compile(r"(?:__init__|setup|conftest|noxfile|tests?|test_\w+)\.py")
_LOOSE_FILES = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|authors|change(?:log|s)|history)(?!.*\.py$).*"
    r"|pyproject\.toml|setup\.cfg|manifest\.in|cmakelists\.txt|makefile|cargo\.\w+",
    re.IGNORECASE,
)
_VERSION_CONTROL = re.compile(r"(?:^|/)\.(?:git|hg|svn)/")
_EDITABLE = re.compile(r"^(?:__editable__|_editable_impl_)[^/]*$|^_[^/]+_editable\.pth$")
_CACHES = re.compile(
    r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.ipynb_checkpoints|\.[tn]ox|\.venv"
    r"|\.idea|__MACOSX|CMakeFiles)/"
)
_JUNK = re.compile(
    r"(?:\.(?:py[co]|o|orig|rej|bak|sw[op]|gc(?:da|no)|ilk)|~|(?:^|/)(?:\.DS_Store|Thumbs\.db"
    r"|\.coverage|CMakeCache\.txt|\._[^/]+))$"
)
_DEBUG_FILE = re.compile(r"\.dSYM/Contents/Resources/DWARF/|\.(?:so\.debug|dwo|dwp)$")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|test_?data|fixtures)/")
_DOCS_FOLDER = re.compile(r"(?:docs?|examples?|benchmarks?|\.github)/")
_BUILD_INPUT = re.compile(r"\.(?:py|[ch](?:pp)?|cc|rs|a|lib|so[.\d]*|dll|dylib|zip|t?gz|xz|bz2)$")
_NOTABLE_DEBUG_SIZE = 1024


@wheel_rule(
    "top-level",
    Severity.ERROR,
    "The wheel installs a folder such as tests or docs straight into site-packages, over other "
    "projects' files. A warning for a loose README.md, utils/ and such.",
    "Exclude it from the wheel, or move it inside the package.",
)
def top_level(wheel: Wheel) -> Iterator[Fault]:
    own_name = wheel.name.project.replace("-", "_")
    tops = {"".join(path.partition("/")[:2]) for path in wheel.tree}
    for top in sorted(tops - {f"{own_name}/", f"{own_name}.py"}):
        cause = "it goes straight into site-packages, where other projects' files of this name go"
        if _COMMON_MODULES.fullmatch(top) or (
            top.endswith("/") and _COMMON_FOLDERS.fullmatch(top[:-1])
        ):
            yield Fault(cause, top)
        elif ("/" not in top and _LOOSE_FILES.fullmatch(top)) or _GENERIC_FOLDERS.fullmatch(top):
            yield Fault(cause, top, severity=Severity.WARNING)


@file_rule(
    "leftover",
    Severity.WARNING,
    "The archive holds caches or build leftovers. An error for version control data and "
    "editable installs.",
    "Build from a clean checkout or from the sdist, and exclude these files.",
)
def leftovers(file: Wheel | Sdist) -> Iterator[Fault]:
    found: defaultdict[tuple[str, Severity], list[str]] = defaultdict(list)
    for path, member in file.tree.items():
        if kind := _leftover_kind(path, isinstance(file, Sdist)):
            found[kind].append(member.name)
    for (what, severity), names in found.items():
        more = f", as are {len(names) - 1} more files" if len(names) > 1 else ""
        yield Fault(f"it is {what}{more}", names[0], severity=severity)


@file_rule(
    "secret",
    Severity.ERROR,
    "A text file holds a private key, a token or a password. A warning for a key among tests, "
    "examples or docs.",
    "Remove the file from the package and revoke the secret.",
)
def secrets(file: Wheel | Sdist) -> Iterator[Fault]:
    for member in file.members:
        if secret := member.scan.secret:
            # Tests keep made-up keys and settings, but nobody makes up a whole token.
            inner = member.name.partition("/")[2]
            may_be_made_up = is_sample(inner) and secret not in ("a PyPI token", "a GitHub token")
            severity = Severity.WARNING if may_be_made_up else None
            yield Fault(f"it holds {secret}", member.name, severity=severity)


@file_rule(
    "obfuscated",
    Severity.ERROR,
    "A module is the output of PyArmor or SourceDefender, which PyPI refuses.",
    "Ship the plain source, or ignore this rule for a private index.",
)
def obfuscated(file: Wheel | Sdist) -> Iterator[Fault]:
    for member in file.members:
        if tool := member.scan.obfuscator:
            yield Fault(f"it is the output of {tool}", member.name)


@wheel_rule(
    "debug-symbols",
    Severity.WARNING,
    "A binary carries debug information, or the wheel holds a .pdb file or .dSYM folder.",
    "Link with -s, or run `auditwheel repair --strip`.",
)
def debug_symbols(wheel: Wheel) -> Iterator[Fault]:
    libraries = {each.name.rpartition(".")[0] for each in wheel.members if each.binary}
    for member in wheel.members:
        # .pdb is also the suffix of protein structures, so a binary must lie beside it.
        stem = member.name.removesuffix(".pdb")
        is_pdb = stem != member.name and any(
            f"{each}.".startswith(f"{stem}.") for each in libraries
        )
        size = sum(image.debug_size for image in member.binary.images) if member.binary else 0
        if is_pdb or _DEBUG_FILE.search(member.name):
            size = member.size
        if size >= _NOTABLE_DEBUG_SIZE:
            cause = f"it has {format_size(size)} of debug information"
            yield Fault(cause, member.name)


@release_rule(
    "lfs-pointer",
    Severity.ERROR,
    "A file is a Git LFS pointer, in place of its content. A warning among a wheel's tests, and "
    "where a build from the sdist may do without it.",
    "Run `git lfs pull`, or check out with `lfs: true` in CI, and build again.",
)
def lfs_pointers(release: Release) -> Iterator[Fault]:
    packaged = {member.name for member in release.sources.values()}
    for file in release.files:
        for member in (each for each in file.members if each.scan.is_lfs_pointer):
            inner = member.name.partition("/")[2]
            if isinstance(file, Wheel) or member.name in packaged:
                is_needed = not _TEST_FOLDER.search(inner)
            elif _TEST_FOLDER.search(inner) or _DOCS_FOLDER.match(inner):
                continue
            else:
                is_needed = not release.wheels or bool(_BUILD_INPUT.search(inner))
            severity = None if is_needed else Severity.WARNING
            yield Fault("it is a Git LFS pointer", member.name, file=file.file, severity=severity)


def _leftover_kind(path: str, in_sdist: bool) -> tuple[str, Severity] | None:
    if _EDITABLE.search(path):
        return "part of an editable install, which points at the checkout", Severity.ERROR
    if _VERSION_CONTROL.search(path):
        return "version control data", Severity.WARNING if is_sample(path) else Severity.ERROR
    if _CACHES.search(path):
        return "from a cache", Severity.WARNING
    is_built = in_sdist and extension_suffix(path)
    if (is_built or _JUNK.search(path)) and not is_sample(path):
        return "left over from building or editing", Severity.WARNING
    return None
