"""Lays out a question with `coverage`, whose answer is two sets: wants and offers.

The sheet holds it as a wide multi-select, in which each of the form's options stands three times:

    the answer holds                     a stance accepts
    offers                               its holder's wants
    wants, if the person also offers     its holder's offers, if they want nothing
    wants, if the person offers nothing  its holder's offers

So an answer has an accepted option exactly when some want is covered, and vetoes and screens treat
it as any multi-select. One last option, which nobody holds, has room for the number of wants.
`kernels.sheet.covered_share` turns the accepted options into a share.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import Stances
from tigermatch.data.questions import Question
from tigermatch.kernels.sheet import ONE_WANT

Options = NDArray[np.bool_]  # [answer, option]


def on_sheet(question: Question) -> Question:
    """The question with the options that the sheet has for it."""
    if not question.coverage:
        return question
    return question.model_copy(update={"options": (*question.options * 3, "")})


def held_and_accepted(wants: Options, offers: Options) -> tuple[Options, Options]:
    """The sheet's options that each answer holds, and those that its giver accepts."""
    wanting, offering = (options.any(axis=1, keepdims=True) for options in (wants, offers))
    last = np.zeros((len(wants), 1), bool)
    held = np.hstack([offers, wants & offering, wants & ~offering, last])
    return held, np.hstack([wants, offers & ~wanting, offers, last])


def grades(stances: Stances) -> NDArray[np.float32]:
    """[stance, option]: 1 where it is accepted, and last the number of wants."""
    table = stances.centre.astype(np.float32)
    table[:, -1] = ONE_WANT * table[:, : table.shape[1] // 3].sum(axis=1).clip(1)
    return table


def mean_share(stances: Stances, held: Options, givers: NDArray[np.int64]) -> float:
    """The mean share over all ordered pairs who answered, each person with themselves too."""
    size = held.shape[1] // 3
    wanted, offered = np.hsplit(stances.centre, [size])
    offers, wants = np.hsplit(held, [size])
    total = _in_shares(stances.holders, wanted) @ (givers @ offers)
    total += (stances.holders @ offered) @ _in_shares(givers, wants)
    return float(total) / max(1, int(givers.sum())) ** 2


def _in_shares(people: NDArray[np.int64], wants: Options) -> NDArray[np.float64]:
    """How many want each option, if each person is split evenly among their wants."""
    return (people / wants.sum(axis=1).clip(1)) @ wants
