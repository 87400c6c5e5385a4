import sys


def answer() -> int:
    # mypyc compiles only the branch of the platform that it believes in.
    if sys.platform == "win32":
        return 42
    else:  # noqa: RET505
        return 6 * 7
