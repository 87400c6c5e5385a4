"""The init stage."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelgate._src.archives.names import admits
from wheelgate._src.base.errors import InputError, SettingsError, ToolError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.report import FileResult, Report
from wheelgate._src.build.identity import identify
from wheelgate._src.build.stage import build
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.init import github, gitlab
from wheelgate._src.init.builds import Builds, list_builds
from wheelgate._src.init.bundle import bundled_files
from wheelgate._src.init.differences import (
    Comparison,
    compare,
    is_dropped,
    name_targets,
    other_workflows,
)
from wheelgate._src.init.published import Published, find_published
from wheelgate._src.init.pyproject import with_entries
from wheelgate._src.init.service import Service
from wheelgate._src.init.targets import native_targets, pure_targets
from wheelgate._src.init.template import Shape
from wheelgate._src.project.folder import (
    builds_with,
    declared_name,
    declared_python,
    declares_native,
    looks_native,
    project_settings,
)
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.tags import tag_scheme
from wheelgate._src.project.targets import Target, parse_target

SERVICES: dict[str, Service] = {"github": github, "gitlab": gitlab}
_SHIP_EVERYTHING = ("hatchling", "scikit-build-core")  # whatever `export-ignore` says
_BY_NAME = re.compile(r"wheelgate(\[.*\])?\s*([<>=!~].*)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class InitReport(Report):
    """`lost` has the wheels of the last release that the workflow would not give again."""

    targets: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Past:
    name: str | None
    published: Published | None = None
    gap: str = ""  # why there is none


def init(
    project: Path | str = ".",
    settings: Settings | None = None,
    *,
    ci: str = "github",
    workflow: str | None = None,
    requirement: str | None = None,
    previous: Path | str | None = None,
    index_url: str | None = None,
    force: bool = False,
) -> InitReport:
    """Write a release workflow for "github" or "gitlab", and `targets` unless the project has them.

    They follow its cibuildwheel settings and `previous`, by default its last release at `index_url`
    or on PyPI. The workflow installs a copy of this wheelgate that is put beside it, or else
    `requirement`. Only `force` replaces a workflow that differs.
    """
    settings = project_settings(project, settings)
    project = settings.project
    root = repository_root(project) or project
    if not (service := SERVICES.get(ci)):
        raise InputError(f"There is no workflow for {ci!r}. Choose from: {', '.join(SERVICES)}.")
    if workflow is not None and not re.fullmatch(r"[\w.-]+\.ya?ml", workflow):
        raise InputError(f"{workflow!r} is not a workflow's file name, such as release.yml.")
    path, pyproject = root / service.workflow_path(workflow), project / "pyproject.toml"

    past, builds = _look_back(settings, previous, index_url), list_builds(project)
    pure = _is_pure(project, past.published)
    if settings.targets:
        targets = _given_targets(settings, service, builds, pure)
    else:
        targets = _derived_targets(settings, service, builds, pure, past.published)
    bundle = {} if requirement else bundled_files(root / f".{ci}" / "wheelgate")
    shape = Shape(
        author=f"`wheelgate init --ci {ci}`",
        file=path.name,
        root=root,
        project=project,
        tag_prefix=tag_scheme(settings, past.name).prefixes[0],
        pure=pure,
        has_fallback=not pure and _builds_fallback(settings, past.published),
        targets=targets,
        requirement=requirement or next(iter(bundle)).relative_to(root).as_posix(),
    )
    writes = _changed({path: service.render(shape).encode(), **bundle}, force)
    comparison = Comparison()
    if past.published and not pure:
        comparison = compare(past.published, shape, builds, settings, service)
    if not settings.targets:
        writes[pyproject] = _with_settings(pyproject, targets, comparison.acceptances)
    notes = (
        *filter(None, [past.gap]),
        *comparison.notes,
        *(() if pure else service.shortfalls(settings, targets, past.published)),
        *other_workflows(root, path, project),
        *_next_steps(shape, is_bundled=bool(bundle)),
        *service.set_up_steps(shape),
    )

    for each, content in writes.items():
        write_atomically(each, content)
    return InitReport(
        stage="init",
        findings=comparison.findings,
        files=tuple(
            FileResult(each.relative_to(root).as_posix(), "written" if each in writes else "kept")
            for each in (path, pyproject, *bundle)
        ),
        notes=notes,
        targets=tuple(map(str, targets)),
        lost=comparison.lost,
    )


def _look_back(settings: Settings, previous: Path | str | None, index_url: str | None) -> _Past:
    """Without a network there is still a workflow, unless a release was asked for."""
    name = declared_name(settings.project)
    try:
        name = name or identify(settings)[0]
        published = find_published(name, previous, index_url)
    except (BuildFailure, ToolError) as error:
        if previous:
            raise
        cause = str(error).partition("\n")[0]
        return _Past(name, gap=f"Platforms may be lost, as no release was compared. {cause}")
    return _Past(name, published, "" if published else f"No wheel of {name} is published yet.")


def _is_pure(project: Path, published: Published | None) -> bool:
    """Wheels tell better than the sources' looks."""
    if published:
        return not published.native and not declares_native(project)
    return not looks_native(project)


