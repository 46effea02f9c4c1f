"""This module declares the options that say how a study is read and filtered."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

from interlocus.settings.option import File, Settings, input_file, listed, option

BINARY, QUANTITATIVE = TRAIT_KINDS = "binary", "quantitative"
NO_CROSS = "none"
USUAL_MISSING = 0.1  # the share of missing calls that PLINK's --geno and --mind allow by default
USUAL_R2 = 0.3  # the customary least quality of an imputed SNP


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    """These options say how to read the genotypes and the trait."""

    pheno: File | None = input_file("The trait by sample: FID, IID and one or more columns, or one ID and columns.")
    id_column: str | int | None = option(
        "The column of --pheno and --covar that holds the samples, where two could.", metavar="NAME"
    )
    pheno_name: str | Sequence[str] | None = option(
        "The trait's column, of --pheno or of a genotype table; or several.", metavar="A,B", is_list=True
    )
    all_pheno: bool = option("Take every column that can be a trait.", False)
    environment: str | Sequence[str] | None = option(
        "The traits have a row for each record, such as a plot, and this column names its environment. Several are "
        "joined.",
        metavar="NAME",
        is_list=True,
    )
    repeated: bool = option("The traits have a row for each record, such as a visit, with no environment.", False)
    trait: str | None = option(
        "The kind of trait.", choices=TRAIT_KINDS, if_absent="two values are binary, and ten or more quantitative"
    )
    missing_phenotype: str | float | Sequence[str | float] | None = option(
        "A code for a missing value, beside NA. Repeat it for several.",
        metavar="VALUE|none",
        if_absent="-9",
        repeats=True,
    )
    case: str | int | None = option("The value that marks a case, if it is not plain.", metavar="VALUE")
    map: File | None = input_file("Where a genotype table's SNPs lie: SNP, Chromosome and Position, or PLINK's .map.")
    genotype_codes: str | Sequence[str | int] | None = option(
        "A genotype table's codes for 0, 1 and 2 copies, if they are not plain. In R/qtl's layout, two more may follow "
        "for the partial calls D and C.",
        metavar="A,H,B",
        is_list=True,
    )
    missing_genotype: str | int | None = option("A genotype table's code for a missing call.", metavar="CODE")
    sample: File | None = input_file("A BGEN's Oxford .sample file.", if_absent="the one of the same name")
    hard_call_threshold: float | None = option(
        "Use hard calls in place of dosages. A dosage that is further from a whole number is a missing call.",
        kind=float,
        low=0,
        high=0.5,
        if_absent="refits use the dosages",
    )
    cross: str | None = option(
        "The design of a cross of two parents, whose gaps flanking markers then fill. dh serves for haploids.",
        choices=("bc", "f2", "dh", "riself", "risib", NO_CROSS),
        if_absent="that of a file of R/qtl or R/qtl2, and else none",
    )
    memory: int | None = option(
        "A cap on the memory for genotypes. Larger ones are read a block at a time.",
        kind=int,
        metavar="MB",
        low=1,
        if_absent="half of the job's limit, or else of the machine's memory",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(self.all_pheno, "--all-pheno", "pheno_name")
        self.refuse_unused(self.trait == QUANTITATIVE, "a quantitative trait", "case")
        self.refuse_unused(self.has_records, "records, which are of a quantitative trait", "case")

    @property
    def has_records(self) -> bool:
        """Say whether the traits have a row for each record of a sample."""
        return self.repeated or bool(listed(self.environment))

    @property
    def trait_names(self) -> list[str]:
        """List the traits' names as they were typed. Only a header can tell whether a comma parts two names."""
        names = [self.pheno_name] if isinstance(self.pheno_name, str | int) else self.pheno_name or []
        return [str(name) for name in names if str(name).strip(", ")]

    @property
    def missing_phenotypes(self) -> list[str]:
        """List the codes of --missing-phenotype. `-1,-3` is two codes, and `-9,0` is one, with a decimal comma."""
        given = self.missing_phenotype
        if given is None:
            return []
        codes = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        return [part.strip() for code in codes for part in re.split(r",(?!0+$)", str(code))]

    @property
    def describes_a_trait(self) -> bool:
        """Say whether any option chooses a trait, or tells how it is coded."""
        return bool(self.pheno_name or self.all_pheno or self.trait or self.has_records) or self.case is not None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Covariates(Settings):
    """These options choose the covariates."""

    covar: File | Sequence[File] | None = input_file(
        "Covariates by sample, laid out like --pheno. Repeat it for several files.", repeats=True
    )
    covar_name: str | Sequence[str] | None = option(
        "The covariates to use, or a range: PC1-PC4.", metavar="A,B", is_list=True
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadingCovariates(Reading, Covariates):
    """These options read a study with its covariates."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Filters(Settings):
    """These are PLINK's options of the same names."""

    keep: File | Sequence[File] | None = input_file(
        "Use only these samples. Repeat it for several lists.", repeats=True
    )
    remove: File | Sequence[File] | None = input_file(
        "Leave out these samples. Repeat it for several lists.", repeats=True
    )
    extract: File | Sequence[File] | None = input_file(
        "Use only these SNPs. Repeat it for several lists.", repeats=True
    )
    exclude: File | Sequence[File] | None = input_file(
        "Leave out these SNPs. Repeat it for several lists.", repeats=True
    )
    chr: str | int | Sequence[str | int] | None = option("Use only these chromosomes.", metavar="1-3,7", is_list=True)
    chr_set: int | None = option(
        "The species has N autosomes; N+1 to N+4 are X, Y, XY and MT.", kind=int, metavar="N", low=1
    )
    autosome: bool = option("Leave out X, and the pseudoautosomal regions.", False)
    maf: float = option("Drop SNPs with a lower minor allele frequency.", 0.01, low=0, high=0.5)
    geno: float | None = option(
        "Drop SNPs with a higher share of missing calls.", kind=float, low=0, high=1, if_absent="0.1, but 1 in a cross"
    )
    mind: float | None = option(
        "Drop samples with a higher share of missing calls.",
        kind=float,
        low=0,
        high=1,
        if_absent="0.1, but 1 in a cross",
    )
    mach_r2_filter: float | None = option(
        "Drop imputed SNPs of a lower quality.",
        kind=float,
        metavar="MIN",
        low=0,
        high=1,
        if_absent="0.3, unless --hard-call-threshold is given",
    )
    hwe: float | None = option(
        "Drop SNPs with a lower Hardy-Weinberg P, in controls if there are any.", kind=float, metavar="P", low=0, high=1
    )

    def most_missing(self, *, in_a_cross: bool) -> dict[str, float]:
        """Return what --geno and --mind come to."""
        usual = 1.0 if in_a_cross else USUAL_MISSING
        return {"geno": usual if self.geno is None else self.geno, "mind": usual if self.mind is None else self.mind}


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudySettings(ReadingCovariates, Filters):
    """These options read a study, and filter its samples and SNPs."""
