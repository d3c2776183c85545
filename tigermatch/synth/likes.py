"""A synthetic market of likes: everyone's true factors, and a log drawn from them."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.factors import MOST_FACTORS, Factors, Sides
from tigermatch.runtime.executor import Executor
from tigermatch.settings import Settings

_COMMUNITIES = 40
_COMMUNITY_SHARE = 0.5  # of the variance of a trait
_HOMOPHILY = 0.6  # the correlation of what people seek with what they are
_SPREAD = 1.3  # the standard deviation that traits add to a logit
_KEENNESS = 0.8  # likewise, of how readily a person likes
_BASE_LOGITS = np.array([-1.0, -0.6, -1.6], np.float32)  # by side
_REPLIES = 0.6  # the share of likes that get an answer
_PART = 1 << 16  # people
_AT_A_TIME = 1 << 16  # pairs
_START, _SECONDS = np.datetime64("2025-01-01T00:00:00"), 30 * 86_400


class LikesRecipe(Settings):
    """What to make. Traits cluster in communities, and the k-th trait matters as 1/√k."""

    people: int = Field(1000, ge=2, lt=2**30)
    others: int | None = Field(None, ge=0, lt=2**30)  # the second side; 0 for one population
    factors: int = Field(16, ge=3, le=MOST_FACTORS)  # two of them hold keenness and popularity
    decisions: float = Field(40, ge=0, le=10_000)  # that a person starts, on average
    popularity: float = Field(1, ge=0, le=5)  # the standard deviation that it adds to a logit
    seed: int = Field(0, ge=0)

    @property
    def counts(self) -> tuple[int, int]:
        return self.people, self.people if self.others is None else self.others

    @property
    def parts(self) -> int:
        return -(-sum(self.counts) // _PART)

    def bytes_needed(self, parts_at_once: int) -> int:
        total = sum(self.counts)
        deciding = min(total, parts_at_once * _PART)
        return int(8 * self.factors * total + 250 * self.decisions * deciding)

    def true_factors(self, executor: Executor | None = None) -> Factors:
        first, second = self.counts
        side = self._sides(np.arange(first + second))
        taste, appeal = np.empty((2, first + second, self.factors), np.float32)
        tasks = (partial(LikesRecipe._factors, number=number) for number in range(self.parts))
        for number, part in enumerate((executor or Executor()).in_order(self, tasks)):
            rows = slice(number * _PART, (number + 1) * _PART)
            taste[rows], appeal[rows] = part
        numbers = pd.Index(np.append(np.arange(first), np.arange(second)) + 1).astype(str)
        ids = (pd.Index(["p", "x", "y"]).take(side) + numbers).rename("id")
        weight = np.ones(len(side), np.float32)
        return Factors(ids, taste, appeal, "logistic", Sides.one_market(side), weight)

    def log(self, factors: Factors, number: int = 0) -> pd.DataFrame:
        """from, to, outcome, time: the decisions that one part's people start, and the replies.

        Activity is log-normal. Each decision is on the likelier to be liked of two random people.
        """
        random, (first, second) = np.random.default_rng([self.seed, 1, number]), self.counts
        people = self._people(number)
        activity = random.lognormal(-0.32, 0.8, len(people))  # its mean is 1
        a = people.repeat(random.poisson(self.decisions * activity))
        across = (a < first) & (second > 0)
        one, other = random.integers(first * across, first + second * across, (2, len(a)))
        b = np.where(_chances(factors, a, one) > _chances(factors, a, other), one, other)
        fresh = ~pd.Index(np.minimum(a, b) << 32 | np.maximum(a, b)).duplicated() & (a != b)
        a, b = a[fresh], b[fresh]
        liked = random.random(len(a)) < _chances(factors, a, b)
        seconds = random.integers(_SECONDS, size=len(a))
        answered = liked & (random.random(len(a)) < _REPLIES)
        back = b[answered], a[answered]
        liked = np.append(liked, random.random(len(back[0])) < _chances(factors, *back))
        seconds = np.append(seconds, seconds[answered] + random.integers(1, 86_400, len(back[0])))
        order = seconds.argsort(kind="stable")
        columns = {
            "from": factors.ids.take(np.append(a, back[0])[order]),
            "to": factors.ids.take(np.append(b, back[1])[order]),
            "outcome": pd.Index(["pass", "like"]).take(liked[order].astype(np.int8)),
            "time": np.datetime_as_string(_START + seconds[order]),
        }
        return pd.DataFrame(columns)

    def _people(self, number: int) -> NDArray[np.int64]:
        return np.arange(number * _PART, min((number + 1) * _PART, sum(self.counts)))

    def _sides(self, people: NDArray[np.int64]) -> NDArray[np.int8]:
        first, second = self.counts
        return ((1 + (people >= first)) * (second > 0)).astype(np.int8)

    def _factors(self, number: int) -> NDArray[np.float32]:
        """The taste and the appeal of one part."""
        shares = 1 / np.arange(1, self.factors - 1)
        scale = (_SPREAD**2 * shares / shares.sum()).astype(np.float32) ** 0.25
        random = np.random.default_rng([self.seed, 0])
        centres = random.standard_normal((_COMMUNITIES, len(scale)), np.float32)
        if number:  # every part has the centres of the first
            random = np.random.default_rng([self.seed, 0, number])
        side = self._sides(self._people(number))
        own, sought = random.standard_normal((2, len(side), self.factors - 1), np.float32)
        community = centres[random.integers(_COMMUNITIES, size=len(side))]
        traits = _mixed(community, own[:, 1:], _COMMUNITY_SHARE**0.5)
        taste, appeal = both = np.ones((2, len(side), self.factors), np.float32)
        appeal[:, 2:] = scale * traits
        taste[:, 2:] = scale * _mixed(traits, sought[:, 1:], _HOMOPHILY)
        taste[:, 0] = _BASE_LOGITS[side] + _KEENNESS * sought[:, 0]
        appeal[:, 1] = self.popularity * own[:, 0]
        return both


def people_table(factors: Factors) -> pd.DataFrame:
    table = pd.DataFrame({"id": factors.ids})
    if factors.sides.divide:
        table["side"] = pd.Index(["", "x", "y"]).take(factors.sides.side)
    return table


def _mixed(
    shared: NDArray[np.float32], own: NDArray[np.float32], correlation: float
) -> NDArray[np.float32]:
    return correlation * shared + (1 - correlation**2) ** 0.5 * own


def _chances(
    factors: Factors, a: NDArray[np.integer], b: NDArray[np.integer]
) -> NDArray[np.float64]:
    logits = np.empty(len(a))
    for start in range(0, len(a), _AT_A_TIME):
        part = slice(start, start + _AT_A_TIME)
        logits[part] = np.vecdot(factors.taste[a[part]], factors.appeal[b[part]])
    return 1 / (1 + np.exp(-logits))


# The synthetic market of Tomita, Togashi, Hashizume and Ohsaka (RecSys 2023).


def crowded_market(
    repliers: int, applicants: int, crowding: float, seed: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """p[applicant, replier] and q[replier, applicant]: own taste mixed with one shared order."""
    random = np.random.default_rng(seed)
    p, q = (
        (1 - crowding) * random.random(shape) + crowding * np.linspace(1, 0, shape[1])
        for shape in ((applicants, repliers), (repliers, applicants))
    )
    return p, q
