"""This module reads links between named things, of one species, with their scores as probabilities.

A file is a list of edges, as from BioGRID or STRING, or a matrix. One that does not say which columns hold the names
and the score is refused. The rows are read into a `Listing`, and then checked as `Links`.
"""

import array
import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_names import NO_NAME, Species, gene_name, split_string_id, taxon_of
from interlocus.io.text.rows import Row, Text, column_name, filled_width, is_missing, number, read_text
from interlocus.progress import notes

_DIRECTED = ("regulator", "tf", "parent", "from", "cause")
_TARGETS = ("target", "targetgene", "target_gene", "child", "to", "effect")
_ENDINGS = (("1", "2"), ("_1", "_2"), ("a", "b"), ("_a", "_b"))
_STEMS = ("preferredname", "gene", "symbol", "node", "protein", "snp", "interactor")
_ALIKE = [(stem + first, stem + second) for stem in _STEMS for first, second in _ENDINGS]
_ALIKE += [("bait", "prey"), ("a", "b")]
_SOURCES = (*_DIRECTED, "source")
# Names that belong together come first, since beside `gene1` and `gene2`, `source` is a database.
_ENDS = [
    *_ALIKE,
    *itertools.product(_SOURCES, _TARGETS),
    *itertools.product([*_SOURCES, *(first for first, _ in _ALIKE)], [*_TARGETS, *(second for _, second in _ALIKE)]),
]
_SCORES = ("probability", "prob", "p_link", "prior", "weight", "combined_score", "score", "confidence")

LISTED = 0.9  # the probability of a link that is listed without one
_OPENING_ROWS = 100  # enough to tell a header from a link
_BIOGRID_NAMES = ("official_symbol", "systematic_name", "entrez_gene")  # the first that a gene has is its name
LEAST_KNOWN_SCORE = 0.7  # what STRING calls high confidence
_STRING_SCALE = 1000  # its downloads give a probability in thousandths


class LinkColumns(NamedTuple):
    """These columns of a list of links hold the two names and any score."""

    header: list[str]  # empty if the first row is a link
    source: int
    target: int
    score: int | None

    @property
    def directed(self) -> bool:
        """Say whether the headings give the links a direction, as `regulator` does."""
        return bool(self.header) and self.header[self.source] in _DIRECTED

    @property
    def unused(self) -> list[str]:
        """List the headings of the other columns."""
        return [name for k, name in enumerate(self.header) if name and k not in (self.source, self.target, self.score)]


def _named_ends(header: list[str]) -> tuple[int, int] | None:
    return next(((header.index(a), header.index(b)) for a, b in _ENDS if a in header and b in header), None)


def _is_word(cell: str) -> bool:
    return number(cell) is None and not is_missing(cell)


def is_matrix(first: list[str], second: list[str]) -> bool:
    """Say whether a table's first two rows are those of a matrix.

    Its values begin in the second column, where a list has names. Names that are numbers are mostly above 1.
    """
    if len(first) < 3 or any(map(_is_word, second[1:])):
        return False
    if len(first) == 3 and first[0] and (last := number(first[2])) is not None and 0 <= last <= 1:
        return False  # a list with no header
    if second[0] in first[1:]:
        return True
    header = [column_name(cell) for cell in first]
    if _named_ends(header[:2]) or set(header) & set(_SCORES):
        return False
    return (number(second[1]) or 0) <= 1 or is_missing(second[1]) or (len(first) > 4 and not _named_ends(header))


def link_columns(text: Text, opening: list[Row]) -> LinkColumns:
    """Find the columns of the names and the score. `opening` are the first rows, cut to one width."""
    line, first = opening[0]
    header = [column_name(cell) for cell in first]
    ends = _named_ends(header)
    score = next((header.index(name) for name in _SCORES if name in header), None)
    if header[:2] == ["id_interactor_a", "id_interactor_b"] or header[0] == "id(s)_interactor_a":
        raise text.fault(line, "this is a MITAB file, which is not read. BioGRID has the same links as `tab3`.")
    # A and B may be a header or the first link; they are a link if the list goes on with such names.
    recurring = any(not {*first[:2]}.isdisjoint(row.cells[:2]) for row in opening[1:])
    if ends and (not recurring or any(map(_is_word, first[2:]))):
        return LinkColumns(header, *ends, score)
    if len(first) == 2:
        return LinkColumns([], 0, 1, None)
    if len(first) == 3 and score == 2:
        return LinkColumns(header, 0, 1, 2)
    if len(first) == 3 and not _is_word(first[2]):
        return LinkColumns([], 0, 1, 2)
    raise text.fault(
        line,
        f"it is not known which columns hold a link's two names: {some_of(first)}. Head them `source` and `target`, "
        "and any probability `probability`.",
    )


