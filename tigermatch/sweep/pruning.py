"""Best candidates from the likely pairs alone.

A cell index says which pairs are likely. Exact lists for a pilot sample say how many of its probes
the target recall needs, and how high thresholds can start. After the sweep of those probes, a few
people are rescanned against everyone, and exact lists for a second sample measure the recall.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.order import Thresholds, ties
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import pairs_to_sweep
from tigermatch.sweep.cell_index import CellIndex, build_cell_index, positions, sample_size
from tigermatch.sweep.driver import exact_candidates, exact_graph, lists_from
from tigermatch.sweep.landmarks import People, normal_scores
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.probes import Probes
from tigermatch.sweep.recall import (
    NO_PRUNING,
    PruneSettings,
    PruningReport,
    Recall,
    reported,
    share_found,
    stay_exact,
)
from tigermatch.sweep.reducers import BestK, Entries

_FEWEST_SAMPLED, _MOST_SAMPLED, _ONE_IN = 256, 2048, 128  # for the pilot, and again to measure
_MARGIN = 3  # standard errors, so that chance in the two samples seldom misses the target
_MOST_PAIRS = 0.5  # of the exact sweep's pairs; a pruned pair costs about two of those
_LEAST_CHOICE = 0.4  # of `min_people`, so that two sides of half as many are still pruned
_CHOICE_SAMPLE = 1024  # people a side, to tell how much choice the rules leave
_RESCAN = 0.05  # of a pruned sweep's pairs, spent on people who then meet everyone
_TOO_HIGH = 0.007  # of the pilot's lists may end below their owners' first thresholds
_HUB = 16  # a hub is on this many times as many lists as the mean


class Pilot(NamedTuple):
    """Exact lists for a sample, and the probe priority at which each entry would be found."""

    cell_index: CellIndex
    lists: TopK
    priority: NDArray[np.floating]  # for each entry, that of the probe which would find it
    scarce: float  # the share of people with so few candidates that their lists may come short
    standard: NDArray[np.float32]  # of each of the rest, as the index guesses it
    last: NDArray[np.float32]  # the score with which each of their lists ends

    @classmethod
    def of(cls, cell_index: CellIndex, lists: TopK, depth: int) -> "Pilot":
        """From lists twice as long as the sweep's. The first `depth` count towards the recall."""
        own, full = positions(lists.owner, cell_index.rows), lists.length == lists.score.shape[1]
        ends = cell_index.standard[own[full]], lists.score[full, -1]
        lists = lists.first(depth)
        rows, candidates, _ = lists.entries()
        others = cell_index.rows if cell_index.cols is None else cell_index.cols
        priority = cell_index.priority_of_pairs(own[rows], positions(candidates, others))
        return cls(cell_index, lists, priority, 1 - float(full.mean()), *ends)

    def least_priority(self, recall: float) -> float:
        """The priority down to which probes must be made to reach this recall."""
        ordered = np.sort(self.priority)

        def needed(share: float) -> float:
            return float(ordered[int(max(1 - share, 0) * (len(ordered) - 1))])

        _, error = share_found(self.lists, self.priority >= needed(recall))
        return needed(recall + _MARGIN * error)

    def first_thresholds(self, pool: Pool, rows: People) -> Thresholds:
        """For each of the rows, a score that their list will almost surely end above.

        Starting there spares the exact scores of many pairs. If it is too high, the list comes
        short and its owner is rescued.
        """
        ranked, guess = normal_scores(self.last), self.standard
        slope = ranked @ (guess - guess.mean()) / (len(guess) * guess.var() + 1e-6)
        margin = np.quantile(ranked - slope * guess, _TOO_HIGH)
        steps = np.append(np.float32(-np.inf), np.sort(self.last))
        scores = np.full(len(pool), -np.inf, np.float32)
        scores[self.cell_index.rows] = steps[
            np.searchsorted(np.sort(ranked), slope * self.cell_index.standard + margin)
        ]
        return Thresholds.above(np.fmax(np.nextafter(scores[rows], -np.inf), pool.least_score))


def likely_candidates(
    executor: Executor, pool: Pool, rows: People, cols: People | None, k: int
) -> tuple[TopK, PruningReport]:
    """As `best_candidates`, but pruned where the pool asks for that and it pays.

    It may then miss some of the best. A list shorter than `k` always holds all that there are.
    """
    k = max(1, min(k, len(rows if cols is None else cols)))
    if cols is None and (start := pool.start_of_lists(rows, k)):
        lists, short = start
        rest, report = likely_candidates(executor, pool, short, rows, k)
        return lists.with_rows(short, rest), report
    pruned, report = pruned_candidates(executor, pool, rows, cols, k)
    return pruned or exact_candidates(executor, pool, rows, cols, k), report


def pruned_candidates(
    executor: Executor,
    pool: Pool,
    rows: People,
    cols: People | None,
    k: int,
    depth: int | None = None,
) -> tuple[TopK | None, PruningReport]:
    """The lists of a pruned sweep; None where the pool is exact or pruning would not pay.

    Recall is that of the first `depth` entries, by default all. Among one set of people, whoever
    is on a list has its owner on theirs, or `k` better ones.
    """
    if not pool.prune or not all(_large_enough(pool, s) for s in (rows, cols) if s is not None):
        return None, NO_PRUNING
    step = partial(_pruned, executor, pool, rows, cols, k, min(depth or k, k), pool.prune)
    with threadpool_limits(1, "blas"):
        lists, recall = executor.checkpoint(step)
    return lists, reported(recall)


