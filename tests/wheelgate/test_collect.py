"""collect, on folders and zips of CI artifacts."""

import os
import random
from dataclasses import replace

import pytest
from binaries import LINUX, LINUX_ARM, MAC, MUSL, WINDOWS
from factory import SERIES, Project, Release, Wheel, contents, errors, packed, rules, write, zipped

from wheelgate._src.base.errors import InputError
from wheelgate._src.collect.stage import collect

OLDER = Project(version="1.9.0")


def unrepaired(platform):
    return Wheel(Project(), replace(platform, tag="linux_x86_64"))


def rival_of(wheel):
    wheel.members[SERIES] = wheel.members[SERIES].replace(b"sum", b"max")
    return wheel


@pytest.fixture
def gather(tmp_path):
    """Collect from one folder for each dict of files. Gives the report, DIST and the rest."""

    def run(*jobs, **options):
        sources = [write(tmp_path / f"job {number} é", files) for number, files in enumerate(jobs)]
        report = collect(sources, tmp_path / "out" / "dist", **options)
        assert [contents(source) for source in sources] == list(jobs)
        return report, contents(tmp_path / "out" / "dist"), contents(tmp_path / "out/extra_wheels")

    return run


def test_folders_zips_and_zips_in_zips(gather, tmp_path):
    linux, mac, windows = (Release(platforms=[each]).files() for each in (LINUX, MAC, WINDOWS))
    escaping = {f"../../{name}": data for name, data in windows.items()}
    noise = {
        "build.log": b"",
        "logs.tar.gz": b"",
        f"__MACOSX/._{min(mac)}": b"",
        ".venv/a-1-py3-none-any.whl": b"",
    }
    report, dist, extra = gather(
        {f"a/b/{name}": data for name, data in linux.items()} | noise,
        {"Mac.ZIP": zipped(mac.items()), "all.zip": zipped([("in.zip", zipped(escaping.items()))])},
    )
    assert (report.findings, dist, extra) == ((), linux | mac | windows, {})
    assert [each.detail for each in report.files] == ["one of 3 identical copies", "", "", ""]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job 0 é", "job 1 é", "out"]


def test_older_versions_are_set_aside(gather):
    new, old = Release(platforms=[LINUX]).files(), Release(OLDER, [LINUX, MAC]).files()
    report, dist, extra = gather(new, old)
    assert (dist, extra) == (new, old)
    assert {each.detail for each in report.files if each.status == "set aside"} == {
        "older than 1.10.0"
    }
    assert rules(report, "warning") == {"platform-left-behind"}


def test_another_version_moves_the_present_one_aside(gather):
    new, old = Release().files(), Release(OLDER).files()
    gather(new, old)
    _, dist, extra = gather(new, old, version="1.9")
    assert dist == old
    assert extra.items() >= new.items()
    with pytest.raises(InputError, match=r"The sources have: 1\.9\.0, 1\.10\.0"):
        gather(new, old, version="2")


def test_build_tags_are_numbers(gather):
    none, two, ten = (Wheel(Project(), LINUX, build=build) for build in ("", "2", "10"))
    mac = Wheel(Project(), MAC)
    assert gather(packed(none, two, ten, mac))[1:] == (packed(ten, mac), packed(none, two))


def test_unrepaired_twins_of_one_name_are_both_preserved(gather):
    jobs = [packed(Wheel(Project(), each), unrepaired(each)) for each in (LINUX, MUSL)]
    _, dist, extra = gather(*jobs)
    assert dist == packed(Wheel(Project(), LINUX), Wheel(Project(), MUSL))
    assert sorted(extra.values()) == sorted(unrepaired(each).pack() for each in (LINUX, MUSL))


@pytest.mark.parametrize("other", [MUSL, LINUX_ARM])
def test_an_unrepaired_wheel_without_a_twin_is_kept(gather, other):
    files = packed(unrepaired(LINUX), Wheel(Project(), other))
    assert gather(files)[1:] == (files, {})


def test_copies_under_other_names_and_old_sdists(gather, release):
    wheel = release.wheels[WINDOWS]
    names = [
        wheel.filename.replace(".whl", " (1).whl"),
        wheel.filename.replace("pebble_m", "Pebble.m"),
    ]
    rest = dict.fromkeys(names, wheel.pack())
    rest["pebble_math-1.10.0.zip"] = zipped([("pebble_math-1.10.0/PKG-INFO", b"")])
    assert gather(release.files() | rest)[1:] == (release.files(), rest)


