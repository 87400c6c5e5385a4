"""The default number of threads, on copies of the files that Linux shows in containers."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")

UNLIMITED = 2**31 - 1
MAIN = """
#include <cstdio>
#include "core/cpu_count.cpp"
int main(int, char** arguments) { std::printf("%d", tapeflow::cpus_in_quota(arguments[1])); }
"""
VERSION_1 = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n"


def quota_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


CASES = {
    "no files": (None, {}, UNLIMITED),
    "no limit": ("0::/\n", {"cpu.max": "max 100000"}, UNLIMITED),
    "whole CPUs": ("0::/\n", {"cpu.max": "400000 100000"}, 4),
    "part of a CPU": ("0::/\n", {"cpu.max": "10000 100000"}, 1),
    "rounded up": ("0::/a\n", {"a/cpu.max": "250000 100000"}, 3),
    "a stricter parent": ("0::/a/b\n", {"a/b/cpu.max": "8000 1000", "a/cpu.max": "2000 1000"}, 2),
    "version 1": (VERSION_1, quota_1("cpu/docker/abc", 300000) | quota_1("cpu/other", 100000), 3),
    "version 1, mounted as the top": (VERSION_1, quota_1("cpu", 200000), 2),
    "version 1, no limit": (VERSION_1, quota_1("cpu", -1), UNLIMITED),
    "nonsense": ("what\n\n0::/\n", {"cpu.max": "100 0"}, UNLIMITED),
}


@pytest.fixture(scope="module")
def program(compile_native, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quota")
    (folder / "main.cpp").write_text(MAIN)
    compile_native(folder / "main.cpp", "-o", folder / "main")
    return folder / "main"


@pytest.mark.parametrize(("groups", "files", "cpus"), CASES.values(), ids=CASES)
def test_the_quota(groups, files, cpus, program, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert int(subprocess.check_output([program, tmp_path])) == cpus
