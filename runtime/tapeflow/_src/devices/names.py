"""Device names, such as `/job:worker/replica:0/task:1/device:CPU:0`, and parts of them."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from tapeflow._src.base.errors import error
from tapeflow._src.export import export

LOCAL_JOB = "localhost"
WORKER_JOB = "worker"
PARALLEL_KIND = "CUSTOM"

_PART = (
    r"(?a)job:(?P<job>\w+)|replica:(?P<replica>\d{1,9})|task:(?P<task>\d{1,9})"
    r"|(?:device:|(?=(?i:[cgt]pu)\b))(?P<kind>[A-Za-z_]+)(?::(?:(?P<index>\d{1,9})|\*))?"
)


class Spec(NamedTuple):
    """None matches anything."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    kind: str | None = None
    number: int | None = None

    def within(self, outer: Spec) -> Spec:
        """What this leaves open comes from `outer`, unless this names another job."""
        if self.job is not None and outer.job not in (None, self.job):
            return self
        return outer._replace(**{key: x for key, x in self._asdict().items() if x is not None})

    def matches(self, whole: Spec) -> bool:
        return all(a in (None, b) for a, b in zip(self, whole, strict=True))

    def __str__(self) -> str:
        fields = zip(("job", "replica", "task"), self, strict=False)
        text = "".join(f"/{field}:{value}" for field, value in fields if value is not None)
        number = "*" if self.number is None else self.number
        return f"{text}/device:{self.kind}:{number}" if self.kind else text


@functools.lru_cache(maxsize=256)
def parse(name: str) -> Spec:
    found: dict[str, str] = {}
    for part in filter(None, name.strip().split("/")):
        match = re.fullmatch(_PART, part)
        fields = {key: text for key, text in match.groupdict().items() if text} if match else {}
        if not fields or fields.keys() & found.keys():
            raise error(
                ValueError,
                f"cannot read {part!r:.40} in the device name {name!r:.80}; "
                "names look like 'CPU:1' or '/job:worker/task:0'",
            )
        found |= fields
    replica, task, number = (
        int(found[key]) if key in found else None for key in ("replica", "task", "index")
    )
    return Spec(found.get("job"), replica, task, found.get("kind", "").upper() or None, number)


@export("DeviceSpec")
class DeviceSpec(NamedTuple):
    """The parts of a device's name, any of which may be left open. `tf.device` takes it."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """Reads a name such as "/job:worker/device:CPU:0"."""
        return cls(*parse(spec))

    def to_string(self) -> str:
        """The name."""
        return str(Spec(*self))

    def replace(self, **parts: Any) -> DeviceSpec:
        """A copy with these parts changed."""
        return self._replace(**parts)


def local_spec(number: int, kind: str = "CPU") -> Spec:
    return Spec(LOCAL_JOB, 0, 0, kind, number)


def worker_spec(task: int) -> Spec:
    return Spec(WORKER_JOB, 0, task, "CPU", 0)


def spec_of(device: object) -> Spec:
    """Reads a name, or the name of a LogicalDevice or a ParallelDevice."""
    if isinstance(device, DeviceSpec):
        return parse(device.to_string())
    name = getattr(device, "name", device)
    if not isinstance(name, str):
        raise error(ValueError, f"expected the name of a device, such as 'CPU:1', not {device!r}")
    return parse(name)
