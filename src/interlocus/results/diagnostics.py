"""These are the tables behind a study's figures. They hold nothing of any one sample."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from interlocus.data.linkage import by_place
from interlocus.data.qc.imputed import R2
from interlocus.data.sets import Members, known_snp_columns, with_p
from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.models.kinds import kind_of
from interlocus.models.measured import LEAST_IN_A_BIN
from interlocus.models.null import NullModel
from interlocus.models.snp_effects import snp_effects
from interlocus.results.findings import sound_rows
from interlocus.results.record import QqFacts
from interlocus.search.scan.ranges import nth_pairs
from interlocus.stats.quality import allele_frequencies, hardy_weinberg_p
from interlocus.stats.tails import log_chi2_tail
from interlocus.verdicts.findings import Finding

_MOST_FINDINGS = 200  # whose genotypes are listed. That is far more than anyone will look at
_LEAST_WIDTH = 3  # of their columns of copies
_RANDOM_PAIRS = 20_000  # of the QQ plot. Lambda is then known to 0.01
_QQ_POINTS = 300
_INTERACTION_DF = 4  # of a pair that shows all nine genotypes
_ANCESTRY_BINS = 14  # along each component
_MOST_WINDOWS = 100  # along each axis of the map of pairs, which must be coarse enough to draw
_MOST_BEST_PAIRS = 5000  # of the scan's, that the map takes in


def snp_table(null: NullModel, threads: int = 1) -> pd.DataFrame:
    """Return each SNP's own test and effect, which allow for covariates, ancestry, relatives and inflation."""
    study = null.study
    counts = study.genotypes.counts
    statistics, df = null.snp_tests
    # The SNPs of one region share their inflation.
    regions, firsts = np.unique(null.ancestry.regions, return_index=True)
    inflations = np.array([null.inflation([snp]) for snp in firsts])
    inflations = inflations[np.searchsorted(regions, null.ancestry.regions)]
    statistics = statistics / inflations
    beta, se = snp_effects(null, threads)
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
        beta=beta,
        se=se * np.sqrt(inflations),
    )
    if R2 in study.snps:
        table["info"] = study.snps[R2]
    return with_p(null.in_trait_units(table))


def genotype_table(study: Study, findings: list[Finding]) -> pd.DataFrame:
    """Return the trait in each genotype of each finding that has no rule: the table `risks`, or `means`."""
    shown = [(row, finding) for row, finding in sound_rows(findings) if finding.conditions is None][:_MOST_FINDINGS]
    width = max([_LEAST_WIDTH, *(len(finding.members) for _, finding in shown)])
    kind = kind_of(study.trait)
    counts, estimate = kind.genotype_columns
    whole_numbers = ["row", *(f"copies{k + 1}" for k in range(width)), *counts]
    estimates = [estimate, f"{estimate}_low", f"{estimate}_high"]
    rows = []
    for row, finding in shown:
        calls = study.calls(finding.members).T  # [sample, member]
        unused = [None] * (width - len(finding.members))
        for copies in itertools.product(range(3), repeat=len(finding.members)):
            cell = kind.summary_of_cell(study.trait.values[(calls == copies).all(1)])
            rows.append((row, *copies, *unused, *cell))
    table = pd.DataFrame(rows, columns=whole_numbers + estimates, dtype=float)
    table[estimates] *= study.trait.unit
    table = table.astype(dict.fromkeys(whole_numbers, "Int64"))
    if names := dict(enumerate(study.origin.genotype_names)):
        for k in range(1, width + 1):
            table[f"genotype{k}"] = table[f"copies{k}"].map(names).astype(object)
    return table


def qq_table(study: Study, rng: np.random.Generator) -> tuple[pd.DataFrame, QqFacts]:
    """Return the `qq_points` of the interaction test, for pairs that are drawn at random."""
    total = math.comb(study.n_snps, 2)
    pairs = nth_pairs(rng.choice(total, min(total, _RANDOM_PAIRS), replace=False))
    return qq_points(study.trait_tables(pairs).interaction_test().log_p, _INTERACTION_DF)


def qq_points(log_p: np.ndarray, df: int) -> tuple[pd.DataFrame, QqFacts]:
    """Return quantiles of these tests' -log10 P, with a 95% band, and their inflation.

    By chance the k-th least of n P values is Beta(k, n + 1 - k), which gives the band. The inflation, lambda, is the
    chi-square of the median P over the median chi-square.
    """
    log_p = np.sort(log_p[~np.isnan(log_p)])
    size = len(log_p)
    ranks = np.empty(0, int)
    inflation = math.nan
    if size:
        ranks = np.unique(np.geomspace(1, size, _QQ_POINTS).round()).astype(int)
        median = special.chdtri(df, math.exp(np.median(log_p)))
        inflation = float(median / special.chdtri(df, 0.5))
    columns = {
        "expected": -np.log10(ranks / (size + 1)),
        "observed": 0 - log_p[ranks - 1] / math.log(10),  # a bare minus would write -0 for a P of 1
        "low": -np.log10(special.betaincinv(ranks, size + 1 - ranks, 0.975)),
        "high": -np.log10(special.betaincinv(ranks, size + 1 - ranks, 0.025)),
    }
    return pd.DataFrame(columns), QqFacts(pairs=size, inflation=inflation)


