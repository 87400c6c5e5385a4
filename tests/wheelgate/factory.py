"""A tiny sound native release, in memory, for the tests to vary."""

import base64
import gzip
import hashlib
import io
import json
import platform
import sys
import tarfile
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from binaries import EXTENSION, LINUX, LINUX_ARM, MAC, PY, WINDOWS, Platform, extension

HOST = {"aarch64": LINUX_ARM, "AMD64": WINDOWS}.get(platform.machine(), LINUX)
PLATFORMS = (LINUX, LINUX_ARM, MAC, WINDOWS)
TIMESTAMP = 1_700_000_000
LICENCE = b"Anyone may use this sample for any purpose.\n"
MODULES = {
    "__init__.py": (
        '"""Adds numbers."""\n\nfrom ._core import add\nfrom ._series import total\n\n'
        '__all__ = ["add", "total"]\n__version__ = "@VERSION@"\n'
    ),
    "_series.py": "def total(numbers):\n    return sum(numbers)\n",
    "cli.py": "from . import add\n\n\ndef main():\n    print(add(2, 3))\n",
}
SERIES = "pebble_math/_series.py"
INIT = MODULES["__init__.py"]
Entries = Iterable[tuple[str, bytes]]


@dataclass(frozen=True)
class Project:
    """What every file of a release is made from."""

    version: str = "1.10.0"
    package: str = "pebble_math"  # dotted inside a namespace package
    requires_python: str = f">=3.{sys.version_info.minor}"
    dependencies: tuple[str, ...] = ()
    classifiers: tuple[str, ...] = ("Programming Language :: C",)
    readme: str = "Pebble math\n===========\n\nAdds numbers.\n"
    script: str = "cli:main"
    fields: tuple[str, ...] = ()  # further lines of metadata
    changed: dict[str, str] = field(default_factory=dict)  # files added to or replacing MODULES

    @property
    def stem(self) -> str:
        return f"pebble_math-{self.version}"

    @property
    def folder(self) -> str:
        return self.package.replace(".", "/")

    def sources(self) -> dict[str, bytes]:
        return {
            f"{self.folder}/{name}": text.replace("@VERSION@", self.version).encode()
            for name, text in (MODULES | self.changed).items()
        }

    def metadata(self) -> bytes:
        lines = [
            "Metadata-Version: 2.4",
            "Name: pebble-math",
            f"Version: {self.version}",
            "Summary: Adds numbers",
            "License-Expression: 0BSD",
            *(f"Classifier: {classifier}" for classifier in self.classifiers),
            f"Requires-Python: {self.requires_python}",
            "Description-Content-Type: text/x-rst",
            "License-File: LICENSE",
            *(f"Requires-Dist: {dependency}" for dependency in self.dependencies),
            *self.fields,
        ]
        return "\n".join([*lines, "", self.readme]).encode()

    def pyproject(self) -> bytes:
        return f"""\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "pebble-math"
version = "{self.version}"
description = "Adds numbers"
readme = "README.rst"
license = "0BSD"
license-files = ["LICENSE"]
requires-python = "{self.requires_python}"
classifiers = {json.dumps(self.classifiers)}
dependencies = {json.dumps(self.dependencies)}
scripts.pebble-math = "{self.package}.{self.script}"

[tool.setuptools]
package-data."*" = ["*"]
ext-modules = [{{ name = "{self.package}._core", sources = ["native/core.c"] }}]
""".encode()


