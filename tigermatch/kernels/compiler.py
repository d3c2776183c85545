"""Numba's compiler, less the work that a kernel has no use for. It shortens a first run.

Numba treats every function as one that Python will call: it optimises it three times over and makes
machine code of it, and does so again in each caller. Here a helper is only translated to LLVM's
code, and is optimised once, in the kernel that it becomes part of.

Nothing here changes how Numba compiles other people's functions.
"""

from collections.abc import Callable
from types import CodeType
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes


class _Library(JITCodeLibrary):
    """The LLVM code of one function."""

    def add_ir_module(self, module: Any) -> None:
        # The wrapper that unpacks Python's arguments is long, and spends its time in calls.
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _BareLibrary(_Library):
    """Numba's first two rounds of optimisation prune reference counts. Bare code has none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        if numba.version_info.short < (0, 62):  # its passes have another interface
            super()._optimize_final_module()
        else:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)


class _HelperLibrary(_BareLibrary):
    """It is only ever linked into others."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flags(Flags):
    """Numba compares its options at every operator that it types, and lists them all to do so."""

    def values(self) -> dict[str, Any]:
        return _DEFAULT_FLAGS | self._values


_DEFAULT_FLAGS = Flags().values()


class KernelCompiler(Compiler):
    def library_class(self) -> type[_Library]:
        return _Library if self.state.flags.nrt else _BareLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.flags = _Flags(state.flags)
        state.library = self.library_class()(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        if self.state.flags.nrt:
            return [pipeline]
        idle = [NopythonRewrites]  # it fuses expressions on whole arrays, which allocate
        if not any(isinstance(value, CodeType) for value in self.state.func_id.code.co_consts):
            idle.append(InlineClosureLikes)
        pipeline.passes = [step for step in pipeline.passes if step[0] not in idle]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    def library_class(self) -> type[_Library]:
        return _HelperLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Numba knows a variant by its entry point, which must be a built-in. Nothing calls it.
        entry_point = result.library.__sizeof__
        self.state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


class Helper(CPUDispatcher):
    """A function for compiled code to call. A constant argument gets no variant of its own.

    Numba would compile one for each constant, even for a counter that only starts as 0. LLVM finds
    the constants anyway, once the helper is inlined.
    """

    def __init__(self, function: Any, locals: Any = None, targetoptions: Any = None) -> None:
        options = {**targetoptions, "nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, locals or {}, options, pipeline_class=HelperCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = numba.types.unliteral
        return super().get_call_template([*map(plain, args)], {k: plain(kws[k]) for k in kws})

    def __call__(self, *args: Any, **kws: Any) -> Any:
        raise TypeError(f"Only compiled code can call the helper {self.__name__}.")
