"""Prevents the body of a `tensor.pad` from executing for the interior (source) elements.

A pad bufferizes to a `linalg.map` of its body over the whole result, followed by an insertion of
the source.
"""

from ir.analysis.side_effects import WRITES, get_recursive_effects
from ir.core.builder import add_body, create_builder_at_end, create_builder_before
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.slices import get_mixed_operands
from ir.core.types import I1, INDEX
from ir.dialects import arith, scf
from ir.transforms.size_arithmetic import get_mixed_size


def can_run_on_interior(pad: Operation) -> bool:
    """Return whether executing the body of `pad` for the interior elements is unobservable."""
    if pad.body.first is pad.body.terminator:
        return True
    from ir.analysis.speculation import may_not_return, may_trap  # noqa: PLC0415 (rarely needed)

    always_runs, varying = _adds_elements(pad), set(pad.body.arguments)
    for op in pad.body.ops[:-1]:
        nested = walk_pre_order(op)
        if get_recursive_effects(op) & WRITES:
            return False
        is_varying = any(
            use.value in varying for nested_op in nested for use in nested_op.op_operands
        )
        if is_varying:
            varying.update(op.results)
        if is_varying or not always_runs:
            if may_trap(op) or any(may_not_return(nested_op) for nested_op in nested):
                return False
    return True


def _adds_elements(pad: Operation) -> bool:
    """Return whether `pad` statically adds an element, so that its body executes at least once."""
    low, high = pad.get_int_array("static_low"), pad.get_int_array("static_high")
    is_padded = [low[dim] > 0 or high[dim] > 0 for dim in range(len(low))]
    source = pad.op_operands[0].value.shaped_type.shape
    is_nonempty = all(padded or source[dim] > 0 for dim, padded in enumerate(is_padded))
    return any(is_padded) and is_nonempty and len(pad.op_operands) == 1 and min(low + high) >= 0


def guard_against_interior(map: Operation, pad: Operation) -> None:
    """Guard the body of `map`, which starts with one `linalg.index` for each dimension of `pad`."""
    source, ops, terminator = pad.op_operands[0].value, map.body.ops, map.body.terminator
    rank, outer_builder, body_builder = (
        source.shaped_type.rank,
        create_builder_before(map),
        create_builder_before(terminator),
    )
    is_interior: Value | None = None
    for dim, low in enumerate(get_mixed_operands(pad, "low", "static_low")):
        # An index below `low` wraps around, so one unsigned comparison checks both bounds.
        offset = body_builder.create_value(
            arith.SUBI, [ops[dim].result, arith.create_index_constant(outer_builder, low)], INDEX
        )
        size = arith.create_index_constant(
            outer_builder, get_mixed_size(outer_builder, source, dim)
        )
        is_in_range = arith.create_cmpi(body_builder, "ult", offset, size)
        if is_interior is not None:
            is_in_range = body_builder.create_value(arith.ANDI, [is_interior, is_in_range], I1)
        is_interior = is_in_range
    if is_interior is None:  # The one element of a rank-0 result is that of the source.
        zero = arith.create_index_constant(outer_builder, 0)
        is_interior = arith.create_cmpi(outer_builder, "eq", zero, zero)
    padding = terminator.op_operands[0]
    branch = body_builder.create(scf.IF, [is_interior], [padding.value.type])
    create_builder_at_end(add_body(branch, [])).create_op(scf.YIELD, map.body.arguments[0])
    padding_yield = create_builder_at_end(add_body(branch, [])).create_op(scf.YIELD, padding.value)
    for op in ops[rank:-1]:
        op.move_before(padding_yield)
    padding.set(branch.result)
