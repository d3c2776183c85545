"""The models by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, field_validator

from tigermatch.data.answers import Answers
from tigermatch.data.evidence import WHICH_COLUMNS, Evidence, NoEvidence
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.models.baseline import VARIANTS, Baseline, BaselineSettings
from tigermatch.models.bounds import PamSettings
from tigermatch.models.equal import Equal
from tigermatch.models.factors import Factored, FactorSettings
from tigermatch.models.kendall import Kendall, KendallSettings
from tigermatch.models.kernel import Kernel, KernelSettings
from tigermatch.models.merged import Merged, MergedSettings
from tigermatch.models.own import OwnScorer
from tigermatch.models.pam import Pam
from tigermatch.models.questionnaire import PerDomain, TableScorer, Weighting
from tigermatch.models.soft_gated import SoftGated, SoftGatedSettings
from tigermatch.models.trained import Trained, names_file
from tigermatch.runtime.progress import note
from tigermatch.sweep.scorer import Scorer

# Each model's scorer, and the tables of settings that it takes.
_MODELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "baseline": (Baseline, ("baseline",)),
    "pam": (Pam, ("pam",)),
    "kernel": (Kernel, ("pam", "kernel")),
    "soft-gated": (SoftGated, ("pam", "soft_gated")),
    "merged": (Merged, ("pam", "merged")),
    "factors": (Factored, ("factors",)),
    "kendall": (Kendall, ("kendall",)),
    "equal": (Equal, ()),
    "own": (OwnScorer, ()),
}
# Each learner, and the model whose settings it learns.
LEARNERS = {
    "learned-baseline": "baseline",
    "learned-pam": "pam",
    "soft-gated": "soft-gated",
    "evolutionary": "kernel",
}


class ModelSettings(Weighting):
    model: str = "baseline"
    baseline: BaselineSettings = Field(default_factory=BaselineSettings)
    pam: PamSettings = Field(default_factory=PamSettings)
    kernel: KernelSettings = Field(default_factory=KernelSettings)
    soft_gated: SoftGatedSettings = Field(default_factory=SoftGatedSettings)
    merged: MergedSettings = Field(default_factory=MergedSettings)
    factors: FactorSettings = Field(default_factory=FactorSettings)
    kendall: KendallSettings = Field(default_factory=KendallSettings)
    trained: Trained | None = None  # how the settings of a model file were learned
    _own: Scorer | None = PrivateAttr(None)  # the scorer of the model `own`
    _assumed: bool = PrivateAttr(False)  # whether the model is `equal` only for want of questions

    @field_validator("model", mode="before")
    @classmethod
    def _exists(cls, name: Any) -> Any:
        if names_file(name):
            return str(name)
        name = str(name)
        if name in LEARNERS and name not in _MODELS:
            raise ValueError(f"{name} is a learner. Run `train`, and give its model file.")
        if name not in _MODELS and name not in VARIANTS:
            hint = suggestion(name, [*_MODELS, *VARIANTS, *LEARNERS])
            raise ValueError(f"unknown model {quoted(name)}. {hint}")
        return name

    def resolved(self) -> "ModelSettings":
        """These settings with a named variant of the baseline spelt out."""
        if self.model not in VARIANTS:
            return self
        changes, overlap = VARIANTS[self.model]
        baseline = self.baseline.model_copy(update=changes)
        return self.model_copy(
            update={"model": "baseline", "baseline": baseline, "min_overlap": overlap}
        )

    def model_class(self) -> Any:
        """The class of the model's scorer, or the user's own scorer itself."""
        return self._own or _MODELS[self.resolved().model][0]

    def check(self, evidence: Evidence) -> None:
        if self.model == "own" and not self._own:
            raise InputError("The model own needs your scorer. In Python, give it as `model=`.")
        needed = self.model_class().evidence
        if needed is Answers and isinstance(evidence, NoEvidence):
            raise InputError(WHICH_COLUMNS)
        if not isinstance(evidence, needed):
            raise InputError(
                f"The model {self.model} scores {needed.kind}, but the input has {evidence.kind}. "
                f"Choose {evidence.default_model}."
            )
        if isinstance(evidence, Answers):
            if self.trained:
                self.trained.check(evidence)
            for table in (self.kernel, self.soft_gated):
                table.weights(evidence, self)

    def need_scores(self) -> None:
        """For the steps that exist to find good pairs. They take `equal` only when asked to."""
        if self._assumed:
            raise InputError(WHICH_COLUMNS)

    def has_domains(self) -> bool:
        """Whether the score can be taken apart by a questionnaire's domains."""
        return not self._own and issubclass(self.model_class(), TableScorer)

    def tables(self) -> tuple[str, ...]:
        """The names of the tables of settings that the model takes."""
        return _MODELS[self.resolved().model][1]

    def per_domain(self) -> PerDomain | None:
        """The model's own settings for each domain, if it has any."""
        tables = (getattr(self, name) for name in self.tables())
        return next((table for table in tables if isinstance(table, PerDomain)), None)

    def weights_in_use(self, answers: Answers) -> NDArray[np.float64]:
        own = self.per_domain()
        return own.weights(answers, self) if own else self.domain_weights(answers)

    def with_weights(self, answers: Answers, weights: NDArray[np.float64]) -> "ModelSettings":
        """These settings with other weights for the model's domains."""
        named = dict(zip(answers.domains, weights.tolist(), strict=True))
        if not (own := self.per_domain()):
            return self.model_copy(update={"domains": named})
        domains = {
            name: one.model_dump() | {"weight": named[name]}
            for name, one in zip(named, own.for_each_domain(answers), strict=True)
        }
        return self.model_copy(update={own.table: own.model_copy(update={"domains": domains})})

    def has_gates(self) -> bool:
        """Whether training, or a config, has set anything of `soft-gated`."""
        return self.soft_gated.model_dump() != SoftGatedSettings().model_dump()

    def scorer(self, evidence: Evidence) -> Scorer:
        if self._own:
            return self._own
        settings = self.resolved()
        scorer, tables = _MODELS[settings.model]
        if scorer is SoftGated and not self.has_gates():
            note("soft-gated is untrained: every gate stands half open. Run `train` to set them.")
        weighting = [settings] if scorer.evidence is Answers else []
        return scorer(evidence, *weighting, *(getattr(settings, name) for name in tables))
