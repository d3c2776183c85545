"""Factors that a user fitted elsewhere: arrays, DataFrames or a table."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.factors import Factors, Link, checked_factors
from tigermatch.data.ids import read_ids, refuse_totals
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.tables.sources import as_frame
from tigermatch.io.tables.table import Source, read_table
from tigermatch.io.tables.unread import note_unread
from tigermatch.runtime.executor import Executor
from tigermatch.text.bulk import parse_others, plain_numbers
from tigermatch.text.cells import fold

_FACTOR = re.compile(r"(taste|appeal)[ _]?(\d+)")


def own_factors(
    taste: Any, appeal: Any, ids: Any = None, *, sides: Any = None, link: Link = "linear"
) -> Factors:
    """Take factors of your own: x likes y with the chance `link(taste[x] @ appeal[y])`.

    Parameters
    ----------
    taste, appeal : array or DataFrame, or a tuple of two
        [person, factor]. A DataFrame is indexed by id. With a model for each direction, give each
        as (one side's, the other side's).
    ids : iterable, optional
        Whose each row is. By default the DataFrame's index, or else numbers from 0.
    sides : iterable, optional
        Each person's side, one of two labels. By default there is one population.
    link : {"linear", "logistic"}, default "linear"
        How a dot product becomes a chance.

    Returns
    -------
    Factors
        For `read_cohort`, for `factorize(own=...)`, or to `save`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> factors = tm.own_factors([[1.0], [0.5]], [[0.5], [0.5]], ["ann", "bo"])
    >>> tm.match(tm.read_cohort(factors)).pairs["score"].tolist()
    [0.125]
    """
    if isinstance(taste, tuple) or isinstance(appeal, tuple):
        if any(not isinstance(part, tuple) or len(part) != 2 for part in (taste, appeal)):
            raise InputError("own_factors: give both taste and appeal as (one side, the other).")
        taste, appeal = [_matrix(t, "taste") for t in taste], [_matrix(a, "appeal") for a in appeal]
        if (counts := list(map(len, taste))) != list(map(len, appeal)):
            raise InputError(
                f"own_factors: taste has {counts[0]:,} and {counts[1]:,} rows, but appeal "
                f"{len(appeal[0]):,} and {len(appeal[1]):,}. Give the sides in the same order."
            )
        taste, appeal, sides = _stacked(taste), _stacked(appeal), np.repeat([1, 2], counts)
    appeal = as_frame(appeal)
    if isinstance(taste := _matrix(taste, "taste"), pd.DataFrame):
        order, ids = taste.index, taste.index if ids is None else ids
        appeal, sides = _in_order(appeal, order, "appeal"), _in_order(sides, order, "sides")
    arrays = {"taste": taste, "appeal": appeal, "link": link}
    arrays["ids"] = np.arange(len(taste)) if ids is None else pd.Index(_flat(ids, "ids"))
    if sides is not None:
        labels = _flat(sides, "sides").astype(object).fillna("").astype(str)
        arrays["side"] = _two_sides(labels, "own_factors: sides")
    return checked_factors(arrays, "own_factors")


def _matrix(given: Any, name: str) -> Any:
    given = as_frame(given)
    with suppress(ValueError):
        if (values := given if isinstance(given, pd.DataFrame) else np.asarray(given)).ndim == 2:
            return values
    raise InputError(f"own_factors: {name} is not a matrix. Give a row of factors for each person.")


def _flat(given: Any, name: str) -> pd.Series:
    with suppress(ValueError, TypeError):
        if pd.api.types.is_list_like(given) and not isinstance(given, pd.DataFrame):
            values = pd.Series(given)
            if values.dtype != object or values.map(pd.api.types.is_scalar).all():
                return values
    raise InputError(f"own_factors: {name} is not a plain list. Give one value for each person.")


def _stacked(parts: list[Any]) -> Any:
    arrays = [np.asarray(part) for part in parts]
    if arrays[0].shape[1] != arrays[1].shape[1]:
        raise InputError(
            f"own_factors: the two sides have the shapes {arrays[0].shape} and {arrays[1].shape}. "
            "Give [person, factor], and pad the smaller model with zeros."
        )
    if all(isinstance(part, pd.DataFrame) for part in parts):
        return pd.DataFrame(np.vstack(arrays), parts[0].index.append(parts[1].index), copy=False)
    return np.vstack(arrays)


def _in_order(values: Any, ids: pd.Index, name: str) -> Any:
    if not isinstance(values, pd.DataFrame | pd.Series) or values.index.equals(ids):
        return values
    if len(odd := ids.symmetric_difference(values.index)) or values.index.has_duplicates:
        odd = odd if len(odd) else values.index[values.index.duplicated()]
        raise InputError(f"own_factors: taste and {name} do not both hold {listed(odd, 3)} once.")
    return values.loc[ids]


def _two_sides(labels: pd.Series, place: str) -> NDArray[np.intp]:
    codes, found = pd.factorize(labels)
    sides, side = np.unique([fold(label) for label in found], return_inverse=True)
    if len(sides) != 2 or "" in sides:
        raise InputError(f"{place} holds {listed(sides)}. Put everyone on one of two sides.")
    return 1 + side[codes]


def read_factor_table(
    source: Source, id_column: str | None, encoding: str | None, executor: Executor
) -> Factors:
    """A row for each person: `id`, `taste_1`…, `appeal_1`… and perhaps `side`."""
    expected = (id_column or "id", "side", "taste_1", "appeal_1")
    table = read_table(source, expected, everything=True, encoding=encoding, executor=executor)
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Add the people.")
    found: dict[str, dict[int, Column]] = {"taste": {}, "appeal": {}}
    for column in table.columns.values():
        if (name := _FACTOR.fullmatch(fold(column.name))) and table.find(column.name):
            found[name[1]][int(name[2])] = column
    if not found["taste"] or found["taste"].keys() != found["appeal"].keys():
        raise InputError(
            f"{table.source}: factors need the columns taste_1, taste_2… and as many appeal_1…, "
            f"but it has {listed(table.header, 6)}. A log of likes goes through `factorize` first."
        )
    ids, side = table.need(expected[0], purpose="the ids"), table.find("side")
    refuse_totals([ids])
    arrays: dict[str, Any] = {}
    numbers: dict[str, list[NDArray[np.float64]]] = {part: [] for part in found}
    with Faults() as faults:
        with faults.collecting():
            arrays["ids"] = read_ids(ids)
        for part, columns in found.items():
            for k in sorted(columns):
                with faults.collecting():
                    numbers[part].append(decimal_cells(columns[k])[columns[k].codes])
        if side:
            place = f"{table.source}: the column {quoted(side.name)}"
            arrays["side"] = _two_sides(pd.Series(side.cells).take(side.codes), place)
    read = set(map(id, [ids, side, *found["taste"].values(), *found["appeal"].values()]))
    note_unread(table.source, (column for column in table.in_use() if id(column) not in read))
    arrays |= {part: np.stack(values, axis=1) for part, values in numbers.items()}
    return checked_factors(arrays, table.source)


def decimal_cells(column: Column, blanks: bool = False) -> NDArray[np.float64]:
    """The value of each distinct cell. If `blanks` are allowed, they are NaN."""

    def checked(cell: str) -> float:
        if math.isnan(value := decimal(cell)) and (cell or not blanks):
            raise ValueError("is not a number. Mend it, or drop the row.")
        return value

    values = plain_numbers(column.cells)
    others, read = parse_others(column, ~np.isnan(values), checked)
    values[others] = read
    return values


def decimal(cell: str) -> float:
    """The number, or NaN. Factors and ratings have no thousands mark, so `1,5` is 1.5."""
    with suppress(ValueError):
        if math.isfinite(value := float(fold(cell).replace(",", "."))):
            return value
    return math.nan
