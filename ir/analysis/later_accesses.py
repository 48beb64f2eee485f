"""Decides whether an op with unknown effects may execute after a block or a function ends.

By the function boundary ABI, a caller outside the module accesses no buffer that an entry point
allocates and does not return. It may call the module's other entry points, though.
"""

from typing import final

from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import executes_at_most_once
from ir.analysis.side_effects import has_unknown_effects
from ir.core import traits
from ir.core.dominance import number_in_text_order
from ir.core.graphs import extend_closure
from ir.core.operation import Block, Operation, walk_pre_order
from ir.core.symbols import is_public


@final
class LaterAccesses:
    def __init__(self, module: Operation, calls: CallGraph, memory_users: list[Operation]) -> None:
        """Like unknown ops, `memory_users` may pass a buffer from one entry point to another."""
        self._memory_users = set(memory_users)
        number_in_text_order(module, "later accesses")
        self._last_unknown_ops: dict[Block, Operation | None] = {}
        self._followed: set[Operation] = set()  # The functions after whose return one may.
        self._followed = self._find_followed_functions(calls)

    def find_last_unknown_op(self, block: Block) -> Operation | None:
        """Return the last op of `block` that is or contains an op with unknown effects."""
        if block not in self._last_unknown_ops:
            op = block.last
            while op is not None and not any(map(has_unknown_effects, walk_pre_order(op))):
                op = op.previous
            self._last_unknown_ops[block] = op
        return self._last_unknown_ops[block]

    def may_follow_op(self, op: Operation) -> bool:
        """Return whether an op with unknown effects may run once `op`, or a call of it, ends."""
        if op.definition.function is not None:
            return op in self._followed
        return self._may_follow_in_block(op) or self.may_follow_block(op.parent_block)

    def may_follow_block(self, block: Block) -> bool:
        """Return whether an op with unknown effects may run once `block` reaches its terminator."""
        if block.successors or has_unknown_effects(block.terminator):
            return True
        owner = block.owner
        may_repeat = owner.definition.function is None and not executes_at_most_once(owner)
        return may_repeat or self.may_follow_op(owner)

    def _may_follow_in_block(self, op: Operation) -> bool:
        last = self.find_last_unknown_op(op.parent_block)
        return last is not None and last.start_index > op.start_index

    def _find_followed_functions(self, calls: CallGraph) -> set[Operation]:
        callers = {
            function: [calls.get_caller(call) for call in calls.get_calls_to(function)]
            for function in calls.functions
        }
        users = [function for function in calls.functions if self._may_share_state(function)]
        entry_points = [
            function
            for function in extend_closure(set(), users, callers)
            if is_public(function) or not callers.get(function)
        ]
        if len(entry_points) > 1:
            return set(calls.functions)
        callees = {
            function: [calls.callees[call] for call in calls.get_calls_in(function)]
            for function in calls.functions
        }
        roots = [callee for call, callee in calls.callees.items() if self.may_follow_op(call)]
        return set(extend_closure(set(), [*roots, *calls.address_taken], callees))

    def _may_share_state(self, function: Operation) -> bool:
        return any(
            op.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE) or op in self._memory_users
            for op in walk_pre_order(function)
        )
