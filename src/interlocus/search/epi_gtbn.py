"""Epi-GTBN (Guo et al. 2019): the genetic tabu search over SNPs and the trait, seeded by mutual information."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.networks.genetic_tabu import PUBLISHED_SEEDS, TabuSettings, genetic_tabu
from interlocus.networks.graphs import empty_graph
from interlocus.networks.local_search import joined
from interlocus.networks.scores import DECIMALS
from interlocus.search.snp_networks import SnpNetwork, SnpNodes
from interlocus.stats.association import mutual_information

SEED_SETS = PUBLISHED_SEEDS
_MAX_PARENTS = 4  # two pairs; a fifth parent would split the samples among 243 genotypes
_MOST_PUBLISHED_SETS = 5_000_000  # the pairs of about 3,000 SNPs, each of which is then a node
_SETS_AT_A_TIME = 50_000  # whose tables take 20 MB at most


def epi_gtbn(study: Study, shortlist: Sequence[tuple[int, ...]], rng: np.random.Generator) -> SnpNetwork:
    """Search the SNPs of the shortlist. Each seed has one of its sets as the parents of the trait.

    A set may also enter in one move, since no single edge leads toward pure epistasis.
    """
    nodes = SnpNodes(study, itertools.chain(*shortlist), _MAX_PARENTS)
    moves = [(nodes.trait, nodes.mask(members)) for members in shortlist]

    def best_first(parents: int) -> tuple[float, int]:
        return -round(nodes.score.family(nodes.trait, parents), DECIMALS), parents

    families = sorted({0, *(parents for _, parents in moves)}, key=best_first)
    seeds = [(*empty_graph(len(nodes.snps)), parents) for parents in families]
    return nodes.read_out(genetic_tabu(nodes.score, seeds, TabuSettings(), rng, moves))


def _published_seed_sets(study: Study, order: int) -> list[tuple[int, ...]]:
    """The best sets by mutual information, and the best set of each SNP that they leave out."""
    count = math.comb(study.n_snps, order)
    if count > _MOST_PUBLISHED_SETS:
        raise InputError(
            f"Epi-GTBN as published ranks all {count:,} sets and makes every SNP a node; the limit is "
            f"{_MOST_PUBLISHED_SETS:,} sets. Choose fewer SNPs with --extract, or leave out --as-published."
        )
    sets = np.fromiter(itertools.combinations(range(study.n_snps), order), np.dtype((np.int64, order)), count)
    information = np.concatenate(
        [mutual_information(study.tables(sets[at : at + _SETS_AT_A_TIME])) for at in range(0, count, _SETS_AT_A_TIME)]
    )
    sets = sets[np.argsort(-information.round(12), kind="stable")]
    first_appearances = np.unique(sets, return_index=True)[1] // order
    return list(map(tuple, sets[np.union1d(np.arange(min(SEED_SETS, count)), first_appearances)].tolist()))


def epi_gtbn_as_published(
    study: Study, order: int, rng: np.random.Generator
) -> tuple[SnpNetwork, list[tuple[int, ...]]]:
    """The authors' form: each seed set is joined by SNP-to-SNP edges, and all that stay joined are reported."""
    nodes, settings = SnpNodes(study, range(study.n_snps)), TabuSettings(as_published=True)
    seed_sets = _published_seed_sets(study, order)
    graph = empty_graph(nodes.score.nodes)
    for link in sorted({link for members in seed_sets for link in itertools.pairwise(members)}):
        # The paper gives no direction. As the child of many sets, one SNP would have a BIC that drowns the rest.
        parent, child = link if graph[link[1]].bit_count() <= graph[link[0]].bit_count() else link[::-1]
        graph = joined(graph, parent, child, nodes.score.prior)
    network = nodes.read_out(genetic_tabu(nodes.score, [graph], settings, rng))
    linked = {tuple(sorted(edge)) for edge in network.edges if min(edge) >= 0}
    kept = [members for members in seed_sets if linked.issuperset(itertools.pairwise(members))]
    return network, kept if order > 2 else sorted(linked)
