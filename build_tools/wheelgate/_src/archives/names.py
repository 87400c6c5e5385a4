"""What names say: of a wheel or an sdist, and of the files inside."""

import re
from dataclasses import dataclass
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelgate._src.project.platforms import Platform, parse_platform

_FILE_NAME = re.compile(r"[\w.+!-]+", re.ASCII)
_EXTENSION = re.compile(
    r"(?P<stem>\w+)(?P<suffix>(?:\.(?:abi3t?|(?:cp|cpython-|pypy|graalpy)\d+)[\w-]*)?\.(?:so|pyd))"
)
_SAMPLE_FOLDER = re.compile(
    r"(?:^|[/_.-])(?:(?:self|unit)?test(?:s|ing|data|suite)?|fixtures?|examples?|samples?"
    r"|demos?|docs?|vectors|benchmarks?|dummy\w*|third_party)[/_.-]|(?<!la)tests?/|^t/",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FileName:
    """Two spellings of one name are equal. An sdist has no tags."""

    project: str
    version: Version
    build: BuildTag = ()
    tags: frozenset[Tag] = frozenset()

    @property
    def platforms(self) -> list[Platform]:
        platforms = (parse_platform(name) for name in sorted(tag.platform for tag in self.tags))
        return list(dict.fromkeys(platforms))

    @property
    def is_pure(self) -> bool:
        """Whether it is a wheel for any platform."""
        return any(tag.platform == "any" for tag in self.tags)


def parse_file_name(name: str) -> FileName:
    """Raises ValueError unless installers can read it as a wheel's or an sdist's name."""
    if not _FILE_NAME.fullmatch(name):
        raise ValueError("a file's name may hold only letters, digits and . _ - + !")
    if name.lower().endswith(".whl"):
        return FileName(*parse_wheel_filename(name))
    return FileName(*parse_sdist_filename(name))


def spelling_fault(file: str, name: FileName) -> str | None:
    """How a file's name departs from the normal form, which PyPI demands."""
    stem = name.project.replace("-", "_")
    expected = f"{stem}-" if name.tags else f"{stem}-{name.version}.tar.gz"
    return None if file.startswith(expected) else f"PyPI wants the name to start with {expected}"


def extension_suffix(path: str) -> str | None:
    """The suffix of a file that is named like an extension module, such as ".abi3.so"."""
    match = _EXTENSION.fullmatch(path.rpartition("/")[2])
    return match["suffix"] if match else None


def module_name(path: str) -> str | None:
    """The dotted name under which a file in site-packages would be imported, if any."""
    suffix = ".py" if path.endswith(".py") else extension_suffix(path)
    if not suffix:
        return None
    parts = path.removesuffix(suffix).removesuffix("/__init__").split("/")
    return ".".join(parts) if all(f"_{part}".isidentifier() for part in parts) else None


def is_public(module: str) -> bool:
    """Whether users are meant to import it: no part is private or holds tests or samples."""
    parts = module.split(".")
    inner = "/".join(parts[1:])
    return not any(part.startswith("_") for part in parts) and not is_sample(f"{inner}/")


def is_sample(path: str) -> bool:
    """Whether it lies among tests, examples or docs, where odd files are kept on purpose."""
    return bool(_SAMPLE_FOLDER.search(path))


def is_kept_apart(path: str) -> bool:
    """Whether a file of a package is a test, an example or the like."""
    return is_sample(path.partition("/")[2]) or path.endswith("conftest.py")


def python_version(interpreter: str) -> tuple[int, int] | None:
    """(3, 12) for the interpreter tag cp312, and None for one without a minor version."""
    match = re.fullmatch(r"[a-z]+(\d)(\d+)", interpreter)
    return (int(match[1]), int(match[2])) if match else None


def pythons_of(tag: Tag) -> list[tuple[int, int]]:
    """The versions of Python 3 that take this tag, looking well ahead."""
    python = (3, 0) if tag.interpreter == "py3" else python_version(tag.interpreter)
    if not python or python[0] != 3:
        return []
    is_open_ended = tag.abi.startswith("abi3") or tag.interpreter.startswith("py")
    return [(3, minor) for minor in range(python[1], 30)] if is_open_ended else [python]


@cache
def admits(requires_python: SpecifierSet, python: tuple[int, int]) -> bool:
    """Whether Requires-Python admits any patch release of this Python."""
    return any(f"{python[0]}.{python[1]}.{patch}" in requires_python for patch in range(40))


def is_shared_library(name: str) -> bool:
    return bool(re.search(r"\.(so[.\d]*|dylib|dll)$", name, re.IGNORECASE))


def unmangled(library: str) -> str:
    """Without the digest that auditwheel and delvewheel add to its name."""
    return re.sub(r"-[0-9a-f]{8,32}(?=\.)", "", library)
