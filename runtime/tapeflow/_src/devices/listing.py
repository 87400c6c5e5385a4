"""Which devices exist. It loads with tf.config, so it imports none of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tapeflow._src.base.errors import error
from tapeflow._src.export import export, namespace

if TYPE_CHECKING:
    from tapeflow._src.devices.base import Device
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


@export("config.LogicalDeviceConfiguration", "config.experimental.VirtualDeviceConfiguration")
class LogicalDeviceConfiguration(NamedTuple):
    """One logical device. The fields are for GPUs, so each must be None."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_configuration: list[LogicalDeviceConfiguration] | None = None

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
    names = [f"/device:CPU:{number}" for number in range(local_count())]
    return [LogicalDevice(name, "CPU") for name in (*names, *(each.name for each in workers()))]


@export(
    "config.set_logical_device_configuration",
    "config.experimental.set_virtual_device_configuration",
)
def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Present the CPU as several devices, CPU:0, CPU:1 and so on. It may be called at any time."""
    global _configuration
    require_cpu(device)
    wanted = list(logical_devices)
    if not 1 <= len(wanted) <= MAX_LOCAL_DEVICES:
        raise error(
            ValueError, f"there may be 1 to {MAX_LOCAL_DEVICES} logical devices, not {len(wanted)}"
        )
    if any(each != LogicalDeviceConfiguration() for each in wanted):
        raise error(ValueError, "a CPU takes only LogicalDeviceConfiguration(), with no arguments")
    _configuration = wanted


@export(
    "config.get_logical_device_configuration",
    "config.experimental.get_virtual_device_configuration",
)
def get_logical_device_configuration(
    device: PhysicalDevice,
) -> list[LogicalDeviceConfiguration] | None:
    """The configuration that was set, or None."""
    require_cpu(device)
    return None if _configuration is None else list(_configuration)


def require_cpu(device: PhysicalDevice) -> None:
    if device != _CPU:
        raise error(ValueError, f"{device!r} is not one of tf.config.list_physical_devices()")


def local_count() -> int:
    return 1 if _configuration is None else len(_configuration)


def workers() -> Sequence[Device]:
    return connection.workers() if connection else ()
