"""Decide what to keep, by name, version, tags and content alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from packaging.version import Version

from wheelgate._src.archives import Archive, FileName, Wheel, differing_members, read_archives
from wheelgate._src.archives import rules as archive_rules
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.report import Finding
from wheelgate._src.base.wording import listing
from wheelgate._src.collect import rules
from wheelgate._src.collect.sources import Candidate

_MEMBERS_SHOWN = 20
_ZIP_SDIST = "PyPI takes an sdist only as .tar.gz"
_Named = dict[Candidate, FileName]


@dataclass
class Choice:
    """Both in order of project, version and tags."""

    kept: _Named
    set_aside: dict[Candidate, str] = field(default_factory=dict)  # with the reason
    findings: list[Finding] = field(default_factory=list)

    def drop(self, reasons: Iterable[tuple[Candidate, str]]) -> None:
        for candidate, reason in list(reasons):
            del self.kept[candidate]
            self.set_aside[candidate] = reason


def choose(candidates: list[Candidate], version: Version | None) -> Choice:
    ordered = sorted(candidates, key=_order)
    named = {each: each.name for each in ordered if each.name}
    if version and all(name.version != version for name in named.values()):
        found = ", ".join(map(str, sorted({name.version for name in named.values()})))
        raise InputError(f"No file has the version {version}. The sources have: {found}.")
    choice = Choice(dict(named))
    _sort_out_misnamed(choice, [each for each in ordered if not each.name])
    choice.drop((each, _ZIP_SDIST) for each in named if each.file.endswith(".zip"))
    choice.drop(_other_versions(choice.kept, version))
    choice.drop(_lower_builds(choice.kept))
    archives = dict(zip(choice.kept, read_archives(each.path for each in choice.kept), strict=True))
    choice.drop(_not_sdists(archives))
    choice.drop(_unrepaired_twins(choice.kept, archives))
    choice.drop(_respelled_copies(choice.kept))
    choice.set_aside = dict(sorted(choice.set_aside.items(), key=lambda item: _order(item[0])))
    choice.findings += _conflicts(choice.kept)
    choice.findings += _damage({each: archives[each] for each in choice.kept})
    choice.findings += _doubts(choice.kept, named)
    return choice


def _order(each: Candidate) -> tuple[object, ...]:
    """Of two spellings of one name, the one in lower case, which PyPI wants, comes first."""
    name = each.name
    parts = (name.project, name.version, sorted(map(str, name.tags)), name.build) if name else ()
    return parts, each.file.swapcase(), each.digest


def _groups(files: _Named, key: Callable[[FileName], Hashable]) -> list[list[Candidate]]:
    groups: defaultdict[Hashable, list[Candidate]] = defaultdict(list)
    for each, name in files.items():
        groups[key(name)].append(each)
    return list(groups.values())


def _sort_out_misnamed(choice: Choice, misnamed: list[Candidate]) -> None:
    """A browser's "name (1).whl" is harmless beside the file that it copies."""
    originals = {each.digest: each for each in choice.kept}
    for each in misnamed:
        if original := originals.get(each.digest):
            choice.set_aside[each] = f"a copy of {original.file}"
        else:
            cause = "installers cannot read this name"
            choice.findings.append(archive_rules.FILE_NAME.finding(cause, each.origins[0]))


def _other_versions(files: _Named, wanted: Version | None) -> Iterator[tuple[Candidate, str]]:
    for group in _groups(files, lambda name: name.project):
        best = wanted or max(files[each].version for each in group)
        reason = f"not the chosen version, {best}" if wanted else f"older than {best}"
        yield from ((each, reason) for each in group if files[each].version != best)


def _lower_builds(files: _Named) -> Iterator[tuple[Candidate, str]]:
    for group in _groups(files, lambda name: (name.project, name.tags)):
        best = max(files[each].build for each in group)
        reason = f"superseded by build {''.join(map(str, best))}"
        yield from ((each, reason) for each in group if files[each].build != best)


def _not_sdists(archives: dict[Candidate, Archive]) -> Iterator[tuple[Candidate, str]]:
    """Logs and the like, whose names happen to end in a number."""
    projects = {each.name.project for each in archives.values() if isinstance(each, Wheel)}
    for each, archive in archives.items():
        lacks_layout = any(
            fault.rule == archive_rules.SDIST_LAYOUT.name for fault in archive.faults
        )
        if lacks_layout and projects and each.name and each.name.project not in projects:
            yield each, "not an sdist"


def _unrepaired_twins(
    files: _Named, archives: dict[Candidate, Archive]
) -> Iterator[tuple[Candidate, str]]:
    def builds(name: FileName, families: Iterable[str]) -> set[tuple[str, ...]]:
        return {
            (name.project, tag.interpreter, tag.abi, platform.architecture)
            for tag in name.tags
            for platform in name.platforms
            if platform.family in families
        }

    for each, name in files.items():
        if {platform.family for platform in name.platforms} == {"linux"}:
            raw, families = builds(name, ["linux"]), _repaired_families(archives[each])
            if twins := [other for other in files if raw <= builds(files[other], families)]:
                yield each, f"the unrepaired twin of {twins[0].file}"


def _repaired_families(archive: Archive) -> list[str]:
    """Jobs for glibc and for musl both tag their wheels linux_*; the binaries tell them apart."""
    binaries = (member.binary for member in archive.members if member.binary)
    needed = {name for binary in binaries for image in binary.images for name in image.needed}
    if "libc.so.6" in needed:
        return ["manylinux"]
    is_musl = any(name == "libc.so" or name.startswith("libc.musl") for name in needed)
    return ["musllinux"] if is_musl else ["manylinux", "musllinux"]


def _respelled_copies(files: _Named) -> Iterator[tuple[Candidate, str]]:
    for first, *others in _groups(files, lambda name: name):
        yield from (
            (each, f"a copy of {first.file}") for each in others if each.digest == first.digest
        )


def _conflicts(files: _Named) -> Iterator[Finding]:
    for first, *others in _groups(files, lambda name: name):
        for other in others:
            members = listing(differing_members(first.path, other.path), most=_MEMBERS_SHOWN)
            cause = f"{first.origins[0]} and {other.origins[0]} differ in "
            cause += members or "how they are packed; the members are equal"
            yield rules.CONFLICT.finding(cause, first.file)


def _damage(archives: dict[Candidate, Archive]) -> Iterator[Finding]:
    for each, archive in archives.items():
        for fault in archive.faults:
            if fault.rule in (archive_rules.DAMAGED.name, archive_rules.LIMIT.name):
                yield replace(fault, file=each.origins[0])


def _doubts(kept: _Named, found: _Named) -> Iterator[Finding]:
    projects = sorted({name.project for name in kept.values()})
    if len(projects) > 1:
        yield rules.PROJECTS.finding(f"the files are of {', '.join(projects)}")
    for each, name in found.items():
        current = [other for other in kept.values() if other.project == name.project]
        platforms = [platform for other in current for platform in other.platforms]
        if current and name.version != current[0].version:
            for old in name.platforms[:1]:
                if old.family != "linux" and not any(new.serves(old) for new in platforms):
                    cause = f"{current[0].version} has no wheel for this one's platform"
                    yield rules.LEFT_BEHIND.finding(cause, each.file)
