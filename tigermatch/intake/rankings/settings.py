"""The settings that say where a table holds its rank lists."""

from typing import Literal, Self

from pydantic import model_validator

from tigermatch.settings import Settings, Titles


class RankingColumns(Settings):
    """One [[ranking]] table."""

    name: str | None = None
    column: str | None = None  # of ordered cells, or the question of a grid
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
