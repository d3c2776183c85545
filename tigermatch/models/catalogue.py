"""The models by name."""

from typing import Any

from pydantic import Field, field_validator

from tigermatch.errors import quoted, suggestion
from tigermatch.intake.answers import Answers
from tigermatch.models.baseline import VARIANTS, Baseline, BaselineSettings
from tigermatch.models.questionnaire import TableScorer, Weighting

# A model's settings stand under its name.
_MODELS = {"baseline": Baseline}


class ModelSettings(Weighting):
    model: str = "baseline"
    baseline: BaselineSettings = Field(default_factory=BaselineSettings)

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
        return _MODELS[self.resolved().model]

    def scorer(self, answers: Answers) -> TableScorer:
        settings = self.resolved()
        return self.model_class()(answers, settings, getattr(settings, settings.model))
