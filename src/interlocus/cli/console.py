"""This module runs a command. Notes go to standard error, the summary to standard output, and a fault is one line.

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
from interlocus.cli.options import input_paths, output_names, typed
from interlocus.errors import ForeignCheckpoint, InputError
from interlocus.progress import Advance, notes, showing
from interlocus.results.folder import check_folder
from interlocus.results.ownership import claimed
from interlocus.settings.option import Settings

# Slurm sends the first. Grid Engine and LSF send the last three, none of which Windows has.
_ENDING = ("SIGTERM", "SIGHUP", "SIGXCPU", "SIGUSR1", "SIGUSR2")
# `timeout` and some schedulers signal both a process and its group. The second must not cut the saving short.
_ECHO_SECONDS = 5
# In a log file, a stage's first line of progress comes after this long, and later ones at most this far apart.
_FIRST_LINE_SECONDS = 2
_LONGEST_GAP_SECONDS = 300


class _Terminated(KeyboardInterrupt):
    """A signal has ended the command. The argument is its number."""


@contextlib.contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Turn each signal that would kill the command into an interrupt, so that it saves its work."""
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


@contextlib.contextmanager
def _bar(description: str, total: float) -> Iterator[Advance]:
    """Show a stage's progress as a bar on a terminal."""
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
    """Log a stage's progress now and then, ever more seldom. The first step is not timed, since it may compile."""
    began = 0.0
    untimed = 0.0
    done = 0.0
    due = float(_FIRST_LINE_SECONDS)

    def advance(amount: float) -> None:
        nonlocal began, untimed, done, due
        if not done:
            began = time.monotonic()
            untimed = amount
        done += amount
        elapsed = time.monotonic() - began
        if elapsed >= due and untimed < done < total:
            left = datetime.timedelta(seconds=round(elapsed * (total - done) / (done - untimed)))
            notes.info(f"{description}: {done / total:.0%}, {left} left")
            due = elapsed + min(elapsed + 5, _LONGEST_GAP_SECONDS)

    yield advance


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    """Show the library's notes and progress on standard error."""
    handler = logging.StreamHandler(sys.stderr)
    level = notes.level
    notes.addHandler(handler)
    notes.setLevel(logging.INFO)
    try:
        with showing(_bar if sys.stderr and sys.stderr.isatty() else _lines):
            yield
    finally:
        notes.removeHandler(handler)
        notes.setLevel(level)


def _called(function: str, given: dict[str, Any], *, force: bool) -> Any:
    """Call the library. With `force`, discard each checkpoint that is in the way. Those that fit still serve."""
    while True:
        try:
            return getattr(interlocus, function)(**given)
        except ForeignCheckpoint as error:
            if not (force and error.path):
                raise
            error.path.unlink()


def _print_summary(summary: str, out: Path) -> None:
    """Print the summary. The result is written by now, so an output that is closed or full costs nothing else."""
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
            given = typed(settings)
            if "checkpoint" in options.declared():
                given["checkpoint"] = claim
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
