"""Vector arithmetic for the inner loops, written as Python and emitted as portable LLVM IR.

Code that takes an `Emitter` runs once, at compile time: its Python loops unroll, and its `Value`s are registers.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
HAS_TERNARY_LOGIC = "+avx512f" in _FEATURES or "+neon" in _FEATURES
LANES = 16 if "+avx512bw" in _FEATURES else 8  # 32-bit lanes in a vector; LLVM splits it for narrower registers
HAS_AVX_512 = LANES == 16 and "-avx512f" not in _FEATURES
TILE = 32 * LANES  # SNPs in a tile: one bit of a vector each
FIELD = TILE + 16  # floats from one value of a tile's SNPs to the next: the extra line spreads them over the L1 cache

INTEGER, FLOAT, WORD = ir.IntType(64), ir.FloatType(), ir.IntType(32)
BITS, FLOATS = ir.VectorType(WORD, LANES), ir.VectorType(FLOAT, LANES)
EIGHT_DOUBLES = ir.VectorType(ir.DoubleType(), 8)


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, as every array read through a `Pointer` must."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _arithmetic(on_integers: str, on_floats: str = "", *, swapped: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        operands = (self.ir, self.like(other).ir)[:: -1 if swapped else 1]
        if self.is_float:
            return self.wrap(getattr(self.builder, on_floats)(*operands, flags=("contract", "nsz")))
        return self.wrap(getattr(self.builder, on_integers)(*operands))

    return apply


def _comparison(symbol: str) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self.wrap(compare(symbol, self.ir, self.like(other).ir))

    return apply


class Value:
    """A scalar or a vector in a register."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.ir = builder, value
        self.is_float = getattr(value.type, "element", value.type) == FLOAT

    def wrap(self, value: ir.Value) -> Value:
        return Value(self.builder, value)

    def like(self, other: Value | float) -> Value:
        """A Python number as a constant of this type."""
        if isinstance(other, Value):
            return other
        kind = self.ir.type
        return self.wrap(kind([kind.element(other)] * kind.count) if isinstance(kind, ir.VectorType) else kind(other))

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("sdiv", "fdiv"), _arithmetic("sdiv", "fdiv", swapped=True)
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __gt__, __ge__ = _comparison("<"), _comparison(">"), _comparison(">=")
    equals = _comparison("==")

    def __invert__(self) -> Value:
        return self.wrap(self.builder.not_(self.ir))

    def full_add(self, x: Value, y: Value) -> tuple[Value, Value]:
        """The sum and the carry of three vectors of bits."""
        if not HAS_AVX_512:
            differ = x ^ y
            return self ^ differ, differ & self | ~differ & x
        # The instruction overwrites its first operand. Taking the carry from the sum spares a copy.
        parity = self.ternary(x, y, lambda a, b, c: a ^ b ^ c)
        return parity, x.ternary(y, parity, lambda a, b, odd: a & b | (a ^ b) & ~odd)

    def ternary(self, x: Value, y: Value, logic: Callable[[Any, Any, Any], Any]) -> Value:
        """Any logic of three vectors of bits. With AVX-512 it is one instruction, which LLVM may not find by itself."""
        if not HAS_AVX_512:
            return logic(self, x, y)
        kind = ir.FunctionType(BITS, [BITS, BITS, BITS, WORD])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.x86.avx512.pternlog.d.512")
        return self.wrap(self.builder.call(function, [self.ir, x.ir, y.ir, WORD(logic(0xF0, 0xCC, 0xAA) & 0xFF)]))

    def choose(self, if_true: Value, if_false: Value | float) -> Value:
        return self.wrap(self.builder.select(self.ir, if_true.ir, if_true.like(if_false).ir))

    def at_most(self, other: Value | float) -> Value:
        return (self < other).choose(self, other)

    def at_least(self, other: Value | float) -> Value:
        return (self > other).choose(self, other)

    def sqrt(self) -> Value:
        kind = ir.FunctionType(FLOATS, [FLOATS])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return self.wrap(self.builder.call(function, [self.ir]))

    def bits_in_each_byte(self) -> Value:
        """Count the set bits of each byte. That takes half the instructions that whole lanes do."""
        kind = ir.VectorType(ir.IntType(8), 4 * LANES)
        name = f"llvm.ctpop.v{4 * LANES}i8"
        function = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(kind, [kind]), name)
        return self.wrap(self.builder.call(function, [self.view(kind).ir])).view(BITS)

    def to_floats(self) -> Value:
        return self.wrap(self.builder.sitofp(self.ir, FLOATS))

    def view(self, kind: ir.Type) -> Value:
        return self.wrap(self.builder.bitcast(self.ir, kind))

    def mask(self) -> Value:
        """The lanes of a comparison, as the bits of an integer."""
        return self.wrap(self.builder.zext(self.view(ir.IntType(LANES)).ir, INTEGER))


