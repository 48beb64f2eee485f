"""The llvm dialect: its instructions, functions and globals, and the common intrinsics."""

from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import get_int_array_attr, get_integer_attr
from ir.core.constraints import (
    ANY,
    DROP_HINT,
    REPORT_ERROR,
    UNIT_ATTR,
    Enumeration,
    Property,
    TypeConstraint,
    introduced_in,
    optional_attr,
    same_type_as,
    variadic,
)
from ir.core.interfaces import ALLOCATE_STACK, CAPTURE, UNKNOWN, Speculatability
from ir.core.llvm_types import ArrayType, LLVMFunctionType, StructType, get_struct_type
from ir.core.op_changes import Availability
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.symbols import SymbolTableCollection
from ir.core.traits import (
    BITCAST_LIKE,
    CONSTANT_LIKE,
    ISOLATED,
    MOVES_DATA,
    OPTIONAL_REGIONS,
    PURE,
    SYMBOL,
    TERMINATOR,
    YIELD_TRAITS,
)
from ir.core.types import I32, Type
from ir.core.verifier import require, require_types
from ir.core.versions import since
from ir.dialects import cf, llvm_history
from ir.dialects import llvm_syntax as syntax
from ir.dialects.arith import FAST_MATH_FLAGS, FLOAT_PREDICATES, INTEGER_PREDICATES
from ir.dialects.bufferization import verify_argument_attrs
from ir.dialects.common.functions import (
    CALL_ATTRS,
    FUNCTION_TRAITS,
    FunctionBodyDirective,
    is_external,
)
from ir.dialects.llvm_syntax import (
    DYNAMIC_INDEX,
    BitFlags,
    get_llvm_signature,
    infer_extracted_type,
)
from ir.syntax.directives import Directive, InferredResults, MixedList
from ir.syntax.versioned_directives import (
    STRICT_PROPERTIES,
    PropertyDict,
    VersionedFormat,
)


def _create_enum_property(keywords: str, dialect_name: str = "") -> Property:
    """Create an optional enum property whose default is the first of `keywords`."""
    enumeration = Enumeration(keywords, dialect_name)
    return optional_attr(c.enum_attr(enumeration), enumeration.parse_attr(enumeration.keywords[0]))


