"""This module gives each genotype's probability in a cross. The model fills the gaps, and a typed call is certain."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from interlocus.data.crosses import hmm
from interlocus.data.crosses.designs import F2, RARE_GENOTYPE, recombinant_share
from interlocus.data.genotypes import Genotypes
from interlocus.data.probabilities import Uncertainty
from interlocus.kernels.genotypes.planes import MISSING

_STEP = 2.5  # Loci so many centimorgans apart leave nothing between them that a cross could show.
_MOST_STEPS = 200  # This covers 500 cM at that step. A longer map gets wider steps.

# Which genotypes each observation allows: [call, genotype]. A gap allows all, and a partial call rules out one.
_ALLOWED = np.ones((hmm.NOT_LAST + 1, 3), np.float32)
_ALLOWED[hmm.NOT_FIRST, 0] = _ALLOWED[hmm.NOT_LAST, 2] = 0


class Chromosome(NamedTuple):
    """This holds the markers of one chromosome, with what the model needs to know of them."""

    rows: np.ndarray  # its markers, in order of place
    centimorgans: np.ndarray
    is_reversed: np.ndarray  # the markers that count the other parent's allele than the first does
    is_informative: np.ndarray  # the markers that segregate. The others tell nothing of their flanks.
    is_x: bool
    coded_calls: np.ndarray | None = None  # [marker, sample] on X, once QC has coded the sex with one copy


class _Group(NamedTuple):
    """These samples have the same states along a chromosome."""

    samples: np.ndarray
    observed: np.ndarray  # [marker, sample], as states
    genotypes: np.ndarray  # [marker, state, genotype]: 1 for the genotype that each state is


def _genotype_counts(calls: np.ndarray) -> np.ndarray:
    """Count calls [marker, sample] as [marker, genotype]."""
    return np.column_stack([(calls == copies).sum(1) for copies in range(3)])


def _as_typed(chances: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Make the model's chances [genotype, sample] at one marker agree with each call that was made there."""
    if (calls > MISSING).any():
        chances = np.maximum(chances, np.finfo(np.float32).tiny) * _ALLOWED[calls].T
        chances /= chances.sum(0)
    return np.where(calls < MISSING, calls == np.arange(3)[:, None], chances)


