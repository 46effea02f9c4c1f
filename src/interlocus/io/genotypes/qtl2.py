"""This module reads R/qtl2's data sets: a control file in YAML or JSON and its tables, perhaps in a zip archive.

They are read as R/qtl2's `read_cross2` reads them. Where it warns, there is a remark, or a refusal if the result
would be wrong.
"""

import dataclasses
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from interlocus.data.crosses import designs
from interlocus.data.crosses.hmm import NOT_FIRST, NOT_LAST
from interlocus.data.crosses.studies import CrossFile
from interlocus.data.snps import CENTIMORGANS, MEGABASES, snps_as_written
from interlocus.data.study import FEMALE, MALE, UNKNOWN_SEX
from interlocus.errors import InputError, some_of
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.cross import cross_file
from interlocus.io.genotypes.maps import MILLION, are_bases
from interlocus.io.genotypes.spellings import Asked
from interlocus.io.samples.identities import named_samples
from interlocus.io.text.columns import Column
from interlocus.io.text.files import existing, text_lines
from interlocus.io.text.rows import ANY_SEPARATOR, is_missing, number, read_text
from interlocus.kernels.genotypes.planes import MISSING

_CONTROL_FILES = (".yaml", ".yml", ".json")
_TABLES = ("geno", "gmap", "pmap", "pheno", "covar", "phenocovar", "founder_geno")
_KEYS = {
    *_TABLES,
    *(f"{table}_transposed" for table in _TABLES),
    *("crosstype", "genotypes", "alleles", "x_chr", "sex", "cross_info"),
    *("sep", "na.strings", "comment.char", "description", "comments"),
}
_NULLS: tuple[Any, ...] = ("", "~", "null", "Null", "NULL", [], {})  # R reads these as if the key were absent.

_DESIGNS = {name: name for name in designs.NAMES} | {"haploid": designs.HAPLOIDS, "f2pk": designs.F2}
_ADVANCED_INTERCROSSES = ("ail", "ailpk")
_OF_MORE_FOUNDERS = ("do", "dopk", "dof1", "hs", "hspk", "hsf1", "ail3", "ail3pk", "dh6", "magic19")
_OF_N_FOUNDERS = ("riself", "risib", "genril", "genail")  # These are followed by their number, as in risib8.

_USUAL_CODES = {"A": 1, "H": 2, "B": 3, "D": 4, "C": 5}
_CALLS: dict[float | None, int] = {1: 0, 2: 1, 3: 2, 4: NOT_LAST, 5: NOT_FIRST}
_CALLS_OF_INBREDS: dict[float | None, int] = {1: 0, 2: 2}
# Inbred lines keep some heterozygotes, which R/qtl2 has no code for. A whole genotype has a quarter of the calls.
_MOST_UNREAD = 0.15
_LONGEST_CHROMOSOME = 10_000  # in megabases, which is more than any species that is crossed has


