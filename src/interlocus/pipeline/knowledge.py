"""Prior knowledge, matched to the names of a study."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.errors import InputError, some_of
from interlocus.io.annotation.gene_map import GeneMap
from interlocus.io.annotation.gene_names import OTHER_NAMES_ADVICE, OtherNames
from interlocus.io.annotation.links import Links, checked_links, read_links, strongest, without_direction
from interlocus.io.annotation.species import Species
from interlocus.networks.knowledge import find_genes
from interlocus.progress import notes
from interlocus.results.provenance import Provenance
from interlocus.results.record import PriorFacts, recorded
from interlocus.settings.networks import GeneNaming
from interlocus.settings.option import paths_in
from interlocus.settings.search import Knowledge
from interlocus.verdicts.weights import PairWeights

Prior: TypeAlias = str | Path | pd.DataFrame
_COLUMNS = ["source", "target", "probability"]


def _open_links(prior: Prior, directed: bool | None, species: Species, names: list[str]) -> Links:
    if not isinstance(prior, pd.DataFrame):
        return read_links(prior, directed=directed, species=species, wanted=names)
    if not set(_COLUMNS) <= set(prior.columns):
        raise InputError(f"A table given as `prior` needs the columns {', '.join(_COLUMNS)}.")
    return checked_links("`prior`", prior[_COLUMNS].astype({"source": str, "target": str}), directed)


def matched_links(
    prior: Prior, directed: bool | None, naming: GeneNaming, names: list[str], noun: str, provenance: Provenance
) -> Links:
    """The links whose two ends are among the names, with each end as its index there."""
    species, gene_info = Species(naming.species), paths_in(naming.gene_info)
    provenance.read(*([] if isinstance(prior, pd.DataFrame) else [prior]), *gene_info)
    links = _open_links(prior, directed, species, names)
    places = find_genes(links, {name: (name,) for name in names}, OtherNames(gene_info, species, names))
    table = links.table.assign(source=links.table["source"].map(places), target=links.table["target"].map(places))
    table = table.dropna().astype({"source": int, "target": int}).query("source != target")
    unmatched, unmatched_links = [name for name in links.names if name not in places], len(links.table) - len(table)
    if table.empty:
        raise InputError(
            f"{links.name}: no link joins two of the {noun}. It names {some_of(links.names, 3)}, and the {noun} are "
            f"{some_of(names, 3)}. {OTHER_NAMES_ADVICE}"
        )
    table = strongest(table if links.directed else without_direction(table))  # two proteins may be one gene
    provenance.record.prior = PriorFacts(
        directed=links.directed,
        links=len(table),
        unmatched_links=unmatched_links,
        unmatched_names=len(unmatched),
    )
    notes.info(f"The prior has {len(table):,} links between {noun}, with {'a' if links.directed else 'no'} direction.")
    if unmatched:
        notes.info(f"{len(unmatched):,} of the prior's names match none of the {noun}: {some_of(unmatched)}.")
    return Links(links.name, table, links.directed)


def pair_weights(
    settings: Knowledge, study: Study, genes: GeneMap | None, provenance: Provenance
) -> PairWeights | None:
    """Without `genes`, the prior names SNPs."""
    if (prior := settings.prior) is None:
        return None
    if genes is None:
        members, noun = dict(zip(study.snps["snp"], np.arange(study.n_snps)[:, None], strict=True)), "SNPs"
    else:
        members, noun = genes.snps_in_genes(study.snps), "genes with a SNP"
        if not members:
            raise InputError("No SNP lies in any of the --genes, so --prior links none. Is the genome build the same?")
    links = matched_links(prior, False, settings, list(members), noun, provenance)
    weights = PairWeights(list(members.values()), links.table, study.n_snps)
    if not weights.supported:
        raise InputError(f"{links.name}: every link between {noun} has the probability 0.")
    facts = recorded(provenance.record.prior)
    facts.supported_pairs = weights.supported
    facts.largest_weight = weights.largest
    return weights
