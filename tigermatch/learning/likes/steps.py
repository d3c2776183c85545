"""From a log of likes to factors: first the sides, then the fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.factors import NO_MARKET, Decisions, Factors, Labels, Sides
from tigermatch.errors import InputError
from tigermatch.learning.likes.factorisation import AlsSettings, fit_factors, fit_weights
from tigermatch.learning.likes.sides import (
    complete_sides,
    contradicted,
    doubtful,
    infer_sides,
    joined_markets,
    note_left_out,
    note_markets,
    split_by_gender,
    unrelated,
    without,
)
from tigermatch.models.factors import Factored, FactorSettings
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch

_COPIES = 4  # of everyone's factors, while the trial and the whole fit run side by side
_OTHER_SIDES = (
    'If the sides are not genders, give --side "", and list any gender column of --people under '
    "`ignore` in the config. If they are, give --people with whom each seeks, and a `seeks` rule. "
    "If anyone may meet anyone, give --one-population."
)


class Likes(NamedTuple):
    ids: pd.Index
    decisions: Decisions
    label: Labels  # from the sides or genders in the log and in the table of people
    side: NDArray[np.integer] | None = None  # if the people's rules give two; 0 where unknown
    mixed: bool = False  # whether the people have rules on sides that do not give two sides


class LogCounts(NamedTuple):
    people: int
    likes: int
    passes: int
    sides: list[int] | None  # how many are on each; None for one population
    markets: int
    without_a_side: int
    within_a_side: int  # decisions


class Factorized(NamedTuple):
    factors: Factors
    counts: LogCounts
    models: int | None = None  # one for everyone or one a direction; None if nothing was fitted
    without_history: int | None = None

    def summary(self) -> dict[str, Any]:
        fit = {"models": self.models, "without_history": self.without_history}
        return self.counts._asdict() | (fit if self.models else {})


def factorize_likes(
    executor: Executor, stopwatch: Stopwatch, likes: Likes, given: Factors | None, als: AlsSettings
) -> Factorized:
    """Find the sides and fit factors. If factors are `given`, only attach the log to them."""
    ids, decisions = likes.ids, likes.decisions
    if not given:
        size = _COPIES * 8 * als.factors * len(ids)
        must_fit(size, f"The factors of {len(ids):,} people", "Ask for fewer factors.")
    with stopwatch.stage("sides"):
        proposed = _sides(likes, given, als)
        sides = _without_doubtful(proposed, likes, given)
        counts = _counts(sides, decisions)
        if not likes.mixed:  # otherwise the rules decide, and no decision is left out
            note_left_out((sides.market == NO_MARKET) & decisions.involve(len(ids)))
            _note_within_a_side(counts.within_a_side, len(decisions.liked))
            note_markets(sides)
    if given:
        return Factorized(_with_log(given, sides, decisions), counts)
    with stopwatch.stage("factorize"):
        # Whoever may meet their own side needs a taste and an appeal of the same model.
        single = likes.mixed or ((sides.side == 0) & (sides.market != NO_MARKET)).any()
        side = np.zeros_like(sides.side) if single else proposed.side.clip(1)
        factors = fit_factors(executor, ids, decisions, side, als)
        new = ~decisions.involve(len(ids))
        factors.give_priors(new, sides.side)
    return Factorized(replace(factors, sides=sides), counts, 1 if single else 2, int(new.sum()))


def _with_log(own: Factors, sides: Sides, decisions: Decisions) -> Factors:
    """The user's factors with the log attached, and fusion weights fitted if they have none."""
    weight, (a, b, _) = own.weight, decisions
    if (weight == 1).all():
        one_way = Factored(own, FactorSettings()).directional()
        chances = np.array([one_way.pairs(a, b), one_way.pairs(b, a)], float)
        weight = fit_weights(decisions, chances, sides.side)
    return replace(own, sides=sides, decisions=decisions, weight=weight, held_out=None)


def _sides(likes: Likes, given: Factors | None, als: AlsSettings) -> Sides:
    if als.one_population:
        return Sides.one_market(np.zeros(len(likes.ids), np.int8))
    if given and given.sides.divide:
        return given.sides
    if likes.side is not None:
        return complete_sides(likes.decisions, likes.side)
    inferred = infer_sides(likes.decisions, len(likes.ids))
    apart = split_by_gender(inferred, likes.decisions, likes.label)
    if apart is not inferred and not likes.mixed:
        note(
            "Most people like one gender alone, so each is shown only to those who seek theirs. "
            "If anyone may meet anyone, give --one-population."
        )
    elif inferred.side.any() and not likes.label.any() and not likes.mixed:
        note(
            "Sides are inferred from who answers whom. If they are genders, whoever seeks only "
            "their own lands on the wrong one: give the log a gender column, or --people."
        )
    sides = joined_markets(apart, likes.label)
    if joined := apart.markets - sides.markets:
        note(
            f"{joined + 1:,} groups of the log have no like or pass between them, and are joined "
            'by its column of sides or genders. To keep them apart, give --side "".'
        )
    return sides


def _without_doubtful(sides: Sides, likes: Likes, given: Factors | None) -> Sides:
    """The sides, without the people whose label or decisions contradict their side."""
    stated = np.zeros(len(likes.ids), bool) if likes.side is None else likes.side > 0
    wrong = contradicted(sides, likes.label)
    if unrelated(wrong, likes.label):
        if not likes.mixed and not stated.any():
            raise InputError(
                f"For {wrong.sum():,} of {np.count_nonzero(likes.label):,} people, the column of "
                f"sides or genders contradicts whom they answer. {_OTHER_SIDES}"
            )
        wrong &= likes.mixed
    sure = stated | (likes.label != 0) | bool(given and given.sides.divide)
    checked = without(sides, doubtful(sides, likes.decisions, wrong & ~stated, sure) & ~stated)
    if sides.divide and not checked.divide:  # that would be read as one population
        raise InputError(f"Nobody's gender and decisions fit one side. {_OTHER_SIDES}")
    return checked


def _note_within_a_side(within: int, decisions: int) -> None:
    if within:
        note(
            f"Decisions within one side: {within:,} of {decisions:,}. If such pairs should be "
            "recommended, give --people and a `seeks` rule."
        )


def _counts(sides: Sides, decisions: Decisions) -> LogCounts:
    side, (sender, receiver, liked) = sides.side, decisions
    within = int(np.count_nonzero((side[sender] == side[receiver]) & (side[sender] > 0)))
    return LogCounts(
        people=len(side),
        likes=int(liked.sum()),
        passes=int((~liked).sum()),
        sides=np.bincount(side, minlength=3)[1:].tolist() if side.any() else None,
        markets=sides.markets,
        without_a_side=int(np.count_nonzero(sides.market == NO_MARKET)),
        within_a_side=within,
    )
