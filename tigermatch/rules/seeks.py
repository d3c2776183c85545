"""The `seeks` rule: each one's attribute must be among what the other wants."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.people import People
from tigermatch.errors import quoted
from tigermatch.rules.attributes import AttributeRule, OneAttribute, blank
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import joint_classes
from tigermatch.sweep.rule import Rule
from tigermatch.text.cells import fold, members, selection
from tigermatch.text.genders import genders
from tigermatch.text.words import is_word

_MOST_VALUES = 1000


class SeeksSettings(OneAttribute):
    kind: Literal["seeks"]
    wants: str
    means: dict[str, str] = Field(default_factory=dict)  # a word, and the value that it stands for
    optional: bool = False  # whether a blank seeks everyone

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, self.wants

    def bind(self, people: People) -> Rule:
        return Seeks(self, people)


class Seeks(AttributeRule):
    def __init__(self, settings: SeeksSettings, people: People) -> None:
        own, wants = (settings.column(people, name) for name in settings.columns)
        for column in (own, wants):
            if len(column.cells) > _MOST_VALUES:
                raise column.error(
                    0, f"a seeks rule takes {_MOST_VALUES:,} distinct values at most."
                )
        means = {fold(word): fold(value) for word, value in settings.means.items()}
        if "h" in map(fold, own.cells):  # beside H for hombre or homem, M is mujer or mulher
            means = {"h": "man", "m": "woman"} | means
        has = own.parse(lambda cell: _own_values(means.get(fold(cell), cell)))
        values = {name: k for k, name in enumerate(sorted(set().union(*has)))}
        known = tuple(name for name in values if re.search(r"[,;|\[]", name))

        def sought(cell: str) -> list[int]:
            """The places of the values sought; one more place stands for one's own."""
            items = (means.get(item, item) for item in selection(cell, known))
            names = {name for item in items for name in genders(item) or [item]}
            everyone = any(is_word("every_gender", name) for name in names - values.keys())
            if everyone or (settings.optional and not cell):
                return list(values.values())
            alike = any(is_word("own_gender", name) for name in names - values.keys())
            return [values[name] for name in names if name in values] + [len(values)] * alike

        size = len(values) + 1
        kinds, kind = _distinct(members([[values[n] for n in names] for names in has], size))
        self._own = own.by_row(kind)
        # Each distinct pair of an own value and a wish, since a wish may refer to one's own.
        pair = joint_classes(self._own, wants.codes)
        its_kind = np.empty(int(pair.max()) + 1, kind.dtype)
        its_cell = np.empty(len(its_kind), wants.codes.dtype)
        its_kind[pair], its_cell[pair] = self._own, wants.codes
        wished = members(wants.parse(sought), size)[its_cell]
        wished |= wished[:, -1:] & kinds[its_kind]
        wishes, wish = _distinct(wished)
        self._wants = wish[pair]
        self._seeks = wishes.astype(np.float32) @ kinds.T.astype(np.float32) > 0
        classes = joint_classes(self._own, self._wants)
        super().__init__(
            settings, classes, blank(own) | ({} if settings.optional else blank(wants))
        )
        in_vain = (wishes.sum(axis=1) == 0)[self._wants] & wants.values(bool, bool)
        if in_vain.any():
            note(
                f"{in_vain.sum():,} of {len(people):,} people seek nothing that anyone has under "
                f"{quoted(own.name)}. Check that {quoted(wants.name)} uses the same words, or "
                "translate them with the rule's `means`."
            )

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._seeks[self._wants[a], self._own[b]] & self._seeks[self._wants[b], self._own[a]]


def _own_values(cell: str) -> set[str]:
    """One value, unless the cell is a JSON list or holds several genders."""
    items = selection(cell, ())
    if all(map(genders, items)):  # a trans woman is also among the women
        return {n for item in items for name in genders(item) for n in (name, name.split()[-1])}
    if cell.startswith("["):
        return {name for item in items for name in genders(item) or [item]}
    return {fold(cell)}


def _distinct(sets: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.integer]]:
    distinct, which = np.unique(sets, axis=0, return_inverse=True)
    return distinct, which.ravel().astype(np.min_scalar_type(len(distinct)))