LINKAGE: Final[Property] = _create_enum_property(
    "external private internal available_externally linkonce weak common appending extern_weak "
    "linkonce_odr weak_odr",
    "llvm.linkage",
)
_CONVENTION: Final = _create_enum_property(
    "ccc fastcc coldcc tailcc swiftcc preserve_mostcc preserve_allcc spir_funccc spir_kernelcc "
    "ptx_kernelcc ptx_devicecc amdgpu_kernelcc x86_64_sysvcc win64cc",
    "llvm.cconv",
)
_FASTMATH: Final = Enumeration(FAST_MATH_FLAGS, "llvm.fastmath", flag_separator=", ")
_FASTMATH_ATTRS: Final[dict[str, Property]] = {
    "fastmathFlags": optional_attr(
        c.enum_attr(_FASTMATH, c.AS_BRACKETED), _FASTMATH.parse_attr("none")
    )
}
_FASTMATH_SYNTAX: Final[dict[str, Directive]] = {
    "fastmath": VersionedFormat(STRICT_PROPERTIES, "(`fastmath` `` $fastmathFlags^)?")
}
ORDERINGS: Final[Enumeration] = Enumeration(
    "not_atomic unordered monotonic consume acquire release acq_rel seq_cst"
)
ATOMIC_OPERATORS: Final[Enumeration] = Enumeration(
    "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap "
    "usub_cond usub_sat fmaximum fminimum"
)
_FLOAT_PREDICATES: Final = Enumeration(
    " ".join(["_false", *FLOAT_PREDICATES.keywords[1:-1], "_true"])
)
_BITS: Final = optional_attr(c.integer_attr_of(I32), get_integer_attr(0, I32))
OVERFLOW: Final[BitFlags] = BitFlags("overflowFlags", {"nsw": 1, "nuw": 2}, "overflow")
NO_WRAP: Final[BitFlags] = BitFlags("noWrapFlags", {"inbounds": 3, "nusw": 2, "nuw": 4})
_ALIGNMENT: Final[dict[str, Property]] = {"alignment": optional_attr(c.I64_ATTR)}
_ACCESS_ATTRS: Final[dict[str, Property]] = {
    **_ALIGNMENT,
    "volatile_": UNIT_ATTR,
    "syncscope": optional_attr(c.STRING_ATTR),
}
_PLAIN_ACCESS_ATTRS: Final[dict[str, Property]] = {
    **_ACCESS_ATTRS,
    "nontemporal": UNIT_ATTR,
    "invariantGroup": UNIT_ATTR,
    "ordering": optional_attr(c.enum_attr(ORDERINGS), ORDERINGS.parse_attr("not_atomic")),
}
_PLAIN_ACCESS_SYNTAX: Final[dict[str, Directive]] = {
    "properties": PropertyDict({**_ALIGNMENT, "nontemporal": UNIT_ATTR})
}
_ATOMIC_SYNTAX: Final[dict[str, Directive]] = {"properties": PropertyDict(_ALIGNMENT)}
_SYMBOL_ATTRS: Final[dict[str, Property]] = {
    "sym_name": c.SYMBOL_NAME,
    "linkage": LINKAGE,
    "visibility_": _create_enum_property("default hidden protected"),
    "unnamed_addr": _create_enum_property("none local_unnamed_addr unnamed_addr"),
    "dso_local": UNIT_ATTR,
    **_ALIGNMENT,
}
# The first LLVM release of each intrinsic that some supported release predates.
_NEW_INTRINSICS: Final[dict[str, int]] = {
    **dict.fromkeys(["cosh", "sinh", "tanh"], 20),
    **dict.fromkeys(["acos", "asin", "atan", "atan2", "exp10", "tan"], 21),
}
_VOLATILE: Final = "(`volatile` $volatile_^)?"
_SCOPE: Final = "(`syncscope` `(` $syncscope^ `)`)?"
_ATOMIC: Final = f"(`atomic` {_SCOPE} $ordering^)?"
_INVARIANT_GROUP: Final = "(`invariant_group` $invariantGroup^)?"
_SIGNLESS: Final = types.BOOL_KIND | types.SIGNLESS_KIND
_INTEGERS: Final = TypeConstraint(
    "integer or vector of such", _SIGNLESS | types.VECTOR_KIND, _SIGNLESS
)
_FLOATS: Final = TypeConstraint(
    "float or vector of such", types.FLOAT_KIND | types.VECTOR_KIND, types.FLOAT_KIND
)
_POINTER: Final = TypeConstraint("pointer", types.OPAQUE_KIND)
_POINTERS: Final = TypeConstraint(
    "pointer or vector of such", types.OPAQUE_KIND | types.VECTOR_KIND, types.OPAQUE_KIND
)


def _define_arithmetic_op(
    name: str, type: TypeConstraint, flag: str = "", speculatability: Speculatability | None = None
) -> OpDefinition:
    """Define a unary or binary op. `flag` names its optional flag attribute, such as `isExact`."""
    attrs, prefix_syntax, suffix_syntax = _get_flag_declaration(flag)
    operands = ["operand"] if name in ("fneg", "freeze") else ["lhs", "rhs"]
    operand_syntax = " `,` ".join([f"${operand}" for operand in operands])
    return OpDefinition(
        f"llvm.{name}",
        f"{prefix_syntax} {operand_syntax} {suffix_syntax} attr-dict `:` type($result)",
        operands={operand: same_type_as("result") for operand in operands},
        results={"result": type},
        attrs=attrs,
        traits=PURE,
        speculatability=speculatability,
        custom={"overflow": OVERFLOW, **_FASTMATH_SYNTAX},
        changes=[llvm_history.create_overflow_change(OVERFLOW)] if flag == "overflowFlags" else [],
    )


def _verify_cast(op: Operation) -> None:
    source_bits, result_bits = (
        types.get_element_type_or_self(op.op_operands[0].value.type).bit_width,
        types.get_element_type_or_self(op.result.type).bit_width,
    )
    name = op.definition.short_name
    require(source_bits < result_bits or not name.endswith("ext"), op, "must widen its operand")
    require(source_bits > result_bits or not name.endswith("trunc"), op, "must narrow its operand")


