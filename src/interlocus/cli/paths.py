"""The files that a command line will read and may write, so that a clash is told before any work."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from interlocus.results.folder import trait_folders
from interlocus.settings.option import Settings, listed, paths_in

_GENOTYPES = ("data", "background")  # each may be a pattern, or a PLINK prefix
_RESULT_FOLDERS = ("shards", "scan", "null")
_OF_AN_OVERVIEW = (
    "sets.tsv",
    "samples.tsv",
    "traits.tsv",
    "loci.tsv",
    "locus_pairs.tsv",
    "hubs.tsv",
    "traits.npz",
    "report.html",
    "figures/loci.svg",
    "figures/pairs.svg",
)


def input_paths(settings: type[Settings], given: Mapping[str, Any]) -> Iterator[Path]:
    from interlocus.io.genotypes.formats import genotype_files

    options = settings.declared()
    for name, value in given.items():
        if name in options and not options[name].is_input:  # what is no option is an argument, and so an input
            continue
        for path in paths_in(value):
            if name in _GENOTYPES:
                yield from genotype_files(path)
            elif name in _RESULT_FOLDERS or not path.is_dir():  # `--model pure` does not read a folder of that name
                yield path


def output_names(writes: Sequence[str], given: Mapping[str, Any]) -> list[str]:
    """Of all that the command can write, the names that these options leave possible."""
    absent = {
        "scan.npz": "shard" in given and given["shard"] is None,
        "samples.tsv": "background" in given and not given["background"],
        "interval_genes.tsv": given.get("genes") is None,
        "classifiers.tsv": not given.get("evaluate"),
        "figures/classifiers.svg": not given.get("evaluate"),
        "study.txt": given.get("format") == "bed",
        **dict.fromkeys(("study.bed", "study.bim", "study.fam"), given.get("format") == "txt"),
    }
    names = [name for name in writes if not absent.get(name)]
    traits = listed(given.get("pheno_name"))
    if "sets.tsv" not in names or not (given.get("all_pheno") or traits[1:]):
        return names
    folders = ["*"] if given.get("all_pheno") else trait_folders(traits)
    return [*_OF_AN_OVERVIEW, *(f"{folder}/{name}" for folder in folders for name in (*names, "run.json"))]
