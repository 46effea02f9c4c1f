import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import interlocus
from interlocus import InputError
from interlocus.cli import main
from interlocus.io.annotation.links import read_links
from interlocus.io.network_files import read_names
from interlocus.networks.variables import discretise, make_variables


@pytest.fixture
def table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=["ga", "gb", "gc", "gd"])
    return frame.eval("gc = gc + 2 * ga + 2 * gb").round(4)


def climbed(source, **options):
    return interlocus.network(source, method="hill-climb", **options)


def links_of(tmp_path, text, **options):
    (tmp_path / "links").write_text(text)
    links = read_links(tmp_path / "links", **options)
    return links.table.to_numpy().tolist(), links.directed


def test_discretisation_cuts_at_one_standard_deviation():
    np.testing.assert_array_equal(discretise(np.array([0, 4, 5, 6, 10, np.nan])), [0, 1, 1, 1, 2, np.nan])


def test_two_tight_clusters_stay_apart():
    assert len(set(discretise(np.array([0, 0.01, 0.02, 5, 5.01, 5.02])))) == 2


def test_codes_and_words_stay_as_they_are():
    frame = pd.DataFrame({"code": [1, 5, 7, 9] * 5, "word": ["x", "y", None, "z"] * 5, "level": np.arange(20) ** 2})
    variables = make_variables(frame, "")
    assert variables.continuous == ["level"]
    assert variables.states()[:2, :4].tolist() == [[0, 1, 2, 3], [0, 1, 255, 2]]


