"""Numba intrinsics that work on 64 voxels at a time. LLVM compiles them for any processor."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

_WORD = ir.IntType(64)

# An intrinsic's body receives the types of its arguments. It returns its signature, and a function that
# generates its machine code. Callers pass values instead, and leave out the first argument.
Arguments = tuple[ir.Value, ...]
Definition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Arguments], ir.Value]]
intrinsic = cast(Callable[[Callable[..., Definition]], Callable[..., Any]], extending.intrinsic)


def _block(
    context: BaseContext, builder: ir.IRBuilder, array_type: types.Array, array: ir.Value, start: ir.Value
) -> tuple[ir.VectorType, ir.Value]:
    """Return the LLVM type and address of 64 items of a flat array. The bounds are not checked."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), 64)
    return vector, builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@intrinsic
def copy_block(
    _typing: object,
    source: types.Array,
    source_start: types.Integer,
    target: types.Array,
    target_start: types.Integer,
) -> Definition:
    """Copy 64 consecutive voxels from one flat array to another, and return the largest of them.

    Both arrays are unsigned. A value that is too large for the target loses its high bits there.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        vector, read = _block(context, builder, source, *arguments[:2])
        target_vector, write = _block(context, builder, target, *arguments[2:])
        voxels = builder.load(read, align=1)
        convert = builder.trunc if target_vector.element.width < vector.element.width else builder.zext
        builder.store(convert(voxels, target_vector), write, align=1)
        largest = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector.element, [vector]),
            f"llvm.vector.reduce.umax.v64{vector.element}",
        )
        return builder.zext(builder.call(largest, [voxels]), _WORD)

    return types.uint64(source, types.intp, target, types.intp), generate


@intrinsic
def any_set(_typing: object, array: types.Array, start: types.Integer) -> Definition:
    """Return whether any of 64 consecutive voxels has a bit set."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        vector, address = _block(context, builder, array, *arguments)
        words = ir.VectorType(_WORD, vector.element.width)
        loaded = builder.load(builder.bitcast(address, words.as_pointer()), align=1)
        nonzero = builder.bitcast(builder.icmp_unsigned("!=", loaded, words(None)), ir.IntType(words.count))
        return builder.icmp_unsigned("!=", nonzero, nonzero.type(0))

    return types.boolean(array, types.intp), generate


@intrinsic
def equal_bits(_typing: object, array: types.Array, start: types.Integer, value: types.Integer) -> Definition:
    """Compare 64 voxels with a value, and return a word whose bit i is set if `array[start + i] == value`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        vector, address = _block(context, builder, array, *arguments[:2])
        first = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", builder.load(address, align=1), everywhere), _WORD)

    return types.uint64(array, types.intp, array.dtype), generate


@intrinsic
def bits_at(_typing: object, words: types.UniTuple, position: types.Integer) -> Definition:
    """Collect one bit of each of eight 64-bit words into a byte, the first word's highest."""

    def generate(
        _context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        vector, lane = ir.VectorType(_WORD, 8), ir.IntType(32)
        lanes = shifts = vector(ir.Undefined)
        shift = builder.sub(_WORD(63), arguments[1])
        for index in range(8):
            lanes = builder.insert_element(lanes, builder.extract_value(arguments[0], 7 - index), lane(index))
            shifts = builder.insert_element(shifts, shift, lane(index))
        signs = builder.icmp_signed("<", builder.shl(lanes, shifts), vector(None))
        return builder.bitcast(signs, ir.IntType(8))

    return types.uint8(words, types.uint64), generate


@intrinsic
def count_bits(_typing: object, word: types.Integer) -> Definition:
    """Count the set bits of a 64-bit word."""

    def generate(
        _context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(_typing: object, word: types.Integer) -> Definition:
    """Return the index of the lowest set bit of a 64-bit word, or 64 if it has none."""

    def generate(
        _context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


@intrinsic
def leading_zeros(_typing: object, word: types.Integer) -> Definition:
    """Count the zeros above the highest set bit of a 64-bit word."""

    def generate(
        _context: BaseContext, builder: ir.IRBuilder, _signature: Signature, arguments: Arguments
    ) -> ir.Value:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate
