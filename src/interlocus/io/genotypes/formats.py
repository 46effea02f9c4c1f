"""This module chooses the reader that a path needs, and joins several files, such as one a chromosome."""

import collections
import dataclasses
import glob
import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from interlocus.data.chromosomes import chromosome_names
from interlocus.data.file_genotypes import FileGenotypes, Joined
from interlocus.data.qc.sexes import PLOIDY
from interlocus.data.snps import IDENTITY, with_clear_names
from interlocus.errors import InputError
from interlocus.execution.memory import memory_cap
from interlocus.io.genotypes.bgen import read_bgen
from interlocus.io.genotypes.contents import HAS_HAPLOID_CALLS, GenotypeFile, voted_ploidy
from interlocus.io.genotypes.maps import unit_of, with_map
from interlocus.io.genotypes.pgen import read_pgen
from interlocus.io.genotypes.plink import read_bed, read_ped, read_tped
from interlocus.io.genotypes.qtl2 import is_qtl2, read_qtl2
from interlocus.io.genotypes.spellings import Asked
from interlocus.io.genotypes.table import read_table
from interlocus.io.genotypes.vcf import is_vcf, read_vcf
from interlocus.io.text.columns import Column
from interlocus.io.text.files import existing
from interlocus.settings.option import listed, paths_in
from interlocus.settings.study import Reading

Paths = str | Path | Sequence[str | Path]
_PGEN = (".pgen", ".pvar", ".psam")
_BGEN = (".bgen",)
_BED = (".bed", ".bim", ".fam")
_PED = (".ped", ".map")
_TPED = (".tped", ".tfam")
_FILE_SETS = _BED, _PGEN, _PED, _TPED, _BGEN
_READERS: dict[tuple[str, ...], Callable[..., GenotypeFile]] = {_BED: read_bed, _PED: read_ped, _TPED: read_tped}
_PACKINGS = ("", ".gz", ".zst")
_STAND_INS = {".pvar": ".bim", ".psam": ".fam"}  # as `plink2 --make-bpgen` writes them


def _member(prefix: str, suffix: str) -> Path:
    names = [prefix + each + packing for each in (suffix, _STAND_INS.get(suffix, suffix)) for packing in _PACKINGS]
    return next(filter(Path.exists, map(Path, names)), Path(prefix + suffix))


def genotype_files(pattern: str | Path) -> list[Path]:
    """List the files that would be read for a name, a PLINK prefix or a pattern."""
    return [file for path in _matching(pattern) for file in _file_set(path)[1]]


def _file_set(path: Path) -> tuple[tuple[str, ...], tuple[Path, ...]]:
    """The suffixes and files of the PLINK set that a file or a prefix names; else none, and the file itself."""
    prefix, suffix = os.path.splitext(str(path).removesuffix(".gz").removesuffix(".zst"))  # noqa: PTH122
    named = [suffixes for suffixes in _FILE_SETS if suffix in (*suffixes, *map(_STAND_INS.get, suffixes))]
    if not named:
        prefix = str(path)
    candidates = named or ([] if path.is_file() else list(_FILE_SETS))
    present = [suffixes for suffixes in candidates if _member(prefix, suffixes[0]).exists()]
    for suffixes in present or named:
        sample = [file for file in [_member(prefix, ".sample")] if suffixes == _BGEN and file.exists()]
        return suffixes, (*(_member(prefix, suffix) for suffix in suffixes), *sample)
    return (), (path,)


def _read_one(
    suffixes: tuple[str, ...], files: tuple[Path, ...], asked: Asked, reading: Reading, memory: int
) -> GenotypeFile:
    path, *others = files
    threshold = reading.hard_call_threshold
    if not suffixes and is_qtl2(path):
        return read_qtl2(path, asked, memory)
    if not suffixes and not is_vcf(path):
        return read_table(path, asked, memory)
    if asked.genotypes or asked.missing is not None:
        option = "--genotype-codes" if asked.genotypes else "--missing-genotype"
        raise InputError(f"{option} is for tables, and {path} is in a format with codes of its own.")
    if suffixes == _BGEN:
        sample = existing(reading.sample) if reading.sample else next(iter(others), None)
        return read_bgen(path, sample, memory, threshold)
    if suffixes == _PGEN:
        return read_pgen(path, others[0], others[1], memory, threshold)
    return _READERS[suffixes](*files, memory) if suffixes else read_vcf(path, memory, threshold)


