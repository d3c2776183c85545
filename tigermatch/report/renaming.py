"""A result with its people under other names: their real ids for the mails, or pseudonyms."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tigermatch.data.groupings import Grouping
from tigermatch.data.ids import pseudonyms_of
from tigermatch.data.people import People
from tigermatch.data.pseudonyms import Key
from tigermatch.data.results import Matching

ID_COLUMNS = ("id", "a", "b", "candidate", "query")  # of every table but the mails
Result = TypeVar("Result", bound=Matching | Grouping | pd.DataFrame)


def with_real_ids(result: Result, people: People) -> Result:
    """A result of these people, with their ids in place of any pseudonyms."""
    if people.hidden_ids is None:
        return result

    def real(names: pd.Index) -> pd.Index:
        found = people.ids.get_indexer(names)
        return names.where(found < 0, people.real_ids.take(found))

    return _renamed(result, real)


def with_pseudonyms(matching: Matching, key: Key | None, sided: bool) -> Matching:
    """For `solve`, which has no cohort. Unless it is `sided`, `a` was the lesser id of a pair."""
    if key is None:
        return matching
    key.make_if_missing()
    matching = _renamed(matching, lambda ids: pseudonyms_of(ids, key))

    def in_order(pairs: pd.DataFrame, first: str, sided: bool) -> pd.DataFrame:
        a, b = pairs["a"], pairs["b"]
        swap = (a > b) & (b != "") & (not sided)
        pairs = pairs.assign(a=a.mask(swap, b), b=b.mask(swap, a))
        place = pd.factorize(pairs[first], use_na_sentinel=False)[0]
        return pairs.take(np.lexsort((pairs["b"], pairs["a"], place))).reset_index(drop=True)

    cycles = [pseudonyms_of(pd.Index(cycle), key).tolist() for cycle in matching.odd_cycles]
    broken, changes = matching.broken, matching.changes
    return replace(
        matching,
        pairs=in_order(matching.pairs, "score", sided),
        unmatched=matching.unmatched.sort_values("id", ignore_index=True),
        broken=broken if broken is None else in_order(broken, "rule", False),
        changes=changes if changes is None else in_order(changes, "change", False),
        details=matching.details | ({"odd_cycles": cycles} if cycles else {}),
    )


def _renamed(value: Any, rename: Callable[[pd.Index], pd.Index]) -> Any:
    if isinstance(value, Matching | Grouping):
        parts = {part.name: _renamed(getattr(value, part.name), rename) for part in fields(value)}
        return replace(value, **parts)
    if isinstance(value, pd.DataFrame):
        titles = value.columns.intersection(list(ID_COLUMNS))
        table = value.assign(**{title: rename(pd.Index(value[title])) for title in titles})
        if without := value.attrs.get("no_candidates"):
            table.attrs = value.attrs | {"no_candidates": rename(pd.Index(without)).tolist()}
        return table
    return rename(value) if isinstance(value, pd.Index) else value
