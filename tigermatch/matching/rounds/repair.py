"""Repairs a round whose mails have gone out, keeping every pair that is still possible."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.rules.exclusions import Exclusions


class Repair(NamedTuple):
    """The earlier pairs, with -1 for someone who is no longer in the export."""

    pairs: NDArray[np.int32]  # [pair, 2]
    written: NDArray[np.object_]  # the same, as the file names them
    ids: pd.Index

    def changes(self, now: NDArray[np.int32], gone: NDArray[np.bool_]) -> pd.DataFrame:
        """change, a, b, reason: the pairs that ended, and those that are new."""
        ended, new = ~among(self.pairs, now), ~among(now, self.pairs)
        withdrew = ((self.pairs < 0) | gone[self.pairs]).sum(axis=1) > 0
        ids = self.ids.to_numpy(object)
        before = np.where(self.pairs < 0, self.written, ids[self.pairs])
        rows = [
            ("ended", *pair, "one of them withdrew" if left else "no longer allowed")
            for pair, left in zip(before[ended], withdrew[ended], strict=True)
        ]
        rows += sorted(("new", *sorted(pair), "") for pair in ids[now[new]])
        return pd.DataFrame(rows, columns=["change", "a", "b", "reason"], dtype=str)


def among(pairs: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which of `pairs` are among `others`, in either order."""
    return ~Exclusions(others).allows(*pairs.T)
