"""Who each row of a table of people is. In a form's export, which rows count."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.identity import STATUS_COLUMNS, TIME_HEADERS, USUAL_IDS
from tigermatch.data.ids import Names, folded, id_keys
from tigermatch.data.people import Column
from tigermatch.errors import listed, quoted
from tigermatch.io.drafting.headers import asks_for, mentions
from tigermatch.io.forms.submissions import read_people
from tigermatch.io.markets.options import TableOptions
from tigermatch.io.tables.layout import is_metadata
from tigermatch.io.tables.table import Table
from tigermatch.text.cells import fold, name_key
from tigermatch.text.words import is_word

PLAIN_NAMES = ("name", "person")


class Identities(NamedTuple):
    table: Table  # less the rows of tests, and of submissions that were replaced
    ids: Column
    aliases: list[Column]  # names, titles and addresses, by which a list may name people too
    read: list[Column]  # all that say who someone is, or that the form tool wrote
    labels: list[Column]  # whole names, and then titles


def titled(table: Table, *titles: str | None) -> Column | None:
    """The column with one of these titles. `Rank [Bo]`, in a grid, does not count as `rank`."""
    own = {name_key(column.name) for column in table.columns.values()} | set(map(fold, table.names))
    return table.find(*(title for title in titles if title and name_key(title) in own))


def texts_of(column: Column) -> pd.Index:
    return pd.Index(column.cells, dtype=str).take(column.codes)


def identify(
    table: Table, options: TableOptions, known: Names | None = None, lists: bool = True
) -> Identities | None:
    """None if no column names the people. Of several that do, one with `known` names is best.

    In a table of `lists`, a column such as `Project` may be a choice, unless it is the first.
    """
    times = [c for c in table.in_use() if is_word(TIME_HEADERS, c.name)]
    times += filter(None, [titled(table, options.timestamp)])
    is_form = bool(times or table.qualtrics or titled(table, "Response Type"))
    parts, addresses = _name_parts(table, options), _addresses(table, options)
    if (name := next(iter(parts), None)) and (is_form or parts[1:]):
        name = _joined(parts)
        table = _with_column(table, name)
    tools = [column for column in table.in_use() if is_form and _is_the_tools(table, column)]
    keys = _keys(table, options, name, addresses, tools, lists)
    if not keys:
        return None
    aliases = [c for c in (name, *addresses, *_titles(table)) if c]
    aliases += [c for c in keys if not lists and not any(c is other for other in aliases)]
    read = [*times, *tools, *parts * (is_form or len(parts) > 1), *addresses * is_form]
    read += [name] if name and is_form else []
    labels = [*filter(None, [name]), *_titles(table)]
    if is_form:
        earlier, table = table, _submissions(table, options, keys[0], addresses, name)
        keys, aliases, read, labels = (
            same_columns(earlier, table, some) for some in (keys, aliases, read, labels)
        )
    ids = keys[0]
    if known and keys[1:] and not titled(table, options.id):
        ids = max(keys, key=lambda column: np.count_nonzero(known.places(column.cells) >= 0))
    aliases = [c for c in aliases if c is not ids and _differ(c, ids)]
    return Identities(table, ids, aliases, [*read, *keys[:1], ids, *aliases], labels)


def same_columns(table: Table, fewer: Table, columns: Sequence[Column]) -> list[Column]:
    """These columns of `table`, as they are in a table of `fewer` of its rows."""
    place = {id(column): k for k, column in table.columns.items()}
    return [fewer.columns[place[id(column)]] for column in columns]


def contact_columns(table: Table, options: TableOptions) -> list[Column]:
    """The names, titles and addresses."""
    return [*_name_parts(table, options), *_titles(table), *_addresses(table, options)]


def _keys(
    table: Table,
    options: TableOptions,
    name: Column | None,
    addresses: list[Column],
    tools: list[Column],
    lists: bool,
) -> list[Column]:
    """The columns that could be the ids, the best first."""
    if chosen := titled(table, options.id):
        return [chosen]
    own = [c for c in table.in_use() if not any(c is other for other in tools)]
    usual = [c for title in USUAL_IDS for c in own if c is titled(table, title)]
    plain = titled(table, *PLAIN_NAMES)
    if name and plain and name_key(plain.name) == name_key(name.name):
        plain = name
    if plain and (not any(plain.cells) or any(_has_namesakes(plain, c) for c in addresses)):
        plain = None
    others = [c for c in own if asks_for("header_id", c.name)]
    others += [c for c in own[: 1 if lists else None] if _names_members(c) and _varies(c)]
    filled = [c for c in (*others, *addresses) if _mostly_filled(c)]
    whole = sorted([*filled, *filter(None, [name]), *_titles(table)], key=lambda c: "" in c.cells)
    return [*usual, *filter(None, [plain]), *whole]


def _names_members(column: Column) -> bool:
    """Whether it is headed such as `Project`, `Code` or `Project title`."""
    worded = asks_for("member_name_title", column.name) and mentions("member_title", column.name)
    return worded or asks_for("member_id_title", column.name)


def _varies(column: Column) -> bool:
    return 2 * len(column.cells) > len(column.codes)


def _is_the_tools(table: Table, column: Column) -> bool:
    """Whether a form tool wrote it. Microsoft Forms counts responses under `ID`, before a time."""
    title, second = column.name, table.columns.get(1)
    if column is table.columns.get(0) and second and is_word("header_id", title):
        return asks_for("header_metadata", second.name)
    if table.qualtrics and (is_metadata(title) or title in STATUS_COLUMNS):
        return True
    meanings = "header_metadata", "header_response_id"
    return title == "#" or any(asks_for(meaning, title) for meaning in meanings)


def _mostly_filled(column: Column) -> bool:
    return bool(2 * np.count_nonzero(texts_of(column) != "") > len(column.codes))


def _name_parts(table: Table, options: TableOptions) -> list[Column]:
    """The column of whole names, or those of first and last names."""
    if named := [column for title in options.name if (column := titled(table, title))]:
        return named
    found = [c for c in table.in_use() if asks_for("header_name", c.name) and _mostly_filled(c)]
    found = [c for c in found if not mentions("hint_nickname", c.name)] or found
    whole = [c for c in found if asks_for("full_name_header", c.name)]
    with_surname = len(found) == 2 and len(whole) == 1 and " " not in "".join(whole[0].cells[:20])
    return found if with_surname else whole[-1:] or found


def _addresses(table: Table, options: TableOptions) -> list[Column]:
    if named := [column for title in options.email if (column := titled(table, title))]:
        return named
    found = [column for column in table.in_use() if asks_for("header_email", column.name)]
    return [column for column in found if any("@" in cell for cell in column.cells)]


def _titles(table: Table) -> list[Column]:
    return [column for column in table.in_use() if asks_for("member_name_title", column.name)]


def _joined(parts: list[Column]) -> Column:
    """Each row's whole name. One that was typed in several ways takes its first spelling."""
    texts = texts_of(parts[0])
    for part in parts[1:]:
        texts = (texts + " " + texts_of(part)).str.strip()
    codes, _ = folded(texts).factorize()
    cells = texts[np.unique(codes, return_index=True)[1]].tolist()
    title = " and ".join(part.name for part in parts)
    return Column(parts[0].source, title, cells, codes, parts[0].row_numbers)


