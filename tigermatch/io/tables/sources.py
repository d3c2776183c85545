"""What may be given as a table: a path, a list of files, or a table of another library."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeGuard
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from tigermatch.errors import InputError, quoted, reading
from tigermatch.runtime.folder import as_path

_PART_SUFFIXES = (".parquet", ".csv", ".tsv")
_TABLE_SUFFIXES = (*_PART_SUFFIXES, ".xlsx")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ArrowStream(Protocol):
    """A table with the Arrow stream interface, such as those of pyarrow and polars."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class PolarsLazyFrame(Protocol):
    def collect(self) -> Any: ...


class DaskFrame(Protocol):
    def compute(self) -> Any: ...


FilePath = str | os.PathLike[str]
Source = FilePath | Sequence[FilePath] | pd.DataFrame | ArrowStream | PolarsLazyFrame | DaskFrame


def is_table(given: object) -> TypeGuard[Source]:
    """Whether this is a table or names one, as opposed to a list of ids, pairs or items."""
    return isinstance(given, str | os.PathLike) or is_frame(given) or is_file_list(given)


def is_frame(given: object) -> bool:
    """Whether this is a table of pandas, polars, Dask, or any library with Arrow streams."""
    # A single column has the stream interface too.
    is_column = isinstance(given, pa.ChunkedArray) or hasattr(type(given), "dtype")
    return (
        isinstance(given, pd.DataFrame)
        or (hasattr(type(given), "__arrow_c_stream__") and not is_column)
        or is_instance_of(given, "polars", "LazyFrame")
        or is_instance_of(given, "dask.dataframe", "DataFrame")
    )


def is_file_list(given: object) -> TypeGuard[Sequence[FilePath]]:
    """A string counts as a file by its ending alone, so an id is never looked for on the disk."""

    def is_file(item: object) -> bool:
        if isinstance(item, str):
            return item.lower().endswith(_TABLE_SUFFIXES)
        return isinstance(item, os.PathLike)

    return isinstance(given, list | tuple) and len(given) > 0 and all(map(is_file, given))


def is_instance_of(given: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not imported."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def as_source(given: object) -> Path | list[Path] | pd.DataFrame:
    """A table in a form that can be read more than once, which a stream cannot."""
    if is_frame(given):
        return as_frame(given)
    if is_file_list(given):
        return list(map(as_path, given))
    if isinstance(given, str | os.PathLike):
        return as_path(given)
    raise InputError(
        f"{quoted(given)} is not a path or a table. Give a file, a folder, a list of Paths, or a "
        "table of pandas, polars, Arrow or Dask."
    )


def as_frame(given: Any) -> Any:
    """Another library's table as a pandas DataFrame. Anything else is returned as it is."""
    if isinstance(given, pd.DataFrame) or not is_frame(given):
        return given
    if is_instance_of(given, "dask.dataframe", "DataFrame"):
        return given.compute()
    if is_instance_of(given, "polars", "LazyFrame"):
        given = given.collect()
    try:
        # The stream of polars holds string views, which Arrow has few kernels for.
        table = (
            given.to_arrow() if is_instance_of(given, "polars", "DataFrame") else pa.table(given)
        )
        return table.to_pandas(types_mapper=_pandas_type)
    except pa.ArrowInvalid as fault:
        raise InputError(
            f"Cannot read this {type(given).__name__} ({quoted(fault)}). Give a table with named "
            "columns."
        ) from None


def _pandas_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Arrow's own types need no copy, and keep long integer ids exact beside a null."""
    return None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)


def files_of(path: Path) -> list[Path]:
    """A file, or the parts in a folder."""
    with reading(path):
        parts = _parts_under(path) if path.is_dir() else [path]
    if not parts:
        raise InputError(f"{path}: this folder has no CSV or Parquet parts. Name the file itself.")
    return parts


def _parts_under(folder: Path) -> list[Path]:
    """Beside parts, a subfolder is read only if it is named as a partition or as a part.

    Any other is more likely to hold results or a backup than more rows.
    """
    entries = sorted(folder.glob("[!._]*"))
    has_parts = any(entry.suffix in _PART_SUFFIXES and not entry.is_dir() for entry in entries)
    parts = []
    for entry in entries:
        named_as_part = entry.suffix in _PART_SUFFIXES
        if not entry.is_dir():
            parts += [entry] * named_as_part
        elif named_as_part or "=" in entry.name or not has_parts:
            parts += _parts_under(entry)
    return parts


def partition_keys(file: Path, root: Path) -> dict[str, str]:
    """The values in Hive-style folder names, such as `year=2031`, between `root` and a file."""
    folders = (name.partition("=") for name in file.relative_to(root).parent.parts)
    return {
        unquote(key): "" if value == _NULL_PARTITION else unquote(value)
        for key, equals, value in folders
        if key and equals
    }
