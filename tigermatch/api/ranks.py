"""`RankIndex`: exact search among rank lists."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import pandas as pd

from tigermatch.api.calls import Folder, Where
from tigermatch.api.docstrings import documented
from tigermatch.config import ConfigSource
from tigermatch.errors import InputError
from tigermatch.io.rankings.for_index import (
    Given,
    changing,
    new_queries,
    opened,
    read_first,
    updated,
)
from tigermatch.io.rankings.objects import Items
from tigermatch.rank_index.batches import neighbours, run_queries
from tigermatch.rank_index.catalogue import (
    SHARD_SIZE,
    Catalogue,
    distinct_ids,
    held_lists,
    wanted_of,
)
from tigermatch.rank_index.shard import Wanted
from tigermatch.rank_index.storage import index_file, save_index
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.memory import must_fit

_BYTES_A_HIT = 40
_FEW_HITS = 1 << 22


class RankIndex:
    """Finds the rank lists near a list, exactly, by Kendall-tau distance from 0 to 1."""

    @documented
    def __init__(
        self,
        lists: Any,
        *,
        ids: Any = None,
        items: Items = None,
        distance: str | None = None,
        top: int | None = None,
        config: ConfigSource = None,
        shard_size: int = SHARD_SIZE,
        threads: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        folder: Folder = None,
        progress: bool = False,
    ) -> None:
        """Build an index.

        Parameters
        ----------
        lists : array, list, dict, table, path or Cohort
            An array [person, place] of item numbers from 0, best first, with -1 for a gap; a list
            of lists, or a dict of them by id, where a nested list is a tie; a table or a PrefLib
            file; or a cohort of rank lists.
        ids : iterable, optional
            Whose each list is, if `lists` does not say. By default they are numbered from 0.
        items : int or iterable, optional
            All the items, or their number, where the lists do not show them.
        distance : {"kendall", "jaccard"}, default "kendall"
            "jaccard" compares lists as plain sets.
        top : int, optional
            Keep only so many first places of each list.
        config : path or dict, optional
            The settings by which a table is read.
        shard_size : int, optional
            The most lists in one tree.
        {where}

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index
        RankIndex(2 lists of 3 items)
        """
        where = Where(threads, workers, scheduler, client, folder, progress)
        call = "RankIndex", lists, ids, items, distance, top, config, shard_size
        with where.executor(*call) as executor:
            changes = {"distance": distance, "top": top}
            self._form, given = read_first(executor, lists, items, config, changes)
            empty = Catalogue(self._form.coder, shard_size)
            self._catalogue = empty.with_lists(executor, _named(given, ids).ids, given.places)

    def __len__(self) -> int:
        return self._catalogue.size

    def __repr__(self) -> str:
        return f"RankIndex({len(self):,} lists of {self._form.coder.items} items)"

    @property
    def ids(self) -> pd.Index:
        return self._catalogue.active_ids()

    @property
    def items(self) -> list[str]:
        return [item for ranking in self._form.coder.rankings for item in ranking.items]

    @documented
    def within(
        self,
        queries: Any = None,
        radius: float | None = None,
        inner: float | None = None,
        method: str = "auto",
        *,
        ids: Any = None,
        threads: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        folder: Folder = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Find the lists within a distance, or within a ring.

        Parameters
        ----------
        queries : lists, optional
            The lists to ask with, in any form that the index can be built from. One alone need
            not be wrapped in another.
        radius, inner : float
            The farthest and, if given, the nearest distance. Both are included.
        method : {"auto", "tree", "scan"}, default "auto"
            How to search. It changes only the speed.
        ids : iterable of ids, optional
            Or ask with these lists of the index, which do not find themselves.
        {where}

        Returns
        -------
        pandas.DataFrame
            `query`, `id` and `distance`, by query, distance and order of arrival. Its `attrs` count
            the `distance_calls`.

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index.within(ids=["ann"], radius=0.5)["id"].tolist()
        ['bo']
        """
        wanted = wanted_of(self._catalogue, radius, inner, None, method)
        where = Where(threads, workers, scheduler, client, folder, progress)
        with where.executor("within", queries, ids, wanted, method) as executor:
            return self._answer(executor, queries, ids, wanted, method)

    @documented
    def nearest(
        self,
        queries: Any = None,
        k: int = 10,
        method: str = "auto",
        *,
        ids: Any = None,
        threads: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        folder: Folder = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Find the nearest lists.

        Parameters
        ----------
        queries : lists, optional
            The lists to ask with, in any form that the index can be built from. One alone need
            not be wrapped in another.
        k : int, default 10
            How many for each query. Of equally near ones, the earlier to arrive.
        method : {"auto", "tree", "scan"}, default "auto"
            How to search. It changes only the speed.
        ids : iterable of ids, optional
            Or ask with these lists of the index, which do not find themselves.
        {where}

        Returns
        -------
        pandas.DataFrame
            `query`, `id` and `distance`, by query, distance and order of arrival. Its `attrs` count
            the `distance_calls`.

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index.nearest(["juice", "tea", "milk"], 1)["id"].tolist()
        ['bo']
        """
        wanted = wanted_of(self._catalogue, 1, None, k, method)
        where = Where(threads, workers, scheduler, client, folder, progress)
        with where.executor("nearest", queries, ids, wanted, method) as executor:
            return self._answer(executor, queries, ids, wanted, method)

    @documented
    def update(
        self,
        lists: Any,
        *,
        ids: Any = None,
        threads: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        folder: Folder = None,
        progress: bool = False,
    ) -> None:
        """Change the lists of known ids, and add the others.

        Parameters
        ----------
        lists : lists
            In any form that the index can be built from. An empty list takes its owner out.
        ids : iterable, optional
            Whose each list is, if `lists` does not say. With none, the numbering goes on.
        {where}

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index.update({"cy": ["milk", "tea"]})
        >>> len(index)
        3
        """
        where = Where(threads, workers, scheduler, client, folder, progress)
        with where.executor("update", lists, ids) as executor:
            given = _named(self._form.read(lists, "lists", None, executor), ids)
            self._catalogue = updated(executor, self._catalogue, given)

    def remove(self, ids: Any) -> None:
        """Take lists out. No query finds them again, but they stay in the index until `compact`.

        Parameters
        ----------
        ids : iterable of ids
            Whose lists go.

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index.remove(["bo"])
        >>> index.ids.tolist()
        ['ann']
        """
        self._catalogue = self._catalogue.without(held_lists(self._catalogue, ids)[0])

    @documented
    def compact(
        self,
        *,
        threads: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        folder: Folder = None,
        progress: bool = False,
    ) -> None:
        """Build the index anew, which erases removed and replaced lists.

        Parameters
        ----------
        {where}

        Examples
        --------
        >>> import tigermatch as tm
        >>> index = tm.RankIndex({"ann": ["tea", "milk", "juice"], "bo": ["tea", "juice", "milk"]})
        >>> index.remove(["bo"])
        >>> index.compact()
        >>> len(index)
        1
        """
        where = Where(threads, workers, scheduler, client, folder, progress)
        with where.executor("compact") as executor:
            self._catalogue = self._catalogue.compacted(executor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to a file, or to index.npz in a folder. Only its owner can read it."""
        save_index(index_file(as_path(path)), self._catalogue, self._form.layout)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` or `tigermatch ranks build` wrote."""
        index = cls.__new__(cls)
        index._catalogue, index._form = opened(as_path(path))
        return index

    @classmethod
    @contextmanager
    def editing(cls, path: str | os.PathLike[str]) -> Iterator[Self]:
        """Load, change and save an index, while others who would change it wait."""
        with changing(as_path(path)) as file:
            yield (index := cls.load(file))
            index.save(file)

    def _answer(
        self, executor: Executor, lists: Any, ids: Any, wanted: Wanted, method: str
    ) -> pd.DataFrame:
        catalogue, batches, hits = self._catalogue, [], 0
        if (lists is None) == (ids is None):
            raise InputError("Ask with `queries` or with `ids`, one of the two.")
        if ids is None:
            names, queries = new_queries(self._form.read(lists, "queries"))
        else:
            names, queries = held_lists(catalogue, ids)
        for batch in run_queries(executor, catalogue, queries, wanted, method):
            batches.append(batch)
            if (hits := hits + len(batch.hits)) > _FEW_HITS:
                mend = "`tigermatch ranks query` streams them to a file."
                must_fit(_BYTES_A_HIT * hits, f"The first {hits:,} neighbours", mend)
        return neighbours(catalogue, names, batches)


def _named(given: Given, ids: Any) -> Given:
    if ids is None:
        return given
    if len(ids := distinct_ids(ids)) != len(given.ids):
        raise InputError(f"There are {len(given.ids):,} lists but {len(ids):,} ids. Give one each.")
    return Given(ids, given.places, True)
