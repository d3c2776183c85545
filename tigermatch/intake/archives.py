"""Files of plain arrays (.npz) with a version. They hold no pickle."""

import os
import tempfile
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

# What zipfile and NumPy raise for a damaged directory, member or array header.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, RuntimeError, EOFError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


def save_arrays(path: str | os.PathLike[str], version: int, arrays: dict[str, Any]) -> None:
    """The file appears whole, readable by its owner alone."""
    folder = Path(path).parent
    with writing_to(folder), tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
        np.savez(whole := Path(staging, "arrays.npz"), format=version, **arrays)
        whole.chmod(0o600)
        whole.replace(path)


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
