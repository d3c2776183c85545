"""What the engine says of people, for each kind of input."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.people import People
from tigermatch.data.results import Ends
from tigermatch.errors import InputError
from tigermatch.io.markets.market import SolveInput
from tigermatch.matching.rounds.sizes import size_text
from tigermatch.models.equal import Equal
from tigermatch.report.choices import ordinal
from tigermatch.report.group_explanation import GroupExplanation, explain_group
from tigermatch.report.own_lists import ListAccount, labels
from tigermatch.report.standing import Reference, Standing
from tigermatch.run import Run
from tigermatch.sweep.driver import best_candidates
from tigermatch.ui.setup import Account, Fit, Members, told_apart


class CohortAccount(Account):
    scale = "percentile"

    def __init__(self, run: Run) -> None:
        self._run, self._cohort = run, run.cohort
        people, plan = run.cohort.people, run.cohort.plan
        self._groups = run.read_groups_to_check(None, None, None)
        self._pool = run.group_pool if self._groups else run.pool
        self.names, self.capacity = Names.of(people), plan.capacity * plan.present
        self.labels = told_apart(_full_names(people), people.ids)
        self._label_of = dict(zip(people.ids, self.labels, strict=True)).__getitem__
        self.largest = int(self._groups.rooms.most.max()) if self._groups else 2 + plan.trios

    def fits(self, units: Sequence[Members]) -> list[Fit]:
        """For more than two, that of their median pair, as `explain` has it."""
        if self._run.settings.model_class() is Equal:
            return [Fit(np.nan, "")] * len(units)
        reference, (unit, pairs) = Reference.of(self._cohort.evidence, self._pool), _pairs(units)
        medians = pd.Series(self._pool.scorer.pairs(*pairs)).groupby(unit).median()
        standings = map(reference.standing, medians.reindex(range(len(units))))
        return [_at_percentile(standing) for standing in standings]

    def ids_of(self, person: int) -> list[str]:
        return [str(own) for own, one in self.names.exact.items() if one == person]

    def in_order(self, members: Members) -> Members:
        """Mentors first: by their file, or else because they take several partners."""
        if self._cohort.people.sides:
            return tuple(sorted(members))
        return tuple(sorted(members, key=lambda person: -self._cohort.plan.capacity[person]))

    def _of_group(self, members: Members) -> GroupExplanation:
        model, people = self._run.settings.model, np.array(members, np.int32)
        found = explain_group(self._cohort, model, self._pool, people)
        return found if self._groups else replace(found, group_rules=[])

    def why(self, members: Members, as_pair: bool = False) -> list[str]:
        if not as_pair and (self._groups or len(members) > 2):
            return self._of_group(members).in_words(self._label_of)
        return self._run.explain(*self._cohort.ids[list(members)]).in_words(self._label_of)

    def obstacles(self, members: Members) -> list[str]:
        found, name = self._of_group(members), self._label_of
        words = [f"The group as a whole breaks {title}." for title in found.group_rules]
        if self._groups and len(members) < (least := int(self._groups.rooms.least.min())):
            words.append(f"A group has {size_text(least, self.largest)} members.")
        for (a, b), causes in found.causes.items():
            pair = f"{name(a)} and {name(b)} may not meet. " * (len(members) > 2)
            words += [pair + cause.in_words(name(a), name(b)) for cause in causes]
        return words

    def check_lock(self, members: Members) -> None:
        if len(members) > self.largest:
            raise InputError(f"At most {self.largest} people can be locked together.")
        if self._of_group(members).group_rules:
            raise InputError("A group that breaks a rule for whole groups cannot be locked.")
        plan = replace(self._cohort.plan, forced=np.stack(_pairs([members])[1], axis=1))
        plan.check_forced(self._cohort.rules, pd.Index(self.labels))

    def best_for(self, person: int, count: int) -> list[int]:
        pool, own = self._pool, np.array([person], np.int32)
        lists = best_candidates(self._run.executor, pool, own, pool.everyone(), count)
        return lists.candidate[0, : lists.length[0]].tolist()

    def without_candidates(self) -> list[tuple[int, str]]:
        table, found = self._run.check(self._groups), []
        short = table["short_by"] > 0 if self._groups else table["candidates"] == 0
        for row in table[short].to_dict("records"):
            why = row["reason"] or "too few may meet them to fill a group"
            if row.get("gain"):
                veto = f"their Mandatory answer on “{row['mandatory']}”"
                why += f"; without {veto}, {row['gain']:,} more could"
            found.append((self.names.find(row["id"]), why))
        return found


class ChoicesAccount(Account):
    def __init__(self, given: SolveInput) -> None:
        self._lists, self._scored = ListAccount(given), given.scored
        self.names = given.market.listings.names
        self.capacity = given.market.loads.capacity * ~given.plan.gone
        self.labels = told_apart(labels(given), self.names.ids)
        self.scale = "score" if given.scored else "choice"

    def fits(self, units: Sequence[Members]) -> list[Fit]:
        """Where both sides rank, that of whoever stands first."""
        a, b = _pairs(units)[1]
        if self._scored:
            scores = self._lists.scores(a, b).tolist()
            return [Fit(s, "Not listed" if np.isnan(s) else f"Score {s:g}") for s in scores]
        own, theirs = self._lists.ranks(a, b), self._lists.ranks(b, a)
        return [
            Fit(rank, f"{ordinal(int(rank))} choice") if rank > 0 else Fit(np.nan, "Not chosen")
            for rank in np.where(own == 0, theirs, own).tolist()
        ]

    def badness(self, fit: Fit) -> float:
        return -fit.value if self._scored else fit.value

    def why(self, members: Members, as_pair: bool = False) -> list[str]:
        return self._lists.in_words(members[0], members[1], self.labels.__getitem__)

    def obstacles(self, members: Members) -> list[str]:
        return self._lists.obstacles(members[0], members[1], self.labels.__getitem__)

    def overloads(self, units: Sequence[Members]) -> list[str]:
        return self._lists.overloads(*_pairs(units)[1])

    def best_for(self, person: int, count: int) -> list[int]:
        return list(map(int, self._lists.best_for(person, count)))

    def without_candidates(self) -> list[tuple[int, str]]:
        table = self._lists.without_candidates()
        return list(zip(map(self.names.find, table["id"]), table["reason"], strict=True))


def _at_percentile(standing: Standing) -> Fit:
    """Pairs that tie count as they do in `Standing.in_words`, which a page shows beside it."""
    is_good = standing.lower >= standing.higher and standing.lower > 0
    percentile = standing.lower if is_good else standing.percentile
    if np.isnan(percentile):
        return Fit(percentile, "No score")
    whole = min(max(int(percentile), 1), 99)
    return Fit(whole, f"{ordinal(whole)} percentile", percentile)


def _pairs(units: Sequence[Members]) -> tuple[NDArray[np.int32], Ends]:
    """Each pair within them, and the number of its unit."""
    rows = [(k, *pair) for k, members in enumerate(units) for pair in combinations(members, 2)]
    unit, a, b = np.array(rows, np.int32).reshape(-1, 3).T.copy()
    return unit, (a, b)


def _full_names(people: People) -> list[str]:
    names = [""] * len(people)
    if (signups := people.signups) and signups.names:
        parts = zip(*(column.values(str, object) for column in signups.names), strict=True)
        for person, own in zip(signups.person.tolist(), parts, strict=True):
            if person >= 0:
                names[person] = " ".join(filter(None, own)) or names[person]
    return names
