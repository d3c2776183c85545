"""What the `synth` commands share: tables in parts, and texts that may have been edited."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tigermatch.cli.recording import Record
from tigermatch.errors import InputError
from tigermatch.report.tables import part_paths
from tigermatch.runtime.progress import progress_bar

T = TypeVar("T")


def write_in_parts(
    record: Record, write: Callable[[int, Path, Any], T], shared: Any, parts: int, path: Path
) -> list[T]:
    """Have the workers write one file or, for several parts, a folder of them."""
    paths = part_paths(path, parts) if parts > 1 else [path]
    tasks = (partial(write, number, part) for number, part in enumerate(paths))
    results = []
    with progress_bar("synth", parts, True) as advance:
        for result in record.executor.for_files(path.parent).in_order(shared, tasks):
            results.append(result)
            advance(1)
    return results


def add_text(record: Record, name: str, text: str) -> None:
    """A file that says something else may hold its user's edits, so it stays."""
    file = record.folder.file(name)
    if file.exists() and file.read_bytes().split() != text.encode().split():
        raise InputError(
            f"{file} was edited or is of other settings, and would be overwritten. "
            "Choose another --out."
        )
    record.files[name] = partial(Path.write_text, data=text)
