"""Strides and offsets of memrefs, and type inference for their views."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Final

from ir.core import affine
from ir.core.affine import AffineExpr, AffineMap
from ir.core.types import (
    DYNAMIC,
    MemRefType,
    ShapedType,
    StridedLayout,
    Type,
    are_compatible_shapes,
    are_compatible_sizes,
    get_memref_type,
    get_strided_layout_attr,
)

# For each collapsed dimension, the expanded dimensions that it consists of.
type ReassociationIndices = list[list[int]]

_MAX_SMALL_INT: Final = (1 << 60) - 1
_MAX_INT64: Final = (1 << 63) - 1


def multiply_sizes(left: int, right: int) -> int:
    """Return `left * right`: 0 if either is 0, else `DYNAMIC` for a dynamic factor or overflow."""
    if left == 0 or right == 0:
        return 0
    if left == DYNAMIC or right == DYNAMIC:
        return DYNAMIC
    product = left * right
    # In the compiled build, only the first comparison avoids arbitrary-precision integers.
    fits = -_MAX_SMALL_INT <= product <= _MAX_SMALL_INT or abs(product) <= _MAX_INT64
    return product if fits else DYNAMIC


def add_sizes(left: int, right: int) -> int:
    return DYNAMIC if left == DYNAMIC or right == DYNAMIC else left + right


def compute_contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for dim in range(len(shape) - 1, 0, -1):
        strides[dim - 1] = multiply_sizes(strides[dim], shape[dim]) or DYNAMIC
    return tuple(strides)


def get_dynamic_layout(rank: int) -> StridedLayout:
    return get_strided_layout_attr((DYNAMIC,) * rank, DYNAMIC)


def get_fully_dynamic_type(type: MemRefType) -> MemRefType:
    return type.with_layout(get_dynamic_layout(type.rank)) if type.has_rank else type


def has_identity_layout(type: MemRefType) -> bool:
    """Return whether `type` has the identity layout, which in MLIR includes `strided<[1]>`."""
    return type.layout is None or type.layout.text == "strided<[1]>"


def get_strided_layout(type: MemRefType) -> StridedLayout | None:
    """Return the strides and offset of `type`, or None if it is unranked or not strided."""
    layout = type.layout
    if isinstance(layout, StridedLayout):
        return layout
    if layout is None:
        return (
            get_strided_layout_attr(compute_contiguous_strides(type.shape), 0)
            if type.has_rank
            else None
        )
    if not isinstance(layout, AffineMap) or len(layout.results) != 1:
        return None
    terms = [0] * (type.rank + 1)
    if not _add_terms(layout.results[0], 1, terms):
        return None
    return get_strided_layout_attr(tuple(terms[:-1]), terms[-1])


def count_spanned_elements(type: MemRefType, sizes: list[int]) -> int | None:
    """Return the number of elements from the base to the end of a buffer of `type` with `sizes`.

    Return None if its layout is not strided, or has a dynamic or negative entry.
    """
    if has_identity_layout(type):
        return prod(sizes)
    layout = get_strided_layout(type)
    if layout is None or layout.offset < 0 or any(stride < 0 for stride in layout.strides):
        return None
    distances = [max(size - 1, 0) * layout.strides[dim] for dim, size in enumerate(sizes)]
    return layout.offset + sum(distances) + 1


def may_self_overlap(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    """Return whether the static `strides` may map two indices of `shape` to one element."""
    dims = [
        (abs(stride), 2 if size == DYNAMIC else size)
        for size, stride in zip(shape, strides, strict=True)
        if size != 1 and stride != DYNAMIC
    ]
    span = 0
    for stride, size in [] if 0 in shape else sorted(dims):
        if stride == 0 or (stride <= span and DYNAMIC not in shape):
            return True
        span += stride * (size - 1)
    return False


def has_overlapping_layout(type: Type) -> bool:
    if not isinstance(type, MemRefType) or type.layout is None:
        return False
    layout = get_strided_layout(type)
    return layout is not None and may_self_overlap(type.shape, layout.strides)


def is_strided(type: MemRefType) -> bool:
    return type.has_rank if type.layout is None else get_strided_layout(type) is not None


def _add_terms(expr: AffineExpr, factor: int, terms: list[int]) -> bool:
    """Add `expr * factor` to the strides in `terms`, whose last entry is the offset."""
    if expr.kind == affine.DIM:
        terms[expr.value] = add_sizes(terms[expr.value], factor)
    elif not expr.has_dims:
        terms[-1] = add_sizes(terms[-1], multiply_sizes(factor, _get_static_value(expr)))
    elif expr.kind == affine.ADD:
        return all(_add_terms(operand, factor, terms) for operand in expr.operands)
    elif expr.kind == affine.MUL:
        return _add_terms(
            expr.operands[0], multiply_sizes(factor, _get_static_value(expr.operands[1])), terms
        )
    else:
        return False
    return True


def _get_static_value(expr: AffineExpr) -> int:
    return expr.value if expr.kind == affine.CONSTANT else DYNAMIC


def count_layout_symbols(type: MemRefType) -> int:
    """Return the number of symbol operands that an allocation of `type` requires."""
    layout = type.layout
    if isinstance(layout, StridedLayout):
        return layout.strides.count(DYNAMIC) + (layout.offset == DYNAMIC)
    return layout.symbol_count if isinstance(layout, AffineMap) else 0


def are_cast_compatible(source: MemRefType, target: MemRefType) -> bool:
    """Return whether `memref.cast` from `source` to `target` is valid."""
    if (
        source.element_type is not target.element_type
        or source.memory_space is not target.memory_space
    ):
        return False
    if not (source.has_rank and target.has_rank):
        return source.has_rank or target.has_rank
    if not are_compatible_shapes(source, target):
        return False
    if source.layout is target.layout:
        return True
    source_layout, target_layout = get_strided_layout(source), get_strided_layout(target)
    if (
        source_layout is None
        or target_layout is None
        or not are_compatible_sizes(source_layout.offset, target_layout.offset)
    ):
        return False
    for dim in range(source.rank):
        if not are_compatible_sizes(source_layout.strides[dim], target_layout.strides[dim]):
            return False
    return True


def is_guaranteed_cast_compatible(source: MemRefType, target: MemRefType) -> bool:
    """Return whether a cast from `source` to `target` is valid for every run-time layout."""
    if not (source.has_rank and are_cast_compatible(source, target)):
        return False
    if not target.has_rank or source.layout is target.layout:
        return True
    # The identity layout implies contiguity, even if a stride is dynamic.
    if target.layout is None and DYNAMIC in compute_contiguous_strides(target.shape):
        return False
    return preserves_dynamic_layout(source, target)


def preserves_dynamic_layout(source: MemRefType, target: MemRefType) -> bool:
    """Return whether both types are strided, and no dynamic offset or stride becomes static."""
    source_layout, target_layout = get_strided_layout(source), get_strided_layout(target)
    if source_layout is None or target_layout is None:
        return False
    source_entries = (*source_layout.strides, source_layout.offset)
    for index, entry in enumerate((*target_layout.strides, target_layout.offset)):
        if entry != DYNAMIC and source_entries[index] == DYNAMIC:
            return False
    return True


def get_non_reduced_dims(sizes: tuple[int, ...], shape: tuple[int, ...]) -> list[int] | None:
    """Return the dimensions of `sizes` that a rank reduction to `shape` keeps.

    Only dimensions of size 1 can be dropped. Return None if no rank reduction yields `shape`.
    """
    non_reduced_dims: list[int] = []
    for dim, size in enumerate(sizes):
        if len(non_reduced_dims) < len(shape) and size == shape[len(non_reduced_dims)]:
            non_reduced_dims.append(dim)
        elif size != 1:
            return None
    return non_reduced_dims if len(non_reduced_dims) == len(shape) else None


def infer_non_reduced_dims(
    sizes: Sequence[int], strides: Sequence[int], reduced_strides: Sequence[int]
) -> list[int]:
    """Return the dimensions that MLIR takes a rank-reducing subview to keep.

    `sizes` and `strides` are those of the view before the reduction. If not all dimensions of
    size 1 are dropped, MLIR drops the first ones whose stride `reduced_strides` has less often.
    """
    if len(sizes) - sizes.count(1) == len(reduced_strides):
        return [dim for dim, size in enumerate(sizes) if size != 1]
    dropped_strides = Counter(strides) - Counter(reduced_strides)
    non_reduced_dims: list[int] = []
    for dim, size in enumerate(sizes):
        if size == 1 and dropped_strides[strides[dim]] > 0:
            dropped_strides[strides[dim]] -= 1
        else:
            non_reduced_dims.append(dim)
    return non_reduced_dims


def infer_subview_type(
    source: MemRefType,
    offsets: tuple[int, ...],
    sizes: tuple[int, ...],
    strides: tuple[int, ...],
    shape: tuple[int, ...],
) -> MemRefType | None:
    """Return the type of a subview of `source`, rank-reduced to `shape`, or None if invalid."""
    layout, non_reduced_dims = get_strided_layout(source), get_non_reduced_dims(sizes, shape)
    if layout is None or non_reduced_dims is None:
        return None
    offset = layout.offset
    for dim in range(source.rank):
        offset = add_sizes(offset, multiply_sizes(offsets[dim], layout.strides[dim]))
    full_strides = [multiply_sizes(layout.strides[dim], strides[dim]) for dim in range(source.rank)]
    result_strides = tuple([full_strides[dim] for dim in non_reduced_dims])
    if len(non_reduced_dims) < len(full_strides):
        inferred = infer_non_reduced_dims(sizes, full_strides, result_strides)
        if tuple([sizes[dim] for dim in inferred]) == shape:
            result_strides = tuple([full_strides[dim] for dim in inferred])
    return get_memref_type(
        shape,
        source.element_type,
        get_strided_layout_attr(result_strides, offset),
        source.memory_space,
    )


def compute_collapsed_shape(type: ShapedType, groups: ReassociationIndices) -> tuple[int, ...]:
    shape: list[int] = []
    for group in groups:
        size = 1
        for dim in group:
            size = multiply_sizes(size, type.shape[dim])
        # MLIR's verifier requires a dynamic size even where another size of the group is 0.
        shape.append(DYNAMIC if DYNAMIC in [type.shape[dim] for dim in group] else size)
    return tuple(shape)


def compute_collapsed_type(
    source: MemRefType, groups: ReassociationIndices, is_strict: bool
) -> MemRefType | None:
    """Return the type of `source` with `groups` collapsed, or None if a group is not contiguous.

    With `is_strict`, a group whose contiguity depends on dynamic values also yields None.
    """
    shape = compute_collapsed_shape(source, groups)
    if has_identity_layout(source):
        return get_memref_type(shape, source.element_type, None, source.memory_space)
    layout = get_strided_layout(source)
    if layout is None:
        return None
    strides: list[int] = []
    for group in groups:
        last = len(group) - 1
        while last and source.shape[group[last]] == 1:
            last -= 1
        is_stride_unknown = last > 0 and source.shape[group[last]] == DYNAMIC
        expected = DYNAMIC if is_stride_unknown else layout.strides[group[last]]
        strides.append(expected)
        for index in range(len(group) - 1, 0, -1):
            expected = multiply_sizes(expected, source.shape[group[index]])
            actual = layout.strides[group[index - 1]]
            if source.shape[group[index - 1]] == 1:
                continue
            is_dynamic = expected == DYNAMIC or actual == DYNAMIC
            if is_strict if is_dynamic else expected != actual:
                return None
    collapsed = get_strided_layout_attr(tuple(strides), layout.offset)
    return get_memref_type(shape, source.element_type, collapsed, source.memory_space)


def compute_expanded_type(
    source: MemRefType, groups: ReassociationIndices, shape: tuple[int, ...]
) -> MemRefType | None:
    """Return the type of `source` expanded to `shape`, or None if `source` is not strided."""
    if has_identity_layout(source):
        return get_memref_type(shape, source.element_type, None, source.memory_space)
    layout = get_strided_layout(source)
    if layout is None:
        return None
    strides = [1] * len(shape)
    for index, group in enumerate(groups):
        stride = layout.strides[index]
        for dim in reversed(group):
            strides[dim] = stride
            stride = multiply_sizes(stride, shape[dim])
    expanded = get_strided_layout_attr(tuple(strides), layout.offset)
    return get_memref_type(shape, source.element_type, expanded, source.memory_space)
