"""Runs a sweep as a graph of tasks. The driver only plans it, and takes the result.

People are cut into groups, and each group has a state, such as its members' lists so far. A block's
task starts from its groups' thresholds, and returns what it found for each. When a round's blocks
are done for a group, another task merges their findings into its state, and gives its new
thresholds to the blocks of the next round.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK, sort_best_first
from tigermatch.kernels.order import Thresholds, ties
from tigermatch.runtime.executor import Executor, row_parts
from tigermatch.runtime.fingerprints import ROWS_A_PART
from tigermatch.runtime.graph import Finished, Graph, Key, Output, Task
from tigermatch.runtime.mapped import gathered
from tigermatch.runtime.schedulers import Inline
from tigermatch.sweep.blocks import Groups, People, fixed_plan, grouping_order, plan
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import BestK, HitReducer, Reducer, TileReducer
from tigermatch.sweep.tiles import fold_block, fold_whole

_INLINE_PAIRS = 2_000_000  # up to here a scheduler costs more than it saves
_LONG_PAIRS = 200_000_000  # from here a sweep gets a progress bar
_FEWEST_FOR_A_CUTOFF, _SAMPLE = 8192, 256  # rows
_SHORT = 0.03  # the share of lists that a starting threshold is meant to leave short
_STATE, _THRESHOLDS = 0, 1  # the outputs of a merge


class Sweep(NamedTuple):
    """What all the tasks of a sweep share, beside the pool."""

    reducer: Any
    groups: Groups
    extra: Any = None


class Work(NamedTuple):
    """`call(pool, sweep, thresholds, *inputs)` returns what it found for each of `groups`.

    `thresholds` has those that earlier rounds have raised, by group.
    """

    call: Callable[..., Sequence[Any]]
    groups: Sequence[int]
    cost: int  # about its number of pairs, to estimate the time left
    inputs: tuple[Output, ...] = ()


class SweepGraph:
    """The tasks of some rounds of work, after any `first` ones whose outputs they take."""

    def __init__(self, sweep: Sweep, rounds: list[list[Work]], first: Graph | None = None) -> None:
        self.sweep, self.tasks, self.costs = sweep, dict(first or {}), dict[Key, int]()
        self.last: dict[int, Key] = {}  # each group's last merge
        for number, works in enumerate(rounds):
            self._add_round(number, works)

    def _add_round(self, number: int, works: list[Work]) -> None:
        before, found = self.last.copy(), dict[int, list[Output]]()
        left = Counter(group for work in works for group in work.groups)
        for index, work in enumerate(works):
            raised = [g for g in set(work.groups) if g in before and self.sweep.reducer.rising]
            thresholds = tuple(Output(before[group], _THRESHOLDS) for group in raised)
            key = "block", number, index
            self.tasks[key] = Task(partial(_work, work.call, raised), thresholds + work.inputs)
            self.costs[key] = work.cost
            for place, group in enumerate(work.groups):
                found.setdefault(group, []).append(Output(key, place))
                left[group] -= 1
                if not left[group]:
                    state = [Output(before[group], _STATE)] if group in before else []
                    self.last[group] = "merge", number, group
                    call = partial(_merge, group, bool(state))
                    self.tasks[self.last[group]] = Task(call, (*state, *found[group]))

    def end_with(self, group: int, finish: Callable[[Pool, Sweep, Any], Any]) -> None:
        """Let the group's last merge return what `finish` makes of its state."""
        merge = self.tasks[self.last[group]]
        self.tasks[self.last[group]] = merge._replace(call=partial(_finished, merge.call, finish))

    @contextmanager
    def running(self, executor: Executor, leaf: Finished) -> Iterator[tuple[Executor, Finished]]:
        """The executor for these tasks, and what to call as each ends."""
        total = sum(self.costs.values())
        with executor.progress_bar(total, long=total >= _LONG_PAIRS) as advance:

            def finished(key: Key, result: Any) -> None:
                advance(self.costs[key]) if key in self.costs else leaf(key, result)

            yield Executor(Inline()) if _is_small(executor, total) else executor, finished


def _is_small(executor: Executor, pairs: int) -> bool:
    return pairs <= _INLINE_PAIRS and not executor.block


def _work(
    call: Callable[..., Any], raised: list[int], pool: Pool, sweep: Sweep, *given: Any
) -> Any:
    return call(pool, sweep, dict(zip(raised, given, strict=False)), *given[len(raised) :])


