"""What programs ask about GPUs before they start. Each answers as TensorFlow does with none."""

from collections.abc import Sequence
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.devices.listing import PhysicalDevice, list_physical_devices, require_cpu
from tapeflow._src.export import export

_settings = {"jit": False, "tensor_float_32": True, "determinism": False, "placement": False}


@export("config.get_visible_devices", "config.experimental.get_visible_devices")
def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The same as `list_physical_devices`, as the CPU cannot be hidden."""
    return list_physical_devices(device_type)


@export("config.set_visible_devices", "config.experimental.set_visible_devices")
def set_visible_devices(
    devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None
) -> None:
    """Hides nothing: there is no GPU to hide, and the CPU stays."""
    for each in [devices] if isinstance(devices, PhysicalDevice) else devices:
        require_cpu(each)


@export("config.experimental.set_memory_growth")
def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Raises ValueError, as it is for GPUs. The CPU's memory always grows as needed."""
    require_cpu(device)
    raise error(ValueError, "only a GPU has this setting; go over list_physical_devices('GPU')")


@export("config.experimental.get_memory_growth")
def get_memory_growth(device: PhysicalDevice) -> None:
    """None, for the CPU."""
    require_cpu(device)


@export("config.experimental.get_device_details")
def get_device_details(device: PhysicalDevice) -> dict[str, Any]:
    """Nothing, for the CPU."""
    require_cpu(device)
    return {}


@export("test.is_gpu_available")
def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """False."""
    return False


@export("test.gpu_device_name")
def gpu_device_name() -> str:
    """The empty string."""
    return ""


@export(
    "test.is_built_with_gpu_support",
    "test.is_built_with_cuda",
    "test.is_built_with_rocm",
    "test.is_built_with_xla",
)
def is_built_with_gpu_support() -> bool:
    """False."""
    return False


@export("config.optimizer.set_jit")
def set_jit(enabled: bool | str) -> None:
    """Only noted: every graph is optimized and fused."""
    _settings["jit"] = enabled in (True, "autoclustering")


@export("config.optimizer.get_jit")
def get_jit() -> str:
    """After `set_jit(True)` it is "autoclustering", and otherwise empty."""
    return "autoclustering" if _settings["jit"] else ""


@export("config.experimental.enable_tensor_float_32_execution")
def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Only noted: a CPU computes in whole float32."""
    _settings["tensor_float_32"] = bool(enabled)


@export("config.experimental.tensor_float_32_execution_enabled")
def tensor_float_32_execution_enabled() -> bool:
    """What was set. It starts as True."""
    return _settings["tensor_float_32"]


@export("config.experimental.enable_op_determinism")
def enable_op_determinism() -> None:
    """Only noted: ops always give the same results, whatever the number of threads."""
    _settings["determinism"] = True


def disable_op_determinism() -> None:
    _settings["determinism"] = False


def is_op_determinism_enabled() -> bool:
    return _settings["determinism"]


@export("debugging.set_log_device_placement")
def set_log_device_placement(enabled: bool) -> None:
    """Only noted: an op runs in its `tf.device` block, and its result's `device` says where."""
    _settings["placement"] = bool(enabled)


@export("debugging.get_log_device_placement")
def get_log_device_placement() -> bool:
    """What was set."""
    return _settings["placement"]


@export("debugging.disable_traceback_filtering")
def disable_traceback_filtering() -> None:
    """Does nothing: tapeflow hides no frames."""
