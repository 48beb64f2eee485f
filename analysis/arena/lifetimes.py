"""Computes the live range of each buffer of a function, as positions in a linear order of its ops.

A buffer is live from the first to the last use of any value that may alias it. A use in a loop
that does not contain the value's definition keeps it live for that whole loop.
"""

from typing import final

from ir.analysis.buffer_view_flow import BufferViewFlow
from ir.analysis.region_branch import executes_at_most_once
from ir.core.graphs import extend_closure, find_strongly_connected_components, is_cyclic
from ir.core.operation import Block, Operation, Region, Value


@final
class _LoopScope:
    """The positions of a function body, or of code in it that may repeat: an op or a CFG cycle."""

    def __init__(self, parent: _LoopScope | None, start: int) -> None:
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.start = start
        self.end = start


@final
class LifetimeAnalysis:
    """The live ranges in `function`, whose aliases `flow` describes. `ops` is indexed by position.

    An op with regions has one position before its nested ops and one after them.
    """

    def __init__(self, function: Operation, flow: BufferViewFlow) -> None:
        self.ops: list[Operation] = []
        self.cyclic_blocks: set[Block] = set()  # The blocks on a CFG cycle.
        self.targets: dict[Value, list[Value]] = flow.invert_sources()  # The direct aliases.
        self._flow = flow
        self._starts: dict[Operation, int] = {}
        self._ends: dict[Operation, int] = {}  # Only of ops with regions.
        self._scopes: dict[Block, _LoopScope] = {}
        self._number_region(function.regions[0], _LoopScope(None, 0))
        self._first_uses: dict[Value, int] = {}
        self._last_uses: dict[Value, int] = {}

    def _number_region(self, region: Region, scope: _LoopScope) -> None:
        if len(region.blocks) == 1 and not region.blocks[0].successors:
            self._number_block(region.blocks[0], scope)
            return
        successors = {block: list(block.successors) for block in region.blocks}
        for component in find_strongly_connected_components(successors):
            inner = scope
            if is_cyclic(component, successors):
                inner = _LoopScope(scope, len(self.ops))
                self.cyclic_blocks.update(component)
            for block in component:
                self._number_block(block, inner)
            if inner is not scope:
                inner.end = len(self.ops) - 1

    def _number_block(self, block: Block, scope: _LoopScope) -> None:
        self._scopes[block] = scope
        for op in block.ops:
            start = self._starts[op] = len(self.ops)
            self.ops.append(op)
            if op.regions:
                inner = scope if executes_at_most_once(op) else _LoopScope(scope, start)
                for region in op.regions:
                    self._number_region(region, inner)
                self._ends[op] = len(self.ops)
                if inner is not scope:
                    inner.end = len(self.ops)
                self.ops.append(op)

    def get_op_range(self, op: Operation) -> tuple[int, int]:
        start = self._starts[op]
        return start, self._ends.get(op, start)

    def compute_live_ranges(self, buffers: list[Value]) -> list[tuple[int, int]]:
        """Return the inclusive live range of each of `buffers`, which are results of ops."""
        for value in extend_closure(set(), buffers, self.targets):
            self._record_uses(value)
        first_uses = self._propagate_positions(self._first_uses, is_descending=False)
        last_uses = self._propagate_positions(self._last_uses, is_descending=True)
        return [
            (first_uses[buffer], last_uses[buffer])
            if buffer in first_uses
            else self.get_op_range(buffer.owner)
            for buffer in buffers
        ]

    def _record_uses(self, value: Value) -> None:
        if value.defining_op is None and value.block is None:
            return  # A placeholder of the flow graph.
        block = value.parent_block
        scope, is_cyclic_block = self._scopes[block], block in self.cyclic_blocks
        if value.defining_op is None and scope.parent is not None:
            if is_cyclic_block or not executes_at_most_once(block.owner):
                self._extend_range(value, scope.start, scope.end)
        for use in value.uses:
            user = use.owner
            if is_cyclic_block and block.find_ancestor_op(user) is None:
                self._extend_range(value, scope.start, scope.end)  # A cycle's blocks have no order.
            loop = _find_outermost_loop(self._scopes[user.parent_block], scope)
            if loop is not None:
                self._extend_range(value, loop.start, loop.end)
            elif user.definition.view is None or user.definition.effects:
                start, end = self.get_op_range(user)
                self._extend_range(value, start, end)

    def _extend_range(self, value: Value, start: int, end: int) -> None:
        self._first_uses[value] = min(start, self._first_uses.get(value, start))
        self._last_uses[value] = max(end, self._last_uses.get(value, end))

    def _propagate_positions(
        self, positions: dict[Value, int], is_descending: bool
    ) -> dict[Value, int]:
        """Return, for each value, the minimum or maximum of `positions` over its aliases."""
        visited: set[Value] = set()
        propagated: dict[Value, int] = {}
        for alias in sorted(positions, key=positions.__getitem__, reverse=is_descending):
            for value in extend_closure(visited, [alias], self._flow.sources):
                propagated[value] = positions[alias]
        return propagated


def _find_outermost_loop(use_scope: _LoopScope, definition_scope: _LoopScope) -> _LoopScope | None:
    """Return the outermost scope that contains `use_scope` but not `definition_scope`."""
    outermost: _LoopScope | None = None
    while use_scope is not definition_scope:
        if use_scope.depth >= definition_scope.depth:
            assert use_scope.parent is not None
            outermost, use_scope = use_scope, use_scope.parent
        else:  # The value is defined in a CFG cycle and used after it.
            assert definition_scope.parent is not None
            definition_scope = definition_scope.parent
    return outermost
