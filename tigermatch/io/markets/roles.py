"""Who proposes, and how many partners each person may have."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.people import Column, People
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, whole_number

_MOST_PLACES = 2**31 - 1


def capacity_of(value: object) -> int:
    """The capacity in a cell, or 1 for a blank. Raises a ValueError that says how to mend it."""
    if value is None or value == "":
        return 1
    places = whole_number(str(value)) if isinstance(value, str | Real) else None
    if places is None or places < 0:
        fault = "a capacity" if places is None else "allowed: a capacity cannot be negative"
        raise ValueError(f"is not {fault}. Give a whole number, 0 or more.")
    return min(places, _MOST_PLACES)


def set_capacities(
    capacity: NDArray[np.int32], given: Any, names: Names, source: str, faults: Faults
) -> None:
    if not isinstance(given, Mapping) and not hasattr(given, "items"):
        raise InputError(f'{source}: give capacities by name, as in {{"x": 2}}.')
    for name, value in given.items():
        try:
            capacity[_person(names, name, f"{source}, capacities")] = capacity_of(value)
        except InputError as unknown:
            faults.add(unknown)
        except ValueError as fault:
            place = f"{source}, the capacity of {quoted(name)}"
            faults.add(InputError(f"{place}: {quoted(value)} {fault}"))
        if faults.full:
            return


def named_proposers(given: Any, names: Names, source: str) -> NDArray[np.bool_] | None:
    """From names, or from one text that joins them with commas. No names: one population."""
    if isinstance(given, str):
        given = [given] if names.find(given) >= 0 else filter(str.strip, given.split(","))
    if not isinstance(given, Iterable):
        raise InputError(f"{source}: proposers is {quoted(given)}. Give a list of names.")
    proposing = np.zeros(len(names.ids), bool)
    place = f"{source}, proposers"
    proposing[[_person(names, name, place) for name in given]] = True
    return proposing if proposing.any() else None


def side_that_proposes(column: Column, asked: Any) -> NDArray[np.bool_] | None:
    """The rows on the side `asked` for; none if that names no side."""
    cells = column.parse(_side)
    if len(sides := sorted(set(cells))) != 2:
        raise InputError(
            f"{column.source}: the column {quoted(column.name)} holds {listed(sides)}. Use two "
            "sides, or remove the column for one population."
        )
    if asked is None:
        asked = next((side for side in sides if side.startswith("propos")), sides[0])
        note(f"The side {quoted(asked)} proposes. Choose the other with --proposers.")
    if not isinstance(asked, str) or fold(asked) not in sides:
        return None
    return (np.array(cells) == fold(asked))[column.codes]


def cohort_proposers(given: Any, people: People) -> NDArray[np.bool_] | None:
    """From ids, or from `column=value`, where a rule reads that column."""
    if not isinstance(given, str) or "=" not in given:
        return named_proposers(given, Names(people.ids), "settings")
    title, value = map(fold, given.split("=", 1))
    for column in people.attributes.values():
        if fold(column.name) == title and (rows := column.values(fold, object) == value).any():
            return rows
    raise InputError(
        f"proposers: nobody has {quoted(given)}. Name a value of a column that a rule reads "
        f"({listed(people.attributes) or 'there are none'})."
    )


def _side(cell: str) -> str:
    if not cell:
        raise ValueError("is no side. Put everyone on one of the two.")
    return fold(cell)


def _person(names: Names, name: object, place: str) -> int:
    try:
        return names.person(name)
    except ValueError as fault:
        raise InputError(f"{place}: {fault}") from None
