"""Proves constant ranges of integers, such as dynamic sizes, indices and thread counts."""

from typing import Final, final

from ir.analysis.dynamic_sizes import get_explicit_size, get_same_shape_operand
from ir.analysis.trip_count import get_loop_bounds
from ir.core import affine, traits
from ir.core.affine import AffineExpr, AffineMap
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.slices import OpFoldResult
from ir.core.types import DYNAMIC, INDEX
from ir.dialects import affine as affine_ops
from ir.dialects import arith

type _Range = tuple[int, int]  # Inclusive, as signed 64-bit integers.

_MIN_INT64: Final = -(1 << 63)
MAX_INT64: Final = (1 << 63) - 1
_UNBOUNDED: Final[tuple[int, int]] = (_MIN_INT64, MAX_INT64)
_MAX_DEPTH: Final = 24  # Bounds the recursion along use-def chains.
_MAX_CLAMP_DEPTH: Final = 4
_CLAMPING_OPS: Final[tuple[OpDefinition, ...]] = (
    arith.MINSI,
    arith.MAXSI,
    arith.MINUI,
    arith.REMUI,
)


@final
class IntegerRangeAnalysis:
    """Interval arithmetic on `index` values. A result that may overflow is unbounded."""

    def __init__(self) -> None:
        self._ranges: dict[Value, _Range] = {}

    def get_upper_bound(self, entry: OpFoldResult) -> int | None:
        upper = self._get_range(entry, 0)[1]
        return None if upper == MAX_INT64 else upper

    def _get_range(self, entry: OpFoldResult, depth: int) -> _Range:
        constant = arith.get_constant_int(entry)
        if constant is not None:
            return constant, constant
        assert isinstance(entry, Value)
        if entry.type is not INDEX or depth > _MAX_DEPTH:
            return _UNBOUNDED
        if entry not in self._ranges:
            op = entry.defining_op
            self._ranges[entry] = (
                self._compute_argument_range(entry, depth + 1)
                if op is None
                else self._compute_result_range(op, depth + 1)
            )
        return self._ranges[entry]

    def _compute_argument_range(self, argument: Value, depth: int) -> _Range:
        bounds = get_loop_bounds(argument.owner)
        if bounds is None or argument.index >= len(bounds) or "unsignedCmp" in argument.owner.attrs:
            return _UNBOUNDED
        lower, upper, _ = bounds[argument.index]
        start, stop = self._get_range(lower, depth)[0], self._get_range(upper, depth)[1]
        return start, MAX_INT64 if stop == MAX_INT64 else max(start, stop - 1)

    def _compute_result_range(self, op: Operation, depth: int) -> _Range:
        definition = op.definition
        if definition.has_any_trait(traits.DIM_LIKE):
            return self._compute_dimension_range(op, depth)
        operands = [self._get_range(use.value, depth) for use in op.op_operands]
        if definition.has_any_trait(traits.SELECT_LIKE):
            return min(operands[1][0], operands[2][0]), max(operands[1][1], operands[2][1])
        if definition in (affine_ops.APPLY, affine_ops.MIN, affine_ops.MAX):
            map = op.attrs["map"]
            assert isinstance(map, AffineMap)
            results = [_evaluate_affine(expr, operands, map.dim_count) for expr in map.results]
            return _combine_ranges(results, is_max=definition is affine_ops.MAX)
        return _evaluate_arithmetic(op, operands) if len(operands) == 2 else _UNBOUNDED

    def _compute_dimension_range(self, op: Operation, depth: int) -> _Range:
        source, dim = op.op_operands[0].value, arith.get_constant_int(op.op_operands[1].value)
        for _ in range(_MAX_DEPTH):
            if dim is None or not 0 <= dim < source.shaped_type.rank:
                break
            size = get_explicit_size(source, dim)
            if size is not None and size != DYNAMIC:
                return 0, max(self._get_range(size, depth)[1], 0)
            producer = source.defining_op
            operand = None if producer is None else get_same_shape_operand(producer)
            if operand is None:
                break
            source = operand
        return 0, MAX_INT64


def get_clamped_range(entry: OpFoldResult, depth: int = 0) -> _Range:
    """Return the range of `entry`, of any integer type, from constants and the ops that clamp it.

    Unlike `IntegerRangeAnalysis`, this assumes nothing about the loops around `entry`.
    """
    constant = arith.get_constant_int(entry)
    if constant is not None:
        return constant, constant
    assert isinstance(entry, Value)
    op = entry.defining_op
    if op is None or depth == _MAX_CLAMP_DEPTH or op.definition not in _CLAMPING_OPS:
        return _UNBOUNDED
    return _evaluate_arithmetic(op, [get_clamped_range(value, depth + 1) for value in op.operands])


def compute_upper_bound(size: OpFoldResult) -> OpFoldResult:
    """Return the least positive constant of which `size` is a minimum, or else `size`."""
    op = None if isinstance(size, int) else size.defining_op
    bounds: list[int | None] = []
    if op is not None and op.definition in (arith.MINSI, arith.MINUI):
        bounds = [arith.get_constant_int(operand) for operand in op.operands]
    elif op is not None and op.definition is affine_ops.MIN:
        map = op.attrs["map"]
        assert isinstance(map, AffineMap)
        bounds = [entry.value for entry in map.results if entry.kind == affine.CONSTANT]
    positive_bounds = [bound for bound in bounds if bound is not None and bound > 0]
    return min(positive_bounds) if positive_bounds else size


def _evaluate_arithmetic(op: Operation, operands: list[_Range]) -> _Range:
    definition, left, right = op.definition, operands[0], operands[1]
    if definition is arith.ADDI:
        return _add_ranges(left, right)
    if definition is arith.SUBI:
        return _add_ranges(left, (-right[1], -right[0]))
    if definition is arith.MULI:
        return _multiply_ranges(left, right)
    if definition is arith.MINSI or definition is arith.MAXSI:
        return _combine_ranges(operands, is_max=definition is arith.MAXSI)
    if definition is arith.MINUI:
        limits = [upper for lower, upper in operands if lower >= 0]
        return (0, min(limits)) if limits else _UNBOUNDED
    if definition is arith.REMUI and right[0] > 0:
        return 0, MAX_INT64 if right[1] == MAX_INT64 else right[1] - 1
    return _UNBOUNDED


def compute_result_extents(map: AffineMap, sizes: list[int]) -> list[int] | None:
    """Return a bound on each result of `map` for indices below `sizes`, if there is one."""
    if map.symbol_count:
        return None
    ranges = [(0, max(size - 1, 0)) for size in sizes]
    results = [_evaluate_affine(expr, ranges, map.dim_count) for expr in map.results]
    return (
        None if _UNBOUNDED in results else [upper - min(lower, 0) + 1 for lower, upper in results]
    )


def _evaluate_affine(expr: AffineExpr, operands: list[_Range], dim_count: int) -> _Range:
    if expr.kind == affine.CONSTANT:
        return expr.value, expr.value
    if not expr.operands:
        return operands[expr.value + (0 if expr.kind == affine.DIM else dim_count)]
    left = _evaluate_affine(expr.operands[0], operands, dim_count)
    right = _evaluate_affine(expr.operands[1], operands, dim_count)
    if expr.kind == affine.ADD:
        return _add_ranges(left, right)
    if expr.kind == affine.MUL:
        return _multiply_ranges(left, right)
    divisor = right[0]
    if divisor <= 0 or divisor != right[1]:
        return _UNBOUNDED
    if expr.kind == affine.MOD:
        return 0, divisor - 1
    upper = (
        MAX_INT64 if left[1] == MAX_INT64 else affine.apply_operator(expr.kind, left[1], divisor)
    )
    return affine.apply_operator(expr.kind, left[0], divisor), upper


def _combine_ranges(ranges: list[_Range], is_max: bool) -> _Range:
    """Return the range of the maximum, or else the minimum, of values in `ranges`."""
    lowers, uppers = [item[0] for item in ranges], [item[1] for item in ranges]
    return (max(lowers), max(uppers)) if is_max else (min(lowers), min(uppers))


def _add_ranges(left: _Range, right: _Range) -> _Range:
    return _check_overflow(left[0] + right[0], left[1] + right[1], max(left[1], right[1]))


def _multiply_ranges(left: _Range, right: _Range) -> _Range:
    products = [left[0] * right[0], left[0] * right[1], left[1] * right[0], left[1] * right[1]]
    return _check_overflow(min(products), max(products), max(left[1], right[1]))


def _check_overflow(lower: int, upper: int, max_operand: int) -> _Range:
    is_bounded = lower >= _MIN_INT64 and upper < MAX_INT64 and max_operand < MAX_INT64
    return (lower, upper) if is_bounded else _UNBOUNDED
