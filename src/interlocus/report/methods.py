"""The methods paragraph of a report is written from the record. The summary shares some of its phrases."""

from collections.abc import Callable, Iterator

from interlocus.data.crosses.designs import NAMES
from interlocus.data.crosses.hmm import ERROR_RATE
from interlocus.errors import some_of
from interlocus.networks.gao_wang_mcmc import AGREEMENT
from interlocus.report.network_methods import network_methods
from interlocus.report.text import counted
from interlocus.results.intervals import DROP
from interlocus.results.record import ChainFacts, FocalSnpFacts, QcFacts, Record, recorded
from interlocus.settings.study import USUAL_R2
from interlocus.verdicts.checks.linkage import USUAL_REACH

_HALF_A_DIGIT = 0.005  # inflations are given to two decimals, so a smaller difference would not show
CITATIONS = {
    "Wan et al. 2010": (
        "BOOST: a fast approach to detecting gene-gene interactions in genome-wide case-control studies. American "
        "Journal of Human Genetics 87:325-340."
    ),
    "Han, Chen and Talebizadeh 2011": (
        "FEPI-MB: identifying SNPs-disease association using a Markov Blanket-based approach. BMC Bioinformatics "
        "12(Suppl 12):S3."
    ),
    "Guo et al. 2019": (
        "Epi-GTBN: an approach of epistasis mining based on genetic Tabu algorithm and Bayesian network. BMC "
        "Bioinformatics 20:444."
    ),
    "Gao and Wang 2011": (
        "Quantitative utilization of prior biological knowledge in the Bayesian network modeling of gene expression "
        "data. BMC Bioinformatics 12:359."
    ),
    "Segura et al. 2012": (
        "An efficient multi-locus mixed-model approach for genome-wide association studies in structured populations. "
        "Nature Genetics 44:825-830."
    ),
    "Benjamini and Hochberg 1995": (
        "Controlling the false discovery rate: a practical and powerful approach to multiple testing. Journal of the "
        "Royal Statistical Society B 57:289-300."
    ),
    "Kooperberg and LeBlanc 2008": (
        "Increasing the power of identifying gene x gene interactions in genome-wide association studies. Genetic "
        "Epidemiology 32:255-263."
    ),
    "Jannink 2007": (
        "Identifying quantitative trait locus by genetic background interactions in association studies. Genetics "
        "176:553-561."
    ),
    "Broman et al. 2003": "R/qtl: QTL mapping in experimental crosses. Bioinformatics 19:889-890.",
    "Keller 2014": (
        "Gene x environment interaction studies have not properly controlled for potential confounders: the problem "
        "and the (simple) solution. Biological Psychiatry 75:18-24."
    ),
    "Liang et al. 2008": (
        "Mixtures of g priors for Bayesian variable selection. Journal of the American Statistical Association "
        "103:410-423."
    ),
    "Efron 2009": "Are a set of microarrays independent of each other? Annals of Applied Statistics 3:922-942.",
    "Lin and Sullivan 2009": (
        "Meta-analysis of genome-wide association studies with overlapping subjects. American Journal of Human "
        "Genetics 85:862-872."
    ),
    "Xing et al. 2021": "K-MIGS, a selection of informative SNPs. In Chinese.",
}


def methods_paragraph(kind: str, record: Record) -> str:
    """Describe the methods of this kind of result, as a paper would."""
    sentences = list(_METHODS[kind](record))
    seed = "" if record.seed is None else f", with seed {record.seed}"
    sentences.append(f"The analysis used interlocus {record.version}{seed}.")
    return " ".join(sentences)


# The phrases that the summary shares.


def samples_of(qc: QcFacts) -> str:
    """Count the cases and controls, or the samples that have a quantitative trait."""
    if qc.cases is not None and qc.controls is not None:
        return f"{counted(qc.cases, 'case')} and {counted(qc.controls, 'control')}"
    return f"{counted(qc.samples, 'sample')} with {qc.trait_label}"


def correction_rule(record: Record) -> str:
    """Say what P values were corrected for, and how."""
    correction = record.correction
    sets = "the listed sets" if correction.tests is None else counted(correction.tests, "set")
    if record.follow_up and _is_among(record):
        sets = f"the {counted(recorded(correction.tests), 'pair')} of {record.follow_up.focal.snps:,} listed SNPs"
    elif record.follow_up:
        sets = f"the {sets} that hold {_focal_snps(record.follow_up.focal)}"
    elif record.replication and record.replication.kinds:
        nouns = {"interaction": "interaction", "joint": "joint effect", "main-effect": "main effect"}
        kinds = [counted(count, nouns[kind]) for kind, count in record.replication.kinds.items() if count]
        sets = f"the listed findings of their own kind ({', '.join(kinds)})"
    if permutations := record.settings["permutations"]:
        return f"{sets} by {permutations:,} resampled studies"
    if correction.effective_tests is not None:
        counting = "which" if _is_among(record) else "whose pairs"
        return (
            f"{sets}, {counting}, with up to two tests each, count as {correction.effective_tests:,} independent tests"
        )
    return f"{sets} by Bonferroni's rule"


