"""FEPI-MB: Han, Chen and Talebizadeh (2011), BMC Bioinformatics 12(Suppl 12):S3.

The test that the blanket methods share.

interIAMBnPC (Tsamardinos et al. 2003), the comparator of FEPI-MB's paper.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from interlocus.data.study import Study
from interlocus.stats.association import G2, conditional_g2
from interlocus.stats.sum_tables import FTest

LARGEST_BLANKET = 7  # the next SNP would be tested on 4,374 degrees of freedom
_MOST_CELLS = 1 << 20  # of the tables that are held at once


def _conditional_test(study: Study, sets: np.ndarray, given: int) -> G2 | FTest:
    """Test what the other members of each set add to its first `given` members.

    A measured trait gets the F test of a mean for each cell. For a disease, empty cells do not lower the df, since
    that would reject most true nulls.
    """
    if not study.trait.is_binary:
        return study.trait_sums.tables(sets).conditional_test(given)
    df = (3 ** (sets.shape[1] - given) - 1) * 3**given
    return G2(conditional_g2(study.tables(sets), given), np.full(len(sets), df))


def dependence(study: Study, sets: np.ndarray, given: Sequence[int]) -> G2 | FTest:
    """The test of each of sets[set, member] against the trait, given other SNPs."""
    members = np.column_stack([np.broadcast_to(np.array(given, np.int64), (len(sets), len(given))), sets])
    step = max(1, _MOST_CELLS // 3 ** members.shape[1])
    chunks = np.split(members, range(step, len(sets), step))
    tests = [_conditional_test(study, chunk, len(given)) for chunk in chunks]
    return type(tests[0])(*map(np.concatenate, zip(*tests, strict=True)))


def is_dependent(study: Study, snp: int, given: Sequence[int], log_level: float) -> bool:
    return bool(dependence(study, np.array([[snp]]), given).log_p[0] < log_level)


def strongest(test: G2 | FTest) -> int:
    """The index of the largest G2, or of the least P of F, whose df vary. Ties go to the first."""
    strength = test.statistic if isinstance(test, G2) else np.nan_to_num(-test.log_p, nan=-1)
    return int(np.argmax(strength.round(7)))


PUBLISHED_LEVEL = 0.01  # uncorrected, as the paper's seems to be


def fepi_mb(study: Study, *, level: float, shortlist: Sequence[tuple[int, ...]] = ()) -> list[int]:
    """The Markov blanket of the trait, in the order of admission. `level` is that of one SNP's test.

    The paper's first Remove discards SNPs with no effect of their own. So when no candidate is left, a set from the
    shortlist may enter as one step, at a level that counts all sets of its size.
    """
    log_level = math.log(level)
    blanket: list[int] = []
    candidates, waiting = np.arange(study.n_snps), list(shortlist)
    while len(blanket) < LARGEST_BLANKET:
        test = dependence(study, candidates[:, None], blanket)
        dependent = test.log_p < log_level
        if dependent.any():
            best = strongest(test)
            blanket.append(int(candidates[best]))  # Forward
            dependent[best] = False
        elif admitted := _best_set(study, waiting, blanket, log_level):
            waiting.remove(admitted)
            blanket += [snp for snp in admitted if snp not in blanket]
        else:
            break
        candidates = candidates[dependent]  # Remove
        for member in list(blanket):  # Backward
            if not is_dependent(study, member, [other for other in blanket if other != member], log_level):
                blanket.remove(member)
    return blanket


def _best_set(study: Study, sets: list[tuple[int, ...]], blanket: list[int], log_level: float) -> tuple[int, ...]:
    best: tuple[int, ...] = ()
    least = log_level + math.log(study.n_snps)
    for members in sets:
        new = [snp for snp in members if snp not in blanket]
        if new and len(blanket) + len(new) <= LARGEST_BLANKET:
            log_tests = math.log(math.comb(study.n_snps, len(members)))
            log_p = round(dependence(study, np.array([new]), blanket).log_p[0] + log_tests, 7)
            if log_p < least:
                best, least = members, log_p
    return best


def inter_iambnpc(study: Study, *, level: float) -> list[int]:
    """The Markov blanket of the trait, in the order of admission. `level` is that of one SNP's test.

    Unlike FEPI-MB it never discards a candidate, and a member must stay dependent given every subset of the others.
    """
    log_level = math.log(level)
    blanket: list[int] = []
    seen: set[frozenset[int]] = set()
    # A SNP that Backward drops is a candidate again, so the search may come back to a blanket.
    while len(blanket) < min(LARGEST_BLANKET, study.n_snps) and frozenset(blanket) not in seen:
        seen.add(frozenset(blanket))
        candidates = np.delete(np.arange(study.n_snps), blanket)
        test = dependence(study, candidates[:, None], blanket)
        best = strongest(test)
        if not test.log_p[best] < log_level:
            break
        blanket.append(int(candidates[best]))  # Forward
        for member in list(blanket):  # Backward
            others = [other for other in blanket if other != member]
            subsets = (given for size in range(len(blanket)) for given in itertools.combinations(others, size))
            if not all(is_dependent(study, member, given, log_level) for given in subsets):
                blanket.remove(member)
    return blanket
