"""The task of a sweep: works through one block, a tile at a time."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import unpacked
from tigermatch.kernels.order import Hits, Side, Thresholds, sift_block, sift_pairs
from tigermatch.kernels.vectors import LANES
from tigermatch.runtime.mapped import gathered, mapping_of
from tigermatch.sweep.blocks import WINDOW, Block, windowed
from tigermatch.sweep.eligible import allowed_sets, eligible_tile
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import HitReducer, TileReducer, Tiles
from tigermatch.sweep.rule import Rule, allowed_by, strike_unless
from tigermatch.sweep.scorer import Screen

TILE = 2048  # people along the side of a tile whose pairs are all scored, at most
FIRST_TILE = 512  # with no thresholds yet every pair must be scored, so the first tiles are small
_REGIONAL_TILE = 1024  # under a rule with regions, where a small tile is more often skipped
_FEWEST_SCREENED = 1 << 16  # pairs
_PARTS_A_PLACE, _FEWEST_PARTS = 4, 64
_LISTED_COST = 16  # scoring a listed pair costs about as much as this many in a block
_MOST_CLASS_PAIRS = 1 << 16
_SAMPLE = np.random.default_rng(0).random((2, 256))  # places in a tile, to estimate a rule's share


def fold_block(
    pool: Pool,
    block: Block,
    reducer: HitReducer,
    thresholds: tuple[Thresholds, Thresholds | None],
    mutual: bool,
) -> tuple[Any, Any]:
    """The tallies of the rows and, if the sweep is `mutual` and they differ, of the columns."""
    rows = _side(pool, block.rows, thresholds[0])
    cols = rows if block.cols is None else _side(pool, block.cols, thresholds[1])
    row_tally = reducer.tally(pool, rows)
    col_tally = row_tally if cols is rows else reducer.tally(pool, cols) if mutual else None
    for down, across in _windows(len(rows.people), len(cols.people), cols is rows):
        some = rows.of(down)
        others = some if cols is rows and down == across else cols.of(across)
        for row, col, score in _hits(pool, some, others, reducer, mutual):
            row, col = row + down.start, col + across.start
            row_tally.fold(row, cols.people[col], score)
            if col_tally:
                col_tally.fold(col, rows.people[row], score)
    return row_tally.result(), col_tally.result() if col_tally and cols is not rows else None


def _windows(height: int, width: int, diagonal: bool) -> list[tuple[slice, slice]]:
    """Parts of a block whose evidence and panels a task can hold, diagonal by diagonal."""
    tops, lefts = (
        [slice(start, start + side) for start in range(0, size, side)]
        for size in (height, width)
        for side in [math.ceil(size / math.ceil(size / WINDOW) / TILE) * TILE]
    )
    places = [(i, j) for i in range(len(tops)) for j in range(i if diagonal else 0, len(lefts))]
    places.sort(key=lambda place: (place[1] - place[0]) % len(lefts))
    return [(tops[i], lefts[j]) for i, j in places]


def _hits(pool: Pool, rows: Side, cols: Side, reducer: HitReducer, mutual: bool) -> Iterator[Hits]:
    """The hits of one window, tile by tile. Thresholds may rise between them."""
    near, (down, across) = windowed(pool, rows.people, cols.people)
    down_side = rows._replace(people=down)
    finder = HitFinder(
        near, down_side, down_side if cols is rows else cols._replace(people=across), reducer
    )
    whole = slice(0, len(down)), slice(0, len(across))
    cold = not reducer.both and _is_cold(pool, rows)
    # A screen takes a tile of the diagonal whole, and so wastes half of it.
    for top, left in _tiles(*whole, cols is rows, TILE, finder.widest, cold, mutual):
        yield from finder.hits(top, left)


def _is_cold(pool: Pool, side: Side) -> bool:
    """Whether most of these thresholds have not risen yet."""
    return float(np.mean(side.thresholds.score <= pool.lowest_thresholds(1).score)) >= 0.5


def fold_whole(pool: Pool, block: Block, reducer: TileReducer) -> tuple[Any, Any]:
    """Give the reducer the block's tiles, which hold each eligible pair once."""
    near, (rows, cols) = windowed(pool, block.rows, block.across)

    def tiles() -> Tiles:
        whole = slice(0, len(rows)), slice(0, len(cols))
        for down, across in _tiles(*whole, block.cols is None, FIRST_TILE):
            diagonal = block.cols is None and down == across
            score = partial(eligible_tile, near, rows[down], cols[across], diagonal)
            scores = reducer.kept.tile(block.rows[down], block.across[across], score)
            if scores is not None:
                yield down, across, scores

    return reducer.fold(pool, block, tiles())


