"""Canonical forms of table indices, and the ranges that loops give them.

A *key* is an int, a `Value`, a `DimSize`, a `LinearKey` of those, or None if it is unknown. Equal
keys have equal values.
"""

from typing import Any, NamedTuple

from ir.analysis.linear_expressions import LinearExpr, add_scaled, get_constant_value
from ir.analysis.loop_counters import OffsetValue, find_while_counter
from ir.analysis.region_branch import get_after_block
from ir.analysis.trip_count import (
    get_affine_bounds,
    get_affine_steps,
    get_loop_bounds,
    is_affine_loop,
)
from ir.core import affine
from ir.core.dominance import is_proper_ancestor
from ir.core.operation import Operation, Value
from ir.dialects import arith, scf


class DimSize(NamedTuple):
    buffer: Value
    dim: int


class LinearKey(NamedTuple):
    """The items of a `LinearExpr` that is neither a constant nor a single term."""

    terms: frozenset[tuple[object, int]]


class IndexRange(NamedTuple):
    """Stands for one unknown value of the induction variable of a loop with these bounds."""

    lower: Any
    upper: Any
    step: Any


def convert_to_expr(key: object) -> LinearExpr:
    if isinstance(key, LinearKey):
        return dict(key.terms)
    if isinstance(key, int):
        return {None: key} if key else {}
    return {key: 1}


def add_keys(left: object, right: object, factor: int = 1) -> object:
    """Return the key of `left + right * factor`."""
    if left is None or right is None:
        return None
    expr = add_scaled(convert_to_expr(left), convert_to_expr(right), factor)
    constant = get_constant_value(expr)
    if constant is not None:
        return constant
    return next(iter(expr)) if list(expr.values()) == [1] else LinearKey(frozenset(expr.items()))


def multiply_keys(left: object, right: object) -> object:
    """Return the key of `left * right`, which is None unless one of them is a constant."""
    if isinstance(left, int):
        return add_keys(0, right, left)
    return add_keys(0, left, right) if isinstance(right, int) else None


def is_at_most(left: object, right: object) -> bool:
    """Return whether the key `right` exceeds `left` by a constant that is not negative."""
    difference = add_keys(right, left, -1)
    return isinstance(difference, int) and difference >= 0


def evaluate_affine_expr(expr: affine.AffineExpr, operands: list[Any], dim_count: int) -> object:
    """Return the key of `expr` for the keys `operands`."""
    if expr.kind == affine.CONSTANT:
        return expr.value
    if not expr.operands:
        return operands[expr.value + (0 if expr.kind == affine.DIM else dim_count)]
    left = evaluate_affine_expr(expr.operands[0], operands, dim_count)
    right = evaluate_affine_expr(expr.operands[1], operands, dim_count)
    if expr.kind == affine.ADD:
        return add_keys(left, right)
    return multiply_keys(left, right) if expr.kind == affine.MUL else None


def list_key_values(key: object) -> list[Value]:
    """Return the values that `key`, which may be an `IndexRange`, is expressed in."""
    if isinstance(key, IndexRange):
        return [value for bound in key for value in list_key_values(bound)]
    if isinstance(key, LinearKey):
        return [value for term, _ in key.terms for value in list_key_values(term)]
    if isinstance(key, DimSize):
        return [key.buffer]
    return [key] if isinstance(key, Value) else []


def find_induction_range(loop: Operation) -> tuple[Value, IndexRange] | None:
    """Return the induction variable of `loop` and its values, if `loop` counts in one dimension."""
    if loop.definition is scf.WHILE:
        return _find_counter_range(loop)
    if not is_affine_loop(loop):
        bounds = get_loop_bounds(loop)
        if bounds is None or len(bounds) != 1:
            return None
        return loop.body.arguments[0], IndexRange(bounds[0][0], bounds[0][1], bounds[0][2])
    limits: list[object] = []
    for side in ("lower", "upper"):
        groups, operands, dim_count = get_affine_bounds(loop, side)
        if len(groups) != 1 or len(groups[0]) != 1:
            return None
        limits.append(evaluate_affine_expr(groups[0][0], operands, dim_count))
    return loop.body.arguments[0], IndexRange(limits[0], limits[1], get_affine_steps(loop)[0])


def _find_counter_range(loop: Operation) -> tuple[Value, IndexRange] | None:
    """Implement `find_induction_range` for an `scf.while` that only its counter ends."""
    operands = loop.body.terminator.operands
    compare, counter = operands[0].get_defining_op(arith.CMPI), find_while_counter(loop)
    if compare is None or counter is None:
        return None
    start, bound = _convert_offset_value(counter.start), _convert_offset_value(counter.bound)
    compared = [value for value in compare.operands if not is_invariant(value, loop)]
    if len(compared) != 1 or compared[0].block is not loop.body or compared[0] not in operands[1:]:
        return None
    variable = get_after_block(loop).arguments[operands[1:].index(compared[0])]
    if counter.relation in ("lt", "le") and counter.step > 0:
        upper = add_keys(bound, int(counter.relation == "le"))
        return variable, IndexRange(start, upper, counter.step)
    if counter.relation in ("gt", "ge") and counter.step == -1:
        lower = add_keys(bound, int(counter.relation == "gt"))
        return variable, IndexRange(lower, add_keys(start, 1), 1)
    return None


def _convert_offset_value(value: OffsetValue) -> object:
    return add_keys(0 if value.base is None else value.base, value.offset)


def is_invariant(key: object, loop: Operation) -> bool:
    """Return whether `key` is expressed in values that are defined outside `loop`."""
    owners = [value.owner for value in list_key_values(key)]
    return not any(owner is loop or is_proper_ancestor(loop, owner) for owner in owners)


def get_subscript_range(
    subscript: object, variable: Value, values: IndexRange
) -> IndexRange | None:
    """Return the values of the key `subscript`, if it has a different one for each of `values`.

    `values` are those of the induction variable `variable`.
    """
    coefficient = 0 if subscript is None else convert_to_expr(subscript).get(variable, 0)
    offset = add_keys(subscript, variable, -coefficient)
    if not coefficient or not is_invariant(offset, variable.owner):
        return None
    if coefficient == 1:
        return IndexRange(
            add_keys(offset, values.lower), add_keys(offset, values.upper), values.step
        )
    constants = get_constant_range(values)
    if constants is None and values.step != 1:
        return None
    last = constants[-1] if constants else add_keys(values.upper, -1)
    ends = [add_keys(offset, each, coefficient) for each in (values.lower, last)]
    if coefficient < 0:
        ends.reverse()
    return IndexRange(ends[0], add_keys(ends[1], 1), values.step * abs(coefficient))


def get_constant_range(key: object) -> range | None:
    """Return the values that `key` may have, if it is an `IndexRange` with constant bounds."""
    if not isinstance(key, IndexRange):
        return None
    lower, upper, step = key.lower, key.upper, key.step
    if isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int) and step > 0:
        return range(lower, upper, step)
    return None


def is_enumerated_by(key: object, loop_range: IndexRange) -> bool:
    """Return whether exactly one iteration of a loop over `loop_range` is for the index `key`."""
    outer, inner = get_constant_range(loop_range), get_constant_range(key)
    if outer is not None and isinstance(key, int):
        return key in outer
    if outer is not None and inner:
        return inner[0] in outer and inner[-1] in outer and inner.step % outer.step == 0
    if isinstance(key, IndexRange) and loop_range.step == 1:
        return is_at_most(loop_range.lower, key.lower) and is_at_most(key.upper, loop_range.upper)
    return key == loop_range
