"""The `seeks` rule: each one's attribute must be among what the other wants."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.intake.text import fold, selection
from tigermatch.people import People
from tigermatch.rules.rule import Rule
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings

_MOST_VALUES = 5000
_EVERYONE = {"everyone", "everybody", "anyone", "anybody", "any", "all", "no preference"}
# Forms ask "I am a Woman" and "I seek Women".
_SAME_AS = {
    **dict.fromkeys(("men", "male", "males"), "man"),
    **dict.fromkeys(("women", "female", "females"), "woman"),
    **dict.fromkeys(
        ("non-binary", "non binary", "non-binary people", "nonbinary people"), "nonbinary"
    ),
}


class SeeksSettings(Settings):
    kind: Literal["seeks"]
    attribute: str
    wants: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.attribute, self.wants

    def bind(self, people: People) -> Rule:
        return Seeks(self, people)


class Seeks(Rule):
    def __init__(self, settings: SeeksSettings, people: People) -> None:
        own, wants = (people.attributes[name] for name in settings.columns)
        self.reason = f"the seeks rule on {own.name} rules out everyone"
        for column in (own, wants):
            if len(column.cells) > _MOST_VALUES:
                raise column.error(
                    0, f"a seeks rule takes {_MOST_VALUES:,} distinct values at most."
                )
        texts = own.parse(fold)
        values = {name: k for k, name in enumerate(sorted({"", *map(_plain, texts)}))}
        self._own = np.array([values[_plain(text)] for text in texts])[own.codes]

        known = set(texts) - {""}
        sets = [set(map(_plain, items)) for items in wants.parse(lambda c: selection(c, known))]
        seeks = np.zeros((len(sets), len(values)), bool)
        for row, names in zip(seeks, sets, strict=True):
            if any(name in _EVERYONE and name not in values for name in names):
                row[1:] = True
            row[[values[name] for name in names if name and name in values]] = True
        self._seeks, rows = np.unique(seeks, axis=0, return_inverse=True)
        self._wants = rows.ravel()[wants.codes]
        no_wants = np.array([not names for names in sets])[wants.codes]
        self._barred = {f"{own.name} is blank": self._own == 0, f"{wants.name} is blank": no_wants}
        if in_vain := np.count_nonzero((self._seeks.sum(axis=1) == 0)[self._wants] & ~no_wants):
            note(
                f"{in_vain:,} of {len(people):,} people seek nothing that anyone has under "
                f"{quoted(own.name)}. Check that {quoted(wants.name)} uses the same words."
            )

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._seeks[self._wants[a], self._own[b]] & self._seeks[self._wants[b], self._own[a]]

    def classes(self) -> NDArray[np.integer]:
        return self._own * len(self._seeks) + self._wants

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return self._barred


def _plain(name: str) -> str:
    return _SAME_AS.get(name, name)
