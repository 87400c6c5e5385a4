"""The C libraries that `libraries` names: fetched for the target, and credited in the wheel."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from wheelgate._src.archives.names import is_shared_library, unmangled
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.wording import listing
from wheelgate._src.builders.cross.destination import Destination
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.toolchain import Part, described
from wheelgate._src.evidence.records import Provisioned
from wheelgate._src.project.settings import library_name
from wheelgate._src.provision.conda import Package, installed_packages, provide_packages

# What a library takes for its own folder. The cache's would differ between machines.
_NEUTRAL_PREFIX = "/nonexistent"


@dataclass(frozen=True)
class Libraries(Part):
    prefix: Path
    names: Sequence[str]
    system: str

    @property
    def root(self) -> Path:
        """The folder with include/ and lib/."""
        return self.prefix / "Library" if self.system == "Windows" else self.prefix

    @property
    def run_time_folder(self) -> Path:
        return self.root / ("bin" if self.system == "Windows" else "lib")

    @property
    def archives(self) -> list[Path]:
        """A static library does not say which others it needs, so a link is offered all."""
        return sorted(self.root.glob("lib/*.a")) if self.system == "Darwin" else []

    def licences(self, members: Sequence[str]) -> Iterator[tuple[str, Path]]:
        for package in installed_packages(self.prefix):
            if package.name in self.names or self._is_inside(package, members):
                folder = package.unpacked / "info" / "licenses"
                for file in sorted(each for each in folder.rglob("*") if each.is_file()):
                    yield f"{package.name}/{file.relative_to(folder).as_posix()}", file

    def packages(self, members: Sequence[str]) -> list[Provisioned]:
        return [
            described(each, "bundled" if self._is_inside(each, members) else "library")
            for each in installed_packages(self.prefix)
        ]

    def _is_inside(self, package: Package, members: Sequence[str]) -> bool:
        files = {PurePosixPath(each).name.lower() for each in package.files}
        if package.name in self.names and not any(_is_linked_later(each) for each in files):
            return True  # it is only headers, or static
        if self.system == "Darwin":
            return _has_archive(package)
        grafted = (unmangled(PurePosixPath(each).name.lower()) for each in members)
        return any(each in files and is_shared_library(each) for each in grafted)


def provide_libraries(specs: Sequence[str], destination: Destination) -> Libraries:
    """For macOS they are static, since bundling a dylib takes Apple's tools."""
    names = [library_name(each) for each in specs]
    prefix = _fetch(specs, destination)
    if destination.system == "Darwin" and (shared := _only_shared(prefix, names)):
        with suppress(ToolError):
            prefix = _fetch([*specs, *(f"{each}-static" for each in shared)], destination)
        if shared := _only_shared(prefix, names):
            raise BuildFailure(
                f"conda-forge has no static {listing(shared)} for macOS, and wheelgate bundles no "
                "dylib. Build this target with cibuildwheel, on a Mac."
            )
    return Libraries(prefix, names, destination.system)


def _fetch(specs: Sequence[str], destination: Destination) -> Path:
    what = " and ".join(map(library_name, specs))
    finish = partial(_make_ready, is_static=destination.system == "Darwin")
    return provide_packages(
        what, specs, destination.platform, seen_as=_NEUTRAL_PREFIX, finish=finish
    )


def _make_ready(folder: Path, prefix: Path, is_static: bool) -> None:
    """Tell the build tools where the files truly are."""
    places = {"**/*.pc": _escaped(prefix), "**/*.cmake": prefix}
    for pattern, place in places.items():
        for file in folder.glob(pattern):
            text = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            if _NEUTRAL_PREFIX.encode() in text and b"\0" not in text:
                write_atomically(file, text.replace(_NEUTRAL_PREFIX.encode(), bytes(place)))
    if is_static:
        for file in folder.glob("lib/*.dylib"):
            file.unlink()


def _escaped(path: Path) -> Path:
    return Path(str(path).replace(" ", "\\ "))


def _only_shared(prefix: Path, names: Sequence[str]) -> list[str]:
    packages = {each.name: each for each in installed_packages(prefix)}
    static = {name.removesuffix("-static") for name in packages if _has_archive(packages[name])}
    shared = [name for name in names if any(map(is_shared_library, packages[name].files))]
    return [name for name in shared if name not in static]


def _has_archive(package: Package) -> bool:
    return any(each.startswith("lib/") and each.endswith(".a") for each in package.files)


def _is_linked_later(name: str) -> bool:
    return is_shared_library(name) or name.endswith(".lib")
