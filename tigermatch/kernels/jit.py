"""The three ways in which tigermatch compiles a function."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

import tigermatch.kernels.notice  # noqa: F401

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: sums keep their order, so scalar and vector code agree bit for bit.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# Without Numba's runtime there are no reference counts, whose atomic updates would cost more
# than the arithmetic. Such code cannot allocate: its caller hands it every buffer.
BARE: dict[str, Any] = {**OPTIONS, "_nrt": False}
INLINED: dict[str, Any] = {**BARE, "forceinline": True}


_ROOT = Path(__file__).parents[2]
_IMPORTS = re.compile(rb"^from (tigermatch\.[\w.]+) import [(\s]*(\w+)", re.MULTILINE)
_FORMULAS = _ROOT / "tigermatch" / "kernels" / "formulas.py"


@cache
def _read(path: Path) -> tuple[int, list[Path]]:
    """A checksum of a module, and the modules of ours whose code its kernels may hold."""
    text = path.read_bytes()
    names = [(module.decode(), name.decode()) for module, name in _IMPORTS.findall(text)]
    stems = [_ROOT.joinpath(*module.split("."), *end) for module, n in names for end in ([], [n])]
    used = [file for stem in stems if (file := stem.with_suffix(".py")).is_file()]
    if path == _FORMULAS:  # its kernels are compiled around each model's own formula
        models = (_ROOT / "tigermatch" / "models").glob("*.py")
        used += [model for model in models if b"def term(" in model.read_bytes()]
    return zlib.crc32(text), used


@cache
def _stamp(path: Path) -> tuple[int, ...]:
    reached = [path]
    for module in reached:
        reached += [used for used in dict.fromkeys(_read(module)[1]) if used not in reached]
    return tuple(sorted(_read(module)[0] for module in reached))


def _cached(function: F, options: dict[str, Any]) -> F:
    compiled = numba.njit(**options)(function)
    try:  # beside the source or, if that is read-only, in the user's own cache folder
        compiled.enable_caching()
    except RuntimeError:  # where neither can be written, each run compiles anew
        return cast(F, compiled)
    # Numba watches only the file that defines a kernel, so it would go on running the old
    # code of a formula or helper that changed in another file.
    compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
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
