"""What comes after a finding, on real genomes: its intervals, a search around one gene, and a replication.

python benchmarks/follow_up.py [intervals] [noise] [weak] [halves] [shared] [--traits 100] [--genomes NAME ...]

Many traits are simulated on one set of genotypes, since they then share the threshold, which is slow. For `intervals`
and `noise` the sets come from the scan alone: the methods that `run` adds take most of its time on so small a study.
"""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from calibration.draw import Draw
from calibration.public_data import REAL, real
from shares import share

import interlocus
from interlocus import Study
from interlocus.data.snps import with_clear_names
from interlocus.execution.workers import Workers
from interlocus.pipeline.focus import open_focus
from interlocus.pipeline.judging import judge_proposals
from interlocus.pipeline.null_model import estimate_ancestry, fit_null
from interlocus.pipeline.plan import SearchPlan, plan_correction
from interlocus.pipeline.searches import scan_for_shortlist
from interlocus.results.intervals import interval_tables
from interlocus.results.provenance import Provenance
from interlocus.settings.search import RunSettings
from interlocus.simulation.genomes import adjacent_snps, mosaic_calls

OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def genomes(name, rng, snps=800, samples=2000):
    """Runs of adjacent SNPs on several chromosomes: calls [sample, snp] and their table. Europeans are mosaics."""
    study = real(REAL.get(name, name))
    if name in ("mice", "yeast"):
        step = 1 if name == "mice" else 4
        runs = [rows.index[::step][: snps // 4] for _, rows in study.snps.groupby("chr")]
        runs = [run for run in runs if len(run) >= snps // 8]
        chosen = np.sort(np.concatenate([runs[k] for k in rng.choice(len(runs), 4, replace=False)]))
        study = study.take(snps=chosen, samples=np.sort(rng.permutation(study.n_samples)[:samples]))
        return study.calls().T.astype(np.int64), study.snps
    source = adjacent_snps(study, snps, rng)
    return np.vstack(list(mosaic_calls(source, samples, rng, {}))).T.astype(np.int64), source.snps


def as_study(calls, snps, traits):
    study = Study.from_arrays(calls, pd.DataFrame(traits).add_prefix("t") if np.ndim(traits) == 2 else traits)
    return dataclasses.replace(study, snps=snps.reset_index(drop=True))


def interactions(study, **options):
    """For each trait, the `intervals` of the scan's interactions."""
    settings, workers = RunSettings(threads=1, **options), Workers()
    provenance = Provenance("run", settings)
    focus = open_focus(study, settings, provenance)
    plan = SearchPlan(
        settings=settings,
        study=study,
        with_duplicates=study,
        focus=focus,
        correction=plan_correction(study, focus, settings, provenance),
        ancestry=estimate_ancestry(study, settings, workers, provenance),
        workers=workers,
    )
    for each in study.traits:
        trait = plan.one_of_the_traits(each, provenance, None)
        null = fit_null(plan, trait)
        _, findings = judge_proposals(plan, trait, null, [], scan_for_shortlist(plan, trait, null), next_best=0)
        yield interval_tables(null, findings)[0]


def common_pair(calls, snps, rng, first=None):
    """On two chromosomes."""
    common = np.flatnonzero(np.abs(calls.mean(0) - 1) < 0.7)
    first = rng.choice(common if first is None else first)
    return [first, rng.choice(common[snps["chr"].to_numpy()[common] != snps["chr"].iat[first]])]


def planted(calls, pair, chi_square, rng, *, measured, dominant=False):
    """A trait on which the pair's interaction has about this statistic. Each SNP has a main effect too."""
    codes = calls[:, pair] >= 1 if dominant else calls[:, pair]
    scores = (codes - codes.mean(0)) / codes.std(0)
    return Draw(rng, measured).trait(2 * np.sqrt(chi_square / len(calls)) * (scores.prod(1) + scores.sum(1) / 2))


def coverage(name, count, rng, *, measured, missing=0.0, untyped=False, **sizes):
    """For each finding of a planted pair: whether both intervals hold their SNP, and both cores. And their widths."""
    calls, snps = genomes(name, rng, **sizes)
    pairs = [common_pair(calls, snps, rng) for _ in range(count)]
    traits = [
        planted(calls, pair, rng.uniform(35, 150), rng, measured=measured, dominant=k % 2)
        for k, pair in enumerate(pairs)
    ]
    kept = ~np.isin(np.arange(len(snps)), pairs if untyped else [])
    called = np.where(rng.random(calls.shape) < rng.uniform(0, 2 * missing, len(snps)), -1, calls)
    study = as_study(called[:, kept], snps[kept], np.transpose(traits))
    held, widths = [], []
    for pair, found in zip(pairs, interactions(study), strict=True):
        truth = dict(snps.iloc[pair][["chr", "pos"]].to_numpy())
        for _, sides in found.groupby("row"):
            if set(sides["chr"]) == set(truth):
                ends = [(sides[f"{kind}start"], sides[f"{kind}end"]) for kind in ("", "core_")]
                held.append([sides["chr"].map(truth).between(start, end).all() for start, end in ends])
                widths += np.transpose([end - start for start, end in ends]).tolist()
    return np.array(held), np.array(widths)


def intervals(options, rng):
    print(
        "| Genomes | Trait | Calls | Both true SNPs inside | In the cores | Median width |\n|---|---|---|---|---|---|"
    )
    settings = {"Complete": {}, "Up to 8% missing": {"missing": 0.04}, "True SNPs untyped": {"untyped": True}}
    for k, name in enumerate(options.genomes):
        for j, (calls, setting) in enumerate(settings.items()):
            measured = bool((k + j) % 2)
            held, widths = coverage(name, options.traits, rng, measured=measured, **setting)
            trait, (inside, in_core) = "Measured" if measured else "Case-control", held.sum(0)
            width = "{:,.0f} kb, cores {:,.0f}".format(*np.median(widths, axis=0) / 1000)
            print(f"| {name} | {trait} | {calls} | {inside} of {len(held)} | {in_core} | {width} |", flush=True)


def around(gene, folder):
    """The options for a search around a run of the study's SNPs."""
    (folder / "genes").write_text(f"{gene['chr'].iat[0]} {gene['pos'].min()} {gene['pos'].max()} GENE\n")
    return {"genes": folder / "genes", "with_": ["GENE"]}


def some_gene(snps, rng, size):
    rows = snps[snps["chr"] == rng.choice(snps["chr"].unique())]
    return rows[(start := rng.integers(len(rows) - size)) : start + size]


def noise(options, rng):
    for name in options.genomes:
        false = 0
        for size, measured in ((1, True), (12, False), (12, True), (50, False)):
            calls, snps = genomes(name, rng)
            traits = [Draw(rng, measured).trait(np.zeros(len(calls))) for _ in range(options.traits // 4)]
            study = as_study(calls, snps, np.transpose(traits))
            false += sum(
                len(found) > 0 for found in interactions(study, **around(some_gene(snps, rng, size), options.folder))
            )
        print(f"{name}: a false `interaction` around one gene in {share(false, options.traits // 4 * 4)}", flush=True)


def weak(options, rng):
    for name in options.genomes:
        calls, snps = genomes(name, rng)
        gene = some_gene(snps[np.abs(calls.mean(0) - 1) < 0.7], rng, 5)
        pairs = [common_pair(calls, snps, rng, gene.index) for _ in range(options.traits)]
        study = as_study(calls, snps, np.transpose([planted(calls, pair, 24, rng, measured=True) for pair in pairs]))
        whole, near = (
            (interlocus.run(study, threads=1, **chosen).traits["interactions"] > 0).sum()
            for chosen in ({}, around(gene, options.folder))
        )
        print(f"{name}: of {options.traits} weak pairs, the whole scan finds {whole}, and --with {near}", flush=True)


def disguised(study, without):
    """As another laboratory might send it: named by place, on the other strand, with other alleles counted."""
    study = study.take(snps=study.snps["snp"] != without)
    swapped = np.arange(study.n_snps) % 3 == 0
    alleles = study.snps[["allele", "other_allele"]].map(lambda allele: allele.translate(OTHER_STRAND)).to_numpy()
    snps = study.snps.assign(snp=study.snps["chr"] + ":" + study.snps["pos"].astype(str))
    snps[["allele", "other_allele"]] = np.where(swapped[:, None], alleles[:, ::-1], alleles)
    return dataclasses.replace(
        study, snps=with_clear_names(snps), genotypes=study.genotypes.flipped(np.flatnonzero(swapped))
    )


def replicated(name, rng, folder, **sizes):
    """The first row of the replication, or None if no proxy is left. One lead SNP is A/T, and the other is absent."""
    calls, snps = genomes(name, rng, **{"samples": 4000} | sizes)
    study = as_study(calls, snps, planted(calls, common_pair(calls, snps, rng), 250, rng, measured=True))
    is_first = rng.random(study.n_samples) < 0.5
    options = {"threads": 1, "correction": "bonferroni"}
    lead = interlocus.scan(study.take(samples=is_first), top=1, threads=1).sets.iloc[0]
    study.snps.loc[study.snps["snp"] == lead["snp1"], ["allele", "other_allele"]] = "A", "T"
    (found := interlocus.run(study.take(samples=is_first), **options)).write(folder, force=True)
    found.sets[:1].filter(regex="^(?!log_)").to_csv(folder / "first.tsv", sep="\t", index=False)
    second = disguised(study.take(samples=~is_first), found.sets["snp2"][0])
    try:
        return interlocus.test_sets(second, sets=folder / "first.tsv", threads=1).sets.iloc[0]
    except interlocus.InputError:
        return None


def halves(options, rng):
    for name in options.genomes:
        rows = [replicated(name, rng, options.folder) for _ in range(options.traits // 10)]
        outcomes = ["no proxy" if row is None else f"{row['verdict']}, {row['direction']}" for row in rows]
        print(f"{name}: {pd.Series(outcomes).value_counts().to_dict()}", flush=True)


def shared(options, rng):
    """Both cohorts have 900 samples."""
    for name in options.genomes:
        study, noticed = real(REAL[name]), {0: [], 0.1: [], 0.25: [], 1: []}
        if study.n_samples < 1800:
            study = as_study(*genomes(name, rng, 5000), None)
        for _ in range(options.traits // 10):
            drawn, order = study.with_status(rng.random(study.n_samples) < 0.5), rng.permutation(study.n_samples)
            first = drawn.take(snps=np.arange(0, study.n_snps, study.n_snps // 1000), samples=np.sort(order[:900]))
            interlocus.scan(first, top=1, threads=1).write(options.folder / name, force=True)
            for overlap, counts in noticed.items():
                second = drawn.take(snps=drawn.snps["snp"].isin(first.snps["snp"]))
                second = second.take(samples=np.sort(order[round(900 * (1 - overlap)) :][:900]))
                result = interlocus.test_sets(second, sets=options.folder / name / "sets.tsv", adjust="covariates")
                counts.append(result.record["same_samples"])
        print(name, *(f"{overlap:.0%} shared: {sum(counts)} of {len(counts)};" for overlap, counts in noticed.items()))


def main(arguments=None):
    parts = {part.__name__: part for part in (intervals, noise, weak, halves, shared)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--traits", type=int, default=100)
    parser.add_argument("--genomes", nargs="+", default=["europeans", "mice", "yeast"])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            options.folder = Path(folder)
            parts[name](options, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
