"""The arith dialect."""

from collections.abc import Callable
from typing import Final, final, override

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import Attributes, IntegerAttr, TypedAttr, get_integer_attr
from ir.core.builder import Builder
from ir.core.constraints import (
    DROP_HINT,
    REPORT_ERROR,
    Enumeration,
    Property,
    TypeConstraint,
    enum_attr,
    i1_same_shape_as,
    introduced_in,
    optional_attr,
    same_type_as,
)
from ir.core.interfaces import Speculatability
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.traits import BITCAST_LIKE, COMMUTATIVE, CONSTANT_LIKE, ELEMENTWISE, PURE, SELECT_LIKE
from ir.core.types import ShapedType, Type, get_element_type_or_self
from ir.core.verifier import require
from ir.dialects.common.history import (
    introduce_ops,
)
from ir.syntax.directives import ContextFreeDirective
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer

FAST_MATH_FLAGS: Final = "none reassoc nnan ninf nsz arcp contract afn fast"
_FASTMATH: Final = Enumeration(FAST_MATH_FLAGS, "arith.fastmath", flag_separator=",")
_OVERFLOW: Final = Enumeration("none nsw nuw", "arith.overflow", flag_separator=", ")
_ROUNDING: Final = Enumeration(
    "to_nearest_even downward upward toward_zero to_nearest_away", type=types.I32
)
INTEGER_PREDICATES: Final[Enumeration] = Enumeration("eq ne slt sle sgt sge ult ule ugt uge")
FLOAT_PREDICATES: Final[Enumeration] = Enumeration(
    "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
)
ATOMIC_KINDS: Final[Enumeration] = Enumeration(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)
FORMER_ATOMIC_KINDS: Final[Enumeration] = Enumeration(  # The numbering until LLVM 21.
    "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf"
)

FASTMATH_ATTRS: Final[dict[str, Property]] = {
    "fastmath": optional_attr(enum_attr(_FASTMATH, c.AS_BRACKETED), _FASTMATH.parse_attr("none"))
}
_OVERFLOW_ATTRS: Final[dict[str, Property]] = {
    "overflowFlags": optional_attr(
        enum_attr(_OVERFLOW, c.AS_BRACKETED), _OVERFLOW.parse_attr("none")
    )
}
_EXACT_ATTRS: Final[dict[str, Property]] = {"isExact": introduced_in(22, c.UNIT_ATTR, DROP_HINT)}
_NON_NEGATIVE_ATTRS: Final[dict[str, Property]] = {
    "nonNeg": introduced_in(23, c.UNIT_ATTR, DROP_HINT)
}
_TRUNCATION_ATTRS: Final[dict[str, Property]] = {
    "overflowFlags": introduced_in(21, _OVERFLOW_ATTRS["overflowFlags"], DROP_HINT)
}
ROUNDED_ARITHMETIC_ATTRS: Final[dict[str, Property]] = {
    "roundingmode": introduced_in(23, optional_attr(enum_attr(_ROUNDING)), REPORT_ERROR),
    **FASTMATH_ATTRS,
}
OPTIONAL_FASTMATH_ATTRS: Final[dict[str, Property]] = {
    "fastmath": optional_attr(enum_attr(_FASTMATH, c.AS_BRACKETED))
}
_ROUND_ATTRS: Final[dict[str, Property]] = {
    "roundingmode": optional_attr(enum_attr(_ROUNDING)),
    **OPTIONAL_FASTMATH_ATTRS,
}

FASTMATH_SYNTAX: Final = "(`fastmath` `` $fastmath^)?"
_FLAG_SYNTAX: Final = {
    "fastmath": FASTMATH_SYNTAX,
    "overflowFlags": "(`overflow` `` $overflowFlags^)?",
    "isExact": "(`exact` $isExact^)?",
    "nonNeg": "(`nneg` $nonNeg^)?",
    "roundingmode": "($roundingmode^)?",
}
SCALAR_TRAITS: Final = PURE | ELEMENTWISE


def _format_flag_syntax(attrs: dict[str, Property]) -> str:
    return " ".join([_FLAG_SYNTAX[name] for name in attrs])


