"""Rewrites of ops that cannot express the ownership of their buffers."""

from ir.analysis.trip_count import get_loop_bounds
from ir.core.builder import (
    add_body,
    create_builder_after,
    create_builder_at_end,
    create_builder_before,
)
from ir.core.operation import Block, Operation, Value, get_types
from ir.core.slices import OpFoldResult, Slice
from ir.core.types import DYNAMIC, INDEX, get_memref_type
from ir.dialects import arith, memref, scf


def expand_reallocation(op: Operation) -> Operation:
    """Rewrite the `memref.realloc` `op` to an allocation and a copy, and return the copy."""
    source, *sizes = op.operands
    op.definition = memref.ALLOC
    op.set_operands(sizes, [len(sizes), 0])
    builder, type = create_builder_after(op), op.result.memref_type
    length: OpFoldResult = min(source.memref_type.shape[0], type.shape[0])
    if sizes or not source.memref_type.is_static:
        zero = arith.create_index_constant(builder, 0)
        lengths = [
            builder.create_value(memref.DIM, [buffer, zero], INDEX)
            for buffer in (source, op.result)
        ]
        length = builder.create_value(arith.MINUI, lengths, INDEX)
    shape = (length if isinstance(length, int) else DYNAMIC,)
    prefix, prefix_type = (
        Slice([0], [length], [1]),
        get_memref_type(shape, type.element_type, None, type.memory_space),
    )
    views = [
        prefix.create_op(builder, memref.REINTERPRET_CAST, [buffer], [prefix_type]).result
        for buffer in (source, op.result)
    ]
    return builder.create_op(memref.COPY, *views)


def serialize_loop(op: Operation) -> None:
    """Rewrite `op` to `scf.for` loops, which can carry ownership flags.

    `op` is an `scf.parallel`, or an `scf.forall` without results.
    """
    builder, types, reduce = create_builder_before(op), get_types(op.results), op.body.terminator
    accumulators = op.get_operands("inits") if op.results else []
    bounds = [
        [arith.create_index_constant(builder, bound) for bound in dimension]
        for dimension in get_loop_bounds(op) or []
    ]
    loops: list[Operation] = []
    for dim, induction_variable in enumerate(op.body.arguments):
        loop = builder.create(scf.FOR, bounds[dim] + accumulators, types)
        if loops:
            builder.create_op(scf.YIELD, *loop.results)
        loops.append(loop)
        body = add_body(loop, [INDEX, *types])
        induction_variable.replace_all_uses_with(body.arguments[0])
        builder, accumulators = create_builder_at_end(body), body.arguments[1:]
    _move_ops(op.body, builder.block)
    combined: list[Value] = []
    for index, region in enumerate(reduce.regions if op.results else []):
        block = region.blocks[0]
        block.arguments[0].replace_all_uses_with(accumulators[index])
        block.arguments[1].replace_all_uses_with(reduce.op_operands[index].value)
        _move_ops(block, builder.block)
        combined += block.terminator.operands
    builder.create_op(scf.YIELD, *combined)
    op.replace_with(loops[0].results)


def _move_ops(source: Block, target: Block) -> None:
    """Move the ops of `source`, except its terminator, to the end of `target`."""
    for op in source.ops[:-1]:
        op.unlink()
        target.insert(op)
