"""`python -m wheelgate`, and the `wheelgate` script."""

import sys

from wheelgate._src.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
