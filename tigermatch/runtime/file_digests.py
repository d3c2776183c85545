"""The SHA-256 digests of a run's input files."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from tigermatch.errors import InputError, reading
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.large_results import run_all

_LARGE_BYTES = 1 << 20


def file_digests(executor: Executor, paths: list[Path]) -> Iterator[bytes]:
    """Tasks read the large files. The driver reads the rest, and any that a task cannot."""
    found: dict[Path, bytes | None] = {}
    if large := [path for path in paths if path.is_file() and path.stat().st_size > _LARGE_BYTES]:
        calls = [partial(_digest_if_readable, path.absolute()) for path in large]
        found.update(zip(large, run_all(executor.for_files(large[0]), None, calls), strict=True))
    return (found.get(path) or _digest(path) for path in paths)


def _digest(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest_if_readable(path: Path, _: None) -> bytes | None:
    with suppress(InputError):
        return _digest(path)
    return None
