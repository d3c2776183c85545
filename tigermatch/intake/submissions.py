"""Which rows of an export are people: no test rows, and of two submissions the later."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted, row_list
from tigermatch.intake.ids import id_keys, read_ids
from tigermatch.intake.names import folded
from tigermatch.intake.statuses import STATUS_COLUMNS, not_people
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold
from tigermatch.intake.times import readings
from tigermatch.people import Column
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings, Titles

USUAL_IDS = ("participantId", "id")
USUAL_TIMES = (
    *("Timestamp", "Completion time", "EndDate", "RecordedDate", "End Date"),
    *("Submitted At", "Submit Date (UTC)"),
)
_USUAL_NAMES = ("Full name", "fullName", "Name")


class Identity(Settings):
    """The columns that tell people apart."""

    id: str | None = None
    email: str | None = None
    name: Titles = ()
    timestamp: str | None = None
    day_first: bool | None = None
    keep_unfinished: bool = False

    @property
    def identity_columns(self) -> tuple[str, ...]:
        return (
            *([self.id] if self.id else USUAL_IDS),
            *([self.timestamp] if self.timestamp else USUAL_TIMES),
            *(self.name or _USUAL_NAMES),
            *filter(None, [self.email]),
            *STATUS_COLUMNS,
        )


def read_people(table: Table, settings: Identity, needs_id: bool) -> tuple[Table, pd.Index]:
    """The table with one row for each person, and their ids."""
    names = (settings.id,) if settings.id else USUAL_IDS
    own = table.find(*names)
    if needs_id and not own:
        own = table.need(settings.id or "id", purpose="the ids (the setting `id`)")
    kept = np.ones(table.rows, bool)
    for what, rows in not_people(table, settings.keep_unfinished).items():
        if rows.any():
            note(f"{table.source}: left out as {what}: {_rows(table, rows)}.")
            kept &= ~rows
    email = table.need(settings.email, purpose="the setting `email`") if settings.email else None
    if email:
        kept &= ~_replaced(table, email, kept & email.values(lambda c: "@" in c, bool), settings)
    if own:
        kept &= ~_replaced(table, own, kept, settings)
    people = table.take(kept)
    if not people.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Export it again.")
    _flag_namesakes(people, settings)
    if own:
        return people, read_ids(people.need(*names, purpose="the ids"))
    note(
        f"{table.source} has no id column, so people are numbered from 1 in the order of its rows."
    )
    return people, pd.Index(np.flatnonzero(kept) + 1, name="id").astype(str)


def _replaced(
    table: Table, column: Column, kept: NDArray[np.bool_], settings: Identity
) -> NDArray[np.bool_]:
    """The rows for which there is a later one with the same id or address."""
    cells = pd.Index(column.cells, dtype=str)
    keys = id_keys(cells)
    person = np.where(
        cells != "", np.arange(len(cells)) if keys is cells else keys.factorize()[0], -1
    )
    person = np.where(kept, person[column.codes], -1)
    rows = np.flatnonzero(_repeated(person))
    replaced = np.zeros(table.rows, bool)
    if not len(rows):
        return replaced

    def clash(row: int, mend: str) -> InputError:
        other = next(k for k in rows if person[k] == person[row] and k != row)
        first, again = sorted((int(row), int(other)))
        cell = quoted(column.cells[column.codes[again]])
        return column.error(
            again, f"{cell} is a duplicate of row {column.row_numbers[first]}{mend}"
        )

    times = table.find(*USUAL_TIMES)
    if settings.timestamp:
        times = table.need(settings.timestamp, purpose="the setting `timestamp`")
    if not times:
        raise clash(rows[0], ". Keep one of the two, or name the `timestamp` column.")
    verdicts = []
    for moments in readings(times, rows, settings.day_first):
        latest = pd.Series(moments).groupby(person[rows]).transform("max").to_numpy()
        verdicts.append(moments < latest)
    if (doubtful := rows[verdicts[0] != verdicts[-1]]).size:
        mend = ", and which is later depends on whether day or month comes first. Set `day_first`."
        raise clash(doubtful[0], mend)
    replaced[rows[verdicts[0]]] = True
    # Of rows with the same time, as after a double click, any will do if they say the same.
    last = rows[~verdicts[0]]
    answers = [c.codes[last] for c in table.columns.values() if c is not column and c is not times]
    copies = pd.DataFrame(np.stack([person[last], *answers], axis=1)).duplicated().to_numpy()
    replaced[last[copies]] = True
    if (level := last[~copies][_repeated(person[last[~copies]])]).size:
        raise clash(level[0], ", with the same time and other answers. Keep one of the two.")
    note(
        f"{table.source}: a later submission by the same person replaces {_rows(table, replaced)}."
    )
    return replaced


def _flag_namesakes(table: Table, settings: Identity) -> None:
    named = [table.need(name, purpose="the setting `name`") for name in settings.name]
    usual = [c for c in table.columns.values() if fold(c.name) in map(fold, _USUAL_NAMES)]
    if columns := named or [column for column in usual if any(column.cells)][:1]:
        names = pd.Index([""], dtype=str).repeat(table.rows)
        for column in columns:
            names += " " + folded(pd.Index(column.cells, dtype=str)).take(column.codes)
        names = names.str.strip()
        if (alike := names.duplicated(keep=False) & (names != "")).any():
            note(
                f"{table.source}: the same name stands for different people in "
                f"{_rows(table, alike)}. All take part; remove any who signed up twice."
            )


def _repeated(numbers: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (numbers >= 0) & (np.bincount(numbers + 1)[numbers + 1] > 1)


def _rows(table: Table, which: NDArray[np.bool_]) -> str:
    return row_list(next(iter(table.columns.values())).row_numbers[which])
