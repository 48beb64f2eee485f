"""The passes that move an allocation to an outer block or to the stack, by MLIR's rules.

MLIR applies them to an allocation that a callee frees, that is stored to memory, or that an unknown
op may still access. These do not.
"""

from typing import final

from analysis.interface.context import PassContext
from analysis.passes.deallocation_state import has_deallocations, has_unowned_allocation
from ir.analysis.buffer_retention import RetentionAnalysis
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.analysis.later_accesses import LaterAccesses
from ir.analysis.region_branch import is_defined_in, is_region_branch
from ir.analysis.trip_count import has_positive_trip_count
from ir.core.builder import create_builder_before
from ir.core.data_layout import get_element_size
from ir.core.dominance import DominatorTree
from ir.core.graphs import extend_closure, find_strongly_connected_components, is_cyclic
from ir.core.operation import Block, Operation, Value, walk_pre_order
from ir.core.traits import ALLOCATION_SCOPE, DIM_LIKE
from ir.core.types import INDEX
from ir.dialects import arith, memref


@final
class _Allocation:
    """An allocation that is neither freed nor stored. Depths count the enclosing regions.

    `alias_depth` is the least depth of a value that may alias it; a returned value has depth 0.
    """

    def __init__(self, op: Operation, depth: int, alias_depth: int) -> None:
        self.op = op
        self.depth = depth
        self.alias_depth = alias_depth

    def hoist_out_of_parent(self) -> bool:
        """Move the op before its parent op, unless that defines a size. Return whether it moved."""
        parent = self.op.parent_block.owner
        if any(is_defined_in(size, parent) for size in self.op.operands):
            return False
        self.op.move_before(parent)
        self.depth -= 1
        return True


def _clamp_sizes(op: Operation) -> None:
    """Make the sizes of the hoisted allocation `op` valid on the paths that used to skip it."""
    builder = create_builder_before(op)
    for use in op.get_group_operands(op.get_group_index("sizes")):
        size = use.value
        constant, producer = arith.get_constant_int(size), size.defining_op
        is_dim = producer is not None and producer.definition.has_any_trait(DIM_LIKE)
        if not is_dim and (constant is None or constant < 0):
            zero = arith.create_index_constant(builder, 0)
            use.set(builder.create_value(arith.MAXSI, [size, zero], INDEX))


def hoist_buffers_from_loops(context: PassContext) -> None:
    """`--buffer-loop-hoisting`: hoist each buffer that does not outlive its iteration."""
    module = context.program.module
    calls = CallGraph(module)
    flows = EscapeAnalysis(calls, set()).flows
    retention = RetentionAnalysis(module, calls, context.ownership.tensor_functions, flows)
    retained = retention.retaining_ops
    for allocation in _find_allocations(flows):
        may_be_skipped = False
        while allocation.alias_depth >= allocation.depth and allocation.op.result not in retained:
            parent = allocation.op.parent_block.owner
            loop = parent.definition.loop
            if loop is None or loop.is_parallel or not allocation.hoist_out_of_parent():
                break
            may_be_skipped = may_be_skipped or not has_positive_trip_count(parent)
        if may_be_skipped:
            _clamp_sizes(allocation.op)


def hoist_buffers_to_dominators(context: PassContext) -> None:
    """`--buffer-hoisting`: hoist each heap buffer to a block that dominates all its aliases."""
    cyclic_blocks = _find_cyclic_blocks(context.program.module)
    flows = EscapeAnalysis(CallGraph(context.program.module), set()).flows
    # Unless deallocation follows, only the paths that return a buffer have an owner for it.
    needs_deallocation = has_unowned_allocation(flows) and not has_deallocations(context)
    for function, flow in flows.items():
        if not needs_deallocation:
            flow.escaped += flow.returned
        tree = DominatorTree(function.regions[0])
        alias_dominators = _find_alias_dominators(tree, flow)
        for allocation in _find_function_allocations(function, flow):
            op, original_block = allocation.op, allocation.op.block
            if op.definition is not memref.ALLOC:
                continue
            while allocation.depth > max(allocation.alias_depth, 1):
                block = op.parent_block
                is_legal = is_region_branch(block.owner) and block not in cyclic_blocks
                if not is_legal or not allocation.hoist_out_of_parent():
                    break
            if op.result in alias_dominators and op.parent_block in tree.block_indices:
                _hoist_along_dominators(op, tree, alias_dominators[op.result], cyclic_blocks)
            if op.block is not original_block:
                _clamp_sizes(op)


def _find_common_dominator(tree: DominatorTree, first: int, second: int) -> int:
    while first != second:
        first, second = tree.immediate_dominators[max(first, second)], min(first, second)
    return first


