"""What an evaluation is to do, read and checked before any of it is done."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.api.train import allowed_couples, amended, first_round, taken
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError, quoted
from tigermatch.evaluation.candidates import Candidates
from tigermatch.evaluation.result import CHANCE
from tigermatch.evaluation.settings import EvaluateSettings
from tigermatch.intake.answers import Answers
from tigermatch.intake.couples import CouplesSource
from tigermatch.learning.learners import FEWEST_COUPLES, fingerprints
from tigermatch.learning.settings import TrainSettings
from tigermatch.models.catalogue import LEARNERS
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.progress import note
from tigermatch.solvers.request import Request
from tigermatch.solvers.sides import two_sides

Model = str | os.PathLike[str] | TrainedModel
Models = Model | Iterable[Model] | Mapping[str, Model] | None
_FIXED = ("baseline", "pam", "kernel", "merged")
_PAIRS_RANKED, _LEAST_SAMPLE = 10**9, 1000  # for each model, unless `sample` says otherwise
_MOST_SAMPLE = 10_000
_BOOSTED_UP_TO = 50_000  # people; merged's boost needs a sweep of all pairs


@dataclass(frozen=True)
class Contender:
    name: str
    settings: Scoring
    learner: str | None = None  # if it is to be cross-validated
    seen: int = 0  # the couples of whom its file was trained on either partner

    @property
    def basis(self) -> str:
        if self.learner:
            return "cross-validated"
        if not self.settings.trained:
            return "fixed"
        if not self.settings.trained.fingerprints:
            return "unchecked"
        return "in sample" if self.seen else "held out"


@dataclass(frozen=True)
class Protocol:
    cohort: Cohort
    candidates: Candidates
    couples: NDArray[np.int32]  # couple k is in fold k % folds
    left_out: int
    sample: int  # how many of the first couples are ranked
    contenders: list[Contender]
    requests: dict[str, Request]
    options: EvaluateSettings
    training: TrainSettings
    seed: int

    def training_couples(self, fold: int) -> NDArray[np.int32]:
        others = np.delete(self.couples, np.s_[fold :: self.options.folds], axis=0)
        return others[: self.training.most_couples]


def protocol_of(
    cohort: Cohort, source: CouplesSource, models: Models, changes: dict[str, Any]
) -> Protocol:
    """`changes` are to `[evaluate]`, `[train]` and the scoring settings."""
    changes, cohort = changes | {"prune": False, "balance": False}, first_round(cohort)
    options = amended(cohort.config.evaluate, taken(changes, "evaluate"))
    training = amended(cohort.config.train, taken(changes, "train"))
    seed = cohort.config.changed({"seed": changes.get("seed"), "model": "baseline"}).seed
    candidates, couples, left_out = allowed_couples(cohort, source, seed)
    if len(couples) < 2:
        raise InputError(f"Too few couples to evaluate: there are {len(couples)}. Give 2 at least.")
    affordable = np.clip(_PAIRS_RANKED // (2 * len(cohort)), _LEAST_SAMPLE, _MOST_SAMPLE)
    if (sample := min(options.sample or int(affordable), len(couples))) < len(couples):
        note(f"Ranking a sample of {sample:,} of the {len(couples):,} couples. See `sample`.")
    shortage = _shortage(len(couples), sample, options.folds)
    contenders = []
    if not models and cohort.config.model == "soft-gated" and cohort.config.has_gates():
        contenders.append(Contender("soft-gated (as set)", cohort.scoring(changes)))
    for name, model in _named(models, cohort, shortage).items():
        contenders.append(_contender(cohort, name, model, changes, couples[:sample]))
        if contenders[-1].learner and shortage:
            raise InputError(f"{name}: {shortage} Give more couples, or change `folds`.")
    requests = {name: _request(name, candidates) for name in options.solvers if name != "none"}
    return Protocol(
        cohort, candidates, couples, left_out, sample, contenders, requests, options, training, seed
    )


def _shortage(couples: int, sample: int, folds: int) -> str:
    if sample >= 2 * folds and couples * (folds - 1) // folds >= FEWEST_COUPLES:
        return ""
    return (
        f"too few couples ({sample}) for {folds} folds, each of which needs 2 to hold out and "
        f"{FEWEST_COUPLES} to train on."
    )


def _named(models: Models, cohort: Cohort, shortage: str) -> Mapping[str, Model]:
    if isinstance(models, Mapping) and models:
        return models
    if isinstance(models, str | os.PathLike | TrainedModel):
        models = [models]
    chosen: list[Model] = list(models or [])
    if not chosen:
        chosen = [] if cohort.config.model == "soft-gated" else [cohort.config.model]
        if isinstance(cohort.evidence, Answers):
            chosen += [*_FIXED, *([] if shortage else LEARNERS)]
            if shortage:
                note(f"The learners are left out: there are {shortage}")
    named: dict[str, Model] = {}
    for number, model in enumerate(chosen, 1):
        name = f"trained {model.trained.learner}" if isinstance(model, TrainedModel) else str(model)
        named[name if named.get(name, model) == model else f"{name} {number}"] = model
    return named


def _contender(
    cohort: Cohort, name: str, model: Model, changes: dict[str, Any], couples: NDArray[np.int32]
) -> Contender:
    if name == CHANCE:
        raise InputError(f"{quoted(name)} is always in the results, and is no name for a model.")
    if isinstance(model, str) and model in LEARNERS:
        return Contender(name, cohort.scoring(changes | {"model": LEARNERS[model]}), model)
    settings = cohort.scoring(changes | {"model": model})
    if settings.model == "merged" and len(cohort) > _BOOSTED_UP_TO:
        note(f"Beyond {_BOOSTED_UP_TO:,} people, merged is evaluated without its mutual boost.")
        settings = settings.changed({"merged": {"mutual_boost": 1}})
    known = set(settings.trained.fingerprints) if settings.trained else set()
    if settings.trained and not known:
        note(f"{name} has no fingerprints, so it may have been trained on these very couples.")
    met = [mark in known for mark in fingerprints(cohort.ids, couples)] if known else []
    if seen := int(np.reshape(met, (-1, 2)).any(axis=1).sum()):
        note(
            f"By their ids, {name} was trained on people of {seen:,} of these {len(couples):,} "
            "couples, so its figures are in sample and flatter it. To hold couples out, give the "
            "learner's name as the model."
        )
        return Contender(f"{name} (in sample)", settings, seen=seen)
    return Contender(name, settings)


def _request(name: str, candidates: Candidates) -> Request:
    """From `solver` or `solver:preferences`."""
    solver, _, preferences = name.partition(":")
    request = Request.of(solver=solver, preferences=preferences or None)
    if solver == "greedy" and request.preferences != "mutual":
        raise InputError(f"{name}: greedy needs mutual preferences. Use auto, da or roommates.")
    if solver == "da" and two_sides(candidates) is None:
        raise InputError(f"{name}: the rules do not make two sides. Use the solver roommates.")
    return request
