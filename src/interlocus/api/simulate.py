"""`interlocus simulate` draws a study with a known answer, from a scenario that `power` can also draw from."""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from interlocus.api.command import command_without_input
from interlocus.data.study import Study
from interlocus.errors import InputError, require_choice, require_range
from interlocus.io.gametes import read_model_file, write_table
from interlocus.io.genotypes.plink import write_bed_calls, write_bim, write_fam
from interlocus.pipeline.inputs import apply_qc, read_study
from interlocus.result import Result, writing
from interlocus.results.folder import Writer
from interlocus.results.provenance import Provenance
from interlocus.results.record import PlantedFacts
from interlocus.settings.simulation import ScenarioSettings, SimulateSettings
from interlocus.settings.study import BINARY, QUANTITATIVE, Filters, Reading
from interlocus.simulation.models import (
    NULL,
    NULL_MEANS,
    ODDS_MODELS,
    MeansModel,
    PenetranceModel,
    named_means,
    odds_model,
    pure_means,
    pure_model,
)
from interlocus.simulation.studies import StudyPlan, draw_study

_ODDS_DEFAULTS = {"maf": 0.2, "prevalence": 0.1, "r2": 1.0}
_MODEL_DEFAULTS: dict[str, dict[str, Any]] = {
    **{name: _ODDS_DEFAULTS | ({"lambda": effect} if effect else {}) for name, (_, effect) in ODDS_MODELS.items()},
    "pure": {"order": 2, "heritability": 0.1, "maf": 0.2, "prevalence": None, "r2": 1.0},
    "null": {},
}
_DESIGN_DEFAULTS = {"snps": 100, "cases": 1000, "controls": 1000, "missing": 0.0}
_OF_CASES = ("cases", "controls", "prevalence", "lambda")
_LEAST_NOISE = 0.001  # as a share of the variance. With none, a trait could have too few values to be read as measured

ModelSource = Callable[[np.random.Generator], PenetranceModel | MeansModel]


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A scenario holds checked settings, from which any number of studies can be drawn."""

    settings: dict[str, Any]
    draw_model: ModelSource
    design: StudyPlan

    def draw(self, rng: np.random.Generator) -> tuple[Study, PenetranceModel | MeansModel, list[int]]:
        """Return a study, the model that it was drawn from, and the planted SNPs."""
        model = self.draw_model(rng)
        study, planted = draw_study(model, self.design, rng)
        return study, model, planted


def _check_model(model: str, settings: dict[str, Any]) -> None:
    for name, most in (("maf", 0.5), ("heritability", 1), ("prevalence", 0.99), ("lambda", 1000)):
        if settings.get(name) is not None:
            require_range(f"--{name}", settings[name], 0 if name == "lambda" else 0.0001, most)
    if model == "pure":
        require_choice("--order", settings["order"], (2, 3))


def _means_source(model: str, settings: dict[str, Any]) -> ModelSource:
    """Return a function that gives the model of a measured trait. Only a pure model is drawn anew each time."""
    heritability = settings.get("heritability", 0)
    polygenic = settings["polygenic"]
    if heritability + polygenic > 1 - _LEAST_NOISE:
        raise InputError(f"--heritability {heritability:g} and --polygenic {polygenic:g} must add up to less than 1.")
    if model == "pure":
        return lambda rng: pure_means(settings["order"], settings["maf"], heritability, rng)
    if model in ODDS_MODELS:
        fixed = named_means(model, settings["maf"], heritability)
    elif model == "null":
        fixed = NULL_MEANS
    else:
        table, frequencies = read_model_file(Path(model))
        if not np.ptp(table):
            raise InputError(f"{model}: every penetrance is the same, so nothing is heritable. Use --model null.")
        fixed = MeansModel.scaled(table, frequencies, heritability)
    return lambda _: fixed


def _penetrance_source(model: str, settings: dict[str, Any]) -> ModelSource:
    """Return a function that gives the model of a disease. Only a pure model is drawn anew each time."""
    if model == "pure":
        return lambda rng: pure_model(
            settings["order"], settings["maf"], settings["heritability"], settings["prevalence"], rng
        )
    if model in ODDS_MODELS:
        fixed = odds_model(model, settings["maf"], settings.get("lambda"), settings["prevalence"])
    else:
        fixed = NULL if model == "null" else PenetranceModel(*read_model_file(Path(model)))
    return lambda _: fixed


def _defaults(model: str, background: Study | None, trait: str) -> dict[str, Any]:
    """Return the default of every setting that applies to this model and kind of trait."""
    settings = _MODEL_DEFAULTS.get(model, {"r2": 1.0}) | _DESIGN_DEFAULTS
    settings |= {"snps": background.n_snps} if background else {"min_maf": StudyPlan.min_maf}
    if trait == BINARY:
        return settings
    effect = {} if model == "null" else {"heritability": _MODEL_DEFAULTS["pure"]["heritability"]}
    shared = {name: value for name, value in settings.items() if name not in _OF_CASES}
    return {"trait": trait, **effect, **shared, "samples": 2000, "polygenic": 0.0}


def _why_unused(name: str, model: str, trait: str) -> str:
    if name == "min_maf":
        return "--background"
    if name in _OF_CASES and trait == QUANTITATIVE:
        return "--trait quantitative, which takes --samples and --heritability"
    if name in ("samples", "polygenic"):
        return "cases and controls. Add --trait quantitative"
    return f"--model {model}"


def make_scenario(model: str | Path, given: dict[str, Any], background: Study | None, trait: str = BINARY) -> Scenario:
    """Check the settings that are `given`, by their options' names, and fill in the default for each None."""
    model = str(model)
    if model not in _MODEL_DEFAULTS and not Path(model).is_file():
        raise InputError(f"--model must be one of {', '.join(_MODEL_DEFAULTS)}, or a GAMETES model file, not {model}.")
    settings = _defaults(model, background, trait)
    for name, value in given.items():
        if value is not None and name not in settings:
            raise InputError(f"--{name.replace('_', '-')} does not apply with {_why_unused(name, model, trait)}.")
    settings |= {name: value for name, value in given.items() if value is not None}
    design: dict[str, Any] = {
        field.name: settings[field.name] for field in dataclasses.fields(StudyPlan) if field.name in settings
    }
    _check_model(model, settings)
    source = _penetrance_source(model, settings) if trait == BINARY else _means_source(model, settings)
    return Scenario({"model": model, **settings}, source, StudyPlan(**design, background=background))


