"""A user's own table of pairs and their scores."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import Faults, InputError, quoted
from tigermatch.intake import limits
from tigermatch.intake.listings import Listings, in_order
from tigermatch.intake.names import Names
from tigermatch.intake.numbers import numbers_in
from tigermatch.intake.pair_columns import directed_ends
from tigermatch.intake.pieces import plain_numbers
from tigermatch.intake.rankings.ordinals import is_unranked
from tigermatch.intake.row_faults import MOST_WRONG, Origins, add_each, people_in
from tigermatch.intake.words import has_word
from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_LARGEST = 1e15
_SAMPLE = 2000  # distinct cells


class ScoredPairs(NamedTuple):
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    score: NDArray[np.float64]
    origins: Origins


def from_scores(
    names: Names, first: Column, second: Column, column: Column, faults: Faults
) -> Listings:
    """From a row for each pair or, under headers such as `from` and `to`, for each direction."""
    a, b = people_in(first, names, faults), people_in(second, names, faults)
    (score,) = scores_in([column], faults)
    if (blank := int(np.isnan(score).sum())) and not faults.lines:
        note(f"{column.source}: {blank:,} pairs have no score, and are ignored.")
    usable = ~np.isnan(score) & (a >= 0) & (b >= 0)

    def alone(row: int) -> InputError:
        return second.error(
            row,
            f"{quoted(names.ids[a[row]])} is paired with themselves. If the two columns are two "
            "sides that use the same names, give --numbering separate. If not, remove the row.",
        )

    add_each(faults, np.flatnonzero(usable & (a == b)), alone)
    rows = np.flatnonzero(usable & (a != b))
    pairs = ScoredPairs(a[rows], b[rows], score[rows], Origins([column], [rows]))
    directed = bool(directed_ends([first, second]))
    if directed and not has_both_directions(pairs):
        if not has_word("edge_start", first.name) and not faults.lines:
            raise InputError(
                f"{column.source}: {quoted(first.name)} and {quoted(second.name)} give each score "
                "a direction, and no pair has both directions. If one row stands for a pair, head "
                "the columns `a` and `b`."
            )
        directed = False
    return listed_by_score(names, pairs, directed, faults)


def has_both_directions(pairs: ScoredPairs) -> bool:
    codes, forth = pair_codes(pairs.a, pairs.b), pairs.a < pairs.b
    return bool(pd.Index(codes[forth]).isin(codes[~forth]).any())


def listed_by_score(names: Names, pairs: ScoredPairs, directed: bool, faults: Faults) -> Listings:
    """Everyone lists the people with whom they have a score, highest first."""
    owner, other, score, origins = pairs
    source = origins.columns[0].source
    codes = owner.astype(np.int64) << 32 | other if directed else pair_codes(owner, other)
    _, firsts, pair = np.unique(codes, return_index=True, return_inverse=True)

    def differs(listing: int) -> InputError:
        column, row = origins.cell(int(firsts[pair[listing]]))
        both_ways = " If each gives their own, head the columns `from` and `to`." * (not directed)
        fault = f"this pair has another score in row {column.row_numbers[row]}."
        return origins.error(listing, f"{fault} Give each pair one score.{both_ways}")

    add_each(faults, np.flatnonzero(score != score[firsts[pair]]), differs)
    owner, other, score = owner[firsts], other[firsts], score[firsts]
    if not directed:
        owner, other, score = np.append(owner, other), np.append(other, owner), np.tile(score, 2)
    elif not faults.lines:
        note(f"{source}: a pair needs a score in both directions, and weighs their mean.")
    start, order = in_order(len(names.ids), owner, -score)
    limits.LIST.check(int(np.diff(start).max(initial=0)), source)
    score = score[order]
    steps = np.cumsum(np.diff(score, prepend=0) != 0)
    rank = steps - steps[start[owner[order]]] + 1
    return Listings(names, start, other[order], rank.astype(np.float32), score, directed)


def least_cost_error(column: Column) -> InputError:
    return InputError(
        f"{column.source}: the column {quoted(column.name)} looks like a distance or a cost, of "
        "which less is better, and `solve` only seeks the highest total. Subtract each value from "
        "a number above them all, and give the results as scores (`a, b, score`)."
    )


def scores_in(columns: Sequence[Column], faults: Faults) -> list[NDArray[np.float64]]:
    """The score in each row of each column, or NaN. All the cells show how to read a `1,250`."""
    column = columns[0] if len(columns) == 1 else _stacked(columns)
    mend = f"Write all of them as plain numbers up to {_LARGEST:g}, with no comma, such as 1250.5."
    try:
        scores = numbers_in(column, lenient=True, scores=True)
    except InputError as ambiguous:
        faults.add(ambiguous)
        raise InputError(f"{column.source}: some scores are not clear. {mend}") from None
    odd = np.flatnonzero(~(np.abs(scores) <= _LARGEST)).tolist()
    wrong = list(islice((k for k in odd if not is_unranked(column.cells[k])), MOST_WRONG))
    wrong += _pasted(column, scores)
    with faults.collecting():
        column.refuse({k: f"{quoted(column.cells[k])} is not a clear score. {mend}" for k in wrong})
    scores[odd] = np.nan
    return np.split(scores.take(column.codes), len(columns))


def _pasted(column: Column, scores: NDArray[np.float64]) -> list[int]:
    """Beside `2,5`, a `1.250` may be from another program, unless a `1.250,5` shows its meaning."""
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
