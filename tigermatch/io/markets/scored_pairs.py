"""A user's own table of pairs and their scores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, ScoredListings
from tigermatch.data.people import Column
from tigermatch.data.texts import as_arrow
from tigermatch.errors import Faults, InputError, add_each, quoted
from tigermatch.io.markets.listings import MOST_WRONG, Origins, people_in
from tigermatch.io.markets.sides import side_of
from tigermatch.io.pairs import ends_in, has_usual_header
from tigermatch.io.tables.coded import blanks
from tigermatch.io.tables.table import Table
from tigermatch.io.tables.typed import NumberTexts
from tigermatch.io.tables.unread import INFINITY, is_limit, is_plain_fact
from tigermatch.kernels.indices import pair_codes, positions
from tigermatch.kernels.jit import hot
from tigermatch.runtime.progress import note
from tigermatch.text.bulk import plain_numbers
from tigermatch.text.cells import whole_number
from tigermatch.text.numbers import numbers_in
from tigermatch.text.ordinals import is_unranked
from tigermatch.text.words import bare, has_word

LARGEST_SCORE = 1e15
_BITS_A_ROW = 256
_SAMPLE = 2000  # distinct cells
_COUNTER = re.compile(r"(?<![^\W\d_])[abuv](?![^\W\d_])|\d+")  # as in `person a` and `node2`
_SAMPLED_NAMES = 200
_MOST_WORDS = 2  # in a longer header, `to` and `from` are only grammar


class ScoredPairs(NamedTuple):
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    score: NDArray[np.float64]
    origins: Origins


def from_scores(
    names: Names, first: Column, second: Column, column: Column, minimize: bool, faults: Faults
) -> Listings:
    """From a row for each pair or, under headers such as `from` and `to`, for each direction."""
    a, b = people_in(first, names, faults), people_in(second, names, faults)
    (score,) = scores_in([column], minimize, faults)
    missing = np.isnan(score)
    if (blank := np.count_nonzero(missing)) and not faults.lines:
        note(f"{column.source}: {blank:,} pairs have no score, and are ignored.")
    usable, same = ~missing & (a >= 0) & (b >= 0), a == b

    def alone(row: int) -> InputError:
        return second.error(
            row,
            f"{quoted(names.ids[a[row]])} is paired with themselves. If the two columns are two "
            "sides that use the same names, give --numbering separate. If not, remove the row.",
        )

    add_each(faults, np.flatnonzero(usable & same), alone)
    rows: Any = range(len(a))
    if not (usable := usable & ~same).all():
        rows = np.flatnonzero(usable)
        a, b, score = a[rows], b[rows], score[rows]
    pairs = ScoredPairs(a, b, score, Origins([column], [rows]))
    directed = bool(directed_ends([first, second]))
    if directed and not has_both_directions(pairs.a, pairs.b):
        if not (minimize or has_word("edge_start", first.name) or faults.lines):
            raise InputError(
                f"{column.source}: {quoted(first.name)} and {quoted(second.name)} give each score "
                "a direction, and no pair has both directions. If one row stands for a pair, head "
                "the columns `a` and `b`."
            )
        directed = False
    return listed_by_score(names, pairs, directed, minimize, faults)


def has_both_directions(a: NDArray[np.int32], b: NDArray[np.int32]) -> bool:
    """Whether some pair stands in both orders."""
    codes, forth = pair_codes(a, b), a < b
    return bool(pd.Index(codes[forth]).isin(codes[~forth]).any())


def no_pair(minimize: bool) -> float:
    """The score that rules a pair out."""
    return np.inf if minimize else -np.inf


def scored_listings(
    names: Names,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    score: NDArray[np.float64],
    directed: bool,
    minimize: bool,
) -> ScoredListings:
    """From distinct pairs or directions. A distance that is given one way holds both ways."""
    if directed and minimize:
        lone = ~pd.Index(pair_codes(a, b)).duplicated(keep=False)
        a, b, score = np.append(a, b[lone]), np.append(b, a[lone]), np.append(score, score[lone])
    if not (possible := score != no_pair(minimize)).all():
        a, b, score = a[possible], b[possible], score[possible]
    return ScoredListings(names, a, b, score, directed)


def note_directions(source: str, minimize: bool) -> None:
    if minimize:
        note(f"{source}: a distance given one way holds both ways. Of two, the mean counts.")
    else:
        note(f"{source}: a pair needs a score in both directions, and weighs their mean.")


def listed_by_score(
    names: Names, pairs: ScoredPairs, directed: bool, minimize: bool, faults: Faults
) -> Listings:
    """Everyone lists those with whom they have a score, highest first. Repeats must agree."""
    owner, other, score, origins = pairs
    source = origins.columns[0].source
    if directed and not faults.lines:
        note_directions(source, minimize)
    if _surely_distinct(len(names.ids), owner, other, directed):
        return scored_listings(names, owner, other, score, directed, minimize)
    codes = owner.astype(np.int64) << 32 | other if directed else pair_codes(owner, other)
    _, firsts, pair = np.unique(codes, return_index=True, return_inverse=True)

    def differs(listing: int) -> InputError:
        column, row = origins.cell(int(firsts[pair[listing]]))
        both_ways = " If each gives their own, head the columns `from` and `to`." * (not directed)
        fault = f"this pair has another score in row {column.row_numbers[row]}."
        return origins.error(listing, f"{fault} Give each pair one score.{both_ways}")

    add_each(faults, np.flatnonzero(score != score[firsts[pair]]), differs)
    return scored_listings(names, owner[firsts], other[firsts], score[firsts], directed, minimize)


def _surely_distinct(
    people: int, a: NDArray[np.int32], b: NDArray[np.int32], directed: bool
) -> bool:
    """A quick test for a dense table, with a bit for every possible pair."""
    if people**2 > _BITS_A_ROW * len(a):
        return False
    seen = np.zeros((people, people // 8 + 1), np.uint8)
    return _all_new(positions(a), positions(b), directed, seen)


@hot
def _all_new(
    a: NDArray[np.int32], b: NDArray[np.int32], directed: bool, seen: NDArray[np.uint8]
) -> bool:
    for k in range(len(a)):
        one, other = (a[k], b[k]) if directed else (min(a[k], b[k]), max(a[k], b[k]))
        if seen[one, other >> 3] >> (other & 7) & 1:
            return False
        seen[one, other >> 3] |= 1 << (other & 7)
    return True


def scores_in(
    columns: Sequence[Column], minimize: bool, faults: Faults
) -> list[NDArray[np.float64]]:
    """The score in each row of each column, NaN or `no_pair`.

    All the cells together show how to read a `1,250`.
    """
    column = columns[0] if len(columns) == 1 else _stacked(columns)
    mend = (
        f"Write all of them as plain numbers up to {LARGEST_SCORE:g}, with no comma, such as "
        "1250.5."
    )
    try:
        if isinstance(column.cells, NumberTexts):  # a cell for each row
            cells = column.cells.numbers
            scores = cells.to_numpy(zero_copy_only=False)
        else:
            cells, scores = as_arrow(column.cells), numbers_in(column, lenient=True, scores=True)
    except InputError as ambiguous:
        faults.add(ambiguous)
        raise InputError(f"{column.source}: some scores are not clear. {mend}") from None
    odd = np.flatnonzero(~(np.abs(scores) <= LARGEST_SCORE))
    ruled_out = _are_no_pair(cells.take(odd), minimize)
    typed = odd[~blanks(cells.take(odd)) & ~ruled_out].tolist()
    wrong = list(islice((k for k in typed if not is_unranked(column.cells[k])), MOST_WRONG))
    by_row = isinstance(column.cells, NumberTexts)
    wrong += [] if by_row else _doubtful_thousands(column, scores)
    with faults.collecting():
        column.refuse({k: f"{quoted(column.cells[k])} is not a clear score. {mend}" for k in wrong})
    if len(odd):
        scores = scores.copy()
        scores[odd] = np.where(ruled_out, no_pair(minimize), np.nan)
    return np.split(scores if by_row else scores.take(column.codes), len(columns))


def _are_no_pair(cells: pa.Array, minimize: bool) -> NDArray[np.bool_]:
    sign = r"\+?" if minimize else "[-−]"
    texts = cells.cast(pa.large_string()).fill_null("")
    return np.asarray(pc.match_substring_regex(texts, f"^{sign}{INFINITY}$"), bool)


def _doubtful_thousands(column: Column, scores: NDArray[np.float64]) -> list[int]:
    """The cells such as `1.250` that were read as thousands only because others are like `2,5`.

    They may be decimals pasted from another program, unless a `1.250,5` shows what the dot means.
    """
    if not any("," in cell for cell in column.cells[:_SAMPLE]):
        return []
    dotted = np.flatnonzero(np.abs(plain_numbers(column.cells)) < np.abs(scores))
    grouped = len(dotted) and any("." in cell and "," in cell for cell in column.cells)
    return [] if grouped else list(dotted[:MOST_WRONG])


def _stacked(columns: Sequence[Column]) -> Column:
    """The columns of a grid, one under another."""
    starts = np.cumsum([0, *(len(column.cells) for column in columns)])
    return replace(
        columns[0],
        name=f"{columns[0].name} .. {columns[-1].name}",
        cells=[cell for column in columns for cell in column.cells],
        codes=np.concatenate([c.codes + start for c, start in zip(columns, starts, strict=False)]),
        row_numbers=np.tile(columns[0].row_numbers, len(columns)),
    )


# The two columns that name scored pairs: whether they have a direction, or are two sides.


def directed_ends(columns: list[Column]) -> list[Column]:
    """Who gives a score and who is given it, if headers such as `from` and `to` say so."""
    columns = [c for c in columns if len(c.name.split()) <= _MOST_WORDS]
    givers = [c for c in columns if has_word("giver_title", c.name)]
    receivers = [c for c in columns if has_word("receiver_title", c.name)]
    return next(([a, b] for a, b in product(givers, receivers) if a is not b), [])


def other_ends(table: Table, known: Names | None, scores: Column) -> list[Column]:
    """The columns that may name the pairs, where they have no usual header."""
    columns = table.columns.items()
    titled = {k: c for k, c in columns if c.name and not is_limit(c) and not is_plain_fact(c)}
    ends = ends_in(replace(table, columns=titled), known, scores)
    return ends if len(ends) == 2 else ends_in(table, known, scores)


def are_alike(a: Column, b: Column) -> bool:
    """Whether the headers name one kind of people, as `person 1` and `person 2` do."""
    stems = {_COUNTER.sub("", bare(column.name)) for column in (a, b)}
    return len(stems) == 1 or has_usual_header([a, b]) or bool(directed_ends([a, b]))


def check_shared_names(a: Column, b: Column) -> None:
    """Under headers that differ, a name in both is one person, but a number may be two."""
    if not (shared := (set(a.cells[:_SAMPLED_NAMES]) - {""}).intersection(b.cells)):
        return
    numbers = {name for name in shared if whole_number(name) is not None}
    first = min(numbers or shared, key=lambda name: (len(name), name))
    found = f"{a.source}: {quoted(first)} stands under both {quoted(a.name)} and {quoted(b.name)}"
    if numbers:
        one, two = (quoted(f"{side_of(column)} {first}") for column in (a, b))
        raise InputError(
            f"{found}. If each side has its own numbers, the two need different names: give "
            f"--numbering separate, which calls them {one} and {two}. If that is one person, give "
            "--numbering shared."
        )
    note(f"{found}, and is read as one person. If they are two, give --numbering separate.")


def named_by_header(column: Column) -> Column:
    """Each id with its header before it: the 1 under `student` becomes `student 1`."""
    side = side_of(column)
    return replace(column, cells=[cell and f"{side} {cell}" for cell in column.cells])


def named_by_side(ids: Column, sides: Column) -> Column:
    """Each id of a table of people with its side before it, unless it starts with that already."""
    rows = zip(ids.values(str, object).tolist(), sides.values(str, object).tolist(), strict=True)
    cells = [
        name if not name or name.lower().startswith(f"{side.lower()} ") else f"{side} {name}"
        for name, side in rows
    ]
    distinct, codes = np.unique(np.array(cells, object), return_inverse=True)
    return replace(ids, cells=distinct.tolist(), codes=codes)
