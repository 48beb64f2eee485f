"""Computes the conflict ranges of a read: the positions at which a write can conflict with it.

The position of a write is the `start_index` of its op. Ranges are closed. They over-approximate:
`RawConflictChecker` tests each write in them.
"""

from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.interval_index import Interval
from analysis.one_shot.program_order import BlockContext
from ir.core.operation import Block, Operation
from ir.core.traits import EXCLUSIVE_REGIONS


def get_first_conflict_range(read: OperandInfo) -> Interval | None:
    """Return the head of a cached list of ranges with every write that can conflict with `read`."""
    if read.has_conflict_ranges:
        return read.first_conflict_range
    read.has_conflict_ranges = True
    if read.is_live_throughout_op:
        _add_range(read, read.op.start_index, read.op.end_index)
    if read.is_read:
        _add_definition_ranges(read)
    # `_add_range` prepends, and the order of the ranges selects the conflict that is reported.
    first: Interval | None = None
    remaining = read.first_conflict_range
    while remaining is not None:
        following = remaining.next
        remaining.next = first
        first, remaining = remaining, following
    read.first_conflict_range = first
    return first


def _add_definition_ranges(read: OperandInfo) -> None:
    definitions = read.tensor.definitions
    # If a loop does not redefine the value, any write in the loop can precede the next read.
    op, scope, loop = read.op, read.scope, read.scope.repetitive_region
    while loop is not None and has_definition_outside(definitions, loop):
        op, scope, loop = loop.owner, loop.parent or loop, loop.get_outer_repetitive_region()
    for definition in definitions:
        _add_live_range(op, scope, definition, definitions, read)
        _add_unordered_ranges(definition, read)


def has_definition_outside(definitions: tuple[TensorInfo, ...], scope: BlockContext) -> bool:
    """Return whether any of `definitions` is outside the region of `scope`."""
    for definition in definitions:
        if not scope.contains_position(definition.position):
            return True
    return False


def _add_range(read: OperandInfo, start: int, end: int) -> None:
    interval = Interval(start, end, read.id)
    interval.next, read.first_conflict_range = read.first_conflict_range, interval


def _add_ranges(read: OperandInfo, bounds: list[int]) -> None:
    """Add the ranges that `bounds` lists as `[start, end, start, end, ...]`."""
    for index in range(0, len(bounds), 2):
        _add_range(read, bounds[index], bounds[index + 1])


def _add_live_range(
    op: Operation,
    scope: BlockContext,
    definition: TensorInfo,
    definitions: tuple[TensorInfo, ...],
    read: OperandInfo,
) -> None:
    """Add the positions after `definition` that may execute before the reading `op`.

    This walks outward from `scope`, the context of `op`, to the region of `definition`.
    """
    end = op.end_index
    while True:
        block, cycle_info, owner, parent = scope.block, scope.cycle_info, scope.owner, scope.parent
        if (
            cycle_info is not None
            and (reaching := _find_blocks_between(definition, scope)) is not None
        ):
            for reaching_block in [definition.scope.block, *reaching]:
                _add_range(read, reaching_block.start_index, reaching_block.end_index)
            _add_range(read, block.start_index, end)
            return
        if cycle_info is not None:
            for other_definition in definitions:
                cycle = cycle_info.find_enclosing_cycle(
                    block, cycle_info.find_block_at(other_definition.position)
                )
                if cycle is not None:
                    _add_ranges(read, cycle.get_position_ranges())
            is_argument_here = definition.value.defining_op is None and scope.contains_position(
                definition.position
            )
            last = (
                cycle_info.get_subtree_end(definition.scope.block)
                if is_argument_here
                else cycle_info.end
            )
            if cycle_info.get_subtree_end(block) < last:
                _add_range(read, cycle_info.get_subtree_end(block), last)
        if parent is None or scope.contains_position(definition.position):
            break
        if owner.definition.has_any_trait(EXCLUSIVE_REGIONS):
            _add_range(read, scope.start, end)
            end = owner.start_index
        elif scope.end + 1 < owner.end_index:
            _add_range(read, scope.end, owner.end_index)
        scope = parent
    if definition.position <= end and scope.contains_position(definition.position):
        _add_range(read, definition.position, end)
    else:  # Only in unreachable code, graph regions and ops outside any function.
        _add_range(read, scope.start, scope.end)


def _find_blocks_between(definition: TensorInfo, scope: BlockContext) -> set[Block] | None:
    """Return the blocks on a path from the block argument `definition` to `scope.block`.

    Only writes in those blocks can clobber a block argument. Return None if `definition` is not an
    argument of another block of this region, or if the search exceeds its limit.
    """
    cycle_info, defining_scope = scope.cycle_info, definition.scope
    if (
        cycle_info is None
        or defining_scope.cycle_info is not cycle_info
        or defining_scope is scope
        or definition.value.defining_op is not None
    ):
        return None
    return cycle_info.reachability.find_reaching_blocks(scope.block, defining_scope.block)


def _add_unordered_ranges(definition: TensorInfo, read: OperandInfo) -> None:
    """Add the positions that dominance orders neither before nor after the result `definition`."""
    op = definition.value.defining_op
    if op is None:
        return
    incoming = definition.incoming_edges
    only_own_write = len(incoming) == 1 and len(incoming[0].source_operand.edges) == 1
    if len(op.results) > 1 or not only_own_write or op.definition.init_group_index < 0:
        _add_range(read, op.start_index, op.start_index)
    _add_ranges(read, _get_outer_ranges(definition.scope))


def _get_outer_ranges(scope: BlockContext) -> list[int]:
    """Return the bounds of the ranges outside `scope.block` that are unordered with its ops."""
    ranges = scope.outer_ranges
    if ranges is not None:
        return ranges
    ranges = scope.outer_ranges = []
    cycle_info, owner = scope.cycle_info, scope.owner
    if cycle_info is not None:
        cycle_info.add_non_dominating_ranges(scope.block, ranges)
        if cycle_info.get_subtree_end(scope.block) < cycle_info.end:
            ranges += [cycle_info.get_subtree_end(scope.block), cycle_info.end]
    if scope.parent is None:
        return ranges
    if len(owner.regions) > 1 and not owner.definition.has_any_trait(EXCLUSIVE_REGIONS):
        ranges += [owner.start_index, scope.start, scope.end, owner.end_index]
    elif any(use.value.type.is_tensor for use in owner.op_operands):
        ranges += [owner.start_index, owner.start_index]
    ranges += _get_outer_ranges(scope.parent)
    return ranges
