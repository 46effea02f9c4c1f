"""This module makes a `Study` from a genotype file, with its traits and covariates."""

import collections
import contextlib
import dataclasses
import functools
import gc
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from interlocus.data.crosses.studies import CrossFile, as_cross, as_population
from interlocus.data.qc.imputed import held_if_small, with_dosages
from interlocus.data.qc.species import with_autosomes_counted
from interlocus.data.study import Origin, Study
from interlocus.data.trait import NO_STATUS, Trait
from interlocus.errors import InputError, some_of
from interlocus.io.genotypes.contents import GenotypeFile
from interlocus.io.genotypes.formats import Paths, read_genotypes
from interlocus.io.genotypes.repeats import refuse_repeated_rows, with_a_row_for_each_sample
from interlocus.io.samples.excerpts import Excerpt, read_excerpt
from interlocus.io.samples.files import SampleFile, match_excerpt
from interlocus.io.samples.identities import DIRECTION_NAME, FAMILY_NAMES, SEX_NAMES, sample_index, with_sexes
from interlocus.io.samples.matching import OtherIds, require_ids
from interlocus.io.samples.records import RecordRows, read_records
from interlocus.io.samples.traits import could_be_traits, read_covariates, read_traits
from interlocus.io.text.columns import Column, find_columns
from interlocus.io.text.files import file_identity
from interlocus.io.text.rows import column_name, read_text
from interlocus.progress import Remark
from interlocus.settings.option import listed, paths_in
from interlocus.settings.study import NO_CROSS, Reading, ReadingCovariates

_CLEAR_IDS = "column of sample IDs beyond doubt (head it IID, or give --id-column)"
_ID_COLUMNS = 10  # where the IDs of a trait file are sought, to tell which way a table of genotypes lies


def _require_kept(columns: list[Column], option: str) -> list[Column]:
    """A wide file was read before its header was known, for the columns that the options seemed to name."""
    for column in columns:
        if not column.cells:
            raise InputError(f"{column.path}: name the column {column.name} by itself in {option}.")
    return columns


@contextlib.contextmanager
def _without_cycle_search() -> Iterator[None]:
    """Rows hold no cycles, but Python would search all of them for cycles again and again as they pile up."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _named(path: Path, columns: Sequence[Column], asked: Sequence[str], option: str) -> list[Column]:
    if asked and not columns:
        raise InputError(f"{option} needs {option.removesuffix('-name')}, as {path} has no named columns.")
    chosen = [columns[k] for k in find_columns(path, [column.name for column in columns], asked, option)]
    return _require_kept(chosen, option)


def _without(columns: Sequence[Column], taken: Sequence[Column]) -> list[Column]:
    """One file may hold both the traits and the covariates."""
    places = {(column.path.resolve(), column.name) for column in taken}
    return [column for column in columns if (column.path.resolve(), column.name) not in places]


def _trait_columns(
    path: Path, columns: list[Column], unasked: list[Column], reading: Reading, covariates: list[Column]
) -> list[Column]:
    """Those of --pheno, or of the genotype file. `unasked` are the file's traits where no option chooses."""
    if reading.trait_names:
        return _named(path, columns, reading.trait_names, "--pheno-name")
    if reading.all_pheno and columns:
        if not could_be_traits(columns):
            raise InputError(f"--all-pheno finds no column of {path} that could be a trait. Give them with --pheno.")
        candidates = _without(could_be_traits(columns), covariates)
        if not candidates:
            raise InputError(f"{path} holds both the traits and the covariates. Say which are which with --covar-name.")
        return candidates
    if len(unasked) > 1:
        names = some_of((column.name for column in unasked), 12)
        raise InputError(f"{path} has several phenotypes. Choose with --pheno-name: {names}. Or give --all-pheno.")
    return unasked


def _covariate_columns(files: Sequence[SampleFile], reading: ReadingCovariates) -> list[Column]:
    """A column that two files share counts once. Others of one name, as in files with no header, get the file's too."""
    columns = [column for file in files for column in file.columns]
    if reading.covar_name:
        columns = [column for file in files for column in file.families] + columns
    columns = list({(each.name, *each.cells): each for each in columns}.values())
    counts = collections.Counter(column.name for column in columns) if files[1:] else {}
    columns = [
        dataclasses.replace(column, name=f"{column.path}:{column.name}") if counts.get(column.name, 0) > 1 else column
        for column in columns
    ]
    if not files:
        return columns
    return _named(files[0].path, columns, listed(reading.covar_name), "--covar-name") or columns


def _with_traits(study: Study, columns: list[Column], reading: Reading, *, plink: bool, needed: bool) -> Study:
    """A genotype file's own trait may be unreadable, where none is needed or asked for."""
    if needed and not columns:
        raise InputError(
            f"{study.origin.name} has no single column with the trait: name it Class, choose it with --pheno-name, or "
            "give --pheno."
        )
    if not columns:
        return study
    try:
        traits, remarks = read_traits(columns, reading, plink=plink)
    except InputError as error:
        if needed:
            raise
        return study.with_remarks(Remark("No status was read.", private=f" {error.for_command_line}"))
    return study.with_traits(traits).with_remarks(*remarks)


def _exposure_columns(
    exposures: Sequence[str], columns: Sequence[Column], covariates: Sequence[Column]
) -> list[Column]:
    """An exposure is a covariate, whether or not --covar-name lists it."""
    by_name = {column.name.lower(): column for column in reversed(columns) if column.cells}
    wanted = dict.fromkeys(name.lower() for name in exposures)
    taken = {column.name.lower() for column in covariates}
    return [by_name[name] for name in wanted if name in by_name and name not in taken]


def _wanted_names(path: Path, reading: ReadingCovariates, exposures: Sequence[str]) -> list[str] | None:
    """What the options ask of one file, or None if they take all its columns."""
    wanted = list(exposures)
    if path in paths_in(reading.pheno):
        if reading.all_pheno or reading.has_records:
            return None
        wanted += reading.trait_names
    if path in paths_in(reading.covar):
        if not reading.covar_name:
            return None
        wanted += [name.replace(f"{path}:", "") for name in listed(reading.covar_name)]
    return wanted


@_without_cycle_search()
def _excerpts(reading: ReadingCovariates, exposures: Sequence[str]) -> list[Excerpt]:
    """Each file once, since a pipe cannot be read again."""
    excerpts = []
    for path in dict.fromkeys(paths_in(reading.pheno) + paths_in(reading.covar)):
        text = read_text(path, titled=False)
        excerpts.append(read_excerpt(text, _wanted_names(path, reading, exposures), reading.id_column))
    return excerpts


class _KnownIds(Collection[str]):
    """These cells of the files could be IDs. Only a table of genotypes asks, so they are gathered when it does."""

    def __init__(self, excerpts: list[Excerpt]) -> None:
        self._excerpts = excerpts

    @functools.cached_property
    def _cells(self) -> set[str]:
        return {cell for each in self._excerpts for row in each.rows[1:] for cell in row.cells[:_ID_COLUMNS]}

    def __contains__(self, cell: object) -> bool:
        return cell in self._cells

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


def _remarks_on_unused(file: SampleFile, used: Sequence[Column], *, in_a_cross: bool) -> list[str]:
    """A column that counted once with another file's, was used too. So are sex and direction, by a cross."""
    names = {column.name.removeprefix(f"{file.path}:") for column in used if column.path == file.path}
    if in_a_cross:
        names |= {column.name for column in file.columns if column_name(column.name) in (*SEX_NAMES, DIRECTION_NAME)}
    shared = [(column.name, column.cells) for column in used if column.path != file.path]
    families = [column for column in file.families if column_name(column.name) != "fid"]
    unused = []
    for column in [*families, *file.columns]:
        if column.name in names or (column.name, column.cells) in shared:
            continue
        if column in families:
            unused.append(f"{column.name} (the genotypes' FIDs)")
        elif column_name(column.name) in SEX_NAMES:
            unused.append(f"{column.name} (unless X is analysed)")
        else:
            unused.append(column.name or "one with no heading")
    if not unused:
        return []
    return [f"Not used as a trait or a covariate, of the columns of {file.path.name}: {some_of(unused, 12)}."]


def _remarks_on_own_unused(own: GenotypeFile, used: Sequence[Column]) -> list[str]:
    """Of the columns beside the genotypes, but for the IDs and the file's own trait."""
    columns = [*own.other_columns, *own.covariate_columns]
    iids = own.samples["iid"].tolist()
    families = [column for column in columns if column_name(column.name) in FAMILY_NAMES - {"fid"}]
    others = [each.name for each in families + could_be_traits(columns) if each.cells != iids and each != own.status]
    taken = {column.name for column in used} | own.design_columns
    unused = [name for name in dict.fromkeys(own.unused_columns + others) if name not in taken]
    return [f"Left out {len(unused):,} columns that are not SNPs: {some_of(unused, 12)}."] if unused else []


def _chosen_columns(
    files: Mapping[Path, SampleFile],
    own: GenotypeFile | None,
    reading: ReadingCovariates,
    exposures: Sequence[str],
    environment: list[Column],
) -> tuple[list[Column], list[Column]]:
    """Return the columns of the traits and of the covariates. Those of the `environment` are neither."""
    own_columns = [*own.other_columns, *own.covariate_columns] if own else []
    covariates = _covariate_columns([files[path] for path in paths_in(reading.covar)], reading)
    if own and not reading.covar:
        covariates = _named(own.files[0], own_columns, listed(reading.covar_name), "--covar-name")
    offered = [column for file in files.values() for column in file.columns]
    exposed = _exposure_columns(exposures, offered + own_columns, covariates)
    covariates = _without(covariates + exposed, environment)

    traits = []
    if reading.pheno is not None:
        file = files[Path(reading.pheno)]
        columns = _without(file.columns, environment)
        unasked = [column for column in _without(columns, exposed) if column_name(column.name) not in FAMILY_NAMES]
        traits = _trait_columns(file.path, columns, unasked or columns, reading, covariates)
        traits = _require_kept(traits, "--pheno-name")
    elif own:
        columns = _without(own.other_columns, environment)
        traits = _trait_columns(own.files[0], columns, [own.status] if own.status else [], reading, covariates)
    return traits, covariates if reading.covar_name else _without(covariates, traits)


@_without_cycle_search()
def _attached(
    study: Study,
    excerpts: list[Excerpt],
    reading: ReadingCovariates,
    exposures: Sequence[str],
    own: GenotypeFile | None = None,
    rows: RecordRows | None = None,
    *,
    needs_status: bool,
) -> Study:
    """Give the study the traits, covariates and sexes of these files, or of its `own` genotype file and its `rows`."""
    require_ids(study, (excerpt.text.path for excerpt in excerpts))
    index = sample_index(study.samples) if excerpts else {}
    is_rqtl = bool(own.cross if own else study.cross)
    files = {}
    for excerpt in excerpts:
        has_records = reading.has_records and excerpt.text.path in paths_in(reading.pheno)
        file = match_excerpt(excerpt, study.samples, index, reading.id_column, is_rqtl=is_rqtl, has_records=has_records)
        files[file.path], rows = file, file.records or rows
    if reading.id_column and not any(each.has_asked_column for each in filter(None, (*files.values(), own))):
        raise InputError(f"--id-column is {reading.id_column}, but no file of --pheno or --covar has such a column.")
    inputs = (*study.origin.inputs, *map(file_identity, files))
    study = dataclasses.replace(study, origin=dataclasses.replace(study.origin, inputs=inputs))
    study = with_sexes(study, [column for file in files.values() for column in file.columns if column.cells])

    environment = rows.named(listed(reading.environment), "--environment") if rows else []
    traits, covariates = _chosen_columns(files, own, reading, exposures, environment)
    used = [*traits, *covariates, *environment]
    if own:
        study = study.with_remarks(*_remarks_on_own_unused(own, used))
    if rows and traits:
        of_records = list(filter(rows.varies, covariates))
        covariates = _without(covariates, of_records)
        with_records, remarks = read_records(rows, traits, of_records, reading)
        study = study.with_traits(with_records).with_remarks(*remarks)
    elif reading.pheno is not None:
        study = _with_traits(study, traits, reading, plink=files[Path(reading.pheno)].is_plink, needed=True)
    elif own:
        needed = needs_status or reading.describes_a_trait
        study = _with_traits(study, traits, reading, plink=own.is_plink, needed=needed)
        if not own.is_plink and not study.trait.is_binary:
            refuse_repeated_rows(own, used)
    if reading.covar or covariates:
        table, remarks = read_covariates(covariates, reading) if covariates else (None, [])
        if not (own or reading.covar) and study.covariates is not None:  # An exposure joins those of a `Study`.
            table = study.covariates.combine_first(table)
        study = dataclasses.replace(study, covariates=table).with_remarks(*remarks)
    in_a_cross = reading.cross != NO_CROSS and (is_rqtl or reading.cross is not None)
    for file in files.values():
        unused = _remarks_on_unused(file, used, in_a_cross=in_a_cross)
        study = study.with_remarks(*file.remarks, *unused)
    return study


def with_design(study: Study, reading: Reading, file: CrossFile | None = None) -> Study:
    """Model the study as a cross, or as a population, as --cross or its file says."""
    study = with_autosomes_counted(study)
    if reading.cross == NO_CROSS:
        return as_population(study)
    if not file and reading.cross in (None, study.cross):
        return study
    return as_cross(held_if_small(study) if study.genotypes.imputation is not None else study, reading.cross, file)


def _with_covariates_of_records(reading: ReadingCovariates) -> ReadingCovariates:
    """Only the file of the records can hold their own covariates, so --covar-name may name its columns."""
    if reading.has_records and reading.pheno is not None and reading.covar_name:
        files = dict.fromkeys([*paths_in(reading.covar), Path(reading.pheno)])
        return dataclasses.replace(reading, covar=list(files))
    return reading


def attach(study: Study, reading: ReadingCovariates, exposures: Sequence[str] = ()) -> Study:
    """Return the study with the traits and covariates of the given files."""
    reading = _with_covariates_of_records(reading)
    return with_design(_attached(study, _excerpts(reading, exposures), reading, exposures, needs_status=False), reading)


def _bare_study(genotypes: GenotypeFile, name: str, reading: Reading) -> Study:
    """Make a study of a genotype file, with no trait yet."""
    size = len(genotypes.samples)
    origin = Origin(
        name=name,
        inputs=tuple(map(file_identity, genotypes.files)),
        dropped_snps=genotypes.skipped_snps,
        remarks=tuple(genotypes.remarks),
        autosomes=genotypes.autosomes,
        map_unit=genotypes.map_unit,
        is_bred=genotypes.is_bred,
        genotype_names=genotypes.genotype_names,
        partial_samples=genotypes.partial_samples,
        haploid_snps=genotypes.haploid_snps,
        changed_calls=genotypes.changed_calls,
    )
    if not genotypes.has_ids:
        lacks = "sample IDs, and no .sample file" if genotypes.files[0].suffix == ".bgen" else _CLEAR_IDS
        origin = dataclasses.replace(origin, lacks=lacks)
    unknown = Trait.of_status(np.full(size, NO_STATUS))
    samples = genotypes.samples.assign(sex=genotypes.samples.get("sex", 0)).astype({"sex": np.int8})
    study = Study(genotypes.genotypes, genotypes.snps, samples, unknown, origin=origin)
    return with_dosages(study, genotypes.dosages, reading.hard_call_threshold)


def _name_of(paths: Paths) -> str:
    """Name a study by its genotype files, for messages."""
    if isinstance(paths, str | Path):
        return str(paths)
    return some_of(paths, 2) if len(paths) > 1 else str(paths[0])


def load(
    paths: Paths, reading: ReadingCovariates, exposures: Sequence[str] = (), *, needs_status: bool = True
) -> Study:
    """Read a study. Without `pheno` or `covar`, the names are those of a genotype table's own columns."""
    reading = _with_covariates_of_records(reading)
    excerpts = _excerpts(reading, exposures)
    own_names = [] if reading.covar else listed(reading.covar_name)
    if reading.pheno is None:
        own_names = [*reading.trait_names, *own_names, *listed(reading.environment)]
    if not excerpts:
        own_names += [name for name in exposures if name.lower() not in SEX_NAMES]
    genotypes, rows = read_genotypes(paths, own_names, _KnownIds(excerpts), reading), None
    if reading.has_records and reading.pheno is None:
        genotypes, rows = with_a_row_for_each_sample(genotypes)
    lacks_sample_file = {file.suffix for file in genotypes.files} & {".bgen", ".sample"} == {".bgen"}
    advice = " Give the BGEN's .sample file with --sample." if lacks_sample_file and not reading.sample else ""
    study = _bare_study(genotypes, _name_of(paths), reading)
    try:
        study = _attached(study, excerpts, reading, exposures, genotypes, rows, needs_status=needs_status)
    except OtherIds as error:
        raise InputError(error.for_command_line + advice) from None
    return with_design(study, reading, genotypes.cross)
