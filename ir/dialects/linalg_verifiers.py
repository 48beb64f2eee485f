"""The verifiers of the structured ops, `linalg.index` and `linalg.softmax`."""

from ir.core import types
from ir.core.operation import Operation
from ir.core.verifier import has_foreign_parent, require, require_types
from ir.dialects.linalg_checks import (
    verify_destinations,
    verify_equal_sizes,
    verify_maps,
    verify_operand_counts,
)
from ir.dialects.linalg_payloads import (
    get_arity,
    get_payload_type,
)
from ir.dialects.linalg_queries import (
    BROADCAST_KIND,
    FILL_KIND,
    GENERIC_KIND,
    SCALED_CONTRACT_KIND,
    compute_default_maps,
    get_elementwise_function,
    get_indexing_maps,
    get_info,
    get_loop_count,
    get_payload,
    get_reduction_dims,
    get_strides_or_dilations,
    is_structured,
    requires_equal_sizes,
)


def verify_structure(op: Operation) -> None:
    verify_destinations(op)
    maps = get_indexing_maps(op)
    verify_maps(op, maps, get_loop_count(op))
    if requires_equal_sizes(op):
        verify_equal_sizes(op, maps)
    if not op.regions:
        get_payload(op)  # Building the payload verifies the element types.


def _verify_complex_contraction(op: Operation) -> None:
    """Reject a conversion to a complex type, which no single op of a payload can express."""
    result = get_payload_type(op.op_operands[-1].value.type)
    for use in op.op_operands[:2] if isinstance(result, types.ComplexType) else []:
        source = get_payload_type(use.value.type)
        require(source is result, op, f"cannot convert '{source}' to '{result}' in a contraction")


def verify_named(op: Operation) -> None:
    spec = get_info(op).spec
    verify_operand_counts(
        op,
        get_arity(get_elementwise_function(op)) if spec is None else len(spec.subscripts) - 1,
        1,
    )
    if get_info(op).kind == FILL_KIND:
        value = op.op_operands[0].value.type
        require(not (value.is_tensor or value.is_buffer), op, "expected op with scalar input")
    if spec is not None:
        steps = get_strides_or_dilations(op, spec, "strides")
        steps += get_strides_or_dilations(op, spec, "dilations")
        require(0 not in steps, op, "expects strides and dilations other than 0")
    verify_structure(op)
    if spec is not None and spec.payload == "dot" and not spec.windows:
        _verify_complex_contraction(op)
    if spec is not None and "indexing_maps" in op.definition.attrs:
        for explicit, default_map in zip(
            get_indexing_maps(op)[:2], compute_default_maps(op), strict=False
        ):
            dims = set(explicit.result_dims)
            is_valid = dims <= set(default_map.result_dims) and spec.reduction_dims[-1] in dims
            require(is_valid, op, f"expects `{explicit}` to transpose or broadcast `{default_map}`")


def verify_contract(op: Operation) -> None:
    input_count = 4 if get_info(op).kind == SCALED_CONTRACT_KIND else 2
    verify_operand_counts(op, input_count, 1)
    maps = get_indexing_maps(op)
    require(len(maps) == input_count + 1, op, f"expects {input_count + 1} indexing maps")
    maps = maps[:: input_count // 2]  # Skip the maps of the scales.
    for map in maps:
        require(map.is_projected_permutation(), op, f"map `{map}` is not a projected permutation")
    verify_structure(op)
    _verify_complex_contraction(op)
    shared_dims = set(maps[0].result_dims) & set(maps[1].result_dims)
    require(
        0 < len(get_reduction_dims(op)), op, "indexing_maps do not specify a contracting dimension"
    )
    require(
        shared_dims >= set(get_reduction_dims(op)), op, "must contract dimensions of both inputs"
    )


def verify_dimensions(op: Operation) -> None:
    inputs = 1 if get_info(op).kind == BROADCAST_KIND else max(len(op.inits), 1)
    verify_operand_counts(op, inputs, inputs)
    dims, rank = op.get_int_array("dimensions"), get_loop_count(op)
    is_valid = len(set(dims) & set(range(rank))) == len(dims)
    require(is_valid, op, f"dimensions must be distinct and in the range [0, {rank - 1}]")
    require(
        get_info(op).kind == BROADCAST_KIND or list(dims) == sorted(dims),
        op,
        "needs sorted dimensions",
    )
    verify_structure(op)


def verify_transpose(op: Operation) -> None:
    verify_operand_counts(op, 1, 1)
    is_valid = sorted(op.get_int_array("permutation")) == list(range(get_loop_count(op)))
    require(is_valid, op, "permutation is not valid for the rank of the output")
    verify_structure(op)


def verify_map_op(op: Operation) -> None:
    verify_operand_counts(op, len(op.get_group_operands(0)), 1)
    verify_structure(op)


def verify_body(op: Operation) -> None:
    body = op.body
    expected = [get_payload_type(use.value.type) for use in op.op_operands]
    require_types(op, body.arguments, expected, "payload argument")
    terminator = body.terminator
    require(terminator.name == "linalg.yield", op, "expects its payload to end with 'linalg.yield'")
    outputs = [expected[use.index] for use in op.op_operands if use.group_index == 1]
    require_types(terminator, terminator.operands, outputs, "operand")


def verify_index(op: Operation) -> None:
    parent = op.parent
    if has_foreign_parent(op):  # It may implement `LinalgOp`.
        return
    if parent is None or not is_structured(parent):
        raise op.create_error("expected parent op with LinalgOp interface")
    # The parent is verified after its body, so its operands may be missing.
    loops = (
        get_loop_count(parent) if parent.op_operands or get_info(parent).kind == GENERIC_KIND else 0
    )
    require(
        0 <= op.get_int_attr("dim") < loops, op, f"expected a dim below the loop count, {loops}"
    )


def verify_softmax(op: Operation) -> None:
    verify_destinations(op)
    source, dest = op.op_operands[0].value.shaped_type, op.op_operands[1].value.shaped_type
    require(types.are_compatible_shapes(source, dest), op, "incompatible output shape")
    require(
        source.element_type is dest.element_type, op, "input and output must have one element type"
    )
    require(0 <= op.get_int_attr("dimension") < source.rank, op, "incorrect dimension specified")
