"""The one compile policy.

A *kernel* is compiled code that Python calls. A *step* is a part of one, which only compiled code
calls. Numba would optimise a step and make machine code for it, and then do both again for each
level of its callers. Here that happens once, for the whole kernel, so splitting a kernel into short
steps costs the user's first call next to nothing.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from sapwood._core.kernel_cache import PORTABLE_PROCESSOR, KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache the result, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # With no file to name its cache after, the kernel is compiled afresh in each process.
    with suppress(RuntimeError):
        dispatcher._cache = KernelCache(function)
    return dispatcher


def step(function: Function) -> Function:
    """Let kernels call a function, with all its arguments by position.

    A step counts no references, so it must not allocate arrays.
    """
    return _register(function, forceinline=False)


def inline(function: Function) -> Function:
    """As `step`, for one so short or so hot that a call would show."""
    return _register(function, forceinline=True)


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(function: Function, *, forceinline: bool) -> Function:
    # Lanes are passed in other registers on another processor, so its steps need other symbols.
    if PORTABLE_PROCESSOR[0] == numba.config.CPU_NAME:
        function.__qualname__ += "_portable"

    @cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        flags, context = Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.forceinline, flags.nrt = "numpy", forceinline, False
        library = _LinkOnlyLibrary(context.codegen(), function.__name__)
        typing_context = cpu_target.typing_context
        return compile_extra(typing_context, context, function, kinds, None, flags, {}, library)

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, kinds: Any, keywords: Any) -> Any:
            # Otherwise each literal argument, even a counter's first 0, would get its own copy.
            return compiled(tuple(map(numba.types.unliteral, kinds))).signature

    infer_global(function, numba.types.Function(Typing))

    @lower_builtin(function, numba.types.VarArg(numba.types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    return function
