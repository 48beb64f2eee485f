"""The types and attributes of the views and casts that the rewrite creates."""

from ir.analysis.casts import get_ranked_cast_source
from ir.core import layouts
from ir.core.attributes import Attributes
from ir.core.diagnostics import IRError
from ir.core.operation import Operation, Value
from ir.core.slices import SLICE_ATTRS
from ir.core.types import DYNAMIC, MemRefType, Type, get_memref_type


def get_slice_attrs(op: Operation) -> Attributes:
    """Return the attributes of the slice `op` without the discardable ones."""
    attrs = op.attrs
    return attrs if len(attrs) == len(SLICE_ATTRS) else {name: attrs[name] for name in SLICE_ATTRS}


def with_tensor_shape(tensor: Value, type: Type) -> Type:
    """Return `type` with the shape of `tensor`.

    An inferred function result type may have static sizes where `tensor` has dynamic ones, or the
    reverse.
    """
    if (
        not isinstance(type, MemRefType)
        or type.get_shape_or_none() == tensor.shaped_type.get_shape_or_none()
    ):
        return type
    shape = tensor.shaped_type.get_shape_or_none()
    return get_memref_type(
        shape, type.element_type, None if shape is None else type.layout, type.memory_space
    )


def infer_subview_type(op: Operation, source: MemRefType, shape: tuple[int, ...]) -> MemRefType:
    offsets, sizes = op.get_int_array("static_offsets"), op.get_int_array("static_sizes")
    type = layouts.infer_subview_type(
        source, offsets, sizes, op.get_int_array("static_strides"), shape
    )
    if type is None:
        raise IRError(f"cannot take a slice of '{source}', which is not strided", op.source_offset)
    return type


def is_contiguous(buffer: Value) -> bool:
    """Return whether `buffer`, or the source of its casts, has static row-major strides."""
    while (
        buffer.memref_type.layout is not None
        and (source := get_ranked_cast_source(buffer)) is not None
    ):
        buffer = source
    type = buffer.memref_type
    layout = layouts.get_strided_layout(type)
    if type.layout is None or layout is None:
        return type.layout is None
    expected_strides = layouts.compute_contiguous_strides(type.shape)
    for dim in range(type.rank):
        if type.shape[dim] != 1 and (
            expected_strides[dim] == DYNAMIC or expected_strides[dim] != layout.strides[dim]
        ):
            return False
    return True
