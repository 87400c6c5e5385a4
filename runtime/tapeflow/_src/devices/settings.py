"""The settings of tf.config that say how devices behave."""

from _thread import _local  # `threading` is slow to import.

from tapeflow._src.base.errors import error
from tapeflow._src.export import export

_POLICIES = ("silent", "silent_for_int32", "warn", "explicit")


class _PerThread(_local):
    policy = "silent"
    is_synchronous = True


per_thread = _PerThread()
_is_placement_soft = True


@export("config.experimental.set_device_policy")
def set_device_policy(device_policy: str | None) -> None:
    """Say what this thread's ops do with an input that is on another device.

    "silent" or None copies it, "warn" also warns, "explicit" raises InvalidArgumentError, and
    "silent_for_int32" raises unless it is int32. `tf.identity` and traced functions always copy.
    """
    if device_policy is not None and device_policy not in _POLICIES:
        raise error(
            ValueError, f"the policy must be one of {', '.join(_POLICIES)}, not {device_policy!r}"
        )
    per_thread.policy = device_policy or "silent"


@export("config.experimental.get_device_policy")
def get_device_policy() -> str:
    """This thread's device policy."""
    return per_thread.policy


@export("config.experimental.set_synchronous_execution")
def set_synchronous_execution(enable: bool | None) -> None:
    """Say whether this thread's ops wait for their workers, as they do by default and with None.

    If not, an op returns once it is sent, and its error is raised by the next read from its worker.
    """
    per_thread.is_synchronous = enable is None or bool(enable)


@export("config.experimental.get_synchronous_execution")
def get_synchronous_execution() -> bool:
    """Whether this thread's ops wait for their workers."""
    return per_thread.is_synchronous


@export("config.set_soft_device_placement")
def set_soft_device_placement(enabled: bool) -> None:
    """Say whether a device that a task lacks, such as "GPU:0", stands for its first CPU."""
    global _is_placement_soft
    _is_placement_soft = bool(enabled)


@export("config.get_soft_device_placement")
def get_soft_device_placement() -> bool:
    """Whether a device that a task lacks stands for its first CPU, as it does by default."""
    return _is_placement_soft
