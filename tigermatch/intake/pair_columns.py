"""The two columns that name scored pairs: whether they have a direction, or are two sides."""

import re
from dataclasses import replace
from itertools import product

import numpy as np

from tigermatch.errors import InputError, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.pairs import ends_in, has_usual_header
from tigermatch.intake.table import Table
from tigermatch.intake.text import whole_number
from tigermatch.intake.unread import is_limit, is_plain_fact
from tigermatch.intake.words import bare, has_word
from tigermatch.people import Column
from tigermatch.runtime.progress import note

_COUNTER = re.compile(r"(?<![^\W\d_])[abuv](?![^\W\d_])|\d+")  # as in `person a` and `node2`
_SAMPLE = 200
_MOST_WORDS = 2  # in a longer header, `to` and `from` are only grammar


def directed_ends(columns: list[Column]) -> list[Column]:
    """Who gives a score and who is given it, if headers such as `from` and `to` say so."""
    columns = [c for c in columns if len(c.name.split()) <= _MOST_WORDS]
    givers = [c for c in columns if has_word("giver_title", c.name)]
    receivers = [c for c in columns if has_word("receiver_title", c.name)]
    return next(([a, b] for a, b in product(givers, receivers) if a is not b), [])


def other_ends(table: Table, known: Names | None, scores: Column) -> list[Column]:
    """The columns that may name the pairs, where they have no usual header."""
    columns = table.columns.items()
    titled = {k: c for k, c in columns if c.name and not is_limit(c) and not is_plain_fact(c)}
    ends = ends_in(replace(table, columns=titled), known, scores)
    return ends if len(ends) == 2 else ends_in(table, known, scores)


def are_alike(a: Column, b: Column) -> bool:
    """Whether the headers name one kind of people, as `person 1` and `person 2` do."""
    stems = {_COUNTER.sub("", bare(column.name)) for column in (a, b)}
    return len(stems) == 1 or has_usual_header([a, b]) or bool(directed_ends([a, b]))


def check_shared_names(a: Column, b: Column) -> None:
    """Under headers that differ, a name in both is one person, but a number may be two."""
    if not (shared := (set(a.cells[:_SAMPLE]) - {""}).intersection(b.cells)):
        return
    numbers = {name for name in shared if whole_number(name) is not None}
    first = min(numbers or shared, key=lambda name: (len(name), name))
    found = f"{a.source}: {quoted(first)} stands under both {quoted(a.name)} and {quoted(b.name)}"
    if numbers:
        one, two = (quoted(f"{_side_of(column)} {first}") for column in (a, b))
        raise InputError(
            f"{found}. If each side has its own numbers, the two need different names: give "
            f"--numbering separate, which calls them {one} and {two}. If that is one person, give "
            "--numbering shared."
        )
    note(f"{found}, and is read as one person. If they are two, give --numbering separate.")


def named_by_header(column: Column) -> Column:
    """With `student 1` for the 1 under `student`."""
    side = _side_of(column)
    return replace(column, cells=[cell and f"{side} {cell}" for cell in column.cells])


def named_by_side(ids: Column, sides: Column) -> Column:
    """Likewise for a table of people, unless an id starts with its side already."""
    rows = zip(ids.values(str, object).tolist(), sides.values(str, object).tolist(), strict=True)
    cells = [
        name if not name or name.lower().startswith(f"{side.lower()} ") else f"{side} {name}"
        for name, side in rows
    ]
    distinct, codes = np.unique(np.array(cells, object), return_inverse=True)
    return replace(ids, cells=distinct.tolist(), codes=codes)


def sides_of(a: Column, b: Column) -> tuple[Column, Column]:
    """The ids and the sides of everyone in two columns with no name in common."""
    names = [[cell for cell in column.cells if cell] for column in (a, b)]
    rows = np.arange(sum(map(len, names)))
    sides = np.repeat([0, 1], list(map(len, names)))
    return (
        Column(a.source, "id", [*names[0], *names[1]], rows, rows),
        Column(a.source, "side", [_side_of(a), _side_of(b)], sides, rows),
    )


def _side_of(column: Column) -> str:
    return re.sub(r"(?i)[ _]id$", "", column.name)
