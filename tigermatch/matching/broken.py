"""The rules that a hand-made matching breaks, pair by pair. A rule's words name no answer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.matching.rounds.plan import ONE_WITHDREW, WITHDREW, History
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule

People = NDArray[np.int32]
NO_CAPACITY = "one of them has a capacity of 0"
DECLINED = f"one of them {NoConsent.why}"
MET_BEFORE = "they met in an earlier round"
PARTED = "a forced pair is kept apart"


class Breach(NamedTuple):
    """The pairs that break one rule. -1 stands for nobody, where a rule is not about a pair."""

    rule: str
    a: People
    b: People

    def where(self, which: NDArray[np.bool_]) -> "Breach":
        return Breach(self.rule, self.a[which], self.b[which])


def in_words(rule: Rule) -> str:
    """What is wrong with a pair that this rule forbids."""
    if isinstance(rule, NoConsent):
        return DECLINED
    if isinstance(rule, Absent):
        return ONE_WITHDREW if WITHDREW in rule.barred() else NO_CAPACITY
    if isinstance(rule, History):
        return MET_BEFORE
    return "a Mandatory answer of one rules out the other" if rule.is_vetoes else rule.called()


def low_scores(pool: Pool, scores: NDArray[np.floating]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """The pairs that their scores make ineligible, by the cause."""
    yield "they have too few answers in common for a score", np.isnan(scores)
    yield "their score is not above min_score", scores <= pool.least_score


def beyond_limits(loads: Loads, a: People, b: People) -> Iterator[Breach]:
    """Capacities above 0, group limits and minimums."""
    partners = np.bincount(np.append(a, b), minlength=len(loads.capacity))
    over = (partners > loads.capacity) & (loads.capacity > 0)
    limits = {"one of them has more partners than their capacity": over}
    if groups := loads.groups:
        crowded = np.append(groups.totals(partners) > groups.capacity, False)[groups.of]
        limits["the group of one of them has more partners than its limit"] = crowded
    for rule, who in limits.items():
        yield Breach(rule, a, b).where(who[a] | who[b])
    short = np.flatnonzero(partners < loads.minimum).astype(np.int32)
    yield Breach("they have fewer partners than their minimum", short, np.full_like(short, -1))


def broken_table(ids: pd.Index, breaches: Iterable[Breach]) -> pd.DataFrame:
    """a, b, rule, in the order of the ids."""
    rules, a, b = zip(*breaches, strict=True)
    table = named_pairs(ids, np.concatenate(a), np.concatenate(b))
    table["rule"] = pd.Index(rules, dtype=str).repeat([len(one) for one in a])
    return table.sort_values(["a", "b"], key=lambda end: end.map(str), ignore_index=True)


def named_pairs(ids: pd.Index, a: People, b: People) -> pd.DataFrame:
    """a, b: the lesser id first, and a blank for nobody."""
    one, other = (np.array(ids.take(end).map(str), object) for end in (a, b))
    swap = (one > other) & (b >= 0)
    ends = {"a": np.where(swap, b, a), "b": np.where(swap, a, b)}
    return pd.DataFrame({name: ids.take(end).where(end >= 0, "") for name, end in ends.items()})
