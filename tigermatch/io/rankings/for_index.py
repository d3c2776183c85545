"""Reads the lists that an index is built from, and later queries and updates."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Config, ConfigSource, read_config
from tigermatch.data.identity import USUAL_IDS
from tigermatch.data.rank_lists import ItemFinder, Places, RankLists
from tigermatch.errors import InputError, listed, quoted, reading
from tigermatch.io.rankings.cells import typed_list
from tigermatch.io.rankings.cohort import fitted, layout_of, read_lists, whole_table
from tigermatch.io.rankings.layouts import find_ranking
from tigermatch.io.rankings.objects import LISTS, Items, fit_objects, read_objects
from tigermatch.io.rankings.preflib import preflib_type
from tigermatch.io.tables.sources import as_frame, is_table
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.models.rank_codes import Coder, KendallSettings
from tigermatch.rank_index.catalogue import (
    Catalogue,
    distinct_ids,
    filled,
    own_ids,
)
from tigermatch.rank_index.shard import Queries
from tigermatch.rank_index.storage import index_file, load_index, locked
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.text.cells import grid_of, name_key


class Given(NamedTuple):
    """Lists that have been read, with their owners' ids."""

    ids: pd.Index
    places: Places
    named: bool  # whether the ids are more than the numbers of the rows


class ListFormat:
    """The items and table layout of an index, by which later lists are read."""

    def __init__(self, coder: Coder, layout: dict[str, Any]) -> None:
        self.coder, self.layout = coder, layout

    @cached_property
    def _finders(self) -> list[tuple[str, ItemFinder]]:
        return [(name, ItemFinder(items, "items")) for name, items in self.coder.rankings]

    def read(
        self, lists: Any, source: str, config: ConfigSource = None, executor: Executor | None = None
    ) -> Given:
        """Read lists for a query or an update. A single list need not be wrapped in another."""
        rankings = self.coder.rankings
        if isinstance(lists, Cohort):
            ids, places, named = (
                lists.real_ids,
                fitted(_evidence(lists), rankings, source).places,
                True,
            )
        elif is_table(lists := as_frame(lists)):
            table, settings = (
                self._with_index_layout(lists) if config is None else (lists, read_config(config))
            )
            people, found, _ = read_lists(table, settings, executor or Executor(), rankings)
            ids, places, named = people.ids, found.places, not people.numbered
        else:
            ids, lists, named = _ids_and_lists([lists] if _is_one_list(lists) else lists, source)
            places = fit_objects(lists, self._finders, source)
        return Given(ids, self.coder.cut(places), named)

    def typed(self, texts: list[str]) -> Given:
        """Lists from a command line, numbered from 1. `//` separates several rankings."""
        count, parts = len(self.coder.rankings), []
        cells = [text.split("//") if count > 1 else [text] for text in texts]
        if any(len(row) != count for row in cells):
            raise InputError(f"--list: the index has {count} rankings. Part their lists with //.")
        for k, (name, finder) in enumerate(self._finders):
            lists = [typed_list(row[k].strip(), finder) for row in cells]
            parts.append(fit_objects(lists, [(name, finder)], "--list", first_row=1))
        return Given(pd.RangeIndex(1, len(texts) + 1), self.coder.cut(np.hstack(parts)), False)

    def _with_index_layout(self, source: Any) -> tuple[Source | Table, Config]:
        """The table, with those of the index's layout settings whose columns it has."""
        own = Config.parse(self.layout, "the index")
        if preflib_type(source) or not own.ranking:
            return source, own
        titles = [title for ranking in own.ranking for title in ranking.titles]
        table = whole_table(source, own)
        held = {name_key(t) for name in table.names for t in (name, grid_of(name)[0])}
        uses = {"ranking": titles, "id": [own.id or ""], "timestamp": [own.timestamp or ""]}
        lacking = {key for key, names in uses.items() if not held >= set(map(name_key, names))}
        if "ranking" not in lacking and len(own.ranking) == 1 and own.ranking[0].columns:
            _flag_unread(table, titles, own.identity_columns)
        kept = {key: value for key, value in self.layout.items() if key not in lacking}
        # The header row was sought by the index's titles. If they are missing, read it again.
        return source if "ranking" in lacking else table, Config.parse(kept, "the index")


