"""The sets that a `scan` of a measured trait finds significant get the robust errors of a refit."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from interlocus.data.sets import Members
from interlocus.execution.threads import in_threads
from interlocus.models.null import NullModel
from interlocus.models.refit import InteractionRefit
from interlocus.stats.catalogue import JOINT_TEST, Test
from interlocus.stats.tails import log_chi2_tail


def robust_log_p(null: NullModel, test: Test, sets: Sequence[Members], threads: int) -> np.ndarray:
    """Return each set's robust ln P in the scanned residuals.

    Those have lost the null model's terms already, which makes thousands of refits affordable.
    """
    of_residuals = dataclasses.replace(
        null,
        response=null.study_for_interaction.trait.values,
        ancestry_terms=(),
        conditioning_snps=(),
        polygenic=null.polygenic.without_covariance(),
    )

    def of_set(members: Members) -> float:
        factors = null.study.factors(members)
        refit = InteractionRefit(of_residuals, members, factors, with_modifiers=test is not JOINT_TEST)
        df = test.df(refit.factors.levels)
        statistic = refit.additions([test])[test].robust(df, refit.factors)
        return float(log_chi2_tail(statistic / null.inflation(members), df))

    return np.nan_to_num(np.array(list(in_threads(of_set, sets, threads)), float))
