"""Builds the Cascading Metric Tree (Uhlmann and Zuniga, arXiv:2112.10900) in flat arrays.

Nodes lie in preorder. A subtree is a range: its root, the nearer half of the rest, and the
farther half. Equal distances may fall on both sides, so the tree is balanced whatever the lists.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.hamming import Codes, differing
from tigermatch.kernels.jit import hot, inline

MOST_DEPTH = 32  # one vector holds a distance for every ancestor
_LOW_LEVELS = 3  # in subtrees this low, testing each node costs no more than testing an interval


class Tree(NamedTuple):
    """Each row of `own` and `intervals` has a distance for each ancestor, from the root down."""

    rows: NDArray[np.int32]
    codes: Codes
    own: NDArray[np.uint8]  # [node, ancestor], in grains and rounded down
    intervals: NDArray[np.uint16]  # [subtree, least or greatest, ancestor], numbered as in a heap


@inline
def middle(start: int, end: int) -> int:
    """Where the outer half of a subtree starts."""
    return (start + end + 2) >> 1


@inline
def grain(tree: Tree) -> int:
    """The bits to a unit of `own`: 1 up to 20 items, and then as many as 8 bits need."""
    return tree.codes.shape[1] // 4 + 1


def cascade_shapes(size: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of `own` and `intervals`. Spare rows keep the last vector loads inside the arrays."""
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
