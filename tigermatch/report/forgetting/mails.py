"""Erases a person from mail.csv: their own row, and their entry in the others' lists.

A cell that lists several people joins their entries by `; `, which an entry may hold too. What each
person's own row says of them tells where their entry ends. Where that is not enough, all that could
be theirs is erased.
"""

import re
from collections.abc import Sequence

import pyarrow as pa

from tigermatch.data.pseudonyms import FORGOTTEN
from tigermatch.report.forgetting.person import BETWEEN, Person
from tigermatch.report.mail import WITHHELD
from tigermatch.report.tables import MAIL_IDS, guarded, unguarded

_OWN = "recipient"
# For each column that lists ids, the columns that say how each of those people suits the recipient.
# The column `partner_Name` holds the details of those in `partner`, and so on.
_LISTS = {"partner": ("agreement", "percentile", "domains"), "candidate": ()}
_WHY = "why"  # one text for all the partners, which is made from their figures
Row = dict[str, str]


def mails_without(table: pa.Table, person: Person) -> pa.Table:
    """`table` has the cells as the file holds them. It is returned itself if they are not in it."""
    if _OWN not in table.column_names:
        return table
    cells = {title: unguarded(table[title], True).to_pylist() for title in table.column_names}
    mails, own = _Mails(cells), person.among(cells[_OWN])
    changed: dict[int, Row] = {}
    for role in _LISTS.keys() & cells.keys():
        lists = person.lists_in(cells[role], cells[_OWN])
        names = list({name for listed in lists for name in listed})
        theirs = {name for name, same in zip(names, person.among(names), strict=True) if same}
        for number, listed in enumerate(lists):
            for place in [k for k, name in enumerate(listed) if name in theirs]:
                row = changed.setdefault(number, {t: cells[t][number] for t in cells})
                mails.erase(row, role, listed, place)
    if not changed and not own.any():
        return table
    written = table.to_pydict()
    for number, row in changed.items():
        for title, cell in row.items():
            if cell != cells[title][number]:
                text = pa.array([cell], pa.large_string())
                written[title][number] = guarded(text, title not in MAIL_IDS)[0].as_py()
    return pa.table(written, table.schema).filter(~own)


class _Mails:
    def __init__(self, cells: dict[str, list[str]]) -> None:
        self._cells = cells
        self._row_of = {name: number for number, name in enumerate(cells[_OWN])}
        self._contact = [t.removeprefix(f"{_OWN}_") for t in cells if t.startswith(f"{_OWN}_")]

    def erase(self, row: Row, role: str, listed: list[str], place: int) -> None:
        """Erase one of the people who are `listed` in the row's column `role`."""
        if role == "partner" and "schedule" in row:
            self._erase_from_schedule(row, listed, place)
        for detail in self._contact:
            if (title := f"{role}_{detail}") in row:
                row[title] = _replaced(row[title], self._details(listed, detail), place, FORGOTTEN)
        for title in row.keys() & _LISTS[role]:
            figures = _replaced(row[title], [None] * len(listed), place, "")
            row[title] = figures if figures.strip(BETWEEN) else ""
        listed[place] = FORGOTTEN
        if role == "partner" and _WHY in row and set(listed) <= {FORGOTTEN, WITHHELD}:
            row[_WHY] = ""
        row[role] = BETWEEN.join(listed)

    def _details(self, listed: list[str], detail: str) -> list[str | None]:
        """What their own rows say of these people; None for someone who has no row."""
        column = self._cells[f"{_OWN}_{detail}"]
        blanked = {name: name for name in ("", WITHHELD, FORGOTTEN)}
        return [column[self._row_of[n]] if n in self._row_of else blanked.get(n) for n in listed]

    def _erase_from_schedule(self, row: Row, listed: list[str], place: int) -> None:
        """A line such as `Round 2: table 5, with Ann, Bo` lists that round's entries in order."""
        first = self._contact[0]
        names: list[str | None] = [*row[f"partner_{first}"].split(BETWEEN)]
        if len(names) != len(listed):
            names = self._details(listed, first)
        rounds = row["round"].split(BETWEEN)
        mates = [k for k, number in enumerate(rounds) if number == rounds[place]]
        known = [listed[k] if names[k] == "" else names[k] for k in mates]
        row["schedule"] = re.sub(
            rf"(?ms)^(Round {rounds[place]}: .*?, with )(.*?)(?=\nRound \d+: |\Z)",
            lambda line: line[1] + _replaced(line[2], known, mates.index(place), FORGOTTEN, ", "),
            row["schedule"],
            count=1,
        )


def _replaced(
    cell: str, entries: Sequence[str | None], place: int, mark: str, between: str = BETWEEN
) -> str:
    """A cell that joins some `entries`, with a `mark` for one of them. None is an unknown entry."""
    pieces = cell.split(between)
    widths = [1 + (entry or "").count(between) for entry in entries]
    if len(pieces) == len(entries):
        widths = [1] * len(entries)
    spare = len(pieces) - sum(widths)  # the pieces that belong to unknown entries
    unknown = [k for k, entry in enumerate(entries) if entry is None]
    if spare < 0 or (spare and not unknown):  # a blank cell, or one that was edited by hand
        return cell and between.join([mark] * len(entries))
    start = sum(widths[:place]) + spare * all(k < place for k in unknown)
    end = sum(widths[: place + 1]) + spare * any(k <= place for k in unknown)
    return between.join([*pieces[:start], mark, *pieces[end:]])
