"""TensorFlow's options for its files. Each field here asks for what tapeflow does anyway."""

from dataclasses import dataclass

from tapeflow._src.base.errors import error
from tapeflow._src.export import export


@export("train.CheckpointOptions")
@dataclass
class CheckpointOptions:
    """Files are read and written by this process, and are whole when the call returns."""

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    enable_async: bool = False


@export("saved_model.SaveOptions")
@dataclass
class SaveOptions:
    """This process writes the files, with the functions' custom gradients and source lines."""

    namespace_whitelist: list[str] | None = None
    save_debug_info: bool = False
    experimental_io_device: str | None = None
    experimental_custom_gradients: bool = True


@export("saved_model.LoadOptions")
@dataclass
class LoadOptions:
    """This process reads the files."""

    experimental_io_device: str | None = None


def check_options(options: object, kind: type) -> None:
    if options is not None and not isinstance(options, kind):
        raise error(TypeError, f"options must be {kind.__name__}, not {options!r:.80}")
