"""Lists of names, best first, on their way to places."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.intake.rankings.lists import ItemFinder, Places, Repeated, check_size, placed
from tigermatch.intake.typed import cell_text

Blame = Callable[[int, str], InputError]  # from the number of a list, and its fault
TIES = (list, tuple, set, frozenset, np.ndarray)


class Orders(NamedTuple):
    names: list[str]
    numbers: NDArray[np.integer]  # [list, position]: which name stands there, or -1
    at: Places | None = None  # the place of each, where there may be ties

    @classmethod
    def of(cls, names: list[str], numbers: Any, lengths: Any, at: Any, source: str) -> "Orders":
        """From the lists one after another."""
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


def resolve(parts: Sequence[Orders], finder: ItemFinder, blame: Blame) -> Places:
    """The places of the lists of all the parts, in order."""
    places = np.empty((sum(len(part.numbers) for part in parts), len(finder.items)), np.uint8)
    start = 0
    for names, numbers, at in parts:
        items = np.full(len(names) + 1, -1, np.int16)
        for k, name in enumerate(names):
            try:
                items[k] = finder(name)
            except ValueError as fault:
                row = int((numbers == k).any(axis=1).argmax())
                raise blame(start + row, f"{quoted(name)} {fault}") from None
        try:
            places[start : start + len(numbers)] = placed(items[numbers], len(finder.items), at)
        except Repeated as twice:
            raise blame(start + twice.row, twice.fault(finder.items)) from None
        start += len(numbers)
    return places
