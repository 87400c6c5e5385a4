"""Time `wheelgate check` on eight numpy wheels, against a bare unzip-and-hash loop and its peers.

    python benchmarks/check_speed.py [--wheels DIR]

Run it on Linux, with wheelgate installed. Peers that are not installed beside it are left out:
twine, auditwheel, pydistcheck and check-wheel-contents. The wheels come from PyPI, through pip.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

NUMPY = "numpy==2.5.5"
PLATFORMS = (
    *("manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64"),
    *("macosx_14_0_arm64", "macosx_14_0_x86_64", "win_amd64", "win32", "win_arm64"),
)
LOOP = """
import hashlib, sys, zipfile
for path in sys.argv[1:]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            hashlib.sha256(archive.read(entry)).digest()
"""
SCRIPTS = sysconfig.get_path("scripts")

Command = list[str | Path]


def measure(
    command: Command, folder: Path, *, must_pass: bool = True
) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the peak memory in MB."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if must_pass and status:
        sys.exit(f"{command[:3]} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def best(commands: list[Command], folder: Path, rounds: int) -> list[tuple[float, float, float]]:
    """The quickest run of each. They take turns, so that a busy moment is fair to all."""
    runs = [[measure(command, folder) for command in commands] for _ in range(rounds)]
    return [min(each) for each in zip(*runs, strict=True)]


def download(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary", ":all:"]
    for platform in PLATFORMS:
        target = ["--python-version", "3.12", "--platform", platform]
        subprocess.run([*pip, *target, "-d", folder, NUMPY], check=True)


def multiply(wheels: list[Path], folder: Path, times: int) -> None:
    """Copies under other build tags, which only their WHEEL file gives away."""
    folder.mkdir()
    for wheel in wheels:
        name, version, tags = wheel.name.split("-", 2)
        for build in range(1, times + 1):
            shutil.copyfile(wheel, folder / f"{name}-{version}-{build}-{tags}")


def peers(wheels: list[Path]) -> dict[str, list[Command]]:
    linux = [wheel for wheel in wheels if "linux" in wheel.name]
    arguments = {
        "twine": [["check", *wheels]],
        "auditwheel": [["show", wheel] for wheel in linux],
        "pydistcheck": [wheels],
        "check-wheel-contents": [wheels],
    }
    found = {name: shutil.which(name, path=SCRIPTS) for name in arguments}
    return {
        name: [[path, *each] for each in arguments[name]] for name, path in found.items() if path
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--wheels", type=Path, metavar="DIR", help="use these, with no download")
    options = parser.parse_args()
    wheelgate = Path(SCRIPTS, "wheelgate")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        dist = options.wheels.resolve() if options.wheels else scratch / "dist"
        if not options.wheels:
            download(dist)
        wheels = sorted(dist.glob("*.whl"))

        bare, helped = best([[sys.executable, "-c", ""], [wheelgate, "--help"]], scratch, 30)
        print(f"bare interpreter   {bare[0] * 1000:6.1f} ms")
        print(f"wheelgate --help   {helped[0] * 1000:6.1f} ms  {helped[0] / bare[0]:.2f}x")

        commands = [[sys.executable, "-c", LOOP, *wheels], [wheelgate, "check", dist]]
        loop, once = best(commands, scratch, 5)
        print(
            f"unzip and hash     {loop[0]:6.2f} s   ({len(wheels)} wheels, {loop[1]:.2f} s of CPU)"
        )
        print(
            f"wheelgate check    {once[0]:6.2f} s   {once[0] / loop[0]:.2f}x, "
            f"{once[1]:.2f} s of CPU, {once[2]:.0f} MB"
        )

        multiply(wheels, scratch / "many", 10)
        (scratch / "pyproject.toml").write_text('[tool.wheelgate]\nignore = ["wheel-file"]\n')
        many = measure([wheelgate, "check", "many"], scratch)
        print(
            f"ten times as many  {many[0]:6.2f} s   {many[0] / once[0]:.1f}x that, {many[2]:.0f} MB"
        )

        total = 0.0
        for peer, calls in peers(wheels).items():
            seconds = sum(measure(call, scratch, must_pass=False)[0] for call in calls)
            total += seconds
            print(f"{peer:20} {seconds:4.1f} s")
        print(f"peers in turn      {total:6.1f} s   {total / loop[0]:.1f}x the loop")


if __name__ == "__main__":
    main()
