"""This stage matches what the user knows beforehand with the study.

That is where the genes lie, which SNPs to follow up or to condition on, and which genes or SNPs may be linked.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.snps import MEGABASES
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_names import OTHER_NAMES_ADVICE, OtherNames, Species
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.io.annotation.links import Links, checked_links, read_links, strongest, without_direction
from interlocus.networks.knowledge import find_genes
from interlocus.pipeline.snp_choice import chosen_snps, named_snps
from interlocus.progress import notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import GeneFacts, PriorFacts, recorded
from interlocus.settings.networks import GeneNaming
from interlocus.settings.option import paths_in
from interlocus.settings.search import Focusing, Knowledge, Listing, Names, RunSettings
from interlocus.verdicts.weights import PairWeights

PriorSource: TypeAlias = str | Path | pd.DataFrame

MOST_AMONG = 4000  # Their 8 million pairs take a gigabyte as a file, and a few in memory.
MOST_CONDITIONS = 100  # Each adds two terms to every refit.
_FEW_IN_GENES = 0.05  # of the SNPs. A whole annotation holds a third or more.
_LINK_COLUMNS = ["source", "target", "probability"]


@dataclasses.dataclass(frozen=True)
class Focus:
    """These are the user's genes and SNPs. A SNP is given by its index in the study."""

    genes: GeneMap | None = None
    focal: np.ndarray | None = None  # the SNPs of --with. Only the sets that hold one of them are searched
    conditions: Sequence[int] = ()  # the SNPs of --condition
    among: np.ndarray | None = None  # the SNPs of --among, whose pairs are all tested

    @property
    def focal_count(self) -> int | None:
        """Return the number of focal SNPs, or None if the whole genome is searched."""
        return None if self.focal is None else len(self.focal)

    def keeping(self, sets: Iterable[Members]) -> list[Members]:
        """Return the sets that the search covers. A method looks everywhere, but the correction counts only these."""
        if self.focal is None:
            return list(sets)
        focal = set(self.focal.tolist())
        return [members for members in sets if not focal.isdisjoint(members)]


def open_focus(study: Study, settings: Focusing, provenance: Provenance) -> Focus:
    """Read `--genes` and `--condition`, and the lists of `--with` and `--among` for a command that has those."""
    genes = None
    if settings.genes is not None:
        border_in_bases = 1000 * (settings.gene_border or 0)
        genes = _gene_map(study, settings.genes, border_in_bases, provenance)
    focal = among = None
    if isinstance(settings, Listing) and settings.with_ is not None:
        focal = chosen_snps(study, settings.with_, "--with", genes, settings, provenance)
    if isinstance(settings, RunSettings) and settings.among is not None:
        among = chosen_snps(study, settings.among, "--among", genes, settings, provenance)
        if len(among) > MOST_AMONG:
            raise InputError(
                f"--among takes up to {MOST_AMONG:,} SNPs, not {len(among):,}. To search more, give them as --with."
            )
    return Focus(genes, focal, conditions_of(study, settings.condition, provenance), among)


def _gene_map(study: Study, path: str | Path, border: float, provenance: Provenance) -> GeneMap:
    """Read where the genes lie, and say how many of the SNPs they hold."""
    provenance.read(path)
    chromosomes = study.snps.loc[study.snps["pos"] > 0, "chr"].unique().tolist()
    if not chromosomes:
        raise InputError(f"--genes needs the SNPs' positions, and {study.origin.name} gives none. See --map.")
    if study.origin.map_unit != MEGABASES:
        raise InputError(f"--genes needs a physical map, and {study.origin.name} has only centimorgans. See --map.")
    ranges = read_gene_ranges(path, chromosomes)
    if not ranges["chr"].isin(chromosomes).any():
        raise InputError(
            f"{path} shares no chromosome with the study. Its genes lie on {some_of(ranges['chr'].unique())}, and the "
            f"SNPs on {some_of(chromosomes)}."
        )
    genes = GeneMap(ranges, border)
    is_inside = np.zeros(study.n_snps, bool)
    for snps in genes.snps_in_genes(study.snps).values():
        is_inside[snps] = True
    facts = GeneFacts(
        genes=ranges["gene"].nunique(),
        snps_inside=int(is_inside.sum()),
        few_inside=bool(is_inside.mean() < _FEW_IN_GENES),
    )
    provenance.record.genes = facts
    of_the_file = f"{counted(facts.genes, 'gene')} of {Path(path).name}"
    note = f"{facts.snps_inside:,} of {study.n_snps:,} SNPs lie in the {of_the_file}."
    if facts.few_inside:
        note += " Unless these are candidates, check the genome build."
    notes.info(note)
    return genes


