"""This stage of `meta` brings the cohorts to the same SNPs, alleles and units, and finds any shared samples."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of
from interlocus.results.cohorts import Cohort
from interlocus.results.pairs import DOUBTS, scores_in
from interlocus.results.record import CohortFacts
from interlocus.stats.pair_cells import Scores
from interlocus.verdicts.matching import ABSENT, NO_PROXIES, Matching, Panel, known_snps
from interlocus.verdicts.shared_samples import clear_correlation, correlation_of_fingerprints

_MOST_SPREAD = 1.5  # Populations' standard deviations differ less than this, and most units of measure more.
_LARGEST_Z = 3  # A true interaction is alike in all cohorts, and must not pass for shared samples.
_LEAST_OVERLAP = 0.02  # Among very many pairs, a smaller correlation may be a trace of true interactions.
_CLEAR_Z = 3  # of a main effect, in both cohorts
_LEAST_OPPOSED = 5  # main effects
_SIDES_EXCHANGED = [0, 2, 1, 3]  # the order of the interaction's terms, when a pair's two SNPs change places


@dataclasses.dataclass(frozen=True, eq=False)
class Aligned:
    """These are a cohort's pairs, with the numbers, the alleles and the units that all cohorts share."""

    pairs: np.ndarray  # [pair, 2], each rising
    table: pd.DataFrame  # the columns `n`, `beta`, `se` and `r2`
    scores: Scores
    doubts: np.ndarray  # [pair, doubt]
    main_effects: pd.DataFrame  # `beta`, `se` and `frequency`, by the SNP's number
    facts: CohortFacts


class Consortium(NamedTuple):
    """These are all the cohorts, and their SNPs as the first cohort that has each describes it."""

    snps: pd.DataFrame
    cohorts: list[Aligned]
    correlations: np.ndarray  # [cohort, cohort], of their estimates
    standardised: bool


def _match(earlier: Cohort, later: Cohort) -> Matching:
    """Find one cohort's SNPs in another, whose panel begins with its listed SNPs. The fingerprints show the strands."""
    panel = known_snps([], later.listed, later.fingerprint).reset_index()
    return Matching(Panel(panel), known_snps([], earlier.listed, earlier.fingerprint), NO_PROXIES)


def _numbered(cohort: Cohort, earlier: Sequence[tuple[pd.DataFrame, Matching]], count: int) -> pd.DataFrame:
    """Give each listed SNP its `number` and the `sign` of its alleles, from the first earlier cohort that can tell.

    A SNP that none of the `count` so far is gets a new number. One whose alleles cannot be aligned has the sign 0.
    """
    numbers, signs = np.full(len(cohort.listed), ABSENT), np.zeros(len(cohort.listed), int)
    for theirs, matching in earlier:
        found = theirs.query("sign != 0").rename(columns={"sign": "sign_there"}).join(matching.snps[["match", "sign"]])
        found = found[found["match"].between(0, len(numbers) - 1)]
        found = found[(signs[found["match"]] == 0) & ~found["number"].isin(numbers[signs != 0])]
        numbers[found["match"]], signs[found["match"]] = found["number"], found["sign"] * found["sign_there"]
    is_new = numbers == ABSENT
    numbers[is_new], signs[is_new] = count + np.arange(is_new.sum()), 1
    return pd.DataFrame({"number": numbers, "sign": signs}, index=cohort.listed["snp"])


def _units(cohorts: Sequence[Cohort]) -> list[float] | None:
    """Return each cohort's standard deviation, if their traits are on different scales."""
    spreads = [cohort.null_model.trait_sd or 1 for cohort in cohorts]
    is_one_transform = len({cohort.null_model.transform for cohort in cohorts}) == 1
    return None if is_one_transform and max(spreads) <= _MOST_SPREAD * min(spreads) else spreads


def _aligned(cohort: Cohort, numbered: pd.DataFrame, snps: pd.DataFrame, unit: float, *, other_build: bool) -> Aligned:
    rows = np.column_stack([numbered.index.get_indexer(cohort.pairs[side]) for side in ("snp1", "snp2")])
    is_kept = (numbered["sign"].to_numpy()[rows] != 0).all(1)
    table, rows = cohort.pairs[is_kept], rows[is_kept]
    pairs, (first, second) = numbered["number"].to_numpy()[rows], numbered["sign"].to_numpy()[rows].T

    signs = np.column_stack([first * second, first, second, np.ones(len(rows))])
    values, information = scores_in(table)
    values, information = values * signs * unit, information * signs[:, None] * signs[..., None] * unit**2
    exchanged = pairs[:, 0] > pairs[:, 1]
    values[exchanged] = values[exchanged][:, _SIDES_EXCHANGED]
    information[exchanged] = information[exchanged][:, _SIDES_EXCHANGED][..., _SIDES_EXCHANGED]

    listed = cohort.listed.set_index("snp").join(numbered)
    usable = listed[listed["sign"] != 0]
    main_effects = pd.DataFrame({"beta": usable["beta"] * usable["sign"] / unit, "se": usable["se"] / unit})
    facts = CohortFacts(
        name=cohort.name,
        samples=cohort.qc.samples,
        cases=cohort.qc.cases,
        pairs=len(pairs),
        transform=cohort.null_model.transform,
        trait_sd=cohort.null_model.trait_sd,
        flipped_snps=listed.index[listed["sign"] < 0].tolist(),
        renamed_snps=usable.index[usable.index != snps["snp"].to_numpy()[usable["number"]]].tolist(),
        unaligned_snps=listed.index[listed["sign"] == 0].tolist(),
        absent_snps=snps["snp"].drop(index=listed["number"]).tolist(),
        other_build=other_build,
        larger_sets=cohort.larger_sets,
    )
    codes, words = table["flags"].factorize()
    doubts = np.array([[flag in each.split(",") for flag in DOUBTS] for each in words], bool).reshape(-1, len(DOUBTS))
    return Aligned(
        pairs=np.sort(pairs, axis=1),
        table=table[["n", "r2"]].assign(beta=table["beta"] * signs[:, 0] / unit, se=table["se"] / unit),
        scores=Scores(values, information),
        doubts=doubts[codes],
        main_effects=main_effects.set_axis(usable["number"]),
        facts=facts,
    )


