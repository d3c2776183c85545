"""How far a run has come, in a file that `tigermatch status` reads."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tigermatch.errors import InputError
from tigermatch.runtime.atomic import erase_drafts, replacing
from tigermatch.runtime.folder import Scratch
from tigermatch.runtime.progress import watched

FORMAT = 1
_SECONDS_BETWEEN_WRITES = 0.25


@dataclass
class Status:
    command: str
    stage: str = "start"
    blocks_done: int = 0
    share_done: float | None = None  # of the sweep under way
    seconds_left: float | None = None  # of that sweep
    error: str | None = None  # of this run or, while it has none, of the one before
    host: str = field(default_factory=socket.gethostname)
    updated: float = 0.0
    format: int = FORMAT

    @staticmethod
    def read(path: Path) -> "Status | None":
        with suppress(OSError, ValueError, TypeError):
            return Status(**json.loads(path.read_bytes()))
        return None


class StatusFile:
    def __init__(self, path: Path, command: str) -> None:
        erase_drafts(path)  # or one that a kill left would keep the folder from going
        earlier = Status.read(path)
        self._path, self.status = path, Status(command, error=earlier.error if earlier else None)

    def stage(self, name: str) -> None:
        self.status.stage = name
        self.progress(None, None)
        self.write()

    def block_done(self) -> None:
        self.status.blocks_done += 1
        self._write_if_due()

    def progress(self, share: float | None, seconds_left: float | None) -> None:
        self.status.share_done, self.status.seconds_left = share, seconds_left
        self._write_if_due()

    def _write_if_due(self) -> None:
        if time.time() - self.status.updated >= _SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        self.status.updated = time.time()
        # A status that cannot be written must not stop the run.
        with suppress(OSError), replacing(self._path) as draft:
            draft.write_text(json.dumps(asdict(self.status)))


@contextmanager
def reporting(scratch: Scratch, command: str) -> Iterator[StatusFile]:
    """Keep a status file during a run.

    It is deleted if the run succeeds, or if it refuses its input and has no unfinished work.
    """
    file = StatusFile(scratch.status, command)
    try:
        with watched(file.progress):
            yield file
    except BaseException as fault:
        refused = isinstance(fault, InputError)
        file.status.error = str(fault) if refused else f"stopped by {type(fault).__name__}"
        file.write()
        if refused and not scratch.has_unfinished_work():
            scratch.status.unlink(missing_ok=True)
        raise
    scratch.status.unlink(missing_ok=True)
