"""A grid with a row and a column for each person, whose cells are ranks or scores."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import NUMBERED_ALIKE, Listings
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.markets.list_tables import choice_titles, from_parts, rank_in, ranks_in
from tigermatch.io.markets.listings import Origins
from tigermatch.io.markets.options import TableOptions
from tigermatch.io.markets.scored_pairs import (
    ScoredPairs,
    has_both_directions,
    listed_by_score,
    scores_in,
)
from tigermatch.io.rankings.cells import place_in
from tigermatch.io.tables.unread import holds_numbers, is_limit, is_plain_fact
from tigermatch.runtime.progress import note
from tigermatch.text.cells import grid_of, whole_number
from tigermatch.text.ordinals import is_unranked, speaks_of_places
from tigermatch.text.words import bare, has_word, pattern

_SAMPLE_ROWS = 200
_MOSTLY = 0.8


def grid_columns(
    columns: list[Column], names: Names, owner: NDArray[np.int32], options: TableOptions
) -> list[Column]:
    """The columns of the grid, including those headed by an unknown name.

    The result is empty if the table holds lists of choices instead.
    """
    headed = [c for c in columns if _headed_by(c, names) >= 0]
    grid = [c for c in columns if _headed_by(c, names) >= 0 or _could_be_a_person(c)]
    if options.cells or any(whole_number(column.name) is None for column in headed):
        return grid
    if len(headed) > 2 and all(_own_cell_is_blank(c, names, owner) for c in headed):
        return grid  # numbered people, who leave their own column blank
    named = any((names.places(c.cells[:_SAMPLE_ROWS]) >= 0).any() for c in columns)
    plain = [c for c in grid if not grid_of(c.name)[1]]
    # Under plain headers that name nobody, numbers beside `choice 1` are marks or the like.
    titled = choice_titles(columns if len(plain) == len(grid) else plain)
    return [] if headed or named or titled else grid


def from_grid(
    names: Names,
    owner: NDArray[np.int32],
    columns: list[Column],
    options: TableOptions,
    faults: Faults,
) -> tuple[Listings, bool | None]:
    """The lists and, if they are from scores, whether less is better."""
    source, held = columns[0].source, options.cells or "ranks"
    with Faults() as unknown:  # raise now: the ranks cannot be checked with columns missing
        for title in (quoted(column.name) for column in headed_by_nobody(columns, names)):
            fault = (
                f"the column {title} holds {held}, but its header is an unknown name. Mend it, "
                f"add this person in a row or with --people, or give --ignore {title}."
            )
            unknown.add(InputError(f"{source}: {fault}"))
    people = [_headed_by(column, names) for column in columns]
    question = _question(columns)
    minimize = options.cells != "ranks" and less_is_better(source, question, options)
    if (options.cells or ("scores" if minimize else _cells_of(columns, people, owner))) == "scores":
        if not options.numbering:
            _refuse_two_numberings(columns, people, owner)
        return _from_scores(names, owner, columns, people, minimize, faults), minimize
    parts = []
    for column, person in zip(columns, people, strict=True):
        rank = ranks_in(column, options, faults, own=owner == person)
        rows = np.flatnonzero(rank > 0)
        parts.append((rows, np.full(len(rows), person, np.int32), rank[rows]))
    if not options.cells and not faults.lines:
        note(f"{source}: the cells are read as ranks, 1 the best. For scores, give --cells scores.")
    return from_parts(names, owner, columns, parts, faults), None


def headed_by_nobody(columns: list[Column], names: Names) -> list[Column]:
    return [column for column in columns if _headed_by(column, names) < 0]


def less_is_better(source: str, title: str, options: TableOptions) -> bool:
    """Whether scores under this header are distances or costs."""
    if options.minimize is not None:
        return options.minimize
    if not has_word("cost_title", title) or has_word("rank_title", title):
        return False
    rest = pattern("cost_detail").sub("", pattern("cost_title").sub("", bare(title)))
    if any(map(str.isalpha, rest)):
        raise InputError(
            f"{source}: under {quoted(title)}, either less or more could be better. Give "
            "--minimize or --maximize."
        )
    note(f"{source}: less {quoted(title)} is taken as better. If more is, give --maximize.")
    return True


def chosen_in_grid(columns: list[Column], rows: NDArray[np.intp]) -> list[str]:
    """The names that head the columns, unless these rows are blank."""
    filled = any(c.cells[code] for c in columns for code in np.unique(c.codes[rows]).tolist())
    return [grid_of(column.name)[1] or column.name for column in columns] * filled


def _question(columns: list[Column]) -> str:
    return " ".join(sorted({grid_of(column.name)[0] for column in columns})).strip()


def _headed_by(column: Column, names: Names) -> int:
    """The person in a header such as `Bo`, or `Rank them [Bo]` as a form's grid writes it."""
    row = grid_of(column.name)[1]
    return max(names.find(column.name), names.find(row) if row else -1)


