"""Numba would optimise each inner function, and make machine code for it, at every level of calls.

Only a kernel is ever run, so this pipeline leaves both to the kernel. It is a third quicker.
"""

from typing import Any

from numba.core import codegen, compiler


class _WithoutEnvironments:
    """Stands for the code generator, which would store an object in the machine code."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def set_env(self, *_: Any) -> None:
        pass


class _OnlyForLinking(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class InnerPipeline(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        generator = _WithoutEnvironments(self.state.targetctx.codegen())
        self.state.library = _OnlyForLinking(generator, self.state.func_id.func_qualname)
        return super().define_pipelines()
