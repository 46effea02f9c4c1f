"""What a reader should know of how the sets were found, from the facts in the record."""

import math
from collections.abc import Iterator
from typing import Any

from interlocus.errors import some_of
from interlocus.report.methods import weighting
from interlocus.report.networks import agreement
from interlocus.report.text import counted
from interlocus.search.scan.ranges import SET_NAMES

_SHOWN_PROXIES = 5


def _absent(record: dict[str, Any]) -> str:
    """With the reasons, which results before format 3 lack."""
    return record.get("absent_words") or some_of(record["absent_snps"], 20)


def _of_the_search(record: dict[str, Any]) -> Iterator[str]:
    if caveat := record.get("scan_caveat"):
        yield caveat
    if (genes := record.get("genes")) and genes["few_inside"]:
        yield (
            f"Only {genes['snps_inside']:,} of the SNPs lie in the {counted(genes['genes'], 'gene')} of the gene file. "
            "Unless these are candidates, check the genome build."
        )
    if "held" in record and record["absent_snps"]:
        yield f"Listed for the follow-up, but with no SNP in the study: {_absent(record)}."
    if loci := record.get("weighted_loci"):
        yield f"{weighting(loci)} --weights equal treats all pairs alike."
    if prior := record.get("prior"):
        yield (
            f"The prior supports {prior['supported_pairs']:,} pairs, whose interaction P is divided by up to "
            f"{prior['largest_weight']:,.3g}; the others' is doubled."
        )
    if 0 < record.get("triple_snps", 0) < (snps := record["qc"]["snps"]):
        yield (
            f"All {math.comb(snps, 3):,} triples are out of reach, so those of a shortlist of "
            f"{record['triple_snps']:,} SNPs were searched, and corrected as if all had been. A triple with no "
            "effect of any SNP or pair may be missed."
        )
    for order, count in record.get("capped", ()):
        yield (
            f"Over {count:,} {SET_NAMES[order]} were significant or nearly so. The best {count:,} were judged, along "
            "with the best at other loci."
        )
    if unlisted := record.get("explained_unlisted"):
        yield f"{unlisted:,} more sets seemed to interact, but are plainly explained, and are not listed."
    if unlisted := record.get("joint_unlisted"):
        yield f"Not listed: {counted(unlisted, 'more joint set')} of loci that each have a main effect of their own."
    if traits := record.get("one_of_traits"):
        yield f"These are this trait's own verdicts. The sets.tsv of all {traits:,} traits corrects them across traits."


def _of_the_method(record: dict[str, Any]) -> Iterator[str]:
    if "blanket" in record:
        yield f"The Markov blanket of the trait is {some_of(record['blanket'], 10) or 'empty'}."
    if record.get("blanket_is_full"):
        yield f"The search stops at {len(record['blanket'])} SNPs, so the true blanket may be larger."
    if record.get("network_snps", math.inf) < record["qc"]["snps"]:
        yield f"The network holds only the {record['network_snps']:,} SNPs that are most associated on their own."
    if mdr := record.get("mdr"):
        best = mdr["models"][0]
        yield (
            f"MDR's best model is {' x '.join(best['snps'])}: chosen in {best['consistency']} of {mdr['folds']} folds, "
            f"with a test balanced accuracy of {best['accuracy']:.3f}, and P {best['p']:.2g} by "
            f"{mdr['permutations']:,} permutations. That P is of association, not of interaction."
        )
    if "mcmc" in record:
        yield agreement(record["mcmc"])


def _of_the_replication(record: dict[str, Any], tested: int) -> Iterator[str]:
    if record.get("same_samples"):
        shared = f"about {count:,} of these" if (count := record.get("shared_samples")) else "these same"
        yield (
            f"This is no replication: {shared} samples had a part in choosing the sets, and the P values do not allow "
            "for that search. Trust the verdicts of the search, and test the sets on other samples."
        )
    if left_out := record.get("rows_left_out"):
        yield f"Left out: {counted(left_out, 'listed row')} with the verdict `none`."
    if record.get("lists_no_finding"):
        yield "The list holds no finding, so its rows with the verdict `none` were tested."
    if record.get("other_build"):
        yield "The cohorts seem to be on different genome builds, so SNPs were matched by name alone."
    if renamed := record.get("renamed_snps"):
        yield f"Matched by place, as the names differ: {some_of(renamed)}."
    if misplaced := record.get("misplaced_snps"):
        yield f"These names lie elsewhere in this cohort, and so were not taken as the same SNPs: {some_of(misplaced)}."
    if proxies := record.get("proxies"):
        named = (f"{proxy} for {lead} (r2 {r2:.2f})" for lead, proxy, r2 in proxies[:_SHOWN_PROXIES])
        more = f", and {len(proxies) - _SHOWN_PROXIES:,} more" * (len(proxies) > _SHOWN_PROXIES)
        yield f"Where a SNP is absent, a proxy from its clump was tested: {', '.join(named)}{more}."
    if untested := record["tests"] - tested:
        absent = f" These SNPs are absent or were dropped: {_absent(record)}."
        yield f"Not tested: {counted(untested, 'set')}.{absent * bool(record['absent_snps'])}"
    if unaligned := record["unaligned_snps"]:
        yield (
            f"The direction is unknown for {some_of(unaligned)}: the alleles differ from the listed ones, or are A/T "
            "or C/G on a strand that neither frequency nor the other SNPs can tell."
        )


def remarks(record: dict[str, Any], rows: int) -> Iterator[str]:
    yield from _of_the_search(record)
    if record["command"] == "detect":
        yield from _of_the_method(record)
    if record["command"] == "test":
        yield from _of_the_replication(record, rows)