def _define_cast(
    name: str, source: TypeConstraint, target: TypeConstraint, flag: str = ""
) -> OpDefinition:
    attrs, prefix_syntax, suffix_syntax = _get_flag_declaration(flag)
    first_version = 23 if flag == "fastmathFlags" else 20
    attrs = {key: introduced_in(first_version, spec, DROP_HINT) for key, spec in attrs.items()}
    return OpDefinition(
        f"llvm.{name}",
        f"{prefix_syntax} $operand {suffix_syntax} attr-dict `:` type($operand) `to` type($result)",
        operands={"operand": source},
        results={"result": target},
        attrs=attrs,
        traits=PURE | (BITCAST_LIKE if name == "bitcast" else 0),
        custom={"overflow": OVERFLOW, **_FASTMATH_SYNTAX},
        verify_signature=_verify_cast,
        changes=[llvm_history.create_overflow_change(OVERFLOW)] if flag == "overflowFlags" else [],
    )


FLAG_KEYWORDS: Final[dict[str, str]] = {
    "isExact": "exact",
    "isDisjoint": "disjoint",
    "nonNeg": "nneg",
}


def _get_flag_declaration(name: str) -> tuple[dict[str, Property], str, str]:
    """Return the properties for the flag `name`, and its syntax before and after the operands."""
    if name in FLAG_KEYWORDS:
        return (
            {name: introduced_in(20, UNIT_ATTR, DROP_HINT)},
            f"(`{FLAG_KEYWORDS[name]}` ${name}^)?",
            "",
        )
    if name == "overflowFlags":
        return {name: _BITS}, "", "overflow"
    return (_FASTMATH_ATTRS, "", "fastmath") if name else ({}, "", "")


def _define_comparison(
    name: str, predicates: Enumeration, attrs: dict[str, Property]
) -> OpDefinition:
    return OpDefinition(
        f"llvm.{name}",
        f"predicate $lhs `,` $rhs {'fastmath' if attrs else ''} attr-dict `:` type($lhs)",
        operands={"lhs": ANY, "rhs": same_type_as("lhs")},
        results={"result": c.i1_same_shape_as("lhs")},
        attrs={"predicate": c.enum_attr(predicates), **attrs},
        traits=PURE,
        custom={"predicate": syntax.Predicate(), **_FASTMATH_SYNTAX},
    )


def _define_nullary_op(name: str) -> OpDefinition:
    return OpDefinition(
        f"llvm.mlir.{name}", "attr-dict `:` type($result)", results={"result": ANY}, traits=PURE
    )


def _define_intrinsic(
    name: str, arity: int, attrs: dict[str, Property], custom: bool = True
) -> OpDefinition:
    operands = ["a", "b", "c"][:arity]
    operand_syntax = " `,` ".join([f"${operand}" for operand in operands])
    flag_syntax = "fastmath" if attrs is _FASTMATH_ATTRS else ""
    return OpDefinition(
        f"llvm.intr.{name}",
        f"`(` {operand_syntax} `)` {flag_syntax} attr-dict `:` functional-type(operands, results)"
        if custom
        else "",
        operands={
            operand: c.INTEGER if (name, operand) == ("powi", "b") else same_type_as("result")
            for operand in operands
        },
        results={"result": _FLOATS if attrs is _FASTMATH_ATTRS else _INTEGERS},
        attrs=attrs,
        custom=_FASTMATH_SYNTAX,
        changes=[Availability(since(_NEW_INTRINSICS[name]))] if name in _NEW_INTRINSICS else [],
        traits=PURE,
    )


def _define_memory_intrinsic(name: str) -> OpDefinition:
    return OpDefinition(
        f"llvm.intr.{name}",
        "",
        operands={"target": _POINTER, "source": ANY, "size": c.INTEGER},
        attrs={"isVolatile": c.BOOL_ATTR},
        traits=0 if name == "memset" else MOVES_DATA,
    )


def _verify_function(op: Operation) -> None:
    verify_argument_attrs(op)
    if not is_external(op):
        require_types(
            op, op.body.arguments, list(get_llvm_signature(op).inputs), "entry block argument"
        )


def _verify_return(op: Operation) -> None:
    parent = op.parent_block.owner
    if parent.definition is FUNC:
        require_types(op, op.operands, list(get_llvm_signature(parent).results), "operand")


