"""Where the files for building plugins are."""

from pathlib import Path

from tapeflow._native import __file__ as _extension
from tapeflow._src.export import export, namespace

namespace("sysconfig", doc="What a compiler needs to build a plugin.", lazy=True)


@export("sysconfig.get_include")
def get_include() -> str:
    """The folder that holds `tapeflow/optimizer.h`."""
    return str(Path(_extension).with_name("include"))


@export("sysconfig.get_compile_flags")
def get_compile_flags() -> list[str]:
    """The compiler's flags for a plugin."""
    return [f"-I{get_include()}"]


@export("sysconfig.get_link_flags")
def get_link_flags() -> list[str]:
    """The linker's flags for a plugin: none, as it links against nothing of tapeflow's."""
    return []


@export("sysconfig.get_build_info")
def get_build_info() -> dict[str, bool]:
    """That it was built for no GPU."""
    return dict.fromkeys(("is_cuda_build", "is_rocm_build", "is_tensorrt_build"), False)