def _builds_fallback(settings: Settings, published: Published | None) -> bool:
    """Whether the last release had a pure wheel too, and a build with no compiler gives one."""
    pure = [each for each in published.wheels if each.name.is_pure] if published else []
    if not published or not published.native or all(is_dropped(it, settings) for it in pure):
        return False
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        return build(settings.project, Path(scratch, "wheels"), settings, builder="pure").ok


def _given_targets(
    settings: Settings, service: Service, builds: Builds, pure: bool
) -> list[Target]:
    targets = [parse_target(each) for each in settings.targets]
    allowed = SpecifierSet(declared_python(settings.project))
    if pure:
        if not any(service.is_smoked(it) and admits(allowed, it.python) for it in targets):
            raise SettingsError(
                "The workflow could never release the wheel, as it can run none of `targets`. "
                "Add a CPython on manylinux_x86_64."
            )
        return targets
    refused = defaultdict(list)
    for each in targets:
        if not admits(allowed, each.python):
            refused["requires-python excludes it"].append(each)
        elif cause := service.refusal(settings, each, builds):
            refused[cause].append(each)
    if refused:
        parts = (f"{name_targets(own)}, as {cause}" for cause, own in refused.items())
        raise SettingsError(
            f"The workflow could never release {'; '.join(parts)}. Take those out of `targets`."
        )
    return targets


def _derived_targets(
    settings: Settings, service: Service, builds: Builds, pure: bool, published: Published | None
) -> list[Target]:
    if pure:
        targets = list(filter(service.is_smoked, pure_targets(builds)))
    else:
        wheels = [
            it for it in (published.native if published else []) if not is_dropped(it, settings)
        ]
        targets = [
            it for it in native_targets(builds, wheels) if not service.refusal(settings, it, builds)
        ]
    if not targets:
        raise SettingsError(
            "cibuildwheel's settings and requires-python select nothing for the workflow. "
            "Widen them, or list `targets` in [tool.wheelgate]."
        )
    return targets


def _next_steps(shape: Shape, is_bundled: bool) -> Iterator[str]:
    purpose = "the one wheel is run on each" if shape.pure else "a release must cover every one"
    yield f"Review the {len(shape.targets)} targets: {purpose}."
    yield f"A tag such as {shape.tag_prefix}1.0 releases. `tag-prefix` names another form."
    if is_bundled:
        yield f"Commit {shape.requirement} too: the workflow installs that copy of wheelgate."
        if builds_with(shape.project, _SHIP_EVERYTHING):
            yield "Exclude its folder from your sdist: this backend ships all that git tracks."
    elif _BY_NAME.fullmatch(shape.requirement):
        yield f"wheelgate is not on PyPI, so make sure that {shape.requirement} is no stranger's."
    yield "Have git ignore dist and wheelhouse."


def _changed(files: dict[Path, bytes], force: bool) -> dict[Path, bytes]:
    changed = {}
    for path, content in files.items():
        # git may have checked a text file out with CRLF.
        if path.exists() and content in (old := path.read_bytes(), old.replace(b"\r\n", b"\n")):
            continue
        if path.exists() and not force:
            other = ", or another --workflow" * (path.suffix in (".yml", ".yaml"))
            raise InputError(f"{path} exists, and differs. Pass --force to replace it{other}.")
        changed[path] = content
    return changed


def _with_settings(pyproject: Path, targets: Sequence[Target], accepted: Sequence[str]) -> bytes:
    text = pyproject.read_bytes().decode() if pyproject.exists() else ""
    if accepted:
        comment = "Wheels of the last release that the workflow does not build."
        text = with_entries(text, "ignore", ([each] for each in accepted), comment)
    rows = (list(map(str, row)) for _, row in groupby(targets, lambda each: each.platform_name))
    return with_entries(text, "targets", rows).encode()
