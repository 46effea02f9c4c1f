"""`interlocus prior` learns the probability that two genes are linked, from GO annotations and co-citation."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interlocus.api.command import command_without_input
from interlocus.data.qc.filters import describe_drops
from interlocus.errors import InputError, require_range, some_of
from interlocus.io.annotation.gene_names import OTHER_NAMES_ADVICE, OtherNames, Species, read_gene_names
from interlocus.io.annotation.links import Links, read_pairs
from interlocus.io.annotation.ontology import read_annotations, read_citations, read_ontology
from interlocus.networks.knowledge import Bins, CoCitation, GoSimilarity, all_genes, learn_bins, link_probability
from interlocus.progress import notes, tracking
from interlocus.result import Result
from interlocus.results.provenance import Provenance
from interlocus.results.record import LearntPriorFacts
from interlocus.search.scan.ranges import nth_pairs
from interlocus.settings.networks import PriorSettings
from interlocus.settings.option import paths_in

File = str | Path
Sources = Mapping[str, GoSimilarity | CoCitation]

_MOST_GENES = 70_000  # Every pair of them is weighed.
_MOST_UNLINKED = 500_000  # Of more unlinked pairs, a sample of this size is learnt from.
_LEAST_KNOWN = 3  # linked pairs, and as many unlinked ones, that must have each kind of evidence


def _pairs(links: Links, places: dict[str, int]) -> pd.DataFrame:
    """Return the distinct pairs that the links join, each with its lower gene `first`."""
    ends = np.sort([links.table[end].map(places) for end in ("source", "target")], axis=0)
    return pd.DataFrame(ends.T, columns=["first", "second"]).query("first != second").drop_duplicates()


def _other_pairs(linked: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
    """Return the unlinked pairs among the genes that have a known link, or a sample of them, and their number."""
    genes = np.unique(linked)
    count = math.comb(len(genes), 2)
    drawn = nth_pairs(rng.choice(count, min(count, _MOST_UNLINKED), replace=False))
    pairs = pd.DataFrame(genes[drawn], columns=linked.columns)
    return pairs[~pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(linked))], count - len(linked)


def _learn(sources: Sources, linked: pd.DataFrame, unlinked: pd.DataFrame, known: File) -> dict[str, Bins]:
    """Return what each kind of evidence is worth, as learnt from linked and unlinked pairs."""
    pairs = pd.concat([linked, unlinked], ignore_index=True)
    bins = {}
    seconds = pairs["second"].to_numpy()
    for name, source in sources.items():
        values = np.empty(len(pairs))
        with tracking(f"Learning from {name}", len(pairs)) as advance:
            for gene, rows in pairs.groupby("first").indices.items():
                values[rows] = source.row(gene)[seconds[rows]]
                advance(len(rows))
        counts = [int(np.isfinite(part).sum()) for part in np.split(values, [len(linked)])]
        if min(counts) < _LEAST_KNOWN:
            raise InputError(
                f"{known}: {counts[0]} linked and {counts[1]} unlinked pairs have {name} evidence for both genes, and "
                f"at least {_LEAST_KNOWN} of each are needed to learn from. {OTHER_NAMES_ADVICE}"
            )
        bins[name] = learn_bins(values[: len(linked)], values[len(linked) :])
    return bins


def _likeliest(names: list[str], sources: Sources, bins: dict[str, Bins], base_rate: float, top: int) -> pd.DataFrame:
    """Return the `top` pairs by probability, and then by the evidence itself, without ever holding many more."""

    def best(blocks: list[np.ndarray]) -> np.ndarray:
        """Rank rows that hold two genes, their probability, and then each kind of evidence."""
        rows = np.vstack(blocks)
        falling = np.nan_to_num(-rows[:, 2:]).T
        return rows[np.lexsort((rows[:, 1], rows[:, 0], *falling[::-1]))[:top]]

    blocks = []
    size = 0
    floor = 0.0
    with tracking("Weighing pairs", len(names) - 1) as advance:
        for gene in range(len(names) - 1):
            others = np.arange(gene + 1, len(names))
            values = [source.row(gene)[others] for source in sources.values()]
            probability = link_probability(base_rate, list(bins.values()), values)
            block = np.column_stack([np.full(len(others), gene), others, probability, *values])[probability >= floor]
            blocks.append(block)
            size += len(block)
            if size > 2 * top:
                blocks = [best(blocks)]
                size = top
                floor = blocks[0][-1, 2]
            advance(1)
    rows = best(blocks)
    labels = np.array(names, object)
    ends = pd.DataFrame(labels[rows[:, :2].astype(np.int64)], columns=["source", "target"], dtype=str)
    return ends.join(pd.DataFrame(rows[:, 2:], columns=["probability", *sources]))


class _GeneSources(NamedTuple):
    """This is what the command's files hold."""

    wanted: list[str]  # the genes to pair, which come first in each source
    examples: list[Links]  # the known pairs, and any unlinked ones
    places: dict[str, int]  # which gene each of their names means
    sources: Sources
    species: list[Any]
    skipped_annotations: dict[str, int] | None


