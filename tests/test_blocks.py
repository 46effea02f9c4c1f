"""Genotypes that stay in their files give the answers of those in memory, under any cap."""

import gc
import os
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import measured, random_calls, random_study
from writers import FORMATS, Files

import interlocus
from interlocus import InputError, Study
from interlocus.data import file_genotypes as sources
from interlocus.data.file_genotypes import FileGenotypes
from interlocus.data.genotypes import Genotypes
from interlocus.execution import memory
from interlocus.io.genotypes.plink import write_bed
from interlocus.kernels.genotypes.planes import pack
from interlocus.models import inflation, polygenic
from interlocus.models.ancestry import find_ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.kinship import Relatedness
from interlocus.search.scan.order import locus_labels
from interlocus.search.scan.saved import study_digest
from interlocus.settings.search import Modelling


@pytest.fixture
def tiny_cap(monkeypatch, tmp_path):
    """`memory=1` is then 2,000 bytes, which hold a few SNPs. Returns the folder of scratch files."""
    monkeypatch.setattr(memory, "MEGABYTE", 2000)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return scratch


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_reads_alike_when_it_does_not_fit(tmp_path, tiny_cap, form):
    calls = random_calls(np.random.default_rng(0), 30, 150, missing=0.03, frequencies=(0.2, 0.8))
    path = getattr(Files(tmp_path, calls, np.arange(150) % 2), form)()
    held, capped = interlocus.read(path), interlocus.read(path, memory=1)
    assert not isinstance(held.genotypes, FileGenotypes)
    assert isinstance(capped.genotypes, FileGenotypes) or "qtl" in form or "cross" in form
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(capped)).calls(), held.calls())
    assert capped.snps.equals(held.snps)
    del capped
    gc.collect()
    assert not list(tiny_cap.iterdir())


@given(st.integers(1, 200), st.floats(0.02, 1), st.integers(0, 99))
def test_choices_of_snps_samples_and_alleles_equal_indexing(size, share, seed):
    rng = np.random.default_rng(seed)
    calls = rng.integers(0, 4, (9, size), np.uint8)
    held = Genotypes(pack(calls), size)
    both = [held, FileGenotypes(sources.Joined([held.take(np.arange(4)), held.take(np.arange(4, 9))]), 2000)]
    for _ in range(2):
        snps, kept = rng.integers(0, 9, 9), rng.random(calls.shape[1]) < share
        kept[rng.integers(len(kept))] = True
        both, calls = [each.take(snps, kept).flipped([1, 4]) for each in both], calls[snps][:, kept]
        calls[[1, 4]] = np.array([2, 1, 0, 3])[calls[[1, 4]]]
        for each in both:
            np.testing.assert_array_equal(each.block(slice(None)), pack(calls))
        order = rng.integers(0, calls.shape[1], size)
        both, calls = [each.with_sample_order(order) for each in both], calls[:, order]
    for each in both:
        np.testing.assert_array_equal(each.calls(), calls)
        np.testing.assert_array_equal(each.counts, (calls[..., None] == np.arange(4)).sum(1))
        np.testing.assert_array_equal(each.missing_by_sample(np.arange(9)), (calls == 3).sum(0))


def test_loci_and_the_digest_do_not_depend_on_blocks(tmp_path, tiny_cap):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 12, 700, missing=0.01)[:, rng.integers(0, 12, 200)]
    write_bed(Study.from_arrays(np.where(rng.random(calls.shape) < 0.1, 1, calls), np.arange(700) % 2), tmp_path / "s")
    held, capped = interlocus.read(tmp_path / "s"), interlocus.read(tmp_path / "s", memory=1)
    assert 1 < locus_labels(held).max() < 100
    np.testing.assert_array_equal(locus_labels(capped), locus_labels(held))
    assert study_digest(capped, None) == study_digest(held, None)


@pytest.mark.parametrize("quantitative", [False, True])
@pytest.mark.slow
def test_a_small_cap_gives_the_same_bytes(tmp_path, tiny_cap, quantitative):
    made = interlocus.simulate(model="pure", snps=90, cases=300, controls=330, missing=0.01).study
    write_bed(made, tmp_path / "s")
    values = made.status + quantitative * np.random.default_rng(0).normal(0, 0.5, 630)
    rows = zip(made.samples["fid"], made.samples["iid"], values, strict=True)
    (tmp_path / "y").write_text("".join("{} {} {}\n".format(*row) for k, row in enumerate(rows) if k % 7))
    for folder, cap in (("free", None), ("capped", 30)):
        interlocus.run(tmp_path / "s", pheno=tmp_path / "y", memory=cap, threads=2).write(tmp_path / folder)
    tables = list((tmp_path / "free").glob("*.tsv"))
    assert len(tables) > 4
    assert [
        table.name for table in tables if table.read_bytes() != (tmp_path / "capped" / table.name).read_bytes()
    ] == []


