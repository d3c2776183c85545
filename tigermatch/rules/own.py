"""A user's own rule, checked and given what the sweep needs."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.models.own import checked_sample, name_of, takes_two_arguments
from tigermatch.sweep.rule import Rule

RuleFunction = Callable[[NDArray[np.int32], NDArray[np.int32]], ArrayLike]


class OwnRule(Rule):
    def __init__(self, given: Rule | RuleFunction, ids: pd.Index) -> None:
        """Refuse a wrong shape or an asymmetric rule now, before any sweep."""
        if not isinstance(given, Rule) and not takes_two_arguments(given):
            raise InputError(f"{quoted(given)} is not a rule. Give a Rule, or `allows(a, b)`.")
        self.title, self._allows = f"The rule {name_of(given)}", getattr(given, "allows", given)
        self.reason = getattr(given, "reason", f"the rule {name_of(given)} rules out everyone")
        classes = given.classes() if isinstance(given, Rule) else None
        self._classes = None if classes is None else self._numbered(classes, len(ids))
        self._barred = given.barred() if isinstance(given, Rule) else {}
        people = checked_sample(len(ids))
        allowed = self.table(people, people)
        if (one_way := allowed & ~allowed.T).any():
            a, b = (quoted(ids[people[k]]) for k in np.argwhere(one_way)[0])
            raise InputError(
                f"{self.title} is not symmetric: it allows {a} with {b}, but not the "
                "other way round. Allow a pair only if both orders do."
            )
        if self._classes is not None:
            _, first, own = np.unique(self._classes[people], True, True)
            differs = allowed != allowed[np.ix_(first[own], first[own])]
            if (differs & (people[:, None] != people)).any():
                raise InputError(
                    f"{self.title} treats two people of one class differently. Give "
                    "`classes` only if `allows` depends on nothing but the two people's classes."
                )

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        if not len(a):
            return np.empty(0, bool)
        returned = self._allows(a.copy(), b.copy())  # type: ignore[operator]
        allowed = np.array(np.ma.filled(returned, False))
        if allowed.shape != a.shape or allowed.dtype != bool:
            raise InputError(
                f"{self.title} returned {allowed.dtype} of the shape {allowed.shape} for "
                f"{len(a):,} pairs. It must return one True or False for each."
            )
        return allowed

    def classes(self) -> NDArray[np.integer] | None:
        return self._classes

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return self._barred

    def _numbered(self, classes: ArrayLike, people: int) -> NDArray[np.integer]:
        if np.shape(classes) != (people,):
            raise InputError(f"{self.title} must give a class to all {people:,} people.")
        return pd.factorize(np.asarray(classes), use_na_sentinel=False)[0]
