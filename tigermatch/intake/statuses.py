"""The rows that a form tool marks as a test or as unfinished."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.table import Table
from tigermatch.intake.text import fold
from tigermatch.intake.words import has_word, is_word

STATUS_COLUMNS = ("Status", "DistributionChannel", "Finished", "Response Type")
_TRIAL_CODES = ("1", "2", "8", "9", "12", "17")  # Qualtrics' numbers for previews, tests and spam


def not_people(table: Table, keep_unfinished: bool = False) -> dict[str, NDArray[np.bool_]]:
    """The rows that Qualtrics or Typeform marks as no real submission, by what they are."""

    def marked(name: str, is_mark: Callable[[str], bool]) -> NDArray[np.bool_]:
        column = table.find(name) if table.qualtrics else None
        return column.values(is_mark, bool) if column else np.zeros(table.rows, bool)

    trials = marked("Status", _is_trial) | marked("DistributionChannel", _is_trial)
    unfinished = marked("Finished", lambda cell: is_word("no", cell))
    for column in table.columns.values():
        if fold(column.name) == "response type":  # Typeform's
            unfinished |= column.values(lambda cell: fold(cell) == "partial", bool)
    return {
        "previews, tests or spam": trials,
        "unfinished (see `keep_unfinished`)": unfinished & ~trials & (not keep_unfinished),
    }


def _is_trial(cell: str) -> bool:
    return cell in _TRIAL_CODES or has_word("trial_response", cell)
