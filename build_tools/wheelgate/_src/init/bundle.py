"""The running wheelgate as a wheel, which a workflow installs from its own repository.

That needs neither git nor an index, where the name could be a stranger's.
"""

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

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
    members = dict(sorted(members.items()))
    members |= {f"{info}/{name}": text.encode() for name, text in texts.items() if text}
    rows = [f"{name},sha256={_digest(each)},{len(each)}\n" for name, each in members.items()]
    members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()

    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # a plain file on Unix
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