def conditions_of(study: Study, given: Names | None, provenance: Provenance) -> list[int]:
    """Return the SNPs that `--condition` lists, all of which must be in the study."""
    if given is None:
        return []
    is_listed, absent = named_snps(study, given, "--condition", provenance)
    if absent:
        raise InputError(
            f"These SNPs of --condition are absent or were dropped by a filter: {study.why_absent(absent)}."
        )
    snps = np.flatnonzero(is_listed).tolist()
    if len(snps) > MOST_CONDITIONS:
        raise InputError(f"--condition takes up to {MOST_CONDITIONS} SNPs, not {len(snps):,}. Give a score in --covar.")
    provenance.record.conditions = study.names(snps)
    return snps


def pair_weights(
    settings: Knowledge, study: Study, genes: GeneMap | None, provenance: Provenance
) -> PairWeights | None:
    """Return the weights that `--prior` gives to pairs of SNPs. It links the `genes`, or without them the SNPs."""
    if settings.prior is None:
        return None
    if genes is None:
        noun = "SNPs"
        snps_of_name = dict(zip(study.snps["snp"], np.arange(study.n_snps)[:, None], strict=True))
    else:
        noun = "genes with a SNP"
        snps_of_name = genes.snps_in_genes(study.snps)
        if not snps_of_name:
            raise InputError("No SNP lies in any of the --genes, so --prior links none. Is the genome build the same?")
    links = matched_links(settings.prior, False, settings, list(snps_of_name), noun, provenance)
    weights = PairWeights(list(snps_of_name.values()), links.table, study.n_snps)
    if not weights.supported:
        raise InputError(f"{links.name}: every link between {noun} has the probability 0.")
    facts = recorded(provenance.record.prior)
    facts.supported_pairs = weights.supported
    facts.largest_weight = weights.largest
    return weights


def matched_links(
    prior: PriorSource,
    directed: bool | None,
    naming: GeneNaming,
    names: list[str],
    noun: str,
    provenance: Provenance,
    subject: str = "The prior",
) -> Links:
    """Return the prior's links that have both ends among the `names`, with each end as its index there.

    `noun` says what the names are of, for the messages.
    """
    species = Species(naming.species)
    gene_info = paths_in(naming.gene_info)
    if not isinstance(prior, pd.DataFrame):
        provenance.read(prior)
    provenance.read(*gene_info)
    links = _open_links(prior, directed, species, names)
    places = find_genes(links, {name: (name,) for name in names}, OtherNames(gene_info, species, names))
    table = links.table.assign(source=links.table["source"].map(places), target=links.table["target"].map(places))
    table = table.dropna().astype({"source": int, "target": int}).query("source != target")
    if table.empty:
        raise InputError(
            f"{links.name}: no link joins two of the {noun}. It names {some_of(links.names, 3)}, and the {noun} are "
            f"{some_of(names, 3)}. {OTHER_NAMES_ADVICE}"
        )
    unmatched_names = [name for name in links.names if name not in places]
    unmatched_links = len(links.table) - len(table)
    table = strongest(table if links.directed else without_direction(table))  # Two proteins may be one gene.
    provenance.record.prior = PriorFacts(
        directed=links.directed, links=len(table), unmatched_links=unmatched_links, unmatched_names=len(unmatched_names)
    )
    notes.info(f"{subject} has {len(table):,} links between {noun}, with {'a' if links.directed else 'no'} direction.")
    if unmatched_names:
        notes.info(f"{len(unmatched_names):,} of its names match none of the {noun}: {some_of(unmatched_names)}.")
    return Links(links.name, table, links.directed)


def _open_links(prior: PriorSource, directed: bool | None, species: Species, names: list[str]) -> Links:
    if not isinstance(prior, pd.DataFrame):
        return read_links(prior, directed=directed, species=species, wanted=names)
    if not set(_LINK_COLUMNS) <= set(prior.columns):
        raise InputError(f"A table given as `prior` needs the columns {', '.join(_LINK_COLUMNS)}.")
    return checked_links("`prior`", prior[_LINK_COLUMNS].astype({"source": str, "target": str}), directed)
