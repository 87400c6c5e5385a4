"""Seeded damage: check always reaches a verdict, and never passes changed content."""

import io
import random
import tarfile
import zipfile

import pytest
from binaries import LINUX, MAC, WINDOWS
from factory import Project, Sdist, Wheel, packed

ROUNDS = 60


def damaged(data, chance):
    at, length = chance.randrange(len(data)), chance.choice([1, 1, 2, 4, 40])
    # Half of the time, aim at the ends, where the records and headers are.
    at = chance.choice([at, at, at % 100, len(data) - 1 - at % min(600, len(data))])
    noise = chance.choice([chance.randbytes(length), b"\xff" * length, bytes(length)])
    changed = chance.choice(
        [
            data[:at] + noise + data[at + length :],
            data[:at] + noise + data[at + length :],
            data[:at] + noise + data[at:],
            data[:at] + data[at + length :],
            data[:at],
        ]
    )
    return changed if changed != data else damaged(data, chance)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def untarred(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_damaged_archive_passes_only_with_its_content_intact(judge, kind, seed):
    chance = random.Random(seed)
    file, unpack = (
        (Wheel(Project(), LINUX), unzipped) if kind == "wheel" else (Sdist(Project()), untarred)
    )
    sound = file.pack()
    for _ in range(ROUNDS):
        data = damaged(sound, chance)
        report = judge({file.filename: data})
        if report.ok:
            assert unpack(data) == unpack(sound)
        else:
            assert file.filename in {finding.file for finding in report.errors}


@pytest.mark.parametrize("platform", [LINUX, MAC, WINDOWS], ids=lambda each: each.tag)
def test_a_damaged_member_under_a_true_record_gets_a_verdict(judge, platform):
    chance = random.Random(platform.tag)
    verdicts = set()
    for _ in range(ROUNDS):
        wheel = Wheel(Project(), platform, abi3=True)
        name = chance.choice([*wheel.members, *[wheel.extension] * 6])
        wheel.members[name] = damaged(wheel.members[name], chance)
        report = judge(packed(wheel))
        assert {finding.file for finding in report.errors} <= {wheel.filename}
        verdicts.add(report.ok)
    assert verdicts == {True, False}
