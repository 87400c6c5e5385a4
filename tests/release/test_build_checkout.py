"""What a build sees of a checkout, and that it leaves nothing there."""

import shutil
import tarfile
import zipfile

import pytest
from packaging.version import Version
from release_kit import Project

from wheelgate import load_settings
from wheelgate._src.build.identity import identify
from wheelgate._src.build.sources import judge_submodules
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.mirror import mirror

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


@pytest.fixture
def pure(tiny):
    tiny.make_pure()
    return tiny


@pytest.fixture
def versioned(pure):
    """Its version comes from git, and is written into a source."""
    pure.edit("pyproject.toml", '"setuptools>=77"', '"setuptools>=77", "setuptools-scm"')
    pure.edit("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    pure.append("pyproject.toml", '[tool.setuptools_scm]\nversion_file = "src/tiny/_version.py"')
    return pure


def snapshot(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: each.read_bytes() for each in files if ".wheelgate" not in each.parts}


def mirrored(project, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    places = {"project": project.folder, "into": project / "out", "logs": scratch / "logs"}
    return Project(mirror(Job(**places, scratch=scratch, constraints=None)))


def sdist_names(project):
    [sdist] = project.folder.glob("wheelhouse/*.tar.gz")
    with tarfile.open(sdist) as archive:
        return [each.partition("/")[2] for each in archive.getnames()]


def add_submodule(project, name, tmp_path):
    library = Project(tmp_path / "library")
    if not library.folder.exists():
        library.folder.mkdir()
        library.append("data.txt", "data")
        library.commit()
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, name)
    project.commit()


def test_a_single_module_survives_every_folder_that_a_release_writes(pure):
    shutil.move(pure / "src/tiny/__init__.py", pure / "tiny.py")
    shutil.rmtree(pure / "src")

    pure.build("--into", "first", builder="auto")
    for folder in ("wheelhouse", "extra_wheels/old"):
        shutil.copytree(pure / "first", pure / folder)
    pure.append("wheelhouse/.gitignore", "*")
    pure.build("--into", "second", builder="auto")

    assert pure.digests("second") == pure.digests("first")
    with zipfile.ZipFile(pure / "second/tiny-1.0-py3-none-any.whl") as wheel:
        assert "tiny.py" in wheel.namelist()


def test_a_version_from_git_is_clean_and_nothing_is_left_behind(versioned, tmp_path):
    (versioned / "dist").mkdir()
    (versioned / "dist/tiny-0.9.tar.gz").touch()  # hidden from the build, though committed
    versioned.commit()
    versioned.git("tag", "v2.5")
    before = snapshot(versioned.folder)

    assert identify(load_settings(versioned.folder)) == ("tiny", Version("2.5"))
    versioned.build("--into", tmp_path / "out", builder="auto")

    assert (tmp_path / "out/tiny-2.5-py3-none-any.whl").exists()
    assert snapshot(versioned.folder) == before


def test_a_static_version_needs_no_backend(tiny):
    tiny.edit("pyproject.toml", "setuptools.build_meta", "no_such_backend")
    assert identify(load_settings(tiny.folder)) == ("tiny", Version("1.0"))


@pytest.mark.parametrize("kind", ["worktree", "submodule", "superproject"])
def test_git_tells_the_same_in_the_copy(pure, tmp_path, kind):
    add_submodule(pure, "vendor/lib", tmp_path)
    pure.git("worktree", "add", "--quiet", "--detach", tmp_path / "tree", "HEAD~")
    folders = {"worktree": tmp_path / "tree", "submodule": pure / "vendor/lib"}
    project = Project(folders.get(kind, pure.folder))
    project.git("tag", "v3")
    project.append("new.txt", "untracked")

    copy = mirrored(project, tmp_path)

    for question in (["describe", "--tags", "--dirty"], ["status", "--short"], ["submodule"]):
        assert copy.git(*question) == project.git(*question)
    assert copy.git("rev-parse", "--show-toplevel") == str(copy.folder)


@pytest.mark.parametrize("has_git", [True, False])
def test_a_project_in_a_subfolder_reaches_its_neighbours(pure, tmp_path, has_git):
    top = Project(tmp_path / "top")
    project = Project(shutil.copytree(pure.folder, top / "packages/tiny"))
    top.append("NOTICE", "above")
    if has_git:
        top.commit()
    top.append("packages/generated.txt", "beside")
    reads = 'open("../../NOTICE"), open("../generated.txt")'
    project.append("setup.py", f"from setuptools import setup\n{reads}\nsetup()")

    assert project.build("--sdist-only").statuses == ["built"]


def test_ignored_sources_are_copied_and_huge_ignored_folders_are_not(pure, tmp_path):
    pure.append(".gitignore", "data/\ngenerated/\n.venv/")
    pure.commit()
    for folder in ("data", "src/tiny/generated", ".venv"):
        (pure / folder).mkdir()
        for number in range(2001):
            (pure / folder / f"{number}.txt").touch()
    (pure / ".venv/pyvenv.cfg").touch()

    copy = mirrored(pure, tmp_path)

    assert (copy / "data").is_symlink()
    assert not (copy / "src/tiny/generated").is_symlink()
    assert (copy / "src/tiny/generated/2000.txt").exists()
    assert not (copy / ".venv").exists()
    assert not copy.git("status", "--short")


def test_sources_in_dist_and_vendored_archives_are_seen(pure, tmp_path):
    names = ["dist/bundle.js", "vendor/libfoo-1.0.tar.gz"]
    for name in [*names, "dist/tiny-0.9.tar.gz"]:
        (pure / name).parent.mkdir(exist_ok=True)
        (pure / name).touch()

    copy = mirrored(pure, tmp_path)

    assert all((copy / name).exists() for name in names)
    assert not (copy / "dist/tiny-0.9.tar.gz").exists()


def test_an_empty_submodule_is_refused(pure, tmp_path):
    add_submodule(pure, "src/tiny/vendor", tmp_path)
    pure.append("MANIFEST.in", "graft src/tiny/vendor")
    pure.build("--sdist-only")
    assert "src/tiny/vendor/data.txt" in sdist_names(pure)

    pure.git("submodule", "deinit", "--all")
    [finding] = pure.build(expect=1).report["findings"]
    assert (finding["rule"], finding["file"]) == ("empty-submodule", "src/tiny/vendor")

    shutil.rmtree(pure / ".git")  # as in an archive of the repository
    assert pure.build(expect=1).errors == {"empty-submodule"}

    pure.append("pyproject.toml", 'ignore = ["empty-submodule:src/*"]')
    pure.build("--sdist-only")


def test_a_submodule_that_no_wheel_needs_refuses_nothing(pure, tmp_path):
    top = Project(tmp_path / "top")
    project = Project(shutil.copytree(pure.folder, top / "python"))
    for name in ("python/tests/data", "website"):
        add_submodule(top, name, tmp_path)
    top.git("submodule", "deinit", "--all")

    def judged():
        return {
            each.file: each.severity for each in judge_submodules(load_settings(project.folder))
        }

    assert judged() == {"tests/data": "warning"}
    project.append("MANIFEST.in", "graft ../website")
    assert judged() == {"tests/data": "warning", "../website": "error"}


def test_an_lfs_pointer_is_refused_only_where_it_would_be_released(pure):
    (pure / "logo.png").write_text(POINTER)
    (pure / "src/tiny/weights.bin").write_bytes(POINTER.replace("\n", "\r\n").encode())
    pure.append("MANIFEST.in", "include src/tiny/weights.bin")

    [finding] = pure.build(expect=1).report["findings"]

    assert (finding["rule"], finding["file"]) == ("build-lfs-pointer", "src/tiny/weights.bin")
    assert "logo.png" not in finding["message"]
    pure.append("pyproject.toml", 'ignore = ["build-lfs-pointer:*.bin"]')
    pure.build("--sdist-only")
