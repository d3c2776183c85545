"""Names, for the organiser, the rules and scores that keep two people apart."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tigermatch.data.results import Ends
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool


def vetoes_of(pool: Pool) -> Vetoes | None:
    return next((rule for rule in pool.rules if isinstance(rule, Vetoes)), None)


def obstacles(
    pool: Pool, pair: Ends, questions: pd.DataFrame, names: Sequence[str] = ("A", "B")
) -> Iterator[str]:
    for rule in pool.rules:
        barred = [
            f"{name}: {reasons[0]}"
            for name, (person,) in zip(names, pair, strict=True)
            if (reasons := [reason for reason, who in rule.barred().items() if who[person]])
        ]
        if isinstance(rule, Vetoes) and not questions.empty:
            for row in questions[questions["veto"] != ""].itertuples():
                yield f"the Mandatory answer of {row.veto} on {row.question}"
        elif barred or not rule.allows(*pair)[0]:
            yield rule.called() + (f" ({'; '.join(barred)})" if barred else "")


def too_low(pool: Pool, score: float) -> Iterator[str]:
    if np.float32(score) <= pool.least_score:
        yield f"a score that is not above min_score, which is {pool.min_score:g}"