def define_same_type_op(
    name: str,
    operands: str,
    type: TypeConstraint,
    attrs: dict[str, Property],
    traits: int = 0,
    speculatability: Speculatability | None = None,
) -> OpDefinition:
    """Define an op whose operands and result share `type`. `operands` lists the operand names."""
    operand_syntax = " `,` ".join([f"${operand}" for operand in operands.split()])
    return OpDefinition(
        name,
        f"{operand_syntax} {_format_flag_syntax(attrs)} attr-dict `:` type($result)",
        operands={operand: same_type_as("result") for operand in operands.split()},
        results={"result": type},
        attrs=attrs,
        traits=SCALAR_TRAITS | traits,
        speculatability=speculatability,
    )


def _define_integer_op(
    name: str, traits: int = 0, attrs: dict[str, Property] | None = None
) -> OpDefinition:
    return define_same_type_op(f"arith.{name}", "lhs rhs", c.INTEGER_LIKE, attrs or {}, traits)


def _define_division(name: str, attrs: dict[str, Property] | None = None) -> OpDefinition:
    return define_same_type_op(
        f"arith.{name}",
        "lhs rhs",
        c.INTEGER_LIKE,
        attrs or {},
        speculatability=Speculatability.IF_DIVISOR_SAFE,
    )


def _define_float_op(name: str, traits: int = 0) -> OpDefinition:
    return define_same_type_op(f"arith.{name}", "lhs rhs", c.FLOAT_LIKE, FASTMATH_ATTRS, traits)


def _define_rounded_op(name: str, traits: int = 0) -> OpDefinition:
    attrs = ROUNDED_ARITHMETIC_ATTRS
    return define_same_type_op(f"arith.{name}", "lhs rhs", c.FLOAT_LIKE, attrs, traits)


def _verify_cast_types(op: Operation, are_compatible: Callable[[Type, Type], bool] | None) -> None:
    source, result = op.op_operands[0].value.type, op.result.type
    if isinstance(source, ShapedType) and isinstance(result, ShapedType):
        is_valid = source.kind == result.kind and (source.is_buffer or source.shape == result.shape)
        if isinstance(source, types.TensorType) and isinstance(result, types.TensorType):
            is_valid = is_valid and source.encoding is result.encoding
    else:
        is_valid = not isinstance(source, ShapedType) and not isinstance(result, ShapedType)
    if not is_valid or (
        are_compatible is not None
        and not are_compatible(get_element_type_or_self(source), get_element_type_or_self(result))
    ):
        raise op.create_error(
            f"operand type '{source}' and result type '{result}' are cast incompatible"
        )


def _define_cast(
    name: str,
    source: TypeConstraint,
    target: TypeConstraint,
    are_compatible: Callable[[Type, Type], bool] | None = None,
    attrs: dict[str, Property] | None = None,
) -> OpDefinition:
    def verify(op: Operation) -> None:
        _verify_cast_types(op, are_compatible)

    return OpDefinition(
        f"arith.{name}",
        f"$in {_format_flag_syntax(attrs or {})} attr-dict `:` type($in) `to` type($result)",
        operands={"in": source},
        results={"result": target},
        attrs=attrs,
        traits=SCALAR_TRAITS | (BITCAST_LIKE if name == "bitcast" else 0),
        verify_signature=verify,
    )


def _is_extension(source: Type, target: Type) -> bool:
    return source.bit_width < target.bit_width


def _is_truncation(source: Type, target: Type) -> bool:
    return source.bit_width > target.bit_width


def _is_format_change(source: Type, target: Type) -> bool:
    return source is not target and source.bit_width == target.bit_width


def _is_index_cast(source: Type, target: Type) -> bool:
    return (source is types.INDEX) != (target is types.INDEX)


def _create_cast_constraint(description: str, elements: int) -> TypeConstraint:
    containers = types.VECTOR_KIND | types.TENSOR_KINDS | types.MEMREF_KINDS
    return TypeConstraint(description, elements | containers, elements)


def _define_scaling_cast(name: str, attrs: dict[str, Property]) -> OpDefinition:
    return OpDefinition(
        f"arith.{name}",
        f"$in `,` $scale {_format_flag_syntax(attrs)} attr-dict "
        "`:` type($in) `,` type($scale) `to` type($result)",
        operands={"in": c.FLOAT_LIKE, "scale": c.FLOAT_LIKE},
        results={"result": c.FLOAT_LIKE},
        attrs=attrs,
        traits=SCALAR_TRAITS,
        verify=lambda op: _verify_cast_types(
            op, _is_extension if name == "scaling_extf" else _is_truncation
        ),
    )


