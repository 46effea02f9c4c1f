"""The record says what a command did. The pipeline fills it in, the report reads it, and `run.json` stores it.

Each stage has a small dataclass of facts, and `Record` holds them all. To record a new fact, add a field that defaults
to None: `to_json` and `from_json` need no change, and earlier results still open.

Three rules turn a dataclass into JSON:

- A field is stored under its own name, unless `_stored_as` gives another.
- A field that is None by default is left out while it is None. Any other None is stored as null.
- The fields of a `_FLAT` dataclass are stored beside those of its owner, and not under a key of their own.
"""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar

import pandas as pd

from interlocus.data.snps import MEGABASES
from interlocus.data.trait import FAM_TRAIT

Facts = TypeVar("Facts")


def _stored_as(key: str) -> dict[str, str]:
    return {"key": key}


_FLAT = {"flat": True}
_KEEPS_NULL = {"keeps_null": True}


class UsedSettings(TypedDict, total=False):
    """These are the settings that a stage may settle or that the report reads, with the values that were used.

    A record holds every option of its command under the option's name, and no option of another command.
    """

    # Reading and filtering.
    data: Any
    autosome: bool
    geno: float
    mind: float
    maf: float
    hwe: float | None
    mach_r2_filter: float | None
    # Searching and judging.
    method: Any  # a name, or for `power` a list of names
    as_published: bool
    order: int
    stat: str
    top: int
    alpha: float
    fdr: float | None
    permutations: int | None
    close: float | None
    select: int | None
    among: Any
    min_cell: int | None
    seed: int
    # Sharing out the work.
    threads: int
    device: str
    shard: Sequence[int] | None
    shards: Sequence[Any]
    # Networks.
    table: str
    variables: str
    ignore: list[str]
    time: str | None
    score: str
    ess: float
    max_parents: int
    chains: int
    steps: int
    factors: int | None
    prior_weight: float | None
    known: object
    r2: float | None
    # Selection.
    count: int
    clusters: int | None
    # Simulation.
    snps: int
    cases: int
    controls: int
    samples: int | None
    polygenic: float | None
    trait: str | None
    replicates: int


@dataclass(kw_only=True)
class QcFacts:
    """Quality control kept these samples and SNPs. Each `dropped_*` has the count or the names for each reason."""

    samples_read: int = 0
    snps_read: int = 0
    samples: int = 0
    traits: list[str] | None = None  # if the command has several
    trait: str | None = None  # if the result is of one. Format 1 does not name it
    trait_kind: str | None = None
    cases: int | None = None
    controls: int | None = None
    records: int | None = None  # of the trait, if a sample has several
    record_covariates: list[str] | None = None  # their environments' columns, and their own covariates
    snps: int = 0
    dropped_samples: dict[str, int] = field(default_factory=dict)
    dropped_snps: dict[str, int] = field(default_factory=dict)
    uncertain_calls: int | None = None  # calls of dosages that were set to missing
    changed_calls: dict[str, int] | None = None  # by the cause
    # These four are set only where the study is not one of hard calls on autosomes, with a physical map.
    cross: str | None = None
    dosages: bool | None = None
    sex_chromosome: str | None = None
    map_unit: str | None = None
    covariates: list[str] = field(default_factory=list)
    dropped_covariates: dict[str, str] = field(default_factory=dict)  # the reason for each
    remarks: Sequence[str] = ()  # which name no sample

    @property
    def trait_label(self) -> str | None:
        """This is what sentences and figures call the trait. That of a .fam gets PLINK's word for it."""
        return "phenotype" if self.trait == FAM_TRAIT else self.trait


@dataclass(kw_only=True)
class GeneFacts:
    """The file of `--genes` has this many genes, and this many SNPs lie in them."""

    genes: int
    snps_inside: int
    few_inside: bool  # so few that the genome build may be another


@dataclass(kw_only=True)
class FocalSnpFacts:
    """A list came to this many SNPs, which include those of the listed genes."""

    snps: int
    genes: list[str]


@dataclass(kw_only=True)
class FollowUpFacts:
    """The list of `--with` or `--among` came to these SNPs."""

    focal: FocalSnpFacts = field(metadata=_stored_as("held"))
    absent_snps: list[str]
    absent_words: str | None = None  # the same SNPs, with why each is absent. Results before format 3 lack it


@dataclass(kw_only=True)
class NullModelFacts:
    """The null model, which every refit starts from, allows for these terms."""

    ancestry_snps: int
    ancestry_components: int
    components_from_one_locus: int  # these were set aside
    components_used: list[int]  # numbered from 1
    qualities_used: list[str]  # measures of a sample's calls, such as its heterozygosity
    strata_used: int
    transform: str | None  # the scale of a quantitative trait. It is None for a disease
    trait_sd: float | None = None  # on that scale
    heritability: float | None
    polygenic: bool
    main_effect_snps: list[str]
    main_effect_loci: int | None = None
    inflation: float
    snp_inflation: float | None = None  # of the tests of association, in formats 1 and 2


