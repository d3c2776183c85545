"""Lists of item names, best first, and their conversion to each item's place."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.rank_lists import ItemFinder, Placed, Places, check_size, placed
from tigermatch.errors import Faults, InputError, quoted, row_list
from tigermatch.io.tables.typed import cell_text
from tigermatch.runtime.progress import note

Refuse = Callable[[Mapping[int, str]], None]  # takes faults by list number; raises if any
TIES = (list, tuple, set, frozenset, np.ndarray)
_MOST_WRONG = 1000  # at most this many faulty lists get a message


class Orders(NamedTuple):
    """Lists as a padded array of positions in `names`."""

    names: list[str]
    numbers: NDArray[np.integer]  # [list, position]: which name stands there, or -1
    at: Places | None = None  # the place of each, where there may be ties

    @classmethod
    def of(cls, names: list[str], numbers: Any, lengths: Any, at: Any, source: str) -> "Orders":
        """From `numbers` and `at` of all lists end to end, and each list's length."""
        lengths = np.asarray(lengths, np.intp)
        check_size(longest := int(lengths.max(initial=0)), source)
        filled = np.arange(longest) < lengths[:, None]
        padded = np.full(filled.shape, -1, np.min_scalar_type(-len(names) - 1))
        padded[filled] = numbers
        if at is None:
            return cls(names, padded)
        places = np.zeros(filled.shape, np.uint8)
        places[filled] = at
        return cls(names, padded, places)


def nested_orders(lists: Iterable[Iterable[Any]], source: str) -> Orders:
    """A nested list is a tie, and so is a set as a whole. The number -1 is a gap."""
    names: dict[Any, int] = {}
    numbers: list[int] = []
    at, lengths = [], []
    for one in lists:
        before = len(numbers)
        for group in [one] if isinstance(one, set | frozenset) else one:
            place = len(numbers) - before
            for item in group if isinstance(group, TIES) else (group,):
                key = item if isinstance(item, str | int) or _is_gap(item) else cell_text(item)
                numbers.append(names.setdefault(key, len(names)))
                at.append(place)
        lengths.append(len(numbers) - before)
    texts = ["" if name == -1 else cell_text(name).strip() for name in names]
    return Orders.of(texts, numbers, lengths, at, source)


def _is_gap(item: Any) -> bool:
    return isinstance(item, np.number | float) and bool(item == -1)


def resolve(parts: Sequence[Orders], finder: ItemFinder, refuse: Refuse) -> Placed:
    """The places of the lists of all the parts, in order."""
    count, start = sum(len(part.numbers) for part in parts), 0
    places, repeats = np.empty((count, len(finder.items)), np.uint8), np.empty(count, bool)
    wrong: dict[int, str] = {}
    for names, numbers, at in parts:
        items, unknown = np.full(len(names) + 1, -1, np.int16), {}
        for k, name in enumerate(names):
            try:
                items[k] = finder(name)
            except ValueError as fault:
                unknown[k] = f"{quoted(name)} {fault}"
        if unknown:
            faulty = np.argwhere(np.isin(numbers, list(unknown)))[: _MOST_WRONG - len(wrong)]
            for row, position in faulty.tolist():
                wrong.setdefault(start + row, unknown[numbers[row, position]])
        rows = slice(start, start := start + len(numbers))
        places[rows], repeats[rows] = placed(items[numbers], len(finder.items), at)
    refuse(wrong)
    return Placed(places, repeats)


def refusing(name_of: Callable[[int], str]) -> Refuse:
    """A function that raises for faulty lists. `name_of` locates one, as in `lists, row 3`."""

    def refuse(wrong: Mapping[int, str]) -> None:
        with Faults() as faults:
            for row, fault in wrong.items():
                faults.add(InputError(f"{name_of(row)}: {fault}"))

    return refuse


def refuse_repeats(orders: Orders, repeats: NDArray[np.bool_], refuse: Refuse) -> None:
    """Refuse a list of item numbers that repeats one.

    A program wrote such lists, so a repeat means a damaged file and not a respondent's mistake.
    """
    wrong = {}
    for row in np.flatnonzero(repeats)[:_MOST_WRONG].tolist():
        numbers = orders.numbers[row].astype(np.intp)
        item = quoted(orders.names[np.bincount(numbers[numbers >= 0]).argmax()])
        wrong[row] = f"the item {item} is in the list twice. Keep one of the two."
    refuse(wrong)


def note_repeats(source: str, rows: NDArray[np.integer]) -> None:
    if len(rows):
        note(f"{source}, {row_list(rows)}: an item is ranked twice. Its better place counts.")
