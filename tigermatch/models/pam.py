"""The probabilistic acceptability model (Alam, section 4.3)."""

from typing import Any, NamedTuple

import numpy as np

from tigermatch.data.answers import Answers
from tigermatch.kernels.bound_screen import Envelope
from tigermatch.kernels.elementary import ONE, log
from tigermatch.models import envelopes
from tigermatch.models.bounded import BoundedScorer
from tigermatch.models.bounds import Bound, PamSettings, lower_bound
from tigermatch.models.questionnaire import Weighting


class PamFormula(NamedTuple):
    bound: Bound
    clip: np.float32
    directional: bool = False

    def one_way(self, wp: Any, w: Any, variance: Any, ww: Any) -> Any:
        return lower_bound(self.bound, wp, w, variance, ww)

    def constants(self, group: int) -> Any:
        return self.clip, ONE - self.clip

    def term(self, constants: Any, forward: Any, backward: Any, distance: Any) -> Any:
        low, high = constants
        good = min(max(forward, low), high) * min(max(backward, low), high)
        bad = min(max(ONE - forward, low), high) * min(max(ONE - backward, low), high)
        return forward if self.directional else log(good / bad)

    def score(self, total: Any, largest: Any, overlap: int) -> Any:
        return total

    def envelope(self, questions: int) -> Envelope:
        return envelopes.log_odds(self.clip)


class Pam(BoundedScorer):
    min_score = None  # log-odds have no natural zero

    def __init__(self, answers: Answers, weighting: Weighting, pam: PamSettings) -> None:
        tables = pam.tables(
            answers, weighting, weighting.domain_weights(answers)[answers.domain_of]
        )
        formula = PamFormula(pam.constants(), np.float32(pam.clip))
        super().__init__(answers, weighting, formula, tables)
