"""The entries of an index: its shards, whose lists they hold, and how they change.

A shard is never altered but for marking a row as removed. New lists form a new shard, which is
merged with those before it while they are no more than twice its size. So there are O(log N)
small shards, every tree is balanced, and a list is rebuilt O(log N) times.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names, same_people
from tigermatch.data.rank_lists import Places, blank_rows
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.choice import MethodChoice, weigh
from tigermatch.rank_index.search import distances
from tigermatch.rank_index.shard import Queries, Shard, Wanted, build_shard
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note

SHARD_SIZE = 1 << 22
_LARGEST_SHARD = 10**9
METHODS = ("auto", "tree", "scan")
_ROUNDING = 1e-12  # 0.2 of 45 pairs is 9 swaps, whatever the last digit of the float


@dataclass(frozen=True)
class ShardPart:
    """A shard, with the id and the list of each of its rows."""

    ids: pd.Index
    places: Places
    shard: Shard
    choice: MethodChoice

    def __len__(self) -> int:
        return len(self.ids) - int(np.count_nonzero(self.shard.removed))

    def active(self) -> NDArray[np.bool_] | slice:
        return ~self.shard.removed if len(self.shard.removed) else slice(None)

    def rows_of(self, ids: pd.Index) -> NDArray[np.intp]:
        """-1 for an id that has no active entry here."""
        rows = self.ids.get_indexer(ids)
        return np.where(self.shard.removed[rows], -1, rows) if len(self.shard.removed) else rows

    def without(self, ids: pd.Index) -> "ShardPart":
        rows = self.rows_of(ids)
        if not (rows >= 0).any():
            return self
        removed = np.ones(len(self.ids), bool)
        removed[self.active()] = False
        removed[rows[rows >= 0]] = True
        return replace(self, shard=self.shard._replace(removed=removed))


@dataclass(frozen=True)
class Catalogue:
    """The shards of an index. An entry is a row, numbered across shards in order of arrival."""

    coder: Coder
    shard_size: int
    parts: tuple[ShardPart, ...] = ()
    next_id: int = 0  # beyond every number that was ever an id, so that none is given out twice

    def __post_init__(self) -> None:
        if not isinstance(self.shard_size, int) or not 1 <= self.shard_size <= _LARGEST_SHARD:
            raise InputError(
                f"The shard size is {self.shard_size!r}. Give from 1 to {_LARGEST_SHARD:,}."
            )

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def firsts(self) -> list[int]:
        """Each shard's first entry, and then the number of entries."""
        return np.cumsum([0, *(len(part.ids) for part in self.parts)]).tolist()

    @cached_property
    def owners(self) -> pd.Index:
        """The id of each entry, removed ones included."""
        return _joined([part.ids for part in self.parts])

    @cached_property
    def distances(self) -> NDArray[np.float64]:
        return distances(self.coder)

    def active_ids(self) -> pd.Index:
        return _joined([part.ids[part.active()] for part in self.parts])

    def look_up(self, ids: pd.Index) -> tuple[NDArray[np.int64], Places]:
        """The active entry of each id, or -1, and its list."""
        entries = np.full(len(ids), -1)
        places = np.zeros((len(ids), self.coder.items), np.uint8)
        for first, part in zip(self.firsts, self.parts, strict=False):
            rows = part.rows_of(ids)
            entries[rows >= 0] = first + rows[rows >= 0]
            places[rows >= 0] = part.places[rows[rows >= 0]]
        return entries, places

    def without(self, ids: pd.Index) -> "Catalogue":
        return replace(self, parts=tuple(part.without(ids) for part in self.parts))

    def with_lists(self, executor: Executor, ids: pd.Index, places: Places) -> "Catalogue":
        """The earlier entries of these ids become inactive. An empty list gets no entry."""
        kept, next_id = list(self.without(ids).parts), self.next_id
        if len(ids) and pd.api.types.is_integer_dtype(ids):
            next_id = max(next_id, int(ids.max()) + 1)
        ids, places = filled(ids, places)
        merged, size = list[ShardPart](), len(ids)
        while kept and len(kept[-1]) <= min(2 * size, self.shard_size - size):
            merged.insert(0, kept.pop())
            size += len(merged[0])
        if merged:
            ids, places = _joined([*_ids(merged), ids]), np.concatenate([*_places(merged), places])
        return replace(self, parts=(*kept, *self._built(executor, ids, places)), next_id=next_id)

    def compacted(self, executor: Executor) -> "Catalogue":
        """Built anew from the active entries alone."""
        if not self.parts:
            return self
        places = np.concatenate(_places(self.parts))
        return replace(self, parts=self._built(executor, self.active_ids(), places))

    def _built(self, executor: Executor, ids: pd.Index, places: Places) -> tuple[ShardPart, ...]:
        cuts = [slice(k, k + self.shard_size) for k in range(0, len(ids), self.shard_size)]
        tasks = (partial(_build, self.coder, rows) for rows in cuts)
        built = zip(cuts, executor.in_order(places, tasks), strict=True)
        return tuple(ShardPart(ids[rows], places[rows], *shard) for rows, shard in built)


