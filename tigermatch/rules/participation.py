"""Rules about who takes part at all, or in one step of a round."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.sweep.rule import Rule


class Absent(Rule):
    """Some people meet nobody."""

    reason = "everyone else is out of this round"
    short_name = "being out of the round"

    def __init__(self, absent: NDArray[np.bool_], why: str = "") -> None:
        self._absent, self._why = absent, why

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return ~(self._absent[a] | self._absent[b])

    def strike(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        scores[np.flatnonzero(self._absent[rows])] = np.nan
        scores[:, np.flatnonzero(self._absent[cols])] = np.nan

    def barred(self) -> dict[str, NDArray[np.bool_]]:
        return {self._why: self._absent}


class NoConsent(Absent):
    """Those who did not consent to take part. This reason is reported before any other."""

    why = "did not consent to take part"
    short_name = "lack of consent"

    def __init__(self, absent: NDArray[np.bool_]) -> None:
        super().__init__(absent, self.why)


class Involving(Rule):
    """Allows only the pairs that include at least one of the `chosen` people."""

    reason = "this step is for others"

    def __init__(self, chosen: NDArray[np.bool_]) -> None:
        self._chosen = chosen

    def allows(self, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._chosen[a] | self._chosen[b]

    def classes(self) -> NDArray[np.integer]:
        return self._chosen.astype(np.int8)
