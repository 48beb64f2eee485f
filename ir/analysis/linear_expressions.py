"""Proves index values equal by normalizing them to linear combinations of opaque terms."""

from typing import Final, final

from ir.analysis.dynamic_sizes import get_explicit_size, get_same_shape_operand
from ir.core import affine
from ir.core.affine import AffineExpr, AffineMap
from ir.core.operation import Operation, Value
from ir.core.slices import OpFoldResult, Slice
from ir.core.types import DYNAMIC
from ir.dialects import arith, memref, scf, tensor

# Maps each term to its coefficient, which is not 0. The term None is the constant 1.
type LinearExpr = dict[object, int]
# An index value with `_SCALAR`, or a tensor with one of its dimensions.
type _ExprKey = tuple[Value, int]

_SCALAR: Final = -1
_MAX_TERMS: Final = 32
_OPERATORS: Final = {"arith.addi": affine.ADD, "arith.muli": affine.MUL, "arith.subi": "-"}


def _create_constant_expr(value: int) -> LinearExpr:
    return {None: value} if value else {}


def get_constant_value(expr: LinearExpr) -> int | None:
    """Return the value of `expr` if it has no variable term."""
    return expr.get(None, 0) if len(expr) == (None in expr) else None


def get_sole_coefficient(expr: LinearExpr, variable: Value) -> int:
    """Return the coefficient of the index value `variable` if it is the only variable, else 0."""
    variable_count = len(expr) - (None in expr)
    return expr.get((variable, _SCALAR), 0) if variable_count == 1 else 0


def is_non_negative(expr: LinearExpr) -> bool:
    """Return whether `expr` is a sum of sizes and a constant, with no negative coefficient."""
    for term, coefficient in expr.items():
        if coefficient < 0 or not (term is None or _is_size(term)):
            return False
    return True


def _is_size(term: object) -> bool:
    if not isinstance(term, tuple):
        return False
    value: Value = term[0]
    return term[1] != _SCALAR or value.get_defining_op(memref.DIM) is not None


def add_scaled(left: LinearExpr, right: LinearExpr, factor: int) -> LinearExpr:
    """Return `left + right * factor`."""
    total = left.copy()
    for term, coefficient in right.items():
        coefficient_sum = total.get(term, 0) + coefficient * factor
        if coefficient_sum:
            total[term] = coefficient_sum
        elif term in total:
            del total[term]
    return total


@final
class _PendingExpr:
    """An entry of the stack of `LinearExprAnalysis._compute_expr`."""

    def __init__(self, key: _ExprKey) -> None:
        self.key = key
        self.dependencies: list[_ExprKey] | None = None  # None until they are on the stack.


