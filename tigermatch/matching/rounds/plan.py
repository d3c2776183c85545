"""What is settled about a round before any pair is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.people import People
from tigermatch.errors import InputError, listed, row_list
from tigermatch.rules.exclusions import Exclusions, PairSet
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule
from tigermatch.text.mentions import Directory, named_pairs

WITHDREW, ONE_WITHDREW, BY_HAND = "withdrew", "one of them withdrew", "changed by hand"
NO_PAIRS = np.empty((0, 2), np.int32)


# Requests for a partner. One counts only if two people name each other unambiguously.


class Requests(NamedTuple):
    pairs: NDArray[np.int32]  # [pair, 2]: the mutual ones
    rows: NDArray[np.int64]  # [pair, 2]: where the two stand in the export

    def note_refused(self, refused: NDArray[np.bool_]) -> None:
        if refused.any():
            note(
                "Mutual requests that a rule, a veto, the history or another pair stands in the "
                f"way of: {refused.sum():,}, in {row_list(np.unique(self.rows[refused]))}."
            )


NO_REQUESTS = Requests(np.empty((0, 2), np.int32), np.empty((0, 2), np.int64))


def read_requests(names: Sequence[str], people: People) -> Requests:
    """The mutual requests in these columns, pooled: a first choice may be the other's second."""
    if not names:
        return NO_REQUESTS
    directory, columns = Directory.of(people), [people.attributes[name] for name in names]
    asked, unclear = [], np.zeros(len(people), bool)
    for column in columns:
        named = column.parse(directory.find)
        asked.append(named_pairs(column, [cell.sure for cell in named]))
        doubts = [cell.unfound > 0 or cell.possible > cell.sure for cell in named]
        unclear |= np.array(doubts)[column.codes]
    a, b = np.unique(np.vstack(asked), axis=0).T
    if sides := people.sides:  # a name of someone on both sides means the one on the other side
        twins = np.isin(a, sides.twins) | np.isin(b, sides.twins)
        across = ~twins | ((a < sides.first_count) != (b < sides.first_count))
        a, b = a[across], b[across]
    mutual, rows = PairSet(a, b).holds(b, a), columns[0].row_numbers
    unmet = {
        "the other person did not return": np.unique(rows[a[~mutual]]),
        "fit nobody who signed up, or no one person for sure": rows[unclear],
    }
    for why, where in unmet.items():
        if len(where):
            note(
                f"{columns[0].source}: requests under {listed(names)} that {why}: "
                f"{len(where):,}, in {row_list(where)}."
            )
    pairs = np.stack([a, b], axis=1)[mutual & (a < b)]
    return Requests(pairs, rows[pairs])


# The plan, and the rules that follow from it.


class History(Exclusions):
    reason = "they have met every candidate in an earlier round"
    short_name = "earlier rounds"


@dataclass(frozen=True)
class Plan:
    loads: Loads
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
    def capacity(self) -> NDArray[np.int32]:
        return self.loads.capacity

    def among(self, people: NDArray[np.int32]) -> "Plan":
        """For a part of a plan without pairs. Minimums and group limits hold only for the whole."""
        own = {name: getattr(self, name)[people] for name in ("withdrawn", "declined", "sat_out")}
        return replace(self, loads=Loads.up_to(self.capacity[people]), **own)

    @property
    def gone(self) -> NDArray[np.bool_]:
        return self.withdrawn | self.declined

    @property
    def present(self) -> NDArray[np.bool_]:
        """Who takes part."""
        return ~self.gone & (self.capacity > 0)

    def rules(self) -> list[Rule]:
        absences = {WITHDREW: self.withdrawn, "their capacity is 0": self.capacity == 0}
        rules: list[Rule] = [Absent(who, why) for why, who in absences.items() if who.any()]
        rules += [NoConsent(self.declined)] if self.declined.any() else []
        return [*rules, History(np.vstack(self.history))] if self.history else rules

    def recent_history(self) -> History:
        """The earlier rounds whose pairs may not be repeated, not even as a last resort."""
        return History(np.vstack(self.history[-(self.repeat_after or 0) :]))

    def forced_now(self) -> NDArray[np.int32]:
        return self.forced[~self.gone[self.forced].any(axis=1)]

    @staticmethod
    def note_forced_against(pool: Pool, pairs: NDArray[np.int32]) -> None:
        if len(pairs) and (against := np.count_nonzero(~pool.allows(*pairs.T.copy()))):
            note(f"Forced pairs that go against a rule, a veto or the history: {against:,}.")

    def check_forced(self, rules: Sequence[Rule], ids: pd.Index) -> None:
        pairs = self.forced_now()
        for rule in rules if len(pairs) else ():
            binding = isinstance(rule, Exclusions) and rule.source
            if binding and len(both := pairs[~rule.allows(*pairs.T.copy())]):
                raise InputError(
                    f"The forced pair {listed(ids[both[0]])} is also in {binding}. Remove it from "
                    "one of the two."
                )


# Repairs a round whose mails have gone out, keeping every pair that is still possible.


class Repair(NamedTuple):
    """The earlier pairs, with -1 for someone who is no longer in the export."""

    pairs: NDArray[np.int32]  # [pair, 2]
    written: NDArray[np.object_]  # the same, as the file names them
    ids: pd.Index
    left_out: pd.Index | None = None  # the ids of those who took part and had no partner, if known
    mailed: bool = True  # False if that run held back its mails

    def changes(
        self, now: NDArray[np.int32], gone: NDArray[np.bool_], by_hand: bool
    ) -> pd.DataFrame:
        """change, a, b, reason: the pairs that ended, and those that are new."""
        ended, new = ~among(self.pairs, now), ~among(now, self.pairs)
        withdrew = ((self.pairs < 0) | gone[self.pairs]).sum(axis=1) > 0
        ids = self.ids.to_numpy(object)
        before = np.where(self.pairs < 0, self.written, ids[self.pairs])
        otherwise = BY_HAND if by_hand else "no longer allowed"
        rows = [
            ("ended", *pair, ONE_WITHDREW if left else otherwise)
            for pair, left in zip(before[ended], withdrew[ended], strict=True)
        ]
        rows += sorted(("new", *sorted(pair), "") for pair in ids[now[new]])
        return pd.DataFrame(rows, columns=["change", "a", "b", "reason"], dtype=str)


def among(pairs: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which of `pairs` are among `others`, in either order."""
    return ~Exclusions(others).allows(*pairs.T)
