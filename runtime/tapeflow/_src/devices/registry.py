"""Which devices exist, and which one a name means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tapeflow._src.devices.base import Device
from tapeflow._src.devices.local import HOST, local_device
from tapeflow._src.devices.names import LOCAL_JOB, PARALLEL_KIND, WORKER_JOB, Spec, parse
from tapeflow._src.devices.settings import get_soft_device_placement
from tapeflow._src.errors import InvalidArgumentError, error
from tapeflow._src.export import export, namespace

if TYPE_CHECKING:
    from tapeflow._src.devices.remote.connection import Connection

namespace("config.experimental", doc="The device policy and asynchronous execution.", lazy=True)

MAX_LOCAL_DEVICES = 1024


@export("config.PhysicalDevice")
class PhysicalDevice(NamedTuple):
    """Hardware of this machine."""

    name: str
    device_type: str


@export("config.LogicalDevice")
class LogicalDevice(NamedTuple):
    """A place where ops run. `tf.device` takes it, or its name."""

    name: str
    device_type: str


@export("config.LogicalDeviceConfiguration")
class LogicalDeviceConfiguration(NamedTuple):
    """One logical device. The fields are for GPUs, so each must be None."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_configuration: list[LogicalDeviceConfiguration] | None = None

# The parallel devices, by their components. Equal components give the very same device.
parallel_devices: dict[tuple[Device, ...], Device] = {}
connection: Connection | None = None


@export("config.list_physical_devices", "config.experimental.list_physical_devices")
def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The one CPU, which stands for all cores. There are no devices of other types."""
    return [_CPU] if device_type in (None, "CPU") else []


@export("config.list_logical_devices", "config.experimental.list_logical_devices")
def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The CPUs of this process, and then the living workers of the connected cluster."""
    if device_type not in (None, "CPU"):
        return []
    names = [f"/device:CPU:{each.spec.number}" for each in local_devices()]
    return [LogicalDevice(name, "CPU") for name in (*names, *(each.name for each in workers()))]


@export("config.set_logical_device_configuration")
def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Present the CPU as several devices, CPU:0, CPU:1 and so on. It may be called at any time."""
    global _configuration
    _require_cpu(device)
    wanted = list(logical_devices)
    if not 1 <= len(wanted) <= MAX_LOCAL_DEVICES:
        raise error(
            ValueError, f"there may be 1 to {MAX_LOCAL_DEVICES} logical devices, not {len(wanted)}"
        )
    if any(each != LogicalDeviceConfiguration() for each in wanted):
        raise error(ValueError, "a CPU takes only LogicalDeviceConfiguration(), with no arguments")
    _configuration = wanted


@export("config.get_logical_device_configuration")
def get_logical_device_configuration(
    device: PhysicalDevice,
) -> list[LogicalDeviceConfiguration] | None:
    """The configuration that was set, or None."""
    _require_cpu(device)
    return None if _configuration is None else list(_configuration)


def _require_cpu(device: PhysicalDevice) -> None:
    if device != _CPU:
        raise error(ValueError, f"{device!r} is not one of tf.config.list_physical_devices()")


def local_devices() -> list[Device]:
    return [local_device(number) for number in range(len(_configuration or [HOST]))]


def workers() -> Sequence[Device]:
    return connection.workers() if connection else ()


def spec_of(device: object) -> Spec:
    """Reads a name, or the name of a LogicalDevice or a ParallelDevice."""
    name = getattr(device, "name", device)
    if not isinstance(name, str):
        raise error(ValueError, f"expected the name of a device, such as 'CPU:1', not {device!r}")
    return parse(name)


def resolve_all(specs: Sequence[Spec] | None, outer: Device | None) -> Device | None:
    """The device of these nested `tf.device` blocks, inside a block of the device `outer`."""
    for spec in specs or ():
        if outer is None:
            outer = find(spec)
        # On a parallel device, a name such as "CPU:0" means each replica's own CPU.
        elif spec.job is not None or outer.spec.kind != PARALLEL_KIND:
            outer = find(spec.within(outer.spec))
    return outer


def find(spec: Spec, *, may_be_soft: bool = True) -> Device:
    """The first device that matches. A spec with no job means this process."""
    is_local = spec.job in (None, LOCAL_JOB)
    is_soft = may_be_soft and get_soft_device_placement()
    for wanted in (spec, spec._replace(kind=None, number=None))[: 1 + is_soft]:
        if is_local:
            candidates = (*local_devices(), *parallel_devices.values())
            found = next((each for each in candidates if wanted.matches(each.spec)), None)
        else:
            found = connection.find(wanted) if connection else None
        if found:
            return found
    known = ", ".join(each.name for each in list_logical_devices())
    if spec.job == WORKER_JOB and connection is None:
        known += "; tf.config.experimental_connect_to_cluster starts workers"
    elif is_local and spec.kind == "CPU":
        known += "; tf.config.set_logical_device_configuration adds CPUs"
    raise error(InvalidArgumentError, f"{spec} is an unknown device. There are: {known}")
