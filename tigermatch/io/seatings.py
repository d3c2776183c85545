"""The one reader of groups that the user gives: earlier rounds, and those to audit or repair.

A table has a row for each member (`group, id`) or for each pair (`a, b, table`). With a column
`round`, it is a timetable.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import LARGEST_GROUP, MOST_ROUNDS, Grouping, Seating
from tigermatch.data.ids import Names, pseudonyms_of, refuse_totals
from tigermatch.data.people import Column
from tigermatch.data.results import Matching
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.pairs import any_pairs_in, read_ends, usual_ends
from tigermatch.io.rooms import GROUP_HEADERS, in_natural_order, only_column
from tigermatch.io.sides.references import ends_with_sides, refuse_without_side
from tigermatch.io.tables.sources import Source, as_source, is_table
from tigermatch.io.tables.table import Table, read_table
from tigermatch.io.tables.typed import cell_text
from tigermatch.io.tables.unread import first_rows, holds_numbers, note_unread
from tigermatch.rules.attributes import value_key
from tigermatch.runtime.folder import earlier_table
from tigermatch.runtime.progress import note
from tigermatch.text.cells import name_key, unguarded, whole_number

GroupsSource = Source | Grouping | Matching | Mapping[Any, Iterable[Any]] | Iterable[Iterable[Any]]
_ROUND_HEADERS = ("round", "round number", "round_number", "round no", "round no.")
_EXPECTED = (*GROUP_HEADERS, *_ROUND_HEADERS, "id")
_NUMBERED = re.compile(r"[^\W\d]*[ #]*([0-9]{1,9})")  # such as `Round 2`
_OUR_COLUMNS = ("score", "radius", "reason")  # of a run's own tables; they go unread unremarked


def groups_file(path: Path) -> Path:
    """The groups or the matches of a run folder, or else the file itself."""
    if not path.is_dir():
        return path
    if found := earlier_table(path, "groups") or earlier_table(path, "matches"):
        return found
    raise InputError(
        f"{path}: this folder holds no matches and no groups. Name the --out of an earlier run."
    )


# An earlier round, or several, for the history.


class Met(NamedTuple):
    pairs: list[NDArray[np.int32]]  # of each round, in order; -1 is someone outside the cohort
    last: NDArray[np.integer]  # who took part in the last round


def read_met(path: Path, names: Names, encoding: str | None) -> Met:
    """Who met whom, by a table of groups or of pairs. All the members of a group have met."""
    headers = {name_key(c.name) for c in first_rows(path, _EXPECTED, encoding, ()).values()}
    if not headers.isdisjoint(GROUP_HEADERS):
        table = read_table(path, _EXPECTED, everything=True, encoding=encoding)
        if not usual_ends(table) and (ids := _id_column(table, names)):
            return _met_in_groups(_seats(table, [ids], names, outsiders=True), ids)
    ends = read_ends(path, names, encoding)
    rounds = [pairs := any_pairs_in(ends, names)]
    if not headers.isdisjoint(_ROUND_HEADERS) and len(pairs):
        round_of = _rounds_of_pairs(path, ends, encoding)
        rounds = [pairs[round_of == k] for k in range(round_of.max() + 1)]
    return Met(rounds, rounds[-1])


def _rounds_of_pairs(path: Path, ends: list[Column], encoding: str | None) -> NDArray[np.intp]:
    """Unless every pair has the number of a round, they are all of one round."""
    if any(name_key(end.name) in _ROUND_HEADERS for end in ends):
        raise InputError(
            f"{path}: it gives rounds, but not who met. Add a column `group`, or give the pairs "
            "as two columns a and b."
        )
    column = read_table(path, _ROUND_HEADERS, encoding=encoding).find(*_ROUND_HEADERS)
    numbered = column and None not in map(_round_number, column.cells)
    if column and numbered and np.array_equal(column.row_numbers, ends[0].row_numbers):
        refuse_totals(ends)
        return _rounds(column)
    note(f"{path}: not every pair has the number of a round, so all count as one round.")
    return np.zeros(len(ends[0].codes), np.intp)


def _met_in_groups(seats: pd.DataFrame, ids: Column) -> Met:
    if outside := int((seats["person"] < 0).sum()):
        note(f"{ids.source}: {outside:,} of {len(seats):,} ids are not in the cohort.")
    inside = seats.loc[seats["person"] >= 0, ["round", "group", "person"]].drop_duplicates()
    if inside.duplicated(["round", "person"]).any():
        note(
            f"{ids.source}: some people are in two groups. All rows with one group's name count as "
            "one group, so if the file holds several rounds, number them in a column `round`."
        )
    both = inside.merge(inside, on=["round", "group"])
    both = both[both["person_x"] < both["person_y"]]
    pairs, last = both[["person_x", "person_y"]].to_numpy(np.int32), _round_count(seats) - 1
    rounds = [pairs[both["round"] == k] for k in range(last + 1)]
    return Met(rounds, inside.loc[inside["round"] == last, "person"].to_numpy())


# Groups to audit or to repair.


def read_seating(
    given: GroupsSource, names: Names, rooms: pd.Index | None, encoding: str | None, outsiders: bool
) -> Seating:
    """`rooms` are the names that come first. An unknown id is an error, unless `outsiders`."""
    source = _as_table(given, "repair" if outsiders else "audit")
    table = read_table(source, _EXPECTED, everything=True, encoding=encoding)
    columns = ends_with_sides(ends, names) if (ends := usual_ends(table)) else []
    if not columns and not (columns := [*filter(None, [_id_column(table, names)])]):
        raise InputError(
            f"{table.source}: expected a row for each member of a group, but its header is "
            f"{listed(table.header)}. Head the groups' names `group`, and the members `id`."
        )
    seats = _seats(table, columns, names, outsiders)
    if not (inside := seats["person"] >= 0).any():
        raise InputError(
            f"{table.source}: no group holds an id of the export. Name an earlier run's folder, "
            "or its groups."
        )
    if (rounds := _round_count(seats)) > MOST_ROUNDS:
        raise InputError(f"{table.source}: it has {rounds:,} rounds. Keep {MOST_ROUNDS} at most.")
    if len(columns) == 2:  # each of three at a table is in two pairs
        seats = seats.drop_duplicates(["round", "group", "id"])
    _refuse_twice(seats, columns)
    titles = {value_key(name): name for name in ([] if rooms is None else rooms)}
    for name in in_natural_order(seats["name"].unique()):
        titles.setdefault(value_key(name), name)
    seats = seats.assign(group=pd.Index(list(titles)).get_indexer(pd.Index(seats["group"])))
    group_of, seated = np.full((rounds, len(names.ids)), -1, np.int32), seats[inside[seats.index]]
    group_of[seated["round"], seated["person"]] = seated["group"]
    gone = seats.loc[seats["person"] < 0, ["round", "group", "id"]]
    gone = gone.assign(id=pseudonyms_of(pd.Index(gone["id"], dtype=str), names.key))
    gone = gone.sort_values(["round", "group", "id"], ignore_index=True)
    return Seating(group_of, pd.Index(list(titles.values()), dtype=str), gone)


def _as_table(given: Any, what: str) -> Source:
    if isinstance(given, Grouping | Matching):
        return given.groups if isinstance(given, Grouping) else given.pairs
    if is_table(given):
        return as_source(given)
    if not isinstance(given, Iterable):
        raise InputError(f"{what}: {quoted(given)} is not a table or a list of groups. Give one.")
    rows = []
    for name, group in given.items() if isinstance(given, Mapping) else enumerate(given, 1):
        ids = list(group) if isinstance(group, Iterable) and not isinstance(group, str) else None
        if ids is None or not all(map(pd.api.types.is_scalar, ids)):
            raise InputError(f"{what}: {quoted(group)} is not a group. Give a list of ids.")
        rows += [(cell_text(name), cell_text(member)) for member in ids]
    return pd.DataFrame(rows, columns=["group", "id"], dtype=str)


def _refuse_twice(seats: pd.DataFrame, columns: list[Column]) -> None:
    if (again := seats.duplicated(["round", "id"])).any():
        seat = seats[again].iloc[0]
        first = seats[(seats["round"] == seat["round"]) & (seats["id"] == seat["id"])].iloc[0]
        raise columns[seat["column"]].error(
            seat["row"],
            f"{quoted(seat['id'])} is also in row {columns[0].row_numbers[first['row']]}, in the "
            "same round. Keep one of the two, or number the rounds in a column `round`.",
        )


# From the columns of a table to its seats.


def _id_column(table: Table, names: Names) -> Column | None:
    """The members, in a table with a row for each. None for any other table, such as pairs."""
    group, rounds = _group_column(table), table.find(*_ROUND_HEADERS)
    others = [c for c in table.in_use() if c.name and c is not group and c is not rounds]
    if not group or not others or group.name in names.ids:  # or the first pair, with no header
        return None
    found = {column.name: names.places(column.cells)[column.codes] for column in others}
    ids = table.find("id") or max(others, key=lambda column: (found[column.name] >= 0).sum())
    for column in others:
        partners = (found[column.name] >= 0) & (found[column.name] != found[ids.name])
        if 2 * len(np.unique(found[column.name][partners])) > table.rows:
            if holds_numbers(column):
                raise InputError(
                    f"{table.source}: both {quoted(ids.name)} and {quoted(column.name)} may hold "
                    "ids. If each row is a pair, head the two columns a and b. If each row is one "
                    "member of a group, remove the column that holds no ids."
                )
            note(
                f"{table.source}: both {quoted(ids.name)} and {quoted(column.name)} hold ids, so "
                "the rows are not taken for the members of groups. If they are, remove one column."
            )
            return None
    refuse_without_side(ids, names)
    return ids


def _group_column(table: Table) -> Column | None:
    """`group` may stand beside a `room` or a `table`, and then says who belongs together."""
    return table.find("group") or only_column(table, GROUP_HEADERS, "the groups")


def _seats(table: Table, columns: list[Column], names: Names, outsiders: bool) -> pd.DataFrame:
    """A row for each id in a group.

    It has the `round` from 0, the group's `name` and its key `group`, the `person` or -1, their
    `id`, and the `row` and `column` of its cell.
    """
    rounds = table.find(*_ROUND_HEADERS)
    group = (len(columns) == 2 and table.find("table")) or _group_column(table)
    refuse_totals(columns)
    round_of = _rounds(rounds) if rounds else np.zeros(table.rows, np.intp)
    parts = []
    for k, column in enumerate(columns):
        person = names.with_outsiders(column) if outsiders else names.in_column(column, True)
        ids = np.where(person < 0, column.values(unguarded, object), names.ids[person])
        cells = {"round": round_of, "id": ids, "person": person}
        parts.append(pd.DataFrame(cells).assign(row=np.arange(table.rows), column=k))
    seats = pd.concat(parts).sort_values(["row", "column"], ignore_index=True)
    seats = seats[seats["id"] != ""]
    seats = _in_groups(seats, group) if group else _in_pairs_and_trios(seats, columns[0])
    used = [*(column.name for column in (*columns, group, rounds) if column), *_OUR_COLUMNS]
    note_unread(table.source, [c for c in table.in_use() if c.name not in (*used, "group")])
    return seats


def _group_name(cell: str) -> str:
    """A spreadsheet may have written group 1 as `1.0`."""
    return unguarded(cell) if cell.isdigit() or whole_number(cell) is None else value_key(cell)


def _in_groups(seats: pd.DataFrame, group: Column) -> pd.DataFrame:
    """The seats that have a group, with its name and key."""
    seats = seats.assign(name=group.values(_group_name, object)[seats["row"]])
    blank = seats[seats["name"] == ""]
    seats = seats.drop(blank.index)
    seats["group"] = group.values(lambda cell: value_key(unguarded(cell)), object)[seats["row"]]
    sizes = seats.groupby(["round", "group"])["id"].transform("nunique")
    if len(blank) and len(seats) and sizes.max() == 1:  # as merged cells are saved
        fault = "the group is blank, and no group has two members. Write it in every row."
        raise group.error(blank["row"].iloc[0], fault)
    if len(blank):
        note(f"{group.source}: rows with no group, which seat nobody: {blank['row'].nunique():,}.")
    if len(seats) and sizes.max() > LARGEST_GROUP:
        seat = seats[sizes == sizes.max()].iloc[0]
        raise group.error(
            seat["row"],
            f"{quoted(seat['name'])} has {sizes.max():,} members, and a group has {LARGEST_GROUP} "
            "at most. Split it, or head another column `group`.",
        )
    return seats


def _in_pairs_and_trios(seats: pd.DataFrame, first: Column) -> pd.DataFrame:
    """For pairs with no table: those who are all paired with each other are one numbered group."""
    seats = seats[seats.duplicated("row", keep=False)]  # a row with one id is a person left single
    one, other = seats.iloc[::2], seats.iloc[1::2]
    partners = pd.concat(
        [
            one.assign(partner=other["id"].to_numpy()),
            other.assign(partner=one["id"].to_numpy()),
            seats.assign(partner=seats["id"]),
        ]
    )
    circle: Any = partners.groupby(["round", "id"])["partner"].agg(
        lambda ids: tuple(sorted(set(ids)))
    )
    own = circle.loc[list(zip(seats["round"], seats["id"], strict=True))].to_numpy()
    if (apart := own[::2] != own[1::2]).any():
        fault = "one of these two has a partner whom the other has not. Give each pair's `table`."
        raise first.error(one["row"].iloc[int(apart.argmax())], fault)
    numbers = pd.Series(_codes(own), seats.index).groupby(seats["round"]).rank(method="dense")
    return seats.assign(name=(name := numbers.astype(int).astype(str)), group=name)


def _codes(values: Any) -> NDArray[np.intp]:
    """A number from 0 for each distinct value, in their sorted order."""
    return pd.factorize(values, sort=True)[0]


def _round_count(seats: pd.DataFrame) -> int:
    return int(seats["round"].to_numpy().max(initial=0)) + 1


def _rounds(column: Column) -> NDArray[np.intp]:
    """Each row's round, from 0. Only the order of their numbers counts."""

    def number(cell: str) -> int:
        if (found := _round_number(cell)) is None:
            raise ValueError("is not the number of a round. Write 1, 2 and so on, in every row.")
        return found

    return _codes(column.values(number, np.int64))


def _round_number(cell: str) -> int | None:
    return int(found[1]) if (found := _NUMBERED.fullmatch(cell)) else whole_number(cell)
