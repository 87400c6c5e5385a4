"""The command line. It imports next to nothing until a command is chosen.

A command's module has `configure(parser)`, which adds its arguments, and `run(options)`, which
returns a Report. It may also have `render(report, verbose=)`, in place of the usual text.
"""

import argparse
import gc
import sys

_COMMANDS = {
    "release": "run every stage, from the source to the index",
    "plan": "tell what a release would do, before anything is built",
    "build": "build the sdist, then wheels from it",
    "collect": "gather folders and CI artifacts into one release",
    "check": "judge a release without running any of its code",
    "smoke": "install each file into a fresh environment and run it",
    "publish": "upload a checked release, or rehearse that on loopback",
    "notes": "print release notes, from the changelog and the API's changes",
    "api": "generate and guard a package's public namespaces",
    "init": "write a release workflow and settings for a project",
    "clean": "remove logs and scratch files",
    "rules": "list the rules that findings name",
}


def main(arguments: list[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if arguments is None:  # The process is ours, and most of its objects are syntax trees.
        gc.set_threshold(100_000)
    words = sys.argv[1:] if arguments is None else arguments
    if words and words[0] in _COMMANDS:
        from wheelgate._src.cli.dispatch import dispatch

        return dispatch(words[0], _COMMANDS[words[0]], words[1:])

    listing = "\n".join(f"  {name:9} {summary}" for name, summary in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="wheelgate",
        usage="wheelgate COMMAND [ARGUMENTS]",
        description=f"Build, judge and publish a release of wheels.\n\ncommands:\n{listing}",
        epilog="Exit codes: 0 good (warnings allowed), 1 refused, 2 wrong usage or could not "
        "check.\n`wheelgate COMMAND --help` describes a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument("command", nargs="?", choices=_COMMANDS, help=argparse.SUPPRESS)
    if not parser.parse_args(words[:1]).version:
        parser.error(f"name a command: {', '.join(_COMMANDS)}")

    from importlib.metadata import version

    print(f"wheelgate {version('wheelgate')}")
    return 0
