"""Mends a round whose mails have gone out: every pair that can stay does."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.intake.names import Names
from tigermatch.intake.pairs import PairsSource, has_usual_header, read_ends, within_cohort
from tigermatch.people import People
from tigermatch.rounds.plan import Plan
from tigermatch.rules.exclusions import Exclusions


class Repair:
    """The earlier pairs, with -1 for someone who is no longer in the export."""

    def __init__(self, source: PairsSource, people: People, plan: Plan) -> None:
        if people.numbered:
            raise InputError(
                "A repair needs an id column, since row numbers shift. Name one with `id`."
            )
        ids = people.ids
        if isinstance(source, Path) and source.resolve() in map(Path.resolve, plan.files):
            raise InputError(
                f"{source} is in the history. Take it out while you repair that round."
            )
        columns = read_ends(source, known := Names.of(people), None, "repair", titled=True)
        self._ids = ids
        self._written = np.stack([column.values(str, object) for column in columns], axis=1)
        self.pairs = np.stack(list(map(known.with_outsiders, columns)), axis=1).astype(np.int32)
        if not has_usual_header(columns) and not len(within_cohort(self.pairs)):
            raise InputError(
                f"{columns[0].source}: no row holds two ids of the export, so there is no pair to "
                "keep. Name the earlier round's folder, or its matches."
            )

    def changes(self, now: NDArray[np.int32], gone: NDArray[np.bool_]) -> pd.DataFrame:
        """change, a, b, reason: the pairs that ended, and those that are new."""
        ended, new = ~among(self.pairs, now), ~among(now, self.pairs)
        withdrew = ((self.pairs < 0) | gone[self.pairs]).sum(axis=1) > 0
        ids = self._ids.to_numpy(object)
        before = np.where(self.pairs < 0, self._written, ids[self.pairs])
        rows = [
            ("ended", *pair, "one of them withdrew" if left else "no longer allowed")
            for pair, left in zip(before[ended], withdrew[ended], strict=True)
        ]
        rows += sorted(("new", *sorted(pair), "") for pair in ids[now[new]])
        return pd.DataFrame(rows, columns=["change", "a", "b", "reason"], dtype=str)


def among(pairs: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which of `pairs` are among `others`, in either order."""
    return ~Exclusions(others).allows(*pairs.T)
