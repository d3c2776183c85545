"""The analyses of a questionnaire's models (Alam, 6.4), as rows of their tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import PRIORITY, Answers
from tigermatch.kernels.formulas import pair_parts
from tigermatch.kernels.moments import Tables, pair_moments
from tigermatch.learning.evaluation.candidates import Subset
from tigermatch.learning.evaluation.metrics import (
    Metric,
    Resampler,
    hit,
    interval,
    joined,
    metrics_of,
    rank,
)
from tigermatch.learning.evaluation.ranks import RankingTask, Standing
from tigermatch.learning.settings import EvaluateSettings
from tigermatch.models.baseline import VARIANTS
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.questionnaire import TableScorer
from tigermatch.models.tensors import FEATURES, Features
from tigermatch.rules.vetoes import Vetoes
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline
from tigermatch.sweep.listed import of_pairs, radii_of
from tigermatch.sweep.scorer import Scorer

_ABLATION_COLUMNS = ("model", "setting", "choice", "metric", "value", "change", "low", "high")
_METRICS = ("hit@10", "mrr", "median_rank", "auc")
_MOST_DROPPED = 20  # domains, the heaviest first
Ablation = tuple[str, str, ModelSettings]
_OUTCOMES = ("people", "median_rank", "error", "hit@10")
CONTRIBUTIONS = ("model", "domain", "couples", "non_partners", "difference", "low", "high")
FAILURES = ("model", "factor", "band", *_OUTCOMES)
CALIBRATION = ("model", "by", "band", *_OUTCOMES, "correlation")
_NON_PARTNERS = 8  # non-partners a person, for the contributions
_FEWEST_IN_A_BAND = 10  # people in a band that is shown: five couples
_BANDS = 4
Bands: TypeAlias = "pd.Categorical[str]"
COLUMNS = {
    "ablations": _ABLATION_COLUMNS,
    "contributions": CONTRIBUTIONS,
    "failures": FAILURES,
    "calibration": CALIBRATION,
}
Rows = Iterator[tuple[Any, ...]]  # with a table's COLUMNS, but without `model`


def ablations(
    executor: Executor,
    answers: Answers,
    settings: ModelSettings,
    task: RankingTask,
    resampler: Resampler,
) -> Iterator[tuple[Any, ...]]:
    """How each metric moves when one setting is changed. The interval is that of the change.

    The rows have the columns of the `ablations` table, without `model`.
    """
    cases = [("none", "as given", settings), *_ablation_cases(answers, settings.resolved())]
    results = executor.in_order(
        (answers, task), (partial(_ablation_metrics, case[2]) for case in cases)
    )
    given: dict[str, tuple[float, Any]] = {}
    for (setting, choice, _), metrics in zip(cases, results, strict=True):
        for name, metric in metrics.items():
            value, replicates = metric.value, resampler.replicates(metric)
            reference, reference_replicates = given.setdefault(name, (value, replicates))
            change = value - reference, *interval(replicates - reference_replicates)
            yield setting, choice, name, value, *change


def _ablation_metrics(
    settings: ModelSettings, shared: tuple[Answers, RankingTask]
) -> dict[str, Metric]:
    answers, task = shared
    metrics = metrics_of([task.standing(Executor(Inline()), settings.scorer(answers))], False)
    return {name: metrics[name] for name in _METRICS}


def _ablation_cases(answers: Answers, settings: ModelSettings) -> Iterator[Ablation]:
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


# Per-domain contributions, failure analysis and calibration (Alam, 6.4). All are aggregates.


class Anatomy(NamedTuple):
    """A model's scores broken down by domain. The first axis is the couple."""

    own: NDArray[np.float64]  # [couple, domain]: the domain's contribution
    others: NDArray[np.float64]  # the same, on average over the non-partners
    radius: NDArray[np.float32]


def anatomy(
    executor: Executor, answers: Answers, settings: ModelSettings, scorer: Scorer, task: RankingTask
) -> Anatomy:
    couple = (task.non_partners[..., :_NON_PARTNERS] >= 0).nonzero()[0]
    size, pairs = len(task.couples), np.hstack([task.ends(), task.other_pairs(_NON_PARTNERS)])
    has_terms = settings.resolved().model not in ("baseline", "pam")
    call = partial(_by_domain, answers.domain_of, settings.weights_in_use(answers) > 0, has_terms)
    (terms,) = executor.by_rows((scorer, pairs), call, pairs.shape[1])
    radii = of_pairs(executor, task.candidates.scored_by(scorer), radii_of, *task.ends())
    totals = np.array([np.bincount(couple, domain, size) for domain in terms[size:].T])
    means = totals / np.bincount(couple, minlength=size).clip(1)
    return Anatomy(terms[:size].copy(), means.T, radii)


def _by_domain(
    domain_of: NDArray[np.int64],
    scored: NDArray[np.bool_],
    has_terms: bool,
    part: slice,
    shared: tuple[TableScorer, NDArray[np.int32]],
) -> list[NDArray[np.float64]]:
    """[pair, domain]: each domain's term in the score.

    The baseline and PAM have no such terms. For them it is the domain's part of the mean
    satisfaction.
    """
    whole, pairs = shared
    people, places = np.unique(pairs[:, part], return_inverse=True)
    scorer, (a, b) = whole.among(people), places.astype(np.int32).reshape(2, -1)
    if has_terms:
        terms = np.zeros((len(scored), len(a)))
        terms[scored] = pair_parts(scorer.model, a, b).term
    else:
        tables = Tables.of(*scorer.model.tables[:3], domain_of, 2)
        sums = np.array([pair_moments(tables, *pair) for pair in ((a, b), (b, a))], float)
        terms = (sums[:, :, 0] / sums[:, :, 1].sum(axis=1, keepdims=True).clip(1e-30)).mean(axis=0)
    return [terms.T]


def contributions(
    domains: list[str], parts: Anatomy, resampler: Resampler
) -> Iterator[tuple[Any, ...]]:
    for domain, own, others in zip(domains, parts.own.T, parts.others.T, strict=True):
        gain = Metric("mean", own - others)
        yield domain, own.mean(), others.mean(), gain.value, *interval(resampler.replicates(gain))


def factors(answers: Answers, settings: ModelSettings, task: RankingTask) -> dict[str, Bands]:
    """The possible causes of a poor rank, each with the band that every partner falls in."""
    answers = replace(answers, sheet=(sheet := answers.sheet.among(task.couples.ravel())))
    entry, firsts = sheet.entry, np.arange(0, task.couples.size, 2, dtype=np.int32)
    ends = firsts, firsts + 1
    answered = entry != sheet.first_entry[:-1]
    shared = answered[::2] & answered[1::2]
    refused = answers.by_entry(
        np.broadcast_to(1 - s.accepted().mean(axis=1, keepdims=True), s.centre.shape)
        for s in answers.stances
    )
    strictness = refused[sheet.stance + entry].sum(axis=1) / answered.sum(axis=1).clip(1)
    radii = Features(answers, settings, settings.pam).pairs(*ends)[..., FEATURES["radius"]]
    radii = radii.transpose(0, 2, 1).reshape(len(entry), -1)
    vetoed = ~Vetoes(answers).allows(*ends).repeat(2)
    return {
        "missingness": _bands(1 - shared.mean(axis=1).repeat(2)),
        "strictness": _bands(strictness),
        "uncertainty": _bands(radii.mean(axis=1)),
        "least certain domain": pd.Categorical.from_codes(
            radii.argmax(axis=1), pd.Index(answers.domains)
        ),
        "breaks a veto": pd.Categorical.from_codes(vetoed.astype(int), pd.Index(["no", "yes"])),
    }


