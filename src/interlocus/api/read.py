"""`interlocus.read` opens a study, and `interlocus.load` opens a result."""

from pathlib import Path

from interlocus.api.command import command
from interlocus.data.qc.imputed import held_if_small
from interlocus.data.study import Study
from interlocus.io.genotypes.formats import Paths
from interlocus.pipeline.inputs import study_of
from interlocus.result import Result
from interlocus.settings.study import ReadingCovariates


@command(ReadingCovariates)
def read(path: Paths, settings: ReadingCovariates) -> Study:
    """Read genotypes as they are, with no QC. A trait is not required.

    Parameters
    ----------
    path : path or list of paths
        A genotype file or a PLINK prefix, or several with the same samples.

    Returns
    -------
    Study
        It stands in for the files in any other function. A large one reads them as it goes, so leave them in place.

    Examples
    --------
    >>> import interlocus, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     interlocus.simulate(model="null").write(folder)
    ...     interlocus.read(f"{folder}/study.bed")
    Study(100 SNPs, 2,000 samples, 1,000 cases, 1,000 controls)
    """
    return held_if_small(study_of(path, settings, needs_status=False))


def load(folder: str | Path) -> Result:
    """Load a result from the folder that it was written to, by this or any earlier version.

    Parameters
    ----------
    folder : path
        A command's `--out`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import interlocus, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     interlocus.scan(interlocus.simulate(model="pure").study, top=5).write(folder)
    ...     len(interlocus.load(folder).sets)
    5
    """
    return Result.read(Path(folder))
