"""The three ways in which tigermatch compiles a function."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: sums keep their order, so scalar and vector code agree bit for bit.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# Without Numba's runtime there are no reference counts, whose atomic updates would cost more
# than the arithmetic. Such code cannot allocate: its caller hands it every buffer.
BARE: dict[str, Any] = {**OPTIONS, "_nrt": False}
INLINED: dict[str, Any] = {**BARE, "forceinline": True}


@cache
def _package_stamp() -> tuple[float, int]:
    stats = [path.stat() for path in Path(__file__).parents[1].rglob("*.py")]
    return max(s.st_mtime for s in stats), sum(s.st_size for s in stats)


def _cached(function: F, options: dict[str, Any]) -> F:
    compiled = numba.njit(cache=True, **options)(function)
    # Numba watches only the file that defines a kernel, so it would go on running the old
    # code of a formula or helper that changed in another file.
    compiled._cache._cache_file._source_stamp = _package_stamp()
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _cached(function, OPTIONS)


def hot(function: F) -> F:
    """Compile a loop that works only on the buffers that it is given."""
    return _cached(function, BARE)


def inline(function: F) -> F:
    """Compile a helper into the body of each kernel that calls it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **INLINED)(function))
