"""Reads a ranking from a table with a column per item, a column per place, or a list per cell."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tigermatch.data.people import Column
from tigermatch.data.rank_lists import (
    LEFT_OUT,
    ItemFinder,
    Placed,
    Places,
    Ranking,
    RankingColumns,
    blank_rows,
    placed,
)
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.rankings.cells import place_in, split_column
from tigermatch.io.rankings.layouts import cells_of, label, place_numbers
from tigermatch.io.rankings.misspelt import check_misspelt_items
from tigermatch.io.rankings.orders import note_repeats, resolve
from tigermatch.io.tables.table import Table
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, grid_of, name_key
from tigermatch.text.ordinals import is_unranked

_Read = tuple[ItemFinder, Placed]
_MAY_BE_FILLER = r"^[^;,|>=\d\n]{1,40}$"  # short, and no list


def read_ranking(
    table: Table, where: RankingColumns, items: Sequence[str] = (), quiet: bool = False
) -> tuple[Ranking, Places]:
    """`items` are those of an index that the lists must fit."""
    known = ItemFinder(items or where.items, table.source) if items or where.items else None
    titles = list(where.columns) or _grid(table, str(where.column))
    columns = [table.need(title, purpose="a ranking") for title in titles]
    if skipped := set(map(fold, where.skip or ())):
        columns = [_blanked(c, {x for x in c.cells if fold(x) in skipped}) for c in columns]
    guessing = not known and not quiet
    if len(titles) == 1:
        finder, (places, repeats) = _from_cells(columns[0], known, skipped)
    elif where.column and not where.cells and _are_checkboxes(columns):
        known = known or ItemFinder([label(title) for title in titles], table.source)
        checkboxes = table.need(where.column, purpose="a ranking")
        finder, (places, repeats) = _from_cells(checkboxes, known, skipped)
        places[places != LEFT_OUT], guessing = 0, False
    elif (where.cells or cells_of(titles, columns, known.numbers if known else ())) == "places":
        finder, (places, repeats) = _from_item_columns(titles, columns, known)
        _check_zeros(columns, places, quiet)
        guessing = False
    else:
        finder, (places, repeats) = _from_place_columns(titles, columns, known)
    if not quiet:
        note_repeats(table.source, columns[0].row_numbers[repeats])
    if guessing:
        _check_inferred_items(columns, finder, places)
    if where.chosen:
        checkboxes = table.need(where.chosen, purpose="the setting `chosen`")
        chosen = _from_cells(checkboxes, finder, skipped)[1].places
        places[chosen == LEFT_OUT] = LEFT_OUT
        places[(chosen != LEFT_OUT) & (places == LEFT_OUT)] = LEFT_OUT - 1
    return Ranking(where.name or where.column or "ranking", finder.items), places


def _grid(table: Table, title: str) -> list[str]:
    """The columns of a grid with this question, or else the title itself."""
    rows = [name for name in table.names if name_key(grid_of(name)[0]) == name_key(title)]
    return rows or [title]


def _are_checkboxes(columns: list[Column]) -> bool:
    marks = [set(map(fold, column.cells)) - {"", "0", "false", "no"} for column in columns]
    every = set().union(*marks)
    return max(map(len, marks)) == 1 and (
        len(every) == 1
        or all(m <= {fold(label(c.name))} for m, c in zip(marks, columns, strict=True))
    )


def _from_cells(column: Column, known: ItemFinder | None, skipped: Collection[str]) -> _Read:
    parts = split_column(_without_fillers(column, known), known)
    if skipped:
        parts = [
            p._replace(names=["" if fold(n) in skipped else n for n in p.names]) for p in parts
        ]
    finder = known or ItemFinder.among({n for part in parts for n in part.names}, column.source)
    places, repeats = resolve(parts, finder, column.refuse)
    return finder, Placed(places.take(column.codes, axis=0), repeats.take(column.codes))


def _from_item_columns(titles: list[str], columns: list[Column], known: ItemFinder | None) -> _Read:
    source = columns[0].source
    own = ItemFinder([label(title) for title in titles], source)
    finder = known or own
    places = np.full((len(columns[0].codes), len(finder.items)), LEFT_OUT, np.uint8)
    with Faults() as faults:
        for item, column in zip(own.items, columns, strict=True):
            try:
                number = finder(item)
            except ValueError as fault:
                faults.add(InputError(f"{source}: the column {quoted(item)} {fault}"))
                continue
            with faults.collecting():
                places[:, number] = column.values(partial(_place, most=len(finder.items)), np.uint8)
    return finder, Placed(places, np.zeros(len(places), bool))


def _check_zeros(columns: list[Column], places: Places, quiet: bool) -> None:
    """Accept places that count from 0, but refuse a 0 that seems to mean "not ranked"."""
    if places.all():
        return
    zeros, listing = (places == 0).sum(axis=1), ~blank_rows(places)
    mend = 'If it means unranked, leave it blank, or give the [[ranking]] `skip = ["0"]`.'
    if not zeros[listing].all() or zeros[listing].mean() > 1.2:
        with Faults() as faults:
            for column in columns:
                codes = [k for k, cell in enumerate(column.cells) if place_in(cell) == 0]
                with faults.collecting():
                    column.refuse(dict.fromkeys(codes, f"'0' is not a place. {mend}"))
    if not quiet:
        note(f"{columns[0].source}: every list has a 0, which is read as its first place. {mend}")


def _place(cell: str, most: int) -> int:
    if is_unranked(cell):
        return LEFT_OUT
    if (place := place_in(cell)) is None or not 0 <= place <= most:
        raise ValueError(
            f"is not a place. Give a number from 1 to {most}, leave it blank, or list it under "
            "`skip` in the config's [[ranking]]."
        )
    return place


def _from_place_columns(
    titles: list[str], columns: list[Column], known: ItemFinder | None
) -> _Read:
    if numbers := place_numbers([label(title) for title in titles]):
        columns = [columns[k] for k in np.argsort(numbers, kind="stable")]
    columns = [_without_fillers(column, known) for column in columns]
    finder = known or ItemFinder.among({c for col in columns for c in col.cells}, columns[0].source)
    orders = np.empty((len(columns[0].codes), len(columns)), np.int16)
    with Faults() as faults:
        for position, column in enumerate(columns):
            with faults.collecting():
                orders[:, position] = column.values(finder, np.int16)
    return finder, placed(orders, len(finder.items))


def _without_fillers(column: Column, known: ItemFinder | None) -> Column:
    """Blank the cells such as `NA`, unless they are known items."""
    return _blanked(
        column, {cell for cell in _fillers(column) if not known or fold(cell) not in known.numbers}
    )


def _blanked(column: Column, blanks: Collection[str]) -> Column:
    if not blanks:
        return column
    return replace(column, cells=["" if cell in blanks else cell for cell in column.cells])


def _fillers(column: Column) -> set[str]:
    cells = pa.array(column.cells, pa.large_string())
    short = cells.filter(pc.match_substring_regex(cells, _MAY_BE_FILLER))
    return set(filter(is_unranked, short.to_pylist()))


def _check_inferred_items(columns: list[Column], finder: ItemFinder, places: Places) -> None:
    """If the items were not given: note the cells read as blanks, and look for misspellings."""
    source, rows = columns[0].source, columns[0].row_numbers
    if fillers := sorted(set().union(*map(_fillers, columns))):
        note(
            f"{source}: a cell with only {listed(fillers)} is read as a blank. If that is an "
            "item, name the `items` under [[ranking]]."
        )
    check_misspelt_items(finder.items, places, lambda row: f"{source}, row {rows[row]}")
