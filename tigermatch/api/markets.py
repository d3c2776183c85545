"""The public functions for markets that come as lists, scores or utilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, overload

import pandas as pd
from numpy.typing import ArrayLike

from tigermatch.api.calls import Folder, Where
from tigermatch.api.docstrings import documented
from tigermatch.api.options import must_be_cohort, own_code, running
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring, key_of
from tigermatch.data.factors import Factors
from tigermatch.data.results import Equilibrium, Matching
from tigermatch.errors import InputError
from tigermatch.io.markets.list_arrays import Form, read_arrays
from tigermatch.io.markets.market import read_array_market, read_market, read_matrix_market
from tigermatch.io.markets.matrices import is_matrix
from tigermatch.io.markets.options import Roles, TableOptions
from tigermatch.io.markets.plans import with_plan
from tigermatch.io.markets.utilities import read_utilities
from tigermatch.io.pairs import PairsSource
from tigermatch.io.tables.sources import Source, as_frame
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.equilibrium import Earlier, warn_unconverged
from tigermatch.market.saved import CohortEquilibrium
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings
from tigermatch.market.simulation import Simulation, simulate_synthetic
from tigermatch.matching.own_lists import solve_arrays
from tigermatch.matching.request import SolverOptions
from tigermatch.report.choices import described_marriage
from tigermatch.report.solve_run import SolveRun
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.stopwatch import Stopwatch


def solve(
    preferences: Mapping[Any, Any] | Source | ArrayLike | None = None,
    *,
    scores: Any = None,
    lists: Any = None,
    ranks: Any = None,
    proposers: Iterable[Any] | None = None,
    capacities: Mapping[Any, int] | None = None,
    solver: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    people: Source | None = None,
    audit: PairsSource | Matching | None = None,
    cells: Literal["ranks", "scores"] | None = None,
    zero: Literal["unranked", "first"] | None = None,
    numbering: Literal["shared", "separate"] | None = None,
    ignore: str | Iterable[str] = (),
    minimums: Mapping[Any, int] | None = None,
    groups: Mapping[Any, Any] | None = None,
    group_capacities: Mapping[Any, int] | None = None,
    even_loads: bool = False,
    minimize: bool | None = None,
    capacity: int | str | Mapping[str, int] | None = None,
    minimum: int | str | Mapping[str, int] | None = None,
    group_capacity: int | str | None = None,
    id: str | None = None,
    side: str | None = None,
    group: str | None = None,
    timestamp: str | None = None,
    day_first: bool | None = None,
    keep_unfinished: bool = False,
    consent: str | Iterable[str] = (),
    contact_consent: str | Iterable[str] = (),
    accept: str | Iterable[str] = (),
    withdrawn: Any = (),
    exclude: PairsSource | None = None,
    history: Folder | Iterable[Folder] = (),
    forced: PairsSource | None = None,
    repair: PairsSource | Matching | None = None,
    pseudonyms: bool | Folder = False,
) -> Matching:
    """Match people by their own preference lists, or by scores for their pairs.

    Parameters
    ----------
    preferences : mapping or table, optional
        Each name's list, best first, in which a nested list is a tie. Or a table of lists or of
        scored pairs (`a, b, score`): a file, a list of files, a folder, or a table of pandas,
        polars, Arrow or Dask. Or a PrefLib file. A side with no lists accepts anyone.
        An array, a sparse matrix or a graph is taken for `scores`.
    scores : array, sparse matrix, DataFrame or networkx graph, optional
        A score for each pair, in place of `preferences`; higher is better. A square symmetric
        matrix is one population, and its diagonal is ignored. Otherwise the rows and the columns
        are two sides. NaN, an absent entry or -inf (with `minimize`, inf) means no pair. The ids
        are a DataFrame's labels or else positions. If two sides share one, all become `"row 0"`,
        `"column 0"` and so on. A graph's scores are its edges' `weight`. In a DiGraph a pair
        needs both directions, unless the scores are minimised.
    lists : array, or a pair of arrays, optional
        A row of choices for each person, best first, with -1 after the end of a short list. One
        array is one population. In `(proposers, receivers)`, each names the rows of the other,
        from 0. The ids are the rows' numbers, with the receivers' following on the proposers'.
        Receivers who do not rank are None.
    ranks : array, or a pair of arrays, optional
        The same as a row of ranks: `ranks[i, j]` is the place that i gives to j, and lower is
        better. Equal ranks are a tie, and NaN means unacceptable.
    proposers : iterable of ids, or str, optional
        The side that proposes, by its members or by its name in a `side` column. With no
        proposers and no sides, everyone is one population. In a matrix, the rows propose.
    capacities : mapping, optional
        The most partners of each id. The default is 1.
    solver : str, default "auto"
        "auto" finds the heaviest matching of scores, and a stable matching of lists. The others
        are "greedy", "da", "roommates", "best-stable", "student-project", "max-weight",
        "place-everyone", "max-min" and "rank-maximal".
    seed : int, default 0
        Breaks ties.
    time_limit : float, optional
        Seconds for the search of an integer programme. The default is 300.
    people : table, optional
        The column `id`, and any of `side`, `capacity`, `minimum`, `group` and `group_capacity`.
    audit : table, pairs of ids or Matching, optional
        A matching to judge. No solver then runs, and the result's `broken` names the pairs that
        the lists or the limits do not allow.
    cells : {"ranks", "scores"}, optional
        What a table in the form of a grid holds. This and the next three are needed only when
        an `InputError` asks for them.
    zero : {"unranked", "first"}, optional
        What a rank of 0 means.
    numbering : {"shared", "separate"}, optional
        Whether the 1 in each id column of scored pairs is one person, or two.
    ignore : str or iterable of str, optional
        Columns to match without.
    minimums : mapping, optional
        The fewest partners of each id. The default is 0.
    groups : mapping, optional
        Each id's group, such as a project's supervisor, or each group's list of members. A list
        under a group's name in `preferences` stands for the members who have none.
    group_capacities : mapping, optional
        The most partners of all of a group's members together. The default is no limit.
    even_loads : bool, default False
        Spread partners as evenly as the pairs and the limits allow.
    minimize : bool, optional
        Whether the scores are distances or costs: the most pairs, and then the least total. By
        default they are if a table's header says so.
    capacity, minimum : int, str or mapping, optional
        A number for everyone, a column, or a number for each side, as in `{"project": 3}`. Any
        two sides may be called `"proposers"` and `"receivers"`.
    group_capacity : int or str, optional
        A number for every group, or a column.
    id, side, group, timestamp : str, optional
        The column that holds each, where its header does not say so.
    day_first : bool, optional
        Whether a timestamp such as 01/02/2031 starts with the day.
    keep_unfinished : bool, default False
        Count the responses that a form tool marks as unfinished.
    consent, contact_consent : str or iterable of str, optional
        Columns that ask for consent to take part, and to be contacted.
    accept : str or iterable of str, optional
        The categories of a PrefLib .cat file that may be assigned.
    withdrawn : id or iterable of ids, optional
        Those who take no part, on either side. No minimum holds for them.
    exclude : table or pairs of ids, optional
        Pairs that must never be made.
    history : path or iterable of paths, optional
        Earlier rounds, oldest first: run folders, or files of pairs. None of their pairs is made
        again, and whoever was left out of the last goes first.
    forced : table or pairs of ids, optional
        Pairs that are placed first, even if they are on no list. They count towards every limit.
    repair : path, table, pairs of ids or Matching, optional
        An earlier result. Every pair of it that can stay does, and the result has the `changes`.
        With `audit`, the audited pairs are its repair.
    pseudonyms : bool or path, default False
        Name people in the result by pseudonyms, and read those of earlier results. A path is the
        file of their key, and True is `pseudonyms.key` in the current folder.

    Returns
    -------
    Matching
        The `pairs`, the `unmatched` with their reasons, and the count of `blocking_pairs`. From
        lists, `details["choices"]` counts the first, second and later choices of each side.

    Examples
    --------
    >>> import tigermatch as tm
    >>> lists = {"ann": ["x", "y"], "bo": ["x", "y"], "x": ["bo", "ann"], "y": [["ann", "bo"]]}
    >>> tm.solve(lists, proposers=["ann", "bo"]).pairs[["a", "b"]].values.tolist()
    [['bo', 'x'], ['ann', 'y']]
    >>> tm.solve(scores=[[4, 3, 1], [3, 1, 1]]).pairs.values.tolist()
    [['row 0', 'column 1', 3.0], ['row 1', 'column 0', 3.0]]
    >>> tm.solve(lists=([[0, 1], [0, 1]], [[1, 0], [0, 1]])).pairs[["a", "b"]].values.tolist()
    [[1, 2], [0, 3]]
    """
    if sum(one is not None for one in (preferences, scores, lists, ranks)) != 1:
        raise InputError(
            "Give `preferences` (lists or a table), `scores`, `lists` or `ranks`, one of the four."
        )
    request = SolverOptions.of(solver=solver, time_limit=time_limit, even_loads=even_loads)
    answers: dict[str, Any] = {"cells": cells, "zero": zero, "numbering": numbering}
    answers |= {"capacity": capacity, "minimum": minimum, "group_capacity": group_capacity}
    answers |= {"id": id, "side": side, "group": group, "minimize": minimize, "accept": accept}
    answers |= {"timestamp": timestamp, "day_first": day_first, "keep_unfinished": keep_unfinished}
    answers |= {"consent": consent, "contact_consent": contact_consent, "ignore": ignore}
    options = TableOptions.parse(answers, "settings")
    roles = Roles(proposers, capacities, minimums, groups, group_capacities)
    seed = Scoring.parse({"seed": seed}, "settings").seed
    key = key_of({"pseudonyms": pseudonyms})
    withdrawn, rounds = _each(withdrawn), [as_path(path) for path in _each(history)]
    if lists is None and ranks is None:
        source: Any = preferences if scores is None else scores
        read = read_market if scores is None and not is_matrix(source) else read_matrix_market
        given = read(source, people, roles, options)
    else:
        form: Form = "lists" if ranks is None else "ranks"
        arrays = read_arrays(lists if ranks is None else ranks, form)
        others = ranks, people, audit, exclude, forced, repair, key, *roles
        plain = all(one is None for one in others) and not (even_loads or withdrawn or rounds)
        if plain and options == TableOptions() and (matching := solve_arrays(arrays, request)):
            return described_marriage(arrays, matching)
        given = read_array_market(arrays, form, people, roles, options)
    given = with_plan(given, withdrawn, exclude, rounds, forced, key)
    run = SolveRun.of(given, request, seed, audit, repair)
    return run.shown(run.solve(Stopwatch(Executor())))


def _each(given: Any) -> list[Any]:
    """From one value, or from several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if several else [] if given is None else [given]


