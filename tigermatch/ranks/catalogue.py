"""The entries of an index: its shards, whose lists they hold, and how they change.

A shard is never altered but for marking a row as removed. New lists form a new shard, which is
merged with those before it while they are no more than twice its size. So there are O(log N)
small shards, every tree is balanced, and a list is rebuilt O(log N) times.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError
from tigermatch.intake.rankings.lists import Places, blank_rows
from tigermatch.models.rank_codes import Coder
from tigermatch.ranks.choice import Choice, weigh
from tigermatch.ranks.search import distances
from tigermatch.ranks.shard import Shard, build_shard
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note

SHARD_SIZE = 1 << 22
_LARGEST_SHARD = 10**9


@dataclass(frozen=True)
class Part:
    """A shard with its owners and their lists, by row."""

    ids: pd.Index
    places: Places
    shard: Shard
    choice: Choice

    def __len__(self) -> int:
        return len(self.ids) - int(np.count_nonzero(self.shard.removed))

    def active(self) -> NDArray[np.bool_] | slice:
        return ~self.shard.removed if len(self.shard.removed) else slice(None)

    def rows_of(self, ids: pd.Index) -> NDArray[np.intp]:
        """-1 for an id that has no active entry here."""
        rows = self.ids.get_indexer(ids)
        return np.where(self.shard.removed[rows], -1, rows) if len(self.shard.removed) else rows

    def without(self, ids: pd.Index) -> "Part":
        rows = self.rows_of(ids)
        if not (rows >= 0).any():
            return self
        removed = np.ones(len(self.ids), bool)
        removed[self.active()] = False
        removed[rows[rows >= 0]] = True
        return replace(self, shard=self.shard._replace(removed=removed))


@dataclass(frozen=True)
class Catalogue:
    """An entry is a row of a shard, numbered through all of them in the order of arrival."""

    coder: Coder
    shard_size: int
    parts: tuple[Part, ...] = ()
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
        """By entry."""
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
        merged, size = list[Part](), len(ids)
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

    def _built(self, executor: Executor, ids: pd.Index, places: Places) -> tuple[Part, ...]:
        cuts = [slice(k, k + self.shard_size) for k in range(0, len(ids), self.shard_size)]
        tasks = (partial(_build, self.coder, rows) for rows in cuts)
        built = zip(cuts, executor.in_order(places, tasks), strict=True)
        return tuple(Part(ids[rows], places[rows], *shard) for rows, shard in built)


def filled(ids: pd.Index, places: Places) -> tuple[pd.Index, Places]:
    """Blanks are not agreement, so an empty list is near no other."""
    if not (blank := blank_rows(places)).any():
        return ids, places
    note(f"{blank.sum():,} of the {len(blank):,} lists are empty, and their owners are left out.")
    return ids[~blank], places[~blank]


def _build(coder: Coder, rows: slice, places: Places) -> tuple[Shard, Choice]:
    shard = build_shard(coder, places[rows])
    return shard, weigh(coder, shard, places[rows], len(distances(coder)))


def _ids(parts: Sequence[Part]) -> list[pd.Index]:
    return [part.ids[part.active()] for part in parts]


def _places(parts: Sequence[Part]) -> list[Places]:
    return [part.places[part.active()] for part in parts]


def _joined(ids: list[pd.Index]) -> pd.Index:
    return ids[0].append(ids[1:]) if len(ids) > 1 else ids[0] if ids else pd.RangeIndex(0)
