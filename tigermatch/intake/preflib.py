"""PrefLib's files of orders: strict or tied, complete or not (preflib.org)."""

import re
from pathlib import Path

import numpy as np

from tigermatch.errors import InputError, quoted
from tigermatch.intake.rank_cells import tied_list
from tigermatch.intake.rank_lists import ItemFinder, Ranking, RankLists, check_size
from tigermatch.intake.rank_orders import nested_orders, resolve
from tigermatch.intake.text import fold, read_text

SUFFIXES = (".soc", ".soi", ".toc", ".toi")
_MOST_VOTERS = 100_000_000
_NAME = re.compile(r"#\s*alternative name (\d{1,9})\s*:(.*)", re.IGNORECASE)
_VOTERS = re.compile(r"#\s*number voters\s*:\s*(\d{1,18})", re.IGNORECASE)
_ORDER = re.compile(r"(\d{1,18})\s*:([\d\s,{}]*)")


def read_preflib(path: Path) -> RankLists:
    """A list for each voter, in the order of the file."""
    names, counts, orders, lines, stated = {}, [], [], [], None
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if found := _NAME.fullmatch(line):
            names[found[1]] = found[2].strip()
        elif found := _VOTERS.fullmatch(line):
            stated = int(found[1])
        elif found := _ORDER.fullmatch(line):
            counts.append(int(found[1]))
            orders.append(found[2])
            lines.append(number)
        elif line and not line.startswith("#"):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} is not a count and an order, such as "
                "`2: 1,{2,3}`. Mend it, or fetch the file in PrefLib's present format."
            )
    _check_voters(path, sum(counts), stated)
    if not names:
        raise InputError(f"{path}: no `# ALTERNATIVE NAME 1: ...` lines. Restore the header.")
    check_size(len(names), str(path))
    places = resolve(
        [nested_orders((tied_list(order, ",") for order in orders), str(path))],
        ItemFinder(list(names), str(path)),
        lambda row, fault: InputError(f"{path}, line {lines[row]}: {fault}"),
    )
    distinct = len({fold(name) for name in names.values() if name}) == len(names)
    ranking = Ranking("ranking", tuple(names.values() if distinct else names))
    return RankLists.of([(ranking, np.repeat(places, counts, axis=0))], str(path))


def _check_voters(path: Path, voters: int, stated: int | None) -> None:
    if not 0 < voters <= _MOST_VOTERS:
        raise InputError(f"{path}: it has {voters:,} voters. Give from 1 to {_MOST_VOTERS:,}.")
    if stated not in (None, voters):
        raise InputError(
            f"{path}: NUMBER VOTERS is {stated:,}, but the orders count {voters:,}. If the file "
            "is whole, mend that line."
        )
