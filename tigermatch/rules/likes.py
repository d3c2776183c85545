"""The rules that come with a log of likes: its sides, and who has answered whom."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.factors import NO_MARKET, Decisions, Sides
from tigermatch.rules.exclusions import Exclusions, PairSet
from tigermatch.sweep.rule import Rule


class AcrossSides(Rule):
    reason = "nobody on the other side of their market takes part"
    short_name = "the sides of the market"

    def __init__(self, sides: Sides) -> None:
        self._unknown = sides.market == NO_MARKET
        self._own, self._sought = sides.classes()

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._sought.take(a) == self._own.take(b)

    def classes(self) -> NDArray[np.integer]:
        return self._own

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return {"their side is unknown": self._unknown}


class Passed(Exclusions):
    reason = "a pass, one way or the other, rules out every candidate"
    short_name = "a pass"

    def __init__(self, decisions: Decisions) -> None:
        super().__init__(np.stack(decisions.of(~decisions.liked)[:2], axis=1))


class Answered(Exclusions):
    """Excludes pairs who liked each other.

    After a like with no answer, the receiver leaves the sender's recommendations, but the sender
    stays on the receiver's.
    """

    reason = "they have answered every candidate who is left"
    short_name = "having liked each other already"

    def __init__(self, decisions: Decisions) -> None:
        sender, receiver, _ = decisions.of(decisions.liked)
        self._likes = PairSet(sender, receiver)
        super().__init__(np.stack([sender, receiver], axis=1)[self._likes.holds(receiver, sender)])

    def for_lists(self) -> Rule:
        return _NotYetLiked(self._likes, self.reason)


class _NotYetLiked(Rule):
    one_way = True

    def __init__(self, likes: PairSet, reason: str) -> None:
        self._likes, self.reason = likes, reason

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return ~self._likes.holds(a, b)
