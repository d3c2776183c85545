"""A user's answers to what a table of `solve` leaves open."""

from typing import Literal

from tigermatch.settings import Settings, Titles


class TableOptions(Settings):
    cells: Literal["ranks", "scores"] | None = None  # of a grid
    zero: Literal["unranked", "first"] | None = None  # what a rank of 0 means
    numbering: Literal["shared", "separate"] | None = None  # of the two columns of scored pairs
    ignore: Titles = ()  # columns
