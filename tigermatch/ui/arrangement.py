"""A run's pairs or groups, and the changes by hand that would bring two people together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tigermatch.data.people import Column
from tigermatch.errors import InputError
from tigermatch.io.tables.table import read_table
from tigermatch.ui.setup import Account, Members

GONE = -1  # a member who is no longer in the export


class Unit(NamedTuple):
    """A pair, a trio or a group."""

    members: Members
    name: str = ""  # of a group

    def changed(self, without: int | None, joined_by: int | None) -> "Unit":
        """Whoever joins takes the seat that is left, so that each side stays where it stood."""
        seats = [*self.members, *[None] * (without is None)]
        members = (joined_by if person == without else person for person in seats)
        return self._replace(members=tuple(person for person in members if person is not None))


class Change(NamedTuple):
    ended: tuple[Unit, ...]
    formed: tuple[Unit, ...]

    @property
    def key(self) -> str:
        """The same for two changes with the same effect."""
        return str([sorted(sorted(unit.members) for unit in units) for units in self])


class Arrangement:
    def __init__(self, account: Account, results: Path) -> None:
        self.account, self.results = account, results
        self.of_groups = (results / "groups.csv").exists()
        self.units = self._read_units()

    def _people(self, column: Column) -> list[int]:
        return self.account.names.places(column.cells)[column.codes].tolist()

    def _read_units(self) -> list[Unit]:
        path = self.results / ("groups.csv" if self.of_groups else "matches.csv")
        table = read_table(path, everything=True)
        ends = ["id"] if self.of_groups else ["a", "b"]
        rows = zip(*(self._people(table.need(end, purpose="ids")) for end in ends), strict=True)
        members = defaultdict[str, dict[int, None]](dict)
        group = table.find("group")
        for name, row in zip(group.values(str, object) if group else range(table.rows), rows):  # noqa: B905
            members[str(name)] |= dict.fromkeys(row)
        in_order = self.account.in_order
        return [Unit(in_order(tuple(own)), name * self.of_groups) for name, own in members.items()]

    @cached_property
    def unmatched(self) -> dict[int, str]:
        """Each one's reason."""
        table = read_table(self.results / "unmatched.csv", everything=True)
        people, reasons = (table.need(name, purpose="the unmatched") for name in ("id", "reason"))
        found = dict(zip(self._people(people), reasons.values(str, object), strict=True))
        return {person: reason for person, reason in found.items() if person != GONE}

    @cached_property
    def broken(self) -> list[Unit]:
        """Those that the run's audit found to break a rule."""
        if not (path := self.results / "broken.csv").exists():
            return []
        table = read_table(path, everything=True)
        if self.of_groups:
            names = set(table.need("group", purpose="groups").cells)
            return [unit for unit in self.units if unit.name in names]
        a, b = (self._people(table.need(end, purpose="ids")) for end in "ab")
        units = (
            u
            for one, other in zip(a, b, strict=True)
            for u in self.units_of(one)
            if other in u.members
        )
        return list(dict.fromkeys(units))

    @cached_property
    def newcomers(self) -> list[int]:
        """Who is in the export, but was not when the run was made."""
        known = self._units_by_person.keys() | self.unmatched.keys()
        return [person for person in range(len(self.account.labels)) if person not in known]

    @cached_property
    def is_whole(self) -> bool:
        """Whether all its members are still in the export."""
        return all(GONE not in unit.members for unit in self.units)

    @cached_property
    def _units_by_person(self) -> dict[int, list[Unit]]:
        found = defaultdict(list)
        for unit in self.units:
            for person in unit.members:
                found[person].append(unit)
        return found

    def units_of(self, person: int) -> list[Unit]:
        return self._units_by_person.get(person, [])

    def partners_of(self, person: int) -> list[int]:
        return [one for unit in self.units_of(person) for one in unit.members if one != person]

    def unit_with(self, members: Sequence[int]) -> Unit:
        for unit in self.units_of(members[0]) if members else ():
            if set(members) == set(unit.members):
                return unit
        raise InputError("These people are no longer together, so nothing was changed.")

    def ways_to_join(self, one: int, other: int) -> list[Change]:
        if one == other or other in self.partners_of(one):
            return []
        ways = [*self._taking_in(one, other), *self._taking_in(other, one)]
        if not self.of_groups and self._has_room(one) and self._has_room(other):
            ways.insert(0, Change((), (Unit((one, other)),)))
        return list({way.key: way for way in ways if self._is_possible(way)}.values())

    def _has_room(self, person: int) -> bool:
        return len(self.units_of(person)) < int(self.account.capacity[person])

    def _taking_in(self, host: int, guest: int) -> Iterator[Change]:
        """The guest joins the host, in a free seat or in that of someone who takes the guest's."""
        origins = [*self.units_of(guest), *[None] * self._has_room(guest)]
        for unit, origin in product(self.units_of(host), origins):
            free = [None] * (len(unit.members) < self.account.largest)
            for leaving in [*(person for person in unit.members if person != host), *free]:
                changed = [unit.changed(leaving, guest)]
                changed += [origin.changed(guest, leaving)] if origin else []
                ended = (unit, origin) if origin else (unit,)
                yield Change(ended, tuple(new for new in changed if len(new.members) > 1))
                if origin and leaving is not None and len(origin.members) == 2:
                    yield Change(ended, (changed[0],))  # the two who are left may not suit

    def _is_possible(self, change: Change) -> bool:
        """With several partners each, a swap could pair someone with themselves, or twice."""
        for unit in change.formed:
            members = set(unit.members)
            others = (own for own in self.units_of(unit.members[0]) if own not in change.ended)
            if len(members) < len(unit.members) or any(members == set(o.members) for o in others):
                return False
        return True

    def after(self, change: Change) -> list[Unit]:
        return [unit for unit in self.units if unit not in change.ended] + list(change.formed)

    def left_alone_by(self, change: Change) -> list[int]:
        placed = {person for unit in change.formed for person in unit.members}
        freed = dict.fromkeys(person for unit in change.ended for person in unit.members)
        return [p for p in freed if p not in placed and set(self.units_of(p)) <= set(change.ended)]

    def since(self, earlier: "Arrangement") -> Change:
        before, now = ({frozenset(unit.members) for unit in a.units} for a in (earlier, self))
        return Change(
            tuple(unit for unit in earlier.units if frozenset(unit.members) not in now),
            tuple(unit for unit in self.units if frozenset(unit.members) not in before),
        )

    def table(self, units: Sequence[Unit]) -> pd.DataFrame:
        """As `--audit` takes it."""
        ids = np.asarray(self.account.names.ids, object)
        if self.of_groups:
            rows = [(unit.name, ids[person]) for unit in units for person in unit.members]
            return pd.DataFrame(rows, columns=["group", "id"], dtype=str)
        pairs = [(ids[a], ids[b]) for unit in units for a, b in combinations(unit.members, 2)]
        return pd.DataFrame(pairs, columns=["a", "b"], dtype=str)
