"""All that is judged before the first upload, beyond `check`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from packaging.version import Version

from wheelgate._src.base.report import Finding, Severity, format_size
from wheelgate._src.base.wording import listing
from wheelgate._src.evidence.receipts import Verdict
from wheelgate._src.evidence.records import BuildRecord
from wheelgate._src.indexes.client import Held
from wheelgate._src.project.git import Checkout, pushed_tag
from wheelgate._src.project.tags import TagScheme
from wheelgate._src.publish import rules
from wheelgate._src.publish.files import File

_QUOTA_WARNING = 0.9
_OPEN_FOR = timedelta(days=14)
_LATE_WARNING = timedelta(days=11)


def judge_uncommitted(names: Sequence[str], tense: str = "has") -> Iterator[Finding]:
    if names:
        yield rules.UNCOMMITTED.finding(
            f"the project {tense} uncommitted changes: {listing(names)}"
        )


def judge_source(
    version: Version, scheme: TagScheme, checkout: Checkout | None, sdist: BuildRecord | None
) -> Iterator[Finding]:
    """The files must be what a commit holds, and a tag must tell the truth about them."""
    if checkout and checkout.uncommitted:
        yield from judge_uncommitted(checkout.uncommitted)
    elif sdist:
        yield from judge_uncommitted(sdist.uncommitted, "was built with")

    if pushed := pushed_tag():
        tags = [pushed]
    else:
        tags = [each for each in checkout.tags if scheme.version_of(each)] if checkout else []
    if tags and version not in map(scheme.version_of, tags):
        cause = f"the version is {version}, whose tag is {scheme.tag_of(version)}"
        yield rules.TAG.finding(f"{cause}, but the commit is tagged {', '.join(tags)}")
    elif tags and checkout and sdist and sdist.commit not in (None, checkout.commit):
        cause = f"built from commit {sdist.commit}, but {tags[0]} is {checkout.commit}"
        yield rules.TAG.finding(cause, sdist.file, fix="Build again from the tagged commit.")


def judge_lineage(files: Sequence[File], records: Mapping[str, BuildRecord]) -> Iterator[Finding]:
    """A wheel left from an earlier edit at the same version looks sound in every other way."""
    sdists = {each.sha256 for each in files if not each.is_wheel}
    for name, record in records.items():
        if sdists and record.sdist_sha256 and record.sdist_sha256 not in sdists:
            yield rules.OTHER_SOURCE.finding("was built from another sdist", name)


def judge_builders(records: Mapping[str, BuildRecord]) -> Iterator[Finding]:
    for name, record in records.items():
        if record.stands_in:
            yield rules.STAND_IN.finding(f"was built by falling back to {record.builder}", name)


def judge_receipts(
    files: Sequence[File],
    verdicts: Mapping[str, Verdict],
    records: Mapping[str, BuildRecord],
    not_run: Severity,
) -> Iterator[Finding]:
    built_from = {record.sdist_sha256 for record in records.values()}
    for file in files:
        verdict = verdicts[file.name]
        if verdict.status == "failed":
            yield rules.SMOKE_FAILED.finding(f"failed on {', '.join(verdict.where)}", file.name)
        elif verdict.status == "passed" or file.sha256 in built_from:
            continue
        elif verdict.status == "changed":
            yield rules.CHANGED.finding("its receipts are for other bytes", file.name)
        else:
            severity = not_run if file.is_wheel else Severity.WARNING
            yield rules.NOT_RUN.finding("has no smoke receipt", file.name, severity=severity)


def judge_names(files: Sequence[File], held: Mapping[str, Held]) -> Iterator[Finding]:
    for file in files:
        if file.name in held and (theirs := held[file.name].sha256) != file.sha256:
            cause = f"the index has SHA-256 {theirs}, and this file {file.sha256}"
            yield rules.NAME_HELD.finding(cause, file.name)


def judge_room(
    files: Sequence[File], held: Mapping[str, Held], quota: int, is_pypi: bool
) -> Iterator[Finding]:
    """The index's sizes and times give estimates. Only PyPI is known to refuse past its limits."""
    version = files[0].release[1]
    siblings = {name: each for name, each in held.items() if each.version == version}
    for name in sorted(siblings.keys() - {each.name for each in files}):
        yield rules.STRANGER.finding("is on the index, but not in this release", name)

    missing = [each for each in files if each.name not in held]
    if not missing:
        return
    past_limit = Severity.ERROR if is_pypi else None
    total = sum(each.size or 0 for each in held.values()) + sum(each.size for each in missing)
    if total > _QUOTA_WARNING * quota:
        cause = f"the project would hold {format_size(total)} of its {format_size(quota)}"
        yield rules.QUOTA.finding(cause, severity=past_limit if total > quota else None)
    if times := [each.uploaded for each in siblings.values() if each.uploaded]:
        age = datetime.now(UTC) - min(times)
        if age > _LATE_WARNING:
            cause = f"version {version} was first uploaded {age.days} days ago"
            yield rules.LATE.finding(cause, severity=past_limit if age > _OPEN_FOR else None)
