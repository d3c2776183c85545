"""Many texts in one Arrow array, which takes a fraction of the memory of Python's strings."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FEW = 1 << 14


class Texts(Sequence[str]):
    """Reads as a list does, but makes a Python string only of a text that is asked for."""

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return self._array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, place: Any) -> Any:
        found = self._array[place]
        return found.to_pylist() if isinstance(place, slice) else found.as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), 4096):
            yield from self[start : start + 4096]

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and pc.index(self._array, text).as_py() >= 0


def as_sequence(array: pa.Array) -> Sequence[str]:
    """A list if the texts are few, since that is quicker to read."""
    return Texts(array) if len(array) > _FEW else array.to_pylist()


def as_arrow(texts: Sequence[str] | pd.Index) -> pa.Array:
    """Texts that Arrow already holds in one array are not copied."""
    array = pa.array(texts, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def as_index(texts: Sequence[str] | pd.Index | pa.Array, name: str | None = None) -> pd.Index:
    """With pandas 3, texts that Arrow already holds are not copied."""
    if isinstance(texts, Texts | pa.Array):
        return pd.Index(as_arrow(texts).to_pandas(), dtype=str, name=name)
    return pd.Index(texts, dtype=str, name=name)