def _is_among(record: Record) -> bool:
    return record.settings.get("among") is not None


def _focal_snps(focal: FocalSnpFacts) -> str:
    listed = "the listed SNP" if focal.snps == 1 else f"one of {focal.snps:,} listed SNPs"
    if not focal.genes:
        return listed
    noun = "genes" if len(focal.genes) > 1 else "gene"
    return f"{listed} (with the {noun} {some_of(focal.genes)})"


def error_rate(record: Record) -> str:
    """Name the error rate that the verdicts hold to."""
    if fdr := record.settings.get("fdr"):
        return f"a false discovery rate of {fdr:g}"
    return f"a family-wise {record.settings['alpha']:g}"


def allowances(record: Record) -> str:
    """List what the null model allows for."""
    *others, last = list(_null_model_terms(record)) or ["no other term"]
    return f"{', '.join(others)} and {last}" if others else last


def _null_model_terms(record: Record) -> Iterator[str]:
    null = recorded(record.null_model)
    if covariates := recorded(record.qc).covariates:
        yield counted(len(covariates), "covariate")
    if record.conditions:
        yield f"the genotypes of {some_of(record.conditions)}"
    if null.components_used:
        yield counted(len(null.components_used), "ancestry component")
    if null.strata_used:
        yield counted(null.strata_used, "ancestry cluster")
    for name in null.qualities_used:
        yield f"each sample's {name}"
    if null.polygenic:
        yield "a polygenic term"
    if null.main_effect_snps:
        yield counted(len(null.main_effect_snps), "main-effect SNP")
    if null.inflation >= 1 + _HALF_A_DIGIT:
        yield f"an inflation of {null.inflation:.2f}"
    if null.snp_inflation and null.snp_inflation > null.inflation + _HALF_A_DIGIT:
        yield f"an inflation of {null.snp_inflation:.2f} in tests of association"


def trait_scale(record: Record) -> str:
    """Say on which scale a quantitative trait is analysed. A case-control study gets no sentence."""
    null = recorded(record.null_model)
    if null.transform is None:
        return ""
    words = {"none": "its own", "rank": "the rank-normal"}.get(null.transform, f"the {null.transform}")
    share = "" if null.heritability is None else f", where its SNP heritability is {null.heritability:.2f}"
    return f"The trait is analysed on {words} scale{share}."


def weighting(loci: int) -> str:
    """Say how the error rate was shared out, given one or more loci with main effects."""
    if loci == 1:
        return "A quarter of the error rate went to the pairs that hold the one locus with a main effect."
    return (
        f"A quarter of the error rate went to the pairs among the {loci:,} loci with main effects, and another to the "
        "pairs that hold one of them, each locus weighing as much as its effect (after Kooperberg and LeBlanc 2008)."
    )


def convergence(chains: ChainFacts) -> str:
    """Say whether a sampler's chains agree."""
    run = f"{chains.chains} chains of {chains.steps:,} steps"
    if chains.converged:
        return f"The {run} agree: no probability has a standard error above {AGREEMENT}."
    return (
        f"The {run} did not converge: they disagree, with standard errors of up to {chains.largest_error:.3f}. Read "
        "a probability with a large error as the share of chains that found it, not as a posterior."
    )


# The methods of a study of epistasis. A result of an earlier format is described as its own version made it.


def _run(record: Record) -> Iterator[str]:
    yield from _filters(record)
    yield from _trait(record)
    if record.settings["select"]:
        yield "The SNPs had first been thinned by K-MIGS (Xing et al. 2021)."
    yield from _tests_of_listed_pairs(record) if _is_among(record) else _tests(record)
    yield from _refits(record)
    yield from _correction(record)
    yield _requirements(record)
    if not record.is_before_format(2):
        yield (
            f"Each of its SNPs was given an interval: the SNPs in LD whose -log10 P in its place was within {DROP} of "
            "the best, widened by how far SNPs lie from their best tags."
        )
    if hub_tests := record.correction.hub_tests:
        yield (
            f"Each of {hub_tests:,} SNPs was also multiplied by the polygenic score of the other regions, predicted "
            f"out of fold, and tested in the same way at a family-wise {record.settings['alpha']:g} of its own "
            "(after Jannink 2007)."
        )
    yield from _exposures(record)


