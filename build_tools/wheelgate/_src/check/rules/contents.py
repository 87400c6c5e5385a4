"""Rules on what one archive holds that it should not."""

import re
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
_LOGIN_IN_URL = re.compile(r"://(?![$<{%])(?:[^\s:/@]*:(?![$<{%]|\d+/)[^\s@]+|[\w-]{20,})@")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|test_?data|fixtures)/")
_DOCS_FOLDER = re.compile(r"(?:docs?|examples?|benchmarks?|\.github)/")
_BUILD_INPUT = re.compile(r"\.(?:py|[ch](?:pp)?|cc|rs|a|lib|so[.\d]*|dll|dylib|zip|t?gz|xz|bz2)$")
_NOTABLE_DEBUG_SIZE = 10**6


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
    for path, member in file.tree.items():
        if kind := _leftover_kind(path, isinstance(file, Sdist)):
            yield Fault(f"it is {kind[0]}", member.name, severity=kind[1])


@file_rule(
    "secret",
    Severity.ERROR,
    "A text file holds a private key, a token or a password. A warning for a key among tests, "
    "examples or docs.",
    "Remove the file from the package and revoke the secret.",
)
def secrets(file: Wheel | Sdist) -> Iterator[Fault]:
    fields = file.metadata
    urls = [*fields.get("project_urls", {}).values(), fields.get("download_url", "")]
    for text in [*fields.get("requires_dist", []), *urls, fields.get("home_page", "")]:
        if _LOGIN_IN_URL.search(text):
            cause = "a URL of a dependency or of the project holds a password or token"
            yield Fault(cause, file.metadata_member)
    for member in file.members:
        if secret := member.scan.secret:
            # Tests keep made-up keys and settings, but nobody makes up a whole token.
            inner = member.name.partition("/")[2]
            may_be_made_up = is_sample(inner) and secret not in ("a PyPI token", "a GitHub token")
            if may_be_made_up:
                fix = (
                    'If it is made up, silence it with `ignore = ["secret:*/tests/*"]` or the like.'
                )
                yield Fault(f"it holds {secret}", member.name, severity=Severity.WARNING, fix=fix)
            else:
                yield Fault(f"it holds {secret}", member.name)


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


@release_rule(
    "debug-symbols",
    Severity.WARNING,
    "A wheel carries 1 MB or more of debug information, in binaries, .pdb files or .dSYM folders.",
    "Link with -s, or run `auditwheel repair --strip`.",
)
def debug_symbols(release: Release) -> Iterator[Fault]:
    sizes = {wheel: dict(_debug_sizes(wheel)) for wheel in release.wheels}
    totals = {wheel: sum(each.values()) for wheel, each in sizes.items()}
    for wheel in (each for each in sizes if totals[each] >= _NOTABLE_DEBUG_SIZE):
        cause = f"it has debug information, up to {format_size(max(totals.values()))} in a wheel"
        for name in sorted(sizes[wheel], key=sizes[wheel].__getitem__, reverse=True):
            yield Fault(cause, name, file=wheel.file)


@release_rule(
    "lfs-pointer-shipped",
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
    is_junk = _JUNK.search(path) and not path.endswith("Cargo.toml.orig")  # cargo ships that
    if (is_built or is_junk) and not is_sample(path):
        return "left over from building or editing", Severity.WARNING
    return None


def _debug_sizes(wheel: Wheel) -> Iterator[tuple[str, int]]:
    # .pdb is also the suffix of protein structures, so a binary must lie beside it.
    binaries = {_stem(each.name) for each in wheel.members if each.binary}
    for member in wheel.members:
        is_pdb = member.name.endswith(".pdb") and _stem(member.name) in binaries
        if is_pdb or _DEBUG_FILE.search(member.name):
            yield member.name, member.size
        elif member.binary and (size := sum(each.debug_size for each in member.binary.images)):
            yield member.name, size


def _stem(path: str) -> str:
    folder, _, file = path.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}"
