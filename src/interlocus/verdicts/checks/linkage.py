"""These checks find SNPs that may together tag one untyped variant, whose effect then passes for their interaction."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from interlocus.data.chromosomes import UNPLACED
from interlocus.data.linkage import same_locus
from interlocus.data.qc.markers import evenly
from interlocus.data.sets import Members
from interlocus.models.markers import standardised
from interlocus.models.refit import Conditioning
from interlocus.settings.study import USUAL_MISSING
from interlocus.stats.design_matrix import orthonormal_basis, residualised
from interlocus.verdicts.analysis import Analysis
from interlocus.verdicts.checks.check import INTERACTION_TO_SUSPECT, Check
from interlocus.verdicts.correction import INTERACTION
from interlocus.verdicts.evidence import Evidence
from interlocus.verdicts.findings import Verdict

USUAL_REACH = 10  # megabases. Haplotypes that long are found in every large human cohort.
_LD_Z = 5  # A correlation of so many standard errors is beyond chance, even among many pairs.
_LD_Z_IN_EACH_GROUP = 2  # True LD shows in the cases and in the controls alike, but each has fewer samples.
_DISTANT_LD = 0.1  # Between chromosomes, a smaller r squared is left-over ancestry.

_NEIGHBOURS = 12  # on each side, which make 144 pairs
_BEYOND_UNLINKED = 25  # The best of 144 unlinked pairs passes so many times their mean r squared once in 10,000.
_UNLINKED_SNPS = 48  # They give that mean to within a tenth.
_LEAST_R2 = 0.01  # A haplotype that correlates its neighbours less is too rare to matter.

_LEAST_OF_A_LOCUS = 0.002  # A pattern along a chromosome needs this variance, where one locus has a quarter.
_MOST_LINKED_MARKERS = 30  # More would mostly repeat each other.
_LEAST_PREDICTED = 0.5  # of a SNP's variance, by those markers
_MOST_MARKERS_FOR_GAPS = 50  # Markers are typed in batches, so a few show every pattern of gaps.


def _ld_beyond_ancestry(analysis: Analysis, pair: Members, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the correlations [row, column] of two lists of SNPs, given the ancestry away from the pair.

    Effects on a disease correlate SNPs too, but not in the same direction in all samples, in cases and in controls. So
    a correlation counts as 0 unless it is seen in each.
    """
    null, study = analysis.null, analysis.study
    ancestry = np.vstack([np.ones(study.n_samples), null.ancestry.terms_away_from(pair)])
    counts = standardised(study.genotypes, np.concatenate([rows, columns]))

    def correlations_in(group: np.ndarray) -> np.ndarray:
        left = residualised(counts[:, group], orthonormal_basis(ancestry[:, group]))
        left /= np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-3)
        return left[: len(rows)] @ left[len(rows) :].T

    overall = correlations_in(np.ones(study.n_samples, bool))
    is_seen = np.abs(overall) * math.sqrt(study.n_samples) > _LD_Z_IN_EACH_GROUP
    for group in analysis.trait_kind.groups(study).values():
        is_seen &= correlations_in(group) * np.sign(overall) * math.sqrt(group.sum()) > _LD_Z_IN_EACH_GROUP
    return overall * is_seen


def _neighbourhoods_are_linked(analysis: Analysis, pair: Members) -> bool:
    """Say whether LD reaches as far as the pair lies apart.

    A long haplotype need not correlate its two tags, but it correlates other SNPs around them, about as far apart.
    """
    study, distance = analysis.study, analysis.places.distance(pair)
    near_first, near_second = (analysis.places.around(snp, distance)[:_NEIGHBOURS] for snp in pair)
    positions = study.snps["pos"].to_numpy()
    are_far_apart = np.abs(positions[near_first][:, None] - positions[near_second]) >= distance / 2
    r2 = (_ld_beyond_ancestry(analysis, pair, near_first, near_second) ** 2)[are_far_apart].max()
    if r2 < max(_LEAST_R2, _BEYOND_UNLINKED / study.n_samples):
        return False
    # Relatives correlate unlinked SNPs too.
    markers, chromosomes = analysis.null.ancestry.markers, study.snps["chr"].to_numpy()
    unlinked = evenly(markers[chromosomes[markers] != chromosomes[pair[0]]], _UNLINKED_SNPS)
    if not len(unlinked):
        return True
    return r2 > _BEYOND_UNLINKED * (_ld_beyond_ancestry(analysis, pair, near_first, unlinked) ** 2).mean()