@dataclass(kw_only=True)
class CorrectionFacts:
    """P values were corrected for this many tests."""

    tests: int | None = None  # the sets that were searched or listed
    effective_tests: int | None = None  # what the pairs' tests of interaction come to, given LD
    pair_tests: Sequence[str] | None = None  # the names of a pair's tests of interaction
    weighted_loci: int | None = None  # the loci with main effects, whose pairs got more of the error rate
    hub_tests: int | None = None  # it is 0 if the study has no polygenic score


@dataclass(kw_only=True)
class SearchFacts:
    """The search had these limits, and left these sets out of its tables."""

    scan_caveat: str | None = None  # what a saved scan of an earlier format lacks
    screened_samples: int | None = None  # the informative ones, if the pairs were screened on those
    scan_seconds: float | None = None  # of all the shards that were merged
    triple_snps: int | None = None  # the SNPs whose triples were scanned
    quadruple_snps: int | None = None  # the SNPs whose sets of four were scanned
    grown_to: int | None = None  # the most SNPs that a grown set could have
    capped: Sequence[Sequence[int]] | None = None  # each size of set that filled its list, and the list's length
    explained_unlisted: int | None = None
    joint_unlisted: int | None = None
    snp_df: int | None = None  # the most degrees of freedom that any SNP's own test has


@dataclass(kw_only=True)
class ExposureFacts:
    """So many SNPs were tested against an exposure, or against the environments."""

    name: str
    levels: list[str]
    tests: int
    is_environment: bool


@dataclass(kw_only=True)
class MdrModelFacts:
    """MDR chose this set among those of its size."""

    snps: list[str]
    consistency: int  # the folds that it won
    accuracy: float  # balanced, in the samples that were left out
    p: float


@dataclass(kw_only=True)
class MdrFacts:
    """MDR found these models, of which the first is the best."""

    folds: int
    permutations: int
    models: list[MdrModelFacts]


@dataclass(kw_only=True)
class MethodFacts:
    """The published methods found these, beside the sets that they proposed."""

    blanket: list[str] | None = None  # the Markov blanket of the trait
    blanket_is_full: bool | None = None
    network_bic: float | None = None
    network_snps: int | None = None
    mdr: MdrFacts | None = None


@dataclass(kw_only=True)
class QqFacts:
    """The QQ plot has this many random pairs, whose tests of interaction have this inflation."""

    pairs: int
    inflation: float | None = field(metadata=_stored_as("lambda"))


@dataclass(kw_only=True)
class ReplicationFacts:
    """The listed sets were matched with this cohort's SNPs in this way. Format 1 lacks the facts with defaults."""

    rows_left_out: int = 0  # those with the verdict `none`
    lists_no_finding: bool = False
    suspects_left_out: int | None = None
    kinds: dict[str, int] | None = None  # how many sets were listed as each kind of finding
    absent_snps: list[str]
    absent_words: str | None = None  # the same SNPs, with why each is absent
    misplaced_snps: list[str] = field(default_factory=list)  # names that lie elsewhere in this cohort
    renamed_snps: list[str] = field(default_factory=list)  # matched by place
    proxies: Sequence[Sequence[Any]] = ()  # each is the listed SNP, its proxy and their r2
    unaligned_snps: list[str]  # whose direction is unknown
    other_build: bool = False
    shared_samples: int = 0  # about how many were in the first cohort too
    same_samples: bool = False
    flipped_snps: list[str]  # whose other allele was counted, as in the first cohort


@dataclass(kw_only=True)
class CohortFacts:
    """One cohort of a meta-analysis was aligned with the others in this way. SNPs have the cohort's own names."""

    name: str
    samples: int
    cases: int | None
    pairs: int  # that were joined
    transform: str | None
    trait_sd: float | None
    flipped_snps: list[str]
    renamed_snps: list[str]
    unaligned_snps: list[str]  # Their pairs were dropped.
    absent_snps: list[str]  # those of other cohorts
    other_build: bool
    larger_sets: int  # which `test` judged, and which are not joined


@dataclass(kw_only=True)
class OverlapFacts:
    """Two cohorts share samples, so their estimates have this correlation."""

    cohorts: list[str]
    correlation: float


@dataclass(kw_only=True)
class MetaFacts:
    """A meta-analysis joined these cohorts."""

    cohorts: list[CohortFacts]
    standardised: bool  # whether effects were put in each cohort's standard deviations, as their scales differ
    overlaps: list[OverlapFacts]
    pairs_of_one_cohort: int
    map_unit: str | None = None


