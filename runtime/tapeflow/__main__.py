"""`python -m tapeflow` describes the installation and tests it."""

import sys

from tapeflow._src import self_test

if __name__ == "__main__":
    sys.exit(self_test.main())
