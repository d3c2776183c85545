"""The models by name."""

from typing import Any

from pydantic import Field, field_validator

from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.evidence import Evidence
from tigermatch.intake.answers import Answers
from tigermatch.models.baseline import VARIANTS, Baseline, BaselineSettings
from tigermatch.models.bounds import PamSettings
from tigermatch.models.factors import Factored, FactorSettings
from tigermatch.models.kendall import Kendall, KendallSettings
from tigermatch.models.kernel import Kernel, KernelSettings
from tigermatch.models.merged import Merged, MergedSettings
from tigermatch.models.pam import Pam
from tigermatch.models.questionnaire import Weighting
from tigermatch.models.scorer import Scorer

# Each model's scorer, and the tables of settings that it takes.
_MODELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "baseline": (Baseline, ("baseline",)),
    "pam": (Pam, ("pam",)),
    "kernel": (Kernel, ("pam", "kernel")),
    "merged": (Merged, ("pam", "merged")),
    "factors": (Factored, ("factors",)),
    "kendall": (Kendall, ("kendall",)),
}


class ModelSettings(Weighting):
    model: str = "baseline"
    baseline: BaselineSettings = Field(default_factory=BaselineSettings)
    pam: PamSettings = Field(default_factory=PamSettings)
    kernel: KernelSettings = Field(default_factory=KernelSettings)
    merged: MergedSettings = Field(default_factory=MergedSettings)
    factors: FactorSettings = Field(default_factory=FactorSettings)
    kendall: KendallSettings = Field(default_factory=KendallSettings)
    tau: float = Field(0.05, ge=0, le=1e6)  # the width of a tier, in radii

    @field_validator("model")
    @classmethod
    def _exists(cls, name: str) -> str:
        if name not in _MODELS and name not in VARIANTS:
            raise ValueError(
                f"unknown model {quoted(name)}. {suggestion(name, [*_MODELS, *VARIANTS])}"
            )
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
        return _MODELS[self.resolved().model][0]

    def check(self, evidence: Evidence) -> None:
        if not isinstance(evidence, needed := self.model_class().evidence):
            raise InputError(
                f"The model {self.model} scores {needed.kind}, but the input has {evidence.kind}. "
                f"Choose {evidence.default_model}."
            )
        if isinstance(evidence, Answers):
            self.kernel.weights(evidence, self)

    def scorer(self, evidence: Evidence) -> Scorer:
        settings = self.resolved()
        scorer, tables = _MODELS[settings.model]
        weighting = [settings] if isinstance(evidence, Answers) else []
        return scorer(evidence, *weighting, *(getattr(settings, name) for name in tables))
