"""Folds a `collapse_shape` into its structured users, by splitting their loops.

Dimensions that a transposition separates cannot be collapsed in a strided view. A loop over each of
them visits the same elements in the same order, and needs no collapse.
"""

from typing import Final

from analysis.optimize.memref.access_analysis import BufferAccessAnalysis
from analysis.optimize.memref.transfers import has_only_plain_attrs
from analysis.optimize.memref.views import skip_transposes
from ir.core.affine import AffineMap, get_projection_map
from ir.core.attributes import Attributes, get_array_attr, get_int_array_attr, get_integer_attr
from ir.core.builder import create_builder_after, create_builder_before
from ir.core.layouts import compute_expanded_type, is_strided
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.dialects import linalg, memref
from ir.dialects.common.reshapes import get_reassociation_indices
from ir.transforms.generalize import generalize_named_op

_MIN_MINOR_SIZE: Final = 16  # A shorter innermost loop would not vectorize well.


def fold_collapses(buffer: Value, memory: BufferAccessAnalysis) -> None:
    """Fold each collapse of `buffer` whose users can all be split."""
    collapses = [use.owner for use in buffer.uses if use.owner.definition is memref.COLLAPSE_SHAPE]
    for collapse in collapses:
        if _can_split_users(collapse.result, _get_factors(collapse), None):
            _split_users(collapse, memory)


def fold_expansion(expand: Operation, memory: BufferAccessAnalysis) -> None:
    """Give the allocation that `expand` reshapes the expanded type, if its users can be split."""
    buffer, type = expand.op_operands[0].value, expand.result.memref_type
    alloc = buffer.get_defining_op(memref.ALLOC)
    if alloc is None or type.layout is not None:
        return
    if not _can_split_users(buffer, _get_factors(expand), expand):
        return
    uses = buffer.uses
    attrs: Attributes = {"reassociation": expand.attrs["reassociation"]}
    collapsed = create_builder_after(alloc).create_value(
        memref.COLLAPSE_SHAPE, [buffer], buffer.type, attrs
    )
    memory.add_view(collapsed)
    buffer.type = type
    for use in uses:
        if _is_same_expansion(use.owner, expand):
            use.owner.result.replace_all_uses_with(buffer)
            memory.erase_op(use.owner)
        else:
            use.set(collapsed)
    _split_users(collapsed.owner, memory)


def _get_factors(reshape: Operation) -> list[list[int]]:
    """Return the sizes of the expanded dimensions of `reshape`, for each collapsed dimension."""
    is_collapse = reshape.definition is memref.COLLAPSE_SHAPE
    shape = (reshape.op_operands[0].value if is_collapse else reshape.result).memref_type.shape
    return [[shape[dim] for dim in group] for group in get_reassociation_indices(reshape)]


def _is_same_expansion(op: Operation, expand: Operation | None) -> bool:
    return expand is not None and op.definition is expand.definition and op.attrs == expand.attrs


def _collect_users(view: Value) -> tuple[list[Operation], list[Operation]]:
    """Return the transposed views of `view`, and the other users of all these views."""
    transposes: list[Operation] = []
    users: dict[Operation, None] = {}
    views = [view]
    for current in views:
        for use in current.uses:
            if use.owner.definition is memref.TRANSPOSE:
                transposes.append(use.owner)
                views.append(use.owner.result)
            else:
                users[use.owner] = None
    return transposes, list(users)


def _can_split_users(view: Value, factors: list[list[int]], expand: Operation | None) -> bool:
    """Return whether each user of the collapsed `view` can be split, or is the same as `expand`."""
    if not factors or min([min(sizes) for sizes in factors]) < 1:
        return False  # The size is dynamic or zero.
    if len(factors[-1]) > 1 and factors[-1][-1] < _MIN_MINOR_SIZE:
        return False
    return all(
        (_is_same_expansion(op, expand) and op.op_operands[0].value is view)
        or _is_splittable(op, view)
        for op in _collect_users(view)[1]
    )


