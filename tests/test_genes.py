"""Gene files, the nearest genes, clumps and intervals."""

import gzip
import itertools

import follow_up
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm
from studies import draw_status, linked_calls, on_chromosomes, random_study

import interlocus
from interlocus import InputError, Study
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_ranges import read_gene_ranges
from interlocus.results.intervals import profile, tagging_reach
from interlocus.stats.catalogue import INTERACTION_TEST


def feature(chromosome, kind, start, end, attributes):
    return f"{chromosome}\tsource\t{kind}\t{start}\t{end}\t.\t+\t.\t{attributes}\n"


FILES = {
    "glist": "1 101 200 A\n4 501 900 B\n",
    "headed.txt": "CHR BP1 BP2 GENE\nI 101 200 A\nIV 501 900 B\n",
    "transcripts.bed": "browser position chr1\ntrack name=x\nchr1\t100\t150\tA\nchr1\t120\t200\tA\nchr4\t500\t900\tB\n",
    "ucsc.tsv": "#name\tchrom\tstrand\ttxStart\ttxEnd\tname2\nNM_1\tchr1\t+\t100\t200\tA\nNM_2\tchr4\t-\t500\t900\tB\n",
    "mart.txt": "Gene name\tChromosome/scaffold name\tGene start (bp)\tGene end (bp)\nA\t1\t101\t200\n\t2\t1\t9\nB\t4\t501\t900\n",  # noqa: E501
    "biomart.csv": '"","end_position","start_position","chromosome_name","hgnc_symbol","ensembl_gene_id"\n'
    '"1",200,101,"1","A","E1"\n"2",900,501,"4","","B"\n',
    "NCBI.gene.loc": "7\t1\t101\t200\t+\tA\n8\t4\t501\t900\t-\tB\n",
    "short.gene.loc": "A 1 101 200\nB 4 501 900\n",
    "gencode.gtf.gz": "##description: x\n"
    + feature("chr1", "gene", 101, 200, 'gene_id "E1.2"; gene_name "A"; level 2;')
    + feature("chr1", "exon", 101, 120, 'gene_id "E1.2"; gene_name "A";')
    + feature("chr4", "gene", 501, 900, 'gene_id "B"; note "a; gene_name x";'),
    "exons.gtf": "".join(
        feature(chromosome, "exon", start, end, f' gene_id "E{name}"; transcript_id "T{name}"; gene_name "{name}";')
        for chromosome, start, end, name in (("I", 190, 200, "A"), ("I", 101, 110, "A"), ("IV", 501, 900, "B"))
    ),
    "ncbi.tsv": "Accession\tBegin\tEnd\tChromosome\tName\tSymbol\nNC_1\t101\t200\t1\ta kinase\tA\nNC_4\t501\t900\t4\tb\tB\n",  # noqa: E501
    "braker.gtf": feature(1, "gene", 101, 200, "A")
    + feature(1, "transcript", 101, 200, "A.t1")
    + feature(4, "gene", 501, 900, "B"),
    "transcripts.gff3": feature(1, "exon", 101, 120, "ID=t1.exon1;Name=E1;Parent=t1")
    + feature(1, "mRNA", 101, 200, "ID=t1;Name=A")
    + feature(1, "CDS", 110, 120, "ID=t1.cds;Parent=t1")
    + feature(4, "exon", 501, 600, "ID=e1;Parent=B")
    + feature(4, "exon", 800, 900, "ID=e2;Parent=B"),
    "refseq.gff": "##gff-version 3\n"
    + "##sequence-region NC_000001.11 1 9 of many more words\n" * 50
    + feature("NC_000001.11", "region", 1, 9999, "ID=NC_000001.11:1..9999;Name=1")
    + feature("NC_000001.11", "gene", 101, 200, "ID=gene-A;Dbxref=GeneID:7,HGNC:1;Name=%41")
    + feature("NC_000001.11", "mRNA", 101, 200, "ID=rna-1;Parent=gene-A;Name=NM_1")
    + "###\n"
    + feature("NC_000004.12", "pseudogene", 501, 900, "ID=gene-B;Name=YB;gene=B")
    + "##FASTA\n>chr1\nACGT\n",
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_genes(tmp_path, name):
    content = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    ranges = read_gene_ranges(tmp_path / name)[["gene", "chr", "first", "last"]]
    assert ranges.to_numpy().tolist() == [["A", "1", 101, 200], ["B", "4", 501, 900]]


@pytest.mark.parametrize(
    ("text", "study", "expected"),
    [
        ("IV 1 9 A\nX 1 9 B\n", ["4", "10"], ["10", "4"]),
        ("IV 1 9 A\nX 1 9 B\n", ["4", "5"], ["4", "X"]),
        ("4 1 9 A\nX 1 9 B\n", ["4", "10"], ["4", "X"]),
        ("chr2L 1 9 A\n", ["2L"], ["2L"]),
        ("3 5000 9000 207\n3 70 90 207\n", ["3"], ["3", "3"]),  # numbers as names, in PLINK's order and not MAGMA's
    ],
)
def test_chromosomes_take_the_studys_names(tmp_path, text, study, expected):
    (tmp_path / "genes").write_text(text)
    assert read_gene_ranges(tmp_path / "genes", study)["chr"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chrZ 1 9 A\n", "shares no chromosome.*lie on Z, and the SNPs on 1"),
        ("GPA1\nMKT1\n", "places no gene"),
        ("Accession From To Chr Symbol\nNC_1 1 9 1 A\n", "line 1: the header is not known"),
        ("1 100 200\n", "line 1: a range is"),
        ("1 1 9 A\n1 9 1 B\n", "line 2: a range is"),
        (feature(1, "gene", 1, 9, "ID=A") + "1\tsource\tgene\t5\n", "line 2: 4 fields"),
        (feature(1, "enhancer", 1, 9, "ID=A"), "places no gene"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(tmp_path, text, cause):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=cause):
        interlocus.run(random_study(5, 50), genes=tmp_path / "genes")


def test_public_annotations(shared):
    yeast = GeneMap(read_gene_ranges(shared / "annotation/Saccharomyces_cerevisiae.SGD1.01.56.gtf.gz"))
    assert list(yeast.named("yhr005c")) == ["GPA1"]
    assert set(map(str, range(1, 17))) < set(yeast.ranges["chr"])
    human = read_gene_ranges(shared / "annotation/RefSeq_GRCh38.p13_subsample.gff.gz")
    assert human.iloc[0].tolist() == ["DDX11L1", "gene-DDX11L1", "1", 11874, 14409]


def test_the_nearest_gene_is_that_of_a_plain_search():
    rng = np.random.default_rng(0)
    ranges = pd.DataFrame({"gene": range(60), "chr": rng.choice(["1", "2"], 60), "first": rng.integers(1, 9000, 60)})
    ranges["last"] = ranges["first"] + rng.integers(0, 600, 60)
    places = pd.DataFrame({"chr": rng.choice(["1", "2", "3"], 200), "pos": rng.integers(1, 10_000, 200)})
    for place in places.join(GeneMap(ranges).nearest(places["chr"], places["pos"])).itertuples():
        gaps = {
            gene.gene: min(abs(base - place.pos) for base in (gene.first, gene.last))
            * (not gene.first <= place.pos <= gene.last)
            for gene in ranges[ranges["chr"] == place.chr].itertuples()
        }
        assert place.distance == gaps[place.gene] == min(gaps.values()) if gaps else pd.isna(place.gene)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """snp10 interacts with snp30 and with snp50."""
    rng, genes = np.random.default_rng(0), tmp_path_factory.mktemp("hub") / "genes"
    calls = linked_calls(rng, 80, 1500) - 1
    genes.write_text("1 10900 11100 HUB\n1 90000 91000 FAR\n2 12500 13000 NEAR\n")
    study = on_chromosomes(calls + 1, 0.6 * calls[:, 10] * (calls[:, 30] - calls[:, 50]) + rng.normal(size=1500))
    return study, interlocus.run(study, genes=genes, adjust="covariates")


def test_findings_name_their_genes_and_intervals(hub):
    result = hub[1]
    sets = result.sets.query("verdict == 'interaction'").sort_values("snp2")
    assert sets[["snp2", "gene1", "gene_distance1"]].to_numpy().tolist() == [["snp30", "HUB", 0], ["snp50", "HUB", 0]]
    assert sets["gene_distance2"].tolist() == [1500, pd.NA]
    assert "snp10 (chr 1:11000, in HUB) x snp30 (chr 2:11000, 1.5 kb from NEAR)" in result.summary
    assert "Only 2 of the SNPs lie in the 3 genes" in result.summary
    assert result.intervals.query("side == 1")[["locus", "genes"]].to_numpy().tolist() == [["snp10", "HUB"]] * 2
    sides = result.intervals
    assert ((sides["core_start"] <= 11_000) & (sides["core_end"] >= 11_000) & (sides["snps"] < 6)).all()
    assert set(sides["core_start"] - sides["start"]) == set(sides["end"] - sides["core_end"]) == {1000}
    for figure, text in (("hubs", "in HUB"), ("locus_1", "HUB")):
        assert any(text in each.get_text() for axes in result.plot(figure).axes for each in axes.texts)


def test_each_core_of_a_linked_pair_holds_the_markers_nearer_to_its_own_side():
    """Every marker of this cross is in LD with both loci, which lie at markers 2 and 9."""
    rng = np.random.default_rng(0)
    turns = rng.random((600, 12)) < [0.5, 0.01, 0.01, 0.01, 0.01, 0.01, 0.15, 0.01, 0.01, 0.01, 0.01, 0.01]
    calls = np.column_stack([np.cumsum(turns, axis=1) % 2, rng.integers(2, size=(600, 12))])
    trait = 1.3 * (calls[:, 2] ^ calls[:, 9]) + rng.normal(size=600)
    intervals = interlocus.run(on_chromosomes(2 * calls, trait, run=12), close=0).intervals.query("row == 1")
    assert intervals["snps"].max() > 1
    assert intervals["core_start"].iloc[0] <= 3000 <= intervals["core_end"].iloc[0] <= 6000
    assert 7000 <= intervals["core_start"].iloc[1] <= 10_000 <= intervals["core_end"].iloc[1]


def test_clumps_list_every_set_that_a_row_stands_for(hub):
    study, result = hub
    clumps, calls = result.clumps, dict(zip(study.snps["snp"], study.calls(), strict=True))
    assert clumps.groupby("row").size().tolist() == result.sets["clump_size"].tolist()
    assert not clumps.duplicated(["snp1", "snp2"]).any()
    lead, *members = clumps.query("row == 1").itertuples()
    assert (lead.snp1, lead.snp2) == tuple(result.sets.loc[0, ["snp1", "snp2"]]) and len(members) > 20
    for member, k in itertools.product(members, "12"):
        r = np.corrcoef(calls[getattr(lead, f"snp{k}")], calls[getattr(member, f"snp{k}")])[0, 1]
        assert getattr(member, f"correlation{k}") == pytest.approx(r)


def test_a_profile_is_the_test_of_each_snp_in_the_leads_place(hub):
    study, result = hub
    partner = study.calls(study.snps.index[study.snps["snp"] == result.sets["snp2"][0]])[0]
    assert result.sets["test"][0] == "product"
    for point in result.profiles.query("row == 1 and side == 1")[::6].itertuples():
        data = {"y": study.trait.values, "a": study.calls([int(point.snp[3:])])[0], "b": partner}
        fits = [smf.ols(formula, pd.DataFrame(data).astype(float)).fit() for formula in ("y ~ a + b", "y ~ a * b")]
        assert point.log_p == pytest.approx(np.log(anova_lm(*fits)["Pr(>F)"][1]), rel=1e-5)


@pytest.mark.parametrize("is_binary", [True, False])
def test_missing_calls_cost_a_snp_no_evidence(is_binary):
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.5, (2000, 2))[:, [0, 0, 0, 1]]
    effects = (calls[:, 0] - 1) * (calls[:, 3] - 1)
    calls[:300, 1], calls[300:900, 2] = -1, rng.binomial(2, 0.5, 600)
    study = Study.from_arrays(calls, draw_status(rng, effects) if is_binary else effects + rng.normal(size=2000))
    lead, copy, proxy = profile(study, INTERACTION_TEST, 0, [3], np.arange(3))
    assert copy == pytest.approx(lead)
    assert proxy == pytest.approx(study.trait_tables([[2, 3]]).interaction_test().log_p[0])


def test_an_interval_reaches_as_far_as_tags_do():
    rng = np.random.default_rng(0)
    fading = linked_calls(rng, 200, 400)
    interleaved = fading[:, np.arange(200).reshape(-1, 4, 5).transpose(0, 2, 1).ravel()]
    reaches = [tagging_reach(on_chromosomes(calls, None), np.arange(200)).snps for calls in (fading, interleaved)]
    assert reaches[0] == 1 and reaches[1] >= 4


def test_a_study_with_no_map_has_no_intervals_and_takes_no_genes(hub, tmp_path):
    study = Study.from_arrays(hub[0].calls([10, 30, 50, 70]).T, hub[0].trait.values)
    (result := interlocus.run(study)).write(tmp_path)
    assert len(result.intervals) == 4 and result.intervals["start"].isna().all() and result.profiles.empty
    with pytest.raises(InputError, match="needs the SNPs' positions"):
        interlocus.run(study, genes=tmp_path / "sets.tsv")


def test_a_pair_replicates_in_real_genomes(shared, tmp_path):
    assert follow_up.replicated("mice", np.random.default_rng(0), tmp_path, snps=120)["direction"] == "same"
