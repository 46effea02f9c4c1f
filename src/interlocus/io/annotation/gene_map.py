"""This module says which genes lie at a place, and which SNPs lie in a gene."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from interlocus.io.annotation.gene_names import NameIndex

_VERSIONED = r"^(ENS[A-Z]*G\d+)\.\d+$"  # GENCODE's IDs, which people write without the version


class GeneMap:
    """A gene map looks up the `ranges` of `read_gene_ranges`. A gene holds what lies within `border` bases of it."""

    def __init__(self, ranges: pd.DataFrame, border: float = 0) -> None:
        self.ranges = ranges
        self._border = border
        self._by_chromosome = dict(list(ranges.groupby("chr")))

    def snps_in_genes(self, snps: pd.DataFrame) -> dict[str, np.ndarray]:
        """Map each gene that holds any SNPs to their indices."""
        found: dict[str, list[np.ndarray]] = {}
        for chromosome, placed in snps[snps["pos"] > 0].sort_values("pos").groupby("chr"):
            genes = self._by_chromosome.get(chromosome)
            if genes is None:
                continue
            positions = placed["pos"].to_numpy()
            indices = placed.index.to_numpy()
            starts = np.searchsorted(positions, genes["first"] - self._border)
            stops = np.searchsorted(positions, genes["last"] + self._border, side="right")
            for gene, start, stop in zip(genes["gene"], starts, stops, strict=True):
                if start < stop:
                    found.setdefault(gene, []).append(indices[start:stop])
        return {gene: np.unique(np.concatenate(parts)) for gene, parts in found.items()}

    def between(self, chromosome: str, start: int, end: int, peak: int) -> pd.DataFrame:
        """Return the ranges that reach into this one, the nearest to the `peak` first."""
        genes = self._by_chromosome.get(chromosome, self.ranges[:0])
        genes = genes[(genes["first"] - self._border <= end) & (genes["last"] + self._border >= start)]
        return genes.iloc[np.argsort(np.maximum(genes["first"] - peak, peak - genes["last"]).to_numpy(), kind="stable")]

    def nearest(self, chromosomes: pd.Series, positions: pd.Series) -> pd.DataFrame:
        """Return each place's nearest `gene`, and its `distance` in bases. Of several, it takes the one it is deepest
        in.
        """
        found = {}
        places = pd.DataFrame({"chr": chromosomes, "pos": positions})
        for chromosome, distinct in places.dropna().drop_duplicates().groupby("chr"):
            genes = self._by_chromosome.get(chromosome)
            if genes is None:
                continue
            names, first, last = (genes[name].to_numpy() for name in ("gene", "first", "last"))
            for position in distinct["pos"].tolist():
                gaps = np.maximum(first - position, position - last)
                found[chromosome, position] = names[gaps.argmin()], max(gaps.min(), 0)
        rows = [found.get(place, (None, None)) for place in places.itertuples(index=False, name=None)]
        table = pd.DataFrame(rows, index=places.index, columns=["gene", "distance"])
        return table.astype({"distance": "Int64"})

    @cached_property
    def _names(self) -> NameIndex:
        identities = self.ranges["id"]
        bare = identities.str.replace(_VERSIONED, r"\1", regex=True)
        return NameIndex(zip(self.ranges["gene"], identities, bare, strict=True))

    def named(self, name: str) -> Iterable[str]:
        """Return the genes that have this name or ID."""
        return dict.fromkeys(self.ranges["gene"].iloc[sorted(self._names.all_named(name))])
