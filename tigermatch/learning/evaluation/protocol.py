"""What an evaluation is to do, read and checked before any of it is done."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.errors import InputError, quoted
from tigermatch.learning.evaluation.candidates import Candidates
from tigermatch.learning.evaluation.result import CHANCE
from tigermatch.learning.examples import TrainingSet
from tigermatch.learning.learners import FEWEST_COUPLES
from tigermatch.learning.marks import Marker
from tigermatch.learning.settings import EvaluateSettings, TrainSettings
from tigermatch.learning.training import allowed_couples, amended, first_round, taken
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.sides import two_sides
from tigermatch.models.catalogue import LEARNERS
from tigermatch.models.own import ScoreFunction, is_own, name_of
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.progress import note
from tigermatch.sweep.scorer import Scorer

Model = str | os.PathLike[str] | TrainedModel | Scorer | ScoreFunction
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
    seen: int | None = 0  # the couples of whom its file was trained on either partner, if known

    @property
    def basis(self) -> str:
        if self.learner:
            return "cross-validated"
        if not self.settings.trained:
            return "fixed"
        if self.seen is None:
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
    requests: dict[str, SolverOptions]
    options: EvaluateSettings
    training: TrainSettings
    seed: int
    asked: bool  # whether the user named the models, so that none may be left out
    not_judged: dict[str, str]  # the models that are left out from the start, and why

    def training_set(self) -> TrainingSet:
        """All the couples on which some fold trains."""
        couples = self.couples[: 2 * self.training.most_couples + 1]
        answers, settings = self.cohort.answers, self.contenders[0].settings
        return TrainingSet(
            answers, settings, self.candidates, couples, self.training, self.seed
        ).alone()


def protocol_of(
    cohort: Cohort, couples: NDArray[np.int32], models: Models, changes: dict[str, Any]
) -> Protocol:
    """`changes` are to `[evaluate]`, `[train]` and the scoring settings."""
    changes, cohort = changes | {"prune": False, "balance": False}, first_round(cohort)
    options = amended(cohort.config.evaluate, taken(changes, "evaluate"))
    training = amended(cohort.config.train, taken(changes, "train"))
    seed = cohort.config.changed({"seed": changes.get("seed"), "model": "baseline"}).seed
    candidates, couples, left_out = allowed_couples(cohort, couples, seed)
    if len(couples) < 2:
        raise InputError(f"Too few couples to evaluate: there are {len(couples)}. Give 2 at least.")
    affordable = np.clip(_PAIRS_RANKED // (2 * len(cohort)), _LEAST_SAMPLE, _MOST_SAMPLE)
    if (sample := min(options.sample or int(affordable), len(couples))) < len(couples):
        note(f"Ranking a sample of {sample:,} of the {len(couples):,} couples. See `sample`.")
    named, shortage = _named(models), _shortage(len(couples), sample, options.folds)
    contenders, not_judged = [], {}
    if not named and cohort.config.model == "soft-gated" and cohort.config.has_gates():
        contenders.append(Contender("soft-gated (as set)", cohort.scoring(changes)))
    for name, model in (named or _usual(cohort)).items():
        contender = _contender(cohort, name, model, changes, couples[:sample])
        if not (contender.learner and shortage):
            contenders.append(contender)
        elif named:
            raise InputError(f"{name}: {shortage}")
        else:
            not_judged[name] = shortage
    requests = {name: _request(name, candidates) for name in options.solvers if name != "none"}
    return Protocol(
        *(cohort, candidates, couples, left_out, sample, contenders, requests),
        *(options, training, seed, bool(named), not_judged),
    )


def _shortage(couples: int, sample: int, folds: int) -> str:
    if sample >= 2 * folds and couples * (folds - 1) // folds >= FEWEST_COUPLES:
        return ""
    return (
        f"There are too few couples ({sample}) for {folds} folds, each of which needs 2 to hold "
        f"out and {FEWEST_COUPLES} to train on. Give more couples, or change `folds`."
    )


def _usual(cohort: Cohort) -> dict[str, Model]:
    own = [] if cohort.config.model == "soft-gated" else [cohort.config.model]
    others = [*_FIXED, *LEARNERS] if isinstance(cohort.evidence, Answers) else []
    return {str(model): model for model in (*own, *others)}


def _named(models: Any) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return {str(name): _checked(model) for name, model in models.items()}
    if isinstance(models, str) or not is_list_like(models):
        models = [] if models is None else [models]
    named: dict[str, Model] = {}
    for number, model in enumerate(map(_checked, models), 1):
        name = name_of(model) if is_own(model) else str(model)
        if isinstance(model, TrainedModel):
            name = f"trained {model.trained.learner}"
        named[name if named.get(name, model) == model else f"{name} {number}"] = model
    return named


def _checked(model: Any) -> Model:
    if not isinstance(model, str | os.PathLike | TrainedModel) and not is_own(model):
        raise InputError(
            f"{quoted(model)} is not a model. Give a name, a model file, a result of `train` or "
            "your own scorer."
        )
    return model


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
    if not settings.trained:
        return Contender(name, settings)
    if (seen := Marker(cohort.real_ids, cohort.answers).seen(settings.trained, couples)) is None:
        note(
            f"{name} has no fingerprints that fit this export, so it may have been trained on "
            "these very couples."
        )
    if seen:
        note(
            f"{name} was trained on people of {seen:,} of these {len(couples):,} "
            "couples, so its figures are in sample and flatter it. To hold couples out, give the "
            "learner's name as the model."
        )
        return Contender(f"{name} (in sample)", settings, seen=seen)
    return Contender(name, settings, seen=seen)


def _request(name: str, candidates: Candidates) -> SolverOptions:
    """From `solver` or `solver:preferences`."""
    solver, _, preferences = name.partition(":")
    request = SolverOptions.of(solver=solver, preferences=preferences or None)
    if solver == "greedy" and request.preferences != "mutual":
        raise InputError(f"{name}: greedy needs mutual preferences. Use auto, da or roommates.")
    if solver == "da" and two_sides(candidates) is None:
        raise InputError(f"{name}: the rules do not make two sides. Use the solver roommates.")
    return request
