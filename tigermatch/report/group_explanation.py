"""An account of one group: its pairs' scores, and the rules that it breaks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.matching.groups.problem import breaks
from tigermatch.report.obstacles import obstacles, too_low
from tigermatch.report.tables import aligned, number, printable
from tigermatch.sweep.pool import Pool


@dataclass(frozen=True, repr=False)
class GroupExplanation:
    """Print it to read it. A pair with no score has NaN, and is left out of the means and total."""

    model: str
    pairs: pd.DataFrame  # a, b, score
    members: pd.DataFrame  # id, mean: the mean of their scores with the others
    obstacles: list[str]  # each rule that a pair or the whole group breaks

    @property
    def total(self) -> float:
        return float(self.pairs["score"].sum())

    @property
    def eligible(self) -> bool:
        return not self.obstacles

    def __repr__(self) -> str:
        lines = [
            f"Group of {len(self.members)}",
            f"Total score under {self.model}: {number(self.total)}",
            f"Eligible: {'yes' if self.eligible else 'no, because of'}",
            *(f"  - {obstacle}" for obstacle in self.obstacles),
            *("", "Each member's mean score with the others", *aligned(self.members)),
            *("", "Each pair's score", *aligned(self.pairs)),
        ]
        return "\n".join(map(printable, lines))


def explain_group(
    cohort: Cohort, model: str, pool: Pool, members: NDArray[np.int32]
) -> GroupExplanation:
    ids, rules = cohort.ids, cohort.group_rules
    a, b = (members[ends] for ends in np.triu_indices(len(members), 1))
    pairs = pd.DataFrame({"a": ids.take(a), "b": ids.take(b)})
    pairs["score"] = pool.scorer.pairs(a, b).astype(float)
    means = pairs.melt("score", value_name="id").groupby("id", sort=False)["score"].mean()
    broken = [f"the whole group: {rule.title}" for rule in rules if breaks(rule, members[None])[0]]
    for one, other, score in zip(a, b, pairs["score"], strict=True):
        broken += _between(ids, pool, one, other, score)
    return GroupExplanation(model, pairs, means.reset_index(name="mean"), broken)


def _between(ids: pd.Index, pool: Pool, a: int, b: int, score: float) -> Iterator[str]:
    pair, names = (np.array([a], np.int32), np.array([b], np.int32)), (ids[a], ids[b])
    found = [*obstacles(pool, pair, pd.DataFrame(), names), *too_low(pool, score)]
    for obstacle in found + ["too little in common for a score"] * bool(np.isnan(score)):
        yield f"{ids[a]} and {ids[b]}: {obstacle}"
