"""The bounds and the static trip count of every counted loop."""

from ir.core.affine import AffineExpr
from ir.core.operation import Operation, Value
from ir.core.slices import OpFoldResult
from ir.dialects import affine, affine_syntax
from ir.dialects.arith import get_constant_int


def get_static_trip_count(op: Operation) -> int | None:
    """Return the number of iterations of `op`, over all of its dimensions.

    The result is None if `op` is not a counted loop, or if the count depends on run-time values.
    """
    counts = get_static_trip_counts(op)
    if counts is None:
        return None
    if 0 in counts:
        return 0
    total = 1
    for count in counts:
        if count is None:
            return None
        total *= count
    return total


def has_positive_trip_count(op: Operation) -> bool:
    """Return whether `op` is a counted loop that provably runs at least one iteration."""
    return (get_static_trip_count(op) or 0) > 0


def has_trip_count_at_most(op: Operation, limit: int) -> bool:
    """Return whether `op` is a counted loop that provably runs at most `limit` iterations."""
    trip_count = get_static_trip_count(op)
    return trip_count is not None and trip_count <= limit


def get_static_trip_counts(op: Operation) -> list[int | None] | None:
    """Return the trip count of each dimension of `op`, or None if it is not a counted loop."""
    if is_affine_loop(op):
        return _get_affine_trip_counts(op)
    bounds = get_loop_bounds(op)
    if bounds is None:
        return None
    is_unsigned = "unsignedCmp" in op.attrs
    return [_count_iterations(lower, upper, step, is_unsigned) for lower, upper, step in bounds]


def is_affine_loop(op: Operation) -> bool:
    loop = op.definition.loop
    return loop is not None and loop.has_affine_bounds


def get_loop_bounds(op: Operation) -> list[tuple[OpFoldResult, OpFoldResult, OpFoldResult]] | None:
    """Return the lower bound, upper bound and step of each dimension of a counted `scf` loop."""
    loop = op.definition.loop
    return None if loop is None or loop.get_bounds is None else loop.get_bounds(op)


def interpret_bits(number: int, bits: int, is_unsigned: bool) -> int:
    """Return the low `bits` of `number`, as a signed or an unsigned comparison interprets them."""
    if number >= 0 and not (2 * number) >> bits:  # This avoids arithmetic on big integers.
        return number
    modulus = 1 << bits
    number %= modulus
    return number if is_unsigned or 2 * number < modulus else number - modulus


def _get_constant_bound(bound: OpFoldResult, is_unsigned: bool) -> int | None:
    number = get_constant_int(bound)
    if number is None or isinstance(bound, int):
        return number
    return interpret_bits(number, bound.type.bit_width, is_unsigned)


def _count_iterations(
    lower: OpFoldResult, upper: OpFoldResult, step: OpFoldResult, is_unsigned: bool
) -> int | None:
    if isinstance(lower, Value) and lower is upper:
        return 0
    start, stop = _get_constant_bound(lower, is_unsigned), _get_constant_bound(upper, is_unsigned)
    if start is None or stop is None:
        return None
    return _get_range_length(start, stop, _get_constant_bound(step, is_unsigned))


def _get_range_length(start: int, stop: int, step: int | None) -> int | None:
    if stop <= start:
        return 0
    return None if step is None or step <= 0 else -((start - stop) // step)


def get_affine_steps(op: Operation) -> list[int]:
    """Return the step of each dimension of an `affine.for` or `affine.parallel`."""
    is_parallel = op.definition is affine.PARALLEL
    return affine_syntax.get_parallel_steps(op) if is_parallel else [op.get_int_attr("step")]


def get_affine_bounds(op: Operation, side: str) -> tuple[list[list[AffineExpr]], list[Value], int]:
    """Return the "lower" or "upper" bounds of an `affine.for` or `affine.parallel`.

    The result holds each dimension's expressions, of which the maximum (lower) or the minimum
    (upper) is the bound; their operands; and how many of those are dimensions, not symbols.
    """
    if op.definition is affine.PARALLEL:
        dim_count = affine_syntax.get_map_attr(op, f"{side}BoundsMap").dim_count
        operands = affine_syntax.get_parallel_operands(op, side)
        return affine_syntax.get_parallel_bounds(op, side), operands, dim_count
    map = affine_syntax.get_map_attr(op, f"{side}BoundMap")
    return [list(map.results)], op.get_operands(side), map.dim_count


def _get_affine_trip_counts(op: Operation) -> list[int | None]:
    lower, upper = _evaluate_affine_bounds(op, "lower"), _evaluate_affine_bounds(op, "upper")
    steps = get_affine_steps(op)
    if lower is None or upper is None:
        return [None for _ in steps]
    return [
        _get_range_length(max(lower[dim]), min(upper[dim]), step) for dim, step in enumerate(steps)
    ]


def _evaluate_affine_bounds(op: Operation, side: str) -> list[list[int]] | None:
    groups, operands, dim_count = get_affine_bounds(op, side)
    constants = [get_constant_int(operand) for operand in operands]
    numbers = [number for number in constants if number is not None]
    if len(numbers) < len(operands):
        return None
    dims, symbols = numbers[:dim_count], numbers[dim_count:]
    try:
        return [[expr.evaluate(dims, symbols) for expr in group] for group in groups]
    except ZeroDivisionError:
        return None
