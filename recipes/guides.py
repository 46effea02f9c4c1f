"""Download the public data of a guide into published/, and write them into data/ in the layout that the guide reads.

It needs the extra `recipes`, and no R. A file that is already in published/ is not downloaded again.
"""

import argparse
import shutil
import sys
import urllib.request
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata
from bed_reader import to_bed

PUBLISHED = Path("published")

# Each is a repository on GitHub, at a fixed release or commit.
BGLR = "cran/BGLR/1.1.4"
SOYNAM = "cran/SoyNAM/1.6.2"
WGAIM = "cran/wgaim/2.0-6"
SNPASSOC = "isglobal-brge/SNPassoc/77eaf9948baa3ff8d5397785576b15a8244c3dfc"
QTLBOOK = "kbroman/qtlbook/d21f8d011547ee5df591b3c5bfe8462b37197be0"
INFERELATOR_ARRAYS = "flatironinstitute/inferelator/24c904c5293c64decae821e3c3d16f5bf052cd98"
INFERELATOR_LINKS = "flatironinstitute/inferelator/1903bda3b45dc76492f38b4c41858c68ea5a8196"


def published(repository: str, path: str) -> Path:
    """Return our copy of a published file, which is downloaded if we have none."""
    copy = PUBLISHED / Path(path).name
    if not copy.exists():
        address = f"https://raw.githubusercontent.com/{repository}/{path}"
        PUBLISHED.mkdir(exist_ok=True)
        try:
            unfinished, _ = urllib.request.urlretrieve(address, copy.with_suffix(".part"))
        except OSError as error:
            sys.exit(f"Could not download {address}: {error}. Save it as {copy}, and repeat this command.")
        Path(unfinished).replace(copy)
    return copy


def r_objects(repository: str, path: str) -> dict[str, Any]:
    """Read the objects of an R data file. A cross of R/qtl becomes a dictionary that has its attributes too."""
    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "cross": lambda parts, attributes: {**parts, **attributes}}
    with warnings.catch_warnings(action="ignore"):  # R's other classes become plain dictionaries, as is wanted.
        return rdata.read_rda(published(repository, path), constructor_dict=constructors)


def output(folder: Path, name: str) -> Path:
    """Return the path of a file to write, in a folder that exists."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, sep="\t", index=False, na_rep="NA")


def mice(folder: Path) -> None:
    """Write the heterogeneous stock mice, with each coat colour as a case-control trait."""
    objects = r_objects(BGLR, "data/mice.RData")
    animals, markers, counts = objects["mice.pheno"], objects["mice.map"], objects["mice.X"].to_pandas()
    ids, coats = animals["SUBJECT.NAME"].astype(str), animals["CoatColour"].astype(str)

    # A marker's name ends in its counted allele, and the column `mbp` holds centimorgans.
    names = markers["snp_id"].str.rsplit("_", n=1, expand=True)
    alleles = markers["alleles"].str.split(";", expand=True)
    properties = {
        "fid": ids,
        "iid": ids,
        "sex": np.where(animals["GENDER"] == "M", 1, 2),
        "pheno": np.where(coats == "black", "2", "1"),
        "chromosome": markers["chr"],
        "sid": names[0],
        "cm_position": markers["mbp"].round(4),
        "bp_position": (markers["mbp"] * 1e6).round().astype(int) + 1,  # PLINK takes a position of 0 as unknown.
        "allele_1": names[1],
        "allele_2": alleles[0].where(alleles[0] != names[1], alleles[1]),
    }
    to_bed(output(folder, "mice/mice.bed"), counts.loc[ids, markers["snp_id"]].to_numpy(float, copy=True), properties)
    statuses = pd.get_dummies(coats, dtype=int) + 1
    write_tsv(pd.DataFrame({"FID": ids, "IID": ids}).join(statuses), output(folder, "mice/coat.pheno"))


def trout(folder: Path) -> None:
    """Write the doubled haploid trout as R/qtl's csv, whose second and third rows hold the map."""
    cross = r_objects(QTLBOOK, "data/trout.RData")["trout"]
    genotypes = {code: 2 * allele for code, allele in enumerate(cross["alleles"], 1)}
    columns = {name: ["", "", *values] for name, values in cross["pheno"].items()}
    for chromosome, markers in cross["geno"].items():
        calls = markers["data"]
        for name, place, codes in zip(calls["dim_1"].values, np.asarray(markers["map"]), calls.values.T, strict=True):
            columns[name] = [chromosome, place, *pd.Series(codes).map(genotypes)]
    pd.DataFrame(columns).to_csv(output(folder, "crosses/trout.csv"), index=False, na_rep="-")


