"""Replaces a materialized transposition with a strided view, made by `memref.transpose`.

A transposition is a copy between a buffer and a transposed view of another, so the rules for
eliminating a copy decide what is legal.
"""

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from analysis.optimize.memref.destination_propagation import replace_source_with_destination
from analysis.optimize.memref.layout_costs import is_packing, is_strided_view_profitable
from analysis.optimize.memref.loop_splitting import fold_collapses, fold_expansion
from analysis.optimize.memref.partitions import PartitionAnalysis
from analysis.optimize.memref.source_forwarding import (
    can_share_buffer,
    find_initialized_allocation,
    replace_target_with_source,
)
from analysis.optimize.memref.transfers import get_rearranged_dims
from analysis.optimize.memref.views import (
    fold_reshaped_allocation,
    infer_transposed_type,
    skip_transposes,
    strip_reshapes,
)
from ir.core.affine import get_projection_map, invert_permutation
from ir.core.attributes import Attributes
from ir.core.builder import create_builder_before
from ir.core.operation import Operation, OpOperand, Value
from ir.dialects import memref


def fold_transposes(memory: BufferAccessAnalysis) -> None:
    """Erase each transposition whose users can read its source, or whose producers its target."""
    packings: set[Operation] = set()
    # Splitting loops turns named ops into generics, so it is the last resort.
    for may_split in (False, True):
        memory.rejected_layouts.clear()
        for op in memory.ops[:]:
            permutation = _get_permutation(op, packings)
            if permutation is not None and _forward_source(op, permutation, may_split, memory):
                memory.erase_op(op)
        for op in memory.ops[::-1]:
            permutation = _get_permutation(op, packings)
            if permutation is not None and _propagate_target(op, permutation, may_split, memory):
                memory.erase_op(op)


def _get_permutation(op: Operation, packings: set[Operation]) -> list[int] | None:
    """Return the source dimension of each target dimension, if `op` is a foldable transposition.

    A transposition that packs tiles is not foldable, and is added to `packings`.
    """
    dims = None if op in packings else get_rearranged_dims(op)
    if dims is None or -1 in dims or len(dims) != op.op_operands[0].value.memref_type.rank:
        return None
    if is_packing(op, dims):
        packings.add(op)
        return None
    return dims


def _forward_source(
    op: Operation, permutation: list[int], may_split: bool, memory: BufferAccessAnalysis
) -> bool:
    source, target = op.op_operands
    fold_reshaped_allocation(target.value, memory)
    original = source.value
    if (
        find_initialized_allocation(target, memory) is None
        or memory.get_alias_class(original) is memory.get_alias_class(target.value)
        or not is_strided_view_profitable(target.value, op, permutation)
        or not can_share_buffer(op, memory)
    ):
        return False
    if may_split:
        fold_collapses(target.value, memory)
    if not _transpose_operand(source, permutation, memory):
        return False
    if replace_target_with_source(op, memory):
        return True
    _restore_operand(source, original)
    return False


def _propagate_target(
    op: Operation, permutation: list[int], may_split: bool, memory: BufferAccessAnalysis
) -> bool:
    source, target = op.op_operands
    original, buffer = target.value, strip_reshapes(source.value)[0]
    inverse = invert_permutation(permutation)
    if (
        buffer.get_defining_op(memref.ALLOC) is None
        or memory.get_alias_class(buffer).end > op.end_index
        or not is_strided_view_profitable(buffer, op, permutation)
    ):
        return False
    if may_split and (expand := source.value.get_defining_op(memref.EXPAND_SHAPE)) is not None:
        fold_expansion(expand, memory)
    if not _transpose_operand(target, inverse, memory):
        return False
    if replace_source_with_destination(source, target, PartitionAnalysis(), memory):
        return True
    _restore_operand(target, original)
    return False


def _transpose_operand(use: OpOperand, dims: list[int], memory: BufferAccessAnalysis) -> bool:
    """Set `use` to a view whose dimensions are `dims` of its value. Return false if none exists.

    The owner of `use` then stands for a copy, and must be erased or have its operand restored.
    """
    buffer, dims = skip_transposes(use.value, dims)
    type = infer_transposed_type(buffer.memref_type, dims)
    if type is None:
        return False
    attrs: Attributes = {"permutation": get_projection_map(len(dims), dims)}
    view = create_builder_before(use.owner).create_value(memref.TRANSPOSE, [buffer], type, attrs)
    use.set(memory.add_view(view))
    return True


def _restore_operand(use: OpOperand, original: Value) -> None:
    view = use.value.owner
    use.set(original)
    view.erase()
