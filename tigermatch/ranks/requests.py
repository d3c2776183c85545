"""What is asked of an index, checked: whose lists, and how far to look."""

from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.intake.ids import id_keys
from tigermatch.ranks.catalogue import Catalogue
from tigermatch.ranks.shard import Queries, Wanted

METHODS = ("auto", "tree", "scan")
_ROUNDING = 1e-12  # 0.2 of 45 pairs is 9 swaps, whatever the last digit of the float


def as_ids(ids: Any) -> pd.Index:
    """Whole numbers stay numbers, and anything else is text."""
    ids = ids.tolist() if isinstance(ids, np.ndarray) and ids.ndim != 1 else ids
    many = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    ids = ids if isinstance(ids, pd.Index | np.ndarray) else list(ids) if many else [ids]
    found = pd.Index(ids, tupleize_cols=False)
    if found.dtype == object and (nested := [*filter(pd.api.types.is_list_like, found)]):
        raise InputError(f"{quoted(nested[0])} is not an id. Give text or a whole number.")
    if found.hasnans:
        raise InputError(f"The id in row {found.isna().argmax()} is missing. Give each list an id.")
    return found.astype(np.int64 if pd.api.types.is_integer_dtype(found) else str)


def distinct_ids(ids: Any) -> pd.Index:
    if (found := as_ids(ids)).has_duplicates:
        raise InputError(f"The id {quoted(found[found.duplicated()][0])} is given twice. Keep one.")
    return found


def own_ids(catalogue: Catalogue, ids: Any) -> pd.Index:
    """The ids as the index spells them. The case of a mail address means nothing."""
    ids = as_ids(ids)
    if not catalogue.parts:
        return ids
    if pd.api.types.is_integer_dtype(catalogue.parts[0].ids):
        with suppress(ValueError, OverflowError):
            return ids.astype(np.int64)
        strange = next((name for name in ids if not name.isdigit()), ids[0])
        raise InputError(f"The ids of this index are numbers, and {quoted(strange)} is not one.")
    ids = ids.astype(str)
    if (ids.str.contains("@", regex=False) & (catalogue.look_up(ids)[0] < 0)).any():
        held = catalogue.active_ids()
        held = held[~id_keys(held).duplicated()]
        found = id_keys(held).get_indexer(id_keys(ids))
        ids = ids.where(found < 0, held.take(found)) if len(held) else ids
    return ids


def held_lists(catalogue: Catalogue, ids: Any) -> tuple[pd.Index, Queries]:
    ids = own_ids(catalogue, ids)
    entries, places = catalogue.look_up(ids)
    if (entries < 0).any():
        raise InputError(
            f"The index has no list with the id {quoted(ids[int(entries.argmin())])}. Check its "
            "spelling, or add the list with an update."
        )
    return ids, Queries(places, entries)


def wanted(catalogue: Catalogue, radius: Any, inner: Any, k: Any, method: str) -> Wanted:
    if str(method) not in METHODS:
        raise InputError(f"Unknown method {quoted(method)}. {suggestion(str(method), METHODS)}")
    for name, value in (("radius", radius), ("inner radius", 0 if inner is None else inner)):
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"The {name} is {value!r}. Give a distance from 0 to 1.")
    if inner is not None and inner > radius:
        raise InputError(f"The inner radius {inner} is beyond the radius {radius}. Swap the two.")
    if k is not None and (not isinstance(k, Integral) or int(k) < 1):
        raise InputError(f"k is {k!r}. Ask for a whole number of neighbours, 1 at least.")
    slack = 1e-7 if np.float32 in (type(radius), type(inner)) else _ROUNDING
    low = catalogue.distances.searchsorted(float(inner or 0) - slack)
    high = catalogue.distances.searchsorted(float(radius) + slack, "right") - 1
    return Wanted(int(low), int(high), int(min(k or 0, catalogue.firsts[-1] + 1)))
