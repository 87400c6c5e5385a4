"""SHA256SUMS, and a manifest of where each file came from and where it ran."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.tools import tool_version
from wheelgate._src.evidence.receipts import Verdict
from wheelgate._src.evidence.records import BuildRecord
from wheelgate._src.publish.files import File

_FORMAT = 2


def write_manifest(
    folder: Path,
    files: Sequence[File],
    records: Mapping[str, BuildRecord],
    verdicts: Mapping[str, Verdict],
    commit: str | None,
) -> None:
    def describe(file: File) -> dict[str, object]:
        record, verdict = records.get(file.name), verdicts[file.name]
        return {
            "name": file.name,
            "sha256": file.sha256,
            "size": file.size,
            "builder": record.builder if record else None,
            "tools": record.tools if record else {},
            "smoke": verdict.status,
            "ran_on": verdict.where,
            "run": verdict.run,
            "emulated_on": verdict.emulated,
        }

    project, release = files[0].release
    manifest = {
        "format": _FORMAT,
        "project": project,
        "version": str(release),
        "commit": commit,
        "tools": {"wheelgate": version("wheelgate"), "twine": tool_version("twine")},
        "files": [describe(each) for each in files],
    }
    write_atomically(folder / "manifest.json", f"{json.dumps(manifest, indent=2)}\n".encode())
    sums = "".join(f"{each.sha256}  {each.name}\n" for each in files)
    write_atomically(folder / "SHA256SUMS", sums.encode())
