"""Reads the simple cells of a column at once with Arrow, for columns of many distinct cells.

This is only a fast path. Every other cell goes to a parser of single cells, which defines what a
cell means.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.text.cells import parse_json

T = TypeVar("T")
Meaning = Callable[[list[str]], NDArray[np.integer]]  # a number for each item; -1 if in doubt
_CELLS_AT_ONCE = 1 << 20
_PLAIN_NUMBER = r"^-?[0-9]{1,15}(\.[0-9]{1,20})?$"


class Items(NamedTuple):
    """The items of some cells. Those of one cell stand together, in their order."""

    cell: NDArray[np.int64]
    value: NDArray[np.integer]

    def positions(self) -> NDArray[np.int64]:
        """Each item's place in its cell, from 0."""
        starts = np.flatnonzero(np.diff(self.cell, prepend=-1))
        return np.arange(len(self.cell)) - starts.repeat(np.diff(starts, append=len(self.cell)))


class Pieces(NamedTuple):
    """Texts split at a separator, with the pieces of all texts one after another."""

    words: list[str]  # the distinct pieces, without surrounding spaces
    codes: NDArray[np.integer]  # [piece]: its position in `words`
    lengths: NDArray[np.integer]  # [text]: how many pieces it has


def split_texts(texts: pa.Array, separator: str) -> Pieces:
    split = pc.split_pattern(texts, separator)
    coded = pc.utf8_trim_whitespace(split.flatten()).dictionary_encode()
    lengths = np.diff(split.offsets.to_numpy())
    return Pieces(coded.dictionary.to_pylist(), coded.indices.to_numpy(), lengths)


def plain_items(cells: Sequence[str] | pa.Array, marks: str, meaning: Meaning) -> Items:
    """The items of the cells that are flat lists, in square brackets or joined by a separator.

    The separator is the commonest of `marks`. `meaning` gives each distinct item a number. A cell
    with an item for which it gives -1 is left out whole, for the caller to parse.
    """
    texts = pa.array(cells, pa.large_string())
    some = texts[:200].to_pylist()
    mark = max(marks, key=lambda mark: sum(mark in cell for cell in some))
    found = [Items(np.empty(0, np.int64), np.empty(0, np.int32))]
    for start in range(0, len(texts), _CELLS_AT_ONCE):
        batch = _items(texts[start : start + _CELLS_AT_ONCE], mark, meaning)
        found += [Items(cell + start, value) for cell, value in batch]
    return Items(*map(np.concatenate, zip(*found, strict=True)))


def _items(texts: pa.Array, mark: str, meaning: Meaning) -> Iterator[Items]:
    opens, closes = pc.starts_with(texts, "["), pc.ends_with(texts, "]")
    for bracketed, which in ((False, pc.invert(opens)), (True, pc.and_(opens, closes))):
        if not which.true_count:
            continue
        lists = texts.filter(which)
        if bracketed:
            lists = pc.utf8_slice_codeunits(lists, 1, -1)
            if pc.starts_with(lists, "'").true_count:  # NumPy writes no commas
                lists = pc.replace_substring(lists, "' '", "','")
        words, codes, lengths = split_texts(lists, "," if bracketed else mark)
        cell = pc.indices_nonzero(which).to_numpy().astype(np.int64).repeat(lengths)
        words = list(map(_only_item, words)) if bracketed else words
        blank = np.array([not word for word in words])[codes]
        value = meaning(words)[codes]
        in_doubt = np.zeros(len(texts), bool)
        in_doubt[cell[(value < 0) | blank if bracketed else (value < 0) & ~blank]] = True
        kept = ~(in_doubt[cell] | blank)
        yield Items(cell[kept], value[kept].astype(np.int32))


def _only_item(piece: str) -> str:
    """The text or integer that one piece of a JSON or Python list holds; else an empty string."""
    with suppress(ValueError):
        (item,) = parse_json(f"[{piece}]")
        if type(item) in (str, int):
            return str(item)
    return ""


def parse_others(
    column: Column, done: NDArray[np.bool_], read: Callable[[str], T]
) -> tuple[NDArray[np.intp], list[T]]:
    """The cells that are not `done`, and what `read` makes of each."""
    others = np.flatnonzero(~done)
    if len(others) < len(done):
        codes = np.where(done, -1, np.cumsum(~done) - 1).take(column.codes)
        column = replace(column, cells=[column.cells[k] for k in others.tolist()], codes=codes)
    return others, column.parse(read)


def plain_numbers(cells: Sequence[str] | pa.Array) -> NDArray[np.float64]:
    """The value of each cell such as `-12.5`; NaN for any other."""
    texts = pa.array(cells, pa.large_string())
    plain = pc.if_else(pc.match_substring_regex(texts, _PLAIN_NUMBER), texts, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
