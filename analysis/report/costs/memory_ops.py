"""The memory that an op allocates or frees, according to its `counted_effects`."""

from math import prod

from analysis.report.costs.cost_model import Cost, create_factor, create_unknown
from analysis.report.costs.sizes import SizeAnalysis
from ir.analysis.integer_ranges import compute_result_extents
from ir.core import interfaces, traits
from ir.core.affine import AffineMap
from ir.core.layouts import count_spanned_elements
from ir.core.operation import Operation, Value
from ir.core.types import MemRefType, Type


def get_allocated_values(op: Operation, effect: int) -> list[Value]:
    """Return the results of `op` that may be new memory, if it has the allocation `effect`."""
    effects = op.definition.counted_effects
    if not effects & effect:
        return []
    if effects & interfaces.ALLOCATE_STACK:
        return op.results
    return [result for result in op.results if result.type.is_buffer]


def get_allocated_size(value: Value, sizes: SizeAnalysis) -> Cost:
    """Return the size of the new `value`: a buffer, or the pointer of an `llvm.alloca`."""
    type = value.type
    if isinstance(type, MemRefType) and type.layout is not None:
        return _get_spanned_size(value, sizes)
    if type.is_buffer:
        return sizes.get_byte_size(value)
    element_type = value.owner.attrs["elem_type"]
    assert isinstance(element_type, Type)
    count = sizes.evaluate_integer(value.owner.op_operands[0].value).to_cost()
    return sizes.get_element_cost(element_type).multiply(count)


def _get_spanned_size(buffer: Value, sizes: SizeAnalysis) -> Cost:
    """Return the bytes from the base to the end of `buffer`, with the gaps of its layout."""
    type, size = buffer.memref_type, sizes.get_byte_size(buffer)
    dims = range(type.rank)
    shape = [sizes.get_common_size([(buffer, dim)]).get_estimate() for dim in dims]
    count = count_spanned_elements(type, shape)
    if count is None and isinstance(type.layout, AffineMap):
        extents = compute_result_extents(type.layout, shape)
        count = None if extents is None else prod(extents)
    element, text = sizes.get_element_cost(type.element_type), f"span({buffer.name or '?'})"
    if count is None:  # An op that takes no sizes, such as a clone, chooses a contiguous layout.
        is_requested = bool(buffer.owner.definition.dynamic_sizes)
        return (
            size.multiply(create_unknown(f"stride({buffer.name or '?'})", sizes.assumed))
            if is_requested
            else size
        )
    if count == prod(shape) or not size.coefficient:
        return size
    return element.multiply(
        Cost(count) if type.is_static else create_factor(text, count, [0.0, 1.0])
    )


def may_allocate_unknown_size(op: Operation) -> bool:
    """Return whether `op` is an unknown op that returns a memref and takes none."""
    definition = op.definition
    return (
        definition.has_any_trait(traits.UNREGISTERED)
        and not definition.counted_effects & interfaces.ALLOCATE
        and any(isinstance(result.type, MemRefType) for result in op.results)
        and not any(use.value.type.is_buffer for use in op.op_operands)
    )


def get_freed_buffer(op: Operation) -> Value | None:
    """Return the buffer that `op` frees unconditionally, if any."""
    definition = op.definition
    if definition.counted_effects & interfaces.FREE and "conditions" not in definition.groups:
        for use in op.op_operands:
            if use.value.type.is_buffer:
                return use.value
    return None