def _read(settings: PriorSettings, provenance: Provenance) -> _GeneSources:
    """Read the genes, the example pairs and each kind of evidence."""
    genes = settings.genes
    gaf = settings.gaf
    obo = settings.obo
    gene_info = paths_in(settings.gene_info)
    provenance.read(
        *filter(None, (settings.known, settings.unlinked, genes, gaf, obo, settings.gene2pubmed, *gene_info))
    )
    species = Species(settings.species)
    wanted = {} if genes is None else read_gene_names(genes, settings.name_column, species)
    names = set().union(*wanted.values())  # they show the species, in a file of several
    examples = [read_pairs(settings.known, species, names, settings.min_score)]
    if settings.unlinked is not None:
        examples.append(read_pairs(settings.unlinked, species, names, min_score=0))
    names = names or set(examples[0].names)
    other_names = OtherNames(gene_info, species, names)
    ontology = None if obo is None else read_ontology(obo)
    annotations = None if gaf is None else read_annotations(gaf, ontology, species, other_names.of(names))
    if genes is None:
        wanted = {name: {name} for name in (annotations.symbols if annotations else examples[0].names)}
    require_range("The number of genes in --genes", len(wanted), 2)
    aliases, places = all_genes(wanted, examples, other_names)
    require_range("The number of genes", len(aliases), 2, _MOST_GENES)

    sources: dict[str, GoSimilarity | CoCitation] = {}
    if annotations:
        terms = list(map(annotations.terms_of, aliases))
        sources["go"] = GoSimilarity(terms, annotations.terms, ontology.parents if ontology else {})
        if annotations.skipped:
            notes.info(f"Skipped annotations: {describe_drops(annotations.skipped)}.")
    if settings.gene2pubmed is not None:
        ids = [{int(name) for name in names if name.isdecimal() and len(name) < 12} for names in aliases]
        sources["cocitation"] = CoCitation(ids, read_citations(settings.gene2pubmed, set().union(*ids), species))
    skipped = annotations.skipped if annotations else None
    return _GeneSources(list(wanted), examples, places, sources, sorted(species.taxa), skipped)


@command_without_input(PriorSettings)
def prior(settings: PriorSettings) -> Result:
    """Learn link probabilities for pairs of genes, from GO annotations, co-citation or both.

    How much each kind of evidence is worth is learnt from the `known` linked pairs.

    Returns
    -------
    Result
        `prior` has the likeliest pairs. It serves as the `prior` of `network`, `run` and `detect`.

    Examples
    --------
    >>> interlocus.prior(known="interactions.tsv", gaf="sgd.gaf.gz", obo="go-basic.obo").prior  # doctest: +SKIP

    References
    ----------
    Gao and Wang (2011), BMC Bioinformatics 12:359.
    """
    provenance = Provenance("prior", settings)
    with provenance.stage("read"):
        given = _read(settings, provenance)
    genes_without = _count_genes_without_evidence(given, settings)

    with provenance.stage("learn"):
        linked = _pairs(given.examples[0], given.places)
        if settings.unlinked is None:
            unlinked, count = _other_pairs(linked, np.random.default_rng(settings.seed))
        else:
            unlinked = _pairs(given.examples[1], given.places)
            count = len(unlinked)
        bins = _learn(given.sources, linked, unlinked, settings.known)
    base_rate = settings.base_rate or len(linked) / (len(linked) + count)
    provenance.record.learnt_prior = LearntPriorFacts(
        species=given.species,
        genes=len(given.wanted),
        skipped_annotations=given.skipped_annotations,
        genes_without=genes_without,
        linked=len(linked),
        unlinked=count,
        base_rate=base_rate,
        bins={name: vars(learnt) for name, learnt in bins.items()},
    )
    with provenance.stage("weigh"):
        table = _likeliest(given.wanted, given.sources, bins, base_rate, settings.top)
    return Result.of({"prior": table}, provenance)


def _count_genes_without_evidence(given: _GeneSources, settings: PriorSettings) -> dict[str, int]:
    """Return how many genes lack each kind of evidence. A file that has none of the genes is refused."""
    counts = {}
    for name, source in given.sources.items():
        without = [gene for gene, is_known in zip(given.wanted, source.known, strict=False) if not is_known]
        if len(without) == len(given.wanted):
            file = settings.gaf if name == "go" else settings.gene2pubmed
            raise InputError(f"{file} has none of the genes: {some_of(without)}.")
        if without:
            notes.info(f"{len(without):,} genes have no {name} evidence: {some_of(without)}.")
        counts[name] = len(without)
    return counts
