"""BioGRID's, STRING's, NCBI's and GO's files as they are distributed, against the same facts written plainly."""

import gzip
import itertools
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import random_study

import interlocus
from interlocus import InputError
from interlocus.io.annotation.gene_names import Species, read_gene_names
from interlocus.io.annotation.links import read_links, read_pairs
from interlocus.io.annotation.ontology import read_annotations

GENES = range(12)
LINKED = [(i, j) for i, j in itertools.combinations(GENES, 2) if i % 3 == j % 3 and (i, j) != (0, 3)]
WEAK = [(0, 1), (1, 2), (4, 5), (6, 10)]
TAB3 = (
    "#BioGRID Interaction ID|Entrez Gene Interactor A|Entrez Gene Interactor B|BioGRID ID Interactor A|"
    "BioGRID ID Interactor B|Systematic Name Interactor A|Systematic Name Interactor B|Official Symbol Interactor A|"
    "Official Symbol Interactor B|Experimental System|Organism ID Interactor A|Organism ID Interactor B|Score|"
    "Qualifications|Source Database"
)
GENE2GO = "#tax_id|GeneID|GO_ID|Evidence|Qualifier|GO_term|PubMed|Category"


def write(name, *rows):
    """`|` stands for a tab."""
    text = "".join(f"{row}\n" for row in rows).replace("|", "\t")
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


def biogrid_rows(pairs, first=9606, second=9606):
    for i, j in pairs:
        ids = f"{100 + i + first - 9606}|{100 + j + second - 9606}|{5000 + i}|{5000 + j}"
        yield f'{i + j}|{ids}|Y{i}|-|G{i}|G{j}|Two-hybrid|{first}|{second}|-3.2|"a stray quote|BIOGRID'


def string_rows(pairs, score):
    return [f"9606.ENSP{a} 9606.ENSP{b} {score}" for pair in pairs for a, b in (pair, pair[::-1])]


