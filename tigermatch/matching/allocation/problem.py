"""What an allocation must meet and what it seeks, and what a method gives back.

Every solver here first seeks the best loads, and then the best pairs among all matchings with such
loads. Each aim for the loads, such as the minimums or the number of people placed, gives a *gain*
to each place that is filled. No place gains more than the one that its owner fills before it.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.matching.edges import Edges

# What comes after the minimums and before the weights. Each holds those before it.
Filling = Literal["nothing", "most pairs", "most people", "even loads"]
Status = Literal["optimal", "near-optimal", "time limit"]
Integers = NDArray[np.int64]
_MARGIN = 1e-6  # for rounding


def filling_for(solver: str, even_loads: bool, has_zero: bool = True) -> Filling:
    """Weights that have no zero, such as ranks, cannot say whether a pair is worth making."""
    if even_loads:
        return "even loads"
    if solver == "place-everyone":
        return "most people"
    return (
        "most pairs"
        if solver == "max-min" or (solver == "max-weight" and not has_zero)
        else "nothing"
    )


class Places(NamedTuple):
    """Runs of places of equal gains, in the order in which their owner fills them."""

    owner: NDArray[np.intp]
    size: Integers
    gains: list[Integers]  # of a place, by each aim in turn


@dataclass(frozen=True)
class Problem:
    loads: Loads
    filling: Filling
    first_side: NDArray[np.bool_] | None  # None for one population
    deadline: float  # by `time.monotonic`, for integer programmes
    offset: float = 0.0  # what every weight is raised by; the bound and the gap are without it

    @property
    def people(self) -> int:
        return len(self.loads.capacity)

    @property
    def held(self) -> Integers:
        return np.zeros(self.people, np.int64) if self.loads.held is None else self.loads.held

    @property
    def loads_matter(self) -> bool:
        return self.filling != "nothing" or bool(self.loads.minimum.any())

    def reordered(self, order: NDArray[np.int32]) -> "Problem":
        side = None if self.first_side is None else self.first_side[order]
        return replace(self, loads=self.loads.of(order), first_side=side)

    def places(self, least: Integers, most: Integers, depth: int) -> Places:
        """Everyone's places from `least` up to `most`. Even loads are told apart up to `depth`."""
        depth = {"even loads": depth, "most people": 1}.get(self.filling, 0)
        owner, size, end = _runs(least, depth - self.held, self.loads.minimum, most)
        every, early = np.ones_like(size), np.maximum(depth + 1 - self.held[owner] - end, 0)
        gains = {"most pairs": [every], "most people": [early, every], "even loads": [every, early]}
        needed = (end <= self.loads.minimum[owner]).astype(np.int64)
        return Places(owner, size, [needed] * bool(needed.any()) + gains.get(self.filling, []))

    def lightest_useful(self, total: float, heaviest: float) -> float:
        """No matching that weighs `total` or more holds a lighter pair than this.

        That rules out a code for "never", such as -1e9, which would drown the other weights.
        """
        places = self.loads.capacity.clip(max=self.people).sum(dtype=float)
        return total - max(heaviest, 0) * places - abs(total) * _MARGIN

    def first_depth(self) -> int:
        """For `places`: a load that even ones will probably not exceed."""
        sizes = [1, 1] if self.first_side is None else np.bincount(self.first_side, minlength=2)
        return 2 * int(max(sizes) / max(min(sizes), 1)) + 2 + int(self.held.max(initial=0))

    def deep_enough(self, depth: int, pairs: Edges) -> bool:
        loads = pairs.loads(self.people) + self.held
        return self.filling != "even loads" or loads.max(initial=0) <= depth

    def standing(self, pairs: Edges) -> tuple[int, ...]:
        """How good the loads of these pairs are. Greater is better."""
        loads = pairs.loads(self.people)
        whole = loads + self.held
        measures = {
            "nothing": (),
            "most pairs": (pairs.size,),
            "most people": (int(np.count_nonzero(whole)), pairs.size),
            "even loads": (pairs.size, -int(whole @ whole)),
        }
        return int(np.minimum(loads, self.loads.minimum).sum()), *measures[self.filling]


def _runs(
    start: Integers, singly: Integers, minimum: NDArray[np.int32], stop: Integers
) -> tuple[NDArray[np.intp], Integers, Integers]:
    """Cut each person's places into runs: one by one up to `singly`, to the minimum, and the rest.

    Returns each run's owner, its size, and the load at which it ends.
    """
    steps = np.clip(singly - start, 0, stop - start)
    last = (steps + 2).cumsum() - 1
    owner = np.arange(len(start)).repeat(steps + 2)
    nth = np.arange(len(owner)) - (last - steps - 1)[owner]
    end = start[owner] + nth + 1
    end[last - 1], end[last] = np.clip(minimum, start + steps, stop), stop
    size = end - np.where(nth == 0, start[owner], np.roll(end, 1))
    return owner[size > 0], size[size > 0], end[size > 0]


class Filled(NamedTuple):
    pairs: Edges
    proven: bool = True  # whether no matching has better loads


class Allocation(NamedTuple):
    pairs: Edges
    bound: float  # no matching with loads as good weighs more
    status: Status = "optimal"
    best_loads: bool = True  # whether it is proven that no matching has better loads
