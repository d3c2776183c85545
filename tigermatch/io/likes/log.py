"""A log of likes and passes: who answered whom, how, and when."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.factors import Decisions, Labels
from tigermatch.data.ids import folded, id_keys, same_people
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.likes.outcomes import BLANK, holds_passes, may_be_outcome, read_outcomes
from tigermatch.io.likes.side_labels import read_labels
from tigermatch.io.tables.sources import as_frame
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.io.tables.unread import (
    first_rows,
    may_be_gender,
    may_be_limit,
    named_as,
    note_unread,
)
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings, Titles
from tigermatch.text.cells import fold
from tigermatch.text.times import readings

_USUAL = {  # headers by role, in order of preference: ambiguous ones come last
    "sender": ("from", "from_id", "sender", "sender_id", "user_id", "user", "iid", "source"),
    "receiver": ("to", "to_id", "receiver", "receiver_id", "target_id", "pid", "target"),
    "outcome": ("outcome", "liked", "like", "decision", "dec", "action", "rating"),
    "time": ("time", "timestamp", "date", "created_at"),
    "side": ("from_side", "sender_side", "from_gender", "sender_gender", "side", "gender", "sex"),
    "receiver_side": ("to_side", "receiver_side", "to_gender", "receiver_gender", "target_gender"),
}
_OPTIONS = {"sender": "from", "receiver": "to", "receiver_side": "to-side"}


class LogColumns(Settings):
    """The log's columns. None looks for the usual headers, and "" says that there is none."""

    sender: str | None = None
    receiver: str | None = None
    outcome: str | None = None
    time: str | None = None
    side: str | None = None
    receiver_side: str | None = None
    like_from: float | None = None  # the least rating that is a like
    ignore: Titles = ()  # columns that mean nothing here, whatever they look like

    def names(self, role: str) -> tuple[str, ...]:
        if (given := getattr(self, role)) is not None:
            return (given,) * bool(given)
        if role == "receiver_side" and self.side == "":
            return ()
        taken = {fold(n) for n in (*self.ignore, *(getattr(self, r) for r in _USUAL)) if n}
        return tuple(name for name in _USUAL[role] if name not in taken)

    def needed(self, table: Table, role: str) -> Column:
        names = self.names(role) or _USUAL[role]
        purpose = f"the {role.replace('_', ' ')} (the option --{_OPTIONS.get(role, role)})"
        return table.need(*names, purpose=purpose)

    def optional(self, table: Table, role: str) -> Column | None:
        wanted = getattr(self, role) or (role == "outcome" and self.like_from is not None)
        return self.needed(table, role) if wanted else table.find(*self.names(role))


class Log(NamedTuple):
    ids: pd.Index
    decisions: Decisions
    label: Labels  # from the columns of sides


def read_log(
    source: Source,
    columns: LogColumns,
    encoding: str | None,
    day_first: bool | None,
    needs_like: bool = True,
    executor: Executor | None = None,
) -> Log:
    """Everyone in the log, sorted by id, and each sender's latest decision on each receiver."""
    source = as_frame(source)  # it may be read twice, which a stream cannot be
    expected = [name for role in _USUAL for name in columns.names(role)]
    table = read_table(source, expected, encoding=encoding, executor=executor)
    if not table.typed and not any(table.find(*columns.names(e)) for e in ("sender", "receiver")):
        _refuse_missing_header(table, first_rows(source, expected, encoding, ()))
    ends = [columns.needed(table, end) for end in ("sender", "receiver")]
    roles = ("outcome", "time", "side", "receiver_side")
    verdicts, times, *sides = (columns.optional(table, role) for role in roles)
    if not table.rows:
        raise InputError(f"{table.source} holds no like and no pass. Export it again.")
    used = [column.name for column in (*ends, verdicts, times, *sides) if column]
    unread, all_likes = [], not verdicts and columns.outcome is None
    senders = ends[0] if all_likes else None
    if len(used) < len(table.header) and all_likes:
        # To take passes for likes would recommend those who said no, so every row is looked at.
        whole = read_table(source, expected, everything=True, encoding=encoding, executor=executor)
        unread = [column for column in whole.in_use() if column.name not in used]
        senders = columns.needed(whole, "sender")
    elif len(used) < len(table.header):
        unread = list(first_rows(source, expected, encoding, used).values())
    with Faults() as faults:
        doubts = [_unread_fault(column, columns, senders) for column in unread]
        side = sides[0] if all_likes and columns.side is None else None
        # A column `side` may hold swipes to the left and right.
        if side and holds_passes(side) and not named_as("header_gender", side):
            doubts.append(_outcome_fault(side))
        for doubt in filter(None, doubts):
            faults.add(InputError(f"{table.source}: {doubt}"))
        for end in ends:
            if "" in end.cells:
                with faults.collecting():
                    blank = "the id is blank. Fill it in, or remove the row."
                    end.refuse({end.cells.index(""): blank})
        outcome = np.ones(table.rows, np.int8)
        if verdicts:
            outcome = read_outcomes(verdicts, columns.like_from)
    note_unread(table.source, unread)
    ids, sender, receiver = _people(*ends)
    kept = np.ones(table.rows, bool)
    for what, rows in {
        "from a person to themselves": sender == receiver,
        "with a blank outcome": outcome == BLANK,
    }.items():
        if count := np.count_nonzero(rows & kept):
            first = ends[0].row_numbers[np.argmax(rows & kept)]
            note(f"{table.source}: rows {what} are left out: {count:,}, first row {first}.")
            kept &= ~rows
    every = Decisions(sender, receiver, outcome == 1)
    latest = _latest(every, np.flatnonzero(kept), times, day_first)
    if repeats := np.count_nonzero(kept) - len(latest):
        by = f"by {quoted(times.name)}" if times else "the last row, as there is no time column"
        note(f"{table.source}: rows that repeat a pair: {repeats:,}. The latest counts ({by}).")
    if needs_like and not every.liked[latest].any():
        raise InputError(f"{table.source} holds no like of one person by another. Export it again.")
    stated = [(side, end) for side, end in zip(sides, (sender, receiver), strict=True) if side]
    return Log(ids, every.of(latest), read_labels(stated, len(ids)))


