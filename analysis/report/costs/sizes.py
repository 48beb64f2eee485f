"""Evaluates integers and buffer sizes symbolically, as polynomials over run-time values."""

from collections.abc import Callable
from typing import Final, final

from analysis.report.costs.cost_model import (
    Cost,
    create_maximum,
    create_minimum,
    create_quotient,
    create_unknown,
)
from analysis.report.costs.polynomials import Polynomial, create_constant, create_variable
from ir.analysis import trip_count
from ir.analysis.constant_folding import FOLDABLE_OPS, fold_op
from ir.analysis.dynamic_sizes import get_explicit_size, get_same_shape_operand
from ir.analysis.loop_carried_values import get_tied_index, get_tied_init, get_tied_iter_arg
from ir.analysis.region_branch import get_region_terminators, is_counted_loop
from ir.core import affine, traits
from ir.core.affine import AffineExpr, AffineMap
from ir.core.attributes import wrap_integer
from ir.core.data_layout import get_element_size, get_min_vector_size
from ir.core.diagnostics import truncate_text
from ir.core.operation import Block, Operation, OpOperand, Value
from ir.core.slices import OpFoldResult
from ir.core.types import DYNAMIC, ShapedType, Type, VectorType
from ir.dialects import arith, memref
from ir.dialects.common.reshapes import get_reassociation_indices

_SCALAR: Final = -1  # The dimension index that denotes an integer value itself.
_MAX_TEXT_LENGTH: Final = 60
_MAX_SHIFT: Final = 64


def _map_op_names(kind: str, arith_names: str, index_names: str) -> dict[str, str]:
    names = [f"arith.{name}" for name in arith_names.split()]
    return dict.fromkeys(names + [f"index.{name}" for name in index_names.split()], kind)


# The arithmetic of each op, by its name.
_ARITHMETIC: Final[dict[str, str]] = {
    **_map_op_names("add", "addi", "add"),
    **_map_op_names("subtract", "subi", "sub"),
    **_map_op_names("multiply", "muli", "mul"),
    **_map_op_names("shift-left", "shli", "shl"),
    **_map_op_names("shift-right", "shrsi shrui", "shrs shru"),
    **_map_op_names(affine.FLOORDIV, "divsi divui floordivsi", "divs divu floordivs"),
    **_map_op_names(affine.CEILDIV, "ceildivsi ceildivui", "ceildivs ceildivu"),
    **_map_op_names("max", "maxsi maxui", "maxs maxu"),
    **_map_op_names("min", "minsi minui", "mins minu"),
    **_map_op_names("signed-cast", "index_cast extsi trunci", "casts"),
    **_map_op_names("unsigned-cast", "index_castui extui", "castu"),
}
_REMAINDERS: Final[dict[str, str]] = _map_op_names(affine.MOD, "remsi remui", "rems remu")
# A polynomial represents these only if the second operand is a constant.
_SCALING_KINDS: Final[tuple[str, ...]] = (
    "shift-left",
    "shift-right",
    affine.FLOORDIV,
    affine.CEILDIV,
)


def get_arithmetic_kind(op: Operation) -> str:
    """Return the integer operation of `op`, such as "add" or "mod", or else an empty string."""
    return _ARITHMETIC.get(op.name) or _REMAINDERS.get(op.name, "")


@final
class Callers:
    """The direct calls of a function. If not `is_complete`, other code may call it too."""

    def __init__(self, calls: list[Operation], is_complete: bool) -> None:
        self.calls = calls
        self.is_complete = is_complete


