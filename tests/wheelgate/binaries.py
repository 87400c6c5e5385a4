"""Compile tiny ELF, Mach-O and PE binaries with zig, and keep them for the next run."""

import hashlib
import os
import shlex
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "test-binaries"
PY = f"{sys.version_info.major}{sys.version_info.minor}"

# The few stable-ABI declarations are spelled out, because Python.h describes only the host.
EXTENSION = """\
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int DllMainCRTStartup(void *dll, unsigned reason, void *reserved) { return 1; }
#else
#define EXPORT __attribute__((visibility("default")))
#endif
typedef __INTPTR_TYPE__ ssize;
struct method { const char *name; void *(*call)(void *, void *); int flags; const char *doc; };
struct module {
  ssize references; void *type, *init; ssize index; void *copy;
  const char *name, *doc; ssize size; struct method *methods; void *slots, *hooks[3];
};
int PyArg_ParseTuple(void *, const char *, ...);
void *PyLong_FromLong(long);
void *PyModule_Create2(struct module *, int);

static void *add(void *self, void *arguments) {
  long left, right;
  return PyArg_ParseTuple(arguments, "ll", &left, &right) ? PyLong_FromLong(left + right) : 0;
}
static struct method methods[] = {{"add", add, 1, 0}, {0}};
static struct module module = {.references = 1, .name = "_core", .size = -1, .methods = methods};

EXPORT void *PyInit__core(void) {
#ifndef _WIN32
  extern char *getenv(const char *); /* A real extension depends on libc. */
  if (getenv("PEBBLE_MATH_QUIET")) module.doc = "";
#endif
  /* on import */
  return PyModule_Create2(&module, 3);
}
"""
PYTHON_EXPORTS = "EXPORTS\nPyArg_ParseTuple\nPyLong_FromLong\nPyModule_Create2\n"


@dataclass(frozen=True)
class Platform:
    """A wheel's platform tag, and how to make and name an extension for it."""

    tag: str
    target: str  # zig's name
    suffix: str
    identifier: str  # cibuildwheel's name, less the Python


LINUX = Platform(
    "manylinux_2_17_x86_64",
    "x86_64-linux-gnu.2.17",
    f".cpython-{PY}-x86_64-linux-gnu.so",
    "manylinux_x86_64",
)
LINUX_ARM = Platform(
    "manylinux_2_17_aarch64",
    "aarch64-linux-gnu.2.17",
    f".cpython-{PY}-aarch64-linux-gnu.so",
    "manylinux_aarch64",
)
MAC = Platform(
    "macosx_11_0_arm64", "aarch64-macos.11.0", f".cpython-{PY}-darwin.so", "macosx_arm64"
)
WINDOWS = Platform("win_amd64", "x86_64-windows-gnu", f".cp{PY}-win_amd64.pyd", "win_amd64")
MUSL = Platform(
    "musllinux_1_2_x86_64",
    "x86_64-linux-musl",
    f".cpython-{PY}-x86_64-linux-musl.so",
    "musllinux_x86_64",
)


def on_import(statements: str) -> str:
    """The extension's source, with C statements that run when it is imported."""
    return EXTENSION.replace("/* on import */", statements)


def extension(target: str, source: str = EXTENSION, *flags: str, abi3: bool = False) -> bytes:
    """A Python extension module for a zig target."""
    return _link(target, source, flags, {}, f"python{'3' if abi3 else PY}.dll")


def executable(target: str, statements: str) -> bytes:
    """A program whose `main` runs these C statements."""
    source = f"#include <stdlib.h>\nint main(void) {{ {statements} }}\n"
    arguments = ["cc", "-target", target, "-O2", "-s", "-rtlib=none", "main.c", "-o", "output"]
    if "windows" in target:  # zig would take minutes to compile MinGW's runtime
        source = f"int wWinMainCRTStartup(void) {{ {statements} return 0; }}\n"
        arguments.append("-nostdlib")
    return zig(arguments, {"main.c": source.encode()})


