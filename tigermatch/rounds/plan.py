"""What is settled about a round before any pair is scored."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.own_matching import read_matching
from tigermatch.intake.pairs import PairsSource, read_any_pairs, within_cohort
from tigermatch.intake.paths import as_path
from tigermatch.intake.roles import capacity_of
from tigermatch.intake.table import read_table
from tigermatch.people import People
from tigermatch.results import Matching
from tigermatch.rounds.settings import RoundSettings
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent
from tigermatch.rules.rule import Rule, allowed_by
from tigermatch.runtime.folder import OUTPUTS, SUMMARY, earlier_table

WITHDREW = "withdrew"
NO_PAIRS = np.empty((0, 2), np.int32)


class History(Exclusions):
    reason = "they have met every candidate in an earlier round"


@dataclass(frozen=True)
class Plan:
    capacity: NDArray[np.int32]
    withdrawn: NDArray[np.bool_]
    sat_out: NDArray[np.bool_]
    forced: NDArray[np.int32]  # [pair, 2]
    history: list[NDArray[np.int32]]  # the pairs of each earlier round, oldest first
    trios: bool
    repeat_after: int | None
    files: list[Path]

    def rules(self) -> list[Rule]:
        absences = {WITHDREW: self.withdrawn, "their capacity is 0": self.capacity == 0}
        rules: list[Rule] = [Absent(who, why) for why, who in absences.items() if who.any()]
        return [*rules, History(np.vstack(self.history))] if self.history else rules

    def forced_now(self) -> NDArray[np.int32]:
        return self.forced[~self.withdrawn[self.forced].any(axis=1)]

    def check_forced(self, rules: Sequence[Rule], ids: pd.Index) -> None:
        pairs, excluding = self.forced_now(), [rule for rule in rules if type(rule) is Exclusions]
        if len(pairs) and len(both := pairs[~allowed_by(excluding, *pairs.T.copy())]):
            raise InputError(
                f"The forced pair {listed(ids[both[0]])} is also in the exclusion file. Remove it "
                "from one of the two."
            )


def read_plan(settings: RoundSettings, people: People, encoding: str | None) -> Plan:
    names, everyone = Names(people.ids), np.arange(len(people))
    if isinstance(settings.capacity, str):
        capacity = people.attributes[settings.capacity].values(capacity_of, np.int32)
    else:
        capacity = np.full(len(people), settings.capacity, np.int32)
    if settings.trios and capacity.max() > 1:
        raise InputError(
            "`trios` is for rounds in which everyone's capacity is 1. Remove one of the two."
        )
    for name in settings.withdrawn:
        if names.find(name) < 0:
            raise InputError(
                f"withdrawn: {quoted(name)} is not in the export. Mend the spelling or, if their "
                "row was deleted, take them off this list."
            )
    withdrawn = np.isin(everyone, [names.find(name) for name in settings.withdrawn])

    rounds = [pairs_file(path) for path in settings.history]
    met = [read_any_pairs(path, people.ids, _encoding(path, encoding)) for path in rounds]
    history = list(map(within_cohort, met))
    left_out = settings.sat_out or (_unmatched_beside(rounds[-1]) if rounds else None)
    if left_out:
        sat_out = np.isin(everyone, _sat_out(left_out, names, _encoding(left_out, encoding)))
    else:
        sat_out = ~np.isin(everyone, met[-1] if met else everyone)
    forced = (
        np.stack(read_matching(settings.forced, names, capacity, encoding), 1)
        if settings.forced
        else NO_PAIRS
    )
    files = [*rounds, *filter(None, (left_out, settings.forced))]
    return Plan(
        capacity, withdrawn, sat_out, forced, history, settings.trios, settings.repeat_after, files
    )


def pairs_file(path: Path) -> Path:
    """A table of pairs, or the matches of a run folder."""
    if found := earlier_table(path, "matches") if path.is_dir() else path:
        return found
    raise InputError(f"{path}: this folder holds no matches. Name the --out of an earlier match.")


def run_or_pairs(given: PairsSource | Matching) -> Any:
    """The pairs of a result or of a run folder, or else what was given."""
    if isinstance(given, str | os.PathLike):
        path = as_path(given)
        is_run = path.is_dir() and (earlier_table(path, "matches") or (path / SUMMARY).exists())
        return pairs_file(path) if is_run else path
    return given.pairs if isinstance(given, Matching) else given


def _encoding(path: Path, configured: str | None) -> str | None:
    """The config's encoding is that of the user's own files, not of a run folder's."""
    ours = path.stem in OUTPUTS["match"] and path.with_name(SUMMARY).exists()
    return None if ours else configured


def _unmatched_beside(matches: Path) -> Path | None:
    return earlier_table(matches.parent, "unmatched") if matches.stem == "matches" else None


def _sat_out(path: Path, names: Names, encoding: str | None) -> list[int]:
    table = read_table(path, ("id", "reason"), encoding=encoding)
    people = table.need("id", purpose="those who sat out").values(names.find, np.int64)
    reasons = table.find("reason")
    return (people[reasons.values(WITHDREW.__ne__, bool)] if reasons else people).tolist()
