"""Whether each safeguard earns its place: its trap is run with it, and with it switched off.

PYTHONPATH=benchmarks python benchmarks/safeguards.py [NAME ...] [--studies 20]
"""

import argparse
import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import joblib
import numpy as np
from calibration.outcome import one_study
from calibration.tables import line

from interlocus.models.ancestry import Ancestry
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.checks.check import Check

Switch = Callable[[], contextlib.AbstractContextManager[Any]]


def replaced(name: str, value: Any) -> Switch:
    return functools.partial(mock.patch, f"interlocus.{name}", value)


def without_check(flag: str) -> Switch:
    applied = Check.applied
    return replaced(
        "verdicts.checks.check.Check.applied",
        lambda check, evidence, verdict: verdict if check.flag == flag else applied(check, evidence, verdict),
    )


def without_strata(ancestry: Ancestry, without: Any = (), terms: Any = Ancestry.terms) -> np.ndarray:
    """All samples are of one stratum."""
    scores = terms(ancestry, without)[: len(ancestry.scores)]
    return np.vstack([scores, np.ones(scores.shape[1])])


@dataclasses.dataclass(frozen=True)
class Safeguard:
    trap: str
    off: Switch
    counts: str = "found"  # which field of an outcome


def safeguards() -> dict[str, Safeguard]:
    return {
        "close": Safeguard("false/long_haplotype/case-control", without_check("close")),
        "close, by LD": Safeguard("false/eight_founder_lines", replaced("verdicts.checks.linkage._LEAST_R2", 2)),
        "ld": Safeguard("false/distant_haplotype", without_check("ld")),
        "batch": Safeguard("false/bad_plates/measured", without_check("batch")),
        "batch, within it": Safeguard("true/one_sex", replaced("verdicts.checks.batches._CORRELATED_Z", -1)),
        "batch, by ancestry": Safeguard(
            "true/one_family_sorted_by_status", replaced("models.ancestry.Ancestry.strata", lambda *_: np.zeros(1, int))
        ),
        "scale": Safeguard("false/detection_limit", without_check("scale")),
        "scale, lost power": Safeguard("true/log_normal_product", replaced("verdicts.checks.scale._MOST_LEFT", 1e9)),
        "robust errors": Safeguard(
            "false/unequal_variances",
            replaced("models.linear._LinearAddition.robust", lambda self, df, _: self.ordinary(df)),
        ),
        "saddlepoint": Safeguard("false/mostly_zero", replaced("stats.robust._saddlepoint", lambda q, *_: q)),
        "sparse tail": Safeguard(
            "false/few_cases",
            replaced("models.disease.log_sparse_tail", lambda g2, df, _: float(log_chi2_tail(g2, df))),
        ),
        "Bartlett factor": Safeguard("false/rare_cells", replaced("models.disease.bartlett_factor", lambda *_: 1)),
        "typed extremes": Safeguard("false/extremes_typed", replaced("models.kinship._MOST_UNTYPED", 1)),
        "many terms": Safeguard("false/many_covariates", replaced("models.disease._MOST_TERMS_FOR_A_SAMPLE", 0)),
        "ancestry": Safeguard("false/small_panel/case-control", replaced("models.ancestry._LEAST_MARKERS", 10**9)),
        "strata": Safeguard("false/distant_populations", replaced("models.ancestry.Ancestry.terms", without_strata)),
        "strata, given the set": Safeguard("false/distant_populations", replaced("models.refit._SMALL_PANEL", 0)),
        "sample quality": Safeguard("false/poor_samples/case-control", replaced("models.ancestry.QUALITIES", {})),
        "modifiers": Safeguard("false/snp_by_covariate/measured", replaced("models.modifiers._PREDICTS_GENOTYPE", 0)),
        "modifiers, lost power": Safeguard(
            "true/full_sibs/measured", replaced("models.modifiers._PREDICTS_GENOTYPE", 0)
        ),
        "random slopes": Safeguard("true/full_sibs/measured", replaced("models.modifiers.CHEAP_SHARE", 1)),
        "conditioning SNPs": Safeguard(
            "false/tags_of_a_typed_variant", replaced("models.main_effects.MOST_CONDITIONING_SNPS", 0)
        ),
        "polygenic term": Safeguard("true/in_relatives", replaced("models.mixed.HERITABLE", np.inf)),
        "inflation": Safeguard("false/clones", replaced("models.null.NullModel.inflation", lambda *_: 1.0)),
        "curve": Safeguard(
            "false/treated_cholesterol", replaced("verdicts.checks.scale.curve_of_other_loci", lambda _: None)
        ),
        "curve, for hubs": Safeguard("false/bent", without_check("scale"), "false_hub"),
    }


def outcome(name: str, seed: int, is_off: bool) -> bool:
    safeguard = safeguards()[name]
    with safeguard.off() if is_off else contextlib.nullcontext():
        found = one_study(safeguard.trap, seed)
    if found.error or found.skipped:
        raise RuntimeError(found.error or found.skipped)
    return getattr(found, safeguard.counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(safeguards()))
    parser.add_argument("--studies", type=int, default=20)
    options = parser.parse_args()
    print(line(["Safeguard", "Study", "With it", "Without"]), "|---" * 4 + "|", sep="\n")
    with joblib.Parallel(-1) as parallel:
        for name in options.names:
            on, off = (
                sum(parallel(joblib.delayed(outcome)(name, seed, is_off) for seed in range(options.studies)))
                for is_off in (False, True)
            )
            print(line([name, f"`{safeguards()[name].trap}`", on, off]), flush=True)


if __name__ == "__main__":
    main()
