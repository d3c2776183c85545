"""`evaluate`: the protocol of Alam's section 6."""

from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.matchings import Matched, matchings_of
from tigermatch.api.options import running, scored_pool
from tigermatch.api.protocol import Contender, Models, Protocol, protocol_of
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.evaluation import ablations, diagnostics
from tigermatch.evaluation.candidates import Candidates
from tigermatch.evaluation.metrics import Metric, joined, metrics_of
from tigermatch.evaluation.ranks import Standing, Trial
from tigermatch.evaluation.resampling import Resampler
from tigermatch.evaluation.result import CHANCE, MANY_TIES, Evaluation, hit_curve, metric_tables
from tigermatch.evaluation.subset import Subset
from tigermatch.intake.answers import Answers
from tigermatch.intake.couples import CouplesSource
from tigermatch.learning.examples import Lesson
from tigermatch.learning.learners import learn, one_blas_thread
from tigermatch.learning.settings import TrainSettings
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.engine import Engine, take_where
from tigermatch.runtime.progress import note
from tigermatch.runtime.schedulers import Inline

_COLUMNS = {
    "ablations": ablations.COLUMNS,
    "contributions": diagnostics.CONTRIBUTIONS,
    "failures": diagnostics.FAILURES,
    "calibration": diagnostics.CALIBRATION,
    "matchings": ("model", "solver", *Matched._fields),
}


def evaluate(
    cohort: Cohort, couples: CouplesSource, models: Models = None, **options: Any
) -> Evaluation:
    """Judge models by how well they find known couples: a table of two id columns, or pairs.

    `models` are names, model files or results of `train`, perhaps in a mapping from labels; by
    default, all that apply. A learner's name means cross-validation. `options` are those of
    `match` and the settings of `[evaluate]` and `[train]`.
    """
    where = take_where(options)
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


def _learn(
    contender: Contender,
    couples: NDArray[np.int32],
    options: TrainSettings,
    shared: tuple[Any, Candidates],
) -> dict[str, Any]:
    assert contender.learner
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
        protocol, subset = self._protocol, self._subset
        standings, anatomies, matchings = [], [], []
        for k, settings in enumerate(folds):
            held_out = slice(k, None, len(folds))
            pool, trial = scored_pool(engine, cohort, settings), self._trial.part(held_out)
            with engine.stage("ranks"):
                standings.append(trial.standing(engine, pool.scorer))
            matchings.append([*matchings_of(engine, protocol, subset, pool, settings, held_out)])
            if self._analyses:
                boosted = settings.model == "merged"
                plain = settings.scorer(cohort.answers) if boosted else pool.scorer
                anatomies.append(diagnostics.anatomy(cohort.answers, settings, plain, trial))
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
            self._note("matchings", name, [(solver, *Matched.over_folds(runs))])
        if self._analyses:
            with engine.stage("analyses"):
                parts = diagnostics.Anatomy(*map(joined, zip(*anatomies, strict=True)))
                self._analyse(contender, standing, parts)

    def _analyse(
        self, contender: Contender, standing: Standing, parts: diagnostics.Anatomy
    ) -> None:
        name, trial, answers = contender.name, self._trial, self._protocol.cohort.answers
        gains = diagnostics.contributions(answers.domains, parts, self._resampler)
        self._note("contributions", name, gains)
        self._note("failures", name, diagnostics.failures(self._factors, standing, trial))
        if contender.settings.model_class().has_radius:
            self._note("calibration", name, diagnostics.calibration(parts, standing, trial))
        if not contender.learner:
            arguments = self._subset.answers(answers), contender.settings, *self._small
            self._note("ablations", name, ablations.ablations(self._engine, *arguments))

    @cached_property
    def _small(self) -> tuple[Trial, Resampler]:
        """The subset's couples, on which every model's ablations are judged."""
        subset, options, seed = self._subset, self._protocol.options, self._protocol.seed
        draws = options.non_partners, seed
        trial = Trial.of(self._engine, subset.candidates, subset.couples, *draws)
        return trial, Resampler(len(trial.couples), options.resamples, seed)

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
        settings = contender.settings.spelt_out(cohort.evidence)
        return {"basis": contender.basis, "couples_seen": contender.seen, "settings": settings}
    if stopped := sum(record.fit.get("converged") is False for record in trained):
        note(f"{contender.name}: the fit did not converge in {stopped} of {len(folds)} folds.")
    records = [record.model_dump(include={"couples", "modes", "fit"}) for record in trained]
    return {"basis": contender.basis, "couples_seen": 0, "folds": records}