@dataclasses.dataclass(frozen=True, eq=False)
class CrossModel(Uncertainty):
    """This is the hidden Markov model of a whole cross.

    `partial` has all the calls [marker, sample] of a file in which some only rule out a genotype. On X, the samples
    of each of `x_groups`, which are the males and the females of each direction, have two genotypes of their own.
    """

    design: str
    genotypes: Genotypes
    partial: np.ndarray | None
    chromosomes: Sequence[Chromosome]
    x_groups: np.ndarray

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def _places(self) -> dict[int, tuple[int, int]]:
        """Map each marker to its chromosome, and to its number along that chromosome."""
        return {
            row: (number, locus)
            for number, chromosome in enumerate(self.chromosomes)
            for locus, row in enumerate(chromosome.rows.tolist())
        }

    @functools.cached_property
    def has_gaps(self) -> np.ndarray:
        """Mark the markers that lack a full call in some sample."""
        has_gaps = self.genotypes.counts[:, MISSING] > 0 if self.partial is None else self.partial.max(1) >= MISSING
        for chromosome in self.chromosomes:
            if chromosome.coded_calls is not None:
                has_gaps[chromosome.rows] = chromosome.coded_calls.max(1) >= MISSING
        return has_gaps

    def calls_of(self, chromosome: Chromosome, loci: Any = slice(None)) -> np.ndarray:
        """Return the calls [marker, sample] of a chromosome, or of some of its markers, with any partial ones."""
        if chromosome.coded_calls is not None:
            return chromosome.coded_calls[loci]
        rows = chromosome.rows[loci]
        return self.genotypes.calls(rows) if self.partial is None else self.partial[rows]

    def _states(self, chromosome: Chromosome, calls: np.ndarray) -> np.ndarray:
        """Return the genotype that each state is at each marker, as [marker, state], for one group's calls."""
        counts = _genotype_counts(calls)
        counts[~chromosome.is_informative] = 0
        is_reversed = chromosome.is_reversed[:, None]
        rarer_homozygotes = np.minimum(counts[:, 0], counts[:, 2])
        has_three = min(counts[:, 1].sum(), rarer_homozygotes.sum()) > RARE_GENOTYPE * counts.sum()
        if self.design == F2 and not chromosome.is_x:
            states = [0, 1, 2]
        elif chromosome.is_x and has_three:
            states = [0, 1, 2]  # The group holds both sexes, or both directions of the cross.
        elif counts[:, 1].sum() > rarer_homozygotes.sum():
            # A backcross has one homozygote and the heterozygote, as have females on X and haploids coded 0 and 1.
            return np.where(counts[:, [2]] > counts[:, [0]], [2, 1], [0, 1])
        else:
            states = [0, 2]
        return np.where(is_reversed, states[::-1], states)

    def _groups(self, chromosome: Chromosome) -> Iterator[_Group]:
        all_calls = self.calls_of(chromosome)
        labels = self.x_groups if chromosome.is_x else np.zeros_like(self.x_groups)
        for label in np.unique(labels):
            samples = np.flatnonzero(labels == label)
            calls = all_calls[:, samples]
            states = self._states(chromosome, calls)
            # A call that is none of the states, such as a heterozygote in an inbred line, tells nothing of its flanks.
            is_partial = (calls > MISSING) & (states.shape[1] == 3)
            observed = np.where(is_partial, calls, MISSING).astype(np.uint8)
            for state, copies in enumerate(states.T):
                observed[calls == copies[:, None]] = state
            observed[~chromosome.is_informative] = MISSING
            yield _Group(samples, observed, np.eye(3, dtype=np.float32)[states])

    def _shares(self, chromosome: Chromosome, centimorgans: np.ndarray) -> np.ndarray:
        return recombinant_share(self.design, np.diff(centimorgans), on_x=chromosome.is_x)

    def _along(self, number: int) -> np.ndarray:
        chromosome = self.chromosomes[number]
        chances = np.empty((len(chromosome.rows), 3, self.genotypes.n_samples), np.float32)
        for samples, observed, genotypes in self._groups(chromosome):
            states = hmm.posterior(observed, self._shares(chromosome, chromosome.centimorgans), genotypes.shape[1])
            chances[..., samples] = genotypes.transpose(0, 2, 1) @ states
        all_calls = self.calls_of(chromosome)
        # A gap in an uninformative marker is like its other calls, whichever parent the chromosome came from.
        counts = _genotype_counts(all_calls[~chromosome.is_informative])
        chances[~chromosome.is_informative] = (counts / np.maximum(counts.sum(1, keepdims=True), 1))[..., None]
        for locus, calls in enumerate(all_calls):
            chances[locus] = _as_typed(chances[locus], calls)
        return chances

    @functools.cached_property
    def along(self) -> Any:
        """This function gives the chances [marker, genotype, sample] of a chromosome, and keeps what memory allows."""
        largest = 12 * self.genotypes.n_samples * max(len(each.rows) for each in self.chromosomes)
        return functools.lru_cache(max(2, self.genotypes.spare_bytes // 4 // largest))(self._along)

    def probabilities(self, row: int) -> np.ndarray:
        """Return one marker's probabilities [genotype, sample]."""
        number, locus = self._places[row]
        return self.along(number)[locus]

    def is_certain(self, row: int) -> bool:
        """Say whether every sample was typed at the marker."""
        return not self.has_gaps[row]

    def _onward(self, number: int, first: int, second: int) -> np.ndarray:
        """Return the chances [genotype at the first marker, genotype at the later one, sample] of the later one."""
        chromosome = self.chromosomes[number]
        chances = np.empty((3, 3, self.genotypes.n_samples))
        if not chromosome.is_informative[[first, second]].all():
            return np.broadcast_to(self.along(number)[second], chances.shape)
        shares = self._shares(chromosome, chromosome.centimorgans)
        for samples, observed, genotypes in self._groups(chromosome):
            states = hmm.onward(observed, shares, genotypes.shape[1], first, second)
            chances[..., samples] = np.einsum("ag,bh,abs->ghs", genotypes[first], genotypes[second], states)
        # Where either marker is typed, its genotype has nothing more to tell of the other's.
        either_is_typed = (self.calls_of(chromosome, [first, second]) < MISSING).any(0)
        return np.where(either_is_typed, self.along(number)[second], chances)

    def together(self, rows: Sequence[int]) -> np.ndarray | None:
        """Return the joint probabilities [genotype, ..., sample], or None if no two markers share a chromosome.

        Along a chromosome, each marker depends on those before it only through the nearest.
        """
        order = sorted(range(len(rows)), key=lambda k: self._places[rows[k]])
        places = [self._places[rows[k]] for k in order]
        if len({number for number, _ in places}) == len(rows):
            return None
        joint = self.probabilities(rows[order[0]])
        for (earlier, first), (number, second) in itertools.pairwise(places):
            step = self._onward(number, first, second) if earlier == number else self.along(number)[second]
            joint = joint[..., None, :] * step
        return joint.transpose(*np.argsort(order), len(rows))

    def gaps(self, rows: np.ndarray) -> np.ndarray:
        """Mark where the cross was not typed, as bool [marker, sample]."""
        return self.genotypes.calls(rows) == MISSING

    def between(self, row: int) -> np.ndarray:
        """Return [locus, genotype, sample] for evenly spaced loci along the marker's chromosome."""
        chromosome = self.chromosomes[self._places[row][0]]
        places = chromosome.centimorgans
        untyped = np.linspace(places[0], places[-1], min(2 + int(np.ptp(places) / _STEP), _MOST_STEPS))
        everywhere = np.concatenate([places, untyped])
        order = np.argsort(everywhere, kind="stable")
        chances = np.zeros((len(untyped), 3, self.genotypes.n_samples), np.float32)
        for samples, observed, genotypes in self._groups(chromosome):
            observed = np.pad(observed, ((0, len(untyped)), (0, 0)), constant_values=MISSING)[order]
            states = hmm.posterior(observed, self._shares(chromosome, everywhere[order]), genotypes.shape[1])
            chances[..., samples] = genotypes[0].T @ states[order >= len(places)]
        return chances