def gaf_rows(taxon=9606, term=lambda k: k % 3):
    return [f"DB|P{taxon}{k}|G{k}||GO:000000{term(k)}|PMID:1|IDA||P|||protein|taxon:{taxon}|20200101|DB" for k in GENES]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Three modules of genes, which share terms and papers. In the mouse, genes of the same names do not."""
    monkeypatch.chdir(tmp_path)
    write("genes", *(f"G{k}" for k in GENES))
    write("known", *(f"G{i} G{j}" for i, j in LINKED))
    write("gaf", "!gaf-version: 2.2", *gaf_rows())
    write("gene_info", "#tax_id|GeneID|Symbol|dbXrefs", *(f"9606|{100 + k}|G{k}|Ensembl:ENSG{k}" for k in GENES))
    papers = [f"9606|{100 + k}|{paper}" for k in GENES for paper in (k % 3, 10 + k)]
    write("gene2pubmed", "#tax_id|GeneID|PubMed_ID", *papers, *(f"10090|{584 + k}|{50 + k // 2}" for k in GENES))
    mouse = *biogrid_rows(WEAK, 9606, 10090), *biogrid_rows(WEAK, 10090, 9606)
    write("biogrid", TAB3, *biogrid_rows(LINKED + LINKED[:3]), *mouse)
    write("string.gz", "protein1 protein2 combined_score", *string_rows(WEAK, 150), *string_rows(LINKED, 900))
    proteins = (f"9606.ENSP{k}|G{k}|100|A protein, of sorts; or two." for k in GENES)
    write("protein.info", "#string_protein_id|preferred_name|protein_size|annotation", *proteins)


def prior(**changes):
    files = {"known": "known", "genes": "genes", "gaf": "gaf", "gene2pubmed": "gene2pubmed", "gene_info": "gene_info"}
    return interlocus.prior(**files | changes).prior


def assert_as_plain(**changes):
    pd.testing.assert_frame_equal(prior(**changes), prior())


def network(names, **options):
    table = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(40, len(GENES))), columns=[*map(names.format, GENES)]
    )
    result = interlocus.network(table, method="hill-climb", prior_weight=20, unlisted=0.01, threads=1, **options)
    return result.edges[["source", "target"]].replace(r"\D", "", regex=True).to_numpy().tolist(), result.record["score"]


def test_biogrid_is_read_by_its_header_zipped_too():
    with zipfile.ZipFile("biogrid.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("biogrid")
    assert_as_plain(known="biogrid.zip")
    write("tab2", Path("biogrid").read_text().replace("Organism ID", "Organism"))
    assert_as_plain(known="tab2")
    table = prior(known="biogrid").set_index(["source", "target"])["probability"]
    assert table["G0", "G3"] > 0.8 > 0.05 > table["G0", "G1"]


@pytest.mark.parametrize("names", ["G{}", "g{}"])
def test_biogrid_is_a_prior(names):
    assert network(names, prior="biogrid") == network(names, prior="known")


def test_biogrid_serves_genes_named_by_number():
    write("numbers", *(100 + k for k in GENES))
    assert prior(known="biogrid", genes="numbers", gene_info=None)["probability"].equals(prior()["probability"])


def test_only_strings_confident_links_are_known():
    both = ["protein.info", "gene_info"]
    assert_as_plain(known="string.gz", gene_info=both)
    write("all", *(f"G{i} G{j}" for i, j in LINKED + WEAK))
    for least in (150, 0.15):
        pd.testing.assert_frame_equal(prior(known="string.gz", gene_info=both, min_score=least), prior(known="all"))
    with pytest.raises(InputError, match=r"protein\.info.*`gene_info`"):
        prior(known="string.gz")


def test_strings_scores_are_a_priors_probabilities():
    write("plain", *(f"G{i} G{j} {score}" for pairs, score in ((WEAK, 0.15), (LINKED, 0.9)) for i, j in pairs))
    expected = network("G{}", prior="plain")
    assert network("G{}", prior="string.gz", gene_info="protein.info") == expected
    assert network("ENSP{}", prior="string.gz") == expected
    assert network("ENSG{}", prior="string.gz", gene_info=["gene_info", "protein.info"]) == expected
    with pytest.raises(InputError, match=r"protein\.info.*`gene_info`"):
        network("G{}", prior="string.gz")


@pytest.mark.parametrize(
    ("options", "links"),
    [({"prior": "string.gz", "gene_info": "protein.info"}, LINKED + WEAK), ({"prior": "biogrid"}, LINKED)],
)
def test_both_weigh_snp_pairs(options, links):
    study = random_study(12, 200)
    study.snps[["chr", "pos"]] = [("1", 1000 * k + 1) for k in GENES]
    write("ranges", *(f"1 {1000 * k + 1} {1000 * k + 2} G{k}" for k in GENES))
    result = interlocus.detect(study, method="hill-climb", genes="ranges", threads=1, **options)
    assert result.record["prior"]["supported_pairs"] == len(links)


@pytest.mark.parametrize(
    "rows",
    [
        ["#node1|node2|node1_string_id|node2_string_id|coexpression|combined_score", "x|y|9606.A|9606.B|0.1|0.72"],
        ["stringId_A|stringId_B|preferredName_A|preferredName_B|ncbiTaxonId|score", "9606.A|9606.B|x|y|9606|0.72"],
        ["protein1 protein2 fusion textmining combined_score", "y x 0 900 720"],
        ["from,to,combined_score", "y,x,720"],
        ["id,source,gene1,gene2,probability", "1,KEGG,x,y,0.72"],
        ["bait,prey,score,,", "x,y,0.72,,", "x,NA,0.9,,"],
    ],
)
def test_columns_are_found_by_name(rows):
    links = read_links(write("links", *rows))
    assert (links.table.to_numpy().tolist(), links.directed) == ([["x", "y", 0.72]], False)


@pytest.mark.parametrize(
    "rows",
    [
        ["number|first|second|method", "1|x|y|Y2H"],
        ["number|first|second", "1|207|208", "2|207|209"],
        ["x pp y", "x pp z"],
        ["first second pvalue", "x y 0.001"],
        ["number first second score", "1 207 208 0.9", "2 207 209 0.9"],
        ["#ID Interactor A|ID Interactor B|Alt IDs Interactor A", "entrez:1|entrez:2|biogrid:3"],
    ],
)
def test_columns_are_never_guessed(rows):
    for option in ({"known": "links"}, {"unlinked": "links"}):
        write("links", *rows)
        with pytest.raises(InputError, match=r"line 1: (it is not known which columns|this is a MITAB)"):
            prior(**option)
    with pytest.raises(InputError, match="line 1"):
        read_links("links")


def test_a_p_value_is_not_taken_for_a_probability():
    with pytest.raises(InputError, match="no column is known to hold a probability: pvalue"):
        read_links(write("links", "source target pvalue", "x y 0.001"))


@pytest.mark.parametrize(
    ("rows", "least"),
    [
        (["x y 1", "x z 0"], None),
        (["source target probability", "x y 0.9", "x z 0.1"], None),
        ([",x,y,z", "x,0,0.9,0.1", "y,0.9,0,0"], None),
        ([",x,y,z", "x,0,1,0", "y,1,0,0"], 0),
        (["a b weight", "x y 12", "x z 2"], 5),
        (["a b confidence", "x y high"], None),
    ],
)
def test_any_lists_scores_tell_which_links_are_known(rows, least):
    assert read_pairs(write("links", *rows), Species(), (), least).names == ["x", "y"]


def test_a_score_on_an_unknown_scale_needs_a_threshold():
    with pytest.raises(InputError, match=r"line 1: the score is 150.*`min_score`"):
        prior(known=write("links", "x y 150", "x z 900"))
    with pytest.raises(InputError, match="`min_score` does not apply"):
        prior(known="biogrid", min_score=0.5)


def test_the_gene_numbered_1_does_not_make_a_list_a_matrix():
    assert read_links(write("links", "207 208 0.5", "207 1 0.4")).table["probability"].tolist() == [0.5, 0.4]


@pytest.mark.parametrize("header", [[GENE2GO], []])
def test_the_species_is_found_from_the_genes(header):
    human = [f"9606|{100 + k}|GO:000000{k % 3}|IEA|enables|a process|-|Process" for k in GENES]
    plant = [f"3702|{800_000 + k}|GO:0000001|IEA|enables|a process|-|Process" for k in range(200)]
    write("gene2go", *header, *plant, *human)
    assert_as_plain(gaf="gene2go")
    write("numbers", *(f"{100 + i} {100 + j}" for i, j in LINKED))
    alone = prior(known="numbers", genes=None, gaf="gene2go", gene2pubmed=None, gene_info=None)
    assert alone["go"].tolist() == prior()["go"].tolist()


@pytest.mark.parametrize("option", ["known", "gene_info", "gaf"])
def test_species_that_share_the_names_are_asked_for(option):
    mouse = {
        "known": biogrid_rows(WEAK, 10090, 10090),
        "gene_info": (f"10090|{584 + k}|G{k}|-" for k in GENES),
        "gaf": gaf_rows(10090, lambda k: k // 2),
    }
    write("mixed", Path("biogrid" if option == "known" else option).read_text().rstrip("\n"), *mouse[option])
    with pytest.raises(InputError, match=r"mixed holds several species \(9606, 10090\).*`species`"):
        prior(**{"gene_info": None, option: "mixed"})
    assert_as_plain(**{option: "mixed"}, species=9606)


def test_files_of_two_species_are_refused_and_strains_are_not():
    write("mouse", "!", *gaf_rows(10090))
    with pytest.raises(InputError, match="biogrid is read for the species 9606, but mouse holds only 10090"):
        prior(known="biogrid", gaf="mouse")
    write("yeast", "!", *gaf_rows(559292))
    write("links", "protein1 protein2 combined_score", *(f"4932.G{i} 4932.G{j} 900" for i, j in LINKED))
    only_go = {"gene2pubmed": None, "gene_info": None}
    for changes in ({"known": "links", "gaf": "yeast"}, {"known": "biogrid", "gaf": "mouse", "species": "9606,10090"}):
        pd.testing.assert_frame_equal(prior(**only_go, **changes), prior(**only_go))


@pytest.mark.parametrize(
    ("option", "rows", "cause"),
    [
        ("genes", ["id length", "G1 101"], "no column is known to hold the genes' names"),
        ("gaf", ["species|protein|term", "9606|G1|GO:0000001"], "no column is known to hold the genes' names"),
        ("gaf", ["9606|G1|GO:0000001"], "no column is known to hold the genes' names"),
        ("gene_info", ["#string_protein_id|alias|source", "9606.ENSP1|G1|BLAST"], "gives genes no other names"),
        ("gene2pubmed", ["7|9606|100|5"], "not NCBI's gene2pubmed"),
        ("gene2pubmed", ["#Entrez|PMID|Year", "100|5|2001"], "not NCBI's gene2pubmed"),
    ],
)
def test_no_table_of_genes_has_its_columns_guessed(option, rows, cause):
    with pytest.raises(InputError, match=cause):
        prior(**{option: write("odd", *rows)})


def test_gene2pubmed_is_read_by_its_header():
    pd.read_csv("gene2pubmed", sep="\t").iloc[:, ::-1].to_csv("turned", sep="\t", index=False)
    assert_as_plain(gene2pubmed="turned")


def test_only_a_genes_own_terms_are_its_annotations():
    write("go", "name|symbol|go_id|with/from", "binding|x|GO:0000001|GO:0000009", "growth|x|GO:0000002|")
    annotations = read_annotations("go", None, Species())
    assert (annotations.symbols, annotations.terms) == (["x"], [{"GO:0000001", "GO:0000002"}])


def test_a_gene_id_may_have_been_saved_as_a_float():
    write("floats", "symbol,GeneID", *(f"G{k},{100.0 + k}" for k in GENES))
    assert_as_plain(genes="floats", gene_info=None)


def test_a_nodes_number_is_no_gene_id():
    assert read_gene_names(write("nodes", "node GeneID", "1 207"), None, Species()) == {"1": {"207"}}


def test_the_flys_genes_stay_apart_and_are_never_missing():
    fly = {"G0": "dl", "G1": "Dl", "G2": "nan", "G3": "na"}
    expected = prior().replace(fly)
    for name in ("genes", "known", "gaf", "gene_info"):
        cells = pd.Series([Path(name).read_text()]).replace(
            {rf"\b{old}\b": new for old, new in fly.items()}, regex=True
        )
        write(name, cells[0])
    pd.testing.assert_frame_equal(prior(), expected)