def _is_splittable(op: Operation, view: Value) -> bool:
    if not linalg.is_structured(op) or not has_only_plain_attrs(op):
        return False
    if any(inner.definition is linalg.INDEX for inner in _get_payload_ops(op)):
        return False
    for use, map in zip(op.op_operands, linalg.get_indexing_maps(op), strict=True):
        if not map.is_projected_permutation():
            return False
        if map.results and not (
            use.value.type.is_buffer
            and use.value.memref_type.is_static
            and is_strided(use.value.memref_type)
        ):
            return False
    return sum([skip_transposes(value, [])[0] is view for value in op.operands]) == 1


def _get_payload_ops(op: Operation) -> list[Operation]:
    return walk_pre_order(op) if op.regions else linalg.get_payload(op).ops


def _compose_transposes(view: Value, map: AffineMap) -> tuple[Value, list[int]]:
    """Return the buffer that `view` transposes, and the loops by which `map` indexes that."""
    buffer, dims = skip_transposes(view, list(range(len(map.results))))
    return buffer, [map.result_dims[dims.index(dim)] for dim in range(len(dims))]


def _split_users(collapse: Operation, memory: BufferAccessAnalysis) -> None:
    transposes, users = _collect_users(collapse.result)
    for op in users:
        if op.definition is linalg.FILL:
            op.op_operands[1].set(collapse.op_operands[0].value)
        else:
            _split_loops(op, collapse, memory)
    for op in [*reversed(transposes), collapse]:
        memory.erase_op(op)


def _split_loops(op: Operation, collapse: Operation, memory: BufferAccessAnalysis) -> None:
    """Replace each loop of `op` that indexes `collapse` with one loop per collapsed dimension."""
    generalize_named_op(op)
    maps, iterators = linalg.get_indexing_maps(op), op.get_array_items("iterator_types")
    operands = [_compose_transposes(use.value, maps[use.index]) for use in op.op_operands]
    loops = next(loops for buffer, loops in operands if buffer is collapse.result)
    factors = dict(zip(loops, _get_factors(collapse), strict=True))
    # The old loop of each new loop.
    origins = [loop for loop in range(len(iterators)) for _ in factors.get(loop, [1])]
    new_maps: list[AffineMap] = []
    for use, (buffer, loops) in zip(op.op_operands, operands, strict=True):
        if loops:
            shape = buffer.memref_type.shape
            sizes = [factors.get(loop, [shape[dim]]) for dim, loop in enumerate(loops)]
            _set_expanded_operand(use, buffer, sizes, memory)
        dims = [new for loop in loops for new, old in enumerate(origins) if old == loop]
        new_maps.append(get_projection_map(len(origins), dims))
    op.set_attr("indexing_maps", get_array_attr(new_maps))
    op.set_attr("iterator_types", get_array_attr([iterators[loop] for loop in origins]))


def _set_expanded_operand(
    use: OpOperand, buffer: Value, factors: list[list[int]], memory: BufferAccessAnalysis
) -> None:
    """Set `use` to a view of `buffer` in which each dimension is split into its `factors`."""
    collapse = buffer.get_defining_op(memref.COLLAPSE_SHAPE)
    if collapse is not None and _get_factors(collapse) == factors:
        use.set(collapse.op_operands[0].value)
        return
    shape: list[int] = []
    groups: list[list[int]] = []
    for sizes in factors:
        groups.append(list(range(len(shape), len(shape) + len(sizes))))
        shape += sizes
    if len(shape) > len(groups):
        type = compute_expanded_type(buffer.memref_type, groups, tuple(shape))
        assert type is not None
        attrs: Attributes = {
            "reassociation": get_array_attr(
                [get_array_attr([get_integer_attr(dim) for dim in group]) for group in groups]
            ),
            "static_output_shape": get_int_array_attr(shape),
        }
        builder = create_builder_before(use.owner)
        buffer = memory.add_view(builder.create_value(memref.EXPAND_SHAPE, [buffer], type, attrs))
    use.set(buffer)