@final
class LinearExprAnalysis:
    """Computes and caches the `LinearExpr` of index values and tensor dimensions.

    Unless `traces_all_sizes` is set, it proves only the equalities that MLIR proves.
    """

    def __init__(self, traces_all_sizes: bool = False) -> None:
        self._traces_all_sizes = traces_all_sizes
        # The dividend and divisor of each quotient term.
        self._divisions: dict[object, tuple[LinearExpr, int]] = {}
        self._expr_cache: dict[_ExprKey, LinearExpr] = {}
        self._quotients: dict[tuple[str, frozenset[tuple[object, int]], int], object] = {}

    def are_equal(self, left: list[OpFoldResult], right: list[OpFoldResult]) -> bool:
        """Return whether `left` and `right` are provably equal, element by element."""
        if len(left) != len(right):
            return False
        for index, left_entry in enumerate(left):
            right_entry = right[index]
            if left_entry != right_entry and self.get_expr(left_entry) != self.get_expr(
                right_entry
            ):
                return False
        return True

    def are_equal_slices(self, left: Slice, right: Slice) -> bool:
        return (
            self.are_equal(left.offsets, right.offsets)
            and self.are_equal(left.sizes, right.sizes)
            and self.are_equal(left.strides, right.strides)
        )

    def get_expr(self, entry: OpFoldResult) -> LinearExpr:
        return (
            _create_constant_expr(entry)
            if isinstance(entry, int)
            else self._compute_expr((entry, _SCALAR))
        )

    def get_dim_expr(self, value: Value, dim: int) -> LinearExpr:
        """Return the size of dimension `dim` of the tensor `value`."""
        size = value.shaped_type.shape[dim]
        return self._compute_expr((value, dim)) if size == DYNAMIC else _create_constant_expr(size)

    def get_variables(self, expr: LinearExpr) -> list[Value]:
        """Return the index values and tensors on which `expr` depends."""
        variables: list[Value] = []
        terms, visited = list(expr), set(expr)
        for term in terms:
            if isinstance(term, tuple):
                variables.append(term[0])
            elif term is not None:
                terms += [inner for inner in self._divisions[term][0] if inner not in visited]
                visited.update(self._divisions[term][0])
        return variables

    def evaluate_expr(self, expr: LinearExpr, bindings: dict[Value, int]) -> int | None:
        """Return the value of `expr`, or None if `bindings` lacks one of its variables.

        The binding of a tensor is the size of each of its dynamic dimensions.
        """
        return self._evaluate_with_quotients(expr, bindings, {}) if expr else 0

    def _evaluate_with_quotients(
        self, expr: LinearExpr, bindings: dict[Value, int], quotients: dict[object, int | None]
    ) -> int | None:
        """Implement `evaluate_expr`. `quotients` caches the values of the quotient terms."""
        total = 0
        for term, coefficient in expr.items():
            if term is None:
                value: int | None = 1
            elif isinstance(term, tuple):
                value = bindings.get(term[0])
            else:
                self._evaluate_quotient(term, bindings, quotients)
                value = quotients[term]
            if value is None:
                return None
            total += coefficient * value
        return total

    def _evaluate_quotient(
        self, root: object, bindings: dict[Value, int], quotients: dict[object, int | None]
    ) -> None:
        """Add the quotient term `root` to `quotients`, after those nested in it."""
        stack = [root]
        while stack:
            term = stack.pop()
            if term in quotients:
                continue
            dividend, divisor = self._divisions[term]
            missing = [t for t in dividend if t in self._divisions and t not in quotients]
            if missing:
                stack += [term, *missing]
            else:
                value = self._evaluate_with_quotients(dividend, bindings, quotients)
                quotients[term] = None if value is None else value // divisor

    def _get_dependencies(self, key: _ExprKey) -> list[_ExprKey]:
        dependencies = _get_direct_dependencies(key)
        value, dim = key
        if dependencies or not self._traces_all_sizes or dim == _SCALAR:
            return dependencies
        return _trace_size(value, dim) if value.shaped_type.shape[dim] == DYNAMIC else []

    def _compute_expr(self, root_key: _ExprKey) -> LinearExpr:
        cache = self._expr_cache
        cached_expr = cache.get(root_key)
        if cached_expr is not None:
            return cached_expr
        stack = [_PendingExpr(root_key)]
        while stack:
            pending = stack[-1]
            dependencies = pending.dependencies
            if dependencies is None and pending.key not in cache:
                # An opaque term, unless `_build_expr` replaces it.
                cache[pending.key] = {pending.key: 1}
                pending.dependencies = self._get_dependencies(pending.key)
                for dependency in pending.dependencies:
                    stack.append(_PendingExpr(dependency))
                continue
            stack.pop()
            if dependencies is not None:
                result = self._build_expr(pending.key, [cache[key] for key in dependencies])
                if result is not None and len(result) <= _MAX_TERMS and _fits_in_64_bits(result):
                    cache[pending.key] = result
        return cache[root_key]

    def _build_expr(self, key: _ExprKey, operand_exprs: list[LinearExpr]) -> LinearExpr | None:
        """Return the expression of `key`, given `operand_exprs`, or None if it is opaque."""
        value, dim = key
        op = value.defining_op
        if dim != _SCALAR:
            size = value.shaped_type.shape[dim]
            if size != DYNAMIC:
                return _create_constant_expr(size)
            return operand_exprs[0] if operand_exprs else None
        constant = arith.get_constant_int(value)
        if constant is not None:
            return _create_constant_expr(constant)
        if op is None or not operand_exprs:
            return None
        if op.name in _OPERATORS:
            return self._apply_operator(_OPERATORS[op.name], operand_exprs[0], operand_exprs[1])
        if op.definition is arith.FLOORDIVSI:
            return self._apply_operator(affine.FLOORDIV, operand_exprs[0], operand_exprs[1])
        map = op.attrs.get("map")
        if isinstance(map, AffineMap):
            return self._convert_affine_expr(map.results[0], operand_exprs, map.dim_count)
        return operand_exprs[0] if operand_exprs[0] == operand_exprs[-1] else None

    def _convert_affine_expr(
        self, expr: AffineExpr, operands: list[LinearExpr], dims: int
    ) -> LinearExpr | None:
        if expr.kind == affine.CONSTANT:
            return _create_constant_expr(expr.value)
        if not expr.operands:
            return operands[expr.value + (dims if expr.kind == affine.SYMBOL else 0)]
        left = self._convert_affine_expr(expr.operands[0], operands, dims)
        right = self._convert_affine_expr(expr.operands[1], operands, dims)
        return (
            None if left is None or right is None else self._apply_operator(expr.kind, left, right)
        )

    def _apply_operator(self, kind: str, left: LinearExpr, right: LinearExpr) -> LinearExpr | None:
        """Return `left kind right`, or None if it is nonlinear. A quotient is a new term."""
        if kind == affine.ADD or kind == "-":
            return add_scaled(left, right, 1 if kind == affine.ADD else -1)
        number, divisor = get_constant_value(left), get_constant_value(right)
        if kind == affine.MUL:
            if divisor is not None:
                return add_scaled({}, left, divisor)
            return None if number is None else add_scaled({}, right, number)
        if divisor is None or divisor <= 0:
            return None
        if kind == affine.CEILDIV:
            left = add_scaled(left, _create_constant_expr(divisor - 1), 1)
        quotient_expr: LinearExpr = {
            term: coefficient // divisor for term, coefficient in left.items()
        }
        remainder = add_scaled(left, quotient_expr, -divisor)
        if get_constant_value(remainder) is None:
            key = (affine.FLOORDIV, frozenset(remainder.items()), divisor)
            quotient = self._quotients.setdefault(key, object())
            self._divisions[quotient] = (remainder, divisor)
            quotient_expr[quotient] = 1
        return (
            add_scaled(left, quotient_expr, -divisor)
            if kind == affine.MOD
            else add_scaled({}, quotient_expr, 1)
        )


def _fits_in_64_bits(expr: LinearExpr) -> bool:
    return all(abs(coefficient) >> 64 == 0 for coefficient in expr.values())


def _get_direct_dependencies(key: _ExprKey) -> list[_ExprKey]:
    """Return the keys from whose expressions the expression of `key` is computed."""
    value, dim = key
    op = value.defining_op
    if op is None:
        return []
    if dim != _SCALAR:
        return _find_size_source(op, value, dim) if value.shaped_type.shape[dim] == DYNAMIC else []
    if op.definition is tensor.DIM:
        source, index = op.op_operands[0].value, arith.get_constant_int(op.op_operands[1].value)
        return (
            [(source, index)] if index is not None and 0 <= index < source.shaped_type.rank else []
        )
    if op.definition is arith.SELECT:
        return [(operand, _SCALAR) for operand in op.operands[1:]]
    if op.name in _OPERATORS or op.name in ("arith.floordivsi", "affine.apply"):
        return [(operand, _SCALAR) for operand in op.operands]
    return []


def _find_size_source(op: Operation, value: Value, dim: int) -> list[_ExprKey]:
    """Return the key that equals dynamic dimension `dim` of `value`, where MLIR finds one too."""
    definition = op.definition
    if definition is tensor.EMPTY or definition is tensor.EXTRACT_SLICE:
        return _get_size_operand_key(value, dim)
    may_change_size = definition.loop is not None and definition.loop.has_iter_args
    if definition.init_group_index >= 0 and not may_change_size:
        return [(op.inits[value.index].value, dim)]
    return []


def _trace_size(value: Value, dim: int) -> list[_ExprKey]:
    """Return the source of a dynamic size that `_find_size_source` does not find."""
    op = value.defining_op
    if op is None:
        loop = value.owner
        if loop.definition is not scf.FORALL:
            return []
        return [(loop.inits[value.index - len(loop.body.arguments)].value, dim)]
    if not value.type.is_tensor:
        return []
    source = get_same_shape_operand(op)
    if source is not None:
        return [(source, dim)] if source.type.is_tensor and source.shaped_type.has_rank else []
    return _get_size_operand_key(value, dim) if op.definition.dynamic_sizes else []


def _get_size_operand_key(value: Value, dim: int) -> list[_ExprKey]:
    size = get_explicit_size(value, dim)
    return [(size, _SCALAR)] if isinstance(size, Value) else []