def _flag_unread(table: Table, titles: list[str], taken: Collection[str]) -> None:
    """Note the columns of a ranking that the table has, but the index does not."""
    with suppress(InputError):
        read = set(map(name_key, titles))
        found = find_ranking(table, taken).columns
        if 0 < len(more := [title for title in found if name_key(title) not in read]) < len(found):
            note(
                f"{table.source}: {listed(more)} is not among the columns of the index's ranking, "
                "and is not read. If it belongs there, build the index anew."
            )


def read_first(
    executor: Executor, lists: Any, items: Items, config: ConfigSource, changes: dict[str, Any]
) -> tuple[ListFormat, Given]:
    """Read the lists that an index is built from. `changes` override the [kendall] settings."""
    settings = lists.config if isinstance(lists, Cohort) and not config else read_config(config)
    settings.note_ids_kept("an index, or to what a search of it finds")
    changes = {name: value for name, value in changes.items() if value is not None}
    kendall = KendallSettings.parse(settings.kendall.model_dump() | changes, "settings")
    if isinstance(lists, Cohort) or is_table(lists := as_frame(lists)):
        if items is not None:
            raise InputError("For a table, name the `items` under [[ranking]] in the config.")
        if isinstance(lists, Cohort):
            ids, found = lists.real_ids, _evidence(lists)
        else:
            people, found, settings = read_lists(lists, settings, executor)
            ids = people.ids
        named = True
    else:
        ids, lists, named = _ids_and_lists(lists, "lists")
        found = read_objects(lists, items, kendall.distance == "jaccard", "lists")
    coder = Coder(found.rankings, kendall)
    return ListFormat(coder, layout_of(settings)), Given(ids, coder.cut(found.places), named)


def _evidence(cohort: Cohort) -> RankLists:
    if not isinstance(cohort.evidence, RankLists):
        raise InputError(f"This needs rank lists, but the cohort has {cohort.evidence.kind}.")
    return cohort.evidence


def _is_one_list(lists: Any) -> bool:
    if isinstance(lists, np.ndarray):
        return lists.ndim == 1 and lists.dtype != object
    if isinstance(lists, list | tuple | range):
        return any(not isinstance(item, (*LISTS, Mapping)) for item in lists)
    return isinstance(lists, set | frozenset)


def _ids_and_lists(lists: Any, source: str) -> tuple[pd.Index, Any, bool]:
    """The ids, the lists, and whether the ids were given rather than numbered here."""
    if isinstance(lists, Mapping | pd.Series):
        return distinct_ids(lists.keys()), [one for _, one in lists.items()], True
    if not pd.api.types.is_list_like(lists):
        raise InputError(f"{source} is {quoted(lists)}. Give lists of items, best first.")
    lists = lists if isinstance(lists, np.ndarray) else list(lists)
    return pd.RangeIndex(len(lists)), lists, False


def ids_in(source: Source, form: ListFormat) -> list[str]:
    names = [*filter(None, [form.layout.get("id")]), *USUAL_IDS]
    return list(read_table(source, names).need(*names, purpose="the ids to remove").cells)


def opened(path: Path) -> tuple[Catalogue, ListFormat]:
    catalogue, layout = load_index(index_file(path))
    return catalogue, ListFormat(catalogue.coder, layout)


@contextmanager
def changing(path: Path) -> Iterator[Path]:
    """The file of an index that exists, under its lock."""
    with reading(file := index_file(path)):
        file.stat()
    with locked(file):
        yield file


def new_queries(given: Given) -> tuple[pd.Index, Queries]:
    ids, places = filled(given.ids, given.places)
    return ids, Queries(places, np.full(len(ids), -1))


def updated(executor: Executor, catalogue: Catalogue, given: Given) -> Catalogue:
    """An empty list takes its owner out."""
    if given.named:
        ids = distinct_ids(own_ids(catalogue, given.ids))
    elif isinstance(given.ids, pd.RangeIndex) and pd.api.types.is_integer_dtype(catalogue.owners):
        ids = given.ids + catalogue.next_id
    else:
        raise InputError("Whose lists are these? Give each an id, as in a column named `id`.")
    return catalogue.with_lists(executor, ids, given.places)