def _described(model: PenetranceModel | MeansModel, design: StudyPlan) -> dict[str, Any]:
    """Describe the planted model, for `truth.json`."""
    loci = {"maf": model.frequencies, "r2": design.r2}
    if isinstance(model, MeansModel):
        effects = {**loci, "heritability": model.heritability, "means": model.means.tolist()}
        trait = {"trait": QUANTITATIVE, "polygenic": design.polygenic}
        return trait | effects if model.frequencies else trait
    if not model.frequencies:
        return {}
    return loci | {
        "prevalence": model.prevalence,
        "heritability": model.heritability,
        "lambda": round(model.marginal_effect, 9) + 0.0,
        "penetrance": model.penetrance.tolist(),
    }


def open_sources(settings: ScenarioSettings, provenance: Provenance) -> Study | None:
    """Note the input files, and return the background after the default QC."""
    if str(settings.model) not in _MODEL_DEFAULTS and Path(settings.model).is_file():
        provenance.read(settings.model)
    if settings.background is None:
        return None
    background = read_study(settings.background, Reading(), provenance, needs_status=False)
    return apply_qc(background, Filters(autosome=True), provenance, needs_status=False, with_covariates=False)


@dataclasses.dataclass(eq=False, repr=False)
class Simulation(Result):
    """This result also has the simulated `study`, which any function takes as its data, and the `truth` about it."""

    study: Study
    truth: dict[str, Any]


@command_without_input(SimulateSettings)
def simulate(settings: SimulateSettings) -> Simulation:
    """Simulate a study with a known answer. A setting that the model has no use for is refused.

    Returns
    -------
    Result
        It also has `study`, which any function takes as its data, and `truth`, with the planted SNPs and their model.

    Examples
    --------
    >>> import interlocus
    >>> made = interlocus.simulate(model="pure", heritability=0.2, maf=0.3, snps=50)
    >>> made.study, round(made.truth["heritability"], 6)
    (Study(50 SNPs, 2,000 samples, 1,000 cases, 1,000 controls), 0.2)
    >>> interlocus.simulate(model="threshold", trait="quantitative", samples=500, polygenic=0.3).study
    Study(100 SNPs, 500 samples, a quantitative trait)

    References
    ----------
    Pure models: Urbanowicz et al. (2012), GAMETES. The others: Han, Chen and Talebizadeh (2011), BMC Bioinformatics
    12(Suppl 12):S3.
    """
    provenance = Provenance("simulate", settings)
    scenario = make_scenario(settings.model, settings.axes, open_sources(settings, provenance), settings.trait)
    provenance.settle(**scenario.settings)
    with provenance.stage("simulate"):
        study, drawn, planted = scenario.draw(np.random.default_rng(settings.seed))
    truth: dict[str, Any] = {
        "model": str(settings.model),
        "snps": study.names(planted),
        **_described(drawn, scenario.design),
    }
    provenance.record.planted = PlantedFacts(
        model=truth["model"], snps=truth["snps"], heritability=truth.get("heritability")
    )
    writers = (
        {"bed": write_bed_calls, "bim": write_bim, "fam": write_fam}
        if settings.format == "bed"
        else {"txt": write_table}
    )
    files: dict[str, Writer] = {f"study.{end}": functools.partial(write, study) for end, write in writers.items()}
    files["truth.json"] = writing(json.dumps(truth, indent=2) + "\n")
    return Simulation.of({}, provenance, study=study, truth=truth, files=files)
