"""This stage fits a trait's null model, or takes the one that `fit` saved for the shards of a job array."""

import dataclasses
from pathlib import Path

from interlocus.data.study import Study
from interlocus.errors import InputError
from interlocus.execution.checkpoints import Arrays, Checkpoint, Facts, done_once, read_saved, saving, write_saved
from interlocus.execution.workers import Workers
from interlocus.io.text.files import existing
from interlocus.models.ancestry import Ancestry, find_ancestry, no_ancestry
from interlocus.models.kinds import kind_of
from interlocus.models.measured import MeasuredTrait
from interlocus.models.null import NullModel
from interlocus.models.saved import fitted_arrays, with_fitted_arrays
from interlocus.pipeline.plan import OneTrait, Plan, checkpoint_folder
from interlocus.progress import notes, tracking
from interlocus.results.folder import read_record
from interlocus.results.jobs import job_of_stages
from interlocus.results.provenance import Provenance
from interlocus.results.record import NullModelFacts
from interlocus.search.scan.saved import map_digest, study_digest
from interlocus.settings.search import Modelling, Sharing

SAVED_NULL = "null.npz"
NULL_FORMAT = 2


def estimate_ancestry(study: Study, settings: Modelling, workers: Workers, provenance: Provenance) -> Ancestry:
    """Return the samples' principal components and strata. They come from the genotypes, and so serve every trait."""
    saved = _saved_null(study, settings)
    if saved:
        return Ancestry.from_arrays(study.genotypes, saved.arrays)
    if settings.adjust == "covariates":
        return no_ancestry(study)
    with provenance.stage("ancestry"):
        folder = checkpoint_folder(settings)
        checkpoint = Checkpoint(folder, "ancestry", job_of_stages(study, settings)) if folder else None
        arrays = done_once(checkpoint, lambda: find_ancestry(study, workers.threads).arrays())
        return Ancestry.from_arrays(study.genotypes, arrays)


def _fitted_in_steps(plan: Plan[Modelling], trait: OneTrait) -> NullModel:
    """Fit the model, going on from any steps that are saved."""
    kind, checkpoint = kind_of(trait.study.trait), trait.checkpoint("null_model")
    steps, done = kind.fitting_steps(plan.settings), 0
    null = kind.covariates_only(trait.study, trait.ancestry, trait.relatedness, plan.settings, plan.focus.conditions)
    saved = checkpoint and checkpoint.load(lambda facts, arrays: (with_fitted_arrays(null, arrays), facts["done"]))
    if saved:
        null, done = saved
        notes.info(f"Resuming the stage null_model, of which {done} of {len(steps)} steps are done.")

    def save() -> None:
        assert checkpoint
        checkpoint.save({"done": done}, fitted_arrays(null))

    with (
        tracking("Fitting the null model", len(steps) - done) as advance,
        saving(checkpoint.path if checkpoint else None, save, "the null model") as step_done,
    ):
        for step in steps[done:]:
            null, done = step(null), done + 1
            advance(1)
            step_done()
    return null


def fit_null(plan: Plan[Modelling], trait: OneTrait) -> NullModel:
    """Return the model of the trait with no interaction: covariates, ancestry, main effects and a polygenic term."""
    study = trait.study
    with trait.provenance.stage("null_model"):
        saved = _saved_null(study, plan.settings)
        null = saved.restored(plan, trait) if saved else _fitted_in_steps(plan, trait)
        trait.provenance.record.null_model = _facts_of(null, trait.ancestry)
    if null.scale not in (None, "none"):
        notes.info(f"{study.trait.name} is analysed on the {null.scale} scale.")
    return null


def _facts_of(null: NullModel, ancestry: Ancestry) -> NullModelFacts:
    """Describe the model for `run.json`.

    The terms of ancestry are the principal components, then the samples' qualities (heterozygosity and call rate), and
    then their memberships of the strata, which are soft clusters along those axes.
    """
    components = len(ancestry.components)
    terms = list(null.ancestry_terms)
    return NullModelFacts(
        ancestry_snps=len(ancestry.markers),
        ancestry_components=components,
        components_from_one_locus=ancestry.set_aside,
        components_used=[index + 1 for index in terms if index < components],
        qualities_used=[name for index, name in enumerate(ancestry.qualities, components) if index in terms],
        strata_used=sum(index >= len(ancestry.scores) for index in terms),
        transform=null.scale,
        trait_sd=None if null.scale is None else float(null.response.std() * null.unit_of_effects),
        heritability=null.heritability,
        polygenic=bool(null.polygenic.serves_interactions),
        main_effect_snps=null.study.names(null.conditioning_snps),
        main_effect_loci=len(null.main_effect_loci),
        inflation=null.inflation(),
    )


def require_one_measured_trait(study: Study, what: str) -> None:
    """Refuse a study whose null model cannot be saved. `what` is the command or the option that would need it."""
    if study.other_traits or kind_of(study.trait).scans_plain_counts:
        raise InputError(
            f"{what} is for one quantitative trait. The shards of a disease only count, and need no null model."
        )


def write_null(null: NullModel, path: Path) -> None:
    """Save a measured trait's null model, with digests of all that it was fitted to."""
    facts = {"format": NULL_FORMAT, "job": study_digest(null.study, None) + null.digest, "map": map_digest(null.study)}
    write_saved(path, facts, null.ancestry.arrays() | fitted_arrays(null))


@dataclasses.dataclass(frozen=True)
class _SavedNull:
    """This is what `write_null` saved in the folder of `--null`."""

    folder: Path
    job: str  # the digest of the study, and then that of the model
    map: str | None  # Format 1 has none.
    arrays: Arrays

    @property
    def refusal(self) -> InputError:
        return InputError(f"--null {self.folder} is of other inputs or settings. Give `fit` the same options.")

    def restored(self, plan: Plan[Modelling], trait: OneTrait) -> NullModel:
        """Return the model, if it was fitted to the same trait and covariates, with the same settings."""
        null = MeasuredTrait().covariates_only(
            trait.study, trait.ancestry, trait.relatedness, plan.settings, plan.focus.conditions
        )
        if not self.job.endswith(null.digest):
            raise self.refusal
        return with_fitted_arrays(null, self.arrays)


def _saved_null(study: Study, settings: Modelling) -> _SavedNull | None:
    """Read the model of `--null`, if that option is given. It must be of the same genotypes and map."""
    if not isinstance(settings, Sharing) or settings.null is None:
        return None
    folder = Path(settings.null)
    require_one_measured_trait(study, "--null")
    if SAVED_NULL not in read_record(folder)["files"]:
        raise InputError(f"--null {folder} is not the result of `fit`.")

    def decode(facts: Facts, arrays: Arrays) -> _SavedNull:
        return _SavedNull(folder, facts["job"], facts.get("map"), arrays)

    saved = read_saved(existing(folder / SAVED_NULL), NULL_FORMAT, decode, "Run `fit` again.")
    if not saved.job.startswith(study_digest(study, None)):
        raise saved.refusal
    if saved.map is not None and saved.map != map_digest(study):
        raise InputError(
            f"--null {folder} was made with another map: its SNPs have other chromosomes, positions or "
            "centimorgans. Give the map that `fit` had, or run `fit` again."
        )
    return saved
