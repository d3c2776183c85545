"""The sizes of groups and of rooms, as a config, a cell or a caller writes them."""

import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch.data.groupings import LARGEST_GROUP
from tigermatch.errors import quoted
from tigermatch.rules.attributes import value_key
from tigermatch.text.cells import fold, whole_number

Size = tuple[int, int]  # the least and the most people
_RANGE_MARK = re.compile(r"(?<=[0-9]) ?(?:-|to|\.\.) ?(?=[0-9])")


def group_size(given: Any) -> Size:
    """A number is an exact size. A fault is a ValueError with its mend.

    >>> group_size(4), group_size("4 to 5"), group_size(range(4, 6))
    ((4, 4), (4, 5), (4, 5))
    """
    ends = _ends(given, smallest=2)
    return ends[0], ends[-1]


def room_size(given: Any, minimum: int | None = None) -> Size:
    """A number is the most that a room holds. Unless it holds only one, nobody is alone in it.

    >>> room_size(4), room_size(1), room_size("3-4"), room_size(4, minimum=4)
    ((2, 4), (1, 1), (3, 4), (4, 4))
    """
    *least, most = _ends(given, smallest=1)
    if minimum is None:
        return least[0] if least else min(2, most), most
    if minimum > most or least not in ([], [minimum]):
        raise ValueError(
            f"{quoted(given)} does not fit the minimum of {minimum}. Mend one of them."
        )
    return minimum, most


def rooms_setting(given: Any) -> Path | dict[str, Size] | tuple[Size, ...]:
    """A file of rooms, each room's size by its name, or the sizes of rooms that have no names."""
    if isinstance(given, str | os.PathLike):
        return Path(given)
    if isinstance(given, pd.DataFrame) or not isinstance(given, Iterable):
        raise ValueError(
            "it takes a file of rooms, their sizes by name, such as { Oak = 4, Elm = 6 }, or a "
            "list of sizes, such as [4, 4, 6]."
        )
    named = isinstance(given, Mapping | pd.Series)
    sizes, keys = {}, set[str]()
    for name, size in given.items() if named else enumerate(given, 1):  # type: ignore[attr-defined]
        if not (key := value_key(name := str(name).strip())):
            raise ValueError("a room's name is blank. Give each room a name.")
        if key in keys:
            raise ValueError(f"two rooms are named {quoted(name)}. Rename one.")
        keys.add(key)
        try:
            sizes[name] = room_size(size)
        except ValueError as fault:
            raise ValueError(f"room {quoted(name)}: {fault}") from None
    if not sizes:
        raise ValueError("it lists no room. Add some.")
    return sizes if named else tuple(sizes.values())


def size_text(least: int, most: int) -> str:
    """Such as `4` or `4 to 5`."""
    return f"{least}" if least == most else f"{least} to {most}"


def _ends(given: Any, smallest: int) -> list[int]:
    """One number, or the two ends of a range."""
    parts = [given]
    if isinstance(given, str):
        parts = _RANGE_MARK.split(fold(given))
    elif isinstance(given, range):
        parts = [given[0], given[-1]] if given and given.step == 1 else []
    elif isinstance(given, list | tuple):
        parts = list(given)
    numbers = (whole_number(str(part)) for part in parts if isinstance(part, str | Real))
    ends = [number for number in numbers if number is not None]
    if len(ends) != len(parts) or len(ends) not in (1, 2):
        raise ValueError(
            f"{quoted(given)} is not a size. Give a whole number, such as 4, or a range, such as "
            '"4 to 5".'
        )
    if not smallest <= min(ends) <= max(ends) <= LARGEST_GROUP:
        raise ValueError(f"{quoted(given)} is out of range. Give {smallest} to {LARGEST_GROUP}.")
    if ends[0] > ends[-1]:
        raise ValueError(f"{quoted(given)} starts with the larger size. Put the smaller first.")
    return ends
