"""SNPs that may tag one untyped variant between them. Its own effect then passes for their interaction."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from interlocus.data.qc.markers import evenly
from interlocus.data.sets import Members
from interlocus.models.markers import standardised
from interlocus.models.refit import Conditioning
from interlocus.settings.study import USUAL_MISSING
from interlocus.stats.design_matrix import orthonormal_basis, residualised
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.check import OF_AN_INTERACTION, Check
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import Verdict

USUAL_REACH = 10  # megabases. Haplotypes that long are found in every large human cohort
_LD_Z, _LD_Z_IN_EACH = 5, 2  # beyond chance in all, and seen in cases and in controls
_DISTANT_LD = 0.1  # r squared. Between chromosomes, less than this is left-over ancestry
_LEAST_OF_A_LOCUS = 0.002  # a direction's variance. That of one locus is a quarter
_MOST_PATTERNS = 50
_NEIGHBOURS, _UNLINKED_SNPS = 12, 48
_BEYOND_UNLINKED, _LEAST_R2 = 25, 0.01  # of 144 unlinked pairs, the best passes 25 times their mean r2 once in 10,000


def _correlations(analysis: Analysis, pair: Members, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """[row, column], beyond ancestry, and 0 unless it is seen in all samples, in cases and in controls alike.

    Effects on the status correlate SNPs too, but not in the same direction in all three.
    """
    null, study = analysis.null, analysis.study
    ancestry = np.vstack([null.covariates[:1], null.ancestry.terms(null.ancestry.regions_of(pair))])
    counts, everyone = standardised(study.genotypes, np.concatenate([rows, columns])), np.ones(study.n_samples, bool)
    each = []
    for group in (everyone, *analysis.trait_kind.groups(study).values()):
        left = residualised(counts[:, group], orthonormal_basis(ancestry[:, group]))
        left /= np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-3)
        each.append((left[: len(rows)] @ left[len(rows) :].T, group.sum()))
    is_seen = np.all([r * np.sign(each[0][0]) * math.sqrt(size) > _LD_Z_IN_EACH for r, size in each], axis=0)
    return each[0][0] * is_seen


def _neighbourhoods_are_linked(analysis: Analysis, pair: Members) -> bool:
    """A long haplotype need not correlate its two tags, but it correlates others around them, about as far apart."""
    study, distance = analysis.study, analysis.places.distance(pair)
    rows, columns = (analysis.places.around(snp, distance)[:_NEIGHBOURS] for snp in pair)
    positions = study.snps["pos"].to_numpy()
    are_far = np.abs(positions[rows][:, None] - positions[columns]) >= distance / 2
    r2 = (_correlations(analysis, pair, rows, columns) ** 2)[are_far].max()
    if r2 < max(_LEAST_R2, _BEYOND_UNLINKED / study.n_samples):
        return False
    markers, chromosomes = analysis.null.ancestry.markers, study.snps["chr"].to_numpy()
    unlinked = evenly(markers[chromosomes[markers] != chromosomes[pair[0]]], _UNLINKED_SNPS)
    # Relatives correlate unlinked SNPs too.
    return not len(unlinked) or r2 > _BEYOND_UNLINKED * (_correlations(analysis, pair, rows, unlinked) ** 2).mean()


def _are_close(analysis: Analysis, pair: Members) -> str:
    """An unknown place is never taken as far, but in a study with no map at all, where every pair would be lost."""
    unit = analysis.study.origin.map_unit
    given, megabases = analysis.settings.close, analysis.places.distance(pair) / 1e6
    if math.isnan(megabases):
        return "their distance is not known, so they may be close" * (given != 0 and analysis.places.has_map_for(pair))
    if megabases < (USUAL_REACH if given is None else given):
        return f"{megabases:.3g} {unit} apart, where one untyped variant can mimic an interaction"
    if given is None and math.isfinite(megabases) and _neighbourhoods_are_linked(analysis, pair):
        return f"{megabases:.3g} {unit} apart, but this study's LD reaches that far"
    return ""


def _are_linked(analysis: Analysis, pair: Members) -> str:
    plain = analysis.study.correlations(pair[0], pair[1:]).item() ** 2
    if plain * analysis.study.n_samples < _LD_Z_IN_EACH**2 and not len(analysis.null.ancestry.scores):
        return ""
    r2 = _correlations(analysis, pair, np.array(pair[:1]), np.array(pair[1:])).item() ** 2
    is_clear = r2 * analysis.study.n_samples > _LD_Z**2 and (
        r2 >= _DISTANT_LD or analysis.places.share_a_chromosome(pair)
    )
    return f"in LD at r2 {r2:.2g}, where one untyped variant can mimic an interaction" * is_clear


def may_tag_one_variant(analysis: Analysis, members: Members) -> bool:
    """Whether the set would be flagged `close` or `ld`, whatever its evidence."""
    if analysis.study.cross and analysis.settings.close is None:
        return False
    return any(_are_close(analysis, pair) or _are_linked(analysis, pair) for pair in itertools.combinations(members, 2))


def _patterns(gaps: np.ndarray) -> np.ndarray:
    """Of gaps[marker, sample], those that are more than a few failed calls."""
    return gaps[gaps.mean(1) > USUAL_MISSING]


def _holds_given_the_chromosome(evidence: Evidence, verdict: Verdict, pair: Members) -> bool:
    """In a cross of two parents, the markers tell nearly all that any locus between them could show by itself."""
    analysis, claim, study = evidence.analysis, verdict.claim, evidence.analysis.study
    if not (study.cross and study.uncertain) or analysis.settings.close is not None:
        return False
    if verdict.name != INTERACTION or study.chromosomes[pair[0]] != study.chromosomes[pair[1]]:
        return False
    # Who was typed counts too. Recombinants are often sought out, in a batch that differs in other ways.
    along = evenly(np.flatnonzero(study.chromosomes == study.chromosomes[pair[0]]), _MOST_PATTERNS)
    loci = study.uncertain.between(pair[0])[:, 1:].reshape(-1, study.n_samples)
    loci = np.vstack([loci, _patterns(study.uncertain.gaps(along))]).astype(float)
    _, sizes, directions = np.linalg.svd(loci - loci.mean(1, keepdims=True), full_matrices=False)
    terms = directions[sizes**2 > _LEAST_OF_A_LOCUS * study.n_samples] * math.sqrt(study.n_samples)
    claims = evidence.refitted(INTERACTION, Conditioning([terms[: study.n_samples // 4]])).claims
    return any(each.test is claim.test and evidence.passes(each) for each in claims)


def _unless_it_holds(finds: Callable[[Analysis, Members], str]) -> Callable[[Evidence, Verdict], str]:
    def of_set(evidence: Evidence, verdict: Verdict) -> str:
        for pair in itertools.combinations(evidence.members, 2):
            if (cause := finds(evidence.analysis, pair)) and not _holds_given_the_chromosome(evidence, verdict, pair):
                return cause
        return ""

    return of_set


def _has_no_distance(evidence: Evidence, _: Verdict) -> bool:
    pairs = itertools.combinations(evidence.members, 2)
    return any(math.isnan(evidence.analysis.places.distance(pair)) for pair in pairs)


CLOSE = Check(
    "close",
    "near enough for one untyped variant to mimic an interaction",
    _unless_it_holds(_are_close),
    OF_AN_INTERACTION,
)
LD = Check(
    "ld", "in LD, where one untyped variant can mimic an interaction", _unless_it_holds(_are_linked), OF_AN_INTERACTION
)
UNPLACED_SNP = Check(
    "unplaced", "a SNP has no known place, so the distance between them is not known", _has_no_distance
)
