"""Rules on one file's metadata, and on what the index takes."""

import difflib
import email.utils
import io
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from packaging.metadata import Metadata, RawMetadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version
from trove_classifiers import classifiers, deprecated_classifiers

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.base.report import Severity, format_size
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, file_rule, release_rule
from wheelgate._src.project.settings import IndexProfile

_LINUX = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PYPI_PLATFORMS = re.compile(
    "any|win32|win_(?:amd64|arm64|ia64)|linux_armv[67]l"
    rf"|(?:many|musl)linux_\d+_\d+_(?:{_LINUX}|riscv64)|manylinux_\d+_\d+_ppc64"
    f"|manylinux2014_(?:{_LINUX}|ppc64)|manylinux(?:1|2010)_(?:x86_64|i686)"
    r"|macosx_(?:10_\d+|(?:1[1-5]|26)_0)_(?:x86_64|arm64|universal2?|intel|i386|ppc(?:64)?|fat(?:3|64)?)"
    r"|ios_\d+_\d+_(?:arm64|x86_64)_iphone(?:os|simulator)"
    r"|android_\d+_(?:armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)
_PYPI_METADATA_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_LOGIN = re.compile(r"(?<=://)\S*(?=@)")  # greedy, as the URL may be malformed
_LONGEST_SUMMARY = 512
_LONGEST_URL_LABEL = 32


@file_rule(
    "metadata-invalid",
    Severity.ERROR,
    "The metadata breaks the standard, or PyPI's rules on a summary, address, URL, licence or "
    "Dynamic field.",
    "Correct the field in pyproject.toml, and build again.",
)
def validity(file: Wheel | Sdist) -> Iterator[Fault]:
    for cause in _faults(file.metadata_text, file.has_metadata_version("2.4")):
        yield Fault(_LOGIN.sub("***", cause), file.metadata_member)


@file_rule(
    "metadata-identity",
    Severity.ERROR,
    "The metadata's name or version is not the one in the file's name.",
    "Build the file again; renaming does not change its version.",
)
def identity(file: Wheel | Sdist) -> Iterator[Fault]:
    name, version = file.metadata.get("name", ""), file.metadata.get("version", "")
    stated = canonicalize_name(name), canonicalize_version(version)
    if name and version and stated != (file.name.project, canonicalize_version(file.name.version)):
        yield Fault(f"the metadata is that of {name} {version}", file.metadata_member)
    elif (
        name
        and version
        and isinstance(file, Sdist)
        and str(Version(version)) != str(file.name.version)
    ):
        cause = f"the metadata spells the version {version}, and PyPI wants the same in the name"
        yield Fault(cause, file.metadata_member)


@file_rule(
    "description",
    Severity.ERROR,
    "The description does not render. A warning if it or its content type is missing.",
    "Name the README in `readme` in pyproject.toml, and use no Sphinx-only markup in it.",
)
def description(file: Wheel | Sdist) -> Iterator[Fault]:
    text = file.metadata.get("description", "")
    content_type = file.metadata.get("description_content_type", "").lower()
    gap = None
    if text.strip() in ("", "UNKNOWN"):
        gap = "there is no description, so the project's page will be empty"
    elif not content_type.startswith(("text/plain", "text/markdown")):  # these always render
        if fault := _rst_fault(text.replace("\r\n", "\n")):
            cause = f"the description does not render as reStructuredText: {fault}"
            yield Fault(cause)
        elif not content_type:
            gap = "there is no Description-Content-Type, so PyPI assumes reStructuredText"
    if gap:
        yield Fault(gap, severity=Severity.WARNING)


@release_rule(
    "platform-tag",
    Severity.ERROR,
    "The index does not take a platform tag, such as linux_x86_64 or macosx_13_3_arm64.",
    "Run `auditwheel repair` on a Linux wheel, and target macOS N.0. For a private index, list "
    "the tag in `index.platform-tags`.",
)
def platform_tags(release: Release) -> Iterator[Fault]:
    allowed = release.settings.index.platform_tags
    for wheel in release.wheels:
        for platform in sorted({tag.platform for tag in wheel.name.tags}):
            if not _PYPI_PLATFORMS.fullmatch(platform) and not _matches(platform, allowed):
                yield Fault(f"PyPI refuses the tag {platform}", file=wheel.file)


@release_rule(
    "local-version",
    Severity.ERROR,
    "The version has a local part, such as +cpu.",
    "Build from a clean tag. For a private index, set `index.local-versions`.",
)
def local_version(release: Release) -> Iterator[Fault]:
    if release.version.local and not release.settings.index.local_versions:
        for file in release.files:
            yield Fault(f"PyPI refuses the version {release.version}", file=file.file)


@release_rule(
    "metadata-version",
    Severity.ERROR,
    "The index does not take this Metadata-Version.",
    "Have the backend write an older one, or list it in `index.metadata-versions`.",
)
def metadata_version(release: Release) -> Iterator[Fault]:
    allowed = (*_PYPI_METADATA_VERSIONS, *release.settings.index.metadata_versions)
    for file in release.files:
        if (version := file.metadata.get("metadata_version")) and version not in allowed:
            yield Fault(f"PyPI refuses Metadata-Version {version}", file=file.file)


@release_rule(
    "classifier",
    Severity.ERROR,
    "A classifier is unknown, deprecated or private.",
    "Correct or remove it. If the index takes it, list it in `index.classifiers`.",
)
def known_classifiers(release: Release) -> Iterator[Fault]:
    for file in release.files:
        for cause in _classifier_faults(file.metadata, release.settings.index):
            yield Fault(cause, file=file.file)


@release_rule(
    "direct-url",
    Severity.ERROR,
    "A dependency is given by URL.",
    "Depend on a released version. For a private index, set `index.direct-urls`.",
)
def direct_urls(release: Release) -> Iterator[Fault]:
    for file in () if release.settings.index.direct_urls else release.files:
        for requirement in [*file.requirements, *_other_requirements(file.metadata).values()]:
            if requirement and requirement.url:
                cause = f"PyPI refuses the dependency on {requirement.name} by URL"
                yield Fault(cause, file=file.file)


@release_rule(
    "stdlib-name",
    Severity.ERROR,
    "The project has the name of a standard library module, which PyPI refuses for a new project.",
    "Rename the project, or ignore this rule if it is on PyPI already.",
)
def stdlib_name(release: Release) -> Iterator[Fault]:
    taken = set(map(canonicalize_name, sys.stdlib_module_names))
    if not release.previous and release.project in taken:
        cause = f"{release.project} is a module of the standard library"
        yield Fault(cause, file=release.files[0].file)


@release_rule(
    "size",
    Severity.ERROR,
    "A file is over `max-size`, or the release is over `index.max-project-size`.",
    "Strip the binaries and leave out test data, or raise the limit if the index allows.",
)
def size(release: Release) -> Iterator[Fault]:
    max_size = release.settings.max_size
    for file in (each for each in release.files if each.size > max_size):
        largest = max(file.members, key=lambda member: member.size)
        yield Fault(
            f"it has {file.size:,} bytes, and max-size is {max_size:,}; its largest member is "
            f"{largest.name}, {format_size(largest.size)} unpacked",
            file=file.file,
        )
    total, limit = sum(each.size for each in release.files), release.settings.index.max_project_size
    if total > limit:
        yield Fault(
            f"the release has {format_size(total)}, and a project may have {format_size(limit)}"
        )


@lru_cache(maxsize=8)  # the files of a release mostly share their metadata
def _faults(text: bytes, knows_licence_files: bool) -> tuple[str, ...]:
    raw, unparsed = parse_email(text)
    faults = [f"the field {name} is unknown, repeated or not UTF-8" for name in unparsed]
    if not knows_licence_files:  # setuptools wrote the field before its time, and twine drops it
        raw.pop("license_files", None)
    try:
        Metadata.from_raw(raw)
    except ExceptionGroup as group:
        faults += sorted(str(error) for error in group.exceptions)
    return (*faults, *_pypi_faults(raw))


def _pypi_faults(raw: RawMetadata) -> Iterator[str]:
    if len(raw.get("summary", "")) > _LONGEST_SUMMARY:
        yield f"the summary is over {_LONGEST_SUMMARY} characters"
    if raw.get("license") and raw.get("license_expression"):
        yield "License and License-Expression may not both be given"
    for field in (raw.get("author_email"), raw.get("maintainer_email")):
        if (address := email.utils.parseaddr(field or "")[1]) and (
            fault := _address_fault(address)
        ):
            yield f"{address!r} is not an email address: {fault}"
    urls = raw.get("project_urls", {})
    for label in urls:
        if not 0 < len(label) <= _LONGEST_URL_LABEL:
            yield f"the Project-URL label {label!r} must have 1 to {_LONGEST_URL_LABEL} characters"
    for url in [*urls.values(), *filter(None, [raw.get("home_page"), raw.get("download_url")])]:
        if fault := _url_fault(url):
            yield f"the URL {url!r} {fault}"
    for text, requirement in _other_requirements(raw).items():
        if requirement is None:
            yield f"{text!r} in Provides-Dist or Obsoletes-Dist is not a requirement"


def _url_fault(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or " " in parts.netloc:
        return "is not a whole http or https URL"
    return "must have %5B and %5D for brackets" if {*"[]"} & {*parts.path, *parts.query} else None


def _other_requirements(raw: RawMetadata) -> dict[str, Requirement | None]:
    parsed: dict[str, Requirement | None] = {}
    for text in [*raw.get("provides_dist", []), *raw.get("obsoletes_dist", [])]:
        try:
            parsed[text] = Requirement(text)
        except InvalidRequirement:
            parsed[text] = None
    return parsed


def _classifier_faults(raw: RawMetadata, index: IndexProfile) -> Iterator[str]:
    for name in raw.get("classifiers", []):
        if name in classifiers or _matches(name, index.classifiers):
            continue
        if name in deprecated_classifiers:
            instead = " or ".join(deprecated_classifiers[name]) or "none"
            yield f"{name!r} is deprecated; use {instead}"
        else:
            nearest = difflib.get_close_matches(name, classifiers, n=1, cutoff=0.8)
            yield f"PyPI does not know {name!r}" + "".join(f"; is it {each!r}?" for each in nearest)


def _matches(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def _address_fault(address: str) -> str | None:
    import email_validator  # 60 ms

    try:
        email_validator.validate_email(address, check_deliverability=False)
    except email_validator.EmailNotValidError as error:
        return str(error)
    return None


@lru_cache(maxsize=8)
def _rst_fault(text: str) -> str | None:
    from readme_renderer import rst  # 150 ms

    messages = io.StringIO()
    try:
        rendered = rst.render(text, stream=messages)
    except RecursionError:
        return "it is nested too deeply"
    if rendered is not None:
        return None
    return messages.getvalue().strip().partition("\n")[0].replace("<string>:", "line ")
