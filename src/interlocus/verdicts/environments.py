"""The loci whose effects differ by environment are found here, in a trait that has records in several.

Relatives respond alike to an environment. So each test allows for what the covariates and the families predict of its
term, and is divided by any inflation that the other regions still show.
"""

import math
from collections.abc import Sequence

import numpy as np

from interlocus.data.linkage import Clumps, are_linked
from interlocus.data.records import LineEffects
from interlocus.data.sets import Members
from interlocus.models.ancestry import leading_components
from interlocus.models.environments import effects_by_environment
from interlocus.models.inflation import snp_inflation
from interlocus.models.markers import StandardCounts, in_blocks, spread, standardised
from interlocus.models.null import NullModel
from interlocus.models.strata import LevelEffects
from interlocus.progress import tracking
from interlocus.stats.design_matrix import Design
from interlocus.stats.factors import Factors
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.correction import INTERACTION, Correction
from interlocus.verdicts.exposures import EXPOSURE_TEST, MOST_SCREENED
from interlocus.verdicts.findings import NONE, Finding, Significance, Verdict

_FAILURES = 10  # Loci are tested down the list, until so many in a row have failed.
_MOST_GIVEN = 3  # So many better loci that a SNP is linked to enter its test.
_MOST_MARKERS = 2000  # which tell the families apart, and whose inflation is measured
_MOST_AXES = 100  # A breeder's trial has far more families than a cohort has ancestries.
_LINES_FOR_AN_AXIS = 20


