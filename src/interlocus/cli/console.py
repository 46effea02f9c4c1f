"""Run a command: notes and progress to standard error, the summary to standard output, faults as one message.

A scheduler's signal at a job's time limit, or a terminal that closes, ends a command as Ctrl-C does.
"""

import atexit
import contextlib
import datetime
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import interlocus
from interlocus.cli.options import typed
from interlocus.cli.paths import input_paths, output_names
from interlocus.errors import ForeignCheckpoint, InputError
from interlocus.progress import Advance, notes, showing
from interlocus.results.claims import claimed
from interlocus.results.folder import check_folder
from interlocus.settings.option import Settings

# Slurm sends the first. Grid Engine and LSF send the last three, none of which Windows has.
_ENDING = ("SIGTERM", "SIGHUP", "SIGXCPU", "SIGUSR1", "SIGUSR2")
# `timeout` and some schedulers signal both a process and its group. The second must not cut the saving short.
_ECHO_SECONDS = 5


class _Terminated(KeyboardInterrupt):
    pass


@contextlib.contextmanager
def interrupted_by_signals() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other may handle signals
        yield
        return
    deaf_until = 0.0

    def interrupt(number: int, _: object) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _ECHO_SECONDS
            raise _Terminated(number)

    # Under `nohup`, SIGHUP is ignored and must stay so.
    fatal = [each for each in signal.Signals if each.name in _ENDING and signal.getsignal(each) == signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, interrupt)
    try:
        yield
    except _Terminated as terminated:
        raise SystemExit(128 + terminated.args[0]) from None  # as a shell reports the signal itself
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


_FIRST_LINE_SECONDS, _LONGEST_GAP_SECONDS = 2, 300


@contextlib.contextmanager
def _bar(description: str, total: float) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextlib.contextmanager
def _lines(description: str, total: float) -> Iterator[Advance]:
    """For a log file: a line now and then, ever more seldom. The first step is not timed, since it may compile."""
    began, untimed, done, due = 0.0, 0.0, 0.0, float(_FIRST_LINE_SECONDS)

    def advance(amount: float) -> None:
        nonlocal began, untimed, done, due
        if not done:
            began, untimed = time.monotonic(), amount
        done += amount
        if (elapsed := time.monotonic() - began) >= due and untimed < done < total:
            left = datetime.timedelta(seconds=round(elapsed * (total - done) / (done - untimed)))
            notes.info(f"{description}: {done / total:.0%}, {left} left")
            due = elapsed + min(elapsed + 5, _LONGEST_GAP_SECONDS)

    yield advance


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), notes.level
    notes.addHandler(handler)
    notes.setLevel(logging.INFO)
    try:
        with showing(_bar if sys.stderr and sys.stderr.isatty() else _lines):
            yield
    finally:
        notes.removeHandler(handler)
        notes.setLevel(level)


def _called(function: str, given: dict[str, Any], *, force: bool) -> Any:
    """With `force`, each checkpoint that is in the way is discarded. Those that fit still save their time."""
    while True:
        try:
            return getattr(interlocus, function)(**given)
        except ForeignCheckpoint as error:
            if not (force and error.path):
                raise
            error.path.unlink()


def _print_summary(summary: str, out: Path) -> None:
    """The result is written by now, so a standard output that is closed or full costs only the summary."""
    advice = f"The results are in {out}, and run.json has the summary."
    if sys.stdout is None:
        raise click.ClickException(f"Standard output is closed. {advice}")
    encoding = sys.stdout.encoding or "utf-8"  # which may lack the letters of a name
    try:
        click.echo(summary.encode(encoding, "backslashreplace").decode(encoding))
    except OSError as error:
        # Python flushes the stream again as it exits, and would complain once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.ClickException(f"Standard output: {error.strerror or error}. {advice}") from None


def run_command(
    function: str,
    options: type[Settings],
    files: Sequence[str],
    *,
    out: Path,
    force: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Call the library function of this name, and write its result. `files` are those that it may write."""
    # Imports and tables make millions of objects that live to the end, so collecting among them only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        check_folder(out, output_names(files, settings), list(input_paths(options, settings)), force=force)
        reporting = contextlib.nullcontext() if quiet else _reporting()
        with interrupted_by_signals(), reporting, claimed(out, force=force) as claim:
            given = typed(settings) | ({"checkpoint": claim} if "checkpoint" in options.declared() else {})
            result = _called(function, given, force=force)
            result.record["arguments"] = sys.argv[1:]
            result.write(out, force=force)
            notes.info(f"Wrote {out}.")
    except InputError as error:
        raise click.ClickException(error.for_command_line) from None
    except OSError as error:
        raise click.ClickException(f"{error.filename or out}: {error.strerror or error}.") from None
    except MemoryError:
        raise click.ClickException("There is not enough memory. Use fewer SNPs, samples or threads.") from None
    _print_summary(result.summary, out)
