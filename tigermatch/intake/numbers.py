"""Numbers, and bands of numbers, as people type them. A fault is a ValueError with its mend."""

import math
import re

from tigermatch.intake.text import fold

_OLDEST = 130
_UNITS = re.compile(r"^[$€£¥]\s*|\s*([$€£¥%]|years?( old)?|yrs?)$")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d\d?)?")
_BELOW = re.compile(r"(?:under|below|(?:less|fewer|younger) than|<) ?(.+)")
_AT_MOST = re.compile(r"(?:up to|at most|<=|≤) ?(.+)|(.+) (?:or|and) (?:under|below|less|younger)")
_ABOVE = re.compile(r"(?:over|above|(?:more|older) than|>) ?(.+)")
_AT_LEAST = re.compile(r"(?:at least|>=|≥) ?(.+)|(.+?) ?(?:\+|(?:or|and) (?:over|more|older|up))")
_BETWEEN = re.compile(r"(.+?) ?(?:-|to) ?(.+)")


def number(cell: str) -> float:
    """The value of `1.75`, `1,75`, `1 200` or `$1,200`; NaN for a blank."""
    if not cell:
        return math.nan
    text = _UNITS.sub("", fold(cell))
    if (grouped := _GROUPED.fullmatch(text)) and (text.count(".") != 1 or grouped[3]):
        whole, mark, fraction = grouped.groups()
        if text.count(",") == 1 and mark == "," and not fraction and cell[0] not in "$£¥":
            raise ValueError("could be thousands or a decimal. Write it without the comma.")
        return float(f"{whole.replace(mark, '')}.{fraction or 0}")
    if len(text) > 40 or not _PLAIN.fullmatch(text):
        raise ValueError("is not a number. Mend it, or list it under `skip` in the config.")
    return float(text.replace(",", "."))


def band(cell: str) -> tuple[float, float]:
    """The least and greatest value of `21`, `18-24`, `Under 18` or `65+`."""
    text = _UNITS.sub("", fold(cell))
    if found := _AT_MOST.fullmatch(text):
        return -math.inf, number(found[1] or found[2])
    if found := _AT_LEAST.fullmatch(text):
        return number(found[1] or found[2]), math.inf
    if found := _BELOW.fullmatch(text):
        return -math.inf, math.nextafter(number(found[1]), -math.inf)
    if found := _ABOVE.fullmatch(text):
        return math.nextafter(number(found[1]), math.inf), math.inf
    if found := _BETWEEN.fullmatch(text):
        low, high = sorted((number(found[1]), number(found[2])))
        return low, high
    return number(cell), number(cell)


def age(cell: str) -> tuple[float, float]:
    """The band of an age. A year of birth must not pass for an adult's age."""
    least, most = band(cell)
    if least > _OLDEST or most <= 0:
        raise ValueError("is not an age in years. Mend it, or list it under `skip` in the config.")
    return least, most