class Listing:
    """This holds links as they are read. Their ends are numbers, since STRING has 13 million rows for humans."""

    def __init__(self) -> None:
        self.genes: dict[tuple[int | None, str], int] = {}  # by species and name
        self.other_names: dict[tuple[int | None, str], set[str]] = collections.defaultdict(set)
        self.ends = array.array("i")
        self.scores = array.array("d")
        self.lines = array.array("i")
        self.directed = self.scored = self.from_string = self.is_matrix = False
        self.dropped = collections.Counter[str]()

    def add(self, line: int, source: str, target: str, score: float, taxon: int | None = None) -> None:
        """Add the link of one line."""
        genes = self.genes
        self.ends.append(genes.setdefault((taxon, source), len(genes)))
        self.ends.append(genes.setdefault((taxon, target), len(genes)))
        self.scores.append(score)
        self.lines.append(line)


def _score(text: Text, line: int, cell: str) -> float:
    value = number(cell)
    if value is None or not math.isfinite(value):
        cause = "the link has no probability" if is_missing(cell) else f"the probability is {cell}, not a number"
        raise text.fault(line, f"{cause}.")
    return value


def _matrix(text: Text, header: list[str], rows: Iterable[Row]) -> Listing:
    listing = Listing()
    listing.scored = listing.is_matrix = True
    for line, (source, *cells) in rows:
        for target, cell in zip(header[1:], cells, strict=True):
            if not is_missing(cell):
                listing.add(line, source, target, _score(text, line, cell))
    return listing


def _edge_list(text: Text, columns: LinkColumns, rows: Iterable[Row]) -> Listing:
    listing = Listing()
    header, source, target, score = columns
    listing.directed, listing.scored = columns.directed, score is not None
    listing.from_string = score is not None and bool(header) and header[score] == "combined_score"
    for line, cells in rows:
        if not (cells[source] and cells[target]):
            raise text.fault(line, "a link needs two names.")
        if cells[source] in NO_NAME or cells[target] in NO_NAME:
            listing.dropped["with a missing name"] += 1
        else:
            probability = LISTED if score is None else _score(text, line, cells[score])
            listing.add(line, cells[source], cells[target], probability)
    return listing


def _biogrid(text: Text, header: list[str]) -> Listing:
    """Its tab2 and tab3, or some of their columns. `Score` is each paper's own, on any scale, so it is not used."""

    def columns(end: str, *kinds: str) -> list[int]:
        return [header.index(name) for kind in kinds if (name := f"{kind}_interactor_{end}") in header]

    named = [columns(end, *_BIOGRID_NAMES) for end in "ab"]
    organisms = [k for end in "ab" for k in columns(end, "organism_id", "organism")]
    listing = Listing()
    width = 1 + max(*named[0], *named[1], *organisms)
    for line, cells in text.rows:
        if len(cells) < width:  # later columns are free text, whose stray quotes can join cells
            raise text.fault(line, f"{len(cells):,} values, where line {text.first.line} has {len(header):,}.")
        taxa = {taxon_of(text.path, line, cells[k]) for k in organisms}
        ends = [[cells[k] for k in end if cells[k] not in NO_NAME] for end in named]
        if len(taxa) > 1:
            listing.dropped["between two species"] += 1
        elif not all(ends):
            listing.dropped["with a missing name"] += 1
        else:
            taxon = next(iter(taxa), None)
            listing.add(line, ends[0][0], ends[1][0], LISTED, taxon)
            for name, *others in ends:
                listing.other_names[taxon, name].update(map(gene_name, others))
    return listing


def _is_biogrid(header: list[str]) -> bool:
    return any({f"{kind}_interactor_a", f"{kind}_interactor_b"} <= set(header) for kind in _BIOGRID_NAMES)


def read_listing(path: str | Path, *, weighted: bool) -> tuple[Text, Listing]:
    """Read a file's links. A list that is not `weighted` may have anything beside two names that its header tells."""
    text = read_text(path)
    header = [column_name(cell) for cell in text.first.cells]
    if _is_biogrid(header):
        next(text.rows)
        return text, _biogrid(text, header)
    width = min(len(header), filled_width(text.ahead(_OPENING_ROWS)))
    if width < 2:
        raise text.fault(text.first.line, "a link needs two names.")
    rows = text.even_rows(width)
    opening = list(itertools.islice(rows, _OPENING_ROWS))
    if len(opening) > 1 and is_matrix(opening[0].cells, opening[1].cells):
        return text, _matrix(text, opening[0].cells, itertools.chain(opening[1:], rows))
    columns = link_columns(text, opening)
    if columns.header:
        opening = opening[1:]
    if not weighted and columns.score is not None and all(number(row.cells[columns.score]) is None for row in opening):
        columns = columns._replace(score=None)  # words, such as high and low
    if columns.score is None and columns.unused:
        if weighted:
            raise text.fault(
                text.first.line,
                f"no column is known to hold a probability: {some_of(columns.unused)}. Name one `probability`, or "
                "keep only the two names.",
            )
        notes.info(f"{path}: every row counts, whatever it has for {some_of(columns.unused)}.")
    return text, _edge_list(text, columns, itertools.chain(opening, rows))