@final
class SizeAnalysis:
    """Traces values through arithmetic, views and calls, to constants and run-time values.

    `find_callers` returns None except for the entry block of a called, non-recursive function.
    """

    def __init__(self, assumed: int, find_callers: Callable[[Block], Callers | None]) -> None:
        self.assumed = assumed
        self._find_callers = find_callers
        self._cache: dict[tuple[Value, int], Polynomial] = {}
        self._missing: list[tuple[Value, int]] = []
        self._static_sizes: dict[Type, Cost] = {}
        self._dynamic_sizes: dict[Value, Cost] = {}
        self._dimension_sizes: dict[tuple[Value, int], Cost] = {}
        # Among the values evaluated so far: the buffers and the lengths whose size is not exact.
        self.approximated_values: list[Value] = []

    def create_uncached(self) -> SizeAnalysis:
        return SizeAnalysis(self.assumed, self._find_callers)

    def find_untraced_integers(self) -> list[Value]:
        """Return the integers evaluated so far whose computation no polynomial represents."""
        return [
            value
            for (value, dim), polynomial in self._cache.items()
            if dim == _SCALAR and polynomial.get_constant() is None and not _is_traced(value)
        ]

    def get_byte_size(self, buffer: Value, same_shape: Value | None = None) -> Cost:
        """Return the size of `buffer`, also using the dimensions of the equal `same_shape`."""
        size = self._static_sizes.get(buffer.type)
        if size is None and same_shape is None:
            size = self._dynamic_sizes.get(buffer)
            if size is None:
                size = self._dynamic_sizes[buffer] = self._compute_byte_size(buffer, None)
        return size or self._compute_byte_size(buffer, same_shape)

    def _compute_byte_size(self, buffer: Value, same_shape: Value | None) -> Cost:
        type = buffer.type
        if not isinstance(type, ShapedType):
            return self._create_unknown_size(buffer)
        size = self.get_element_cost(type.element_type)
        if type.is_static:
            size = self._static_sizes[type] = size.multiply(Cost(type.get_element_count()))
            return size
        values = [buffer] if same_shape is None else [buffer, same_shape]
        ranked = [
            ranked_source
            for value in values
            if (ranked_source := self._find_ranked_source(value)) is not None
        ]
        if not ranked:
            return size.multiply(self._create_unknown_size(buffer))
        shaped = ranked[0].shaped_type
        size = size.multiply(Cost(shaped.get_element_count()))
        for dim, static_size in enumerate(shaped.shape):
            if static_size == DYNAMIC:
                dimensions = [
                    (value, dim) for value in ranked if value.shaped_type.rank == shaped.rank
                ]
                size = size.multiply(self.get_common_size(dimensions))
        return size

    def _create_unknown_size(self, buffer: Value) -> Cost:
        if not _is_function_argument(buffer):
            self.approximated_values.append(buffer)
        return create_unknown(f"size({buffer.name or '?'})", self.assumed)

    def get_element_cost(self, type: Type) -> Cost:
        size = get_element_size(type)
        if size is not None:
            return Cost(size)
        if isinstance(type, VectorType) and (size := get_min_vector_size(type)) is not None:
            return self._scale_by_vscale(size, type)
        return create_unknown(f"sizeof({truncate_text(type.text)})", self.assumed)

    def get_lane_count(self, type: VectorType) -> Cost:
        return self._scale_by_vscale(type.get_element_count(), type)

    def _scale_by_vscale(self, number: int, type: VectorType) -> Cost:
        cost = Cost(number)
        for _ in range(type.scalable.count(True)):
            cost = cost.multiply(create_unknown("vscale", self.assumed))
        return cost

    def get_common_size(self, dimensions: list[tuple[Value, int]]) -> Cost:
        """Return the most precise size among `dimensions`, which are equal at run time."""
        for value, dim in dimensions:
            if value.shaped_type.shape[dim] != DYNAMIC:
                return Cost(value.shaped_type.shape[dim])
        best: Cost | None = None  # The first static size, or else the first of the largest.
        for dimension in dimensions:
            size = self._get_dimension_size(dimension)
            if best is None or (
                best.dynamic_factors
                and (not size.dynamic_factors or size.get_estimate() > best.get_estimate())
            ):
                best = size
        assert best is not None
        return best

    def _get_dimension_size(self, dimension: tuple[Value, int]) -> Cost:
        size = self._dimension_sizes.get(dimension)
        if size is None:
            size = self._dimension_sizes[dimension] = self._evaluate(dimension).to_cost()
            if not size.is_exact:
                self.approximated_values.append(dimension[0])
        return size

    def get_length(self, integer: Value) -> Cost:
        """Return the cost of `integer`, which is a number of elements or bytes."""
        return self._get_dimension_size((integer, _SCALAR))

    def evaluate_integer(self, entry: OpFoldResult) -> Polynomial:
        if isinstance(entry, int):
            return create_constant(entry)
        return self._evaluate((entry, _SCALAR))

    def evaluate_affine(
        self, expr: AffineExpr, operands: list[Polynomial], dim_count: int
    ) -> Polynomial:
        """Return `expr` on `operands`: `dim_count` dimensions, and then the symbols."""
        if expr.kind == affine.CONSTANT:
            return create_constant(expr.value)
        if not expr.operands:
            return operands[expr.value + (0 if expr.kind == affine.DIM else dim_count)]
        left = self.evaluate_affine(expr.operands[0], operands, dim_count)
        right = self.evaluate_affine(expr.operands[1], operands, dim_count)
        if expr.kind == affine.ADD or expr.kind == affine.MUL:
            result = left.add(right) if expr.kind == affine.ADD else left.multiply(right)
            return result.collapse("?") if result.is_large() else result
        return self.divide(expr.kind, left, right)

    def divide(self, kind: str, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        """Apply `kind`, which is `floordiv`, `ceildiv` or `mod`."""
        numerator, denominator = dividend.get_constant(), divisor.get_constant()
        if denominator is not None and denominator > 0:
            if numerator is not None:
                return create_constant(affine.apply_operator(kind, numerator, denominator))
            exact = dividend.divide_exactly(denominator)
            if exact is not None:
                return create_constant(0) if kind == affine.MOD else exact
        left, right = dividend.to_cost(), divisor.to_cost()
        text = _format_call(kind, [left, right])
        lower, scale = dividend.get_lower_estimate(), max(denominator or 1, 1)
        if kind == affine.MOD:  # The remainder of a negative dividend may exceed the dividend.
            return create_variable(create_minimum(text, [right] if lower < 0 else [left, right]), 0)
        return create_variable(
            create_quotient(text, left, scale, scale == denominator), lower // scale
        )

    def compute_min_or_max(self, kind: str, operands: list[Polynomial]) -> Polynomial:
        """Return the "min" or the "max" of `operands`."""
        if len(operands) == 1:
            return operands[0]
        constants = [n for operand in operands if (n := operand.get_constant()) is not None]
        if len(constants) == len(operands):
            return create_constant(min(constants) if kind == "min" else max(constants))
        costs = [operand.to_cost() for operand in operands]
        text = _format_call(kind, costs)
        lowers = [operand.get_lower_estimate() for operand in operands]
        if kind == "min":
            return create_variable(create_minimum(text, costs), min(lowers))
        return create_variable(create_maximum(text, costs), max(lowers))

    def _create_unknown(self, value: Value, dim: int, is_exact: bool = True) -> Polynomial:
        factor = create_unknown(_get_name(value, dim), self.assumed, is_exact)
        is_remainder = value.owner.name in _REMAINDERS
        return create_variable(factor, 0 if is_remainder else factor.get_estimate())

    def _rename_opaque(self, polynomial: Polynomial, value: Value, dim: int) -> Polynomial:
        """Name a single run-time value after `value`, which equals it and is nearer the cost."""
        return self._create_unknown(value, dim) if _is_opaque(polynomial) else polynomial

    def _evaluate(self, query: tuple[Value, int]) -> Polynomial:
        """Evaluate `query`, a value and a dimension or `_SCALAR`, without recursion.

        A computation records its uncached dependencies in `_missing`, and is repeated after them.
        """
        cache = self._cache
        if (cached := cache.get(query)) is not None:
            return cached
        stack = [query]
        started: set[tuple[Value, int]] = set()
        while stack:
            key = stack[-1]
            if key in cache:
                stack.pop()
                continue
            self._missing.clear()
            value, dim = key
            result = self._compute_integer(value) if dim < 0 else self._compute_size(value, dim)
            if self._missing:
                started.add(key)
                missing = [dependency for dependency in self._missing if dependency not in started]
                if missing:
                    stack += missing
                    continue
            if result is None or self._missing:  # A value that depends on itself is unknown.
                # An untraced integer is an unknown factor of its own.
                is_exact = _is_function_argument(value) or (dim < 0 and not _is_traced(value))
                cache[key] = self._create_unknown(value, dim, is_exact)
            elif result.is_large():
                cache[key] = result.collapse(_get_name(value, dim))
            else:
                cache[key] = result
            stack.pop()
        return cache[query]

    def _lookup(self, entry: OpFoldResult, dim: int = _SCALAR) -> Polynomial:
        """Return the cached result for `entry`, or record `entry` as missing and return 1."""
        if isinstance(entry, int):
            return create_constant(entry)
        cached = self._cache.get((entry, dim))
        if cached is None:
            self._missing.append((entry, dim))
            return create_constant(1)
        return cached

    def _get_only_call_operand(self, argument: Value) -> Value | None:
        callers = self._find_callers(argument.parent_block)
        if callers is None or not callers.is_complete or len(callers.calls) > 1:
            return None
        return callers.calls[0].op_operands[argument.index].value

    def _compute_incoming(self, value: Value, dim: int) -> Polynomial | None:
        """Return a bound on `value`, which is a block argument or the result of a region."""
        owner = value.owner
        if value.block is not None and self._find_callers(value.block) is not None:
            return self._compute_argument(value, dim)
        if (
            value.defining_op is None
            and (upper := self._get_loop_bound(value, "upper")) is not None
        ):
            lower = self._get_loop_bound(value, "lower") or upper
            limit = upper.to_cost()
            factor = create_maximum(_get_name(value, dim), [limit])
            # From 0, the mean of an induction variable is proportional to its upper bound.
            factor.is_exact = limit.is_exact and lower.get_constant() == 0
            return create_variable(factor, lower.get_lower_estimate())
        if value.defining_op is not None and owner.definition.has_any_trait(traits.REGION_BRANCH):
            yields = get_region_terminators(owner)
            bounds = [self._lookup(op.op_operands[value.index].value, dim) for op in yields]
            if bounds and all(bound.terms == bounds[0].terms for bound in bounds):
                return self._rename_opaque(bounds[0], value, dim)
        elif is_counted_loop(owner):
            index = get_tied_index(owner, value)
            bounds = [self._lookup(get_tied_init(owner, index).value, dim)]
            if _is_opaque(bounds[0]) and _is_loop_invariant(owner, index):
                return self._create_unknown(value, dim)
            bounds.append(self._create_unknown(value, dim))
        else:
            return None
        return _create_choice(_get_name(value, dim), bounds) if bounds else None

    def _get_loop_bound(self, argument: Value, side: str) -> Polynomial | None:
        """Return the "lower" or the "upper" bound of `argument`, if it is an induction variable."""
        loop, index, is_upper = argument.owner, argument.index, side == "upper"
        bounds = trip_count.get_loop_bounds(loop)
        if bounds is not None:
            if index >= len(bounds):
                return None
            return self._lookup(bounds[index][1] if is_upper else bounds[index][0])
        if not trip_count.is_affine_loop(loop):
            return None
        groups, values, dim_count = trip_count.get_affine_bounds(loop, side)
        if index >= len(groups):
            return None
        operands = [self._lookup(value) for value in values]
        results = [self.evaluate_affine(expr, operands, dim_count) for expr in groups[index]]
        return self.compute_min_or_max("min" if is_upper else "max", results)

    def _compute_argument(self, argument: Value, dim: int) -> Polynomial | None:
        """Return the value that all callers pass for `argument`, or else an upper bound."""
        callers = self._find_callers(argument.parent_block)
        if callers is None:
            return None
        passed = [
            self._lookup(call.op_operands[argument.index].value, dim) for call in callers.calls
        ]
        if self._missing or all(_is_opaque(polynomial) for polynomial in passed):
            return None
        if callers.is_complete and all(
            polynomial.terms == passed[0].terms for polynomial in passed
        ):
            return passed[0]
        if not callers.is_complete:
            passed.append(self._create_unknown(argument, dim))
        return _create_choice(_get_name(argument, dim), passed)

    def _compute_integer(self, value: Value) -> Polynomial | None:
        constant, op = arith.get_constant_int(value), value.defining_op
        if constant is not None:
            return create_constant(constant)
        if op is None or op.regions:
            return self._compute_incoming(value, _SCALAR)
        if op.definition.has_any_trait(traits.DIM_LIKE):
            source, dim = op.op_operands[0].value, arith.get_constant_int(op.op_operands[1].value)
            if dim is None or not 0 <= dim < source.shaped_type.rank:
                return None
            size = self._lookup(source, dim)
            return self._rename_opaque(size, value, _SCALAR) if value.name else size
        kind = _ARITHMETIC.get(op.name)
        if kind is None and op.name not in FOLDABLE_OPS:
            return None
        if op.definition.short_name == "rank":
            shaped = op.op_operands[0].value.shaped_type
            return create_constant(shaped.rank) if shaped.has_rank else None
        operands = [self._lookup(use.value) for use in op.op_operands]
        if self._missing:
            return None
        constants = [n for operand in operands if (n := operand.get_constant()) is not None]
        if len(constants) == len(operands) and op.name in FOLDABLE_OPS:
            folded = fold_op(op, list(constants))
            if isinstance(folded, int):
                return create_constant(folded)
        if kind is None:
            return self._compute_selection(op, operands)
        result = self._compute_arithmetic(kind, op, operands)
        constant = None if result is None else result.get_constant()
        return result if constant is None else create_constant(wrap_integer(constant, value.type))

    def _compute_selection(self, op: Operation, operands: list[Polynomial]) -> Polynomial | None:
        if op.definition.has_any_trait(traits.SELECT_LIKE):
            condition = operands[0].get_constant()
            if condition is not None:
                return operands[1 if condition else 2]
            return _create_choice(op.result.name or "?", operands[1:])
        map = op.attrs.get("map")
        if not isinstance(map, AffineMap):
            return None
        results = [self.evaluate_affine(expr, operands, map.dim_count) for expr in map.results]
        return self.compute_min_or_max(op.definition.short_name, results)

    def _compute_arithmetic(
        self, kind: str, op: Operation, operands: list[Polynomial]
    ) -> Polynomial | None:
        left, right = operands[0], operands[-1]
        first, second = left.get_constant(), right.get_constant()
        if kind == "add" or kind == "subtract":
            return left.add(right, 1 if kind == "add" else -1)
        if kind == "multiply":
            return left.multiply(right)
        if kind == "signed-cast" or kind == "unsigned-cast":
            bits = op.op_operands[0].value.type.bit_width
            if first is None:
                return left if bits > 1 else None
            if kind == "unsigned-cast":
                return create_constant(first % (1 << bits))
            return create_constant(-first if bits == 1 else first)
        if min(first or 0, second or 0) < 0:  # Here the signed and unsigned forms differ.
            return None
        if kind == "min" or kind == "max":
            return self.compute_min_or_max(kind, operands)
        if kind == affine.FLOORDIV or kind == affine.CEILDIV:
            return self.divide(kind, left, right)
        if second is None or second >= _MAX_SHIFT:
            return None
        power = create_constant(1 << second)
        if kind == "shift-left":
            return left.multiply(power)
        return self.divide(affine.FLOORDIV, left, power)

    def _compute_size(self, buffer: Value, dim: int) -> Polynomial | None:
        shape, op = buffer.shaped_type.shape, buffer.defining_op
        if shape[dim] != DYNAMIC:
            return create_constant(shape[dim])
        if op is None or (op.regions and not op.definition.dynamic_sizes):
            return self._compute_incoming(buffer, dim)
        source = get_same_shape_operand(op)
        if source is not None:
            ranked = self._find_ranked_source(source)
            if ranked is None or ranked.shaped_type.rank != len(shape):
                return None
            return self._lookup(ranked, dim)
        if op.definition is memref.COLLAPSE_SHAPE:
            size = create_constant(1)
            for source_dim in get_reassociation_indices(op)[dim]:
                size = size.multiply(self._lookup(op.op_operands[0].value, source_dim))
                size = size.collapse("?") if size.is_large() else size
            return size
        explicit_size = get_explicit_size(buffer, dim)
        if explicit_size is None:
            return None
        size = self._lookup(explicit_size)
        is_unnamed = (
            isinstance(explicit_size, Value) and not explicit_size.name and _is_opaque(size)
        )
        if is_unnamed and size.to_cost().dynamic_factors == ("?",):
            return self._create_unknown(buffer, dim)
        return size

    def _find_ranked_source(self, value: Value) -> Value | None:
        """Return `value` if it is ranked, or else the ranked value that it is a cast of."""
        if isinstance(value.type, ShapedType) and value.type.has_rank:
            return value
        visited: set[Value] = set()
        while isinstance(value.type, ShapedType) and value not in visited:
            if value.type.has_rank:
                return value
            visited.add(value)
            op = value.defining_op
            source = (
                self._get_only_call_operand(value) if op is None else get_same_shape_operand(op)
            )
            if source is not None:
                value = source
        return None


def _is_traced(integer: Value) -> bool:
    """Return whether `integer` is an input, a size, or bounded by a formula of other integers."""
    op, owner = integer.defining_op, integer.owner
    if op is not None:
        if _ARITHMETIC.get(op.name) in _SCALING_KINDS:
            return arith.get_constant_int(op.op_operands[1].value) is not None
        if integer.type.bit_width == 1 and all(_is_select_condition(use) for use in integer.uses):
            return True  # A selection counts as its larger operand.
        traced = traits.DIM_LIKE | traits.SELECT_LIKE | traits.REGION_BRANCH
        is_affine = op.name in FOLDABLE_OPS and "map" in op.attrs
        return op.definition.has_any_trait(traced) or op.name in _ARITHMETIC or is_affine
    loop = owner.definition.loop
    if loop is None:
        return _is_function_argument(integer)
    return loop.is_counted and (loop.is_parallel or integer.index == 0)


def _is_function_argument(value: Value) -> bool:
    return value.owner.definition.function is not None and value.block is value.owner.body


def _is_loop_invariant(loop: Operation, index: int) -> bool:
    """Return whether `loop` yields its iter_arg `index`, directly or through a nested loop."""
    yielded = loop.body.terminator.op_operands[index].value
    inner = yielded.defining_op
    if inner is not None and inner.block is loop.body and is_counted_loop(inner):
        if not _is_loop_invariant(inner, yielded.index):
            return False
        yielded = get_tied_init(inner, yielded.index).value
    return yielded is get_tied_iter_arg(loop, index)


def _create_choice(name: str, alternatives: list[Polynomial]) -> Polynomial:
    """Return the variable `name`, which equals one of `alternatives`."""
    factor = create_maximum(name, [alternative.to_cost() for alternative in alternatives])
    return create_variable(factor, min([item.get_lower_estimate() for item in alternatives]))


def _is_select_condition(use: OpOperand) -> bool:
    return use.index == 0 and use.owner.definition.has_any_trait(traits.SELECT_LIKE)


def _is_opaque(polynomial: Polynomial) -> bool:
    """Return whether `polynomial` is a single run-time value."""
    if len(polynomial.terms) != 1:
        return False
    for factors, coefficient in polynomial.terms.items():
        is_single = coefficient == 1 and len(factors) == 1
        return is_single and factors[0].is_exact and factors[0].growth == (0.0, 1.0)
    return False


def _get_name(value: Value, dim: int) -> str:
    name = value.name or "?"
    return name if dim == _SCALAR else f"dim({name}, {dim})"


def _format_call(function: str, operands: list[Cost]) -> str:
    texts = [operand.format_formula() for operand in operands]
    arguments = ", ".join([text[1:-1] if _is_one_sum(text) else text for text in texts])
    return f"{function}({arguments if len(arguments) <= _MAX_TEXT_LENGTH else '...'})"


def _is_one_sum(text: str) -> bool:
    return text.startswith("(") and text.index(")") == len(text) - 1
