"""The settings of a cohort that comes as a file for each side."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from tigermatch.data.identity import Identity
from tigermatch.errors import listed
from tigermatch.settings import Settings, Titles
from tigermatch.text.cells import fold, grid_of, name_key

SIDE_COLUMN = "Side"  # added to the joined table, unless a `sides` rule names another


class Side(Identity):
    """One `[[side]]` table. What it leaves out of `Identity` is as the config says for both."""

    side: str = Field(min_length=1)
    file: str | None = None  # the file's name, for when the two have the same columns
    only: Titles = ()  # the columns that the other side's form lacks


class SideSettings(Settings):
    side: tuple[Side, ...] = ()
    same_column: tuple[dict[str, str], ...] = ()  # each gives one question's header by side
    shared_ids: bool | None = None  # whether one id in both files is one person

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        names = [side.side for side in self.side]
        if names and not len(names) == len({"", *map(fold, names)}) - 1 == 2:
            raise ValueError("give two [[side]] tables, such as for Mentor and for Mentee.")
        if self.same_column and not names:
            raise ValueError("[[same_column]] is for a file for each side. Add [[side]] tables.")
        for k, headers in enumerate(self.same_column, 1):
            if sorted(map(fold, headers)) != sorted(map(fold, names)):
                raise ValueError(f"same_column {k}: give a header for each of {listed(names)}.")
        for name in names:
            if len(set(map(name_key, own := self.own_headers(name)))) < len(own):
                raise ValueError(f"same_column: a header of {name} stands twice. Keep one table.")
        return self

    def own_headers(self, side: str) -> list[str]:
        """One side's header in each `[[same_column]]` table."""
        return [h for table in self.same_column for s, h in table.items() if fold(s) == fold(side)]

    def headers_in(self, side: str, names: Iterable[str]) -> dict[str, str]:
        """One side's header for each column. The config may call it by either side's header."""
        own = self.own_headers(side)
        known = {
            name_key(header): mine
            for table in reversed(self.side)
            for header, mine in zip(self.own_headers(table.side), own, strict=True)
        }

        def header(name: str) -> str:
            question, row = grid_of(name)
            in_grid = f"{known[name_key(question)]} [{row}]" if name_key(question) in known else ""
            return known.get(name_key(name)) or in_grid or name

        return {name: header(name) for name in names}
