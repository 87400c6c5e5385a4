"""This machine's own CPython on the old CPUs that a wheel's tag also promises, under qemu."""

from dataclasses import replace
from pathlib import Path

from wheelgate._src.base.process import find_program
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.provision.interpreters import Interpreter

# The oldest first: x86-64's levels 1 to 3, and Armv8.0.
_CPUS = {"x86_64": ("Opteron_G1", "Nehalem", "Haswell"), "aarch64": ("cortex-a53",)}


def on_old_cpus(interpreter: Interpreter) -> list[Interpreter]:
    """None where qemu-user is not installed."""
    platform = parse_platform(interpreter.platform)
    qemu = find_program(f"qemu-{platform.architecture}") if platform.is_linux else None
    if not qemu or interpreter.launcher:
        return []
    return [
        replace(
            interpreter,
            launcher=(qemu, "-cpu", cpu, str(interpreter.executable)),
            emulator="qemu",
            through=f"{Path(qemu).name} -cpu {cpu}",
        )
        for cpu in _CPUS.get(platform.architecture, ())
    ]
