"""What the columns of sides or genders say of each person."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.factors import NEITHER, Labels
from tigermatch.data.people import Column
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.genders import genders
from tigermatch.text.words import is_word


def read_labels(columns: Sequence[tuple[Column, NDArray[np.integer]]], people: int) -> Labels:
    """Each person's label. Each column comes with the person whom each of its rows describes."""
    label = np.zeros(people, np.int8)
    keys = [np.array(column.parse(_key), str) for column, _ in columns]
    values = np.unique(np.concatenate([[""], *keys]))
    places = [values.searchsorted(own) for own in keys]
    rows = np.zeros(len(values))
    for (column, _), place in zip(columns, places, strict=True):
        np.add.at(rows, place, np.bincount(column.codes, minlength=len(place)))
    common = np.sort(1 + (-rows[1:]).argsort(kind="stable")[:2])
    signs = np.full(len(values), NEITHER, np.int8)
    signs[0], signs[common] = 0, [1, -1][: len(common)]
    for sign in (1, -1, NEITHER):
        said = np.zeros(people, bool)
        for (column, person), place in zip(columns, places, strict=True):
            said[person[(signs[place] == sign)[column.codes]]] = True
        label[said] = np.where(label[said] == 0, sign, NEITHER)
    return label


def _key(cell: str) -> str:
    """The same for `M`, `male` and `trans man`, and for `1` and `1.0`."""
    if len(named := genders(cell)) == 1:
        return next(iter(named)).split()[-1]
    if is_word("withheld", cell):
        return ""
    return fold(cell) if (value := whole_number(cell)) is None else str(value)


def combined(one: Labels, other: Labels) -> Labels:
    """Merge the labels of two files.

    The files may use different words, so the signs of `other` are flipped if most shared people
    then agree. If the shared people do not settle that, the file with more labels is used.
    """
    both = (abs(one) == 1) & (abs(other) == 1)
    if not (turn := int(np.sign((one * other)[both].sum()))):
        return max(one, other, key=np.count_nonzero)
    other = np.where(other == NEITHER, other, other * turn)
    agreed = (one == other) | (one == 0) | (other == 0)
    return np.where(agreed, np.where(one == 0, other, one), NEITHER).astype(np.int8)