def _refuse_missing_header(table: Table, columns: dict[int, Column]) -> None:
    """Refuse a header that looks like data: a number, an address, or a value of the cells."""
    cells = {cell for column in columns.values() for cell in column.cells if cell}
    if any(title in cells or title[:1].isdigit() or "@" in title for title in table.header):
        raise InputError(
            f"{table.source}: the header is missing: the first row looks like data. Add a first "
            "line that names the columns, such as from,to,outcome,time. If that row is the header, "
            "name its columns with --from and --to."
        )


def _unread_fault(column: Column, columns: LogColumns, senders: Column | None) -> str | None:
    """Why the column must not go unread, or None. `senders` is given if there is no outcome."""
    name, ignore = quoted(column.name), f'--ignore "{column.name}"'
    key, gender = fold(column.name), may_be_gender(column)
    if key in map(fold, columns.ignore):
        return None
    if may_be_limit(column) and key != "side":
        return (
            f"the column {name} may limit who meets whom, which a log cannot do. Put it in a table "
            f"for --people with a rule, or list such pairs under `exclude`. Or give {ignore}."
        )
    if gender and columns.side == "":
        return None
    if gender:
        return (
            f"the column {name} holds genders. Name it with --side if it is the sender's, "
            "or --to-side if it is the receiver's. For whom people seek, give --people and a "
            f"`seeks` rule. Or give {ignore}."
        )
    possible = columns.outcome is None and (senders or named_as("hint_outcome", column))
    return _outcome_fault(column) if possible and may_be_outcome(column, senders) else None


def _outcome_fault(column: Column) -> str:
    return (
        f"the column {quoted(column.name)} may tell likes from passes. Name the right one with "
        f'--outcome, or give --outcome "" if every row is a like, or --ignore "{column.name}".'
    )


def _people(
    senders: Column, receivers: Column
) -> tuple[pd.Index, NDArray[np.int32], NDArray[np.int32]]:
    """The distinct ids, sorted, and the positions of each row's sender and receiver."""
    cells = pd.Index([*senders.cells, *receivers.cells], dtype=str)
    spellings = cells.unique().sort_values()
    ids = spellings[~id_keys(spellings).duplicated()].rename("id")
    if (alike := folded(ids).duplicated(keep=False)).any():
        note(
            f"{senders.source}: {alike.sum():,} ids differ from another in case or typography "
            f"alone, such as {listed(sorted(ids[alike], key=fold)[:2])}. They count as two people."
        )
    person = same_people(cells, ids).astype(np.int32)
    return ids, person[senders.codes], person[len(senders.cells) :][receivers.codes]


def _latest(
    log: Decisions, rows: NDArray[np.intp], times: Column | None, day_first: bool | None
) -> NDArray[np.intp]:
    """The latest of these rows for each sender and receiver, sorted by pair.

    Of rows with the same time, the last in the file counts.
    """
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
