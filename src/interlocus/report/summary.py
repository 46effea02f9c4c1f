"""What a command did, in plain words."""

import math
from collections.abc import Callable, Iterator

from interlocus.report.findings import findings_summary, scan_summary
from interlocus.report.methods import allowances, trait_scale
from interlocus.report.networks import network_summary
from interlocus.report.text import Paragraph, counted
from interlocus.report.traits import overview_summary
from interlocus.results.contents import Contents


def _select(result: Contents) -> Iterator[Paragraph]:
    record = result.record
    count, snps = record["settings"]["count"], record["qc"]["snps"]
    text = f"Selected {count:,} of {counted(snps, 'SNP')}, in {counted(record['windows'], 'window')}."
    if count < snps:
        text += (
            f" On {record['held_out']:,} held-out samples, the other SNPs' genotypes are predicted with an accuracy of "
            f"{record['accuracy']:.3f}. Always guessing the commonest genotype gives {record['baseline']:.3f}."
        )
    yield Paragraph(text)
    if (scores := result.tables.get("classifiers")) is not None:
        yield Paragraph("Predicting status, by cross-validation.", table=scores.round(3).to_string(index=False))


def _simulate(result: Contents) -> Iterator[Paragraph]:
    settings, planted = result.record["settings"], result.record["planted"]
    if settings.get("samples"):
        samples = f"{settings['samples']:,} samples, with a quantitative trait"
        if settings["polygenic"]:
            samples += f" that is {settings['polygenic']:.0%} polygenic"
    else:
        samples = f"{settings['cases']:,} cases and {settings['controls']:,} controls"
    what = "Nothing was planted."
    if planted["snps"]:
        what = (
            f"Planted: {' x '.join(planted['snps'])} ({planted['model']}, heritability {planted['heritability']:.3g})."
        )
    yield Paragraph(f"Simulated {settings['snps']:,} SNPs in {samples}. {what}")


def _power(result: Contents) -> Iterator[Paragraph]:
    table = result.tables["power"]
    varied = [name for name in table.loc[:, "method":"replicates"].columns[1:] if table[name].nunique() > 1]
    shown = table[[*varied, "method", "power", "power_lax", "false_findings", "seconds"]].dropna(axis=1, how="all")
    yield Paragraph(
        f"Power and false findings, as shares of {result.record['settings']['replicates']:,} studies of each setting. "
        "power.tsv has their intervals.",
        table=shown.to_string(index=False, float_format="{:.3g}".format),
    )
    yield from (Paragraph(f"Skipped: {cause}") for cause in result.record["skipped"])


def _prior(result: Contents) -> Iterator[Paragraph]:
    record, probabilities = result.record, result.tables["prior"]["probability"]
    yield Paragraph(
        f"Learnt from {record['linked']:,} linked and {record['unlinked']:,} unlinked pairs, with a base rate of "
        f"{record['base_rate']:.3g}. Listed the likeliest {len(probabilities):,} of the "
        f"{math.comb(record['genes'], 2):,} pairs of {record['genes']:,} genes, with probabilities from "
        f"{probabilities.min():.3g} to {probabilities.max():.3g}."
    )


def _share(result: Contents) -> Iterator[Paragraph]:
    share, count = result.record["share_of_traits"]
    yield Paragraph(
        f"Analysed share {share} of {count} of the traits. Finish with `run --shards`, and the same options."
    )


def _fit(result: Contents) -> Iterator[Paragraph]:
    yield Paragraph(
        f"The null model allows for {allowances(result.record)}. {trait_scale(result.record)} Give this folder to "
        "`scan` and `run` as --null. It holds a value for each sample, so keep it as private as the trait."
    )


_SUMMARIES: dict[str, Callable[[Contents], Iterator[Paragraph]]] = {
    **dict.fromkeys(("run", "detect", "test"), findings_summary),
    **dict.fromkeys(("scan", "merge"), scan_summary),
    "overview": overview_summary,
    "network": network_summary,
    "share": _share,
    "fit": _fit,
    "select": _select,
    "simulate": _simulate,
    "power": _power,
    "prior": _prior,
}


def summary_blocks(result: Contents) -> list[Paragraph]:
    blocks = list(_SUMMARIES[result.kind or ""](result))
    if cause := result.record.get("card_failure"):
        blocks.append(Paragraph(f"The processor took over the scan, as {cause}. The results are the same."))
    return blocks
