"""A methods paragraph, written from the settings that were used."""

import math
from typing import Any

from interlocus.data.crosses.designs import NAMES
from interlocus.data.crosses.hmm import ERROR_RATE
from interlocus.errors import some_of
from interlocus.report.text import counted, unit_in
from interlocus.results.intervals import DROP
from interlocus.settings.study import USUAL_R2
from interlocus.verdicts.checks.linkage import USUAL_REACH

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
    "Xing et al. 2021": "K-MIGS, a selection of informative SNPs. In Chinese.",
}


def _filters(record: dict[str, Any]) -> str:
    settings, qc = record["settings"], record["qc"]
    hwe = f", or a Hardy-Weinberg P under {settings['hwe']:g}" if settings["hwe"] else ""
    missing = (
        f"Samples missing over {settings['mind']:.4g} of their calls were dropped, as were SNPs missing in over "
        f"{settings['geno']:.4g} of samples or with"
    )
    opening = "SNPs were dropped if they had" if min(settings["mind"], settings["geno"]) == 1 else missing
    x = qc.get("sex_chromosome")
    return " ".join(
        [
            f"{opening} a minor allele frequency under {settings['maf']:g}{hwe}.",
            f"That left {qc['snps']:,} {'autosomal ' * (not x)}SNPs in {qc['samples']:,} samples.",
            _uncertain_genotypes(record),
            *[f"On chromosome {x}, the sex with one copy counted 0 or 2."] * bool(x),
        ]
    )


def _uncertain_genotypes(record: dict[str, Any]) -> str:
    if design := record["qc"].get("cross"):
        return (
            f"The samples were analysed as {NAMES[design]}. Any missing genotypes got probabilities from a hidden "
            f"Markov model, with Haldane's map function and an error rate of {ERROR_RATE:g} (Broman et al. 2003)."
        )
    if record["qc"].get("dosages"):
        least = USUAL_R2 if record["settings"]["mach_r2_filter"] is None else record["settings"]["mach_r2_filter"]
        return f"SNPs needed an imputation r2 of {least:g}. They were scanned as calls, and refitted as dosages."
    return "Missing calls were not imputed."


def samples_of(qc: dict[str, Any]) -> str:
    if "cases" in qc:
        return f"{counted(qc['cases'], 'case')} and {counted(qc['controls'], 'control')}"
    return f"{counted(qc['samples'], 'sample')} with {qc['trait']}"


def _held(record: dict[str, Any]) -> str:
    """What the sets of a follow-up hold."""
    snps, genes = record["held"]["snps"], record["held"]["genes"]
    listed = "the listed SNP" if snps == 1 else f"one of {snps:,} listed SNPs"
    return listed + f" (with the gene{'s' * (len(genes) > 1)} {some_of(genes)})" * bool(genes)


def correction_rule(record: dict[str, Any]) -> str:
    sets = counted(record["tests"], "set") if "tests" in record else "the listed sets"
    if "held" in record:
        sets = f"the {sets} that hold {_held(record)}"
    if permutations := record["settings"]["permutations"]:
        return f"{sets} by {permutations:,} resampled studies"
    if "effective_tests" in record:
        return f"{sets}, whose pairs come to {record['effective_tests']:,} effective tests of interaction"
    return f"{sets} by Bonferroni's rule"


def error_rate(record: dict[str, Any]) -> str:
    settings = record["settings"]
    return (
        f"a false discovery rate of {settings['fdr']:g}"
        if settings.get("fdr")
        else f"a family-wise {settings['alpha']:g}"
    )


def allowances(record: dict[str, Any]) -> str:
    """What the null model holds."""
    refit = record["refit"]

    def any_of(count: int, noun: str) -> list[str]:
        return [counted(count, noun)] if count else []

    terms = [
        *any_of(len(record["qc"]["covariates"]), "covariate"),
        *([f"the genotypes of {some_of(record['conditions'])}"] if "conditions" in record else []),
        *any_of(len(refit["components_used"]), "ancestry component"),
        *any_of(refit["strata_used"], "ancestry cluster"),
        *(f"each sample's {name}" for name in refit["qualities_used"]),
        *(["a polygenic term"] if refit["polygenic"] else []),
        *any_of(len(refit["main_effect_snps"]), "main-effect SNP"),
        *([f"an inflation of {refit['inflation']:.2f}"] if refit["inflation"] >= 1.005 else []),
    ]
    if refit.get("snp_inflation", 1) > refit["inflation"] + 0.005:
        terms.append(f"an inflation of {refit['snp_inflation']:.2f} in tests of association")
    *others, last = terms or ["no other term"]
    return f"{', '.join(others)} and {last}" if others else last


