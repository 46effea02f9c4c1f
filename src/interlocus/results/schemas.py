"""Each column of each table has a name, a type and a meaning here. Reading, writing and the manual follow these."""

import itertools
from typing import NamedTuple

from interlocus.stats.catalogue import LARGEST_SET, STATISTICS, TESTS, Ranking

# A column is of one of these kinds.
TEXT = "text"  # it may be absent
LIST = "list"  # it may be empty
NAME = "name"  # it is always there, even if it reads NA
WHOLE = "whole number"
NUMBER = "number"
P = "P value"  # it is held as its logarithm too


class Field(NamedTuple):
    """A field describes one column, or a column for each SNP of a set."""

    name: str  # with {} for the number of a set's member
    kind: str
    meaning: str
    style: str = ".6g"  # the format of its numbers

    @property
    def names(self) -> list[str]:
        """Return the names of its columns."""
        return list(dict.fromkeys(self.name.format(k + 1) for k in range(LARGEST_SET)))


def _test_columns() -> list[Field]:
    """Return the statistic, degrees of freedom and P of each test in the catalogue, as far as it has them."""
    columns = []
    for test in TESTS:
        if "statistic" in test.columns:
            columns += [
                Field(f"g2_{test.name}", NUMBER, f"The likelihood-ratio statistic of `p_{test.name}`", ".6f"),
                Field(f"f_{test.name}", NUMBER, f"For a quantitative trait, the F of `p_{test.name}`", ".6f"),
            ]
        if "df" in test.columns:
            columns.append(Field(f"df_{test.name}", WHOLE, "Its degrees of freedom"))
        columns.append(Field(f"p_{test.name}", P, f"The test of {test.meaning}"))
    return columns


def _with_interval(name: str, meaning: str, ends: str = "its 95% interval") -> list[Field]:
    low, high = (Field(f"{name}_{end}", NUMBER, f"The {end} end of {ends}") for end in ("low", "high"))
    return [Field(name, NUMBER, meaning), low, high]


def _name(suffix: str = "") -> Field:
    return Field(f"snp{suffix}", TEXT, "The SNP's name")


def _chromosome(suffix: str = "") -> Field:
    return Field(f"chr{suffix}", TEXT, "Its chromosome")


def _name_and_place(suffix: str = "") -> list[Field]:
    return [
        _name(suffix),
        _chromosome(suffix),
        Field(f"pos{suffix}", WHOLE, "Its position in bases or, on a genetic map alone, in millionths of a cM"),
        Field(f"cm{suffix}", NUMBER, "Its place in centimorgans, where the map has them"),
    ]


def _snp(suffix: str = "") -> list[Field]:
    return [*_name_and_place(suffix), Field(f"allele{suffix}", TEXT, "The allele that is counted")]


def _nearest_gene(suffix: str = "") -> list[Field]:
    return [
        Field(f"gene{suffix}", TEXT, "With `--genes`: the nearest gene"),
        Field(f"gene_distance{suffix}", WHOLE, "How many bases away it is, and 0 inside it"),
    ]


_ENDS = [Field("source", NAME, "The parent, or one end of the link"), Field("target", NAME, "The other")]
_ROW = Field("row", WHOLE, "The finding's row in `sets.tsv`, from 1")
_GENOTYPE = [_ROW, Field("copies{}", WHOLE, "Of each SNP's counted allele")]
_GENOTYPE_NAME = Field("genotype{}", TEXT, "The same, as the file of a cross names it")
_SIDE = [_ROW, Field("side", WHOLE, "Which of its SNPs: 1 for `snp1`")]
_STATUS_COUNTS = [Field("cases", WHOLE, "How many cases"), Field("controls", WHOLE, "How many controls")]
_TRAIT = Field("trait", NAME, "With several traits: which one")
_ACROSS_TRAITS = Field("p_across_traits", P, "With several traits: `p_adjusted` times their number")
_VERDICT = [
    Field("verdict", TEXT, "The [verdict](verdicts.md#verdicts). With several traits, it is corrected across them"),
    Field("verdict_in_trait", TEXT, "With several traits: the verdict in the trait's own folder"),
    Field("flags", LIST, "The [flags](verdicts.md#flags)"),
    Field("causes", LIST, "What each flag found, in words"),
]

