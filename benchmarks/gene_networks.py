"""Networks from continuous data, beside GENIE3: the tables of docs/networks.md. Times are CPU seconds of one thread.

python benchmarks/gene_networks.py [known] [curated] [parts] [simulated] [factors] [hubs] [courses]
    [discretised] [transcriptome]
"""

import argparse
import functools
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from data_folder import DATA
from papers import show
from scipy import special
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import average_precision_score

import interlocus
from interlocus.networks.variables import discretise, transitions

SETS = ("dream4_1", "dream4_2", "dream4_3", "dream4_time_1", "dream4_time_3", "bsubtilis", "yeast", "sachs")
CURATED_COLUMNS = {"prior.tsv": ["source", "target", "probability"], "gold.tsv": ["source", "target"]}
SIMULATIONS = {
    "Linear, 40 rows": {"rows": 40},
    "Linear, 300 rows": {},
    "Linear, 3,000 rows": {"rows": 3000},
    "Saturating": {"saturating": True},
    "20% missing": {"missing": 0.2},
    "60 samples, each 5 times": {"copies": 5},
}
FACTORS = {
    **{f"{count}": {"factors": count} for count in range(1, 6)},
    "3, weak": {"factors": 3, "strength": 0.25},
    "3, strong": {"factors": 3, "strength": 2},
    "3, each on 30% of the genes": {"factors": 3, "strength": 1, "reach": 0.3},
    "3, with 15% missing": {"factors": 3, "missing": 0.15},
    "3, in 80 rows": {"factors": 3, "rows": 80},
    "3, among 30 genes": {"factors": 3, "genes": 30},
    "2, beside 2 strong hubs": {"factors": 2, "hubs": 2},
}
HUBS = {
    "No added hub": {},
    "1 strong hub": {"hubs": 1},
    "3 strong hubs": {"hubs": 3},
    "3 strong hubs, 50 rows": {"hubs": 3, "rows": 50},
    "2 strong hubs, measured with error": {"hubs": 2, "error": 0.3},
}
COURSES = {"None": {}, "2": {"factors": 2}}
PARTS = {
    "30 arrays": {"rows": 30},
    "40 genes": {"genes": 40},
    "10% missing": {"missing": 0.1},
    "Less 5 principal components": {"components": 5},
}


class Known(NamedTuple):
    """`truth` and `prior` are [source, target]."""

    table: pd.DataFrame
    truth: pd.DataFrame
    prior: pd.DataFrame | None
    options: dict


def read(name, **options):
    return pd.read_csv(DATA / name, sep="\t", **options)


def as_matrix(pairs, values, names):
    matrix = pd.Series(values, pd.MultiIndex.from_frame(pd.DataFrame(pairs))).unstack()
    return matrix.reindex(index=names, columns=names).fillna(0)


def as_list(matrix):
    return matrix.stack().rename_axis(["source", "target"]).reset_index(name="probability")


def open_set(name):
    if name == "sachs":
        text = (DATA / "networks/sachs.bif").read_text().lower().replace("plcg", "plc")
        families = re.findall(r"\( (\w+) \| (.*) \)", text)
        links = [(parent, child) for child, parents in families for parent in parents.split(", ")]
        table, prior = read("sachs/sachs.2005.continuous.txt"), None
    elif name == "yeast":
        table = read("yeast_network/timeSeries.tsv").drop(columns=["replicate", "time"])
        links, prior = read("yeast_network/referencePairs.tsv"), read("yeast_network/reg.prob.tsv", index_col=0)
    else:
        table, links = read(f"expression/{name}/expression.tsv"), read(f"expression/{name}/gold.tsv")
        prior = read(f"expression/{name}/prior.tsv", index_col=0)
    options = {"time": "time", "series": "replicate"} if "time" in table else {}
    genes = table.columns.drop(options.values())
    return Known(table, as_matrix(links, 1, genes), None if prior is None else prior.loc[genes, genes], options)