@overload
def equilibrium(p: Cohort, *args: Any, **settings: Any) -> CohortEquilibrium: ...
@overload
def equilibrium(p: ArrayLike, *args: Any, **settings: Any) -> Equilibrium: ...
@documented
def equilibrium(
    p: ArrayLike | Cohort,
    q: ArrayLike | None = None,
    beta: float | None = None,
    capacities: Any = None,
    *,
    eligible: ArrayLike | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    start: Earlier = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> Equilibrium | CohortEquilibrium:
    """The Choo-Siow equilibrium of a market with transferable utility.

    Parameters
    ----------
    p : array of shape (x, y), or Cohort
        The utility of y to x, or -inf for a pair that cannot form. For a cohort the utilities are
        its scores, and no matrix is made.
    q : array of shape (y, x), optional
        The utility of x to y. Without it, a square `p` is one population.
    beta : float, optional
        The temperature: the lower, the more utilities count against chance. The default is 1 for
        matrices, and that of `recommend` for a cohort.
    capacities : number, array, or a pair of these, optional
        One number, or one for each person; with two sides, (of x, of y). The default is 1.
    eligible : array of bool of shape (x, y), optional
        False for a pair that cannot form. A cohort has its own rules and capacities.
    tolerance : float, optional
        The greatest relative error of a marginal at which to stop. The default is 1e-6.
    max_sweeps : int, optional
        The most passes over all pairs. The default is 1000.
    start : CohortEquilibrium or path, optional
        For a cohort, an earlier result to start from.
    {where}
    **settings
        For a cohort, changes to its config's scoring settings, such as `model`, `min_score`,
        `prune` or `balance`.

    Returns
    -------
    Equilibrium or CohortEquilibrium
        For matrices, the expected matches `mu`, the singles and the transfers. For a cohort, one
        number a person, which can be saved or passed to `recommend`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> tm.equilibrium([[0.0]], [[0.0]]).mu.round(4)
    array([[0.5]])
    """
    where = Where(threads, workers, scheduler, client, folder, progress)
    given = {"beta": beta, "tolerance": tolerance, "max_sweeps": max_sweeps}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(p, Cohort):
        if any(value is not None for value in (q, capacities, eligible)):
            raise InputError("A cohort has its own capacities and rules. Set them in its config.")
        with running(p, settings, where, "equilibrium", given, start, balances=True) as run:
            scoring = run.settings.changed({"balance": given})
            return replace(run, settings=scoring).equilibrium(start).record
    if isinstance(p, Factors):
        must_be_cohort(p)
    if start is not None:
        raise InputError("`start` is for a cohort, whose people have ids. Leave it out.")
    balance = BalanceSettings.parse(given | settings, "equilibrium")
    p, q, eligible = map(as_frame, (p, q, eligible))
    p, q, capacity = read_utilities(p, q, eligible, capacities, balance.beta or PAPERS_BETA)
    with where.executor("equilibrium", given, settings) as executor:
        result = dense_equilibrium(executor, p, q, capacity, balance)
    if not result.converged:
        warn_unconverged(result.residual, result.sweeps)
    return result


@documented
def simulate(
    cohort: Cohort | None = None,
    *,
    repliers: int | None = None,
    applicants: int | None = None,
    crowding: float | Iterable[float] | None = None,
    markets: int | None = None,
    beta: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Exact expected matches under each ranking, when one side applies and the other replies.

    Parameters
    ----------
    cohort : Cohort, optional
        A cohort of factors with two sides. Without one the market is synthetic, and the next four
        parameters describe it.
    repliers : int, optional
        The size of the side that replies. The default is 200.
    applicants : int, optional
        The size of the side that applies. The default is 1.5 times `repliers`.
    crowding : float or several floats, optional
        How far everyone wants the same people, from 0 to 1. The default is 0.5.
    markets : int, optional
        The number of random markets to average over. The default is 10.
    beta : float, optional
        The temperature of the balanced ranking. The default is 1, or for a cohort that of
        `recommend`.
    seed : int, default 0
        Draws the synthetic markets, and breaks ties.
    {where}

    Returns
    -------
    DataFrame
        A row for each `ranking` and, in a synthetic market, each level of `crowding`, with the
        `expected_matches` and how evenly they are spread.

    Examples
    --------
    >>> import tigermatch as tm
    >>> matches = tm.simulate(repliers=20, markets=2).set_index("ranking")["expected_matches"]
    >>> bool(matches["balanced"] > matches["one-way"])
    True
    """
    if cohort is not None:
        must_be_cohort(cohort)
    given = {"repliers": repliers, "applicants": applicants, "crowding": crowding}
    given |= {"markets": markets, "beta": beta, "seed": seed}
    plan = Simulation.parse(
        {k: value for k, value in given.items() if value is not None}, "simulate"
    )
    where = Where(threads, workers, scheduler, client, folder, progress)
    own = () if cohort is None else own_code(cohort)
    with where.executor("simulate", given, own=own) as executor:
        if cohort is None:
            return simulate_synthetic(executor, plan).table
        run = Run.of(cohort, executor, seed=plan.seed)
        return run.simulate(run.read_applications(plan), plan).table
