"""The Cascading Metric Tree (Uhlmann and Zuniga, arXiv:2112.10900), in flat arrays.

Nodes lie in preorder. A subtree is a range: its root, the nearer half of the rest, and the farther
half. Equal distances may fall on both sides, so the tree is balanced whatever the lists.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import popcount
from tigermatch.kernels.hamming import Codes, differing
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import at_most, load_half, splat, widened
from tigermatch.rank_index.search import (
    CALLS,
    FARTHEST,
    STEPS,
    Search,
    fewest_bits,
    most_bits,
    offer,
)

MOST_DEPTH = 32  # one vector holds a distance for every ancestor
_LOW_LEVELS = 3  # in subtrees this low, testing each node costs no more than testing an interval
# In a larger subtree the distance to the root is always computed, as it rules out enough below.
_SMALL = 127


class Tree(NamedTuple):
    """Each row of `own` and `intervals` has a distance for each ancestor, from the root down."""

    rows: NDArray[np.int32]
    codes: Codes
    own: NDArray[np.uint8]  # [node, ancestor], in units of `grain` bits, rounded down
    intervals: NDArray[np.uint16]  # [subtree, least or greatest, ancestor], numbered as in a heap


@inline
def middle(start: int, end: int) -> int:
    """Where the outer half of a subtree starts."""
    return (start + end + 2) >> 1


@inline
def grain(tree: Tree) -> int:
    """Bits per unit of `own`: 1 up to 20 items, and then enough for a distance to fit a byte."""
    return tree.codes.shape[1] // 4 + 1


def cascade_shapes(size: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shapes of `own` and `intervals`. Spare rows keep the last vector loads in bounds."""
    depth = size.bit_length()
    subtrees = 1 << max(0, depth - _LOW_LEVELS)
    return (size + MOST_DEPTH, depth), (subtrees + MOST_DEPTH, 2, depth)


def build_tree(codes: Codes) -> Tree:
    size = len(codes)
    rows, spare = np.arange(size, dtype=np.int32), np.empty(size, np.int32)
    counts, stack = np.zeros(64 * codes.shape[1] + 1, np.int32), np.empty((64, 2), np.int64)
    _arrange(codes, rows, spare, np.empty(size, np.uint16), counts, stack)
    own, intervals = map(np.zeros, cascade_shapes(size), (np.uint8, np.uint16))
    tree = Tree(rows, codes.take(rows, axis=0), own, intervals)
    _cascade(tree, np.zeros(own.shape[1], np.uint16))
    return tree


@hot
def _arrange(
    codes: Codes,
    rows: NDArray[np.int32],
    spare: NDArray[np.int32],
    apart: NDArray[np.uint16],
    counts: NDArray[np.int32],
    stack: NDArray[np.int64],
) -> None:
    """Put `rows` in preorder."""
    stack[0, 0], stack[0, 1], height = 0, len(rows), 1
    while height:
        height -= 1
        start, end = stack[height, 0], stack[height, 1]
        if end - start < 3:
            continue
        pivot = start + (start * 7919 + end * 40503) * 2654435761 % 2147483647 % (end - start)
        rows[start], rows[pivot] = rows[pivot], rows[start]
        for node in range(start + 1, end):
            apart[node] = differing(codes, rows[start], codes, rows[node])
        outer = middle(start, end)
        _halve(rows[start + 1 : end], apart[start + 1 : end], outer - start - 1, spare, counts)
        stack[height, 0], stack[height, 1] = outer, end
        stack[height + 1, 0], stack[height + 1, 1] = start + 1, outer
        height += 2


@inline
def _halve(
    rows: NDArray[np.int32],
    apart: NDArray[np.uint16],
    half: int,
    spare: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    """Move the nearest `half` of the rows to the front. `counts` is zero before and after."""
    median = np.int64(apart[0])
    for distance in apart:
        counts[distance] += 1
        median = min(median, np.int64(distance))
    room = half  # for those at the median
    while counts[median] < room:
        room -= counts[median]
        median += 1
    inner, outer = 0, half
    for k in range(len(rows)):
        near = (apart[k] < median) | ((apart[k] == median) & (room > 0))
        spare[inner if near else outer] = rows[k]
        room -= apart[k] == median
        inner, outer = inner + near, outer + 1 - near
        counts[apart[k]] = 0
    for k in range(len(rows)):
        rows[k] = spare[k]


@hot
def _cascade(tree: Tree, own: NDArray[np.uint16]) -> None:
    """Measure each node from its ancestors, and widen the intervals of the subtrees above it."""
    subtrees = len(tree.intervals) - MOST_DEPTH
    for node in range(len(tree.rows)):
        start, end, depth, subtree = 0, len(tree.rows), 0, 1
        lowest, is_root = 0, False
        while True:
            if subtree < subtrees:
                lowest, is_root = subtree, start == node
            if start == node:
                break
            own[depth] = differing(tree.codes, start, tree.codes, node)
            tree.own[node, depth] = np.uint32(own[depth]) // np.uint32(grain(tree))
            outer = middle(start, end)
            start, end = (start + 1, outer) if node < outer else (outer, end)
            depth, subtree = depth + 1, 2 * subtree + (node >= outer)
        least, greatest = tree.intervals[lowest, 0], tree.intervals[lowest, 1]
        for k in range(depth):
            least[k] = own[k] if is_root else min(least[k], own[k])
            greatest[k] = max(greatest[k], own[k])
    for subtree in range(subtrees - 1, 1, -1):
        above, below = tree.intervals[subtree >> 1], tree.intervals[subtree]
        for k in range(tree.own.shape[1]):
            above[0, k], above[1, k] = min(above[0, k], below[0, k]), max(above[1, k], below[1, k])


# Searches the Cascading Metric Tree.


def search_tree(tree: Tree, search: Search) -> None:
    """Search by tree. It counts a call per distance computed, and a step per node tested."""
    _descend(tree, search, np.zeros(MOST_DEPTH, np.uint16), np.empty((2 * MOST_DEPTH, 5), np.int64))


@hot
def _descend(
    tree: Tree, search: Search, path: NDArray[np.uint16], stack: NDArray[np.int64]
) -> None:
    """`path` holds the query's distance to each ancestor; `known` marks those computed."""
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
                        offer(search, q, tree.rows[node], distance_to(tree, node, search, q))
                    calls += end - start
                    continue
            own = widened(load_half(tree.own, start * width)) * splat(asked, grain(tree))
            allowing = _allowing(asked, own, own + splat(own, grain(tree) - 1), fewest, most, ties)
            bits = 0
            if end - start > _SMALL or not known & ~allowing:
                bits = path[depth] = distance_to(tree, start, search, q)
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
def distance_to(tree: Tree, node: int, search: Search, q: int) -> int:
    count = 0
    for word in range(tree.codes.shape[1]):
        count += popcount((tree.codes[node, word] ^ search.codes[q, word]) & search.masks[q, word])
    return count
