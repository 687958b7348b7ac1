"""Numba's compiler, with each piece of machine code optimised and generated once.

By itself, Numba optimises a function twice, generates its code, and repeats all that in each caller.
"""

from typing import Any

from numba.core import codegen, compiler

# For closures, `with`, exceptions and array expressions, which no kernel has.
_UNUSED_PASSES = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "InlineInlinables"),
    *("RewriteDynamicRaises", "FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
    *("InlineOverloads", "NopythonRewrites", "NoPythonSupportedFeatureValidation"),
}


class _Executable(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":  # a helper, which can go once it is inlined
                function.linkage = "internal"
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _Linked(_Executable):
    """Only ever copied into its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(compiler.Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _Linked if state.flags.no_compile else _Executable
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [manager] = super().define_pipelines()
        manager.passes = [entry for entry in manager.passes if entry[0].__name__ not in _UNUSED_PASSES]
        return [manager]
