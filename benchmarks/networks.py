"""Network learning on known networks, and what a prior does for a weak SNP pair: the tables of docs/networks.md.

python benchmarks/networks.py [alarm] [tabu] [published] [noisy-prior] [sachs] [snp-prior]
    [--studies 200] [--steps N]
"""

import argparse
import gzip
import itertools
import re
import subprocess
import tempfile
import time
from importlib import resources
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from data_folder import DATA
from papers import show
from shares import share
from sklearn.metrics import average_precision_score, roc_auc_score

import interlocus


def read(name):
    return pd.read_csv(DATA / name, sep="\t", dtype=str)


def adjacencies(edges):
    return set(map(frozenset, edges.iloc[:, :2].to_numpy()))


def by_pair(table, column):
    return table.groupby(table[["source", "target"]].apply(frozenset, axis=1), sort=False)[column].max().to_dict()


def as_prior(pairs, probabilities):
    return pd.DataFrame(map(sorted, pairs), columns=["source", "target"]).assign(probability=probabilities)


def all_pairs(names):
    return list(map(frozenset, itertools.combinations(names, 2)))


def alarm(_options):
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BIC

    frame, truth, rows = read("networks/alarm.tsv.gz"), adjacencies(read("networks/alarm_edges.tsv")), []
    peer = BIC(frame)

    def ours(method, order):
        shuffled = frame.sample(frac=1, axis=1, random_state=order) if order else frame
        return interlocus.network(shuffled, method=method, score="bic", max_parents=4).edges

    def pgmpy():
        graph = (
            HillClimbSearch("bic-d", max_indegree=4, return_type="dag", show_progress=False).fit(frame).causal_graph_
        )
        return pd.DataFrame(graph.edges, columns=["source", "target"])

    searches = {f"`genetic-tabu`, column order {k + 1}": lambda k=k: ours("genetic-tabu", k) for k in range(3)}
    for name, search in (
        searches | {"`hill-climb`": lambda: ours("hill-climb", 0), "pgmpy's hill climbing": pgmpy}
    ).items():
        began, edges = time.perf_counter(), search()
        seconds, found = time.perf_counter() - began, adjacencies(edges)
        bic = sum(peer.local_score(child, tuple(edges["source"][edges["target"] == child])) for child in frame)
        rows.append((name, f"{bic:,.1f}", len(found & truth), len(found - truth), round(seconds, 1)))
    show("ALARM", pd.DataFrame(rows, columns=["Search", "BIC by pgmpy", "True adjacencies", "False", "Seconds"]))


TABU = """
table <- read.csv("table.csv", colClasses = "factor")
write.csv(bnlearn::arcs(bnlearn::tabu(table[sapply(table, nlevels) > 1])), "tabu.csv", row.names = FALSE)
"""


def tabu(options):
    """The default beside bnlearn's tabu search, on 5,000 samples of networks that pgmpy ships."""
    from pgmpy.readwrite import BIFReader
    from pgmpy.sampling import BayesianModelSampling

    rows = []
    for name in ("insurance", "hailfinder", "hepar2", "andes"):
        packed = next(Path(str(resources.files("pgmpy"))).rglob(f"{name}.bif.gz")).read_bytes()
        model = BIFReader(string=gzip.decompress(packed).decode()).get_model()
        frame = BayesianModelSampling(model).forward_sample(5000, seed=options.seed, show_progress=False, n_jobs=1)
        frame = "s" + frame[sorted(frame)].astype(str)
        truth, began = set(map(frozenset, model.edges)), time.perf_counter()
        ours = adjacencies(interlocus.network(frame).edges.query("adjacency > 0.5"))
        row = {"Network": name, "Variables": frame.shape[1], "Edges": len(truth)}
        row |= {"Seconds": round(time.perf_counter() - began), "Missed": len(truth - ours), "False": len(ours - truth)}
        with tempfile.TemporaryDirectory() as scratch:
            frame.to_csv(Path(scratch, "table.csv"), index=False)
            subprocess.run(["Rscript", "-e", TABU], cwd=scratch, check=True)
            theirs = adjacencies(pd.read_csv(Path(scratch, "tabu.csv")))
        rows.append(row | {"Tabu: missed": len(truth - theirs), "Tabu: false": len(theirs - truth)})
    show("Adjacencies", pd.DataFrame(rows))


