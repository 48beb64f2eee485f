"""Canonicalization patterns for memref ops. Most of them fold a cast into its user."""

from collections.abc import Callable
from typing import Final

from ir.analysis.casts import get_ranked_cast_source
from ir.analysis.constant_folding import get_subview_source_dims, is_identity_subview
from ir.core import layouts
from ir.core.attributes import Attributes
from ir.core.builder import create_builder_after
from ir.core.operation import Operation, OpOperand, Value
from ir.core.slices import (
    OpFoldResult,
    Slice,
    get_dynamic_values,
    get_mixed_values,
    get_static_values,
)
from ir.core.types import DYNAMIC, MemRefType, get_memref_type, get_strided_layout_attr
from ir.dialects import linalg, memref
from ir.dialects.arith import get_constant_int
from ir.dialects.common.reshapes import get_reassociation_indices
from ir.transforms.greedy_rewrite_driver import GreedyRewriteDriver, RewritePattern
from ir.transforms.patterns.arith import fold_identity_cast


def get_more_static_source(value: Value) -> Value | None:
    """Return the cast source of `value`, if the cast only erases static information."""
    source = get_ranked_cast_source(value)
    if source is None or not value.memref_type.has_rank:
        return None
    source_layout = layouts.get_strided_layout(source.memref_type)
    result_layout = layouts.get_strided_layout(value.memref_type)
    if source_layout is None or result_layout is None:
        return None
    source_entries = (*source.memref_type.shape, *source_layout.strides, source_layout.offset)
    for index, entry in enumerate(
        (*value.memref_type.shape, *result_layout.strides, result_layout.offset)
    ):
        if entry != DYNAMIC and entry != source_entries[index]:
            return None
    return source


def refine_result_type(result: Value, type: MemRefType, rewriter: GreedyRewriteDriver) -> None:
    """Give `result` the more static `type`, and cast it back to its old type for its users."""
    op = result.owner
    if type is not result.type:
        refined = op.results[result.index] = Value(type, op, result.index)
        refined.name, refined.source_offset = result.name, result.source_offset
        cast = create_builder_after(op).create(memref.CAST, [refined], [])
        cast.set_results([result])
        rewriter.add_to_worklist(cast)
        rewriter.add_users_to_worklist(result)


def _fold_operand_casts(
    op: Operation, rewriter: GreedyRewriteDriver, get_source: Callable[[Value], Value | None]
) -> bool:
    """Replace the cast operands of `op` by their `get_source`, as far as `op` stays valid."""
    if not any(use.value.get_defining_op(memref.CAST) is not None for use in op.op_operands):
        return False
    sources: dict[OpOperand, Value] = {}
    for use in op.op_operands:
        if use.value.type.is_buffer and (source := get_source(use.value)) is not None:
            sources[use] = source
    # Operands whose types must agree can change only together.
    if rewriter.try_set_operands(op, sources):
        return True
    return len(sources) > 1 and any(
        rewriter.try_set_operands(op, {use: source}) for use, source in sources.items()
    )


