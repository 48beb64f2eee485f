"""Normalizes the loops and conditions of a scratch module, for the must-free check.

Afterwards, a recomputed condition or bound is one value, and a loop has one induction variable. A
nest that enumerates `%i * %n + %j` is one loop over that index.
"""

from analysis.deallocation.expansions import serialize_loop
from ir.analysis.region_branch import is_defined_in
from ir.analysis.side_effects import get_own_effects
from ir.core.builder import create_builder_at_start, create_builder_before
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.types import INDEX
from ir.dialects import arith, scf
from ir.transforms.cse import eliminate_common_subexpressions


def normalize_loops(module: Operation) -> None:
    for op in walk_pre_order(module):
        if op.definition in (scf.FORALL, scf.PARALLEL) and not op.results and op.body.arguments:
            serialize_loop(op)
    eliminate_common_subexpressions(module)
    for op in walk_pre_order(module):
        while op.block is not None and _is_unit_range_loop(op) and _coalesce_inner_loop(op):
            pass
    eliminate_common_subexpressions(module)


def _is_unit_range_loop(op: Operation) -> bool:
    """Return whether `op` is an `scf.for` without results, over an `index` from 0 in steps of 1."""
    if op.definition is not scf.FOR or op.results or op.body.arguments[0].type is not INDEX:
        return False
    lower, _, step = op.operands
    return arith.get_constant_int(lower) == 0 and arith.get_constant_int(step) == 1


def _coalesce_inner_loop(outer: Operation) -> bool:
    """Merge the only loop in `outer` into it, if they compute a linear index. Return whether so."""
    others = [op for op in outer.body.ops if op.regions or get_own_effects(op)]
    if len(others) != 1 or not _is_unit_range_loop(others[0]):
        return False
    inner = others[0]
    row, column, width = outer.body.arguments[0], inner.body.arguments[0], inner.operands[1]
    index = _find_linear_index(row, column, width)
    if index is None:
        return False
    builder, height = create_builder_before(outer), outer.operands[1]
    if (constant := arith.get_constant_int(width)) is not None:
        width = arith.create_index_constant(builder, max(constant, 0))
    elif is_defined_in(width, outer):
        return False
    elif (arith.get_constant_int(height) or 0) <= 0:  # Two negative bounds mean no iteration.
        zero = arith.create_index_constant(builder, 0)
        height = builder.create_value(arith.MAXSI, [height, zero], INDEX)
    outer.op_operands[1].set(builder.create_value(arith.MULI, [height, width], INDEX))
    builder, row_uses = create_builder_at_start(outer.body), row.uses
    quotient = builder.create_value(arith.DIVUI, [row, width], INDEX)
    for use in row_uses:
        use.set(quotient)
    column.replace_all_uses_with(builder.create_value(arith.REMUI, [row, width], INDEX))
    index.replace_all_uses_with(row)
    for op in inner.body.ops[:-1]:
        op.move_before(inner)
    inner.erase()
    return True


def _find_linear_index(row: Value, column: Value, width: Value) -> Value | None:
    """Return the value `row * width + column`, if there is one."""
    for use in column.uses:
        if use.owner.definition is arith.ADDI:
            product = use.owner.op_operands[1 - use.index].value.get_defining_op(arith.MULI)
            if product is not None and product.operands in ([row, width], [width, row]):
                return use.owner.result
    return None
