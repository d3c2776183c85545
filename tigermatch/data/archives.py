"""Files of plain arrays (.npz) with a version. They hold no pickle."""

import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted, reading, writing_to
from tigermatch.runtime.atomic import replacing

# What zipfile and NumPy raise for a damaged directory, member or array header.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, RuntimeError, EOFError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


def save_arrays(path: str | os.PathLike[str], version: int, arrays: dict[str, Any]) -> None:
    """The file appears whole, readable by its owner alone."""
    with writing_to(Path(path).parent), replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, format=version, **arrays)


def load_arrays(path: Path, version: int, mend: str) -> dict[str, Any]:
    try:
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"{path}: this is not a whole .npz file of plain arrays. {mend}") from None
    if (found := np.asarray(arrays.pop("format", version)).tolist()) != version:
        raise InputError(f"{path} has format {quoted(found)}, not {version}. Update tigermatch.")
    return arrays


def utf8(ids: pd.Index) -> NDArray[np.bytes_]:
    return np.array(pa.array(ids).cast(pa.large_binary()).to_pylist(), "S")
