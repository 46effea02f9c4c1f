"""The GPU scan: compiled for real cards, run on an emulated one, and on a real one where there is one."""

import ctypes
import dataclasses
import importlib.util
import shutil
import sys
import types
from pathlib import Path

import emulated_card
import numpy as np
import pytest
from studies import draw_status, linked_calls, measured, random_calls, random_study, spread_out

import interlocus
from interlocus import InputError
from interlocus.execution import card as cards
from interlocus.execution.workers import Workers
from interlocus.search.scan import exhaustive, gpu, gpu_layout, ranges
from interlocus.search.scan.best import KeepRule
from interlocus.search.scan.exhaustive import scan_sets
from interlocus.search.scan.gpu_layout import STEP, slots_of
from interlocus.stats.catalogue import STATISTICS, TableTest


@pytest.fixture(params=["emulated", "real"])
def card(request, monkeypatch):
    if request.param == "emulated":
        if sys.platform != "linux" or not shutil.which("g++"):
            pytest.skip("the emulator needs Linux and g++")
        monkeypatch.setitem(sys.modules, "cupy", emulated_card)
        monkeypatch.setattr(gpu, "_CONFIRMING", ((2,), (64,)))
    try:
        cards.open_card()
    except InputError as error:
        if request.param == "emulated":
            raise
        pytest.skip(f"needs a real GPU: {error}")
    monkeypatch.setattr(gpu, "ROOM", 256)  # so that the cuts rise early, and the kernels have something to rule out
    monkeypatch.setattr(gpu, "_FIRST_BATCH", 8)
    return request.param


