"""Gives each op that does not read its destination a separate `tensor.empty`.

This minimizes the live range of each buffer. The memref steps then merge the buffers again.
"""

from typing import final

from analysis.optimize.memref.transfers import overwrites_all_elements
from analysis.optimize.tensor.rematerialize import is_updated_by_slices
from ir.core.cloning import clone_op
from ir.core.operation import Operation, OpOperand, Value
from ir.dialects import bufferization, linalg, scf, tensor
from ir.transforms.insertion_points import get_insertion_anchor


@final
class DestinationSeparator:
    """Visits the ops of one function in program order."""

    def __init__(self) -> None:
        # The `tensor.empty` at the start of the update chain of each tensor.
        self._empty_ops: dict[Value, Operation] = {}
        self._is_updated_by_slices: dict[Value, bool] = {}

    def separate_destinations(self, op: Operation) -> int:
        """Give each unread init of `op` a new `tensor.empty`. Return how many operands changed."""
        if op.definition is tensor.EMPTY:
            self._empty_ops[op.result] = op
            self._is_updated_by_slices[op.result] = is_updated_by_slices(op.result)
        if op.definition.init_group_index < 0 and op.definition is not scf.WHILE:
            return 0
        if op.definition is bufferization.MATERIALIZE_IN_DESTINATION:
            return 0
        count = 0
        for use in op.op_operands:
            empty = self._empty_ops.get(use.value)
            if empty is None or not (use.is_init or op.definition is scf.WHILE):
                continue
            if use.is_init and op.results and (linalg.is_structured(op) or not op.regions):
                self._empty_ops[op.results[use.index_in_group]] = empty
            if self._can_replace_destination(use, empty):
                count += _clone_empty_for_use(use, empty)
        return count

    def _can_replace_destination(self, use: OpOperand, empty: Operation) -> bool:
        if use.value is not empty.result:
            return overwrites_all_elements(use)
        return (
            use.owner.definition is not tensor.INSERT_SLICE
            or not self._is_updated_by_slices[use.value]
        )


def _clone_empty_for_use(use: OpOperand, empty: Operation) -> bool:
    anchor = get_insertion_anchor(use.owner)
    if empty.next is anchor and empty.result.single_use is use:
        return False
    use.set(anchor.parent_block.insert(clone_op(empty, {}), anchor).result)
    return True