def exact_if_few(pool: Pool, people: People) -> tuple[Pool, PruningReport]:
    """The pool, without its pruning if the lists of these people could not repay its samples."""
    if not pool.prune or _large_enough(pool, people):
        return pool, NO_PRUNING
    return pool.exact(), stay_exact(f"it pays only from {pool.prune.min_people:,} people")


def _large_enough(pool: Pool, people: People) -> bool:
    return bool(pool.prune and np.count_nonzero(pool.viable[people]) >= pool.prune.min_people)


def shuffled(pool: Pool, people: People) -> People:
    """The viable ones, in an order that depends on the seed and their ids alone."""
    return pool.shuffled(people[pool.viable[people]])


def _samples(executor: Executor, pool: Pool, rows: People, cols: People, k: int) -> list[TopK]:
    """Exact lists for two samples, apart from each other and from that of the cell index."""
    size = min(max(len(rows) // _ONE_IN, _FEWEST_SAMPLED), _MOST_SAMPLED)
    people = rows[sample_size(rows) :][: 2 * size]
    lists = exact_candidates(executor, pool, people, np.sort(cols), k)
    return [lists.of(slice(size)), lists.of(slice(size, None))]


def _choice(pool: Pool, rows: People, cols: People) -> int:
    """The mean number of columns that a row's class may meet. The exact sweep skips the others."""
    return round(
        len(cols) * pool.classes_meet(rows[:_CHOICE_SAMPLE], cols[-_CHOICE_SAMPLE:]).mean()
    )


def _pruned(
    executor: Executor,
    pool: Pool,
    rows: People,
    cols: People | None,
    k: int,
    depth: int,
    settings: PruneSettings,
) -> tuple[TopK | None, Recall]:
    target = settings.recall
    down, across = shuffled(pool, rows), None if cols is None else shuffled(pool, cols)
    others, before = down if across is None else across, executor.pairs_swept
    if (choice := _choice(pool, down, others)) < _LEAST_CHOICE * settings.min_people:
        why = f"the rules leave a person only about {choice:,} to choose from"
        return None, Recall(len(down), depth, target, declined=why)
    few = Recall(len(down), depth, target, declined="few pairs are eligible")
    if (cell_index := build_cell_index(executor, pool, down, across)) is None:
        return None, few
    trial, check = _samples(executor, pool, down, others, 2 * k)
    if not len((pilot := Pilot.of(cell_index, trial, depth)).priority):
        return None, few
    probes = Probes(cell_index, pilot.least_priority(target))
    every = pairs_to_sweep(pool, rows, cols)
    needed = probes.pairs / max(every, 1) + pilot.scarce * (2 if cols is None else 1)
    if needed > _MOST_PAIRS:
        why = f"a recall of {target:g} would take about {min(needed, 1):.0%} of the pairs"
        return None, Recall(len(down), depth, target, declined=why)

    lists = probes.lists(executor, pool, BestK(pool, rows, k, pilot.first_thresholds(pool, rows)))
    rescan = _Rescan(pool, lists, for_columns=cols is None)
    chosen = rescan.choose(down, int(_RESCAN * probes.pairs / len(others)))
    graph = exact_graph(executor, pool, chosen, [np.sort(others)], rescan)
    lists, rescued = lists_from(executor, pool, graph), len(chosen)

    truth = check.first(depth)
    owner, candidates, _ = truth.entries()
    found, error = share_found(truth, lists.holds(positions(truth.owner, rows)[owner], candidates))
    share = (executor.pairs_swept - before) / every
    return lists, Recall(len(down), depth, target, found, error, len(truth.owner), share, rescued)


class _Rescan(BestK):
    """Adds to the lists of a pruned sweep, as some people are rescanned against everyone."""

    def __init__(self, pool: Pool, lists: TopK, for_columns: bool) -> None:
        k, start = lists.score.shape[1], pool.lowest_thresholds(len(lists.owner))
        full = np.flatnonzero(lists.length == k)
        start.score[full] = lists.score[full, -1]
        start.tie[full] = ties(pool.keys[lists.owner[full]], pool.keys[lists.candidate[full, -1]])
        super().__init__(pool, lists.owner, k, start)
        self._lists, self._worst, self.for_columns = lists, start.score, for_columns

    def choose(self, people: People, allowance: int) -> People:
        """`allowance` people, and all with a short list.

        They are those with the poorest lists, and the *hubs*, who are on very many lists.
        """
        # Of two cells only one probes the other, so a whole cell can miss a hub.
        hubs = self._hubs(people)[: allowance // 2] if self.for_columns else people[:0]
        short = np.count_nonzero(self._lists.length[self.row_of[people]] < self.k)
        poorest = people[np.argsort(self._worst[self.row_of[people]], kind="stable")]
        return np.union1d(hubs, poorest[: max(allowance - len(hubs), short)])

    def _hubs(self, people: People) -> People:
        """Those who are on very many lists, the most wanted first."""
        listed = self._lists.times_listed(len(self.row_of))
        hubs = people[listed[people] > _HUB * self.k]
        return hubs[np.argsort(-listed[hubs], kind="stable")]

    def at_start(self, rows: NDArray[np.integer]) -> TopK:
        return self._lists.of(rows)

    def merge(
        self,
        pool: Pool,
        people: People,
        state: tuple[TopK, Thresholds] | None,
        found: list[Entries],
    ) -> tuple[TopK, Thresholds]:
        before = self.at_start(self.row_of[people])
        new = [] if state else [before.entries()]
        for rows, candidates, scores in found:
            unseen = ~before.holds(rows, candidates)
            new.append((rows[unseen], candidates[unseen], scores[unseen]))
        return super().merge(pool, people, state, new)
