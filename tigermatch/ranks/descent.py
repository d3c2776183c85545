"""Searches the Cascading Metric Tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import at_most, load_half, splat, widened
from tigermatch.ranks.search import CALLS, FARTHEST, STEPS, Search, fewest_bits, most_bits, offer
from tigermatch.ranks.tree import MOST_DEPTH, Tree, grain, middle

# In a larger subtree, the root's distance pays for itself by what it rules out below.
_SMALL = 127


def search_tree(tree: Tree, search: Search) -> None:
    """Counts as a call every distance that it computes, and as a step each node that it tests."""
    _descend(tree, search, np.zeros(MOST_DEPTH, np.uint16), np.empty((2 * MOST_DEPTH, 5), np.int64))


@hot
def _descend(
    tree: Tree, search: Search, path: NDArray[np.uint16], stack: NDArray[np.int64]
) -> None:
    """`path` has the query's distance to each ancestor, and the bits of `known` say to which."""
    width, subtrees = tree.own.shape[1], len(tree.intervals) - MOST_DEPTH
    calls = steps = 0
    for q in range(len(search.codes)):
        fewest, most, ties = fewest_bits(search, q), most_bits(search, q), search.ties[q]
        height = _push(stack, 0, 0, len(tree.rows), 1, 0, 0)
        while height and most >= 0:
            height, steps = height - 1, steps + 1
            top = stack[height]
            start, end, subtree, depth, known = top[0], top[1], top[2], top[3], top[4]
            asked = load_half(path, 0)
            if subtree < subtrees:
                least = load_half(tree.intervals, 2 * subtree * width)
                greatest = load_half(tree.intervals, (2 * subtree + 1) * width)
                if known & ~_allowing(asked, least, greatest, fewest, most, ties):
                    continue
                inside = np.int64(at_most(asked + greatest, splat(asked, most)))
                if known & inside and not search.k and not fewest:
                    for node in range(start, end):
                        offer(search, q, tree.rows[node], _distance(tree, node, search, q))
                    calls += end - start
                    continue
            own = widened(load_half(tree.own, start * width)) * splat(asked, grain(tree))
            allowing = _allowing(asked, own, own + splat(own, grain(tree) - 1), fewest, most, ties)
            bits = 0
            if end - start > _SMALL or not known & ~allowing:
                bits = path[depth] = _distance(tree, start, search, q)
                known, calls = known | 1 << depth, calls + 1
                if bits <= most:
                    offer(search, q, tree.rows[start], bits)
                    most = most_bits(search, q)
            outer = middle(start, end)
            first, second = (start + 1, outer, 2 * subtree), (outer, end, 2 * subtree + 1)
            # The query's own side is likelier to hold near neighbours, which shrink the radius.
            if search.k and 2 * subtree < subtrees and bits > tree.intervals[2 * subtree, 1, depth]:
                first, second = second, first
            height = _push(stack, height, second[0], second[1], second[2], depth + 1, known)
            height = _push(stack, height, first[0], first[1], first[2], depth + 1, known)
    search.counts[CALLS] += calls
    search.counts[STEPS] += steps


@inline
def _push(
    stack: NDArray[np.int64],
    height: int,
    start: int,
    end: int,
    subtree: int,
    depth: int,
    known: int,
) -> int:
    top = stack[height]
    top[0], top[1], top[2], top[3], top[4] = start, end, subtree, depth, known
    return height + (start < end)


@inline
def _allowing(asked: Any, least: Any, greatest: Any, fewest: int, most: int, ties: int) -> Any:
    """The ancestors whose triangle inequalities leave room for a hit in these intervals.

    Two lists may also differ in the pairs that the query ties, which its distances leave out.
    """
    not_beyond = at_most(least, asked + splat(asked, min(most + ties, FARTHEST)))
    not_short = at_most(asked, greatest + splat(asked, most))
    return np.int64(not_beyond & not_short & at_most(splat(asked, fewest), asked + greatest))


@inline
def _distance(tree: Tree, node: int, search: Search, q: int) -> int:
    count = 0
    for word in range(tree.codes.shape[1]):
        count += popcount((tree.codes[node, word] ^ search.codes[q, word]) & search.masks[q, word])
    return count