def _verify_call(op: Operation, symbols: SymbolTableCollection) -> None:
    if "callee" not in op.attrs:
        require(op.find_first_operand(0) is not None, op, "must have a callee or a pointer to one")
        return
    callee = symbols.lookup(op, op.attrs["callee"])
    if callee is None or callee.definition is not FUNC:
        raise op.create_error(
            f"'{op.attrs['callee'].text[1:]}' does not reference a valid LLVM function"
        )
    type, arguments = get_llvm_signature(callee), op.get_operands("operands")
    fixed_arguments = arguments[: len(type.inputs)] if type.variadic else arguments
    require_types(op, fixed_arguments, list(type.inputs), "operand")
    require_types(op, op.results, list(type.results), "result")


def _verify_address(op: Operation, symbols: SymbolTableCollection) -> None:
    symbol = symbols.lookup(op, op.attrs["global_name"])
    require(symbol is not None, op, "must reference a global or a function")


def _verify_indices(op: Operation) -> None:
    indices, type = op.get_int_array("rawConstantIndices"), syntax.get_type_attr(op, "elem_type")
    dynamic_count = indices.count(DYNAMIC_INDEX)
    require(
        dynamic_count == len(op.op_operands) - 1, op, f"expected {dynamic_count} dynamic indices"
    )
    for index in indices[1:]:
        if isinstance(type, StructType) and 0 <= index < len(type.members):
            type = type.members[index]
        elif isinstance(type, ArrayType):
            type = type.element
        else:
            is_unknown = type.kind == types.OPAQUE_KIND and not isinstance(type, StructType)
            require(
                is_unknown or type.kind == types.VECTOR_KIND,
                op,
                f"has an invalid index into '{type}'",
            )
            type = types.get_element_type_or_self(type)


def _verify_member(op: Operation) -> None:
    member = op.get_operand("value") if op.definition is INSERTVALUE else op.result
    require_types(op, [member], [infer_extracted_type(op)], "member")


def _infer_shuffle_type(op: Operation) -> Type:
    element = types.get_element_type_or_self(op.op_operands[0].value.type)
    return types.get_vector_type((len(op.get_int_array("mask")),), element)


