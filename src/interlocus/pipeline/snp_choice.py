"""This stage finds the SNPs that an option lists: by their names, by their genes, or as the loci of a GWAS result."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.linkage import are_linked, least_r2_of_a_locus
from interlocus.data.snps import snps_named
from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.gwas import SnpRows, read_snp_rows
from interlocus.io.snp_lists import ListedSnp, names_in, read_snp_list
from interlocus.io.text.rows import EmptyFileError, is_fraction, read_text
from interlocus.progress import notes
from interlocus.report.text import counted
from interlocus.results.provenance import Provenance
from interlocus.results.record import FocalSnpFacts, FollowUpFacts
from interlocus.settings.search import Listing, Names
from interlocus.verdicts.matching import ABSENT, NO_PROXIES, Matching, Panel, known_snps

_LOCUS_BASES = 500_000  # A GWAS hit with no other within so many bases is a locus that the study lacks.


class _Chosen(NamedTuple):
    """A list came to the SNPs of this mask, and to these entries that are no SNP of the study."""

    is_listed: np.ndarray
    others: list[str]


def named_snps(study: Study, given: Names, option: str, provenance: Provenance) -> _Chosen:
    """Find the SNPs of a plain list of names."""
    if isinstance(given, str | Path):
        provenance.read(given)
        return _by_name(study, read_snp_list(given, set(study.snps["snp"])), str(given))
    return _by_name(study, list(dict.fromkeys(map(str, given))), option)


def _by_name(study: Study, names: Sequence[str], source: str) -> _Chosen:
    """A name such as `4:998628` that no SNP has is taken as a place."""
    if not names:
        raise InputError(f"{source} lists no SNPs.")
    is_listed = snps_named(study.snps, names)
    # A repeated name has had its place or a number added.
    matched = {name[: cut.start()] for name in study.snps["snp"][is_listed] for cut in re.finditer("[:#]|$", name)}
    others = [name for name in names if name not in matched]
    if places := [snp for snp in map(ListedSnp.named, others) if snp.pos]:
        found = _matches(study, known_snps(places))
        is_listed[found] = True
        others = [name for name in others if name not in found.index]
    return _Chosen(is_listed, others)


def _matches(study: Study, listed: pd.DataFrame) -> pd.Series:
    """Return the study's SNP for each listed one that it has, by name or by place."""
    matches = Matching(Panel.of(study), listed, NO_PROXIES).snps["match"]
    return matches[matches != ABSENT]


def independent_loci(study: Study, snps: np.ndarray, log_p: np.ndarray, log_level: float) -> list[int]:
    """Return the leads among a GWAS's significant SNPs, which come best first.

    A SNP is no lead if it lies at a better one's locus. Nor is it if weaker LD with a better one accounts for it, so
    that (z - r z') / sqrt(1 - r^2) falls short of the level.
    """
    z, least_z = -special.ndtri_exp(log_p - math.log(2)), -special.ndtri_exp(log_level - math.log(2))
    is_left, leads = np.ones(len(snps), bool), []
    for row, lead in enumerate(snps.tolist()):
        if not is_left[row]:
            continue
        leads.append(lead)
        near = np.flatnonzero(is_left & (study.chromosomes[snps] == study.chromosomes[lead]))
        near = near[are_linked(study, lead, snps[near])]
        r = np.abs(study.correlations(lead, snps[near])).clip(0, 0.999)
        stands_alone = (z[near] - r * z[row]) / np.sqrt(1 - r**2) >= least_z
        is_left[near] = stands_alone & (r**2 < least_r2_of_a_locus(study.n_samples))
    return leads


def _absent_loci(hits: pd.DataFrame, found: pd.Index) -> list[str]:
    """Name the best hit of each stretch of the genome in which the study has none."""
    absent = []
    for _, own in hits.groupby("chr", dropna=False, sort=False):
        positions = own["pos"].to_numpy(float, na_value=np.nan)
        is_found = own.index.isin(found)
        covered = positions[is_found]
        for name, position in zip(own.index[~is_found], positions[~is_found], strict=True):
            if not (np.abs(covered - position) <= _LOCUS_BASES).any():
                absent.append(name)
                covered = np.append(covered, position)
    return absent


def _of_table(study: Study, rows: SnpRows, path: str | Path, settings: Listing) -> _Chosen:
    table, is_listed = rows.table, np.zeros(study.n_snps, bool)
    if table.empty:
        raise InputError(
            f"{path}: none of its {counted(rows.rows_read, 'SNP')} has a P under --max-p {settings.max_p:g}."
        )
    found = _matches(study, table)
    if "log_p" not in table:
        is_listed[found] = True
        return _Chosen(is_listed, [name for name in table.index if name not in found.index])
    log_p = table.loc[found.index, "log_p"].to_numpy()
    is_listed[independent_loci(study, found.to_numpy(), log_p, math.log(settings.max_p))] = True
    notes.info(
        f"{Path(path).name} has {counted(len(table), 'SNP')} with a P under {settings.max_p:g}. The study has "
        f"{len(found):,} of them, which lie at {is_listed.sum():,} independent loci."
    )
    return _Chosen(is_listed, _absent_loci(table, found.index))


def _listed(study: Study, given: Names, option: str, settings: Listing, provenance: Provenance) -> _Chosen:
    """Read the list, which may be a table or a GWAS result. It is read only once, since it may be a pipe."""
    if not isinstance(given, str | Path):
        settings.refuse_unused(True, "a list that is no GWAS result", "max_p")
        return named_snps(study, given, option, provenance)
    provenance.read(given)
    try:
        text = read_text(given, titled=False)
    except EmptyFileError:
        raise InputError(f"{given} lists no SNPs.") from None
    rows = read_snp_rows(text, math.log(settings.max_p))
    settings.refuse_unused(rows is None or "log_p" not in rows.table, f"{given}, which has no P values", "max_p")
    if rows is None:
        if sum(map(is_fraction, text.peek())) > 1:
            raise text.fault(text.first.line, "this is like a GWAS result that has lost its header. Put that back.")
        return _by_name(study, names_in(text, set(study.snps["snp"])), str(given))
    return _of_table(study, rows, given, settings)


def chosen_snps(
    study: Study, given: Names, option: str, genes: GeneMap | None, settings: Listing, provenance: Provenance
) -> np.ndarray:
    """Return the SNPs that `--with` or `--among` lists, and those in its genes. A name is a SNP's if it can be."""
    is_chosen, other_names = _listed(study, given, option, settings, provenance)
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
        is_chosen[snps_of_gene[gene]] = True

    causes = []
    if absent:
        advice = "Nor does --genes have them." if genes else "For genes, add --genes. For places, check the build."
        causes.append(f"These SNPs of {option} are absent or were dropped: {study.why_absent(absent)}. {advice}")
    if empty:
        causes.append(f"These genes of {option} hold no SNP (see --gene-border): {some_of(empty)}.")
    if is_chosen.sum() < (2 if option == "--among" else 1):
        left = "only one SNP, and so no pair" if is_chosen.any() else "nothing to search"
        raise InputError(" ".join([f"{option} leaves {left}.", *causes]))
    for cause in causes:
        notes.info(cause)
    provenance.record.follow_up = FollowUpFacts(
        focal=FocalSnpFacts(snps=int(is_chosen.sum()), genes=list(dict.fromkeys(used_genes))),
        absent_snps=absent + empty,
        absent_words=", ".join(filter(None, [study.why_absent(absent), some_of(empty)])),
    )
    return np.flatnonzero(is_chosen)
