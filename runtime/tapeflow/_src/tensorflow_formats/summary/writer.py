"""Event files, and the settings of each thread that say whether and where summaries go."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tapeflow._native import Tensor
from tapeflow._src.base import retracing, scope
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import Tracer, current_tracer
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.export import export, namespace
from tapeflow._src.functions.function import Function
from tapeflow._src.io import gfile, schemes
from tapeflow._src.io.protobuf import encoded
from tapeflow._src.io.tfrecords import TFRecordWriter
from tapeflow._src.tracing.effects import CALLBACK, effect

namespace("summary", doc="Scalars, histograms, images, text and audio for TensorBoard.", lazy=True)
namespace("summary.experimental", doc="Names that TensorFlow keeps under `experimental`.")

_DEFAULT_FLUSH_MILLIS = 120_000
_serials = itertools.count()


class Setting(NamedTuple):
    value: Any
    tracer: weakref.ref[Tracer] | None = None

    @property
    def is_traced(self) -> bool:
        """Whether code that is still being traced made it. Then the graph has it built in."""
        tracer = None if self.tracer is None else self.tracer()
        return tracer is not None and tracer.is_open


class _Settings(threading.local):
    def __init__(self) -> None:
        self.made = {"writer": Setting(None), "step": Setting(None), "condition": Setting(True)}


settings = _Settings()


def _set(**values: object) -> None:
    if tracer := current_tracer():
        scope.current.traced_settings = object()
    maker = None if tracer is None else weakref.ref(tracer)
    settings.made.update({name: Setting(value, maker) for name, value in values.items()})


@contextlib.contextmanager
def _block(**values: object) -> Iterator[None]:
    made, outer = settings.made, scope.current.traced_settings
    before = {name: made[name] for name in values}
    _set(**values)
    try:
        yield
    finally:
        made.update(before)
        scope.current.traced_settings = outer


class _Writers:
    """While there is none, traces leave summaries out, so they cost nothing and can be saved."""

    def __init__(self) -> None:
        self.open: weakref.WeakSet[SummaryWriter] = weakref.WeakSet()
        self.were_missed = False

    def add(self, writer: SummaryWriter) -> None:
        self.open.add(writer)
        if self.were_missed:
            self.were_missed = False
            for function in [each for each in retracing.caches if isinstance(each, Function)]:
                for key in list(function._traces):
                    function._traces.forget(key)


writers = _Writers()


class _EventFiles:
    """A local file gets each event at once, and a forked child starts its own.

    An object store shows only whole files, so there each flush ends one.
    """

    def __init__(self, folder: str, suffix: str, flush_seconds: float) -> None:
        self._folder, self._suffix, self._flush_seconds = folder, suffix, flush_seconds
        self._is_local = schemes.split_scheme(folder)[0] in ("", "file")
        self._lock, self._process = ForkSafeLock(), os.getpid()
        gfile.makedirs(folder)
        self._file: TFRecordWriter | None = self._begun()

    def _begun(self) -> TFRecordWriter:
        self._process, self._since = os.getpid(), time.monotonic()
        stamp = f"{int(time.time())}.{socket.gethostname()}.{self._process}.{next(_serials):06}"
        path = schemes.join(self._folder, f"events.out.tfevents.{stamp}{self._suffix}")
        file = TFRecordWriter(path)
        file.write(encoded(1, time.time()) + encoded(3, "brain.Event:2"))
        file.flush()
        return file

    def write(self, step: int, content: bytes) -> None:
        with self._lock:
            if self._file is None or self._process != os.getpid():
                self._file = self._begun()
            self._file.write(encoded(1, time.time()) + encoded(2, step) + content)
            self._file.flush()
            if time.monotonic() - self._since > self._flush_seconds:
                self.flush()

    def flush(self) -> None:
        if not self._is_local:
            self.close()

    def close(self) -> None:
        with self._lock:
            file, self._file = self._file, None
            if file is not None and self._process == os.getpid():
                file.close()


@export("summary.SummaryWriter")
class SummaryWriter:
    """Where summaries go. Make one with `create_file_writer`."""

    def __init__(self, files: _EventFiles | None = None) -> None:
        self._files, self._is_closed = files, False
        if files is not None:
            weakref.finalize(self, files.close)
            writers.add(self)

    @contextlib.contextmanager
    def as_default(self, step: IntLike | None = None) -> Iterator[SummaryWriter]:
        """A `with` block whose summaries go here, by default at `step`, which may be a variable."""
        self._require_open()
        with _block(writer=self, **({} if step is None else {"step": step})):
            yield self

    def set_as_default(self, step: IntLike | None = None) -> None:
        """Like `as_default`, for the rest of this thread."""
        self._require_open()
        _set(writer=self, **({} if step is None else {"step": step}))

    def init(self) -> None:
        """Does nothing, as a writer is ready once it is made."""

    def flush(self) -> None:
        """Make all that was written visible. On a local disk, it is so already."""

        def flush_files(_: list[Tensor]) -> list[Tensor]:
            if self._files is not None:
                self._files.flush()
            return []

        effect(CALLBACK, [], flush_files)

    def close(self) -> None:
        """Finish the file."""
        self._is_closed = True
        writers.open.discard(self)
        if self._files is not None:
            self._files.close()

    def _require_open(self) -> None:
        if self._is_closed:
            raise error(RuntimeError, "the summary writer is closed; make another")


@export("summary.create_file_writer")
def create_file_writer(
    logdir: Any,
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
    experimental_trackable: bool = False,
) -> SummaryWriter:
    """A writer to a new file in `logdir`. `flush_millis` matters only to an object store."""
    if logdir is None:
        raise error(ValueError, "logdir must be a directory, not None")
    folder = os.fsdecode(logdir.numpy() if isinstance(logdir, Tensor) else logdir)
    seconds = (_DEFAULT_FLUSH_MILLIS if flush_millis is None else flush_millis) / 1000
    suffix = ".v2" if filename_suffix is None else filename_suffix
    return SummaryWriter(_EventFiles(folder, suffix, seconds))


@export("summary.create_noop_writer")
def create_noop_writer() -> SummaryWriter:
    """A writer that writes nothing."""
    return SummaryWriter()


@export("summary.flush")
def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    """Flush a writer, or the default one."""
    if (chosen := writer or settings.made["writer"].value) is not None:
        chosen.flush()


@export("summary.record_if")
def record_if(
    condition: TensorLike | Callable[[], TensorLike],
) -> contextlib.AbstractContextManager[None]:
    """A `with` block whose summaries are written only if a bool, or a function's result, holds."""
    return _block(condition=condition)


@export("summary.experimental.set_step")
def set_step(step: IntLike | None) -> None:
    """Set this thread's step for summaries that give none. It may be a variable."""
    _set(step=step)


@export("summary.experimental.get_step")
def get_step() -> Any:
    """What `set_step` or `as_default` has set, or None."""
    return settings.made["step"].value