@dataclass(kw_only=True)
class SeveralTraitsFacts:
    """A command of several traits gives an overview, a part for a trait, or a shard of the traits."""

    one_of_traits: int | None = None  # in a trait's part: the number of traits
    share_of_traits: Sequence[int] | None = None  # in a shard: K and N
    failed_traits: dict[str, str] | None = None  # in the overview: the cause for each
    chromosomes: list[list[Any]] | None = None  # in the overview: each one's name, and its first and last position


@dataclass(kw_only=True)
class AgreementFacts:
    """The data agree this far with the prior. `networks.joining.Agreement` explains the measures."""

    weight: float
    log_bayes_factor: float
    reliability: float = 1.0


@dataclass(kw_only=True)
class RegulonFacts:
    """The activities of these regulators were estimated from so many known links, and tried on held-out ones."""

    regulators: int
    links: int
    gain: float  # in log likelihood, over the regulators' own expression
    used: bool


@dataclass(kw_only=True)
class PriorFacts:
    """The links of `--prior` were matched and weighed in this way."""

    directed: bool
    links: int
    unmatched_links: int
    unmatched_names: int
    # In a search for epistasis:
    supported_pairs: int | None = None
    largest_weight: float | None = None
    # In a network:
    unlisted: float | None = None  # the probability of a link that the prior does not list
    agreement: AgreementFacts | None = None
    weight: float | None = None  # of the prior's log odds
    data_weight: float | None = None
    known_links: int | None = None  # from which those weights were learnt
    regulons: RegulonFacts | None = None


@dataclass(kw_only=True)
class ChainFacts:
    """A sampler ran these chains. The error is the largest standard error of a probability between them."""

    chains: int
    steps: int
    largest_error: float
    converged: bool


@dataclass(kw_only=True)
class VariableFacts:
    """The table of `network` has these samples and variables."""

    samples: int
    names: list[str] = field(metadata=_stored_as("variables"))
    dropped: dict[str, list[str]] = field(metadata=_stored_as("dropped_variables"))  # by the reason


@dataclass(kw_only=True)
class ListedVariableFacts:
    """The list of `--regulators` or `--roots` named this many variables."""

    variables: int
    unmatched_names: int


@dataclass(kw_only=True)
class FactorFacts:
    """The regressions allowed for this many hidden factors."""

    sought: bool  # or else their number was given, or the table is too small
    count: int
    variance_share: float | None = None
    cleared: bool | None = None  # whether the factors are shown to clear the table


@dataclass(kw_only=True)
class RowFacts:
    """The table's rows count as this many independent ones."""

    all: int
    effective: int
    confounded: bool | None = None  # whether shared factors dominate the table


@dataclass(kw_only=True)
class NetworkFacts:
    """A network was learnt in this way."""

    regulators: ListedVariableFacts | None = None
    roots: ListedVariableFacts | None = None
    discretised: list[str] | None = None  # the continuous variables that were cut into states
    logged: list[str] | None = None  # the skewed variables that were replaced by their logarithms
    missing_values: int | None = None
    factors: FactorFacts | None = None
    rows: RowFacts | None = None
    score: float | None = None  # of the one graph that a search returns


@dataclass(kw_only=True)
class LearntPriorFacts:
    """The command `prior` learnt link probabilities from these genes and pairs."""

    species: list[Any] = field(default_factory=list)
    genes: int
    skipped_annotations: dict[str, int] | None = None  # by the reason
    genes_without: dict[str, int] = field(default_factory=dict)  # by the kind of evidence
    linked: int
    unlinked: int
    base_rate: float
    bins: dict[str, dict[str, Any]]  # for each kind of evidence, its `cuts` and their `log_ratios`


@dataclass(kw_only=True)
class SelectionFacts:
    """The panel predicts the other SNPs with this accuracy, in samples that were held out of its choice."""

    windows: int
    held_out: int
    accuracy: float
    baseline: float  # the accuracy of always guessing the commonest genotype


@dataclass(kw_only=True)
class PlantedFacts:
    """A simulation planted this model in these SNPs."""

    model: str
    snps: list[str]
    heritability: float | None


