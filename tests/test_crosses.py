"""Crosses of two parents: their files, their probabilities and their findings."""

import itertools
import json
import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from calibration.catalogue import KINDS

import interlocus
from interlocus import InputError, Study
from interlocus.data.crosses import hmm
from interlocus.io.filtering import filtered
from interlocus.settings.study import Filters

MARKERS, CHROMOSOMES = 6, ["1", "2", "3", "X"]
PLACES = [0, 4, 15, 15.5, 40, 62]
EXPANSIONS = {"riself": 2, "risib": 4}


def gametes(rng, size, expansion=1):
    shares = np.append(0.5, -np.expm1(-expansion * np.diff(PLACES) / 50) / 2)
    return np.hstack([np.cumsum(rng.random((size, MARKERS)) < shares, axis=1) % 2 for _ in CHROMOSOMES])


def cross(design, size=120, seed=0, missing=0.25):
    """Calls as letters, [sample, marker], and a table of the samples."""
    rng = np.random.default_rng(seed)
    calls, (sex, direction) = gametes(rng, size, EXPANSIONS.get(design, 1)), rng.integers(2, size=(2, size))
    on_x = calls[:, -MARKERS:].copy()
    calls = {"bc": calls, "f2": calls + gametes(rng, size)}.get(design, 2 * calls)
    if design in ("bc", "f2"):
        calls[:, -MARKERS:] = np.where(sex[:, None], 2 * on_x, on_x + (design == "f2") * direction[:, None])
    letters = np.array([*"AHB"])[calls]
    if design == "f2":
        letters[:, 2], letters[::2, 8] = np.where(calls[:, 2] > 0, "C", "A"), np.where(calls[::2, 8] < 2, "D", "B")
    letters[rng.random(letters.shape) < missing] = "-"
    samples = pd.DataFrame({"y": (calls[:, 1] + rng.normal(size=size)).round(3)})
    return letters, samples.assign(sex=sex, pgm=direction * (design == "f2")) if design in ("bc", "f2") else samples


def as_csv(path, letters, samples, *, rotated=False):
    blanks = [""] * samples.shape[1]
    rows = [[*samples, *(f"m{k}" for k in range(letters.shape[1]))], blanks + np.repeat(CHROMOSOMES, MARKERS).tolist()]
    rows += [blanks + PLACES * len(CHROMOSOMES), *np.hstack([samples.astype(str), letters])]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in (zip(*rows, strict=True) if rotated else rows)))
    return path


def as_qtl2(folder, letters, samples, design="f2", name="control.yaml", **changes):
    markers, ids = (
        [f"m{k}" for k in range(letters.shape[1])],
        pd.Index([f"a{k}" for k in range(len(letters))], name="id"),
    )
    geno = pd.DataFrame(letters, ids, markers)
    (geno.T if changes.get("geno_transposed") else geno).to_csv(folder / "geno.csv")
    samples[["y"]].set_axis(ids)[::-1].to_csv(folder / "pheno.csv")
    samples.drop(columns="y").assign(age=np.arange(len(ids)) % 7).set_axis(ids).to_csv(folder / "covar.csv")
    places = pd.DataFrame({"chr": np.repeat(CHROMOSOMES, MARKERS), "pos": PLACES * 4}, pd.Index(markers, name="marker"))
    places.to_csv(folder / "gmap.csv")
    places.assign(pos=3 + 2 * places["pos"]).to_csv(folder / "pmap.csv")
    control = {key: f"{key}.csv" for key in ("geno", "pheno", "covar", "gmap")} | {"crosstype": design, "x_chr": "X"}
    control |= {"genotypes": dict(zip("AHBDC", range(1, 6), strict=True))}
    if "sex" in samples:
        control |= {"sex": {"covar": "sex", "0": "female", "1": "male"}, "cross_info": {"covar": "pgm"}}
    (folder / name).write_text(json.dumps(control | changes, indent="\t"))
    return folder / name


