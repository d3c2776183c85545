"""The models by name."""

from typing import Any

from pydantic import Field, field_validator

from tigermatch.errors import quoted, suggestion
from tigermatch.intake.answers import Answers
from tigermatch.models.baseline import VARIANTS, Baseline, BaselineSettings
from tigermatch.models.bounds import PamSettings
from tigermatch.models.kernel import Kernel, KernelSettings
from tigermatch.models.merged import Merged, MergedSettings
from tigermatch.models.pam import Pam
from tigermatch.models.questionnaire import Weighting
from tigermatch.models.table_scorer import TableScorer

# Each model's scorer, and the tables of settings that it takes.
_MODELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "baseline": (Baseline, ("baseline",)),
    "pam": (Pam, ("pam",)),
    "kernel": (Kernel, ("pam", "kernel")),
    "merged": (Merged, ("pam", "merged")),
}


class ModelSettings(Weighting):
    model: str = "baseline"
    baseline: BaselineSettings = Field(default_factory=BaselineSettings)
    pam: PamSettings = Field(default_factory=PamSettings)
    kernel: KernelSettings = Field(default_factory=KernelSettings)
    merged: MergedSettings = Field(default_factory=MergedSettings)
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

    def scorer(self, answers: Answers) -> TableScorer:
        settings = self.resolved()
        scorer, tables = _MODELS[settings.model]
        return scorer(answers, settings, *(getattr(settings, name) for name in tables))