# The terms of a pair's interaction are the products of each SNP's allele count (a) and heterozygosity (d).
_TERMS = ("aa", "ad", "da", "dd")
SCORE_COLUMNS = [f"score_{term}" for term in _TERMS]
INFORMATION_COLUMNS = [f"info_{one}_{other}" for one, other in itertools.combinations_with_replacement(_TERMS, 2)]
_OTHER_ALLELES = Field("other_allele{}", TEXT, "The allele that is not counted")
_ACROSS_COHORTS = [
    Field("cohorts", WHOLE, "From `meta`: how many cohorts have the pair"),
    Field("directions", TEXT, "From `meta`: the sign of `beta` in each cohort, and `?` where it has none"),
    Field("p_heterogeneity", P, "From `meta`: Cochran's test that `beta` differs among the cohorts"),
    Field("i2", NUMBER, "From `meta`: I², the share of its variation among the cohorts that is beyond chance"),
]
_OUTCOME = [
    Field("outcome", TEXT, "From `test`, for a listed interaction: its [outcome](replication.md#outcomes)"),
    Field("power", NUMBER, "This cohort's power to replicate it"),
]
_EXPOSURE = Field("exposure", NAME, "The name of the exposure, or of the environments' column")


def _in_each_level(meaning: str) -> list[Field]:
    return [
        Field("finding", NAME, "Its SNPs, as in that row"),
        _EXPOSURE,
        Field("level", NAME, "One of its levels or environments, or a third of the samples by a number"),
        Field("n", WHOLE, "How many samples"),
        Field("beta", NUMBER, meaning),
        Field("se", NUMBER, "Its standard error"),
        Field("p_heterogeneity", P, "The test that `beta` differs among the levels, uncorrected"),
    ]


