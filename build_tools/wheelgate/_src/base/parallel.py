"""Work on several files at once. Threads suffice: zlib, hashlib and children release the GIL."""

import os
import sysconfig
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from wheelgate._src.base.process import stop_children

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_PAUSE = 0.05
_MOST_THREADS = 4  # bounds the memory, and the disk that environments take


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """The results in the order of the items. Progress reaches the caller's listener."""
    sysconfig.get_config_vars()  # in Python 3.11, a second thread can see its cache half filled
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            while wait([each for each in futures if each.running()], _PAUSE).not_done:
                stop_children()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
