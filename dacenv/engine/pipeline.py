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
    exported: tuple[str, ...] = ()  # Of a function that is kept apart.

    def _optimize_final_module(self) -> None:
        # A private callee loses the arguments that it does not read, and an array is seven of them.
        for library in self._linking_libraries:
            for name in getattr(library, "exported", ()):
                self._final_module.get_function(name).linkage = "internal"

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _KeptApart(_OnlyForLinking):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and function.linkage in ("", "external"):
                function.attributes.add("noinline")
                self.exported += (function.name,)
        super().add_ir_module(module)


class InnerPipeline(compiler.Compiler):
    LIBRARY = _OnlyForLinking

    def define_pipelines(self) -> list[Any]:
        generator = _WithoutEnvironments(self.state.targetctx.codegen())
        self.state.library = self.LIBRARY(generator, self.state.func_id.func_qualname)
        return super().define_pipelines()


class ApartPipeline(InnerPipeline):
    LIBRARY = _KeptApart