class Sdist:
    """A source archive. `members` are relative to its top folder."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.filename = f"{project.stem}.tar.gz"
        self.specials: list[tarfile.TarInfo] = []  # entries without content, under full names
        self.members = {
            "PKG-INFO": project.metadata(),
            "pyproject.toml": project.pyproject(),
            "README.rst": project.readme.encode(),
            "LICENSE": LICENCE,
            "native/core.c": EXTENSION.encode(),
            **{f"src/{name}": content for name, content in project.sources().items()},
        }

    def pack(self) -> bytes:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in self.members.items():
                info = tarfile.TarInfo(f"{self.project.stem}/{name}")
                info.size, info.mtime = len(content), TIMESTAMP
                archive.addfile(info, io.BytesIO(content))
            for info in self.specials:
                archive.addfile(info)
        return gzip.compress(buffer.getvalue(), mtime=TIMESTAMP)


class Wheel:
    """A wheel, pure if it has no platform. RECORD is worked out from `members` on packing."""

    def __init__(
        self,
        project: Project,
        platform: Platform | None,
        *,
        abi3: bool = False,
        build: str = "",
        python: str = "",  # other Python and ABI tags, with nothing else changed
    ) -> None:
        self.info = f"{project.stem}.dist-info"
        self.members = project.sources()
        tag = "py3-none-any"
        if platform:
            tag = f"cp{PY}-{'abi3' if abi3 else f'cp{PY}'}-{platform.tag}"
            stable_suffix = ".pyd" if platform.suffix.endswith(".pyd") else ".abi3.so"
            self.extension = f"{project.folder}/_core{stable_suffix if abi3 else platform.suffix}"
            self.members[self.extension] = extension(platform.target, abi3=abi3)
        if python:
            tag = f"{python}-{tag.rpartition('-')[2]}"
        self.filename = "-".join(filter(None, [project.stem, build, tag])) + ".whl"
        fields = {
            "Wheel-Version": "1.0",
            "Generator": "factory",
            "Root-Is-Purelib": "false" if platform else "true",
            "Build": build,
            "Tag": tag,
        }
        header = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
        scripts = f"[console_scripts]\npebble-math = {project.package}.{project.script}\n"
        self.members |= {
            f"{self.info}/licenses/LICENSE": LICENCE,
            f"{self.info}/METADATA": project.metadata(),
            f"{self.info}/WHEEL": header.encode(),
            f"{self.info}/entry_points.txt": scripts.encode(),
        }

    def entries(self) -> dict[str, bytes]:
        """The members in archive order, then a true RECORD."""
        names = sorted(self.members, key=lambda name: name.startswith(self.info))
        entries = {name: self.members[name] for name in names}
        rows = [f"{name},sha256={digest(data)},{len(data)}\n" for name, data in entries.items()]
        record = f"{self.info}/RECORD"
        return entries | {record: "".join([*rows, f"{record},,\n"]).encode()}

    def rename(self, old: str, new: str) -> None:
        self.members[new] = self.members.pop(old)

    def edit(self, info_file: str, old: str, new: str) -> None:
        """Replace text in a file of the dist-info folder."""
        name = f"{self.info}/{info_file}"
        assert old.encode() in self.members[name]
        self.members[name] = self.members[name].replace(old.encode(), new.encode())

    def pack(self) -> bytes:
        return zipped(self.entries().items())


class Release:
    """An sdist and a wheel for each platform."""

    def __init__(
        self,
        project: Project | None = None,
        platforms: Iterable[Platform] = PLATFORMS,
        *,
        abi3: bool = False,
    ) -> None:
        self.project = project or Project()
        self.sdist = Sdist(self.project)
        self.wheels = {each: Wheel(self.project, each, abi3=abi3) for each in platforms}

    def targets(self, python: str = PY) -> list[str]:
        """The cibuildwheel identifiers of its platforms."""
        return sorted({f"cp{python}-{each.identifier}" for each in self.wheels})

    def files(self) -> dict[str, bytes]:
        return packed(self.sdist, *self.wheels.values())


def packed(*archives: Sdist | Wheel) -> dict[str, bytes]:
    """The bytes of each archive, by file name."""
    return {archive.filename: archive.pack() for archive in archives}


def write(folder: Path, files: dict[str, bytes]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def contents(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def errors(report) -> set[tuple[str, str | None]]:
    """The rule and the file of each error."""
    return {(finding.rule, finding.file) for finding in report.errors}


def rules(report, severity: str = "error") -> set[str]:
    return {finding.rule for finding in report.findings if finding.severity == severity}


def zipped(
    entries: Entries, method: int = zipfile.ZIP_DEFLATED, buffer: io.BytesIO | None = None
) -> bytes:
    """A zip of exactly these entries, the same on every run."""
    buffer = buffer or io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries:
            info = zipfile.ZipInfo(name, (2023, 11, 14, 0, 0, 0))
            info.filename = name  # on Windows, its backslashes have become slashes
            executable = ".so" in name or "/scripts/" in name
            info.external_attr = (0o100755 if executable else 0o100644) << 16
            archive.writestr(info, content, method)
    return buffer.getvalue()


def digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
