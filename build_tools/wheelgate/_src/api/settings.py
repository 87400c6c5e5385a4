"""`[tool.wheelgate.api]`, as typed values."""

from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.project.settings import Settings, as_text, as_texts, parse_table

_USUAL_SNAPSHOT = "api-snapshot.txt"


@dataclass(frozen=True, kw_only=True)
class ApiSettings:
    """Absolute paths. A project has a snapshot if it names one or the usual file exists."""

    packages: tuple[Path, ...] = ()
    snapshot: Path
    has_snapshot: bool
    reference: Path | None = None


def api_settings(settings: Settings) -> ApiSettings:
    def as_path(value: object) -> Path:
        if not as_text(value).strip():
            raise ValueError("expected a path, not an empty string")
        return settings.project / as_text(value).replace("\\", "/")

    def as_paths(value: object) -> tuple[Path, ...]:
        return tuple(map(as_path, as_texts(value)))

    parsers = {"packages": as_paths, "snapshot": as_path, "reference": as_path}
    values = parse_table(dict(settings.api), "tool.wheelgate.api", parsers)
    named = "snapshot" in values
    snapshot = values.setdefault("snapshot", settings.project / _USUAL_SNAPSHOT)
    return ApiSettings(has_snapshot=named or snapshot.exists(), **values)
