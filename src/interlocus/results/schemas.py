"""Each column of each table: its name, type and meaning. Reading, writing and the manual's tables follow these."""

from typing import NamedTuple

from interlocus.stats.catalogue import STATISTICS, TESTS, Ranking

TEXT, LIST, NAME, WHOLE, NUMBER, P = "text", "list", "name", "whole number", "number", "P value"
LARGEST_SET = 3


class Column(NamedTuple):
    """A TEXT may be absent, a LIST may be empty, and a NAME is always there, even if it reads NA."""

    name: str  # with {} for the number of a set's member
    kind: str
    meaning: str
    style: str = ".6g"

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.name.format(k + 1) for k in range(LARGEST_SET)))


def _of_tests() -> list[Column]:
    columns = []
    for test in TESTS:
        if "statistic" in test.columns:
            columns += [
                Column(f"g2_{test.name}", NUMBER, f"The likelihood-ratio statistic of `p_{test.name}`", ".6f"),
                Column(f"f_{test.name}", NUMBER, f"For a quantitative trait, the F of `p_{test.name}`", ".6f"),
            ]
        if "df" in test.columns:
            columns.append(Column(f"df_{test.name}", WHOLE, "Its degrees of freedom"))
        columns.append(Column(f"p_{test.name}", P, f"The test of {test.meaning}"))
    return columns


def _with_interval(name: str, meaning: str, ends: str = "its 95% interval") -> list[Column]:
    low, high = (Column(f"{name}_{end}", NUMBER, f"The {end} end of {ends}") for end in ("low", "high"))
    return [Column(name, NUMBER, meaning), low, high]


def _snp(suffix: str = "") -> list[Column]:
    return [
        Column(f"snp{suffix}", TEXT, "The SNP's name"),
        Column(f"chr{suffix}", TEXT, "Its chromosome"),
        Column(f"pos{suffix}", WHOLE, "Its position in bases or, on a genetic map alone, in millionths of a cM"),
        Column(f"cm{suffix}", NUMBER, "Its place in centimorgans, where the map has them"),
        Column(f"allele{suffix}", TEXT, "The allele that is counted"),
    ]


def _nearest_gene(suffix: str = "") -> list[Column]:
    return [
        Column(f"gene{suffix}", TEXT, "With `--genes`: the nearest gene"),
        Column(f"gene_distance{suffix}", WHOLE, "How many bases away it is, and 0 inside it"),
    ]


_ENDS = [Column("source", NAME, "The parent, or one end of the link"), Column("target", NAME, "The other")]
_GENOTYPE = [
    Column("row", WHOLE, "The finding's row in `sets.tsv`, from 1"),
    Column("copies{}", WHOLE, "Of each SNP's counted allele"),
]
_NAMED = Column("genotype{}", TEXT, "The same, as the file of a cross names it")
_SIDE = [_GENOTYPE[0], Column("side", WHOLE, "Which of its SNPs: 1 for `snp1`")]
_STATUS_COUNTS = [Column("cases", WHOLE, "How many cases"), Column("controls", WHOLE, "How many controls")]
_TRAIT = Column("trait", NAME, "With several traits: which one")
_ACROSS_TRAITS = Column("p_across_traits", P, "With several traits: `p_adjusted` times their number")
_VERDICT = [
    Column("verdict", TEXT, "The [verdict](verdicts.md#verdicts). With several traits, it is corrected across them"),
    Column("verdict_in_trait", TEXT, "With several traits: the verdict in the trait's own folder"),
    Column("flags", LIST, "The [flags](verdicts.md#flags)"),
    Column("causes", LIST, "What each flag found, in words"),
]

