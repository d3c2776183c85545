"""Keeps compiled kernels on disk.

Numba's own cache has three faults that matter here. It watches only the file that defines a kernel,
so it goes on running the old code of a helper that changed in another file. Its index is shared
and has no lock, so two kinds of processor on one home folder can be handed each other's code. And
it fails the run when the disk is full.

Here each compiled variant has a file of its own, named for its argument types and its processor.
The file starts with a digest of all the bytecode that may have been compiled into it.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from xxhash import xxh3_64_hexdigest

from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.fingerprints import array_fingerprint, is_plain_array

_LIBRARIES = ("numba", "llvmlite")  # their version stands for their code
_CONSTANTS = (int, float, np.number)


class KernelCache(FunctionCache):
    """It lies beside the source or, if that is read-only, in the user's own cache folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), function)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # the next run compiles it again
            super().save_overload(sig, data)


class _Files:
    """Takes the place of Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder, self._name = folder, f"{function.__module__}.{function.__name__}"
        self._digest = module_digest(function.__module__)

    def load(self, key: tuple[Any, ...]) -> Any:
        """None for a file that is missing, outdated or damaged."""
        path, digest = self._place(key)
        with suppress(OSError):
            content = path.read_bytes()
            if digest and content[:16] == _checksum(digest, content[16:]):
                return pickle.loads(content[16:])
        return None

    def save(self, key: tuple[Any, ...], compiled: Any) -> None:
        path, digest = self._place(key)
        if digest:
            content = dumps(compiled)
            with replacing(path) as draft:
                draft.write_bytes(_checksum(digest, content) + content)
                draft.chmod(0o644)

    def _place(self, key: tuple[Any, ...]) -> tuple[Path, str | None]:
        """A variant's file, and the digest of its code: None if some of that is in no module."""
        arguments, processor, (_, closure) = key
        classes = [*_classes_in(arguments)]
        names = [f"{one.__module__}.{one.__qualname__}" for one in classes]
        versions = sys.implementation.cache_tag, numba.__version__
        variant = xxh3_64_hexdigest(
            repr([str(arguments), names, closure, processor, versions]).encode()
        )
        digests = [self._digest, *(module_digest(one.__module__) for one in classes)]
        loaded = list(map(_methods, classes))  # their files may have changed since their import
        path = self._folder / f"{self._name}-{variant}.nbc"
        return path, None if None in digests else repr([digests, loaded])


def _methods(owner: type) -> list[Any]:
    members = (member for base in owner.__mro__ for member in vars(base).values())
    return [
        _instructions(member.__code__) for member in members if isinstance(member, FunctionType)
    ]


def _checksum(digest: str, content: bytes) -> bytes:
    return xxh3_64_hexdigest(digest.encode() + content).encode()


def _classes_in(types: Any) -> Iterator[type]:
    """The named tuples among a kernel's arguments. Their methods may be compiled into it."""
    for one in types:
        if isinstance(one, numba.types.BaseNamedTuple):
            yield one.instance_class
        if isinstance(one, numba.types.BaseTuple):
            yield from _classes_in(one)


@cache
def module_digest(name: str) -> str | None:
    """Of a module, and of each module with compiled code that it reaches by its imports.

    It is worked out once, while the module is being imported. A later edit of the files must not
    lend its digest to code that was loaded before it.
    """
    reached = [name]
    for module in reached:
        reached += [used for used in _compiling_imports(module) if used not in reached]
    digests = list(map(_digest, sorted(reached)))
    return None if None in digests else xxh3_64_hexdigest(repr(digests).encode())


@cache
def _compiling_imports(name: str) -> list[str]:
    homes = {_home(value) for value in vars(sys.modules[name]).values()}
    ours = (home for home in homes if home in sys.modules and not _is_library(home))
    package = name.partition(".")[0]
    whole = {v.__name__ for v in vars(sys.modules[name]).values() if isinstance(v, ModuleType)}
    # A module that is imported whole may give constants, as in `limits.MOST`.
    return [h for h in ours if _compiles(h) or (h in whole and h.partition(".")[0] == package)]


@cache
def _compiles(name: str) -> bool:
    """Whether a module holds anything of Numba's, such as a kernel or `overload`."""
    values = list(vars(sys.modules[name]).values())
    return any(_is_library(_home(value)) or _is_library(type(value).__module__) for value in values)


def _home(value: Any) -> str:
    """The name of the module that defines a function or a class, or that is the value itself."""
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", "")) if callable(value) else ""


def _is_library(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES


@cache
def _digest(name: str) -> str | None:
    """Of a module's bytecode, and of the constants and named tuples that it imports."""
    module = sys.modules[name]
    get_code = getattr(getattr(module.__spec__, "loader", None), "get_code", None)
    if not get_code or not (code := get_code(name)):
        return None
    imported = [(key, known) for key, value in vars(module).items() if (known := _constant(value))]
    return xxh3_64_hexdigest(repr([_instructions(code), imported]).encode())


def _constant(value: Any) -> str | None:
    """The text of a value that Numba would compile in; None for any other."""
    if isinstance(value, _CONSTANTS):
        return repr(value)
    if is_plain_array(value):
        return array_fingerprint(value)
    if isinstance(value, tuple):
        return repr(list(map(_constant, value)))
    return repr(value._fields) if isinstance(value, type) and hasattr(value, "_fields") else None


def _instructions(value: Any) -> Any:
    """Bytecode without its file name and line numbers."""
    if isinstance(value, CodeType):
        constants = list(map(_instructions, value.co_consts))
        return value.co_code, value.co_names, value.co_varnames, constants
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
