"""Finds what each column of a table with a row for each person says: sides, limits and consent."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import id_keys
from tigermatch.data.own_lists import NUMBERED_ALIKE
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, add_each, quoted
from tigermatch.io.drafting.headers import asks_for, mentions, title
from tigermatch.io.forms.mail_checks import is_refused, lacks_addresses
from tigermatch.io.markets.identities import Identities, same_columns, texts_of, titled
from tigermatch.io.markets.options import TableOptions, column_of
from tigermatch.matching.rounds.settings import Consent, Purpose
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, name_key
from tigermatch.text.words import has_word, is_word, pattern

SIDE = ("side", "role")
_CONSENTS: dict[str, Purpose] = {
    "header_consent_to_take_part": "take part",
    "header_consent_to_contact": "be contacted",
    "header_opt_out_of_contact": "be contacted",
}


class Roster(NamedTuple):
    """A table with a row for each person, and its columns by what they mean."""

    who: Identities
    sides: Column | None
    capacities: Column | None
    minimums: Column | None
    groups: Column | None
    group_capacities: Column | None
    consents: list[tuple[Purpose, Column]]
    contact: list[Column]
    doubtful: Sequence[Column] = ()  # limits that may count the table's rows instead of partners

    @property
    def ids(self) -> Column:
        return self.who.ids

    @property
    def read(self) -> list[Column]:
        roles = self.sides, self.capacities, self.minimums, self.groups, self.group_capacities
        consents = (column for _, column in self.consents)
        return [*self.who.read, *filter(None, roles), *consents, *self.contact]

    @property
    def has_two_sides(self) -> bool:
        return bool(self.sides and len(set(map(fold, self.sides.cells))) > 1)

    def checked(self) -> "Roster":
        for column in self.doubtful:
            raise InputError(
                f"{column.source}: the column {quoted(column.name)} seems to count this table's "
                "rows, but a limit counts their partners. If it does count partners, or each row "
                "takes one, name it with --capacity or, beside --group, --group-capacity. To match "
                f"without it, give --ignore {quoted(column.name)}."
            )
        return self

    def only(self, rows: NDArray[np.bool_], options: TableOptions) -> "Roster":
        table, ids, *columns = self.who
        fewer = table.take(rows)
        (ids,), *columns = (same_columns(table, fewer, some) for some in ([ids], *columns))
        return roster_in(Identities(fewer, ids, *columns), options, bool(self.groups))

    def refusing(self, purpose: Purpose) -> NDArray[np.bool_]:
        """The rows without this consent. A side that left the question blank was not asked."""
        refusing = np.zeros(len(self.ids.codes), bool)
        side = self.sides.values(fold, object) if self.sides else np.zeros(len(refusing))
        for column in (column for to, column in self.consents if to == purpose):
            opt_out = has_word("opt_out", column.name) or has_word("withdrawal", column.name)
            answered = column.values(bool, bool)
            asked = np.isin(side, pd.unique(side[answered])) | (not answered.any())
            refusing |= asked & Consent(column=column.name, opt_out=opt_out).refusing(column)
        return refusing


Placed = Sequence[tuple[Roster, NDArray[np.int32]]]  # tables, and the person in each row


def roster_in(who: Identities, options: TableOptions, any_group: bool) -> Roster:
    """Without `any_group`, a column of groups counts only if it is named or has a limit."""
    table = who.table
    taken = [*who.read, *(titled(table, n) for n in options.columns if n not in options.contact)]
    free = [c for c in table.in_use() if c.name and not any(c is other for other in taken)]
    groups, shared = titled(table, options.group), titled(table, column_of(options.group_capacity))
    groups, shared = _group_columns(free, groups, shared, any_group or bool(options.group_capacity))

    def limit(named: tuple[str, ...], meaning: str) -> Column | None:
        # In a grid, a header such as Max is a person.
        found = (c for c in free if asks_for(meaning, c.name) and c.name not in who.ids.cells)
        return titled(table, column_of(named)) or next((c for c in found if c is not shared), None)

    named: list[tuple[Purpose, str]] = [("take part", name) for name in options.consent]
    named += [("be contacted", name) for name in options.contact_consent]
    consents = [(to, column) for to, name in named if (column := titled(table, name))]
    consents += [(to, c) for c in free for word, to in _CONSENTS.items() if asks_for(word, c.name)]
    roster = Roster(
        who,
        titled(table, options.side, *SIDE),
        limit(options.capacity, "capacity_title"),
        limit(options.minimum, "minimum_title"),
        groups,
        shared if groups else None,
        consents,
        [column for name in options.contact if (column := titled(table, name))],
    )
    limits = filter(None, (roster.capacities, roster.group_capacities))
    found = [column for column in limits if any(column is other for other in free)]
    return roster._replace(doubtful=[c for c in found if _counts_members(c, roster)])


def _counts_members(limit: Column, roster: Roster) -> bool:
    """As `Max projects per supervisor` does in a table of projects."""
    kind, nouns = side_name(roster.ids), pattern("load_noun").finditer(title(limit.name))
    counted = [noun[0].split()[-1] for noun in nouns]
    if kind:
        return f"{kind}s" in counted
    return bool(roster.groups and not roster.sides) and "projects" in counted


def _group_columns(
    free: list[Column], groups: Column | None, shared: Column | None, any_group: bool
) -> tuple[Column | None, Column | None]:
    """The groups and their capacities, as in `Lab` and `Max per lab`."""
    limits = [shared] if shared else [c for c in free if _is_upper_limit(c)]
    others = [c for c in free if not mentions("limit_title", c.name)]
    usual = [c for c in others if asks_for("group_title", c.name)]
    for limit in limits:
        for column in [groups] if groups else others:
            if _limits(limit, column):
                return column, limit
    shared = shared or next((c for c in limits if mentions("group_title", c.name)), None)
    if not groups and len(usual) == 1 and (shared or any_group):
        groups = usual[0]
    return groups or next((c for c in usual if title(c.name) == "group" and shared), None), shared


def _is_upper_limit(column: Column) -> bool:
    lower, own = mentions("lower_limit", column.name), asks_for("capacity_title", column.name)
    return mentions("limit_title", column.name) and not (
        lower or own or "size" in title(column.name)
    )


def _limits(limit: Column, groups: Column) -> bool:
    """Whether a header is that of the groups, and otherwise only says how many."""
    rest, found = re.subn(rf"\b{re.escape(title(groups.name))}('?s)?\b", " ", title(limit.name))
    rest = pattern("limit_title").sub(" ", pattern("load_noun").sub(" ", rest))
    return bool(found) and all(
        len(word) < 4 or word == "total" for word in re.findall(r"\w+", rest)
    )


def note_readings(roster: Roster) -> None:
    """Say how the limits were understood, unless their headers are the manual's."""
    read = {"capacity": roster.capacities, "minimum": roster.minimums}
    read |= {"group": roster.groups, "group_capacity": roster.group_capacities}
    own = (f"{quoted(c.name)} as {as_}" for as_, c in read.items() if c and name_key(c.name) != as_)
    if readings := ", ".join(own):
        note(f"{roster.ids.source}: reads {readings}.")


