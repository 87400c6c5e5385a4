"""The target's CPython, as far as a build needs it: its headers, import libraries and names."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pefile

from wheelgate._src.base.cache import filling, locked
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import run
from wheelgate._src.base.wording import dotted
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.cross.destination import Destination
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.toolchain import Part, provisioned
from wheelgate._src.evidence.records import Provisioned
from wheelgate._src.project.platforms import Platform
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.provide import provide_target_python

_DISGUISE = Path(__file__).with_name("disguise.py")
_OVERRIDES = "scikit_build_core/settings/skbuild_overrides.py"  # it chooses on the project's behalf


class NeedsTwin(BuildFailure):
    """The build imports its own extension, and so needs that for this machine too."""


class OnItsOwnBranch(BuildFailure):
    """The build failed after the project's code had asked which platform it is for."""


@dataclass(frozen=True)
class TargetPython(Part):
    """Without a `prefix`, the headers are this machine's. `twin` is where its wheel is unpacked."""

    destination: Destination
    prefix: Path | None
    import_libraries: Sequence[Path]
    twin: Path
    tells_the_project: bool

    @property
    def headers(self) -> Path | None:
        return self.prefix and next(self.prefix.glob("include/**/Python.h")).parent

    @contextmanager
    def building(self, backend: Backend) -> Iterator[None]:
        _swap_numpy(backend, self.destination)
        asked, imported = backend.folder / "asked", backend.folder / "imported"
        readers = [f"{backend.source}/", str(backend.site / _OVERRIDES)]
        facts = {
            "config": self._config(),
            "platform": self.destination.python_platform,
            "suffixes": self.destination.suffixes,
            "system": self.destination.system,
            "machine": self.destination.machine,
            "readers": readers if self.tells_the_project else [],
            "built_in": [str(backend.source), str(backend.folder / "tmp")],
            "twin": str(self.twin),
            "asked": str(asked),
            "imported": str(imported),
        }
        file = backend.folder / "target.json"
        file.write_text(json.dumps(facts), encoding="utf-8")
        backend.start_with(_DISGUISE, str(file))
        try:
            yield
        except BuildFailure as failure:
            if self.twin.is_dir() or not imported.exists():
                if asked.exists():
                    raise OnItsOwnBranch(failure.cause, backend.log, failure.output) from failure
                raise
        if imported.exists() and not self.twin.is_dir():  # even if the build went on without it
            raise NeedsTwin("The build imports its own extension.", backend.log)

    def packages(self, members: Sequence[str]) -> list[Provisioned]:
        return provisioned(self.prefix, "headers") if self.prefix else []

    def _config(self) -> dict[str, object]:
        """With none of the flags of this machine's CPython, which suit another compiler and CPU."""
        destination = self.destination
        config: dict[str, object] = {
            "EXT_SUFFIX": destination.suffixes[0],
            "SOABI": destination.soabi,
            "MULTIARCH": destination.multiarch,
            "CFLAGS": "-fno-strict-overflow -DNDEBUG -O3 -Wall",
            "Py_ENABLE_SHARED": 0,
            "LIBPC": None,
            **dict.fromkeys(["CPPFLAGS", "LDFLAGS", "LIBDIR", "LIBPYTHON"], ""),
        }
        if self.headers:
            config |= dict.fromkeys(["INCLUDEPY", "CONFINCLUDEPY"], str(self.headers))
        if destination.system == "Darwin":
            config["MACOSX_DEPLOYMENT_TARGET"] = dotted(destination.platform.version)
        return config


def lender_of_headers(target: Target) -> Target:
    """conda-forge has no musl, and little for Windows on Arm. Their siblings' headers are alike."""
    platform = target.platform
    siblings = {
        "musllinux": Platform("manylinux", platform.architecture),
        "win": Platform("win", "amd64"),
    }
    return replace(target, platform=siblings.get(platform.family, platform))


def provide_headers(destination: Destination, job: Job) -> Path | None:
    try:
        return provide_target_python(lender_of_headers(destination.target), runnable=False)
    except ToolError as error:
        if not destination.platform.is_linux:
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        job.note(f"{cause}: taking this machine's headers, which hold for any 64-bit Linux.")
        return None


def import_libraries(destination: Destination, prefix: Path, zig: Path) -> list[Path]:
    """For Windows: that of the stable ABI, then that of this very Python."""
    stable = "python3t" if destination.target.free_threaded else "python3"
    names = [stable, f"python{destination.abi}"]
    names = [each for each in names if (prefix / f"libs/{each}.lib").is_file()]
    folder = prefix / "libs"
    if destination.cpu == "aarch64":  # the same functions as on x86-64
        folder = prefix.with_name(f"{prefix.name}-arm64")
        with locked(folder):
            if not folder.is_dir():
                with filling(folder) as new:
                    for name in names:
                        _write_arm_library(prefix / f"{name}.dll", new / f"{name}.lib", zig)
    return [folder / f"{each}.lib" for each in names]


def _write_arm_library(dll: Path, library: Path, zig: Path) -> None:
    with pefile.PE(dll, fast_load=True) as image:
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
        names = [each.name.decode() for each in image.DIRECTORY_ENTRY_EXPORT.symbols if each.name]
    listed = library.with_suffix(".def")
    listed.write_text("\n".join([f"LIBRARY {dll.name}", "EXPORTS", *names, ""]), encoding="ascii")
    run([zig, "dlltool", "-m", "arm64", "-d", listed, "-l", library])


def _swap_numpy(backend: Backend, destination: Destination) -> None:
    """Its headers have the sizes of this machine's types, and its static libraries our code."""
    if not (version := backend.versions.get("numpy")):
        return
    theirs = backend.folder / "numpy"
    platform = destination.usual_triple
    options = [f"--target={theirs}", f"--python-platform={platform}", "--only-binary=:all:"]
    try:
        backend.install([f"numpy=={version}"], options)
    except ToolError as error:
        cause = (
            f"The build needs the headers of NumPy {version}, which has no wheel for {platform}."
        )
        raise BuildFailure(cause, backend.log) from error
    for part in ("*core/include", "*core/lib", "random/lib"):
        for found in theirs.glob(f"numpy/{part}"):
            shutil.rmtree(backend.site / found.relative_to(theirs), ignore_errors=True)
            found.rename(backend.site / found.relative_to(theirs))
