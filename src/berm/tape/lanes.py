"""A Numba type for eight doubles at once, which LLVM maps to whatever vector registers the processor has."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes = Any  # in compiled code; a number in its place is repeated in each lane

_DOUBLES, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA, _BIAS = 52, 1023  # of an IEEE 754 double


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


_LANES = _LanesType()


def _widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    def repeated(value: Any, kind: Any) -> Any:
        first = builder.insert_element(
            _DOUBLES(None), context.cast(builder, value, kind, types.float64), ir.IntType(32)(0)
        )
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return [
        value if kind == _LANES else repeated(value, kind) for value, kind in zip(values, signature.args, strict=True)
    ]


def _define_operator(symbol: Callable[[Any, Any], Any], build: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda a, b: _LANES if _LANES in (a, b) else None

    @lower_builtin(symbol, _LanesType, _LanesType)
    @lower_builtin(symbol, _LanesType, types.Number)
    @lower_builtin(symbol, types.Number, _LanesType)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_widened(context, builder, signature, values))


# "contract" lets a product and a sum become one instruction.
_define_operator(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define_operator(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define_operator(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define_operator(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_operator(
    operator.lt, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), _DOUBLES(1.0), _DOUBLES(0.0))
)


def _unary(build: Callable[[Any, Any], Any]) -> Any:
    def define(_: Any, x: Any) -> Any:
        return _LANES(x), lambda context, builder, *given: build(builder, *_widened(context, builder, *given))

    return intrinsic(define)


def _of_llvm(name: str) -> Any:
    def build(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [x])

    return _unary(build)


def _power_of_two(builder: Any, n: Any) -> Any:
    """Added to 2**52, a whole number stands in the lowest bits."""
    low = builder.bitcast(builder.fadd(n, _DOUBLES(2.0**_MANTISSA + _BIAS)), _BITS)
    return builder.bitcast(builder.shl(low, _BITS(_MANTISSA)), _DOUBLES)


def _exponent_bits(builder: Any, x: Any) -> Any:
    least = _BITS(int(np.float64(math.sqrt(0.5)).view(np.int64)))
    return builder.ashr(builder.sub(builder.bitcast(x, _BITS), least), _BITS(_MANTISSA))


def _mantissa(builder: Any, x: Any) -> Any:
    scale = builder.shl(_exponent_bits(builder, x), _BITS(_MANTISSA))
    return builder.bitcast(builder.sub(builder.bitcast(x, _BITS), scale), _DOUBLES)


sqrt, absolute, rounded = _of_llvm("sqrt"), _of_llvm("fabs"), _of_llvm("rint")
spread = _unary(lambda builder, x: x)
lane_numbers = _unary(lambda builder, first: builder.fadd(first, _DOUBLES([float(i) for i in range(WIDTH)])))
two_to = _unary(_power_of_two)
# A normal positive x is mantissa(x) * 2**exponent(x), with the mantissa between 1/√2 and √2.
mantissa = _unary(_mantissa)
exponent = _unary(lambda builder, x: builder.sitofp(builder.trunc(_exponent_bits(builder, x), _INTEGERS), _DOUBLES))


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        test, *options = _widened(context, builder, signature, values)
        return builder.select(builder.fcmp_unordered("!=", test, _DOUBLES(0.0)), *options)

    return _LANES(condition, a, b), lower


@intrinsic
def added_up(_: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.extract_element(values[0], ir.IntType(32)(i)) for i in range(WIDTH)]
        while (half := len(parts) // 2) > 0:
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]

    return types.float64(_LANES), lower


@intrinsic
def load(_: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], _DOUBLES.as_pointer()), align=8)

    return _LANES(types.int64), lower


@intrinsic
def store(_: Any, address: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], builder.inttoptr(values[0], _DOUBLES.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.void(types.int64, _LANES), lower


def _pointer_to(element: Any) -> Any:
    kind = types.CPointer(element)

    def define(_: Any, address: Any) -> Any:
        return kind(types.int64), lambda context, builder, _, at: builder.inttoptr(at[0], context.get_value_type(kind))

    return intrinsic(define)


doubles_at, positions_at, words_at = map(_pointer_to, (types.float64, types.int32, types.int64))
