"""A measured trait's null model on disk, so that the shards of a job array need not each fit it."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.io.text.files import existing
from interlocus.models.ancestry import Ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.kinship import Relatedness
from interlocus.models.measured import LinearNull, MeasuredTrait
from interlocus.models.null import NullModel
from interlocus.results.folder import read_record
from interlocus.search.scan.exhaustive import map_digest, study_digest
from interlocus.search.scan.saved import write_arrays
from interlocus.settings.search import Modelling

SAVED_NULL, NULL_FORMAT = "null.npz", 2


def require_one_measured_trait(study: Study, what: str) -> None:
    if study.other_traits or kind_of(study.trait).scans_plain_counts:
        raise InputError(
            f"{what} is for one quantitative trait. The shards of a disease only count, and need no null model."
        )


def write_null(null: NullModel, path: Path) -> None:
    assert isinstance(null, LinearNull)
    arrays = null.fitted_arrays() | {
        "format": np.array(NULL_FORMAT),
        "job": np.array(study_digest(null.study, None) + null.digest),
        "map": np.array(map_digest(null.study)),
    }
    write_arrays(path, arrays)


class SavedNull:
    def __init__(self, folder: Path, study: Study) -> None:
        require_one_measured_trait(study, "--null")
        if SAVED_NULL not in read_record(folder)["files"]:
            raise InputError(f"--null {folder} is not the result of `fit`.")
        try:
            with existing(folder / SAVED_NULL).open("rb") as file:
                self._saved = dict(np.load(file))
            version, self._job = int(self._saved["format"]), str(self._saved["job"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{folder / SAVED_NULL} is damaged. Run `fit` again.") from None
        if version > NULL_FORMAT:
            raise InputError(f"--null {folder} is from a later version of interlocus.")
        self._other = InputError(f"--null {folder} is of other inputs or settings. Give `fit` the same options.")
        if not self._job.startswith(study_digest(study, None)):
            raise self._other
        if "map" in self._saved and str(self._saved["map"]) != map_digest(study):  # format 1 has none
            raise InputError(
                f"--null {folder} was made with another map: its SNPs have other chromosomes, positions or "
                "centimorgans. Give the map that `fit` had, or run `fit` again."
            )
        self.ancestry = Ancestry.from_arrays(study.genotypes, self._saved)

    def restored(
        self, study: Study, relatedness: Relatedness, settings: Modelling, user_snps: Sequence[int]
    ) -> NullModel:
        null = MeasuredTrait().covariates_only(study, self.ancestry, relatedness, settings, user_snps)
        if not self._job.endswith(null.digest):
            raise self._other
        return null.with_fitted_arrays(self._saved)
