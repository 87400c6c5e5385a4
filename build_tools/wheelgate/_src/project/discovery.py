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

    def is_fallback(self, file: str) -> bool:
        """Whether it is a pure wheel beside native ones, which is none of cibuildwheel's."""
        wheels = (each.name for each in self.files if each.suffix == ".whl")
        return file.endswith("-any.whl") and not all(each.endswith("-any.whl") for each in wheels)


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
    projects = []
    for name in names:
        named = folders.get(name)
        # A folder that only a build would name counts as the source only if the files lie in it.
        checkout = named or _nameless_folder(anchors[0])
        if settings and (named == anchors[0] or anchors[0] not in folders.values()):
            own, note = settings, _note(name, settings.project.absolute())
        elif home := _settings_folder(named, anchors):
            own, note = load_settings(home), _note(name, home)
        else:
            own = Settings(project=anchors[0])
            note = f"No folder of {name or 'the project'} was found, so no settings were read."
        projects.append(Project(name, tuple(groups[name]), own, checkout, note))
    return projects


def _settings_folder(named: Path | None, anchors: Sequence[Path]) -> Path | None:
    """The project's own; without a table there, one with only settings, the current first."""
    nameless = [folder for each in anchors if (folder := _nameless_folder(each))]
    apart = [each for each in reversed(nameless) if not _has_build_script(each)]
    homes = [named, *apart] if named else [*apart, *nameless]
    with_table = (each for each in homes if tool_table(each, "wheelgate") is not None)
    return next(with_table, homes[0] if homes else None)


def _nameless_folder(anchor: Path) -> Path | None:
    nearest = next(filter(is_buildable, _upwards(anchor)), None)
    return nearest if nearest and declared_name(nearest) is None else None


def _note(name: str, home: Path) -> str:
    if tool_table(home, "wheelgate") is None:
        return f"{home} has no [tool.wheelgate] for {name}."
    return f"The settings for {name} are those of {home / 'pyproject.toml'}."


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