def _define_extended_op(
    name: str, first: str, second: str, is_carry: bool = False, traits: int = COMMUTATIVE
) -> OpDefinition:
    return OpDefinition(
        f"arith.{name}",
        f"$lhs `,` $rhs attr-dict `:` type(${first})" + (f" `,` type(${second})" * is_carry),
        operands={"lhs": same_type_as(first), "rhs": same_type_as(first)},
        results={
            first: c.INTEGER_LIKE,
            second: i1_same_shape_as(first) if is_carry else same_type_as(first),
        },
        traits=SCALAR_TRAITS | traits,
        name_hint=lambda value: second if value.index else first,
    )


def _define_comparison(
    name: str, type: TypeConstraint, predicates: Enumeration, attrs: dict[str, Property]
) -> OpDefinition:
    return OpDefinition(
        f"arith.{name}",
        f"$predicate `,` $lhs `,` $rhs {_format_flag_syntax(attrs)} attr-dict `:` type($lhs)",
        operands={"lhs": type, "rhs": same_type_as("lhs")},
        results={"result": i1_same_shape_as("lhs")},
        attrs={"predicate": enum_attr(predicates), **attrs},
        traits=SCALAR_TRAITS,
    )


def verify_atomic_kind(op: Operation, kind: str, type: Type) -> None:
    expected = types.FLOAT_KIND if kind.endswith("f") else types.INTEGER_KINDS | types.INDEX_KIND
    require(kind == "assign" or type.kind & expected != 0, op, f"cannot `{kind}` '{type}'")


def _get_constant_name_hint(value: Value) -> str:
    constant = value.owner.attrs["value"]
    if not isinstance(constant, IntegerAttr):
        return "cst"
    if constant.type is types.I1:
        return constant.text
    suffix = "" if constant.type is types.INDEX else "_" + constant.type.text
    return "c" + str(constant.value) + suffix


def _get_muli_name_hint(value: Value) -> str:
    """Return a name such as `c4_vscale` if `value` is a constant times `vector.vscale`."""
    uses = value.owner.op_operands
    for side in range(2):
        scale = uses[side].value.defining_op
        if scale is not None and scale.name == "vector.vscale":
            factor = get_constant_int(uses[1 - side].value)
            return "" if factor is None else f"c{factor}_vscale"
    return ""


def _verify_constant(op: Operation) -> None:
    type = op.result.type
    require(
        type.element_kind != types.SIGNED_KIND or type.kind != type.element_kind,
        op,
        "integer return type must be signless",
    )


def _verify_select(op: Operation) -> None:
    condition = op.op_operands[0].value.type
    if condition is not types.I1:
        expected = types.clone_with_element_type(op.result.type, types.I1)
        require(condition is expected, op, f"expected the condition to be i1 or '{expected}'")


@final
class _SelectTypes(ContextFreeDirective):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        type = parser.parse_type()
        if parser.accept(","):
            parser.resolve_operand_type(op.op_operands[0], type)
            type = parser.parse_type()
        else:
            parser.resolve_operand_type(op.op_operands[0], types.I1)
        parser.add_result(op, type)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        condition = op.op_operands[0].value
        printer.write(" ")
        printer.print_value_types(
            op.results if condition.type is types.I1 else [condition, op.result]
        )


CONSTANT: Final[OpDefinition] = OpDefinition(
    "arith.constant",
    "attr-dict $value",
    results={"result": same_type_as("value")},
    attrs={"value": c.TYPED_ATTR},
    traits=PURE | CONSTANT_LIKE,
    verify=_verify_constant,
    name_hint=_get_constant_name_hint,
)
SELECT: Final[OpDefinition] = OpDefinition(
    "arith.select",
    "$condition `,` $true_value `,` $false_value attr-dict `:` types",
    operands={
        "condition": c.BOOL_LIKE,
        "true_value": same_type_as("result"),
        "false_value": same_type_as("result"),
    },
    results={"result": c.ANY},
    traits=SCALAR_TRAITS | SELECT_LIKE,
    custom={"types": _SelectTypes()},
    verify=_verify_select,
)
CMPI: Final[OpDefinition] = _define_comparison("cmpi", c.INTEGER_LIKE, INTEGER_PREDICATES, {})
CMPF: Final[OpDefinition] = _define_comparison(
    "cmpf", c.FLOAT_LIKE, FLOAT_PREDICATES, FASTMATH_ATTRS
)

