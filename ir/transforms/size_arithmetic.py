"""Builds index arithmetic on sizes, as `affine.apply` or as `arith` ops."""

from typing import Final

from ir.core import affine
from ir.core.builder import Builder
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.slices import OpFoldResult
from ir.core.types import DYNAMIC, INDEX
from ir.dialects import arith, tensor
from ir.dialects.loader import lookup_definition

_MAX_OPERANDS: Final = 64


def create_tensor_dim(builder: Builder, value: Value, dim: int) -> Value:
    return builder.create_value(
        tensor.DIM, [value, arith.create_index_constant(builder, dim)], INDEX
    )


def get_mixed_size(builder: Builder, value: Value, dim: int) -> OpFoldResult:
    """Return the static size of dimension `dim` of the tensor `value`, or a new `tensor.dim`."""
    size = value.shaped_type.shape[dim]
    return create_tensor_dim(builder, value, dim) if size == DYNAMIC else size


def create_affine_reduction(
    builder: Builder, operator: str, terms: list[OpFoldResult]
) -> OpFoldResult:
    """Build the sum (`operator` is `affine.ADD`) or product (`affine.MUL`) of `terms`."""
    if any(_is_affine_dimension(term) for term in terms):  # It cannot be a symbol.
        result = terms[0]
        for term in terms[1:]:
            result = (create_add if operator == affine.ADD else create_mul)(builder, result, term)
        return result
    total = affine.create_constant_expr(0 if operator == affine.ADD else 1)
    values: list[Value] = []
    for term in terms:
        if len(values) == _MAX_OPERANDS:
            values = [_create_affine_apply(builder, total, values)]
            total = affine.create_symbol_expr(0)
        if isinstance(term, int):
            total = affine.create_binary_expr(operator, total, affine.create_constant_expr(term))
        else:
            total = affine.create_binary_expr(
                operator, total, affine.create_symbol_expr(len(values))
            )
            values.append(term)
    if total.kind == affine.CONSTANT:
        return total.value
    return (
        values[0] if total.kind == affine.SYMBOL else _create_affine_apply(builder, total, values)
    )


def _is_affine_dimension(term: OpFoldResult) -> bool:
    if isinstance(term, int) or not _is_in_affine_loop(term.parent_block.owner):
        return False
    from ir.dialects.affine_scope import DIMENSION, AffineValueClassifier  # noqa: PLC0415

    return AffineValueClassifier().classify(term) == DIMENSION


def _is_in_affine_loop(op: Operation | None) -> bool:
    from ir.analysis.trip_count import is_affine_loop  # noqa: PLC0415 (loads the affine dialect)

    while op is not None and not is_affine_loop(op):
        op = op.parent
    return op is not None


def _create_affine_apply(builder: Builder, expr: affine.AffineExpr, values: list[Value]) -> Value:
    map = affine.get_affine_map(0, len(values), [expr])
    return builder.create_value(lookup_definition("affine.apply"), values, INDEX, {"map": map})


def create_index_op(
    builder: Builder, definition: OpDefinition, left: OpFoldResult, right: OpFoldResult
) -> Value:
    """Build the binary op `definition` on `index` values, with a constant for each int operand."""
    operands = [
        arith.create_index_constant(builder, left),
        arith.create_index_constant(builder, right),
    ]
    return builder.create_value(definition, operands, INDEX)


def create_add(builder: Builder, left: OpFoldResult, right: OpFoldResult) -> OpFoldResult:
    """Return `left + right`: an int if both are ints, or else a new `arith.addi`."""
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    return create_index_op(builder, arith.ADDI, left, right)


def create_mul(builder: Builder, left: OpFoldResult, right: OpFoldResult) -> OpFoldResult:
    """Return `left * right`: an int if both are ints, or else a new `arith.muli`."""
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    return create_index_op(builder, arith.MULI, left, right)


def create_sum(builder: Builder, terms: list[OpFoldResult]) -> Value:
    """Build the sum of `terms` as a chain of `arith.addi` ops, omitting additions of 0."""
    total = arith.create_index_constant(builder, terms[0])
    for term in terms[1:]:
        if term != 0:
            total = create_index_op(builder, arith.ADDI, total, term)
    return total
