"""The release workflow for GitHub Actions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wheelgate._src.init import jobs
from wheelgate._src.init.builds import Builds
from wheelgate._src.init.differences import name_targets, newer_images
from wheelgate._src.init.published import Published
from wheelgate._src.init.template import Shape, fill, quoted
from wheelgate._src.project.cibuildwheel import cibw_options
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target

_ACTIONS = {
    "checkout": "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "python": "actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "upload": "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1",
    "download": "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "qemu": "docker/setup-qemu-action@96fe6ef7f33517b61c61be40b68a1882f3264fb8 # v4.2.0",
    "pypi": "pypa/gh-action-pypi-publish@dc37677b2e1c63e2034f94d8a5b11f265b73ba33 # v1.14.2",
}
_COMMANDS = ("api", "build", "collect", "check", "smoke", "publish", "notes")
_PLATFORMS_PYTHONS = [
    "python-version: ${{ matrix.pythons }}",
    "architecture: ${{ matrix.architecture }}",
    "allow-prereleases: true",
]
_STEP_MARGIN = "\n      "


is_smoked = jobs.is_smoked


def workflow_path(name: str | None) -> Path:
    return Path(".github", "workflows", name or "release.yml")


def refusal(settings: Settings, target: Target, builds: Builds) -> str | None:
    return None if target in builds.buildable else "cibuildwheel builds no such wheel"


def render(shape: Shape, scripts: Mapping[str, str] | None = None) -> str:
    """Steps run wheelgate, installed as the shape's requirement, or else a project's `scripts`."""
    checkout, install = _checkout(shape), [] if scripts else ['- run: pip install "$WHEELGATE"']

    def set_up(*pythons: str) -> str:
        return _STEP_MARGIN.join([*checkout, *_step("python", *pythons), *install])

    values = {
        **_ACTIONS,
        **(scripts or {each: f"wheelgate {each}" for each in _COMMANDS}),
        "name": quoted(Path(shape.file).stem),
        "tags": quoted(f"{shape.tag_prefix}[0-9]*"),
        "set_up": set_up(f'python-version: "{jobs.TOOL_PYTHON}"'),
        "set_up_for_platform": set_up(*_PLATFORMS_PYTHONS),
        "also_not_run": " and the pure wheel" * shape.has_fallback,
        "keep_logs": _keep_logs("${{ github.job }}"),
        "keep_platform_logs": _keep_logs("${{ matrix.platform }}"),
    }
    return fill("github.yml.in", shape, ["scripts" if scripts else "pip"], values)


def shortfalls(
    settings: Settings, targets: Sequence[Target], published: Published | None
) -> Iterator[str]:
    if published:
        yield from newer_images(published, targets, settings.project)
    options = cibw_options(settings.project, [each for each in targets if not is_smoked(each)])
    if tested := [each for each in options if options[each].test_command]:
        yield f"Run only by cibuildwheel's tests: {name_targets(tested)}."
    if untested := [each for each in options if each not in tested]:
        yield f"Not run, for lack of cibuildwheel's test-command: {name_targets(untested)}."


def set_up_steps(shape: Shape) -> Iterator[str]:
    yield "On GitHub, create the environments pypi and testpypi, with required reviewers."
    yield f"On PyPI and TestPyPI, add {shape.file} and that environment as a trusted publisher."


def _checkout(shape: Shape) -> list[str]:
    return _step(
        "checkout",
        "fetch-depth: 0 # for projects that take their version from git",
        "persist-credentials: false",
        *["submodules: recursive"] * shape.has_submodules,
        *["lfs: true"] * shape.has_lfs,
    )


def _keep_logs(job: str) -> str:
    step = _step(
        "upload",
        f"name: logs-{job}",
        "path: .wheelgate/logs",
        "if-no-files-found: ignore",
        "include-hidden-files: true",
        "overwrite: true",
    )
    return _STEP_MARGIN.join([*step, "  if: ${{ always() }}"])


def _step(action: str, *inputs: str) -> list[str]:
    return [f"- uses: {_ACTIONS[action]}", "  with:", *(f"    {each}" for each in inputs)]
