"""Columns of numbers or words as the variables of a network.

Which sample follows which.
"""

import collections
import dataclasses
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.networks.scores import UNKNOWN

IDS, CONSTANT, DESIGN = "that hold IDs", "that do not vary", "named like a time or a replicate"
_MOST_CODES = 10  # whole numbers with more values than this are counts or measurements
_MOST_WORDS = 100  # more different words than this are names, not states
_TIME = re.compile(r"time([ _.-]?(point|step)s?)?([ _.(\[].*)?|hours?|days?|minutes?|weeks?", re.IGNORECASE)
# These may also be genes (T, HR) or traits (flowering time), so their values decide.
_MAYBE_TIME = re.compile(
    r"t|tp|h|hrs?|mins?|[hd]p[aift]|[zc]t|time.*|replicate.*"
    r"|(.+[ _.-])?(time|hour|day|minute|week|rep)s?([ _.(\[-].*)?",
    re.IGNORECASE,
)
_REPLICATE = re.compile(r"((bio|tech)[a-z]*[ _.-]?)?(rep|replicate|series)s?([ _.-]?(id|no|number))?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Variables:
    """Each column holds floats or words. `dropped` has the names that were left out, by reason."""

    columns: dict[str, pd.Series]
    continuous: list[str]
    dropped: dict[str, list[str]]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def samples(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def missing(self) -> int:
        return sum(int(column.isna().sum()) for column in self.columns.values())

    def states(self) -> np.ndarray:
        """uint8 [variable, sample], with each continuous variable cut in three."""
        cut = {name: discretise(self.columns[name].to_numpy()) for name in self.continuous}
        states = np.array([pd.factorize(column)[0] for column in (self.columns | cut).values()])
        return np.where(states < 0, UNKNOWN, states).astype(np.uint8)


def discretise(values: np.ndarray) -> np.ndarray:
    """Gao and Wang's three states: below the mean less one standard deviation, between, and above the mean plus one.

    Two tight and equal clusters can lie wholly between. They are cut at the mean.
    """
    mean, deviation = np.nanmean(values), np.nanstd(values, ddof=1)
    if np.nanmax(np.abs(values - mean)) <= deviation:
        deviation = 0
    return np.where(np.isnan(values), np.nan, 1.0 + (values > mean + deviation) - (values < mean - deviation))


def _is_continuous(known: np.ndarray) -> bool:
    distinct = len(np.unique(known))
    return distinct > 3 and bool(distinct > min(_MOST_CODES, len(known) / 2) or (known % 1).any())


def _is_planned(known: np.ndarray) -> bool:
    """Whether the values look like a design's: in order, or each used at least twice and about as often as the rest."""
    counts = pd.Series(known).value_counts().to_numpy()
    in_order = pd.Index(known).is_monotonic_increasing
    return len(counts) > 1 and bool(in_order or 2 <= counts.min() >= counts.max() / 2)


def _reason_to_drop(name: str, known: np.ndarray) -> str | None:
    numeric, distinct = known.dtype == float, len(pd.unique(known))
    # Rep is also a gene, but a replicate's number is whole.
    if _TIME.fullmatch(name) or (_REPLICATE.fullmatch(name) and not (numeric and (known % 1).any())):
        return DESIGN
    if _MAYBE_TIME.fullmatch(name) and (numeric or len(name) > 1) and _is_planned(known):
        return DESIGN
    row_numbers = numeric and len(known) > 5 and (np.diff(known) == 1).all()
    if row_numbers or (not numeric and distinct > max(3, min(_MOST_WORDS, len(known) / 2))):
        return IDS
    return CONSTANT if distinct < 2 else None


def make_variables(table: pd.DataFrame, source: str) -> Variables:
    """Columns of IDs, times or replicates are dropped, and so are those that do not vary."""
    names = [str(name) for name in table.columns]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise InputError(f"{source}: several variables are named {some_of(repeated)}. Each needs a name of its own.")
    if wrong := [name for name in names if not name or not name.replace("\t", " ").isprintable()]:
        raise InputError(f"{source}: variable {names.index(wrong[0]) + 1} has no name that can be shown: {wrong[0]!r}.")
    kept, continuous, dropped = {}, [], collections.defaultdict(list)
    for name, (_, column) in zip(names, table.items(), strict=True):
        numeric = pd.api.types.is_numeric_dtype(column)
        column = column.astype(float if numeric else object)
        known = column.dropna().to_numpy()
        if numeric and np.isinf(known).any():
            raise InputError(f"{source}: the variable {name} has an infinite value.")
        if reason := _reason_to_drop(name, known):
            dropped[reason].append(name)
            continue
        kept[name] = column
        if numeric and _is_continuous(known):
            continuous.append(name)
    if len(kept) < 2:
        raise InputError(
            f"{source}: a network needs 2 variables that vary, and there are {len(kept)}. "
            "If each row is a variable, add --variables rows."
        )
    return Variables(kept, continuous, dict(dropped))


class Transitions(NamedTuple):
    """Indices of samples: each of `after` is the next in time to the same entry of `before`."""

    before: np.ndarray
    after: np.ndarray

    def earlier(self, values: np.ndarray) -> np.ndarray:
        """`values` are [any, transition]. Each gets that of the one that led to it, or 0 at the start of a series."""
        by_sample = np.zeros((len(values), max(self.before.max(), self.after.max()) + 1))
        by_sample[:, self.after] = values
        return by_sample[:, self.before]


def transitions(time: pd.Series, series: pd.Series | None, source: str) -> Transitions:
    """Samples may come in any order. Without `series` they are one series."""
    for option, column in (("--time", time), ("--series", series)):
        if column is not None and column.isna().any():
            raise InputError(f"{source}: {column.name} ({option}) is missing for sample {column.isna().argmax() + 1}.")
    if not pd.api.types.is_numeric_dtype(time):
        raise InputError(f"{source}: {time.name} (--time) must hold numbers with no unit, not {time.iloc[0]}.")
    times = time.to_numpy(float)
    groups = np.zeros(len(times)) if series is None else pd.factorize(series)[0]
    order = np.lexsort((times, groups))
    together = groups[order[:-1]] == groups[order[1:]]
    before, after = order[:-1][together], order[1:][together]
    if len(twice := before[times[before] == times[after]]):
        where = "" if series is None else f" in {series.name} {series.iloc[twice[0]]}"
        raise InputError(
            f"{source}: two samples have {time.name} {times[twice[0]]:g}{where}. Name the column that tells the time "
            "courses apart with --series."
        )
    return Transitions(before, after)
