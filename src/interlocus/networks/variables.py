"""This module makes a table's columns into the variables of a network, and its rows into steps of a time course."""

import collections
import dataclasses
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.networks.scores import UNKNOWN

# These are the reasons to leave columns out, as the summary words them.
IDS = "that hold IDs"
CONSTANT = "that do not vary"
DESIGN = "named like a time or a replicate"

# Whole numbers with more distinct values than this are counts or measurements, and not codes.
_MOST_CODES = 10
# More different words than this are names, and not states.
_MOST_WORDS = 100
_TIME = re.compile(r"time([ _.-]?(point|step)s?)?([ _.(\[].*)?|hours?|days?|minutes?|weeks?", re.IGNORECASE)
# These names may also be genes (T, HR) or traits (flowering time), so their values decide.
_MAYBE_TIME = re.compile(
    r"t|tp|h|hrs?|mins?|[hd]p[aift]|[zc]t|time.*|replicate.*"
    r"|(.+[ _.-])?(time|hour|day|minute|week|rep)s?([ _.(\[-].*)?",
    re.IGNORECASE,
)
_REPLICATE = re.compile(r"((bio|tech)[a-z]*[ _.-]?)?(rep|replicate|series)s?([ _.-]?(id|no|number))?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Variables:
    """These are the columns of a table that become the nodes of a network."""

    columns: dict[str, pd.Series]  # each holds floats or words
    continuous: list[str]  # the names of those that are measurements, and not states
    dropped: dict[str, list[str]]  # the names that were left out, by reason

    @property
    def names(self) -> list[str]:
        """Return the variables' names, in the order of the nodes."""
        return list(self.columns)

    @property
    def samples(self) -> int:
        """Count the rows."""
        return len(next(iter(self.columns.values())))

    @property
    def missing(self) -> int:
        """Count the missing values."""
        return sum(int(column.isna().sum()) for column in self.columns.values())

    def states(self) -> np.ndarray:
        """Return the values as states, uint8 [variable, sample], with each continuous variable cut in three."""
        discretised = {name: discretise(self.columns[name].to_numpy()) for name in self.continuous}
        states = np.array([pd.factorize(column)[0] for column in (self.columns | discretised).values()])
        return np.where(states < 0, UNKNOWN, states).astype(np.uint8)


def discretise(values: np.ndarray) -> np.ndarray:
    """Cut values into Gao and Wang's three states, at the mean less and the mean plus one standard deviation.

    Two tight and equal clusters can lie wholly between those. They are cut at the mean.
    """
    mean = np.nanmean(values)
    deviation = np.nanstd(values, ddof=1)
    if np.nanmax(np.abs(values - mean)) <= deviation:
        deviation = 0
    return np.select([np.isnan(values), values < mean - deviation, values > mean + deviation], [np.nan, 0.0, 2.0], 1.0)


def make_variables(table: pd.DataFrame, source: str) -> Variables:
    """Return the table's variables, without the columns of IDs, times or replicates, and those that do not vary."""
    names = [str(name) for name in table.columns]
    _check_names(names, source)
    kept = {}
    continuous = []
    dropped = collections.defaultdict(list)
    for name, (_, column) in zip(names, table.items(), strict=True):
        is_numeric = pd.api.types.is_numeric_dtype(column)
        column = column.astype(float if is_numeric else object)
        known = column.dropna().to_numpy()
        if is_numeric and np.isinf(known).any():
            raise InputError(f"{source}: the variable {name} has an infinite value.")
        reason = _reason_to_drop(name, known)
        if reason:
            dropped[reason].append(name)
            continue
        kept[name] = column
        if is_numeric and _is_continuous(known):
            continuous.append(name)
    if len(kept) < 2:
        raise InputError(
            f"{source}: a network needs 2 variables that vary, and there are {len(kept)}. "
            "If each row is a variable, add --variables rows."
        )
    return Variables(kept, continuous, dict(dropped))


def _check_names(names: list[str], source: str) -> None:
    repeated = [name for name, count in collections.Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"{source}: several variables are named {some_of(repeated)}. Each needs a name of its own.")
    for number, name in enumerate(names, 1):
        if not name or not name.replace("\t", " ").isprintable():
            raise InputError(f"{source}: variable {number} has no name that can be shown: {name!r}.")


def _reason_to_drop(name: str, known: np.ndarray) -> str | None:
    """Return why a column with these known values is no variable, or None if it is one."""
    if _is_of_the_design(name, known):
        return DESIGN
    distinct = len(pd.unique(known))
    if known.dtype == float:
        holds_ids = len(known) > 5 and bool((np.diff(known) == 1).all())  # the rows' numbers
    else:
        holds_ids = distinct > max(3, min(_MOST_WORDS, len(known) / 2))
    if holds_ids:
        return IDS
    if distinct < 2:
        return CONSTANT
    return None


def _is_of_the_design(name: str, known: np.ndarray) -> bool:
    """Say whether a column holds the samples' times or replicates."""
    is_numeric = known.dtype == float
    if _TIME.fullmatch(name):
        return True
    # Rep is also a gene, but a replicate's number is whole.
    if _REPLICATE.fullmatch(name) and not (is_numeric and _has_fractions(known)):
        return True
    return bool(_MAYBE_TIME.fullmatch(name)) and (is_numeric or len(name) > 1) and _looks_planned(known)


def _looks_planned(known: np.ndarray) -> bool:
    """Say whether the values are in order, or are each used at least twice and about as often as the rest."""
    counts = pd.Series(known).value_counts().to_numpy()
    if len(counts) < 2:
        return False
    is_balanced = counts.min() >= 2 and counts.min() >= counts.max() / 2
    return bool(pd.Index(known).is_monotonic_increasing or is_balanced)


def _is_continuous(known: np.ndarray) -> bool:
    distinct = len(np.unique(known))
    if distinct <= 3:
        return False
    return distinct > min(_MOST_CODES, len(known) / 2) or _has_fractions(known)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers % 1).any())


