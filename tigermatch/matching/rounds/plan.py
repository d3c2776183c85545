"""What is settled about a round before any pair is scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed
from tigermatch.matching.rounds.requests import Requests
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.sweep.rule import Rule

WITHDREW = "withdrew"
NO_PAIRS = np.empty((0, 2), np.int32)
BY_PERSON = ("capacity", "withdrawn", "declined", "sat_out")  # a plan's per-person fields


class History(Exclusions):
    reason = "they have met every candidate in an earlier round"


@dataclass(frozen=True)
class Plan:
    capacity: NDArray[np.int32]
    withdrawn: NDArray[np.bool_]
    declined: NDArray[np.bool_]  # who did not consent to take part
    sat_out: NDArray[np.bool_]
    forced: NDArray[np.int32]  # [pair, 2]
    requests: Requests
    history: list[NDArray[np.int32]]  # the pairs of each earlier round, oldest first
    trios: bool
    repeat_after: int | None
    files: list[Path]

    @property
    def gone(self) -> NDArray[np.bool_]:
        return self.withdrawn | self.declined

    def rules(self) -> list[Rule]:
        absences = {WITHDREW: self.withdrawn, "their capacity is 0": self.capacity == 0}
        rules: list[Rule] = [Absent(who, why) for why, who in absences.items() if who.any()]
        rules += [NoConsent(self.declined)] if self.declined.any() else []
        return [*rules, History(np.vstack(self.history))] if self.history else rules

    def forced_now(self) -> NDArray[np.int32]:
        return self.forced[~self.gone[self.forced].any(axis=1)]

    def check_forced(self, rules: Sequence[Rule], ids: pd.Index) -> None:
        pairs = self.forced_now()
        for rule in rules if len(pairs) else ():
            binding = isinstance(rule, Exclusions) and rule.source
            if binding and len(both := pairs[~rule.allows(*pairs.T.copy())]):
                raise InputError(
                    f"The forced pair {listed(ids[both[0]])} is also in {binding}. Remove it from "
                    "one of the two."
                )