def _find_alias_dominators(tree: DominatorTree, flow: BufferViewFlow) -> dict[Value, int]:
    """Map each buffer that reaches block arguments to the index of their common dominator."""
    dominators: dict[Value, int] = {}
    pending = [(value, n) for n, block in enumerate(tree.order) for value in block.arguments]
    while pending:
        value, index = pending.pop()
        index = _find_common_dominator(tree, index, dominators.get(value, index))
        if dominators.get(value) != index:
            dominators[value] = index
            pending += [(source, index) for source in flow.sources.get(value, [])]
    return dominators


def _hoist_along_dominators(
    op: Operation, tree: DominatorTree, alias_dominator: int, cyclic_blocks: set[Block]
) -> None:
    """Move `op` up `tree` until it dominates `alias_dominator`, or a size or a cycle stops it."""
    index = tree.block_indices[op.parent_block]
    target = _find_common_dominator(tree, index, alias_dominator)
    while index != target:
        block, index = tree.order[index], tree.immediate_dominators[index]
        has_local_size = any(size.parent_block is block for size in op.operands)
        if has_local_size or block in cyclic_blocks or tree.order[index] in cyclic_blocks:
            return
        op.move_before(tree.order[index].terminator)


def promote_small_buffers(context: PassContext, max_bytes: int, max_dynamic_rank: int) -> None:
    """`--promote-buffers-to-stack`: turn each small `memref.alloc` into a `memref.alloca`.

    A buffer is small if it has at most `max_bytes`, or if it has at most `max_dynamic_rank`
    dimensions and each dynamic size is a `memref.rank`.
    """
    module = context.program.module
    cyclic_blocks, calls = _find_cyclic_blocks(module), CallGraph(module)
    flows = EscapeAnalysis(calls, set()).flows
    retention = RetentionAnalysis(module, calls, context.ownership.tensor_functions, flows)
    retained = retention.retaining_ops
    later = LaterAccesses(module, calls, retention.handles.memory_users) if retained else None
    for allocation in _find_allocations(flows):
        op = allocation.op
        type = op.result.memref_type
        if type.is_static:
            size = get_element_size(type.element_type)
            is_small = size is not None and size * type.get_element_count() <= max_bytes
        else:
            is_small = type.rank <= max_dynamic_rank and all(
                value.get_defining_op(memref.RANK) is not None for value in op.operands
            )
        scope = _find_allocation_scope(allocation, cyclic_blocks) if is_small else None
        if scope is None:
            continue
        if later is None or op.result not in retained or not later.may_follow_op(scope):
            op.definition = memref.ALLOCA


def _find_allocation_scope(allocation: _Allocation, cyclic_blocks: set[Block]) -> Operation | None:
    """Return the enclosing scope, unless an alias outlives it or a loop lies in between.

    In a loop, each iteration would take more of the stack.
    """
    block, depth = allocation.op.parent_block, allocation.depth
    while block not in cyclic_blocks:
        definition = block.owner.definition
        if definition.function is not None or definition.has_any_trait(ALLOCATION_SCOPE):
            return block.owner if allocation.alias_depth >= depth else None
        if not is_region_branch(block.owner):
            break
        block, depth = block.owner.parent_block, depth - 1
    return None


def _find_cyclic_blocks(module: Operation) -> set[Block]:
    successors = {
        block: list(block.successors)
        for op in walk_pre_order(module)
        for region in op.regions
        if len(region.blocks) > 1
        for block in region.blocks
    }
    components = find_strongly_connected_components(successors)
    return {block for blocks in components if is_cyclic(blocks, successors) for block in blocks}


def _find_allocations(flows: dict[Operation, BufferViewFlow]) -> list[_Allocation]:
    return [
        allocation
        for function, flow in flows.items()
        for allocation in _find_function_allocations(function, flow)
    ]


def _find_function_allocations(function: Operation, flow: BufferViewFlow) -> list[_Allocation]:
    """Walk `function` breadth-first, so that the outermost alias of a buffer is the first seen."""
    escaped = flow.resolve_reverse(flow.escaped)
    visited: set[Value] = set()
    alias_depths = dict.fromkeys(extend_closure(visited, flow.returned, flow.sources), 0)
    allocations: list[_Allocation] = []
    blocks: list[Block] = function.regions[0].blocks
    depth = 1
    while blocks:
        ops = [op for block in blocks for op in block.ops]
        values = [argument for block in blocks for argument in block.arguments]
        values += [result for op in ops for result in op.results]
        ops = [op for op in ops if op.definition.function is None]
        blocks = [block for op in ops for region in op.regions for block in region.blocks]
        # An argument of a loop body outlives the iteration that yields it, as a result does.
        loop_bodies = [block for block in blocks if block.owner.definition.loop is not None]
        values += [argument for block in loop_bodies for argument in block.arguments]
        alias_depths |= dict.fromkeys(extend_closure(visited, values, flow.sources), depth)
        allocations += [
            _Allocation(op, depth, alias_depths[op.result])
            for op in ops
            if op.definition in (memref.ALLOC, memref.ALLOCA) and op.result not in escaped
        ]
        depth += 1
    return allocations
