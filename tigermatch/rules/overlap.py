"""The `overlap` rule: two people share an option, such as a time slot."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.people import Column, People
from tigermatch.data.questions import MOST_OPTIONS
from tigermatch.errors import Faults, listed, quoted
from tigermatch.kernels.bits import pack
from tigermatch.rules.attributes import AttributeRule, RuleSettings, few_classes, withheld
from tigermatch.settings import Titles
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold, members, selection
from tigermatch.text.options import split_cells, tally
from tigermatch.text.words import is_word


class OverlapSettings(RuleSettings):
    kind: Literal["overlap"]
    attribute: Titles = Field(min_length=1)  # several columns are the rows of a grid
    options: tuple[str, ...] = ()
    least: int = Field(1, ge=1)
    busy: bool = False  # whether people ticked the options that do not suit them

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute

    def bind(self, people: People) -> Rule:
        return SharedOptions(self, people)


class SharedOptions(AttributeRule):
    def __init__(self, settings: OverlapSettings, people: People) -> None:
        columns = [settings.column(people, name) for name in settings.attribute]
        chosen = []
        with Faults() as faults:
            for column in columns:
                with faults.collecting():
                    chosen.append(_chosen(column, settings))
        self._chosen = np.hstack(chosen)
        self._least = settings.least
        count, name = np.bitwise_count(self._chosen).sum(axis=1), columns[0].name
        barred = {f"{name} {'leaves no option' if settings.busy else 'is blank'}": count == 0}
        barred[f"{name} has fewer than {self._least} choices"] = count < self._least
        super().__init__(settings, few_classes(self._chosen), barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.bitwise_count(self._chosen[a] & self._chosen[b]).sum(axis=-1) >= self._least


def _chosen(column: Column, settings: OverlapSettings) -> NDArray[np.uint64]:
    """[person, word]: the options that each one chose."""
    found = settings.options or {o for cell in split_cells(tally(column)).values() for o in cell}
    skipped = set(map(fold, [*settings.skip, *withheld(found)]))
    places = {name: k for k, name in enumerate(sorted(set(map(fold, found)) - skipped))}
    if len(places) > MOST_OPTIONS:
        raise column.error(0, f"an overlap rule takes {MOST_OPTIONS:,} options at most.")
    sets = column.parse(partial(_places, places, skipped))
    if settings.busy and not places:  # nobody ticked anything, so this row of a grid suits all
        return np.ones((len(column.codes), 1), np.uint64)
    return pack(members(sets, len(places)) != settings.busy)[column.codes]


def _places(places: dict[str, int], skipped: set[str], cell: str) -> list[int]:
    items = [item for item in selection(cell, (*places, *skipped)) if item not in skipped]
    if unknown := [i for i in items if i not in places and not is_word("withheld", i)]:
        raise ValueError(
            f"holds {quoted(unknown[0])}, which is not among {listed(places)}. "
            "List it under the rule's `options` or `skip`."
        )
    return [places[item] for item in items if item in places]
