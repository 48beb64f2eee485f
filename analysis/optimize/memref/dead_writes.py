"""Dead store elimination, followed by the removal of unused views and allocations."""

from math import prod

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from analysis.optimize.memref.source_forwarding import MAX_SCANNED_ACCESSES
from analysis.optimize.memref.transfers import overwrites_all_elements
from ir.analysis.side_effects import get_recursive_effects, is_trivially_dead
from ir.core import interfaces, traits
from ir.core.affine import AffineMap
from ir.core.operation import Operation, OpOperand, walk_post_order
from ir.dialects import arith, linalg, memref, vector


def eliminate_dead_writes(memory: BufferAccessAnalysis) -> None:
    """Erase the writes that are never read, or are overwritten first.

    Ops are visited in reverse order, since a dead write may be the last reader of another buffer.
    """
    ops = [op for op in memory.ops if op.block is not None]
    keys = [-op.start_index for op in ops]
    for index in sorted(range(len(ops)), key=keys.__getitem__):
        op = ops[index]
        if _has_only_dead_writes(op, memory) or (not op.regions and is_trivially_dead(op)):
            memory.erase_op(op)


def _has_only_dead_writes(op: Operation, memory: BufferAccessAnalysis) -> bool:
    written = _get_removable_writes(op)
    for use in written:
        if not _is_never_read(use, memory) and not _is_overwritten(use, memory):
            return False
    if not written or not op.regions or not linalg.is_structured(op):
        return bool(written)
    return not any(get_recursive_effects(inner) for inner in op.body.ops)


def _get_removable_writes(op: Operation) -> list[OpOperand]:
    """Return the operands that `op` writes, or none if `op` itself has another effect."""
    definition = op.definition
    if definition.copy is not None:
        return [definition.copy.get_target(op)]
    if op.results:
        return []
    if definition.has_any_trait(traits.INDEXED_ACCESS) and definition.effects & interfaces.WRITE:
        if op.parent_block.owner.definition.has_any_trait(traits.RESTRICTED_BODY):
            return []
        return [use for use in op.op_operands if use.value.type.is_buffer]
    return op.inits if linalg.is_structured(op) else []


def _is_never_read(write: OpOperand, memory: BufferAccessAnalysis) -> bool:
    alias_class, op = memory.get_alias_class(write.value), write.owner
    if alias_class.is_borrowed or alias_class.escapes or alias_class.reads.last > op.end_index:
        return False
    if alias_class.is_local_to(op.parent_block):
        return True
    while op is not memory.function:
        op = op.parent_block.owner
        if op.block is not None and alias_class.is_local_to(op.block):
            return alias_class.reads.last < op.start_index
    return False


def _is_overwritten(write: OpOperand, memory: BufferAccessAnalysis) -> bool:
    """Return whether later ops of its block write every element of `write` before any read."""
    op, buffer = write.owner, write.value
    if op.definition.has_any_trait(traits.INDEXED_ACCESS) or not buffer.type.is_buffer:
        return False
    alias_class, start, type = memory.get_alias_class(buffer), op.end_index + 1, buffer.memref_type
    end = min(alias_class.reads.find_first_position(start) - 1, op.parent_block.end_index)
    if alias_class.writes.find_first_position(start) > end:
        return False
    stored: set[tuple[int | None, ...]] = set()
    for later in alias_class.writes.get_accesses_between(start, end, MAX_SCANNED_ACCESSES):
        writer = later.owner
        if later.value is not buffer or writer.block is not op.block or writer.end_index > end:
            continue
        if writer.definition is memref.STORE and type.is_static:
            indices = tuple(
                [
                    0 if size == 1 else arith.get_constant_int(index)
                    for size, index in zip(type.shape, writer.get_operands("indices"), strict=True)
                ]
            )
            if None not in indices:
                stored.add(indices)
        if (stored and len(stored) == prod(type.shape)) or _writes_all_elements(later):
            return not memory.may_have_unknown_access(alias_class, start, writer.end_index)
    return False


def _writes_all_elements(write: OpOperand) -> bool:
    op = write.owner
    if op.definition is not vector.TRANSFER_WRITE:
        return op.definition is memref.COPY or overwrites_all_elements(write)
    type, map = op.op_operands[0].value.shaped_type, op.attrs["permutation_map"]
    assert isinstance(map, AffineMap)
    return (
        op.get_optional_operand("mask") is None
        and map.result_dims == tuple(range(type.rank))
        and type.shape == write.value.memref_type.shape
        and type.element_type is write.value.memref_type.element_type
        and all(arith.get_constant_int(index) == 0 for index in op.get_operands("indices"))
    )


def erase_dead_ops(function: Operation) -> None:
    """Erase the trivially dead ops and the identity casts in `function`."""
    for op in reversed(walk_post_order(function)[:-1]):
        if op.block is None:
            continue
        if op.definition is memref.CAST and op.result.type is op.op_operands[0].value.type:
            op.replace_with([op.op_operands[0].value])
        elif is_trivially_dead(op):
            op.erase()
