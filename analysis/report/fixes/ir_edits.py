"""The effect of a text edit on the IR, so that a trial need not parse the edited text.

This covers the edits that move, duplicate or delete ops, and add at most a static `tensor.empty`.
"""

from typing import final

from analysis.interface.context import PassContext
from ir.core.builder import create_builder_before
from ir.core.cloning import OpCloner, clone_op
from ir.core.operation import Operation, OpOperand, Value
from ir.dialects import linalg, tensor


@final
class IRPatch:
    """Edits that refer to the ops of one program, and are applied to a clone of it."""

    def __init__(self) -> None:
        # Each anchor, with the ops that move up to its original position.
        self.moves: list[tuple[Operation, list[Operation]]] = []
        # Each use, with the ops to duplicate before its owner. The last op defines its value.
        # A fill that is the first op gets a new `tensor.empty` as its destination.
        self.duplicates: list[tuple[OpOperand, list[Operation]]] = []
        self.erased_ops: list[Operation] = []

    def apply_to_clone(self, context: PassContext) -> PassContext:
        """Return an edited clone of `context`, whose program has the ops of this patch."""
        cloner = OpCloner({})
        edited = context.clone(cloner)
        clones = {op: cloner.clones[index] for index, op in enumerate(cloner.originals)}
        # An anchor may itself move, but only above an earlier anchor.
        for anchor, ops in sorted(self.moves, key=_get_reverse_anchor_key):
            for op in ops:
                clones[op].move_before(clones[anchor])
        for use, ops in self.duplicates:
            user = clones[use.owner]
            mapping: dict[Value, Value] = {}
            if ops[0].definition is linalg.FILL:
                init = clones[ops[0]].op_operands[1].value
                mapping[init] = create_builder_before(user).create_value(
                    tensor.EMPTY, [], init.type
                )
            for op in ops:
                user.parent_block.insert(clone_op(clones[op], mapping), user)
            cloned_use = user.op_operands[use.index]
            cloned_use.set(mapping[cloned_use.value])
        for op in self.erased_ops:
            clones[op].erase()
        return edited


def _get_reverse_anchor_key(move: tuple[Operation, list[Operation]]) -> int:
    return -move[0].source_offset
