"""The running wheelgate as a wheel, which a workflow installs from its own repository.

That needs neither git nor an index, where the name could be a stranger's.
"""

from importlib import metadata
from pathlib import Path

from wheelgate._src.builders.repack import wheel_bytes

_PACKAGE = Path(__file__).parents[2]
_WHEEL = "Wheel-Version: 1.0\nGenerator: wheelgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_ENTRY_POINTS = "[console_scripts]\nwheelgate = wheelgate._src.cli:main\n"
# Whatever the repository says of wheels, git is to keep this one, and as it is.
_GIT_FILES = {".gitignore": b"!*.whl\n", ".gitattributes": b"*.whl binary -filter export-ignore\n"}


def bundled_files(folder: Path) -> dict[Path, bytes]:
    """The wheel first. The same wheelgate gives the same bytes."""
    installed = metadata.distribution("wheelgate")
    stem = f"wheelgate-{installed.version}"
    files = {f"{stem}-py3-none-any.whl": _zipped(installed, f"{stem}.dist-info"), **_GIT_FILES}
    return {folder / name: content for name, content in files.items()}


def _zipped(installed: metadata.Distribution, info: str) -> bytes:
    members = {
        each.relative_to(_PACKAGE.parent).as_posix(): each.read_bytes()
        for each in _PACKAGE.rglob("[!.]*")
        if each.is_file() and each.parent.name != "__pycache__"
    }
    copied = {name: installed.read_text(name) for name in ("METADATA", "licenses/LICENSE")}
    texts = copied | {"WHEEL": _WHEEL, "entry_points.txt": _ENTRY_POINTS}
    members |= {f"{info}/{name}": text.encode() for name, text in texts.items() if text}
    return wheel_bytes({name: (0, content) for name, content in members.items()})
