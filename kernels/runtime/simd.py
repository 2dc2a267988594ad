"""A vector type for Numba kernels, since plain loops vectorise poorly or to 256 bits only.

A vector has any constant number of lanes; LLVM spreads it over as many registers as it needs. `+ - * / & | << >>` work
between equal vector types. Loads and stores take a flat index into a C-ordered array and check no bound.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
AVX512 = "+avx512bw" in _FEATURES
LANES = 16 if AVX512 else 8
"""32-bit lanes in one register."""

_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Vector) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _mix(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return _mix(builder, value, value, lanes)


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _I32(0))
    return _shuffle(builder, single, [0] * lanes)


def _call(builder: Any, name: str, vector: Vector, arguments: Any) -> Any:
    suffix = f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
    signature = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", fnty=signature), arguments)


def _typed(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _count(lanes: Any) -> int:
    """`lanes` is a constant, or a vector that has as many."""
    return lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value


@_typed
def lanes_of(typing: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@_typed
def zero_registers(typing: Any, array: Any, count: Any) -> Any:
    """Zeros of the array's type that fill `count` registers."""
    vector = Vector(array.dtype, _count(count) * LANES * 32 // array.dtype.bitwidth)
    return vector(array, count), lambda context, *_: context.get_value_type(vector)(None)


def _loading(array: Any, dtype: Any, lanes: Any) -> Any:
    vector = Vector(dtype, _count(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.intp, lanes), emit


@_typed
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` elements from flat position `index`."""
    return _loading(array, array.dtype, lanes)


@_typed
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Writes the vector at flat position `index`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@_typed
def at(typing: Any, array: Any, index: Any) -> Any:
    """The element at flat position `index`, without Numba's test for a negative one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]]))

    return array.dtype(array, types.intp), emit


@_typed
def put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes one element at flat position `index`, likewise."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]]))

    return types.void(array, types.intp, array.dtype), emit


@_typed
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A scalar in every lane. Give constants a type: `splat(np.float32(0), LANES)`."""
    vector = Vector(types.unliteral(value), _count(lanes))
    return vector(vector.dtype, lanes), lambda context, builder, _, values: _broadcast(builder, values[0], vector.lanes)


@_typed
def splat_at(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The element at flat position `index` in every lane."""
    vector = Vector(array.dtype, _count(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return _broadcast(builder, builder.load(builder.gep(data, [values[1]])), vector.lanes)

    return vector(array, types.intp, lanes), emit


@_typed
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as `dtype`, such as `np.float32`. Floats become integers by truncation."""
    result = Vector(dtype.instance_type, vector.lanes)
    widens = result.dtype.bitwidth > vector.dtype.bitwidth
    if vector.is_float:
        cast = ("fpext" if widens else "fptrunc") if result.is_float else "fptosi"
    elif result.is_float:
        cast = "sitofp" if vector.dtype.signed else "uitofp"
    else:
        cast = ("sext" if vector.dtype.signed else "zext") if widens else "trunc"
    return result(vector, dtype), lambda context, builder, _, values: getattr(builder, cast)(
        values[0], context.get_value_type(result)
    )


@_typed
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of `dtype`, which is as wide."""
    result = Vector(dtype.instance_type, vector.lanes)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@_typed
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return a(a, a, a), lambda context, builder, _, values: _call(builder, "fmuladd", a, values)


@_typed
def copysign(typing: Any, size: Any, sign: Any) -> Any:
    return size(size, size), lambda context, builder, _, values: _call(builder, "copysign", size, values)


@_typed
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` where the floats have a < b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(a, a, then, then), emit


def _unary(name: str) -> Any:
    def typer(typing: Any, a: Any) -> Any:
        return a(a), lambda context, builder, _, values: _call(builder, name, a, values)

    return _typed(typer)


def _extreme(comparison: str) -> Any:
    def typer(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            integers = builder.icmp_signed if getattr(a.dtype, "signed", True) else builder.icmp_unsigned
            return builder.select((builder.fcmp_ordered if a.is_float else integers)(comparison, *values), *values)

        return a(a, a), emit

    return _typed(typer)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(typing: Any, a: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, half = values[0], a.lanes // 2
            while half:
                low, high = (_shuffle(builder, value, list(range(first, first + half))) for first in (0, half))
                value, half = combine(builder, low, high), half // 2
            return builder.extract_element(value, _I32(0))

        return a.dtype(a), emit

    return _typed(typer)


sqrt, absolute, rint = _unary("sqrt"), _unary("fabs"), _unary("rint")
minimum, maximum = _extreme("<"), _extreme(">")
"""Lane by lane; the second argument where either is NaN."""
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
"""Over a power of two of float lanes, in a fixed order."""


def _dot_pairs(builder: Any, values: Any) -> Any:
    lanes = 2 * values[0].type.count
    narrow, wide = (ir.VectorType(ir.IntType(bits), lanes) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(value, narrow), wide) for value in values))
    return builder.add(*(_shuffle(builder, products, list(range(first, lanes, 2))) for first in (0, 1)))


@_typed
def dot_pairs(typing: Any, a: Any, b: Any) -> Any:
    """Reads each int32 lane as two int16 and gives a0 * b0 + a1 * b1: twice the products of a float multiply."""
    return a(a, a), lambda context, builder, _, values: _dot_pairs(builder, values)


@_typed
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`fma` for floats, and c + `dot_pairs(a, b)` for int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if a.is_float:
            return _call(builder, "fmuladd", a, values)
        return builder.add(values[2], _dot_pairs(builder, values[:2]))

    return a(a, a, a), emit


def _add_quads(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """For one register. LLVM finds neither instruction from plain arithmetic, since they may saturate or not."""

    def call(name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return builder.call(builder.module.declare_intrinsic(f"llvm.x86.{name}", fnty=signature), arguments)

    if "+avx512vnni" in _FEATURES if AVX512 else "+avxvnni" in _FEATURES:
        return call(f"avx512.vpdpbusd.{32 * LANES}", sums.type, sums, unsigned, signed)
    if "+avx2" in _FEATURES:
        octets = [builder.bitcast(value, ir.VectorType(ir.IntType(8), 4 * LANES)) for value in (unsigned, signed)]
        names = ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512") if AVX512 else ("avx2.pmadd.ub.sw", "avx2.pmadd.wd")
        pairs = call(names[0], ir.VectorType(ir.IntType(16), 2 * LANES), *octets)
        return builder.add(sums, call(names[1], sums.type, pairs, ir.Constant(pairs.type, [1] * 2 * LANES)))

    def halves(value: Any, bits: int) -> tuple[Any, Any]:
        """The signed low and high half of each lane of `bits` bits."""
        kind = ir.VectorType(ir.IntType(bits), 32 * LANES // bits)
        value, half = builder.bitcast(value, kind), ir.Constant(kind, [bits // 2] * kind.count)
        return builder.ashr(builder.shl(value, half), half), builder.ashr(value, half)

    pairs = builder.add(*map(builder.mul, halves(unsigned, 16), halves(signed, 16)))
    return builder.add(sums, builder.add(*halves(pairs, 32)))


@_typed
def add_dot_quads(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """Reads each int32 lane of `a` as four bytes from 0 to 127 and of `b` as four int8, and adds their products.

    The lanes must fill a power of two of registers.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        registers = (list(range(first, first + LANES)) for first in range(0, sums.lanes, LANES))
        parts = [_add_quads(builder, *(_shuffle(builder, value, lanes) for value in values)) for lanes in registers]
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            parts = [_mix(builder, low, high, both) for low, high in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return sums(sums, sums, sums), emit


@_typed
def splat_quad(typing: Any, octets: Any, index: Any, lanes: Any) -> Any:
    """The four bytes at flat position `index`, as an int32 in every lane."""
    vector = Vector(types.int32, _count(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(octets)(context, builder, values[0]).data, [values[1]])
        return _broadcast(builder, builder.load(builder.bitcast(first, _I32.as_pointer()), align=1), vector.lanes)

    return vector(octets, types.intp, lanes), emit


@_typed
def load_pairs(typing: Any, octets: Any, index: Any, lanes: Any) -> Any:
    """`lanes` pairs of bytes from flat position `index`, each as a uint16."""
    return _loading(octets, types.uint16, lanes)


@_typed
def unequal_lanes(typing: Any, a: Any, b: Any) -> Any:
    """A uint64 whose bit i is set where lane i of the integer vectors differs."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(builder.icmp_unsigned("!=", *values), ir.IntType(a.lanes)), ir.IntType(64))

    return types.uint64(a, a), emit


@_typed
def count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, _, values: builder.ctpop(values[0])


@_typed
def trailing_zeros(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, _, values: builder.cttz(values[0], ir.IntType(1)(0))


@_typed
def load_columns(typing: Any, array: Any, index: Any, stride: Any) -> Any:
    """Four vectors of 8 lanes: the columns of the 8 x 4 elements whose rows start at `index`, `stride` apart."""
    short, column = Vector(array.dtype, 4), Vector(array.dtype, 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = [builder.add(values[1], builder.mul(values[2], values[2].type(row))) for row in range(8)]
        rows = [builder.load(_address(context, builder, array, values[0], start, short), align=1) for start in starts]
        vectors = [_mix(builder, rows[row], rows[row + 4], list(range(8))) for row in range(4)]
        for _ in range(2):  # Interleaving twice transposes each half.
            lanes = [[lane + first for lane in (0, 8, 1, 9, 4, 12, 5, 13)] for first in (0, 2)]
            vectors = [_mix(builder, vectors[row], vectors[row + 2], some) for row in range(2) for some in lanes]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(column, 4)(array, types.intp, types.intp), emit


@_typed
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `total` of each of four vectors, with the same bits, as one vector of four lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def halved(first: Any, second: Any, size: int) -> Any:
            """Each run of `size` lanes becomes the sum of its halves."""
            lanes = range(first.type.count * (1 if second is None else 2))
            low, high = ([lane for lane in lanes if (lane % size < size // 2) == is_low] for is_low in (True, False))
            other = first if second is None else second
            return builder.fadd(_mix(builder, first, other, low), _mix(builder, first, other, high))

        left, right = halved(values[0], values[1], a.lanes), halved(values[2], values[3], a.lanes)
        sums, size = halved(left, right, a.lanes // 2), a.lanes // 4
        while size > 1:
            sums, size = halved(sums, None, size), size // 2
        return sums

    return Vector(a.dtype, 4)(a, a, a, a), emit


def _define_operator(functions: tuple[Any, Any], on_floats: str, on_integers: str) -> None:
    """Straight to the instruction: an `overload` would compile a function for each type of vector."""

    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) and a == b else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, on_floats if signature.return_type.is_float else on_integers)(*values)

    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, Vector, Vector)(emit)


_define_operator((operator.add, operator.iadd), "fadd", "add")
_define_operator((operator.sub, operator.isub), "fsub", "sub")
_define_operator((operator.mul, operator.imul), "fmul", "mul")
_define_operator((operator.truediv, operator.itruediv), "fdiv", "sdiv")
_define_operator((operator.and_, operator.iand), "and_", "and_")
_define_operator((operator.or_, operator.ior), "or_", "or_")
_define_operator((operator.lshift, operator.ilshift), "shl", "shl")
_define_operator((operator.rshift, operator.irshift), "lshr", "lshr")
