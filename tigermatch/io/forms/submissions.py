"""Which rows of an export are people. Test rows and replaced submissions are left out."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.data.identity import (
    ADDRESS_HEADERS,
    NAME_HEADERS,
    TIME_HEADERS,
    USUAL_IDS,
    Identity,
    usual_headers,
)
from tigermatch.data.ids import full_names, id_keys, read_ids, refuse_totals
from tigermatch.data.people import Column, People, Signups
from tigermatch.data.texts import as_index
from tigermatch.errors import InputError, quoted, row_list
from tigermatch.io.tables.table import Table
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.large_results import call_large
from tigermatch.runtime.mapped import release
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold
from tigermatch.text.times import readings
from tigermatch.text.words import bare, has_word, is_word

_TRIAL_CODES = ("1", "2", "8", "9", "12", "17")  # Qualtrics' numbers for previews, tests and spam


def read_people(
    table: Table, settings: Identity, needs_id: bool, executor: Executor | None = None
) -> tuple[Table, People]:
    """The table with one row for each person, and who they are."""
    names = (settings.id,) if settings.id else USUAL_IDS
    own = table.find(*names)
    if needs_id and not own:
        own = table.need(settings.id or "id", purpose="the ids (the setting `id`)")
    kept = np.ones(table.rows, bool)
    for what, rows in not_people(table, settings.keep_unfinished).items():
        if rows.any():
            note(f"{table.source}: left out as {what}: {_rows(table, rows)}.")
            kept &= ~rows
    emails = [table.need(name, purpose="the setting `email`") for name in settings.email]
    keys = [*filter(None, [own]), *(emails or _usual_columns(table, ADDRESS_HEADERS))]
    refuse_totals([*keys, *_usual_columns(table, TIME_HEADERS), *_name_columns(table, settings)])
    senders = _Senders(own, emails, table.rows, executor)
    kept &= ~_replaced(table, senders, kept, settings, executor)
    people = table.take(kept, executor)
    if not people.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Export it again.")
    _flag_namesakes(people, _name_columns(people, settings), executor)
    place = np.full(table.rows, -1, np.int32)
    place[senders.of[kept]] = np.arange(people.rows, dtype=np.int32)
    signups = Signups(keys, _name_columns(table, settings), place[senders.of])
    if own:
        ids = read_ids(column := people.need(*names, purpose="the ids"), executor)
        former = {}
        if len(gone := np.flatnonzero(~kept & (signups.person >= 0))):
            whose = signups.person[gone]
            former = call_large(executor, _former_ids, table.rows, own, gone, column, whose)
        return people, People(ids, former=former, signups=signups)
    note(
        f"{table.source} has no id column, so people are numbered from 1 in the order of its rows."
    )
    numbers = as_index(pa.array(np.flatnonzero(kept) + 1).cast(pa.large_string()), "id")
    return people, People(numbers, numbered=True, signups=signups)


class _Senders:
    """Groups rows by sender: rows that share an id or an address, directly or through others."""

    def __init__(
        self, own: Column | None, emails: list[Column], rows: int, executor: Executor | None
    ) -> None:
        self.columns = [*emails, *([own] if own and all(own is not c for c in emails) else [])]
        are_ids = [column is own for column in self.columns]
        self.keys, self.of = call_large(executor, _link_rows, rows, self.columns, are_ids, rows)

    def clash(self, row: int, other: int, mend: str) -> InputError:
        first, again = sorted((int(row), int(other)))
        given = self.keys[:, again] >= 0
        shared = given & np.isin(self.keys[:, again], self.keys[:, first])
        column = self.columns[int(np.argmax(shared if shared.any() else given))]
        cell = quoted(column.cells[column.codes[again]])
        return column.error(
            again, f"{cell} is a duplicate of row {column.row_numbers[first]}{mend}"
        )


def _link_rows(
    columns: list[Column], are_ids: list[bool], rows: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """[column, row]: a number for the id or address, or -1. [row]: the sender, less than `rows`."""
    senders = np.arange(rows, dtype=np.int32)
    if not columns:
        return np.empty((0, rows), np.int32), senders
    each = [as_index(column.cells) for column in columns]
    usable = [
        cells != "" if is_id else cells.str.contains("@", regex=False)
        for is_id, cells in zip(are_ids, each, strict=True)
    ]
    cells = each[0].append(each[1:]) if each[1:] else each[0]
    texts = id_keys(cells)
    numbers = np.arange(len(cells)) if texts is each[0] else texts.factorize()[0]
    numbers = np.where(np.concatenate(usable), numbers, -1).astype(np.int32)
    starts = np.cumsum([0, *map(len, each)])
    keys = np.stack([numbers[starts[k] :][column.codes] for k, column in enumerate(columns)])
    given = keys >= 0
    key, row = keys[given], np.broadcast_to(senders, keys.shape)[given]
    holder = np.empty(len(cells), np.int32)
    holder[key] = row
    if (shared := holder[key] != row).any():
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        links = coo_array((shared[shared], (row[shared], holder[key][shared])), (rows, rows))
        senders = connected_components(links, directed=False)[1]
    return keys, senders


def _replaced(
    table: Table,
    senders: _Senders,
    kept: NDArray[np.bool_],
    settings: Identity,
    executor: Executor | None,
) -> NDArray[np.bool_]:
    """The rows for which there is a later one by the same person."""
    person = np.where(kept, senders.of, -1)
    rows = np.flatnonzero(_repeated(person))
    replaced = np.zeros(table.rows, bool)
    if not len(rows):
        return replaced

    def clash(row: int, mend: str) -> InputError:
        other = next(k for k in rows if person[k] == person[row] and k != row)
        return senders.clash(row, int(other), mend)

    times = next(iter(_usual_columns(table, TIME_HEADERS)), None)
    if settings.timestamp:
        times = table.need(settings.timestamp, purpose="the setting `timestamp`")
    if not times:
        raise clash(rows[0], ". Keep one of the two, or name the `timestamp` column.")
    verdicts = []
    for moments in call_large(executor, readings, table.rows, times, rows, settings.day_first):
        latest = pd.Series(moments).groupby(person[rows]).transform("max").to_numpy()
        verdicts.append(moments < latest)
    if (doubtful := rows[verdicts[0] != verdicts[-1]]).size:
        mend = ", and which is later depends on whether day or month comes first. Set `day_first`."
        raise clash(doubtful[0], mend)
    replaced[rows[verdicts[0]]] = True
    # Of rows with the same time, as after a double click, any will do if they say the same.
    last, compared = rows[~verdicts[0]], set(map(id, [times, *senders.columns]))
    answers = []
    for column in (c for c in table.columns.values() if id(c) not in compared):
        answers.append(column.codes[last])
        release(column.codes)
    said = dict(enumerate([person[last], *senders.keys[:, last], *answers]))
    copies = pd.DataFrame(said).duplicated().to_numpy()
    replaced[last[copies]] = True
    if (level := last[~copies][_repeated(person[last[~copies]])]).size:
        raise clash(level[0], ", with the same time and other answers. Keep one of the two.")
    note(
        f"{table.source}: a later submission by the same person replaces {_rows(table, replaced)}."
    )
    return replaced


def _former_ids(
    own: Column, left_out: NDArray[np.intp], ids: Column, whose: NDArray[np.integer]
) -> dict[str, int]:
    """The ids that occur only in the rows that were `left_out`, each with its person."""
    earlier = as_index(own.cells).take(own.codes[left_out])
    other = (earlier != "") & (earlier != as_index(ids.cells).take(ids.codes[whose]))
    return dict(zip(earlier[other], whose[other].tolist(), strict=True))


def _usual_columns(table: Table, meaning: str) -> list[Column]:
    """The filled columns whose header has this meaning, the likeliest first."""
    titles = usual_headers(meaning)
    found = [c for c in table.columns.values() if bare(c.name) in titles and any(c.cells)]
    return sorted(found, key=lambda column: titles.index(bare(column.name)))


def _name_columns(table: Table, settings: Identity) -> list[Column]:
    named = [table.need(name, purpose="the setting `name`") for name in settings.name]
    return named or _usual_columns(table, NAME_HEADERS)[:1]


def _flag_namesakes(table: Table, columns: list[Column], executor: Executor | None) -> None:
    if columns and (alike := call_large(executor, _share_a_name, table.rows, columns)).any():
        note(
            f"{table.source}: the same name stands for different people in "
            f"{_rows(table, alike)}. All take part, but not with each other. Remove any who "
            "signed up twice."
        )


def _share_a_name(columns: list[Column]) -> NDArray[np.bool_]:
    names = full_names(columns)
    return names.duplicated(keep=False) & (names != "")


def _repeated(numbers: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Where a number occurs that does so more than once, but for -1."""
    several = np.bincount(numbers + 1, minlength=1) > 1
    return np.append(several[1:], False)[numbers]


def _rows(table: Table, which: NDArray[np.bool_]) -> str:
    return row_list(next(iter(table.columns.values())).row_numbers[which])


# The rows that a form tool marks as a test or as unfinished.


def not_people(table: Table, keep_unfinished: bool = False) -> dict[str, NDArray[np.bool_]]:
    """The rows that Qualtrics or Typeform marks as no real submission, by what they are."""

    def marked(name: str, is_mark: Callable[[str], bool]) -> NDArray[np.bool_]:
        column = table.find(name) if table.qualtrics else None
        return column.values(is_mark, bool) if column else np.zeros(table.rows, bool)

    trials = marked("Status", _is_trial) | marked("DistributionChannel", _is_trial)
    unfinished = marked("Finished", lambda cell: is_word("no", cell))
    for column in table.columns.values():
        if fold(column.name) == "response type":  # Typeform's
            unfinished |= column.values(lambda cell: fold(cell) == "partial", bool)
    return {
        "previews, tests or spam": trials,
        "unfinished (see `keep_unfinished`)": unfinished & ~trials & (not keep_unfinished),
    }


def _is_trial(cell: str) -> bool:
    return cell in _TRIAL_CODES or has_word("trial_response", cell)
