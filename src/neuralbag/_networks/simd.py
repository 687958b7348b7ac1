"""Explicit float32 vectors for Numba. LLVM lowers them to AVX-512, AVX2 or NEON.

A `Block` is a few vectors held in registers. Arithmetic on it is elementwise, and a number stands
for a block full of it. Loads and stores check their bounds only under NUMBA_BOUNDSCHECK=1.
"""

import operator
import os
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

from .._utils.jit import FAST_MATH

intrinsic: Any = extending.intrinsic  # its own annotation does not hide the typing context from callers

_ASKED = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _ASKED is None else _ASKED
_TARGET_LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4

# Any of the three runs on any CPU, since LLVM splits a vector that is too wide: the tests use that.
LANES = int(os.environ.get("NEURALBAG_LANES") or _TARGET_LANES)
if LANES not in (4, 8, 16):
    raise ValueError(f"NEURALBAG_LANES is {LANES}; it must be 4, 8 or 16.")
TILE = 2 * LANES  # rows that go through a layer together
MANY_REGISTERS = LANES != 8  # AVX-512 and NEON have 32 vector registers, AVX2 has 16
HAS_BFLOAT16 = LANES == 16 and "+avx512bf16" in _FEATURES

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_Typed = tuple[Any, Callable[..., Any]] | None  # what an intrinsic returns: a signature and its code


class _BFloat(ir.HalfType):
    def __str__(self) -> str:
        return "bfloat"


class Block(types.Type):
    def __init__(self, count: int, width: int) -> None:
        self.count, self.width = count, width
        super().__init__(name=f"Block{count}x{width}")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, ir.ArrayType(ir.VectorType(_FLOAT, block.width), block.count))


def _shuffle(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _splat(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(_FLOAT, 1), None), number, _INT(0))
    return _shuffle(builder, first, first, [0] * width)


def _is_buffer(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (
        types.float32,
        1,
        "C",
    )


def _pointers(context: Any, builder: Any, array: Any, args: Any, count: int, width: int) -> list[Any]:
    """Pointers to `count` vectors; `args` starts with the array, the first offset and the step."""
    buffer, at, step = context.make_array(array)(context, builder, args[0]), args[1], args[2]
    offsets = [builder.add(at, builder.mul(step, at.type(i))) for i in range(count)]
    if context.enable_boundscheck:
        for offset in offsets:
            past = builder.icmp_signed(">", builder.add(offset, at.type(width)), buffer.nitems)
            with builder.if_then(builder.or_(past, cgutils.is_neg_int(builder, offset))):
                context.call_conv.return_user_exc(builder, IndexError, ("vector is out of bounds",))
    pointer = ir.VectorType(_FLOAT, width).as_pointer()
    return [builder.bitcast(builder.gep(buffer.data, [offset]), pointer) for offset in offsets]


def _reader(numbers: bool) -> Any:
    @intrinsic(prefer_literal=True)
    def read(typing: Any, array: Any, at: Any, step: Any, count: Any, width: Any) -> _Typed:
        if not _is_buffer(array):
            return None
        block = Block(count.literal_value, width.literal_value)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointers = _pointers(context, builder, array, args, block.count, 1 if numbers else block.width)
            vectors = [builder.load(p, align=4, typ=p.type.pointee) for p in pointers]
            if numbers:
                vectors = [_shuffle(builder, v, v, [0] * block.width) for v in vectors]
            return cgutils.pack_array(builder, vectors)

        return block(array, types.intp, types.intp, count, width), emit

    return read


load = _reader(numbers=False)  # (array, at, step, count, width): `count` vectors, `step` apart
broadcast = _reader(numbers=True)  # the same, but each vector is one number repeated


@intrinsic
def store(typing: Any, array: Any, at: Any, step: Any, block: Block) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _pointers(context, builder, array, args, block.count, block.width)
        for vector, pointer in zip(cgutils.unpack_tuple(builder, args[3]), pointers, strict=True):
            builder.store(vector, pointer, align=4)

    if not (_is_buffer(array) and array.mutable):
        return None
    return types.none(array, types.intp, types.intp, block), emit


@intrinsic
def store_lanes(typing: Any, array: Any, at: Any, step: Any, block: Block) -> _Typed:
    """The lanes of a block's first vector, `step` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = builder.extract_value(args[3], 0)
        for lane, pointer in enumerate(_pointers(context, builder, array, args, block.width, 1)):
            builder.store(_shuffle(builder, vector, vector, [lane]), pointer, align=4)

    if not (_is_buffer(array) and array.mutable):
        return None
    return types.none(array, types.intp, types.intp, block), emit


@intrinsic
def vector(typing: Any, numbers: Any) -> _Typed:
    """A block of one vector, from a tuple of float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.Constant(ir.VectorType(_FLOAT, numbers.count), None)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, args[0])):
            lanes = builder.insert_element(lanes, number, _INT(lane))
        return cgutils.pack_array(builder, [lanes])

    return Block(1, numbers.count)(numbers), emit