SCHEMAS = {
    "sets": [
        _TRAIT,
        *_snp("{}"),
        Column("order", WHOLE, "How many SNPs the set has"),
        Column("n", WHOLE, "The samples that are called at all of them"),
        Column("mi", NUMBER, "The mutual information of the set and status, in nats", ".9f"),
        Column(
            "beta",
            NUMBER,
            "For a pair, the effect of the product of the allele counts in the refit: on the trait's chosen scale, or "
            "as a log odds ratio. In `scan`, that on the residuals of a quantitative trait",
        ),
        Column("se", NUMBER, "Its standard error"),
        Column("variance_explained", NUMBER, "The interaction's share of a quantitative trait's sum of squares"),
        *_of_tests(),
        Column("p_additive", P, "Case-control: the test of departure from odds that add"),
        Column("p_conditional", P, "The `interaction` test in the refit, with any robust errors, before inflation"),
        Column("lod", NUMBER, "The interaction's LOD score in the refit"),
        Column(
            "odds_ratio",
            NUMBER,
            "Case-control: e to the power of `beta`. It has one degree of freedom of the interaction's four, so it can "
            "be near 1 for a real one",
        ),
        Column(
            "ci_low", NUMBER, "The low end of the 95% interval of `odds_ratio` or, for a quantitative trait, `beta`"
        ),
        Column("ci_high", NUMBER, "The high end"),
        Column("test", TEXT, "The test that `p_adjusted` belongs to: `interaction`, `product` or `joint`"),
        Column(
            "p_adjusted",
            P,
            "The corrected P behind the verdict, from the refit. For an `explained` suspect, the one before it",
        ),
        _ACROSS_TRAITS,
        Column("p_bonferroni", P, "The same by Bonferroni's rule, with any weights"),
        Column(
            "q", P, "The least [false discovery rate](correction.md#the-false-discovery-rate) at which it is a finding"
        ),
        Column("q_interaction", P, "The least at which it is an `interaction`; none if a flag bars that verdict"),
        *_VERDICT,
        Column("main_effects", WHOLE, "How many of the set's SNPs lie at a locus with a main effect"),
        Column("found_by", LIST, "The methods that reported the set"),
        Column("clump_size", WHOLE, "How many sets the row stands for"),
        Column("prior_weight", NUMBER, "With `--prior`: what the interaction P is divided by"),
        Column("other_allele{}", TEXT, "The allele that is not counted"),
        Column("frequency{}", NUMBER, "Of the counted allele"),
        *_nearest_gene("{}"),
        Column("listed{}", TEXT, "From `test`: the listed SNP that this one is, or stands for"),
        Column("proxy_r2_{}", NUMBER, "From `test`: if it only stands for it, their r² in the first cohort"),
        Column(
            "direction",
            TEXT,
            "From `test`: whether the product term has the `same` sign as before or the `opposite`. It is `unknown` "
            "if the alleles cannot be aligned",
        ),
        Column("posterior", NUMBER, "From `mcmc`: the probability that one family holds the set and the trait"),
        Column("mdr_consistency", NUMBER, "From `mdr`: the folds that the set won"),
        Column("mdr_accuracy", NUMBER, "From `mdr`: the balanced accuracy on the samples left out"),
        Column("mdr_p", NUMBER, "From `mdr`: the permutation P of any association"),
        *(
            Column(name, NUMBER, f"From `scan --stat {name}`: {each.meaning}")
            for name, each in STATISTICS.items()
            if isinstance(each, Ranking) and each.offered
        ),
    ],
    "model": [
        Column("term", TEXT, "The whole `model`, a `locus` or an `interaction`"),
        Column("row", WHOLE, "The row in `sets.tsv` of the best finding that holds it"),
        *_snp("{}")[:4],
        Column("df", WHOLE, "The degrees of freedom that go with it. A locus takes its interactions along"),
        Column("lod", NUMBER, "The LOD score that the [joint model](verdicts.md#the-joint-model) loses without it"),
        Column("variance_explained", NUMBER, "The share of the variance that is lost. For a disease, Cox and Snell's"),
        Column("p", P, "The test of that loss, with no allowance for the search or for relatives"),
    ],
    "pair_map": [
        Column("snp{}", TEXT, "The first SNP of a window of neighbours"),
        Column("interaction", NUMBER, "-log10 P of the interaction, for the best pair that is known of the two", ".2f"),
        Column("joint", NUMBER, "The same for the joint test", ".2f"),
    ],
    "scales": [
        _GENOTYPE[0],
        _snp("{}")[0],
        Column("scale", TEXT, "A [usual scale](checks.md#scale). The first is the one that the trait was analysed on"),
        Column("parameter", NUMBER, "Its power or prevalence, where it has one"),
        Column("p", P, "The interaction's P on that scale, uncorrected"),
        Column("additive", TEXT, "`yes` if that scale makes the set additive"),
    ],
    "hubs": [
        _TRAIT,
        *_snp(),
        Column("beta", NUMBER, "How the allele's effect changes with each standard deviation of the polygenic score"),
        Column("se", NUMBER, "Its standard error"),
        Column("p", P, "The test of that product, in the refit"),
        Column("p_adjusted", P, "The same, corrected for the number of SNPs"),
        _ACROSS_TRAITS,
        *_VERDICT,
        *_nearest_gene(),
    ],
    "hub_effects": [
        Column("row", WHOLE, "The hub's row in `hubs.tsv`, from 1"),
        Column("score", NUMBER, "The mean polygenic score of a fifth of the samples, in standard deviations"),
        Column("n", WHOLE, "How many samples"),
        Column("beta", NUMBER, "The effect of the hub's allele in them"),
        Column("se", NUMBER, "Its standard error"),
    ],
    "clumps": [
        _GENOTYPE[0],
        *_snp("{}"),
        Column("correlation{}", NUMBER, "Of its allele count with that of the lead's SNP of the same number"),
        Column("p", P, "The lead's `test` of this set, before any refit. The lead comes first"),
    ],
    "intervals": [
        *_SIDE,
        *_snp()[:4],
        Column("start", WHOLE, "Where its [interval](genes.md#intervals) begins"),
        Column("end", WHOLE, "Where it ends"),
        Column("core_start", WHOLE, "The first SNP whose evidence is near the peak's"),
        Column("core_end", WHOLE, "The last. If the cause is typed, it should lie between these"),
        Column("snps", WHOLE, "How many such SNPs there are"),
        Column("locus", NAME, "The SNP of the best interaction at this locus. Sides at one locus share it"),
        Column("genes", LIST, "With `--genes`: those in the interval, the nearest to the SNP first"),
    ],
    "interval_genes": [
        *_SIDE,
        Column("gene", NAME, "A gene in that side's interval"),
        Column("id", NAME, "Its ID in the gene file, or else its name again"),
        _snp()[1],
        Column("start", WHOLE, "Its first base, counted from 1"),
        Column("end", WHOLE, "Its last"),
    ],
    "profiles": [
        *_SIDE,
        *_snp()[:4],
        Column("r2", NUMBER, "Its LD with that side's own SNP"),
        Column("p", P, "The finding's `test` with this SNP on that side, before any refit"),
    ],
    "samples": [
        Column("fid", NAME, "The family ID of a sample that was dropped or doubted. No other file names a sample"),
        Column("iid", NAME, "Its own ID"),
        Column("action", TEXT, "`dropped`, or `doubted` if it is to be checked"),
        Column("reason", TEXT, "The first filter that dropped it, or the doubt, in words"),
        Column("twin_fid", TEXT, "For a duplicate: the family ID of the copy that stays"),
        Column("twin_iid", TEXT, "That copy's own ID"),
    ],
    "fingerprint": [
        *_snp(),
        Column("other_allele", TEXT, "The allele that is not counted"),
        Column("frequency", NUMBER, "Of the counted allele"),
        Column("n", WHOLE, "The samples that are called"),
        Column(
            "sums", LIST, "Sums over all samples, by which `test` [notices shared ones](replication.md#shared-samples)"
        ),
    ],
    "snps": [
        *_snp(),
        Column("frequency", NUMBER, "Of that allele"),
        Column("missing", NUMBER, "The share of calls that are missing"),
        Column("p_hwe", NUMBER, "The exact Hardy-Weinberg test: in controls if there are any, and on X in females"),
        Column("n", WHOLE, "The samples that are called"),
        Column("g2", NUMBER, "The chi-square of the SNP's own test, given covariates, ancestry and the polygenic term"),
        Column("df", WHOLE, "Its degrees of freedom"),
        Column("lod", NUMBER, "The same chi-square as a LOD score"),
        Column("p", P, "Its P"),
        Column("p_adjusted", P, "The same, corrected for the number of SNPs"),
        Column("p_plain", P, "The SNP's test with nothing allowed for"),
    ],
    "risks": [
        *_GENOTYPE,
        *_STATUS_COUNTS,
        *_with_interval("risk", "The share of cases"),
        _NAMED,
    ],
    "means": [
        *_GENOTYPE,
        Column("n", WHOLE, "How many samples"),
        *_with_interval("mean", "The trait's mean, in its own units; none for fewer than 5 samples"),
        _NAMED,
    ],
    "traits": [
        Column("trait", NAME, "Its name"),
        Column("folder", NAME, "Where its own result lies. Past 50 traits, it is `-` for those with no interaction"),
        Column("kind", TEXT, "`binary` or `quantitative`"),
        Column("n", WHOLE, "The samples that have it"),
        Column("transform", TEXT, "The scale that it was analysed on"),
        Column("heritability", NUMBER, "The share of its variance, given the covariates, that SNPs explain additively"),
        Column("inflation", NUMBER, "What its refitted statistics were divided by"),
        Column("interactions", WHOLE, "How many sets are an `interaction`, by the trait's own verdicts"),
        Column("suspects", WHOLE, "How many are a `suspect`"),
        Column("scale_dependent", WHOLE, "How many are `scale-dependent`"),
    ],
    "loci": [
        *_snp()[:4],
        Column("traits", WHOLE, "In how many traits this SNP, or one in LD with it, interacts"),
        Column("interactions", WHOLE, "In how many interactions"),
        Column("names", NAME, "Those traits"),
        *_nearest_gene(),
    ],
    "locus_pairs": [
        *_snp("{}")[:4],
        *_nearest_gene("{}"),
        Column("q_interaction", P, "That of its strongest interaction, across the traits"),
        Column(
            "traits", WHOLE, "In how many traits these loci interact, at a false discovery rate of 5% across traits"
        ),
        Column("names", NAME, "Those traits, the strongest first"),
    ],
    "qq": [
        Column("expected", NUMBER, "-log10 P of the interaction test, by chance"),
        Column("observed", NUMBER, "The same quantile among random pairs"),
        Column("low", NUMBER, "The low end of the 95% band of chance"),
        Column("high", NUMBER, "The high end"),
    ],
    "ancestry": [
        Column("pc1", NUMBER, "The middle of a bin of the first ancestry component"),
        Column("pc2", NUMBER, "That of the second"),
        *_STATUS_COUNTS,
        Column("n", WHOLE, "How many samples, for a quantitative trait"),
    ],
    "edges": [
        *_ENDS,
        Column("probability", NUMBER, "Of the edge in this direction"),
        Column("adjacency", NUMBER, "Of an edge in either direction"),
        Column("error", NUMBER, "The standard error of `probability` between chains"),
        Column("data_probability", NUMBER, "From `regression` with `--prior`: `probability` by the data alone"),
        Column("prior_probability", NUMBER, "What that prior gave the link"),
    ],
    "prior": [
        *_ENDS,
        Column("probability", NUMBER, "That the two genes are linked"),
        Column("go", NUMBER, "Their GO similarity"),
        Column("cocitation", NUMBER, "The evidence of their shared papers"),
    ],
    "selected": [*_snp()[:4], Column("cluster", WHOLE, "The cluster that it was chosen from")],
    "accuracy": [
        Column("snps", WHOLE, "The size of the panel"),
        Column("accuracy", NUMBER, "The share of the other SNPs' genotypes predicted right, in held-out samples"),
        Column("baseline", NUMBER, "The same by always guessing the commonest genotype"),
    ],
    "classifiers": [
        Column("classifier", TEXT, "The kind of classifier"),
        Column("accuracy", NUMBER, "The share of samples classed right, by cross-validation"),
        Column("balanced_accuracy", NUMBER, "The mean of sensitivity and specificity"),
        Column("f1", NUMBER, "The harmonic mean of precision and sensitivity"),
    ],
    "power": [
        Column("model", TEXT, "The model that was simulated"),
        Column("method", TEXT, "The method that was applied"),
        Column("trait", TEXT, "`quantitative`. A case-control study has no such column"),
        *(
            Column(name, WHOLE, "The setting of that name")
            for name in ("order", "snps", "cases", "controls", "samples")
        ),
        *(
            Column(name, NUMBER, "The setting of that name")
            for name in ("heritability", "lambda", "r2", "maf", "prevalence", "polygenic", "missing", "min_maf")
        ),
        Column("replicates", WHOLE, "How many studies"),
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


def columns_of(table: str) -> dict[str, Column]:
    return {name: column for column in SCHEMAS.get(table, ()) for name in column.names}
