"""The option `generalize_pad`: decomposes `tensor.pad` into a fill and an `insert_slice`."""

from analysis.bufferize.pad_body import can_run_on_interior
from analysis.interface.context import PassContext
from ir.analysis.memory_spaces import selects_memory_space
from ir.analysis.side_effects import would_be_trivially_dead
from ir.core import traits
from ir.core.builder import create_builder_before
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.slices import Slice, get_mixed_operands
from ir.core.types import DYNAMIC
from ir.dialects import linalg, tensor
from ir.transforms.size_arithmetic import create_sum, get_mixed_size


def generalize_pad(context: PassContext) -> None:
    ops = walk_pre_order(context.program.module)
    if any(selects_memory_space(op) for op in ops):
        return  # A pad allocates in the memory space of its source, and `tensor.empty` does not.
    for op in ops:
        if op.definition is tensor.PAD and op.block is not None and _has_non_negative_padding(op):
            if can_run_on_interior(op):
                _decompose_pad(op)


def _has_non_negative_padding(op: Operation) -> bool:
    """Return whether no padding of `op` is negative and its source is not statically empty.

    The slice for an empty source may start out of bounds, which the verifier rejects.
    """
    amounts = op.get_int_array("static_low") + op.get_int_array("static_high")
    grows = all(amount >= 0 or amount == DYNAMIC for amount in amounts)
    return grows and 0 not in op.get_operand("source").shaped_type.shape


def _decompose_pad(op: Operation) -> None:
    builder, source, type = (
        create_builder_before(op),
        op.get_operand("source"),
        op.result.shaped_type,
    )
    low, high = (
        get_mixed_operands(op, "low", "static_low"),
        get_mixed_operands(op, "high", "static_high"),
    )
    sizes = [get_mixed_size(builder, source, dim) for dim in range(type.rank)]
    padded = [
        create_sum(builder, [sizes[dim], low[dim], high[dim]])
        for dim in range(type.rank)
        if type.shape[dim] == DYNAMIC
    ]
    padding = _get_constant_padding_value(op)
    if padding is None:
        filled = builder.create(tensor.GENERATE, padded, [type])
        filled.set_regions(op.regions)
        op.regions = ()
    else:
        empty = builder.create_value(tensor.EMPTY, padded, type)
        filled = builder.create(linalg.FILL, [padding, empty], [type], group_sizes=[1, 1])
    interior = Slice(low, sizes, [1] * type.rank)
    insertion = interior.create_op(builder, tensor.INSERT_SLICE, [source, filled.result], [])
    insertion.op_operands[0].source_offset = op.op_operands[0].source_offset
    insertion.set_results(op.results)
    op.results = []
    op.erase()


def _get_constant_padding_value(op: Operation) -> Value | None:
    """Return the padding value if it is the same for all elements, hoisting it before `op`."""
    value = op.body.terminator.op_operands[0].value
    if not all(would_be_trivially_dead(inner) for inner in op.body.ops[:-1]):
        return None
    if value.parent_block is not op.body:
        return value
    if value.defining_op is not None and value.defining_op.definition.has_any_trait(
        traits.CONSTANT_LIKE
    ):
        value.defining_op.move_before(op)
        return value
    return None