def filled(ids: pd.Index, places: Places) -> tuple[pd.Index, Places]:
    """Drop the empty lists, with a note. Two empty lists do not count as agreeing."""
    if not (blank := blank_rows(places)).any():
        return ids, places
    note(f"{blank.sum():,} of the {len(blank):,} lists are empty, and their owners are left out.")
    return ids[~blank], places[~blank]


def _build(coder: Coder, rows: slice, places: Places) -> tuple[Shard, MethodChoice]:
    shard = build_shard(coder, places[rows])
    return shard, weigh(coder, shard, places[rows], len(distances(coder)))


def _ids(parts: Sequence[ShardPart]) -> list[pd.Index]:
    return [part.ids[part.active()] for part in parts]


def _places(parts: Sequence[ShardPart]) -> list[Places]:
    return [part.places[part.active()] for part in parts]


def _joined(ids: list[pd.Index]) -> pd.Index:
    return ids[0].append(ids[1:]) if len(ids) > 1 else ids[0] if ids else pd.RangeIndex(0)


# Checks the arguments of a query or an update: ids, radius and k.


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
    """The ids of an update, as the index spells those that it has.

    An update may add people, so only a mail address may differ in case: `BO` does not replace the
    list of `bo`.
    """
    ids = as_ids(ids)
    if not catalogue.parts:
        return ids
    if pd.api.types.is_integer_dtype(catalogue.parts[0].ids):
        with suppress(ValueError, OverflowError):
            return ids.astype(np.int64)
        not_number = next((name for name in ids if not name.isdigit()), ids[0])
        raise InputError(f"The ids of this index are numbers, and {quoted(not_number)} is not one.")
    ids = ids.astype(str)
    missing = catalogue.look_up(ids)[0] < 0
    if catalogue.size and (missing & ids.str.contains("@", regex=False)).any():
        held = catalogue.active_ids()
        found = same_people(ids, held)
        ids = ids.where(~missing | (found < 0), held.take(found))
    return ids


def held_lists(catalogue: Catalogue, ids: Any) -> tuple[pd.Index, Queries]:
    """The ids as the index spells them, and their lists. An unknown id is an error."""
    ids = own_ids(catalogue, ids)
    entries, places = catalogue.look_up(ids)
    if (entries < 0).any() and catalogue.size and pd.api.types.is_string_dtype(ids):
        held = catalogue.active_ids()
        found = Names(held).places(ids)
        # An id that was removed is still an exact id, and must not pass for another person's.
        ever_held = same_people(ids, catalogue.owners) >= 0
        ids = ids.where(ever_held | (found < 0), held.take(found))
        entries, places = catalogue.look_up(ids)
    if (entries < 0).any():
        raise InputError(
            f"The index has no list with the id {quoted(ids[int(entries.argmin())])}. Check its "
            "spelling, or add the list with an update."
        )
    return ids, Queries(places, entries)


def wanted_of(catalogue: Catalogue, radius: Any, inner: Any, k: Any, method: str) -> Wanted:
    """Check a query's arguments, and turn its radii into positions in `catalogue.distances`."""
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
