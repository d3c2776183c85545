"""What the sweep needs from a rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import Sets, pack
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import gathered
from tigermatch.sweep.regions import Regions

_PAIRS_AT_A_TIME = 1 << 22


class Rule(ABC):
    """A symmetric test of who may meet whom. People are positions in `cohort.ids`.

    A subclass needs only `allows`. Give it to `Cohort.with_rules`.

    >>> import tigermatch as tm
    >>> class OddWithEven(tm.Rule):
    ...     reason = "nobody of the other kind is left"
    ...     def allows(self, a, b):
    ...         return a % 2 != b % 2
    >>> cohort = tm.make_cohort(20)[0].with_rules(OddWithEven())
    >>> pairs = tm.match(cohort).pairs
    >>> bool((cohort.ids.get_indexer(pairs.a) % 2 != cohort.ids.get_indexer(pairs.b) % 2).all())
    True
    """

    reason: str  # for someone whose last candidates this rule took away
    short_name = ""  # for messages, where the start of its `reason` will not do
    one_way = False  # if so, `allows` says only whether `b` may stand on the list of `a`
    is_vetoes = False  # whether it holds the Mandatory answers, which a screen may apply too

    @abstractmethod
    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each `a[k]` may meet `b[k]`."""

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        """[row, column]: `allows` for all against all."""
        allowed = self.allows(rows.repeat(len(cols)), np.tile(cols, len(rows)))
        return allowed.reshape(len(rows), len(cols))

    def called(self) -> str:
        """Its name in messages."""
        return self.short_name or self.reason.rsplit(" rules out", 1)[0]

    def for_lists(self) -> "Rule":
        """The rule as it holds for recommendations. Only this may be `one_way`."""
        return self

    def among(self, people: NDArray[np.int32]) -> "Rule":
        """The rule for these people alone, by their places in `people`."""
        return _RuleAmong(self, people)

    def stages(self) -> list["Rule"]:
        """Ever stricter rules that end in this one, to say more closely why someone is alone."""
        return [self]

    def reasons(self, executor: Executor, people: NDArray[np.int32]) -> list[str]:
        return [self.reason] * len(people)

    def classes(self) -> NDArray[np.integer] | None:
        """A number for each person, if the rule treats all with the same number alike.

        The sweep then skips the blocks in which no two classes may meet.
        """
        return None

    def regions(self) -> Regions | None:
        """Where people are, if the rule goes by distance. The sweep skips blocks far apart."""
        return None

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        """People who can meet nobody because of their own entry, by the reason."""
        return {}

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        """Set to NaN the forbidden pairs of a scorer's block."""
        strike_unless(self.table(rows, cols), scores)

    def sets(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> Sets:
        """For each row, the set of the columns that it may meet. Spare bits may be set."""
        parts = []
        for some in np.array_split(rows, 1 + len(rows) * len(cols) // _PAIRS_AT_A_TIME):
            marks = np.ones((len(some), len(cols)), np.float32)
            self.strike(some, cols, marks)
            parts.append(pack(marks == 1))
        return np.concatenate(parts)


class _RuleAmong(Rule):
    def __init__(self, rule: Rule, people: NDArray[np.int32]) -> None:
        self._rule, self._people = rule, people
        self.reason, self.short_name, self.one_way = rule.reason, rule.short_name, rule.one_way
        classes = rule.classes()
        self._classes = None if classes is None else gathered(classes, people)
        regions = rule.regions()
        self._regions = regions and regions.among(people)

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._rule.allows(self._people[a], self._people[b])

    def table(self, rows: NDArray[np.int32], cols: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._rule.table(self._people[rows], self._people[cols])

    def classes(self) -> NDArray[np.integer] | None:
        return self._classes

    def regions(self) -> Regions | None:
        return self._regions

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return {reason: who[self._people] for reason, who in self._rule.barred().items()}

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        self._rule.strike(self._people[rows], self._people[cols], scores)


def allowed_by(
    rules: Sequence[Rule], a: NDArray[np.int32], b: NDArray[np.int32]
) -> NDArray[np.bool_]:
    if not rules:
        return np.ones(len(a), bool)
    allowed = rules[0].allows(a, b)
    for rule in rules[1:]:
        if 2 * len(left := np.flatnonzero(allowed)) < len(a):
            allowed[left] = rule.allows(a[left], b[left])
        else:
            allowed &= rule.allows(a, b)
    return allowed


def strike_unless(allowed: NDArray[np.bool_], scores: NDArray[np.float32]) -> None:
    # A float whose bits are all set is NaN. This has no branch to mispredict, as a mask would.
    bits = scores.view(f"i{scores.itemsize}")[: len(allowed), : allowed.shape[1]]
    bits |= np.subtract(allowed, 1, dtype=np.int8)
