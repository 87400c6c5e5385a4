"""Rules that want the same metadata and the same sources in every file of a release."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from wheelgate._src.archives import Distribution, Member, Wheel
from wheelgate._src.base.report import Severity
from wheelgate._src.base.secrets import mask
from wheelgate._src.base.wording import listing
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule

# Installers and lock files read these from one file, and apply them to all.
_RESOLVER_FIELDS = {
    "requires_dist": "Requires-Dist",
    "requires_python": "Requires-Python",
    "provides_extra": "Provides-Extra",
}
# Not the licence fields: a wheel adds the licences of the libraries that it bundles.
_PAGE_FIELDS = {
    "summary": "Summary",
    "description": "Description",
    "description_content_type": "Description-Content-Type",
    "keywords": "Keywords",
    "classifiers": "Classifier",
    "project_urls": "Project-URL",
    "home_page": "Home-page",
    "author": "Author",
    "author_email": "Author-email",
    "maintainer": "Maintainer",
    "maintainer_email": "Maintainer-email",
    "import_names": "Import-Name",
}
_GENERATED_NAME = re.compile(
    r"(?:^|/)_*(?:\w*(?:version|generated|build_?(?:info|config|meta|env)|pb2(?:_grpc)?)\w*|distributor_init\w*)\.py$"
    r"|(?:^|/)_+(?:config|build|about|commit|git|meta|platform)\w*\.py$"
)


@release_rule(
    "metadata-differs",
    Severity.ERROR,
    "The files differ in their requirements, Pythons or extras, beyond what the sdist marks as "
    "Dynamic. A warning for the fields that only PyPI's page shows.",
    "Build every wheel from one sdist, and express what depends on the platform as markers.",
)
def metadata_fields(release: Release) -> Iterator[Fault]:
    for key, field in (_RESOLVER_FIELDS | _PAGE_FIELDS).items():
        values = {file: _values(file, key) for file in release.files}
        sdist = release.sdist
        dynamic = [each.lower() for each in sdist.metadata.get("dynamic", [])] if sdist else []
        model: Distribution
        if sdist and sdist.has_metadata_version("2.2") and field.lower() not in dynamic:
            model = sdist
        elif release.wheels:
            votes = Counter(values[wheel] for wheel in release.wheels)
            model = max(release.wheels, key=lambda wheel: votes[values[wheel]])
        else:
            return
        severity = None if key in _RESOLVER_FIELDS else Severity.WARNING
        for wheel in release.wheels:
            if values[wheel] != values[model]:
                change = _change(values[model], values[wheel])
                cause = f"{field} differs from that of {model.file}: {change}"
                yield Fault(cause, file=wheel.file, severity=severity)


@release_rule(
    "module-differs",
    Severity.ERROR,
    "A module's source differs between files, beyond line endings, delvewheel's patch and what "
    "the build generates.",
    "Build every wheel from one sdist, in a clean folder.",
)
def sources(release: Release) -> Iterator[Fault]:
    holders: defaultdict[str, dict[Wheel, Member]] = defaultdict(dict)
    for wheel in release.wheels:
        for path, member in wheel.tree.items():
            if member.scan.source_digest:
                holders[path][wheel] = member
    originals = (
        {each.scan.source_digest for each in release.sdist.members} if release.sdist else set()
    )
    for path, copies in holders.items():
        digests = {member.scan.source_digest for member in copies.values()}
        original = release.sources.get(path)
        if not release.sdist:
            yield from _among_wheels(path, copies)
        elif len(digests) == 1 and digests <= originals:
            continue  # wherever in the sdist the build takes it from
        elif original and original.scan.source_digest:  # what the sdist lacks is generated
            yield from _against_sdist(path, copies, original, release.sdist.file)


def looks_generated(path: str, *copies: Member) -> bool:
    return bool(_GENERATED_NAME.search(path)) or any(each.scan.says_generated for each in copies)


def _against_sdist(
    path: str, copies: dict[Wheel, Member], original: Member, sdist: str
) -> Iterator[Fault]:
    digests = {wheel: member.scan.source_digest for wheel, member in copies.items()}
    differing = [wheel for wheel in copies if digests[wheel] != original.scan.source_digest]
    if not differing:
        return
    all_differ = len(differing) == len(copies)
    is_per_platform = all_differ and len(set(digests.values())) > 1
    is_generated = looks_generated(path, original, *copies.values())
    if all_differ and is_generated:
        return
    severity = Severity.WARNING if is_generated or is_per_platform else None
    for wheel in differing:
        cause = f"it differs from the module in {sdist}"
        yield Fault(cause, copies[wheel].name, file=wheel.file, severity=severity)


def _among_wheels(path: str, copies: dict[Wheel, Member]) -> Iterator[Fault]:
    """Without the sdist, only a lone dissenter that its system does not explain is surely stale."""
    votes = Counter(member.scan.source_digest for member in copies.values())
    if len(votes) == 1 or looks_generated(path, *copies.values()):
        return
    usual = votes.most_common(1)[0][0]
    agreeing = [wheel for wheel in copies if copies[wheel].scan.source_digest == usual]
    families = {platform.family for wheel in agreeing for platform in wheel.name.platforms}
    for wheel in sorted(copies.keys() - agreeing, key=lambda each: each.file):
        is_alone = 1 < len(agreeing) == len(copies) - 1
        is_stale = is_alone and wheel.name.platforms[0].family in families
        yield Fault(
            f"it differs from the module in {agreeing[0].file}",
            copies[wheel].name,
            file=wheel.file,
            severity=None if is_stale else Severity.WARNING,
        )


def _values(file: Distribution, key: str) -> frozenset[object]:
    """A field's meaning: its order, spelling and spacing left aside."""
    if key == "requires_dist":
        return frozenset(file.requirements)
    if key == "requires_python":
        return frozenset(file.requires_python)
    if key == "provides_extra":
        return frozenset(map(canonicalize_name, file.metadata.get("provides_extra", [])))
    value = file.metadata.get(key) or []
    if isinstance(value, dict):
        value = [f"{label}, {url}" for label, url in value.items()]
    lines = value if isinstance(value, list) else str(value).splitlines()
    return frozenset(filter(None, (" ".join(line.split()) for line in lines)))


def _change(expected: frozenset[object], found: frozenset[object]) -> str:
    sides = {"it has": found - expected, "it lacks": expected - found}
    quoted = {verb: [repr(mask(str(each))[:100]) for each in side] for verb, side in sides.items()}
    return "; ".join(f"{verb} {listing(texts)}" for verb, texts in quoted.items() if texts)