def _with_column(table: Table, column: Column) -> Table:
    """With one more column, under a header that no other has."""
    columns = table.columns | {len(table.header): column}
    return replace(table, header=[*table.header, f"{column.name} (whole)"], columns=columns)


def _has_namesakes(names: Column, addresses: Column) -> bool:
    keys = pd.Series(id_keys(texts_of(addresses)))
    return bool((keys.where(keys != "").groupby(names.codes).nunique() > 1).any())


def _differ(column: Column, ids: Column) -> bool:
    return not folded(texts_of(column)).equals(folded(texts_of(ids)))


def _submissions(
    table: Table, options: TableOptions, ids: Column, addresses: list[Column], name: Column | None
) -> Table:
    title = {id(column): table.names[k] for k, column in table.columns.items()}
    settings = {
        "id": title[id(ids)],
        # One supervisor may submit several projects.
        "email": [title[id(column)] for column in addresses if not _names_members(ids)],
        "name": [title[id(name)]] if name else [],
        "timestamp": options.timestamp if titled(table, options.timestamp) else None,
    }
    return read_people(table, options.model_copy(update=settings), True)[0]


class NamesWithAliases(Names):
    """Finds people by id, or by a name, title or address that is theirs alone."""

    def __init__(self, ids: pd.Index, tables: Sequence[Identities]) -> None:
        texts: pd.Index = pd.Index([], dtype=str)
        plain, people = Names(ids), np.empty(0, np.intp)
        for table in tables:
            for column in table.aliases:
                texts = texts.append(texts_of(column))
                people = np.append(people, plain.places(table.ids.cells)[table.ids.codes])
        self._shared: pd.Series = pd.Series([], dtype=int)
        super().__init__(ids, self._unique(texts, people, plain) if len(texts) else None)

    def _unique(self, texts: pd.Index, people: NDArray[np.intp], plain: Names) -> dict[str, int]:
        rows = pd.DataFrame({"text": texts, "key": folded(texts), "person": people})
        rows = rows[(people >= 0) & (texts != "") & (plain.places(texts) < 0)]
        rows = rows.drop_duplicates(["key", "person"])
        shared = rows["key"].duplicated(keep=False)
        self._shared = rows[shared].set_index("key")["person"]
        return dict(zip(rows["text"][~shared], rows["person"][~shared].tolist(), strict=True))

    def unknown_fault(self, name: object) -> str:
        if (key := fold(str(name))) not in self._shared.index:
            return super().unknown_fault(name)
        ids = listed(self.ids[self._shared[[key]].tolist()])
        return f"{quoted(name)} is the name of several people: {ids}. Write the one who is meant."
