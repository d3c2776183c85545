"""Preference lists for `solve` as arrays with a row for each person: their choices, or their ranks.

One array is one population. Two are the proposers' and the receivers'. Each names the other side by
its rows, from 0, and in the result the receivers are numbered on from the proposers.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data import limits
from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings, places_in_lists
from tigermatch.errors import Faults, InputError

Form = Literal["lists", "ranks"]  # the argument that holds the arrays, as messages name it
GAP = -1
_SIDES = "the proposers' array", "the receivers' array"


def read_arrays(given: Any, form: Form) -> list[NDArray[Any]]:
    """One array or two, of the right shapes and types. Their values are not checked yet."""
    try:
        two = isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0]) == 2
        given = given if two else [given]
        if two and given[1] is None:
            given = given[0], _no_lists(given[0], form)
        parts = [np.ma.array(np.asarray(part), mask=np.ma.getmask(part)) for part in given]
    except (TypeError, ValueError):
        parts = []
    if parts and any(map(_is_labelled, given)):
        raise InputError(
            f"{form}: people are known here by their positions, so the labels of a DataFrame would "
            "be lost. Give lists of names in a dict, or `.to_numpy()` if the order is right."
        )
    parts = [part if part.size else np.ma.array(part.data, np.int64) for part in parts]
    kinds, numbers = ("iu", "whole numbers") if form == "lists" else ("iuf", "numbers")
    if not parts or any(part.ndim != 2 or part.dtype.kind not in kinds for part in parts):
        raise InputError(
            f"{form}: give an array of {numbers} with a row for each person, or two of them as "
            "(proposers, receivers). Lists of names go in a dict, as the first argument."
        )
    if not all(map(len, parts)):
        raise InputError(f"{form}: there is nobody to match. Give each person a row.")
    for part in parts:
        limits.LIST.check(part.shape[1], form)
    if form == "lists":
        return [_as_choices(part) for part in parts]
    for side, (part, others) in enumerate(zip(parts, parts[::-1], strict=True)):
        if part.shape[1] != len(others):
            raise InputError(
                f"{_place(form, parts, side)}: there are {part.shape[1]:,} columns, and "
                f"{len(others):,} people to rank. Give each of them a column."
            )
    return [np.ma.filled(part.astype(float), np.nan) for part in parts]


def _no_lists(first: Any, form: Form) -> NDArray[Any]:
    """The array of receivers who do not rank."""
    if form == "ranks":
        return np.full(np.shape(first)[::-1], np.nan)
    return np.empty((int(np.ma.asarray(first).compressed().max()) + 1, 0), np.int64)


def _is_labelled(part: Any) -> bool:
    axes = part.axes if isinstance(part, pd.DataFrame) else []
    return not all(axis.equals(pd.RangeIndex(len(axis))) for axis in axes)


def _as_choices(part: "np.ma.MaskedArray[Any, Any]") -> NDArray[np.signedinteger]:
    choices = part.data
    if choices.dtype.kind == "u":  # the greatest must not pass for a gap
        choices = choices.astype(np.uint64).clip(max=np.iinfo(np.int64).max)
    if choices.dtype not in (np.int32, np.int64):
        choices = choices.astype(np.int64)
    return np.ascontiguousarray(np.where(part.mask, GAP, choices) if part.mask.any() else choices)


def from_arrays(
    arrays: list[NDArray[Any]], form: Form
) -> tuple[Listings, NDArray[np.bool_] | None]:
    """Everyone's list and, if there are two sides, who is on the first."""
    people, read = sum(map(len, arrays)), _from_choices if form == "lists" else _from_ranks
    bases = [len(arrays[0]), 0] if len(arrays) == 2 else [0]
    sides = [read(arrays, side) for side in range(len(arrays))]
    start = np.append(0, np.concatenate([lengths for lengths, _, _ in sides]).cumsum())
    other = np.concatenate([side[1] + base for side, base in zip(sides, bases, strict=True)])
    rank = np.concatenate([ranks for _, _, ranks in sides])
    listings = Listings(Names(pd.RangeIndex(people)), start, other.astype(np.int32), rank)
    with Faults() as faults:
        listings = listings.checked(lambda _, fault: InputError(f"{form}: {fault}"), form, faults)
    return listings, np.arange(people) < len(arrays[0]) if len(arrays) == 2 else None


_Lists = tuple[NDArray[np.int64], NDArray[Any], NDArray[np.float32]]  # lengths, people and ranks


def _from_choices(arrays: list[NDArray[Any]], side: int) -> _Lists:
    choices, others = arrays[side], len(arrays[side - 1])
    if choices.size and not GAP <= choices.min() <= choices.max() < others:
        row, column = np.argwhere((choices < GAP) | (choices >= others))[0]
        raise InputError(
            f"{_place('lists', arrays, side)}, row {row}: {choices[row, column]} is nobody. Number "
            f"the choices from 0 to {others - 1}, and fill up a short list with {GAP}."
        )
    lengths = np.count_nonzero(chosen := choices != GAP, axis=1)
    return lengths, choices[chosen], places_in_lists(np.append(0, lengths.cumsum()))


def _from_ranks(arrays: list[NDArray[Any]], side: int) -> _Lists:
    """Only the order of a row counts. Equal ranks are a tie, which takes one place."""
    ranks = arrays[side]
    if len(arrays) == 1:
        np.fill_diagonal(ranks, np.nan)
    if (ranks < 0).any():
        row, column = np.argwhere(ranks < 0)[0]
        raise InputError(
            f"{_place('ranks', arrays, side)}, row {row}: {ranks[row, column]:g} is not a rank. "
            "Give 0 or more, and NaN for someone who is unacceptable."
        )
    order = np.argsort(ranks, axis=1)
    ranks = np.take_along_axis(ranks, order, axis=1)
    ranked, places = np.isfinite(ranks), np.ones(ranks.shape, np.float32)
    places[:, 1:] = ranks[:, 1:] != ranks[:, :-1]
    return np.count_nonzero(ranked, axis=1), order[ranked], places.cumsum(axis=1)[ranked]


def _place(form: Form, arrays: list[Any], side: int) -> str:
    return f"{form}, {_SIDES[side]}" if len(arrays) == 2 else form
