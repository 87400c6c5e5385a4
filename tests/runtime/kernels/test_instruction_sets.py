import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tapeflow import _native


def describe_runtime(cap):
    environment = os.environ | {"TAPEFLOW_ISA": cap}
    return subprocess.run(
        [sys.executable, "-m", "tapeflow"], capture_output=True, text=True, env=environment
    )


@pytest.mark.parametrize("name", _native.supported_isas())
def test_the_variable_selects_each(name):
    done = describe_runtime(f" {name.upper()}")
    assert f"instruction set: {name}\n" in done.stdout
    assert done.returncode == 0


def test_an_unknown_name_lists_the_known_ones():
    done = describe_runtime("avx3")
    assert done.stderr.startswith("TAPEFLOW_ISA is 'avx3'; unset it or use one of: baseline")
    assert done.returncode == 1


@pytest.mark.skipif(
    not Path("/proc/cpuinfo").exists() or platform.machine() != "x86_64",
    reason="asks Linux about x86",
)
def test_detection_agrees_with_the_kernel():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert ("avx2" in _native.supported_isas()) == ({"avx2", "fma"} <= flags)
    wide = {"avx512f", "avx512dq", "avx512bw", "avx512vl"} <= flags
    assert ("avx512" in _native.supported_isas()) == wide
    assert (
        f"instruction set: {'avx512' if wide else 'avx2'}" in describe_runtime("avx512").stdout
        or "avx2" not in flags
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF")
def test_a_copy_of_the_kernels_shares_only_its_table(compile_native, tmp_path):
    """A weak symbol could make the linker give every caller the AVX-512 code.

    Without optimization nothing is inlined away, so every symbol that any build could emit shows.
    """
    defines = [
        "-DTAPEFLOW_ISA=probe",
        "-DTAPEFLOW_VECTOR_BYTES=16",
        "-DTAPEFLOW_VECTOR_REGISTERS=16",
    ]
    compile_native(
        "-fno-exceptions", *defines, "-c", "kernels/simd/table.cpp", "-o", tmp_path / "copy.o"
    )
    with (tmp_path / "copy.o").open("rb") as file:
        elf = ELFFile(file)
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        shared = [
            each.name
            for each in symbols
            if each["st_info"]["bind"] != "STB_LOCAL" and each["st_shndx"] != "SHN_UNDEF"
        ]
        assert shared == ["_ZN8tapeflow5probe5tableE"]
        assert elf.get_section_by_name(".init_array") is None