def simulate(
    seed,
    genes=60,
    rows=300,
    saturating=False,
    missing=0.0,
    copies=1,
    factors=0,
    regulators=None,
    strength=0.5,
    reach=1.0,
    hubs=0,
    error=0.0,
):
    """A random graph with hubs, and a prior whose evidence is 2 standard deviations higher for true edges.

    Each hidden factor moves the share `reach` of the genes, with loadings of standard deviation `strength`. Each of the
    first `hubs` genes regulates half of the others. `error` is the standard deviation of measurement.
    """
    rng, regulators = np.random.default_rng(seed), regulators or genes
    truth, appeal = np.zeros((regulators, genes)), rng.pareto(1.5, regulators) + 0.2
    extras = np.random.default_rng([seed, 1])  # apart, so that the rest of a network stays the same
    values = np.repeat(rng.normal(size=(rows // copies, genes)), copies, axis=0)
    values += 0.3 * rng.normal(size=values.shape)
    for gene in range(1, genes):
        odds = appeal[:gene]
        parents = rng.choice(len(odds), min(len(odds), rng.poisson(1.6)), replace=False, p=odds / odds.sum())
        parents = np.union1d(parents, np.flatnonzero(extras.random(min(hubs, gene)) < 0.5)) if hubs else parents
        truth[parents, gene] = 1
        inputs = values[:, parents]
        inputs = 1.3 * np.tanh(2 * inputs + rng.normal(size=len(parents))) if saturating else inputs
        values[:, gene] += inputs @ (rng.uniform(0.3, 0.9, len(parents)) * rng.choice([-1, 1], len(parents)))
        values[:, gene] /= values[:, gene].std()
    hidden, loadings = rng.normal(size=(len(values), factors)), strength * rng.normal(size=(factors, genes))
    values += error * extras.normal(size=values.shape) + hidden @ (loadings * (extras.random(loadings.shape) < reach))
    values[rng.random(values.shape) < missing] = np.nan
    prior = special.expit(special.logit(truth.mean()) + 2 * rng.normal(2 * truth) - 2)
    names = [f"g{gene}" for gene in range(genes)]
    truth, prior = (pd.DataFrame(matrix, names[:regulators], names) for matrix in (truth, prior))
    return Known(pd.DataFrame(values, columns=names), truth, prior, {})


def simulate_courses(seed, genes=40, series=10, times=21, factors=0):
    """The graph and prior of `simulate`, with each effect taking one step. Factors are new in every sample."""
    known, rng = simulate(seed, genes), np.random.default_rng([seed, 2])
    effects = known.truth.to_numpy() * rng.uniform(0.2, 0.5, (genes, genes)) * rng.choice([-1, 1], (genes, genes))
    values = rng.normal(size=(series, times, genes))
    for step in range(1, times):
        values[:, step] += 0.5 * values[:, step - 1] + values[:, step - 1] @ effects
    values += 0.7 * rng.normal(size=(series, times, factors)) @ rng.normal(size=(factors, genes))
    table = pd.DataFrame(values.reshape(-1, genes), columns=known.table.columns)
    table["replicate"], table["time"] = np.divmod(table.index, times)
    return known._replace(table=table, options={"time": "time", "series": "replicate"})


def auprc(matrix, truth):
    """Of adjacencies: each pair is ranked by its better direction."""
    pairs = np.triu_indices(len(truth), 1)
    scores, linked = (np.maximum(each.to_numpy(), each.to_numpy().T)[pairs] for each in (matrix, truth))
    return average_precision_score(linked, scores)


def shuffled(prior):
    values, off_diagonal = prior.to_numpy().copy(), ~np.eye(len(prior), dtype=bool)
    values[off_diagonal] = np.random.default_rng(0).permutation(values[off_diagonal])
    return pd.DataFrame(values, prior.index, prior.columns)


def learn(known, prior=None, **options):
    prior = None if prior is None else as_list(prior)
    return interlocus.network(known.table, prior=prior, threads=1, **known.options, **options)


def adjacencies(result, known):
    edges = result.edges
    return as_matrix(edges[["source", "target"]], edges["adjacency"].to_numpy(), known.truth.columns)


def ours(known, prior=None, **options):
    return adjacencies(learn(known, prior, **options), known)


def genie3(known, trees):
    """Huynh-Thu et al. (2010): each gene's importance in a random forest for another. A time series is lagged."""
    genes = known.table[known.truth.columns]
    before = after = genes.fillna(genes.mean()).to_numpy()
    if known.options:
        before, after = (before[rows] for rows in transitions(known.table["time"], known.table["replicate"], ""))
    importances = np.zeros(known.truth.shape)
    for target, others in enumerate(~np.eye(len(importances), dtype=bool)):
        forest = RandomForestRegressor(trees, max_features="sqrt", random_state=target)
        importances[others, target] = forest.fit(before[:, others], after[:, target]).feature_importances_
    return pd.DataFrame(importances)


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def with_priors(known, **options):
    if known.prior is None:
        return {}
    return {
        "Prior": auprc(known.prior, known.truth),
        "Both": auprc(ours(known, known.prior, **options), known.truth),
        "Shuffled prior": auprc(ours(known, shuffled(known.prior), **options), known.truth),
    }


def known_networks(options):
    ours(simulate(0, genes=20))  # compiles
    rows = []
    for name in options.sets:
        known = open_set(name)
        result, seconds = timed(learn, known)
        data, row = adjacencies(result, known), {"Set": name}
        if options.trees:
            forests, forest_seconds = timed(genie3, known, options.trees)
            row["GENIE3"] = auprc(forests, known.truth)
        row |= {"Data": auprc(data, known.truth), **with_priors(known), "Factors": result.record["factors"]["count"]}
        row |= {"Seconds": seconds} | ({"GENIE3's": forest_seconds} if options.trees else {})
        rows.append(row | {"Two seeds differ by": (ours(known, seed=2) - data).abs().max(axis=None)})
    show(f"AUPRC; GENIE3 has {options.trees:,} trees", pd.DataFrame(rows).round(3))


def curated(_options):
    """Half of the targets have their real links in the prior, and the links of the others are scored."""
    folder = DATA / "expression" / "bsubtilis_curated"
    prior, gold = (read(folder / name).set_axis(names, axis=1) for name, names in CURATED_COLUMNS.items())
    pairs = pd.MultiIndex.from_product([gold["source"].unique(), gold["target"].unique()])
    is_true, rng, rows = pairs.isin(pd.MultiIndex.from_frame(gold)), np.random.default_rng(0), []
    anywhere = rng.choice([*prior["target"].unique(), *gold["target"].unique()], len(prior))
    priors = {
        "None": None,
        "Curated": prior,
        "A quarter of it": prior.sample(frac=0.25, random_state=0),
        "Half of it wrong": prior.assign(target=prior["target"].where(rng.random(len(prior)) < 0.5, anywhere)),
        "Shuffled among its targets": prior.assign(target=rng.permutation(prior["target"])),
        "Shuffled among all targets": prior.assign(target=anywhere),
    }
    for name, given in priors.items():
        options = {"regulators": folder / "regulators.txt", "threads": 1}
        options |= {} if given is None else {"prior": given.drop_duplicates(), "directed": True}
        result, seconds = timed(functools.partial(interlocus.network, folder / "expression.tsv.gz", **options))
        found = result.edges.set_index(["source", "target"])["probability"].reindex(pairs, fill_value=0)
        row = {"Prior": name, "AUPRC": average_precision_score(is_true, found), "Above 0.5": (found > 0.5).sum()}
        rows.append(row | {"Of which true": is_true[found > 0.5].sum(), "Seconds": round(seconds)})
    show("The new targets of B. subtilis", pd.DataFrame(rows).round(3))


def part_of(known, rows=None, genes=None, components=0, missing=0.0):
    """Some of the arrays, genes or values, or the table less its first principal components."""
    table = known.table.sample(rows or len(known.table), random_state=0)
    table = table.sample(genes, axis=1, random_state=0) if genes else table
    table = table.mask(np.random.default_rng(0).random(table.shape) < missing)
    if components:
        table = (table - table.mean()) / table.std()
        left = np.linalg.svd(table, full_matrices=False)[0][:, :components]
        table -= left @ (left.T @ table.to_numpy())
    return Known(
        table, known.truth.loc[table.columns, table.columns], known.prior.loc[table.columns, table.columns], {}
    )


def parts(options):
    """Most studies are smaller than the public sets, and many are corrected for hidden factors."""
    rows = []
    for name in (name for name in options.sets if name in ("bsubtilis", "yeast")):
        for part, settings in PARTS.items():
            known = part_of(open_set(name), **settings)
            rows.append({"Set": name, "Part": part, "Data": auprc(ours(known), known.truth), **with_priors(known)})
    show("AUPRC on parts of the real arrays", pd.DataFrame(rows).round(3))


def simulated(options):
    rows = []
    for name, settings in SIMULATIONS.items():
        for seed in range(options.networks):
            known = simulate(seed, **settings)
            data = ours(known)
            likely, linked = data.to_numpy() > 0.5, (known.truth + known.truth.T).to_numpy() > 0
            scores = {"Data": auprc(data, known.truth), **with_priors(known), "True above 0.5": linked[likely].mean()}
            rows.append({"Table": name, **scores})
    show_means(rows, options)


def show_means(rows, options):
    table = pd.DataFrame(rows)
    means = table.groupby(table.columns[0], sort=False).mean().round(2)
    show(f"AUPRC, the mean of {options.networks} networks", means.reset_index())


def with_and_without_model(known):
    result = learn(known)
    found, data = result.record["factors"]["count"], auprc(adjacencies(result, known), known.truth)
    without = auprc(ours(known, factors=0), known.truth) if found else data  # with none found, they are the same run
    return {"Found": found, "--factors 0": without, "Data": data}


def hidden(tables, make, options):
    """Each table is set beside the same network with no factors."""
    rows, clean = [], {}
    for name, settings in tables.items():
        plain = {key: value for key, value in settings.items() if key not in ("factors", "strength", "reach")}
        for seed in range(options.networks):
            known, key = make(seed, **settings), (seed, *plain.items())
            if key not in clean:
                clean[key] = auprc(ours(make(seed, **plain), factors=0), known.truth)
            row = {"Factors": name, "With none": clean[key], **with_and_without_model(known)}
            rows.append(row | {"Shuffled prior": auprc(ours(known, shuffled(known.prior)), known.truth)})
    show_means(rows, options)


def hubs(options):
    """There are no hidden factors here, so none should be found."""
    rows = []
    for name, settings in HUBS.items():
        for seed in range(options.networks):
            rows.append({"Table": name} | with_and_without_model(simulate(seed, **settings)))
    show_means(rows, options)


def discretised(options):
    """The sampler of discrete networks, on the same continuous tables."""
    rows = []
    for name in options.sets:
        known = open_set(name)
        if known.options:
            continue
        cut = known._replace(table=known.table.apply(lambda column: discretise(column.to_numpy())))
        for counted, table in (("All", cut), ("Effective", known)):  # a table that comes cut counts every row
            row = {"Set": name, "Rows": counted}
            for column, prior in (("Data", None), ("Both", known.prior))[: 1 if known.prior is None else 2]:
                row[column] = auprc(ours(table, prior, method="mcmc", steps=options.steps), known.truth)
            rows.append(row)
    show("AUPRC of `mcmc`", pd.DataFrame(rows).round(3))


def transcriptome(options):
    """The whole command, in a process of its own."""
    known = simulate(0, genes=options.genes, regulators=options.regulators, factors=options.factors)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known.table.add_prefix("s", axis=0).T.round(4).to_csv(folder / "table.tsv", sep="\t", index_label="gene")
        (folder / "regulators.txt").write_text("\n".join(known.truth.index))
        command = "-m interlocus network table.tsv --regulators regulators.txt --threads 1 --quiet"
        subprocess.run([sys.executable, *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        used, edges = resource.getrusage(resource.RUSAGE_CHILDREN), interlocus.load(folder / "results").edges
    found = as_matrix(edges[["source", "target"]], edges["adjacency"].to_numpy(), known.truth.columns)
    row = {"Genes": options.genes, "Regulators": options.regulators, "Seconds": round(used.ru_utime + used.ru_stime)}
    truth = known.truth.reindex(found.index, fill_value=0)
    row |= {"MB": used.ru_maxrss // 1024, "AUPRC": round(auprc(found, truth), 2)}
    show("300 rows", pd.DataFrame([row]))


EXPERIMENTS = {
    "known": known_networks,
    "curated": curated,
    "parts": parts,
    "simulated": simulated,
    "factors": functools.partial(hidden, FACTORS, simulate),
    "hubs": hubs,
    "courses": functools.partial(hidden, COURSES, simulate_courses),
    "discretised": discretised,
    "transcriptome": transcriptome,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--trees", type=int, default=1000, help="GENIE3's own default; 0 leaves it out")
    parser.add_argument("--networks", type=int, default=5)
    parser.add_argument("--steps", type=int, default=2_000_000, help="of each chain of `mcmc`")
    parser.add_argument("--genes", type=int, default=4000)
    parser.add_argument("--regulators", type=int, default=200)
    parser.add_argument("--factors", type=int, default=0, help="hidden in the transcriptome")
    options = parser.parse_args(arguments)
    for name in options.experiments:
        EXPERIMENTS[name](options)


if __name__ == "__main__":
    main()