def _matching(pattern: str | Path) -> list[Path]:
    """A pattern that the shell left alone gives its files with chr2 before chr10."""
    found = [] if Path(pattern).exists() else glob.glob(str(pattern))  # noqa: PTH207 - the pattern may be absolute
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))
    return list(map(Path, found or [str(pattern)]))


def _ids(part: GenotypeFile) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(part.samples[["fid", "iid"]])


def _common_samples(parts: list[GenotypeFile]) -> pd.MultiIndex:
    """Those that every file has, in the order of the first."""
    common = _ids(parts[0])
    for part in parts[1:]:
        common = common[common.isin(_ids(part))]
        if common.empty:
            raise InputError(
                f"{parts[0].files[0]} and {part.files[0]} must hold the same samples, but have none in common. Files "
                "are joined by SNP, as with one a chromosome. Merge files of different samples first, as `bcftools "
                "merge` does."
            )
    return common


def _partial_samples(parts: list[GenotypeFile], common: pd.MultiIndex) -> pd.DataFrame | None:
    """The `fid` and `iid` of each sample that is not in every file, and the first `file` that lacks it."""
    odd = pd.concat([part.samples.loc[~_ids(part).isin(common), ["fid", "iid"]] for part in parts]).drop_duplicates()
    if odd.empty:
        return None
    is_held = np.array([pd.MultiIndex.from_frame(odd).isin(_ids(part)) for part in parts])
    return odd.assign(file=[str(parts[k].files[0]) for k in is_held.argmin(0)]).reset_index(drop=True)


def _with_samples(part: GenotypeFile, wanted: pd.MultiIndex) -> GenotypeFile:
    """The file's contents for these samples, in this order."""
    if _ids(part).equals(wanted):
        return part
    order = _ids(part).get_indexer(wanted)

    def taken(column: Column) -> Column:
        cells, lines = [column.cells[k] for k in order], [column.lines[k] for k in order]
        return dataclasses.replace(column, cells=cells, lines=lines)

    return dataclasses.replace(
        part,
        genotypes=part.genotypes.with_sample_order(order),
        samples=part.samples.iloc[order].reset_index(drop=True),
        status=part.status and taken(part.status),
        other_columns=list(map(taken, part.other_columns)),
        covariate_columns=list(map(taken, part.covariate_columns)),
        dosages=[(source, count, order) for source, count, _ in part.dosages],
        ploidy_votes=np.broadcast_to(part.ploidy_votes, (2, len(part.samples)))[:, order],
    )


def _require_same_status(first: GenotypeFile, part: GenotypeFile) -> None:
    if first.status and part.status and first.status.cells != part.status.cells:
        raise InputError(f"{first.status.path} and {part.status.path} give the samples different statuses or values.")


def _with_ploidy(genotypes: GenotypeFile) -> GenotypeFile:
    """With the names of the SNPs that have haploid calls, and each sample's ploidy if some are haploid."""
    if HAS_HAPLOID_CALLS in genotypes.snps:
        is_haploid = genotypes.snps[HAS_HAPLOID_CALLS].eq(True)  # The SNPs of another file may have no value.
        names = tuple(genotypes.snps["snp"][is_haploid])
        snps = genotypes.snps.drop(columns=HAS_HAPLOID_CALLS)
        genotypes = dataclasses.replace(genotypes, snps=snps, haploid_snps=names)
    votes = np.asarray(genotypes.ploidy_votes)
    if not (votes > 0).any():
        return genotypes
    return dataclasses.replace(genotypes, samples=genotypes.samples.assign(**{PLOIDY: voted_ploidy(votes)}))


