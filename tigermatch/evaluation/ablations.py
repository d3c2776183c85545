"""How a model's results move when one of its settings does (Alam, 6.4)."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tigermatch.evaluation.metrics import Metric, metrics_of
from tigermatch.evaluation.ranks import Trial
from tigermatch.evaluation.resampling import Resampler, interval
from tigermatch.intake.answers import PRIORITY, Answers
from tigermatch.models.baseline import VARIANTS
from tigermatch.models.catalogue import ModelSettings
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline

COLUMNS = ("model", "setting", "choice", "metric", "value", "change", "low", "high")
_METRICS = ("hit@10", "mrr", "median_rank", "auc")
_MOST_DROPPED = 20  # domains, the heaviest first
Ablation = tuple[str, str, ModelSettings]


def ablations(
    executor: Executor,
    answers: Answers,
    settings: ModelSettings,
    trial: Trial,
    resampler: Resampler,
) -> Iterator[tuple[Any, ...]]:
    """Rows of COLUMNS less the first. The interval is that of the change."""
    cases = [("none", "as given", settings), *_cases(answers, settings.resolved())]
    results = executor.in_order((answers, trial), (partial(_judge, case[2]) for case in cases))
    given: dict[str, tuple[float, Any]] = {}
    for (setting, choice, _), metrics in zip(cases, results, strict=True):
        for name, metric in metrics.items():
            value, replicates = metric.value, resampler.replicates(metric)
            usual, usual_replicates = given.setdefault(name, (value, replicates))
            change = value - usual, *interval(replicates - usual_replicates)
            yield setting, choice, name, value, *change


def _judge(settings: ModelSettings, shared: tuple[Answers, Trial]) -> dict[str, Metric]:
    answers, trial = shared
    metrics = metrics_of([trial.standing(Executor(Inline()), settings.scorer(answers))], False)
    return {name: metrics[name] for name in _METRICS}


def _cases(answers: Answers, settings: ModelSettings) -> Iterator[Ablation]:
    def changed(**changes: Any) -> ModelSettings:
        return settings.model_copy(update=changes)

    weights, baseline = settings.weights_in_use(answers), settings.model == "baseline"
    for name in VARIANTS if baseline else ():
        yield "variant", name, changed(model=name)
    questions = np.count_nonzero(weights[answers.domain_of])
    for least in sorted({math.ceil(share * questions) for share in (0.25, 0.5, 0.75, 0.9)}):
        yield "min_overlap", str(least), changed(min_overlap=least)
    if len(scored := np.flatnonzero(weights)) > 1:
        yield "domains", "equal", settings.with_weights(answers, np.sign(weights))
        for d in scored[np.argsort(-weights[scored], kind="stable")][:_MOST_DROPPED]:
            without = settings.with_weights(answers, weights * (np.arange(len(weights)) != d))
            yield "domains", f"without {answers.domains[d]}", without
    # Under the other models the boost cancels within each domain.
    if settings.model in ("baseline", "pam") and (answers.sheet.level >= PRIORITY).any():
        pam = settings.pam.model_copy(update={"boost": True})
        for boost in (1.0, 2.0, 3.0):
            yield "priority_boost", f"{boost:g}", changed(priority_boost=boost, pam=pam)
    for delta in () if baseline else (0.01, 0.05, 0.2, 0.5):
        yield "delta", f"{delta:g}", changed(pam=settings.pam.model_copy(update={"delta": delta}))
