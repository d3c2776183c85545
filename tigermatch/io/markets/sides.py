"""The two sides of a market for `solve`: who is on each, what it is called, and which proposes."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, ScoredListings
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.io.markets.roles import named_proposers
from tigermatch.io.markets.rosters import Placed
from tigermatch.kernels.jit import hot
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold
from tigermatch.text.words import is_word

UNNAMED = ("proposers", "receivers")


class Sides(NamedTuple):
    proposing: NDArray[np.bool_]
    names: tuple[str, str] = UNNAMED

    def members(self, name: object) -> NDArray[np.bool_] | None:
        """The side of this name, be it singular or plural. None if there is none."""
        for names in (self.names, UNNAMED) if isinstance(name, str) else ():
            keys = [fold(side).removesuffix("s") for side in names]
            if (key := fold(str(name)).removesuffix("s")) in keys:
                return ~self.proposing if keys.index(key) else self.proposing
        named = [side for side in self.names if side not in UNNAMED]
        if len(named) == 1 and is_word("offer_title", str(name)):  # what the students choose
            theirs = self.members(named[0])
            return None if theirs is None or is_word("offer_title", named[0]) else ~theirs
        return None

    def described(self, names: Names) -> str:
        """Each side's name and first member, for a message."""
        firsts = np.array([self.proposing.argmax(), self.proposing.argmin()])
        sides = zip(self.names, names.ids[firsts].tolist(), strict=True)
        return " and ".join(f"{quoted(side)} (such as {quoted(one)})" for side, one in sides)

    def led_by(self, proposing: NDArray[np.bool_]) -> "Sides":
        """With these proposers. The sides keep their names if they keep their members."""
        if np.array_equal(proposing, self.proposing):
            return self
        if not np.array_equal(proposing, ~self.proposing):
            return Sides(proposing)
        first, second = (
            usual if name in UNNAMED else name
            for name, usual in zip(self.names[::-1], UNNAMED, strict=True)
        )
        return Sides(proposing, (first, second))


def side_of(column: Column) -> str:
    """What a header such as `student id` calls the people under it."""
    return re.sub(r"(?i)[ _]id$", "", column.name)


def read_sides(
    implied: Sides | None,
    tables: Placed,
    asked: Any,
    choosers: NDArray[np.bool_] | None,
    grouped: NDArray[np.bool_] | None,
    names: Names,
    source: str,
) -> Sides | None:
    """From a column of sides, or else as the layout `implied`. None for one population.

    The side that is `asked` for proposes. By default the only side with lists does, that of the
    `choosers`, or else the only side of which nobody is `grouped`.
    """
    columns = [(roster.sides, person) for roster, person in tables if roster.sides]
    sides = implied
    if columns:
        each_its_own = all(len(column.cells) == 1 for column, _ in columns)
        for column, person in columns if each_its_own else columns[-1:]:
            sides = _in_column(column, person, sides, len(names.ids))
    if asked is not None:
        is_person = not columns and names.find(asked) >= 0
        named = sides.members(asked) if sides and not is_person else None
        one_name = isinstance(asked, str) and asked.strip() and "," not in asked
        if sides and named is None and one_name and names.find(asked) < 0:
            raise InputError(
                f"{source}, proposers: {names.unknown_fault(asked)} The sides are "
                f"{sides.described(names)}."
            )
        proposing = named_proposers(asked, names, source) if named is None else named
        return None if proposing is None else (sides or Sides(proposing)).led_by(proposing)
    if sides and columns and columns[-1][0].cells[1:]:
        if choosers is not None:
            swap = not choosers[sides.proposing].any()
        else:
            swap = grouped is not None and not grouped[~sides.proposing].any()
        if swap and not sides.names[0].startswith("propos"):
            sides = sides.led_by(~sides.proposing)
        note(f"The side {quoted(sides.names[0])} proposes. Choose the other with --proposers.")
    return sides


def _in_column(
    column: Column, person: NDArray[np.int32], implied: Sides | None, people: int
) -> Sides:
    cells = column.parse(_side)
    names = sorted(set(cells), key=lambda name: (not name.startswith("propos"), name))
    first = np.zeros(people, bool)
    first[person[(np.array(cells) == names[0])[column.codes] & (person >= 0)]] = True
    if len(names) == 2:
        return Sides(first, (names[0], names[1]))
    if len(names) == 1 and implied and len(own := np.unique(implied.proposing[first])) == 1:
        both = (names[0], implied.names[1]) if own[0] else (implied.names[0], names[0])
        return implied._replace(names=both)
    raise InputError(
        f"{column.source}: the column {quoted(column.name)} holds {listed(sorted(names))}. Use two "
        "sides, or remove the column for one population."
    )


def _side(cell: str) -> str:
    if not cell:
        raise ValueError("is no side. Put everyone on one of the two.")
    return fold(cell)


def check_sides(
    listings: Listings, proposing: NDArray[np.bool_], place: str, faults: Faults
) -> None:
    if isinstance(listings, ScoredListings):  # its lists would have to be sorted first
        owner, other = listings.a, listings.b
    elif _lists_own_side(listings.start, listings.other, proposing):
        owner, other = listings.owners(), listings.other
    else:
        return
    same = np.flatnonzero(proposing.take(owner) == proposing.take(other))
    same = same[owner[same] != other[same]]  # listing oneself is reported elsewhere

    def error(entry: int) -> InputError:
        one, two = (quoted(listings.names.ids[people[entry]]) for people in (owner, other))
        side = "both propose" if proposing[owner[entry]] else "neither proposes"
        return InputError(
            f"{place}: {one} lists {two}, but they are on the same side ({side}). Mend the "
            "list, the sides or the proposers, or name none for one population."
        )

    add_each(faults, same, error)


@hot
def _lists_own_side(
    start: NDArray[np.int64], other: NDArray[np.int32], proposing: NDArray[np.bool_]
) -> bool:
    for person in range(len(proposing)):
        for choice in other[start[person] : start[person + 1]]:
            if proposing[np.uint32(choice)] == proposing[person]:
                return True
    return False
