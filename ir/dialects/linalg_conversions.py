"""Converts structured ops to forms that other LLVM releases have."""

from ir.core.attributes import get_array_attr
from ir.core.builder import create_builder_before
from ir.core.constraints import (
    TENSOR_OR_MEMREF,
)
from ir.core.operation import Operation, Region
from ir.dialects import linalg_syntax as syntax
from ir.dialects.linalg_payloads import (
    PayloadBuilder,
    get_payload_type,
)
from ir.dialects.linalg_queries import (
    ELEMENTWISE_KINDS,
    PARALLEL_ITERATOR,
    REDUCTION_ITERATOR,
    UNSIGNED_CAST,
    compute_default_maps,
    get_elementwise_function,
    get_indexing_maps,
    get_loop_count,
    get_payload,
    get_reduction_dims,
)
from ir.dialects.loader import lookup_definition


def generalize_op(op: Operation) -> None:
    """Turn the structured `op` into the equivalent `linalg.generic` in place."""
    reduction_dims = get_reduction_dims(op)
    iterators = [
        REDUCTION_ITERATOR if loop in reduction_dims else PARALLEL_ITERATOR
        for loop in range(get_loop_count(op))
    ]
    attrs = op.get_discardable_attrs()
    attrs.pop(syntax.MEMOIZED_MAPS, None)
    attrs["indexing_maps"] = get_array_attr(get_indexing_maps(op))
    attrs["iterator_types"] = get_array_attr(iterators)
    if not op.regions:
        payload = get_payload(op)
        op.add_region(Region()).add_block(payload)
    op.definition, op.attrs = lookup_definition("linalg.generic"), attrs


def convert_to_elementwise(op: Operation) -> None:
    """Turn the named elementwise `op` into a `linalg.elementwise`, if it has no scalar input."""
    if any(not TENSOR_OR_MEMREF.accepts(value.type) for value in op.operands) or (
        len(set(get_indexing_maps(op))) > 1
    ):
        generalize_op(op)
        return
    op.set_attr("kind", ELEMENTWISE_KINDS.parse_attr(get_elementwise_function(op)))
    op.set_attr(syntax.MEMOIZED_MAPS, None)
    op.definition = lookup_definition("linalg.elementwise")


def convert_transposed_matmul(op: Operation) -> None:
    op.set_attr("indexing_maps", get_array_attr(get_indexing_maps(op)))
    op.set_attr(syntax.MEMOIZED_MAPS, None)
    op.definition = lookup_definition(op.name.partition("_transpose")[0])


def has_explicit_semantics(op: Operation) -> bool:
    """Return whether the matmul `op` has maps, or a cast of a batch op, other than the defaults."""
    maps = op.attrs.get("indexing_maps")
    if maps is not None and op.get_array_items("indexing_maps") != compute_default_maps(op):
        return True
    return op.name != "linalg.matmul" and op.attrs.get("cast") is UNSIGNED_CAST


def lacks_init_argument(op: Operation) -> bool:
    blocks = op.regions[0].blocks
    return bool(blocks and op.inits) and len(blocks[0].arguments) == len(op.op_operands) - 1


def add_init_argument(op: Operation) -> None:
    op.body.add_argument(get_payload_type(op.op_operands[-1].value.type))


def remove_init_argument(op: Operation) -> None:
    if op.body.arguments[-1].first_use is None:
        op.body.set_arguments(op.body.arguments[:-1])
    else:
        generalize_op(op)


def has_implicit_cast(op: Operation) -> bool:
    """Return whether the value of the `linalg.fill` `op` is a scalar of another element type."""
    if op.get_group_sizes() != [1, 1]:
        return False
    value, init = op.op_operands[0].value.type, op.op_operands[1].value.type
    return value.kind == value.element_kind and value is not get_payload_type(init)


def materialize_cast(op: Operation) -> None:
    builder = PayloadBuilder(op)
    builder.builder = create_builder_before(op)
    op.op_operands[0].set(builder.emit_cast(op.op_operands[0].value, builder.output.type))