@pytest.fixture(scope="module")
def by_rqtl(tmp_path_factory):
    """A folder with each design's file, and R/qtl's probabilities [state, marker, sample] for it."""
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(qtl)"], check=False).returncode:
        pytest.skip("R/qtl is not installed")
    folder, script = tmp_path_factory.mktemp("rqtl"), "library(qtl)\n"
    for design in ("bc", "f2", "dh", "riself", "risib"):
        as_csv(folder / f"{design}.csv", *cross(design))
        codes = 'c("A","H","B","D","C")' if design in ("bc", "f2") else 'c("A","B")'
        script += (
            f'x <- calc.genoprob(read.cross("csv", file="{design}.csv", genotypes={codes}, crosstype="{design}"))\n'
            f'for (c in names(x$geno)) write(x$geno[[c]]$prob, paste0("{design}.", c), 1)\n'
        )
    subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("design", ["bc", "f2", "dh", "riself", "risib"])
def test_probabilities_are_those_of_rqtl(by_rqtl, design):
    study = interlocus.read(by_rqtl / f"{design}.csv", cross=design)
    for chromosome in CHROMOSOMES:
        ours = study.probabilities(np.flatnonzero(study.snps["chr"] == chromosome)).transpose(1, 0, 2)
        theirs = np.loadtxt(by_rqtl / f"{design}.{chromosome}").reshape(-1, MARKERS, study.n_samples)
        letters = cross(design)[0].T[study.snps["chr"] == chromosome]
        assert (ours.max(0)[np.isin(letters, [*"AHB"])] == 1).all()  # R/qtl doubts each typed call a little
        if len(theirs) == 2:  # R/qtl's first state is the first parent's homozygote, but in the reverse cross's females
            is_reverse = (study.samples["sex"] == 2) & (study.samples.get("direction", 0) == 1)
            ours, theirs = np.where(is_reverse, ours[2], ours[0]), theirs[0]
        np.testing.assert_allclose(ours[..., letters == "-"], theirs[..., letters == "-"], atol=1e-5)
        is_partial = np.isin(letters, [*"CD"])
        if is_partial.any():
            possible = theirs * (ours > 0)
            np.testing.assert_allclose(ours[:, is_partial], (possible / possible.sum(0))[:, is_partial], atol=1e-4)


@pytest.mark.parametrize("states", [2, 3])
def test_the_model_equals_a_sum_over_all_paths(states):
    rng = np.random.default_rng(states)
    observed, shares = rng.choice([*range(states), 3, 3, 3], (5, 9)), rng.uniform(0.01, 0.4, 4)
    steps, emissions, joint = hmm._transitions(states, shares), hmm._emissions(states), np.zeros((states, states, 9))
    for path in itertools.product(range(states), repeat=5):
        chance = (1 + (states == 3 and path[0] == 1)) * np.prod(steps[range(4), path[:-1], path[1:]])
        joint[path[1], path[3]] += chance * emissions[np.array(path)[:, None], observed].prod(0)
    joint /= joint.sum((0, 1))
    first = hmm.posterior(observed, shares, states)[1]
    np.testing.assert_allclose(first[:, None] * hmm.onward(observed, shares, states, 1, 3), joint, atol=1e-6)


@pytest.mark.parametrize("design", ["bc", "f2", "dh", "riself", "risib"])
def test_the_design_is_inferred_and_no_animal_is_dropped(tmp_path, design):
    path = as_csv(tmp_path / "c.csv", *cross(design, 400))
    qc = interlocus.scan(path, top=1).record["qc"]
    assert (qc["cross"], qc["samples"], qc["snps"], qc["map_unit"]) == (design, 400, 24, "cM")
    assert any("--cross" in remark for remark in qc["remarks"])


