"""`interlocus prior`, and a prior's weights in `run`."""

import gzip
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from studies import draw_status, random_calls, spread_out

import interlocus
from interlocus import InputError
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_names import Species
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.io.annotation.ontology import read_annotations, read_ontology
from interlocus.networks.knowledge import CoCitation, GoSimilarity, learn_bins, link_probability
from interlocus.verdicts import weights
from interlocus.verdicts.weights import PairWeights

OBO = """format-version: 1.2
ontology: go

[Term]
id: GO:0000001

[Term]
id: GO:0000002
alt_id: GO:0000012
is_a: GO:0000001 ! root

[Term]
id: GO:0000003
relationship: part_of GO:0000001 ! root
relationship: regulates GO:0000002

[Term]
id: GO:0000004
is_obsolete: true
replaced_by: GO:0000003

[Term]
id: GO:0000005
is_obsolete: true
"""


def gaf_row(gene, term, qualifier="", evidence="IDA"):
    cells = ["DB", f"P_{gene}", gene, qualifier, f"GO:{term:07}", "PMID:1", evidence, "", "P", "", f"Y{gene}|both"]
    return "\t".join([*cells, "protein", "taxon:7", "20200101", "DB", "", ""]) + "\n"


@pytest.fixture
def files(tmp_path):
    """Even genes share a term and papers, and so do odd ones. The links of the first 12 are known."""
    names = [f"g{k}" for k in range(16)]
    papers = "".join(f"7\t{100 + k}\t{paper}\n" for k in range(16) for paper in (1 + k % 2, 3 + k % 2, 10 + k))
    texts = {
        "obo": OBO,
        "gaf": "!gaf-version: 2.2\n" + "".join(gaf_row(name, 2 + k % 2) for k, name in enumerate(names)),
        "gene2pubmed": f"#tax_id\tGeneID\tPubMed_ID\n{papers}8\t999\t1\n",
        "gene_info": "#tax_id\tGeneID\tSymbol\n" + "".join(f"7\t{100 + k}\tg{k}\n" for k in range(16)),
        "known": "".join(f"g{i}\tg{j}\n" for i, j in itertools.combinations(range(12), 2) if (i - j) % 2 == 0),
        "genes": "\n".join([*names[12:], "stranger"]),
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name in ("gaf", "gene2pubmed") else text.encode())
    return {name: tmp_path / name for name in texts}


def test_annotations_mind_not_obsolete_terms_and_alternative_ids(files):
    rows = [("a", 12), ("a", 3, "NOT|involved_in"), ("b", 4), ("b", 5), ("c", 1, "", "ND")]
    files["gaf"].write_text("!gaf-version: 2.2\n" + "".join(gaf_row(*row) for row in rows))
    ontology = read_ontology(files["obo"])
    annotations = read_annotations(files["gaf"], ontology, Species())
    assert ontology.parents["GO:0000003"] == ["GO:0000001"]
    assert annotations.terms == [{"GO:0000002"}, {"GO:0000003"}]
    assert sum(annotations.skipped.values()) == 3
    assert annotations.terms_of(["yb"]) == annotations.terms_of(["p_b"]) == {"GO:0000003"}
    assert not annotations.terms_of(["both"])


def test_go_similarity_equals_a_search_over_all_pairs_of_terms():
    rng = np.random.default_rng(0)
    parents = {f"t{k}": [f"t{up}" for up in set(rng.integers(k, size=2))] for k in range(1, 40)}
    genes = [{f"t{k}" for k in rng.integers(1, 40, size=3)} for _ in range(25)]

    def lineage(term):
        return {term}.union(*map(lineage, parents.get(term, ())))

    share = {
        term: np.mean([any(term in lineage(own) for own in gene) for gene in genes])
        for term in lineage("t1") | set(parents)
    }

    def alike(x, y):
        p = min(share[term] for term in lineage(x) & lineage(y))
        return 2 * math.log(p) * (1 - p) / math.log(share[x] * share[y]) if p < 1 else 0

    source = GoSimilarity([*genes, set()], genes, parents)
    for row in range(5):
        expected = [max(alike(x, y) for x in genes[row] for y in gene) for gene in genes]
        np.testing.assert_allclose(source.row(row), [*expected, np.nan], atol=1e-9)


def test_cocitation_is_scipys_hypergeometric_p():
    cited = np.random.default_rng(0).random((6, 3000)) < np.array([0.3, 0.01, 0.1, 0.5, 0.9, 0.02])[:, None]
    cited[2] |= cited[0]
    cited = cited[:, cited.any(0)]
    source = CoCitation([{k} for k in range(7)], pd.DataFrame(np.argwhere(cited), columns=["gene", "paper"]))
    expected = stats.hypergeom.logsf((cited & cited[0]).sum(1) - 1, cited.shape[1], cited[0].sum(), cited.sum(1))
    np.testing.assert_allclose(source.row(0), [*-expected, np.nan], rtol=1e-8, atol=1e-8)


