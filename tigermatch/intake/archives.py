"""Files of plain arrays (.npz) with a version. They hold no pickle."""

import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted, reading, writing_to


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
    except (ValueError, EOFError, zipfile.BadZipFile) as fault:
        if isinstance(fault, InputError):
            raise
        raise InputError(f"{path}: this is not a whole .npz file of plain arrays. {mend}") from None
    if (found := np.asarray(arrays.pop("format", version)).tolist()) != version:
        raise InputError(f"{path} has format {quoted(found)}, not {version}. Update tigermatch.")
    return arrays


def utf8(ids: pd.Index) -> NDArray[np.bytes_]:
    return np.array(pa.array(ids).cast(pa.large_binary()).to_pylist(), "S")
