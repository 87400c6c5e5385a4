"""Find the projects whose files a folder holds, wherever the command was typed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.files import release_files
from wheelgate._src.project.folder import declared_name, is_buildable
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings, load_settings, read_pyproject, tool_table

_MEMBER_PATTERNS = ("[!.]*", "[!.]*/[!.]*")


@dataclass(frozen=True)
class Project:
    """One project's files among those of a folder. `checkout` is its source, if that is at hand."""

    name: str
    files: tuple[Path, ...]
    settings: Settings
    checkout: Path | None
    note: str  # which settings were read


def find_projects(dist: Path, settings: Settings | None = None) -> list[Project]:
    """Several for a workspace. Files of a project that is none of these go with the first.

    Given `settings` hold for the project that they belong to, or for all if it is none of them.
    """
    groups = _by_project(release_files(dist))
    anchors = [settings.project.resolve()] if settings else [dist.resolve().parent, Path.cwd()]
    folders = _named_folders(list(groups), anchors)
    # An sdist tells a release from a dependency's wheel that came along.
    names = (
        [name for name in groups if name in folders]
        or [name for name, files in groups.items() if name and files[-1].suffix != ".whl"]
        or [max(groups, key=lambda name: (bool(name), len(groups[name])))]
    )
    groups[names[0]] += [each for name in groups if name not in names for each in groups[name]]
    if settings and settings.project.resolve() not in folders.values():
        return [_project(name, groups[name], folders.get(name), settings) for name in names]

    projects = []
    for name in names:
        folder = folders.get(name)
        if settings and folder == settings.project.resolve():
            projects.append(_project(name, groups[name], folder, settings))
        else:
            projects.append(_found_project(name, groups[name], folder, anchors))
    return projects


def _found_project(
    name: str, files: list[Path], named: Path | None, anchors: Sequence[Path]
) -> Project:
    """A folder that only a build would name, or that holds nothing but settings, comes second."""
    nearest = (next(filter(is_buildable, _upwards(each)), None) for each in anchors)
    nameless = [each for each in nearest if each and declared_name(each) is None]
    folder = named or next(iter(nameless), None)
    # A folder with sources of its own speaks for no project but itself.
    apart = [each for each in reversed(nameless) if not _has_build_script(each)]
    homes = [named, *apart] if named else [*apart, *nameless]
    home = next((each for each in homes if tool_table(each, "wheelgate") is not None), folder)
    if home is None:
        note = f"No folder of {name or 'the project'} was found, so no settings were read."
        return Project(name, tuple(files), Settings(project=anchors[0]), None, note)
    return _project(name, files, folder, load_settings(home))


def _project(name: str, files: list[Path], folder: Path | None, settings: Settings) -> Project:
    home = settings.project.absolute()
    if tool_table(home, "wheelgate") is None:
        note = f"{home} has no [tool.wheelgate] for {name}."
    else:
        note = f"The settings for {name} are those of {home / 'pyproject.toml'}."
    is_source = is_buildable(home) and declared_name(home) in (name, None)
    return Project(name, tuple(files), settings, folder or (home if is_source else None), note)


def _has_build_script(folder: Path) -> bool:
    return (folder / "setup.py").is_file() or "build-system" in read_pyproject(folder)


def _by_project(files: Sequence[Path]) -> dict[str, list[Path]]:
    """Under "" those whose names tell nothing, which `check` refuses."""
    groups: dict[str, list[Path]] = {}
    for file in files:
        parse = parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename
        name = ""
        with suppress(ValueError):
            name = canonicalize_name(parse(file.name)[0])
        groups.setdefault(name, []).append(file)
    return groups


def _named_folders(names: Sequence[str], anchors: Sequence[Path]) -> dict[str, Path]:
    """The nearest folder that declares each name: above an anchor, or in a workspace there."""
    found: dict[str, Path] = {}
    for folder in _surroundings(anchors):
        if (name := declared_name(folder)) in names:
            found.setdefault(str(name), folder)
        if len(found) == len(names):
            break
    return found


def _surroundings(anchors: Sequence[Path]) -> Iterator[Path]:
    for anchor in anchors:
        upwards = _upwards(anchor)
        yield from upwards
        for root in upwards:
            if is_buildable(root) or (root / ".git").exists():
                yield from _members(root)


def _members(root: Path) -> Iterator[Path]:
    """A broken file in some fixture's folder stops nothing."""
    workspace = (tool_table(root, "uv") or {}).get("workspace")
    listed = workspace.get("members", []) if isinstance(workspace, dict) else []
    for pattern in [*listed, *_MEMBER_PATTERNS]:
        with suppress(ValueError, NotImplementedError):  # a pattern that is empty or absolute
            for file in sorted(root.glob(f"{pattern}/pyproject.toml")):
                with suppress(SettingsError, OSError):
                    if declared_name(file.parent):
                        yield file.parent


def _upwards(folder: Path) -> list[Path]:
    """To the top of its repository, or with none, to the first folder of a project."""
    chain = [folder, *folder.parents]
    top = repository_root(folder) or next(filter(is_buildable, chain), folder)
    return chain[: chain.index(top) + 1]
