"""Views of a buffer: overlap between two views, and their types when the buffer is replaced."""

from typing import Final, final

from analysis.optimize.memref.access_analysis import (
    BufferAccessAnalysis,
    get_view_source,
    is_shape_query,
)
from ir.analysis.constant_folding import get_subview_source_dims
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.analysis.slice_bounds import HyperrectangularSlice, create_full_slice
from ir.core import layouts, traits
from ir.core.affine import AffineMap
from ir.core.builder import Builder, create_builder_before
from ir.core.operation import Operation, OpOperand, Value
from ir.core.slices import Slice
from ir.core.types import (
    VECTOR_KIND,
    MemRefType,
    are_compatible_shapes,
    get_memref_type,
    get_strided_layout_attr,
)
from ir.dialects import linalg, memref
from ir.dialects.common.reshapes import get_reassociation_indices
from ir.transforms.insertion_points import create_builder_before_anchor
from ir.transforms.patterns.memref import infer_slice_type

_MAX_DEPTH: Final = 16


def get_view_chain(view: Value) -> list[Value]:
    """Return `view` and its transitive sources, at most `_MAX_DEPTH` values."""
    chain = [view]
    while len(chain) < _MAX_DEPTH and (source := get_view_source(chain[-1])) is not None:
        chain.append(source)
    return chain


def strip_reshapes(view: Value) -> tuple[Value, list[Operation]]:
    """Return the buffer that `view` covers entirely, and the reshapes from `view` back to it."""
    ops: list[Operation] = []
    while len(ops) < _MAX_DEPTH and (op := view.defining_op) is not None:
        view_like = op.definition.view
        if view_like is None or not view_like.is_reshape:
            break
        ops.append(op)
        view = view_like.get_source(op).value
    return view, ops


def fold_reshaped_allocation(view: Value, memory: BufferAccessAnalysis) -> None:
    """Give an allocation the static shape of `view`, if that reshape is its only use."""
    reshape = view.defining_op
    if reshape is None or reshape.definition not in (memref.EXPAND_SHAPE, memref.COLLAPSE_SHAPE):
        return
    buffer = reshape.op_operands[0].value
    if buffer.get_defining_op(memref.ALLOC) is None or buffer.single_use is None:
        return
    if all(
        type.is_static and type.layout is None for type in (buffer.memref_type, view.memref_type)
    ):
        buffer.type = view.type
        view.replace_all_uses_with(buffer)
        memory.erase_op(reshape)


@final
class SubviewBounds:
    """The bounds of a view: one slice for each sequence of nested subviews, in its source."""

    def __init__(self, view: Value, linear_exprs: LinearExprAnalysis) -> None:
        self._boxes: dict[Value, HyperrectangularSlice] = {}
        # The source of the last sequence of subviews, if the view equals its slice.
        self._base: Value | None = None
        for current in reversed(get_view_chain(view)[:-1]):
            op = current.owner
            source = op.op_operands[0].value
            if op.definition is memref.SUBVIEW:
                self._apply_subview(op, source, linear_exprs)
            elif not (
                op.definition is memref.CAST
                and source.memref_type.has_rank
                and current.memref_type.has_rank
            ):
                self._base = None

    def _apply_subview(
        self, subview: Operation, source: Value, linear_exprs: LinearExprAnalysis
    ) -> None:
        base = self._base or source
        parent = self._boxes.get(base) or create_full_slice(source.memref_type.shape)
        box = parent.compose_slice_op(subview, linear_exprs)
        self._base = None if box is None else base
        if box is not None:
            self._boxes[base] = box

    @property
    def is_subview(self) -> bool:
        return bool(self._boxes)

    def is_disjoint_from(self, other: SubviewBounds) -> bool:
        other_bounds = other._boxes
        return any(
            base in other_bounds and box.is_disjoint_from(other_bounds[base])
            for base, box in self._boxes.items()
        )

    def is_equivalent_to(self, other: SubviewBounds) -> bool:
        """Return whether this view and `other` have the same elements in the same order."""
        if self._base is None or self._base is not other._base:
            return False
        own_bounds, other_bounds = self._boxes[self._base], other._boxes[self._base]
        return (
            own_bounds.dims == other_bounds.dims
            and own_bounds.is_subset_of(other_bounds)
            and other_bounds.is_subset_of(own_bounds)
        )


def filter_overlapping_uses(
    view: Value, uses: list[OpOperand], linear_exprs: LinearExprAnalysis
) -> list[OpOperand]:
    """Return the `uses` whose value may share an element with `view`."""
    if not uses or not (bounds := SubviewBounds(view, linear_exprs)).is_subview:
        return uses
    return [
        use for use in uses if not bounds.is_disjoint_from(SubviewBounds(use.value, linear_exprs))
    ]


