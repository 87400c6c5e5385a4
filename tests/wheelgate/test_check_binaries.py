"""check on real ELF, Mach-O and PE files against the wheel's tags."""

import struct
from dataclasses import replace

import pytest
from binaries import (
    EXTENSION,
    LINUX,
    LINUX_ARM,
    MAC,
    MUSL,
    PY,
    WINDOWS,
    extension,
    linked_extension,
    on_import,
    shared_object,
    universal,
)
from factory import INIT, Project, Release, Wheel, packed, rules

GETENTROPY = on_import("extern int getentropy(void *, unsigned long); char c; getentropy(&c, 1);")
HELPER = "EXPORT int helper(void) { return 1; }"
DLL_PATCH = b"import os\nos.add_dll_directory(os.path.dirname(__file__) + '.libs')\n"


@pytest.fixture
def verdict(judge):
    """The rules that refuse a lone wheel with this extension and these further members."""

    def run(platform, binary=None, members=None, project=None, **options):
        wheel = Wheel(project or Project(), platform, **options)
        if binary is not None:
            wheel.members[wheel.extension] = binary
        wheel.members |= members or {}
        return rules(judge(packed(wheel)))

    return run


@pytest.mark.parametrize("built_for", [LINUX, LINUX_ARM, MAC, WINDOWS], ids=lambda each: each.tag)
@pytest.mark.parametrize("tagged", [LINUX, LINUX_ARM, MAC, WINDOWS], ids=lambda each: each.tag)
def test_architecture(verdict, tagged, built_for):
    expected = set() if tagged == built_for else {"architecture"}
    assert verdict(tagged, extension(built_for.target)) == expected


def test_universal2_needs_both_architectures(verdict):
    platform = replace(MAC, tag="macosx_10_13_universal2")
    arm, intel = extension(MAC.target), extension("x86_64-macos.10.13")
    assert verdict(platform, universal(intel, arm)) == set()
    assert verdict(MAC, universal(intel, arm)) == set()
    assert verdict(platform, arm) == {"architecture"}
    older = replace(MAC, tag="macosx_10_9_universal2")
    assert verdict(older, universal(intel, arm)) == set()  # no Python in use runs on less
    assert verdict(older, universal(extension("x86_64-macos.10.15"), arm)) == {"deployment-target"}


def test_the_tag_intel_needs_no_32_bit_code(verdict):
    platform = replace(MAC, tag="macosx_10_13_intel")
    assert verdict(platform, extension("x86_64-macos.10.13")) == set()


def test_foreign_binaries_that_nothing_loads_are_data(verdict):
    members = {
        "pebble_math/launcher.exe": extension(WINDOWS.target),
        "pebble_math/tests/cut.bin": extension(LINUX.target)[:100],
        "pebble_math/Main.class": b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(60),
        "pebble_math/MZ.txt": b"MZ is Mozambique",
    }
    assert verdict(LINUX, members=members) == set()


@pytest.mark.parametrize("platform", [LINUX, MAC, WINDOWS], ids=lambda each: each.tag)
def test_damaged_extensions(verdict, platform):
    whole = extension(platform.target)
    for binary in (b"", b"version https://git-lfs.example.org/spec/v1\n", whole[: len(whole) // 2]):
        assert verdict(platform, binary) == {"binary-damaged"}


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        (f"_core{LINUX.suffix}", LINUX.target, {"binary-in-pure-wheel"}),
        ("libcore.so.1", LINUX.target, {"binary-in-pure-wheel"}),
        ("launcher.exe", WINDOWS.target, set()),
    ],
)
def test_binaries_in_a_pure_wheel(verdict, name, target, expected):
    members = {f"pebble_math/{name}": extension(target), "pebble_math/_core.py": b"add = 1"}
    assert verdict(None, members=members) == expected


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("manylinux_2_17_x86_64", {"libc"}),
        ("manylinux_2_24_x86_64", {"libc"}),
        ("manylinux_2_25_x86_64", set()),
        ("manylinux_2_28_x86_64.manylinux2014_x86_64", {"libc"}),
    ],
)
def test_glibc_versions(verdict, tag, expected):
    assert (
        verdict(replace(LINUX, tag=tag), extension("x86_64-linux-gnu.2.28", GETENTROPY)) == expected
    )