def test_a_null_model_that_is_fitted_in_parts_is_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 100, 300)
    study = measured(calls, calls @ rng.normal(0, 0.2, 100) + rng.normal(size=300))
    ancestry = find_ancestry(study)
    whole = kind_of(study.trait).fit_null(study, ancestry, Relatedness(study), Modelling())
    sizes = inflation.pair_inflation(study.genotypes, ancestry, whole.regression).sizes
    monkeypatch.setattr(inflation, "_MOST_SAMPLES", 128)
    monkeypatch.setattr(polygenic, "_MOST_VALUES_SOLVED", 0)
    parts = kind_of(study.trait).fit_null(study, ancestry, Relatedness(study), Modelling())
    np.testing.assert_allclose(parts.polygenic.residuals.parts, whole.polygenic.residuals.parts, atol=2e-3)
    found = inflation.pair_inflation(study.genotypes, ancestry, whole.regression).sizes
    np.testing.assert_allclose(found, sizes, atol=1e-4)


def test_snps_that_are_left_out_are_never_read(tmp_path, monkeypatch):
    write_bed(random_study(300, 100), tmp_path / "s")
    (tmp_path / "some").write_text("snp7 snp8 snp250\n")
    read, rows = set(), sources.WatchedFile.rows
    monkeypatch.setattr(sources.WatchedFile, "rows", lambda *given: read.update(given[1]) or rows(*given))
    assert len(interlocus.scan(tmp_path / "s", extract=tmp_path / "some").sets) == 3
    assert read == {7, 8, 250}


def test_a_file_is_counted_without_being_held(tmp_path):
    write_bed(random_study(8, 8000).take(snps=np.arange(4000) % 8), tmp_path / "s")
    study = interlocus.read(tmp_path / "s", memory=2)
    study.take(snps=[0, 1]).tables([[0, 1]]), study.take(snps=[0]).counts  # loading kernels takes memory
    tracemalloc.start()
    study.counts, study.tables(np.arange(4000).reshape(-1, 2)), study_digest(study, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20 < study.genotypes.nbytes / 3
    assert len(pickle.dumps(study.genotypes)) < study.genotypes.nbytes / 20


def test_a_file_that_changes_or_goes_is_named(tmp_path, tiny_cap):
    write_bed(random_study(40, 100), tmp_path / "s")
    study = interlocus.read(tmp_path / "s", memory=1)
    os.utime(tmp_path / "s.bed", (0, 0))
    with pytest.raises(InputError, match=r"s\.bed has changed"):
        interlocus.scan(study)
    (tmp_path / "s.bed").unlink()
    with pytest.raises(InputError, match=r"s\.bed cannot be read .* Dask worker"):
        study.calls()


def test_no_room_for_a_scratch_file_is_told(tmp_path, tiny_cap):
    path = Files(tmp_path, random_calls(np.random.default_rng(0), 30, 150), np.arange(150) % 2).vcf()
    tiny_cap.rmdir()
    with pytest.raises(InputError, match="Set TMPDIR"):
        interlocus.read(path, memory=1)


@pytest.mark.parametrize(
    ("membership", "files", "variables", "megabytes"),
    [
        ("0::/job/step/task", {"job/memory.max": 300 << 20, "job/step/task/memory.max": "max"}, {}, 300),
        ("5:cpu:/\n4:memory:/slurm/job", {"memory/slurm/job/memory.limit_in_bytes": 200 << 20}, {}, 200),
        ("0::/outside/the/container", {"memory.max": 100 << 20}, {}, 100),
        ("0::/", {}, {"MEM_PER_NODE": "400"}, 400),
        ("0::/", {}, {"MEM_PER_NODE": "0", "MEM_PER_CPU": "60", "CPUS_ON_NODE": "4"}, 240),
    ],
)
def test_the_limit_is_the_jobs(tmp_path, monkeypatch, membership, files, variables, megabytes):
    texts = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.memory_limit(tmp_path) == megabytes << 20