def failures(
    bands: dict[str, Bands], standing: Standing, task: RankingTask
) -> Iterator[tuple[Any, ...]]:
    for factor, band in bands.items():
        for row in _by_band(band, standing, task):
            yield factor, *row


def calibration(parts: Anatomy, standing: Standing, task: RankingTask) -> Iterator[tuple[Any, ...]]:
    """Whether a low bound, or a wide radius, goes with a worse rank."""
    error = pd.Series(_error(standing, task))
    for name, values in (("score", standing.score), ("radius", parts.radius)):
        values = np.where(np.isfinite(standing.score), values, np.nan).repeat(2)
        both = pd.DataFrame({"by": values, "error": error})
        spearman = both.corr("spearman").iloc[0, 1]
        for row in _by_band(_bands(values), standing, task):
            yield name, *row, spearman


def _error(standing: Standing, task: RankingTask) -> NDArray[np.float64]:
    """The share of the other candidates ranked above one's partner: ½ by chance."""
    return ((rank(standing.above, standing.level) - 1) / (task.counts - 1).clip(1)).ravel()


def _by_band(bands: Bands, standing: Standing, task: RankingTask) -> Iterator[tuple[Any, ...]]:
    places = standing.above.ravel(), standing.level.ravel()
    ranks, errors, hits = rank(*places), _error(standing, task), hit(*places, 10)
    for code, name in enumerate(bands.categories):
        if (people := np.count_nonzero(inside := bands.codes == code)) >= _FEWEST_IN_A_BAND:
            yield name, people, np.median(ranks[inside]), errors[inside].mean(), hits[inside].mean()


def _bands(values: NDArray[np.floating]) -> Bands:
    """Quartiles, merged where values tie. No label holds a minimum or maximum: one person's."""
    known = values[~np.isnan(values)]
    quantiles = np.quantile(known, np.arange(1, _BANDS) / _BANDS) if len(known) else []
    cuts = sorted({float(f"{cut:.3g}") for cut in quantiles})
    names = [f"up to {cut:g}" for cut in cuts] + [f"over {cut:g}" for cut in cuts[-1:]]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=str))


@dataclass(frozen=True)
class Analyses:
    """Runs the analyses above for each model of one evaluation."""

    executor: Executor
    answers: Answers
    task: RankingTask
    resampler: Resampler
    subset: Subset
    weighting: ModelSettings  # sets the bands of the failure analysis, the same for all models
    options: EvaluateSettings
    seed: int

    def anatomy(self, settings: ModelSettings, scorer: Scorer, held_out: RankingTask) -> Anatomy:
        plain = settings.scorer(self.answers) if settings.model == "merged" else scorer
        return anatomy(self.executor, self.answers, settings, plain, held_out)

    def diagnose(
        self, settings: ModelSettings, standing: Standing, folds: Sequence[Anatomy]
    ) -> dict[str, Rows]:
        parts = Anatomy(*map(joined, zip(*folds, strict=True)))
        tables = {
            "contributions": contributions(self.answers.domains, parts, self.resampler),
            "failures": failures(self._bands, standing, self.task),
        }
        if settings.model_class().has_radius:
            tables["calibration"] = calibration(parts, standing, self.task)
        return tables

    def ablate(self, settings: ModelSettings) -> Rows:
        answers = self.subset.answers(self.answers)
        return ablations(self.executor, answers, settings, *self._ablation_task)

    @cached_property
    def _bands(self) -> dict[str, Bands]:
        return factors(self.answers, self.weighting, self.task)

    @cached_property
    def _ablation_task(self) -> tuple[RankingTask, Resampler]:
        """The subset's couples, on which every model's ablations are judged."""
        subset, draws = self.subset, self.options.non_partners
        task = RankingTask.of(self.executor, subset.candidates, subset.couples, draws, self.seed)
        return task, Resampler(len(task.couples), self.options.resamples, self.seed)
