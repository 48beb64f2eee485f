"""Hoisting of the ops that compute a view or a size, above an earlier op or out of a loop."""

from typing import Final, final

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from ir.analysis.backward_slice import get_backward_slice
from ir.analysis.must_execute import get_start_index, is_always_entered
from ir.analysis.region_branch import is_defined_in
from ir.analysis.speculation import is_pure, is_speculatable, may_trap
from ir.core.builder import create_builder_before
from ir.core.operation import Block, Operation, Value
from ir.core.types import INDEX
from ir.dialects import arith, memref, scf

_MAX_HOISTED_OPS: Final = 32


def find_ops_to_hoist(
    values: list[Value], anchor: Operation, memory: BufferAccessAnalysis
) -> list[Operation] | None:
    """Return the ops that must move before `anchor` for `values` to dominate it, in program order.

    Return None if one of them cannot move.
    """

    if not memory.has_free_positions_before(anchor, _MAX_HOISTED_OPS):
        return None
    if all(_is_available_at(value, anchor) for value in values):
        return []
    ops = get_backward_slice(
        values,
        lambda value: _is_available_at(value, anchor),
        lambda op: _can_move_before(op, anchor, memory),
        _MAX_HOISTED_OPS,
    )
    return None if ops is None else _sort_by_position(ops)


def _is_available_at(value: Value, anchor: Operation) -> bool:
    op = value.defining_op
    return op is None or op.block is not anchor.block or op.start_index < anchor.start_index


def _can_move_before(op: Operation, anchor: Operation, memory: BufferAccessAnalysis) -> bool:
    """Return whether `op` may run before `anchor`, an earlier op of the same block."""
    if op is anchor or op.regions or not (op.definition is memref.ALLOC or is_pure(op)):
        return False
    return not memory.has_barrier(anchor.start_index, op.start_index) or not may_trap(op)


def find_ops_to_hoist_out_of(sizes: list[Value], parent: Operation) -> list[Operation] | None:
    """Return the ops that must move out of `parent` for `sizes` to dominate it, in program order.

    Return None if one of them is not speculatable.
    """
    ops = get_backward_slice(
        sizes,
        lambda value: not is_defined_in(value, parent),
        _is_speculatable_size_op,
        _MAX_HOISTED_OPS,
    )
    return None if ops is None else _sort_by_position(ops)


def _is_speculatable_size_op(op: Operation) -> bool:
    has_buffer_result = any(result.type.is_buffer for result in op.results)
    return not op.regions and not has_buffer_result and is_speculatable(op)


def _sort_by_position(ops: list[Operation]) -> list[Operation]:
    """Sort `ops`, given users first, into program order. Ops at equal positions are reversed."""
    ops.reverse()
    return sorted(ops, key=get_start_index)


@final
class AllocationSizeHoister:
    """Makes the sizes of the allocations in a loop available before the loop."""

    def __init__(self, memory: BufferAccessAnalysis) -> None:
        self._memory = memory
        self._guarded: dict[tuple[Value, Block, Operation], Value] = {}

    def hoist_sizes(self, alloc: Operation, loop: Operation) -> list[Value]:
        """Make the operands of `alloc` available before `loop`, and return them."""
        moved = find_ops_to_hoist_out_of(alloc.operands, loop)
        assert moved is not None
        for op in moved:
            self._memory.move_before(op, loop)
        sizes = [self._guard_size(size, alloc, loop) for size in alloc.get_operands("sizes")]
        return sizes + alloc.operands[len(sizes) :]

    def _guard_size(self, size: Value, alloc: Operation, loop: Operation) -> Value:
        """Return a size that equals `size` if `alloc` executes, and is non-negative otherwise."""
        if size.get_defining_op(memref.DIM) is not None:
            return size
        block = alloc.parent_block
        while True:
            if not is_always_entered(block):
                key = (size, block, loop)
                if key not in self._guarded:
                    self._guarded[key] = self._select_zero_if_skipped(size, block.owner, loop)
                size = self._guarded[key]
            if block.owner is loop:
                return size
            block = block.owner.parent_block

    def _select_zero_if_skipped(self, size: Value, skipped: Operation, loop: Operation) -> Value:
        """Create before `loop` a value that is 0 if `skipped` has no iteration, and `size`
        otherwise.

        If the bounds of `skipped` are not available there, clamp `size` at 0 instead.
        """
        builder = create_builder_before(loop)
        zero = self._assign_position(arith.create_index_constant(builder, 0))
        bounds = skipped.operands[:2] if skipped.definition is scf.FOR else []
        if not bounds or any(is_defined_in(bound, loop) for bound in bounds):
            return self._assign_position(builder.create_value(arith.MAXSI, [size, zero], INDEX))
        predicate = "ult" if "unsignedCmp" in skipped.attrs else "slt"
        has_iterations = self._assign_position(
            arith.create_cmpi(builder, predicate, bounds[0], bounds[1])
        )
        return self._assign_position(
            builder.create_value(arith.SELECT, [has_iterations, size, zero], INDEX)
        )

    def _assign_position(self, value: Value) -> Value:
        self._memory.assign_position(value.owner)
        return value
