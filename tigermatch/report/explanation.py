"""An account of one pair's score, and its text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tigermatch.report.pairs import RANDOM_PAIRS
from tigermatch.report.plain import aligned, number, printable


@dataclass(frozen=True, repr=False)
class Explanation:
    """Columns that start with `a_` are what A makes of B. Print it to read it.

    A weight is a share of all the weight that the person puts on the questions that both answered.
    With no questionnaire there is no agreement, the tables are empty, and the percentile is that
    of the score.
    """

    a: str
    b: str
    model: str
    score: float  # NaN with too few answers in common, as are the next two
    agreement: float
    percentile: float
    sampled: bool  # whether the percentile is from a sample of pairs
    obstacles: list[str]  # what keeps the two apart
    steps: list[tuple[str, float]]  # from the satisfactions to the score, which is the last
    domains: pd.DataFrame
    questions: pd.DataFrame
    requested: bool = False  # whether the two asked for each other

    @property
    def eligible(self) -> bool:
        return not self.obstacles

    def __repr__(self) -> str:
        asked = not self.questions.empty
        size = f"{RANDOM_PAIRS:,} " if asked else ""
        among = f"a sample of {size}pairs" if self.sampled else "all pairs"
        standing = "none" if np.isnan(self.percentile) else f"{self.percentile:.1f} of {among}"
        agreement = f"{self.agreement:.1f} of 100, at percentile {standing}"
        agreement = "none" if np.isnan(self.agreement) else agreement
        steps = pd.DataFrame(self.steps, columns=["step", "value"])
        lines = [
            f"A: {self.a}",
            f"B: {self.b}",
            f"Score under {self.model}: {'none' if np.isnan(self.score) else number(self.score)}",
            f"Agreement: {agreement}" if asked else f"Percentile: {standing}",
            f"Eligible: {'yes' if self.eligible else 'no, because of'}",
            *(f"  - {obstacle}" for obstacle in self.obstacles),
            *["They asked for each other, so their score does not decide."] * self.requested,
            *("", "How the score is made", *aligned(steps)[1:]),
        ]
        if asked:
            lines += ["", "By domain (A's figures are what A makes of B)", *aligned(self.domains)]
            lines += ["", "By question", *aligned(self.questions)]
        return "\n".join(map(printable, lines))
