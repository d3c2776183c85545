"""Who proposes, and how many partners each person may have."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.loads import UNLIMITED
from tigermatch.data.people import People
from tigermatch.errors import InputError, listed, quoted
from tigermatch.text.cells import fold, whole_number


def capacity_of(value: object, what: str = "capacity") -> int:
    """The limit in a cell, or 1 for a blank. Raises a ValueError that says how to mend it."""
    if value is None or value == "":
        return 1
    if type(value) is int and 0 <= value <= UNLIMITED:
        return value
    text = str(value).strip().removesuffix("+")  # a form's last option, `3+`, promises only 3
    places = whole_number(text) if isinstance(value, str | Real) else None
    if places is None or places < 0:
        fault = f"a {what}" if places is None else f"allowed: a {what} cannot be negative"
        raise ValueError(f"is not {fault}. Give a whole number, 0 or more.")
    return min(places, UNLIMITED)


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


def cohort_proposers(given: Any, people: People) -> NDArray[np.bool_] | None:
    """From ids, or from `column=value`, where a rule reads that column."""
    if not isinstance(given, str) or "=" not in given:
        return named_proposers(given, Names(people.real_ids, key=people.key), "settings")
    title, value = map(fold, given.split("=", 1))
    for column in people.attributes.values():
        if fold(column.name) == title and (rows := column.values(fold, object) == value).any():
            return rows
    raise InputError(
        f"proposers: nobody has {quoted(given)}. Name a value of a column that a rule reads "
        f"({listed(people.attributes) or 'there are none'})."
    )


def _person(names: Names, name: object, place: str) -> int:
    try:
        return names.person(name)
    except ValueError as fault:
        raise InputError(f"{place}: {fault}") from None
