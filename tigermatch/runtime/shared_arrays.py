"""Sends the value that tasks share to a cluster as files, which outlive any worker."""

import io
import mmap
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import writing_to
from tigermatch.runtime.fingerprints import array_fingerprint, is_plain_array

_LEAST_BYTES = 1 << 16  # a smaller array is pickled with the value, and gets no file
_RECENT = 4  # solvers go back and forth between a few values
_WINDOW_BYTES = 16 << 20


@dataclass(frozen=True)
class SharedValue:
    """The path of a value. The file is named for its fingerprint."""

    path: Path

    def call(self, task: Callable[[Any], Any]) -> Any:
        """The arrays are mapped for this task alone, so a worker keeps nothing of them."""
        rest = np.load(self.path)
        if array_fingerprint(rest) != self.path.stem:
            raise OSError(f"{self.path} was damaged during the run")
        return task(_Unpacker(io.BytesIO(rest), self.path.parent).load())


class SharedArrays:
    """A folder that stores each array once, however many of the values sent contain it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recent: list[set[Path]] = []

    def send(self, value: Any) -> SharedValue:
        files: set[Path] = set()
        held = set().union(*self._recent)

        def save(array: Any) -> Path:
            path = self.folder / f"{array_fingerprint(array)}.npy"
            if path not in held | files:
                with writing_to(self.folder):
                    np.save(path, array)
            files.add(path)
            return path

        rest = io.BytesIO()
        _Packer(rest, save).dump(value)
        path = save(np.frombuffer(rest.getbuffer(), np.uint8))
        self._recent = [*self._recent, files][-_RECENT:]
        for old in held.difference(*self._recent):
            old.unlink()
        return SharedValue(path)


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, save: Callable[[Any], Path]) -> None:
        super().__init__(file, protocol=5)
        self._save = save
        self._saved: dict[int, tuple[Any, str]] = {}  # holding an array keeps its id from reuse

    def persistent_id(self, value: Any) -> str | None:
        if not is_plain_array(value) or value.nbytes < _LEAST_BYTES:
            return None
        if id(value) not in self._saved:
            self._saved[id(value)] = value, self._save(value).name
        return self._saved[id(value)][1]


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, folder: Path) -> None:
        super().__init__(file)
        self._folder, self._mapped = folder, dict[str, Any]()

    def persistent_load(self, name: str) -> Any:
        if name not in self._mapped:
            # Copy-on-write, since Numba would compile every kernel again for read-only arrays.
            self._mapped[name] = np.asarray(np.load(self._folder / name, mmap_mode="c"))
        return self._mapped[name]


# Reads a few people's rows from an array that may be a mapped file of everyone's.


def mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def gathered(array: NDArray[Any], people: NDArray[np.int32]) -> NDArray[Any]:
    """`array[people]`. Pages of a mapped file count as a worker's memory, so each is released."""
    mapping = mapping_of(array)
    if mapping is None or not hasattr(mapping, "madvise"):
        return array.take(people, axis=0)
    out = np.empty((len(people), *array.shape[1:]), array.dtype)
    window = people // max(1, _WINDOW_BYTES // array.strides[0])
    for places in np.split(np.arange(len(people)), 1 + np.flatnonzero(np.diff(window))):
        out[places] = array[people[places]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return out
