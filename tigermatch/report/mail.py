"""The mail-merge table. It holds the only personal columns that any result does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.people import Column
from tigermatch.report.agreement import Agreement
from tigermatch.report.pairs import Ends
from tigermatch.runtime.progress import note

WITHHELD = "withheld"
_FEWEST_QUESTIONS = 3  # to name a smaller domain would give an answer away
_GOOD_AGREEMENT = 70
_MOST_DOMAINS = 3
_PAIRS_AT_A_TIME = 1 << 14


def mail_rows(
    ids: pd.Index,
    contact: Mapping[str, Column],
    out: NDArray[np.bool_],
    pairs: Ends,
    figures: pd.DataFrame,
) -> pd.DataFrame:
    """One row for each matched person who is not `out`. Several partners share its cells."""
    recipient, partner = np.concatenate(pairs), np.concatenate(pairs[::-1])
    figures = pd.concat([figures] * 2, ignore_index=True)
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


def agreement_figures(pairs: Ends, agreement: Agreement, domains: list[str]) -> pd.DataFrame:
    whole = agreement.of(*pairs)
    parts = (np.array_split(side, 1 + len(whole) // _PAIRS_AT_A_TIME) for side in pairs)
    named = [
        text
        for a, b in zip(*parts, strict=True)
        for text in _best_domains(*agreement.by_domain(a, b), domains)
    ]
    return pd.DataFrame(
        {
            "agreement": pd.Series(whole.round()).astype("Int64"),
            "percentile": rounded_down(agreement.percentile(whole)),
            "domains": pd.Series(named, dtype=str).where(~np.isnan(whole), ""),
        }
    )


def rounded_down(percentiles: NDArray[np.float64]) -> pd.Series:
    return pd.Series(np.floor(percentiles)).astype("Int64")


def _best_domains(
    agreement: NDArray[np.float64], questions: NDArray[np.float32], names: list[str]
) -> list[str]:
    fit = (questions >= _FEWEST_QUESTIONS) & (agreement >= _GOOD_AGREEMENT) & (len(names) > 1)
    best = np.argsort(-agreement * fit, axis=0, kind="stable")[:_MOST_DOMAINS]
    places = np.where(np.take_along_axis(fit, best, axis=0), best, -1)
    kind, _ = pd.factorize(np.ravel_multi_index(places + 1, (len(names) + 1,) * len(places)))
    distinct = places.T[np.unique(kind, return_index=True)[1]]
    texts = [", ".join(names[d] for d in row if d >= 0) for row in distinct]
    return np.array(texts, object)[kind].tolist()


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
