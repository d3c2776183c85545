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
from tigermatch.rounds.consent import without_consent
from tigermatch.rounds.requests import Requests, read_requests
from tigermatch.rounds.settings import RoundSettings
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.rules.rule import Rule
from tigermatch.runtime.folder import OUTPUTS, SUMMARY, earlier_table
from tigermatch.runtime.progress import note

WITHDREW = "withdrew"
NO_PAIRS = np.empty((0, 2), np.int32)
BY_PERSON = ("capacity", "withdrawn", "declined", "sat_out")  # such fields of a plan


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


def read_plan(settings: RoundSettings, people: People, encoding: str | None) -> Plan:
    names, everyone = Names.of(people), np.arange(len(people))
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
    met = [read_any_pairs(path, names, _encoding(path, encoding)) for path in rounds]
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
    declined = without_consent(settings.consents, people, "take part")
    if dropped := np.count_nonzero(declined[forced].any(axis=1)):
        note(f"Forced pairs that are dropped, since one of the two did not consent: {dropped:,}.")
    requests = read_requests([request.column for request in settings.request], people)
    files = [*rounds, *filter(None, (left_out, settings.forced))]
    return Plan(
        capacity,
        withdrawn,
        declined,
        sat_out,
        forced,
        requests,
        history,
        settings.trios,
        settings.repeat_after,
        files,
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
    ours = path.stem in OUTPUTS["match"] and as_path(path).with_name(SUMMARY).exists()
    return None if ours else configured


def _unmatched_beside(matches: Path) -> Path | None:
    return earlier_table(matches.parent, "unmatched") if matches.stem == "matches" else None


def _sat_out(path: Path, names: Names, encoding: str | None) -> list[int]:
    table = read_table(path, ("id", "reason"), encoding=encoding)
    people = table.need("id", purpose="those who sat out").values(names.find, np.int64)
    reasons = table.find("reason")
    if reasons:
        people = people[reasons.values(lambda why: why not in (WITHDREW, NoConsent.why), bool)]
    return people.tolist()
