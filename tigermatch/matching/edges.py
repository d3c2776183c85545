"""Weighted pairs, and the greedy matching among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.indices import pair_codes
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import ties


class Edges(NamedTuple):
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    weight: NDArray[np.float64]

    @classmethod
    def none(cls) -> "Edges":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    @property
    def size(self) -> int:
        return len(self.a)

    @property
    def total(self) -> float:
        return float(self.weight.sum())

    def of(self, which: NDArray[np.bool_] | NDArray[np.integer]) -> "Edges":
        return Edges(self.a[which], self.b[which], self.weight[which])

    def plus(self, *others: "Edges") -> "Edges":
        """The pairs of all, each once, in the order of their codes."""
        every = Edges(*map(np.concatenate, zip(self, *others, strict=True)))
        return every.of(np.unique(pair_codes(every.a, every.b), return_index=True)[1])

    def without(self, others: "Edges") -> "Edges":
        """The pairs that are not among `others`, which `plus` has put in order."""
        codes, theirs = pair_codes(self.a, self.b), np.append(pair_codes(others.a, others.b), -1)
        return self.of(theirs[theirs[:-1].searchsorted(codes)] != codes)

    def loads(self, people: int) -> NDArray[np.int64]:
        """Each person's number of pairs."""
        return np.bincount(self.a, minlength=people) + np.bincount(self.b, minlength=people)

    def between(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> "Edges":
        """These pairs with their weights, from edges that `plus` has put in order."""
        return self.of(np.searchsorted(pair_codes(self.a, self.b), pair_codes(a, b)))

    def slack(self, prices: NDArray[np.float64]) -> NDArray[np.float64]:
        """The reduced costs: by how much each pair's prices exceed its weight."""
        return prices[self.a] + prices[self.b] - self.weight


def components(people: int, edges: Edges) -> NDArray[np.int32]:
    """Each person's connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(edges.size, bool), (edges.a, edges.b)), (people, people))
    return connected_components(links, directed=False)[1]


def greedy_pairs(
    edges: Edges, capacity: NDArray[np.integer], keys: NDArray[np.uint64]
) -> NDArray[np.intp]:
    """Which edges are taken, from the heaviest down, while both of their people have room."""
    order = np.lexsort((ties(keys[edges.a], keys[edges.b]), edges.weight))[::-1]
    taken = np.zeros(edges.size, bool)
    _take(edges.a[order], edges.b[order], capacity.astype(np.int32), taken)
    return order[taken]


@hot
def _take(
    a: NDArray[np.int32], b: NDArray[np.int32], room: NDArray[np.int32], taken: NDArray[np.bool_]
) -> None:
    for k in range(len(a)):
        if room[a[k]] and room[b[k]]:
            room[a[k]] -= 1
            room[b[k]] -= 1
            taken[k] = True
