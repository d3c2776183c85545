"""The rows that a form tool marks as a test or as unfinished."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.table import Table
from tigermatch.intake.text import fold

_TRIALS = {
    "Status": ("survey preview", "survey test", "spam", "offline survey preview", "1", "2", "8"),
    "DistributionChannel": ("preview", "test"),
}
_UNFINISHED = ("false", "0", "falsch", "faux", "falso")
STATUS_COLUMNS = (*_TRIALS, "Finished")


def not_people(table: Table, keep_unfinished: bool = False) -> dict[str, NDArray[np.bool_]]:
    """The rows that Qualtrics marks as no real submission, by what they are."""

    def marked(name: str, marks: tuple[str, ...]) -> NDArray[np.bool_]:
        column = table.find(name) if table.qualtrics else None
        return (
            column.values(lambda c: fold(c) in marks, bool)
            if column
            else np.zeros(table.rows, bool)
        )

    trials = np.logical_or.reduce([marked(name, marks) for name, marks in _TRIALS.items()])
    unfinished = marked("Finished", () if keep_unfinished else _UNFINISHED) & ~trials
    return {"previews, tests or spam": trials, "unfinished (see `keep_unfinished`)": unfinished}
