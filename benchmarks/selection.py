"""The comparisons of the K-MIGS paper, our ablation, and the cost of thinning: the tables of docs/selection.md.

python benchmarks/selection.py [methods] [clusters] [counts] [classifiers] [power] [genome] [tags]
    [--windows 10] [--small]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from calibration.public_data import REAL
from papers import show
from shares import share
from speed import INTERLOCUS, MICE, measure

import interlocus
from interlocus.data.qc.filters import clean
from interlocus.selection.panel import CLUSTERINGS, Method, choose
from interlocus.selection.window import Window, oriented
from interlocus.settings.study import Filters

EUROPEANS = REAL["europeans"]
SOURCES = {"Europeans": EUROPEANS, "Mice": MICE / "mice.bed"}
PUBLISHED = {"seeded": False, "polished": False}
BASELINES = {f"`{name}`": Method(name=name) for name in ("greedy", "mcmr", "random")}
METHODS = {
    "Default": Method(),
    "Without the clustering": Method(clusters=1),
    "Without the swarm": Method(swarmed=False),
    "Without seeds": Method(seeded=False),
    "Without polishing": Method(polished=False),
    **{f"`{name} --as-published`": Method(name=name, **PUBLISHED) for name in CLUSTERINGS},
    "The plain swarm, with no clustering": Method(clusters=1, **PUBLISHED),
    **BASELINES,
}


def passing(path):
    return clean(interlocus.read(path), Filters(), needs_status=False)


def greedy_tagger(study, least):
    """Count the tags of Carlson's rule, with every pair on a chromosome measured."""
    count = 0
    for snps in study.snps.groupby("chr").indices.values():
        covers = np.array([np.nan_to_num(study.correlations(snp, snps)) ** 2 >= least - 1e-9 for snp in snps])
        np.fill_diagonal(covers, True)
        gains, uncovered = covers.sum(1), np.ones(len(snps), bool)
        while uncovered.any():
            newly = covers[gains.argmax()] & uncovered
            gains, uncovered, count = gains - covers[newly].sum(0), uncovered & ~newly, count + 1
    return count


def tags(_options):
    rows = []
    for name, path in SOURCES.items():
        study = passing(path)
        began, result = time.perf_counter(), interlocus.select(study, r2=0.8)
        row = {"Data": name, "SNPs": study.n_snps, "Seconds": round(time.perf_counter() - began, 1)}
        row |= {"Tags": len(result.selected), "Least r2": result.tags["r2"].min().round(4)}
        rows.append(row | {"A greedy tagger's": greedy_tagger(study, 0.8)})
    show("--r2 0.8", pd.DataFrame(rows))


def score_window(calls, number, trials):
    """Every trial is a method and a count, and is scored on the same fourth of the samples."""
    held, outcomes = np.random.default_rng(number).permutation(calls.shape[1]) < calls.shape[1] / 4, []
    window = Window(calls[:, ~held])
    for method, count in trials:
        began, panel = time.perf_counter(), choose(window, count, method, None, np.random.default_rng(number))[0]
        outcomes.append((window.accuracies(panel, calls[:, held]).mean(), time.perf_counter() - began))
    return outcomes


def accuracies(path, trials, windows, size):
    """[window, trial, (accuracy, seconds)], over runs of adjacent SNPs spread along the genome."""
    study = passing(path)
    starts = np.linspace(0, study.n_snps - size, windows).astype(int)
    runs = (oriented(study.calls(slice(start, start + size))) for start in starts)
    return np.array(joblib.Parallel(-1)(joblib.delayed(score_window)(run, k, trials) for k, run in enumerate(runs)))