def contact_doubts(roster: Roster) -> Iterator[tuple[Column, str]]:
    """Before mails are written: someone may have refused them in a column that is not read."""
    for column in roster.who.table.in_use():
        place, unread = quoted(column.name), not any(column is other for other in roster.read)
        if unread and has_word("own_details", column.name) and is_refused(column.name, column):
            fault = (
                "looks like consent, and the mails would ignore that not everyone said yes. Give "
                f"--contact-consent {place}, or --ignore {place} if it is no consent."
            )
            yield column, fault
        elif any(column is other for other in roster.contact) and lacks_addresses(column):
            yield column, "holds no address. Give --contact the column where people typed theirs."


def side_name(column: Column) -> str | None:
    """What a header such as `Project code` calls the people under it."""
    found = pattern("member_title").search(title(column.name))
    return found[0] if found and is_word("member_id_title", title(column.name)) else None


def ids_of(roster: Roster, faults: Faults) -> pd.Index:
    """The people of a roster, in the order of its rows. Each needs an id of their own."""
    column = roster.ids
    keys = id_keys(ids := texts_of(column).rename("id"))
    blank, again = np.asarray(ids == ""), keys.duplicated()

    def duplicate(row: int) -> InputError:
        first, sides = int(np.argmax(keys == keys[row])), roster.sides
        two_sides = sides and sides.codes[first] != sides.codes[row]
        mend = NUMBERED_ALIKE if two_sides else " Keep one of the two."
        fault = f"the id {quoted(ids[row])} is a duplicate of row {column.row_numbers[first]}."
        return column.error(row, fault + mend)

    add_each(faults, np.flatnonzero(again & ~blank), duplicate)
    return ids[~(again | blank)]
