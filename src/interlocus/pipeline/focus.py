"""What the user says of the genome beforehand: where its genes lie, and which SNPs to follow up or to condition on."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from interlocus.data.snps import MEGABASES, snps_named
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.io.snp_lists import read_snp_list
from interlocus.progress import notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import FocalSnpFacts, FollowUpFacts, GeneFacts
from interlocus.settings.search import Focusing, Names

MOST_CONDITIONS = 100  # each adds two terms to every refit
_FEW_IN_GENES = 0.05  # of the SNPs. A whole annotation holds a third or more


@dataclasses.dataclass(frozen=True)
class Focus:
    """SNPs are indices into the study. With `focal`, only the sets that hold one of those are searched."""

    genes: GeneMap | None = None
    focal: np.ndarray | None = None
    conditions: Sequence[int] = ()

    @property
    def focal_count(self) -> int | None:
        return None if self.focal is None else len(self.focal)


def _gene_map(study: Study, path: str | Path, border: float, provenance: Provenance) -> GeneMap:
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
    genes, inside = GeneMap(ranges, border), np.zeros(study.n_snps, bool)
    for snps in genes.snps_in_genes(study.snps).values():
        inside[snps] = True
    count, are_few = ranges["gene"].nunique(), bool(inside.mean() < _FEW_IN_GENES)
    provenance.record.genes = GeneFacts(genes=count, snps_inside=int(inside.sum()), few_inside=are_few)
    notes.info(
        f"{inside.sum():,} of {study.n_snps:,} SNPs lie in the {counted(count, 'gene')} of {Path(path).name}."
        + " Unless these are candidates, check the genome build." * are_few
    )
    return genes


def _names(study: Study, given: Names, option: str, provenance: Provenance) -> list[str]:
    if is_file := isinstance(given, str | Path):
        provenance.read(given)
    known = set(study.snps["snp"])
    names = read_snp_list(given, known) if isinstance(given, str | Path) else list(dict.fromkeys(map(str, given)))
    if not names:
        raise InputError(f"{given if is_file else option} lists no SNPs.")
    return names


def _find_snps(study: Study, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """The mask of the SNPs with these names, and the names that no SNP has."""
    found = snps_named(study.snps, names)
    # A repeated name has had its place or a number added.
    known = {name[: cut.start()] for name in study.snps["snp"][found] for cut in re.finditer("[:#]|$", name)}
    return found, [name for name in names if name not in known]


def _holding(study: Study, given: Names, genes: GeneMap | None, provenance: Provenance) -> np.ndarray:
    """A name is a SNP's if it can be, and else a gene's."""
    found, others = _find_snps(study, _names(study, given, "--with", provenance))
    in_genes = genes.snps_in_genes(study.snps) if genes and others else {}
    named = {name: list(genes.named(name)) if genes else [] for name in others}
    used = list(dict.fromkeys(gene for each in named.values() for gene in each if gene in in_genes))
    for gene in used:
        found[in_genes[gene]] = True
    absent = [name for name, each in named.items() if not each]
    empty = [name for name, each in named.items() if each and in_genes.keys().isdisjoint(each)]
    causes = []
    if absent:
        advice = " Nor does --genes have them." if genes else " For genes, add --genes."
        causes.append(f"These SNPs of --with are absent or were dropped: {study.why_absent(absent)}.{advice}")
    if empty:
        causes.append(f"These genes of --with hold no SNP (see --gene-border): {some_of(empty)}.")
    if not found.any():
        raise InputError(" ".join(["--with leaves nothing to search.", *causes]))
    for cause in causes:
        notes.info(cause)
    provenance.record.follow_up = FollowUpFacts(
        focal=FocalSnpFacts(snps=int(found.sum()), genes=used),
        absent_snps=absent + empty,
        absent_words=", ".join(filter(None, [study.why_absent(absent), some_of(empty)])),
    )
    return np.flatnonzero(found)


def conditions_of(study: Study, given: Names | None, provenance: Provenance) -> list[int]:
    if given is None:
        return []
    found, absent = _find_snps(study, _names(study, given, "--condition", provenance))
    if absent:
        raise InputError(
            f"These SNPs of --condition are absent or were dropped by a filter: {study.why_absent(absent)}."
        )
    if (count := found.sum()) > MOST_CONDITIONS:
        raise InputError(f"--condition takes up to {MOST_CONDITIONS} SNPs, not {count:,}. Give a score in --covar.")
    snps = np.flatnonzero(found).tolist()
    provenance.record.conditions = study.names(snps)
    return snps


def open_focus(study: Study, settings: Focusing, provenance: Provenance, with_: Names | None = None) -> Focus:
    border = 1000 * (settings.gene_border or 0)
    genes = None if settings.genes is None else _gene_map(study, settings.genes, border, provenance)
    return Focus(
        genes,
        None if with_ is None else _holding(study, with_, genes, provenance),
        conditions_of(study, settings.condition, provenance),
    )
