"""Under `--min-cell`, a result shows no count of a few samples, and nothing that is computed from so few.

A count of 0 is about no one, and stays. A hidden count must not follow from the totals, so others are hidden with it.
"""

import dataclasses
import re

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.results.diagnostics import without_small_bins
from interlocus.results.record import Record
from interlocus.results.schemas import INFORMATION_COLUMNS, SCORE_COLUMNS
from interlocus.stats.quality import allele_frequencies

Tables = dict[str, pd.DataFrame]

_COUNTS = ["cases", "controls", "n"]
_ESTIMATES = r"^(risk|mean)(_low|_high)?$|^(beta|se)$"
_TESTS_OF_GENOTYPES = r"^(g2|lod|(log_)?p(_hwe|_adjusted|_plain)?)$"
# To withhold a pair for the cases that it happens to have would bias a meta-analysis. So it is withheld wherever fewer
# than so many times the least count are expected, and a small count beyond that is rare.
_EXPECTED_MARGIN = 2


def _is_small(counts: np.ndarray, least: int) -> np.ndarray:
    return (counts > 0) & (counts < least)


def without_small_pairs(table: pd.DataFrame, study: Study, pairs: np.ndarray, least: int) -> pd.DataFrame:
    """Withhold the scores of a pair with a small cell, from which that cell could be worked out.

    Its product rests on the samples that carry both rarer alleles. If those are few, that is withheld too.
    """
    counts = study.tables(pairs) if study.trait.is_binary else study.trait_tables(pairs).sizes[:, None]
    sizes = counts.sum(1)
    has_small_cell = _is_small(counts, least).any((1, 2))
    if study.trait.is_binary:
        rarer = min(study.n_cases, study.n_controls) / study.n_samples
        has_small_cell |= _is_small(sizes * rarer, _EXPECTED_MARGIN * least).any(1)
    is_major = allele_frequencies(study.genotypes.counts)[pairs] > 0.5
    carries = np.arange(3) != 2 * is_major[..., None]  # [pair, side, genotype]
    carriers = (sizes.reshape(-1, 3, 3) * carries[:, 0, :, None] * carries[:, 1, None]).sum((1, 2))

    table = table.copy()
    table.loc[has_small_cell, [*SCORE_COLUMNS, *INFORMATION_COLUMNS, "p_interaction", "log_p_interaction"]] = np.nan
    table.loc[_is_small(carriers, least), ["beta", "se", "p", "log_p"]] = np.nan
    return table


def without_rare_genotypes(snps: pd.DataFrame, study: Study, least: int) -> pd.DataFrame:
    """Withhold the tests from which the count of a SNP's rare genotype would follow, or the trait of those few."""
    counts = [study.genotypes.counts[:, :MISSING], study.baseline_counts[:, :MISSING]]
    if study.trait.is_binary:
        counts.append(study.counts[:, 1, :MISSING])
    snps = snps.copy()
    snps.loc[_is_small(np.hstack(counts), least).any(1), list(snps.filter(regex=_TESTS_OF_GENOTYPES))] = np.nan
    return snps


def _hidden_cells(cells: pd.DataFrame, least: int) -> pd.Series:
    """Mark the small cells of one finding, and as many more as leave no line of its table with just one hidden."""
    counts = cells.filter(_COUNTS).fillna(0).astype(int)
    sizes, is_hidden = counts.sum(axis=1), pd.Series(_is_small(counts.to_numpy(), least).any(1), cells.index)
    axes = list(cells.filter(regex=r"^copies\d").dropna(axis=1))
    lines = [cells.index]
    for axis in axes if len(axes) > 1 else ():
        lines += [line.index for _, line in cells.groupby([other for other in axes if other != axis])]
    while True:
        exposed = (line for line in lines if is_hidden[line].any())
        exposed = (line for line in exposed if is_hidden[line].sum() == 1 or sizes[line][is_hidden[line]].sum() < least)
        shown = (sizes[line][~is_hidden[line] & (sizes[line] > 0)] for line in exposed)
        candidates = next((each for each in shown if len(each)), None)
        if candidates is None:
            return is_hidden
        is_hidden[candidates.idxmin()] = True


def _without_small_cells(table: pd.DataFrame, least: int) -> pd.DataFrame:
    """Blank the counts and the estimates of small cells, in a table that has some cells for each `row`."""
    counts = list(table.filter(_COUNTS))
    table = table.astype(dict.fromkeys(counts, "Int64"))
    for _, cells in table.groupby(list(table.filter(["row", "exposure"]))):
        hidden = cells.index[_hidden_cells(cells, least)]
        table.loc[hidden, counts] = pd.NA
        table.loc[hidden, list(table.filter(regex=_ESTIMATES))] = np.nan
    return table


def _without_small_rules(sets: pd.DataFrame, rules: pd.DataFrame | None, least: int) -> pd.DataFrame:
    """Blank what `sets` says of the samples that meet a rule, wherever they or their cases are few."""
    counts = sets["n_rule"].to_numpy(float, na_value=0)[:, None]
    if "odds_ratio" in sets:
        counts = (counts * np.column_stack([sets["in_rule"], 1 - sets["in_rule"]])).round()
    is_hidden = np.array(_is_small(counts, least).any(1))
    if rules is not None:
        groups = rules.filter(["row", "meets", *_COUNTS])
        is_hidden[groups.loc[groups.isna().any(axis=1), "row"].to_numpy(int) - 1] = True
    sets = sets.copy()
    sets.loc[is_hidden, ["n_rule", "in_rule", "outside_rule"]] = np.nan
    return sets


def tables_without_small_counts(tables: Tables, least: int) -> Tables:
    """Return a result's tables as they may be shown. `samples` lists single samples, and so is left out."""
    tables = {name: table for name, table in tables.items() if name != "samples"}
    for name in tables.keys() & {"risks", "means", "rules", "hub_effects", "exposure_effects", "strata"}:
        tables[name] = _without_small_cells(tables[name], least)
    if "ancestry" in tables:
        tables["ancestry"] = without_small_bins(tables["ancestry"].copy(), least, in_each_group=True)
    if "snps" in tables:
        snps = tables["snps"]
        missing = (snps["n"] * snps["missing"] / (1 - snps["missing"])).round().to_numpy()
        tables["snps"] = snps.assign(missing=snps["missing"].mask(_is_small(missing, least)))
    if "n_rule" in tables.get("sets", ()) and "trait" not in tables["sets"]:  # Each trait's own are blank already.
        tables["sets"] = _without_small_rules(tables["sets"], tables.get("rules"), least)
    for name in tables.keys() & {"sets", "hubs", "exposures"}:
        causes = tables[name]["causes"].str.replace(
            r"(batch: [^:;]*):[^;]*", r"\1", regex=True
        )  # A batch may be small.
        tables[name] = tables[name].assign(causes=causes)
    return tables


def _counts_a_few_samples(remark: str, least: int) -> bool:
    numbers = re.findall(r"(?<![\w.,-])\d+(?![\w%]|[.,]\d)", remark)
    return bool(re.search(r"(?i)sample|male|case|call", remark)) and any(0 < int(each) < least for each in numbers)


def record_without_small_counts(record: Record, least: int) -> Record:
    """Return the record without the few samples that a filter dropped, or that a remark counts."""
    qc = record.qc
    if qc is None:
        return record
    dropped = {reason: count for reason, count in qc.dropped_samples.items() if count >= least}
    shown = dataclasses.replace(
        qc,
        samples_read=qc.samples + sum(dropped.values()),
        dropped_samples=dropped,
        changed_calls=qc.changed_calls and {cause: n for cause, n in qc.changed_calls.items() if n >= least},
        remarks=tuple(remark for remark in qc.remarks if not _counts_a_few_samples(remark, least)),
    )
    return dataclasses.replace(record, qc=shown)