def trait_scale(record: dict[str, Any]) -> str:
    """Nothing for a case-control study."""
    scale, heritability = record["refit"]["transform"], record["refit"]["heritability"]
    if scale is None:
        return ""
    words = {"none": "its own", "rank": "the rank-normal"}.get(scale, f"the {scale}")
    share = "" if heritability is None else f", where its SNP heritability is {heritability:.2f}"
    return f"The trait is analysed on {words} scale{share}."


def _trait(qc: dict[str, Any]) -> str:
    if "cases" in qc:
        return f"The trait, {qc.get('trait', 'status')}, had {samples_of(qc)}."
    return f"The trait, {qc['trait']}, was measured in {counted(qc['samples'], 'sample')}."


def _tests(record: dict[str, Any]) -> str:
    """With the degrees of freedom of SNPs that show as many genotypes as any does."""
    df, measured = record.get("snp_df", 2), record["refit"]["transform"] is not None
    test = "an F test on the residuals of the null model" if measured else "a likelihood-ratio test (Wan et al. 2010)"
    pairs = f"Every pair that holds {_held(record)}" if "held" in record else "Every pair"
    product = ", and by the product of its allele counts on 1" * ("product" in record["pair_tests"] and df > 1)
    count = record["triple_snps"]
    triples = f" The triples of {count:,} SNPs were tested too, on {df**3} and on {(df + 1) ** 3 - 1}."
    return (
        f"{pairs} was tested for interaction by {test}, on {df**2} degree{'s' * (df > 1)} of freedom{product}. "
        f"Association was tested on {(df + 1) ** 2 - 1} for a pair, and on {df} for one SNP."
        f"{triples * bool(count)} A set that lacks some genotypes had fewer."
    )


def _regression(record: dict[str, Any]) -> str:
    if record["refit"]["transform"] is None:
        return "logistic regression"
    if _format(record) < 3:
        return "linear regression, with F and sandwich tests,"
    model = "generalised least squares (Segura et al. 2012)" if record["refit"]["polygenic"] else "linear regression"
    return f"{model}, with errors robust to outliers and unequal variances,"


def _format(record: dict[str, Any]) -> float:
    """Of the result, which tells what the version that wrote it did. One that is not yet written has today's."""
    return record.get("format_version", math.inf)


def _requirements(record: dict[str, Any]) -> str:
    close, unit = record["settings"]["close"], unit_in(record)
    reach = f"{USUAL_REACH} {unit}, or the reach of the study's own LD" if close is None else f"{close:g} {unit}"
    checks = ", not carried by one batch of samples, and not additive on another usual scale" * (_format(record) > 1)
    when = "before and after" if _format(record) < 3 else "in"
    places = f"neither in LD nor within {reach}"
    if record["qc"].get("cross") and close is None:
        places += " (unless it held given the genotypes all along their chromosome)"
    return f"An interaction had to be significant {when} the refit, with its SNPs {places}{checks}."


def _run(record: dict[str, Any]) -> list[str]:
    settings, qc, loci = record["settings"], record["qc"], record.get("weighted_loci", 0)
    rate = error_rate(record) + " over independent findings (Benjamini and Hochberg 1995)" * bool(settings.get("fdr"))
    return [
        _filters(record),
        _trait(qc),
        trait_scale(record),
        "The SNPs had first been thinned by K-MIGS (Xing et al. 2021)." * bool(settings["select"]),
        _tests(record),
        "Sets were also sought by FEPI-MB (Han, Chen and Talebizadeh 2011) and Epi-GTBN (Guo et al. 2019). They were "
        f"clumped by LD, and refitted by {_regression(record)} allowing for {allowances(record)}.",
        f"The covariates were {', '.join(qc['covariates'])}." * bool(qc["covariates"]),
        "Refits also allowed each SNP's effect to differ with covariates and ancestry (Keller 2014)."
        * (_format(record) > 1),
        f"P values were corrected for {correction_rule(record)}, at {rate}.",
        weighting(loci),
        f"Half of {'the rest' if loci else 'that error'} was shared among the pairs that prior knowledge links."
        * ("prior" in record),
        _requirements(record),
        f"Each of its SNPs was given an interval: the SNPs in LD whose -log10 P in its place was within {DROP} of the "
        "best, widened by how far SNPs lie from their best tags." * (_format(record) > 1),
        f"Each of {record.get('hub_tests', 0):,} SNPs was also multiplied by the polygenic score of the other regions, "
        f"predicted out of fold, and tested in the same way at a family-wise {settings['alpha']:g} of its own "
        "(after Jannink 2007)." * bool(record.get("hub_tests")),
    ]