def _control_files(path: Path) -> list[str]:
    """List the control files of an archive. As in R/qtl2, JSON counts only where there is no YAML."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(_CONTROL_FILES) and "__MACOSX" not in name]
    return [name for name in names if not name.endswith(".json")] or names


def is_qtl2(path: Path) -> bool:
    """Say whether the path is a control file, or an archive that holds one."""
    return path.suffix in _CONTROL_FILES or (
        path.suffix == ".zip" and zipfile.is_zipfile(path) and bool(_control_files(path))
    )


class _DataSet:
    """This reads a control file and its tables. Values stay text, so that a genotype named N is not `false`."""

    def __init__(self, control: Path, name: Path) -> None:
        self.name = name
        self.files = [control]
        self.remarks: list[str] = []
        self.design_columns: set[str] = set()
        try:
            entries = yaml.load("\n".join(text_lines(control)).expandtabs(), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{name} is not valid YAML or JSON: {' '.join(str(error).split())}") from None
        entries = entries if isinstance(entries, dict) else {}
        self.control: dict[str, Any] = {key: value for key, value in entries.items() if value not in _NULLS}
        for key in ("crosstype", "geno"):
            if key not in self.control:
                raise InputError(f"{name} is no control file of R/qtl2: it has no `{key}`.")
        if unknown := [key for key in self.control if key not in _KEYS]:
            self.remarks.append(f"{name.name} has keys that R/qtl2 does not use: {some_of(unknown)}.")

    def fault(self, cause: str) -> InputError:
        """Make an error that names the data set."""
        return InputError(f"{self.name}: {cause}")

    def listed(self, key: str, default: Any = ()) -> list[str]:
        """Return an entry that may be one word or several."""
        entry = self.control.get(key, default)
        words = [entry] if isinstance(entry, str) else entry
        if isinstance(words, dict) or not all(isinstance(word, str) for word in words):
            raise self.fault(f"`{key}` must be a word or a list of words.")
        return list(words)

    def mapping(self, key: str, default: dict[str, Any]) -> dict[str, str]:
        """Return an entry that gives each of some names a value."""
        entry = self.control.get(key, default)
        if not isinstance(entry, dict):
            raise self.fault(f"`{key}` must give a value to each name, as in {{A: 1, B: 2}}.")
        return {name: str(value[0] if isinstance(value, list) and value else value) for name, value in entry.items()}

    def read(self, name: str, *, is_transposed: bool = False) -> pd.DataFrame:
        """Read one file, indexed by its first column. Missing values become empty cells."""
        self.files.append(existing(self.files[0].parent / name))
        comments = tuple(self.listed("comment.char", "#"))
        separators = next((mark for mark in self.listed("sep") if len(mark) == 1), ANY_SEPARATOR)
        text = read_text(self.files[-1], titled=False, comments=comments, separators=separators)
        header = text.header()
        table = pd.DataFrame([row.cells for row in text.even_rows(len(header))], dtype=object).set_index(0)
        table = table.set_axis(header[1:], axis=1)
        if is_transposed:
            table = table.T
        if table.index.has_duplicates:
            raise self.fault(f"{name} lists {some_of(table.index[table.index.duplicated()])} twice.")
        return table.mask(table.isin(self.listed("na.strings", ("-", "NA"))), "")

    def table(self, key: str, axis: int = 1) -> pd.DataFrame:
        """Read the files of one key, and join them side by side or, with `axis` 0, one below the other."""
        is_transposed = any(word.lower() in ("true", "yes") for word in self.listed(f"{key}_transposed"))
        tables = [self.read(name, is_transposed=is_transposed) for name in self.listed(key)]
        return pd.concat(tables, axis=axis).fillna("") if tables else pd.DataFrame()

    def matched(self, table: pd.DataFrame, files: str, samples: pd.Index) -> pd.DataFrame:
        """Put a table's rows in the order of the genotyped samples, and account for those that match none."""
        strangers = table.index.difference(samples, sort=False)
        if 2 * (len(table) - len(strangers)) < min(len(table), len(samples)):
            absent = samples.difference(table.index, sort=False)
            raise self.fault(
                f"the IDs do not match. {len(strangers):,} IDs of {files} match no genotyped sample, such as "
                f"{some_of(strangers, 3)}. The genotypes have {some_of(absent, 3)}."
            )
        if len(strangers):
            self.remarks.append(f"{len(strangers):,} IDs of {files} match no genotyped sample.")
        return table.reindex(samples).fillna("")

    def by_sample(self, key: str, samples: pd.Index) -> pd.DataFrame:
        """Read the phenotypes or the covariates, with a row for each genotyped sample."""
        return self.matched(self.table(key), some_of(self.listed(key)), samples)

    def decoded(self, key: str, covariates: pd.DataFrame) -> pd.Series:
        """Return each sample's sex or direction, from a covariate or a file of its own, through any codes."""
        entry = self.control.get(key)
        codes = {"file": entry} if isinstance(entry, str) else self.mapping(key, {})
        if "file" in codes:
            values = self.matched(self.read(codes["file"]), codes["file"], covariates.index).iloc[:, 0]
        elif "covar" not in codes:
            values = pd.Series("", covariates.index)
        elif list(covariates.columns).count(codes["covar"]) == 1:
            values = covariates[codes["covar"]]
            self.design_columns.add(codes["covar"])
        else:
            raise self.fault(f"`{key}` names the covariate {codes['covar']}, which is not in `covar`, or is twice.")
        return values.map(lambda value: "" if is_missing(value) else codes.get(value, value))


def _design(data: _DataSet) -> str | None:
    """Return the design of a cross of two parents, or None for a population that was bred further."""
    kind = " ".join(data.listed("crosstype"))
    if kind in _DESIGNS:
        return _DESIGNS[kind]
    if kind in _ADVANCED_INTERCROSSES:
        data.remarks.append("The marker calls of an advanced intercross are analysed as a population.")
    elif kind in _OF_MORE_FOUNDERS or kind.rstrip("0123456789") in _OF_N_FOUNDERS:
        data.remarks.append(
            f"A cross of the type {kind} has more than two founders. Its marker calls are analysed as a population, "
            "and the founders' haplotypes are not traced."
        )
    else:
        raise data.fault(f"R/qtl2 has no `crosstype` {kind}. Those of two parents are {', '.join(_DESIGNS)} and ail.")
    return None


def _each_marker_once(data: _DataSet, geno: pd.DataFrame) -> pd.DataFrame:
    """Keep only the first column of each marker, as R/qtl2 does, and count the calls that are lost with the others."""
    is_repeat = geno.columns.duplicated()
    if not is_repeat.any():
        return geno
    first, repeats = geno.loc[:, ~is_repeat], geno.loc[:, is_repeat]
    calls = repeats.to_numpy()
    lost = ((calls != "") & (calls != first[repeats.columns].to_numpy())).sum()
    names = repeats.columns.unique()
    data.remarks.append(
        f"{len(names):,} markers are repeated in `geno`: {some_of(names, 3)}. As in R/qtl2, the first column of each "
        f"is used. The later ones differ from it in {lost:,} calls."
    )
    return first


def _calls(data: _DataSet, geno: pd.DataFrame, design: str | None) -> tuple[np.ndarray, list[str], int]:
    """Return the calls [marker, sample], the names of 0, 1 and 2 copies, and how many calls have no allowed code."""
    allowed = _CALLS_OF_INBREDS if design in designs.INBRED_DESIGNS else _CALLS
    codes = data.mapping("genotypes", _USUAL_CODES)
    call_of = {spelling: allowed[number(code)] for spelling, code in codes.items() if number(code) in allowed}
    cells, spellings = pd.factorize(geno.to_numpy().T.ravel())
    counts = pd.Series(np.bincount(cells), spellings).drop("", errors="ignore")
    unread = counts[~counts.index.isin(call_of)]
    if len(unread):
        spelling = unread.idxmax()
        kind = data.control["crosstype"]
        if spelling in codes:
            cause = f"have the code {codes[spelling]} ({spelling}), which {kind} does not allow"
        else:
            cause = f"are {spelling}, which is not among its `genotypes` or its `na.strings`"
        if unread.sum() > _MOST_UNREAD * counts.sum():
            usual = (
                "1 and 2 for the homozygotes" if design in designs.INBRED_DESIGNS else "1, 2 and 3 for AA, AB and BB"
            )
            raise data.fault(f"{unread.max():,} calls {cause}. The codes under `genotypes` must be {usual}.")
        data.remarks.append(
            f"As in R/qtl2, {unread.sum():,} calls count as missing. Of them, {unread.max():,} {cause}."
        )
    calls = np.array([call_of.get(spelling, MISSING) for spelling in spellings], np.uint8)[cells]
    names = [next((spelling for spelling, call in call_of.items() if call == copies), "-") for copies in range(3)]
    return calls.reshape(geno.shape[::-1]), names, int(unread.sum())


def _map(data: _DataSet, key: str, markers: pd.Index) -> pd.DataFrame:
    """Return each marker's `chr` and `pos` in the genetic or the physical map. They are NaN where it has none."""
    table = data.table(key, axis=0)
    files = some_of(data.listed(key))
    if table.shape[1] < 2:
        raise data.fault(f"{files} must give each marker's name, chromosome and position.")
    if table.index.has_duplicates:
        raise data.fault(f"{files} list {some_of(table.index[table.index.duplicated()])} twice.")
    absent = markers[~markers.isin(table.index)]
    if len(absent) == len(markers):
        raise data.fault(
            f"{files} names none of the markers, which are {some_of(markers, 3)}. It has {some_of(table.index, 3)}."
        )
    if len(absent):
        data.remarks.append(
            f"{files} has no row for {len(absent):,} of {len(markers):,} markers: {some_of(absent, 3)}."
        )
    chromosomes, cells = table.iloc[:, 0], table.iloc[:, 1]
    positions = cells.map(number).astype(float)
    unreadable = cells[~np.isfinite(positions) & ~cells.map(is_missing)]
    if len(unreadable):
        raise data.fault(f"in {files}, the position of {unreadable.index[0]} is {unreadable.iloc[0]}, not a number.")
    return pd.DataFrame({"chr": chromosomes, "pos": positions}).reindex(markers)


def _bases(data: _DataSet, positions: pd.Series) -> pd.Series:
    """Turn a physical map into bases. R/qtl2 asks for megabases, but never uses the unit."""
    if are_bases(positions.dropna()):
        data.remarks.append("The positions of the `pmap` are taken for bases, as they are too large for megabases.")
        return positions
    if positions.max() > _LONGEST_CHROMOSOME:
        raise data.fault(f"a `pmap` is in megabases, but this one reaches {positions.max():,.0f}.")
    return positions * MILLION


def _snps(data: _DataSet, markers: pd.Index, design: str | None) -> tuple[pd.DataFrame, str]:
    """Return the table of the markers, and the unit of their positions."""
    maps = {key: _map(data, key, markers) for key in ("gmap", "pmap") if key in data.control}
    if not maps:
        raise InputError(f"{data.name} needs a `gmap` or a `pmap`, with each marker's chromosome and position.")
    chromosomes = next(iter(maps.values()))["chr"]
    if "pmap" in maps:
        physical = maps["pmap"]
        chromosomes = chromosomes.where(chromosomes.notna(), physical["chr"])
        elsewhere = physical["chr"].notna() & (physical["chr"] != chromosomes)
        if elsewhere.any():
            data.remarks.append(
                f"The two maps put {elsewhere.sum():,} markers on different chromosomes, so those have only their "
                f"place in the `gmap`: {some_of(markers[elsewhere], 3)}."
            )
        positions = _bases(data, physical["pos"].mask(elsewhere))
    else:
        positions = maps["gmap"]["pos"] * MILLION
    x_names = data.listed("x_chr")
    if absent := [name for name in x_names if not (chromosomes == name).any()]:
        data.remarks.append(f"`x_chr` names {some_of(absent)}, but no marker lies there.")
    chromosomes = chromosomes.fillna("").mask(chromosomes.isin(x_names), "X")
    # Beyond two parents, `alleles` names the founders, and says nothing of a marker's two alleles.
    alleles = data.listed("alleles") if design else []
    first, second = alleles[:2] if len(set(alleles[:2])) == 2 else ("", "")
    snps = snps_as_written(markers, chromosomes, positions.round().clip(1).fillna(0), second, first)
    if "gmap" in maps:
        snps["cm"] = maps["gmap"]["pos"].to_numpy()
    return snps, MEGABASES if "pmap" in maps else CENTIMORGANS


