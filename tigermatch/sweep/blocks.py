"""Cuts a sweep into blocks, one to a task, and orders them so that thresholds rise early."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.shared_arrays import mapping_of
from tigermatch.sweep.pool import Pool

_SMALLEST, LARGEST = 2048, 32768  # people along the side of a block
_FIXED_LARGEST, _FIXED_PARTS = 16384, 16
_FEWEST_ALONE = 512  # a class of fewer people shares its blocks with others
_MOST_CLASS_PAIRS = 1 << 18  # beyond this, asking whether a block can be skipped costs too much
TASKS_A_THREAD = 16  # in one wave at most, which bounds the results that the driver holds


class Block(NamedTuple):
    number: tuple[int, int]
    rows: NDArray[np.int32]
    cols: NDArray[np.int32] | None  # none for the pairs among the rows
    cost: int = 1  # the relative cost of one of its pairs, to estimate the time left

    @property
    def across(self) -> NDArray[np.int32]:
        return self.rows if self.cols is None else self.cols

    @property
    def pairs(self) -> int:
        height = len(self.rows)
        return height * (height - 1) // 2 if self.cols is None else height * len(self.cols)


def windowed(pool: Pool, block: Block) -> tuple[Pool, Block]:
    """If the pool is mapped from files, a copy with only the block's people, renumbered from 0."""
    if mapping_of(pool.keys) is None:
        return pool, block
    both = block.rows if block.cols is None else np.append(block.rows, block.cols)
    people, places = np.unique(both, return_inverse=True)
    rows, cols = np.split(places.astype(np.int32), [len(block.rows)])
    return pool.among(people), Block(block.number, rows, None if block.cols is None else cols)


def plan(
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    threads: int,
    side: int | None,
) -> list[list[Block]]:
    """Waves of blocks that run together. Each starts from the thresholds that earlier ones left.

    Each wave about doubles the number of people whom anyone has met, so a threshold is never
    far from where it would stand had all earlier blocks been seen.
    """
    parts = 4 * threads
    if cols is None:
        down = across = _cut(pool, rows, side or _side(len(rows), parts))
    else:
        down = _cut(pool, rows, side or _side(len(rows), threads))
        across = _cut(pool, cols, side or _side(len(cols), math.ceil(threads / max(1, len(down)))))
    met_down = [0] * len(down)
    met_across = met_down if cols is None else [0] * len(across)
    waves: dict[int, list[Block]] = {}
    for i, j in _meeting(pool, down, across, cols is None):
        wave = met_down[i] if cols is not None else min(met_down[i], met_across[j])
        diagonal = cols is None and i == j
        block = Block((i, j), down[i], None if diagonal else across[j])
        waves.setdefault(wave.bit_length(), []).append(block)
        met_down[i] += 1
        met_across[j] += not diagonal
    # A wave ends on a whole number of tasks for each thread, so that none stands idle.
    ordered = [block for _, blocks in sorted(waves.items()) for block in blocks]
    ends = np.cumsum([len(blocks) for _, blocks in sorted(waves.items())], dtype=int)
    most = TASKS_A_THREAD * threads
    cuts = sorted({*(-(-ends // threads) * threads), *range(0, len(ordered), most)})
    return [ordered[start:end] for start, end in itertools.pairwise(cuts) if start < len(ordered)]


def fixed_plan(
    pool: Pool,
    rows: NDArray[np.int32],
    cols: NDArray[np.int32] | None,
    threads: int,
    side: int | None,
) -> list[list[Block]]:
    """As `plan`, for a `TileReducer`: the same blocks in the same order for any `threads`."""
    longest = max(len(rows), 0 if cols is None else len(cols))
    side = side or min(_side(longest, _FIXED_PARTS), _FIXED_LARGEST)
    blocks = [block for wave in plan(pool, rows, cols, 1, side) for block in wave]
    most = TASKS_A_THREAD * threads
    return [blocks[start : start + most] for start in range(0, len(blocks), most)]


def pairs_to_sweep(pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32] | None) -> int:
    """The number of pairs in an exact sweep, which skips the classes that cannot meet."""
    return sum(block.pairs for wave in plan(pool, rows, cols, 1, None) for block in wave)


def _side(people: int, parts: int) -> int:
    return min(max(math.ceil(people / parts), _SMALLEST), LARGEST)


def _cut(pool: Pool, people: NDArray[np.int32], side: int) -> list[NDArray[np.int32]]:
    """Groups of at most `side` viable people, each a random sample of one class where it can be."""
    people = people[pool.viable[people]]
    people = people[np.lexsort((pool.keys[people], pool.classes[people]))]
    sizes = np.bincount(pool.classes[people])
    alone = sizes >= min(_FEWEST_ALONE, side)
    large = alone[pool.classes[people]]
    runs = [*np.split(people[large], sizes[alone].cumsum()), people[~large]]
    return [
        group
        for run in runs
        if len(run)
        for group in np.array_split(run, math.ceil(len(run) / side))
    ]


def _meeting(
    pool: Pool, down: list[NDArray[np.int32]], across: list[NDArray[np.int32]], symmetric: bool
) -> Iterator[tuple[int, int]]:
    """The groups between which a pair may be eligible, diagonal by diagonal."""
    ones_down, ones_across = (
        [group[np.unique(pool.classes[group], return_index=True)[1]] for group in groups]
        for groups in (down, across)
    )
    n = len(across)
    for shift in range(n // 2 + 1 if symmetric else n):
        for i in range(shift if symmetric and 2 * shift == n else len(down)):
            a, b = ones_down[i], ones_across[(i + shift) % n]
            if len(a) * len(b) > _MOST_CLASS_PAIRS or pool.classes_meet(a, b).any():
                yield i, (i + shift) % n
