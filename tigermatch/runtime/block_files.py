"""Finished work on disk: one checked file for each piece, whose outputs can be read singly."""

import dataclasses
import hashlib
import pickle
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from tigermatch.errors import writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.progress import note

_CHECKSUM_BYTES = 16
_OFFSET = struct.Struct("<Q")
_NUMPY_PARTS = {"dtype", "ndarray", "scalar", "_frombuffer", "_reconstruct"}


def write_block(path: Path, outputs: Sequence[Any]) -> int:
    """Write a checksum of the name and the rest, the offset of each output, and the outputs.

    Returns the size of the file.
    """
    with writing_to(path.parent):
        path.parent.parent.mkdir(exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft, draft.open("r+b") as file:
            file.seek(_CHECKSUM_BYTES + _OFFSET.size * len(outputs))
            offsets = b""
            for output in outputs:
                offsets += _OFFSET.pack(file.tell())
                pickle.dump(output, file, protocol=5)
            size = file.tell()
            file.seek(_CHECKSUM_BYTES)
            file.write(offsets)
            checksum = _checksum(path, file)
            file.seek(0)
            file.write(checksum)
    return size


def read_output(path: Path, place: int) -> Any:
    with path.open("rb") as file:
        file.seek(_CHECKSUM_BYTES + _OFFSET.size * place)
        file.seek(*_OFFSET.unpack(file.read(_OFFSET.size)))
        return _DataOnly(file).load()


def read_pieces(path: Path) -> Iterator[Any]:
    """The values of a file that holds one pickle after another."""
    with path.open("rb") as file:
        while file.peek(1):
            yield _DataOnly(file).load()


def _checksum(path: Path, file: Any) -> bytes:
    file.seek(_CHECKSUM_BYTES)
    return hashlib.file_digest(file, lambda: xxh3_128(path.stem.encode())).digest()


class _DataOnly(pickle.Unpickler):
    """Loads only arrays and our own records, so that a block file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _NUMPY_PARTS:
            return super().find_class(module, name)
        if package == "tigermatch" and not module.endswith("__main__") and "." not in name:
            found = super().find_class(module, name)
            ours = isinstance(found, type) and found.__module__ == module
            if ours and (issubclass(found, tuple) or dataclasses.is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


class BlockStore:
    """The driver's account of a folder of blocks. Those beside it are of other inputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unchecked = {path.stem for path in folder.glob("*.block")}  # of an earlier run
        self.sizes: dict[str, int] = {}  # of the blocks that this run has written or found
        self._resuming = self._tidied = False

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.block"

    def __contains__(self, name: str) -> bool:
        """A damaged block is dropped, and counts as missing."""
        if name in self._unchecked:
            self._check(name)
        return name in self.sizes

    def _check(self, name: str) -> None:
        if not self._resuming:
            note(f"Carrying on from an earlier run. Blocks on disk: {len(self._unchecked):,}.")
        self._resuming, path = True, self.path(name)
        self._unchecked.remove(name)
        with suppress(OSError), path.open("rb") as file:
            if file.read(_CHECKSUM_BYTES) == _checksum(path, file):
                self.sizes[name] = file.tell()
                return
        note(f"{path} is damaged, so its work is done again.")
        self.drop(name)

    def __getitem__(self, name: str) -> Any:
        """The block's first output."""
        if name not in self:
            raise KeyError(name)
        return read_output(self.path(name), 0)

    def __setitem__(self, name: str, value: Any) -> None:
        self.add(name, write_block(self.path(name), [value]))

    def add(self, name: str, size: int) -> None:
        """Take note of a new block. The first one deletes the work saved for other inputs.

        That waits until now, so that a run that fails early loses nothing.
        """
        self.sizes[name] = size
        if not self._tidied:
            self._tidied = True
            for other in set(self.folder.parent.iterdir()) - {self.folder}:
                note(
                    "The inputs or settings have changed, so the unfinished run is not carried on."
                )
                shutil.rmtree(other, ignore_errors=True)

    def erase_used(self) -> None:
        """Erase the blocks that this run wrote or found, and then the folder if it has no other."""
        for name in list(self.sizes):
            self.drop(name)
        if not self._unchecked:  # only the drafts of killed writers can be left
            shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()

    def drop(self, name: str) -> None:
        self._unchecked.discard(name)
        self.sizes.pop(name, None)
        with suppress(OSError):
            self.path(name).unlink()
