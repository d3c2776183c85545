"""`evaluate`: the protocol of Alam's section 6."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.api.match import run_match
from tigermatch.api.options import running, scored_pool
from tigermatch.api.protocol import Contender, Models, Protocol, protocol_of
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.evaluation import ablations, diagnostics
from tigermatch.evaluation.metrics import Metric, joined, metrics_of
from tigermatch.evaluation.ranks import Standing, Trial
from tigermatch.evaluation.resampling import Resampler
from tigermatch.evaluation.result import CHANCE, Evaluation, hit_curve, metric_tables
from tigermatch.evaluation.subset import Subset
from tigermatch.intake.answers import Answers
from tigermatch.intake.couples import CouplesSource
from tigermatch.learning.examples import Lesson
from tigermatch.learning.learners import learn, one_blas_thread
from tigermatch.models.trained import TrainedModel
from tigermatch.people import People
from tigermatch.report.pairs import matched_pairs
from tigermatch.runtime.engine import ENGINE_OPTIONS, Engine
from tigermatch.runtime.progress import note
from tigermatch.runtime.schedulers import Inline
from tigermatch.sweep.pool import Pool

_COLUMNS = {
    "ablations": ablations.COLUMNS,
    "contributions": diagnostics.CONTRIBUTIONS,
    "failures": diagnostics.FAILURES,
    "calibration": diagnostics.CALIBRATION,
    "matchings": (
        *("model", "solver", "people", "match_rate", "total_weight", "blocking_pairs"),
        *("couples", "couples_recovered"),
    ),
}


def evaluate(
    cohort: Cohort, couples: CouplesSource, models: Models = None, **options: Any
) -> Evaluation:
    """Judge models by how well they find known couples: a table of two id columns, or pairs.

    `models` are names, model files or results of `train`, perhaps in a mapping from labels; by
    default, all that apply. A learner's name means cross-validation. `options` are those of
    `match` and the settings of `[evaluate]` and `[train]`.
    """
    where = {name: options.pop(name) for name in ENGINE_OPTIONS if name in options}
    model = options.pop("model", None)
    with running(cohort, where) as (engine, _):
        return run_evaluate(engine, protocol_of(cohort, couples, models or model, options))


def run_evaluate(engine: Engine, protocol: Protocol) -> Evaluation:
    trained: dict[str, list[Scoring]] = {}
    if any(contender.learner for contender in protocol.contenders):
        with engine.stage("train"), one_blas_thread():
            trained = _cross_validated(engine, protocol)
    with engine.stage("ranks"):
        study = _Study(engine, protocol)
    for contender in protocol.contenders:
        study.add(contender, trained.get(contender.name) or [contender.settings])
    with engine.stage("statistics"):
        return study.result()


def _cross_validated(engine: Engine, protocol: Protocol) -> dict[str, list[Scoring]]:
    """For each learner and fold, the model that it learns from the couples of the other folds."""
    learners = [contender for contender in protocol.contenders if contender.learner]
    cases = [(contender, fold) for contender in learners for fold in range(protocol.options.folds)]
    tasks = (
        partial(_learn, c, protocol.training_couples(fold), protocol.training) for c, fold in cases
    )
    shared, trained = (protocol.cohort.evidence, protocol.candidates), defaultdict(list)
    for (contender, _), values in zip(cases, engine.in_order(shared, tasks), strict=True):
        trained[contender.name].append(contender.settings.changed({"model": TrainedModel(values)}))
    return trained


def _learn(contender: Any, couples: Any, options: Any, shared: Any) -> dict[str, Any]:
    (answers, candidates), settings = shared, contender.settings
    lesson = Lesson(answers, settings, candidates, couples, options, settings.seed)
    return learn(Engine(Inline()), contender.learner, lesson)


class _Study:
    """Gathers the results model by model, so that only one model's tables are held at a time."""

    def __init__(self, engine: Engine, protocol: Protocol) -> None:
        self._engine, self._protocol = engine, protocol
        cohort, options, couples = protocol.cohort, protocol.options, protocol.couples
        draws = options.non_partners, protocol.seed
        self._trial = Trial.of(engine, protocol.candidates, couples[: protocol.sample], *draws)
        self._resampler = Resampler(protocol.sample, options.resamples, protocol.seed)
        self._subset = Subset(protocol.candidates, self._trial.couples, options.most_people)
        self._analyses = options.analyses and isinstance(cohort.evidence, Answers)
        if not self._subset.whole and (self._analyses or protocol.requests):
            note(
                f"Matchings and ablations are of a sample of {options.most_people:,} people. "
                "See `most_people`."
            )
        if self._analyses:
            first = protocol.contenders[0].settings
            self._factors = diagnostics.factors(cohort.answers, first, self._trial)
        self._standings: dict[str, Standing] = {}
        self._metrics: dict[str, dict[str, Metric]] = {}
        self._models: dict[str, Any] = {}
        self._rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def add(self, contender: Contender, folds: list[Scoring]) -> None:
        engine, cohort, name = self._engine, self._protocol.cohort, contender.name
        standings, anatomies, matchings = [], [], []
        for k, settings in enumerate(folds):
            held_out = slice(k, None, len(folds))
            pool, trial = scored_pool(engine, cohort, settings), self._trial.part(held_out)
            with engine.stage("ranks"):
                standings.append(trial.standing(engine, pool.scorer))
            matchings.append([*self._matchings(pool, settings, held_out)])
            if self._analyses:
                boosted = settings.model == "merged"
                plain = settings.scorer(cohort.answers) if boosted else pool.scorer
                anatomies.append(diagnostics.anatomy(cohort.answers, settings, plain, trial))
        self._standings[name] = standing = Standing(*map(joined, zip(*standings, strict=True)))
        self._metrics[name] = metrics_of(standings, folds[0].model_class().min_score is None)
        self._models[name] = _described(contender, folds, cohort)
        for solver, runs in zip(self._protocol.requests, zip(*matchings, strict=True), strict=True):
            means, couples = np.mean(runs, axis=0)[:3], np.sum(runs, axis=0)[3:].astype(int)
            self._note("matchings", name, [(solver, len(self._subset.people), *means, *couples)])
        if self._analyses:
            with engine.stage("analyses"):
                parts = diagnostics.Anatomy(*map(joined, zip(*anatomies, strict=True)))
                self._analyse(contender, standing, parts)

    def _matchings(self, pool: Pool, settings: Scoring, held_out: slice) -> Iterator[list[float]]:
        cohort, people = self._protocol.cohort, self._subset.people
        plan = {k: getattr(cohort.plan, k)[people] for k in ("capacity", "withdrawn", "sat_out")}
        part = replace(cohort, people=People(cohort.ids[people]), plan=replace(cohort.plan, **plan))
        couples = {*map(frozenset, self._subset.couples[held_out].tolist())}
        for request in self._protocol.requests.values():
            found = run_match(self._engine, part, self._subset.pool(pool), settings, request)
            pairs = np.stack(matched_pairs(part.ids, found), axis=1).tolist()
            recovered = len(couples.intersection(map(frozenset, pairs)))
            quality = found.match_rate, found.total_weight, found.blocking_pairs
            yield [*quality, len(couples), recovered]

    def _analyse(self, contender: Contender, standing: Standing, parts: Any) -> None:
        name, trial, answers = contender.name, self._trial, self._protocol.cohort.answers
        gains = diagnostics.contributions(answers.domains, parts, self._resampler)
        self._note("contributions", name, gains)
        self._note("failures", name, diagnostics.failures(self._factors, standing, trial))
        if contender.settings.model_class().has_radius:
            self._note("calibration", name, diagnostics.calibration(parts, standing, trial))
        if not contender.learner:
            engine, subset, seed = self._engine, self._subset, self._protocol.seed
            options = self._protocol.options
            small = Trial.of(engine, subset.candidates, subset.couples, options.non_partners, seed)
            resampler = Resampler(len(small.couples), options.resamples, seed)
            arguments = subset.answers(answers), contender.settings, small, resampler
            self._note("ablations", name, ablations.ablations(engine, *arguments))

    def _note(self, table: str, model: str, rows: Any) -> None:
        self._rows[table] += [(model, *row) for row in rows]

    def result(self) -> Evaluation:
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
        }
        return Evaluation(**tables, curve=curve, summary=summary)


def _described(contender: Contender, folds: list[Scoring], cohort: Cohort) -> dict[str, Any]:
    trained = [settings.trained for settings in folds if settings.trained]
    if not contender.learner:
        basis = "in sample" if contender.seen else "held out" if trained else "fixed"
        settings = contender.settings.spelt_out(cohort.evidence)
        return {"basis": basis, "couples_seen": contender.seen, "settings": settings}
    if stopped := sum(record.fit.get("converged") is False for record in trained):
        note(f"{contender.name}: the fit did not converge in {stopped} of {len(folds)} folds.")
    records = [record.model_dump(include={"couples", "modes", "fit"}) for record in trained]
    return {"basis": "cross-validated", "couples_seen": 0, "folds": records}
