"""Passes values between the driver and a cluster's workers as files, which outlive any worker."""

import io
import os
import pickle
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.errors import writing_to
from tigermatch.runtime.fingerprints import (
    ROWS_A_PART,
    array_fingerprint,
    digest,
    in_c_order,
    is_plain_array,
    joined_digests,
)
from tigermatch.runtime.mapped import ArrayFile, as_buffer, bytes_of, whole_mapping, windows

_LEAST_BYTES = 1 << 16  # a smaller array is pickled with the value, and gets no file
_RECENT = 8  # solvers go back and forth between a few values


class _Owned:
    """The driver's hold on a file, which is erased once nothing has this."""

    def __init__(self, folder: Path, file: ArrayFile) -> None:
        self.file, self.path = file, folder / file.name
        weakref.finalize(self, _erase, self.path)


def _erase(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@dataclass(frozen=True)
class SharedValue:
    """A pickled value whose large arrays are files of their own."""

    folder: Path
    rest: ArrayFile
    held: Sequence[_Owned] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedValue, (self.folder, self.rest)

    def load(self) -> Any:
        """The arrays are mapped anew each time, so a worker keeps nothing once a task ends."""
        rest = np.fromfile(self.folder / self.rest.name, np.uint8)
        if array_fingerprint(rest) != self.rest.fingerprint:
            raise OSError(f"{self.folder / self.rest.name} was damaged during the run")
        return _Unpacker(io.BytesIO(rest.data), self.folder).load()


class SharedArrays:
    """A folder that stores each array once, however many of the values sent contain it."""

    # Windows cannot erase a file that is still mapped, and results may hold people's answers.
    takes_results = os.name == "posix"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stored = weakref.WeakValueDictionary[str, _Owned]()
        self._recent = deque[SharedValue](maxlen=_RECENT)

    def send(self, value: Any) -> SharedValue:
        held: list[_Owned] = []

        def save(array: NDArray[Any]) -> ArrayFile:
            held.append(self._saved(array))
            return held[-1].file

        rest = io.BytesIO()
        _Packer(rest, save).dump(value)
        sent = SharedValue(self.folder, save(np.frombuffer(rest.getbuffer(), np.uint8)), held)
        self._recent.append(sent)
        return sent

    def adopt(self, left: bytes) -> Any:
        """The result that `left_in_files` stands for. Each file lasts as long as its array."""
        return _Unpacker(io.BytesIO(left), self.folder, owning=True).load()

    def _saved(self, array: NDArray[Any]) -> _Owned:
        mapping = whole_mapping(array)
        if mapping is not None and mapping.keep and mapping.keep.path.parent == self.folder:
            return mapping.keep
        fingerprint = array_fingerprint(array)
        if (owned := self._stored.get(fingerprint)) is None:
            owned = _Owned(self.folder, _write(self.folder, array, fingerprint))
            self._stored[fingerprint] = owned
        return owned


def left_in_files(folder: Path, call: Callable[..., Any], *args: Any) -> bytes:
    """For a worker: the result of a call, pickled but for its large arrays, which get files."""
    rest = io.BytesIO()
    _Packer(rest, lambda array: _write(folder, array, array_fingerprint(array))).dump(call(*args))
    return rest.getvalue()


def _write(folder: Path, array: NDArray[Any], fingerprint: str) -> ArrayFile:
    stored, transposed = in_c_order(array)
    file = ArrayFile(uuid.uuid4().hex, array.dtype, stored.shape, transposed, fingerprint)
    with writing_to(folder), (folder / file.name).open("wb") as out:
        for rows in windows(stored):
            out.write(stored[rows].ravel().view(np.uint8).data)
    return file


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, save: Callable[[Any], ArrayFile]) -> None:
        super().__init__(file, protocol=5)
        self._save = save
        self._saved: dict[int, tuple[Any, ArrayFile]] = {}  # holding an array keeps its id

    def persistent_id(self, value: Any) -> tuple[ArrayFile, bool] | None:
        of_arrow = isinstance(value, pa.Buffer)
        array = bytes_of(value) if of_arrow else value
        if not is_plain_array(array) or array.nbytes < _LEAST_BYTES:
            return None
        if id(value) not in self._saved:
            self._saved[id(value)] = value, self._save(array)
        return self._saved[id(value)][1], of_arrow


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, folder: Path, owning: bool = False) -> None:
        super().__init__(file)
        self._folder, self._owning, self._mapped = folder, owning, dict[str, Any]()

    def persistent_load(self, stored: tuple[ArrayFile, bool]) -> Any:
        file, of_arrow = stored
        if file.name not in self._mapped:
            owned = _Owned(self._folder, file) if self._owning else None
            self._mapped[file.name] = file.mapped(self._folder, owned)
        return as_buffer(self._mapped[file.name]) if of_arrow else self._mapped[file.name]


# Arrays that tasks make in parts of `ROWS_A_PART` rows.


class Stack:
    """Puts the parts together in the driver's memory."""

    def __init__(self, rows: int) -> None:
        self._rows, self._arrays = rows, list[NDArray[Any]]()

    def wrapped(self, call: Callable[..., Any], number: int) -> Callable[..., Any]:
        """What the task of a part runs in place of `call`."""
        return call

    def add(self, number: int, result: Any) -> None:
        if self._rows <= ROWS_A_PART:
            self._arrays = list(result)
            return
        self._arrays = self._arrays or [
            np.empty((self._rows, *part.shape[1:]), part.dtype) for part in result
        ]
        for whole, part in zip(self._arrays, result, strict=True):
            whole[number * ROWS_A_PART :][:ROWS_A_PART] = part

    def arrays(self) -> list[NDArray[Any]]:
        return self._arrays


class _Written(NamedTuple):
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    digest: bytes


class StackInFiles(Stack):
    """Has the workers write the parts into files, which the driver then maps but need not read.

    A part is a whole number of pages, so no two hosts write to one page.
    """

    def __init__(self, rows: int, folder: Path) -> None:
        self._rows, self._path = rows, folder / uuid.uuid4().hex
        self._written: dict[int, list[_Written]] = {}

    def wrapped(self, call: Callable[..., Any], number: int) -> Callable[..., Any]:
        return partial(_write_part, call, self._path, number)

    def add(self, number: int, result: Any) -> None:
        self._written[number] = result

    def arrays(self) -> list[NDArray[Any]]:
        by_array = zip(*(parts for _, parts in sorted(self._written.items())), strict=True)
        return [self._mapped(place, parts) for place, parts in enumerate(by_array)]

    def _mapped(self, place: int, parts: Sequence[_Written]) -> NDArray[Any]:
        dtype, shape = parts[0].dtype, (self._rows, *parts[0].row_shape)
        assert all(part[:2] == parts[0][:2] for part in parts)
        fingerprint = joined_digests(dtype, shape, False, [part.digest for part in parts])
        file = ArrayFile(f"{self._path.name}-{place}", dtype, shape, False, fingerprint)
        owned = _Owned(self._path.parent, file)
        return np.empty(shape, dtype) if 0 in shape else file.mapped(self._path.parent, owned)


def _write_part(call: Callable[..., Any], path: Path, number: int, *args: Any) -> list[_Written]:
    written = []
    for place, array in enumerate(map(np.ascontiguousarray, call(*args))):
        with writing_to(path.parent):
            descriptor = os.open(f"{path}-{place}", os.O_WRONLY | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                file.seek(number * ROWS_A_PART * array[:1].nbytes)
                file.write(array.ravel().view(np.uint8).data)
        written.append(_Written(array.dtype, array.shape[1:], digest(array)))
    return written
