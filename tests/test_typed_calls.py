"""No design and no map, however wrong, may cost a cross its typed calls or its interaction."""

import itertools

import numpy as np
import pandas as pd
import pedigrees
import pytest

import interlocus
from interlocus import InputError
from interlocus.io.filtering import filtered
from interlocus.settings.study import Filters

CHROMOSOMES, MARKERS, LENGTH = 4, 9, 80
DESIGNS = ["bc", "f2", "dh", "riself", "risib", "f3", "f4", "f5", "f6"]
MAPS = ["right", "morgans", "hundredfold", "flat", "shuffled"]
PAIR = 4, MARKERS + 4


def chromosome(rng, design, size, markers=MARKERS):
    """Allele counts [sample, marker], bred generation by generation."""
    morgans = LENGTH / 100
    if design == "bc":
        return pedigrees.backcross(rng, size, markers, morgans).sum(1)
    if design == "dh":
        return 2 * pedigrees.backcross(rng, size, markers, morgans).sum(1)
    lines = pedigrees.f2(rng, size, markers, morgans)
    mates = pedigrees.f2(rng, size, markers, morgans) if design == "risib" else lines
    for _ in range({"riself": 10, "risib": 25}.get(design) or int(design[1]) - 2):
        born = [pedigrees.children(rng, lines, mates, morgans) for _ in range(2)]
        lines, mates = born[0], born[design == "risib"]
    return lines.sum(1)