def published(_options):
    """Gao and Wang's sampler and ours on DREAM4, each with and without knowledge."""
    rows = []
    for number, is_published, has_prior in itertools.product((1, 2, 3), (True, False), (False, True)):
        folder = DATA / "expression" / f"dream4_{number}"
        truth, prior = adjacencies(read(folder / "gold.tsv")), folder / "prior.tsv" if has_prior else None
        result = interlocus.network(folder / "expression.tsv", method="mcmc", as_published=is_published, prior=prior)
        ranked = sorted(by_pair(result.edges, "adjacency").items(), key=lambda entry: -entry[1])
        sure = {pair for pair, probability in ranked if probability > 0.75}
        row = {"Sampler": "As published" if is_published else "Ours", "Knowledge": has_prior}
        row |= {"Above 0.75": len(sure), "Of which true": len(sure & truth)}
        row["True among the best 100"] = sum(pair in truth for pair, _ in ranked[:100])
        if is_published:
            row["Weight of a run's best graph"] = result.graphs.groupby("run")["weight"].max().mean()
        rows.append(row)
    means = pd.DataFrame(rows).groupby(["Sampler", "Knowledge"]).mean().round(2)
    show("The mean of three networks", means.reset_index())


def noisy_prior(options):
    frame, truth = read("networks/alarm.tsv.gz"), adjacencies(read("networks/alarm_edges.tsv"))
    pairs, rng, found = all_pairs(frame), np.random.default_rng(0), {}

    def note(name, ranks):
        found.setdefault(name, []).append(len(truth & set(sorted(ranks, key=ranks.get)[-len(truth) :])))

    def learnt(rows, prior):
        return by_pair(interlocus.network(rows, prior=prior, steps=options.steps or 4_000_000).edges, "adjacency")

    for start in range(0, 500, 100):
        # Evidence that is normal with a mean of 2 for true pairs and 0 for others, turned into its exact posterior.
        odds = (
            len(truth) / (len(pairs) - len(truth)) * np.exp(2 * rng.normal([2 * (pair in truth) for pair in pairs]) - 2)
        )
        noisy = as_prior(pairs, odds / (1 + odds))
        note("Noisy prior alone", by_pair(noisy, "probability"))
        note("100 rows alone", learnt(frame[start : start + 100], None))
        note("100 rows and the noisy prior", learnt(frame[start : start + 100], noisy))
    shuffled = as_prior(pairs, rng.permutation(noisy["probability"]))
    note("Shuffled prior alone", by_pair(shuffled, "probability"))
    note("20,000 rows alone", learnt(frame, None))
    note("20,000 rows and the shuffled prior", learnt(frame, shuffled))
    rows = [(name, np.mean(counts), ", ".join(map(str, counts))) for name, counts in found.items()]
    show("ALARM", pd.DataFrame(rows, columns=["Evidence", "True adjacencies among the best 46", "In each draw"]))


def compare(title, path, prior, prior_alone, truth, names):
    pairs, rows = all_pairs(names), []
    labels = [pair in truth for pair in pairs]

    def add(name, ranks):
        values = [ranks.get(pair, 0) for pair in pairs]
        rows.append((name, *(f"{area(labels, values):.3f}" for area in (roc_auc_score, average_precision_score))))

    add("Prior alone", prior_alone)
    for name, given in (("Data alone", None), ("Both", prior)):
        add(name, by_pair(interlocus.network(path, prior=given).edges, "adjacency"))
    columns = ["Evidence", "AUROC", "AUPRC"]
    show(f"{title}; a guess has an AUPRC of {np.mean(labels):.3f}", pd.DataFrame(rows, columns=columns))


def sachs(_options):
    """Each pair's prior is learnt from the other four fifths of the pairs, so no edge informs its own prior."""
    table, knowledge = DATA / "sachs/sachs.2005.continuous.txt", DATA / "knowledge"
    families = re.findall(
        r"\( (\w+) \| (.*) \)", (DATA / "networks/sachs.bif").read_text().lower().replace("plcg", "plc")
    )
    truth = {frozenset((parent, child)) for child, parents in families for parent in parents.split(", ")}
    names = read(table).columns
    pairs, rng, held_out = all_pairs(names), np.random.default_rng(0), {}
    dealt = sorted(rng.permutation(pairs), key=truth.__contains__)
    files = {"genes": "sachs_gene_map.tsv", "gaf": "go_sachs.tsv", "gene2pubmed": "gene2pubmed_sachs.tsv"}
    with tempfile.TemporaryDirectory() as scratch:
        examples = {"known": Path(scratch) / "known", "unlinked": Path(scratch) / "unlinked"}
        for fold in (dealt[k::5] for k in range(5)):
            for path, linked in zip(examples.values(), (True, False), strict=True):
                training = (pair for pair in pairs if pair not in fold and (pair in truth) == linked)
                path.write_text("".join(" ".join(sorted(pair)) + "\n" for pair in training))
            learnt = interlocus.prior(**examples, **{name: knowledge / file for name, file in files.items()}).prior
            held_out |= {pair: p for pair, p in by_pair(learnt, "probability").items() if pair in fold}
    compare("Sachs", table, as_prior(held_out, list(held_out.values())), held_out, truth, names)


def one_snp_study(number):
    """1,000 SNPs in 100 genes of 10, with 20 links. The right prior has one between the planted pair's genes."""
    made, rng = (
        interlocus.simulate(model="pure", heritability=0.007, maf=0.3, snps=1000, seed=number),
        np.random.default_rng(number),
    )
    snps = made.study.snps.assign(gene=[f"g{k // 10}" for k in range(1000)])
    true_link = frozenset(snps["gene"][snps["snp"].isin(made.truth["snps"])])
    wrong = list(
        rng.choice([pair for pair in all_pairs(snps["gene"].unique()) if pair != true_link], 20, replace=False)
    )
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        genes = Path(scratch) / "genes"
        snps[["chr", "pos", "pos", "gene"]].to_csv(genes, sep=" ", header=False, index=False)
        for links in (None, wrong[1:] + [true_link] * (len(true_link) == 2), wrong):
            knowledge = {"prior": as_prior(links, 0.5), "genes": genes} if links else {}
            sets = interlocus.run(made.study, threads=1, **knowledge).sets.query("verdict == 'interaction'")
            found, planted = adjacencies(sets), frozenset(made.truth["snps"])
            outcomes.append((planted in found, bool(found - {planted})))
    return outcomes


def snp_prior(options):
    counts = np.sum(joblib.Parallel(-1)(map(joblib.delayed(one_snp_study), range(options.studies))), axis=0)
    rows = [
        (name, *(share(count, options.studies) for count in row))
        for name, row in zip(("None", "Right", "Wrong"), counts, strict=True)
    ]
    show(f"{options.studies} studies", pd.DataFrame(rows, columns=["Prior", "Power", "A false `interaction`"]))


EXPERIMENTS = {
    "alarm": alarm,
    "tabu": tabu,
    "published": published,
    "noisy-prior": noisy_prior,
    "sachs": sachs,
    "snp-prior": snp_prior,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="of each chain, for a quick run")
    options = parser.parse_args(arguments)
    for name in options.experiments:
        EXPERIMENTS[name](options)


if __name__ == "__main__":
    main()
