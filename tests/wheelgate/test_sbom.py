"""The bill of materials that a built wheel carries."""

import hashlib
import json
import zipfile

import pytest
from binaries import LINUX, MAC, WINDOWS, linked_extension
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from factory import Project, Wheel, packed, rules, write

from wheelgate._src.builders.job import Built
from wheelgate._src.builders.sbom import with_sbom
from wheelgate._src.evidence.records import Provisioned

FOLDER = f"{Project().stem}.dist-info/sboms"


def package(name, role, licence="MIT", version="1.0"):
    where = {"build": "h1_0", "subdir": "linux-64", "sha256": "a" * 64}
    return Provisioned(name=name, version=version, license=licence, role=role, **where)


@pytest.fixture
def finish(tmp_path_factory):
    def run(wheel, *packages):
        path = write(tmp_path_factory.mktemp("built"), packed(wheel)) / wheel.filename
        built = Built(path, "any", {}, packages=packages)
        return with_sbom(built, tmp_path_factory.mktemp("finished")).path

    return run


def valid_sbom(path):
    with zipfile.ZipFile(path) as archive:
        text = archive.read(f"{FOLDER}/wheelgate.cdx.json").decode()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    return json.loads(text)


@pytest.mark.parametrize(
    ("platform", "needed", "rpath", "member", "name"),
    [
        (LINUX, "libh-0123abcd.so.1", "$ORIGIN/../pebble_math.libs", ".libs/", "libh.so.1"),
        (MAC, "@loader_path/.dylibs/libh.dylib", "", "/.dylibs/", "libh.dylib"),
        (WINDOWS, "h-0123abcd.dll", "", "/", "h.dll"),
    ],
    ids=["auditwheel", "delocate", "delvewheel"],
)
def test_a_bundled_library_is_listed_and_the_wheel_stays_sound(
    finish, judge, platform, needed, rpath, member, name
):
    wheel, member = Wheel(Project(), platform), f"pebble_math{member}{needed.rpartition('/')[2]}"
    wheel.members[wheel.extension], library = linked_extension(platform.target, needed, rpath)
    wheel.members |= {member: library, f"{FOLDER}/auditwheel.cdx.json": b"{}"}

    path = finish(wheel)

    [component] = valid_sbom(path)["components"]
    assert (component["name"], component["evidence"]["occurrences"]) == (
        name,
        [{"location": member}],
    )
    assert component["hashes"][0]["content"] == hashlib.sha256(library).hexdigest()
    with zipfile.ZipFile(path) as archive:
        assert {each: archive.read(each) for each in wheel.members} == wheel.members
    assert rules(judge({path.name: path.read_bytes()})) == set()


def test_provisioned_libraries_are_listed_and_the_builds_own_tools_are_not(finish):
    packages = [
        package("yaml", "bundled", version="1!0.2+x"),
        package("zlib", "library", "Zlib or similar"),
        package("python", "interpreter"),
    ]

    path = finish(Wheel(Project(), LINUX), *packages)

    sbom = valid_sbom(path)
    assert [(each["name"], each["scope"], each["licenses"]) for each in sbom["components"]] == [
        ("yaml", "required", [{"expression": "MIT"}]),
        ("zlib", "excluded", [{"license": {"name": "Zlib or similar"}}]),
    ]
    purl = "pkg:conda/yaml@1%210.2%2Bx?build=h1_0&channel=conda-forge&subdir=linux-64"
    assert sbom["dependencies"] == [{"ref": "pkg:pypi/pebble-math@1.10.0", "dependsOn": [purl]}]
    assert finish(Wheel(Project(), LINUX), *packages[1::-1]).read_bytes() == path.read_bytes()


def test_a_pure_wheel_keeps_its_bytes(finish):
    wheel = Wheel(Project(), None)

    assert finish(wheel).read_bytes() == wheel.pack()
