"""Orders the independent ops of a block to lower its peak of live bytes.

Two list schedules are compared with the program's order, which stays unless one of them is better.
A buffer is live from the first op that uses it to the last.
"""

from heapq import heappop, heappush
from typing import final

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from analysis.optimize.memref.alias_classes import BufferAliasClass
from ir.analysis.side_effects import get_own_effects, is_allocation
from ir.core import interfaces
from ir.core.operation import Block, Operation
from ir.dialects import memref


def schedule_ops(memory: BufferAccessAnalysis, has_out_params: bool) -> bool:
    """Reorder the blocks of `memory.function`. Return whether `memory` became invalid.

    With `has_out_params`, returned buffers will belong to the caller, and do not count.
    """
    sizes: dict[Block, dict[BufferAliasClass, int]] = {}
    dynamic_blocks: set[Block] = set()
    for alloc in memory.get_live_ops(memref.ALLOC):
        type, alias_class = alloc.result.memref_type, memory.get_alias_class(alloc.result)
        if not type.is_static:
            dynamic_blocks.add(alloc.parent_block)
        elif not (has_out_params and alias_class.is_returned):
            block_sizes = sizes.setdefault(alloc.parent_block, {})
            block_sizes[alias_class] = block_sizes.get(alias_class, 0) + type.get_byte_size()
    # All orders are computed first, since moving an op invalidates the positions of `memory`.
    orders = [
        _find_better_order(_DependenceGraph(block, block_sizes, memory))
        for block, block_sizes in sizes.items()
        if len(block_sizes) > 1 and block not in dynamic_blocks and block.is_terminated()
    ]
    for order in orders:
        for op in order[:-1]:
            op.move_before(order[-1])
    return any(orders)


@final
class _Buffer:
    """An alias class. `size` is the number of bytes that the block allocates for it, or -1."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.users: list[_Node] = []  # Only if the block allocates it.
        self.remaining_user_count = 0  # While an order is built or measured.
        # While the graph is built.
        self.last_writer: _Node | None = None
        self.readers: list[_Node] = []  # Since the last writer.
        self.last_accessor: _Node | None = None
        self.is_written = False  # By `last_accessor`.


@final
class _Node:
    def __init__(self, op: Operation, index: int) -> None:
        self.op = op
        self.index = index
        self.predecessors: list[_Node] = []
        self.successors: list[_Node] = []
        self.buffers: list[_Buffer] = []  # Those that the block allocates.
        # An allocation, a view or a scalar op, which is placed before the first op that needs it.
        self.is_deferrable = False
        self.is_fence = False
        # While an order is built.
        self.is_placed = False
        self.is_expanded = False
        self.rank = 0
        self.pending_count = 0  # Of `predecessors`.


@final
class _DependenceGraph:
    """The ops of `block`, with their SSA and memory dependences. `sizes` has its buffers' bytes."""

    def __init__(
        self, block: Block, sizes: dict[BufferAliasClass, int], memory: BufferAccessAnalysis
    ) -> None:
        self.nodes = [_Node(op, index) for index, op in enumerate(block.ops)]
        self._buffers = {alias_class: _Buffer(size) for alias_class, size in sizes.items()}
        self._allocated_buffers = list(self._buffers.values())
        self._memory = memory
        self._nodes_by_op = {node.op: node for node in self.nodes}
        fence_index = -1
        for node in self.nodes:
            self._add_dependences(node)
            if fence_index >= 0:
                node.predecessors.append(self.nodes[fence_index])
            if node.is_fence or node.op is block.last:
                node.is_deferrable = False
                node.predecessors += self.nodes[fence_index + 1 : node.index]
                fence_index = node.index
            for predecessor in node.predecessors:
                predecessor.successors.append(node)
        last = self.nodes[-1]
        for alias_class in sizes:
            buffer = self._buffers[alias_class]
            if not alias_class.is_temporary_in(block) and buffer.last_accessor is not last:
                buffer.users.append(last)
                last.buffers.append(buffer)

    def reset_user_counts(self) -> None:
        for buffer in self._allocated_buffers:
            buffer.remaining_user_count = len(buffer.users)

    def _add_dependences(self, node: _Node) -> None:
        op = node.op
        node.is_deferrable = not op.regions and (
            op.definition is memref.ALLOC or not get_own_effects(op)
        )
        node.is_fence = self._memory.has_barrier(op.start_index, op.end_index)
        accessed: list[_Buffer] = []
        self._visit_op(op, node, accessed)
        for buffer in accessed:
            if buffer.size >= 0:
                node.buffers.append(buffer)
                buffer.users.append(node)
            if buffer.last_writer is not None:
                node.predecessors.append(buffer.last_writer)
            if buffer.is_written:
                node.predecessors += buffer.readers
                buffer.readers.clear()
                buffer.last_writer = node
            else:
                buffer.readers.append(node)

    def _visit_op(self, op: Operation, node: _Node, accessed: list[_Buffer]) -> None:
        """Record the operands of `op` and its nested ops in `node`, and its buffers in `accessed`.

        No op may cross a fence. That includes an op that allocates in its regions: the buffers that
        are live around a fence are the same in every order, so its own peak need not be known.
        """
        if op.definition.effects & interfaces.OBSERVABLE or (
            op is not node.op and is_allocation(op)
        ):
            node.is_fence = True
        for use in op.op_operands:
            producer = use.value.defining_op
            if producer is not None and producer.block is node.op.block:
                node.predecessors.append(self._nodes_by_op[producer])
            if use.value.type.is_buffer and not node.is_deferrable:
                alias_class = self._memory.get_alias_class(use.value)
                buffer = self._buffers.get(alias_class)
                if buffer is None:
                    buffer = self._buffers[alias_class] = _Buffer(-1)
                if buffer.last_accessor is not node:
                    buffer.last_accessor, buffer.is_written = node, False
                    accessed.append(buffer)
                buffer.is_written = buffer.is_written or alias_class.writes.has_access(use)
        for region in op.regions:
            for block in region.blocks:
                child = block.first
                while child is not None:
                    self._visit_op(child, node, accessed)
                    child = child.next


