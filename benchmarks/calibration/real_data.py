"""Public data with known answers. Each check says whether it holds, and what was found."""

import functools
from collections.abc import Callable
from typing import Any

import pandas as pd

import interlocus
from calibration.public_data import DATA, present

Check = Callable[[int], tuple[bool, str]]  # of a number of threads: whether it holds, and what was found
Place = tuple[str, float]

MAT, GPA1 = ("3", 0.20e6), ("8", 0.11e6)
AGOUTI, BROWN = ("2", 82.8e6), ("4", 49.1e6)
AOP, MAM = ("4", 5e6), ("5", 35e6)
YEAST_PAIRS, YEAST_PAIRS_AT_FDR, YEAST_LISTED = 82, 100, 0.9


def _interactions(folder: str, genotypes: str, pheno: str, threads: int, **options: Any) -> pd.DataFrame:
    """By each trait's own verdicts, which are not corrected across traits."""
    paths = [present(DATA / folder / name) for name in (f"{genotypes}.bed", pheno)]
    result = interlocus.run(paths[0], pheno=paths[1], threads=threads, **options)
    return pd.concat(part.sets for part in result.parts.values() or [result]).query("verdict == 'interaction'")


def _counted(found: pd.DataFrame) -> str:
    return f"{len(found)} interaction{'s' * (len(found) != 1)}"


def _has_pair(found: pd.DataFrame, first: Place, second: Place, within: float) -> bool:
    def is_near(side: int, place: Place) -> pd.Series:
        return (found[f"chr{side}"] == place[0]) & ((found[f"pos{side}"] - place[1]).abs() < within)

    return bool((is_near(1, first) & is_near(2, second)).any())


def mat_by_gpa1(gene: str, threads: int) -> tuple[bool, str]:
    found = _interactions("yeast_eqtl", "cross", "expression.tsv.gz", threads, pheno_name=gene)
    return _has_pair(found, MAT, GPA1, within=50e3), _counted(found)


def mat_alone(threads: int) -> tuple[bool, str]:
    found = _interactions("yeast_eqtl", "cross", "expression.tsv.gz", threads, pheno_name="MATALPHA1")
    return found.empty, _counted(found)


def chocolate(threads: int) -> tuple[bool, str]:
    found = _interactions("mice", "mice", "coat.pheno", threads, pheno_name="chocolate")
    return len(found) == 1 and _has_pair(found, AGOUTI, BROWN, within=1e6), _counted(found)


def _coat(coat: str, threads: int) -> pd.DataFrame:
    """The chromosomes of the three loci of coat colour, and enough others to show the relatives."""
    path, pheno = (present(DATA / "mice" / name) for name in ("mice.bed", "coat.pheno"))
    sets = interlocus.run(path, pheno=pheno, pheno_name=coat, chr="2,4,7,10-13", threads=threads).sets
    return sets.query("verdict not in ('suspect', 'none')")


def black(threads: int) -> tuple[bool, str]:
    """Both genes are needed, but the odds multiply."""
    first = _coat("black", threads)[:1]
    verdict, flags = first[["verdict", "flags"]].iloc[0]
    holds = _has_pair(first, AGOUTI, BROWN, within=1e6) and verdict == "joint" and "synergy" in flags
    return holds, f"`{verdict}`, flagged {flags.replace(',', ', ')}"


def albino(threads: int) -> tuple[bool, str]:
    found = _coat("albino", threads)[["snp1", "verdict"]].to_numpy().tolist()
    return found == [["rs6180537", "main-effect"]], "; ".join(f"{snp}: `{verdict}`" for snp, verdict in found)


def aop_by_mam(threads: int) -> tuple[bool, str]:
    found = _interactions("arabidopsis", "lines", "metabolites.pheno", threads, pheno_name="X3.Butenyl")
    return _has_pair(found, AOP, MAM, within=10e6), _counted(found)


def chromosome_pairs(table: pd.DataFrame) -> list[tuple[str, int, int]]:
    return [(row.trait, *sorted([int(row.chr1), int(row.chr2)])) for row in table.itertuples()]


def _yeast_pairs(threads: int, **options: Any) -> pd.DataFrame:
    """Return the pairs that interact on any scale by each trait's own verdicts, and mark those that the paper has.

    No sets are grown, since each would take the rows of the pairs that are counted here.
    """
    folder = DATA / "yeast_cross"
    genotypes, traits = present(folder / "cross.bed"), folder / "growth.pheno"
    result = interlocus.run(genotypes, pheno=traits, all_pheno=True, max_order=2, threads=threads, **options)
    sets = pd.concat(part.sets.assign(trait=part.record["qc"]["trait"]) for part in result.parts.values())
    pairs = sets.query("verdict in ('interaction', 'scale-dependent')")
    published = set(chromosome_pairs(pd.read_csv(folder / "published_pairs.tsv", sep="\t")))
    return pairs.assign(is_published=[pair in published for pair in chromosome_pairs(pairs)])


def _described(pairs: pd.DataFrame) -> str:
    dependent = (pairs["verdict"] == "scale-dependent").sum()
    return (
        f"{len(pairs) - dependent} interactions and {dependent} scale-dependent, {pairs['is_published'].sum()} of them "
        "on chromosomes that the paper pairs"
    )


def yeast_cross(threads: int) -> tuple[bool, str]:
    pairs = _yeast_pairs(threads)
    return len(pairs) >= YEAST_PAIRS and pairs["is_published"].mean() >= YEAST_LISTED, _described(pairs)


def yeast_cross_at_fdr(threads: int) -> tuple[bool, str]:
    pairs = _yeast_pairs(threads, fdr=0.05)
    return len(pairs) >= YEAST_PAIRS_AT_FDR, _described(pairs)


CHECKS: dict[str, tuple[str, Check]] = {
    "real_data/LIF1": ("MAT x GPA1", functools.partial(mat_by_gpa1, "LIF1")),
    "real_data/SAG1": ("MAT x GPA1", functools.partial(mat_by_gpa1, "SAG1")),
    "real_data/MATALPHA1": ("no interaction", mat_alone),
    "real_data/chocolate": ("agouti x brown, and no other", chocolate),
    "real_data/black": ("agouti and brown, with synergy", black),
    "real_data/albino": ("one locus, and nothing else", albino),
    "real_data/arabidopsis": ("AOP x MAM", aop_by_mam),
    "real_data/yeast_cross": (f"{YEAST_PAIRS} of both verdicts, {YEAST_LISTED:.0%} of them paired", yeast_cross),
    "real_data/yeast_cross/fdr": (f"{YEAST_PAIRS_AT_FDR} of both verdicts", yeast_cross_at_fdr),
}
