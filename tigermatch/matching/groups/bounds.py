"""What no grouping can beat: the most people placed, the fairest sit-outs and the best scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.groupings import GroupRule, Rooms
from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import kernel
from tigermatch.matching.groups.problem import Problem

_PRICE_ROUNDS = 60


class Places(NamedTuple):
    """How many people one round can place at most.

    A group lies within one connected component of the graph of eligible pairs.
    """

    component: NDArray[np.int32]  # [person]
    by_component: NDArray[np.int64]
    most: int

    @classmethod
    def of(cls, problem: Problem) -> "Places":
        component, fitting = (
            _components(problem.scores),
            fit(problem.least, problem.most, problem.people),
        )
        by_component = fitting[np.bincount(component)]
        return cls(
            component, by_component, int(fitting[min(by_component.sum(), problem.most_placed)])
        )


def most_by_counts(
    rooms: Rooms, people: int, rules: Sequence[GroupRule], apart: Sequence[NDArray[np.intp]]
) -> int:
    """The most that one round can place, tried for each number of groups.

    Each of `apart` has the sizes of some disjoint classes, of which a group takes one at most.
    """
    groups = np.arange(len(rooms.least) + 1)
    fewest, most = (
        np.append(0, sizes.cumsum()) for sizes in (np.sort(rooms.least), -np.sort(-rooms.most))
    )
    limits = [(counts, 1) for counts in apart]
    for rule in rules:
        counts = rule.traits.sum(axis=0)
        most[groups * rule.least > counts.min(initial=people)] = 0
        disjoint = rule.traits.sum(axis=1).max(initial=0) <= 1
        limits += [(some, rule.most) for some in ([counts] if disjoint else counts[:, None])]
    for counts, each in limits:
        at_least = np.bincount(counts, minlength=1)[:0:-1].cumsum()[::-1]  # [k]: classes above k
        taken = np.append(0, at_least.cumsum()).take(each * groups, mode="clip")
        most = np.minimum(most, people - counts.sum() + taken)
    most = most.clip(max=people)
    return int(fit(rooms.least, rooms.most, people)[most[most >= fewest].max()])


def fit(least: NDArray[np.int32], most: NDArray[np.int32], people: int) -> NDArray[np.int64]:
    """For each number of people up to so many, the most of them that these rooms can hold."""
    exact = np.arange(people + 1) == 0
    kinds, counts = np.unique(np.stack([least, most], axis=1), axis=0, return_counts=True)
    for (low, high), count in zip(kinds, counts, strict=True):
        _add_rooms(exact, low, high, count)
    return np.maximum.accumulate(exact * np.arange(people + 1))


@kernel
def _add_rooms(exact: NDArray[np.bool_], least: int, most: int, count: int) -> None:
    """Mark the numbers of people that can be seated exactly with `count` more such rooms."""
    needed = np.zeros(len(exact), np.int64)
    for people in range(len(exact)):
        if not exact[people]:
            needed[people] = count + 1
            for size in range(least, min(most, people) + 1):
                needed[people] = min(needed[people], needed[people - size] + 1)
            exact[people] = needed[people] <= count


@kernel
def _components(scores: NDArray[np.float32]) -> NDArray[np.int32]:
    component, queue = np.full(len(scores), -1, np.int32), np.empty(len(scores), np.int32)
    count = seen = done = 0
    for first in range(len(scores)):
        if component[first] < 0:
            component[first], queue[seen], seen = count, first, seen + 1
            while done < seen < len(scores):
                for other in range(len(scores)):
                    if component[other] < 0 and not np.isnan(scores[queue[done], other]):
                        component[other], queue[seen], seen = count, other, seen + 1
                done += 1
            count += 1
    return component


def fairest(sat_out: NDArray[np.int32], rounds: int, placed: int) -> int:
    """The best fairness of a seating with so many placed: those who sat out least sit out next."""
    each = np.sort(2 * (sat_out[:, None] + np.arange(rounds)) + 1, axis=None)
    return -int(sat_out.astype(np.int64) @ sat_out + each[: len(each) - placed].sum())


def best_worst_score(lists: TopK, least: int, rounds: int, placed: int) -> float:
    """Enough people to fill the seats do no better with a group than with their best candidates."""
    if least < 2:
        return np.inf
    mates = min(least - 1, lists.score.shape[1])
    best = np.where(
        lists.length >= mates, lists.score[:, :mates].mean(axis=1, dtype=float), -np.inf
    )
    return float(np.sort(best)[-max(-(-placed // rounds), 1)])


def best_total(lists: TopK, rounds: int, least: int, largest: int, placed: int) -> float:
    """A bound on the total score of any seating that places so many. `lists` are by place.

    It drops the demand that someone's mates be each other's mates, which leaves a b-matching. With
    any price for each person, a pair's score is the mean of what its two people get: the score plus
    their own price, less the other's. Nobody gets more than from their best candidates at those
    prices, and a subgradient search looks for the prices that make this sum least.
    """
    people, length = lists.score.shape
    mates = min(rounds * (largest - 1), people - 1)
    fewest, most = placed * (least - 1), placed * (largest - 1)
    if not most or not mates or not lists.length.any():
        return 0.0
    prices, best = np.zeros(people), np.inf
    listed = lists.score[np.arange(length) < lists.length[:, None]]
    step = float(np.std(listed, dtype=float)) / np.sqrt(mates)
    for attempt in range(_PRICE_ROUNDS if step else 1):
        gets, chosen = _best_at_prices(lists, prices, mates)
        counted = np.isfinite(gets)
        if (count := min(max(fewest, int((gets > 0).sum())), most)) < counted.sum():
            counted = np.zeros(gets.shape, bool)
            counted.flat[np.argpartition(-gets, count, axis=None)[:count]] = True
        best = min(best, float(gets[counted].sum()) / 2)
        wanted = np.bincount(chosen[counted & (chosen >= 0)], minlength=people)
        excess = (wanted - counted.sum(axis=1)).clip(max=2 * mates)
        prices = np.maximum(prices + 0.3 * step * 0.95**attempt * excess, 0)
    return best


def best_total_by_sizes(lists: TopK, rooms: Rooms, rounds: int, people: int) -> float:
    """Every pair has the best score, and so many people fill the largest rooms first."""
    most = -np.sort(-rooms.most)
    sizes = (people - most.cumsum() + most).clip(0, most)
    best = lists.score[lists.length > 0, 0].max(initial=0)
    return float(best) * rounds * int(sizes @ (sizes - 1)) / 2


@kernel
def _best_at_prices(
    lists: TopK, prices: NDArray[np.float64], mates: int
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """What each person gets from each of their best mates, and who that is.

    Someone beyond the end of a full list, -1, scores no more than its last and costs 0 at least.
    """
    people, length = lists.score.shape
    gets, chosen = np.empty((people, mates)), np.full((people, mates), -1, np.int32)
    for person in range(people):
        beyond = lists.length[person] == length < people - 1
        gets[person] = lists.score[person, length - 1] + prices[person] if beyond else -np.inf
        for k in range(lists.length[person]):
            other, place = lists.candidate[person, k], mates - 1
            get = lists.score[person, k] + prices[person] - prices[other]
            if get > gets[person, place]:
                while place and gets[person, place - 1] < get:
                    gets[person, place] = gets[person, place - 1]
                    chosen[person, place] = chosen[person, place - 1]
                    place -= 1
                gets[person, place], chosen[person, place] = get, other
    return gets, chosen
