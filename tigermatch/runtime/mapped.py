"""Arrays that are mapped from files, and reading them without holding them.

The pages of a mapped file count as a process's memory once it has touched them. So the readers
here go through such an array a window at a time, and release each window.
"""

import errno
import mmap
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_WINDOW_BYTES = 16 << 20


class ArrayFile(NamedTuple):
    """The file holds only the numbers. NumPy's own format has a parser that threads can crash."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    transposed: bool  # whether the array is the transpose of what `shape` describes
    fingerprint: str

    def mapped(self, folder: Path, keep: object = None) -> NDArray[Any]:
        """The array, which nobody may change. `keep` stays alive for as long as it does."""
        try:
            mapping = _map(folder / self.name)
        except OSError as fault:
            if fault.errno != errno.EMFILE:
                raise
            _allow_more_open_files()
            mapping = _map(folder / self.name)
        mapping.file, mapping.keep = self, keep
        array: NDArray[Any] = np.ndarray(self.shape, self.dtype, mapping)
        return array.T if self.transposed else array


class FileMapping(mmap.mmap):
    file: ArrayFile
    keep: Any


def _map(path: Path) -> FileMapping:
    with path.open("rb") as file:
        # Copy-on-write, since Numba would compile every kernel again for read-only arrays.
        return FileMapping(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _allow_more_open_files() -> None:
    """A mapping keeps its file open, and a table may have more columns than the usual limit."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    more = 4 * soft if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (more, hard))


# Arrow does not say whose memory a buffer is, so mapped bytes are found again by their address.
_IN_ARROW = weakref.WeakValueDictionary[tuple[int, int], NDArray[np.uint8]]()


def as_buffer(array: NDArray[np.uint8]) -> pa.Buffer:
    buffer = pa.py_buffer(array)
    _IN_ARROW[buffer.address, buffer.size] = array
    return buffer


def bytes_of(buffer: pa.Buffer) -> NDArray[np.uint8]:
    """The array that `as_buffer` was given, or else a new view."""
    known = _IN_ARROW.get((buffer.address, buffer.size))
    return np.frombuffer(buffer, np.uint8) if known is None else known


def mapping_of(array: Any) -> FileMapping | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, FileMapping) else None


def whole_mapping(array: NDArray[Any]) -> FileMapping | None:
    """The mapping, if the array is all of its file and not some other view of it."""
    if (mapping := mapping_of(array)) is None:
        return None
    stored = array.T if mapping.file.transposed else array
    same = (stored.dtype, stored.shape) == (mapping.file.dtype, mapping.file.shape)
    return mapping if same and stored.flags.c_contiguous else None


def release(*arrays: NDArray[Any] | pa.Array | pa.ChunkedArray) -> None:
    """Give back the memory of those that are mapped. They can still be read."""
    for array in arrays:
        if isinstance(array, pa.ChunkedArray):
            release(*array.chunks)
        elif isinstance(array, pa.Array):
            release(*(bytes_of(buffer) for buffer in array.buffers() if buffer is not None))
        elif (mapping := mapping_of(array)) is not None and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)


def windows(*arrays: NDArray[Any]) -> Iterator[slice]:
    """Runs of rows of equally long arrays. Each run is released once the next is asked for."""
    size = max(1, _WINDOW_BYTES // max(1, sum(array[:1].nbytes for array in arrays)))
    for start in range(0, len(arrays[0]), size):
        yield slice(start, start + size)
        release(*arrays)


def gathered(array: NDArray[Any], people: NDArray[np.integer]) -> NDArray[Any]:
    """`array[people]`. It is quickest if the people are in order."""
    if mapping_of(array) is None or array.nbytes <= _WINDOW_BYTES:
        return array.take(people, axis=0)
    out = np.empty((len(people), *array.shape[1:]), array.dtype)
    window = people // max(1, _WINDOW_BYTES // array.strides[0])
    order = None if (window[1:] >= window[:-1]).all() else np.argsort(window, kind="stable")
    ends = np.bincount(window).cumsum().tolist()
    for start, end in zip([0, *ends], ends, strict=False):
        if start < end:
            places = slice(start, end) if order is None else order[start:end]
            out[places] = array.take(people[places], axis=0)
            release(array)
    return out