@final
class AllocationReplacement:
    """Plans the type changes for replacing `alloc` with a view that has the layout of `prototype`.

    If `is_possible`, `replace_with_view` applies them.
    """

    def __init__(
        self, alloc: Operation, prototype: MemRefType, memory: BufferAccessAnalysis
    ) -> None:
        self._memory = memory
        self._alloc = alloc
        self._type = alloc.result.memref_type.with_layout(prototype.layout)
        self._retyped: list[tuple[Value, MemRefType]] = []
        # The uses that require their current type.
        self._uses_needing_cast: list[OpOperand] = []
        self._subviews: list[Operation] = []  # The subviews whose source layout changes.
        is_new = (alloc, self._type) not in memory.rejected_layouts
        self.is_possible = (
            prototype.memory_space is self._type.memory_space
            and is_new
            and self._plan_type_changes()
        )
        if not self.is_possible:
            memory.rejected_layouts.add((alloc, self._type))

    def _plan_type_changes(self) -> bool:
        if self._type is self._alloc.result.type:
            return True
        if not layouts.is_strided(self._type) or self._alloc.result.memref_type.layout is not None:
            return False
        self._retyped.append((self._alloc.result, self._type))
        for value, type in self._retyped:
            for use in value.uses:
                op = use.owner
                if _accepts_any_layout(op):
                    continue
                result_type = _infer_view_type(op, type) if use.index == 0 else None
                if result_type is None:
                    if not layouts.is_guaranteed_cast_compatible(type, value.memref_type):
                        return False
                    self._uses_needing_cast.append(use)
                    continue
                if result_type is not op.result.type:
                    self._retyped.append((op.result, result_type))
                if op.definition is memref.SUBVIEW:
                    self._subviews.append(op)
        return True

    def replace_with_view(self, view: Value) -> None:
        """Replace the allocation with `view`, which must dominate it."""
        memory = self._memory
        for use in self._uses_needing_cast:
            use.set(
                _create_cast(
                    create_builder_before_anchor(use.owner),
                    use.value,
                    use.value.memref_type,
                    memory,
                )
            )
        for value, type in self._retyped:
            value.type = type
        if view.type is not self._type:
            view = _create_cast(create_builder_before(self._alloc), view, self._type, memory)
        memory.replace_allocation(self._alloc, view)
        for subview in self._subviews:
            memref.disambiguate_dropped_dims(subview)


def _accepts_any_layout(op: Operation) -> bool:
    """Return whether `op` is valid for every strided layout of its buffer operands."""
    definition = op.definition
    if definition.has_any_trait(traits.INDEXED_ACCESS):
        # A vector access needs a unit stride, unless it is a transfer with a permutation map.
        return "permutation_map" in definition.attrs or not any(
            value.type.kind == VECTOR_KIND for value in op.operands + op.results
        )
    if definition.copy is not None or is_shape_query(op):
        return True
    return linalg.is_structured(op) or definition is linalg.SOFTMAX


def _create_cast(
    builder: Builder, view: Value, type: MemRefType, memory: BufferAccessAnalysis
) -> Value:
    return memory.add_view(builder.create_value(memref.CAST, [view], type))


def _infer_view_type(op: Operation, source: MemRefType) -> MemRefType | None:
    """Return the result type of the view `op` for the source type `source`, or None if invalid."""
    definition = op.definition
    if definition is memref.SUBVIEW:
        return infer_slice_type(source, Slice.from_op(op), get_subview_source_dims(op))
    if definition is memref.COLLAPSE_SHAPE:
        return layouts.compute_collapsed_type(source, get_reassociation_indices(op), is_strict=True)
    if definition is memref.EXPAND_SHAPE:
        return layouts.compute_expanded_type(
            source, get_reassociation_indices(op), op.result.memref_type.shape
        )
    if definition is memref.TRANSPOSE:
        permutation = op.attrs["permutation"]
        assert isinstance(permutation, AffineMap)
        return infer_transposed_type(source, list(permutation.result_dims))
    if definition is not memref.CAST or not op.result.memref_type.has_rank:
        return None
    result = op.result.memref_type
    return (
        result
        if layouts.is_guaranteed_cast_compatible(source, result)
        else result.with_layout(source.layout)
    )


def infer_transposed_type(source: MemRefType, dims: list[int]) -> MemRefType | None:
    """Return the type of the view that has the dimensions `dims` of `source`, if it is strided."""
    layout = layouts.get_strided_layout(source)
    if layout is None:
        return None
    return get_memref_type(
        tuple([source.shape[dim] for dim in dims]),
        source.element_type,
        get_strided_layout_attr(tuple([layout.strides[dim] for dim in dims]), layout.offset),
        source.memory_space,
    )


def skip_transposes(view: Value, dims: list[int]) -> tuple[Value, list[int]]:
    """Return the buffer that `view` transposes, and the dimensions of it that are `dims`."""
    while (op := view.get_defining_op(memref.TRANSPOSE)) is not None:
        permutation = op.attrs["permutation"]
        assert isinstance(permutation, AffineMap)
        view, dims = op.op_operands[0].value, [permutation.result_dims[dim] for dim in dims]
    return view, dims


def is_transposed_view(view: Value) -> bool:
    return any(item.get_defining_op(memref.TRANSPOSE) is not None for item in get_view_chain(view))


def infer_types_before_reshapes(
    reshapes: list[Operation], type: MemRefType
) -> list[MemRefType] | None:
    """Return the type after inverting each of `reshapes` on a view of `type`, or None."""
    types: list[MemRefType] = []
    for op in reshapes:
        source, source_type = op.op_operands[0].value.memref_type, None
        if not source.has_rank or not type.has_rank or op.definition is memref.RESHAPE:
            return None
        if op.definition is memref.CAST:
            source_type = (
                source.with_layout(type.layout) if are_compatible_shapes(source, type) else None
            )
        elif not source.is_static or type.shape != op.result.memref_type.shape:
            return None
        elif op.definition is memref.COLLAPSE_SHAPE:
            source_type = layouts.compute_expanded_type(
                type, get_reassociation_indices(op), source.shape
            )
        else:
            source_type = layouts.compute_collapsed_type(
                type, get_reassociation_indices(op), is_strict=True
            )
        if source_type is None:
            return None
        type = source_type
        types.append(type)
    return types
