"""A log of likes and passes: who answered whom, how, and when."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.factors import Decisions
from tigermatch.intake.ids import id_keys
from tigermatch.intake.names import cell_error, folded
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.intake.text import fold, whole_number
from tigermatch.intake.times import readings
from tigermatch.people import Column
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings

_YES = ("yes", "y", "true", "t", "x", "wahr", "vrai", "ja", "oui")
_NO = ("no", "n", "false", "f", "falsch", "faux", "nein", "non")
_LIKES = ("like", "liked", "superlike", "super like", "thank", "right", "accept", "accepted")
_PASSES = ("pass", "passed", "dislike", "nope", "sorry", "left", "skip", "reject", "rejected")
_USUAL = {  # a name that may mean something else comes last
    "sender": ("from", "from_id", "sender", "sender_id", "user_id", "user", "iid", "source"),
    "receiver": ("to", "to_id", "receiver", "receiver_id", "target_id", "pid", "target"),
    "outcome": ("outcome", "liked", "like", "decision", "dec", "action"),
    "time": ("time", "timestamp", "date", "created_at"),
    "side": ("from_side", "sender_side", "from_gender", "sender_gender", "side", "gender", "sex"),
}
_OPTIONS = {"sender": "from", "receiver": "to"}
_BLANK = -1


class LogColumns(Settings):
    """By default each goes by its usual names. An empty name says that there is no such column."""

    sender: str | None = None
    receiver: str | None = None
    outcome: str | None = None
    time: str | None = None
    side: str | None = None

    def names(self, role: str) -> tuple[str, ...]:
        given = getattr(self, role)
        return _USUAL[role] if given is None else (given,) * bool(given)

    def needed(self, table: Table, role: str) -> Column:
        names = self.names(role) or _USUAL[role]
        return table.need(*names, purpose=f"the {role} (the option --{_OPTIONS.get(role, role)})")

    def optional(self, table: Table, role: str) -> Column | None:
        return self.needed(table, role) if getattr(self, role) else table.find(*self.names(role))


class Log(NamedTuple):
    ids: pd.Index
    decisions: Decisions
    label: NDArray[np.int8]  # each person's in the column of sides: 1 or -1, or 0 if it is silent


def yes_or_no(cell: str) -> bool:
    if fold(cell) in _YES or whole_number(cell) == 1:
        return True
    if fold(cell) in _NO or whole_number(cell) == 0:
        return False
    raise ValueError("is neither yes nor no. Write one of the two, or 1 or 0.")


def read_log(
    source: Source, columns: LogColumns, encoding: str | None, day_first: bool | None
) -> Log:
    """Everyone in the log, in the order of their ids, and each one's latest word on another."""
    expected = [name for role in _USUAL for name in columns.names(role)]
    table = read_table(source, expected, encoding=encoding)
    ends = [columns.needed(table, end) for end in ("sender", "receiver")]
    (ids, sender, receiver), times = _people(*ends), columns.optional(table, "time")
    if verdicts := columns.optional(table, "outcome"):
        outcome = verdicts.values(_outcome, np.int8)
    else:
        used = [column.name for column in (*ends, times) if column]
        if columns.outcome is None and len(used) < len(table.header):
            whole = read_table(source, expected, everything=True, encoding=encoding)
            _refuse_ignored_outcome(whole, [*used, columns.side])
        outcome = np.ones(table.rows, np.int8)
    kept = np.ones(table.rows, bool)
    for what, rows in {
        "from a person to themselves": sender == receiver,
        "with a blank outcome": outcome == _BLANK,
    }.items():
        if count := np.count_nonzero(rows & kept):
            first = next(iter(table.columns.values())).row_numbers[np.argmax(rows & kept)]
            note(f"{table.source}: rows {what} are left out: {count:,}, first row {first}.")
            kept &= ~rows
    every = Decisions(sender, receiver, outcome == 1)
    latest = _latest(every, np.flatnonzero(kept), times, day_first)
    if repeats := np.count_nonzero(kept) - len(latest):
        by = f"by {quoted(times.name)}" if times else "the last row, as there is no time column"
        note(f"{table.source}: rows that repeat a pair: {repeats:,}. The latest counts ({by}).")
    if not every.liked[latest].any():
        raise InputError(f"{table.source} holds no like of one person by another. Export it again.")
    return Log(ids, every.of(latest), _labels(columns.optional(table, "side"), sender, len(ids)))


