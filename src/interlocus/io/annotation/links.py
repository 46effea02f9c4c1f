"""Links between named things, of one species, with their scores as probabilities."""

import collections
import dataclasses
import functools
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.errors import InputError
from interlocus.io.annotation.gene_names import gene_name, split_string_id
from interlocus.io.annotation.link_rows import LISTED, Listing, read_listing
from interlocus.io.annotation.species import Species
from interlocus.io.text.rows import Text
from interlocus.progress import notes

LEAST_KNOWN_SCORE = 0.7  # what STRING calls high confidence
_STRING_SCALE = 1000  # its downloads give a probability in thousandths


@dataclasses.dataclass(frozen=True)
class Links:
    """`table` has `source`, `target` and `probability`, with no pair twice and no link from a name to itself."""

    name: str
    table: pd.DataFrame
    directed: bool
    other_names: dict[str, set[str]] = dataclasses.field(default_factory=dict)  # that the file gives for a name

    @functools.cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.table["source"].unique(), *self.table["target"].unique()]))


def _in_thousandths(listing: Listing) -> bool:
    """STRING's downloads have whole numbers up to 1000, and its website's exports have probabilities."""
    scores = np.asarray(listing.scores)
    return listing.from_string and 1 < scores.max(initial=0) <= _STRING_SCALE and not (scores % 1).any()


def _require_probabilities(text: Text, listing: Listing, scores: np.ndarray, noun: str, advice: str) -> None:
    for row in np.flatnonzero((scores < 0) | (scores > 1))[:1]:
        raise text.fault(listing.lines[row], f"the {noun} is {scores[row]:g}, {advice}.")


def _own_species(
    text: Text, listing: Listing, scores: np.ndarray, species: Species, wanted: Collection[str]
) -> tuple[pd.DataFrame, dict[str, set[str]]]:
    """The links of the species, and the other names of their ends."""
    taxa, names, others = [], [], []
    for taxon, name in listing.genes:
        others.append(listing.other_names.get((taxon, name), set()))
        if listing.from_string and (parts := split_string_id(name)):
            taxon, others[-1] = parts[0], {parts[1]}
        taxa.append(taxon or 0)
        names.append(gene_name(name))
    described = zip(taxa, names, others, strict=True)
    species.settle(text.path, ((taxon, [name, *more]) for taxon, name, more in described if taxon), wanted)
    ends, taxon_at = np.asarray(listing.ends).reshape(-1, 2), np.array(taxa, np.int32)
    counts = pd.Series(taxon_at[ends[:, 0]]).value_counts().drop(0, errors="ignore")
    species.account(text.path, collections.Counter(counts.to_dict()))
    for reason, count in listing.dropped.items():
        notes.info(f"{text.path}: left out {count:,} links {reason}.")
    own = np.isin(taxon_at, [0, *species.taxa])
    kept, labels = own[ends].all(1) & ~np.isnan(scores), np.array(names, object)
    table = pd.DataFrame(
        {"source": labels[ends[kept, 0]], "target": labels[ends[kept, 1]], "probability": scores[kept]}
    )
    return table, {names[gene]: others[gene] for gene in np.flatnonzero(own) if others[gene]}


def checked_links(name: str, table: pd.DataFrame, directed: bool | None, *, ordered: bool = False) -> Links:
    """Unless `directed` says, links have a direction if `ordered`, or if some pair differs with its direction."""
    table = table.dropna()
    codes, names = pd.factorize(pd.concat([table["source"], table["target"]]), sort=True)
    sources, targets = codes.astype(np.int32).reshape(2, -1)
    table = pd.DataFrame({"source": sources, "target": targets, "probability": table["probability"].to_numpy()})
    table = table[sources != targets].drop_duplicates()
    if table.empty:
        raise InputError(f"{name} holds no links.")
    if len(wrong := table[~table["probability"].between(0, 1)]):
        raise InputError(f"{name}: a probability must be from 0 to 1, not {wrong['probability'].iloc[0]:g}.")
    if len(twice := table.loc[table.duplicated(["source", "target"]), ["source", "target"]]):
        raise InputError(f"{name} gives {' to '.join(names[twice.iloc[0]])} two different probabilities.")
    either = without_direction(table).drop_duplicates()
    if directed is None:
        directed = ordered or bool(either.duplicated(["source", "target"]).any())
    if not directed:
        table = strongest(either)
    table = table.assign(source=names[table["source"]], target=names[table["target"]])
    return Links(name, table.reset_index(drop=True), directed)


def without_direction(table: pd.DataFrame) -> pd.DataFrame:
    """Links whose ends are numbers, with the lower one first."""
    ends = table["source"], table["target"]
    return table.assign(source=np.minimum(*ends), target=np.maximum(*ends))


def strongest(table: pd.DataFrame) -> pd.DataFrame:
    """Each link once, with its highest probability."""
    return table.groupby(["source", "target"], as_index=False, sort=False).max()


def read_links(
    path: str | Path, *, directed: bool | None = None, species: Species | None = None, wanted: Collection[str] = ()
) -> Links:
    """Links with their probabilities. A matrix has its sources in rows. `wanted` names show which species is meant."""
    text, listing = read_listing(path, weighted=True)
    thousandths = _in_thousandths(listing)
    scores = np.asarray(listing.scores) / (_STRING_SCALE if thousandths else 1)
    _require_probabilities(text, listing, scores, "probability", "but it must be a number from 0 to 1")
    table, other_names = _own_species(text, listing, scores, species or Species(), wanted)
    # STRINGdb, in R, calls the ends `from` and `to`.
    links = checked_links(str(path), table, directed, ordered=listing.directed and not thousandths)
    return dataclasses.replace(links, other_names=other_names)


def read_pairs(path: str | Path, species: Species, wanted: Collection[str], min_score: float | None) -> Links:
    """The pairs whose score is at least `min_score`, or all if the file has no scores."""
    text, listing = read_listing(path, weighted=False)
    scores, least = np.asarray(listing.scores), LEAST_KNOWN_SCORE if min_score is None else min_score
    if _in_thousandths(listing):
        scores, least = scores / _STRING_SCALE, least / _STRING_SCALE if least > 1 else least
    elif min_score is None:
        advice = "which is no probability. Give the least score of a known link as --min-score"
        _require_probabilities(text, listing, scores, "score", advice)
    if min_score and not listing.scored:
        raise InputError(f"--min-score does not apply, since {path} has no scores that can be compared.")
    enough = (scores >= least) | (not listing.scored)
    if listing.is_matrix:
        enough &= scores != 0  # it has a cell for every pair
    if len(enough) and not enough.any():
        raise InputError(f"{path}: no link has a score of {least:g} or more. Give a lower --min-score.")
    if not enough.all():
        notes.info(
            f"{path}: the {enough.sum():,} of {len(enough):,} links that score {least:g} or more count as known."
        )
    table, other_names = _own_species(text, listing, np.where(enough, LISTED, np.nan), species, wanted)
    return dataclasses.replace(checked_links(str(path), table, directed=False), other_names=other_names)
