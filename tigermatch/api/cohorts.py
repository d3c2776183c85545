"""The public functions that read a cohort, match it and recommend within it."""

import json
import os
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from tigermatch.api.calls import Folder, Where
from tigermatch.api.docstrings import documented
from tigermatch.api.options import Model, Switch, running
from tigermatch.cohort import Cohort
from tigermatch.config import ConfigSource
from tigermatch.data.factors import Factors
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching, positions_in
from tigermatch.errors import InputError
from tigermatch.io.chosen import Chosen
from tigermatch.io.cohort import load_cohort
from tigermatch.io.groups import RoomsSource
from tigermatch.io.pairs import PairsSource
from tigermatch.io.tables.table import Source
from tigermatch.market.equilibrium import Earlier
from tigermatch.report.explanation import Explanation
from tigermatch.report.group_explanation import GroupExplanation
from tigermatch.runtime.executor import Executor
from tigermatch.synth.cohort import CONFIG, Recipe
from tigermatch.synth.questionnaire import questionnaire


def read_cohort(
    source: Source | Factors | Mapping[str, Source],
    questions: str | os.PathLike[str] | None = None,
    config: ConfigSource = None,
    *,
    people: Source | None = None,
    model: str | None = None,
) -> Cohort:
    """Read the people to be matched, the evidence about them and their rules.

    Parameters
    ----------
    source : table, dict of two tables, or Factors
        The export of a questionnaire, rank lists, or factors. A table is a CSV file, a workbook,
        Parquet, a folder or a list of such files, or a pandas, polars, Arrow or Dask table.
        Factors are a file, a table, or what `factorize` or `own_factors` returns. A table for
        each side is a dict by side, such as `{"Mentor": "a.csv", "Mentee": "b.xlsx"}`. If the
        config has `[[side]]` tables, a list of the two in any order will do.
    questions : path, optional
        A questions.json, if the config does not give the questions.
    config : path or dict, optional
        A TOML file of settings, or the same as a mapping. `tigermatch init` drafts one.
    people : table, optional
        The columns that the rules read, where the evidence has none.
    model : {"factors", "kendall", "equal", "own"}, optional
        What a table holds if it is no questionnaire: factors, rank lists, or only people, whose
        pairs all score 1 or are left to your own scorer.

    Returns
    -------
    Cohort
        What the other functions take. Bad input raises `InputError`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> import pandas as pd
    >>> form = pd.DataFrame({"id": ["ann", "bo", "cy"], "Tidy": [1, 2, 5]})
    >>> tm.read_cohort(form, config={"question": [{"column": "Tidy", "max": 5}]}).ids.tolist()
    ['ann', 'bo', 'cy']
    """
    return load_cohort(Executor(), source, questions, config, people=people, model=model)


def make_cohort(people: int = 100, *, seed: int = 0) -> tuple[Cohort, pd.DataFrame]:
    """Make a synthetic cohort to try things on, as `tigermatch synth cohort` does.

    Parameters
    ----------
    people : int, default 100
        How many there are. Each answers 48 questions, and seeks one gender or several.
    seed : int, default 0
        The same seed gives the same cohort.

    Returns
    -------
    cohort : Cohort
    couples : pandas.DataFrame
        Two columns of ids: a fifth of the people, planted as couples for `train` and `evaluate`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> tm.make_cohort(100)[0]
    Cohort(100 people, 48 questions)
    """
    recipe = Recipe.parse({"people": people, "seed": seed}, "make_cohort")
    parts = zip(*map(recipe.part, range(recipe.parts)), strict=True)
    export, couples = (pd.concat(frames, ignore_index=True) for frames in parts)
    with tempfile.TemporaryDirectory() as folder:
        (questions := Path(folder, "questions.json")).write_text(json.dumps(questionnaire()))
        return read_cohort(export, questions, tomllib.loads(CONFIG)), couples


