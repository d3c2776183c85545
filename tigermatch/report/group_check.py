"""Before groups are formed: who has too few candidates, the seats, and a quick trial."""

from typing import Any, NamedTuple

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Grouping
from tigermatch.errors import InputError
from tigermatch.matching.groups.bounds import fit
from tigermatch.matching.groups.grouping import form_groups
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.report.verdicts import sitting_out
from tigermatch.report.wording import counted_people, share_of_people
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool

_TRIAL = {"effort": 0.1, "time_limit": 5.0}


def candidates_needed(request: GroupRequest) -> int:
    """For the smallest shared room in every round, since no two people meet twice."""
    shared = request.rooms.least[request.rooms.most > 1]
    return max(int(min(shared, default=0)) - 1, 1) * request.options.rounds


def with_shortfall(candidates: pd.DataFrame, request: GroupRequest) -> pd.DataFrame:
    """The table of `check`, with how many more candidates each person would need."""
    table = candidates.copy()
    table.insert(2, "short_by", (candidates_needed(request) - table["candidates"]).clip(lower=0))
    return table


def shortfall_in_words(needed: int, short: int) -> str:
    who = f"{counted_people(short, 'has', 'have')} fewer" if short else "everyone has enough"
    return f"Each person needs at least {needed:,} whom they may meet, and {who}."


class GroupForecast(NamedTuple):
    people: int
    taking_part: int
    seated: int  # how many of those fit the groups' sizes, whatever the rules say
    trial: Grouping | None  # None if no group can be formed
    failure: str = ""  # why not

    @property
    def unmatched(self) -> int:
        return self.people if self.trial is None else len(self.trial.unmatched)

    def summary(self) -> dict[str, Any]:
        details = {} if self.trial is None else self.trial.details
        found = {name: details[name] for name in ("sit_outs", "conflicts") if name in details}
        counts = {"taking_part": self.taking_part, "fit_the_seats": self.seated}
        return counts | {"unmatched": self.unmatched} | found

    def words(self) -> str:
        some = "all" if self.seated == self.taking_part else f"only {self.seated:,} of the"
        seats = f"The seats fit {some} {self.taking_part:,} who take part."
        if self.trial is None:
            return f"{seats}\nA quick trial formed no group. {self.failure}"
        left = share_of_people(self.unmatched, self.people, "was", "were")
        trial = (
            f"In a quick trial, {left if self.unmatched else 'nobody was'} left without a place."
        )
        if self.trial.schedules is not None and (out := sitting_out(self.trial)["id"].nunique()):
            trial += f" {counted_people(out)} sat out a round or more."
        return f"{seats}\n{trial}"


def try_groups(
    executor: Executor, cohort: Cohort, pool: Pool, request: GroupRequest
) -> GroupForecast:
    """The trial's own notes name any rules in conflict."""
    plan, quick = cohort.plan, request._replace(options=request.options.model_copy(update=_TRIAL))
    rooms, present = request.rooms, int(plan.present.sum())
    counts = len(cohort), present, int(fit(rooms.least, rooms.most, present)[present])
    try:
        trial = form_groups(executor, cohort.ids, pool, plan, cohort.group_rules, quick)
    except InputError as fault:
        return GroupForecast(*counts, None, str(fault))
    return GroupForecast(*counts, trial)
