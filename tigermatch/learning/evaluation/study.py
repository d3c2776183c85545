"""Judges models by how well they find known couples: the protocol of Alam's section 6."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.results import matched_pairs
from tigermatch.errors import InputError, listed
from tigermatch.learning.evaluation import analyses
from tigermatch.learning.evaluation.candidates import Subset
from tigermatch.learning.evaluation.metrics import Metric, Resampler, joined, metrics_of
from tigermatch.learning.evaluation.protocol import Contender, Protocol
from tigermatch.learning.evaluation.ranks import RankingTask, Standing
from tigermatch.learning.evaluation.result import (
    CHANCE,
    MANY_TIES,
    Evaluation,
    hit_curve,
    metric_tables,
)
from tigermatch.learning.learners import cross_validated, one_blas_thread
from tigermatch.matching.rounds.round import MatchRequest, audit_outcome, solve_round
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scored import with_final_scores

# The matchings of an evaluation (Alam, 6.2.3).


class Matched(NamedTuple):
    people: int
    match_rate: float
    total_weight: float
    blocking_pairs: float
    couples: int
    couples_recovered: int
    checked: str
    status: str

    @classmethod
    def over_folds(cls, runs: Sequence["Matched"]) -> "Matched":
        return runs[0]._replace(
            match_rate=fmean(run.match_rate for run in runs),
            total_weight=fmean(run.total_weight for run in runs),
            blocking_pairs=fmean(run.blocking_pairs for run in runs),
            couples=sum(run.couples for run in runs),
            couples_recovered=sum(run.couples_recovered for run in runs),
            status="; ".join(sorted({run.status for run in runs} - {""})),
        )


def matchings_of(
    executor: Executor,
    protocol: Protocol,
    subset: Subset,
    pool: Pool,
    settings: Scoring,
    held_out: slice,
) -> Iterator[Matched]:
    """One for each solver. Only the couples `held_out` can be recovered."""
    cohort, people = protocol.cohort, subset.people
    ids = cohort.ids[people]
    plan = cohort.plan.among(people)
    couples = {*map(frozenset, subset.couples[held_out].tolist())}
    for request in protocol.requests.values():
        request.check(plan.loads)
        wishes = PoolPreferences(subset.pool(pool), request.preferences, settings.tau, plan.loads)
        with _without_notes():
            outcome = solve_round(executor, plan, wishes, MatchRequest(request))
            found = audit_outcome(executor, ids, plan, wishes, outcome)
        pairs = np.stack(matched_pairs(ids, found), axis=1).tolist()
        recovered = len(couples.intersection(map(frozenset, pairs)))
        quality = found.match_rate, found.total_weight, found.blocking_pairs
        status = found.details.get("status", "odd cycles" if found.odd_cycles else "")
        yield Matched(len(people), *quality, len(couples), recovered, found.checked, status)


@contextmanager
def _without_notes() -> Iterator[None]:
    """A solver's notes name people, and would come for each model and fold. See `status`."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("tigermatch").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("tigermatch").removeFilter(drop)


# The study itself: trains the learners, and gathers each model's results.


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
        results = cross_validated(
            executor, protocol.training_set(), learners, protocol.options.folds
        )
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
        self._trial = RankingTask.of(
            executor, protocol.candidates, couples[: protocol.sample], *draws
        )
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
        analysed = self._analyses if contender.settings.has_domains() else None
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
            if analysed:
                anatomies.append(analysed.anatomy(settings, pool.scorer, trial))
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
        if analysed:
            with stopwatch.stage("analyses"):
                tables = analysed.diagnose(contender.settings, standing, anatomies)
                if not contender.learner:
                    tables["ablations"] = analysed.ablate(contender.settings)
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
