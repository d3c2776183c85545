"""Numbers, and bands of numbers, as people type them. A fault is a ValueError with its mend."""

import math
import re
from collections.abc import Collection
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.errors import quoted
from tigermatch.text.bulk import plain_numbers
from tigermatch.text.cells import fold
from tigermatch.text.words import bare, is_word, pattern

_OLDEST = 130
_LONGEST = 60
_FULL_SCORE = 100
_MOST_WRONG_CELLS = 1000
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_PLAIN = re.compile(r"[+-]?\d+(?:([.,])\d*)?(e[+-]?\d{1,3})?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_WORD_MEETS_DIGIT = re.compile(r"(?<=\d)(?=[a-z][a-z/])|(?<=[a-z]{2})(?=\d)")
_OTHER_MARK = {".": ",", ",": "."}
_NO_NUMBER = "is not a number. Mend it, or list it under `skip` in the config."


class TypedNumbers(Column):
    """A column whose numbers were stored as numbers, so that each point is a decimal one."""


class _Reading(NamedTuple):
    value: float  # with an `unclear` mark taken for a decimal one
    decimal: str = ""  # the decimal mark that the cell shows its writer to use
    unclear: str = ""  # the mark in `1.200` or `1,200`
    money: bool = False  # money has no thousandths, so an unclear mark separates thousands


def number(cell: str) -> float:
    """The value of `1.75`, `1,75`, `1 200`, `$1,200` or `21 años`; NaN for a blank.

    A bare `1.200` or `1,200` is refused. `numbers_in` can read it by the rest of its column.
    """
    return _value_alone(_read(cell)) if cell else math.nan


def numbers_in(
    column: Column, skip: Collection[str] = (), lenient: bool = False, *, scores: bool = False
) -> NDArray[np.float64]:
    """The value of each distinct cell. The rest of the column decides how `1.200` is read.

    The value is NaN for a blank, a cell in `skip`, "Prefer not to say" and the like, and, if
    `lenient`, anything else that is not a number. A number that stays ambiguous is always an error.
    With `scores`, whose unit does not matter, a point is taken as decimal if the column looks like
    a program's output.
    """
    skipped, texts = set(map(fold, skip)), pa.array(column.cells, pa.large_string())
    values = plain_numbers(texts)
    plain = ~np.isnan(values) & ~np.isin(values, plain_numbers(list(skipped)))
    point = pc.find_substring(texts, ".").to_numpy()
    pointed, size = plain & (point >= 0), np.abs(values)
    unclear = {mark: np.zeros(len(values), bool) for mark in _OTHER_MARK}
    unclear["."] = pointed & (pc.binary_length(texts).to_numpy() == point + 4)
    unclear["."] &= (size >= 1) & (size < 1000)
    shown, money, wrong = {"."} if (pointed & ~unclear["."]).any() else set(), False, {}
    for k in np.flatnonzero(~plain).tolist():
        values[k] = np.nan
        if (cell := column.cells[k]) and fold(cell) not in skipped:
            try:
                found = _read(cell)
            except ValueError as fault:
                if not lenient and not gives_no_answer(cell):
                    wrong[k] = f"{quoted(cell)} {fault}"
                continue
            values[k], money = found.value, money or found.money
            shown |= set(found.decimal)
            if found.unclear:
                unclear[found.unclear][k] = True
    if isinstance(column, TypedNumbers):
        shown, money = {"."}, False
    elif scores and not (shown or money or unclear[","].any()):
        shown = {"."} if _written_by_program(texts, values, unclear["."]) else shown
    for mark, which in unclear.items():
        decimal, thousands = mark in shown, money or _OTHER_MARK[mark] in shown
        if decimal == thousands:
            for k in np.flatnonzero(which).tolist():
                wrong[k] = f"{quoted(column.cells[k])} {_ambiguity(values[k])}"
        elif thousands:
            values[which] = np.round(1000 * values[which])
    column.refuse(dict(islice(wrong.items(), _MOST_WRONG_CELLS)))
    return values


def gives_no_answer(cell: str) -> bool:
    """Whether a cell says "No opinion", "Prefer not to say" or the like."""
    return is_word("no_opinion", cell) or is_word("withheld", cell)


def band(cell: str) -> tuple[float, float]:
    """The least and greatest value of `21`, `18-24`, `Under 18`, `65+` or `65 ou mais`."""
    text = _words(cell)
    money = bool(_around("money").search(text))
    text = " ".join(pattern("unit_years").sub("", text).split())

    def ends(kind: str) -> list[float]:
        found = _around(kind).fullmatch(text)
        parts = filter(None, found.groupdict().values()) if found else ()
        return [_value_alone(_read(part)._replace(money=money)) for part in parts]

    if found := ends("at most"):
        return -math.inf, found[0]
    if found := ends("at least"):
        return found[0], math.inf
    if found := ends("below"):
        return -math.inf, math.nextafter(found[0], -math.inf)
    if found := ends("above"):
        return math.nextafter(found[0], math.inf), math.inf
    found = ends("between") or [number(cell)]
    return min(found), max(found)


def age(cell: str) -> tuple[float, float]:
    """The least and greatest age that a cell allows. A year of birth is refused."""
    least, most = band(cell)
    if least > _OLDEST or most <= 0:
        raise ValueError("is not an age in years. Mend it, or list it under `skip` in the config.")
    return least, most


def _words(cell: str) -> str:
    """Folded, without accents, and with a space between a word and a digit."""
    if len(cell) > _LONGEST:
        raise ValueError(_NO_NUMBER)
    return _WORD_MEETS_DIGIT.sub(" ", bare(re.sub(r"(?<!\w)\.(?=\d)", "0.", cell)))


@cache
def _around(kind: str) -> re.Pattern[str]:
    """The expression for some words and signs around numbers. Its named groups are the numbers."""
    forms = {
        "money": r"^(?:(?:r|us)?[$€£¥]|<unit_money>) ?| ?(?:[$€£¥]|<unit_money>)$",
        "unit": r" ?(?:%|<unit_years>)$",
        "at most": r"(?:<band_at_most>|<=|≤) ?(?P<A>.+)|(?P<B>.+) <band_or_less>",
        "at least": r"(?:<band_at_least>|>=|≥) ?(?P<A>.+)|(?P<B>.+?) ?(?:\+|<band_or_more>)",
        "below": r"(?:<band_below>|<) ?(?P<A>.+)",
        "above": r"(?:<band_above>|>) ?(?P<A>.+)",
        "between": r"(?:<band_from> )?(?P<A>.+?) ?(?:-|<band_to>) ?(?P<B>.+)",
    }
    return re.compile(re.sub(r"<([a-z_]+)>", lambda word: pattern(word[1]).pattern, forms[kind]))


def _read(cell: str) -> _Reading:
    text, money = cell, 0
    if len(cell) > _LONGEST or not _PLAIN.fullmatch(cell):
        text, money = _around("money").subn("", _around("unit").sub("", _words(cell)))
    if money > 1:
        raise ValueError(_NO_NUMBER)
    if found := _AMBIGUOUS.fullmatch(text):
        return _Reading(float(text.replace(",", ".")), "", found[1], bool(money))
    if found := _GROUPED.fullmatch(text):
        whole, mark, decimal, fraction = found.groups()
        value = float(f"{whole.replace(mark, '')}.{fraction or 0}")
        return _Reading(value, decimal or _OTHER_MARK.get(mark, ""), "", bool(money))
    if (found := _PLAIN.fullmatch(text)) and math.isfinite(value := float(text.replace(",", "."))):
        return _Reading(value, found[1] or "", "", bool(money))
    raise ValueError(_NO_NUMBER)


def _value_alone(reading: _Reading) -> float:
    """The value of a cell on its own."""
    if reading.unclear and not reading.money:
        raise ValueError(_ambiguity(reading.value))
    return float(round(1000 * reading.value)) if reading.unclear else reading.value


def _ambiguity(value: float) -> str:
    return (
        f"could be thousands or a decimal. Write {1000 * value:.0f} for the one, or {value:.4f} "
        "for the other."
    )


def _written_by_program(
    texts: pa.Array, values: NDArray[np.float64], unclear: NDArray[np.bool_]
) -> bool:
    """Whether the points in numbers such as `1.234` look like a program's decimal points.

    They do if all numbers are like that, or if none of them ends in 0 and no other number is large.
    """
    whole = np.abs(values[~unclear & ~np.isnan(values)])
    padded = pc.ends_with(texts.filter(unclear), "0").true_count
    return not len(whole) or (not padded and whole.max() <= _FULL_SCORE)
