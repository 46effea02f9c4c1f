"""This module gives each trait its kind, so that later stages need never ask whether it is a disease."""

from interlocus.data.trait import BINARY, QUANTITATIVE, Trait
from interlocus.models.disease import Disease
from interlocus.models.measured import MeasuredTrait
from interlocus.models.trait_kind import TraitKind

_KINDS: dict[str, TraitKind] = {BINARY: Disease(), QUANTITATIVE: MeasuredTrait()}


def kind_of(trait: Trait) -> TraitKind:
    """Return the models and the tests that suit this trait."""
    return _KINDS[trait.kind]