def linked_extension(target: str, name: str, rpath: str = "") -> tuple[bytes, bytes]:
    """An extension, and the library that it needs under `name`."""
    helper = "int helper(void) { return 1; }"
    if "windows" in target:
        helper += " int DllMainCRTStartup(void) { return 1; }"
        library = shared_object(target, helper, "-nostdlib")
        inputs = {"helper.lib": _import_library(name, "EXPORTS\nhelper\n")}
    else:
        is_mac = "macos" in target
        library = shared_object(
            target, helper, f"-Wl,-{'install_name' if is_mac else 'soname'},{name}"
        )
        inputs = {"libhelper.dylib" if is_mac else "libhelper.so": library}
    source = on_import("extern int helper(void); helper();")
    flags = [f"-Wl,-rpath,{rpath}"] if rpath else []
    return _link(target, source, flags, inputs, f"python{PY}.dll"), library


def universal(*images: bytes) -> bytes:
    """One Mach-O file of several."""
    page = 2**14
    header, body = struct.pack(">II", 0xCAFEBABE, len(images)), b""
    for image in images:
        cpu = struct.unpack_from("<II", image, 4)
        header += struct.pack(">5I", *cpu, page + len(body), len(image), 14)
        body += image + bytes(-len(image) % page)
    return header.ljust(page, b"\0") + body


def _link(target, source, flags, libraries, python_dll):
    if "windows" in target:
        libraries = {**libraries, "python.lib": _import_library(python_dll, PYTHON_EXPORTS)}
        flags = ["-nostdlib", *flags]
    elif "macos" in target:
        flags = ["-undefined", "dynamic_lookup", *flags]
    return shared_object(target, source, *flags, libraries=libraries)


def _import_library(dll, exports):
    arguments = ["dlltool", "-m", "i386:x86-64", "-d", "library.def", "-l", "output"]
    return zig(arguments, {"library.def": f"LIBRARY {dll}\n{exports}".encode()})


def shared_object(
    target: str,
    source: str,
    *flags: str,
    libraries: dict[str, bytes] | None = None,
    scripts: dict[str, bytes] | None = None,
) -> bytes:
    """Compile and link one C source, stripped unless -g is given."""
    inputs = {"source.c": source.encode(), **(libraries or {})}
    common = ["-target", target, "-shared", "-fPIC", "-O2", "-rtlib=none"]
    common += [] if "-g" in flags else ["-s"]
    return zig(["cc", *common, *flags, *inputs, "-o", "output"], inputs | (scripts or {}))


def zig(arguments: list[str], inputs: dict[str, bytes]) -> bytes:
    """Run zig beside the given files, unless its file `output` is already cached."""
    key = repr((zig_version(), arguments, inputs)).encode()
    cached = CACHE / hashlib.sha256(key).hexdigest()
    if not cached.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            for name, content in inputs.items():
                Path(folder, name).write_bytes(content)
            if "LINUX_ZIG" in os.environ:
                _run_outside_wine(
                    f"{os.environ['LINUX_ZIG']} {shlex.join(arguments)}", Path(folder)
                )
            else:
                command = [sys.executable, "-m", "ziglang", *arguments]
                subprocess.run(command, cwd=folder, check=True)
            Path(folder, "output").replace(cached)
    return cached.read_bytes()


def _run_outside_wine(command: str, folder: Path) -> None:
    """zig for Windows cannot lock its files under wine 8, which cannot wait for Linux's."""
    script = folder / "script"
    script.write_bytes(f'cd "${{0%/*}}" && {command}\n: > ended\n'.encode())
    subprocess.run(["start", "/unix", "/bin/sh", script.as_posix().removeprefix(script.drive)])
    while not (folder / "ended").exists():
        time.sleep(0.05)


@cache
def zig_version() -> str:
    return version("ziglang")
