"""From a cohort and its known couples to a trained model."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Config, Scoring
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.learning.evaluation.candidates import Candidates
from tigermatch.learning.examples import TrainingSet
from tigermatch.learning.learners import FEWEST_COUPLES, learn, one_blas_thread
from tigermatch.learning.marks import Marker
from tigermatch.matching.rounds.plan import NO_PAIRS, NO_REQUESTS
from tigermatch.models.catalogue import LEARNERS
from tigermatch.models.trained import TrainedModel
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings

S = TypeVar("S", bound=Settings)


def learner_named(name: str | None) -> str:
    """A learner, by its own name or by that of the model whose settings it learns."""
    given = "soft-gated" if name is None else str(name)
    learner = {model: learner for learner, model in LEARNERS.items()}.get(given, given)
    if learner not in LEARNERS:
        raise InputError(f"{quoted(name)} is not a learner. {suggestion(given, LEARNERS)}")
    return learner


def taken(options: dict[str, Any], table: str) -> dict[str, Any]:
    """Take out of `options` the settings of one of the config's tables."""
    names = Config.model_fields[table].annotation.model_fields  # type: ignore[union-attr]
    return {name: options.pop(name) for name in names if name in options}


def amended(table: S, changes: dict[str, Any]) -> S:
    given = {name: value for name, value in changes.items() if value is not None}
    return table.parse(table.model_dump() | given, "settings")


def first_round(cohort: Cohort) -> Cohort:
    """With no history, forced pairs or requests: the known couples may well be among those."""
    plan = replace(cohort.plan, history=[], forced=NO_PAIRS, requests=NO_REQUESTS)
    return replace(cohort, plan=plan)


def allowed_couples(
    cohort: Cohort, couples: NDArray[np.int32], seed: int
) -> tuple[Candidates, NDArray[np.int32], int]:
    """The couples whom the rules allow, in a seeded order, and how many others there were."""
    rules = *cohort.rules, *first_round(cohort).plan.rules()
    candidates = Candidates(rules, cohort.people.keys(seed))
    allowed = candidates.meet(*couples.T.copy())
    if barred := int(np.count_nonzero(~allowed)):
        note(f"{barred:,} of {len(couples):,} couples are left out: the rules keep them apart.")
    return candidates, candidates.in_order(couples[allowed]), barred


def training_set_of(
    cohort: Cohort, settings: Scoring, couples: NDArray[np.int32], changes: dict[str, Any]
) -> TrainingSet:
    options = amended(cohort.config.train, changes)
    candidates, couples, _ = allowed_couples(cohort, couples, settings.seed)
    if len(couples) < FEWEST_COUPLES:
        raise InputError(
            f"Too few couples to train on: there are {len(couples)}, and a learner with its "
            f"validation fold needs {FEWEST_COUPLES}. Give more."
        )
    if len(couples) > options.most_couples:
        note(f"Training on a sample of {options.most_couples:,} couples, as `most_couples` says.")
    sample = couples[: options.most_couples]
    return TrainingSet(cohort.answers, settings, candidates, sample, options, settings.seed)


def trained_model(
    executor: Executor, ids: pd.Index, learner: str, training_set: TrainingSet
) -> TrainedModel:
    with one_blas_thread():
        values = learn(executor, learner, training_set.alone())
    if values["trained"]["fit"].get("converged") is False:
        note("The fit stopped before it converged. More `iterations` under [train] may help.")
    if set(values["trained"]["modes"].values()) == {"irrelevant"}:
        note(
            "No domain tells these couples from other pairs, so the model has learned nothing. "
            "Give more couples, or keep to a fixed model."
        )
    values["trained"] |= Marker(ids, training_set.answers).record(training_set.couples)
    return TrainedModel(values)
