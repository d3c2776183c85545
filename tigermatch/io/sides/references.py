"""What other files and settings mean by an id that stands in both sides' files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, cell_error
from tigermatch.data.people import Column, TwoSides, side_id
from tigermatch.data.texts import as_index
from tigermatch.errors import InputError, quoted
from tigermatch.text.cells import fold


def ends_with_sides(ends: list[Column], names: Names) -> list[Column]:
    """Two columns of pairs, with the side before each id that needs one.

    It is the side that heads the column, or else the one opposite to the partner's.
    """
    if not (sides := names.sides):
        return ends
    texts = [as_index(end.cells)[end.codes] for end in ends]
    found = [names.places(own) for own in texts]
    written = []
    for k, (end, own) in enumerate(zip(ends, texts, strict=True)):
        unclear = (found[k] < 0) & (_on_each_side(own, names) >= 0).any(axis=0)
        side = np.where(found[1 - k] < 0, -1, found[1 - k] < sides.first_count)
        for place, name in enumerate(map(fold, sides.names)):
            if fold(end.name).removesuffix("s") == name.removesuffix("s"):
                side[:] = place
        partner_unclear = (_on_each_side(texts[1 - k], names) >= 0).any(axis=0)
        if (stuck := unclear & (side < 0) & partner_unclear).any():
            mend = "Or head each of the two columns with its side."
            raise end.error(row := int(stuck.argmax()), f"{_which_side(own[row], sides)} {mend}")
        for place, name in enumerate(sides.names):
            own = own.where(~(unclear & (side == place)), side_id(name, own))
        codes, cells = own.factorize()
        written.append(replace(end, cells=list(map(str, cells)), codes=codes))
    return written


def ids_with_sides(ids: Sequence[str], names: Names, setting: str) -> tuple[str, ...]:
    """The id of someone who signed up on both sides stands for both."""
    if not (sides := names.sides) or not ids:
        return tuple(ids)
    written: list[str] = []
    for text, people in zip(ids, _on_each_side(as_index(ids), names).T, strict=True):
        if (people >= 0).all() and not (sides.twins == people).all(axis=1).any():
            raise InputError(f"{setting}: {_which_side(text, sides)}")
        written += names.ids[people[people >= 0]].tolist() or [text]
    return tuple(written)


def refuse_without_side(column: Column, names: Names) -> None:
    """In a column of single ids, no partner shows the side of an id that needs one."""
    if sides := names.sides:
        texts = as_index(column.cells)
        unclear = (names.places(texts) < 0) & (_on_each_side(texts, names) >= 0).any(axis=0)
        for code in np.flatnonzero(unclear).tolist():
            raise cell_error(column, code, _which_side(texts[code], sides))


def _on_each_side(ids: pd.Index, names: Names) -> NDArray[np.intp]:
    """[side, id]: the person who has this id in that side's file, or -1."""
    assert names.sides is not None
    return np.stack([names.places(side_id(side, ids)) for side in names.sides.names])


def _which_side(text: str, sides: TwoSides) -> str:
    one, other = (quoted(side_id(side, text)) for side in sides.names)
    return f"{quoted(text)} does not say which side it is of. Write {one} or {other}."
