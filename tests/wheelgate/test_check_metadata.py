"""check on metadata, and on what the index takes."""

from dataclasses import replace

import pytest
from binaries import LINUX, MAC
from factory import Project, Release, Wheel, errors, packed, rules

from wheelgate._src.project.settings import IndexProfile


@pytest.mark.parametrize(
    ("field", "rule"),
    [
        ("Author-email: Al <al@example>", "metadata-invalid"),
        ("Maintainer-email: nobody", "metadata-invalid"),
        ("Home-page: ftp://example.org", "metadata-invalid"),
        ("Project-URL: Source, example.org/source", "metadata-invalid"),
        (f"Project-URL: {'x' * 33}, https://example.org", "metadata-invalid"),
        ("Project-URL: Source, https://example.org/[me]/a", "metadata-invalid"),
        ("Project-URL: Source, https:///a", "metadata-invalid"),
        ("Project-URL: Source, https://example.org/a b#[1]", None),
        ("License: BSD", "metadata-invalid"),
        ("Dynamic: Version", "metadata-invalid"),
        ("Summary: again", "metadata-invalid"),
        ("Colour: green", "metadata-invalid"),
        ("Requires-Dist: numpy>=1.*", "metadata-invalid"),
        ("Provides-Dist: not valid", "metadata-invalid"),
        ("Requires-Dist: a @ https://example.org/a.zip ; extra == 'dev'", "direct-url"),
        ("Obsoletes-Dist: a @ https://example.org/a.zip", "direct-url"),
        ("Classifier: Natural Language :: Ukranian", "classifier"),
        ("Classifier: Private :: Do Not Upload", "classifier"),
        ("Author-email: Zoë <zoe@example.org>, Al <al@example.org>", None),
        (f"Project-URL: {'x' * 32}, https://example.org", None),
    ],
)
def test_fields(judge, field, rule):
    report = judge(Release(Project(fields=(field,)), [LINUX]))
    assert rules(report) == ({rule} if rule else set())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Summary: Adds numbers", f"Summary: {'x' * 512}", set()),
        ("Summary: Adds numbers", f"Summary: {'x' * 513}", {"metadata-invalid"}),
        ("Version: 2.4", "Version: 2.6", {"metadata-version"}),
        ("0BSD", "Whatever You Like", {"metadata-invalid"}),
        ("Adds numbers.\n", "Call :func:`add`.\n", {"description"}),
    ],
)
def test_edited_metadata(judge, old, new, expected):
    wheel = Wheel(Project(), LINUX)
    wheel.edit("METADATA", old, new)
    assert rules(judge(packed(wheel))) == expected


def test_a_description_without_a_type_is_read_as_restructuredtext(judge):
    wheel = Wheel(Project(readme="# Title\n\nCall add(*numbers).\n"), LINUX)
    wheel.edit("METADATA", "text/x-rst", "text/markdown")
    assert judge(packed(wheel)).ok
    wheel.edit("METADATA", "Description-Content-Type: text/markdown\n", "")
    assert rules(judge(packed(wheel))) == {"description"}


def test_twines_warnings_stay_warnings(judge):
    report = judge(Release(Project(readme="")))
    assert report.ok
    assert rules(report, "warning") == {"description"}


@pytest.mark.parametrize(
    ("platform", "tag", "is_taken"),
    [
        (LINUX, "linux_x86_64", False),
        (LINUX, "manylinux_2_17_x86_64.linux_x86_64", False),
        (LINUX, "manylinux2014_x86_64.manylinux_2_17_x86_64", True),
        (MAC, "macosx_13_3_arm64", False),
        (MAC, "macosx_16_0_arm64", False),
        (MAC, "macosx_26_0_arm64", True),
    ],
)
def test_platform_tags(judge, platform, tag, is_taken):
    report = judge(Release(platforms=[replace(platform, tag=tag)]))
    assert rules(report) == (set() if is_taken else {"platform-tag"})


def test_a_private_index_takes_more(judge):
    project = Project(
        version="1.10.0+cpu",
        classifiers=("Private :: Ours",),
        dependencies=("a @ https://example.org/a.zip",),
    )
    release = Release(project, [replace(LINUX, tag="linux_x86_64")])
    refused = judge(release)
    assert rules(refused) == {"local-version", "platform-tag", "classifier", "direct-url"}
    index = IndexProfile(
        local_versions=True,
        direct_urls=True,
        platform_tags=("linux_*",),
        classifiers=("Private :: *",),
    )
    assert judge(release, index=index).findings == ()


def test_sizes(judge, release):
    sizes = {name: len(data) for name, data in release.files().items()}
    largest = max(sizes, key=sizes.get)
    assert judge(release, max_size=sizes[largest]).ok
    assert errors(judge(release, max_size=sizes[largest] - 1)) == {("size", largest)}
    assert errors(judge(release, index=IndexProfile(max_project_size=1000))) == {("size", None)}


def test_the_name_of_a_standard_module(judge):
    class Json(Project):
        stem = "json-1.10.0"

    wheel = Wheel(Json(), LINUX)
    wheel.edit("METADATA", "pebble-math", "json")
    assert rules(judge(packed(wheel))) == {"stdlib-name"}
    assert judge(packed(wheel), previous=packed(wheel)).ok


def test_an_sdists_name_spells_the_version_as_its_metadata_does(judge, release):
    members = release.sdist.members
    members["PKG-INFO"] = members["PKG-INFO"].replace(b"1.10.0", b"1.10")
    assert errors(judge(release)) == {("metadata-identity", release.sdist.filename)}
