"""Recognizes the scalar and vector ops whose result equals a value that they are computed from."""

import math
from typing import Final

from ir.analysis.constant_folding import FOLDABLE_OPS, fold_op, get_as_fold_result
from ir.core import traits
from ir.core.attributes import FloatAttr
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.dialects import arith, linalg

_MAX_CHAIN_LENGTH: Final = 16  # Keeps the search linear, and ends it in unreachable cycles.
# The second operand that leaves the first unchanged. The sign of a zero matters: -0.0 + 0.0 is 0.0.
_RIGHT_IDENTITIES: Final[dict[OpDefinition, float]] = {
    arith.ADDF: -0.0,
    arith.SUBF: 0.0,
    arith.MULF: 1.0,
    arith.DIVF: 1.0,
    arith.MAXIMUMF: -math.inf,
    arith.MINIMUMF: math.inf,
    arith.SHLI: 0.0,
    arith.SHRSI: 0.0,
    arith.SHRUI: 0.0,
    arith.CEILDIVSI: 1.0,
    arith.CEILDIVUI: 1.0,
    arith.FLOORDIVSI: 1.0,
}
_IDEMPOTENT_OPS: Final[tuple[OpDefinition, ...]] = (
    arith.MAXIMUMF,
    arith.MINIMUMF,
    arith.MAXNUMF,
    arith.MINNUMF,
    arith.MAXSI,
    arith.MAXUI,
    arith.MINSI,
    arith.MINUI,
    arith.ANDI,
    arith.ORI,
    arith.SELECT,
)
# For each unary op, the ops that it undoes if it restores their operand's type.
_INVERSES: Final[dict[OpDefinition, tuple[OpDefinition, ...]]] = {
    arith.NEGF: (arith.NEGF,),
    arith.TRUNCF: (arith.EXTF,),
    arith.TRUNCI: (arith.EXTSI, arith.EXTUI),
}


def skip_identity_ops(value: Value) -> Value:
    """Return the earliest value that `value` equals because the ops in between change nothing."""
    for _ in range(_MAX_CHAIN_LENGTH):
        op = value.defining_op
        source = None if op is None else _get_equal_source(op)
        if source is None or source.type is not value.type:
            break
        value = source
    return value


def _get_equal_source(op: Operation) -> Value | None:
    """Return a value that equals the result of `op`, provided that their types are the same."""
    definition = op.definition
    if len(op.results) != 1 or not op.op_operands or not definition.has_any_trait(traits.PURE):
        return None
    first, last = op.op_operands[0].value, op.op_operands[-1].value
    if definition.has_any_trait(traits.BITCAST_LIKE):
        return _skip_bitcasts(op.result)
    if definition in _INVERSES:
        producer = first.defining_op
        if producer is None or producer.definition not in _INVERSES[definition]:
            return None
        return producer.op_operands[0].value
    if definition in _IDEMPOTENT_OPS and _is_same_value(op.op_operands[-2].value, last):
        return last
    identity = _RIGHT_IDENTITIES.get(definition)
    if identity is not None:
        if _is_constant(last, identity):
            return first
        is_commutative = definition.has_any_trait(traits.COMMUTATIVE)
        return last if is_commutative and _is_constant(first, identity) else None
    if op.name not in FOLDABLE_OPS:
        return None
    folded = fold_op(op, [get_as_fold_result(use.value) for use in op.op_operands])
    return folded if isinstance(folded, Value) else None


def _is_same_value(first: Value, second: Value) -> bool:
    if first is second:
        return True
    op = first.owner
    if first.block is None or first.block is not second.block or not linalg.is_structured(op):
        return False
    return is_same_element(op.op_operands[first.index], op.op_operands[second.index])


def is_same_element(first: OpOperand, second: OpOperand) -> bool:
    """Return whether two operands of a structured op read the same element in each iteration."""
    return first.value is second.value and (
        linalg.get_indexing_map(first) is linalg.get_indexing_map(second)
    )


def _skip_bitcasts(result: Value) -> Value | None:
    """Return the nearest value of the type of `result` in the chain of bitcasts that ends in it."""
    value = result
    for _ in range(_MAX_CHAIN_LENGTH):
        op = value.defining_op
        if op is None or not op.definition.has_any_trait(traits.BITCAST_LIKE):
            break
        value = op.op_operands[0].value
        if value.type is result.type:
            return value
    return None


def _is_constant(value: Value, expected: float) -> bool:
    op = value.get_defining_op(arith.CONSTANT)
    attribute = None if op is None else op.attrs.get("value")
    if isinstance(attribute, FloatAttr):  # Only the slower test distinguishes 0.0 from -0.0.
        return attribute.value == expected and attribute.value.hex() == expected.hex()
    return arith.get_constant_int(value) == expected