def test_libstdcxx_versions(verdict):
    script = b"GLIBCXX_3.4.21 { global: helper; };"
    flags = ["-Wl,-soname,libstdc++.so.6", "-Wl,--version-script,versions.map"]
    library = shared_object(
        LINUX.target, "int helper(void) { return 1; }", *flags, scripts={"versions.map": script}
    )
    source = on_import("extern int helper(void); helper();")
    binary = shared_object(LINUX.target, source, libraries={"libhelper.so": library})
    assert verdict(LINUX, binary) == {"libc"}
    assert verdict(replace(LINUX, tag="manylinux_2_28_x86_64"), binary) == set()


def test_glibc_and_musl_do_not_mix(verdict):
    assert verdict(MUSL) == set()
    assert verdict(MUSL, extension(LINUX.target)) == {"libc"}
    assert verdict(LINUX, extension(MUSL.target)) == {"libc"}


def test_musl_versions(verdict):
    binary = extension(MUSL.target, on_import("extern int gettid(void); gettid();"))
    assert verdict(MUSL, binary) == set()
    assert verdict(replace(MUSL, tag="musllinux_1_1_x86_64"), binary) == {"libc"}


@pytest.mark.parametrize(
    ("platform", "name", "rpath", "place", "expected"),
    [
        (LINUX, "libhelper.so.1", "$ORIGIN/../pebble_math.libs", "pebble_math.libs", set()),
        (
            LINUX,
            "libhelper.so.1",
            "$ORIGIN/../pebble_math.libs",
            "pebble_math",
            {"library-missing"},
        ),
        (LINUX, "libhelper.so.1", "", "pebble_math", {"library-missing"}),
        (LINUX, "libhelper.so.1", "/home/me/lib", "pebble_math", {"library-missing"}),
        (LINUX, "libhelper.so.1", "", None, {"library-missing"}),
        (LINUX, "libz.so.1", "", None, set()),
        (LINUX, "libz.so.1", "/opt/python/lib", None, set()),
        (LINUX, "libz.so.1", "/tmp/build/lib", None, {"rpath"}),
        (LINUX, "libz.so.1", "lib", None, {"rpath"}),
        (LINUX, "libpython3.11.so.1.0", "", None, {"python-link"}),
        (MAC, "@loader_path/.dylibs/libhelper.dylib", "", "pebble_math/.dylibs", set()),
        (MAC, "@rpath/libhelper.dylib", "@loader_path", "pebble_math", set()),
        (MAC, "@rpath/libhelper.dylib", "", "pebble_math", {"library-missing"}),
        (MAC, "/opt/homebrew/lib/libhelper.dylib", "", "pebble_math", {"library-missing"}),
        (MAC, "/usr/lib/libz.1.dylib", "", None, set()),
        (WINDOWS, "Helper.DLL", "", "pebble_math", set()),
        (WINDOWS, "Helper.DLL", "", "pebble_math.libs", {"library-missing"}),
        (WINDOWS, "Helper.DLL", "", None, {"library-missing"}),
        (WINDOWS, "VCRUNTIME140D.dll", "", None, {"library-missing"}),
        (WINDOWS, "MSVCP140.dll", "", None, set()),
        (WINDOWS, "WinSATAPI.dll", "", None, set()),
        (WINDOWS, "WS2_32.dll", "", None, set()),
        (WINDOWS, "python39.dll", "", None, {"python-link"}),
    ],
    ids=lambda value: getattr(value, "tag", None),
)
def test_libraries(verdict, platform, name, rpath, place, expected):
    module, library = linked_extension(platform.target, name, rpath)
    members = {f"{place}/{name.rpartition('/')[2].lower()}": library} if place else {}
    assert verdict(platform, module, members) == expected


def test_a_dll_in_a_folder_that_the_package_adds(verdict):
    module, library = linked_extension(WINDOWS.target, "Helper.DLL")
    members = {
        "pebble_math.libs/helper.dll": library,
        "pebble_math/__init__.py": DLL_PATCH + INIT.encode(),
    }
    assert verdict(WINDOWS, module, members) == set()


def test_a_bundled_library_is_judged_too(verdict):
    module, _ = linked_extension(LINUX.target, "libhelper.so.1", "$ORIGIN/../pebble_math.libs")
    needs_more, _ = linked_extension(LINUX.target, "libtorch.so")
    for library, rule in [
        (extension(LINUX_ARM.target), "architecture"),
        (extension("x86_64-linux-gnu.2.28", GETENTROPY + HELPER), "libc"),
        (extension(LINUX.target), "undefined-symbol"),
        (needs_more, "library-missing"),
    ]:
        assert verdict(LINUX, module, {"pebble_math.libs/libhelper.so.1": library}) == {rule}


