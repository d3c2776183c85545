"""Names, for the organiser, the rules and scores that keep two people apart."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tigermatch.data.results import Ends
from tigermatch.report.wording import in_quotes
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool

_REQUIRED = {  # by each kind of rule
    "seeks": "each is someone whom the other seeks",
    "same": "both give the same answer",
    "different": "their answers differ",
    "sides": "one is on each side",
    "minors": "both are minors or both adults",
    "within": "their answers lie close enough for both",
    "ahead": "one is the right distance ahead of the other",
    "timezone": "their clocks lie close enough for both",
    "distance": "each is within the other's reach",
    "offers": "what one wants, the other offers",
    "overlap": "they have enough choices in common",
    "dealbreaker": "neither's answer is a deal-breaker to the other",
    "avoid": "neither has named the other",
}


class Cause(NamedTuple):
    """One thing that keeps a pair apart."""

    called: str  # as `Explanation.obstacles` lists it
    sentence: str  # plain, with {0} and {1} for the two names
    of_score: bool = False  # if so, a mutual request overrides it

    def in_words(self, one: str, other: str) -> str:
        return self.sentence.format(one, other)


def vetoes_of(pool: Pool) -> Vetoes | None:
    return next((rule for rule in pool.rules if isinstance(rule, Vetoes)), None)


def broken_rules(
    pool: Pool, pair: Ends, questions: pd.DataFrame, names: Sequence[str] = ("A", "B")
) -> Iterator[Cause]:
    for rule in pool.rules:
        barred = {
            end: reasons[0]
            for end, (person,) in enumerate(pair)
            if (reasons := [reason for reason, who in rule.barred().items() if who[person]])
        }
        if isinstance(rule, Vetoes) and not questions.empty:
            vetoed = questions[questions["veto"] != ""]
            yield from map(_veto, vetoed["veto"], vetoed["question"])
        elif barred:
            whose = "; ".join(f"{names[end]}: {reason}" for end, reason in barred.items())
            each = (f"{{{end}}} can meet nobody: {_literal(why)}." for end, why in barred.items())
            yield Cause(f"{rule.called()} ({whose})", " ".join(each))
        elif not rule.allows(*pair)[0]:
            yield Cause(rule.called(), _literal(_rule_in_words(rule.called())))


def _veto(holders: str, question: str) -> Cause:
    title = _literal(in_quotes(question))
    own, other = ("{0}", "{1}") if holders == "A" else ("{1}", "{0}")
    sentence = f"{own} marked {title} as Mandatory, and does not accept the answer of {other}."
    if holders not in ("A", "B"):
        sentence = f"Both marked {title} as Mandatory, and neither accepts the other's answer."
    return Cause(f"the Mandatory answer of {holders} on {question}", sentence)


def _rule_in_words(called: str) -> str:
    kind, _, column = called.removeprefix("the ").partition(" rule on ")
    if kind in _REQUIRED:
        return f"The rule on {in_quotes(column)} requires that {_REQUIRED[kind]}."
    return f"They are kept apart by {called}."


def _literal(text: str) -> str:
    """Users' text, safe to stand in a `Cause.sentence`."""
    return text.replace("{", "{{").replace("}", "}}")


def poor_score(pool: Pool, score: float, why_none: str) -> Iterator[Cause]:
    if np.isnan(score):
        yield Cause(why_none, "There is too little to compare them on.", of_score=True)
    if np.float32(score) <= pool.least_score:
        called = f"a score that is not above min_score, which is {pool.min_score:g}"
        yield Cause(called, "They fit too poorly to be paired.", of_score=True)
