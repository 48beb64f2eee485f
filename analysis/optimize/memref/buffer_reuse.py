"""Replaces allocations with buffers that are no longer live.

Keeping a dead buffer for reuse saves an allocation but may raise peak memory. Each block gets the
cheapest of several assignments, by a cost that weights the peak more than the total.

Two live buffers never share an allocation; the option `arena` does that.
"""

from typing import Final

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from analysis.optimize.memref.buffer_assignment import (
    LiveInterval,
    assign_by_linear_scan,
    assign_greedy_by_size,
    merge_assigned_intervals,
)
from ir.analysis.live_ranges import compute_peak_bytes
from ir.analysis.must_execute import get_start_index
from ir.core import layouts
from ir.core.builder import create_builder_before
from ir.core.operation import Block, Operation
from ir.core.slices import Slice
from ir.core.types import DYNAMIC
from ir.dialects import memref

_PEAK_WEIGHT: Final = 3  # A peak that is 26% higher must halve the bytes allocated.
_ASSUMED_SIZE: Final = 64  # The size assumed for a dynamic dimension in the cost.


def reuse_buffers_in_nested_blocks(allocs: list[Operation], memory: BufferAccessAnalysis) -> None:
    """Reuse buffers inside regions.

    This precedes hoisting, which makes their live ranges overlap.
    """
    reuse_buffers([alloc for alloc in allocs if alloc.parent is not memory.function], memory)


def reuse_buffers(allocs: list[Operation], memory: BufferAccessAnalysis) -> None:
    by_block: dict[Block, list[Operation]] = {}
    for alloc in sorted(allocs, key=get_start_index):
        if not memory.get_alias_class(alloc.result).escapes:
            by_block.setdefault(alloc.parent_block, []).append(alloc)
    groups = [group for group in by_block.values() if len(group) > 1]
    class_ids: dict[object, int] = {}
    assignments = [
        _select_best_assignment([_compute_live_interval(item, class_ids, memory) for item in group])
        for group in groups
    ]
    for group, assignment in zip(groups, assignments, strict=True):
        for index, alloc in enumerate(group):
            if assignment[index] != index:
                _replace_allocation(alloc, group[assignment[index]], memory)


def _compute_live_interval(
    alloc: Operation, class_ids: dict[object, int], memory: BufferAccessAnalysis
) -> LiveInterval:
    """Return the interval of `alloc`. `class_ids` numbers the compatibility classes."""
    type, alias_class, block = (
        alloc.result.memref_type,
        memory.get_alias_class(alloc.result),
        alloc.parent_block,
    )
    # At least 1, so that sizes are ordered for any element type.
    size = max(type.element_type.get_byte_size(), 1)
    for extent in type.shape:
        size *= _ASSUMED_SIZE if extent == DYNAMIC else extent
    end = (
        memory.get_enclosing_op_end(alias_class.end, block)
        if alias_class.is_temporary_in(block)
        else block.end_index
    )
    attrs = frozenset(alloc.attrs.items())
    key: object
    # A memref with no elements has dynamic strides.
    if type.is_static and type.layout is None and size > 0:
        key = (type.element_type, type.memory_space, attrs)
    else:
        key = (type, attrs, *alloc.operands)
    compatibility_class = class_ids.setdefault(key, len(class_ids))
    # A returned buffer must be a whole allocation of its own size.
    return LiveInterval(
        alloc.start_index, end, size, compatibility_class, not alias_class.is_returned
    )


def _select_best_assignment(intervals: list[LiveInterval]) -> list[int]:
    peak = compute_peak_bytes(intervals)
    best = assign_by_linear_scan(intervals, peak)
    min_cost = _compute_assignment_cost(intervals, best)
    if min_cost == peak**_PEAK_WEIGHT * peak:
        return best
    for assignment in (
        assign_by_linear_scan(intervals, sum([interval.size for interval in intervals])),
        assign_greedy_by_size(intervals),
    ):
        if (
            assignment is not None
            and (cost := _compute_assignment_cost(intervals, assignment)) < min_cost
        ):
            best, min_cost = assignment, cost
    return best


def _compute_assignment_cost(intervals: list[LiveInterval], assignment: list[int]) -> int:
    remaining = merge_assigned_intervals(intervals, assignment)
    cost: int = compute_peak_bytes(remaining) ** _PEAK_WEIGHT * sum(
        [interval.size for interval in remaining]
    )
    return cost


def _replace_allocation(
    allocation: Operation, reused_allocation: Operation, memory: BufferAccessAnalysis
) -> None:
    buffer, type = reused_allocation.result, allocation.result.memref_type
    if buffer.type is not type and memory.get_alias_class(allocation.result).is_returned:
        return
    if reused_allocation.start_index > allocation.start_index:
        memory.move_before(reused_allocation, allocation)
    if buffer.type is not type:
        layout = Slice([0], list(type.shape), list(layouts.compute_contiguous_strides(type.shape)))
        view = layout.create_op(
            create_builder_before(allocation), memref.REINTERPRET_CAST, [buffer], [type]
        ).result
        view.name, view.source_offset = allocation.result.name, allocation.result.source_offset
        buffer = memory.add_view(view)
    memory.replace_allocation(allocation, buffer)
