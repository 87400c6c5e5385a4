"""check on what keeps a binary of the right platform from loading, or harms who loads it."""

import struct
from dataclasses import replace

import pytest
from binaries import (
    EXTENSION,
    LINUX,
    LINUX_ARM,
    MAC,
    MUSL,
    WINDOWS,
    extension,
    linked_extension,
    on_import,
    shared_object,
)
from factory import Project, Wheel, packed

SET_FAST_MATH = {
    LINUX: "stmxcsr -4(%rsp); orl $0x8040, -4(%rsp); ldmxcsr -4(%rsp); ret",
    LINUX_ARM: r"mov x0, #0x1000000\n msr fpcr, x0\n ret",
}


@pytest.fixture
def findings(judge):
    """The rule and severity of each finding for a lone wheel."""

    def run(platform, binary=None, members=None, project=None, **options):
        wheel = Wheel(project or Project(), platform, **options)
        wheel.members |= ({wheel.extension: binary} if binary else {}) | (members or {})
        report = judge(packed(wheel), ignore=("partial-release",))
        return {(each.rule, each.severity) for each in report.findings}

    return run


def calling(platform, name):
    source = on_import(f"extern void {name}(void); {name}();")
    return extension(platform.target, source, "-fno-builtin", "-w")


def with_last_load(image, field_at, value):
    """An ELF file with a field of its last PT_LOAD header changed."""
    image = bytearray(image)
    table, size, count = struct.unpack_from("<Q14xHH", image, 32)
    last = max(
        at for at in range(table, table + size * count, size) if image[at : at + 4] == b"\1\0\0\0"
    )
    struct.pack_into(
        "<Q", image, last + field_at, value(*struct.unpack_from("<Q", image, last + field_at))
    )
    return bytes(image)


@pytest.mark.parametrize("platform", [LINUX, LINUX_ARM, MUSL, MAC], ids=lambda each: each.tag)
def test_a_symbol_that_nothing_defines(findings, platform):
    assert findings(platform, calling(platform, "left_out")) == {("undefined-symbol", "error")}
    assert findings(platform, calling(platform, "lgamma")) == set()


@pytest.mark.parametrize(
    "symbol", ["epoll_create", "__errno_location", "fopen64", "PyArray_API", "PyEval_ReInitThreads"]
)
def test_on_macos_a_symbol_of_linux_or_of_no_such_python(findings, symbol):
    assert findings(MAC, calling(MAC, symbol)) == {("undefined-symbol", "error")}


def test_a_symbol_that_something_else_may_have_loaded(findings):
    project = Project(changed={"_load.py": "CDLL('other', RTLD_GLOBAL)"})
    expected = {("undefined-symbol", "warning")}
    assert findings(LINUX, calling(LINUX, "left_out"), project=project) == expected
    assert findings(MAC, calling(MAC, "CFRelease")) == expected


@pytest.mark.parametrize(
    ("platform", "name", "rpath"),
    [
        (LINUX, "libhelper.so.1", "$ORIGIN"),
        (MAC, "@loader_path/libhelper.dylib", ""),
        (WINDOWS, "Helper.DLL", ""),
    ],
    ids=["ELF", "Mach-O", "PE"],
)
def test_a_bundled_library_of_another_version(findings, platform, name, rpath):
    module, library = linked_extension(platform.target, name, rpath)
    place = f"pebble_math/{name.rpartition('/')[2]}"
    assert findings(platform, module, {place: library}) == set()
    other = extension(platform.target)
    assert findings(platform, module, {place: other}) == {("undefined-symbol", "error")}


@pytest.mark.parametrize(("bits", "is_refused"), [(1, False), (3, True), (8, True)])
def test_a_note_that_demands_a_newer_cpu(findings, bits, is_refused):
    # zig cannot write this note, so one of the same size is turned into it.
    image = shared_object(LINUX.target, EXTENSION, "-fcf-protection=return")
    noted = image.replace(
        struct.pack("<3I", 0xC0000002, 4, 2), struct.pack("<3I", 0xC0008002, 4, bits)
    )
    assert findings(LINUX, noted) == ({("cpu-level", "error")} if is_refused else set())
    assert findings(LINUX, members={"pebble_math/libkernels_avx2.so.1": noted}) == set()