@intrinsic(prefer_literal=True)
def zeros(typing: Any, count: Any, width: Any) -> _Typed:
    block = Block(count.literal_value, width.literal_value)
    return block(count, width), lambda context, *_: ir.Constant(context.get_value_type(block), None)


def _outer_adder(emit_vector: Callable[..., Any]) -> Any:
    @intrinsic
    def add(typing: Any, total: Block, a: Block, b: Block) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            sums, left, right = (cgutils.unpack_tuple(builder, arg) for arg in args)
            # The longer operand goes by once, so only the shorter one must stay in registers.
            places = product(range(len(left)), range(len(right)))
            for i, j in sorted(places, key=operator.itemgetter(len(right) > len(left))):
                at = i * len(right) + j
                sums[at] = emit_vector(builder, sums[at], left[i], right[j])
            return cgutils.pack_array(builder, sums)

        return total(total, a, b), emit

    return add


@_outer_adder
def add_outer(builder: Any, total: Any, x: Any, y: Any) -> Any:
    """(total, a, b): add each vector of `a` times each vector of `b`, with `b` varying fastest."""
    return builder.fadd(total, builder.fmul(x, y, flags=FAST_MATH), flags=FAST_MATH)


@_outer_adder
def add_outer_of_pairs(builder: Any, total: Any, x: Any, y: Any) -> Any:
    """The same for lanes made by `pair`: both products are added, in the time of one."""
    if not HAS_BFLOAT16:
        return total  # never run on such a CPU, but its callers must compile
    floats, halves = ir.VectorType(_FLOAT, LANES), ir.VectorType(_BFloat(), 2 * LANES)
    kind = ir.FunctionType(floats, [floats, halves, halves])
    dot, sums = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512"), []
    for start in range(0, total.type.count, LANES):
        own, *factors = (_shuffle(builder, v, v, range(start, start + LANES)) for v in (total, x, y))
        sums.append(builder.call(dot, [own, *(builder.bitcast(factor, halves) for factor in factors)]))
    return _shuffle(builder, sums[0], sums[-1], range(total.type.count))


