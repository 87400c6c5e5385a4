"""Rules on what one archive holds that it should not."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.archives.names import extension_suffix, is_sample
from wheelgate._src.base.report import Finding, Severity, format_size
from wheelgate._src.check.rules import contents as rules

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
_NOTABLE_DEBUG_SIZE = 1024


def top_level(wheel: Wheel) -> Iterator[Finding]:
    own_name = wheel.name.project.replace("-", "_")
    tops = {"".join(path.partition("/")[:2]) for path in wheel.tree}
    for top in sorted(tops - {f"{own_name}/", f"{own_name}.py"}):
        cause = "it goes straight into site-packages, where other projects' files of this name go"
        if _COMMON_MODULES.fullmatch(top) or (
            top.endswith("/") and _COMMON_FOLDERS.fullmatch(top[:-1])
        ):
            yield rules.TOP_LEVEL.finding(cause, wheel.file, top)
        elif ("/" not in top and _LOOSE_FILES.fullmatch(top)) or _GENERIC_FOLDERS.fullmatch(top):
            yield rules.TOP_LEVEL.finding(cause, wheel.file, top, severity=Severity.WARNING)


def leftovers(file: Wheel | Sdist) -> Iterator[Finding]:
    found: defaultdict[tuple[str, Severity], list[str]] = defaultdict(list)
    for path, member in file.tree.items():
        if kind := _leftover_kind(path, isinstance(file, Sdist)):
            found[kind].append(member.name)
    for (what, severity), names in found.items():
        more = f", as are {len(names) - 1} more files" if len(names) > 1 else ""
        yield rules.LEFTOVER.finding(f"it is {what}{more}", file.file, names[0], severity=severity)


def secrets(file: Wheel | Sdist) -> Iterator[Finding]:
    for member in file.members:
        if secret := member.scan.secret:
            # Tests keep made-up keys and settings, but nobody makes up a whole token.
            inner = member.name.partition("/")[2]
            may_be_made_up = is_sample(inner) and secret not in ("a PyPI token", "a GitHub token")
            severity = Severity.WARNING if may_be_made_up else None
            yield rules.SECRET.finding(
                f"it holds {secret}", file.file, member.name, severity=severity
            )
        if tool := member.scan.obfuscator:
            yield rules.OBFUSCATED.finding(f"it is the output of {tool}", file.file, member.name)


def debug_symbols(wheel: Wheel) -> Iterator[Finding]:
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
            yield rules.DEBUG_SYMBOLS.finding(cause, wheel.file, member.name)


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