def test_rows_columns_and_saved_forms_give_one_network(table, tmp_path):
    table.to_csv(tmp_path / "numbered.csv")
    table.to_csv(tmp_path / "european.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    rows = table.T.add_prefix("s")
    rows.to_csv(tmp_path / "unnamed.tsv", sep="\t")
    rows.insert(0, "description", ["a kinase", "unknown", "a pump", "unknown"])
    rows.to_csv(tmp_path / "genes.tsv.gz", sep="\t", index_label="Gene")
    for name, along in (
        ("numbered.csv", None),
        ("european.csv", None),
        ("unnamed.tsv", "rows"),
        ("genes.tsv.gz", None),
    ):
        pd.testing.assert_frame_equal(climbed(tmp_path / name, variables=along).edges, climbed(table).edges)


@pytest.mark.parametrize("heading", ['"",', "", "Unnamed: 0,", "X,"])
def test_row_names_with_no_heading_are_asked_about(table, tmp_path, heading):
    (tmp_path / "t.csv").write_text(heading + table.T.add_prefix("a").to_csv()[1:])
    with pytest.raises(InputError, match="`variables` rows if the variables are ga, gb"):
        climbed(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(climbed(tmp_path / "t.csv", variables="rows").edges, climbed(table).edges)


def test_columns_that_read_like_samples_are_asked_about(table, tmp_path):
    table.T.add_prefix("GSM").to_csv(tmp_path / "t.csv", index_label="ID")
    with pytest.raises(InputError, match="`variables` rows if the variables are ga, gb"):
        climbed(tmp_path / "t.csv")


@pytest.mark.parametrize("heading", ["ID", "target_id", "Name"])
def test_names_under_any_heading_could_be_genes(table, tmp_path, heading):
    table.T.add_prefix("liver_").to_csv(tmp_path / "t.csv", index_label=heading)
    with pytest.raises(InputError, match="`variables` rows if the variables are ga, gb"):
        climbed(tmp_path / "t.csv")


def test_reads_that_belong_to_no_gene_are_dropped(table, tmp_path):
    table.assign(__no_feature=table["ga"], N_unmapped=table["gb"]).T.to_csv(tmp_path / "t.csv", index_label="gene")
    assert climbed(tmp_path / "t.csv").record["variables"] == list(table)


def test_a_genes_place_length_and_id_are_no_samples(table, tmp_path):
    notes = {"Chr": ["1", "2", "X", "2"], "Start": 10, "End": 900, "Strand": "+", "Length": 891, "entrez_id": range(4)}
    rows = pd.concat([pd.DataFrame(notes, table.columns), table.T.add_suffix(".bam")], axis=1)
    (tmp_path / "t.txt").write_text("# Program:featureCounts v2.0.1\n" + rows.to_csv(sep="\t", index_label="Geneid"))
    result = climbed(tmp_path / "t.txt")
    assert result.record["dropped_variables"] == {"that hold IDs": list(notes)}
    pd.testing.assert_frame_equal(result.edges, climbed(table).edges)


def test_gene_names_in_a_later_column_are_asked_about(table, tmp_path):
    table.T.add_prefix("m").assign(symbol=table.columns).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="symbol names a gene in each row"):
        climbed(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(climbed(tmp_path / "t.csv", variables="rows").edges, climbed(table).edges)


def test_a_first_variable_may_be_called_gene(table, tmp_path):
    table.rename(columns={"ga": "gene"}).to_csv(tmp_path / "t.csv", index=False)
    assert climbed(tmp_path / "t.csv").record["variables"] == ["gene", "gb", "gc", "gd"]


def test_a_table_that_shows_its_way_is_not_asked_about(table, tmp_path):
    table.add_prefix("Sample_", axis=0).to_csv(tmp_path / "samples.csv")
    table.T.add_prefix("a").rename_axis("ensembl_gene_id").reset_index().to_csv(tmp_path / "numbered_genes.csv")
    for name in ("samples.csv", "numbered_genes.csv"):
        pd.testing.assert_frame_equal(climbed(tmp_path / name).edges, climbed(table).edges)


@pytest.mark.parametrize(
    ("form", "dropped"),
    [
        ("total", ["Total"]),
        ("statistics", ["Mean:", "SD"]),
        ("bare", ["line 402"]),
        ("margins", ["Sum", "Grand Total"]),
    ],
)
def test_totals_are_no_samples(table, tmp_path, form, dropped):
    table = table.rename(columns={"gd": "MAX"})
    named, genes = table.add_prefix("m", axis=0), table.T.add_prefix("m")
    if form == "total":
        named.loc["Total"] = table.sum()
    if form == "statistics":
        named.loc["Mean:"], named.loc["SD"] = table.mean(), table.std()
    named.to_csv(path := tmp_path / "t.csv", index_label="sample")
    if form == "bare":
        pd.concat([table, table.sum().round(2).to_frame().T]).to_csv(path, index=False)
    if form == "margins":
        genes.loc["Sum"] = genes.sum()
        genes.assign(**{"Grand Total": genes.sum(axis=1)}).to_csv(path, index_label="gene")
    result = interlocus.network(path)
    assert result.record["dropped_variables"]["that hold totals or averages"] == dropped
    pd.testing.assert_frame_equal(result.edges, interlocus.network(table).edges)


@pytest.mark.parametrize(
    "text",
    ["ga\nCyclin D\n", "ga,Cyclin D\n", '"","x"\n"1","ga"\n"2","Cyclin D"\n', "# TFs\nga\tbZIP\r\nCyclin D\tnone\r\n"],
)
def test_a_list_of_names(tmp_path, text):
    (tmp_path / "names").write_text(text)
    assert read_names(tmp_path / "names", ["GA", "gb", "Cyclin D"])[-2:] == ["ga", "Cyclin D"]


def test_constant_and_id_columns_are_counted(table, tmp_path):
    extra = {
        "flat": 1.5,
        "empty": None,
        "mouse": [f"m{k}" for k in range(400)],
        "row": range(1, 401),
        "time": table["ga"],
    }
    table.assign(**extra).to_csv(tmp_path / "t.csv", index=False)
    assert climbed(tmp_path / "t.csv", ignore="time").record["dropped_variables"] == {
        "in --ignore": ["time"], "that hold IDs": ["mouse", "row"], "that do not vary": ["flat", "empty"],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,a\n1,2\n2,1\n", "several variables are named a"),
        ("a,b\n1.5,2\nhigh,1\n2.5,1\n", "line 3: the variable a is high"),
        ("1.5,2.5\n1,2\n2,1\n", "must name the columns"),
        ("a,b\n1,2\n1,1\n", "needs 2 variables that vary"),
        ("a,b\n1,2\n1\n", "line 3"),
        (",".join(f"g{k}" for k in range(1001)) + "\n" + "1," * 1000 + "1\n", "the limit is 1,000"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        climbed(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("text", "links", "directed"),
    [
        ("source,target,probability\ny,x,0.7\n", [["x", "y", 0.7]], False),
        ("probability;target;source;note\n0,7;x;y;z\n", [["x", "y", 0.7]], False),
        ("y x\nx z\n", [["x", "y", 0.9], ["x", "z", 0.9]], False),
        ("A B\nB C\n", [["A", "B", 0.9], ["B", "C", 0.9]], False),
        ("207 208 0.5\n207 5 1\n", [["207", "208", 0.5], ["207", "5", 1]], False),
        ("Regulator\tTargetGene\ny\tx\n", [["y", "x", 0.9]], True),
        ("x y 0.7\ny x 0.1\n", [["x", "y", 0.7], ["y", "x", 0.1]], True),
        (",x,y\nx,1,0.2\ny,0.2,1\n", [["x", "y", 0.2]], False),
        (",x,y\nx,,0.2\ny,,\n", [["x", "y", 0.2]], False),
        ("x y\nx 0 0.2\ny 0.4 0\n", [["x", "y", 0.2], ["y", "x", 0.4]], True),
    ],
)
def test_a_prior_is_a_list_or_a_matrix(tmp_path, text, links, directed):
    assert links_of(tmp_path, text) == (links, directed)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x y 0.5\nx z 900\n", "line 2: the probability is 900"),
        (",x,y\nx,0,-0.2\ny,0,0\n", "line 2: the probability is -0.2"),
        ("x y 0.5\nx y 0.6\n", "two different probabilities"),
        ("x\ny\n", "two names"),
        ("source,target,probability\n", "holds no links"),
    ],
)
def test_a_bad_prior_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        links_of(tmp_path, text)


def test_unmatched_names_are_counted_and_a_prior_with_no_match_is_refused(table, tmp_path):
    (tmp_path / "prior").write_text("GA GD 1\nga other 0.5\n")
    result = climbed(table, prior=tmp_path / "prior", prior_weight=10)
    assert result.record["prior"]["unmatched_names"] == 1
    assert {"ga", "gd"} in map(set, result.edges[["source", "target"]].to_numpy())
    (tmp_path / "prior").write_text("x y 0.5\n")
    with pytest.raises(InputError, match="no link joins two of the variables"):
        climbed(table, prior=tmp_path / "prior")


@pytest.mark.parametrize(
    "options", [{"score": "bic", "ess": 2}, {"chains": 2}, {"unlisted": 0.1}, {"as_published": True}]
)
def test_an_option_is_never_ignored(table, options):
    with pytest.raises(InputError, match="does not apply"):
        climbed(table, **options)


@pytest.mark.parametrize("method", ["regression", "mcmc", "genetic-tabu", "genetic-tabu --as-published", "hill-climb"])
def test_the_command_writes_graphml_in_which_names_stay_text(table, tmp_path, method):
    names = ["<script>alert(1)</script>", "=1+1", 'a\t&"b', "gd"]
    table.set_axis(names, axis=1).to_csv(tmp_path / "t.csv", index=False)
    outcome = CliRunner().invoke(
        main, ["network", f"{tmp_path}/t.csv", "--out", str(tmp_path), "--method", *method.split()]
    )
    assert outcome.exit_code == 0, outcome.output
    graph = nx.read_graphml(tmp_path / "network.graphml")
    assert list(graph) == names
    assert graph.to_undirected().has_edge(names[1], names[2])
    assert "'=1+1" in (tmp_path / "edges.tsv").read_text()


def test_genetic_tabu_reaches_alarms_true_score_in_another_column_order(shared):
    frame = pd.read_csv(shared / "networks/alarm.tsv.gz", sep="\t", dtype=str).sample(frac=1, axis=1, random_state=0)
    result = interlocus.network(frame, method="genetic-tabu", score="bic", max_parents=4)
    truth = pd.read_csv(shared / "networks/alarm_edges.tsv", sep="\t").to_numpy()
    assert result.record["score"] >= -218_769.8
    assert len(set(map(frozenset, truth)) & set(map(frozenset, result.edges[["source", "target"]].to_numpy()))) >= 44
