"""PrefLib's files of orders, strict or tied, complete or not, and of categories (preflib.org)."""

import codecs
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import LEFT_OUT, ItemFinder, Ranking, RankLists
from tigermatch.errors import InputError, quoted, reading
from tigermatch.io.rankings.cells import tied_list
from tigermatch.io.rankings.orders import nested_orders, refuse_repeats, refusing, resolve
from tigermatch.text.cells import fold
from tigermatch.text.files import read_text

_ORDERS = ("soc", "soi", "toc", "toi")
_OTHER_TYPES = {"cat": "categories, such as bids", "wmd": "a weighted graph"}
_TYPE = re.compile(rb"^# ?DATA TYPE: ?(\w+)", re.MULTILINE)
_HEAD_BYTES = 4096
_COMPLETE = ("soc", "toc")
_MOST_VOTERS = 10_000_000
_MOST_UNSTATED = 100_000  # more voters than this, with no total to confirm them, may be damage
_NAME = re.compile(r"#\s*alternative name (\d{1,9})\s*:(.*)", re.IGNORECASE)
_CATEGORY = re.compile(r"#\s*category name (\d{1,9})\s*:(.*)", re.IGNORECASE)
_TOTAL = re.compile(r"#\s*number (voters|alternatives)\s*:\s*(\d{1,18})", re.IGNORECASE)
_ORDER = re.compile(r"(\d{1,18})\s*:([\d\s,{}]*)")


def preflib_type(source: object) -> str | None:
    """Such as `soi`, by a file's ending or else its header. None if it is no PrefLib file."""
    if not isinstance(source, str | os.PathLike):
        return None
    kind = (path := Path(source)).suffix.lower().removeprefix(".")
    if kind not in (known := (*_ORDERS, *_OTHER_TYPES)):
        stated = _TYPE.search(_head(path))
        kind = stated[1].decode().lower() if stated else ""
    return kind if kind in known else None


def _head(path: Path) -> bytes:
    with reading(path):
        if not path.is_file():  # a folder of parts, or a pipe that can be read only once
            return b""
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


class Ballots(NamedTuple):
    """The lines of a file: each has an order as it is written, and how many voters gave it."""

    path: Path
    kind: str | None
    numbers: list[str]  # of the alternatives, as orders write them
    items: list[str]  # their names, or their numbers if two share a name
    categories: dict[int, str]  # by number, from 1
    counts: list[int]
    orders: list[str]
    lines: list[int]

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def check_complete(self, short: NDArray[np.bool_]) -> None:
        if self.kind in _COMPLETE and short.any():
            raise InputError(
                f"{self.place(int(short.argmax()))}: this order leaves items out, which none in a "
                f".{self.kind} file does. If the file is whole, end its name in .toi."
            )


def read_preflib(path: Path) -> RankLists:
    """A list for each voter, in the order of the file."""
    if (kind := preflib_type(path)) in _OTHER_TYPES:
        raise InputError(
            f"{path}: this PrefLib file holds {_OTHER_TYPES[kind]} (.{kind}), and is not read "
            "here. Only orders are: .soc, .soi, .toc and .toi. To compare the voters, give their "
            "orders as .toi; to assign them, use `solve`."
        )
    ballots = read_ballots(path)
    numbered = nested_orders((tied_list(order, ",") for order in ballots.orders), str(path))
    finder, refuse = ItemFinder(ballots.numbers, str(path)), refusing(ballots.place)
    places, repeats = resolve([numbered], finder, refuse)
    refuse_repeats(numbered, repeats, refuse)
    ballots.check_complete((places == LEFT_OUT).any(axis=1))
    ranking = Ranking("ranking", tuple(ballots.items))
    return RankLists.of([(ranking, np.repeat(places, ballots.counts, axis=0))], str(path))


def read_ballots(path: Path) -> Ballots:
    if (kind := preflib_type(path)) == "wmd":
        raise InputError(
            f"{path}: this PrefLib file holds {_OTHER_TYPES[kind]} (.wmd), which is not read. "
            "Write its edges as a table of `from, to, weight`."
        )
    names, categories, counts, orders, lines, stated = {}, {}, [], [], [], {}
    for number, line in enumerate(
        map(str.strip, read_text(path).replace("\xa0", " ").splitlines()), 1
    ):
        if found := _NAME.fullmatch(line):
            if found[1] in names:
                raise InputError(f"{path}, line {number}: item {found[1]} is named twice. Mend it.")
            names[found[1]] = found[2].strip()
        elif found := _CATEGORY.fullmatch(line):
            categories[int(found[1])] = found[2].strip()
        elif found := _TOTAL.fullmatch(line):
            stated[found[1].upper()] = int(found[2])
        elif found := _ORDER.fullmatch(line):
            counts.append(int(found[1]))
            orders.append(found[2])
            lines.append(number)
        elif line and not line.startswith("#"):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} is not a count and an order, such as "
                "`2: 1,{2,3}`. Mend it, or fetch the file in PrefLib's present format."
            )
    if not names:
        raise InputError(f"{path}: no `# ALTERNATIVE NAME 1: ...` lines. Restore the header.")
    _check_totals(path, {"VOTERS": sum(counts), "ALTERNATIVES": len(names)}, stated)
    distinct = len({fold(name) for name in names.values() if name}) == len(names)
    items = list(names.values() if distinct else names)
    return Ballots(path, kind, list(names), items, categories, counts, orders, lines)


def _check_totals(path: Path, found: dict[str, int], stated: dict[str, int]) -> None:
    for what, total in stated.items():
        if total != found.get(what, total):
            raise InputError(
                f"{path}: NUMBER {what} is {total:,}, but its lines count {found[what]:,}. If the "
                "file is whole, mend that number."
            )
    if not 0 < (voters := found["VOTERS"]) <= _MOST_VOTERS:
        raise InputError(f"{path}: it has {voters:,} voters. Give from 1 to {_MOST_VOTERS:,}.")
    if voters > _MOST_UNSTATED and "VOTERS" not in stated:
        raise InputError(
            f"{path}: its lines count {voters:,} voters. If that is right, add the line "
            f"`# NUMBER VOTERS: {voters}`."
        )