def test_the_join_adds_log_likelihood_ratios_and_nothing_for_missing_evidence():
    bins = learn_bins(np.array([0.0, *[1.0] * 7]), np.array([*[0.0] * 15, 1, 1, 1]))
    joined = link_probability(0.1, [bins, bins], [np.array([1, 0, np.nan]), np.array([1, np.nan, np.nan])])
    assert special.logit(joined) - special.logit(0.1) == pytest.approx(np.log([4 * 4, 1 / 4, 1]))


@pytest.mark.parametrize("without", [(), ("obo",), ("obo", "gaf"), ("gene2pubmed", "gene_info")])
def test_either_source_alone_ranks_new_pairs(files, without, tmp_path):
    result = interlocus.prior(**{name: path for name, path in files.items() if name not in without})
    table = result.prior.set_index(["source", "target"])["probability"]
    assert set(table.index[:2]) == {("g12", "g14"), ("g13", "g15")}
    assert table["g12", "g13"] < table["g12", "stranger"] == pytest.approx(30 / 66)
    assert table.iloc[0] > 0.9


def test_the_best_pairs_are_the_head_of_all(files):
    del files["genes"]
    pd.testing.assert_frame_equal(interlocus.prior(**files, top=7).prior, interlocus.prior(**files).prior[:7])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("obo", "<rdf>", "not an OBO file"),
        ("gaf", "!gaf-version: 2.2\nDB\tP1\n", "line 2"),
        ("gene2pubmed", "7\t100\n", "not NCBI's gene2pubmed"),
        ("gene_info", "GeneID Symbol\n5 x\n", "none of the genes"),
        ("known", "x y\n", "needed to learn from"),
    ],
)
def test_a_bad_file_is_named(files, name, text, cause):
    files[name].write_text(text)
    with pytest.raises(InputError, match=cause):
        interlocus.prior(**files)


def test_bed_counts_from_zero_and_a_range_list_from_one(tmp_path):
    snps = pd.DataFrame({"chr": "1", "pos": [100, 101, 200, 201]})
    for name, inside in (("genes.bed", [1, 2]), ("glist", [0, 1, 2])):
        (tmp_path / name).write_text("track name=genes\nchr1\t100\t200\tA\nchr2\t1\t900\tB\n")
        found = GeneMap(read_gene_ranges(tmp_path / name)).snps_in_genes(snps)
        assert {gene: members.tolist() for gene, members in found.items()} == {"A": inside}


def test_weights_average_one_and_less_where_genes_overlap():
    links = pd.DataFrame({"source": [0, 2, 1], "target": [1, 0, 0], "probability": [0.9, 0.3, 0.2]})
    apart, overlapping = (
        np.mean(
            list(
                map(PairWeights([np.arange(3), np.arange(3, 7), last], links, 12), itertools.combinations(range(12), 2))
            )
        )
        for last in (np.array([9]), np.array([2, 3, 9]))
    )
    assert overlapping < apart == pytest.approx(1)


@pytest.mark.parametrize(("snps", "effect"), [(150, 0.44), (2500, 0.36)])
def test_a_supported_pair_is_found_though_the_scan_would_not_list_it(snps, effect, tmp_path):
    rng = np.random.default_rng(1)
    calls = random_calls(rng, snps, 2000, frequencies=(0.4, 0.5))
    study = spread_out(calls, draw_status(rng, effect * (calls[:, 3] - 0.9) * (calls[:, 9] - 0.9)))
    (tmp_path / "genes").write_text("1 79990000 79999000 A\n1 199990000 200010000 B\n")
    prior = pd.DataFrame({"source": ["A"], "target": ["B"], "probability": [0.8]})
    first = interlocus.run(study, prior=prior, genes=tmp_path / "genes", gene_border=1).sets.iloc[0]
    assert first[["snp1", "snp2", "verdict"]].tolist() == ["snp3", "snp9", "interaction"]
    assert (first["prior_weight"] > weights.SCANNED_WEIGHT) == (snps > 150)
    assert first["p_adjusted"] >= first[f"p_{first['test']}"] > 0.05 / math.comb(snps, 2)


def test_mcmc_gives_each_set_a_posterior():
    made = interlocus.simulate(model="pure", heritability=0.05, snps=30)
    sets = interlocus.detect(made.study, method="mcmc").sets
    assert {sets["snp1"][0], sets["snp2"][0]} == set(made.truth["snps"])
    assert sets["posterior"].notna().all()
    assert sets["posterior"][0] > 0.9 > 0.5 > sets["posterior"][1:].max()


def test_a_prior_multiplies_a_pairs_posterior_odds_by_its_weight():
    made = interlocus.simulate(model="pure", heritability=0.02, snps=30)
    prior = pd.DataFrame([[*made.truth["snps"], 0.9]], columns=["source", "target", "probability"])
    plain, helped = (interlocus.detect(made.study, method="mcmc", prior=given).sets.iloc[0] for given in (None, prior))
    gain = special.logit(helped["posterior"]) - special.logit(plain["posterior"])
    assert gain == pytest.approx(math.log(helped["prior_weight"]), abs=1)
