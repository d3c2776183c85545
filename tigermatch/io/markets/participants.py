"""Who is in a market of lists, given that some have no list and some lists belong to groups.

Those who are chosen need not be named anywhere else, and a table of people may hold one side alone.
The owner of a group's list, such as a supervisor, is no participant.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, folded
from tigermatch.io.markets.identities import Identities, NamesWithAliases
from tigermatch.io.markets.rosters import Roster, side_name
from tigermatch.io.markets.sides import Sides

Chosen = Callable[[NDArray[np.intp]], list[Any]]  # the distinct names on these rows' lists
_SAMPLE = 200  # rows


class Elsewhere(NamedTuple):
    """The names that are known from anywhere but the lists."""

    roster: Roster | None
    ids: pd.Index  # of the roster
    mentioned: list[Any]  # in the arguments that give capacities, minimums or groups by name
    groups: list[Any]


class Participants(NamedTuple):
    names: Names
    with_groups: Names  # the same, and after them each group that has a list
    sides: Sides | None = None  # if it shows from where people are named
    unconfirmed: int = 0  # this many, the last of `names`, stand nowhere but on lists
    mentioned: int = 0  # this many, just before those, are known only from arguments

    @classmethod
    def plain(cls, names: Names, sides: Sides | None = None) -> "Participants":
        return cls(names, names, sides)


def of_table(
    owners: pd.Index, who: Identities | None, chosen: Chosen, elsewhere: Elsewhere, anyone: bool
) -> Participants:
    """`owners` has the distinct names with a row. With `anyone`, they may choose further names.

    A table of people that holds both sides, or one population, decides who takes part.
    """
    roster, listed = elsewhere.roster, elsewhere.ids
    tables = [one for one in (who, roster and roster.who) if one]
    inside = NamesWithAliases(listed, tables[-1:] if roster else [])
    known = inside.places(owners) >= 0
    is_group = _are_groups(owners, elsewhere) & ~known
    groups, outside = owners[is_group], ~known & ~is_group

    def sample(rows: NDArray[np.bool_]) -> list[Any]:
        parts = np.split(np.flatnonzero(rows), [_SAMPLE])
        return chosen(parts[0]) or chosen(parts[1])

    if roster and outside.any():
        apart = not roster.has_two_sides and not _any_known(sample(known), inside)
        if not apart or (known.any() and not _any_known(sample(outside), inside)):
            return _participants(listed, groups, tables)
        ids = owners[outside].append(listed)
        ours, theirs = who and side_name(who.ids), side_name(roster.ids)
        names = ours or "proposers", theirs or "receivers"
        sides = Sides(np.arange(len(ids)) < outside.sum(), names)
        return _participants(ids, groups, tables)._replace(sides=sides)
    people = _participants(listed if roster else owners[~is_group], groups, tables)
    all_own = not roster or (known.sum() == len(listed) and not roster.has_two_sides)
    if not (anyone and all_own) or _any_known(sample(~is_group), people.with_groups):
        return people
    others = chosen(np.flatnonzero(~is_group))
    return _with_chosen(people.names.ids, others, elsewhere.mentioned, groups, tables)


def of_mapping(keys: list[Any], chosen: Chosen, elsewhere: Elsewhere) -> Participants:
    """Each key takes part, and so do others if their side has no lists of its own."""
    owners, roster = typed_index(keys), elsewhere.roster
    tables = [roster.who] if roster else []
    is_group = _are_groups(owners, elsewhere)
    if is_group.any():
        is_group &= Names(elsewhere.ids).places(owners) < 0
    groups, people = owners[is_group], _participants(owners[~is_group], owners[is_group], tables)
    rows = np.flatnonzero(~is_group)
    first = next(filter(None, (chosen(rows[k : k + 1]) for k in range(len(rows)))), [])
    found = [k for k in map(people.names.find, first[:_SAMPLE]) if k >= 0]
    if not first or (not len(groups) and any(chosen(rows[k : k + 1]) for k in found)):
        return people
    ids, names = people.names.ids, chosen(rows)
    if any(isinstance(key, tuple) for key in keys):  # on a list, such a name looks like a tie
        return people
    others = [name for name in elsewhere.ids.tolist() if people.names.find(name) < 0]
    if not others and not _any_known(names, people.names):
        return _with_chosen(ids, names, elsewhere.mentioned, groups, tables)
    ids = _extended(ids, others)
    everyone = _extended(ids, [] if roster else elsewhere.mentioned)
    return _participants(everyone, groups, tables)._replace(mentioned=len(everyone) - len(ids))


def typed_index(names: list[Any]) -> pd.Index:
    index: pd.Index = pd.Index(list(names), dtype=object, tupleize_cols=False)
    return index.infer_objects()


def _are_groups(owners: pd.Index, elsewhere: Elsewhere) -> NDArray[np.bool_]:
    if not elsewhere.groups:
        return np.zeros(len(owners), bool)
    return np.asarray(folded(owners).isin(folded(typed_index(elsewhere.groups))))


def _any_known(texts: list[Any], names: Names) -> bool:
    return any(names.find(text) >= 0 for text in texts)


def _participants(ids: pd.Index, groups: pd.Index, tables: list[Identities]) -> Participants:
    names = NamesWithAliases(ids, tables)
    return Participants(
        names, NamesWithAliases(ids.append(groups), tables) if len(groups) else names
    )


def _with_chosen(
    ids: pd.Index,
    chosen: list[Any],
    mentioned: list[Any],
    groups: pd.Index,
    tables: list[Identities],
) -> Participants:
    """With the other side, of whom nobody has a row: those who are mentioned or chosen."""
    if not chosen:
        return _participants(ids, groups, tables)
    confirmed = _extended(ids, mentioned)
    everyone = _extended(confirmed, chosen, groups)
    choosers = side_name(tables[0].ids) if tables else None
    return _participants(everyone, groups, tables)._replace(
        sides=Sides(np.arange(len(everyone)) < len(ids), (choosers or "proposers", "receivers")),
        unconfirmed=len(everyone) - len(confirmed),
        mentioned=len(confirmed) - len(ids),
    )


def _extended(ids: pd.Index, names: list[Any], besides: pd.Index | None = None) -> pd.Index:
    """With those of `names` that are new, each in its first spelling."""
    known = Names(ids if besides is None or besides.empty else ids.append(besides))
    new = typed_index([name for name in names if known.find(name) < 0])
    if new.empty:
        return ids
    return typed_index([*ids.tolist(), *new[~folded(new).duplicated()].tolist()]).rename(ids.name)
