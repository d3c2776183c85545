"""Names, for the organiser, the rules and scores that keep two people apart."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tigermatch.data.results import Ends
from tigermatch.matching.rounds.plan import History
from tigermatch.rules.likes import AcrossSides, Answered, Passed
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule

_NAMES = {
    Vetoes: "Mandatory answers",
    History: "earlier rounds",
    Absent: "being out of the round",
    NoConsent: "lack of consent",
    AcrossSides: "the sides of the market",
    Passed: "a pass",
    Answered: "having liked each other already",
}


def rule_name(rule: Rule) -> str:
    return _NAMES.get(type(rule)) or rule.reason.rsplit(" rules out", 1)[0]


def vetoes_of(pool: Pool) -> Vetoes | None:
    return next((rule for rule in pool.rules if isinstance(rule, Vetoes)), None)


def obstacles(pool: Pool, pair: Ends, questions: pd.DataFrame) -> Iterator[str]:
    for rule in pool.rules:
        barred = [
            f"{name}: {reasons[0]}"
            for name, (person,) in zip("AB", pair, strict=True)
            if (reasons := [reason for reason, who in rule.barred().items() if who[person]])
        ]
        if isinstance(rule, Vetoes) and not questions.empty:
            for row in questions[questions["veto"] != ""].itertuples():
                yield f"the Mandatory answer of {row.veto} on {row.question}"
        elif barred or not rule.allows(*pair)[0]:
            yield rule_name(rule) + (f" ({'; '.join(barred)})" if barred else "")


def too_low(pool: Pool, score: float) -> Iterator[str]:
    if np.float32(score) <= pool.least_score:
        yield f"a score that is not above min_score, which is {pool.min_score:g}"