ADDI: Final[OpDefinition] = _define_integer_op("addi", COMMUTATIVE, _OVERFLOW_ATTRS)
SUBI: Final[OpDefinition] = _define_integer_op("subi", 0, _OVERFLOW_ATTRS)
MULI: Final[OpDefinition] = _define_integer_op("muli", COMMUTATIVE, _OVERFLOW_ATTRS)
MULI.name_hint = _get_muli_name_hint
DIVSI: Final[OpDefinition] = _define_division("divsi", _EXACT_ATTRS)
DIVUI: Final[OpDefinition] = _define_division("divui", _EXACT_ATTRS)
CEILDIVSI: Final[OpDefinition] = _define_division("ceildivsi")
CEILDIVUI: Final[OpDefinition] = _define_division("ceildivui")
FLOORDIVSI: Final[OpDefinition] = _define_division("floordivsi")
REMSI: Final[OpDefinition] = _define_division("remsi")
REMUI: Final[OpDefinition] = _define_division("remui")
ANDI: Final[OpDefinition] = _define_integer_op("andi", COMMUTATIVE)
ORI: Final[OpDefinition] = _define_integer_op("ori", COMMUTATIVE)
XORI: Final[OpDefinition] = _define_integer_op("xori", COMMUTATIVE)
SHLI: Final[OpDefinition] = _define_integer_op("shli", 0, _OVERFLOW_ATTRS)
SHRSI: Final[OpDefinition] = _define_integer_op("shrsi", 0, _EXACT_ATTRS)
SHRUI: Final[OpDefinition] = _define_integer_op("shrui", 0, _EXACT_ATTRS)
MAXSI: Final[OpDefinition] = _define_integer_op("maxsi", COMMUTATIVE)
MAXUI: Final[OpDefinition] = _define_integer_op("maxui", COMMUTATIVE)
MINSI: Final[OpDefinition] = _define_integer_op("minsi", COMMUTATIVE)
MINUI: Final[OpDefinition] = _define_integer_op("minui", COMMUTATIVE)
ADDUI_EXTENDED: Final[OpDefinition] = _define_extended_op(
    "addui_extended", "sum", "overflow", is_carry=True
)
SUBUI_EXTENDED: Final[OpDefinition] = _define_extended_op(
    "subui_extended", "diff", "borrow", is_carry=True, traits=0
)
MULSI_EXTENDED: Final[OpDefinition] = _define_extended_op("mulsi_extended", "low", "high")
MULUI_EXTENDED: Final[OpDefinition] = _define_extended_op("mului_extended", "low", "high")

NEGF: Final[OpDefinition] = define_same_type_op(
    "arith.negf", "operand", c.FLOAT_LIKE, FASTMATH_ATTRS
)
ADDF: Final[OpDefinition] = _define_rounded_op("addf", COMMUTATIVE)
SUBF: Final[OpDefinition] = _define_rounded_op("subf")
MULF: Final[OpDefinition] = _define_rounded_op("mulf", COMMUTATIVE)
DIVF: Final[OpDefinition] = _define_rounded_op("divf")
REMF: Final[OpDefinition] = _define_float_op("remf")
MAXIMUMF: Final[OpDefinition] = _define_float_op("maximumf", COMMUTATIVE)
MINIMUMF: Final[OpDefinition] = _define_float_op("minimumf", COMMUTATIVE)
MAXNUMF: Final[OpDefinition] = _define_float_op("maxnumf", COMMUTATIVE)
MINNUMF: Final[OpDefinition] = _define_float_op("minnumf", COMMUTATIVE)
MAXIMUMNUMF: Final[OpDefinition] = _define_float_op("maximumnumf", COMMUTATIVE)
MINIMUMNUMF: Final[OpDefinition] = _define_float_op("minimumnumf", COMMUTATIVE)
FLUSH_DENORMALS: Final[OpDefinition] = define_same_type_op(
    "arith.flush_denormals", "operand", c.FLOAT_LIKE, FASTMATH_ATTRS
)

_FIXED_WIDTH: Final = c.FIXED_WIDTH_LIKE
_SIGNLESS: Final = types.BOOL_KIND | types.SIGNLESS_KIND
_INDEX_CASTABLE: Final = _create_cast_constraint(
    "signless-integer-like", _SIGNLESS | types.INDEX_KIND
)
_BIT_CASTABLE: Final = _create_cast_constraint(
    "signless-integer-or-float-like", _SIGNLESS | types.FLOAT_KIND
)

