"""What is settled about a round of `solve` before any solver runs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.matching.rounds.plan import NO_PAIRS, History
from tigermatch.rules.exclusions import Exclusions


class OwnPlan(NamedTuple):
    """The market's loads give those who are gone a capacity and a minimum of 0."""

    declined: NDArray[np.bool_]  # who did not consent to take part
    withdrawn: NDArray[np.bool_]
    sat_out: NDArray[np.bool_]  # who had no partner in the last round
    excluded: NDArray[np.int32] = NO_PAIRS  # [pair, 2], as are the next two
    met: NDArray[np.int32] = NO_PAIRS
    forced: NDArray[np.int32] = NO_PAIRS  # none with someone who is gone
    files: tuple[Path, ...] = ()

    @classmethod
    def empty(cls, declined: NDArray[np.bool_]) -> "OwnPlan":
        return cls(declined, np.zeros_like(declined), np.zeros_like(declined))

    @property
    def gone(self) -> NDArray[np.bool_]:
        return self.withdrawn | self.declined

    @property
    def has_pairs(self) -> bool:
        return bool(len(self.excluded) or len(self.met) or len(self.forced))

    def rules(self) -> list[Exclusions]:
        """Those that bar any pair: the exclusions, and then the history."""
        rules = [Exclusions(self.excluded, "the exclusion file")] if len(self.excluded) else []
        return [*rules, History(self.met)] if len(self.met) else rules
