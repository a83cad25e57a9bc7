"""Operations on 64 voxels at a time, which Numba lacks. LLVM lowers them for any processor.

Numba's cache does not notice a change in what a kernel imports: after one, delete this package's __pycache__.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types

_WORD = ir.IntType(64)
# Callers pass values, and leave out the first argument; the bodies here receive their types.
intrinsic = cast(Callable[[Any], Callable[..., Any]], extending.intrinsic)


def _block(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> tuple[Any, Any]:
    """The type and address of 64 items of a flat array. Bounds are the caller's to keep."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), 64)
    return vector, builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@intrinsic
def copy_block(_typing: Any, source: Any, source_start: Any, target: Any, target_start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _, read = _block(context, builder, source, *arguments[:2])
        _, write = _block(context, builder, target, *arguments[2:])
        builder.store(builder.load(read, align=1), write, align=1)
        return context.get_dummy_value()

    return types.void(source, types.intp, target, types.intp), generate


@intrinsic
def equal_bits(_typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit i is set where `array[start + i] == value`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, address = _block(context, builder, array, *arguments[:2])
        first = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", builder.load(address, align=1), everywhere), _WORD)

    return types.uint64(array, types.intp, array.dtype), generate


@intrinsic
def transpose_bits(_typing: Any, words: Any, target: Any) -> Any:
    """Byte i of `target` becomes bit i of each of eight words, the first word's bit highest."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, address = _block(context, builder, target, arguments[1], _WORD(0))
        packed = vector(None)
        for index in range(8):
            bits = builder.bitcast(
                builder.extract_value(arguments[0], index), ir.VectorType(ir.IntType(1), 64)
            )
            packed = builder.or_(packed, builder.select(bits, vector([128 >> index] * 64), vector(None)))
        builder.store(packed, address, align=1)
        return context.get_dummy_value()

    return types.void(words, target), generate


@intrinsic
def count_bits(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The index of the lowest set bit."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate
