"""A job's digest covers all that its results depend on, so a command goes on only from work that it would repeat.

A digest must stay the same from one version to the next, or a user's saved work is lost. So an option that is added to
a command counts only where it is not at its default. Its default must therefore be what the command did before.
"""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from interlocus.data.sets import Members
from interlocus.data.study import Study
from interlocus.execution.checkpoints import job_digest
from interlocus.io.text.files import file_identity
from interlocus.models.null import NullModel
from interlocus.search.scan.saved import study_digest
from interlocus.settings.option import Settings
from interlocus.settings.study import StudySettings
from interlocus.verdicts.correction import Correction
from interlocus.version import __version__

# The finished traits and resampled studies of this version still serve. Raising it would discard that stored work.
_SERVES_SINCE = "0.3.0"
# These options say who does the work and where it is kept, and change no result.
_WITHOUT_BEARING = {"threads", "scheduler", "device", "memory", "checkpoint", "shard", "shards", "null"}

# These options count even at their defaults, and in this order, as they do in the digests of that version.
# Never add to them.
_READING = (
    "pheno id_column pheno_name all_pheno trait missing_phenotype case map genotype_codes missing_genotype sample "
    "hard_call_threshold cross covar covar_name keep remove extract exclude chr chr_set autosome maf geno mind "
    "mach_r2_filter hwe"
)
_JUDGING = "close fdr prevalence permutations"
_MODELLING = "adjust transform keep_duplicates alpha genes gene_border condition"
_SEARCHING = f"correction weights {_READING} {_JUDGING} {_MODELLING} prior gene_info species order seed"
_ALWAYS_COUNTED = {
    "RunSettings": f"scan select with_ {_SEARCHING}",
    "DetectSettings": f"method as_published {_SEARCHING}",
    "ScanSettings": f"stat top with_ {_READING} {_MODELLING} order seed",
    "ReplicationSettings": f"sets {_READING} {_JUDGING} {_MODELLING} seed",
}


def counted_options(settings: Settings) -> list[str]:
    """Return the names of the options that a digest of these settings covers."""
    always = _always_counted(settings)
    added = []
    for name, option in settings.declared().items():
        is_added = name not in always and name not in _WITHOUT_BEARING
        if is_added and not _is_default(getattr(settings, name), option.default):
            added.append(name)
    return [*always, *sorted(added)]


def _always_counted(settings: Settings) -> list[str]:
    return _ALWAYS_COUNTED.get(type(settings).__name__, "").split()


def _is_default(value: Any, default: Any) -> bool:
    """Compare with care, since an option may hold a table or an array."""
    return isinstance(value, str | int | float | tuple | None) and value == default


def _content(value: Any) -> Any:
    """Return what an input holds, whatever its path. A pipe or an iterator cannot be read twice, so it matches none."""
    if value is None:
        return None
    if isinstance(value, str | Path):
        if not Path(value).exists() or Path(value).is_dir():
            return str(value)
        return file_identity(value)["sha256"] or uuid.uuid4()
    if isinstance(value, list | tuple):
        return [_content(each) for each in value]
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if hasattr(value, "__len__"):
        return [str(each) for each in value]
    return uuid.uuid4()


def _options_beyond_the_study(settings: Settings) -> dict[str, Any]:
    """Return the options that count, with the content of each input. A study stands for the files that it came from."""
    declared = settings.declared()
    study_options = StudySettings.declared()
    options = {}
    for name in counted_options(settings):
        if not declared[name].is_input:
            options[name] = getattr(settings, name)
        elif name not in study_options:
            options[name] = _content(getattr(settings, name))
    return options


def job_of_stages(study: Study, settings: Settings) -> str:
    """Return the digest of the stages from the ancestry on. What they save serves only the version that saved it."""
    tables = [study.snps, study.samples, study.covariates]
    cells = [(list(each), pd.util.hash_pandas_object(each).to_numpy()) for each in tables if each is not None]
    traits = [(trait.name, trait.kind, trait.values) for trait in study.traits]
    files = [entry["sha256"] for entry in study.origin.inputs]
    described = repr([__version__, type(settings).__name__, _options_beyond_the_study(settings), files])
    return job_digest(described, study_digest(study, None), cells, traits)


def job_of_traits(study: Study, settings: Settings) -> str:
    """Return the digest of the analysis of several traits."""
    options = _options_beyond_the_study(settings)
    tables = [table.to_csv() for table in (study.snps, study.samples, study.covariates) if table is not None]
    origin = [entry["sha256"] for entry in study.origin.inputs], study.origin.dropped_samples
    described = repr([_SERVES_SINCE, type(settings).__name__, options, origin, tables, study_digest(study, None)])
    traits = [(trait.name, trait.kind, trait.values.tobytes()) for trait in study.traits]
    return job_digest(described, traits)


def job_of_permutations(null: NullModel, correction: Correction, listed: Sequence[Members], settings: Settings) -> str:
    """Return the digest of one trait's resampled studies. `listed` are the sets to test, or the SNPs of `--with`.

    Each resampled study has its own seed, so their number is no part of the job.
    """
    declared = settings.declared()
    always = _always_counted(settings)
    options = {}
    for name in counted_options(settings):
        value = getattr(settings, name)
        if declared[name].is_input:
            options[name] = _checksum_if_a_file(value) if name in always else _content(value)
        elif name != "permutations":
            options[name] = repr(value)
    if type(settings).__name__ == "RunSettings":  # Its digest has an empty entry for each folder of a job array.
        options |= {"shards": "", "null": ""}
    study = null.study
    tables = [table.to_csv() for table in (study.snps, study.covariates) if table is not None]
    rule = correction.sets, correction.pair_tests, correction.weights, list(null.user_snps)
    return job_digest(_SERVES_SINCE, study_digest(study, None), tables, options, rule, list(listed))


def _checksum_if_a_file(value: Any) -> str:
    """Return a file's checksum. Any other input counts through the study or the correction that it shaped."""
    if isinstance(value, str | Path) and Path(value).is_file():
        return file_identity(value)["sha256"]
    return ""
