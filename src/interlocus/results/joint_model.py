"""The joint model is one regression on all the findings. Each term is left out in turn, as in R/qtl's `fitqtl`."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.linkage import clump
from interlocus.data.sets import Members, snp_columns, with_p
from interlocus.data.study import Study
from interlocus.models.null import NullModel
from interlocus.results.findings import sound_rows
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Design, Terms
from interlocus.stats.factors import Calls, Factors
from interlocus.verdicts.findings import Finding

WHOLE_MODEL = "model"
LOCUS = "locus"
INTERACTION = "interaction"

# The model takes the best findings for as long as the samples and the memory allow.
_MOST_PREDICTORS = 250
_SAMPLES_FOR_A_PREDICTOR = 5
_MOST_VALUES = 1 << 23  # of the design, which a fit holds a few times over
_LEAST_PREDICTORS = 30  # that the memory must allow, however many samples there are


class _Term(NamedTuple):
    """A term is a row of the table: the whole model, a locus or an interaction."""

    kind: str
    members: Members
    row: int | None  # of its best finding in `sets`
    loci: set[int]  # their lead SNPs. It is left out with any of these


class _ModelPart(NamedTuple):
    """One SNP or one interaction adds these rows to the design. A locus may have those of several SNPs."""

    term: _Term
    values: Terms


def model_table(null: NullModel, findings: Sequence[Finding], threads: int = 1) -> pd.DataFrame:
    """Return what the joint model loses without each term, given covariates and ancestry.

    A locus is left out together with its interactions. With n samples, a term's likelihood-ratio statistic G², and
    that of the whole model, G²(all), the share of the variance that is lost is

        exp(-G²(all) / n) (exp(G² / n) - 1)

    For a quantitative trait this is a share of the sum of squares. For a disease it is Cox and Snell's.
    """
    parts = list(_predictors(null.study, findings))
    terms = _listed_terms(parts)
    losses = []
    if parts:
        given = null.without_score.conditioned_on(()).terms()
        regression = null.regression_on(Design.of(*given, *(part.values for part in parts)))
        first = sum(map(len, given))
        losses = regression.without_each([first + _left_out(term, parts) for term in terms], threads)
    df, ratios, log_p = np.array(losses, float).reshape(-1, 3).T
    unexplained = np.exp(-ratios[:1] / null.study.n_samples)

    table = snp_columns(null.study, [term.members for term in terms]).filter(regex=r"^(snp|chr|pos|cm)\d")
    table.insert(0, "term", pd.Series([term.kind for term in terms], dtype=str))
    table.insert(1, "row", pd.array([term.row for term in terms], "Int64"))
    table = table.assign(
        df=df.astype(int),
        lod=ratios / (2 * math.log(10)),
        variance_explained=unexplained * np.expm1(ratios / null.study.n_samples),
        log_p=log_p,
    )
    return with_p(table)


def _predictors(study: Study, findings: Sequence[Finding]) -> Iterator[_ModelPart]:
    """Yield the predictors of the best findings, for as long as there is room."""
    shown = sound_rows(findings)
    snps = list(dict.fromkeys(snp for _, finding in shown for snp in finding.members))
    locus_of = {snp: lead for snp, (lead,) in zip(snps, clump(study, [(snp,) for snp in snps]), strict=True)}
    room_in_memory = max(_MOST_VALUES // study.n_samples, _LEAST_PREDICTORS)
    room = min(_MOST_PREDICTORS, study.n_samples // _SAMPLES_FOR_A_PREDICTOR, room_in_memory)
    seen: set[int] = set()
    for row, finding in shown:
        factors = finding.factors_in(study)
        loci = {locus_of[snp] for snp in finding.members}
        interacts = finding.significance.kind == INTERACTION
        needs_own_snps = interacts or len(finding.members) == 1  # a joint set is served by any SNPs of its loci
        parts = []
        for snp, factor in zip(finding.members, factors.each, strict=True):
            locus = locus_of[snp]
            if snp not in seen and (needs_own_snps or locus not in seen):
                parts.append(_ModelPart(_Term(LOCUS, (locus,), row, {locus}), _added_values(Factors([factor]))))
        if interacts:
            parts.append(_ModelPart(_Term(INTERACTION, finding.members, row, loci), _added_values(factors)))
        room -= sum(len(part.values) for part in parts)
        if room < 0:
            return
        seen |= loci
        if needs_own_snps:
            seen.update(finding.members)
        yield from parts


def _added_values(factors: Factors) -> Terms:
    """Return what one SNP adds to the mean, or a set to its main effects.

    These are residuals of a regression on the mean and any main effects. So 0 serves a sample with a missing call.
    """
    if len(factors.each) == 1 and isinstance(factors.each[0], Calls) and factors.known.all():
        return Category.of(factors.each[0].calls)
    known = factors.on(factors.known)
    main_effects = [factor.terms for factor in known.each] if len(known.each) > 1 else []
    terms = known.all_terms()[sum(map(len, main_effects)) :]
    given = np.vstack([np.ones(terms.shape[1]), *main_effects])
    filled = np.zeros((len(terms), len(factors.known)))
    filled[:, factors.known] = terms - np.linalg.lstsq(given.T, terms.T, rcond=None)[0].T @ given
    return filled


def _listed_terms(parts: Sequence[_ModelPart]) -> list[_Term]:
    """Return the whole model, then each locus once, and then the interactions."""
    if not parts:
        return []
    firsts: dict[tuple[str, Members], _Term] = {}
    for part in parts:
        firsts.setdefault((part.term.kind, part.term.members), part.term)
    ordered = sorted(firsts.values(), key=lambda term: (term.kind != LOCUS, term.row, term.members))
    return [_Term(WHOLE_MODEL, (), None, set()), *ordered]


def _left_out(term: _Term, parts: Sequence[_ModelPart]) -> np.ndarray:
    """Return the numbers of the predictors that go with a term. The whole model has no loci, and so takes them all."""
    if term.kind == INTERACTION:
        goes = [part.term is term for part in parts]
    else:
        goes = [term.loci <= part.term.loci for part in parts]
    return np.flatnonzero(np.repeat(goes, [len(part.values) for part in parts]))
