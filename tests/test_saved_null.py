"""`fit` saves a null model for the shards of a scan, and for the run after them."""

import numpy as np
import pandas as pd
import pytest
from studies import apart, random_study

import interlocus
from interlocus import InputError
from interlocus.models.mixed import MixedModel


@pytest.fixture(scope="module")
def study():
    """Two populations, a polygenic trait, a major locus and a pair."""
    rng = np.random.default_rng(0)
    second = rng.random(500) < 0.4
    calls = rng.binomial(2, rng.uniform(0.2, 0.6, (2, 80))[1 * second])
    centred = calls - calls.mean(0)
    genetic = centred @ rng.normal(0, 0.15, 80) + centred[:, 7] + centred[:, 20] * centred[:, 60]
    return apart(calls, genetic + second + rng.normal(size=500))


def test_no_shard_fits_it_again_and_the_tables_stay(study, tmp_path, monkeypatch):
    whole = interlocus.run(study)
    assert whole.record["refit"]["polygenic"] and whole.record["refit"]["components_used"]
    interlocus.fit(study).write(null := tmp_path / "null")
    monkeypatch.setattr(MixedModel, "fit", lambda *_: 1 / 0)
    monkeypatch.setattr("interlocus.pipeline.null_model.find_ancestry", lambda *_: 1 / 0)
    for k in (1, 2):
        interlocus.scan(study, shard=(k, 2), null=null).write(tmp_path / str(k))
    interlocus.merge([tmp_path / "1", tmp_path / "2"]).write(tmp_path / "scan")
    again = interlocus.run(study, scan=tmp_path / "scan", null=null)
    for name in ("sets", "snps", "hubs"):
        pd.testing.assert_frame_equal(again.tables[name], whole.tables[name])


def test_it_serves_only_its_own_study(study, tmp_path):
    interlocus.fit(study).write(tmp_path)
    for other, options in ((study, {"transform": "rank"}), (study.take(snps=range(70)), {})):
        with pytest.raises(InputError, match="other inputs or settings"):
            interlocus.scan(other, null=tmp_path, **options)
    with pytest.raises(InputError, match="one quantitative trait"):
        interlocus.fit(random_study(5, 100))
