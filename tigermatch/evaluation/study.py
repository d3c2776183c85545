"""Judges models by how well they find known couples: the protocol of Alam's section 6."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError, listed
from tigermatch.evaluation import analyses
from tigermatch.evaluation.matchings import Matched, matchings_of
from tigermatch.evaluation.metrics import Metric, joined, metrics_of
from tigermatch.evaluation.protocol import Contender, Protocol
from tigermatch.evaluation.ranks import Standing, Trial
from tigermatch.evaluation.resampling import Resampler
from tigermatch.evaluation.result import CHANCE, MANY_TIES, Evaluation, hit_curve, metric_tables
from tigermatch.evaluation.subset import Subset
from tigermatch.intake.answers import Answers
from tigermatch.learning.folds import cross_validated
from tigermatch.learning.learners import one_blas_thread
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.scored import with_final_scores

_COLUMNS = analyses.COLUMNS | {"matchings": ("model", "solver", *Matched._fields)}


def evaluation_of(executor: Executor, stopwatch: Stopwatch, protocol: Protocol) -> Evaluation:
    folds, not_judged = _trained(executor, stopwatch, protocol)
    for why in dict.fromkeys(not_judged.values()):
        note(f"Not judged: {listed(name for name in not_judged if not_judged[name] == why)}. {why}")
    with stopwatch.stage("ranks"):
        study = _Study(executor, stopwatch, protocol)
    for contender in protocol.contenders:
        if contender.name not in not_judged:
            study.add(contender, folds.get(contender.name) or [contender.settings])
    with stopwatch.stage("statistics"):
        return study.result(not_judged)


def _trained(
    executor: Executor, stopwatch: Stopwatch, protocol: Protocol
) -> tuple[dict[str, list[Scoring]], dict[str, str]]:
    """Each learner's model for each fold; and the learners that have none, with the reason."""
    learners = {c.name: (c.learner, c.settings) for c in protocol.contenders if c.learner}
    folds, not_judged = dict[str, list[Scoring]](), dict(protocol.not_judged)
    if not learners:
        return folds, not_judged
    with stopwatch.stage("train"), one_blas_thread():
        results = cross_validated(executor, protocol.lesson(), learners, protocol.options.folds)
    for name, models in results.items():
        if not isinstance(models, str):
            folds[name] = [learners[name][1].changed({"model": TrainedModel(m)}) for m in models]
        elif protocol.asked:
            raise InputError(f"{name}: {models}")
        else:
            not_judged[name] = models
    return folds, not_judged


class _Study:
    """Gathers the results model by model, so that only one model's tables are held at a time."""

    def __init__(self, executor: Executor, stopwatch: Stopwatch, protocol: Protocol) -> None:
        self._executor, self._stopwatch, self._protocol = executor, stopwatch, protocol
        cohort, options, couples = protocol.cohort, protocol.options, protocol.couples
        draws = options.non_partners, protocol.seed
        self._trial = Trial.of(executor, protocol.candidates, couples[: protocol.sample], *draws)
        self._resampler = Resampler(protocol.sample, options.resamples, protocol.seed)
        self._subset = Subset(protocol.candidates, self._trial.couples, options.most_people)
        self._analyses = None
        if options.analyses and isinstance(cohort.evidence, Answers):
            self._analyses = analyses.Analyses(
                *(executor, cohort.evidence, self._trial, self._resampler, self._subset),
                *(protocol.contenders[0].settings, options, protocol.seed),
            )
        if not self._subset.whole and (self._analyses or protocol.requests):
            note(
                f"Matchings and ablations are of a sample of {options.most_people:,} people. "
                "See `most_people`."
            )
        self._standings: dict[str, Standing] = {}
        self._metrics: dict[str, dict[str, Metric]] = {}
        self._models: dict[str, Any] = {}
        self._rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def add(self, contender: Contender, folds: list[Scoring]) -> None:
        executor, cohort, name = self._executor, self._protocol.cohort, contender.name
        protocol, subset, stopwatch = self._protocol, self._subset, self._stopwatch
        standings, anatomies, matchings = [], [], []
        for k, settings in enumerate(folds):
            held_out = slice(k, None, len(folds))
            pool = with_final_scores(executor, stopwatch, cohort.pool(settings)).pool
            trial = self._trial.part(held_out)
            with stopwatch.stage("ranks"):
                standings.append(trial.standing(executor, pool.scorer))
            with stopwatch.stage("match"):
                matchings.append(
                    [*matchings_of(executor, protocol, subset, pool, settings, held_out)]
                )
            if self._analyses:
                anatomies.append(self._analyses.anatomy(settings, pool.scorer, trial))
        self._standings[name] = standing = Standing(*map(joined, zip(*standings, strict=True)))
        self._metrics[name] = metrics_of(standings, folds[0].model_class().min_score is None)
        tied = self._trial.tied(standing)
        self._models[name] = _described(contender, folds, cohort) | {"tied": tied}
        if tied >= MANY_TIES:
            note(
                f"{name} ties a partner with {tied:.0%} of the other candidates. That can make its "
                "median rank worse than chance, so go by the mean rank or the AUC."
            )
        for solver, runs in zip(protocol.requests, zip(*matchings, strict=True), strict=True):
            self._keep("matchings", name, [(solver, *Matched.over_folds(runs))])
        if self._analyses:
            with stopwatch.stage("analyses"):
                tables = self._analyses.diagnose(contender.settings, standing, anatomies)
                if not contender.learner:
                    tables["ablations"] = self._analyses.ablate(contender.settings)
                for table, rows in tables.items():
                    self._keep(table, name, rows)

    def _keep(self, table: str, model: str, rows: Any) -> None:
        self._rows[table] += [(model, *row) for row in rows]

    def result(self, not_judged: dict[str, str]) -> Evaluation:
        protocol, chance = self._protocol, self._trial.chance()
        levels = metrics_of([chance], False) | metrics_of([chance], True)
        tables = metric_tables(self._metrics, levels, self._resampler)
        tables |= {k: pd.DataFrame(self._rows[k], columns=list(v)) for k, v in _COLUMNS.items()}
        curve = hit_curve(self._standings | {CHANCE: chance}, self._trial.counts.max())
        summary = {
            "people": len(protocol.cohort),
            "couples": len(protocol.couples),
            "couples_ranked": protocol.sample,
            "couples_left_out": protocol.left_out,
            "median_candidates": float(np.median(self._trial.counts)),
            "people_matched": len(self._subset.people),
            "models": self._models,
            "not_judged": not_judged,
        }
        return Evaluation(**tables, curve=curve, summary=summary)


def _described(contender: Contender, folds: list[Scoring], cohort: Cohort) -> dict[str, Any]:
    trained = [settings.trained for settings in folds if settings.trained]
    basis = {"basis": contender.basis, "couples_seen": contender.seen or 0}
    if not contender.learner:
        return basis | {"settings": contender.settings.spelt_out(cohort.evidence)}
    if stopped := sum(record.fit.get("converged") is False for record in trained):
        note(f"{contender.name}: the fit did not converge in {stopped} of {len(folds)} folds.")
    records = [record.model_dump(include={"couples", "modes", "fit"}) for record in trained]
    return basis | {"folds": records}