def _why_close(analysis: Analysis, pair: Members) -> str:
    """Say why two SNPs are too close, if they are."""
    limit, unit = analysis.settings.close, analysis.study.origin.map_unit
    distance = analysis.places.distance(pair) / 1e6
    if math.isnan(distance):
        # An unknown place is never taken as far. But in a study with no map at all, every pair would then be lost.
        if limit != 0 and analysis.places.has_map_for(analysis.places.share_a_chromosome(pair)):
            return "their distance is not known, so they may be close"
        return ""
    if distance < (USUAL_REACH if limit is None else limit):
        return f"{distance:.3g} {unit} apart, where one untyped variant can mimic an interaction"
    if limit is None and math.isfinite(distance) and _neighbourhoods_are_linked(analysis, pair):
        return f"{distance:.3g} {unit} apart, but this study's LD reaches that far"
    return ""


def _why_linked(analysis: Analysis, pair: Members) -> str:
    """Say how far two SNPs are in LD, if they clearly are. With --close 0 the user has ruled out untyped variants."""
    if analysis.settings.close == 0:
        return ""
    study = analysis.study
    plain_r2 = study.correlations(pair[0], pair[1:]).item() ** 2
    if plain_r2 * study.n_samples < _LD_Z_IN_EACH_GROUP**2 and not len(analysis.null.ancestry.scores):
        return ""
    r2 = _ld_beyond_ancestry(analysis, pair, np.array(pair[:1]), np.array(pair[1:])).item() ** 2
    if r2 * study.n_samples > _LD_Z**2 and (r2 >= _DISTANT_LD or analysis.places.share_a_chromosome(pair)):
        return f"in LD at r2 {r2:.2g}, where one untyped variant can mimic an interaction"
    return ""


def are_surely_close(analysis: Analysis, members: Members) -> bool:
    """Say from the map alone whether the set could be no more than a suspect. In a cross, a refit may clear it."""
    limit = analysis.settings.close
    if analysis.study.cross and limit is None:
        return False
    reach = 1e6 * (USUAL_REACH if limit is None else limit)
    return any(analysis.places.distance(pair) < reach for pair in itertools.combinations(members, 2))


