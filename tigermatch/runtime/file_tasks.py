"""Work on the bytes of large files, which tasks share out: hashing them and joining them."""

import hashlib
import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from tigermatch.errors import InputError, reading, writing_to
from tigermatch.runtime.executor import Executor

_LARGE_BYTES = 1 << 20
_JOINED_A_TASK = 16 << 20  # whole pages, so that no two hosts write to one


def file_digests(executor: Executor, paths: list[Path]) -> Iterator[bytes]:
    """Their SHA-256. Tasks read the large files. The driver reads the rest, and any they cannot."""
    found: dict[Path, bytes | None] = {}
    if large := [path for path in paths if path.is_file() and path.stat().st_size > _LARGE_BYTES]:
        calls = [partial(_digest_if_readable, path.absolute()) for path in large]
        found.update(zip(large, executor.for_files(large[0]).each(None, calls), strict=True))
    return (found.get(path) or _digest(path) for path in paths)


def _digest(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest_if_readable(path: Path, _: None) -> bytes | None:
    with suppress(InputError):
        return _digest(path)
    return None


def join_files(executor: Executor, parts: list[Path], whole: Path) -> None:
    """Write the bytes of the `parts`, one after another, into a new file."""
    starts = [0, *itertools.accumulate(part.stat().st_size for part in parts)]
    whole.touch(exist_ok=False)
    firsts = range(0, starts[-1], _JOINED_A_TASK)
    executor.each((parts, starts, whole), [partial(_copy, k, k + _JOINED_A_TASK) for k in firsts])


def _copy(first: int, end: int, shared: tuple[list[Path], list[int], Path]) -> None:
    parts, starts, whole = shared
    with writing_to(whole.parent), whole.open("r+b") as target:
        target.seek(first)
        for part, (start, stop) in zip(parts, itertools.pairwise(starts), strict=True):
            if start < end and first < stop:
                with part.open("rb") as source:
                    source.seek(max(first - start, 0))
                    target.write(source.read(min(end, stop) - max(first, start)))