def _merge(group: int, has_state: bool, pool: Pool, sweep: Sweep, *given: Any) -> tuple[Any, Any]:
    reducer, state = sweep.reducer, given[0] if has_state else None
    found = [result for result in given[has_state:] if result is not None]
    state = reducer.merge(pool, sweep.groups[group], state, found)
    return state, reducer.raised(pool, state) if reducer.rising else None


def _finished(
    merge: Callable[..., Any], finish: Callable[..., Any], pool: Pool, sweep: Sweep, *given: Any
) -> Any:
    return finish(pool, sweep, merge(pool, sweep, *given)[_STATE])


# The exact sweep: every block in which two classes can meet.


def exact_graph(
    executor: Executor, pool: Pool, rows: People, cols: Sequence[People] | None, reducer: Reducer
) -> SweepGraph:
    """The pairs of `rows` with each part of `cols`, or those among the rows. They are counted."""
    if isinstance(reducer, TileReducer):
        planned = fixed_plan(pool, rows, np.concatenate(cols) if cols else None, executor.block)
    else:
        small = _is_small(executor, len(rows) * sum(map(len, cols or [rows])))
        threads = 1 if small else executor.threads_for(pool, rows, cols)
        planned = plan(pool, rows, cols, threads, executor.block, reducer.rising)
    executor.pairs_swept += planned.pairs
    groups, mutual = planned.groups, cols is None or reducer.for_columns
    rounds = [
        [
            Work(partial(_block, mutual, *ends), ends[: 1 + mutual], groups.pairs(*ends))
            for ends in r
        ]
        for r in planned.rounds
    ]
    return SweepGraph(Sweep(reducer, groups), rounds)


def _block(
    mutual: bool, down: int, across: int, pool: Pool, sweep: Sweep, raised: dict[int, Thresholds]
) -> tuple[Any, Any]:
    reducer, block = sweep.reducer, sweep.groups.block(down, across)
    if isinstance(reducer, TileReducer):
        return fold_whole(pool, block, reducer)
    assert isinstance(reducer, HitReducer)
    ours, theirs = raised.get(down) or reducer.thresholds(pool, block.rows), None
    if block.cols is not None and (mutual or reducer.both):
        theirs = raised.get(across) or reducer.thresholds(pool, block.cols)
    return fold_block(pool, block, reducer, (ours, theirs), mutual)


def sweep(
    executor: Executor, pool: Pool, rows: People, cols: People | None, reducer: Reducer
) -> list[tuple[People, Any]]:
    """Fold the eligible pairs of `rows` with `cols`. Returns groups of people with their states.

    With no `cols` the pairs are those among the rows, and each is scored once for both people.
    Someone who can meet nobody may be in no group.
    """
    graph = exact_graph(executor, pool, rows, None if cols is None else [cols], reducer)
    for group in graph.last:
        graph.end_with(group, _state)
    wanted, states = {key: group for group, key in graph.last.items()}, dict[int, Any]()

    def keep(key: Key, state: Any) -> None:
        if key in wanted:
            states[wanted[key]] = state

    with graph.running(executor, keep) as (runner, finished):
        if graph.tasks:
            runner.scheduler.run((pool, graph.sweep), graph.tasks, finished)
    return [(graph.sweep.groups[group], states[group]) for group in sorted(states)]


def _state(pool: Pool, sweep: Sweep, state: Any) -> Any:
    return state


# Best-K lists. Tasks put them back in the order of the rows, so the driver need not read them.


def lists_from(
    executor: Executor, pool: Pool, graph: SweepGraph, leaf: Finished = lambda key, result: None
) -> TopK:
    """Run the graph of a `BestK`. Nobody may change the lists."""
    rows, parts = graph.sweep.reducer.rows, list_parts(graph)
    with graph.running(executor, leaf) as (runner, finished):
        columns = runner.stacked((pool, graph.sweep), graph.tasks, parts, len(rows), finished)
    return TopK(rows, *columns)