class Pointer:
    """An address in an array. Offsets count its elements, and indexing moves a whole aligned vector."""

    def __init__(self, builder: ir.IRBuilder, address: ir.Value) -> None:
        self.builder, self.ir = builder, address
        self.vector = ir.VectorType(address.type.pointee, LANES)

    def __add__(self, offset: Value | int) -> Pointer:
        index = offset.ir if isinstance(offset, Value) else INTEGER(offset)
        return Pointer(self.builder, self.builder.gep(self.ir, [index], inbounds=True))

    def unless(self, condition: Value, other: Pointer) -> Pointer:
        return Pointer(self.builder, self.builder.select(condition.ir, other.ir, self.ir))

    def _vector_at(self, offset: Value | int) -> ir.Value:
        return self.builder.bitcast((self + offset).ir, self.vector.as_pointer())

    def __getitem__(self, offset: Value | int) -> Value:
        return Value(self.builder, self.builder.load(self._vector_at(offset), align=4 * LANES))

    def __setitem__(self, offset: Value | int, value: Value) -> None:
        self.builder.store(value.ir, self._vector_at(offset), align=4 * LANES)

    def integer(self, offset: Value | int) -> Value:
        loaded = self.builder.load((self + offset).ir)
        return Value(self.builder, loaded if loaded.type == INTEGER else self.builder.zext(loaded, INTEGER))

    def put(self, offset: Value | int, integer: Value) -> None:
        self.builder.store(integer.ir, (self + offset).ir)

    def prefetch(self) -> None:
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, WORD, WORD, WORD])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(function, [self.builder.bitcast(self.ir, byte), WORD(0), WORD(3), WORD(1)])

    def broadcast(self, offset: Value | int) -> Value:
        first = self.builder.insert_element(self.vector(ir.Undefined), self.builder.load((self + offset).ir), WORD(0))
        return Value(self.builder, self.builder.shuffle_vector(first, first, BITS(None)))


class Variable:
    """A value that changes in a loop or a branch."""

    def __init__(self, initial: Value) -> None:
        self._builder, self._slot = initial.builder, cgutils.alloca_once(initial.builder, initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.ir, self._slot)


class Emitter:
    """Control flow and constants."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder
        self.no_bits, self.zeros = Value(builder, BITS(None)), Value(builder, FLOATS(None))

    def integer(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else Value(self.builder, INTEGER(number))

    @contextlib.contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        bounds = (self.integer(number).ir for number in (start, stop, step))
        with cgutils.for_range_slice(self.builder, *bounds, intp=INTEGER) as (index, _):
            yield Value(self.builder, index)

    @contextlib.contextmanager
    def each_bit(self, mask: Value) -> Iterator[Value]:
        """A loop over the places of a mask's set bits."""
        left = Variable(mask)
        with self.loop(0, mask.wrap(self.builder.ctpop(mask.ir))):
            yield mask.wrap(self.builder.cttz(left.value.ir, cgutils.false_bit))
            left.value &= left.value - 1

    def when(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        return self.builder.if_then(condition.ir)

    def either(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        return self.builder.if_else(condition.ir)


def emitted(body: Callable[..., Value | None]) -> Callable[..., Any]:
    """Make `body(emit, ...)` callable from a kernel, without its first argument.

    Arrays arrive as `Pointer`s and integers as `Value`s; a parameter annotated `int` must be a compile-time constant.
    """
    signature = inspect.signature(body, eval_str=True)
    parameters = list(signature.parameters.values())
    returns = types.void if signature.return_annotation is None else types.int64

    def typer(_context: Any, *kinds: Any) -> Any:
        constant = [parameter.annotation is int for parameter in parameters[1:]]
        if any(wanted and not isinstance(kind, types.Literal) for wanted, kind in zip(constant, kinds, strict=True)):
            return None

        def generate(context: Any, builder: ir.IRBuilder, _signature: Any, values: Sequence[Any]) -> Any:
            arguments: list[Any] = []
            for wanted, kind, value in zip(constant, kinds, values, strict=True):
                if wanted:
                    arguments.append(kind.literal_value)
                elif isinstance(kind, types.Array):
                    arguments.append(Pointer(builder, context.make_array(kind)(context, builder, value).data))
                else:
                    arguments.append(Value(builder, context.cast(builder, value, kind, types.int64)))
            builder.function.attributes.add("noinline")
            builder.function.attributes.alignstack = 4 * LANES  # or spilled vectors straddle cache lines
            result = body(Emitter(builder), *arguments)
            return context.get_dummy_value() if result is None else result.ir

        return returns(*kinds), generate

    typer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    typer.__name__, typer.__doc__ = body.__name__, body.__doc__
    return intrinsic(prefer_literal=True)(typer)


def _bit_instruction(emit: Callable[[ir.IRBuilder, ir.Value], ir.Value]) -> Callable[..., int]:
    def typer(_context: Any, word: Any) -> Any:
        return types.int64(types.uint64), lambda _context, builder, _signature, values: emit(builder, values[0])

    return intrinsic(typer)


@intrinsic
def add_eight(_context: Any, table: Any, _row: Any, source: Any, _source_row: Any) -> Any:
    """Do table[row] += source[source_row] in one step, for contiguous arrays of float64 [row, 8]."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[Any]) -> Any:
        def row_of(array: int) -> ir.Value:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.gep(builder.bitcast(data, EIGHT_DOUBLES.as_pointer()), [values[array + 1]])

        total = builder.fadd(builder.load(row_of(0), align=8), builder.load(row_of(2), align=8))
        builder.store(total, row_of(0), align=8)
        return context.get_dummy_value()

    return types.void(table, types.int64, source, types.int64), generate


signed = _bit_instruction(lambda _builder, word: word)
popcount = _bit_instruction(lambda builder, word: builder.ctpop(word))
lowest_bit = _bit_instruction(lambda builder, word: builder.cttz(word, cgutils.false_bit))
bit_length = _bit_instruction(lambda builder, word: builder.sub(INTEGER(64), builder.ctlz(word, cgutils.false_bit)))