def _could_be_a_person(column: Column) -> bool:
    if not column.name or is_limit(column) or is_plain_fact(column):
        return False
    cells = [cell for cell in column.cells[:_SAMPLE_ROWS] if cell]
    return holds_numbers(column) or (bool(cells) and None not in map(place_in, cells))


def _own_cell_is_blank(column: Column, names: Names, owner: NDArray[np.int32]) -> bool:
    codes = column.codes[owner == _headed_by(column, names)].tolist()
    return bool(codes) and all(column.cells[code] in ("", "0", "-") for code in codes)


def _cells_of(columns: list[Column], people: list[int], owner: NDArray[np.int32]) -> str:
    """Ranks or scores, if the header and the cells leave no doubt."""
    question = _question(columns)
    ranked, scored = has_word("rank_title", question), has_word("score_title", question)
    if (ranked and not scored) or all(map(_holds_ordinals, columns)):
        return "ranks"
    numbers = np.stack([ranks_among(c, c.codes[:_SAMPLE_ROWS]) for c in columns], axis=1)
    numbers[owner[:_SAMPLE_ROWS, None] == np.array(people)] = np.nan
    rows = [np.sort(row[~np.isnan(row) & (row != 0)]) for row in numbers]
    rankings = are_rankings([row for row in rows if len(row)])
    if not ranked and rankings != scored:
        return "ranks" if rankings else "scores"
    raise InputError(
        f"{columns[0].source}: the numbers under {listed((c.name for c in columns), 3)} could be "
        "ranks, where 1 is the best, or scores, where the highest is. Give --cells ranks or "
        "--cells scores."
    )


def _holds_ordinals(column: Column) -> bool:
    """Whether the cells are such as `2nd` and `First choice`, which are never scores."""
    cells = column.cells[:_SAMPLE_ROWS]
    return all(is_unranked(cell) or speaks_of_places(cell) for cell in cells)


def ranks_among(column: Column, codes: NDArray[np.integer]) -> NDArray[np.float64]:
    """These cells' ranks: NaN for a blank or a word, and -1 for a number that is no rank."""

    def read(cell: str) -> float:
        try:
            return rank if (rank := rank_in(cell)) >= 0 else np.nan
        except ValueError:
            return -1 if any(map(str.isdigit, cell)) else np.nan

    distinct, which = np.unique(codes, return_inverse=True)
    return np.array([read(column.cells[code]) for code in distinct.tolist()], float)[which]


def are_rankings(rows: Sequence[NDArray[np.float64]]) -> bool:
    """Whether most sorted rows count 1, 2, 3, and at most half have ties, as ratings would."""
    counting = tied = 0
    for row in rows:
        steps = np.diff(row, prepend=0)
        in_turn = row == np.arange(1, len(row) + 1)
        counting += bool(row[0] == 1 and (in_turn | (steps <= 1)).all())
        tied += bool(1 < np.count_nonzero(steps) < len(row))
    return counting >= _MOSTLY * len(rows) and 2 * tied <= len(rows)


def _refuse_two_numberings(
    columns: list[Column], people: list[int], owner: NDArray[np.int32]
) -> None:
    """Refuse numbered people with a varying diagonal: row 1 may not be the person of column 1."""
    diagonal = {
        column.cells[code]
        for column, person in zip(columns, people, strict=True)
        if (grid_of(column.name)[1] or column.name).isdigit()
        for code in column.codes[owner == person].tolist()
    }
    if len(diagonal - {""}) > 1:
        raise InputError(
            f"{columns[0].source}: its rows and columns have the same numbers, and the diagonal "
            f"holds scores.{NUMBERED_ALIKE} If they are the same people, give --numbering shared."
        )


def _from_scores(
    names: Names,
    owner: NDArray[np.int32],
    columns: list[Column],
    people: list[int],
    minimize: bool,
    faults: Faults,
) -> Listings:
    """Read a grid of scores, less its diagonal. In a triangle or rectangle, a score is mutual."""
    scores = scores_in(columns, minimize, faults)
    rows = [
        np.flatnonzero(~np.isnan(score) & (owner != person) & (owner >= 0))
        for score, person in zip(scores, people, strict=True)
    ]
    pairs = ScoredPairs(
        owner[np.concatenate(rows)],
        np.repeat(np.array(people, np.int32), list(map(len, rows))),
        np.concatenate([score[some] for score, some in zip(scores, rows, strict=True)]),
        Origins(columns, rows),
    )
    return listed_by_score(names, pairs, has_both_directions(pairs.a, pairs.b), minimize, faults)
