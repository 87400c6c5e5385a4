"""Rust for the target: the user's own if it has that standard library, or else conda-forge's."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, locked
from wheelgate._src.base.process import find_program, run
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.cross.destination import Destination
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.toolchain import Part, path_with, provisioned, write_script
from wheelgate._src.evidence.records import Provisioned
from wheelgate._src.project.selection import running_target
from wheelgate._src.provision.conda import provide_packages

# PyO3 is compiled again whenever Python's path changes, as a new environment's does.
_BASE_PYTHON = "MATURIN_PEP517_USE_BASE_PYTHON"
NO_ROUTE = {
    "win": "Rust for Windows links only with Microsoft's libraries",
    "musllinux": "conda-forge has no Rust for musl",
}


@dataclass(frozen=True)
class Rust(Part):
    """`crates` is cargo's target folder, which outlasts the build."""

    prefix: Path | None
    crates: Path
    variables: Mapping[str, str]

    @contextmanager
    def building(self, backend: Backend) -> Iterator[None]:
        with locked(self.crates):
            # cargo goes by time, and an sdist's files are older than any crate that it has kept.
            for file in backend.source.rglob("*"):
                os.utime(file, follow_symlinks=False)
            yield

    def packages(self, members: Sequence[str]) -> list[Provisioned]:
        return provisioned(self.prefix, "compiler") if self.prefix else []


def provide_rust(
    destination: Destination, source: Path, folder: Path, variables: Mapping[str, str], job: Job
) -> Rust:
    triple = destination.usual_triple
    own = Destination.of(running_target(), {})
    prefix = None
    if not _has_standard_library(triple, source, variables):
        specs = ["rust", f"rust-std-{triple} >=1.80"]  # older ones do not name their rustc
        prefix = provide_packages(f"Rust ({triple})", specs, own.platform, only=["rust*"])
    project = hashlib.sha256(os.fsencode(job.project)).hexdigest()[:12]
    crates = (cache_folder() if job.reuse else job.scratch) / "crates" / project
    # In RUSTFLAGS, a folder that differs each time would make cargo compile everything again.
    cargo_home = variables.get("CARGO_HOME") or Path.home() / ".cargo"
    places = {folder: ".", crates: "target", cargo_home: "cargo"}
    remap = shlex.join(f"--remap-path-prefix={each}={name}" for each, name in places.items())
    wrapper = shlex.join(filter(None, [variables.get("RUSTC_WRAPPER")]))
    write_script(folder / "bin/wheelgate-rustc", f'exec {wrapper} "$@" {remap}')
    selected = {
        "CARGO_TARGET_DIR": str(crates),
        "RUSTC_WRAPPER": "wheelgate-rustc",
        _linker_of(own.usual_triple): "wheelgate-cc_for_build",
        _linker_of(triple): "wheelgate-cc",
        "HOST_CC": "wheelgate-cc_for_build",
        _BASE_PYTHON: variables.get(_BASE_PYTHON, "1"),
    }
    if prefix:
        selected["PATH"] = path_with(prefix / "bin", variables)
    if not destination.is_native:
        selected["CARGO_BUILD_TARGET"] = triple
        selected["PYO3_CROSS_PYTHON_VERSION"] = f"3.{destination.abi[1:]}"
    return Rust(prefix, crates, selected)


def _has_standard_library(triple: str, source: Path, variables: Mapping[str, str]) -> bool:
    if not (rustc := find_program("rustc", variables.get("PATH"))):
        return False
    question = [rustc, "--print=target-libdir", f"--target={triple}"]
    answer = run(question, cwd=source, env=variables, check=False, split_stderr=True)
    return answer.ok and any(Path(answer.output.strip()).glob("libstd-*.rlib"))


def _linker_of(triple: str) -> str:
    return f"CARGO_TARGET_{triple.upper().replace('-', '_')}_LINKER"
