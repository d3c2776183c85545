"""A lock that also holds on a file system with no `flock`.

Its holder takes `flock` where there is one, and in any case leaves a claim: an empty file whose
name says who made it. Whoever then sees another's claim withdraws, so two never go ahead together.

A claim is removed by others only on proof that its process has ended. Age is no proof, since a job
may be suspended for days.
"""

import errno
import glob
import os
import random
import secrets
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from tigermatch.errors import InputError

_ENOTSUPP = 524  # Linux's own, which `errno` does not name
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, _ENOTSUPP)
_LONGEST_PAUSE = 5.0  # seconds between tries, each of which may ask Slurm


class Busy(Exception):
    """The lock is another's. Where only a claim says so, this has its file and its host."""

    def __init__(self, claim: Path | None = None, host: str = "") -> None:
        self.claim, self.host = claim, host


class _Claim(NamedTuple):
    host: str
    namespace: str  # of process ids: containers may share a host name
    process: str
    job: str  # Slurm's, as are the next two
    restarts: str
    cluster: str
    flock: str  # empty unless the process holds one
    token: str  # so that no name is used twice

    @classmethod
    def ours(cls, flock: bool) -> Self:
        # The shell of `salloc` has a job's id too, but is on no node of it and outlives it.
        slurm = os.environ if "SLURMD_NODENAME" in os.environ else {}
        return cls(
            *_this_host(),
            str(os.getpid()),
            slurm.get("SLURM_JOB_ID", ""),
            slurm.get("SLURM_RESTART_COUNT", "0"),
            slurm.get("SLURM_CLUSTER_NAME", ""),
            "flock" * flock,
            secrets.token_hex(4),
        )

    def has_ended(self, file: Path) -> bool:
        import psutil

        from tigermatch.runtime.slurm import queue

        if (self.host, self.namespace) == _this_host():
            return not psutil.pid_exists(int(self.process))
        with suppress(InputError, FileNotFoundError):
            # Slurm may hide the jobs of other users.
            if self.job and os.name == "posix" and file.stat().st_uid == os.getuid():
                return queue.has_ended(self.job, self.restarts, self.cluster)
        return False


def _this_host() -> tuple[str, str]:
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname(), str(namespace.stat().st_ino) if namespace.exists() else ""


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    @contextmanager
    def _flock(path: Path) -> Iterator[bool]:
        try:
            held = FileLock(path).acquire(timeout=0)
        except Timeout:
            raise Busy from None
        with held:
            yield True

else:
    import fcntl

    @contextmanager
    def _flock(path: Path) -> Iterator[bool]:
        """Hold the file system's own lock, and say whether it has one. It leaves no file.

        Some releases of filelock remove the file and others keep it, and to remove it twice could
        take it from the next holder.
        """
        if not _has_flock(path.parent):
            yield False
            return
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                current = os.path.samestat(os.fstat(file.fileno()), path.stat())
            except (BlockingIOError, PermissionError, FileNotFoundError):
                current = False
            if not current:  # it is held, or its last holder has just removed it
                raise Busy
            try:
                yield True
            finally:
                _remove(path)

    def _has_flock(folder: Path) -> bool:
        """Tried on another file, since only its holder may remove the lock's own."""
        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as fault:
                if fault.errno not in _NO_LOCKS:
                    raise
                return False
        return True


class Lock(threading.local):
    """The thread that holds it may take it again."""

    def __init__(self, path: Path) -> None:
        self._path, self.is_held = path, False

    def is_taken(self) -> bool:
        """Whether anyone holds it, as far as can be told."""
        if not self._path.exists() and not self._claims():
            return False
        with suppress(Busy), _flock(self._path) as flock:
            self._clear_claims(flock)
            return False
        return True

    def holder(self) -> str:
        """Who has it, in words."""
        claims = (f"process {claim.process} on {claim.host}" for claim in self._claims().values())
        return " or ".join(claims) or "another process"

    @contextmanager
    def held(self, timeout: float = float("inf")) -> Iterator[None]:
        """Raises `Busy` after `timeout` seconds."""
        if self.is_held:
            yield
            return
        with self._wait(timeout):
            self.is_held = True
            try:
                yield
            finally:
                self.is_held = False

    def _wait(self, timeout: float) -> ExitStack:
        start = monotonic()
        while True:
            try:
                return self._take()
            except Busy:
                if (waited := monotonic() - start) >= timeout:
                    raise
            # At random, or two who withdrew for each other would meet again.
            sleep(random.SystemRandom().random() * min(0.1 + waited / 2, _LONGEST_PAUSE))

    def _take(self) -> ExitStack:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # a holder may remove it
        with ExitStack() as undo:
            flock = undo.enter_context(_flock(self._path))
            self._clear_claims(flock)
            fields = (quote(field, safe="") for field in _Claim.ours(flock))
            ours = self._path.with_name(",".join([self._path.name, *fields]))
            ours.touch(mode=0o600, exist_ok=False)
            undo.callback(_remove, ours)
            if self._claims().keys() - {ours}:
                raise Busy
            return undo.pop_all()

    def _claims(self) -> dict[Path, _Claim]:
        claims = {}
        for file in self._path.parent.glob(f"{glob.escape(self._path.name)},*"):
            fields = file.name.removeprefix(f"{self._path.name},").split(",")
            with suppress(TypeError):  # a file of some other kind
                claims[file] = _Claim(*map(unquote, fields))
        return claims

    def _clear_claims(self, flock: bool) -> None:
        """Remove the claims of processes that have ended. Any other raises `Busy`."""
        for file, claim in self._claims().items():
            if not (flock and claim.flock) and not claim.has_ended(file):
                raise Busy(file, claim.host)
            file.unlink(missing_ok=True)


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
