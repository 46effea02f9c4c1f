"""With `--min-cell`, no small count leaves, and none can be worked out."""

import re

import numpy as np
import pandas as pd
import pytest
from consortium import LISTED, population
from studies import apart, draw_status, random_calls

import interlocus
from interlocus import InputError

LEAST = 10
COUNTS = ["n", "cases", "controls", "n_rule"]


@pytest.mark.draws
@pytest.mark.parametrize("kind", ["measured", "disease"])
def test_no_table_or_figure_has_a_small_count(kind, tmp_path):
    rng = np.random.default_rng(0)
    group = rng.random(1500) < 0.1
    calls = rng.binomial(2, rng.uniform(0.15, 0.45, (2, 120))[group * 1])
    calls[:, [3, 70, 20, 50, 100]] = rng.binomial(2, [0.2, 0.2, 0.13, 0.13, 0.13], (1500, 5))
    calls[:, 9] = 2 * (np.arange(1500) < 8)
    calls[:, 30] = rng.binomial(2, 0.06, 1500)
    signal = 1.6 * (calls[:, 3] - 0.4) * (calls[:, 70] - 0.4) + 5 * (calls[:, [20, 50, 100]] > 0).all(1)
    trait = (signal + rng.normal(size=1500) if kind == "measured" else draw_status(rng, 1.5 * signal - 1)) * 1.0
    trait[:3], calls[5, 0] = np.nan, -1
    study = apart(calls, trait)
    plain, hidden = interlocus.run(study, maf=0.001), interlocus.run(study, maf=0.001, min_cell=LEAST)
    hidden.write(tmp_path)

    def small_counts(result):
        return sum(
            table[name].isin(range(1, LEAST)).sum() for table in result.tables.values() for name in table.filter(COUNTS)
        )

    assert small_counts(plain) > 0 == small_counts(interlocus.load(tmp_path))
    assert not (tmp_path / "samples.tsv").exists() and not hidden.record["qc"]["dropped_samples"]
    assert hidden.record["qc"]["samples_read"] == 1497
    assert "snp9" in set(plain.snps["snp"]) - set(hidden.snps["snp"]) and np.isnan(hidden.snps["missing"][0])
    has_rare_homozygotes = np.isin((calls[3:] == 2).sum(0), range(1, LEAST))[np.arange(120) != 9]
    assert has_rare_homozygotes.any() and hidden.snps[has_rare_homozygotes][["p_hwe", "g2", "p"]].isna().all(axis=None)

    row = 1 + hidden.sets.query("snp1 == 'snp3' and snp2 == 'snp70'").index[0]
    name = "mean" if kind == "measured" else "risk"
    cells = hidden.tables[f"{name}s"].query(f"row == {row}")
    is_hidden = cells.filter(COUNTS).isna().all(axis=1).to_numpy().reshape(3, 3)
    assert is_hidden.any() and 1 not in [*is_hidden.sum(0), *is_hidden.sum(1)]
    assert cells[name][is_hidden.ravel()].isna().all()
    figure = (tmp_path / f"figures/{name}_{row}.svg").read_text()
    assert "\N{EN DASH}" in figure and not re.search(r">(nan|&lt;NA&gt;)<", figure)
    assert hidden.sets["verdict"][row - 1] == "interaction"


def test_the_scores_of_a_pair_with_a_small_cell_are_withheld_and_the_rest_can_be_joined(tmp_path):
    for seed in (0, 1):
        study = population("measured", 3000, seed=seed, frequencies=(0.12, 0.5))
        result = interlocus.run(study, among=LISTED, min_cell=LEAST)
        result.write(tmp_path / str(seed))
    snps = pd.Index(study.snps["snp"])
    sizes = study.trait_tables(
        np.column_stack([snps.get_indexer(result.pairs[side]) for side in ("snp1", "snp2")])
    ).sizes
    is_small = ((sizes > 0) & (sizes < LEAST)).any(1)
    assert 0 < is_small.mean() < 1
    assert (result.pairs.filter(regex="^(score|info|p_interaction)").isna().to_numpy() == is_small[:, None]).all()
    assert interlocus.meta([tmp_path / "0", tmp_path / "1"]).sets["verdict"][0] == "interaction"


def test_a_study_of_too_few_cases_is_refused():
    calls = random_calls(np.random.default_rng(0), 5, 200)
    with pytest.raises(InputError, match="fewer cases or controls than"):
        interlocus.run(apart(calls, np.arange(200) < 6), min_cell=LEAST)
