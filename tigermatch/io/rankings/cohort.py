"""Reads a cohort of rank lists."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.identity import USUAL_IDS
from tigermatch.data.ids import join_ids
from tigermatch.data.people import People
from tigermatch.data.rank_lists import (
    LEFT_OUT,
    ItemFinder,
    Ranking,
    RankingColumns,
    RankLists,
    blank_rows,
)
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.assembly import assemble, attribute_names, needs_ids, read_roster, roster_in
from tigermatch.io.members import checked_roster
from tigermatch.io.rankings.cells import place_in
from tigermatch.io.rankings.layouts import find_ranking
from tigermatch.io.rankings.preflib import preflib_type, read_preflib
from tigermatch.io.rankings.tables import read_ranking
from tigermatch.io.sides.files import SideFiles
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.text.cells import fold, grid_of, name_key

_OTHER_IDS = re.compile(r"(respondent|response|voter|person|user|member)[ _]?(id)?|name|e-?mail")


def read_rank_lists(source: Source, settings: Config, executor: Executor) -> Cohort | None:
    """The cohort, or None if the source does not hold rank lists.

    If the settings do not ask for rank lists, a table counts only if most rows have no ties.
    """
    told = settings.model == "kendall" or preflib_type(source)
    if (settings.questions or settings.question) and not (told and settings.ranking):
        return None
    table = None if told or settings.ranking else whole_table(source, settings, executor)
    if table and not has_plain_ranking(table, settings):
        return None
    people, lists, found = read_lists(table or source, settings, executor)
    settings = settings.model_copy(update={"ranking": found.ranking, "id": found.id})
    if settings.people is not None:
        people, lists = _of_members(people, lists, settings, executor)
    return assemble(people, lists, settings)


def read_two_sides_lists(files: SideFiles, settings: Config, executor: Executor) -> Cohort:
    """The cohort of a file for each side, whose `[[ranking]]` tables name the columns."""
    if settings.people is not None:
        raise InputError("With a file for each side, the rules read those. Remove --people.")
    titles = [title for ranking in settings.ranking for title in ranking.titles]
    table, people = read_roster(files, settings, executor, needs_ids(settings), titles)
    parts = [read_ranking(table, ranking, ()) for ranking in settings.ranking]
    return assemble(people, RankLists.of(parts, table.source), settings)


def read_lists(
    source: Source | Table, settings: Config, executor: Executor, known: tuple[Ranking, ...] = ()
) -> tuple[People, RankLists, Config]:
    """People, their lists, and the settings with the layout that was found.

    `known` are the rankings of an index that the lists must fit.
    """
    if preflib_type(source):
        lists = read_preflib(Path(str(source)))
        ids = pd.RangeIndex(1, len(lists.places) + 1, name="id").astype(str)
        return (
            People(ids, numbered=True),
            fitted(lists, known, str(source)) if known else lists,
            settings,
        )
    if settings.people is not None:  # the rules read that table's columns, and not this one's
        settings = Config.parse(layout_of(settings), "config")
    if inferred := not settings.ranking:
        source = source if isinstance(source, Table) else whole_table(source, settings, executor)
        settings = _with_layout(source, settings)
    titles = [title for ranking in settings.ranking for title in ranking.titles]
    if isinstance(source, Table):
        table, people = roster_in(
            _without_empty_rows(source, settings, titles), settings, needs_ids(settings)
        )
    else:
        table, people = read_roster(
            source, settings, executor, needs_ids(settings), titles, short_rows=True
        )
    if known and len(known) != len(settings.ranking):
        raise InputError(
            f"{table.source}: the index has the rankings {listed(r.name for r in known)}. "
            "Give a --config with a [[ranking]] table for each, in that order."
        )
    items = [ranking.items for ranking in known] or [()] * len(settings.ranking)
    parts = []
    with Faults() as faults:
        for ranking, its_items in zip(settings.ranking, items, strict=True):
            with faults.collecting():
                parts.append(read_ranking(table, ranking, its_items))
    _check_untitled(source, table, settings, [ranking for ranking, _ in parts])
    if inferred and not known:
        count, columns = len(parts[0][0].items), _describe_columns(settings.ranking[0])
        note(f"{table.source}: a ranking of {count} items is read from {columns}.")
    return people, RankLists.of(parts, table.source), settings


def _check_untitled(
    source: Source | Table, table: Table, settings: Config, rankings: list[Ranking]
) -> None:
    """Check the cells to the right of the last header.

    An item or a place there is an error, as it was cut off a list. Other text gets a note.
    """
    if table.header[-1]:
        return
    if len(table.columns) < len(table.header) and not isinstance(source, Table):
        table = whole_table(source, settings)
    last = max((k for k, title in enumerate(table.header) if title), default=0)
    columns = [column for k, column in table.columns.items() if k > last and any(column.cells)]
    items = {fold(item) for ranking in rankings for item in ranking.items}
    mend = "stands past the header. Head its column, or put the whole list in quotation marks."
    with Faults() as faults:
        for column in columns:
            cells = enumerate(column.cells)
            lost = {k: c for k, c in cells if fold(c) in items or place_in(c) is not None}
            with faults.collecting():
                column.refuse({k: f"{quoted(cell)} {mend}" for k, cell in lost.items()})
    if columns:
        note(f"{table.source}: the cells past the header are not read.")


def layout_of(settings: Config) -> dict[str, Any]:
    """The settings that say how to read a table of lists."""
    names = {"id", "timestamp", "day_first", "keep_unfinished", "encoding", "ranking"}
    return settings.model_dump(include=names, exclude_none=True)


def whole_table(source: Source, settings: Config, executor: Executor | None = None) -> Table:
    titles = [title for ranking in settings.ranking for title in ranking.titles]
    expected = [*titles, *settings.identity_columns]
    return read_table(
        source,
        expected,
        everything=True,
        short_rows=True,
        encoding=settings.encoding,
        executor=executor,
    )


def has_plain_ranking(table: Table, settings: Config) -> bool:
    try:
        head = table.take(np.arange(table.rows) < 200)
        _, places = read_ranking(head, _with_layout(table, settings).ranking[0], quiet=True)
    except InputError:
        return False
    ordered = np.sort(places[~blank_rows(places)], axis=1)
    return bool(ordered.size) and (ordered[:, 1:] != ordered[:, :-1]).all(axis=1).mean() > 0.8


def _without_empty_rows(table: Table, settings: Config, titles: list[str]) -> Table:
    """If ids are needed, drop the rows that are blank in every column that is read."""
    if not needs_ids(settings):
        return table
    keys = set(map(name_key, [*titles, *settings.identity_columns, *attribute_names(settings)]))
    filled = np.zeros(table.rows, bool)
    for k, column in table.columns.items():
        if (
            not filled.all()
            and {name_key(table.names[k]), name_key(grid_of(column.name)[0])} & keys
        ):
            filled |= column.values(bool, bool)
    return table.take(filled) if filled.any() else table


def _with_layout(table: Table, settings: Config) -> Config:
    """The settings with the table's one ranking and its ids."""
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Export it again.")
    if (
        not settings.id
        and not table.find(*USUAL_IDS)
        and _OTHER_IDS.fullmatch(fold(table.names[0]))
    ):
        settings = settings.model_copy(update={"id": table.names[0]})
    ranking = find_ranking(table, [*settings.identity_columns, *attribute_names(settings)])
    return settings.model_copy(update={"ranking": (ranking,)})


