"""What an allocation must meet and what it seeks, and what a method gives back.

Every solver here has two aims, in this order: the best loads, and then the best pairs among all
matchings with such loads. Loads are judged by the *gain* of each place that is filled. A place
that counts towards a minimum gains the most, and no place gains more than the one before it.

The loads that matchings can have form a jump system (Bouchet and Cunningham 1995), and for two
sides a pair of polymatroids. So only the order of the gains matters, not their size: the greatest
total gain meets the most minimums, then places the most people, and then makes the most pairs.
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
    """Runs of places of equal gain, in the order in which their owner fills them."""

    owner: NDArray[np.intp]
    size: Integers
    gain: Integers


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
        steps = np.clip(depth - self.held - least, 0, most - least)
        # A run ends after each of these steps, at the minimum and at the last place.
        owner = np.arange(self.people).repeat(steps + 2)
        nth = np.arange(len(owner)) - ((steps + 2).cumsum() - steps - 2)[owner]
        minimum, beyond = np.clip(self.loads.minimum, least + steps, most), nth - steps[owner]
        end = np.choose(beyond.clip(-1) + 1, [least[owner] + nth + 1, minimum[owner], most[owner]])
        size = end - np.where(nth == 0, least[owner], np.roll(end, 1))
        gain = (self.filling != "nothing") + np.maximum(depth + 1 - self.held[owner] - end, 0)
        gain += (depth + 2) * (end <= self.loads.minimum[owner])
        return Places(owner[size > 0], size[size > 0], gain[size > 0])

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


class Filled(NamedTuple):
    pairs: Edges
    proven: bool = True  # whether no matching has better loads


class Allocation(NamedTuple):
    pairs: Edges
    bound: float  # no matching with loads as good weighs more
    status: Status = "optimal"
    best_loads: bool = True  # whether it is proven that no matching has better loads