def written(path, rng, design, kind_of_map, *, size=300, missing=0.15, markers=MARKERS):
    """Write a cross with a pure pair in R/qtl's layout, and return its calls by marker, with 3 for a gap."""
    calls = np.hstack([chromosome(rng, design, size, markers) for _ in range(CHROMOSOMES)])
    first, second = ((calls[:, k] - calls[:, k].mean()) / calls[:, k].std() for k in PAIR)
    trait = (0.7 * first * second + rng.normal(size=size)).round(3)
    errors = rng.random(calls.shape) < 0.005
    calls[errors] = rng.permuted(calls, axis=0)[errors]
    calls[rng.random(calls.shape) < missing] = 3
    table = pd.DataFrame(calls, columns=[f"m{k}" for k in range(calls.shape[1])])
    if kind_of_map == "shuffled":
        order = np.concatenate([rng.permutation(markers), np.arange(markers, calls.shape[1])])
        order[[-3, -3 - markers]] = order[[-3 - markers, -3]]  # Two markers are on each other's chromosomes.
        table = table.iloc[:, order]
    scale = {"morgans": 0.01, "hundredfold": 100, "flat": 0}.get(kind_of_map, 1)
    places = np.tile(np.linspace(0, LENGTH * scale, markers), CHROMOSOMES)
    rows = [["y", *table], ["", *np.repeat(range(1, CHROMOSOMES + 1), markers)], ["", *places.round(4)]]
    rows += [[value, *letters] for value, letters in zip(trait, np.array([*"AHB-"])[table], strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return table


# CI has every design and every map, in half of their combinations.
@pytest.mark.parametrize(
    ("design", "kind_of_map"),
    [
        pytest.param(design, kind_of_map, marks=pytest.mark.slow if (i + j) % 2 else ())
        for (i, design), (j, kind_of_map) in itertools.product(enumerate(DESIGNS), enumerate(MAPS))
    ],
)
def test_typed_calls_stay_and_the_pair_is_found(tmp_path, design, kind_of_map):
    rng = np.random.default_rng([DESIGNS.index(design), MAPS.index(kind_of_map)])
    calls = written(tmp_path / "cross.csv", rng, design, kind_of_map)
    study = filtered(interlocus.read(tmp_path / "cross.csv"), Filters())
    assert (study.n_samples, study.n_snps) == calls.shape
    as_typed = calls[study.snps["snp"]].to_numpy().T
    is_typed = as_typed < 3
    np.testing.assert_array_equal(study.calls()[is_typed], as_typed[is_typed])
    expected = np.tensordot([0, 1, 2], study.probabilities(range(study.n_snps)), (0, 1))
    np.testing.assert_array_equal(expected[is_typed], as_typed[is_typed])

    remarks = " ".join(study.origin.remarks)
    if design in ("f3", "f4"):
        assert study.cross is None and "analysed as a population" in remarks
    elif design != "f5":  # It lies on the line between the two.
        assert study.cross
        # A flat map is no map. Sib-mated lines recombine so much that 300 cannot show a misplaced marker.
        if kind_of_map != "flat" and (design, kind_of_map) != ("risib", "shuffled"):
            assert ("contradict the genetic map" in remarks) == (kind_of_map != "right")

    found = interlocus.run(tmp_path / "cross.csv").sets.query("verdict == 'interaction'")
    pairs = [sorted(int(name[1:]) for name in pair) for pair in found[["snp1", "snp2"]].to_numpy()]
    assert any(np.abs(np.subtract(pair, PAIR)).max() <= 1 for pair in pairs)


@pytest.mark.parametrize("kind_of_map", ["right", "morgans"])
def test_a_dense_map_with_errors_is_contradicted_only_in_another_unit(tmp_path, kind_of_map):
    written(tmp_path / "cross.csv", np.random.default_rng(0), "f2", kind_of_map, markers=200)
    remarks = " ".join(interlocus.read(tmp_path / "cross.csv").origin.remarks)
    assert ("contradict" in remarks) == (kind_of_map == "morgans")


def test_gaps_under_a_contradicted_map_are_filled_as_under_the_right_one(tmp_path):
    studies = []
    for kind_of_map in ("right", "morgans"):
        written(tmp_path / "cross.csv", np.random.default_rng(0), "f2", kind_of_map)
        studies.append(interlocus.read(tmp_path / "cross.csv"))
    right, estimated = (study.probabilities(range(study.n_snps)) for study in studies)
    assert np.abs(right - estimated).mean() < 0.005


def test_a_named_design_gives_way_to_a_population_or_names_the_one_that_fits(tmp_path):
    written(tmp_path / "f3.csv", np.random.default_rng(0), "f3", "right")
    assert interlocus.read(tmp_path / "f3.csv", cross="riself").cross is None
    written(tmp_path / "f2.csv", np.random.default_rng(0), "f2", "right")
    with pytest.raises(InputError, match="Give `cross` f2"):
        interlocus.read(tmp_path / "f2.csv", cross="riself")


def test_an_autosome_numbered_23_is_modelled_as_one_with_chr_set(tmp_path):
    written(tmp_path / "cross.csv", np.random.default_rng(0), "f2", "right")
    plain = interlocus.read(tmp_path / "cross.csv")
    calls = np.where(plain.calls().T == 3, -1, plain.calls().T.astype(int))
    guesses = []
    for last in ("4", "23"):
        study = interlocus.Study.from_arrays(
            calls,
            plain.trait.values,
            chromosomes=plain.snps["chr"].replace("4", last),
            positions=plain.snps["pos"],
            sex=1 + np.arange(plain.n_samples) % 2,
        )
        guesses.append(filtered(interlocus.read(study, cross="f2"), Filters(chr_set=25)).calls())
    np.testing.assert_array_equal(*guesses)


def rewritten(path, change):
    """Change the table of a file in R/qtl's layout, and write it beside that file."""
    table = change(pd.read_csv(path, dtype=str, keep_default_na=False))
    table.to_csv(path.with_name("changed.csv"), index=False)
    return path.with_name("changed.csv")


@pytest.mark.parametrize("has_map", [True, False])
@pytest.mark.parametrize("design", ["bc", "f2", "riself"])
def test_monomorphic_markers_change_neither_the_design_nor_the_gaps(tmp_path, design, has_map):
    rng = np.random.default_rng(0)
    markers = written(tmp_path / "c.csv", rng, design, "right").columns

    def on_an_array(table, extra):
        columns = {"y": table["y"]}
        for marker in markers:
            for k in range(extra):
                calls = rng.choice([*"AH-"], len(table) - 2, p=[0.945, 0.005, 0.05])
                columns[f"{marker}_{k}"] = [*table[marker][:2], *calls]
            columns[marker] = table[marker]
        return pd.DataFrame(columns).drop(index=[] if has_map else [1])

    plain = interlocus.read(rewritten(tmp_path / "c.csv", lambda table: on_an_array(table, 0)))
    array = interlocus.read(rewritten(tmp_path / "c.csv", lambda table: on_an_array(table, 3)))
    assert (array.cross, array.origin.remarks) == (plain.cross, plain.origin.remarks) and plain.cross
    informative = np.flatnonzero(array.snps["snp"].isin(markers))
    np.testing.assert_allclose(array.probabilities(informative), plain.probabilities(range(len(markers))), atol=0.03)
    assert filtered(array, Filters(maf=0.05)).snps["snp"].tolist() == markers.tolist()


@pytest.mark.parametrize("codominant", [0, 3])
def test_an_f2_of_dominant_markers_is_an_f2_and_keeps_its_map(tmp_path, codominant):
    markers = written(tmp_path / "c.csv", np.random.default_rng(0), "f2", "right").columns
    hidden = [{"H": "C", "B": "C"}, {"H": "D", "A": "D"}]
    changes = {marker: hidden[k % 2] for k, marker in enumerate(markers[codominant:])}
    study = interlocus.read(rewritten(tmp_path / "c.csv", lambda table: table.replace(changes)))
    assert study.cross == "f2" and "contradict" not in " ".join(study.origin.remarks)
