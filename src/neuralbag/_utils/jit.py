"""How this package compiles with Numba: serial, without the GIL, and cached on disk but never stale.

- A `kernel` is called from Python.
- A `part` is called from compiled code, through a pointer. Kernels share it, and it is compiled only once
  `compiled` has been asked for it.
- An `inlined` function is compiled into each caller.
"""

import ctypes
import hashlib
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, compiler, event, registry
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from .code_cache import CodeCache, holds
from .pipeline import Pipeline

if vars(numba.config)["DISABLE_JIT"]:
    raise ImportError(
        "NUMBA_DISABLE_JIT is set, and neuralbag's networks are vector code that runs only when it is "
        "compiled. Unset that variable."
    )

# Not all of `fastmath`: it would let LLVM assume away the NaN that shows a diverged network.
FAST_MATH = ("contract", "nsz", "arcp")
# No kernel allocates, so none needs reference counts, whose atomic updates make threads contend.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}

_njit: Any = numba.njit  # its annotations lack the options above
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Unit:
    """A kernel or a part: what is compiled and cached as one.

    Numba notices edits only to the function's own file. The cache is therefore named after every
    source in its folder, and after `settings`: the constants that are compiled in. The CPU is in the
    name too, since machines that share a folder and compile at once would write the same data file.
    """

    def __init__(self, function: Any, settings: object, **options: bool) -> None:
        cpu = registry.cpu_target.target_context.codegen().magic_tuple()  # its name and its features
        build = settings, cpu, numba.__version__, sys.version_info[:2], vars(numba.config)["BOUNDSCHECK"]
        sources = _sources_digest(Path(function.__code__.co_filename).parent)
        function.__qualname__ += "_" + hashlib.sha256(repr((build, sources)).encode()).hexdigest()[:12]
        self.function, self.pointer = function, ctypes.c_void_p()
        self.dispatcher = _njit(pipeline_class=Pipeline, **_OPTIONS, **options)(function)
        if sources:  # or nothing could tell stale code from fresh
            with suppress(RuntimeError):  # no folder is writable: each process compiles for itself
                self.dispatcher._cache = CodeCache(function)

    @cached_property
    def argument_types(self) -> tuple[Any, ...]:
        return tuple(
            _numba_type(hint) for name, hint in self.function.__annotations__.items() if name != "return"
        )

    @property
    def folder(self) -> str | None:
        return self.dispatcher.stats.cache_path

    @property
    def awaits_caching(self) -> bool:
        """Whether another process could save this one the work."""
        return self.folder is not None and not holds(self.folder, self.function)

    def load(self) -> None:
        """From the cache, or else by compiling."""
        self.dispatcher.compile(self.argument_types)
        result = self.dispatcher.overloads[self.argument_types]
        self.pointer.value = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


UNITS: dict[object, Unit] = {}


def kernel(*settings: object) -> Callable[[_Function], _Function]:
    """Python's first call compiles it, unless `compiled` has."""

    def decorate(function: _Function) -> _Function:
        unit = Unit(function, settings)
        UNITS[unit.dispatcher] = unit
        return unit.dispatcher

    return decorate


def part(*settings: object) -> Callable[[_Function], _Function]:
    """Its annotations are its signature, and it returns nothing."""

    def decorate(function: _Function) -> _Function:
        UNITS[function] = unit = Unit(function, settings, no_cpython_wrapper=True)
        symbol = f"neuralbag_{function.__qualname__}"
        binding.add_symbol(symbol, ctypes.addressof(unit.pointer))

        def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            convention, kinds = context.call_conv, signature.args
            pointer = builder.module.globals.get(symbol) or ir.GlobalVariable(
                builder.module, convention.get_function_type(types.none, kinds).as_pointer(), symbol
            )
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, callee := builder.load(pointer))):
                convention.return_user_exc(builder, RuntimeError, (f"{function.__name__} is not compiled",))
            status, result = convention.call_function(builder, callee, types.none, kinds, args)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return result

        return _callable_when_compiled(function, lambda _: types.none(*unit.argument_types), call)

    return decorate


def inlined(function: _Function) -> _Function:
    """It takes any types, and its blocks stay in registers."""

    @cache
    def translated(kinds: tuple[Any, ...]) -> Any:
        target = registry.cpu_target
        flags: Any = compiler.Flags()
        target.options.parse_as_flags(flags, _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True})
        flags.no_compile = True
        contexts = target.typing_context, target.target_context
        return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, pipeline_class=Pipeline)

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = translated(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    return _callable_when_compiled(function, lambda kinds: translated(kinds).signature, call)


def _callable_when_compiled(function: _Function, signature_for: Callable[..., Any], call: Any) -> _Function:
    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return signature_for(tuple(map(_without_literals, args)))

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def _without_literals(kind: Any) -> Any:
    """Each constant would otherwise get a copy of the function."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.BaseTuple.from_types(list(map(_without_literals, kind.types)))
    return types.unliteral(kind)


def _numba_type(hint: Any) -> Any:
    """Of an annotation: a number, an array as in `arrays.py`, or a tuple of such."""
    if get_origin(hint) is Annotated:
        array, n_axes, *read_only = get_args(hint)
        [scalar] = get_args(get_args(array)[1])
        return types.Array(numba.from_dtype(scalar), n_axes, "C", readonly=bool(read_only))
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types(list(map(_numba_type, get_args(hint))))
    if issubclass(hint, tuple):
        return types.BaseTuple.from_types(list(map(_numba_type, hint.__annotations__.values())), hint)
    return _SCALARS[hint]


@cache
def _sources_digest(folder: Path) -> str | None:
    """None in a zip file or a frozen program, where the sources are no files."""
    sources = [Path(__file__), Path(__file__).with_name("pipeline.py"), *sorted(folder.glob("*.py"))]
    if not all(source.suffix == ".py" and source.is_file() for source in sources):
        return None
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


class _CompilingNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("neuralbag."):
            self.given = True
            print("neuralbag: compiling for this machine; later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


def clock() -> float:
    """Seconds that stand still while Numba compiles, so that compiling uses up no time limit."""
    return time.monotonic() - (_compiling.duration if _compiling.done else 0)


_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)
event.register("numba:compile", _CompilingNotice())