def _labels(column: Column | None, sender: NDArray[np.int32], people: int) -> NDArray[np.int8]:
    """1 or -1 for a sender whose rows hold just one of the column's two commonest values."""
    if column is None:
        return np.zeros(people, np.int8)
    values, value = np.unique([fold(cell) for cell in column.cells], return_inverse=True)
    rows = np.bincount(value[column.codes], minlength=len(values)) * (values != "")
    label = np.zeros(people, np.int8)
    if np.count_nonzero(rows) > 1:
        for sign, common in zip((1, -1), sorted(rows.argsort(kind="stable")[-2:]), strict=True):
            label[sender[value[column.codes] == common]] += sign
    return label


def _outcome(cell: str) -> int:
    if not cell:
        return _BLANK
    if (word := fold(cell)) in (*_LIKES, *_PASSES) or whole_number(cell) == -1:
        return word in _LIKES
    with suppress(ValueError):
        return yes_or_no(cell)
    raise ValueError("is neither a like nor a pass. Write like or pass, yes or no, or 1 or 0.")


def _refuse_ignored_outcome(whole: Table, used: list[str | None]) -> None:
    """To take every row for a like, where some are passes, would recommend those who said no."""
    for column in whole.columns.values():
        if column.name not in used and _holds_passes(column):
            raise InputError(
                f"{whole.source}: the column {quoted(column.name)} may tell likes from passes. "
                'Name the right one with --outcome, or give --outcome "" if every row is a like.'
            )


def _holds_passes(column: Column) -> bool:
    with suppress(InputError):
        return 0 in column.parse(_outcome)
    return False


def _people(
    senders: Column, receivers: Column
) -> tuple[pd.Index, NDArray[np.int32], NDArray[np.int32]]:
    for column in (senders, receivers):
        if "" in column.cells:
            fault = "the id is blank. Fill it in, or remove the row."
            raise cell_error(column, column.cells.index(""), fault)
    cells = pd.Index([*senders.cells, *receivers.cells], dtype=str)
    spellings = cells.unique().sort_values()
    ids = spellings[~id_keys(spellings).duplicated()].rename("id")
    if (alike := folded(ids).duplicated(keep=False)).any():
        note(
            f"{senders.source}: {alike.sum():,} ids differ from another in case or typography "
            f"alone, such as {listed(sorted(ids[alike], key=fold)[:2])}. They count as two people."
        )
    person = id_keys(ids).get_indexer(id_keys(cells)).astype(np.int32)
    return ids, person[senders.codes], person[len(senders.cells) :][receivers.codes]


def _latest(
    log: Decisions, rows: NDArray[np.intp], times: Column | None, day_first: bool | None
) -> NDArray[np.intp]:
    """Of these rows, one for each sender and receiver, in their order. Equal times go by row."""
    codes = log.sender[rows].astype(np.int64) << 32 | log.receiver[rows]
    order = codes.argsort(kind="stable")
    rows, last = rows[order], np.diff(codes[order], append=-1) != 0
    pair, latest = last.cumsum() - last, rows[last]
    likes = np.bincount(pair, log.liked[rows])
    changed = ((likes > 0) & (likes < np.bincount(pair)))[pair]  # only there does the time matter
    if not times or not changed.any():
        return latest
    rows, pair, verdicts = rows[changed], pair[changed], []
    for moments in readings(times, rows, day_first, "this pair has both a like and a pass"):
        verdicts.append(rows[np.lexsort((moments, pair))][np.diff(pair, append=-1) != 0])
    if (doubtful := verdicts[0][log.liked[verdicts[0]] != log.liked[verdicts[-1]]]).size:
        raise times.error(
            doubtful[0],
            "this pair has both a like and a pass, and which is later depends on whether day or "
            "month comes first. Set `day_first` in the config.",
        )
    latest[np.unique(pair)] = verdicts[0]
    return latest
