"""Arithmetic for kernels on the numbers of `numbers`: one or many lanes, plain or wide.

A kernel is written once, as if for one float. The type of the array that it works in decides
what `times` and `plus` compile to, so the same source serves a single question, a batch with rows
in vector lanes, and evidence too unlikely for a float. The vectors are explicit, because numba's
own vectoriser cannot keep a sum in registers across a loop.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from pgmio.engines.inference.numbers import SAFE

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(64)
_BIAS, _FRACTION_BITS = 1023, 52
_ZERO_EXPONENT = -(2**60)
_SUBNORMAL_SHIFT = 64


class Number(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int, wide: bool) -> None:
        self.lanes, self.wide = lanes, wide
        super().__init__(f"Number({lanes}, {wide})")

    @property
    def parts(self) -> list[Any]:
        return [ir.VectorType(kind, self.lanes) for kind in (_DOUBLE, _INT)[: 1 + self.wide]]


@register_model(Number)
class _NumberModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, number: Number) -> None:
        super().__init__(manager, number, ir.LiteralStructType(number.parts))


def _number_of(kind: Any) -> Number:
    """The number type of a number, or of an array of them."""
    if isinstance(kind, Number):
        return kind
    if not isinstance(kind.dtype, types.Record):
        return Number(1, False)
    return Number(kind.dtype.typeof("mantissa").shape[0], "exponent" in kind.dtype.fields)


class _Array(NamedTuple):
    data: Any
    item: Any


class _Code:
    """Emits instructions for one number type. A number is [mantissas] or [mantissas, exponents].

    A wide number is mantissa * 2 ** exponent, with the mantissa in [1, 2), or 0.
    """

    def __init__(self, builder: Any, number: Number) -> None:
        self.ir, self.number, self.wide = builder, number, number.wide
        self.floats, self.ints = (ir.VectorType(kind, number.lanes) for kind in (_DOUBLE, _INT))

    def constant(self, value: float) -> Any:
        kind = self.floats if isinstance(value, float) else self.ints
        return ir.Constant(kind, [value] * self.number.lanes)

    def spread(self, scalar: Any) -> Any:
        lanes, kind = self.number.lanes, ir.VectorType(scalar.type, self.number.lanes)
        one = self.ir.insert_element(ir.Constant(kind, ir.Undefined), scalar, _INT(0))
        return self.ir.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))

    def pointer(self, array: _Array, index: Any, kind: Any) -> Any:
        return self.ir.bitcast(self.ir.gep(array.data, [index]), kind.as_pointer())

    def places(self, array: _Array, index: Any) -> list[Any]:
        first = self.pointer(array, index, self.floats)
        parts = enumerate(self.number.parts)
        return [self.ir.bitcast(self.ir.gep(first, [_INT(i)]), p.as_pointer()) for i, p in parts]

    def read(self, array: _Array, index: Any) -> Any:
        """One item for each lane, from an ordinary array."""
        kind = ir.VectorType(array.item, self.number.lanes)
        return self.ir.load(self.pointer(array, index, kind), align=1)

    def larger_int(self, a: Any, b: Any) -> Any:
        return self.ir.select(self.ir.icmp_signed(">", a, b), a, b)

    def larger_float(self, a: Any, b: Any) -> Any:
        return self.ir.select(self.ir.fcmp_ordered(">", a, b), a, b)

    def fold(self, floats: Any, operation: Callable[[Any, Any], Any]) -> Any:
        """The lanes brought together in pairs, into one float."""
        terms = [self.ir.extract_element(floats, _INT(lane)) for lane in range(self.number.lanes)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = list(map(operation, terms[:half], terms[half:]))
        return terms[0]

    def scaled(self, mantissa: Any, exponent: Any) -> Any:
        """mantissa * 2 ** exponent, which is 0 below the range of floats."""
        biased = self.larger_int(self.ir.add(exponent, self.constant(_BIAS)), self.constant(0))
        power = self.ir.shl(biased, self.constant(_FRACTION_BITS))
        return self.ir.fmul(mantissa, self.ir.bitcast(power, self.floats))

    def normal(self, mantissa: Any, exponent: Any) -> list[Any]:
        bits = self.ir.lshr(self.ir.bitcast(mantissa, self.ints), self.constant(_FRACTION_BITS))
        excess = self.ir.sub(bits, self.constant(_BIAS))
        zero = self.ir.fcmp_ordered("==", mantissa, self.constant(0.0))
        exponent = self.ir.select(
            zero, self.constant(_ZERO_EXPONENT), self.ir.add(exponent, excess)
        )
        return [self.scaled(mantissa, self.ir.sub(self.constant(0), excess)), exponent]

    def lift(self, floats: Any) -> list[Any]:
        if not self.wide:
            return [floats]
        raised = self.ir.fmul(floats, self.constant(2.0**_SUBNORMAL_SHIFT))
        return self.normal(raised, self.constant(-_SUBNORMAL_SHIFT))

    def lower(self, x: list[Any]) -> Any:
        return self.scaled(*x) if self.wide else x[0]

    def combine(
        self, x: list[Any], y: list[Any], operation: Callable[[Any, Any], Any]
    ) -> list[Any]:
        """`operation` on two mantissas that have been brought to the same exponent."""
        if not self.wide:
            return [operation(x[0], y[0])]
        top = self.larger_int(x[1], y[1])
        a, b = (self.scaled(z[0], self.ir.sub(z[1], top)) for z in (x, y))
        return self.normal(operation(a, b), top)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(code, *arguments)`. The first argument tells the number type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            number = _number_of(kinds[0])
            kinds = tuple(types.int64 if isinstance(k, types.Integer) else k for k in kinds)

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                arguments = [
                    _unpack(context, builder, *kv) for kv in zip(kinds, values, strict=True)
                ]
                value = emit(_Code(builder, number), *arguments)
                if result is Number:
                    return cgutils.make_anonymous_struct(builder, value)
                return context.get_dummy_value() if value is None else value

            return (number if result is Number else result)(*kinds), generate

        vars(typer)["__signature__"] = inspect.signature(emit)
        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return decorate


def _unpack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, Number):
        return [builder.extract_value(value, i) for i in range(len(kind.parts))]
    if isinstance(kind, types.Array):
        data = context.make_array(kind)(context, builder, value).data
        return _Array(data, context.get_data_type(kind.dtype))
    return value


@_operation(types.int64)
def lanes(code: _Code, values: _Array) -> Any:
    return _INT(code.number.lanes)


@_operation(Number)
def load(code: _Code, values: _Array, index: Any) -> Any:
    return [code.ir.load(place, align=8) for place in code.places(values, index)]


@_operation(types.void)
def store(code: _Code, values: _Array, index: Any, x: Any) -> None:
    for part, place in zip(x, code.places(values, index), strict=True):
        code.ir.store(part, place, align=8)


@_operation(Number)
def lift(code: _Code, values: _Array, scalar: Any) -> Any:
    """A float in every lane, as the kind of number that `values` holds."""
    return code.lift(code.spread(scalar))


@_operation(Number)
def lift_lanes(code: _Code, values: _Array, floats: _Array, at: Any) -> Any:
    """`floats[at + lane]` in each lane."""
    return code.lift(code.read(floats, at))


@_operation(Number)
def gather(code: _Code, values: _Array, floats: _Array, at: Any, offsets: _Array) -> Any:
    """`floats[at + offsets[lane]]` in each lane."""
    result = code.constant(0.0)
    for lane in map(_INT, range(code.number.lanes)):
        index = code.ir.add(at, code.ir.load(code.ir.gep(offsets.data, [lane])))
        result = code.ir.insert_element(
            result, code.ir.load(code.ir.gep(floats.data, [index])), lane
        )
    return code.lift(result)


@_operation(Number)
def indicator(code: _Code, values: _Array, codes: _Array, at: Any, state: Any, weight: Any) -> Any:
    """`weight` in the lanes where `codes[at + lane]` is `state` or is unobserved, and else 0."""
    found, wanted = code.read(codes, at), code.spread(code.ir.trunc(state, codes.item))
    unobserved = code.ir.icmp_signed("<", found, found.type(None))
    allowed = code.ir.or_(code.ir.icmp_signed("==", found, wanted), unobserved)
    return code.lift(code.ir.select(allowed, code.spread(weight), code.constant(0.0)))


@_operation(Number)
def times(code: _Code, x: Any, y: Any) -> Any:
    product = code.ir.fmul(x[0], y[0], flags=["contract"])
    return code.normal(product, code.ir.add(x[1], y[1])) if code.wide else [product]


@_operation(Number)
def plus(code: _Code, x: Any, y: Any) -> Any:
    return code.combine(x, y, lambda a, b: code.ir.fadd(a, b, flags=["contract"]))


@_operation(Number)
def larger(code: _Code, x: Any, y: Any) -> Any:
    return code.combine(x, y, code.larger_float)


@_operation(Number)
def inverse(code: _Code, x: Any) -> Any:
    """1 / x; but 0 where x is 0, or is a plain float so small that this would overflow."""
    usable = code.ir.fcmp_ordered(">", x[0], code.constant(1e-300))
    result = code.ir.select(usable, code.ir.fdiv(code.constant(1.0), x[0]), code.constant(0.0))
    return code.normal(result, code.ir.sub(code.constant(0), x[1])) if code.wide else [result]


@_operation(types.float64)
def to_float(code: _Code, x: Any) -> Any:
    """The sum of the lanes, as a float."""
    return code.fold(code.lower(x), code.ir.fadd)


@_operation(types.void)
def write_lanes(code: _Code, x: Any, floats: _Array, at: Any) -> None:
    """Set `floats[at + lane]` to each lane of x."""
    code.ir.store(code.lower(x), code.pointer(floats, at, code.floats), align=8)


@_operation(types.float64)
def log_of(code: _Code, x: Any, lane: Any) -> Any:
    """The natural log of one lane; but minus infinity for a plain float too small to trust."""
    mantissa = code.ir.extract_element(x[0], lane)
    mantissa = code.ir.select(
        code.ir.fcmp_ordered(">", mantissa, _DOUBLE(SAFE)), mantissa, _DOUBLE(0.0)
    )
    result = code.ir.call(code.ir.module.declare_intrinsic("llvm.log", [_DOUBLE]), [mantissa])
    if not code.wide:
        return result
    exponent = code.ir.sitofp(code.ir.extract_element(x[1], lane), _DOUBLE)
    return code.ir.fadd(result, code.ir.fmul(exponent, _DOUBLE(math.log(2))))


@_operation(types.float64)
def largest_lane(code: _Code, x: Any) -> Any:
    """Of a plain number."""
    return code.fold(x[0], code.larger_float)


@_operation(Number)
def exp_of(code: _Code, x: Any) -> Any:
    """e ** x in each lane of a plain number, for x <= 0, to about 1e-13."""
    build, constant = code.ir, code.constant
    powers = build.fmul(code.larger_float(x[0], constant(-750.0)), constant(1 / math.log(2)))
    # Adding 1.5 * 2 ** 52 rounds to a whole number, which can then be read from the low bits.
    magic = constant(1.5 * 2.0**_FRACTION_BITS)
    rounded = build.fadd(powers, magic)
    whole = build.sub(build.bitcast(rounded, code.ints), build.bitcast(magic, code.ints))
    rest, series = build.fsub(powers, build.fsub(rounded, magic)), constant(0.0)
    for k in reversed(range(12)):
        term = constant(math.log(2) ** k / math.factorial(k))
        series = build.fadd(build.fmul(series, rest, flags=["contract"]), term, flags=["contract"])
    return [code.scaled(series, whole)]