def test_every_layout_gives_the_same_study(tmp_path):
    letters, samples = cross("f2")
    plain, paths = interlocus.read(as_csv(tmp_path / "c.csv", letters, samples)), []
    paths += [as_csv(tmp_path / "r.csv", letters, samples, rotated=True), as_qtl2(tmp_path, letters, samples)]
    (turned := tmp_path / "turned").mkdir()
    as_qtl2(turned, letters, samples, name="control.json", geno_transposed=True)
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for path in turned.iterdir():
            archive.write(path, f"inner/{path.name}")
    for study in map(interlocus.read, [*paths, tmp_path / "c.zip"]):
        np.testing.assert_array_equal(study.probabilities(range(24)), plain.probabilities(range(24)))
        np.testing.assert_array_equal(study.trait.values, plain.trait.values)
        assert study.snps[["snp", "chr", "pos", "cm"]].equals(plain.snps[["snp", "chr", "pos", "cm"]])


@pytest.mark.parametrize("design", ["bc", "f2", "riself"])
def test_any_format_is_a_cross_whichever_allele_it_counts(tmp_path, design):
    letters, samples = cross(design, 300)
    letters[np.isin(letters, [*"CD"])] = "-"
    known = interlocus.read(as_csv(tmp_path / "c.csv", letters, samples), cross=design).take(snps=range(18))
    calls, is_flipped = np.where(known.calls().T == 3, -1, known.calls().T.astype(int)), np.arange(18) % 3 == 1
    study = Study.from_arrays(
        np.where(is_flipped & (calls >= 0), 2 - calls, calls),
        chromosomes=known.snps["chr"],
        positions=known.snps["pos"],
    )
    ours = interlocus.read(study, cross=design).probabilities(range(18))
    ours[is_flipped] = ours[is_flipped, ::-1]
    assert np.abs(ours - known.probabilities(range(18))).mean() < 0.005  # its map is estimated


def test_both_maps_are_kept_and_genes_need_the_physical_one(tmp_path):
    (genes := tmp_path / "genes.bed").write_text("1\t10000000\t12000000\tGene\n")
    with pytest.raises(InputError, match="needs a physical map"):
        interlocus.run(as_qtl2(tmp_path, *cross("f2")), genes=genes)
    result = interlocus.run(as_qtl2(tmp_path, *cross("f2"), pmap="pmap.csv"), genes=genes, covar_name="age")
    assert result.snps.loc[1, ["snp", "pos", "cm"]].tolist() == ["m1", 11_000_000, 4]
    assert result.sets.loc[0, ["chr1", "gene1"]].tolist() == ["1", "Gene"]
    assert result.record["qc"]["covariates"] == ["age", "sex", "direction"]
    assert result.means["genotype1"].unique().tolist() == [*"AHB"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"design": "bc"}, "not a backcross"),
     ({"genotypes": {"A": 1}}, "not among its `genotypes`"), ({"gmap": "absent.csv"}, "absent.csv: no such file")],
)  # fmt: skip
def test_a_wrong_control_file_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        interlocus.read(as_qtl2(tmp_path, *cross("f2"), **changes))


def test_a_linked_pair_is_refitted_on_its_joint_probabilities_and_can_interact(tmp_path):
    (whole, samples), (letters, _) = cross("bc", 500, missing=0), cross("bc", 500)
    samples["y"] = (samples["y"] + 2 * ((whole[:, 6] == "H") != (whole[:, 10] == "H"))).round(3)
    study = interlocus.read(as_csv(tmp_path / "c.csv", letters, samples))
    options = {"sets": [("m6", "m10")], "adjust": "covariates", "transform": "none", "autosome": True}
    row = interlocus.test_sets(study, **options).sets.iloc[0]
    joint = study.uncertain.together([6, 10])
    design = sm.add_constant(np.column_stack([joint[1].sum(0), joint[:, 1].sum(0), joint[1, 1]]))
    full, additive = (sm.OLS(samples["y"].to_numpy(), design[:, :count]).fit() for count in (4, 3))
    assert (row["verdict"], row["beta"]) == ("interaction", pytest.approx(full.params[3], rel=1e-4))
    assert row["lod"] == pytest.approx((full.llf - additive.llf) / np.log(10), rel=1e-4)
    assert interlocus.test_sets(study, close=50, **options).sets["verdict"][0] == "suspect"


