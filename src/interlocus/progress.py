"""Notes and progress. The library is silent until a caller, such as the command line, asks to hear them."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float], contextlib.AbstractContextManager[Advance]]
Note = tuple[int, str]  # its level, as `logging` has them, and its text

notes = logging.getLogger("interlocus")
_display: ContextVar[Display | None] = ContextVar("display", default=None)


class Remark(str):
    """A remark with a `private` part, such as samples' IDs or the cells of a user's file, that only the terminal shows.

    As a string it lacks that part. So whatever stores it, or makes another string of it, names no sample.

    >>> remark = Remark("2 entries match no samples", private=": A17, B4", ending=".")
    >>> print(remark, in_full(remark))
    2 entries match no samples. 2 entries match no samples: A17, B4.
    """

    full_text: str

    def __new__(cls, opening: str, *, private: str = "", ending: str = "") -> "Remark":
        remark = super().__new__(cls, opening + ending)
        remark.full_text = opening + private + ending
        return remark


def in_full(remark: str) -> str:
    """Any remark, as the terminal shows it."""
    return remark.full_text if isinstance(remark, Remark) else remark


@contextlib.contextmanager
def showing(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """No notes, for one of many repeats."""
    before, notes.disabled = notes.disabled, True
    try:
        yield
    finally:
        notes.disabled = before


class _Collector(logging.Handler):
    """This keeps the notes that it is given."""

    def __init__(self) -> None:
        super().__init__()
        self.collected: list[Note] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.collected.append((record.levelno, record.getMessage()))


@contextlib.contextmanager
def collected_notes() -> Iterator[list[Note]]:
    """Yield a list that takes the notes of a worker process, so that the command can show them."""
    collector = _Collector()
    notes.setLevel(logging.INFO)
    notes.addHandler(collector)
    try:
        yield collector.collected
    finally:
        notes.removeHandler(collector)


@contextlib.contextmanager
def tracking(description: str, total: float) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done. Work inside it shows no progress of its own."""
    display = _display.get()
    with display(description, total) if display else contextlib.nullcontext(lambda _: None) as advance, showing(None):
        yield advance