def ancestry_table(study: Study, components: np.ndarray) -> pd.DataFrame:
    """Count the samples in a grid of bins over the first two of the `components` [component, sample]."""
    groups = kind_of(study.trait).groups(study)
    samples = pd.DataFrame({"pc1": np.nan, "pc2": np.nan, **groups})
    for name, values in zip(("pc1", "pc2"), components, strict=False):
        width = np.ptp(values) / _ANCESTRY_BINS
        samples[name] = ((values / width).round() * width).round(3) + 0.0  # adding 0 turns -0 into 0
    bins = samples.dropna(subset="pc1").groupby(["pc1", "pc2"], dropna=False, as_index=False).sum()
    return without_small_bins(bins, LEAST_IN_A_BIN)


def without_small_bins(bins: pd.DataFrame, least: int, *, in_each_group: bool = False) -> pd.DataFrame:
    """Join each bin of too few samples with the nearest other, the smallest first.

    The limit may hold `in_each_group`: for a bin's cases and for its controls, unless it has none.
    """
    groups = [name for name in bins if name not in ("pc1", "pc2")]
    places = bins[["pc1", "pc2"]].fillna(0).to_numpy()
    counts = bins[groups].to_numpy(copy=True)
    kept = list(range(len(bins)))
    while kept:
        sizes = counts[kept].sum(1)
        if in_each_group:
            sizes = np.where(counts[kept] > 0, counts[kept], least).min(1)
        if sizes.min() >= least:
            break
        small = kept.pop(sizes.argmin())
        if kept:
            distances = ((places[kept] - places[small]) ** 2).sum(1)
            counts[kept[distances.argmin()]] += counts[small]
    bins[groups] = counts
    return bins.iloc[kept].reset_index(drop=True)


def pair_map_table(null: NullModel, best: Sequence[Members]) -> pd.DataFrame:
    """Return the pair scan on a coarse grid, with a row for each two windows of neighbouring SNPs.

    A window is named by its first SNP. A row has the best -log10 P, before any refit, of the pair of the two windows'
    middle SNPs and of their pairs among the scan's `best`.
    """
    study = null.study
    ordered = by_place(study)
    opens_window = _opens_window(study.chromosomes[ordered])
    starts = np.flatnonzero(opens_window)
    stops = np.append(starts[1:], study.n_snps)
    window_of = np.empty(study.n_snps, int)
    window_of[ordered] = np.cumsum(opens_window) - 1

    middles = ordered[(starts + stops - 1) // 2]
    middle_pairs = middles[np.column_stack(np.triu_indices(len(middles), 1))]
    best_pairs = np.array([pair for pair in best if len(pair) == 2][:_MOST_BEST_PAIRS], int).reshape(-1, 2)
    pairs = np.vstack([middle_pairs, best_pairs])
    log_p = {
        "interaction": null.study_for_interaction.trait_tables(pairs).interaction_test().log_p,
        "joint": null.study_for_association.trait_tables(pairs).joint_test().log_p,
    }
    evidence = -pd.DataFrame(log_p) / math.log(10) + 0  # adding 0 turns -0 into 0
    windows = np.sort(window_of[pairs], axis=1)
    table = evidence.groupby([windows[:, 0], windows[:, 1]]).max()

    names = study.snps["snp"].to_numpy()[ordered[starts]]
    ends = {f"snp{k + 1}": names[table.index.get_level_values(k)] for k in range(2)}
    return pd.DataFrame(ends, dtype=str).join(table.reset_index(drop=True))


def _opens_window(chromosomes: np.ndarray) -> np.ndarray:
    """Mark the first SNP of each window, given each SNP's chromosome in order of place.

    Each chromosome begins a new window, unless there are so many that they must be scaffolds.
    """
    places = np.arange(len(chromosomes))
    opens_chromosome = np.diff(chromosomes, prepend=-1) != 0
    if opens_chromosome.sum() > _MOST_WINDOWS / 2:
        opens_chromosome[1:] = False
    place_in_chromosome = places - np.maximum.accumulate(np.where(opens_chromosome, places, 0))
    return place_in_chromosome % math.ceil(len(chromosomes) / _MOST_WINDOWS) == 0