def findings(shared, name, **options):
    result = interlocus.run(shared / "crosses" / name, **options)
    sets = result.sets.query("verdict != 'none'")
    return result, set(sets.query("verdict == 'main-effect'")["chr1"]), sets.query("verdict == 'interaction'")


def test_hyper_is_selectively_typed_and_keeps_its_mice(shared):
    result, loci, interactions = findings(shared, "hyper.csv")
    assert (result.record["qc"]["samples"], loci) == (250, {"1", "4"})
    assert result.sets.nsmallest(1, "p_conditional")[["chr1", "chr2"]].to_numpy().tolist() == [["6", "15"]]
    assert set(interactions["chr1"]) <= {"6"}
    assert " Mb" not in result.summary


def test_trout_has_its_linked_pair_and_ovar_has_none(shared):
    _, _, interactions = findings(shared, "trout.csv", pheno_name="tth", covar_name="female")
    assert interactions[["chr1", "chr2"]].to_numpy().tolist() == [["8", "8"]]
    assert findings(shared, "ovar.csv", pheno_name="onm")[2].empty


def test_listeria_and_the_public_sets_of_qtl2(shared):
    assert findings(shared, "listeria_rot.csv")[1] == {"5", "13"}
    iron = interlocus.scan(shared / "crosses/iron.zip", pheno_name="liver").record["qc"]
    assert (iron["samples"], iron["snps"], iron["covariates"]) == (284, 66, ["sex", "direction"])
    assert interlocus.read(shared / "crosses/grav2.zip", pheno_name="T240").cross == "riself"


def test_sex_and_direction_may_come_with_the_traits(tmp_path):
    letters, samples = cross("f2")
    ids = pd.DataFrame({"id": [f"a{k}" for k in range(len(samples))]})
    ids.join(samples).to_csv(tmp_path / "traits.csv", index=False)
    apart = interlocus.read(as_csv(tmp_path / "g.csv", letters, ids), pheno=tmp_path / "traits.csv", pheno_name="y")
    together = interlocus.read(as_csv(tmp_path / "all.csv", letters, samples))
    np.testing.assert_array_equal(apart.probabilities(range(24)), together.probabilities(range(24)))


def test_a_females_direction_is_told_by_her_x(tmp_path):
    letters, samples = cross("f2")
    study = interlocus.read(as_csv(tmp_path / "c.csv", letters, samples.drop(columns="pgm")))
    told = filtered(study, Filters()).samples["direction"]
    is_told = (samples["sex"] == 0) & (told < 2)
    assert told[is_told].tolist() == samples["pgm"][is_told].tolist() and is_told.sum() > 30


def test_wrong_sexes_are_named_despite_gaps(tmp_path):
    letters, samples = cross("f2", missing=0.05)
    samples.loc[:40, "sex"] = 1
    remarks = interlocus.run(as_csv(tmp_path / "c.csv", letters, samples)).record["qc"]["remarks"]
    assert any("sex disagrees" in remark for remark in remarks)


def test_a_control_file_may_not_name_an_absent_covariate(tmp_path):
    with pytest.raises(InputError, match="`sex` names the covariate Sx"):
        interlocus.read(as_qtl2(tmp_path, *cross("f2"), sex={"covar": "Sx"}))


def test_the_variance_of_typed_extremes_is_not_taken_for_a_polygenic_term():
    simulated = KINDS["false/extremes_typed"].simulate(1)
    result = interlocus.run(simulated.study, **simulated.options)
    assert not result.record["refit"]["polygenic"]
    assert "interaction" not in set(result.sets["verdict"])