def test_a_conflict_names_the_members_and_changes_nothing(gather, release):
    gather(release.files())
    rival = rival_of(Wheel(Project(), LINUX))
    report, dist, extra = gather(release.files(), packed(rival, Wheel(OLDER, MAC)))
    [finding] = report.errors
    assert (finding.rule, finding.file) == ("name-conflict", rival.filename)
    assert SERIES in finding.message
    assert "cli.py" not in finding.message
    assert (dist, extra) == (release.files(), {})


def test_what_dist_holds_is_not_overwritten(tmp_path):
    present = packed(Wheel(Project(), LINUX))
    source = write(tmp_path / "new", packed(rival_of(Wheel(Project(), LINUX))))
    assert rules(collect([source], write(tmp_path / "dist", present))) == {"name-conflict"}
    assert contents(tmp_path / "dist") == present


@pytest.mark.parametrize("rule", ["artifact-damaged", "archive-damaged", "file-name"])
def test_damage_is_refused(gather, release, rule):
    wheel = Wheel(Project(), MUSL)
    name, content = {
        "artifact-damaged": ("musl.zip", zipped(packed(wheel).items())[:-30]),
        "archive-damaged": (wheel.filename, wheel.pack()[:-30]),
        "file-name": ("musl.whl", wheel.pack()),
    }[rule]
    report, dist, _ = gather(release.files() | {name: content})
    [(found, place)] = errors(report)
    assert (found, dist) == (rule, {})
    assert place.endswith(name)


def test_zips_nested_past_the_limit(gather, release):
    content = zipped(release.files().items())
    for _ in range(4):
        content = zipped([("inner.zip", content)])
    assert "limit of 4" in gather({"outer.zip": content})[0].errors[0].message


def test_the_output_may_lie_inside_a_source(tmp_path):
    new, old = Release().files(), Release(OLDER).files()
    write(tmp_path / "built", new | old)
    (tmp_path / "built" / "loop").symlink_to(tmp_path)
    first = collect([tmp_path], tmp_path / "dist")
    assert collect([tmp_path], tmp_path / "dist") == first
    assert (contents(tmp_path / "dist"), contents(tmp_path / "extra_wheels")) == (new, old)


def test_a_source_with_nothing_in_it(gather, release, tmp_path):
    with pytest.raises(InputError, match="no wheel and no sdist"):
        gather({"build.log": b""})
    assert rules(gather({"build.log": b""}, release.files())[0], "warning") == {"source-empty"}
    with pytest.raises(InputError, match="does not exist"):
        collect([tmp_path / "job 1 é", tmp_path / "typo"], tmp_path / "dist")


@pytest.mark.parametrize("seed", range(12))
def test_order_layout_time_and_repetition_do_not_matter(tmp_path, seed):
    chance = random.Random(seed)
    pool = [
        *(Wheel(project, each) for project in (Project(), OLDER) for each in (LINUX, MUSL, MAC)),
        *(Wheel(Project(), WINDOWS, build=build) for build in ("", "2", "10")),
        *map(unrepaired, (LINUX, MUSL)),
        *(Release(project).sdist for project in (Project(), OLDER)),
        rival_of(Wheel(OLDER, MAC)),
    ]
    files = [(each.filename, each.pack()) for each in chance.sample(pool, chance.randint(5, 13))]
    results = []
    for attempt in range(3):
        root = tmp_path / str(attempt)
        for number, (name, data) in enumerate(chance.sample(files * 2, 2 * len(files))):
            entry = chance.choice([{name: data}, {"artifact.zip": zipped([(name, data)])}])
            folder = write(root / f"job-{chance.randrange(3)}" / str(number), entry)
            os.utime(folder / min(entry), (0, chance.randrange(2**30)))
        sources = list(root.iterdir())
        for _ in range(2):
            chance.shuffle(sources)
            report = collect(sources, root / "dist")
            results.append((report.ok, contents(root / "dist"), contents(root / "extra_wheels")))
    assert all(each == results[0] for each in results)
    ok, dist, extra = results[0]
    assert {*dist.values(), *extra.values()} == ({data for _, data in files} if ok else set())
