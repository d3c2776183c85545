"""Finds the columns of a table with a row for each choice, such as `student, project, rank`."""

from typing import NamedTuple

import numpy as np

from tigermatch.data.people import Column
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.drafting.headers import asks_for, mentions
from tigermatch.io.markets.identities import titled
from tigermatch.io.markets.list_grids import are_rankings, ranks_among
from tigermatch.io.markets.list_tables import choice_titles
from tigermatch.io.markets.options import TableOptions
from tigermatch.io.markets.rosters import SIDE
from tigermatch.io.markets.scored_pairs import directed_ends
from tigermatch.io.tables.table import Table
from tigermatch.io.tables.unread import is_limit, is_plain_fact
from tigermatch.text.cells import grid_of

_SAMPLE = 200  # people
_SEVERAL = 1.5  # rows a person, which is more than resubmissions explain
_PERSONAL = ("header_name", "header_email", "header_id")


class LongColumns(NamedTuple):
    owners: Column
    candidates: Column
    ranks: Column  # or scores, if the option `cells` says so


def long_columns(
    table: Table, owners: Column | None, candidates: Column | None, options: TableOptions
) -> LongColumns | None:
    """None for any other layout. `owners` and `candidates` are those with a usual header."""
    numbers = [c for c in table.in_use() if c is not owners and _holds_ranks(c)]
    if len(numbers) != 1:
        return None
    (ranks,), side = numbers, titled(table, options.side, *SIDE)
    rest = [c for c in table.in_use() if c.name and c is not ranks and c is not side]
    rest = [c for c in rest if any(c.cells) and not is_limit(c) and not is_plain_fact(c)]
    if not rest[1:] or not all(map(_may_hold_one_choice, choice_titles(rest))):
        return None
    owner = titled(table, options.id) or next(iter(directed_ends(rest)), None)
    owner = owner or (owners if owners and _comes_first(owners, rest) else rest[0])
    others = [c for c in rest if c is not owner]
    if not {c.name for c in others}.isdisjoint(owner.cells):
        return None  # a grid
    worded = mentions("rank_title", ranks.name)
    others = [c for c in others if c is candidates] or _chosen(owner, others) or others * worded
    if not others:
        return None
    counted, rows_each = _count_from_one(owner, ranks), len(owner.codes) / len(owner.cells)
    fitting = rows_each >= _SEVERAL or (counted and (rows_each > 1 or len(ranks.cells) == 1))
    if not (fitting or worded or mentions("member_title", others[0].name)):
        return None  # one choice each, among things that go by numbers
    if others[1:]:
        raise InputError(
            f"{table.source}: each of {listed(c.name for c in others)} could hold those who are "
            "ranked. Give --ignore for all but one."
        )
    if not counted and not options.cells:
        if not options.id and _count_from_one(others[0], ranks):
            raise InputError(
                f"{table.source}: either {quoted(owner.name)} or {quoted(others[0].name)} could be "
                "those who rank. Name their column with --id."
            )
        if not worded:
            raise InputError(
                f"{table.source}: the numbers under {quoted(ranks.name)} could be ranks, where 1 "
                "is the best, or scores, where the highest is. Give --cells ranks or "
                "--cells scores."
            )
    return LongColumns(owner, others[0], ranks)


def _holds_ranks(column: Column) -> bool:
    if grid_of(column.name)[1] or not asks_for("own_rank_title", column.name):
        return False
    ranks = ranks_among(column, column.codes[:_SAMPLE])
    filled = np.count_nonzero([column.cells[code] for code in column.codes[:_SAMPLE].tolist()])
    return bool(2 * np.count_nonzero(ranks >= 0) > filled)


def _may_hold_one_choice(column: Column) -> bool:
    """`Project choice` may, but `Choice 1` and `Choices` belong to a row for each person."""
    return asks_for("one_choice_title", column.name)


def _comes_first(owners: Column, columns: list[Column]) -> bool:
    """In `student, name, project`, the name only describes the student."""
    return owners is columns[0] or not mentions("member_title", columns[0].name)


def _chosen(owners: Column, columns: list[Column]) -> list[Column]:
    """The columns that may hold whom the `owners` choose, and do not just describe either."""
    if len(owners.cells) < len(owners.codes):
        columns = [c for c in columns if not _follows_from(c, owners)]
    else:
        columns = [c for c in columns if not any(asks_for(word, c.name) for word in _PERSONAL)]
    columns = [c for c in columns if not mentions("hint_free_text", c.name)]
    columns = [c for c in columns if mentions("member_title", c.name)] or columns
    if len(owners.cells) < len(owners.codes):
        columns[1:] = [c for c in columns[1:] if not _follows_from(c, columns[0])]
    return columns


def _follows_from(column: Column, key: Column) -> bool:
    """Whether rows that agree in `key` agree in `column`."""
    cell = np.zeros(len(key.cells), column.codes.dtype)
    cell[key.codes] = column.codes
    return bool((cell[key.codes] == column.codes).all())


def _count_from_one(owners: Column, ranks: Column) -> bool:
    """Whether the first few `owners` each give the ranks 1, 2, 3, with few ties."""
    rows = np.flatnonzero(owners.codes < _SAMPLE)[: _SAMPLE**2]
    rank = ranks_among(ranks, ranks.codes[rows])
    owner, rank = owners.codes[rows][rank > 0], rank[rank > 0]
    lists = [np.sort(rank[owner == one]) for one in np.unique(owner)]
    all_tied = sum(len(one) > 1 and one[-1] == 1 for one in lists)
    return are_rankings(lists) and 2 * all_tied <= len(lists)
