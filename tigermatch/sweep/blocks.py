"""Cuts a sweep into blocks, one to a task, and orders them so that thresholds rise early."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.runtime.mapped import mapping_of
from tigermatch.sweep.pool import Pool

People = NDArray[np.int32]
_SMALLEST = 2048  # people along the side of a block
_FEWEST_ROWS, _THIN = 1024, 4  # in a block with other columns; columns to a row in a thin sweep
_SMALLEST_SCREENED, _FEWEST_SCREENED = 6144, 8  # a smaller block takes less than sending its task
WINDOW = 65536  # people along the side of what a task holds the evidence of at one time
_TASKS_A_THREAD = 12  # at least, in a long sweep: a kill loses one for each thread
_MOST_TASKS_A_THREAD, _MOST_GROUPS = 50, 128  # past both, blocks grow and not their number
_FEWEST_PAIRS = 1 << 26  # a block is not made smaller than this just to spread the risk
_FIXED_LARGEST, _FIXED_PARTS = 16384, 16
_BLOCKS_A_GROUP, _FIXED_BLOCKS_A_GROUP = 8, 2  # in a round, which bounds the unmerged results
_FEWEST_ALONE = 512  # a class of fewer people shares its blocks with others
_MOST_CLASS_PAIRS = 1 << 18  # beyond this, asking whether a block can be skipped costs too much
_REGIONAL = 4096  # people along the side of a block, under a rule with regions
_FEWEST_RUNS, _LONGEST_RUN = 4096, 128


class Block(NamedTuple):
    number: tuple[int, int]
    rows: People
    cols: People | None  # none for the pairs among the rows

    @property
    def across(self) -> People:
        return self.rows if self.cols is None else self.cols


def windowed(pool: Pool, *sides: People) -> tuple[Pool, Sequence[People]]:
    """If the pool is mapped from files, a copy with only these people, and their places in it."""
    if mapping_of(pool.keys) is None:
        return pool, sides
    people, places = np.unique(np.concatenate(sides), return_inverse=True)
    ends = np.cumsum([len(side) for side in sides[:-1]], dtype=int)
    return pool.among(people), np.split(places.astype(np.int32), ends)


@dataclass(frozen=True)
class Groups:
    """Numbered groups of people, end to end in one array."""

    people: People
    starts: list[int]  # and the end of the last

    @classmethod
    def of(cls, groups: Sequence[People]) -> "Groups":
        people = np.concatenate([np.empty(0, np.int32), *groups])
        return cls(people, [0, *itertools.accumulate(map(len, groups))])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> People:
        return self.people[self.starts[number] : self.starts[number + 1]]

    def block(self, down: int, across: int) -> Block:
        return Block((down, across), self[down], None if down == across else self[across])

    def pairs(self, down: int, across: int) -> int:
        height = len(self[down])
        return height * (height - 1) // 2 if down == across else height * len(self[across])


class Plan(NamedTuple):
    """Each block is the numbers of two groups. Those of the columns follow those of the rows."""

    groups: Groups
    rounds: list[list[tuple[int, int]]]

    @property
    def pairs(self) -> int:
        return sum(self.groups.pairs(*block) for blocks in self.rounds for block in blocks)


def plan(
    pool: Pool,
    rows: People,
    cols: Sequence[People] | None,
    threads: int,
    side: int | None = None,
    rising: bool = True,
) -> Plan:
    """The blocks of `rows` with each part of `cols` in turn, or of the pairs among the rows.

    A block starts from the thresholds that its groups have after the earlier rounds. A group is a
    random sample, so the first round gives everyone a threshold from a sample. If thresholds are
    `rising`, each later round about doubles the number of people whom anyone has met.

    Under a rule with regions, a group is people who lie close together instead.
    """
    side = side or _regional_side(pool, max(len(rows), sum(map(len, cols or ()))))
    classes = _samples(pool, rows, side)
    if cols is None:
        groups, blocks = _triangle(pool, classes, threads, side)
        return Plan(Groups.of(groups), _rounds(blocks, len(groups), 2 * rising, threads))
    # Square blocks cost least, but a row's threshold rises soonest if one task has all of the row.
    width = max(1, sum(map(len, cols)))
    square = math.isqrt(_tasks(len(rows) * width, threads) * len(rows) // width) or 1
    height = max(math.ceil(len(rows) / (threads if rising else square)), _FEWEST_ROWS)
    if pool.screen and width > _THIN * len(rows):  # each group of rows screens all columns anew
        height = max(height, pool.scorer.widest_screened)
    height = min(height, _largest(len(rows), WINDOW))
    down = _cut(classes, side or height)
    groups, rounds = list(down), []
    for part in cols:
        parts = math.ceil(_tasks(len(rows) * len(part), threads) / max(1, len(down)))
        across = _cut(_samples(pool, part, side), side or _side(len(part), parts))
        blocks = [(i, len(groups) + j) for i, j in _meeting(pool, down, across)]
        rounds += _rounds(blocks, len(down), rising, threads)
        groups += across
    return Plan(Groups.of(groups), rounds)


def fixed_plan(pool: Pool, rows: People, cols: People | None, side: int | None) -> Plan:
    """For a `TileReducer`: the same blocks for any workers, and any order of the input's rows."""
    longest = max(len(rows), 0 if cols is None else len(cols))
    side = side or _regional_side(pool, longest)
    width = side or min(_side(longest, _FIXED_PARTS), _largest(longest, _FIXED_LARGEST))
    down = _cut(_by_class(pool, pool.shuffled(rows), side), width)
    across = None if cols is None else _cut(_by_class(pool, pool.shuffled(cols), side), width)
    groups, first = down + (across or []), 0 if across is None else len(down)
    blocks = [(i, first + j) for i, j in _meeting(pool, down, across)]
    most = max(_FIXED_BLOCKS_A_GROUP * len(groups), _FIXED_PARTS**2)
    rounds = [sorted(blocks[start : start + most]) for start in range(0, len(blocks), most)]
    return Plan(Groups.of(groups), rounds)


