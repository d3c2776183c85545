"""Which of two files is which side's. The order in which they are given never decides."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tigermatch.config import Config
from tigermatch.data.sides import SIDE_COLUMN, Side
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.tables.sources import Source, as_source, is_file_list
from tigermatch.io.tables.table import Table
from tigermatch.rules.groups import SidesSettings
from tigermatch.text.cells import fold
from tigermatch.text.words import bare


@dataclass(frozen=True)
class SideFiles:
    """Two tables. `sides` says whose each is, if the caller did."""

    sources: tuple[Source, ...]
    sides: tuple[str, ...] = ()


def one_or_two(paths: Sequence[Path]) -> Path | SideFiles:
    """The input of a command. Several paths there are a file for each side, never parts."""
    return SideFiles(tuple(paths)) if paths[1:] else paths[0]


def side_files(given: Any, settings: Config) -> SideFiles | None:
    """The table for each side, or None for one table. Under `[[side]]` a list is not of parts."""
    if isinstance(given, Mapping):
        given = SideFiles(tuple(given.values()), tuple(map(str, given)))
    elif settings.side and not isinstance(given, SideFiles):
        given = SideFiles(tuple(given) if isinstance(given, list | tuple) else (given,))
    if not isinstance(given, SideFiles):
        return None
    if len(given.sources) != 2:
        sides = f" ({listed(side.side for side in settings.side)})" * bool(settings.side)
        raise InputError(f"Give two tables, one for each side{sides}, not {len(given.sources)}.")
    first, second = sources = tuple(map(as_source, given.sources))
    if isinstance(first, Path) and isinstance(second, Path) and first.resolve() == second.resolve():
        raise InputError(f"{first} is given for both sides. Give the other side's file too.")
    return SideFiles(sources, given.sides)


def with_sides(settings: Config, files: SideFiles) -> Config:
    """The settings with two `[[side]]` tables, and a `sides` rule on them as the first rule."""
    rules = [rule for rule in settings.rule if isinstance(rule, SidesSettings)]
    names = [side.side for side in settings.side] or (rules[0].sides if rules else files.sides)
    names = names or sorted(Path(file_name(source)).stem for source in files.sources)
    if len({"", *map(fold, names)}) != 3:
        raise InputError("The two sides have one name. Name each in a [[side]] table of a config.")
    if files.sides and set(map(fold, files.sides)) != set(map(fold, names)):
        raise InputError(
            f"The tables are given for {listed(files.sides)}, but the config's sides are "
            f"{listed(names)}. Use the same names."
        )
    rule = next((r for r in rules if set(map(fold, r.sides)) == set(map(fold, names))), None)
    rule = rule or SidesSettings(kind="sides", attribute=SIDE_COLUMN, sides=tuple(names))
    sides = settings.side or tuple(Side(side=name) for name in names)
    others = (other for other in settings.rule if other is not rule)
    return settings.model_copy(update={"side": sides, "rule": (rule, *others)})


def side_column(settings: Config) -> str:
    """The name of the column of sides, in settings that `with_sides` gave."""
    return settings.rule[0].columns[0]


def file_name(source: Source) -> str:
    """Blank for a table in memory."""
    source = source[0] if is_file_list(source) else source
    return Path(source).name if isinstance(source, str | os.PathLike) else ""


def own_columns(side: Side, settings: Config) -> list[str]:
    """The headers that the config says this side's file has."""
    identity = [side.id, side.timestamp, *side.email, *side.name]
    return [*filter(None, identity), *side.only, *settings.own_headers(side.side)]


def order_of(files: SideFiles, tables: list[Table], settings: Config) -> tuple[int, int]:
    """The position of each side's file: as the caller said, else by columns, else by names.

    `tables` hold the `own_columns` of both sides, and the column of sides if a file has it.
    """

    def faults(order: tuple[int, int]) -> list[str]:
        pairs = zip(settings.side, order, strict=True)
        return [fault for side, k in pairs for fault in _misfits(tables[k], side, settings)]

    def named(order: tuple[int, int]) -> int:
        pairs = zip(settings.side, order, strict=True)
        return sum(_name_fits(file_name(files.sources[k]), side) for side, k in pairs)

    orders = [(0, 1), (1, 0)]
    if files.sides:
        orders = [orders[fold(files.sides[0]) != fold(settings.side[0].side)]]
    best, *other = sorted(orders, key=lambda order: (len(faults(order)), -named(order)))
    if faults(best):
        raise InputError("\n".join(faults(best)))
    if other and not faults(other[0]) and named(best) == named(other[0]):
        raise InputError(
            f"{tables[0].source} and {tables[1].source}: nothing shows which is the side "
            f"{quoted(settings.side[0].side)}. Put the side into each file's name, or give each "
            "[[side]] table its `file`. In Python, give a dict of tables by side."
        )
    return best


def _misfits(table: Table, side: Side, settings: Config) -> list[str]:
    """What speaks against this table being that of the side."""
    faults, column = [], table.find(side_column(settings))
    for header in dict.fromkeys(own_columns(side, settings)):
        try:
            table.need(header, purpose=f"the side {quoted(side.side)}")
        except InputError as missing:
            faults.append(str(missing))
    other = next(fold(other.side) for other in settings.side if other is not side)
    if column and (wrong := column.values(lambda cell: fold(cell) == other, bool)).any():
        fault = f"this person is not of the file's side, {quoted(side.side)}. Move the row."
        faults.append(str(column.error(int(wrong.argmax()), fault)))
    return faults


def _name_fits(name: str, side: Side) -> int:
    """2 for the side's own `file`, 1 for a name with the side as a word, singular or plural."""
    if side.file and fold(Path(side.file).stem) == fold(Path(name).stem):
        return 2
    word = rf"(?<![^\W\d_]){re.escape(bare(side.side))}(e?s|en)?(?![^\W\d_])"
    return bool(re.search(word, bare(name)))
