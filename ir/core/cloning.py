"""Deep copies of ops."""

from typing import final

from ir.core.diagnostics import UNKNOWN_OFFSET
from ir.core.operation import Block, Operation, OpOperand, Region, Value


def clone_op(op: Operation, mapping: dict[Value, Value]) -> Operation:
    """Return a detached deep copy of `op`.

    Operands are remapped through `mapping`, to which every cloned value is added.
    """
    return OpCloner(mapping).clone_op(op)


@final
class OpCloner:
    """Clones one op. Afterwards, `originals` and `clones` have the corresponding ops."""

    def __init__(self, mapping: dict[Value, Value]) -> None:
        self.originals: list[Operation] = []
        self.clones: list[Operation] = []
        self._mapping = mapping
        self._blocks: dict[Block, Block] = {}

    def clone_op(self, root: Operation) -> Operation:
        cloned_root = self._clone_structure(root)
        mapping, blocks = self._mapping, self._blocks
        # Operands come last: a use may precede its definition.
        for index, old in enumerate(self.originals):
            new = self.clones[index]
            _clone_operands(old, new, mapping, 0)
            if old.successors:
                new.successors = tuple([blocks.get(block, block) for block in old.successors])
        return cloned_root

    def _clone_structure(self, op: Operation) -> Operation:
        cloned_op = _clone_with_results(op, self._mapping, 0)
        self.originals.append(op)
        self.clones.append(cloned_op)
        for region in op.regions:
            new_region = cloned_op.add_region(Region())
            for block in region.blocks:
                new_block = new_region.add_block(_clone_with_arguments(block, self._mapping, 0))
                self._blocks[block] = new_block
                child = block.first
                while child is not None:
                    new_block.insert(self._clone_structure(child))
                    child = child.next
        return cloned_op


def clone_flat_block(block: Block, mapping: dict[Value, Value], shift: int) -> Block:
    """Return a copy of `block` for the same text, `shift` characters later in the source.

    The ops of `block` must be in the source text, have no regions or successors, and follow the
    definitions of their operands. `mapping` is as for `clone_op`.
    """
    cloned_block = _clone_with_arguments(block, mapping, shift)
    op = block.first
    while op is not None:
        cloned_op = cloned_block.insert(_clone_with_results(op, mapping, shift))
        cloned_op.source_end_offset = op.source_end_offset + shift
        _clone_operands(op, cloned_op, mapping, shift)
        op = op.next
    return cloned_block


def _clone_with_arguments(block: Block, mapping: dict[Value, Value], shift: int) -> Block:
    cloned_block = Block()
    for argument in block.arguments:
        _map_value(argument, cloned_block.add_argument(argument.type), mapping, shift)
    return cloned_block


def _clone_with_results(op: Operation, mapping: dict[Value, Value], shift: int) -> Operation:
    cloned_op = Operation(op.definition, op.source_offset + shift)
    cloned_op.attrs, cloned_op.location = op.attrs, op.location
    for result in op.results:
        _map_value(result, cloned_op.add_result(result.type), mapping, shift)
    return cloned_op


def _clone_operands(
    old: Operation, new: Operation, mapping: dict[Value, Value], shift: int
) -> None:
    for use in old.op_operands:
        value = mapping.get(use.value, use.value)
        cloned_use = OpOperand(new, value, use.index, use.group_index, use.index_in_group)
        cloned_use.source_offset = use.source_offset + shift
        new.op_operands.append(cloned_use)


def _map_value(old: Value, new: Value, mapping: dict[Value, Value], shift: int) -> None:
    new.name, new.location = old.name, old.location
    if old.source_offset != UNKNOWN_OFFSET:
        new.source_offset = old.source_offset + shift
    mapping[old] = new
