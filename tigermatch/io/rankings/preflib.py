"""PrefLib's files of orders: strict or tied, complete or not (preflib.org)."""

import codecs
import os
import re
from pathlib import Path

import numpy as np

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


def read_preflib(path: Path) -> RankLists:
    """A list for each voter, in the order of the file."""
    if (kind := preflib_type(path)) in _OTHER_TYPES:
        raise InputError(
            f"{path}: this PrefLib file holds {_OTHER_TYPES[kind]} (.{kind}), and is not read "
            "here. Only orders are: .soc, .soi, .toc and .toi. To compare the voters, give their "
            "orders as .toi; to assign them, give `solve` a table of `a, b, score`."
        )
    names, counts, orders, lines, stated = {}, [], [], [], {}
    for number, line in enumerate(
        map(str.strip, read_text(path).replace("\xa0", " ").splitlines()), 1
    ):
        if found := _NAME.fullmatch(line):
            if found[1] in names:
                raise InputError(f"{path}, line {number}: item {found[1]} is named twice. Mend it.")
            names[found[1]] = found[2].strip()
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
    numbered = nested_orders((tied_list(order, ",") for order in orders), str(path))
    places, repeats = resolve(
        [numbered],
        ItemFinder(list(names), str(path)),
        refuse := refusing(lambda row: f"{path}, line {lines[row]}"),
    )
    refuse_repeats(numbered, repeats, refuse)
    if kind in _COMPLETE and (short := (places == LEFT_OUT).any(axis=1)).any():
        raise InputError(
            f"{path}, line {lines[short.argmax()]}: this order leaves items out, which none in a "
            f".{kind} file does. If the file is whole, end its name in .toi."
        )
    distinct = len({fold(name) for name in names.values() if name}) == len(names)
    ranking = Ranking("ranking", tuple(names.values() if distinct else names))
    return RankLists.of([(ranking, np.repeat(places, counts, axis=0))], str(path))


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
