"""Run one command: parse its arguments, show its progress, print its report or its error."""

import argparse
import io
import json
import os
import signal
import sys
import time
from importlib import import_module

from wheelgate import _errors
from wheelgate._cli import _github, _render
from wheelgate._cli._options import add_output_options
from wheelgate._process import mask
from wheelgate._progress import progress_to
from wheelgate._report import JSON_FORMAT, Report


def dispatch(name: str, summary: str, words: list[str]) -> int:
    command = import_module(f"wheelgate._cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"wheelgate {name}", description=f"{summary[0].upper()}{summary[1:]}."
    )
    command.configure(parser)
    add_output_options(parser)
    options = parser.parse_args(words, argparse.Namespace(json=False, quiet=False))

    if isinstance(sys.stdout, io.TextIOWrapper):  # a member's name may fit no console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that children are stopped too
    started = time.monotonic()

    def show_progress(message: str) -> None:
        seconds = time.monotonic() - started
        print(f"[{seconds:4.0f} s] {_render.printable(message)}", file=sys.stderr, flush=True)

    try:
        with progress_to(None if options.quiet else show_progress):
            report: Report = command.run(options)
        if options.json:
            print(json.dumps(report.to_json(), indent=2), flush=True)
        else:
            print(getattr(command, "render", _render.render)(report), flush=True)
        _github.announce(report)
    except BrokenPipeError:  # the reader, such as `head`, has left
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _errors.EXIT_UNABLE
    except (_errors.WheelgateError, OSError) as error:
        cause = mask(str(error))
        if options.json:
            print(json.dumps({"format": JSON_FORMAT, "ok": False, "stage": name, "error": cause}))
        print(f"wheelgate {name}: error: {_render.indented(cause)}", file=sys.stderr)
        return _errors.EXIT_UNABLE
    except KeyboardInterrupt:
        print(f"wheelgate {name}: interrupted", file=sys.stderr)
        return _errors.EXIT_INTERRUPTED
    return _errors.EXIT_GOOD if report.ok else _errors.EXIT_REFUSED
