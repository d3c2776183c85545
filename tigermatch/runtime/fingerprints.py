"""Fingerprints: short names for values that change whenever the value does."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from tigermatch.runtime.mapped import release, whole_mapping

ROWS_A_PART = 1 << 16


class NotFingerprinted:
    """Base class of objects that cannot affect a result, and so are left out of fingerprints."""


def is_plain_array(value: Any) -> bool:
    """A subclass, such as a masked array, has more to it than its numbers."""
    return type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject


def in_c_order(array: NDArray[Any]) -> tuple[NDArray[Any], bool]:
    """The array or, if that is the one which lies row by row, its transpose; and which it is."""
    transposed = array.flags.f_contiguous and not array.flags.c_contiguous
    return np.atleast_1d(array.T if transposed else array), transposed


def digest(part: NDArray[Any]) -> bytes:
    return xxh3_128(part.ravel().view(np.uint8).data).digest()


def joined_digests(
    dtype: np.dtype[Any], shape: tuple[int, ...], transposed: bool, digests: list[bytes]
) -> str:
    """An array's fingerprint from those of its parts, which different workers may have made."""
    return xxh3_128(b"".join([f"{dtype.str}{shape}{transposed}".encode(), *digests])).hexdigest()


def array_fingerprint(array: NDArray[Any]) -> str:
    if (mapping := whole_mapping(array)) is not None:
        return mapping.file.fingerprint
    (stored, transposed), digests = in_c_order(array), []
    for start in range(0, len(stored), ROWS_A_PART):
        digests.append(digest(stored[start : start + ROWS_A_PART]))
        release(stored)
    return joined_digests(
        array.dtype, array.T.shape if transposed else array.shape, transposed, digests
    )


class _Hasher(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> int | str | None:
        if is_plain_array(value):  # pickle writes a string differently if it has met that object
            return int(array_fingerprint(value), 16)
        if type(value) in (set, frozenset):  # their order differs from process to process
            return " ".join(sorted(map(fingerprint, value)))
        return "" if isinstance(value, NotFingerprinted) else None


def fingerprint(value: Any) -> str:
    hashed = xxh3_128()
    _Hasher(SimpleNamespace(write=hashed.update), protocol=5).dump(value)
    return hashed.hexdigest()


@cache
def code_fingerprint() -> str:
    """Covers all the source, since an install from git may change code but not its version."""
    modules = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([module.read_bytes() for module in modules])
