"""What the compiler's driver makes of other compilers' arguments, and which objects it keeps."""

import shutil
import sys
from pathlib import Path

import pytest

from wheelgate._src.builders.cross.flags import for_zig
from wheelgate._src.builders.cross.objects import compile_once
from wheelgate._src.builders.repair import visual_cpp_runtime
from wheelgate._src.project.targets import parse_target


@pytest.mark.parametrize(
    ("system", "given", "expected"),
    [
        ("Windows", "/O2 /EHsc /wd4244 /std:c++17 /DA=1 a.cpp", "-std=c++17 -DA=1 a.cpp"),
        ("Windows", "/std:c++17 a.c", "a.c"),
        ("Windows", "-MD -MT a.obj -MF a.d -o /Data/a.obj", "-MD -MT a.obj -MF a.d -o /Data/a.obj"),
        ("Windows", "/arch:AVX ws2_32.lib /LTCG", "-mavx -lws2_32"),
        ("Windows", "/Zp1 /arch:AVX512", "/Zp1 /arch:AVX512"),
        ("Darwin", "-bundle -arch arm64 -mmacosx-version-min=10.9 a.o", "-shared a.o"),
        ("Darwin", "-Wl,-U,_f,-dead_strip", "-Wl,-undefined,dynamic_lookup -Wl,-dead_strip"),
        ("Darwin", "-Wl,-exported_symbol -Wl,_f -framework Cocoa", "-framework Cocoa"),
        ("Linux", "-Wl,--exclude-libs,ALL,-z,now -flto=auto -g", "-Wl,-z -Wl,now"),
        ("Linux", "-march=x86-64-v3 -O0 /Data/a.c", "-march=x86_64_v3 -O0 /Data/a.c"),
        ("Linux", "-march=armv8.2-a+crc", "-mcpu=generic+v8_2a+crc"),
    ],
)
def test_arguments_are_translated_and_unknown_ones_are_kept(system, given, expected):
    assert for_zig(given.split(), system) == expected.split()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc")
def test_an_object_is_shared_only_where_the_text_and_the_flags_are_the_same(tmp_path, monkeypatch):
    def objects_after(name, header, *flags):
        folder = tmp_path / name
        folder.mkdir()
        monkeypatch.chdir(folder)
        (folder / "a.h").write_text(header)
        (folder / "a.c").write_text('#include "a.h"\nint f(void) { return VALUE; }\n')
        command = ["cc", *flags, "-c", str(folder / "a.c"), "-o", "a.o"]
        assert compile_once(command, tmp_path / "store", str(folder)) == 0
        assert Path("a.o").stat().st_size
        return len(list((tmp_path / "store").iterdir()))

    assert objects_after("first", "#define VALUE 1") == 1
    assert objects_after("elsewhere", "#define VALUE 1", "-DUNUSED", "-I", "unused") == 1
    assert objects_after("header", "#define VALUE 2") == 2
    assert objects_after("flags", "#define VALUE 2", "-O2") == 3


def test_the_cpp_runtime_is_visual_studios_newest(tmp_path, monkeypatch):
    redist = tmp_path / "Microsoft Visual Studio/2022/Enterprise/VC/Redist/MSVC"
    for each in ("14.9.1/x64", "14.44.2/x64", "14.50.0/arm64", "v143/x64"):
        (redist / each / "Microsoft.VC143.CRT").mkdir(parents=True)
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    monkeypatch.delenv("PROGRAMFILES(X86)", raising=False)

    found = visual_cpp_runtime(parse_target("cp312-win_amd64"))

    assert found == redist / "14.44.2/x64/Microsoft.VC143.CRT"