def allowed_scores(
    pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32]
) -> NDArray[np.float32] | None:
    """A scorer's block, with NaN where a rule forbids the pair; None if they forbid them all."""
    if not (allowed := allowed_sets(pool, rows, cols, diagonal=False)).any():
        return None
    scores = pool.scorer.block(rows, cols)
    if np.bitwise_count(allowed).sum() < len(rows) * len(cols):
        strike_unless(unpacked(allowed, len(cols)), scores)
    return scores


def scan_rows(
    pool: Pool, rows: NDArray[np.int32], cols: NDArray[np.int32], width: int = TILE
) -> NDArray[np.float32]:
    """[row, column]: all scores of a few rows, for work that needs each row whole, such as a sort.

    A pair is NaN where a rule forbids it; `min_score` is left to the caller. It scores `width`
    columns at a time, which bounds the memory of the scorer's tables.
    """
    scores = np.empty((len(rows), len(cols)), np.float32)
    step = max(len(cols), 1) if mapping_of(pool.keys) is None else WINDOW
    for start in range(0, len(cols), step):
        near, (down, across) = windowed(pool, rows, cols[start : start + step])
        for at in range(0, len(across), width):
            tile = allowed_scores(near, down, part := across[at : at + width])
            if tile is not None and len(part) == len(cols):  # spares a copy
                return np.ascontiguousarray(tile[: len(rows), : len(cols)])
            found = np.nan if tile is None else tile[: len(rows), : len(part)]
            scores[:, start + at : start + at + len(part)] = found
    return scores


def _side(pool: Pool, people: NDArray[np.int32], thresholds: Thresholds | None) -> Side:
    thresholds = thresholds or Thresholds.above(np.full(len(people), np.inf))
    # Copies, since tallies raise them and a task may be run again.
    return Side(
        people,
        gathered(pool.keys, people),
        Thresholds(thresholds.score.copy(), thresholds.tie.copy()),
    )


