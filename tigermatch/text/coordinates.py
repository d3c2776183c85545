"""Latitudes and longitudes as people type them. A fault is a ValueError with its mend."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from tigermatch.text.cells import fold

_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?P<before>[nsew+-]?)\ ?(?P<degrees>(?:{_NUMBER}|\.\d+)(?:e[+-]\d\d?)?)
    (?:\ ?°\ ?(?:(?P<minutes>{_NUMBER})\ ?'\ ?(?:(?P<seconds>{_NUMBER})\ ?(?:"|''))?)?)?
    \ ?(?P<after>[nsew]?)""",
    re.VERBOSE,
)
_SIGNS = str.maketrans("º\u2032", "°'")
_BETWEEN = re.compile(r" ?[;,/|] ?| ")
_LONGEST = 100


class Axis(NamedTuple):
    name: str
    letters: str  # of the positive half, then of the negative
    least: int
    most: int

    def holds(self, degrees: Any) -> Any:
        """Whether a number, or each of an array, lies on the axis."""
        return (self.least <= degrees) & (degrees <= self.most)

    def degrees(self, cell: str) -> float:
        """The value of `-33.87`, `33,87 S` or `33°52'12"S`."""
        found = _ANGLE.fullmatch(_tidy(cell))
        if not found or (half := found["before"] + found["after"]) not in (
            "",
            *"+-",
            *self.letters,
        ):
            raise ValueError(f"is not a {self.name}. Write it in degrees, such as -33.87.")
        degrees, minutes, seconds = (
            float((found[part] or "0").replace(",", "."))
            for part in ("degrees", "minutes", "seconds")
        )
        value = (degrees + minutes / 60 + seconds / 3600) * (-1) ** (half in ("-", self.letters[1]))
        if not self.holds(value) or max(minutes, seconds) > 60:
            raise ValueError(
                f"is not a {self.name}, which runs from {self.least} to {self.most}. Check that "
                "the latitude comes first, and that no decimal mark is lost."
            )
        return value


LATITUDE, LONGITUDE = Axis("latitude", "ns", -90, 90), Axis("longitude", "ew", -180, 360)


def position(cell: str) -> tuple[float, float]:
    """The latitude and longitude in `52.52, 13.40`, `(52,52; 13,40)` or `33.87° S 151.21° E`."""
    text = _tidy(cell).strip("()[] ")
    halves = [(text[: cut.start()], text[cut.end() :]) for cut in _BETWEEN.finditer(text)]
    found = set()
    for north, east in halves:
        with suppress(ValueError):
            found.add((LATITUDE.degrees(north), LONGITUDE.degrees(east)))
    if len(found) != 1:
        raise ValueError(
            "is not a latitude (-90 to 90) and then a longitude. Write them as 52.52, 13.40."
        )
    return found.pop()


def _tidy(cell: str) -> str:
    text = fold(cell.translate(_SIGNS).replace("\u2033", '"'))
    return text.lstrip("'") if len(text) <= _LONGEST else ""
