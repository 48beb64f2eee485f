"""Mixed lists of constants and index values, and slices: offsets, sizes and strides."""

from collections.abc import Callable
from typing import Final, final

from ir.core.attributes import Attributes, get_int_array_attr
from ir.core.builder import Builder
from ir.core.constraints import DENSE_I64_ARRAY, INDEX, Property, TypeConstraint, variadic
from ir.core.layouts import get_non_reduced_dims
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.types import DYNAMIC, ShapedType, Type, format_size

type OpFoldResult = int | Value

SLICE_OPERANDS: Final[dict[str, TypeConstraint]] = {
    "offsets": variadic(INDEX),
    "sizes": variadic(INDEX),
    "strides": variadic(INDEX),
}
SLICE_ATTRS: Final[dict[str, Property]] = {
    "static_offsets": DENSE_I64_ARRAY,
    "static_sizes": DENSE_I64_ARRAY,
    "static_strides": DENSE_I64_ARRAY,
}
_STATIC_ATTR_NAMES: Final[list[str]] = list(SLICE_ATTRS)
SLICE_SYNTAX: Final = (
    "`` mixed($offsets, $static_offsets) mixed($sizes, $static_sizes) "
    "mixed($strides, $static_strides)"
)


def get_mixed_values(static: tuple[int, ...], dynamic: list[Value]) -> list[OpFoldResult]:
    """Return `static` with each `DYNAMIC` entry replaced by the next value of `dynamic`."""
    mixed: list[OpFoldResult] = []
    dynamic_index = 0
    for entry in static:
        if entry == DYNAMIC:
            mixed.append(dynamic[dynamic_index])
            dynamic_index += 1
        else:
            mixed.append(entry)
    return mixed


def get_mixed_operands(op: Operation, group: str, static: str) -> list[OpFoldResult]:
    """Merge the operand group `group` of `op` with its array attribute named `static`."""
    entries = op.get_int_array(static)
    for entry in entries:
        if entry == DYNAMIC and (dynamic := op.get_operands(group)):
            return get_mixed_values(entries, dynamic)
    return list(entries)


def get_static_values(entries: list[OpFoldResult]) -> tuple[int, ...]:
    """Return `entries` with each SSA value replaced by `DYNAMIC`."""
    return tuple([entry if isinstance(entry, int) else DYNAMIC for entry in entries])


def get_dynamic_values(entries: list[OpFoldResult]) -> list[Value]:
    return [entry for entry in entries if isinstance(entry, Value)]


def verify_mixed_list(op: Operation, group: str, static: str, length: int) -> tuple[int, ...]:
    """Return the attribute `static`, checked to have `length` entries.

    `group` must have one operand per dynamic entry.
    """
    entries, group_index = op.get_int_array(static), op.get_group_index(group)
    if len(entries) != length:
        raise op.create_error(f"expected {length} {group} values, got {len(entries)}")
    expected = actual = 0
    for entry in entries:
        if entry == DYNAMIC:
            expected += 1
    for use in op.op_operands:
        if use.group_index == group_index:
            actual += 1
    if expected != actual:
        raise op.create_error(f"expected {expected} dynamic {group} values, got {actual}")
    return entries


@final
class Slice:
    """The offset, size and stride in each dimension of a subview or a tensor slice."""

    def __init__(
        self, offsets: list[OpFoldResult], sizes: list[OpFoldResult], strides: list[OpFoldResult]
    ) -> None:
        self.offsets = offsets
        self.sizes = sizes
        self.strides = strides

    @staticmethod
    def from_op(op: Operation) -> Slice:
        return Slice(
            get_mixed_operands(op, "offsets", "static_offsets"),
            get_mixed_operands(op, "sizes", "static_sizes"),
            get_mixed_operands(op, "strides", "static_strides"),
        )

    def covers_shape(
        self, shape: tuple[int, ...], get_constant: Callable[[OpFoldResult], int | None]
    ) -> bool:
        """Return whether this slice selects every element of the static `shape`, in order.

        `get_constant` returns the value of an offset, size or stride, or None if it is unknown.
        """
        for dim, extent in enumerate(shape):
            if (
                extent == DYNAMIC
                or get_constant(self.sizes[dim]) != extent
                or get_constant(self.offsets[dim]) != 0
                or get_constant(self.strides[dim]) != 1
            ):
                return False
        return True

    def get_static_attrs(self) -> Attributes:
        return {
            "static_offsets": get_int_array_attr(get_static_values(self.offsets)),
            "static_sizes": get_int_array_attr(get_static_values(self.sizes)),
            "static_strides": get_int_array_attr(get_static_values(self.strides)),
        }

    def get_dynamic_operands(self) -> list[Value]:
        return get_dynamic_values(self.offsets + self.sizes + self.strides)

    def create_op(
        self,
        builder: Builder,
        definition: OpDefinition,
        leading_operands: list[Value],
        results: list[Type],
    ) -> Operation:
        """Create an op whose operands are `leading_operands`, then this slice's dynamic entries."""
        sizes = [1] * len(leading_operands)
        sizes += [
            len(get_dynamic_values(entries)) for entries in (self.offsets, self.sizes, self.strides)
        ]
        return builder.create(
            definition,
            leading_operands + self.get_dynamic_operands(),
            results,
            self.get_static_attrs(),
            sizes,
        )


def have_identical_slices(first: Operation, second: Operation) -> bool:
    """Return whether `second` has a slice, and spells it as `first`, which must have one."""
    if "static_strides" not in second.definition.attrs:
        return False
    for name in _STATIC_ATTR_NAMES:
        if first.attrs[name] is not second.attrs[name]:
            return False
    for offset in range(1, len(first.op_operands)):
        value = first.op_operands[-offset].value
        if value.type.is_tensor or value.type.is_buffer:
            break
        if value is not second.op_operands[-offset].value:
            return False
    return True


def verify_slice(op: Operation, base_type: ShapedType, slice_type: ShapedType) -> None:
    """Check that the slice of `op` lies within `base_type` and has the shape of `slice_type`."""
    offsets = verify_mixed_list(op, "offsets", "static_offsets", base_type.rank)
    sizes = verify_mixed_list(op, "sizes", "static_sizes", base_type.rank)
    strides = verify_mixed_list(op, "strides", "static_strides", base_type.rank)
    if base_type.element_type is not slice_type.element_type:
        raise op.create_error(f"expected element type to be '{base_type.element_type}'")
    for dim in range(base_type.rank):
        offset, size, stride, extent = offsets[dim], sizes[dim], strides[dim], base_type.shape[dim]
        if (offset < 0 and offset != DYNAMIC) or (size < 0 and size != DYNAMIC):
            raise op.create_error("expected offsets and sizes to be non-negative")
        if offset == DYNAMIC or extent == DYNAMIC:
            continue
        if offset >= extent:
            raise op.create_error(f"offset {dim} is out-of-bounds: {offset} >= {extent}")
        if size != DYNAMIC and stride != DYNAMIC and offset + (size - 1) * stride >= extent:
            last = offset + (size - 1) * stride
            raise op.create_error(
                f"slice along dimension {dim} runs out-of-bounds: {last} >= {extent}"
            )
    if sizes != slice_type.shape and get_non_reduced_dims(sizes, slice_type.shape) is None:
        expected = "x".join([format_size(size) for size in sizes])
        raise op.create_error(
            f"expected a type of shape {expected} or a rank-reduced one, not '{slice_type}'"
        )