def _refuse_opposed_traits(one: Aligned, other: Aligned) -> None:
    z = pd.concat([each.main_effects["beta"] / each.main_effects["se"] for each in (one, other)], axis=1)
    clear = z[(z.abs() > _CLEAR_Z).all(axis=1)].prod(axis=1)
    if (clear < 0).sum() >= max(_LEAST_OPPOSED, 3 * (clear > 0).sum()):
        raise InputError(
            f"The main effects of {one.facts.name} and {other.facts.name} are opposed at {(clear < 0).sum():,} of "
            f"{len(clear):,} clear loci. Check which status is a case, the trait's sign, and the order of the alleles."
        )


def _dominance_z(cohort: Aligned, snps: int) -> pd.Series:
    """Return each pair's z for its last term beside its first. True interactions, and curves, seldom show there."""
    values, information = cohort.scores
    slopes = information[:, 0, -1] / cohort.scores.product_information
    variances = information[:, -1, -1] - slopes * information[:, 0, -1]
    is_shown = variances > 1e-3 * information[:, -1, -1]
    z = (values[:, -1] - slopes * values[:, 0])[is_shown] / np.sqrt(variances[is_shown])
    return pd.Series(z.clip(-_LARGEST_Z, _LARGEST_Z), cohort.pairs[is_shown] @ [snps, 1])


def _correlation_by_pairs(one: Aligned, other: Aligned, snps: int) -> float:
    """Return the correlation of two cohorts' chance results, which shows shared samples whatever their IDs."""
    z = pd.concat([_dominance_z(one, snps), _dominance_z(other, snps)], axis=1, join="inner").to_numpy()
    own_snps = max(len(one.main_effects), 1)
    unlinked_share = own_snps / (own_snps + 2 * one.table["r2"].sum())
    r = clear_correlation(z[:, 0], z[:, 1], len(z) * unlinked_share**2)
    return r if r >= _LEAST_OVERLAP else 0


def _correlation_by_fingerprints(earlier: Cohort, later: Cohort, matching: Matching) -> float:
    names = known_snps([], later.listed, later.fingerprint).index
    found = earlier.fingerprint.join(matching.snps[["match", "sign"]], on="snp").query("sign != 0")
    theirs = later.fingerprint.set_index("snp").reindex(names[found["match"]])
    is_shared = theirs["sums"].notna().to_numpy()
    return correlation_of_fingerprints(found[is_shared], theirs[is_shared], found["sign"].to_numpy()[is_shared])


def align(cohorts: Sequence[Cohort]) -> Consortium:
    """Match each cohort's SNPs with those of the cohorts before it, as `test` matches a list."""
    both = list(itertools.combinations(range(len(cohorts)), 2))
    matchings = {(first, second): _match(cohorts[first], cohorts[second]) for first, second in both}
    snps, numbered = cohorts[0].listed[:0], list[pd.DataFrame]()
    for later, cohort in enumerate(cohorts):
        numbered.append(_numbered(cohort, [(numbered[k], matchings[k, later]) for k in range(later)], len(snps)))
        snps = pd.concat([snps, cohort.listed[numbered[-1]["number"].to_numpy() >= len(snps)]], ignore_index=True)

    units = _units(cohorts)
    aligned = [
        _aligned(
            cohort, numbered[k], snps, units[k] if units else 1, other_build=k > 0 and matchings[0, k].is_other_build
        )
        for k, cohort in enumerate(cohorts)
    ]
    correlations = np.eye(len(cohorts))
    for first, second in both:
        _refuse_opposed_traits(aligned[first], aligned[second])
        r = _correlation_by_pairs(aligned[first], aligned[second], len(snps))
        r = r or _correlation_by_fingerprints(cohorts[first], cohorts[second], matchings[first, second])
        correlations[first, second] = correlations[second, first] = r
    return Consortium(snps.drop(columns=["beta", "se"]), aligned, correlations, standardised=units is not None)


def refusal_of_no_shared_pair(cohorts: Sequence[Cohort]) -> InputError:
    """Return the error for cohorts of which no two have a pair in common."""
    examples = "; ".join(f"{cohort.name} has {some_of(cohort.listed['snp'], 3)}" for cohort in cohorts[:3])
    return InputError(
        f"No pair is in two of the cohorts, by name or by place, with alleles that can be aligned: {examples}. Give "
        "every cohort the same list. On different genome builds, the SNPs need the same names."
    )
