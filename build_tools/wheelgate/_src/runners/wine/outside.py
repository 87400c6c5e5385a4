"""Runs on Linux, to start wine with a cap on its memory and with pipes. Standard library only.

wine grants any amount of memory, and its programs cannot write to an inherited regular file.
"""

import os
import resource
import select
import subprocess
import sys

_LEAST_BYTES = 4 * 2**30
_POLL_SECONDS = 0.1


def cap_memory() -> None:
    """At a quarter of the machine's, unless there is a cap already."""
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap == resource.RLIM_INFINITY:
        cap = max(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4, _LEAST_BYTES)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))  # wine raises a soft limit to the hard one


def main() -> int:
    cap_memory()
    child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout
    assert child.stderr
    copies = {child.stdout.fileno(): sys.stdout.buffer, child.stderr.fileno(): sys.stderr.buffer}
    while True:  # not until the pipes close, as what it leaves running holds them too
        has_ended = child.poll() is not None
        ready = select.select(copies, [], [], 0 if has_ended else _POLL_SECONDS)[0]
        for pipe in ready:
            if chunk := os.read(pipe, 2**20):
                copies[pipe].write(chunk)
                copies[pipe].flush()
            else:
                del copies[pipe]
        if has_ended:
            return child.returncode


if __name__ == "__main__":
    sys.exit(main())
