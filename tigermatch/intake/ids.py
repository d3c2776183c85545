"""Ids: what makes two rows one person. `names.py` finds the people whom other files name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.errors import quoted
from tigermatch.intake.words import is_word
from tigermatch.people import Column

# Spaces, and what stands around it in `Bo <bo@x.org>`, `mailto:bo@x.org` and `bo@x.org.`
_NOT_THE_ADDRESS = "^[^@]*<|^mailto:|[\\s>.,;]+$|[\\s\u00a0\u2000-\u200d\u202f\ufeff]"


def id_keys(ids: pd.Index) -> pd.Index:
    """The form in which ids are compared, so that nobody is matched with themselves.

    `é` may be one character or two, and case and spaces mean nothing in a mail address.
    """
    if pc.all(pc.string_is_ascii(pa.array(ids, pa.large_string()))).as_py() is False:
        ids = ids.str.normalize("NFC")
    mail = ids.str.contains("@", regex=False)
    if not mail.any():
        return ids
    return ids.where(~mail, ids.str.lower().str.replace(_NOT_THE_ADDRESS, "", regex=True))


def same_people(ids: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """The place of each of some distinct ids, or -1. Only a mail address may differ in case."""
    return id_keys(among).get_indexer(id_keys(ids))


def refuse_totals(columns: Sequence[Column]) -> None:
    """A last row of sums must not pass for a person. `columns` are those that say who a row is."""
    last = [(column, column.cells[column.codes[-1]]) for column in columns if len(column.codes) > 1]
    for column, cell in last:
        if is_word("row_of_totals", cell) and not any("@" in other for _, other in last):
            fault = "looks like a row of sums. Delete it, or move it up if it is a person."
            raise column.error(len(column.codes) - 1, f"{quoted(cell)} {fault}")


def read_ids(column: Column) -> pd.Index:
    ids = pd.Index(column.cells, dtype=str, name="id").take(column.codes)
    if (ids == "").any():
        fault = "the id is blank. Give everyone an id, or delete the row if it is no person."
        raise column.error(int(np.argmax(ids == "")), fault)
    plain = id_keys(ids)
    if (plain is not ids or np.bincount(column.codes).max(initial=0) > 1) and plain.has_duplicates:
        again = int(plain.duplicated().argmax())
        first = column.row_numbers[np.argmax(plain == plain[again])]
        fault = f"the id {quoted(ids[again])} is a duplicate of row {first}. Keep one of the two."
        raise column.error(again, fault)
    return ids