@pytest.mark.parametrize("platform", SET_FAST_MATH, ids=lambda each: each.tag)
def test_fast_math_counts_only_as_a_constructor(findings, platform):
    function = f'__asm__(".text\\n .globl set\\n set: {SET_FAST_MATH[platform]}");\n'
    constructor = (
        r'__asm__(".hidden set\n .section .init_array, \"aw\"\n .balign 8\n .quad set\n .text");'
    )
    assert findings(platform, extension(platform.target, function + EXTENSION)) == set()
    binary = extension(platform.target, f"{function}{constructor}\n{EXTENSION}")
    assert findings(platform, binary) == {("fast-math", "error")}


def test_a_misaligned_segment(findings):
    binary = with_last_load(extension(LINUX.target), 8, lambda offset: offset - 8)
    assert findings(LINUX, binary) == {("binary-damaged", "error")}


@pytest.mark.parametrize(("page", "severity"), [(2**12, "error"), (2**14, "warning")])
def test_small_pages_on_aarch64(findings, page, severity):
    binary = with_last_load(extension(LINUX_ARM.target), 48, lambda _: page)
    assert findings(LINUX_ARM, binary) == {("page-size", severity)}


def test_a_change_after_signing(findings):
    binary = extension(MAC.target).replace(b"_QUIET", b"_STILL")
    assert findings(MAC, binary) == {("code-signature", "error")}


def test_the_cxx_runtime_under_its_plain_name(findings):
    _, library = linked_extension(WINDOWS.target, "Helper.DLL")
    assert findings(WINDOWS, members={"pebble_math/msvcp140.dll": library}) == {
        ("runtime-dll", "warning")
    }
    assert findings(WINDOWS, members={"pebble_math/msvcp140-a4c2229b.dll": library}) == set()


def test_a_plugin_may_need_a_library_that_is_shipped_apart(findings):
    plugin, _ = linked_extension(LINUX.target, "libhelper.so.1")
    members = {"pebble_math/plugins/libpdf.so.1": plugin}
    assert findings(LINUX, members=members) == {("library-missing", "warning")}


@pytest.mark.parametrize(
    ("library", "dependency"),
    [("libarrow.so.1", "pyarrow"), ("libQt6Core.so.6", "PyQt6-Qt6"), ("libcuda.so.1", "a")],
)
def test_a_library_of_a_dependency_or_a_driver(findings, library, dependency):
    module, _ = linked_extension(LINUX.target, library)
    project = Project(dependencies=(dependency,))
    assert findings(LINUX, module, project=project) == {("library-missing", "note")}


@pytest.mark.parametrize(
    ("folder", "severity"), [("other/lib", "warning"), ("pebble_math.libs", "error")]
)
def test_a_library_that_is_sought_outside_the_wheel(findings, folder, severity):
    module, _ = linked_extension(LINUX.target, "libhelper.so.1", f"$ORIGIN/../{folder}")
    project = Project(dependencies=("pebble-kernels",))
    assert findings(LINUX, module, project=project) == {("library-missing", severity)}


def test_a_webassembly_extension(findings):
    pyodide = replace(LINUX, tag="pyemscripten_2025_0_wasm32", suffix=".so")
    binary = shared_object("wasm32-freestanding", EXTENSION, "-Wl,--import-symbols", "-rdynamic")
    assert findings(pyodide, binary) == set()
    assert findings(pyodide) == {("architecture", "error")}
    assert findings(LINUX, members={"pebble_math/viewer.wasm": binary}) == set()


def test_a_stable_suffix_may_name_the_platform_from_python_3_15(judge):
    wheel = Wheel(Project(), LINUX, abi3=True, python="cp315-abi3t")
    wheel.rename(wheel.extension, "pebble_math/_core.abi3t-x86_64-linux-gnu.so")
    assert judge(packed(wheel)).ok
