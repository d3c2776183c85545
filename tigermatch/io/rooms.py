"""Reads the rooms, tables or teams that groups are to fill."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.data.groupings import Rooms
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.tables.sources import Source, as_source, is_table
from tigermatch.io.tables.table import Table, read_table
from tigermatch.io.tables.unread import note_unread
from tigermatch.matching.rounds.sizes import Size, room_size, rooms_setting, size_text
from tigermatch.rules.attributes import value_key
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.words import is_word

RoomsSource = Source | Mapping[Any, Any] | Iterable[Any]
_PLACES = ("group", "table", "team", "room", "suite", "cabin", "flat", "apartment")


def _headers(firsts: Iterable[str], seconds: Iterable[str]) -> list[str]:
    return [f"{a}{joint}{b}" for a in firsts for b in seconds for joint in (" ", "_", "")]


GROUP_HEADERS = [*_PLACES, *_headers(_PLACES, ("name", "number", "no", "no.", "id", "#"))]
_SIZES = ("size", "capacity", "seats", "beds", "places", "people", "occupancy")
_MOST = [*_SIZES, "max", "maximum", "most", *_headers(("max", "max.", "maximum", *_PLACES), _SIZES)]
_LEAST = ["minimum", "min", "least", *_headers(("min", "min.", "minimum"), _SIZES)]
_PLAIN_NAMES = ("name", "id", "number")


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sorted so that `Room 2` comes before `Room 10`."""

    def key(name: str) -> tuple[str, str]:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), fold(name)), name

    return sorted(names, key=key)


def read_rooms(given: RoomsSource, encoding: str | None) -> Rooms:
    """From a table, from sizes by name, or from a list of sizes. Named rooms are sorted by name."""
    try:
        rooms: Any = _in_table(given, encoding) if is_table(given) else rooms_setting(given)
    except InputError:
        raise
    except ValueError as fault:
        raise InputError(f"rooms: {fault}") from None
    names = in_natural_order(rooms) if isinstance(rooms, dict) else None
    least, most = np.array([rooms[name] for name in names] if names else rooms, np.int32).T.copy()
    return Rooms(least, most, pd.Index(names, dtype=str) if names else None)


def narrowed(rooms: Rooms, size: Size) -> Rooms:
    """The rooms as far as they hold a group of this size."""
    least, most = np.maximum(rooms.least, size[0]), np.minimum(rooms.most, size[1])
    if not (usable := least <= most).any():
        raise InputError(
            f"No room takes a group of {size_text(*size)}: they hold "
            f"{size_text(rooms.least.min(), rooms.most.max())} people. Mend the size, or leave it "
            "out, so that each room's own holds."
        )
    if not usable.all():
        which = "" if rooms.names is None else f" They are {listed(rooms.names[~usable])}."
        note(
            f"Rooms that stay empty, since they take no group of {size_text(*size)}: "
            f"{np.count_nonzero(~usable):,}.{which}"
        )
    return Rooms(least[usable], most[usable], None if rooms.names is None else rooms.names[usable])


def _in_table(source: Source, encoding: str | None) -> dict[str, Size] | list[Size]:
    expected = [*GROUP_HEADERS, *_PLAIN_NAMES, *_MOST, *_LEAST]
    table = read_table(as_source(source), expected, everything=True, encoding=encoding)
    names = only_column(table, GROUP_HEADERS, "the names") or table.find(*_PLAIN_NAMES)
    most, least = only_column(table, _MOST, "the sizes"), only_column(table, _LEAST, "the minimums")
    unread = [c for c in table.in_use() if not any(c is used for used in (names, most, least))]
    if not most or (not names and any(column.name for column in unread)):
        raise InputError(
            f"{table.source}: no column holds the rooms' {'names' if most else 'sizes'}. Its "
            f"header is {listed(table.header)}. Head the names `room`, and the sizes `size`."
        )
    if not table.rows:
        raise InputError(f"{table.source}: it lists no room. Add a row for each.")
    with Faults() as faults:
        titles = _names(names, faults) if names else []
        sizes = _sizes(most, least, faults)
    note_unread(table.source, unread)
    return dict(zip(titles, sizes, strict=True)) if names else sorted(sizes)


def only_column(table: Table, headers: Iterable[str], what: str) -> Column | None:
    """The column under one of these headers. It is an error if there are two."""
    found = {column.name: column for column in map(table.find, headers) if column}
    if len(found) > 1:
        raise InputError(
            f"{table.source}: each of the columns {listed(found)} could hold {what}. Keep that "
            "header for the one that does, and rename the rest."
        )
    return next(iter(found.values()), None)


def _names(column: Column, faults: Faults) -> list[str]:
    names, first_row = column.values(str, object).tolist(), dict[str, int]()
    for row, name in enumerate(names):
        if not name:
            faults.add(column.error(row, "the name is blank. Name the room, or remove the row."))
        elif is_word("row_of_totals", name) and row == len(names) - 1:
            fault = "looks like a row of sums. Delete it, or move it up if it is a room."
            faults.add(column.error(row, f"{quoted(name)} {fault}"))
        elif (first := first_row.setdefault(value_key(name), row)) != row:
            fault = f"{quoted(name)} is also in row {column.row_numbers[first]}. Rename one room."
            faults.add(column.error(row, fault))
    return list(names)


def _sizes(most: Column, least: Column | None, faults: Faults) -> list[Size]:
    minimums = least.values(_minimum, object) if least else [None] * len(most.codes)
    sizes = []
    for row, (cell, minimum) in enumerate(zip(most.values(str, object), minimums, strict=True)):
        try:
            sizes.append(room_size(cell, minimum))
        except ValueError as fault:
            blank = "the size is blank. Fill it in, or remove the row."
            faults.add(most.error(row, str(fault) if cell else blank))
    return sizes


def _minimum(cell: str) -> int | None:
    """Any room may stay empty, so a minimum of 0 is the same as one of 1."""
    if not cell:
        return None
    if (number := whole_number(cell)) is None or number < 0:
        raise ValueError("is not a minimum. Give a whole number, or leave the cell blank.")
    return max(number, 1)