def methods(options):
    trials = [(method, options.size // 10) for method in METHODS.values()] + [(Method(), 0)]
    table = pd.DataFrame({"Method": [*METHODS, "The commonest genotype"]})
    for name, path in SOURCES.items():
        outcomes = accuracies(path, trials, options.windows, options.size)
        table[name] = [f"{mean:.4f}" for mean in outcomes[..., 0].mean(0)]
        lead = outcomes[:, 0, 0] - outcomes[:, list(METHODS).index("`greedy`"), 0]
        print(f"{name}: leads greedy by {lead.min():.4f} to {lead.max():.4f}, in {outcomes[:, 0, 1].max():.1f} s")
    show(f"{options.size // 10} of {options.size} SNPs", table)


def grid(title, rows, columns, trial, options):
    trials = [trial(row, column) for row in rows.values() for column in columns]
    means = accuracies(EUROPEANS, trials, min(options.windows, 4), options.size)[..., 0].mean(0)
    table = pd.DataFrame(means.reshape(len(rows), -1), list(rows), columns).map("{:.3f}".format)
    show(title, table.rename_axis("Method").reset_index())


def clusters(options):
    rows = {f"`{name} --as-published`": name for name in CLUSTERINGS}
    grid(
        "By clusters",
        rows,
        [2, 4, 8, 16],
        lambda name, k: (Method(name=name, clusters=k, **PUBLISHED), options.size // 10),
        options,
    )


def counts(options):
    rows = {"Default": Method(), "`k-migs --as-published`": Method(**PUBLISHED), **BASELINES}
    grid("By count", rows, [options.size // part for part in (50, 20, 10, 4)], lambda *trial: trial, options)


def classifiers(options):
    study = interlocus.read(SOURCES["Mice"], pheno=MICE / "coat.pheno", pheno_name="chocolate")
    study = study.take(snps=np.flatnonzero(study.snps["chr"].isin(["2", "4"]))[:: 1000 // options.size])
    shuffled, rows = study.with_status(np.random.default_rng(0).permutation(study.status)), []
    published = [(name, True, study) for name in ("k-migs", "k-means", "weighted-k-means")]
    trials = [("k-migs", False, study), *published, ("mcmr", False, study), ("relieff", False, study)]
    for name, as_published, data in [*trials, ("relieff", False, shuffled)][:: 6 if options.small else 1]:
        scores = interlocus.select(data, count=50, method=name, as_published=as_published, evaluate=True).classifiers
        label = f"`{name}{' --as-published' * as_published}`{', status shuffled' * (data is shuffled)}"
        rows.append([label, *(f"{row.accuracy:.3f} / {row.f1:.3f}" for row in scores.itertuples())])
    show("Accuracy / F1", pd.DataFrame(rows, columns=["Method", *scores["classifier"]]))


def finds_pair(background, size, number):
    made = interlocus.simulate(model="pure", heritability=0.05, maf=0.3, snps=size, background=background, seed=number)
    names = made.study.snps["snp"].tolist()
    truth, found = [names.index(name) for name in made.truth["snps"]], []
    for count in (None, size // 2, size // 4, size // 10):
        sets = interlocus.run(made.study, select=count, threads=1).sets.query("verdict == 'interaction'")
        r2 = (
            [made.study.correlations(names.index(name), truth) ** 2 for name in pair]
            for pair in sets[["snp1", "snp2"]].to_numpy()
        )
        found.append(any(np.max(pair, axis=0).min() > 0.2 for pair in r2))
    return found


def power(options):
    background, studies = passing(EUROPEANS), 4 * options.windows
    found = np.sum(
        joblib.Parallel(-1)(joblib.delayed(finds_pair)(background, options.size, k) for k in range(studies)), axis=0
    )
    shares = [share(count, studies) for count in found]
    show(f"Power in {studies} studies", pd.DataFrame([shares], columns=["All SNPs", "A half", "A fourth", "A tenth"]))


def genome(options):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, snps = Path(scratch), 215 * options.size // (1 + 9 * options.small)
        measure(*INTERLOCUS, *f"simulate --model null --snps {snps} --cases 190 --controls 189 --out".split(), folder)
        for name, path, count in [
            ("Simulated", folder / "study", snps * 5000 // 54_051),
            ("Europeans", EUROPEANS, 5000),
        ][: 2 - options.small]:
            seconds, megabytes = measure(
                *INTERLOCUS, "select", path, "--count", count, "--out", folder / name, "--quiet"
            )
            record = json.loads((folder / name / "run.json").read_text())
            rows.append(
                (
                    name,
                    record["qc"]["snps"],
                    count,
                    f"{record['accuracy']:.3f}",
                    f"{record['baseline']:.3f}",
                    round(seconds),
                    round(megabytes),
                )
            )
    show(
        "Whole genomes",
        pd.DataFrame(rows, columns=["Data", "SNPs", "Count", "Accuracy", "Baseline", "Seconds", "Peak MB"]),
    )


EXPERIMENTS = {
    function.__name__: function for function in (methods, clusters, counts, classifiers, power, genome, tags)
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS)
    parser.add_argument("--windows", type=int, default=10)
    parser.add_argument("--small", action="store_true", help="windows of 100 SNPs")
    options = parser.parse_args(arguments)
    options.size = 100 if options.small else 1000
    for name in options.experiments:
        EXPERIMENTS[name](options)


if __name__ == "__main__":
    main()