def weighting(loci: int) -> str:
    if loci < 2:
        return "A quarter of the error rate went to the pairs that hold the one locus with a main effect." * loci
    return (
        f"A quarter of the error rate went to the pairs among the {loci:,} loci with main effects, and another to the "
        "pairs that hold one of them, each locus weighing as much as its effect (after Kooperberg and LeBlanc 2008)."
    )


def _regression_network(record: dict[str, Any]) -> list[str]:
    settings = record["settings"]
    factors = record.get("factors", {}).get("count", 0)
    lag = " at the time before, given its own past," if settings["time"] is not None else ""
    return [
        f"Each of {len(record['variables']):,} variables in {record['samples']:,} samples was regressed on the others"
        f"{lag} by Bayesian averaging over sets of at most {settings['max_parents']} parents, under Zellner's g prior "
        "(Liang et al. 2008).",
        f"{counted(factors, 'hidden factor')} entered every regression. Factors were fitted together with a sparse "
        "network, by the EM algorithm." * bool(factors),
        f"{len(record['logged']):,} skewed variables were replaced by their logarithms." * bool(record["logged"]),
        "Each variable was regressed on the samples where it was known, and its predictors' missing values were filled "
        "in by the EM algorithm for a multivariate normal." * bool(record["missing_values"]),
    ]


def _discrete_network(record: dict[str, Any]) -> list[str]:
    settings = record["settings"]
    searches = {"genetic-tabu": "a genetic tabu search (Guo et al. 2019)", "hill-climb": "hill climbing"}
    search = searches.get(settings["method"], "MCMC with a reservoir of candidate edges (Gao and Wang 2011)")
    return [
        f"A Bayesian network over {len(record['variables']):,} variables in {record['samples']:,} samples was learnt "
        f"by {search}{', as published' * settings['as_published']}, with the {settings['score'].upper()} score and at "
        f"most {settings['max_parents']} parents.",
        "Continuous variables were cut at their mean plus and less one standard deviation."
        * bool(record["discretised"]),
    ]


def _network(record: dict[str, Any]) -> list[str]:
    sentences = (_regression_network if record["settings"]["method"] == "regression" else _discrete_network)(record)
    if rows := record.get("rows"):
        sentences.append(
            f"By the spread of the partial correlations, the {rows['all']:,} rows were counted as "
            f"{rows['effective']:,} (after Efron 2009)."
        )
    if regulators := record.get("regulators"):
        sentences.append(f"Only {regulators['variables']:,} listed regulators could be sources.")
    if roots := record.get("roots"):
        sentences.append(f"{roots['variables']:,} listed variables could have no parents.")
    if prior := record.get("prior"):
        sentences.append(f"The prior had {prior['links']:,} links.")
    if prior and "data_weight" in prior:
        sentences.append(
            f"Its log odds were weighted by {prior['weight']:.2f}, and the data's by {prior['data_weight']:.2f}."
        )
    if chains := record.get("mcmc"):
        outcome = "agreed" if chains["converged"] else "did not agree"
        sentences.append(f"{chains['chains']} chains took up to {chains['steps']:,} steps each, and {outcome}.")
    return sentences


def _select(record: dict[str, Any]) -> list[str]:
    settings = record["settings"]
    method = "K-MIGS (Xing et al. 2021)" if settings["method"] == "k-migs" else settings["method"]
    steps = " with a particle swarm" + " and annealing" * (not settings["as_published"]) if settings["clusters"] else ""
    return [
        _filters(record),
        f"{settings['count']:,} were selected by {method}{steps}. Each other SNP was predicted by majority vote "
        f"from its "
        f"two most correlated selected SNPs, in {record['held_out']:,} held-out samples. The final panel used all "
        f"samples.",
    ]


def _power(record: dict[str, Any]) -> list[str]:
    settings = record["settings"]
    studies = "studies of a quantitative trait" if settings.get("trait") == "quantitative" else "case-control studies"
    return [
        f"For each setting, {settings['replicates']:,} {studies} were simulated, and each was analysed by "
        f"{', '.join(settings['method'])} at a family-wise {settings['alpha']:g}. Intervals are Wilson's."
    ]


def _overview(record: dict[str, Any]) -> list[str]:
    traits = record["qc"]["traits"]
    return [
        _filters(record),
        f"Each of {len(traits):,} traits ({some_of(traits, 12)}) was analysed in the samples that have it, as its own "
        "result describes. P values across traits were multiplied by their number.",
        "False discovery rates were divided by the share of the traits that have a finding." * (_format(record) > 2),
    ]


def methods_paragraph(kind: str, record: dict[str, Any]) -> str:
    sentences = {"run": _run, "network": _network, "select": _select, "power": _power, "overview": _overview}[kind](
        record
    )
    return " ".join(
        filter(None, [*sentences, f"The analysis used interlocus {record['version']}, with seed {record['seed']}."])
    )
