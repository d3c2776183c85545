"""Soft acceptability and its confidence bounds, for all questionnaire models but the baseline."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.answers import Answers, Stances
from tigermatch.kernels.bound_tables import NO_BOUND as NO_BOUND
from tigermatch.kernels.bound_tables import Bound as Bound
from tigermatch.kernels.elementary import ONE, ZERO
from tigermatch.kernels.jit import inline
from tigermatch.kernels.moments import Tables
from tigermatch.models.questionnaire import Importances, Weighting, tables_of
from tigermatch.settings import Settings

_Logit = Annotated[float, Field(ge=-20, le=20)]
_Fall = Annotated[float, Field(ge=-20, le=0)]
_Rise = Annotated[float, Field(ge=0, le=20)]


@inline
def radius(bound: Bound, w: np.float32, variance: np.float32, ww: np.float32) -> np.float32:
    """The radius times Σw."""
    spread = np.sqrt(max(variance if bound.from_variance else ww, ZERO))
    return bound.root * spread + (bound.linear * ww / w if bound.linear else ZERO)


@inline
def lower_bound(
    bound: Bound, wp: np.float32, w: np.float32, variance: np.float32, ww: np.float32
) -> np.float32:
    value = (wp - radius(bound, w, variance, ww)) / w
    return min(value, ONE) if value > ZERO else ZERO  # also 0 where nothing has weight


class PamSettings(Settings):
    bound: Literal["normal", "hoeffding", "bernstein"] = "normal"
    delta: float = Field(0.1, gt=0, lt=1)
    boost: bool = True  # whether the priority boost applies
    importance: Importances = (0.0, 1.0, 3.0, 6.0, 10.0)
    scale_logit: _Logit = 2.0
    distance_steps: tuple[_Fall, _Fall, _Fall] = (-1.5, -1.0, -0.7)
    tolerance_steps: tuple[_Rise, _Rise, _Rise] = (0.8, 0.6, 0.4)
    choice_logit: _Logit = -1.0
    choice_slope: _Rise = 3.0
    clip: float = Field(1e-6, ge=1e-9, lt=0.5)

    def constants(self) -> Bound:
        surprise = math.log(2) - math.log(self.delta)
        root, linear = {
            "normal": (max(-NormalDist().inv_cdf(self.delta), 0), 0),
            "hoeffding": (math.sqrt(-math.log(self.delta) / 2), 0),
            "bernstein": (math.sqrt(2 * surprise), 3 * surprise),
        }[self.bound]
        return Bound(self.bound != "hoeffding", np.float32(root), np.float32(linear))

    def tables(
        self,
        answers: Answers,
        weighting: Weighting,
        scales: NDArray[np.float64],
        groups: NDArray[np.int64] | None = None,
    ) -> Tables:
        """Tables in which a question weighs its compressed importance times its scale."""
        weights = weighting.weights(self.importance, scales, self.boost)
        moments = 3 if self.bound == "normal" else 4
        grades = self.acceptabilities(answers)
        return tables_of(answers, grades, weights, moments, groups, shares=True)

    def acceptabilities(self, answers: Answers) -> Iterator[NDArray[np.float64]]:
        """For each question, [stance, option]: the chance that the option is acceptable."""
        for question, stances in zip(answers.questions, answers.stances, strict=True):
            if question.coverage:
                yield stances.centre.astype(float)
                continue
            if question.type == "scale":
                fall = np.cumsum([0, *self.distance_steps])[stances.distance().clip(max=3)]
                rise = np.cumsum([0, *self.tolerance_steps])[stances.tolerance.clip(max=3)]
                logits = self.scale_logit + fall + rise[:, None]
            else:  # under `mix` nearly all accept any two options, which shows no likeness
                nearness = stances.centre if question.mix else _nearness(stances)
                logits = self.choice_logit + self.choice_slope * nearness
            yield 1 / (1 + np.exp(-logits))


def _nearness(stances: Stances) -> NDArray[np.float64]:
    """[stance, option]: the option's greatest similarity to one that is accepted.

    Two options are similar as far as the same people accept them (the Jaccard index).
    """
    accepted = stances.accepted()
    both = (accepted.T * stances.holders.astype(float)) @ accepted
    either = both.diagonal()[:, None] + both.diagonal() - both
    similarity = both / np.maximum(either, 1)
    np.fill_diagonal(similarity, 1)
    nearness = np.zeros(accepted.shape)
    for accepting, row in zip(accepted.T, similarity, strict=True):
        nearness[accepting] = np.maximum(nearness[accepting], row)
    return nearness
