"""The mail-merge table. It holds the only personal columns that any result does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.people import Column
from tigermatch.report.pairs import Ends
from tigermatch.runtime.progress import note

WITHHELD = "withheld"


def mail_rows(
    ids: pd.Index,
    contact: Mapping[str, Column],
    out: NDArray[np.bool_],
    mailed: Ends,
    figures: pd.DataFrame,
) -> pd.DataFrame:
    """One row for each matched person who is not `out`. Several partners share its cells."""
    recipient, partner = mailed
    own = _details("recipient", ids, contact, recipient)
    theirs = _details("partner", ids, contact, partner)
    theirs.loc[out[partner]] = WITHHELD
    for name in figures:
        figures.loc[out[partner], name] = "" if name == "domains" else pd.NA
    if left_out := len(np.unique(recipient[out[recipient]])):
        note(
            f"Matched people who did not consent to be contacted, or opted out: {left_out:,}. They "
            f"get no mail, and their partners' rows say '{WITHHELD}'. Introduce them yourself."
        )
    rows = pd.concat([own, theirs, figures], axis=1)[~out[recipient]]
    rows = rows.sort_values("recipient", kind="stable", ignore_index=True)
    return _one_row_each(rows, [*theirs.columns, *figures.columns])


def _details(
    role: str, ids: pd.Index, contact: Mapping[str, Column], people: NDArray[np.int32]
) -> pd.DataFrame:
    cells = {
        f"{role}_{name}": pd.Index(column.cells, dtype=str).take(column.codes[people])
        for name, column in contact.items()
    }
    return pd.DataFrame({role: ids.take(people), **cells})


def _one_row_each(rows: pd.DataFrame, joined: list[str]) -> pd.DataFrame:
    first = ~rows["recipient"].duplicated().to_numpy()
    if first.all():
        return rows
    table, starts = rows[first].reset_index(drop=True), np.flatnonzero(np.append(first, True))
    for name in joined:
        cells = pa.table(rows[[name]])[0].combine_chunks().cast(pa.string())
        texts = pc.binary_join(pa.ListArray.from_arrays(starts, cells.fill_null("")), "; ")
        table[name] = pc.replace_substring_regex(texts, "^(; )+$", "").to_pandas()
    return table
