# mypy: allow-untyped-defs, allow-untyped-decorators
"""Operations on 64 voxels at a time, which Numba lacks. LLVM lowers them for any processor."""

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _block(context, builder, array_type, array, start):
    """The type and address of 64 items of a flat array. Bounds are the caller's to keep."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), 64)
    return vector, builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@intrinsic
def copy_block(_typing, source, source_start, target, target_start):
    def generate(context, builder, _signature, arguments):
        _, read = _block(context, builder, source, *arguments[:2])
        _, write = _block(context, builder, target, *arguments[2:])
        builder.store(builder.load(read, align=1), write, align=1)
        return context.get_dummy_value()

    return types.void(source, types.intp, target, types.intp), generate


@intrinsic
def equal_bits(_typing, array, start, value):
    """Bit i is set where `array[start + i] == value`."""

    def generate(context, builder, _signature, arguments):
        vector, address = _block(context, builder, array, *arguments[:2])
        first = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", builder.load(address, align=1), everywhere), _WORD)

    return types.uint64(array, types.intp, array.dtype), generate


@intrinsic
def count_bits(_typing, word):
    def generate(_context, builder, _signature, arguments):
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(_typing, word):
    """The index of the lowest set bit."""

    def generate(_context, builder, _signature, arguments):
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate
