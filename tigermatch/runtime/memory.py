"""How much memory this process has taken, and how much more it may take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tigermatch.errors import InputError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which cgroups v2 leaves blank: the file of the limit, and what counts against it.
_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
_ALWAYS_FITS = 1 << 20  # bytes; to ask the system takes longer than so little work


def must_fit(size: int, what: str, mend: str) -> None:
    """Refuse work that needs more bytes than are free, before any of it is done."""
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise InputError(
            f"{what} need {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. {mend}"
        )


def peak_memory_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def free_memory() -> int:
    """In bytes. A container or a Slurm job may have far less than its machine."""
    return max(min([psutil.virtual_memory().available, *_free_in_cgroups()]), 0)


def _free_in_cgroups() -> Iterator[int]:
    """Dask reads only the top group, but Slurm limits one between that and the process's own."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _NAMES:
            continue
        (limit, held), own = _NAMES[controller], Path(path.lstrip("/"))
        for group in (_GROUPS / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # no such group here, or no limit
                usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int((group / limit).read_text()) - int(usage[held])