def pairs_to_sweep(pool: Pool, rows: People, cols: People | None) -> int:
    """The number of pairs in an exact sweep, which skips the groups that cannot meet."""
    return plan(pool, rows, None if cols is None else [cols], 1).pairs


def _side(people: int, parts: int) -> int:
    return max(math.ceil(people / parts), _SMALLEST)


def _regional_side(pool: Pool, people: int) -> int | None:
    """Small groups cover less ground, so more of their blocks are skipped."""
    return _largest(people, _REGIONAL) if pool.regions else None


def _largest(people: int, usual: int, groups: int = _MOST_GROUPS) -> int:
    return max(usual, math.ceil(people / groups))


def _tasks(pairs: int, threads: int) -> int:
    """How many blocks to cut these pairs of rows with columns into."""
    for_threads = min(max(pairs // _FEWEST_PAIRS, threads), _TASKS_A_THREAD * threads)
    return max(for_threads, min(pairs // WINDOW**2, _MOST_GROUPS**2 // 2))


def _triangle(
    pool: Pool, classes: list[People], threads: int, side: int | None
) -> tuple[list[People], list[tuple[int, int]]]:
    """Groups and blocks for the pairs among some people. The blocks grow in step with `threads`."""
    people, wanted = sum(map(len, classes)), _TASKS_A_THREAD * threads
    parts = math.ceil(math.sqrt(2 * wanted))
    if pool.screen:
        parts = min(parts, max(people // _SMALLEST_SCREENED, _FEWEST_SCREENED))
    most = max(_MOST_GROUPS, math.isqrt(2 * _MOST_TASKS_A_THREAD * threads))
    width = min(_side(people, parts), _largest(people, WINDOW, most))
    groups = _cut(classes, side or width)
    blocks = list(_meeting(pool, groups, None))
    if not side and 0 < len(blocks) < wanted and width**2 > _FEWEST_PAIRS:  # the rules spare many
        width = math.isqrt(max(width**2 * len(blocks) // wanted, _FEWEST_PAIRS))
        groups = _cut(classes, width)
        blocks = list(_meeting(pool, groups, None))
    return groups, blocks


def _rounds(
    blocks: list[tuple[int, int]], groups: int, learners: int, threads: int
) -> list[list[tuple[int, int]]]:
    """`learners` is how many of a block's two groups get higher thresholds from it."""
    met, levels = Counter[int](), dict[int, list[tuple[int, int]]]()
    for block in blocks:
        level = min((met[group] for group in block[:learners]), default=0).bit_length()
        levels.setdefault(level, []).append(block)
        met.update(set(block[:learners]))
    ordered = [block for _, some in sorted(levels.items()) for block in some]
    rounds, start, most = [], 0, _BLOCKS_A_GROUP * groups
    for end in itertools.accumulate(len(some) for _, some in sorted(levels.items())):
        while start < end:
            # A whole number of tasks for each thread. Sorted, a round ends for one group after
            # another, so the next can begin before it is over.
            size = math.ceil(min(end - start, most) / threads) * threads
            rounds.append(sorted(ordered[start : start + size]))
            start += size
    return rounds


def _by_class(pool: Pool, people: People, side: int | None) -> list[People]:
    """The viable people of each large class, and last all the rest, sorted by class.

    Within a class, they are sorted by any regions.
    """
    people = people[pool.viable[people]]
    if pool.regions:
        people = people[grouping_order(pool.regions.of[people])]
    classes = pool.classes[people]
    sizes = np.bincount(classes)
    if len(sizes) > 1:
        people = people[grouping_order(classes)]
    alone = sizes >= min(_FEWEST_ALONE, side or _SMALLEST)
    large = alone.repeat(sizes)
    *each, _ = np.split(people[large], sizes[alone].cumsum())
    return [*each, people[~large]]


def grouping_order(numbers: NDArray[np.integer]) -> NDArray[np.intp]:
    """A stable sort of numbers from 0. In a narrow type it takes linear time."""
    return np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")


def _samples(pool: Pool, people: People, side: int | None) -> list[People]:
    """As `_by_class`, with each large class in random order unless there are regions."""
    *each, rest = _by_class(pool, people, side)
    return [*(each if pool.regions else map(shuffled_in_runs, each)), rest]


def shuffled_in_runs(people: People) -> People:
    """Among very many, neighbours stay together, so that a worker reads few pages of a file."""
    run = min(max(len(people) // _FEWEST_RUNS, 1), _LONGEST_RUN)
    whole = len(people) - len(people) % run
    runs = people[:whole].reshape(-1, run)
    return np.append(runs[np.random.default_rng(0).permutation(len(runs))], people[whole:])


def _cut(classes: list[People], side: int) -> list[People]:
    return [
        group
        for people in classes
        if len(people)
        for group in np.array_split(people, math.ceil(len(people) / side))
    ]


def _meeting(
    pool: Pool, down: list[People], across: list[People] | None
) -> Iterator[tuple[int, int]]:
    """The groups between which a pair may be eligible, diagonal by diagonal."""
    ones_down = [_one_of_each_class(pool, group) for group in down]
    ones_across = ones_down if across is None else [_one_of_each_class(pool, g) for g in across]
    n, known = len(ones_across), dict[tuple[bytes, bytes], bool]()
    near = _near(pool, down, across or down)
    for shift in range(n // 2 + 1 if across is None else n):
        for i in range(shift if across is None and 2 * shift == n else len(down)):
            if not near[i, (i + shift) % n]:
                continue
            a, b = ones_down[i], ones_across[(i + shift) % n]
            if (key := (pool.classes[a].tobytes(), pool.classes[b].tobytes())) not in known:
                many = len(a) * len(b) > _MOST_CLASS_PAIRS
                known[key] = many or bool(pool.classes_meet(a, b).any())
            if known[key]:
                yield i, (i + shift) % n


def _near(pool: Pool, down: list[People], across: list[People]) -> NDArray[np.bool_]:
    """[group, group]: false where the regions keep all of their people apart."""
    if not (regions := pool.regions):
        return np.broadcast_to(True, (len(down), len(across)))
    return regions.near_groups(down, across)


def _one_of_each_class(pool: Pool, group: People) -> People:
    """A group is sorted by class."""
    return group[np.flatnonzero(np.diff(pool.classes[group], prepend=-1))]