def _sexes(data: _DataSet, covariates: pd.DataFrame) -> list[int]:
    """Return each sample's sex. R/qtl2 goes by the first letter of a word, and takes 0 for a female."""
    values = data.decoded("sex", covariates)
    numbers: dict[float | None, int] = {0: FEMALE, 1: MALE}
    if (values.map(number) == FEMALE).any():
        numbers = {0: UNKNOWN_SEX, 1: MALE, 2: FEMALE}  # Only PLINK's coding has a 2.
    initials = {"f": FEMALE, "m": MALE, "u": UNKNOWN_SEX, "": UNKNOWN_SEX}
    sexes = values.map(lambda value: numbers.get(number(value), initials.get(value[:1].lower())))
    if sexes.isna().any():
        raise data.fault(f"the sex {values[sexes.isna()].iloc[0]} is not among the codes under `sex`.")
    return sexes.astype(int).tolist()


def _directions(data: _DataSet, covariates: pd.DataFrame) -> list[int]:
    """Return the direction of the cross for each sample, as 0 or 1."""
    values = data.decoded("cross_info", covariates)
    unknown = values[(values != "") & ~values.map(number).isin([0, 1])]
    if len(unknown):
        raise data.fault(f"the direction {unknown.iloc[0]} is not among the codes under `cross_info`, nor 0 or 1.")
    return [int(number(value) == 1) for value in values]


def _read(data: _DataSet, memory: int) -> GenotypeFile:
    design = _design(data)
    geno = _each_marker_once(data, data.table("geno"))
    calls, names, unread = _calls(data, geno, design)
    snps, unit = _snps(data, geno.columns, design)
    table = cross_file(data.name, calls, snps, names, memory)

    traits, covariates = data.by_sample("pheno", geno.index), data.by_sample("covar", geno.index)
    lines = list(range(2, len(geno) + 2))
    ids = Column(data.name, "id", list(geno.index), lines)
    table.samples = named_samples(ids, ids, _sexes(data, covariates))
    if "cross_info" in data.control and design in (designs.F2, designs.SIB_MATED):
        table.samples["direction"] = _directions(data, covariates)
    table.other_columns = [Column(data.name, str(name), list(cells), lines) for name, cells in traits.items()]
    table.covariate_columns = [Column(data.name, str(name), list(cells), lines) for name, cells in covariates.items()]

    assert table.cross
    table.cross = CrossFile(design, table.cross.partial) if design else None
    table.status = table.other_columns[0] if len(table.other_columns) == 1 else None
    table.map_unit, table.files, table.design_columns = unit, data.files, data.design_columns
    table.remarks += data.remarks
    if unread:
        table.changed_calls = {"set to missing, as the control file gives them no genotype": unread}
    return table


def read_qtl2(path: Path, asked: Asked, memory: int) -> GenotypeFile:
    """Read a data set from its control file, or from the archive that holds it."""
    if asked.genotypes or asked.missing is not None:
        raise InputError(f"{path} names its own codes, so leave out --genotype-codes and --missing-genotype.")
    if path.suffix != ".zip":
        return _read(_DataSet(path, path), memory)
    controls = _control_files(path)
    if len(controls) > 1:
        raise InputError(f"{path} holds several control files ({some_of(controls)}). Unzip it, and name one.")
    with tempfile.TemporaryDirectory(prefix="interlocus-") as folder, zipfile.ZipFile(path) as archive:
        try:
            archive.extractall(folder)
            return dataclasses.replace(_read(_DataSet(Path(folder) / controls[0], path), memory), files=[path])
        except (zipfile.BadZipFile, RuntimeError, zlib.error) as error:
            raise InputError(f"{path} is damaged, or needs a password ({error}).") from None
        except InputError as error:
            raise InputError(error.for_command_line.replace(folder, str(path))) from None