@dataclass(kw_only=True)
class Record:
    """A record holds a command's settings, inputs and times, and the facts of each stage that it ran."""

    format_version: int | None = None  # only a result that was read from a folder has one
    version: str = ""
    command: str = ""
    settings: UsedSettings = field(default_factory=lambda: UsedSettings())
    seed: int | None = field(default=None, metadata=_KEEPS_NULL)
    inputs: list[dict[str, Any]] = field(default_factory=list)  # each file's path, bytes and sha256

    # The stages of a study, in their order.
    qc: QcFacts | None = None
    genes: GeneFacts | None = None
    follow_up: FollowUpFacts | None = field(default=None, metadata=_FLAT)
    conditions: list[str] | None = None  # the SNPs of --condition
    prior: PriorFacts | None = None
    replication: ReplicationFacts | None = field(default=None, metadata=_FLAT)
    null_model: NullModelFacts | None = field(default=None, metadata=_stored_as("refit"))
    correction: CorrectionFacts = field(default_factory=CorrectionFacts, metadata=_FLAT)
    search: SearchFacts = field(default_factory=SearchFacts, metadata=_FLAT)
    methods: MethodFacts = field(default_factory=MethodFacts, metadata=_FLAT)
    exposures: list[ExposureFacts] | None = None
    qq: QqFacts | None = None
    meta: MetaFacts | None = None
    several_traits: SeveralTraitsFacts = field(default_factory=SeveralTraitsFacts, metadata=_FLAT)

    # Networks, selection and simulation.
    variables: VariableFacts | None = field(default=None, metadata=_FLAT)
    network: NetworkFacts = field(default_factory=NetworkFacts, metadata=_FLAT)
    mcmc: ChainFacts | None = None
    learnt_prior: LearntPriorFacts | None = field(default=None, metadata=_FLAT)
    selection: SelectionFacts | None = field(default=None, metadata=_FLAT)
    planted: PlantedFacts | None = None
    skipped: list[str] | None = None  # why `power` left out some settings

    card_failure: str | None = None  # why the processor took over from the graphics card
    seconds: dict[str, float] = field(default_factory=dict)  # of each stage, and the `total`

    @property
    def map_unit(self) -> str:
        """Return the unit of a million positions: Mb on a physical map, and cM on a genetic one."""
        facts = self.qc or self.meta
        return (facts and facts.map_unit) or MEGABASES

    def is_before_format(self, version: int) -> bool:
        """Tell whether a version that wrote an earlier format made the result, and so may have done otherwise."""
        return self.format_version is not None and self.format_version < version


@dataclass(frozen=True, eq=False)
class Contents:
    """A summary, a figure or a report is made from a result's tables, by name, and its record."""

    tables: Mapping[str, pd.DataFrame]
    record: Record

    @property
    def kind(self) -> str:
        """Return the command, or else `overview` for several traits and `share` for a shard of them."""
        if self.record.several_traits.share_of_traits:
            return "share"
        return "overview" if "traits" in self.tables else self.record.command


def recorded(facts: Facts | None) -> Facts:
    """Return facts that this kind of result always has, such as the QC of a `run`."""
    if facts is None:
        raise LookupError("The record lacks facts that its command always gives.")
    return facts


def to_json(facts: Any) -> dict[str, Any]:
    """Return a record, or any of its dataclasses, as the dictionary that `run.json` and `Result.record` hold."""
    stored: dict[str, Any] = {}
    for each in dataclasses.fields(facts):
        value = getattr(facts, each.name)
        if value is None and each.default is None and "keeps_null" not in each.metadata:
            continue
        if "flat" in each.metadata:
            stored |= to_json(value)
        else:
            stored[_key(each)] = _json_value(value)
    return stored


def from_json(kind: type[Facts], stored: Mapping[str, Any]) -> Facts:
    """Return the dataclass that `to_json` gave this dictionary for. Keys that it has no field for are ignored."""
    values = {}
    for each, field_type in _typed_fields(kind):
        if "flat" in each.metadata:
            if _has_required_keys(field_type, stored):
                values[each.name] = from_json(field_type, stored)
        elif _key(each) in stored:
            values[each.name] = _typed_value(field_type, stored[_key(each)])
    return kind(**values)


def _key(each: dataclasses.Field) -> str:
    return each.metadata.get("key", each.name)


def _json_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return to_json(value)
    if isinstance(value, list):
        return [_json_value(item) for item in value]
    return value


def _typed_value(field_type: Any, value: Any) -> Any:
    if dataclasses.is_dataclass(field_type) and isinstance(field_type, type):
        # A key can have another meaning in another command: the `genes` of `prior` are a count.
        return from_json(field_type, value) if isinstance(value, Mapping) else None
    if typing.get_origin(field_type) is list and value is not None:
        (item_type,) = typing.get_args(field_type)
        return [_typed_value(item_type, item) for item in value]
    return value


def _typed_fields(kind: Any) -> list[tuple[dataclasses.Field, Any]]:
    """Return each field of a dataclass with its type, less any `| None`."""
    typed = []
    for each in dataclasses.fields(kind):
        is_optional = typing.get_origin(each.type) in (types.UnionType, typing.Union)
        typed.append((each, typing.get_args(each.type)[0] if is_optional else each.type))
    return typed


def _has_required_keys(kind: Any, stored: Mapping[str, Any]) -> bool:
    """Tell whether a flat dataclass was stored. It has no key of its own, so its fields without defaults tell."""
    return all(
        _key(each) in stored
        for each in dataclasses.fields(kind)
        if each.default is dataclasses.MISSING and each.default_factory is dataclasses.MISSING
    )