def _halves(part: slice, smallest: int, widest: int) -> list[slice]:
    size = part.stop - part.start
    unit = widest if size > widest else LANES  # full tiles make the most of their tables
    middle = part.start + -(-size // (2 * unit)) * unit
    return [slice(part.start, middle), slice(middle, part.stop)] if size > smallest else [part]


def _tiles(
    down: slice,
    across: slice,
    diagonal: bool,
    on_diagonal: int,
    widest: int = 0,
    cold: bool = False,
    mutual: bool = True,
) -> Iterator[tuple[slice, slice]]:
    """Halve a block into tiles of the `widest` side, by default `TILE`, or that `on_diagonal`.

    In a `cold` block most thresholds have not risen yet, so small tiles come first to raise them.
    """
    widest = widest or TILE
    smallest = FIRST_TILE if cold else on_diagonal if diagonal else widest
    tops = _halves(down, smallest if mutual else widest, widest)
    lefts = _halves(across, smallest, widest)
    if len(tops) == len(lefts) == 1:
        yield down, across
        return
    # The first round gives every row, and in a mutual sweep every column, some threshold.
    first = {(i, i if mutual else 0) for i in range(len(tops))} if len(lefts) > 1 else set()
    quarters = [(i, j) for i in range(len(tops)) for j in range(i if diagonal else 0, len(lefts))]
    for i, j in sorted(quarters, key=lambda quarter: quarter not in first):
        still_cold = cold and (not first or (i, j) in first or (j >= len(tops) and mutual))
        part = tops[i], lefts[j], diagonal and i == j
        yield from _tiles(*part, on_diagonal, widest, still_cold, mutual)


class HitFinder:
    """Finds the eligible pairs of each tile that reach their thresholds, in the cheapest way.

    It skips a tile whose classes or regions cannot meet. Otherwise it scores the pairs that survive
    a screen, or the pairs that the rules allow if those are few, or else the whole tile.
    """

    def __init__(self, pool: Pool, rows: Side, cols: Side, reducer: HitReducer) -> None:
        self._pool, self._rows, self._cols, self._both = pool, rows, cols, reducer.both
        self._k = 0 if any(rule.one_way for rule in pool.rules) else reducer.k
        self._room = Hits.room(min(len(rows.people) * len(cols.people), TILE**2))
        thin = min(len(rows.people), len(cols.people)) < pool.scorer.thinnest_screened
        self._screen = None if thin else pool.screen
        self._panels: dict[tuple[int, int], Any] = {}
        self._crowded = True  # whether the last first tile had too many eligible pairs to list
        mutual = [rule for rule in pool.rules if not rule.one_way]
        self._rules = _undecided(mutual, rows.people, cols.people)
        by_class = any(rule.classes() is not None for rule in self._rules or ())
        # The side of a tile. Where classes differ, small tiles are more often skipped.
        self.widest = pool.scorer.widest_screened if self._screen and not by_class else TILE
        if pool.regions:
            self.widest = _REGIONAL_TILE

    def hits(self, down: slice, across: slice) -> Iterator[Hits]:
        """As positions in the block. Each is overwritten by the next."""
        diagonal = self._rows is self._cols and down == across
        hits = self._hits(self._rows.of(down), self._cols.of(across), diagonal)
        if hits is None:
            for part in _tiles(down, across, diagonal, FIRST_TILE):
                yield from self.hits(*part)
        else:
            yield Hits(hits.row + down.start, hits.col + across.start, hits.score)

    def _hits(self, rows: Side, cols: Side, diagonal: bool) -> Hits | None:
        """None if the tile must be cut up, since it is too large for any way but a screen."""
        rules = self._rules and _undecided(self._rules, rows.people, cols.people)
        if rules is None:
            return self._room.of(slice(0))
        size = len(rows.people) * len(cols.people)
        share = _allowed_share(rules, rows.people, cols.people)
        scarce = share < 1 / _LISTED_COST
        cold = self._k > 0 and (_is_cold(self._pool, rows) or _is_cold(self._pool, cols))
        first = cold and not scarce and min(len(rows.people), len(cols.people)) <= FIRST_TILE
        screen = self._screen if size > _FEWEST_SCREENED and not (first and self._crowded) else None
        room = int(size * (share + 1 / _LISTED_COST) / 2) if scarce else size // _LISTED_COST
        if screen and (few := self._survivors(screen, rows, cols, room)):
            if self._pool.scorer.screen_applies_vetoes:
                rules = [rule for rule in rules if not rule.is_vetoes]
            few = few.of(few.row < few.col) if diagonal else few
            return self._scored(rows, cols, _allowed_among(rules, rows, cols, few))
        if max(len(rows.people), len(cols.people)) > (FIRST_TILE if diagonal else TILE):
            return None
        if scarce:
            return self._scored(rows, cols, _all_allowed(rules, rows, cols, diagonal))
        if cold:
            return self._first_hits(rows, cols, diagonal)
        scores = self._pool.scorer.block(rows.people, cols.people)
        count = sift_block(scores, rows, cols, self._both, diagonal, self._room)
        if screen and count < size // _LISTED_COST**2:
            # Few pairs were hits, yet the screen let too many through: stop using it.
            self._screen, self._panels = None, {}
        return _allowed_among(rules, rows, cols, self._room.of(slice(count)))

    def _first_hits(self, rows: Side, cols: Side, diagonal: bool) -> Hits:
        """Raise the thresholds from the tile itself, or nearly every pair would be a hit."""
        if (scores := allowed_scores(self._pool, rows.people, cols.people)) is None:
            return self._room.of(slice(0))
        tile = scores[: len(rows.people), : len(cols.people)]
        if diagonal:  # only one half is sifted, and a user's scorer may round the other differently
            tile = np.minimum(tile, tile.T)
        eligible = float(np.mean(tile[:LANES] > self._pool.least_score))
        self._crowded = eligible > 1 / _LISTED_COST / 2
        for side, lines in ((rows, tile.T), (cols, tile)):
            if _is_cold(self._pool, side):
                side.thresholds.raise_to(_under_kth_best(lines, self._k))
        return self._room.of(slice(sift_block(scores, rows, cols, False, diagonal, self._room)))

    def _survivors(self, screen: Screen, rows: Side, cols: Side, most: int) -> Hits | None:
        few = self._room.of(slice(most))
        panels = self._panel(screen, rows), self._panel(screen, cols)
        count = screen.survivors(rows, cols, *panels, self._both, few)
        return few.of(slice(count)) if count >= 0 else None

    def _scored(self, rows: Side, cols: Side, pairs: Hits) -> Hits:
        scores = self._pool.scorer.pairs(rows.people[pairs.row], cols.people[pairs.col])
        hits = pairs._replace(score=scores)
        return hits.of(slice(sift_pairs(hits, rows, cols, self._both)))

    def _panel(self, screen: Screen, side: Side) -> Any:
        # A tile's people are a view of the block's, so their address identifies them.
        key = side.people.ctypes.data, len(side.people)
        if key not in self._panels:
            self._panels[key] = screen.panel(side.people)
        return self._panels[key]


def _under_kth_best(scores: NDArray[np.float32], k: int) -> NDArray[np.float32]:
    """For each column, a score that `k` of its entries reach: the k-th best of its parts' best."""
    parts = min(max(_PARTS_A_PLACE * k, _FEWEST_PARTS), len(scores))
    if parts < k:
        return np.full(scores.shape[1], -np.inf, np.float32)
    best = np.full_like(scores[:parts], -np.inf)
    for start in range(0, len(scores) - parts + 1, parts):
        np.fmax(best, scores[start : start + parts], out=best)
    return np.sort(best.T)[:, -k]


def _undecided(
    rules: list[Rule], rows: NDArray[np.int32], cols: NDArray[np.int32]
) -> list[Rule] | None:
    """The rules that may forbid some of these pairs; None if one forbids them all."""
    if any(regions.apart(rows, cols) for rule in rules if (regions := rule.regions())):
        return None
    left = []
    for rule in rules:
        if (classes := rule.classes()) is not None:
            a, b = (side[np.unique(classes[side], return_index=True)[1]] for side in (rows, cols))
            if len(a) * len(b) <= _MOST_CLASS_PAIRS:
                meet = rule.allows(a.repeat(len(b)), np.tile(b, len(a)))
                if not meet.any():
                    return None
                if meet.all():
                    continue
        left.append(rule)
    return left


def _allowed_share(rules: list[Rule], rows: NDArray[np.int32], cols: NDArray[np.int32]) -> float:
    if not rules:
        return 1
    a, b = (
        side[(at * len(side)).astype(int)] for side, at in zip((rows, cols), _SAMPLE, strict=True)
    )
    return float(allowed_by(rules, a, b).mean())


def _allowed_among(rules: list[Rule], rows: Side, cols: Side, hits: Hits) -> Hits:
    if not rules:
        return hits
    return hits.of(allowed_by(rules, rows.people[hits.row], cols.people[hits.col]))


def _all_allowed(rules: list[Rule], rows: Side, cols: Side, diagonal: bool) -> Hits:
    """All the pairs that the rules allow. Rules strike the whole tile until few pairs are left."""
    marks, struck = np.ones((len(rows.people), len(cols.people)), np.float32), 0
    rules = sorted(rules, key=lambda rule: _allowed_share([rule], rows.people, cols.people))
    while _allowed_share(rules[:struck], rows.people, cols.people) >= 1 / _LISTED_COST:
        rules[struck].strike(rows.people, cols.people, marks)
        struck += 1
    row, col = np.divmod(np.flatnonzero(marks == 1).astype(np.int32), np.int32(len(cols.people)))
    pairs = Hits(row, col, np.empty(len(row), np.float32))
    return _allowed_among(rules[struck:], rows, cols, pairs.of(row < col) if diagonal else pairs)
