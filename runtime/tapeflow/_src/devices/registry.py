"""Which device a name means."""

from collections.abc import Iterable

from tapeflow._src.base.errors import InvalidArgumentError, error
from tapeflow._src.devices import listing
from tapeflow._src.devices.base import Device
from tapeflow._src.devices.local import local_device
from tapeflow._src.devices.names import LOCAL_JOB, PARALLEL_KIND, WORKER_JOB, Spec
from tapeflow._src.devices.settings import get_soft_device_placement

# By their components. Equal components give the very same device.
parallel_devices: dict[tuple[Device, ...], Device] = {}


def local_devices() -> list[Device]:
    return [*map(local_device, range(listing.local_count()))]


def resolve_all(specs: Iterable[Spec] | None, outer: Device | None) -> Device | None:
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
    connection = listing.connection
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
    known = ", ".join(each.name for each in listing.list_logical_devices())
    if spec.job == WORKER_JOB and connection is None:
        known += "; tf.config.experimental_connect_to_cluster starts workers"
    elif is_local and spec.kind == "CPU":
        known += "; tf.config.set_logical_device_configuration adds CPUs"
    raise error(InvalidArgumentError, f"{spec} is an unknown device. There are: {known}")
