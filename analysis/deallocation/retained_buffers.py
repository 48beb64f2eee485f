"""Extends the lifetime of each retained allocation to the last op that may access it."""

from typing import Final, final

from analysis.interface.context import PassContext
from ir.analysis.buffer_retention import RetentionAnalysis
from ir.analysis.call_graph import CallGraph
from ir.analysis.later_accesses import LaterAccesses
from ir.core import interfaces
from ir.core.builder import create_builder_after, create_builder_before
from ir.core.constraints import ANY
from ir.core.dominance import find_ancestor_in_region
from ir.core.op_definition import OpDefinition
from ir.core.operation import Block, Operation, Value
from ir.dialects import func

# A temporary use of a buffer, which exists only while deallocation runs.
_KEEP_ALIVE: Final[OpDefinition] = OpDefinition(
    "oneshot.keep_alive", "", operands={"buffer": ANY}, effects={"buffer": interfaces.READ}
)


@final
class RetainedBuffers:
    """The retained buffers among `allocations`, which are results of ops."""

    def __init__(self, context: PassContext, calls: CallGraph, allocations: list[Value]) -> None:
        # Those that may be accessed after their block ends, with the op that may retain them.
        self.unbounded: dict[Value, Operation] = {}
        self._last_accesses: list[tuple[Value, Operation]] = []
        module = context.program.module
        retention = RetentionAnalysis(module, calls, context.ownership.tensor_functions)
        for value, user in retention.handles.accesses:
            access = find_ancestor_in_region(value.parent_block.parent_region, user)
            self._last_accesses.append((value, access or user))
        retained = retention.retaining_ops.keys() - retention.returned
        allocations = [value for value in allocations if value in retained]
        if allocations or retention.handles.possible_escapes:
            later = LaterAccesses(module, calls, retention.handles.memory_users)
            for value in allocations:
                if _may_be_accessed_after_block(value, later):
                    self.unbounded[value] = retention.retaining_ops[value]
                else:
                    self._extend_lifetime(value, later)
            for value in dict.fromkeys(retention.handles.possible_escapes):
                self._extend_lifetime(value, later)

    def insert_uses(self) -> list[Operation]:
        """Insert a use of each buffer after its last access, and return the ops to erase later."""
        return [
            (create_builder_after(op) if op.next else create_builder_before(op)).create_op(
                _KEEP_ALIVE, value
            )
            for value, op in self._last_accesses
        ]

    def _extend_lifetime(self, value: Value, later: LaterAccesses) -> None:
        """Keep `value` live until the last op with unknown effects, as far as it is in scope."""
        block = value.parent_block
        if _is_entry_of_function_cfg(block):
            self._last_accesses += [(value, op) for op in func.get_return_ops(block.owner)]
        elif (last := later.find_last_unknown_op(block)) is not None:
            if last.start_index > value.owner.start_index:
                self._last_accesses.append((value, last))


def _may_be_accessed_after_block(value: Value, later: LaterAccesses) -> bool:
    block = value.parent_block
    if _is_entry_of_function_cfg(block):
        return later.may_follow_op(block.owner)
    return later.may_follow_block(block)


def _is_entry_of_function_cfg(block: Block) -> bool:
    """Return whether `block` is the first of the several blocks of a function."""
    owner = block.owner
    return owner.definition.function is not None and block is owner.body and bool(block.successors)