class Environments:
    """This tests the terms of any SNP or set for effects that differ among the environments of one trait."""

    def __init__(self, null: NullModel) -> None:
        assert null.lines is not None
        self._null, self._lines, study = null, null.lines, null.study
        self._contrasts = self._contrasts_beyond_structure().astype(np.float32)
        self._markers = spread(null.ancestry.markers, 0 if study.cross else _MOST_MARKERS)  # A cross has no structure.
        self._counts = StandardCounts(study.genotypes, self._markers, null.threads)
        self._loadings = np.zeros((len(self._markers), 0), np.float32)
        if len(self._markers):
            most = min(_MOST_AXES, study.n_samples // _LINES_FOR_AN_AXIS)
            self._loadings = leading_components(study.genotypes, self._markers, null.threads, most)[:, :most]
        self._of_markers = log_chi2_tail(self._z_squared(self._markers), 1)

    def _structure_away_from(self, members: Members) -> Design:
        """Return the covariates, and the axes of ancestry and of families that the other regions give."""
        ancestry = self._null.ancestry
        terms = [ancestry.terms_away_from(members)]
        if self._loadings.size:
            elsewhere = ~np.isin(ancestry.regions[self._markers], list(ancestry.regions_of(members)))
            terms.append(self._counts.by_sample(self._loadings * elsewhere[:, None]).astype(float))
        return self._null.covariate_design.plus(np.vstack(terms))

    def _contrasts_beyond_structure(self) -> np.ndarray:
        """Return how far each line lies from its own mean in each environment, as [environment, line]."""
        lines, structure = self._lines, Design.of(*self._null.covariates, self._null.ancestry.terms())
        is_compared = (lines.weights > 0) & (np.count_nonzero(lines.weights, axis=1)[:, None] > 1)
        deviations, contrasts = lines.in_environments - lines.values[:, None], np.zeros(lines.weights.shape[::-1])
        for own, values, present in zip(contrasts, deviations.T, is_compared.T, strict=True):
            if present.any():
                left = structure.on(present).residualised(values[present])
                own[present] = left / left.std() if left.std() > 1e-6 * lines.values.std() else 0
        return contrasts[contrasts.any(1)]

    @property
    def can_be_compared(self) -> bool:
        """Say whether some lines have records in several environments."""
        return len(self._contrasts) > 1

    def _z_squared(self, snps: np.ndarray) -> np.ndarray:
        """Return the score tests [snp, environment] of the contrasts, each by itself."""
        squares, study = np.empty((len(snps), len(self._contrasts))), self._null.study
        regions = self._null.ancestry.regions[snps]
        for region in np.unique(regions):
            rows = np.flatnonzero(regions == region)
            structure = self._structure_away_from((int(snps[rows[0]]),))
            for block in in_blocks(len(rows), study.n_samples):
                counts = structure.residualised(standardised(study.genotypes, snps[rows[block]])).astype(np.float32)
                variances = np.square(counts) @ np.square(self._contrasts).T
                squares[rows[block]] = np.square(counts @ self._contrasts.T) / np.maximum(variances, 1e-3)
        return squares

    def effects(self, members: Members, factors: Factors, beside: Sequence[int] = ()) -> LevelEffects:
        """Estimate the effect of a SNP's allele count, or of a set's product, in each environment."""
        null, used = self._null, factors.known
        regions, own = null.ancestry.regions_of(members), factors.on(used)
        nearby = [snp for snp in null.conditioning_snps if null.ancestry.regions[snp] in regions]
        term, lower_order = own.product()[0], own.lower_order()
        structure = self._structure_away_from(members).on(used)
        of_other_loci = null.regression_on(null.design(members, nearby)).fitted
        given = [
            term - structure.residualised(term),
            (of_other_loci - of_other_loci.mean())[used],
            *lower_order,
            *standardised(null.study.genotypes, np.array(beside, np.int64))[:, used],
        ]
        given = [each for each in given if each.std() > 1e-9 * (np.abs(each).max() + null.response.std())]
        lines = LineEffects(*(each[used] for each in self._lines))
        effects = effects_by_environment(lines, np.reshape(given, (-1, len(term))), term)
        if len(members) > 1:
            return effects.inflated(null.inflation(members))
        elsewhere = ~np.isin(null.ancestry.regions[self._markers], list(regions))
        return effects.inflated(snp_inflation(self._of_markers[elsewhere].ravel()) if elsewhere.sum() > 20 else 1)

    def _finding(self, snp: int, correction: Correction, beside: Sequence[int] = ()) -> Finding:
        effects = self.effects((snp,), self._null.study.factors([snp]), beside)
        corrected = correction.corrected(INTERACTION, effects.log_p, (snp,))
        test = Significance(
            INTERACTION, EXPOSURE_TEST, effects.chi_square, effects.df, effects.log_p, corrected, corrected
        )
        columns = {}
        if len(effects.beta) == 2 and effects.chi_square > 0:
            difference = float(effects.beta[1] - effects.beta[0])
            columns = {"beta": difference, "se": abs(difference) / math.sqrt(effects.chi_square)}
        return Finding(
            (snp,), Verdict(INTERACTION if correction.passes(INTERACTION, corrected) else NONE, test), columns
        )

    def _tested_in_turn(self, snps: np.ndarray, correction: Correction) -> list[Finding]:
        """Test the best SNP of each locus, by the order of the screen."""
        ranked = snps[np.argsort(-self._z_squared(snps).sum(1).round(3), kind="stable")[:MOST_SCREENED]].tolist()
        clumps, findings, failures = Clumps(self._null.study, ranked), [], 0
        with tracking("Testing loci by environment", len(ranked)) as advance:
            for snp in ranked:
                if failures < _FAILURES and clumps.lead_of((snp,)) is None:
                    clumps.add_lead((snp,))
                    findings.append(self._finding(snp, correction))
                    failures = failures + 1 if findings[-1].verdict.name == NONE else 0
                advance(1)
        return sorted((each for each in findings if each.significance.df), key=lambda finding: finding.rank)

    def loci(self, snps: np.ndarray, correction: Correction) -> list[Finding]:
        """Return a finding for each locus that was tested. One that does not hold beside better ones joins them."""
        study, findings = self._null.study, list[Finding]()
        for finding in self._tested_in_turn(snps, correction):
            (snp,) = finding.members
            better = np.array([each.members[0] for each in findings if each.verdict.name != NONE], np.int64)
            linked = better[are_linked(study, snp, better) & (study.chromosomes[better] == study.chromosomes[snp])]
            if finding.verdict.name != NONE and len(linked):
                closest = linked[np.argsort(-np.abs(study.correlations(snp, linked)).round(9), kind="stable")]
                if self._finding(snp, correction, closest[:_MOST_GIVEN].tolist()).verdict.name == NONE:
                    continue
            findings.append(finding)
        return findings
