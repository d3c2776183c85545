"""Where everyone wants the same few, it is quicker to guess the greedy matching and check it.

Best-K lists are of little use there, since they all hold the same people. But the most wanted will
mostly take one another. So the guess matches a few hundred of them at a time among themselves. One
sweep then finds the best pair that blocks the guess, and every guessed pair above it is certain:
going from the best pair down, nothing has yet happened to the guessed people that the guess missed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import Side, Thresholds, tie, ties
from tigermatch.matching.edges import Edges
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.blocks import People, grouping_order, windowed
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import HitReducer, Tally
from tigermatch.sweep.tiles import allowed_scores

_LEFT_OVER = 0.3  # the worst share of a window's pairs: their people may do better outside it
FEWEST_PAIRS = 1 / 8  # for each person of a window: a guess that yields less does not pay
_NOBODY = -1


def guessed_pairs(
    pool: Pool, by_popularity: People, room: NDArray[np.int32], window: int, wanted: int
) -> Edges:
    """About `wanted` pairs, from the most popular down, found among `window` people at a time.

    Each class of the rules has its share of a window, so that a class in surplus cannot fill it.
    """
    by_class = by_popularity[grouping_order(pool.classes[by_popularity])]
    classes = np.split(by_class, np.flatnonzero(np.diff(pool.classes[by_class])) + 1)
    shares = [-(-window * len(people) // len(by_class)) for people in classes]
    room, found, unfilled = room.copy(), [Edges.none()], np.empty((0, 2), np.int32)
    while wanted > 0:
        heads = [people[:share] for people, share in zip(classes, shares, strict=True)]
        unmet = pool.with_rules([*pool.rules, Exclusions(unfilled)]) if len(unfilled) else pool
        found.append(pairs := likely_pairs(unmet, np.concatenate(heads), room))
        if pairs.size < FEWEST_PAIRS * window:  # it is full of people who cannot meet
            break
        wanted -= pairs.size
        np.subtract.at(room, np.append(pairs.a, pairs.b), 1)
        unfilled = np.vstack([unfilled, np.stack([pairs.a, pairs.b], axis=1)])
        unfilled = unfilled[(room[unfilled] > 0).all(axis=1)]
        classes = [_without_full(*each, room) for each in zip(classes, shares, strict=True)]
    return Edges(*map(np.concatenate, zip(*found, strict=True)))


def _without_full(people: People, head: int, room: NDArray[np.int32]) -> People:
    """Drop those of the first `head` who have no room. Only the head is moved, in place."""
    left = people[:head][room[people[:head]] > 0]
    people = people[min(head, len(people)) - len(left) :]
    people[: len(left)] = left
    return people


def likely_pairs(pool: Pool, people: People, room: NDArray[np.int32]) -> Edges:
    """The better part of the greedy matching of these few people among themselves."""
    near, (places,) = windowed(pool, people)
    if len(people) < 2 or (scores := allowed_scores(near, places, places)) is None:
        return Edges.none()
    left = room[people].clip(max=len(people))
    pairs, weight = np.empty((left.sum() // 2, 2), np.int32), np.empty(left.sum() // 2)
    stack = np.empty(len(people), np.int32)
    made = _match_block(scores, pool.least_score, pool.keys[people], left, stack, pairs, weight)
    best = np.argsort(weight[:made])[int(_LEFT_OVER * made) :]
    return Edges(people[pairs[best, 0]], people[pairs[best, 1]], weight[best])


@hot
def _match_block(
    scores: NDArray[np.float32],
    least: np.float32,
    keys: NDArray[np.uint64],
    room: NDArray[np.int32],
    stack: NDArray[np.int32],
    pairs: NDArray[np.int32],
    weight: NDArray[np.float64],
) -> int:
    """Follow best-free-candidate links, and pair those who point at each other. Gives a count."""
    made = 0
    for first in range(len(room)):
        depth = 0
        while depth or room[first]:
            stack[0], depth = first, max(depth, 1)
            person = stack[depth - 1]
            best = _best_free(scores[person], least, keys, room, person)
            if best == _NOBODY:
                room[person] = 0
                depth -= 1
            elif depth > 1 and best == stack[depth - 2]:
                pairs[made, 0], pairs[made, 1], weight[made] = person, best, scores[person, best]
                scores[person, best] = scores[best, person] = np.nan
                room[person] -= 1
                room[best] -= 1
                made, depth = made + 1, depth - 2
            elif depth == len(stack):  # a circle, from a scorer that rounds a pair in two ways
                return made
            else:
                stack[depth] = best
                depth += 1
    return made


@inline
def _best_free(
    line: NDArray[np.float32],
    least: np.float32,
    keys: NDArray[np.uint64],
    room: NDArray[np.int32],
    person: int,
) -> int:
    best, top, top_tie = _NOBODY, least, ~np.uint64(0)
    for other in range(len(room)):
        if room[other] and line[other] >= top:
            lot = tie(keys[person], keys[other])
            if line[other] > top or lot > top_tie:
                best, top, top_tie = other, line[other], lot
    return best


def certain_pairs(
    executor: Executor, pool: Pool, free: People, room: NDArray[np.int32], guess: Edges
) -> Edges:
    """The guessed pairs that score above every pair that blocks the guess and holds one of it."""
    if not guess.size:
        return guess
    guessed = np.zeros(len(pool), bool)
    guessed[guess.a] = guessed[guess.b] = True
    rows, others = free[guessed[free]], free[~guessed[free]]
    reducer = _BestBlocking(_worst_partners(pool, room, guess))
    pool = pool.with_rules([*pool.rules, Exclusions(np.stack([guess.a, guess.b], axis=1))])
    groups = sweep(executor, pool, rows, None, reducer)
    groups += sweep(executor, pool, rows, others, reducer) if len(others) else []
    return guess.of(guess.weight > max((best for _, best in groups), default=-np.inf))


def _worst_partners(pool: Pool, room: NDArray[np.int32], guess: Edges) -> Thresholds:
    """For someone whom the guess leaves room, its lowest score: pairs below that decide nothing."""
    lots = ties(pool.keys[guess.a], pool.keys[guess.b])
    order = np.lexsort((lots, guess.weight))
    ends = np.stack([guess.a[order], guess.b[order]], axis=1).ravel()
    people, first, partners = np.unique(ends, return_index=True, return_counts=True)
    full, worst = people[partners == room[people]], order[first[partners == room[people]] // 2]
    scores = np.full(len(pool), guess.weight.min(), np.float32)
    thresholds = Thresholds(scores, np.zeros(len(pool), np.uint64))
    thresholds.score[full], thresholds.tie[full] = guess.weight[worst], lots[worst]
    return thresholds


class _BestBlocking(HitReducer):
    """The best score of a pair that reaches both of its people's thresholds, for each group."""

    both = True

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds

    def thresholds(self, pool: Pool, people: People) -> Thresholds:
        return self._thresholds.of(people)

    def tally(self, pool: Pool, side: Side) -> Tally:
        return _Highest()

    def merge(self, pool: Pool, people: People, state: Any, found: list[Any]) -> float:
        return max(-np.inf if state is None else state, -np.inf, *found)


class _Highest:
    def __init__(self) -> None:
        self._score = -np.inf

    def fold(self, rows: People, others: People, scores: NDArray[np.float32]) -> None:
        self._score = float(scores.max(initial=self._score))

    def result(self) -> float:
        return self._score
