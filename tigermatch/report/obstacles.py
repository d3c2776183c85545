"""What stands between two people, under names fit for the organiser."""

import copy

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.bits import pack
from tigermatch.rounds.plan import History
from tigermatch.rules.likes import AcrossSides, Answered, Passed
from tigermatch.rules.participation import Absent
from tigermatch.rules.rule import Rule
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool

_NAMES = {
    Vetoes: "Mandatory answers",
    History: "earlier rounds",
    Absent: "being out of the round",
    AcrossSides: "the sides of the market",
    Passed: "a pass",
    Answered: "having liked each other already",
}


def rule_name(rule: Rule) -> str:
    return _NAMES.get(type(rule)) or rule.reason.rsplit(" rules out", 1)[0]


def vetoes_of(pool: Pool) -> Vetoes | None:
    return next((rule for rule in pool.rules if isinstance(rule, Vetoes)), None)


def only(vetoes: Vetoes, question: int, people: NDArray[np.int32]) -> Vetoes:
    """The vetoes that these people hold on one question, and no others."""
    mask = pack(np.arange(64 * vetoes.mandatory.shape[1])[None] == question)
    some = copy.copy(vetoes)
    some.mandatory = np.zeros(vetoes.mandatory.shape, np.uint64)
    some.mandatory[people] = vetoes.mandatory[people] & mask
    return some
