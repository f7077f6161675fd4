"""Vectors of int16 for numba, which LLVM keeps in the SIMD registers of whatever CPU it compiles for.

numba's own vectoriser works along one loop and keeps its sums in memory. The split search needs a block's
thresholds and sums to stay in registers while the segments pass. Nothing here checks its indices.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from earmark.forest.candidates import WIDTH

VECTOR = ir.VectorType(ir.IntType(16), WIDTH)
intrinsic: Any = extending.intrinsic  # callers leave out its functions' first argument
Intrinsic = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    """WIDTH values of 16 bits."""


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, VECTOR)


VECTOR_TYPE = Vector("Vector")


def _address(context: Any, builder: Any, signature: Any, arguments: Any, of: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), context.get_value_type(of).as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, count: Any) -> Intrinsic:
    """A tuple of `count` vectors from array.flat[start:]."""
    vectors = types.UniTuple(VECTOR_TYPE, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vectors), align=2)

    return vectors(array, types.intp, count), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, vectors: Any) -> Intrinsic:
    """Write a tuple of vectors to array.flat[start:]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vectors), align=2)

    return types.void(array, types.intp, vectors), emit


def _lanewise(operation: Callable[..., Any]) -> Any:
    """`operation` on two tuples of one vector."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Intrinsic:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = operation(builder, *(builder.extract_value(one, 0) for one in arguments))
            return builder.insert_value(arguments[0], result, 0)

        return a(a, b), emit

    return apply


subtract = _lanewise(lambda builder, a, b: builder.sub(a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))


@intrinsic
def add_where_over(typing: Any, sums: Any, weight: Any, values: Any, thresholds: Any) -> Intrinsic:
    """sums[t] + weight * (values[0] > thresholds[t]) for each t."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, scalar, value, bars = arguments
        weights = builder.insert_element(VECTOR(None), scalar, ir.IntType(32)(0))
        weights = builder.shuffle_vector(weights, weights, ir.VectorType(ir.IntType(32), WIDTH)(None))
        for t in range(sums.count):
            before = builder.extract_value(result, t)
            over = builder.icmp_signed(">", builder.extract_value(value, 0), builder.extract_value(bars, t))
            result = builder.insert_value(
                result, builder.select(over, builder.add(before, weights), before), t
            )
        return result

    return sums(sums, types.int16, values, thresholds), emit