FUNC: Final[OpDefinition] = OpDefinition(
    "llvm.func",
    "($linkage^)? ($visibility_^)? ($unnamed_addr^)? ($CConv^)? $sym_name signature "
    "attr-dict-with-keyword body",
    attrs={
        **_SYMBOL_ATTRS,
        **CALL_ATTRS,
        "function_type": c.attr_of_class(LLVMFunctionType, "an LLVM function type"),
        "CConv": _CONVENTION,
        "sym_visibility": optional_attr(c.STRING_ATTR),
        "passthrough": optional_attr(c.ARRAY_ATTR),
        **dict.fromkeys(["no_inline", "always_inline", "no_unwind", "will_return"], UNIT_ATTR),
    },
    regions=("body",),
    traits=FUNCTION_TRAITS,
    custom={"signature": syntax.Signature(), "body": FunctionBodyDirective()},
    verify=_verify_function,
)
GLOBAL: Final[OpDefinition] = OpDefinition(
    "llvm.mlir.global",
    "linkage ($visibility_^)? (`thread_local` $thread_local_^)? ($unnamed_addr^)? "
    "(`constant` $constant^)? $sym_name value attr-dict typed",
    attrs={
        **_SYMBOL_ATTRS,
        "global_type": c.TYPE_ATTR,
        "constant": UNIT_ATTR,
        "thread_local_": UNIT_ATTR,
        "value": optional_attr(c.ANY_ATTR),
        "tls_mode": introduced_in(24, optional_attr(c.I64_ATTR, get_integer_attr(0))),
        "addr_space": optional_attr(c.integer_attr_of(I32)),
        "section": optional_attr(c.STRING_ATTR),
    },
    regions=("initializer",),
    traits=ISOLATED | SYMBOL | OPTIONAL_REGIONS,
    custom={
        "linkage": syntax.DefaultedKeyword("linkage", LINKAGE),
        "value": syntax.GlobalValue(),
        "typed": syntax.GlobalType(),
    },
    changes=[llvm_history.GLOBAL_KEYWORDS_CHANGE],
)
ADDRESSOF: Final[OpDefinition] = OpDefinition(
    "llvm.mlir.addressof",
    "$global_name attr-dict `:` type($result)",
    results={"result": _POINTER},
    attrs={"global_name": c.SYMBOL_REF},
    traits=PURE,
    verify_symbols=_verify_address,
)
CONSTANT: Final[OpDefinition] = OpDefinition(
    "llvm.mlir.constant",
    "`(` $value `)` attr-dict `:` type($result)",
    results={"result": ANY},
    attrs={"value": c.ANY_ATTR},
    traits=PURE | CONSTANT_LIKE,
    changes=[llvm_history.INDEX_CONSTANT_CHANGE],
)
ZERO: Final[OpDefinition] = _define_nullary_op("zero")
UNDEF: Final[OpDefinition] = _define_nullary_op("undef")
POISON: Final[OpDefinition] = _define_nullary_op("poison")
CALL: Final[OpDefinition] = OpDefinition(
    "llvm.call",
    "($CConv^)? ($TailCallKind^)? callee (`vararg` `(` $var_callee_type^ `)`)? attr-dict `:` types",
    operands={"operands": variadic(ANY), "bundles": variadic(ANY)},
    results={"result": c.optional(ANY)},
    attrs={
        "callee": optional_attr(c.SYMBOL_REF),
        "var_callee_type": optional_attr(
            c.attr_of_class(LLVMFunctionType, "an LLVM function type")
        ),
        "CConv": _CONVENTION,
        "TailCallKind": _create_enum_property("none notail musttail tail", "llvm.tailcallkind"),
        "op_bundle_sizes": optional_attr(c.dense_array_of(I32), get_int_array_attr([], I32)),
        **_FASTMATH_ATTRS,
        **{name: introduced_in(21, spec, REPORT_ERROR) for name, spec in CALL_ATTRS.items()},
    },
    segments=True,
    group_operands=lambda op: [len(op.op_operands), 0],  # LLVM 19 has no operand bundles.
    custom={"callee": syntax.Callee(), "types": syntax.CallTypes()},
    verify_symbols=_verify_call,
)
RETURN: Final[OpDefinition] = OpDefinition(
    "llvm.return",
    "attr-dict ($value^ `:` type($value))?",
    operands={"value": c.optional(ANY)},
    traits=YIELD_TRAITS,
    verify=_verify_return,
)
UNREACHABLE: Final[OpDefinition] = OpDefinition("llvm.unreachable", "attr-dict", traits=TERMINATOR)
BR: Final[OpDefinition] = cf.define_branch("llvm")
COND_BR: Final[OpDefinition] = cf.define_conditional_branch("llvm")
SWITCH: Final[OpDefinition] = cf.define_switch("llvm")