def awkward(seed, snps, samples, *, is_binary, missing):
    """Rare and linked SNPs, some with two genotypes, dominant main effects, an interaction, and outliers."""
    rng = np.random.default_rng(seed)
    calls = random_calls(rng, snps, samples, frequencies=(0.02, 0.98))
    calls[:, : snps // 3] = linked_calls(rng, snps // 3, samples, run=4, frequency=0.3)
    calls[:, -3:] = 2 * (calls[:, -3:] > 0)
    liability = rng.uniform(0, 1.5) * (calls[:, 1] == 1) + rng.uniform(0, 1) * calls[:, 4] * (calls[:, -4] - 1)
    calls[(rng.random(calls.shape) < missing) & (rng.random(snps) < (0.2, 1)[seed % 2])] = -1
    if is_binary:
        return spread_out(calls, draw_status(rng, liability - rng.uniform(0, 3)))
    return measured(calls, 50 + liability + rng.standard_t((30, 2)[seed // 2 % 2], samples))


def every_rule(study, order):
    usable = (each for each in STATISTICS.values() if study.trait.is_binary or isinstance(each, TableTest))
    return {each.name: KeepRule(7) for each in usable if order in each.orders}


def assert_same_sets(study, order, keep, threads=1, **options):
    on_cpu, on_card = (
        scan_sets(study, order, keep, Workers(threads, device=device), **options).best for device in ("cpu", "gpu")
    )
    for name in keep:
        assert [part.tolist() for part in on_card[name].ranked()] == [part.tolist() for part in on_cpu[name].ranked()]


def with_blocks_of(snps, monkeypatch):
    monkeypatch.setattr(gpu_layout, "_snps_in_a_block", lambda *_: snps)


def same_bytes(tmp_path, command, data, **options):
    for device in ("cpu", "gpu"):
        result = command(data, device=device, **options)
        result.write(tmp_path / device)
        assert result.record["settings"]["device"] == device
    assert (tmp_path / "cpu/sets.tsv").read_bytes() == (tmp_path / "gpu/sets.tsv").read_bytes()


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize(("order", "snps"), [(2, 101), pytest.param(3, 21, marks=pytest.mark.slow)])
def test_every_screen_keeps_the_cpus_best_sets_on_a_small_card(card, monkeypatch, order, snps, is_binary):
    with_blocks_of(40 if order == 2 else 12, monkeypatch)
    monkeypatch.setattr(gpu_layout, "_MOST_WITHIN", 1000)
    for seed in range(2):
        study = awkward(seed, snps, 333, is_binary=is_binary, missing=0.04)
        assert_same_sets(study, order, every_rule(study, order), threads=2)


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize(("order", "snps"), [(2, 700), (3, 90)])
def test_each_screen_alone_keeps_the_cpus_best_sets(card, order, snps, is_binary):
    """Together, one screen lets through what another would wrongly lose. The largest study needs two counters."""
    if card == "emulated":
        pytest.skip("too many kernels and sets for the emulator")
    for seed, samples in enumerate([40, 256, 257, 1000, 1500, 3001, 5000, 20_000, 150_000, 150_001]):
        study = awkward(
            seed, snps // (1 + samples // 50_000), samples, is_binary=is_binary, missing=0.05 * (seed % 3 > 0)
        )
        for name, rule in every_rule(study, order).items():
            assert_same_sets(study, order, {name: rule}, threads=3)


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.slow
def test_tallies_too_large_for_one_counter_give_the_cpus_sets(card, is_binary):
    study = awkward(0, 26, 140_000 if is_binary else 17_000, is_binary=is_binary, missing=0.02)
    study = study.with_status(np.arange(study.n_samples) % 2) if is_binary else study
    assert slots_of(study.trait, 2).shift == 0
    assert_same_sets(study, 2, {"interaction": KeepRule(3)})


@pytest.mark.parametrize("is_binary", [True, False])
def test_the_product_test_alone_gives_the_cpus_bytes(card, tmp_path, is_binary):
    same_bytes(tmp_path, interlocus.scan, awkward(1, 101, 333, is_binary=is_binary, missing=0), stat="product", top=20)


@pytest.mark.parametrize("seed", range(4))
def test_the_slots_sum_the_rounded_trait(seed):
    rng = np.random.default_rng(seed)
    trait = measured(random_calls(rng, 2, 900), rng.standard_t(1 + seed, 900)).trait
    slots, is_member, total = slots_of(trait, 2), np.append(rng.random(900) < 0.3, False), 0
    for step in range(slots.split, len(slots.factors)):
        total = total * int(slots.factors[step]) + int(is_member[slots.samples[STEP * step : STEP * (step + 1)]].sum())
    assert total == np.rint(slots.values)[is_member[:-1]].sum()


def test_the_kernels_rule_most_pairs_out(card, monkeypatch):
    launch, candidates, survivors = gpu.Gpu.launch, [], []

    def watched(device, *given):
        found, load = launch(device, *given)
        candidates.append(int(device._counts.get()[0])), survivors.append(len(found))
        return found, load

    monkeypatch.setattr(gpu.Gpu, "launch", watched)
    monkeypatch.setattr(gpu, "_MOST_GROWTH", 2)
    interlocus.scan(random_study(150, 500, frequencies=(0.3, 0.5)), top=5, device="gpu")
    assert 5 <= sum(survivors) <= sum(candidates) < 11_175 / 10


def test_a_scan_that_is_begun_on_a_card_ends_on_the_cpu(card, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "range_shape", lambda *_: (8, 64))
    monkeypatch.setattr(gpu, "sets_in_a_launch", lambda _: 1500)
    study, keep, scan_range = random_study(120, 200), {"interaction": KeepRule(30)}, exhaustive.scan_range

    def interrupted(device, work, *rest):
        if isinstance(device, gpu.Gpu) and work.firsts.start > 64:
            raise KeyboardInterrupt
        scanned.append(work.size), scan_range(device, work, *rest)

    scanned, whole = [], scan_sets(study, 2, keep, Workers()).best["interaction"].ranked()[0]
    monkeypatch.setattr(exhaustive, "scan_range", interrupted)
    with pytest.raises(KeyboardInterrupt):
        scan_sets(study, 2, keep, Workers(device="gpu"), checkpoint=tmp_path)
    resumed = scan_sets(study, 2, keep, Workers(), checkpoint=tmp_path).best["interaction"].ranked()[0]
    assert (resumed.tolist(), sum(scanned)) == (whole.tolist(), 120 * 119 // 2)


def test_shards_and_listed_snps_give_the_cpus_sets(card):
    study, keep = random_study(90, 200), {"interaction": KeepRule(9)}
    assert_same_sets(study, 2, keep, shard=(2, 3))
    assert_same_sets(study, 2, keep, focal=np.array([3, 70]))


def test_a_full_card_gives_up_blocks_and_then_says_so(card, monkeypatch):
    laid_out, room = gpu_layout.CardLayout._laid_out, 2

    def cramped(layout, number):
        if len(layout._held) >= room:
            raise MemoryError
        return laid_out(layout, number)

    with_blocks_of(20, monkeypatch)
    monkeypatch.setattr(gpu_layout.CardLayout, "_laid_out", cramped)
    assert_same_sets(random_study(70, 200), 2, {"interaction": KeepRule(9)})
    room = 1
    with pytest.raises(InputError, match="memory is full"):
        interlocus.scan(random_study(70, 200), device="gpu")


def test_columns_that_lie_in_two_blocks_keep_both_on_a_full_card(card, monkeypatch):
    laid_out, numbers = gpu_layout.CardLayout._laid_out, []

    def cramped(layout, number):
        if len(layout._held) >= 4:
            raise MemoryError
        numbers.append(number)
        return laid_out(layout, number)

    with_blocks_of(17, monkeypatch)
    monkeypatch.setattr(ranges, "range_shape", lambda *_: (4, 16))
    monkeypatch.setattr(gpu, "sets_in_a_launch", lambda _: 64)
    monkeypatch.setattr(gpu_layout.CardLayout, "_laid_out", cramped)
    scan_sets(random_study(112, 60), 2, {"interaction": KeepRule(9)}, Workers(device="gpu"))
    assert len(numbers) <= 7 * 8 // 2  # each block at most once for each run of columns


def test_auto_leaves_a_busy_card_alone_and_gpu_says_that_it_is_full(monkeypatch):
    def no_room(*_):
        raise MemoryError

    monkeypatch.setitem(sys.modules, "cupy", emulated_card)
    monkeypatch.setattr(cards, "compiled", lambda *_, **__: None)
    monkeypatch.setattr(gpu_layout, "compiled", cards.compiled)
    monkeypatch.setattr(gpu, "_WORK_OF_A_THREAD", 1)
    monkeypatch.setattr(emulated_card, "free_bytes", 1000)
    monkeypatch.setattr(emulated_card, "zeros", no_room)
    assert interlocus.scan(random_study(9, 50)).record["settings"]["device"] == "cpu"
    with pytest.raises(InputError, match="GPU's memory is full"):
        interlocus.scan(random_study(9, 50), device="gpu")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("fault", [MemoryError(), RuntimeError("cudaErrorLaunchFailure")], ids=["full", "failed"])
def test_auto_goes_on_with_the_processor_when_the_card_fails(card, monkeypatch, caplog, fault, threads):
    launch, launches = gpu.Gpu.launch, []

    def failing(device, *arguments):
        launches.append(device)
        if len(launches) > 3:
            raise fault
        return launch(device, *arguments)

    monkeypatch.setattr(gpu, "_WORK_OF_A_THREAD", 1)
    monkeypatch.setattr(ranges, "range_shape", lambda *_: (4, 16))
    monkeypatch.setattr(gpu, "sets_in_a_launch", lambda _: 130)  # so that the card takes some ranges together
    monkeypatch.setattr(gpu.Gpu, "launch", failing)
    study = random_study(40, 200)
    study = study.with_traits([study.trait, study.with_status(study.status[::-1]).trait])
    study = study.with_traits([dataclasses.replace(study.trait, name="first"), study.traits[1]])

    result = interlocus.scan(study, threads=threads)
    assert result.sets.equals(interlocus.scan(study, device="cpu").sets)
    assert len(set(launches)) == 1  # the second trait does not try the card again
    assert caplog.text.count("Going on with the processor") == 1 and "The processor took over" in result.summary
    with pytest.raises(InputError, match=r"GPU's memory is full|GPU failed \(cudaErrorLaunchFailure\)"):
        interlocus.scan(study, device="gpu")


@pytest.mark.parametrize(("pheno", "name"), [("coat.pheno", "chocolate"), ("traits.pheno", "Obesity.BMI")])
@pytest.mark.slow
def test_the_mice_give_the_cpus_bytes(card, shared, tmp_path, pheno, name):
    if (card, name) == ("emulated", "chocolate"):
        pytest.skip("one whole run is enough for the emulator")
    study = interlocus.read(shared / "mice/mice.bed", pheno=shared / "mice" / pheno, pheno_name=name)
    same_bytes(tmp_path, interlocus.run, study if card == "real" else study.take(snps=range(0, 3000, 50)))


def test_auto_takes_the_card_for_a_large_scan_only(card, monkeypatch):
    study = random_study(40, 200)
    assert interlocus.scan(study).record["settings"]["device"] == "cpu"
    monkeypatch.setattr(gpu, "_WORK_OF_A_THREAD", 1)
    assert interlocus.scan(study).record["settings"]["device"] == "gpu"
    assert interlocus.scan(study, device="cpu").record["settings"]["device"] == "cpu"


def test_without_cupy_gpu_names_the_extra_and_auto_takes_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(gpu, "_WORK_OF_A_THREAD", 1)
    with pytest.raises(InputError, match=r"interlocus\[gpu\]"):
        interlocus.scan("never-read.bed", device="gpu")
    assert interlocus.scan(random_study(5, 50)).record["settings"]["device"] == "cpu"


def test_a_kernel_that_cannot_be_compiled_is_told_before_any_data_are_read(monkeypatch):
    def no_compiler(*_, **__):
        raise RuntimeError('Failure finding "libnvrtc.so.12"\nand a list of the places searched')

    monkeypatch.setitem(sys.modules, "cupy", emulated_card)
    monkeypatch.setattr(cards, "compiled", no_compiler)
    with pytest.raises(InputError, match=r'compiled \(Failure finding "libnvrtc.so.12"\).*interlocus\[gpu\]'):
        interlocus.scan("never-read.bed", device="gpu")


@pytest.mark.parametrize("capability", ["80", "120"])
def test_the_gpu_extra_has_all_that_cupy_compiles_with(monkeypatch, capability):
    """The real CuPy finds its compiler. Only what needs a driver is replaced: the device, and loading onto it."""
    cupy, binaries = pytest.importorskip("cupy", reason="needs a real GPU's extra, gpu"), []
    compiler = cupy.cuda.compiler

    def unloaded(code, options):
        binaries.append(compiler.compile_using_nvrtc(code, options, capability)[0])
        return types.SimpleNamespace(compile=lambda: None)

    monkeypatch.setattr(cupy, "RawModule", unloaded)
    monkeypatch.setattr(cupy.cuda, "Device", lambda: types.SimpleNamespace(compute_capability=capability))
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda arch: (f"-arch=sm_{arch}", "cubin"))
    monkeypatch.setattr(cards, "compiled", cards.compiled.__wrapped__)
    with pytest.raises(InputError, match="no such file"):
        interlocus.scan("never-read.bed", device="gpu")
    assert binaries[0].startswith(b"\x7fELF")


@pytest.mark.parametrize(("architecture", "file", "order"), [(80, "sift", 3), (90, "confirm", 2)])
def test_the_kernels_compile_for_real_cards(architecture, file, order):
    package = importlib.util.find_spec("nvidia")
    libraries = (
        [
            path
            for place in package.submodule_search_locations
            for path in Path(place).glob("cuda_nvrtc/lib/libnvrtc.so*")
        ]
        if package
        else []
    )
    if not libraries:
        pytest.skip("NVIDIA's run-time compiler is not installed")
    nvrtc, program, size = ctypes.CDLL(str(libraries[0])), ctypes.c_void_p(), ctypes.c_size_t()
    source = cards.kernel_source(
        file, ORDER=order, MEASURED=0, WANTED=7, PLANES=3, PACKED=1, **gpu.WARP_SHAPES[3, 3]
    ).encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"--std=c++17", b"--gpu-architecture=sm_%d" % architecture)
    failure, log = nvrtc.nvrtcCompileProgram(program, 2, options), ctypes.create_string_buffer(1 << 20)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert not failure, log.value.decode()
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    assert size.value > 0