def list_parts(graph: SweepGraph) -> list[Task]:
    """Let each group's last merge cut up its lists. Returns the tasks that join the pieces."""
    reducer: BestK = graph.sweep.reducer
    parts = row_parts(len(reducer.rows))
    pieces: list[list[Output]] = [[] for _ in parts]
    for group in sorted(graph.last, reverse=True):  # one who is a row and a column ends as a row
        rows = reducer.row_of[graph.sweep.groups[group]]
        graph.end_with(group, _in_pieces)
        for place, number in enumerate(np.flatnonzero(np.bincount(rows // ROWS_A_PART))):
            pieces[number].append(Output(graph.last[group], place))
    return [Task(partial(_joined, part), tuple(pieces[n])) for n, part in enumerate(parts)]


def _in_pieces(pool: Pool, sweep: Sweep, state: tuple[TopK, Thresholds]) -> list[TopK]:
    """A group's lists, best first, cut up by the part of the rows that they belong in."""
    lists, _ = state
    sort_best_first(lists, pool.keys)
    part = sweep.reducer.row_of[lists.owner] // ROWS_A_PART
    order, sizes = grouping_order(part), np.bincount(part)
    return [lists.of(some) for some in np.split(order, sizes[sizes > 0].cumsum()[:-1])]


def _joined(part: slice, pool: Pool, sweep: Sweep, *pieces: TopK) -> tuple[NDArray[Any], ...]:
    reducer: BestK = sweep.reducer
    lists = reducer.at_start(np.arange(part.start, part.stop))
    for piece in pieces:
        lists.with_rows(reducer.row_of[piece.owner] - part.start, piece)
    return lists[1:]


def best_candidates(
    executor: Executor, pool: Pool, rows: People, cols: People | None, k: int, likely: int = 0
) -> TopK:
    """For each of `rows`, the best `k` eligible people among `cols` (or the rows), best first.

    If the first `likely` columns probably hold most of the best, saying so saves time.
    """
    k = max(1, min(k, len(rows if cols is None else cols)))
    if cols is None and (start := pool.start_of_lists(rows, k)):
        lists, short = start
        return lists.with_rows(short, exact_candidates(executor, pool, short, rows, k))
    return exact_candidates(executor, pool, rows, cols, k, likely)


def exact_candidates(
    executor: Executor,
    pool: Pool,
    rows: People,
    cols: People | None,
    k: int,
    likely: int = 0,
    *,
    start: Thresholds | None = None,
) -> TopK:
    """As `best_candidates`, from a new sweep whatever the pool has cached.

    `start` has a threshold for each row, and candidates below it are left out.
    """
    parts = None if cols is None else np.split(cols, [likely] if likely else [])
    if start is not None or not pool.screen or len(rows) < _FEWEST_FOR_A_CUTOFF:
        return _lists(executor, pool, rows, parts, k, start)
    parts_again = parts or [rows]
    start = _usual_thresholds(executor, pool, rows, parts_again, k)
    lists = _lists(executor, pool, rows, parts, k, start)
    if start is None or not len(short := np.flatnonzero((lists.length < k) & pool.viable[rows])):
        return lists
    again = _lists(executor, pool, rows[short], parts_again, k, None)
    return TopK(rows, *executor.by_rows((lists, short, again), _with_rescanned, len(rows)))


def _lists(
    executor: Executor,
    pool: Pool,
    rows: People,
    cols: Sequence[People] | None,
    k: int,
    start: Thresholds | None,
) -> TopK:
    graph = exact_graph(executor, pool, rows, cols, BestK(pool, rows, k, start))
    return lists_from(executor, pool, graph)


def _usual_thresholds(
    executor: Executor, pool: Pool, rows: People, cols: Sequence[People], k: int
) -> Thresholds | None:
    """One threshold for all rows, which the k-th best of nearly all in a sample reaches.

    Lists that start from nothing take in many pairs only to drop them again, and a screen can do
    little until thresholds are high. It is quicker to start high, and sweep again for the few
    whose lists then come short. None if too many have no k-th best.
    """
    viable = rows[pool.viable[rows]]
    if len(viable) < _FEWEST_FOR_A_CUTOFF:
        return None
    sample = np.random.default_rng(0).choice(viable, _SAMPLE, replace=False)
    lists = _lists(executor, pool, sample, cols, k, None)
    scores = np.where(lists.length == k, lists.score[:, -1], -np.inf)
    tie = ties(gathered(pool.keys, sample), gathered(pool.keys, lists.candidate[:, -1]))
    low = np.lexsort((tie, scores))[int(_SHORT * _SAMPLE)]
    if scores[low] == -np.inf:
        return None
    return Thresholds(np.full(len(rows), scores[low]), np.full(len(rows), tie[low]))


def _with_rescanned(
    part: slice, shared: tuple[TopK, NDArray[np.intp], TopK]
) -> tuple[NDArray[Any], ...]:
    lists, short, again = shared
    some = slice(*short.searchsorted([part.start, part.stop]))
    copied = lists.of(np.arange(part.start, part.stop))
    return copied.with_rows(short[some] - part.start, again.of(some))[1:]
