"""The analyses of a questionnaire's models (Alam, 6.4), as rows of their tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tigermatch.evaluation import ablations, diagnostics
from tigermatch.evaluation.diagnostics import Anatomy, Bands
from tigermatch.evaluation.metrics import joined
from tigermatch.evaluation.ranks import Standing, Trial
from tigermatch.evaluation.resampling import Resampler
from tigermatch.evaluation.settings import EvaluateSettings
from tigermatch.evaluation.subset import Subset
from tigermatch.intake.answers import Answers
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.scorer import Scorer
from tigermatch.runtime.executor import Executor

COLUMNS = {
    "ablations": ablations.COLUMNS,
    "contributions": diagnostics.CONTRIBUTIONS,
    "failures": diagnostics.FAILURES,
    "calibration": diagnostics.CALIBRATION,
}
Rows = Iterator[tuple[Any, ...]]  # of a table's COLUMNS less the first


@dataclass(frozen=True)
class Analyses:
    executor: Executor
    answers: Answers
    trial: Trial
    resampler: Resampler
    subset: Subset
    weighting: ModelSettings  # by which every model's failures are put in the same bands
    options: EvaluateSettings
    seed: int

    def anatomy(self, settings: ModelSettings, scorer: Scorer, held_out: Trial) -> Anatomy:
        plain = settings.scorer(self.answers) if settings.model == "merged" else scorer
        return diagnostics.anatomy(self.answers, settings, plain, held_out)

    def diagnose(
        self, settings: ModelSettings, standing: Standing, folds: Sequence[Anatomy]
    ) -> dict[str, Rows]:
        parts = Anatomy(*map(joined, zip(*folds, strict=True)))
        tables = {
            "contributions": diagnostics.contributions(self.answers.domains, parts, self.resampler),
            "failures": diagnostics.failures(self._bands, standing, self.trial),
        }
        if settings.model_class().has_radius:
            tables["calibration"] = diagnostics.calibration(parts, standing, self.trial)
        return tables

    def ablate(self, settings: ModelSettings) -> Rows:
        answers = self.subset.answers(self.answers)
        return ablations.ablations(self.executor, answers, settings, *self._small)

    @cached_property
    def _bands(self) -> dict[str, Bands]:
        return diagnostics.factors(self.answers, self.weighting, self.trial)

    @cached_property
    def _small(self) -> tuple[Trial, Resampler]:
        """The subset's couples, on which every model's ablations are judged."""
        subset, draws = self.subset, self.options.non_partners
        trial = Trial.of(self.executor, subset.candidates, subset.couples, draws, self.seed)
        return trial, Resampler(len(trial.couples), self.options.resamples, self.seed)
