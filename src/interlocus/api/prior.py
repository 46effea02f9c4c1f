"""`interlocus prior`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interlocus.api.command import command_without_input
from interlocus.data.qc.filters import describe_drops
from interlocus.errors import InputError, require_range, some_of
from interlocus.io.annotation.gene_names import OTHER_NAMES_ADVICE, OtherNames, read_gene_names
from interlocus.io.annotation.links import Links, read_pairs
from interlocus.io.annotation.ontology import read_annotations, read_citations, read_ontology
from interlocus.io.annotation.species import Species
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
_MOST_GENES, _MOST_UNLINKED, _LEAST_KNOWN = 70_000, 500_000, 3


def _pairs(links: Links, places: dict[str, int]) -> pd.DataFrame:
    ends = np.sort([links.table[end].map(places) for end in ("source", "target")], axis=0)
    return pd.DataFrame(ends.T, columns=["first", "second"]).query("first != second").drop_duplicates()


def _other_pairs(linked: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
    """The unlinked pairs among the genes that have a known link, or a sample of them; and how many there are."""
    genes = np.unique(linked)
    count = math.comb(len(genes), 2)
    drawn = nth_pairs(rng.choice(count, min(count, _MOST_UNLINKED), replace=False))
    pairs = pd.DataFrame(genes[drawn], columns=linked.columns)
    return pairs[~pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(linked))], count - len(linked)


def _learn(sources: Sources, linked: pd.DataFrame, unlinked: pd.DataFrame, known: File) -> dict[str, Bins]:
    pairs, bins = pd.concat([linked, unlinked], ignore_index=True), {}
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
    """The `top` pairs by probability, then by the evidence itself, without ever holding many more."""

    def best(blocks: list[np.ndarray]) -> np.ndarray:
        rows = np.vstack(blocks)
        return rows[np.lexsort((rows[:, 1], rows[:, 0], *np.nan_to_num(-rows[:, :1:-1]).T))[:top]]

    blocks, size, floor = [], 0, 0.0
    with tracking("Weighing pairs", len(names) - 1) as advance:
        for gene in range(len(names) - 1):
            others = np.arange(gene + 1, len(names))
            values = [source.row(gene)[others] for source in sources.values()]
            probability = link_probability(base_rate, list(bins.values()), values)
            blocks.append(
                np.column_stack([np.full(len(others), gene), others, probability, *values])[probability >= floor]
            )
            if (size := size + len(blocks[-1])) > 2 * top:
                blocks, size = [best(blocks)], top
                floor = blocks[0][-1, 2]
            advance(1)
    rows, labels = best(blocks), np.array(names, object)
    ends = pd.DataFrame(labels[rows[:, :2].astype(np.int64)], columns=["source", "target"], dtype=str)
    return ends.join(pd.DataFrame(rows[:, 2:], columns=["probability", *sources]))


class _GeneSources(NamedTuple):
    wanted: list[str]  # the genes to pair, which come first in each source
    examples: list[Links]  # the known pairs, and any unlinked ones
    places: dict[str, int]  # which gene each of their names means
    sources: Sources
    species: list[Any]
    skipped_annotations: dict[str, int] | None


def _read(settings: PriorSettings, provenance: Provenance) -> _GeneSources:
    genes, gaf, obo, gene_info = settings.genes, settings.gaf, settings.obo, paths_in(settings.gene_info)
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
    """Link probabilities for pairs of genes, from GO annotations, co-citation or both.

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
    known, unlinked, gaf, gene2pubmed = settings.known, settings.unlinked, settings.gaf, settings.gene2pubmed
    with provenance.stage("read"):
        wanted, examples, places, sources, species, skipped = _read(settings, provenance)
    genes_without = {}
    for name, source in sources.items():
        without = [gene for gene, known_gene in zip(wanted, source.known, strict=False) if not known_gene]
        if len(without) == len(wanted):
            raise InputError(f"{gaf if name == 'go' else gene2pubmed} has none of the genes: {some_of(without)}.")
        if without:
            notes.info(f"{len(without):,} genes have no {name} evidence: {some_of(without)}.")
        genes_without[name] = len(without)

    with provenance.stage("learn"):
        linked = _pairs(examples[0], places)
        others, count = _other_pairs(linked, np.random.default_rng(settings.seed))
        if unlinked is not None:
            others = _pairs(examples[1], places)
            count = len(others)
        bins = _learn(sources, linked, others, known)
    base_rate = settings.base_rate or len(linked) / (len(linked) + count)
    provenance.record.learnt_prior = LearntPriorFacts(
        species=species,
        genes=len(wanted),
        skipped_annotations=skipped,
        genes_without=genes_without,
        linked=len(linked),
        unlinked=count,
        base_rate=base_rate,
        bins={name: vars(learnt) for name, learnt in bins.items()},
    )
    with provenance.stage("weigh"):
        table = _likeliest(wanted, sources, bins, base_rate, settings.top)
    return Result.of({"prior": table}, provenance)
