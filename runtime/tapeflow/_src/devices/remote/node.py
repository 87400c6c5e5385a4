"""The process that runs a Ray node on loopback. `embedded.py` starts it.

It prints the cluster's address, and stops the node at the first line of its standard input, or at
the end of it, which comes however the process that started it ends.
"""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import suppress
from typing import Any

from ray._common.utils import get_default_system_temp_dir
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node, psutil  # type: ignore[attr-defined]  # Ray ships its own.
from ray._private.parameter import RayParams

# Ray keeps sockets in its folder, and their paths may have about 100 bytes.
_LONGEST_PARENT = 20


class _NodeWithoutDashboard(Node):
    """Ray starts the dashboard's process even when the dashboard is off.

    With usage reports off too, that process still asks three cloud metadata addresses where it is.
    """

    def start_api_server(self, **options: Any) -> None:
        pass


def _stop(node: Node) -> None:
    """Ray's own clean-up leaves the raylet's agents running for another minute."""
    descendants = psutil.Process().children(recursive=True)
    node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--join", help="the address of the head node, if this is not it")
    options = parser.parse_args()
    if not hasattr(Node, "start_api_server"):
        sys.exit("this version of Ray cannot be kept from starting its dashboard")

    # Ctrl-C in a notebook or a shell is meant for the client's code, and must spare its cluster.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    ensure_token_if_auth_enabled()
    parent = get_default_system_temp_dir()  # type: ignore[no-untyped-call]
    if os.name == "posix" and len(os.fsencode(parent)) > _LONGEST_PARENT:
        parent = "/tmp"
    with tempfile.TemporaryDirectory(prefix="tf", dir=parent, ignore_cleanup_errors=True) as folder:
        parameters = RayParams(
            gcs_address=options.join,
            temp_dir=folder,
            num_gpus=0,
            resources={"TPU": 0},  # Ray asks a metadata address about any TPU that it finds.
            include_dashboard=False,
            include_log_monitor=False,  # type: ignore[arg-type]
            no_monitor=True,
            min_worker_port=0,
            max_worker_port=0,
        )
        node = _NodeWithoutDashboard(parameters, head=not options.join, shutdown_at_exit=False)
        try:
            print(node.gcs_address, file=report, flush=True)
            sys.stdin.readline()
        finally:
            _stop(node)


if __name__ == "__main__":
    main()
