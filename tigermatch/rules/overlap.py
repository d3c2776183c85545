"""The `overlap` rule: two people share an option, such as a time slot."""

from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.groupings import GroupRule
from tigermatch.data.people import Column, People
from tigermatch.data.questions import MOST_OPTIONS
from tigermatch.errors import Faults, listed, quoted
from tigermatch.kernels.bits import pack, unpacked
from tigermatch.rules.attributes import AttributeRule, RuleSettings, few_classes, withheld
from tigermatch.settings import Titles
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold, members, selection
from tigermatch.text.options import options_in, tally
from tigermatch.text.words import is_word


class OverlapSettings(RuleSettings):
    kind: Literal["overlap"]
    attribute: Titles = Field(min_length=1)  # several columns are the rows of a grid
    options: tuple[str, ...] = ()
    least: int = Field(1, ge=1)
    busy: bool = False  # whether people ticked the options that do not suit them
    whole_group: bool = True  # whether all of a group share the options, or only each two of them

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
        self._least, self.whole_group = settings.least, settings.whole_group
        count, name = np.bitwise_count(self._chosen).sum(axis=1), columns[0].name
        barred = {f"{name} {'leaves no option' if settings.busy else 'is blank'}": count == 0}
        barred[f"{name} has fewer than {self._least} choices"] = count < self._least
        super().__init__(settings, few_classes(self._chosen), barred)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.bitwise_count(self._chosen[a] & self._chosen[b]).sum(axis=-1) >= self._least

    def for_group(self) -> GroupRule:
        """The rule that all the members of a group share the options."""
        anyone = np.bitwise_or.reduce(self._chosen, axis=0, keepdims=True)
        width = 64 * self._chosen.shape[1]
        traits = unpacked(self._chosen, width).compress(unpacked(anyone, width)[0], axis=1)
        return GroupRule(self.called(), traits, shared=self._least)


def shared_by_groups(rules: Iterable[Rule]) -> list[GroupRule]:
    """Those of the rules that are of this kind and hold for a whole group, as such."""
    return [r.for_group() for r in rules if isinstance(r, SharedOptions) and r.whole_group]


def _chosen(column: Column, settings: OverlapSettings) -> NDArray[np.uint64]:
    """[person, word]: the options that each one chose."""
    options = settings.options or options_in([tally(column)])
    chosen = Choices(options, settings.skip).by_cell(column)
    if settings.busy and not chosen.shape[1]:  # nobody ticked anything, so this row suits all
        return np.ones((len(column.codes), 1), np.uint64)
    return pack(chosen != settings.busy)[column.codes]


class Choices:
    """Reads the cells of a multi-select, less the options that are skipped or withhold."""

    def __init__(self, options: Collection[str], skip: Iterable[str]) -> None:
        self._skipped = set(map(fold, [*skip, *withheld(options)]))
        self.names = names = sorted(set(map(fold, options)) - self._skipped)
        self._places = {name: k for k, name in enumerate(names)}
        self._known = (*names, *self._skipped)

    def by_cell(self, column: Column) -> NDArray[np.bool_]:
        """[cell, option]."""
        if len(self._places) > MOST_OPTIONS:
            raise column.error(0, f"a rule takes {MOST_OPTIONS:,} options at most.")
        return members(column.parse(self._of), len(self._places))

    def _of(self, cell: str) -> list[int]:
        items = [item for item in selection(cell, self._known) if item not in self._skipped]
        if unknown := [i for i in items if i not in self._places and not is_word("withheld", i)]:
            raise ValueError(
                f"holds {quoted(unknown[0])}, which is not among {listed(self._places)}. "
                "List it under the rule's `options` or `skip`."
            )
        return [self._places[item] for item in items if item in self._places]
