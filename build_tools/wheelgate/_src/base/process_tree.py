"""Stop a child together with all that it has started."""

import os
import signal
import sys
from contextlib import suppress

if sys.platform == "win32":
    import ctypes

    CREATION_FLAGS = 0x4  # suspended, so that it starts nothing before it is in its job
    _ACCESS = 0x0901  # to end it, to put it into a job, and to resume it
    _kernel, _system = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p

    class ProcessTree:
        """A job object, which the children of its members join."""

        def __init__(self, pid: int) -> None:
            self._job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
            process = ctypes.c_void_p(_kernel.OpenProcess(_ACCESS, False, pid))
            _kernel.AssignProcessToJobObject(self._job, process)
            _system.NtResumeProcess(process)
            _kernel.CloseHandle(process)

        def stop(self) -> None:
            _kernel.TerminateJobObject(self._job, 1)

        def __del__(self) -> None:
            _kernel.CloseHandle(self._job)

else:
    CREATION_FLAGS = 0

    class ProcessTree:
        """The process group of a child that leads a session of its own."""

        def __init__(self, pid: int) -> None:
            self._pid = pid

        def stop(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)
