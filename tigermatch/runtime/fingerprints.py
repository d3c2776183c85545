"""Fingerprints: short names for values that change whenever the value does."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128


class NotFingerprinted:
    """Base class of objects that cannot affect a result, and so are left out of fingerprints."""


def is_plain_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


def array_fingerprint(array: NDArray[Any]) -> str:
    flipped = array.flags.f_contiguous and not array.flags.c_contiguous
    digest = xxh3_128(f"{array.dtype.str}{array.shape}{flipped}".encode())
    digest.update((array.T if flipped else array).ravel().view(np.uint8).data)
    return digest.hexdigest()


class _Hasher(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        if is_plain_array(value):
            return array_fingerprint(value)
        if type(value) in (set, frozenset):  # their order differs from process to process
            return " ".join(sorted(map(fingerprint, value)))
        return "" if isinstance(value, NotFingerprinted) else None


def fingerprint(value: Any) -> str:
    digest = xxh3_128()
    _Hasher(SimpleNamespace(write=digest.update), protocol=5).dump(value)
    return digest.hexdigest()


@cache
def code_fingerprint() -> str:
    """Covers all the source, since an install from git may change code but not its version."""
    modules = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([module.read_bytes() for module in modules])