SCHEMAS = {
    "sets": [
        _TRAIT,
        *_snp("{}"),
        Field("order", WHOLE, "How many SNPs the set has"),
        Field("n", WHOLE, "The samples that are called at all of them"),
        Field("mi", NUMBER, "The mutual information of the set and status, in nats", ".9f"),
        Field(
            "beta",
            NUMBER,
            "The effect of a pair's product of allele counts, or of a rule, in the refit beside the SNPs' genotypes: "
            "on the trait's chosen scale, or as a log odds ratio. In `scan`, that on a quantitative trait's residuals",
        ),
        Field("se", NUMBER, "Its standard error"),
        Field("variance_explained", NUMBER, "The interaction's share of a quantitative trait's sum of squares"),
        *_test_columns(),
        Field("p_additive", P, "Case-control: the test of departure from odds that add"),
        Field(
            "p_conditional",
            P,
            "The `interaction` test in the refit, or a rule's, with any robust errors, before inflation",
        ),
        Field("lod", NUMBER, "The interaction's LOD score in the refit"),
        Field(
            "odds_ratio",
            NUMBER,
            "Case-control: e to the power of `beta`. It has one degree of freedom of the interaction's four, so it can "
            "be near 1 for a real one",
        ),
        Field("ci_low", NUMBER, "The low end of the 95% interval of `odds_ratio` or, for a quantitative trait, `beta`"),
        Field("ci_high", NUMBER, "The high end"),
        Field("test", TEXT, "The test that `p_adjusted` belongs to: `interaction`, `product`, `rule` or `joint`"),
        Field("p", P, "The P of that test, uncorrected"),
        Field(
            "p_adjusted",
            P,
            "The corrected P behind the verdict, from the refit. For an `explained` suspect, the one before it",
        ),
        _ACROSS_TRAITS,
        Field("p_bonferroni", P, "The same by Bonferroni's rule, with any weights"),
        Field(
            "q", P, "The least [false discovery rate](correction.md#the-false-discovery-rate) at which it is a finding"
        ),
        Field("q_interaction", P, "The least at which it is an `interaction`; none if a flag bars that verdict"),
        *_VERDICT,
        Field("rule", TEXT, "For a [grown set](larger-sets.md): who meets its rule, in words"),
        Field("rule_copies", TEXT, "The copies of each SNP's counted allele that meet it, such as `1 or 2; 0; 2`"),
        Field("n_rule", WHOLE, "How many samples meet it"),
        Field("in_rule", NUMBER, "Their share of cases, or their mean in the trait's own units"),
        Field("outside_rule", NUMBER, "The same for all other samples"),
        Field("main_effects", WHOLE, "How many of the set's SNPs lie at a locus with a main effect"),
        Field("found_by", LIST, "The methods that reported the set"),
        Field("clump_size", WHOLE, "How many sets the row stands for"),
        Field("prior_weight", NUMBER, "With `--prior`: what the interaction P is divided by"),
        _OTHER_ALLELES,
        Field("frequency{}", NUMBER, "Of the counted allele"),
        *_nearest_gene("{}"),
        Field("listed{}", TEXT, "From `test`: the listed SNP that this one is, or stands for"),
        Field("proxy_r2_{}", NUMBER, "From `test`: if it only stands for it, their r² in the first cohort"),
        Field(
            "direction",
            TEXT,
            "From `test`: whether the product or the rule has the `same` sign as before or the `opposite`. "
            "It is `unknown` "
            "if the alleles cannot be aligned",
        ),
        *_OUTCOME,
        *_ACROSS_COHORTS,
        Field("posterior", NUMBER, "From `mcmc`: the probability that one family holds the set and the trait"),
        Field("mdr_consistency", NUMBER, "From `mdr`: the folds that the set won"),
        Field("mdr_accuracy", NUMBER, "From `mdr`: the balanced accuracy on the samples left out"),
        Field("mdr_p", NUMBER, "From `mdr`: the permutation P of any association"),
        *(
            Field(name, NUMBER, f"From `scan --stat {name}`: {each.meaning}")
            for name, each in STATISTICS.items()
            if isinstance(each, Ranking) and each.offered
        ),
    ],
    "pairs": [
        _name("{}"),
        Field("allele{}", TEXT, "The allele that is counted"),
        _OTHER_ALLELES,
        Field("n", WHOLE, "The samples that have both SNPs"),
        Field("beta", NUMBER, "The effect of the product of the allele counts, as in `sets.tsv`"),
        Field("se", NUMBER, "Its standard error. For a disease it follows from `beta` and the likelihood ratio"),
        Field("p", P, "The test of that product, uncorrected"),
        Field("p_interaction", P, "The test of all four terms of the interaction, uncorrected"),
        Field("r2", NUMBER, "The LD between the two SNPs", ".3g"),
        Field("flags", LIST, "The [flags](verdicts.md#flags) that would bar the verdict `interaction`"),
        *_ACROSS_COHORTS,
        *(
            Field(name, NUMBER, "A term's score: `a` is a SNP's allele count, and `d` its heterozygosity", ".7g")
            for name in SCORE_COLUMNS
        ),
        *(Field(name, NUMBER, "The covariance of those two scores", ".7g") for name in INFORMATION_COLUMNS),
    ],
    "listed": [
        *_snp(),
        Field("other_allele", TEXT, "The allele that is not counted"),
        Field("frequency", NUMBER, "Of the counted allele"),
        Field("beta", NUMBER, "The SNP's own additive effect, as in `snps.tsv`"),
        Field("se", NUMBER, "Its standard error"),
    ],
    "cohort_effects": [
        _ROW,
        Field("cohort", NAME, "The name of the cohort's folder"),
        Field("n", WHOLE, "Its samples that have both SNPs"),
        Field("beta", NUMBER, "Its estimate, for the alleles and in the units of `sets.tsv`"),
        Field("se", NUMBER, "Its standard error"),
    ],
    "model": [
        Field("term", TEXT, "The whole `model`, a `locus` or an `interaction`"),
        Field("row", WHOLE, "The row in `sets.tsv` of the best finding that holds it"),
        *_name_and_place("{}"),
        Field("df", WHOLE, "The degrees of freedom that go with it. A locus takes its interactions along"),
        Field("lod", NUMBER, "The LOD score that the [joint model](verdicts.md#the-joint-model) loses without it"),
        Field("variance_explained", NUMBER, "The share of the variance that is lost. For a disease, Cox and Snell's"),
        Field("p", P, "The test of that loss, with no allowance for the search or for relatives"),
    ],
    "pair_map": [
        Field("snp{}", TEXT, "The first SNP of a window of neighbours"),
        Field("interaction", NUMBER, "-log10 P of the interaction, for the best pair that is known of the two", ".2f"),
        Field("joint", NUMBER, "The same for the joint test", ".2f"),
    ],
    "scales": [
        _ROW,
        _name("{}"),
        Field("scale", TEXT, "The [curve of the other loci, or a named scale](checks.md#scale)"),
        Field("parameter", NUMBER, "Its power or prevalence, where it has one"),
        Field("p", P, "The interaction's P on that scale, uncorrected"),
        Field("additive", TEXT, "`yes` if that scale makes the set additive"),
    ],
    "hubs": [
        _TRAIT,
        *_snp(),
        Field("beta", NUMBER, "How the allele's effect changes with each standard deviation of the polygenic score"),
        Field("se", NUMBER, "Its standard error"),
        Field("p", P, "The test of that product, in the refit"),
        Field("p_adjusted", P, "The same, corrected for the number of SNPs"),
        _ACROSS_TRAITS,
        *_VERDICT,
        *_nearest_gene(),
        Field("listed", TEXT, "From `test`: the listed SNP that this one is"),
        Field("direction", TEXT, "From `test`: whether `beta` has the `same` sign as before, or the `opposite`"),
        *_OUTCOME,
    ],
    "hub_effects": [
        Field("row", WHOLE, "The hub's row in `hubs.tsv`, from 1"),
        Field("score", NUMBER, "The mean polygenic score of a fifth of the samples, in standard deviations"),
        Field("n", WHOLE, "How many samples"),
        Field("beta", NUMBER, "The effect of the hub's allele in them"),
        Field("se", NUMBER, "Its standard error"),
    ],
    "exposures": [
        _TRAIT,
        _EXPOSURE,
        *_snp(),
        Field(
            "beta",
            NUMBER,
            "How the allele's effect changes with each unit of a number, or from the first of two levels to the "
            "second. Words are in alphabetical order",
        ),
        Field("se", NUMBER, "Its standard error"),
        Field("p", P, "The test that the allele's effect differs, in the refit"),
        Field("p_adjusted", P, "The same, corrected for the number of SNPs"),
        _ACROSS_TRAITS,
        *_VERDICT,
        *_nearest_gene(),
    ],
    "exposure_effects": [
        Field("row", WHOLE, "The locus's row in `exposures.tsv`, from 1"),
        *_in_each_level("The effect of its allele in them"),
    ],
    "strata": [_ROW, *_in_each_level("The effect of the pair's product, or of the rule, in them")],
    "clumps": [
        _ROW,
        *_snp("{}"),
        Field("correlation{}", NUMBER, "Of its allele count with that of the lead's SNP of the same number"),
        Field("p", P, "The lead's `test` of this set, before any refit. The lead comes first"),
    ],
    "intervals": [
        *_SIDE,
        *_name_and_place(),
        Field("start", WHOLE, "Where its [interval](genes.md#intervals) begins"),
        Field("end", WHOLE, "Where it ends"),
        Field("core_start", WHOLE, "The first SNP whose evidence is near the peak's"),
        Field("core_end", WHOLE, "The last. If the cause is typed, it should lie between these"),
        Field("snps", WHOLE, "How many such SNPs there are"),
        Field("locus", NAME, "The SNP of the best interaction at this locus. Sides at one locus share it"),
        Field("genes", LIST, "With `--genes`: those in the interval, the nearest to the SNP first"),
    ],
    "interval_genes": [
        *_SIDE,
        Field("gene", NAME, "A gene in that side's interval"),
        Field("id", NAME, "Its ID in the gene file, or else its name again"),
        _chromosome(),
        Field("start", WHOLE, "Its first base, counted from 1"),
        Field("end", WHOLE, "Its last"),
    ],
    "profiles": [
        *_SIDE,
        *_name_and_place(),
        Field("r2", NUMBER, "Its LD with that side's own SNP"),
        Field("p", P, "The finding's `test` with this SNP on that side, before any refit"),
    ],
    "samples": [
        Field("fid", NAME, "The family ID of a sample that was dropped or doubted. No other file names a sample"),
        Field("iid", NAME, "Its own ID"),
        Field("action", TEXT, "`dropped`, or `doubted` if it is to be checked"),
        Field("reason", TEXT, "The first filter that dropped it, or the doubt, in words"),
        Field("twin_fid", TEXT, "For a duplicate: the family ID of the copy that stays"),
        Field("twin_iid", TEXT, "That copy's own ID"),
    ],
    "fingerprint": [
        *_snp(),
        Field("other_allele", TEXT, "The allele that is not counted"),
        Field("frequency", NUMBER, "Of the counted allele"),
        Field("n", WHOLE, "The samples that are called"),
        Field(
            "sums", LIST, "Sums over all samples, by which `test` [notices shared ones](replication.md#shared-samples)"
        ),
    ],
    "snps": [
        *_snp(),
        Field("frequency", NUMBER, "Of that allele"),
        Field("missing", NUMBER, "The share of calls that are missing"),
        Field("p_hwe", NUMBER, "The exact Hardy-Weinberg test: in controls if there are any, and on X in females"),
        Field("n", WHOLE, "The samples that are called"),
        Field("g2", NUMBER, "The chi-square of the SNP's own test, given covariates, ancestry and the polygenic term"),
        Field("df", WHOLE, "Its degrees of freedom"),
        Field("lod", NUMBER, "The same chi-square as a LOD score"),
        Field("p", P, "Its P"),
        Field("p_adjusted", P, "The same, corrected for the number of SNPs"),
        Field("p_plain", P, "The SNP's test with nothing allowed for"),
        Field("beta", NUMBER, "The additive effect of a copy of that allele, given the same terms as `g2`"),
        Field("se", NUMBER, "Its standard error"),
        Field("info", NUMBER, "With dosages: their imputation r2, as `--mach-r2-filter` has it"),
    ],
    "risks": [
        *_GENOTYPE,
        *_STATUS_COUNTS,
        *_with_interval("risk", "The share of cases"),
        _GENOTYPE_NAME,
    ],
    "rules": [
        _ROW,
        Field("meets", TEXT, "Whether these samples meet `all` of the rule's conditions, `all but one`, or `fewer`"),
        Field("side", WHOLE, "For `all but one`, the SNP whose condition they fail: 1 for `snp1`"),
        Field("condition", TEXT, "That condition, as copies of the SNP's counted allele, such as `1 or 2`"),
        *_STATUS_COUNTS,
        *_with_interval("risk", "The share of cases"),
        Field("n", WHOLE, "For a quantitative trait: how many samples"),
        *_with_interval("mean", "Their mean, in the trait's own units; none for fewer than 5 samples"),
    ],
    "means": [
        *_GENOTYPE,
        Field("n", WHOLE, "How many samples"),
        *_with_interval("mean", "The trait's mean, in its own units; none for fewer than 5 samples"),
        _GENOTYPE_NAME,
    ],
    "traits": [
        Field("trait", NAME, "Its name"),
        Field("folder", NAME, "Where its own result lies. Past 50 traits, it is `-` for those with no interaction"),
        Field("kind", TEXT, "`binary` or `quantitative`"),
        Field("n", WHOLE, "The samples that have it"),
        Field("transform", TEXT, "The scale that it was analysed on"),
        Field("heritability", NUMBER, "The share of its variance, given the covariates, that SNPs explain additively"),
        Field("inflation", NUMBER, "What its refitted statistics were divided by"),
        Field("interactions", WHOLE, "How many sets are an `interaction`, by the trait's own verdicts"),
        Field("suspects", WHOLE, "How many are a `suspect`"),
        Field("scale_dependent", WHOLE, "How many are `scale-dependent`"),
    ],
    "loci": [
        *_name_and_place(),
        Field("traits", WHOLE, "In how many traits this SNP, or one in LD with it, interacts"),
        Field("interactions", WHOLE, "In how many interactions"),
        Field("names", NAME, "Those traits"),
        *_nearest_gene(),
    ],
    "locus_pairs": [
        *_name_and_place("{}"),
        *_nearest_gene("{}"),
        Field("q_interaction", P, "That of its strongest interaction, across the traits"),
        Field("traits", WHOLE, "In how many traits these loci interact, at a false discovery rate of 5% across traits"),
        Field("names", NAME, "Those traits, the strongest first"),
    ],
    "qq": [
        Field("expected", NUMBER, "-log10 P of the interaction test, by chance"),
        Field("observed", NUMBER, "The same quantile among random pairs"),
        Field("low", NUMBER, "The low end of the 95% band of chance"),
        Field("high", NUMBER, "The high end"),
    ],
    "ancestry": [
        Field("pc1", NUMBER, "The middle of a bin of the first ancestry component"),
        Field("pc2", NUMBER, "That of the second"),
        *_STATUS_COUNTS,
        Field("n", WHOLE, "How many samples, for a quantitative trait"),
    ],
    "edges": [
        *_ENDS,
        Field("probability", NUMBER, "Of the edge in this direction"),
        Field("adjacency", NUMBER, "Of an edge in either direction"),
        Field("error", NUMBER, "The standard error of `probability` between chains"),
        Field("data_probability", NUMBER, "From `regression` with `--prior`: `probability` by the data alone"),
        Field("prior_probability", NUMBER, "What that prior gave the link"),
    ],
    "activities": [
        Field("regulator", TEXT, "A regulator with known targets"),
        Field("sample", WHOLE, "The sample's place in the table, from 1"),
        Field("activity", NUMBER, "In standard deviations. A high one means that most of the targets are high"),
    ],
    "graphs": [
        Field("run", WHOLE, "The run of the published sampler"),
        Field("graph", WHOLE, "The graph's place among that run's samples"),
        Field("weight", NUMBER, "Its share of the run's posterior. Graphs with less than 0.001 are left out"),
        *_ENDS,
    ],
    "prior": [
        *_ENDS,
        Field("probability", NUMBER, "That the two genes are linked"),
        Field("go", NUMBER, "Their GO similarity"),
        Field("cocitation", NUMBER, "The evidence of their shared papers"),
    ],
    "selected": [*_name_and_place(), Field("cluster", WHOLE, "With `--count`: the cluster that it was chosen from")],
    "tags": [
        *_name_and_place(),
        Field("tag", NAME, "The SNP of the panel that is most correlated with it, on its chromosome"),
        Field("r2", NUMBER, "Their squared correlation, in the samples that are called at both"),
    ],
    "accuracy": [
        Field("snps", WHOLE, "The size of the panel"),
        Field("accuracy", NUMBER, "The share of the other SNPs' genotypes predicted right, in held-out samples"),
        Field("baseline", NUMBER, "The same by always guessing the commonest genotype"),
    ],
    "classifiers": [
        Field("classifier", TEXT, "The kind of classifier"),
        Field("accuracy", NUMBER, "The share of samples classed right, by cross-validation"),
        Field("balanced_accuracy", NUMBER, "The mean of sensitivity and specificity"),
        Field("f1", NUMBER, "The harmonic mean of precision and sensitivity"),
    ],
    "power": [
        Field("model", TEXT, "The model that was simulated"),
        Field("method", TEXT, "The method that was applied"),
        Field("trait", TEXT, "`quantitative`. A case-control study has no such column"),
        *(Field(name, WHOLE, "The setting of that name") for name in ("order", "snps", "cases", "controls", "samples")),
        *(
            Field(name, NUMBER, "The setting of that name")
            for name in ("heritability", "lambda", "r2", "maf", "prevalence", "polygenic", "missing", "min_maf")
        ),
        Field("replicates", WHOLE, "How many studies"),
        *_with_interval("power", "The share in which the first row is exactly the planted set, and significant"),
        *_with_interval("power_interaction", "The share in which it also has the verdict `interaction`"),
        *_with_interval(
            "power_lax",
            "The share in which the method's report holds every planted SNP, whatever else it holds, and tested or "
            "not. This is the papers' rule",
        ),
        *_with_interval(
            "false_findings",
            "The share with a significant finding of any kind that holds a SNP away from the planted loci. Each of the "
            "three kinds is held to `--alpha`. With `--polygenic`, only interactions count",
        ),
        *_with_interval("seconds", "The median time of a study", "the middle half"),
    ],
}


def columns_of(table: str) -> dict[str, Field]:
    """Return the fields of a table, by the name of each column. A table that is not known has none."""
    return {name: column for column in SCHEMAS.get(table, ()) for name in column.names}
