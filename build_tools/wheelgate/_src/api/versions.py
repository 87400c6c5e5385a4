"""Which versions tell users to expect a break, by the scheme that a project's numbers follow."""

from datetime import date

from packaging.version import Version

from wheelgate._src.base.report import Severity


def verdict_on_break(old: Version, new: Version) -> tuple[Severity, str]:
    """The severity of a break between these releases, and its fix."""
    if announces_break(old, new):
        return Severity.NOTE, f"{new} announces a break. Mention it in the release notes."
    fix = f"{new} does not announce a break. Restore it, or release this as {next_breaking(old)}."
    return Severity.ERROR, fix


def announces_break(old: Version, new: Version) -> bool:
    """A pre-release promises nothing to the later ones of its version."""
    if old.is_prerelease and new > old and Version(new.base_version) == Version(old.base_version):
        return True
    length = _promising_parts(old)
    return (new.epoch, _parts(new, length)) > (old.epoch, _parts(old, length))


def next_breaking(old: Version) -> Version:
    """The least version that announces a break; for a calendar version, one for today."""
    *kept, last = _parts(old, _promising_parts(old))
    parts = [*kept, last + 1]
    if _is_calendar(old):
        year = date.today().year
        parts = max(parts, [year if old.major > 99 else year % 100, min(old.minor, 1)])
    return _padded(parts, old)


def least_version(old: Version, *, breaks: bool, adds: bool) -> Version:
    """Additions raise the second number only where the first alone carries the promise."""
    if old.is_prerelease:
        return Version(old.base_version)
    if breaks:
        return next_breaking(old)
    is_minor = adds and _promising_parts(old) == 1 and old.major
    *kept, last = _parts(old, 2 if is_minor else max(3, len(old.release)))
    return _padded([*kept, last + 1], old)


def _padded(parts: list[int], like: Version) -> Version:
    zeros = [0] * (len(like.release) - len(parts))
    return Version(f"{like.epoch}!{'.'.join(map(str, parts + zeros))}")


def _promising_parts(version: Version) -> int:
    """How many leading numbers stay while nothing breaks: up to the first that is not 0."""
    if _is_calendar(version):
        return 2
    return next(
        (place for place, part in enumerate(version.release, 1) if part), len(version.release)
    )


def _is_calendar(version: Version) -> bool:
    """Two digits are a year only if it is this one or the last."""
    return version.major >= 2000 or date.today().year % 100 - version.major in (0, 1)


def _parts(version: Version, length: int) -> list[int]:
    return [*version.release, *[0] * length][:length]