def _lane_sums(builder: Any, vectors: list[Any]) -> Any:
    """One vector of the sums of 1, 2 or 4 vectors' lanes: far cheaper than a reduction for each."""
    run = 1  # how many different sums lie side by side in each vector
    while len(vectors) > 1:
        width = vectors[0].type.count
        low = [side + i + k for i in range(0, width, 2 * run) for side in (0, width) for k in range(run)]
        vectors = [
            builder.fadd(_shuffle(builder, a, b, low), _shuffle(builder, a, b, [i + run for i in low]))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
        run *= 2
    total = vectors[0]
    while (width := total.type.count) > run:
        halves = range(width // 2), range(width // 2, width)
        total = builder.fadd(*(_shuffle(builder, total, total, half) for half in halves))
    return total


@intrinsic(prefer_literal=True)
def add_lane_sums(typing: Any, array: Any, at: Any, step: Any, count: Any, block: Block) -> _Typed:
    """Add each vector's sum to the array, in `count` runs of neighbours that start `step` apart."""
    run = block.count // count.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = cgutils.unpack_tuple(builder, args[4])
        for i, pointer in enumerate(_pointers(context, builder, array, args, count.literal_value, run)):
            sums = _lane_sums(builder, vectors[i * run : (i + 1) * run])
            before = builder.load(pointer, align=4, typ=sums.type)
            builder.store(builder.fadd(before, sums), pointer, align=4)

    if not (_is_buffer(array) and array.mutable):
        return None
    return types.none(array, types.intp, types.intp, count, block), emit


def _elementwise(function: Any, arity: int, emit_vector: Callable[..., Any]) -> Any:
    """Teach Numba `function` on blocks of one shape, of which one may be a number."""

    def block_type(*args: Any) -> Block | None:
        blocks = {arg for arg in args if not isinstance(arg, types.Number)}
        return block if len(blocks) == 1 and isinstance(block := blocks.pop(), Block) else None

    typers: dict[int, Any] = {1: lambda a: block_type(a), 2: lambda a, b: block_type(a, b)}
    type_callable(function)(lambda context: typers[arity])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = signature.return_type
        operands = [
            cgutils.unpack_tuple(builder, arg)
            if kind == block
            else [_splat(builder, context.cast(builder, arg, kind, types.float32), block.width)] * block.count
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return cgutils.pack_array(
            builder, [emit_vector(builder, *row) for row in zip(*operands, strict=True)]
        )

    for kinds in [(Block,)] if arity == 1 else [(Block, Block), (Block, types.Number), (types.Number, Block)]:
        lower_builtin(function, *kinds)(emit)
    return function


def _function(emit_vector: Callable[..., Any]) -> Any:
    """Make a function of blocks from one that emits the code for a vector of each."""

    def compiled_only(*blocks: Any) -> Any:
        raise TypeError(f"{emit_vector.__name__} exists only in compiled code.")

    return _elementwise(compiled_only, emit_vector.__code__.co_argcount - 1, emit_vector)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FAST_MATH)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _elementwise(getattr(operator, _name), 2, _arithmetic(_instruction))
_elementwise(operator.iadd, 2, _arithmetic("fadd"))


@_function
def at_least(builder: Any, x: Any, bound: Any) -> Any:
    """The maximum; a NaN in `x` stays."""
    return builder.select(builder.fcmp_ordered(">", bound, x), bound, x)


@_function
def at_most(builder: Any, x: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", bound, x), bound, x)


@_function
def is_above(builder: Any, a: Any, b: Any) -> Any:
    """1 where a > b, else 0."""
    return builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)


@_function
def is_equal(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("==", a, b), a.type)


@_function
def square_root(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{x.type.count}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(x.type, [x.type]), name), [x]
    )


def _add_rounder(builder: Any, x: Any) -> tuple[Any, Any]:
    # Floats near 1.5 * 2**23 are whole numbers, so the sum is x rounded, readable in its low bits.
    rounder = _splat(builder, _FLOAT(1.5 * 2**23 + 127), x.type.count)
    return builder.fadd(x, rounder), rounder


@_function
def nearest_integer(builder: Any, x: Any) -> Any:
    """Exact below 2**22."""
    return builder.fsub(*_add_rounder(builder, x))


@_function
def power_of_two(builder: Any, x: Any) -> Any:
    """2 ** nearest_integer(x), for x between -126 and 127."""
    integers = ir.VectorType(_INT, x.type.count)
    exponent = builder.bitcast(_add_rounder(builder, x)[0], integers)  # the 127 there is the exponent's bias
    return builder.bitcast(builder.shl(exponent, ir.Constant(integers, [23] * x.type.count)), x.type)


@_function
def pair(builder: Any, a: Any, b: Any) -> Any:
    """Both rounded to bfloat16, which is a float's upper half, and held in one lane."""
    integers = ir.VectorType(_INT, a.type.count)
    half, shift, upper = (ir.Constant(integers, [n] * a.type.count) for n in (1 << 15, 16, -(1 << 16)))
    low, high = (builder.add(builder.bitcast(vector, integers), half) for vector in (a, b))
    return builder.bitcast(builder.or_(builder.lshr(low, shift), builder.and_(high, upper)), a.type)


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> _Typed:
    """Start loading an element's cache line. It reads nothing, so `at` may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        element = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address = builder.bitcast(element, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read; into every cache; data

    return types.none(array, types.intp), emit


FLUSH_DENORMALS = 0x9FC0  # x86's default float mode, with "flush to zero" and "denormals are zero"


@intrinsic
def swap_float_mode(typing: Any, mode: Any) -> _Typed:
    """Set this thread's float mode and return the old one. Only x86 is slowed by denormals."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not binding.get_process_triple().startswith("x86"):
            return args[0]
        old, new = cgutils.alloca_once(builder, _INT), cgutils.alloca_once_value(builder, args[0])
        for name, slot in (("llvm.x86.sse.stmxcsr", old), ("llvm.x86.sse.ldmxcsr", new)):
            kind = ir.FunctionType(ir.VoidType(), [slot.type])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [slot])
        return builder.load(old)

    return types.uint32(types.uint32), emit
