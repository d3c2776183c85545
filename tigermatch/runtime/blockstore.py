"""Finished work on disk, one checked file for each piece."""

import dataclasses
import hashlib
import pickle
import shutil
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from tigermatch.errors import writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.progress import note

_CHECKSUM_BYTES = 16
_NUMPY_PARTS = {"dtype", "ndarray", "scalar", "_frombuffer", "_reconstruct"}


class BlockStore:
    """A file is named for its key, and starts with a checksum of the key and the rest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = {path.stem: path for path in folder.glob("*.block")}
        self.size = sum(path.stat().st_size for path in self._files.values())

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, key: str) -> Any:
        """A damaged block is dropped, and counts as missing."""
        path = self._files[key]
        try:
            with path.open("rb") as file:
                if file.read(_CHECKSUM_BYTES) == _checksum(key, file):
                    file.seek(_CHECKSUM_BYTES)
                    return _DataOnly(file).load()
        except (OSError, pickle.UnpicklingError):
            pass
        note(f"{path} is damaged, so its work is done again.")
        self.drop(key)
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        with writing_to(self.folder):
            if not self.folder.exists():
                self._supersede()
            path = self.folder / f"{key}.block"
            with replacing(path) as draft, draft.open("r+b") as file:
                file.seek(_CHECKSUM_BYTES)
                pickle.dump(value, file, protocol=5)
                checksum = _checksum(key, file)
                file.seek(0)
                file.write(checksum)
                self.drop(key)
            self._files[key] = path
            self.size += path.stat().st_size

    def drop(self, key: str) -> None:
        if (path := self._files.pop(key, None)) and path.exists():
            self.size -= path.stat().st_size
            path.unlink()

    def _supersede(self) -> None:
        """The work of other inputs goes only now, so a run that fails early costs nothing."""
        if self.folder.parent.exists():
            note("The inputs or settings have changed, so the unfinished run is not carried on.")
            shutil.rmtree(self.folder.parent)
        self.folder.mkdir(parents=True)


def _checksum(key: str, file: Any) -> bytes:
    file.seek(_CHECKSUM_BYTES)
    return hashlib.file_digest(file, lambda: xxh3_128(key.encode())).digest()


class _DataOnly(pickle.Unpickler):
    """Builds arrays and our own records, and calls nothing else."""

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