def _fold_ranked_casts(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    """Fold all casts of ranked sources into `op`, which gains nothing from what a cast asserts."""
    return _fold_operand_casts(op, rewriter, get_ranked_cast_source)


def fold_relaxing_casts(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    """Fold into `op` only the casts that erase static information.

    The lowering of `op` may use the sizes and strides that any other cast asserts.
    """
    return _fold_operand_casts(op, rewriter, get_more_static_source)


def _fold_dim_of_cast(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    dim = get_constant_int(op.op_operands[1].value)
    return (
        dim is not None
        and 0 <= dim < op.op_operands[0].value.memref_type.rank
        and _fold_ranked_casts(op, rewriter)
    )


def _fold_linalg_operand_casts(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    """Fold relaxing casts into `op`, unless its operands need equal static sizes, as in MLIR."""
    return not linalg.requires_equal_sizes(op) and fold_relaxing_casts(op, rewriter)


def _fold_cast_of_cast(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    if not _fold_ranked_casts(op, rewriter):
        return False
    rewriter.add_users_to_worklist(op.result)
    return True


def _get_copy_operand_source(value: Value) -> Value | None:
    source = get_ranked_cast_source(value)
    if source is not None and source.memref_type.shape == value.memref_type.shape:
        return source
    return get_more_static_source(value)


def _fold_copy(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    source, target = op.op_operands[0].value, op.op_operands[1].value
    if source is target or 0 in source.memref_type.shape or 0 in target.memref_type.shape:
        return rewriter.erase_op(op)
    return _fold_operand_casts(op, rewriter, _get_copy_operand_source)


def _erase_dead_allocation(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    """Erase the allocation `op` and its users if it is only stored to and freed."""
    use = op.result.first_use
    while use is not None:
        definition = use.owner.definition
        if not (definition is memref.DEALLOC or (definition is memref.STORE and use.index == 1)):
            return False
        use = use.next
    for use in op.result.uses:
        rewriter.erase_op(use.owner)
    return rewriter.erase_op(op)


def _fold_constant_entries(entries: list[OpFoldResult], minimum: int) -> list[OpFoldResult]:
    """Return `entries` with each constant value of at least `minimum` replaced by an int."""
    folded: list[OpFoldResult] = []
    for entry in entries:
        number = get_constant_int(entry)
        folded.append(entry if number is None or number < minimum else number)
    return folded


def _try_refine_op(
    op: Operation,
    operands: list[Value],
    group_sizes: list[int],
    attrs: Attributes,
    type: MemRefType | None,
    rewriter: GreedyRewriteDriver,
) -> bool:
    """Give `op` new `operands`, `attrs` and result `type`, unless that makes it invalid."""
    if type is None or not layouts.are_cast_compatible(type, op.result.memref_type):
        return False
    result, old_operands = op.result, op.operands
    old_sizes, old_attrs = op.get_group_sizes(), op.attrs
    op.set_operands(operands, group_sizes)
    op.attrs, op.results[0] = attrs, Value(type, op)
    is_valid = rewriter.verifier.is_valid(op)
    op.results[0] = result
    if not is_valid:
        op.set_operands(old_operands, old_sizes)
        op.attrs = old_attrs
        return False
    for value in old_operands:
        rewriter.notify_use_removed(value)
    refine_result_type(result, type, rewriter)
    return True


def _fold_constant_alloc_sizes(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    type = op.result.memref_type
    if type.is_static or type.layout is not None:
        return False
    sizes = _fold_constant_entries(get_mixed_values(type.shape, op.operands), 0)
    dynamic_sizes = get_dynamic_values(sizes)
    refined = get_memref_type(get_static_values(sizes), type.element_type, None, type.memory_space)
    if refined is type:
        return False
    return _try_refine_op(op, dynamic_sizes, [len(dynamic_sizes), 0], op.attrs, refined, rewriter)


def _fold_subview(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    """Fold constant operands, and a relaxing cast of the source, into the subview `op`."""
    source = op.op_operands[0].value
    if is_identity_subview(op) and source is not op.result:
        op.definition, op.attrs = memref.CAST, {}
        return True
    cast_source = get_more_static_source(source)
    if cast_source is None and all(get_constant_int(use.value) is None for use in op.op_operands):
        return False
    old_slice, source = Slice.from_op(op), cast_source or source
    new_slice = Slice(
        _fold_constant_entries(old_slice.offsets, 0),
        _fold_constant_entries(old_slice.sizes, 0),
        _fold_constant_entries(old_slice.strides, 1),
    )
    if cast_source is None and len(new_slice.get_dynamic_operands()) == len(op.op_operands) - 1:
        return False
    type = infer_slice_type(source.memref_type, new_slice, get_subview_source_dims(op))
    sizes = [
        len(get_dynamic_values(entries))
        for entries in (new_slice.offsets, new_slice.sizes, new_slice.strides)
    ]
    attrs = {**op.attrs, **new_slice.get_static_attrs()}
    return _try_refine_op(
        op, [source, *new_slice.get_dynamic_operands()], [1, *sizes], attrs, type, rewriter
    )


def infer_slice_type(
    source: MemRefType, slice: Slice, non_reduced_dims: list[int]
) -> MemRefType | None:
    """Return the type of `slice` of `source`, or None if it is statically out of bounds."""
    offsets, sizes = get_static_values(slice.offsets), get_static_values(slice.sizes)
    strides = get_static_values(slice.strides)
    for dim, extent in enumerate(source.shape):
        last_offset = layouts.multiply_sizes(layouts.add_sizes(sizes[dim], -1), strides[dim])
        if DYNAMIC not in (extent, offsets[dim]) and offsets[dim] + max(last_offset, 0) >= extent:
            return None
    full_type = layouts.infer_subview_type(source, offsets, sizes, strides, sizes)
    layout = None if full_type is None else layouts.get_strided_layout(full_type)
    if layout is None:
        return None
    reduced = get_strided_layout_attr(
        tuple([layout.strides[dim] for dim in non_reduced_dims]), layout.offset
    )
    return get_memref_type(
        tuple([sizes[dim] for dim in non_reduced_dims]),
        source.element_type,
        reduced,
        source.memory_space,
    )


def _fold_reshape_of_cast(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    source, result = get_more_static_source(op.op_operands[0].value), op.result.memref_type
    if source is None:
        return False
    if op.definition is memref.COLLAPSE_SHAPE:
        type = layouts.compute_collapsed_type(
            source.memref_type, get_reassociation_indices(op), False
        )
    elif source.memref_type.shape == op.op_operands[0].value.memref_type.shape:
        type = layouts.compute_expanded_type(
            source.memref_type, get_reassociation_indices(op), result.shape
        )
    else:
        return False
    return _try_refine_op(
        op, [source, *op.operands[1:]], op.get_group_sizes(), op.attrs, type, rewriter
    )


def _fold_inverse_reshapes(op: Operation, rewriter: GreedyRewriteDriver) -> bool:
    producer = op.op_operands[0].value.defining_op
    if producer is None or producer.definition not in (memref.COLLAPSE_SHAPE, memref.EXPAND_SHAPE):
        return False
    source = producer.op_operands[0].value
    is_inverse = source.type is op.result.type and source.memref_type.is_static
    return is_inverse and source is not op.result and rewriter.replace_op(op, [source])


PATTERNS: Final[list[tuple[str, RewritePattern]]] = [
    ("memref.cast", fold_identity_cast),
    ("memref.cast", _fold_cast_of_cast),
    ("memref.copy", _fold_copy),
    ("memref.subview", _fold_subview),
    *[(f"memref.{name}", _erase_dead_allocation) for name in ("alloc", "alloca")],
    *[(f"memref.{name}", _fold_constant_alloc_sizes) for name in ("alloc", "alloca")],
    *[(f"memref.{name}_shape", _fold_inverse_reshapes) for name in ("collapse", "expand")],
    *[(f"memref.{name}_shape", _fold_reshape_of_cast) for name in ("collapse", "expand")],
    *[(f"memref.{name}", _fold_ranked_casts) for name in ("load", "store", "dealloc")],
    ("memref.dim", _fold_dim_of_cast),
    *[(f"affine.{name}", _fold_ranked_casts) for name in ("load", "store")],
    *[(f"vector.transfer_{name}", _fold_ranked_casts) for name in ("read", "write")],
    *[(f"vector.{name}", fold_relaxing_casts) for name in ("load", "store")],
    ("linalg", _fold_linalg_operand_casts),
]
