"""This stage matches what the user knows beforehand with the study.

That is where the genes lie, which SNPs to follow up or to condition on, and which genes or SNPs may be linked.
"""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.snps import MEGABASES, snps_named
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_names import OTHER_NAMES_ADVICE, OtherNames, Species
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.io.annotation.links import Links, checked_links, read_links, strongest, without_direction
from interlocus.io.snp_lists import read_snp_list
from interlocus.networks.knowledge import find_genes
from interlocus.progress import notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import FocalSnpFacts, FollowUpFacts, GeneFacts, PriorFacts, recorded
from interlocus.settings.networks import GeneNaming
from interlocus.settings.option import paths_in
from interlocus.settings.search import Focusing, Knowledge, Names
from interlocus.verdicts.weights import PairWeights

PriorSource: TypeAlias = str | Path | pd.DataFrame

MOST_CONDITIONS = 100  # Each adds two terms to every refit.
_FEW_IN_GENES = 0.05  # of the SNPs. A whole annotation holds a third or more.
_LINK_COLUMNS = ["source", "target", "probability"]


@dataclasses.dataclass(frozen=True)
class Focus:
    """These are the user's genes and SNPs. A SNP is given by its index in the study."""

    genes: GeneMap | None = None
    focal: np.ndarray | None = None  # the SNPs of --with. Only the sets that hold one of them are searched
    conditions: Sequence[int] = ()  # the SNPs of --condition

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


def open_focus(study: Study, settings: Focusing, provenance: Provenance, with_: Names | None = None) -> Focus:
    """Read `--genes`, `--condition` and the list of `--with`, for a command that has that option."""
    genes = None
    if settings.genes is not None:
        border_in_bases = 1000 * (settings.gene_border or 0)
        genes = _gene_map(study, settings.genes, border_in_bases, provenance)
    focal = None if with_ is None else _focal_snps(study, with_, genes, provenance)
    return Focus(genes, focal, conditions_of(study, settings.condition, provenance))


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


def _listed_snps(study: Study, given: Names, option: str, provenance: Provenance) -> tuple[np.ndarray, list[str]]:
    """Return the mask of the SNPs that an option lists, and the listed names that no SNP has."""
    if isinstance(given, str | Path):
        provenance.read(given)
        names = read_snp_list(given, set(study.snps["snp"]))
        source = str(given)
    else:
        names = list(dict.fromkeys(map(str, given)))
        source = option
    if not names:
        raise InputError(f"{source} lists no SNPs.")
    is_listed = snps_named(study.snps, names)
    # A repeated name has had its place or a number added.
    matched = {name[: cut.start()] for name in study.snps["snp"][is_listed] for cut in re.finditer("[:#]|$", name)}
    return is_listed, [name for name in names if name not in matched]


def _focal_snps(study: Study, given: Names, genes: GeneMap | None, provenance: Provenance) -> np.ndarray:
    """Return the SNPs that `--with` lists, and those in its genes. A name is a SNP's if it can be."""
    is_focal, other_names = _listed_snps(study, given, "--with", provenance)
    snps_of_gene = genes.snps_in_genes(study.snps) if genes and other_names else {}
    used_genes: list[str] = []
    absent = []
    empty = []
    for name in other_names:
        named = list(genes.named(name)) if genes else []
        with_snps = [gene for gene in named if gene in snps_of_gene]
        used_genes += with_snps
        if not named:
            absent.append(name)
        elif not with_snps:
            empty.append(name)
    for gene in used_genes:
        is_focal[snps_of_gene[gene]] = True

    causes = []
    if absent:
        advice = "Nor does --genes have them." if genes else "For genes, add --genes."
        causes.append(f"These SNPs of --with are absent or were dropped: {study.why_absent(absent)}. {advice}")
    if empty:
        causes.append(f"These genes of --with hold no SNP (see --gene-border): {some_of(empty)}.")
    if not is_focal.any():
        raise InputError(" ".join(["--with leaves nothing to search.", *causes]))
    for cause in causes:
        notes.info(cause)
    provenance.record.follow_up = FollowUpFacts(
        focal=FocalSnpFacts(snps=int(is_focal.sum()), genes=list(dict.fromkeys(used_genes))),
        absent_snps=absent + empty,
        absent_words=", ".join(filter(None, [study.why_absent(absent), some_of(empty)])),
    )
    return np.flatnonzero(is_focal)


def conditions_of(study: Study, given: Names | None, provenance: Provenance) -> list[int]:
    """Return the SNPs that `--condition` lists, all of which must be in the study."""
    if given is None:
        return []
    is_listed, absent = _listed_snps(study, given, "--condition", provenance)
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
    prior: PriorSource, directed: bool | None, naming: GeneNaming, names: list[str], noun: str, provenance: Provenance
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
    notes.info(f"The prior has {len(table):,} links between {noun}, with {'a' if links.directed else 'no'} direction.")
    if unmatched_names:
        notes.info(
            f"{len(unmatched_names):,} of the prior's names match none of the {noun}: {some_of(unmatched_names)}."
        )
    return Links(links.name, table, links.directed)


def _open_links(prior: PriorSource, directed: bool | None, species: Species, names: list[str]) -> Links:
    if not isinstance(prior, pd.DataFrame):
        return read_links(prior, directed=directed, species=species, wanted=names)
    if not set(_LINK_COLUMNS) <= set(prior.columns):
        raise InputError(f"A table given as `prior` needs the columns {', '.join(_LINK_COLUMNS)}.")
    return checked_links("`prior`", prior[_LINK_COLUMNS].astype({"source": str, "target": str}), directed)
