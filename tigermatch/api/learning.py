"""The public functions that learn from couples and from likes."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tigermatch.api.calls import Folder, Where
from tigermatch.api.docstrings import documented
from tigermatch.api.options import must_be_cohort, outline, own_code, running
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
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.stopwatch import Stopwatch


@documented
def train(
    cohort: Cohort,
    couples: PairsSource,
    model: str | None = None,
    *,
    negatives: int | None = None,
    population: int | None = None,
    generations: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> TrainedModel:
    """Learn a model from known couples.

    Parameters
    ----------
    {cohort}
    couples : table, or pairs of ids
        The known couples, as two columns of ids.
    model : {"soft-gated", "evolutionary", "learned-baseline", "learned-pam"}, optional
        The learner; by default "soft-gated".
    negatives : int, default 20
        The non-partners of each person in the ranking loss.
    population, generations : int, default 80 and 120
        The size and the length of the evolutionary search.
    {seed}
    {where}
    **settings
        Changes to the other settings of `[train]`, or to the scoring settings.

    Returns
    -------
    TrainedModel
        Give it as `model=`, or `save` it. Its `domains` show what was learned.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, couples = tm.make_cohort(200)
    >>> tm.train(cohort, couples, "learned-baseline")
    TrainedModel(learned-baseline, 20 couples)
    """
    options = settings | {
        "seed": seed,
        "negatives": negatives,
        "population": population,
        "generations": generations,
    }
    where = Where(threads, workers, scheduler, client, folder, progress)
    learner, changes = learner_named(model), taken(options, "train")
    options["model"] = LEARNERS[learner]
    with running(cohort, options, where, "train", couples, learner, changes) as run:
        return run.train(learner, run.read_training_set(couples, changes))


@documented
def evaluate(
    cohort: Cohort,
    couples: PairsSource,
    models: Models = None,
    *,
    folds: int | None = None,
    solvers: str | Iterable[str] | None = None,
    sample: int | None = None,
    analyses: bool | None = None,
    seed: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Judge models by how well they find known couples.

    Parameters
    ----------
    {cohort}
    couples : table, or pairs of ids
        The known couples, as two columns of ids.
    models : model, list of models, or dict of them by label, optional
        Names, model files, results of `train` or your own scorers; by default all the built-in
        models that apply. A learner's name means that it is cross-validated.
    folds : int, default 5
        Of the cross-validation.
    solvers : str or list of str, default "greedy" and "max-weight"
        Whose matchings are judged too, such as "da:directional"; "none" for no matching.
    sample : int, optional
        How many couples are ranked. By default as many as the cohort's size allows.
    analyses : bool, default True
        Whether to add ablations, contributions, failures and calibration.
    {seed}
    {where}
    **settings
        Changes to the other settings of `[evaluate]` and `[train]`, or to the scoring settings.

    Returns
    -------
    Evaluation
        Its `metrics` with intervals, and the other tables. `evaluation_html` makes its report.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, couples = tm.make_cohort(200)
    >>> result = tm.evaluate(cohort, couples, "baseline", solvers="none", analyses=False)
    >>> result.metrics["model"].unique().tolist()
    ['baseline', 'chance']
    """
    options = settings | {
        "seed": seed,
        "folds": folds,
        "solvers": solvers,
        "sample": sample,
        "analyses": analyses,
    }
    where = Where(threads, workers, scheduler, client, folder, progress)
    model: Any = options.pop("model", None)
    must_be_cohort(cohort)

    def run(executor: Executor) -> Run:  # each model has its own settings
        return Run(cohort, cohort.config, executor, Stopwatch(executor))

    protocol = run(Executor()).read_protocol(couples, model if models is None else models, options)
    own = own_code(cohort, *(contender.settings for contender in protocol.contenders))
    call = "evaluate", couples, model, models, options, outline(cohort)
    with where.executor(*call, own=own) as executor:
        return run(executor).evaluate(protocol)


@documented
def tensors(cohort: Cohort, **settings: Any) -> Tensors:
    """Give the per-domain features of all pairs, on which the kernel models stand.

    Parameters
    ----------
    {cohort}
    {settings}

    Returns
    -------
    Tensors
        Lazy Dask arrays by name. Each block is built only when it is computed.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> tm.tensors(cohort)["mutual"].shape[:2]
    (100, 100)
    """
    must_be_cohort(cohort)
    return lazy_tensors(cohort, cohort.scoring(settings))


@documented
def pair_tensors(
    cohort: Cohort,
    pairs: PairsSource,
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Give the per-domain features of chosen pairs.

    Parameters
    ----------
    {cohort}
    pairs : table, or pairs of ids
        Two columns of ids.
    {where}
    {settings}

    Returns
    -------
    pandas.DataFrame
        A row for each pair and domain.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, couples = tm.make_cohort(200)
    >>> tm.pair_tensors(cohort, couples).columns[:3].tolist()
    ['a', 'b', 'domain']
    """
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, settings, where, "pair_tensors", pairs) as run:
        return pd.concat(run.pair_tensors(run.read_pairs(pairs)), ignore_index=True)


@documented
def factorize(
    log: Source,
    people: Source | None = None,
    config: ConfigSource = None,
    *,
    own: Source | Factors | None = None,
    sender: str | None = None,
    receiver: str | None = None,
    outcome: str | None = None,
    like_from: float | None = None,
    time: str | None = None,
    side: str | None = None,
    receiver_side: str | None = None,
    ignore: str | Iterable[str] | None = None,
    factors: int | None = None,
    iterations: int | None = None,
    confidence: float | None = None,
    regularization: float | None = None,
    one_population: bool | None = None,
    seed: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
) -> Factors:
    """Fit calibrated factors to a log of likes and passes.

    Parameters
    ----------
    log : table
        A row for each decision: who made it, about whom, and perhaps its outcome and time.
    people : table, optional
        Who takes part. With the config's rules it gives the sides; otherwise the log does.
    config : path or dict, optional
        A TOML file of settings, or the same as a mapping.
    own : Factors, file or table, optional
        Earlier factors, or your own. Nothing is then fitted: the log's decisions join those that
        they hold, and count as the later.
    sender, receiver, outcome, time : str, optional
        The log's columns, if they lack the usual names. An empty name says that there is none.
    like_from : float, optional
        The least rating that is a like, if the outcomes are ratings.
    side, receiver_side : str, optional
        The columns with the side or gender of the sender and of the receiver.
    ignore : str or list of str, optional
        Columns that are meant to go unread.
    factors : int, default 16
        How many there are for each direction.
    iterations : int, default 10
        Of alternating least squares.
    confidence : float, default 40
        The weight of a decision, against 1 for a pair with none.
    regularization : float, optional
        By default it goes by the log's density.
    one_population : bool, default False
        Whether anyone may meet anyone, so that no sides are inferred.
    seed : int, optional
        Of the fit. By default the config's.
    {where}

    Returns
    -------
    Factors
        For `read_cohort`, or to `save`. `held_out` compares their forecasts with popularity's.

    Examples
    --------
    >>> import tigermatch as tm
    >>> import pandas as pd
    >>> log = pd.DataFrame({"from": list("aabxy"), "to": list("xyxab")})
    >>> tm.factorize(log, factors=3).ids.tolist()
    ['a', 'b', 'x', 'y']
    """
    names = {"sender": sender, "receiver": receiver, "outcome": outcome, "time": time, "side": side}
    reading = {"receiver_side": receiver_side, "like_from": like_from, "ignore": ignore}
    fit = {"factors": factors, "iterations": iterations, "confidence": confidence, "seed": seed}
    more = {"regularization": regularization, "one_population": one_population}
    settings = settings_of(config, people)
    columns, als = split_options({**names, **reading, **fit, **more}, settings)
    where = Where(threads, workers, scheduler, client, folder, progress)
    call = "factorize", log, people, config, own, names, reading, fit, more
    with where.executor(*call) as executor:
        likes, given = read_likes(executor, log, own, columns, als, settings)
        return factorize_likes(executor, Stopwatch(executor), likes, given, als).factors