def _exposures(record: Record) -> Iterator[str]:
    for each in record.exposures or ():
        if not each.tests:
            continue
        opening = f"Each of {each.tests:,} SNPs was tested for an effect that differs by {each.name}"
        if each.is_environment:
            how = "by the contrasts among each sample's records, with the samples as the units of the errors"
        else:
            how = "by its product with that covariate, beside a curve in it if it is a number"
        yield f"{opening}, {how}, at a family-wise {record.settings['alpha']:g} of its own."


def _overview(record: Record) -> Iterator[str]:
    traits = recorded(recorded(record.qc).traits)
    yield from _filters(record)
    yield (
        f"Each of {len(traits):,} traits ({some_of(traits, 12)}) was analysed in the samples that have it, as its own "
        "result describes. P values across traits were multiplied by their number."
    )
    if not record.is_before_format(3):
        yield "False discovery rates were divided by the share of the traits that have a finding."


def _filters(record: Record) -> Iterator[str]:
    settings = record.settings
    qc = recorded(record.qc)
    if min(settings["mind"], settings["geno"]) == 1:
        opening = "SNPs were dropped if they had"
    else:
        opening = (
            f"Samples missing over {settings['mind']:.4g} of their calls were dropped, as were SNPs missing in over "
            f"{settings['geno']:.4g} of samples or with"
        )
    hwe = f", or a Hardy-Weinberg P under {settings['hwe']:g}" if settings["hwe"] else ""
    yield f"{opening} a minor allele frequency under {settings['maf']:g}{hwe}."
    noun = "SNPs" if qc.sex_chromosome else "autosomal SNPs"
    yield f"That left {qc.snps:,} {noun} in {qc.samples:,} samples."
    yield _uncertain_genotypes(record)
    if qc.sex_chromosome:
        yield f"On chromosome {qc.sex_chromosome}, the sex with one copy counted 0 or 2."


def _uncertain_genotypes(record: Record) -> str:
    qc = recorded(record.qc)
    if qc.cross:
        return (
            f"The samples were analysed as {NAMES[qc.cross]}. Any missing genotypes got probabilities from a hidden "
            f"Markov model, with Haldane's map function and an error rate of {ERROR_RATE:g} (Broman et al. 2003)."
        )
    if qc.dosages:
        given = record.settings["mach_r2_filter"]
        least = USUAL_R2 if given is None else given
        return f"SNPs needed an imputation r2 of {least:g}. They were scanned as calls, and refitted as dosages."
    return "Missing calls were not imputed."


def _trait(record: Record) -> Iterator[str]:
    qc = recorded(record.qc)
    if qc.cases is None:
        yield f"The trait, {qc.trait_label}, was measured in {counted(qc.samples, 'sample')}."
    else:
        yield f"The trait, {qc.trait_label or 'status'}, had {samples_of(qc)}."
    if qc.records:
        beside = f", beside {', '.join(qc.record_covariates)}" if qc.record_covariates else ""
        yield (
            f"Each sample's effect was estimated from {qc.records:,} records by a mixed model{beside}. Refits of "
            "interactions weighed each sample by its precision."
        )
    if scale := trait_scale(record):
        yield scale


def _tests(record: Record) -> Iterator[str]:
    """Describe the scan's tests, with the degrees of freedom of SNPs that show as many genotypes as any does."""
    df = 2 if record.search.snp_df is None else record.search.snp_df
    if recorded(record.null_model).transform is None:
        test = "a likelihood-ratio test (Wan et al. 2010)"
    else:
        test = "an F test on the residuals of the null model"
    pairs = f"Every pair that holds {_focal_snps(record.follow_up.focal)}" if record.follow_up else "Every pair"
    degrees = "degrees" if df > 1 else "degree"
    has_product = "product" in recorded(record.correction.pair_tests) and df > 1
    product = ", and by the product of its allele counts on 1" if has_product else ""
    yield f"{pairs} was tested for interaction by {test}, on {df**2} {degrees} of freedom{product}."
    if count := record.search.screened_samples:
        yield (
            f"Pairs were screened on the {count:,} most informative samples, and those that passed a looser cut there "
            "were tested on all."
        )
    yield f"Association was tested on {(df + 1) ** 2 - 1} for a pair, and on {df} for one SNP."
    if count := record.search.triple_snps:
        yield f"The triples of {count:,} SNPs were tested too, on {df**3} and on {(df + 1) ** 3 - 1}."
    if count := record.search.quadruple_snps:
        yield f"So were the sets of four of {count:,} SNPs in which each SNP added to the others, on {df**4}."
    yield "A set that lacks some genotypes had fewer."
    if largest := record.search.grown_to:
        yield (
            f"Sets of up to {largest} SNPs were also grown over the genome, and tested by their best rule on 1 degree "
            "of freedom. Those had a tenth of the error rate, corrected for every rule that could have been chosen."
        )