@dataclasses.dataclass(frozen=True)
class Links:
    """The `table` has `source`, `target` and `probability`, with no pair twice and no link from a name to itself."""

    name: str
    table: pd.DataFrame
    directed: bool
    other_names: dict[str, set[str]] = dataclasses.field(default_factory=dict)  # that the file gives for a name

    @functools.cached_property
    def names(self) -> list[str]:
        """List every name that has a link, once."""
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
    taxa = []
    names = []
    others = []
    for taxon, name in listing.genes:
        others.append(listing.other_names.get((taxon, name), set()))
        if listing.from_string and (parts := split_string_id(name)):
            taxon, others[-1] = parts[0], {parts[1]}
        taxa.append(taxon or 0)
        names.append(gene_name(name))
    described = zip(taxa, names, others, strict=True)
    species.settle(text.path, ((taxon, [name, *more]) for taxon, name, more in described if taxon), wanted)
    ends = np.asarray(listing.ends).reshape(-1, 2)
    taxon_at = np.array(taxa, np.int32)
    counts = pd.Series(taxon_at[ends[:, 0]]).value_counts().drop(0, errors="ignore")
    species.account(text.path, collections.Counter(counts.to_dict()))
    for reason, count in listing.dropped.items():
        notes.info(f"{text.path}: left out {count:,} links {reason}.")
    own = np.isin(taxon_at, [0, *species.taxa])
    kept = own[ends].all(1) & ~np.isnan(scores)
    labels = np.array(names, object)
    table = pd.DataFrame(
        {"source": labels[ends[kept, 0]], "target": labels[ends[kept, 1]], "probability": scores[kept]}
    )
    return table, {names[gene]: others[gene] for gene in np.flatnonzero(own) if others[gene]}


def checked_links(name: str, table: pd.DataFrame, directed: bool | None, *, ordered: bool = False) -> Links:
    """Check a table of links, and drop its repeats.

    Unless `directed` says, the links have a direction if they are `ordered`, or if some pair differs with its
    direction.
    """
    table = table.dropna()
    codes, names = pd.factorize(pd.concat([table["source"], table["target"]]), sort=True)
    sources, targets = codes.astype(np.int32).reshape(2, -1)
    table = pd.DataFrame({"source": sources, "target": targets, "probability": table["probability"].to_numpy()})
    table = table[sources != targets].drop_duplicates()
    if table.empty:
        raise InputError(f"{name} holds no links.")
    wrong = table[~table["probability"].between(0, 1)]
    if len(wrong):
        raise InputError(f"{name}: a probability must be from 0 to 1, not {wrong['probability'].iloc[0]:g}.")
    twice = table.loc[table.duplicated(["source", "target"]), ["source", "target"]]
    if len(twice):
        raise InputError(f"{name} gives {' to '.join(names[twice.iloc[0]])} two different probabilities.")
    either = without_direction(table).drop_duplicates()
    if directed is None:
        directed = ordered or bool(either.duplicated(["source", "target"]).any())
    if not directed:
        table = strongest(either)
    table = table.assign(source=names[table["source"]], target=names[table["target"]])
    return Links(name, table.reset_index(drop=True), directed)


def without_direction(table: pd.DataFrame) -> pd.DataFrame:
    """Put the lower end of each link first. The ends must be numbers."""
    ends = table["source"], table["target"]
    return table.assign(source=np.minimum(*ends), target=np.maximum(*ends))


def strongest(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each link once, with its highest probability."""
    return table.groupby(["source", "target"], as_index=False, sort=False).max()


def read_links(
    path: str | Path, *, directed: bool | None = None, species: Species | None = None, wanted: Collection[str] = ()
) -> Links:
    """Read links with their probabilities. A matrix has its sources in rows. `wanted` names show the species."""
    text, listing = read_listing(path, weighted=True)
    thousandths = _in_thousandths(listing)
    scores = np.asarray(listing.scores) / (_STRING_SCALE if thousandths else 1)
    _require_probabilities(text, listing, scores, "probability", "but it must be a number from 0 to 1")
    table, other_names = _own_species(text, listing, scores, species or Species(), wanted)
    # STRINGdb, in R, calls the ends `from` and `to`.
    links = checked_links(str(path), table, directed, ordered=listing.directed and not thousandths)
    return dataclasses.replace(links, other_names=other_names)


def read_pairs(path: str | Path, species: Species, wanted: Collection[str], min_score: float | None) -> Links:
    """Read the pairs whose score is at least `min_score`, or all if the file has no scores."""
    text, listing = read_listing(path, weighted=False)
    scores = np.asarray(listing.scores)
    least = LEAST_KNOWN_SCORE if min_score is None else min_score
    if _in_thousandths(listing):
        scores = scores / _STRING_SCALE
        if least > 1:
            least /= _STRING_SCALE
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