def soy(folder: Path) -> None:
    """Write every second marker of SoyNAM, and the plots' days to maturity."""
    objects = r_objects(SOYNAM, "data/soybase.RData")
    counts, plots = objects["gen.qa"].to_pandas(), objects["data.line.qa"]
    plots = plots[plots["R8"].notna() & plots["strain"].isin(counts.index)]
    counts = counts[counts.index.isin(plots["strain"])].iloc[:, ::2]
    places = counts.columns.str.extract(r"Gm(\d+)_(\d+)").astype(int)  # A name is such as Gm01_3321482_T_C.
    properties = {
        "fid": counts.index,
        "iid": counts.index,
        "pheno": ["-9"] * len(counts),
        "chromosome": places[0],
        "sid": counts.columns,
        "bp_position": places[1],
        "allele_1": ["A"] * len(places),
        "allele_2": ["B"] * len(places),
    }
    to_bed(output(folder, "trials/soy.bed"), counts.to_numpy(float, copy=True), properties)
    plots[["strain", "environ", "family", "R8"]].to_csv(output(folder, "trials/soy_plots.csv.gz"), index=False)


def wheat(folder: Path) -> None:
    """Copy a doubled haploid cross of wheat, and its plots."""
    shutil.copy(published(WGAIM, "inst/extdata/genoRxK.csv"), output(folder, "trials/wheat.csv"))
    shutil.copy(published(WGAIM, "inst/extdata/phenoRxK.csv"), output(folder, "trials/wheat_plots.csv"))


def asthma(folder: Path) -> None:
    """Write a case-control study of asthma, as one table."""
    write_tsv(r_objects(SNPASSOC, "data/asthma.rda")["asthma"], output(folder, "asthma/asthma.tsv"))


def bsubtilis(folder: Path) -> None:
    """Write the regulators and 600 drawn targets. The links of half of those are the prior, and the rest are hidden."""
    expression = pd.read_table(published(INFERELATOR_ARRAYS, "data/bsubtilis/expression.tsv.gz"), index_col=0)
    known = pd.read_table(published(INFERELATOR_LINKS, "data/bsubtilis/gold_standard.tsv.gz"), index_col=0)
    is_linked = known.rename_axis(index="target", columns="regulator").unstack() != 0
    links = is_linked[is_linked].index.to_frame(index=False)
    links = links[links.isin(set(expression.index)).all(axis=1) & (links["regulator"] != links["target"])]
    regulators = links["regulator"].unique().tolist()
    candidates = sorted(set(links["target"]).difference(regulators))
    targets = np.random.default_rng(1).permutation(candidates)[:600].tolist()
    listed, hidden = np.array_split(targets, 2)

    folder = folder / "expression/bsubtilis_curated"
    table = expression.loc[regulators + targets].round(4)
    table.to_csv(output(folder, "expression.tsv.gz"), sep="\t", index_label="gene")
    output(folder, "regulators.txt").write_text("\n".join(regulators) + "\n")
    write_tsv(links[links["target"].isin(listed)].assign(probability=0.9), output(folder, "prior.tsv"))
    write_tsv(links[links["target"].isin(hidden)], output(folder, "gold.tsv"))


RECIPES = {recipe.__name__: recipe for recipe in (mice, trout, soy, wheat, asthma, bsubtilis)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    parser.add_argument("--out", type=Path, default="data", help="the folder to write into")
    options = parser.parse_args()
    for name in options.names:
        RECIPES[name](options.out)
        print(f"Wrote the data of {name} under {options.out}.")


if __name__ == "__main__":
    main()
