"""Reads a few people's rows from an array that may be a mapped file of everyone's."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WINDOW_BYTES = 16 << 20


def mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def gathered(array: NDArray[Any], people: NDArray[np.int32]) -> NDArray[Any]:
    """`array[people]`. Touched pages count against a worker, so it lets go of them as it reads."""
    mapping = mapping_of(array)
    if mapping is None or not hasattr(mapping, "madvise"):
        return array.take(people, axis=0)
    out = np.empty((len(people), *array.shape[1:]), array.dtype)
    window = people // max(1, _WINDOW_BYTES // array.strides[0])
    for places in np.split(np.arange(len(people)), 1 + np.flatnonzero(np.diff(window))):
        out[places] = array[people[places]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return out
