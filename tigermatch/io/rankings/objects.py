"""Rank lists as Python holds them: arrays of item numbers, lists of names, and sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from tigermatch.data.rank_lists import ItemFinder, Places, Ranking, RankLists, check_size, placed
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.rankings.misspelt import check_misspelt_items
from tigermatch.io.rankings.orders import (
    TIES,
    Orders,
    Refuse,
    nested_orders,
    note_repeats,
    refuse_repeats,
    refusing,
    resolve,
)

Items = Any  # the number of items, their names, or a dict of either by ranking
LISTS = (*TIES, range)


def read_objects(lists: Any, items: Items, sets: bool, source: str) -> RankLists:
    """Each person has one list, or a mapping of several by name."""
    lists = _checked(lists, source)
    if not _by_name(lists):
        return RankLists.of([_read(lists, "ranking", items, sets, source)], source)
    names = dict.fromkeys(name for one in _mappings(lists, source) for name in one)
    by_name = items if isinstance(items, Mapping) else dict.fromkeys(names, items)
    if unused := [name for name in by_name if name not in names]:
        raise InputError(f"items: no ranking {listed(unused)}. There are {listed(names)}.")
    if not names:
        raise InputError(f"{source}: the lists are all empty. Rank two items at least.")
    parts = [
        _read([one.get(name, ()) for one in lists], str(name), by_name.get(name), sets, source)
        for name in names
    ]
    return RankLists.of(parts, source)


def fit_objects(
    lists: Any, rankings: Sequence[tuple[str, ItemFinder]], source: str, first_row: int = 0
) -> Places:
    """The places of lists whose items are known."""
    if not len(lists):
        return np.empty((0, sum(len(finder.items) for _, finder in rankings)), np.uint8)
    lists, names = _checked(lists, source), [name for name, _ in rankings]
    if len(rankings) == 1 and not _by_name(lists):
        return _places(lists, rankings[0][1], source, first_row)
    lists = [{str(name): one[name] for name in one} for one in _mappings(lists, source)]
    if others := {name for one in lists for name in one} - set(names):
        raise InputError(f"{source}: no ranking {listed(others)}. There are {listed(names)}.")
    return np.hstack(
        [_places([one.get(n, ()) for one in lists], finder, source) for n, finder in rankings]
    )


def _by_name(lists: Any) -> bool:
    return not _is_numbers(lists) and any(isinstance(one, Mapping) for one in lists)


def _mappings(lists: Any, source: str) -> Any:
    for row, one in enumerate(lists):
        if not isinstance(one, Mapping) or not all(isinstance(x, LISTS) for x in one.values()):
            raise InputError(
                f"{source}, row {row}: give a list of items, best first, or with several "
                "rankings a dict of such lists by name."
            )
    return lists


def _checked(lists: Any, source: str) -> Any:
    if not len(lists := lists if isinstance(lists, np.ndarray) else list(lists)):
        raise InputError(f"{source}: there are no lists. Give one at least.")
    for row, one in enumerate(lists[:1] if _is_numbers(lists) else lists):
        if not isinstance(one, (*LISTS, Mapping)):
            raise InputError(f"{source}, row {row}: {quoted(one)} is not a list of items.")
    return lists


def _is_numbers(lists: Any) -> bool:
    return isinstance(lists, np.ndarray) and lists.ndim == 2 and lists.dtype.kind in "iu"


def _read(lists: Any, name: str, items: Items, sets: bool, source: str) -> tuple[Ranking, Places]:
    if items is None and _is_numbers(lists):
        items = int(lists.max(initial=0)) + 1 if sets else lists.shape[1]
    if items is None:
        finder = ItemFinder.among(nested_orders(lists, source).names, source)
    elif isinstance(items, int | np.integer) and items > 0:
        check_size(int(items), source)
        finder = ItemFinder(range(items), source)
    elif is_list_like(items) and not isinstance(items, Mapping):
        finder = ItemFinder(list(items), source)
    else:
        raise InputError(f"items is {quoted(items)}. Give a list of the items, or their number.")
    places = _places(lists, finder, source)
    if items is None:
        check_misspelt_items(finder.items, places, lambda row: f"{source}, row {row}")
    return Ranking(name, finder.items), places


def _places(lists: Any, finder: ItemFinder, source: str, first_row: int = 0) -> Places:
    refuse = refusing(lambda row: f"{source}, row {first_row + row}")
    if _is_numbers(lists) and finder.by_position:
        return _from_numbers(lists, finder, refuse)
    places, repeats = resolve([nested_orders(lists, source)], finder, refuse)
    note_repeats(source, first_row + np.flatnonzero(repeats))
    return places


def _from_numbers(lists: Any, finder: ItemFinder, refuse: Refuse) -> Places:
    size = len(finder.items)
    if lists.size and (lists.min() < -1 or lists.max() >= size):
        row, col = np.argwhere((lists < -1) | (lists >= size))[0]
        mend = f"Number the items from 0 to {size - 1} with -1 for a gap, or give the index its"
        refuse({row: f"{lists[row, col]} is an unknown item. {mend} `items`."})
    places, repeats = placed(lists, size)
    refuse_repeats(Orders(list(finder.items), lists), repeats, refuse)
    return places
