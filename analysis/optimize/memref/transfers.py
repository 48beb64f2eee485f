"""Queries on copies and elementwise ops, whose source and destination may share a buffer."""

from analysis.models.linalg import covers_all_elements, may_have_empty_reduction
from ir.analysis.data_movement import get_yielded_input
from ir.core.affine import AffineMap, invert_permutation
from ir.core.layouts import is_strided
from ir.core.operation import Operation, OpOperand
from ir.core.types import MemRefType, ShapedType
from ir.dialects import linalg


def overwrites_all_elements(init: OpOperand) -> bool:
    """Return whether the owner of `init` writes every element of it, and reads none."""
    op = init.owner
    if not init.is_init or not linalg.is_structured(op) or linalg.payload_uses_operand(init):
        return False
    map = linalg.get_indexing_maps(op)[init.index]
    if linalg.get_reduction_dims(op) or not covers_all_elements(map, init.value.shaped_type.shape):
        return False
    return not may_have_empty_reduction(init)


def find_update_chain_start(use: OpOperand) -> OpOperand:
    """Follow `use` back through the inits of the ops in its block, and return the earliest init."""
    block = use.owner.block
    while (
        (op := use.value.defining_op) is not None
        and op.block is block
        and op.definition.init_group_index >= 0
    ):
        if not use.value.type.is_tensor:
            break
        use = op.inits[use.value.index]
    return use


def is_elementwise_access(source: OpOperand, init: OpOperand) -> bool:
    """Return whether a structured op reads `source` at the index at which it overwrites `init`."""
    source_type, init_type = source.value.type, init.value.type
    if (
        not isinstance(source_type, ShapedType)
        or not isinstance(init_type, ShapedType)
        or source.is_init
    ):
        return False
    if (
        source_type.element_type is not init_type.element_type
        or source_type.shape != init_type.shape
        or not overwrites_all_elements(init)
    ):
        return False
    maps = linalg.get_indexing_maps(init.owner)
    written = maps[init.index]
    return written.is_permutation() and _are_equivalent_maps(
        maps[source.index], written, init_type.shape
    )


def _are_equivalent_maps(first: AffineMap, second: AffineMap, shape: tuple[int, ...]) -> bool:
    if first is second:
        return True
    return all(n == 1 or first.result_dims[d] == second.result_dims[d] for d, n in enumerate(shape))


def find_copied_operand(op: Operation) -> OpOperand | None:
    """Return the input of `op`, if `op` is a structured op that only copies it to its one init."""
    source = get_yielded_input(op)
    if source is None:
        return None
    return source if is_elementwise_access(source, op.op_operands[-1]) else None


def has_only_plain_attrs(op: Operation) -> bool:
    """Return whether no attribute of the structured `op` asks for a particular implementation."""
    return "library_call" not in op.attrs and not op.get_discardable_attrs()


def get_rearranged_dims(op: Operation) -> list[int] | None:
    """Return the source dimension that each target dimension follows, or -1 for a broadcast.

    Return None unless `op` only transposes or broadcasts one strided buffer into another. A source
    dimension that is not in the result has size 1.
    """
    if op.block is None or len(op.op_operands) != 2 or get_yielded_input(op) is None:
        return None
    source, target = op.op_operands[0].value.type, op.op_operands[1].value.type
    if (
        not isinstance(source, MemRefType)
        or not isinstance(target, MemRefType)
        or source.element_type is not target.element_type
        or source.memory_space is not target.memory_space
        or not is_strided(source)
        or not has_only_plain_attrs(op)
    ):
        return None
    source_map, target_map = linalg.get_indexing_maps(op)
    if not target_map.is_permutation():
        return None
    dims, target_dims = [-1] * target.rank, invert_permutation(target_map.result_dims)
    for dim, loop in enumerate(source_map.result_dims):
        if loop >= 0:
            index = target_dims[loop]
            if dims[index] >= 0 or source.shape[dim] != target.shape[index]:
                return None
            dims[index] = dim
        elif source.shape[dim] != 1 or not source_map.results[dim].is_constant(0):
            return None
    return dims