def _require_new_snps(parts: list[GenotypeFile]) -> None:
    snps = pd.concat([part.snps[IDENTITY].drop_duplicates() for part in parts], keys=range(len(parts)))
    snps["chr"] = chromosome_names(snps["chr"])
    known = snps[~snps["snp"].isin([".", ""]) | (snps["pos"] > 0)]
    for (part, _), snp in known[known.duplicated()][:1].iterrows():
        name = f"at {snp['chr']}:{snp['pos']}" if snp["snp"] in (".", "") else snp["snp"]
        raise InputError(f"{parts[part].files[0]}: the SNP {name} is in an earlier file too. Each must add new SNPs.")


def _joined(parts: list[GenotypeFile], memory: int) -> GenotypeFile:
    """The SNPs of all the files, for the samples that they have in common."""
    common = _common_samples(parts)
    partial = _partial_samples(parts, common)
    parts = [_with_samples(part, common) for part in parts]
    for part in parts[1:]:
        _require_same_status(parts[0], part)
    _require_new_snps(parts)
    dosages = [part.dosages[0] if part.dosages else (None, len(part.snps), None) for part in parts]
    remarks = list(dict.fromkeys(remark for part in parts for remark in part.remarks))
    if partial is not None:
        remarks.append(f"{len(partial):,} samples are not in every genotype file, and were not read.")
    return dataclasses.replace(
        parts[0],
        genotypes=FileGenotypes(Joined([part.genotypes for part in parts]), memory),
        snps=pd.concat([part.snps for part in parts], ignore_index=True),
        files=list(dict.fromkeys(file for part in parts for file in part.files)),
        unused_columns=list(dict.fromkeys(name for part in parts for name in part.unused_columns)),
        skipped_snps=dict(sum((collections.Counter(part.skipped_snps) for part in parts), collections.Counter())),
        remarks=remarks,
        autosomes=max((part.autosomes for part in parts if part.autosomes), default=None),
        dosages=dosages if any(part.dosages for part in parts) else [],
        ploidy_votes=sum(part.ploidy_votes for part in parts),
        partial_samples=partial,
        cross=parts[0].cross and parts[0].cross._replace(partial=None),
    )


def read_genotypes(paths: Paths, named: Sequence[str], known_ids: Collection[str], reading: Reading) -> GenotypeFile:
    """Read and join the genotype files. Those that can be read a block at a time keep their calls.

    The `named` columns of a table are no SNPs.
    """
    codes, memory = listed(reading.genotype_codes), memory_cap(reading.memory)
    if codes and (len(codes) not in (3, 5) or len(set(codes)) < len(codes)):
        raise InputError(
            f"--genotype-codes needs three different codes, for 0, 1 and 2 copies, as in A,H,B. Got {','.join(codes)}."
        )
    missing = None if reading.missing_genotype is None else str(reading.missing_genotype)
    asked = Asked(codes, missing, named, reading.id_column, known_ids, reading.has_records and reading.pheno is None)
    sets = dict.fromkeys(_file_set(path) for pattern in paths_in(paths) for path in _matching(pattern))
    map_path = None if reading.map is None else existing(reading.map)
    for file in (file for _, files in sets for file in files):
        existing(file)
    reading.refuse_unused(all(suffixes != _BGEN for suffixes, _ in sets), "any format but BGEN", "sample")
    parts = [_read_one(suffixes, files, asked, reading, memory // len(sets)) for suffixes, files in sets]
    if not parts:
        raise InputError("No genotype file was given.")
    genotypes = parts[0] if len(parts) == 1 else _joined(parts, memory)
    if not len(genotypes.snps):
        skipped = ", ".join(f"{count:,} {reason}" for reason, count in genotypes.skipped_snps.items())
        refusal = f"{genotypes.files[0]} holds no SNPs that can be used."
        raise InputError(f"{refusal} Skipped: {skipped}." if skipped else refusal)
    reading.refuse_unused(not genotypes.dosages, f"{genotypes.files[0]}, which holds no dosages", "hard_call_threshold")
    if map_path is not None:
        genotypes = with_map(genotypes, map_path)
    genotypes = dataclasses.replace(genotypes, snps=with_clear_names(genotypes.snps), map_unit=unit_of(genotypes))
    return _with_ploidy(genotypes)
