"""Gather the outputs of many build jobs into one release folder."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import EXTRA_FOLDER
from wheelgate._src.base.report import FileResult, Report, Severity
from wheelgate._src.base.state import exclusively, scratch_folder
from wheelgate._src.collect.choice import Choice, choose
from wheelgate._src.collect.sources import Candidate, Search


def collect(sources: Sequence[Path], into: Path, *, version: str | None = None) -> Report:
    """Copy one release from folders, zips and single files into the folder `into`.

    What `into` already holds counts as a source. What is left out goes to extra_wheels/ beside
    it. `version` picks another version than the newest. A refusal leaves both as they were.
    """
    dist = Path(into).resolve()
    extra = dist.with_name(EXTRA_FOLDER) if dist.name else dist
    if extra == dist or (dist.exists() and not dist.is_dir()):
        raise InputError(f"{into} cannot hold a release. Name a folder such as dist.")
    wanted = _parse_version(version)
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        search = Search(Path(scratch), skipped={dist, extra})
        for source in sources:
            search.add_source(Path(source))
        if not search.candidates and not search.is_refused:
            names = ", ".join(map(str, sources))
            raise InputError(f"There is no wheel and no sdist in {names}. Build them first.")
        with exclusively(dist):
            search.add_present(dist)
            choice = choose(search.candidates, wanted)
            findings = (*search.findings, *choice.findings)
            if any(finding.severity is Severity.ERROR for finding in findings):
                return Report(stage="collect", findings=findings, notes=(f"{into} is unchanged.",))
            _write(choice, dist, extra)
    notes = (f"What was set aside is in {extra}.",) if choice.set_aside else ()
    return Report(stage="collect", findings=findings, files=_results(choice), notes=notes)


def _parse_version(text: str | None) -> Version | None:
    try:
        return None if text is None else Version(text)
    except InvalidVersion:
        raise InputError(f"{text!r} is not a version such as 1.2.0.") from None


def _write(choice: Choice, dist: Path, extra: Path) -> None:
    """Copy first, then rename: a full disk leaves no half file, and DIST as it was."""
    dist.mkdir(parents=True, exist_ok=True)
    places = _extra_places(choice.set_aside, extra)
    places += [(each, dist / each.file) for each in choice.kept]
    with tempfile.TemporaryDirectory(dir=scratch_folder(dist)) as staging:
        staged = [
            (shutil.copyfile(each.path, Path(staging, str(number))), place)
            for number, (each, place) in enumerate(places)
            if not _holds(place, each)
        ]
        for copy, place in staged:
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, place)
    for each in choice.set_aside:
        if _holds(dist / each.file, each):
            (dist / each.file).unlink()  # the other half of a move to extra_wheels/


def _holds(place: Path, file: Candidate) -> bool:
    return place.exists() and file_digest(place) == file.digest


def _extra_places(files: Iterable[Candidate], extra: Path) -> list[tuple[Candidate, Path]]:
    """A name that other bytes have taken goes into a subfolder named after the digest."""
    owners: dict[str, str] = {}
    places = []
    for each in files:
        place = extra / each.file
        owner = owners.setdefault(each.file, file_digest(place) if place.exists() else each.digest)
        places.append(
            (each, place if owner == each.digest else extra / each.digest[:16] / each.file)
        )
    return places


def _results(choice: Choice) -> tuple[FileResult, ...]:
    def copies(each: Candidate) -> str:
        return f"one of {len(each.origins)} identical copies" if len(each.origins) > 1 else ""

    kept = [FileResult(each.file, "kept", copies(each), each.size) for each in choice.kept]
    aside = choice.set_aside.items()
    return (*kept, *(FileResult(each.file, "set aside", why, each.size) for each, why in aside))