class Transitions(NamedTuple):
    """A transition leads from one sample to the next in time. Both arrays are [transition], and hold samples."""

    before: np.ndarray
    after: np.ndarray

    def earlier(self, values: np.ndarray) -> np.ndarray:
        """Give each transition the `values`, [any, transition], of the one that led to it, or 0 at a series' start."""
        by_sample = np.zeros((len(values), max(self.before.max(), self.after.max()) + 1))
        by_sample[:, self.after] = values
        return by_sample[:, self.before]


def transitions(time: pd.Series, series: pd.Series | None, source: str) -> Transitions:
    """Find which sample follows which. The samples may come in any order, and without `series` they are one series."""
    for option, column in (("--time", time), ("--series", series)):
        if column is not None and column.isna().any():
            raise InputError(f"{source}: {column.name} ({option}) is missing for sample {column.isna().argmax() + 1}.")
    if not pd.api.types.is_numeric_dtype(time):
        raise InputError(f"{source}: {time.name} (--time) must hold numbers with no unit, not {time.iloc[0]}.")

    times = time.to_numpy(float)
    series_numbers = np.zeros(len(times)) if series is None else pd.factorize(series)[0]
    order = np.lexsort((times, series_numbers))
    in_one_series = series_numbers[order[:-1]] == series_numbers[order[1:]]
    before = order[:-1][in_one_series]
    after = order[1:][in_one_series]

    tied = before[times[before] == times[after]]
    if len(tied):
        where = "" if series is None else f" in {series.name} {series.iloc[tied[0]]}"
        raise InputError(
            f"{source}: two samples have {time.name} {times[tied[0]]:g}{where}. Name the column that tells the time "
            "courses apart with --series."
        )
    return Transitions(before, after)


def later_copies(states: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Mark the sources whose states [variable, sample] are an earlier source's, under other names.

    No data could say which of the two acts on a third, so each would get half of every link.
    """
    patterns = pd.Series([pd.factorize(row)[0].tobytes() for row in states[sources]])
    is_copy = np.zeros(len(states), bool)
    is_copy[sources] = patterns.duplicated()
    return is_copy
