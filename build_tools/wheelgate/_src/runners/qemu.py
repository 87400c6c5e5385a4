"""Run wheels for Linux on other CPUs under qemu-user, with conda-forge's CPython and glibc."""

import sys
from dataclasses import replace
from pathlib import Path

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.process import find_program
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.platforms import LEGACY_GLIBC
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.conda import conda_subdir, provide_packages
from wheelgate._src.provision.interpreters import Interpreter, describe_interpreter
from wheelgate._src.provision.provide import provide_target_python
from wheelgate._src.runners.environment import Environment
from wheelgate._src.runners.foreign import PosixEnvironment

# On qemu 7.2's default CPU for aarch64, NumPy's matmul returns NaN.
_CPUS = {"aarch64": "cortex-a72", "ppc64le": "power9", "x86_64": "Nehalem"}
_GLIBC = (2, 39)  # so that wheels for every manylinux up to it install


class QemuRunner:
    name = "qemu"

    def starts(self, interpreter: Interpreter) -> bool:
        return any(Path(each).name.startswith("qemu-") for each in interpreter.launcher[:1])

    def reaches(self, target: Target) -> bool:
        is_provided = target.implementation == "cp" and bool(conda_subdir(target.platform))
        return sys.platform == "linux" and target.platform.is_linux and is_provided

    def lacks(self, target: Target) -> str | None:
        return None if _qemu(target) else "install qemu (`apt-get install qemu-user`)"

    def interpreter_for(self, target: Target) -> Interpreter:
        python = provide_target_python(target) / "bin" / f"python{dotted(target.python)}"
        specs = [f"sysroot_{conda_subdir(target.platform)}", "libgcc", "libstdcxx", "libzlib"]
        system = provide_packages("glibc", specs, replace(target.platform, version=_GLIBC))
        command = [str(_qemu(target)), "-cpu", _CPUS[target.platform.architecture]]
        command += ["-L", str(next(system.glob("*/sysroot")))]
        command += ["-E", f"LD_LIBRARY_PATH={system / 'lib'}", str(python)]
        try:
            found = describe_interpreter(command)
        except InputError as error:
            raise ToolError(str(error)) from error
        # An old Python cannot tell its tags.
        systems = [f"manylinux_2_{minor}" for minor in range(_GLIBC[1], 4, -1)]
        tags = (
            f"{each}_{target.platform.architecture}" for each in (*systems, *LEGACY_GLIBC, "linux")
        )
        return replace(found, platforms=tuple(tags), through="emulated by qemu")

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return _Emulated(interpreter, scratch, log)


class _Emulated(PosixEnvironment):
    def python_command(self) -> list[str]:
        qemu, *rest = self.interpreter.launcher
        return [qemu, "-0", str(self.python), *rest]


def _qemu(target: Target) -> str | None:
    name = f"qemu-{target.platform.architecture}"
    return find_program(name) or find_program(f"{name}-static")
