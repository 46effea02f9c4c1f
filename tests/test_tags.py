"""A panel that is built to an r squared, SNPs that it must hold, and the table of tags."""

import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import interlocus
from interlocus.cli import main
from interlocus.errors import InputError
from interlocus.selection import tags


def study_in_ld(seed=0, snps=120, samples=300):
    """Return a study whose LD decays along one chromosome, and its r squared by pandas."""
    rng = np.random.default_rng(seed)
    haplotypes = np.cumsum(rng.random((2, samples, snps)) < rng.uniform(0, 0.04, snps), axis=2)
    calls = ((haplotypes + rng.integers(2, size=(2, samples, 1))) % 2).sum(0)
    calls[rng.random(calls.shape) < 0.03] = -1
    study = interlocus.Study.from_arrays(calls)
    return study, pd.DataFrame(calls, columns=study.snps["snp"]).replace(-1, np.nan).corr() ** 2


@pytest.mark.parametrize("options", [{"r2": 0.8}, {"r2": 0.5}, {"count": 12}])
def test_each_snp_has_its_best_tag_and_the_required_snps_are_in(options, tmp_path):
    study, r2 = study_in_ld()
    required = list(r2.index[[3, 4, 5]])
    interlocus.select(study, include=required, **options).write(tmp_path)
    result = interlocus.load(tmp_path)
    panel, table = result.selected["snp"], result.tags
    assert set(required) <= set(panel) and len(panel) == options.get("count", len(panel))
    np.testing.assert_allclose(table["r2"], [r2.loc[row.snp, row.tag] for row in table.itertuples()], rtol=1e-4)
    np.testing.assert_allclose(table["r2"], r2[panel].max(axis=1), atol=0.03 if "count" in options else 1e-4)
    assert table["r2"].min() >= options.get("r2", 0)


@pytest.mark.parametrize("seed", range(20))
def test_no_cover_is_smaller(seed):
    rng = np.random.default_rng(seed)
    linked = np.triu(rng.random((11, 11)) < 0.2) | np.eye(11, dtype=bool)
    linked |= linked.T
    required = rng.random(11) < 0.1
    panels = np.array(list(itertools.product([False, True], repeat=11)))
    fewest = panels[(panels @ linked).all(1) & panels[:, required].all(1)].sum(1).min()
    panel = tags.cover(sparse.csr_array(linked * 1.0), required)
    assert (panel @ linked).all() and panel[required].all() and panel.sum() == fewest


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either `count`"),
        ({"count": 3, "r2": 0.8}, "either `count`"),
        ({"r2": 0.8, "include": ["rs0"]}, "rs0"),
        ({"r2": 0.8, "method": "greedy"}, "method"),
    ],
)
def test_a_panel_that_cannot_be_made_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        interlocus.select(study_in_ld()[0], **options)


@pytest.mark.draws
def test_the_command_takes_a_file_of_required_snps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = interlocus.simulate(model="pure", snps=50)
    made.write("study")
    (tmp_path / "wanted.txt").write_text(made.study.snps["snp"][7] + "\r\n")
    outcome = CliRunner().invoke(main, "select study/study.bed --r2 0.8 --include wanted.txt --out panel")
    assert outcome.exit_code == 0 and "Selected 50 of 50 SNPs" in outcome.stdout
    assert (tmp_path / "panel/figures/coverage.svg").exists()
