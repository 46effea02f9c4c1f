"""The tables behind a study's figures. They hold nothing of any one sample.

The pair scan over the whole genome, on a grid that is coarse enough to draw.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.linkage import by_place
from interlocus.data.sets import Members, known_snp_columns, with_p
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.kinds import kind_of
from interlocus.models.measured import LEAST_IN_A_BIN
from interlocus.models.null import NullModel
from interlocus.results.record import QqFacts
from interlocus.search.scan.ranges import nth_pairs
from interlocus.stats.quality import allele_frequencies, hardy_weinberg_p
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.findings import NONE, SUSPECT, Finding

_MOST_FINDINGS = 200  # far more than anyone will look at
_RANDOM_PAIRS, _QQ_POINTS = 20_000, 300  # lambda is then known to 0.01
_BINS = 14  # along each component


def snp_table(null: NullModel) -> pd.DataFrame:
    """Each SNP's test allows for covariates, ancestry, relatives and inflation, as its verdict would."""
    study, counts, (statistics, df) = null.study, null.study.genotypes.counts, null.snp_tests
    regions, firsts = np.unique(null.ancestry.regions, return_index=True)
    inflations = np.array([null.inflation([snp]) for snp in firsts])
    statistics = statistics / inflations[np.searchsorted(regions, null.ancestry.regions)]
    log_p = log_chi2_tail(statistics, df)
    table = known_snp_columns(study).assign(
        frequency=allele_frequencies(counts),
        missing=counts[:, MISSING] / study.n_samples,
        p_hwe=hardy_weinberg_p(study.baseline_counts),
        n=counts[:, :MISSING].sum(1),
        g2=statistics,
        df=df,
        lod=statistics / (2 * math.log(10)),
        log_p=log_p,
        log_p_adjusted=np.minimum(log_p + math.log(study.n_snps), 0),
        log_p_plain=study.snp_tests.log_p,
    )
    return with_p(table)


def genotype_table(study: Study, findings: list[Finding]) -> pd.DataFrame:
    """The trait in each genotype of each finding: `risks`, or `means`. `row` counts the rows of `sets` from 1."""
    family, rows = kind_of(study.trait), []
    counts, name = family.genotype_columns
    shown = ((row, each.members) for row, each in enumerate(findings, 1) if each.verdict.name not in (NONE, SUSPECT))
    for row, members in itertools.islice(shown, _MOST_FINDINGS):
        calls = study.calls(members).T
        for copies in itertools.product(range(3), repeat=len(members)):
            cell = family.by_cell(study.trait.values[(calls == copies).all(1)])
            rows.append((row, *copies, *[None] * (3 - len(copies)), *cell))
    whole = ["row", "copies1", "copies2", "copies3", *counts]
    table = pd.DataFrame(rows, columns=[*whole, name, f"{name}_low", f"{name}_high"], dtype=float)
    table[[name, f"{name}_low", f"{name}_high"]] *= study.trait.unit
    table, names = table.astype(dict.fromkeys(whole, "Int64")), dict(enumerate(study.origin.genotype_names))
    return table.assign(**{f"genotype{k}": table[f"copies{k}"].map(names).astype(object) for k in (1, 2, 3) if names})


def qq_table(study: Study, rng: np.random.Generator) -> tuple[pd.DataFrame, QqFacts]:
    """Quantiles of the interaction test's -log10 P over random pairs, with a 95% band; and their number and lambda."""
    total = math.comb(study.n_snps, 2)
    pairs = nth_pairs(rng.choice(total, min(total, _RANDOM_PAIRS), replace=False))
    log_p = study.trait_tables(pairs).interaction_test().log_p
    size = len(log_p := np.sort(log_p[~np.isnan(log_p)]))
    ranks = np.unique(np.geomspace(1, size, _QQ_POINTS).round()).astype(int) if size else np.empty(0, int)
    low, high = (-np.log10(special.betaincinv(ranks, size + 1 - ranks, share)) for share in (0.975, 0.025))
    columns = {"expected": -np.log10(ranks / (size + 1)), "observed": 0 - log_p[ranks - 1] / math.log(10)}
    inflation = special.chdtri(4, math.exp(np.median(log_p))) / special.chdtri(4, 0.5) if size else math.nan
    return pd.DataFrame(columns | {"low": low, "high": high}), QqFacts(pairs=size, inflation=float(inflation))


def ancestry_table(study: Study, components: np.ndarray) -> pd.DataFrame:
    """The samples in a grid of bins over the first two components. A bin of too few joins the nearest other."""
    counted = kind_of(study.trait).groups(study)
    samples = pd.DataFrame({"pc1": np.nan, "pc2": np.nan, **counted})
    for name, values in zip(("pc1", "pc2"), components, strict=False):
        width = np.ptp(values) / _BINS
        samples[name] = ((values / width).round() * width).round(3) + 0.0
    bins = samples.dropna(subset="pc1").groupby(["pc1", "pc2"], dropna=False, as_index=False).sum()
    places, counts = bins[["pc1", "pc2"]].fillna(0).to_numpy(), bins[list(counted)].to_numpy(copy=True)
    kept = list(range(len(bins)))
    while kept and (sizes := counts[kept].sum(1)).min() < LEAST_IN_A_BIN:
        small = kept.pop(sizes.argmin())
        if kept:
            counts[kept[((places[kept] - places[small]) ** 2).sum(1).argmin()]] += counts[small]
    bins[list(counted)] = counts
    return bins.iloc[kept].reset_index(drop=True)


_MOST_WINDOWS = 100  # along each axis
_MOST_BEST = 5000  # of the scan's pairs


def pair_map_table(null: NullModel, best: Sequence[Members]) -> pd.DataFrame:
    """A row for each two windows of neighbouring SNPs, named by their first.

    It has the best of the pair of their middle SNPs and of those among the scan's `best`, before any refit.
    """
    study, ordered = null.study, by_place(null.study)
    chromosomes = study.chromosomes[ordered]
    size = -(-study.n_snps // _MOST_WINDOWS)
    is_first = np.diff(chromosomes, prepend=-1) != 0
    if is_first.sum() > _MOST_WINDOWS / 2:  # scaffolds
        is_first[1:] = False
    within = np.arange(study.n_snps) - np.maximum.accumulate(np.arange(study.n_snps) * is_first)
    starts, window_of = np.flatnonzero(within % size == 0), np.empty(study.n_snps, int)
    window_of[ordered] = np.cumsum(within % size == 0) - 1
    middles = ordered[(starts + np.append(starts[1:], study.n_snps) - 1) // 2]
    scanned = np.array([pair for pair in best if len(pair) == 2][:_MOST_BEST], int).reshape(-1, 2)
    pairs = np.vstack([middles[np.column_stack(np.triu_indices(len(middles), 1))], scanned])
    windows = np.sort(window_of[pairs], axis=1)
    values = {
        "interaction": null.scanned.trait_tables(pairs).interaction_test().log_p,
        "joint": null.associated.trait_tables(pairs).joint_test().log_p,
    }
    table = (-pd.DataFrame(values) / math.log(10) + 0).groupby([windows[:, 0], windows[:, 1]]).max()
    names = study.snps["snp"].to_numpy()[ordered[starts]]
    ends = {f"snp{k + 1}": names[table.index.get_level_values(k)] for k in range(2)}
    return pd.DataFrame(ends, dtype=str).join(table.reset_index(drop=True))