def _describe_columns(ranking: RankingColumns) -> str:
    if ranking.column or ranking.name:
        return quoted(ranking.column or ranking.name)
    return f"the columns {listed(ranking.columns)}"


def fitted(lists: RankLists, known: tuple[Ranking, ...], source: str) -> RankLists:
    """The lists, with their items in the order of an index."""
    if lists.rankings == known:
        return lists
    if len(known) > 1 or len(lists.rankings) > 1:
        raise InputError(f"{source}: its rankings are not those of the index. Give a table.")
    finder = ItemFinder(known[0].items, source)
    places = np.full((len(lists.places), len(finder.items)), LEFT_OUT, np.uint8)
    for k, item in enumerate(lists.rankings[0].items):
        try:
            places[:, finder(item)] = lists.places[:, k]
        except ValueError as fault:
            raise InputError(f"{source}: {quoted(item)} {fault}") from None
    return RankLists(known, places)


def _of_members(
    listers: People, lists: RankLists, settings: Config, executor: Executor
) -> tuple[People, RankLists]:
    """The people of the table of people, and their lists. Someone with none gets an empty one."""
    table, people = checked_roster(settings, executor)
    rows = join_ids(people.ids, listers.ids)
    if not (found := int((rows >= 0).sum())):
        raise InputError(f"{table.source}: none of its ids has a rank list. Use the same ids.")
    if found < len(listers):
        note(f"{table.source} lacks {len(listers) - found:,} of those with a list. They sit out.")
    places = lists.places[rows]
    places[rows < 0] = LEFT_OUT
    return people, replace(lists, places=places)
