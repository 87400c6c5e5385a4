"""Run one command: parse its arguments, show its progress, print its report or its error."""

import argparse
import io
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module

from wheelgate._src.base import errors
from wheelgate._src.base.progress import output_to, progress_to
from wheelgate._src.base.report import JSON_FORMAT, Report
from wheelgate._src.base.secrets import mask
from wheelgate._src.cli import github, text
from wheelgate._src.cli.options import add_output_options


def dispatch(name: str, summary: str, words: list[str]) -> int:
    command = import_module(f"wheelgate._src.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"wheelgate {name}", description=f"{summary[0].upper()}{summary[1:]}."
    )
    command.configure(parser)
    add_output_options(parser)
    options = parser.parse_args(words, argparse.Namespace(json=False, quiet=False, verbose=False))

    if isinstance(sys.stdout, io.TextIOWrapper):  # a member's name may fit no console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    _stop_as_if_interrupted()
    started = time.monotonic()

    def show_progress(message: str) -> None:
        seconds = time.monotonic() - started
        print(f"[{seconds:4.0f} s] {text.printable(message)}", file=sys.stderr, flush=True)

    try:
        with (
            progress_to(None if options.quiet else show_progress),
            output_to(_show_output if options.verbose else None),
        ):
            report: Report = command.run(options)
        if options.json:
            print(text.render_json(report.to_json()), flush=True)
        else:
            print(
                getattr(command, "render", text.render)(report, verbose=options.verbose), flush=True
            )
        github.announce(report)
    except BrokenPipeError:  # the reader, such as `head`, has left
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return errors.EXIT_UNABLE
    except (errors.WheelgateError, OSError, MemoryError) as error:
        cause = mask(str(error) or "The memory ran out. Allow the process more.")
        _show_how_far(error, name, cause, options)
        print(f"wheelgate {name}: error: {text.indented(cause)}", file=sys.stderr)
        return errors.EXIT_UNABLE
    except KeyboardInterrupt as error:
        with suppress(OSError):  # after a hangup there is no terminal
            if isinstance(error, errors.Interrupted):
                _show_how_far(error, name, "interrupted", options)
            print(f"wheelgate {name}: interrupted", file=sys.stderr)
        return errors.EXIT_INTERRUPTED
    return errors.EXIT_GOOD if report.ok else errors.EXIT_REFUSED


def _show_how_far(error: BaseException, name: str, cause: str, options: argparse.Namespace) -> None:
    report = error.report if isinstance(error, errors.Unfinished | errors.Interrupted) else None
    if options.json:
        known = report.to_json() if report else {"format": JSON_FORMAT}
        print(text.render_json(known | {"ok": False, "stage": name, "error": cause}), flush=True)
    elif report:
        print(text.render_unfinished(report), flush=True)


def _stop_as_if_interrupted() -> None:
    """Children have sessions of their own, so only an orderly end stops them too."""
    for each in signal.Signals:
        is_ending = each.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
        if is_ending and signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, signal.default_int_handler)


def _show_output(lines: str) -> None:
    for line in lines.rstrip().splitlines():
        print(f"  | {text.printable(line.expandtabs())}", file=sys.stderr, flush=True)
