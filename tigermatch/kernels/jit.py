"""The three ways in which tigermatch compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from multiprocessing import parent_process
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from tigermatch.kernels.cache import KernelCache, module_digest
from tigermatch.kernels.compiler import Helper, HelperCompiler, KernelCompiler
from tigermatch.runtime.progress import note

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: sums keep their order, so scalar and vector code agree bit for bit.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime there are no reference counts, whose atomic updates would cost more
# than the arithmetic. Such code cannot allocate: its caller hands it every buffer.
BARE: dict[str, Any] = {**OPTIONS, "_nrt": False}
# For `overload`, to make a helper as `inline` does.
INLINED: dict[str, Any] = {**BARE, "forceinline": True, "pipeline_class": HelperCompiler}


def _cached(function: F, options: dict[str, Any]) -> F:
    compiled = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    with suppress(RuntimeError):  # where no folder can be written, each run compiles anew
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _cached(function, OPTIONS)


def hot(function: F) -> F:
    """Compile a loop that works only on the buffers that it is given."""
    return _cached(function, BARE)


def inline(function: F) -> F:
    """Compile a helper into the body of each kernel that calls it."""
    module_digest(function.__module__)  # now, while its file is the one that was imported
    return cast(F, Helper(function, targetoptions={**BARE, "forceinline": True}))


# Tells the user, once, that the run is waiting for the compiler.


class _Notice(event.Listener):
    def __init__(self) -> None:
        self.due = parent_process() is None  # workers would each repeat it

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__  # None for code from `exec`
        if self.due and str(module).startswith("tigermatch"):
            self.due = False
            note("Compiling the kernels that this run needs. Later runs will find them ready.")

    def on_end(self, compiling: Any) -> None:
        pass


NOTICE = _Notice()
event.register("numba:compile", NOTICE)
