"""The `distance` rule: each of two people lies within the other's radius, along a great circle.

Places are points on the unit sphere, and a radius is the chord of its arc. So a pair costs no
trigonometry, and the poles and the date line are places like any other.
"""

from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.data.people import Column, People
from tigermatch.kernels.indices import positions
from tigermatch.kernels.jit import hot, inline
from tigermatch.rules.attributes import AttributeRule
from tigermatch.rules.numeric import ROUNDING, NumericSettings, Reader, Values
from tigermatch.settings import Titles
from tigermatch.sweep.regions import Regions, regions_of
from tigermatch.sweep.rule import Rule
from tigermatch.text.bulk import parse_others, plain_numbers
from tigermatch.text.coordinates import LATITUDE, LONGITUDE, Axis, position

_EARTH_RADIUS = 6371.0  # km
_IN_KM = {"km": 1.0, "miles": 1.609344}
_PLAIN_POSITION = r"^(-?\d+\.\d+), ?(-?\d+\.\d+)$"


class DistanceSettings(NumericSettings):
    kind: Literal["distance"]
    attribute: Titles = Field(min_length=1, max_length=2)  # latitude and longitude, or both in one
    radius: float | None = Field(None, ge=0)
    radius_column: str | None = None
    unit: Literal["km", "miles"]

    @model_validator(mode="after")
    def _has_radius(self) -> Self:
        if self.radius is None and not self.radius_column:
            raise ValueError("give a `radius`, or a `radius_column` of each person's own.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.attribute, *filter(None, [self.radius_column])

    def bind(self, people: People) -> Rule:
        return Distance(self, people)


class Distance(AttributeRule):
    def __init__(self, settings: DistanceSettings, people: People) -> None:
        unit = _IN_KM[settings.unit]
        units = {f"measure_{name}": size / unit for name, size in _IN_KM.items()}
        with settings.reading(people) as read:
            places = _places(read, settings.attribute)
            radius = read.gaps(settings.radius_column, settings.radius, units) * unit
        north, east = np.radians(places).T
        arc = np.minimum(radius / _EARTH_RADIUS, np.pi)
        chord = np.where(read.out(), np.nan, 2 * np.sin(arc / 2) + ROUNDING)
        points = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        self._people = np.stack([*points, chord**2], axis=1)  # [person, (x, y, z, chord²)]
        self._regions = regions_of(self._people[:, :3], chord)
        super().__init__(settings, None, read.barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        out = np.empty(len(a), np.bool_)
        _pairs(self._people, positions(a), positions(b), out)
        return out

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        out = np.empty((len(rows), len(cols)), np.bool_)
        _table(self._people[rows], self._people[cols].T.copy(), out)
        return out

    def regions(self) -> Regions | None:
        return self._regions


def _places(read: Reader, names: tuple[str, ...]) -> Values:
    """[person, (latitude, longitude)]."""
    if len(names) == 1:
        return read.values(names[0], partial(_positions, read), "a position")
    axes = zip(names, (LATITUDE, LONGITUDE), strict=True)
    degrees = [read.values(name, partial(_degrees, read, a), f"a {a.name}") for name, a in axes]
    return np.stack(degrees, axis=1)


def _degrees(read: Reader, axis: Axis, column: Column) -> Values:
    values = plain_numbers(pa.array(column.cells, pa.large_string()))
    others, found = parse_others(column, axis.holds(values), read.forgiving(axis.degrees, np.nan))
    values[others] = found
    return values


def _positions(read: Reader, column: Column) -> Values:
    texts = pa.array(column.cells, pa.large_string())
    halves = (pc.replace_substring_regex(texts, _PLAIN_POSITION, half) for half in (r"\1", r"\2"))
    values = np.stack([plain_numbers(half) for half in halves], axis=1)
    done = pc.match_substring_regex(texts, _PLAIN_POSITION).to_numpy(zero_copy_only=False)
    done &= LATITUDE.holds(values[:, 0]) & LONGITUDE.holds(values[:, 1])
    others, found = parse_others(column, done, read.forgiving(position, (np.nan, np.nan)))
    values[others] = np.reshape(found, (-1, 2))
    return values


@inline
def _reaches(one: Values, x: float, y: float, z: float, limit: float) -> bool:
    """Whether `one` and another person are within both their limits. NaN is within none."""
    apart = (one[0] - x) ** 2 + (one[1] - y) ** 2 + (one[2] - z) ** 2
    return (apart <= one[3]) & (apart <= limit)


@hot
def _pairs(
    people: Values, a: NDArray[np.int32], b: NDArray[np.int32], out: NDArray[np.bool_]
) -> None:
    for k in range(len(a)):
        other = people[b[k]]
        out[k] = _reaches(people[a[k]], other[0], other[1], other[2], other[3])


@hot
def _table(rows: Values, cols: Values, out: NDArray[np.bool_]) -> None:
    """`cols` is [axis, person], so that the inner loop works on vectors."""
    x, y, z, limit = cols[0], cols[1], cols[2], cols[3]
    for i in range(len(rows)):
        one, line = rows[i], out[i]
        for j in range(len(line)):
            line[j] = _reaches(one, x[j], y[j], z[j], limit[j])
