"""`python -m tapeflow`."""

import sys

from tapeflow._src.command_line import main

if __name__ == "__main__":
    sys.exit(main())