def test_a_library_that_a_dependency_supplies(verdict):
    module, _ = linked_extension(LINUX.target, "libtorch.so")
    assert verdict(LINUX, module, project=Project(dependencies=("torch",))) == set()
    assert verdict(LINUX, module, project=Project(dependencies=("numpy",))) == {"library-missing"}


def test_executable_stack(verdict):
    readable_and_writable, executable = (struct.pack("<II", 0x6474E551, flags) for flags in (6, 7))
    binary = extension(LINUX.target).replace(readable_and_writable, executable)
    assert verdict(LINUX, binary) == {"executable-stack"}


def test_deployment_target(verdict):
    binary = extension("aarch64-macos.14.0")
    assert verdict(MAC, binary) == {"deployment-target"}
    assert verdict(replace(MAC, tag="macosx_14_0_arm64"), binary) == set()


def test_arm64_code_must_be_signed(verdict):
    signature, other_command = (struct.pack("<II", command, 16) for command in (0x1D, 0x1E))
    assert verdict(MAC, extension(MAC.target).replace(signature, other_command, 1)) == {
        "code-signature"
    }


@pytest.mark.parametrize(
    ("platform", "suffix", "abi3", "is_imported"),
    [
        (LINUX, ".so", False, True),
        (LINUX, ".abi3.so", False, True),
        (LINUX, LINUX_ARM.suffix, False, False),
        (LINUX, LINUX.suffix, True, False),
        (LINUX, ".cpython-39-x86_64-linux-gnu.so", False, False),
        (MUSL, LINUX.suffix, False, False),
        (MAC, ".dylib", False, False),
        (WINDOWS, ".pyd", False, True),
        (WINDOWS, ".so", False, False),
        (WINDOWS, ".abi3.pyd", True, False),
        (WINDOWS, f".cp{PY}-win32.pyd", False, False),
    ],
    ids=lambda value: getattr(value, "tag", None),
)
def test_extension_suffixes(judge, platform, suffix, abi3, is_imported):
    wheel = Wheel(Project(), platform, abi3=abi3)
    wheel.rename(wheel.extension, f"pebble_math/_core{suffix}")
    assert rules(judge(packed(wheel))) == (set() if is_imported else {"extension-suffix"})


def test_a_free_threaded_wheel_takes_no_abi3_module(judge):
    wheel = Wheel(Project(), LINUX, abi3=True, python="cp313-cp313t")
    assert rules(judge(packed(wheel))) == {"extension-suffix"}
    wheel.rename(wheel.extension, "pebble_math/_core.cpython-313t-x86_64-linux-gnu.so")
    assert judge(packed(wheel)).ok


@pytest.mark.parametrize("platform", [LINUX, MAC, WINDOWS], ids=lambda each: each.tag)
def test_init_function(verdict, platform):
    renamed = extension(platform.target, EXTENSION.replace("PyInit__core", "PyInit_core"))
    assert verdict(platform, renamed) == {"init-function"}


def test_a_ctypes_library_needs_no_init_function(verdict):
    _, library = linked_extension(LINUX.target, "libhelper.so.1")
    assert verdict(LINUX, members={"pebble_math/_raw.abi3.so": library}) == set()
    assert verdict(LINUX, library) == {"init-function"}


@pytest.mark.parametrize("platform", [LINUX, MAC], ids=lambda each: each.tag)
def test_stable_abi(verdict, platform):
    private, recent = (
        extension(platform.target, on_import(f"extern int {name}(void *); {name}(0);"))
        for name in ("_PyLong_AsInt", "PyLong_AsInt")
    )
    assert verdict(platform, private) == set()
    assert verdict(platform, private, abi3=True) == {"abi3"}
    assert verdict(platform, recent, abi3=True, python="cp312-abi3") == {"abi3"}
    assert verdict(platform, recent, abi3=True, python="cp313-abi3") == set()


def test_abi3_on_windows_links_python3_dll(judge, verdict):
    assert judge(Release(abi3=True)).findings == ()
    assert verdict(WINDOWS, extension(WINDOWS.target), abi3=True) == {"python-link"}