@documented
def match(
    cohort: Cohort,
    *,
    solver: str | None = None,
    preferences: str | None = None,
    proposers: Iterable[Any] | None = None,
    time_limit: float | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
    rounds: int | None = None,
    effort: float | None = None,
    played: int | None = None,
    model: Model = None,
    seed: int | None = None,
    min_score: float | None = None,
    prune: Switch = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> Matching:
    """Match a cohort over all of its pairs, and count the pairs that block the result.

    Parameters
    ----------
    {cohort}
    solver : str, optional
        "auto"; one of the stable "greedy", "da", "roommates", "best-stable" and "student-project";
        or "max-weight", "place-everyone", "max-min" or "rank-maximal".
        By default the config's, or else the stable matching of the mutual score.
    preferences : {"mutual", "directional", "tiers"}, default "mutual"
        Whom people prefer: by the pair's score, by their own direction of it, or by tiers of
        scores that are too close to tell apart.
    proposers : iterable of ids, or "column=value", optional
        The side that proposes in deferred acceptance.
    time_limit : float, default 300
        In seconds, for the search of "best-stable". With `rounds` the default is 30.
    audit : pairs, run folder or Matching, optional
        A matching to check. No solver runs, and the result's `broken` names the pairs that break
        a rule.
    repair : pairs, run folder or Matching, optional
        An earlier round, of which every pair that can stay does. With `audit`, the given pairs are
        its repair.
    {rounds}
    {model}
    {seed}
    {min_score}
    {prune}
    {where}
    {settings}

    Returns
    -------
    Matching
        Its `pairs`, who is `unmatched` and why, and the count of `blocking_pairs`. With `rounds`,
        each pair has its `round` and `table`, and `timetable.schedules` has each person's rounds.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> matching = tm.match(cohort)
    >>> matching.pairs.columns.tolist(), matching.blocking_pairs
    (['a', 'b', 'score'], 0)
    """
    options = settings | {"model": model, "seed": seed, "min_score": min_score, "prune": prune}
    where = Where(threads, workers, scheduler, client, folder, progress)
    request = solver, preferences, time_limit, proposers, audit, repair, rounds, effort, played
    with running(cohort, options, where, "match", request) as run:
        return run.match(run.read_match_request(*request))


@documented
def recommend(
    cohort: Cohort,
    k: int = 10,
    *,
    tiers: bool = False,
    only: Chosen | None = None,
    balance: Switch = None,
    equilibrium: Earlier = None,
    model: Model = None,
    seed: int | None = None,
    min_score: float | None = None,
    prune: Switch = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """List each person's best eligible candidates.

    Parameters
    ----------
    {cohort}
    k : int, default 10
        How many each person gets, at most.
    tiers : bool, default False
        Whether to group candidates who are too close to tell apart. It needs a model with a radius.
    only : iterable of ids, or table, optional
        Those who get a list. By default everyone does.
    balance : bool or dict, optional
        Spread attention, by ranking by the market's equilibrium. The score is then its μ. A dict
        holds the settings of `[balance]`, such as `{"beta": 0.5}`.
    equilibrium : CohortEquilibrium or path, optional
        An earlier one. It serves the lists of `only` as it stands, and else starts the new one.
    {model}
    {seed}
    {min_score}
    {prune}
    {where}
    {settings}

    Returns
    -------
    pandas.DataFrame
        `id`, `rank`, `candidate` and `score`, and where they apply `radius`, `tier`, `model_score`
        and `transfer`. Its `attrs` hold what was measured, such as the recall of pruning.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> tm.recommend(cohort, k=3)["rank"].head(3).tolist()
    [1, 2, 3]
    """
    options = settings | {"model": model, "seed": seed, "min_score": min_score, "prune": prune}
    where = Where(threads, workers, scheduler, client, folder, progress)
    call = "recommend", k, tiers, only, equilibrium
    with running(cohort, options | {"balance": balance}, where, *call, balances=True) as run:
        return run.recommend_as_frame(run.read_list_request(k, tiers, only, equilibrium))


@documented
def score_matrix(
    cohort: Cohort,
    *,
    model: Model = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Score every pair, eligible or not. It takes memory for all of them.

    Parameters
    ----------
    {cohort}
    {model}
    {where}
    {settings}

    Returns
    -------
    pandas.DataFrame
        With the ids as both index and columns; NaN where a pair has no score.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> tm.score_matrix(cohort).shape
    (100, 100)
    """
    options = settings | {"model": model}
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, options, where, "score_matrix") as run:
        return run.score_matrix()


@documented
def check(
    cohort: Cohort,
    *,
    size: int | str | Sequence[int] | None = None,
    rooms: RoomsSource | None = None,
    rounds: int | None = None,
    model: Model = None,
    min_score: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Count each person's eligible candidates, before a round.

    Parameters
    ----------
    {cohort}
    {size}
    rounds : int, optional
        Of a timetable. By default the config's.
    {model}
    {min_score}
    {where}
    {settings}

    Returns
    -------
    pandas.DataFrame
        `id` and the number of `candidates`, fewest first, with the `reason` for none. `mandatory`
        is the question on which lifting their own veto would `gain` them most. For groups or a
        timetable, `short_by` is how many more candidates the person would need.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> tm.check(cohort)["candidates"].is_monotonic_increasing
    True
    """
    options = settings | {"model": model, "min_score": min_score}
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, options, where, "check", size, rooms, rounds) as run:
        return run.check(run.read_groups_to_check(size, rooms, rounds))


@overload
def explain(cohort: Cohort, a: str | int, b: str | int, **options: Any) -> Explanation: ...
@overload
def explain(
    cohort: Cohort, a: str | int, b: str | int, *others: str | int, **options: Any
) -> GroupExplanation: ...
@documented
def explain(
    cohort: Cohort,
    a: str | int,
    b: str | int,
    *others: str | int,
    model: Model = None,
    seed: int | None = None,
    min_score: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> Explanation | GroupExplanation:
    """Show how two people, or a group, come by their score, and what keeps them apart.

    Parameters
    ----------
    {cohort}
    a, b : str or int
        Their ids.
    *others : str or int
        The other members, for a group.
    {model}
    {seed}
    {min_score}
    {where}
    {settings}

    Returns
    -------
    Explanation or GroupExplanation
        Print it to read it. It holds their answers, so it is for the organiser alone. That of a
        group has its `pairs`' scores, its `members`' means, its `total` and its `obstacles`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> best = tm.match(cohort).pairs.iloc[0]
    >>> tm.explain(cohort, best.a, best.b).eligible
    True
    """
    options = settings | {"model": model, "seed": seed, "min_score": min_score}
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, options, where, "explain", a, b, *others) as run:
        return run.explain(a, b, *others)


@documented
def mails(
    cohort: Cohort,
    matching: Matching | Grouping | pd.DataFrame,
    *,
    accept_broken: bool = False,
    model: Model = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Make the mail-merge table of a round or of recommendations. The config needs `[mail]`.

    Parameters
    ----------
    {cohort}
    matching : Matching, Grouping or pandas.DataFrame
        What `match`, `group` or `recommend` returned. Give the same model and settings as there.
    accept_broken : bool, default False
        Make the mails of an audited result although it breaks rules, which its `broken` lists.
    {model}
    {where}
    {settings}

    Returns
    -------
    pandas.DataFrame
        A row for each person who may be contacted, with their `status` and the details of their
        partner, their group mates or their candidates. After a repair, only those who have news
        have one. In a timetable it also has the text of their `schedule`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> import pandas as pd
    >>> form = pd.DataFrame({"id": ["ann", "bo"], "Phone": ["555 01", "555 02"], "Tidy": [2, 2]})
    >>> config = {"question": [{"column": "Tidy", "max": 5}], "mail": {"contact": ["Phone"]}}
    >>> cohort = tm.read_cohort(form, config=config | {"model": "pam"})
    >>> tm.mails(cohort, tm.match(cohort))["partner_Phone"].tolist()
    ['555 02', '555 01']
    """
    options = settings | {"model": model}
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, _without_solving(options), where, "mails") as run:
        if not cohort.config.mail:
            raise InputError(
                'Mails need contact columns. Add [mail] with contact = ["Name", "Email"].'
            )
        return run.mails(matching, accept_broken)


@documented
def report_html(
    cohort: Cohort,
    matching: Matching | Grouping,
    *,
    model: Model = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> str:
    """Make the report on a matching or on groups. It holds aggregates, and no id.

    Parameters
    ----------
    {cohort}
    matching : Matching or Grouping
        What `match` or `group` returned. Give the same model and settings as there.
    {model}
    {where}
    {settings}

    Returns
    -------
    str
        One HTML page that loads nothing, to be saved as UTF-8.

    Examples
    --------
    >>> import tigermatch as tm
    >>> cohort, _ = tm.make_cohort(100)
    >>> "</html>" in tm.report_html(cohort, tm.match(cohort))
    True
    """
    options = settings | {"model": model}
    where = Where(threads, workers, scheduler, client, folder, progress)
    with running(cohort, _without_solving(options), where, "report_html") as run:
        pool = run.pool_of(matching)
        scores = pool.scorer.pairs(*(positions_in(cohort.ids, matching.pairs[end]) for end in "ab"))
        if not np.allclose(scores, matching.pairs["score"], atol=1e-5, equal_nan=True):
            maker = "group" if isinstance(matching, Grouping) else "match"
            raise InputError(
                f"The matching's scores are not those of the model {run.settings.model} under "
                f"these settings. Give the options that `{maker}` was given."
            )
        return run.report(matching)


def _without_solving(options: dict[str, Any]) -> dict[str, Any]:
    """Of the options of `match`, `group` and `recommend`, those that are not about how to solve."""
    solving = {"solver", "preferences", "proposers", "time_limit", "audit", "repair"}
    solving |= {"size", "rooms", "aim", "rounds", "effort", "played"}
    solving |= {"k", "tiers", "only", "balance", "equilibrium"}
    return {name: value for name, value in options.items() if name not in solving}
