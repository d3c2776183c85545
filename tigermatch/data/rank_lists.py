"""Rank lists as arrays: the place that each person gives each item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from tigermatch.data.evidence import Evidence
from tigermatch.errors import InputError, listed, quoted
from tigermatch.settings import Settings, Titles
from tigermatch.text.cells import fold

MOST_ITEMS = 250  # in all of a person's lists; a place then fits 8 bits, and a distance 16
LEFT_OUT = 255  # the place of an item that is not in a list: last, and tied with the others
_ROWS_AT_A_TIME = 1 << 14

Places = NDArray[np.uint8]  # [person, item]; the lower the better, and equal places are a tie


class Ranking(NamedTuple):
    """One thing that people were asked to rank."""

    name: str
    items: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class RankLists(Evidence):
    kind = "rank lists"
    default_model = "kendall"

    rankings: tuple[Ranking, ...]
    places: Places  # the items of the rankings, side by side

    @classmethod
    def of(cls, parts: Sequence[tuple[Ranking, Places]], source: str) -> "RankLists":
        rankings, places = zip(*parts, strict=True)
        check_size(sum(len(ranking.items) for ranking in rankings), source)
        if short := [ranking for ranking in rankings if len(ranking.items) < 2]:
            raise InputError(
                f"{source}: {quoted(short[0].name)} has fewer than two items, so there is "
                "nothing to compare. Rank two at least."
            )
        if len({ranking.name for ranking in rankings}) < len(rankings):
            rankings = tuple(r._replace(name=f"{r.name} {k}") for k, r in enumerate(rankings, 1))
        return cls(
            rankings, np.ascontiguousarray(places[0] if len(parts) == 1 else np.hstack(places))
        )

    def blank(self) -> NDArray[np.bool_]:
        return blank_rows(self.places)


def blank_rows(places: Places) -> NDArray[np.bool_]:
    """Who listed no item at all."""
    blank = places[:, 0] == LEFT_OUT
    blank[blank] = places[blank].min(axis=1) == LEFT_OUT
    return blank


def spans(rankings: Iterable[Ranking]) -> list[slice]:
    """The columns of each ranking."""
    ends = np.cumsum([0, *(len(ranking.items) for ranking in rankings)]).tolist()
    return list(map(slice, ends, ends[1:]))


def check_size(items: int, source: str) -> None:
    if items > MOST_ITEMS:
        raise InputError(
            f"{source}: the lists have {items:,} items, and the limit is {MOST_ITEMS}. "
            "Keep the items that matter most."
        )


class ItemFinder:
    """Finds items by name, whatever their case or spacing."""

    def __init__(self, items: Sequence[object], source: str) -> None:
        check_size(len(items), source)
        self.items = names = tuple(map(str, items))
        # Whether a number in an array is an item's position. Otherwise it is its name.
        self.by_position = all(not n.isdigit() or n == str(k) for k, n in enumerate(names))
        self.numbers = {fold(item): k for k, item in enumerate(names)}
        if len(self.numbers) < len(items):
            twice = next(item for k, item in enumerate(names) if self.numbers[fold(item)] != k)
            raise InputError(f"{source}: two items are named {quoted(twice)}. Rename one.")

    @classmethod
    def among(cls, names: Iterable[str], source: str) -> "ItemFinder":
        """The distinct items among these names, in an order that does not depend on the rows."""
        spellings = {fold(name): name for name in sorted(filter(None, names), reverse=True)}
        return cls([spellings[key] for key in sorted(spellings, key=_natural)], source)

    def __call__(self, name: str) -> int:
        """-1 for a blank. A fault is a ValueError with its mend."""
        if name and fold(name) not in self.numbers:
            raise ValueError(f"is an unknown item. The items are {listed(self.items)}.")
        return self.numbers[fold(name)] if name else -1


def _natural(key: str) -> tuple[int, str]:
    return len(key) if key.isdigit() else 99, key


class Placed(NamedTuple):
    places: Places
    repeats: NDArray[np.bool_]  # the lists that name an item twice


def placed(orders: NDArray[np.integer], size: int, at: Places | None = None) -> Placed:
    """Places from [person, position] of item numbers, where -1 is a gap.

    An item's place is its position, unless `at` gives another. Of two places it takes the better.
    """
    places, repeats = np.empty((len(orders), size), np.uint8), np.zeros(len(orders), bool)
    positions = np.arange(orders.shape[1]).clip(max=MOST_ITEMS).astype(np.uint8)
    for start in range(0, len(orders), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        items, stated = orders[rows].astype(np.intp), positions[None] if at is None else at[rows]
        part = np.full((len(items), size + 1), LEFT_OUT, np.uint8)  # gaps go to the last
        np.put_along_axis(part, items, stated, axis=1)
        held, named = part[:, :size] != LEFT_OUT, orders[rows] >= 0
        if np.count_nonzero(held) < np.count_nonzero(named):
            repeats[rows] = held.sum(axis=1) < named.sum(axis=1)
            np.minimum.at(part, (np.arange(len(items))[:, None], items), stated)
        places[rows] = part[:, :size]
    return Placed(places, repeats)


class RankingColumns(Settings):
    """One [[ranking]] table, which says where a table holds a ranking."""

    name: str | None = None
    column: str | None = None  # holds a whole list in each cell, or is a grid's question
    columns: Titles = ()
    cells: Literal["places", "items"] | None = None  # what the cells of several columns hold
    items: Titles = ()
    chosen: str | None = None  # a multi-select; what it does not hold is left out of the list
    skip: Titles | None = None  # cells and items that are read as blanks

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.column) == bool(self.columns):
            raise ValueError("give `column` or `columns`, one of the two.")
        return self

    @property
    def titles(self) -> list[str]:
        return [*self.columns, *filter(None, (self.column, self.chosen))]


class RankListSettings(Settings):
    ranking: tuple[RankingColumns, ...] = ()
