"""The two kinds of trait. Everything after the input asks a trait's family, and never which kind it is."""

from interlocus.data.trait import BINARY, QUANTITATIVE, Trait
from interlocus.models.disease import Disease
from interlocus.models.measured import MeasuredTrait
from interlocus.models.trait_kind import TraitKind

_FAMILIES: dict[str, TraitKind] = {BINARY: Disease(), QUANTITATIVE: MeasuredTrait()}


def kind_of(trait: Trait) -> TraitKind:
    return _FAMILIES[trait.kind]