def _tests_of_listed_pairs(record: Record) -> Iterator[str]:
    yield (
        f"Every pair of {recorded(record.follow_up).focal.snps:,} listed SNPs was tested for interaction beside the "
        "null model, on up to 4 degrees of freedom, and by the product of its allele counts on 1."
    )


def _refits(record: Record) -> Iterator[str]:
    if not _is_among(record):
        yield "Sets were also sought by FEPI-MB (Han, Chen and Talebizadeh 2011) and Epi-GTBN (Guo et al. 2019)."
    yield f"The best were clumped by LD, and refitted by {_regression(record)} allowing for {allowances(record)}."
    if covariates := recorded(record.qc).covariates:
        yield f"The covariates were {', '.join(covariates)}."
    if not record.is_before_format(2):
        yield "Refits also allowed each SNP's effect to differ with covariates and ancestry (Keller 2014)."


def _regression(record: Record) -> str:
    null = recorded(record.null_model)
    if null.transform is None:
        return "logistic regression"
    if record.is_before_format(3):
        return "linear regression, with F and sandwich tests,"
    model = "generalised least squares (Segura et al. 2012)" if null.polygenic else "linear regression"
    return f"{model}, with errors robust to outliers and unequal variances,"


def _correction(record: Record) -> Iterator[str]:
    rate = error_rate(record)
    if record.settings.get("fdr"):
        rate += " over independent findings (Benjamini and Hochberg 1995)"
    yield f"P values were corrected for {correction_rule(record)}, at {rate}."
    loci = record.correction.weighted_loci
    if loci:
        yield weighting(loci)
    if record.prior:
        yield f"Half of {'the rest' if loci else 'that error'} was shared among the pairs that prior knowledge links."


def _requirements(record: Record) -> str:
    close = record.settings["close"]
    if close is None:
        reach = f"{USUAL_REACH} {record.map_unit}, or the reach of the study's own LD"
        if recorded(record.qc).cross:
            reach += " (unless it held given the genotypes all along their chromosome)"
    else:
        reach = f"{close:g} {record.map_unit}"
    checks = ""
    if not record.is_before_format(2):
        checks = ", not carried by one batch of samples, and not additive on another scale of the trait"
    when = "before and after" if record.is_before_format(3) else "in"
    return (
        f"An interaction had to be significant {when} the refit, with its SNPs neither in LD nor within "
        f"{reach}{checks}."
    )


# The methods of the other commands.


def _meta(record: Record) -> Iterator[str]:
    facts = recorded(record.meta)
    yield (
        f"Each of {len(facts.cohorts):,} cohorts estimated the interactions of listed pairs of SNPs beside its own "
        "null model. SNPs were matched by name or by place, and their alleles and strands were aligned."
    )
    if facts.standardised:
        yield "Each cohort's effects were divided by the standard deviation of its trait."
    yield (
        "The effects of the product of allele counts were joined by inverse variance, as fixed effects, with Cochran's "
        "test of heterogeneity. The test on 4 degrees of freedom added the cohorts' scores and their information."
    )
    if facts.overlaps:
        yield "The variances allowed for the samples that cohorts share (after Lin and Sullivan 2009)."
    yield (
        f"P values were corrected for both tests of {counted(recorded(record.correction.tests), 'pair')} by "
        f"Bonferroni's rule, at {error_rate(record)}. A pair was a suspect if any cohort had doubted it."
    )


def _select(record: Record) -> Iterator[str]:
    settings = record.settings
    if record.selection is None:
        yield from _filters(record)
        yield (
            f"Tags were chosen so that every SNP had one on its chromosome at an r² of {settings['r2']:g} or more, by "
            "a greedy cover (Carlson et al. 2004) that integer programming then made smaller."
        )
        return
    method = "K-MIGS (Xing et al. 2021)" if settings["method"] == "k-migs" else settings["method"]
    if settings["clusters"]:
        method += " with a particle swarm"
        if not settings["as_published"]:
            method += " and annealing"
    yield from _filters(record)
    yield (
        f"{settings['count']:,} were selected by {method}. Each other SNP was predicted by majority vote from its two "
        f"most correlated selected SNPs, in {record.selection.held_out:,} held-out samples. The final panel "
        "used all samples."
    )


def _power(record: Record) -> Iterator[str]:
    settings = record.settings
    studies = "studies of a quantitative trait" if settings.get("trait") == "quantitative" else "case-control studies"
    yield (
        f"For each setting, {settings['replicates']:,} {studies} were simulated, and each was analysed by "
        f"{', '.join(settings['method'])} at a family-wise {settings['alpha']:g}. Intervals are Wilson's."
    )


_METHODS: dict[str, Callable[[Record], Iterator[str]]] = {
    "run": _run,
    "overview": _overview,
    "meta": _meta,
    "network": network_methods,
    "select": _select,
    "power": _power,
}
