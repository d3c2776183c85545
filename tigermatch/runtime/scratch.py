"""The corner of a run folder that holds unfinished work. One run has it at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tigermatch.errors import InputError, writing_to

NAME = ".tigermatch"
_PATIENCE = 1.0  # seconds; `status` takes the lock for a moment


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder.absolute() / NAME
        self.status = self.path / "status.json"
        self.parcels = self.path / "parcels"  # what the workers read
        self.staging = self.path / "writing"  # results, until all are written
        self._lock = FileLock(self.path / "lock", timeout=_PATIENCE)

    def blocks(self, command: str) -> Path:
        return self.path / f"blocks of {command}"

    def has_unfinished_work(self) -> bool:
        """Blocks, or a job that a queue holds."""
        return any(path.is_dir() and path != self.parcels for path in self.path.iterdir())

    def in_use(self) -> bool:
        if not Path(self._lock.lock_file).exists():
            return False
        with suppress(Timeout), self._lock.acquire(timeout=0):
            return False
        return True

    @contextmanager
    def held(self) -> Iterator[None]:
        """Afterwards only unfinished work stays, and no folder that was made for nothing."""
        if self._lock.is_locked:
            yield
            return
        made = [path for path in (self.path.parent, *self.path.parent.parents) if not path.exists()]
        with writing_to(self.folder):
            self._take()
        try:
            yield
        finally:
            shutil.rmtree(self.parcels, ignore_errors=True)
            with suppress(OSError):  # Windows keeps an open file, and removes it on release
                Path(self._lock.lock_file).unlink()
            self._lock.release()
            with suppress(OSError):
                for path in (self.path, *made):
                    path.rmdir()

    def _take(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if {path.name for path in self.folder.iterdir()} <= {NAME}:
            with suppress(PermissionError):  # a folder that holds other things keeps its mode
                self.folder.chmod(0o700)
        self.path.mkdir(mode=0o700, exist_ok=True)
        foreign = os.name == "posix" and self.path.stat().st_uid != os.getuid()
        if foreign or self.path.is_symlink():
            raise InputError(f"{self.path} is not your own folder. Choose another --out.")
        self.path.chmod(0o700)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {self.folder}. Wait for it, or choose another --out."
            ) from None
        shutil.rmtree(self.parcels, ignore_errors=True)
        self.parcels.mkdir()
