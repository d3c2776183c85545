"""Requests for a partner. One counts only if two people name each other unambiguously."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import People
from tigermatch.errors import listed, row_list
from tigermatch.rules.exclusions import PairSet
from tigermatch.runtime.progress import note
from tigermatch.text.mentions import Directory, named_pairs


class Requests(NamedTuple):
    pairs: NDArray[np.int32]  # [pair, 2]: the mutual ones
    rows: NDArray[np.int64]  # [pair, 2]: where the two stand in the export

    def note_refused(self, refused: NDArray[np.bool_]) -> None:
        if refused.any():
            note(
                "Mutual requests that a rule, a veto, the history or another pair stands in the "
                f"way of: {refused.sum():,}, in {row_list(np.unique(self.rows[refused]))}."
            )


NO_REQUESTS = Requests(np.empty((0, 2), np.int32), np.empty((0, 2), np.int64))


def read_requests(names: Sequence[str], people: People) -> Requests:
    """The mutual requests in these columns, pooled: a first choice may be the other's second."""
    if not names:
        return NO_REQUESTS
    directory, columns = Directory.of(people), [people.attributes[name] for name in names]
    asked, unclear = [], np.zeros(len(people), bool)
    for column in columns:
        named = column.parse(directory.find)
        asked.append(named_pairs(column, [cell.sure for cell in named]))
        doubts = [cell.unfound > 0 or cell.possible > cell.sure for cell in named]
        unclear |= np.array(doubts)[column.codes]
    a, b = np.unique(np.vstack(asked), axis=0).T
    mutual, rows = PairSet(a, b).holds(b, a), columns[0].row_numbers
    unmet = {
        "the other person did not return": np.unique(rows[a[~mutual]]),
        "fit nobody who signed up, or no one person for sure": rows[unclear],
    }
    for why, where in unmet.items():
        if len(where):
            note(
                f"{columns[0].source}: requests under {listed(names)} that {why}: "
                f"{len(where):,}, in {row_list(where)}."
            )
    pairs = np.stack([a, b], axis=1)[mutual & (a < b)]
    return Requests(pairs, rows[pairs])
