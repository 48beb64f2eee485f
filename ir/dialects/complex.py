"""The complex dialect."""

from typing import Final

from ir.core import constraints as c
from ir.core.attributes import TypedAttr
from ir.core.constraints import (
    COMPLEX,
    TypeConstraint,
    same_type_as,
)
from ir.core.diagnostics import IRError
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.traits import BITCAST_LIKE, CONSTANT_LIKE, PURE
from ir.core.types import ComplexType, FloatType, Type
from ir.core.verifier import require
from ir.dialects.arith import FASTMATH_ATTRS, FASTMATH_SYNTAX, OPTIONAL_FASTMATH_ATTRS
from ir.dialects.common.history import (
    introduce_ops,
)


def _get_component_type(type: Type) -> Type:
    if not isinstance(type, ComplexType) or not isinstance(type.component_type, FloatType):
        raise IRError(f"expects a complex type with floating-point parts, not '{type}'")
    return type.component_type


def _check_float_complex(type: Type) -> Type:
    _get_component_type(type)
    return type


def _component_type_of(source: str) -> TypeConstraint:
    return c.derived_type(source, "the type of a part of", _get_component_type)


def _same_complex_type_as(source: str) -> TypeConstraint:
    return c.derived_type(source, "the type of", _check_float_complex)


def _define_unary_op(name: str, result: TypeConstraint) -> OpDefinition:
    return OpDefinition(
        f"complex.{name}",
        f"$operand {FASTMATH_SYNTAX} attr-dict `:` type($operand)",
        operands={"operand": COMPLEX},
        results={"result": result},
        attrs=FASTMATH_ATTRS,
        traits=PURE,
    )


def _define_binary_op(name: str, is_comparison: bool) -> OpDefinition:
    return OpDefinition(
        f"complex.{name}",
        f"$lhs `,` $rhs {'' if is_comparison else FASTMATH_SYNTAX} attr-dict `:` type($lhs)",
        operands={"lhs": COMPLEX, "rhs": _same_complex_type_as("lhs")},
        results={"result": c.BOOL if is_comparison else same_type_as("lhs")},
        attrs=None if is_comparison else FASTMATH_ATTRS,
        traits=PURE,
    )


def _verify_constant(op: Operation) -> None:
    type, parts = op.result.type, op.get_array_items("value")
    assert isinstance(type, ComplexType)
    is_valid = all(
        isinstance(part, TypedAttr) and part.type is type.component_type for part in parts
    )
    require(
        is_valid and len(parts) == 2,
        op,
        f"requires 'value' to be two numbers of '{type.component_type}'",
    )


def _verify_bitcast(op: Operation) -> None:
    source_type, result_type = op.op_operands[0].value.type, op.result.type
    is_conversion = isinstance(source_type, ComplexType) != isinstance(result_type, ComplexType)
    is_valid = source_type is result_type or (
        is_conversion and source_type.bit_width == result_type.bit_width
    )
    require(is_valid, op, "must cast between a complex type and a scalar of the same width")


CREATE: Final[OpDefinition] = OpDefinition(
    "complex.create",
    "$real `,` $imaginary attr-dict `:` type($result)",
    operands={"real": _component_type_of("result"), "imaginary": _component_type_of("result")},
    results={"result": COMPLEX},
    traits=PURE,
)
CONSTANT: Final[OpDefinition] = OpDefinition(
    "complex.constant",
    "$value attr-dict `:` type($result)",
    results={"result": COMPLEX},
    attrs={"value": c.ARRAY_ATTR},
    traits=PURE | CONSTANT_LIKE,
    verify=_verify_constant,
    name_hint="cst",
)
BITCAST: Final[OpDefinition] = OpDefinition(
    "complex.bitcast",
    "$operand attr-dict `:` type($operand) `to` type($result)",
    operands={"operand": c.ANY},
    results={"result": c.ANY},
    traits=PURE | BITCAST_LIKE,
    verify=_verify_bitcast,
)
POWI: Final[OpDefinition] = OpDefinition(
    "complex.powi",
    f"$lhs `,` $rhs {FASTMATH_SYNTAX} attr-dict `:` type($lhs) `,` type($rhs)",
    operands={"lhs": COMPLEX, "rhs": c.INTEGER},
    results={"result": _same_complex_type_as("lhs")},
    attrs=OPTIONAL_FASTMATH_ATTRS,
    traits=PURE,
)
OPS: Final[list[OpDefinition]] = [
    *[_define_unary_op(name, _component_type_of("operand")) for name in "abs angle im re".split()],
    *[
        _define_unary_op(name, _same_complex_type_as("operand"))
        for name in "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh".split()
    ],
    *[_define_binary_op(name, False) for name in "add atan2 div mul pow sub".split()],
    *[_define_binary_op(name, True) for name in ("eq", "neq")],
]

introduce_ops(22, POWI)
