"""One regression on all the findings, and what it loses with each term left out, as R/qtl's `fitqtl` gives."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.data.linkage import clump
from interlocus.data.sets import Members, snp_columns, with_p
from interlocus.models.null import NullModel
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Calls, Factors
from interlocus.verdicts.findings import NONE, SUSPECT, Finding

WHOLE_MODEL, LOCUS, INTERACTION = "model", "locus", "interaction"
_MOST_TERMS, _SAMPLES_FOR_A_TERM = 250, 5
_MOST_VALUES, _LEAST_TERMS = 1 << 23, 30  # a fit holds the design a few times over


class _Term(NamedTuple):
    kind: str
    members: Members
    row: int | None  # of its best finding
    loci: set[int]  # it is left out with any of these


def _parts(null: NullModel, findings: Sequence[Finding]) -> Iterator[tuple[_Term, np.ndarray]]:
    """Those of the best findings, for as long as the samples and the memory allow."""
    study = null.study
    shown = [(row, each) for row, each in enumerate(findings, 1) if each.verdict.name not in (NONE, SUSPECT)]
    snps = list(dict.fromkeys(snp for _, each in shown for snp in each.members))
    locus_of = {snp: lead for snp, (lead,) in zip(snps, clump(study, [(snp,) for snp in snps]), strict=True)}
    room = min(_MOST_TERMS, study.n_samples // _SAMPLES_FOR_A_TERM, max(_MOST_VALUES // study.n_samples, _LEAST_TERMS))
    seen = set[int]()
    for row, finding in shown:
        factors, loci, own = study.factors(finding.members), {locus_of[snp] for snp in finding.members}, []
        interacts = finding.claim.kind == INTERACTION
        needs_own_snps = interacts or len(finding.members) == 1  # a joint set is served by any SNPs of its loci
        for snp, factor in zip(finding.members, factors.each, strict=True):
            if snp not in seen and (needs_own_snps or locus_of[snp] not in seen):
                own.append((_Term(LOCUS, (locus_of[snp],), row, {locus_of[snp]}), _own_terms(Factors([factor]))))
        if interacts:
            own.append((_Term(INTERACTION, finding.members, row, loci), _own_terms(factors)))
        if (room := room - sum(len(terms) for _, terms in own)) < 0:
            return
        seen |= {*loci, *(finding.members if needs_own_snps else ())}
        yield from own


def _own_terms(factors: Factors) -> np.ndarray:
    """What one SNP adds to the mean, or a set to its main effects. So 0 serves a sample with a missing call."""
    if len(factors.each) == 1 and isinstance(factors.each[0], Calls) and factors.known.all():
        return factors.each[0].terms > 0
    known = factors.on(factors.known)
    main_effects = [factor.terms for factor in known.each] if len(known.each) > 1 else []
    terms = known.all_terms()[sum(map(len, main_effects)) :]
    given = np.vstack([np.ones(terms.shape[1]), *main_effects])
    filled = np.zeros((len(terms), len(factors.known)))
    filled[:, factors.known] = terms - np.linalg.lstsq(given.T, terms.T, rcond=None)[0].T @ given
    return filled


def model_table(null: NullModel, findings: Sequence[Finding], threads: int = 1) -> pd.DataFrame:
    """Given covariates and ancestry. A locus is left out together with its interactions."""
    parts, given = list(_parts(null, findings)), np.vstack(null.less_prediction.given(()).terms())
    owners = np.repeat(np.arange(len(parts)), [len(terms) for _, terms in parts])
    terms = {(term.kind, term.members): term for term, _ in reversed(parts)}
    listed = [_Term(WHOLE_MODEL, (), None, set())] * bool(parts)
    listed += sorted(terms.values(), key=lambda term: (term.kind != LOCUS, term.row, term.members))

    def left_out(term: _Term) -> np.ndarray:
        owned = [
            k
            for k, (part, _) in enumerate(parts)
            if part is term or (term.kind != INTERACTION and term.loci <= part.loci)
        ]
        return len(given) + np.flatnonzero(np.isin(owners, owned))

    regression = null.regression_on(Design.of(given, *(terms for _, terms in parts)))
    losses = regression.without_each(list(map(left_out, listed)), threads) if parts else []
    table = snp_columns(null.study, [term.members for term in listed]).filter(regex=r"^(snp|chr|pos|cm)\d")
    table.insert(0, "term", pd.Series([term.kind for term in listed], dtype=str))
    table.insert(1, "row", pd.array([term.row for term in listed], "Int64"))
    df, ratios, log_p = np.array(losses, float).reshape(-1, 3).T
    # For a measured trait these are shares of the sum of squares. For a disease they are Cox and Snell's.
    left = np.exp(-ratios[:1] / null.study.n_samples)
    shares = left * np.expm1(ratios / null.study.n_samples)
    return with_p(
        table.assign(df=df.astype(int), lod=ratios / (2 * math.log(10)), variance_explained=shares, log_p=log_p)
    )