ALLOCA: Final[OpDefinition] = OpDefinition(
    "llvm.alloca",
    "(`inalloca` $inalloca^)? $size `x` $elem_type attr-dict "
    "`:` functional-type(operands, results)",
    operands={"size": c.INTEGER},
    results={"result": _POINTER},
    attrs={"elem_type": c.TYPE_ATTR, "inalloca": UNIT_ATTR, **_ALIGNMENT},
    counted_effects=ALLOCATE_STACK,
)
GETELEMENTPTR: Final[OpDefinition] = OpDefinition(
    "llvm.getelementptr",
    "flags $base indices attr-dict `:` functional-type(operands, results) `,` $elem_type",
    operands={"base": ANY, "indices": variadic(_INTEGERS)},
    results={"result": ANY},
    attrs={
        "elem_type": c.TYPE_ATTR,
        "rawConstantIndices": c.dense_array_of(I32),
        "noWrapFlags": introduced_in(21, _BITS),
    },
    traits=PURE,
    custom={
        "flags": NO_WRAP,
        "indices": MixedList(
            "indices", "rawConstantIndices", element=I32, dynamic_marker=DYNAMIC_INDEX
        ),
    },
    verify=_verify_indices,
    changes=llvm_history.create_no_wrap_changes(NO_WRAP),
)
LOAD: Final[OpDefinition] = OpDefinition(
    "llvm.load",
    f"{_VOLATILE} $address {_ATOMIC} (`invariant` $invariant^)? {_INVARIANT_GROUP} "
    "properties attr-dict `:` type($address) `->` type($result)",
    operands={"address": _POINTER},
    results={"result": ANY},
    attrs={**_PLAIN_ACCESS_ATTRS, "invariant": UNIT_ATTR},
    custom=_PLAIN_ACCESS_SYNTAX,
)
STORE: Final[OpDefinition] = OpDefinition(
    "llvm.store",
    f"{_VOLATILE} $value `,` $address {_ATOMIC} {_INVARIANT_GROUP} properties attr-dict "
    "`:` type($value) `,` type($address)",
    operands={"value": ANY, "address": _POINTER},
    attrs=_PLAIN_ACCESS_ATTRS,
    custom=_PLAIN_ACCESS_SYNTAX,
    traits=MOVES_DATA,
    effects={"value": CAPTURE},
    implicit_effects=UNKNOWN,
)
ATOMICRMW: Final[OpDefinition] = OpDefinition(
    "llvm.atomicrmw",
    f"{_VOLATILE} $bin_op $address `,` $value {_SCOPE} $ordering properties attr-dict "
    "`:` type($address) `,` type($value)",
    operands={"address": _POINTER, "value": ANY},
    results={"result": same_type_as("value")},
    attrs={
        "bin_op": c.enum_attr(ATOMIC_OPERATORS),
        "ordering": c.enum_attr(ORDERINGS),
        **_ACCESS_ATTRS,
    },
    custom=_ATOMIC_SYNTAX,
)
CMPXCHG: Final[OpDefinition] = OpDefinition(
    "llvm.cmpxchg",
    f"(`weak` $weak^)? {_VOLATILE} $address `,` $expected `,` $value {_SCOPE} "
    "$success_ordering $failure_ordering properties attr-dict "
    "`:` type($address) `,` type($value)",
    operands={"address": _POINTER, "expected": same_type_as("value"), "value": ANY},
    results={
        "result": c.derived_type(
            "value", "a flag paired with", lambda t: get_struct_type([t, types.I1])
        )
    },
    attrs={
        "success_ordering": c.enum_attr(ORDERINGS),
        "failure_ordering": c.enum_attr(ORDERINGS),
        "weak": UNIT_ATTR,
        **_ACCESS_ATTRS,
    },
    custom=_ATOMIC_SYNTAX,
)
EXTRACTVALUE: Final[OpDefinition] = OpDefinition(
    "llvm.extractvalue",
    "$container `` $position attr-dict `:` type($container) ` ` result",
    operands={"container": ANY},
    results={"result": ANY},
    attrs={"position": c.DENSE_I64_ARRAY},
    traits=PURE,
    custom={"result": InferredResults(lambda op: [infer_extracted_type(op)])},
    verify=_verify_member,
)
INSERTVALUE: Final[OpDefinition] = OpDefinition(
    "llvm.insertvalue",
    "$value `,` $container `` $position attr-dict `:` type($container) ` `",
    operands={"container": ANY, "value": ANY},
    results={"result": same_type_as("container")},
    attrs={"position": c.DENSE_I64_ARRAY},
    traits=PURE,
    verify=_verify_member,
)
EXTRACTELEMENT: Final[OpDefinition] = OpDefinition(
    "llvm.extractelement",
    "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)",
    operands={"vector": c.VECTOR, "position": c.INTEGER},
    results={"result": c.element_type_of("vector")},
    traits=PURE,
)
INSERTELEMENT: Final[OpDefinition] = OpDefinition(
    "llvm.insertelement",
    "$value `,` $vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)",
    operands={"vector": c.VECTOR, "value": c.element_type_of("vector"), "position": c.INTEGER},
    results={"result": same_type_as("vector")},
    traits=PURE,
)
SHUFFLEVECTOR: Final[OpDefinition] = OpDefinition(
    "llvm.shufflevector",
    "$lhs `,` $rhs $mask attr-dict `:` type($lhs) ` ` result",
    operands={"lhs": c.VECTOR, "rhs": same_type_as("lhs")},
    results={"result": c.VECTOR},
    attrs={"mask": c.dense_array_of(I32)},
    traits=PURE,
    custom={"result": InferredResults(lambda op: [_infer_shuffle_type(op)])},
)
SELECT: Final[OpDefinition] = OpDefinition(
    "llvm.select",
    "$condition `,` $lhs `,` $rhs fastmath attr-dict `:` type($condition) `,` type($result)",
    operands={
        "condition": c.BOOL_LIKE,
        "lhs": same_type_as("result"),
        "rhs": same_type_as("result"),
    },
    results={"result": ANY},
    attrs=_FASTMATH_ATTRS,
    traits=PURE,
    custom=_FASTMATH_SYNTAX,
)
ICMP: Final[OpDefinition] = _define_comparison("icmp", INTEGER_PREDICATES, {})
FCMP: Final[OpDefinition] = _define_comparison("fcmp", _FLOAT_PREDICATES, _FASTMATH_ATTRS)
STACKSAVE: Final[OpDefinition] = OpDefinition(
    "llvm.intr.stacksave", "attr-dict `:` type($result)", results={"result": _POINTER}
)
STACKRESTORE: Final[OpDefinition] = OpDefinition(
    "llvm.intr.stackrestore", "$saved attr-dict `:` type($saved)", operands={"saved": _POINTER}
)