def _find_better_order(graph: _DependenceGraph) -> list[Operation]:
    """Return the ops of `graph` in an order with a lower peak, or an empty list."""
    best, best_peak = graph.nodes, _compute_peak(graph.nodes, graph)
    lower_bound = 0
    for node in graph.nodes:
        lower_bound = max(lower_bound, sum(buffer.size for buffer in node.buffers))
    for is_depth_first in (False, True):
        if best_peak > lower_bound:
            priorities = (
                _sort_depth_first(graph.nodes[-1:], graph) if is_depth_first else graph.nodes
            )
            order = _ListScheduler(graph, priorities).schedule_nodes()
            peak = _compute_peak(order, graph)
            if peak < best_peak:
                best, best_peak = order, peak
    if best is graph.nodes:
        return []
    return [node.op for node in _sort_depth_first([n for n in best if not n.is_deferrable], graph)]


def _compute_peak(order: list[_Node], graph: _DependenceGraph) -> int:
    graph.reset_user_counts()
    live_bytes = peak = 0
    for node in order:
        for buffer in node.buffers:
            if buffer.remaining_user_count == len(buffer.users):
                live_bytes += buffer.size
        peak = max(peak, live_bytes)
        for buffer in node.buffers:
            buffer.remaining_user_count -= 1
            if not buffer.remaining_user_count:
                live_bytes -= buffer.size
    return peak


def _sort_depth_first(roots: list[_Node], graph: _DependenceGraph) -> list[_Node]:
    """Return `roots` in order, each right after those of its predecessors that no earlier one has.

    The predecessors of a fence are all the ops since the previous one. Only those on which no
    other op depends start a search, so that each op comes as late as its users allow.
    """
    nodes = graph.nodes
    for node in nodes:
        node.is_placed = node.is_expanded = False
    order: list[_Node] = []
    stack = roots[::-1]
    while stack:
        node = stack[-1]
        if node.is_expanded:
            stack.pop()
            if not node.is_placed:
                node.is_placed = True
                order.append(node)
            continue
        node.is_expanded = True
        # Negated, so that the node with the lowest key ends on top of the stack.
        keys = [
            -_get_search_key(item, len(nodes)) for item in node.predecessors if not item.is_placed
        ]
        keys.sort()
        for key in keys:
            stack.append(nodes[-key % len(nodes)])
    return order


def _get_search_key(node: _Node, node_count: int) -> int:
    """Order by `is_deferrable`, then by having several successors, then by `index`."""
    return (2 * int(node.is_deferrable) + int(len(node.successors) > 1)) * node_count + node.index


@final
class _ListScheduler:
    """Takes the ready ops in the order of `priorities`, but first any that adds no live bytes."""

    def __init__(self, graph: _DependenceGraph, priorities: list[_Node]) -> None:
        self._graph = graph
        self._priorities = priorities
        # A heap of ranks, which may be repeated. `len(priorities)` is added if live bytes grow.
        self._ready: list[int] = []
        graph.reset_user_counts()
        for rank, node in enumerate(priorities):
            node.rank, node.pending_count, node.is_placed = rank, len(node.predecessors), False

    def schedule_nodes(self) -> list[_Node]:
        order: list[_Node] = []
        for node in self._graph.nodes:
            self._push_if_ready(node)
        while self._ready:
            key: int = heappop(self._ready)
            node = self._priorities[key % len(self._priorities)]
            if node.is_placed:
                continue
            node.is_placed = True
            order.append(node)
            for buffer in node.buffers:
                buffer.remaining_user_count -= 1
            for successor in node.successors:
                successor.pending_count -= 1
                self._push_if_ready(successor)
            for buffer in node.buffers:
                if buffer.remaining_user_count == 1:
                    for user in buffer.users:
                        if not user.is_placed:
                            self._push_if_ready(user)
        return order

    def _push_if_ready(self, node: _Node) -> None:
        if node.pending_count:
            return
        growth = 0
        for buffer in node.buffers:
            if buffer.remaining_user_count == len(buffer.users):
                growth += buffer.size
            if buffer.remaining_user_count == 1:
                growth -= buffer.size
        heappush(self._ready, node.rank + (len(self._priorities) if growth > 0 else 0))
