"""The public functions that learn from couples and from likes."""

from typing import Any

import pandas as pd

from tigermatch.api.options import must_be_cohort, running
from tigermatch.cohort import Cohort
from tigermatch.config import ConfigSource
from tigermatch.data.factors import Factors
from tigermatch.io.cohort import settings_of
from tigermatch.io.likes.for_fit import read_likes, split_options
from tigermatch.io.pairs import PairsSource
from tigermatch.io.tables.table import Source
from tigermatch.learning.evaluation.protocol import Models
from tigermatch.learning.evaluation.result import Evaluation
from tigermatch.learning.likes.steps import factorize_likes
from tigermatch.learning.training import learner_named, taken
from tigermatch.models.catalogue import LEARNERS
from tigermatch.models.trained import TrainedModel
from tigermatch.report.tensors import Tensors, lazy_tensors
from tigermatch.runtime.executor import start_executor, take_where
from tigermatch.runtime.stopwatch import Stopwatch


def train(
    cohort: Cohort, couples: PairsSource, model: str | None = None, **options: Any
) -> TrainedModel:
    """Learn a model from known couples: a table of two id columns, or pairs of ids.

    `model` is soft-gated (the default), evolutionary, learned-baseline or learned-pam. `options`
    are those of `match` and the settings of `[train]`.
    """
    learner, changes = learner_named(model), taken(options, "train")
    with running(cohort, options | {"model": LEARNERS[learner]}) as run:
        return run.train(learner, run.read_training_set(couples, changes))


def evaluate(
    cohort: Cohort, couples: PairsSource, models: Models = None, **options: Any
) -> Evaluation:
    """Judge models by how well they find known couples: a table of two id columns, or pairs.

    `models` are names, model files or results of `train`, perhaps in a mapping from labels; by
    default, all that apply. A learner's name means cross-validation. `options` are those of
    `match` and the settings of `[evaluate]` and `[train]`.
    """
    where, model = take_where(options), options.pop("model", None)
    with running(cohort, where) as run:
        return run.evaluate(
            run.read_protocol(couples, model if models is None else models, options)
        )


def tensors(cohort: Cohort, **settings: Any) -> Tensors:
    """The features of all pairs, built block by block when they are computed."""
    must_be_cohort(cohort)
    return lazy_tensors(cohort, cohort.scoring(settings))


def pair_tensors(cohort: Cohort, pairs: Source, **options: Any) -> pd.DataFrame:
    """The features of the pairs in a table of two id columns, one row a pair and domain."""
    with running(cohort, options) as run:
        return pd.concat(run.pair_tensors(run.read_pairs(pairs)), ignore_index=True)


def factorize(
    log: Source,
    people: Source | None = None,
    config: ConfigSource = None,
    *,
    own: Source | Factors | None = None,
    **options: Any,
) -> Factors:
    """Calibrated factors from a log of likes and passes, for `read_cohort`.

    `people` and the config's rules give the sides; otherwise the log does. Given factors of your
    `own`, nothing is fitted: the log's decisions join those that they hold, and count as the later.
    `options` name the log's columns (`sender`, `receiver`, `outcome`, `time`, `side`,
    `receiver_side`, and those to `ignore`), give the least rating that is a like (`like_from`),
    change the fit (`factors`, `iterations`, `confidence`, `regularization`, `one_population`,
    `seed`), or say where to run (see `match`). The result's `held_out` compares its forecasts with
    popularity's.
    """
    where = take_where(options)
    settings = settings_of(config, people)
    columns, als = split_options(options, settings)
    with start_executor(**where) as executor:
        likes, given = read_likes(executor, log, own, columns, als, settings)
        return factorize_likes(executor, Stopwatch(executor), likes, given, als).factors