ARITHMETIC: Final[list[OpDefinition]] = [
    *[
        _define_arithmetic_op(name, _INTEGERS, "overflowFlags")
        for name in "add sub mul shl".split()
    ],
    *[_define_arithmetic_op(name, _INTEGERS, "isExact") for name in ("lshr", "ashr")],
    *[
        _define_arithmetic_op(name, _INTEGERS, "isExact", Speculatability.NEVER)
        for name in ("sdiv", "udiv")
    ],
    *[
        _define_arithmetic_op(name, _INTEGERS, "", Speculatability.NEVER)
        for name in ("srem", "urem")
    ],
    *[_define_arithmetic_op(name, _INTEGERS) for name in ("and", "xor")],
    _define_arithmetic_op("or", _INTEGERS, "isDisjoint"),
    *[
        _define_arithmetic_op(name, _FLOATS, "fastmathFlags")
        for name in "fadd fsub fmul fdiv frem fneg".split()
    ],
    _define_arithmetic_op("freeze", ANY),
]
CASTS: Final[list[OpDefinition]] = [
    _define_cast("sext", _INTEGERS, _INTEGERS),
    _define_cast("zext", _INTEGERS, _INTEGERS, "nonNeg"),
    _define_cast("trunc", _INTEGERS, _INTEGERS, "overflowFlags"),
    *[_define_cast(name, _FLOATS, _FLOATS, "fastmathFlags") for name in ("fpext", "fptrunc")],
    *[_define_cast(name, _FLOATS, _INTEGERS) for name in ("fptosi", "fptoui")],
    _define_cast("sitofp", _INTEGERS, _FLOATS),
    _define_cast("uitofp", _INTEGERS, _FLOATS, "nonNeg"),
    _define_cast("ptrtoint", _POINTERS, _INTEGERS),
    _define_cast("inttoptr", _INTEGERS, _POINTERS),
    _define_cast("addrspacecast", _POINTERS, _POINTERS),
    _define_cast("bitcast", ANY, ANY),
]
_FLOAT_INTRINSICS: Final[dict[int, str]] = {
    1: "acos asin atan ceil cos cosh exp exp10 exp2 fabs floor log log10 log2 nearbyint rint "
    "round roundeven sin sinh sqrt tan tanh trunc",
    2: "atan2 copysign maximum maxnum minimum minnum pow powi",
    3: "fma fmuladd",
}
INTRINSICS: Final[list[OpDefinition]] = [
    *[
        _define_intrinsic(name, arity, _FASTMATH_ATTRS)
        for arity, names in _FLOAT_INTRINSICS.items()
        for name in names.split()
    ],
    *[_define_intrinsic(name, 1, {}) for name in ("bitreverse", "bswap", "ctpop")],
    *[_define_intrinsic(name, 2, {}) for name in ("smax", "smin", "umax", "umin")],
    *[_define_intrinsic(name, 3, {}) for name in ("fshl", "fshr")],
    *[
        _define_intrinsic(name, 1, {"is_zero_poison": c.BOOL_ATTR}, False)
        for name in ("ctlz", "cttz")
    ],
    _define_intrinsic("abs", 1, {"is_int_min_poison": c.BOOL_ATTR}, False),
    *[_define_memory_intrinsic(name) for name in ("memcpy", "memmove", "memset")],
]
OPS: Final[list[OpDefinition]] = ARITHMETIC + CASTS + INTRINSICS