def close_and_linked(analysis: Analysis, pairs: np.ndarray, r2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark which of very many pairs[pair, 2] are `close` by the map, and which are in `ld`, given their r squared."""
    limit = analysis.settings.close
    if limit == 0:
        return np.zeros(len(pairs), bool), np.zeros(len(pairs), bool)
    bases, share_a_chromosome = analysis.places.distances(pairs)
    may_be_close = np.isnan(bases) & analysis.places.has_map_for(share_a_chromosome)
    is_linked = (r2 * analysis.study.n_samples > _LD_Z**2) & ((r2 >= _DISTANT_LD) | share_a_chromosome)
    return may_be_close | (bases < 1e6 * (limit or USUAL_REACH)), is_linked


def may_tag_one_variant(analysis: Analysis, members: Members) -> bool:
    """Say whether the set would be flagged `close` or `ld`, whatever its evidence."""
    if analysis.study.cross and analysis.settings.close is None:
        return False
    pairs = itertools.combinations(members, 2)
    return any(_why_close(analysis, pair) or _why_linked(analysis, pair) for pair in pairs)


def _leading_terms(patterns: np.ndarray) -> np.ndarray:
    """Return terms [term, sample] of unit scale that span all but the least of these patterns [pattern, sample]."""
    samples = patterns.shape[1]
    _, sizes, directions = np.linalg.svd(patterns - patterns.mean(1, keepdims=True), full_matrices=False)
    terms = directions[sizes**2 > _LEAST_OF_A_LOCUS * samples] * math.sqrt(samples)
    return terms[: samples // 4]  # Most of the df must be left for the residual variance.


def _terms_of_linked_markers(analysis: Analysis, snp: int) -> np.ndarray | None:
    """Return terms that span the markers in LD with a SNP on its own chromosome.

    Return None unless they predict the SNP. It may then be mis-mapped, and they would miss an untyped variant too.
    """
    study = analysis.study
    others = np.flatnonzero((study.chromosomes == study.chromosomes[snp]) & (np.arange(study.n_snps) != snp))
    markers = evenly(others[same_locus(study, snp, others)], _MOST_LINKED_MARKERS)
    if not len(markers):
        return None
    terms = _leading_terms(standardised(study.genotypes, markers).astype(float))
    (own,) = standardised(study.genotypes, np.array([snp]))
    predicted_share = ((terms @ own / study.n_samples) ** 2).sum()
    return terms if predicted_share >= _LEAST_PREDICTED else None


def _terms_of_chromosome(analysis: Analysis, snp: int) -> np.ndarray:
    """Return terms [term, sample] that span the effect of any one locus on this chromosome of a cross.

    Who was typed counts too, since recombinants are often sought out in a batch that differs in other ways.
    """
    study = analysis.study
    assert study.uncertain
    loci = study.uncertain.between(snp)[:, 1:].reshape(-1, study.n_samples)
    markers = evenly(np.flatnonzero(study.chromosomes == study.chromosomes[snp]), _MOST_MARKERS_FOR_GAPS)
    gaps = study.uncertain.gaps(markers)
    return _leading_terms(np.vstack([loci, gaps[gaps.mean(1) > USUAL_MISSING]]).astype(float))


def _holds_given_the_chromosomes(evidence: Evidence, verdict: Verdict, pair: Members) -> bool:
    """Refit a pair in LD beside the markers of its chromosomes, where those tell what one untyped locus could do.

    In a cross they always do. In a population, two SNPs of one chromosome may tag a haplotype that no sum of its
    markers does. But no haplotype spans two chromosomes.
    """
    analysis, study = evidence.analysis, evidence.analysis.study
    if verdict.name != INTERACTION or (study.snps["chr"].iloc[list(pair)] == UNPLACED).any():
        return False
    one_of_each_chromosome = {study.chromosomes[snp]: snp for snp in reversed(pair)}.values()
    if study.cross and study.uncertain and analysis.settings.close is None:
        terms = [_terms_of_chromosome(analysis, snp) for snp in one_of_each_chromosome]
    elif len(one_of_each_chromosome) == len(pair):
        of_each_snp = [_terms_of_linked_markers(analysis, snp) for snp in pair]
        terms = [each for each in of_each_snp if each is not None]
        if len(terms) < len(pair):
            return False
    else:
        return False
    beside = evidence.tested_given(INTERACTION, Conditioning(terms))
    return any(outcome.test is verdict.significance.test and evidence.passes(outcome) for outcome in beside.outcomes)


def _first_cause(why: Callable[[Analysis, Members], str], evidence: Evidence, verdict: Verdict) -> str:
    """Return the cause for the first pair in the set that has one, and that the markers do not clear."""
    for pair in itertools.combinations(evidence.members, 2):
        cause = why(evidence.analysis, pair)
        if cause and not _holds_given_the_chromosomes(evidence, verdict, pair):
            return cause
    return ""


def _is_close(evidence: Evidence, verdict: Verdict) -> str:
    return _first_cause(_why_close, evidence, verdict)


def _is_in_ld(evidence: Evidence, verdict: Verdict) -> str:
    return _first_cause(_why_linked, evidence, verdict)


def _has_no_distance(evidence: Evidence, _: Verdict) -> bool:
    pairs = itertools.combinations(evidence.members, 2)
    return any(math.isnan(evidence.analysis.places.distance(pair)) for pair in pairs)


CLOSE = Check("close", "near enough for one untyped variant to mimic an interaction", _is_close, INTERACTION_TO_SUSPECT)
LD = Check("ld", "in LD, where one untyped variant can mimic an interaction", _is_in_ld, INTERACTION_TO_SUSPECT)
UNPLACED_SNP = Check(
    "unplaced", "a SNP has no known place, so the distance between them is not known", _has_no_distance
)
