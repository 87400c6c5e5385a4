"""A Ray node on this machine that only this machine can reach."""

import os
import subprocess
import sys
import tempfile

from tapeflow._src.base.errors import UnavailableError, error

_SETTINGS = {
    # Despite its name, this is what makes Ray use loopback on any system. Otherwise it finds an
    # address by pointing a socket at an outside host, and listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Nothing reads these without a dashboard.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    # Ray would start an idle process for each CPU.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
_LOG_LINES_SHOWN = 10


class LoopbackNode:
    """Runs in a process of its own, so that Ray's settings and signal handlers stay out of ours."""

    def __init__(self, *, join: str | None = None) -> None:
        """With `join`, it becomes one more node of that cluster."""
        command = [sys.executable, "-m", f"{__package__}.node"]
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            self._process = subprocess.Popen(
                [*command, f"--join={join}"] if join else command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={**os.environ, **_SETTINGS, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
            assert self._process.stdout is not None
            try:
                self.address: str = self._process.stdout.readline().strip()
            except KeyboardInterrupt:
                self.stop()
                raise
            if not self.address:
                self.stop()
                log.seek(0)
                reason = "".join(log.readlines()[-_LOG_LINES_SHOWN:])
                raise error(UnavailableError, f"Ray did not start:\n{reason}")

    def stop(self) -> None:
        """End its processes and delete its files."""
        if self._process.returncode is None:
            self._process.communicate("\n")
