"""The popcount scan: it compares a query with a panel of 64 lists at a time.

Three cheap lower bounds first rule out whole panels: the bits that a panel's codes share, a ball
around them, and Spearman's footrule.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import Places
from tigermatch.kernels.bits import lowest, popcount, without_lowest
from tigermatch.kernels.hamming import STRETCH, Codes, differing_in_panel, high_half, panels_of
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.vectors import (
    LANES,
    at_most,
    excess,
    load,
    minimum,
    padded,
    prefetch_row,
    splat,
    store,
    widened,
)
from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.search import CALLS, FARTHEST, STEPS, Search, most_bits, offer
from tigermatch.rank_index.tree import Tree

Bytes = NDArray[np.uint8]
_STRIPE_BYTES = 1 << 15  # a stripe of panels this large stays in the nearest cache for a batch
# Over the number of items, how many of their moves an 8-bit sum holds. It may still wrap round now
# and then, which only weakens the bound.
_MOVES_A_SUM = 640
_POPCOUNT_STEPS = 3  # the cost of counting a vector's bits, where a vector of the footrule is 1
_LISTS_A_PIVOT, _FEWEST_PIVOTS, _MOST_PIVOTS = 1024, 8, 512
_PROBES = 256
_TIGHT = 0.25  # lists are clustered if the nearest pivot is this much nearer than a typical one
_PANELS_AT_A_TIME = 1 << 10


class Scan(NamedTuple):
    """The lists sorted by code, so that the 64 of a panel agree in many of their first bits."""

    rows: NDArray[np.int32]
    panels: Bytes
    ahead: Bytes  # [panel, byte × 64]: how many items are ranked before each item
    agreed: NDArray[np.uint64]  # the bits of the first word in which a panel's codes agree
    first_words: NDArray[np.uint64]
    centres: Codes  # of the panels' balls, if the lists are sorted by cell first; else empty
    radii: NDArray[np.uint16]


def ahead_bytes(coder: Coder) -> int:
    """The bytes per list in `Scan.ahead`.

    Short lists put two items in a byte, since a single query is limited by reading memory.
    """
    short = all(len(ranking.items) <= 16 for ranking in coder.rankings)
    return 0 if coder.sets else -(-coder.items // 2) if short else coder.items


def build_scan(coder: Coder, places: Places, tree: Tree, tied: bool) -> Scan:
    nodes = np.argsort(tree.codes[:, 0].byteswap(), kind="stable").astype(np.int32)
    if (cells := cells_of(tree.codes)) is not None:
        nodes = nodes[np.argsort(cells[nodes], kind="stable")]
    rows, nodes = tree.rows[nodes], padded(nodes)
    words = tree.codes[nodes, 0].reshape(-1, LANES)
    agreed = ~np.bitwise_or.reduce(words, axis=1) | np.bitwise_and.reduce(words, axis=1)
    first_words, ahead = words[:, 0].copy(), coder.ahead(places)
    if ahead_bytes(coder) < ahead.shape[1]:
        ahead[:, :-1:2] |= ahead[:, 1::2] << 4
        ahead = ahead[:, ::2].copy()
    ahead = panels_of(ahead, padded(rows), 8 * ahead.shape[1]).reshape(len(words), -1)
    del words
    panels = panels_of(tree.codes, nodes, coder.bits(tied))
    balls = Balls.around(panels[:0] if cells is None else panels, tree.codes.shape[1])
    return Scan(rows, panels, ahead, agreed, first_words, *balls)


def search_scan(scan: Scan, search: Search, ahead: Places) -> None:
    """Search by scan. It counts a call per list compared, and a step per vector operation."""
    if ahead.shape[1] == 2 * (scan.ahead.shape[1] // LANES) - 1 > 1:  # half of a byte is spare
        ahead = np.hstack([ahead, np.zeros((len(ahead), 1), np.uint8)])
    fitting = _STRIPE_BYTES // (scan.ahead[0].size or scan.panels[0].size)
    if len(scan.radii) or search.codes.shape[1] == 1:  # few of a stripe's panels will be read
        fitting *= 4
    stripe = np.empty(max(fitting // 4, 1) * 4, np.int64)
    as_bytes = search.codes.view(np.uint8), search.masks.view(np.uint8)
    _scan(scan, search, *as_bytes, ahead, stripe, np.empty(LANES, np.uint16))


@hot
def _scan(
    scan: Scan,
    search: Search,
    codes: Bytes,
    masks: Bytes,
    ahead: Places,
    stripe: NDArray[np.int64],
    bits: NDArray[np.uint16],
) -> None:
    for begin in range(0, len(scan.panels), len(stripe)):
        for q in range(len(codes)):
            code, mask, most = codes[q], masks[q], most_bits(search, q)
            if most < 0:
                continue
            panels = stripe[: _by_agreed_bits(scan, search, q, most, begin, stripe)]
            if len(scan.radii):
                panels = panels[: _by_balls(scan, search, q, most, panels)]
            for panel in panels[: _by_footrule(scan, search, q, most, ahead[q], panels, bits)]:
                rows = scan.rows[panel * LANES : (panel + 1) * LANES]
                near, read = _within(scan.panels, panel, code, mask, most, bits)
                search.counts[CALLS] += len(rows)
                search.counts[STEPS] += _POPCOUNT_STEPS * read
                while lowest(near) < len(rows):
                    offer(search, q, rows[lowest(near)], bits[lowest(near)])
                    near = without_lowest(near)
                if search.k:
                    most = most_bits(search, q)


@inline
def _by_agreed_bits(
    scan: Scan, search: Search, q: int, most: int, begin: int, out: NDArray[np.int64]
) -> int:
    """List the panels of a stripe that their agreed bits alone do not put out of range."""
    word, mask, count = search.codes[q, 0], search.masks[q, 0], 0
    agreed, theirs = scan.agreed[begin : begin + len(out)], scan.first_words[begin:]
    for k in range(len(agreed)):
        out[count] = begin + k
        count += popcount((word ^ theirs[k]) & agreed[k] & mask) <= most
    return count


@inline
def _by_balls(scan: Scan, search: Search, q: int, most: int, panels: NDArray[np.int64]) -> Any:
    """Keep the panels whose ball comes within range, and give their number."""
    code, mask, kept = search.codes[q], search.masks[q], np.uint64(0)
    for k in range(len(panels)):
        panel, apart = np.uint64(panels[k]), 0
        for word in range(len(code)):
            apart += popcount((scan.centres[panel, word] ^ code[word]) & mask[word])
        panels[kept] = panel
        kept += np.uint64(apart <= most + np.int64(scan.radii[panel]))
    search.counts[STEPS] += len(panels) * len(code)
    return np.int64(kept)


@inline
def _by_footrule(
    scan: Scan,
    search: Search,
    q: int,
    most: int,
    ahead: Bytes,
    panels: NDArray[np.int64],
    like: NDArray[np.uint16],
) -> int:
    """Keep the panels that Spearman's footrule leaves in range, and give their number.

    An item that stands m places later has been passed by m items at least. Where a tie is half a
    swap, the same goes for one that stands earlier.
    """
    limit = splat(like, min(most + search.ties[q], FARTHEST))
    packed, first = scan.ahead.shape[1] < len(ahead) * LANES, q == 0
    # With these two as constants, the inner loop of the usual cases has no branch.
    if search.unit == 1:
        kept, tried = _near_panels(scan.ahead, panels, ahead, limit, first, packed, True)
    elif packed:
        kept, tried = _near_panels(scan.ahead, panels, ahead, limit, first, True, False)
    else:
        kept, tried = _near_panels(scan.ahead, panels, ahead, limit, first, False, False)
    search.counts[STEPS] += tried * len(ahead)
    return kept


@inline
def _near_panels(
    ahead: Bytes,
    panels: NDArray[np.int64],
    own: Bytes,
    limit: Any,
    fetch: bool,
    packed: bool,
    both_ways: bool,
) -> tuple[int, int]:
    """Move the near panels to the front. Gives their number, and that of the panels tried.

    Four go together, since spreading the query's item over a vector costs as much as using it.
    """
    kept = tried = 0
    for k in range(0, len(panels), 4):
        left, near = min(4, len(panels) - k), 0b1111
        at = np.uint64(k), np.uint64(k + min(1, left - 1)), np.uint64(k + min(2, left - 1))
        four = panels[at[0]], panels[at[1]], panels[at[2]], panels[np.uint64(k + left - 1)]
        if fetch:  # later queries find the stripe in cache
            for soon in panels[k + 4 : k + 8]:
                prefetch_row(ahead, soon)
        if kept <= 2 + k // 2:  # a bound that drops few is not worth its time
            near, tried = _near(ahead, four, own, limit, packed, both_ways), tried + left
        for place in range(left if near else 0):
            panels[kept] = four[place]
            kept += near >> place & 1
    return kept, tried


@inline
def _near(
    ahead: Bytes, four: tuple[int, ...], own: Bytes, limit: Any, packed: bool, both_ways: bool
) -> int:
    """A bit for each of four panels that has a list whose footrule is within the `limit`."""
    size, width, zero = ahead.shape[1], ahead.shape[1] // LANES, splat(limit, 0)
    totals = zero, zero, zero, zero
    step = max(_MOVES_A_SUM // len(own) >> both_ways, 1)
    for start in range(0, width, step):
        # The sums are kept negated: subtraction does not saturate, which makes it the faster.
        a = b = c = d = none = splat(own, 0)
        for byte in range(start, min(start + step, width)):
            at, item = byte * LANES, np.uint64(byte << packed)
            items = own[item], own[item + np.uint64(packed)]
            a = a - _moved_in(load(ahead, four[0] * size + at), items, packed, both_ways)
            b = b - _moved_in(load(ahead, four[1] * size + at), items, packed, both_ways)
            c = c - _moved_in(load(ahead, four[2] * size + at), items, packed, both_ways)
            d = d - _moved_in(load(ahead, four[3] * size + at), items, packed, both_ways)
        a, b, c, d = none - a, none - b, none - c, none - d
        if not at_most(widened(minimum(minimum(a, b), minimum(c, d))), limit):
            return 0
        one, two, three, last = totals
        totals = one + widened(a), two + widened(b), three + widened(c), last + widened(d)
    near = 0
    for place in range(4):
        near |= (at_most(totals[place], limit) != 0) << place
    return near


@inline
def _moved_in(theirs: Any, items: tuple[int, int], packed: bool, both_ways: bool) -> Any:
    """How far the item of a byte has moved in each list, or the two items if they are `packed`."""
    if not packed:
        return _moved(theirs, items[0], both_ways)
    low = _moved(theirs & splat(theirs, 15), items[0], both_ways)
    return low + _moved(high_half(theirs), items[1], both_ways)


@inline
def _moved(theirs: Any, own: int, both_ways: bool) -> Any:
    later = excess(theirs, splat(theirs, own))
    return later + excess(splat(theirs, own), theirs) if both_ways else later


@inline
def _within(
    panels: Bytes, panel: int, code: Bytes, mask: Bytes, most: int, bits: NDArray[np.uint16]
) -> tuple[np.uint64, int]:
    """A mask of the lanes that differ in at most `most` bits, and the number of bytes read.

    If any lane does, each lane's count is stored in `bits`.
    """
    count, width = splat(bits, 0), panels.shape[1]
    limit = splat(bits, most)
    for start in range(0, width, STRETCH):
        count = count + differing_in_panel(panels, panel, code, mask, start)
        if not at_most(count, limit):
            return np.uint64(0), min(start + STRETCH, width)
    store(bits, 0, count)
    return at_most(count, limit), width


# If the lists form clusters, they are sorted by their nearest pivot. A panel's lists then lie in a
# small ball, and the triangle inequality can rule out the whole panel.


class Balls(NamedTuple):
    """For each panel, a code and the most bits in which its lists differ from that."""

    centres: Codes
    radii: NDArray[np.uint16]

    @classmethod
    def around(cls, panels: NDArray[np.uint8], words: int) -> "Balls":
        """Each bit of a centre is that of the majority."""
        centres, radii = np.zeros((len(panels), words), np.uint64), np.empty(len(panels), np.uint16)
        for start in range(0, len(panels), _PANELS_AT_A_TIME):
            part = slice(start, start + _PANELS_AT_A_TIME)
            lanes, centre = panels[part], centres[part].view(np.uint8)[:, : panels.shape[1]]
            for bit in range(8):
                set_in = np.bitwise_count(np.packbits(lanes & 1 << bit).view(np.uint64))
                centre |= (set_in.reshape(centre.shape) > 32).view(np.uint8) << bit
            apart = np.bitwise_count(lanes ^ centre[..., None]).sum(axis=1, dtype=np.uint16)
            radii[part] = apart.max(axis=1)
        return cls(centres, radii)


def cells_of(codes: Codes) -> NDArray[np.uint16] | None:
    """The nearest of some pivots to each code; None if the codes are spread too evenly to gain."""
    count = min(len(codes) // _LISTS_A_PIVOT, _MOST_PIVOTS)
    if count < _FEWEST_PIVOTS or codes.shape[1] == 1:  # the agreed bits then cover the whole code
        return None
    drawn = codes[np.random.default_rng(0).choice(len(codes), count + _PROBES, replace=False)]
    apart = np.bitwise_count(drawn[count:, None] ^ drawn[:count]).sum(axis=2)
    if np.median(apart.min(axis=1)) >= _TIGHT * np.median(apart):
        return None
    cells = np.empty(len(codes), np.uint16)
    _nearest(codes, drawn[:count].T.copy(), np.empty(count, np.uint32), cells)
    return cells


@hot
def _nearest(
    codes: Codes, pivots: Codes, keys: NDArray[np.uint32], cells: NDArray[np.uint16]
) -> None:
    """Each code's nearest pivot. `pivots` is [word, pivot]; a key is distance << 16 | pivot."""
    for row in range(len(codes)):
        for k in range(len(keys)):
            keys[k] = k
        for word in range(len(pivots)):
            own, theirs = codes[row, word], pivots[word]
            for k in range(len(keys)):
                keys[k] += np.uint32(popcount(own ^ theirs[k]) << 16)
        least = keys[0]
        for k in range(len(keys)):
            least = min(least, keys[k])
        cells[row] = least & 0xFFFF
