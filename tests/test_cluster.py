"""A real Dask scheduler and two worker processes, on loopback."""

import itertools
import signal
import socket

import distributed
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from dask_cluster import local_cluster
from studies import measured, random_study

import interlocus
from interlocus.cli import main
from interlocus.execution import cluster as on_workers
from interlocus.execution.cluster import on_cluster
from interlocus.io.genotypes.plink import write_bed
from interlocus.search.scan import best


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask")) as started:
        yield started


def jobs_held(address):
    with distributed.Client(address, set_as_default=False) as client:
        return list(client.run(lambda: len(on_workers._jobs)).values())


def same(call, address, table="sets", **options):
    here, there = (call(scheduler=scheduler, **options).tables[table] for scheduler in (None, address))
    pd.testing.assert_frame_equal(*(each.filter(regex="^(?!seconds)") for each in (here, there)), check_exact=True)


@pytest.mark.slow
def test_scans_permutations_and_power_give_the_same_tables(cluster):
    study = interlocus.simulate(model="pure", snps=60, cases=200, controls=200).study
    same(interlocus.scan, cluster[0], data=study, order=3, stat="joint")
    same(
        interlocus.scan, cluster[0], data=measured(study.calls().T, study.status + np.arange(400) % 11), stat="product"
    )
    same(interlocus.run, cluster[0], data=study, permutations=19)
    same(interlocus.power, cluster[0], "power", model="pure", method="scan", snps=20, replicates=4, threads=1)
    assert jobs_held(cluster[0]) == [0, 0]


def test_workers_read_a_large_study_from_its_file(cluster, tmp_path):
    study = random_study(150, 9000, missing=0.01)
    write_bed(study, tmp_path / "s")
    expected = interlocus.scan(study).sets
    for data in (tmp_path / "s", study):  # the second goes to a scratch file
        found = interlocus.scan(data, memory=1, scheduler=cluster[0]).sets
        pd.testing.assert_frame_equal(found.filter(regex="^(?!.*allele)"), expected.filter(regex="^(?!.*allele)"))


@pytest.mark.parametrize(("owner", "step"), [(best.BestSets, "offer"), (distributed.Future, "result")])
@pytest.mark.slow
def test_sigterm_takes_the_study_off_the_workers(cluster, tmp_path, monkeypatch, owner, step):
    write_bed(random_study(1400, 400), tmp_path / "s")
    calls, original, held = itertools.count(), getattr(owner, step), []

    def terminating(*arguments):
        if next(calls) == 2:
            held.extend(jobs_held(cluster[0]))
            signal.raise_signal(signal.SIGTERM)
        return original(*arguments)

    monkeypatch.setattr(owner, step, terminating)
    ended = CliRunner().invoke(main, ["scan", f"{tmp_path}/s", "--scheduler", cluster[0], "--out", str(tmp_path)])
    assert (ended.exit_code, held, jobs_held(cluster[0])) == (143, [1, 1], [0, 0])
    assert (tmp_path / ".unfinished/pairs.npz").exists()


def test_the_work_goes_to_each_worker_once(cluster):
    calls = []

    def count(_):
        calls.append(None)
        return len(calls)

    assert list(on_cluster(cluster[0], count, range(40))).count(1) <= 2


def test_a_worker_may_be_killed_in_mid_scan(cluster, monkeypatch):
    study, offer, (address, workers) = random_study(9000, 300), best.BestSets.offer, cluster
    expected = interlocus.scan(study).sets
    monkeypatch.setattr(best.BestSets, "offer", lambda *arguments: (workers[0].kill(), offer(*arguments)))
    pd.testing.assert_frame_equal(interlocus.scan(study, scheduler=address).sets, expected, check_exact=True)
    assert workers[0].wait() < 0


@pytest.mark.slow
def test_the_loss_of_the_last_worker_is_told(cluster, monkeypatch):
    address, workers = cluster
    monkeypatch.setattr(on_workers, "_PATIENCE_SECONDS", 0)
    outcomes = on_cluster(address, abs, range(100))
    next(outcomes)
    for worker in workers:
        worker.kill()
    with pytest.raises(interlocus.InputError, match="no worker is left"):
        list(outcomes)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("interlocus.execution.cluster._TIMEOUT_SECONDS", 1)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(interlocus.InputError, match="no Dask scheduler answers"):
            interlocus.scan("never-read.bed", scheduler=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