EXTSI: Final[OpDefinition] = _define_cast("extsi", _FIXED_WIDTH, _FIXED_WIDTH, _is_extension)
EXTUI: Final[OpDefinition] = _define_cast(
    "extui", _FIXED_WIDTH, _FIXED_WIDTH, _is_extension, _NON_NEGATIVE_ATTRS
)
TRUNCI: Final[OpDefinition] = _define_cast(
    "trunci", _FIXED_WIDTH, _FIXED_WIDTH, _is_truncation, _TRUNCATION_ATTRS
)
EXTF: Final[OpDefinition] = _define_cast(
    "extf", c.FLOAT_LIKE, c.FLOAT_LIKE, _is_extension, OPTIONAL_FASTMATH_ATTRS
)
TRUNCF: Final[OpDefinition] = _define_cast(
    "truncf", c.FLOAT_LIKE, c.FLOAT_LIKE, _is_truncation, _ROUND_ATTRS
)
CONVERTF: Final[OpDefinition] = _define_cast(
    "convertf", c.FLOAT_LIKE, c.FLOAT_LIKE, _is_format_change, _ROUND_ATTRS
)
SITOFP: Final[OpDefinition] = _define_cast("sitofp", _FIXED_WIDTH, c.FLOAT_LIKE)
UITOFP: Final[OpDefinition] = _define_cast(
    "uitofp", _FIXED_WIDTH, c.FLOAT_LIKE, attrs=_NON_NEGATIVE_ATTRS
)
FPTOSI: Final[OpDefinition] = _define_cast("fptosi", c.FLOAT_LIKE, _FIXED_WIDTH)
FPTOUI: Final[OpDefinition] = _define_cast("fptoui", c.FLOAT_LIKE, _FIXED_WIDTH)
INDEX_CAST: Final[OpDefinition] = _define_cast(
    "index_cast", _INDEX_CASTABLE, _INDEX_CASTABLE, _is_index_cast
)
INDEX_CASTUI: Final[OpDefinition] = _define_cast(
    "index_castui", _INDEX_CASTABLE, _INDEX_CASTABLE, _is_index_cast, _NON_NEGATIVE_ATTRS
)
BITCAST: Final[OpDefinition] = _define_cast(
    "bitcast", _BIT_CASTABLE, _BIT_CASTABLE, lambda a, b: a.bit_width == b.bit_width
)
SCALING_EXTF: Final[OpDefinition] = _define_scaling_cast("scaling_extf", OPTIONAL_FASTMATH_ATTRS)
SCALING_TRUNCF: Final[OpDefinition] = _define_scaling_cast("scaling_truncf", _ROUND_ATTRS)

introduce_ops(21, SCALING_EXTF, SCALING_TRUNCF)
introduce_ops(23, CONVERTF, FLUSH_DENORMALS, SUBUI_EXTENDED)
introduce_ops(24, MAXIMUMNUMF, MINIMUMNUMF)


def create_constant(builder: Builder, value: TypedAttr) -> Value:
    attrs: Attributes = {"value": value}
    return builder.create_value(CONSTANT, [], value.type, attrs)


def create_index_constant(builder: Builder, value: int | Value) -> Value:
    """Create an index constant for an integer `value`, or return a `Value` unchanged."""
    return (
        create_constant(builder, get_integer_attr(value, types.INDEX))
        if isinstance(value, int)
        else value
    )


def create_cmpi(builder: Builder, predicate: str, left: Value, right: Value) -> Value:
    """Create an `arith.cmpi` of two scalars, and return its i1 result."""
    attrs: Attributes = {"predicate": INTEGER_PREDICATES.parse_attr(predicate)}
    return builder.create_value(CMPI, [left, right], types.I1, attrs)


def get_constant_int(value: int | Value) -> int | None:
    """Return `value` as an integer, or None if it is not an integer or a constant op's result."""
    if isinstance(value, int):
        return value
    op = value.defining_op
    if op is None or not op.definition.has_any_trait(CONSTANT_LIKE):
        return None
    attribute = op.attrs.get("value")
    return attribute.value if isinstance(attribute, IntegerAttr) else None
