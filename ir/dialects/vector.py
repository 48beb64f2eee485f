"""The vector dialect."""

from collections.abc import Callable
from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import DenseIntArrayAttr
from ir.core.constraints import (
    ANY,
    DROP_HINT,
    INDEX,
    VECTOR,
    TypeConstraint,
    element_type_of,
    introduced_in,
    optional,
    same_type_as,
    variadic,
)
from ir.core.interfaces import OBSERVABLE, ViewKind, ViewLike
from ir.core.interning import Attribute
from ir.core.op_changes import Availability, OpChange
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, get_types
from ir.core.traits import (
    BITCAST_LIKE,
    KEEPS_LANE_ORDER,
    NESTED_EFFECTS,
    PURE,
    RESTRICTED_BODY,
    SELECTS_LANES,
    UNREGISTERED,
    YIELD_TRAITS,
)
from ir.core.verifier import require, require_types
from ir.core.versions import since
from ir.dialects import vector_checks as checks
from ir.dialects import vector_former_ops
from ir.dialects import vector_syntax as syntax
from ir.dialects.arith import FASTMATH_ATTRS, FASTMATH_SYNTAX, define_same_type_op
from ir.dialects.common.history import (
    create_dense_array_change,
    introduce_ops,
)
from ir.dialects.vector_memory import (
    COMPRESSSTORE,
    EXPANDLOAD,
    GATHER,
    LOAD,
    MASK_VECTOR,
    MASKEDLOAD,
    MASKEDSTORE,
    SCATTER,
    STORE,
    TRANSFER_READ,
    TRANSFER_WRITE,
    get_accessed_vector_type,
    get_in_bounds,
    get_permutation_map,
    infer_transfer_mask_type,
)
from ir.syntax.directives import InferredResults
from ir.syntax.versioned_directives import PropertyClauses

__all__ = [
    "COMPRESSSTORE",
    "EXPANDLOAD",
    "GATHER",
    "LOAD",
    "MASKEDLOAD",
    "MASKEDSTORE",
    "SCATTER",
    "STORE",
    "TRANSFER_READ",
    "TRANSFER_WRITE",
    "get_accessed_vector_type",
    "get_in_bounds",
    "get_permutation_map",
]

_KINDS: Final = c.Enumeration(
    "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf "
    "minimumnumf maximumnumf",
    "vector.kind",
)
_IEEE_KINDS: Final[list[Attribute]] = [_KINDS.parse_attr(kind) for kind in _KINDS.keywords[-2:]]
_KIND_CHANGE: Final[OpChange] = Availability(
    since(24),
    feature="`minimumnumf` or `maximumnumf`",
    is_used=lambda op: op.attrs.get("kind") in _IEEE_KINDS,
)
_FASTMATH: Final[c.Property] = introduced_in(23, FASTMATH_ATTRS["fastmath"], DROP_HINT)
_KIND: Final = c.enum_attr(_KINDS, c.AS_BRACKETED)
_KIND_OR_ADD: Final = c.optional_attr(_KIND, _KINDS.parse_attr("add"))
_INTEGERS: Final = c.array_of(c.I64_ATTR)
_SCAN_ATTRS: Final[dict[str, c.Property]] = {"reduction_dim": c.I64_ATTR, "inclusive": c.BOOL_ATTR}
_EXTRACT_SLICE_ATTRS: Final[dict[str, c.Property]] = {
    "offsets": _INTEGERS,
    "sizes": _INTEGERS,
    "strides": _INTEGERS,
}
_INSERT_SLICE_ATTRS: Final[dict[str, c.Property]] = {"offsets": _INTEGERS, "strides": _INTEGERS}
_FLOAT_VECTOR: Final = TypeConstraint("vector of floats", types.VECTOR_KIND, types.FLOAT_KIND)
_NUMBERS: Final = types.INTEGER_KINDS | types.INDEX_KIND | types.FLOAT_KIND
_SCALAR_OR_VECTOR: Final = TypeConstraint("scalar or vector", _NUMBERS | types.VECTOR_KIND)
_CAST_FORMAT: Final = "$source attr-dict `:` type($source) `to` type($result)"


def get_masked_op(op: Operation) -> Operation | None:
    """Return the op that the `vector.mask` `op` masks, or None if it contains only a yield."""
    return op.body.terminator.previous


def _infer_mask_shape(op: Operation) -> tuple[int, ...] | None:
    """Return the mask shape that `op` requires in a `vector.mask`, or None if not maskable."""
    definition = op.definition
    if definition is TRANSFER_READ or definition is TRANSFER_WRITE:
        return infer_transfer_mask_type(op).shape
    if definition is REDUCTION or definition is MULTI_REDUCTION:
        return op.op_operands[0].value.shaped_type.shape
    if definition is GATHER or definition is OUTERPRODUCT:
        return op.result.shaped_type.shape
    if definition is not CONTRACT:
        return None
    sizes: dict[int, int] = {}
    for index, map in enumerate(checks.get_contraction_maps(op)):
        for position, dim in enumerate(map.result_dims):
            sizes[dim] = op.op_operands[index].value.shaped_type.shape[position]
    return tuple([sizes[dim] for dim in sorted(sizes)])


def _verify_mask(op: Operation) -> None:
    terminator, masked = op.body.terminator, get_masked_op(op)
    require(not op.body.arguments, op, "region should have no arguments")
    require(op.op_operands[0].value.shaped_type.rank > 0, op, "requires a mask of rank 1 or more")
    require_types(op, terminator.operands, get_types(op.results), "yielded value")
    pass_thru = op.get_optional_operand("pass_thru")
    if pass_thru is not None:
        require_types(op, op.results, [pass_thru.type], "result")
    if masked is None:
        return
    require(masked.previous is None, op, "expects only one operation to mask")
    require(
        terminator.operands == masked.results, op, "must yield the results of the masked operation"
    )
    if not masked.definition.has_any_trait(UNREGISTERED):
        shape = _infer_mask_shape(masked)
        require(shape is not None, op, f"cannot mask '{masked.name}'")
        is_valid = op.op_operands[0].value.shaped_type.shape == shape
        require(is_valid, op, f"has a mask whose shape does not match '{masked.name}'")
        if masked.definition is TRANSFER_READ or masked.definition is TRANSFER_WRITE:
            expected = infer_transfer_mask_type(masked)
            require(
                op.op_operands[0].value.type is expected, op, f"expects a mask of type '{expected}'"
            )


def _has_poison_index(op: Operation) -> bool:
    mask = op.attrs.get("mask")
    return isinstance(mask, DenseIntArrayAttr) and -1 in mask.values


def _define_cast(
    name: str,
    source: TypeConstraint,
    result: TypeConstraint,
    verify: Callable[[Operation], None],
    traits: int = 0,
) -> OpDefinition:
    return OpDefinition(
        f"vector.{name}",
        _CAST_FORMAT,
        operands={"source": source},
        results={"result": result},
        traits=PURE | traits,
        view=ViewLike(ViewKind.REINTERPRET) if result is c.RANKED_MEMREF else None,
        verify_signature=verify,
    )


BROADCAST: Final[OpDefinition] = _define_cast(
    "broadcast", ANY, VECTOR, checks.verify_broadcast, SELECTS_LANES
)
SHAPE_CAST: Final[OpDefinition] = _define_cast(
    "shape_cast",
    VECTOR,
    VECTOR,
    checks.verify_shape_cast,
    BITCAST_LIKE | SELECTS_LANES | KEEPS_LANE_ORDER,
)
BITCAST: Final[OpDefinition] = _define_cast(
    "bitcast", VECTOR, VECTOR, checks.verify_bitcast, BITCAST_LIKE
)
TYPE_CAST: Final[OpDefinition] = _define_cast(
    "type_cast", c.RANKED_MEMREF, c.RANKED_MEMREF, checks.verify_type_cast
)
FMA: Final[OpDefinition] = define_same_type_op("vector.fma", "lhs rhs acc", _FLOAT_VECTOR, {})
CONTRACT: Final[OpDefinition] = OpDefinition(
    "vector.contract",
    "traits $lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `into` type($result)",
    operands={"lhs": VECTOR, "rhs": VECTOR, "acc": same_type_as("result")},
    results={"result": _SCALAR_OR_VECTOR},
    attrs={
        "indexing_maps": c.array_of(c.MAP_ATTR),
        "iterator_types": c.array_of(c.enum_attr(syntax.ITERATORS)),
        "kind": _KIND_OR_ADD,
        "fastmath": _FASTMATH,
    },
    traits=PURE,
    custom={"traits": syntax.ContractionTraits()},
    verify_signature=checks.verify_contraction,
    changes=[_KIND_CHANGE],
)
OUTERPRODUCT: Final[OpDefinition] = OpDefinition(
    "vector.outerproduct",
    "$lhs `,` $rhs (`,` $acc^)? types",
    operands={"lhs": VECTOR, "rhs": _SCALAR_OR_VECTOR, "acc": optional(same_type_as("result"))},
    results={"result": VECTOR},
    attrs={"kind": _KIND_OR_ADD},
    traits=PURE,
    custom={"types": syntax.OuterProductTypes()},
    verify_signature=checks.verify_outer_product,
    changes=[_KIND_CHANGE],
)
REDUCTION: Final[OpDefinition] = OpDefinition(
    "vector.reduction",
    f"$kind `,` $source (`,` $acc^)? {FASTMATH_SYNTAX} attr-dict "
    "`:` type($source) `into` type($result)",
    operands={"source": VECTOR, "acc": optional(same_type_as("result"))},
    results={"result": element_type_of("source")},
    attrs={"kind": _KIND, **FASTMATH_ATTRS},
    traits=PURE,
    verify_signature=checks.verify_reduction,
    changes=[_KIND_CHANGE],
)
MULTI_REDUCTION: Final[OpDefinition] = OpDefinition(
    "vector.multi_reduction",
    f"$kind `,` $source `,` $acc {FASTMATH_SYNTAX} attr-dict $reduction_dims "
    "`:` type($source) `to` type($result)",
    operands={"source": VECTOR, "acc": same_type_as("result")},
    results={"result": _SCALAR_OR_VECTOR},
    attrs={"kind": _KIND, "reduction_dims": c.DENSE_I64_ARRAY, "fastmath": _FASTMATH},
    traits=PURE,
    verify_signature=checks.verify_multi_reduction,
    changes=[_KIND_CHANGE, create_dense_array_change(20, "reduction_dims")],
)
SCAN: Final[OpDefinition] = OpDefinition(
    "vector.scan",
    "$kind `,` $source `,` $initial properties attr-dict `:` type($source) `,` type($initial)",
    operands={"source": VECTOR, "initial": VECTOR},
    results={"dest": same_type_as("source"), "accumulated": same_type_as("initial")},
    attrs={"kind": _KIND, **_SCAN_ATTRS},
    custom={"properties": PropertyClauses(_SCAN_ATTRS, separator=", ")},
    traits=PURE,
    verify_signature=checks.verify_scan,
    changes=[_KIND_CHANGE],
    name_hint=lambda value: "accumulated_value" if value.index else "dest",
)
SHUFFLE: Final[OpDefinition] = OpDefinition(
    "vector.shuffle",
    "$lhs `,` $rhs $mask attr-dict `:` type($lhs) `,` type($rhs) result",
    operands={"lhs": VECTOR, "rhs": VECTOR},
    results={"result": VECTOR},
    attrs={"mask": c.DENSE_I64_ARRAY},
    traits=PURE | SELECTS_LANES,
    custom={"result": InferredResults(lambda op: [checks.infer_shuffle_type(op)])},
    verify_signature=checks.verify_shuffle,
    changes=[
        Availability(since(20), feature="a poison index", is_used=_has_poison_index),
        create_dense_array_change(20, "mask"),
    ],
)
INTERLEAVE: Final[OpDefinition] = OpDefinition(
    "vector.interleave",
    "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)",
    operands={"lhs": VECTOR, "rhs": same_type_as("lhs")},
    results={"result": c.derived_type("lhs", "twice as long as", checks.infer_interleaved_type)},
    traits=PURE | SELECTS_LANES,
)
DEINTERLEAVE: Final[OpDefinition] = OpDefinition(
    "vector.deinterleave",
    "$source attr-dict `:` type($source) `->` type($res1)",
    operands={"source": VECTOR},
    results={
        "res1": c.derived_type("source", "half of", checks.infer_deinterleaved_type),
        "res2": same_type_as("res1"),
    },
    traits=PURE | SELECTS_LANES,
    name_hint=lambda value: f"res{value.index + 1}",
)
EXTRACT: Final[OpDefinition] = OpDefinition(
    "vector.extract",
    "$source `` mixed($position, $static_position) attr-dict "
    "`:` type($result) `from` type($source)",
    operands={"source": VECTOR, "position": variadic(INDEX)},
    results={"result": ANY},
    attrs={"static_position": c.DENSE_I64_ARRAY},
    traits=PURE | SELECTS_LANES | KEEPS_LANE_ORDER,
    verify_signature=checks.verify_position,
)
INSERT: Final[OpDefinition] = OpDefinition(
    "vector.insert",
    "$value `,` $dest mixed($position, $static_position) attr-dict "
    "`:` type($value) `into` type($dest)",
    operands={"value": ANY, "dest": VECTOR, "position": variadic(INDEX)},
    results={"result": same_type_as("dest")},
    attrs={"static_position": c.DENSE_I64_ARRAY},
    traits=PURE | SELECTS_LANES,
    verify_signature=checks.verify_position,
)
EXTRACT_STRIDED_SLICE: Final[OpDefinition] = OpDefinition(
    "vector.extract_strided_slice",
    "$source properties attr-dict `:` type($source) `to` type($result)",
    operands={"source": VECTOR},
    results={"result": VECTOR},
    attrs=_EXTRACT_SLICE_ATTRS,
    custom={"properties": PropertyClauses(_EXTRACT_SLICE_ATTRS, separator=", ")},
    traits=PURE | SELECTS_LANES | KEEPS_LANE_ORDER,
    verify_signature=checks.verify_extract_strided_slice,
)
INSERT_STRIDED_SLICE: Final[OpDefinition] = OpDefinition(
    "vector.insert_strided_slice",
    "$value `,` $dest properties attr-dict `:` type($value) `into` type($dest)",
    operands={"value": VECTOR, "dest": VECTOR},
    results={"result": same_type_as("dest")},
    attrs=_INSERT_SLICE_ATTRS,
    custom={"properties": PropertyClauses(_INSERT_SLICE_ATTRS, separator=", ")},
    traits=PURE | SELECTS_LANES,
    verify_signature=checks.verify_insert_strided_slice,
)
SCALABLE_EXTRACT: Final[OpDefinition] = OpDefinition(
    "vector.scalable.extract",
    "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)",
    operands={"source": VECTOR},
    results={"result": VECTOR},
    attrs={"pos": c.I64_ATTR},
    traits=PURE | SELECTS_LANES | KEEPS_LANE_ORDER,
    verify_signature=checks.verify_scalable_subvector,
)
SCALABLE_INSERT: Final[OpDefinition] = OpDefinition(
    "vector.scalable.insert",
    "$value `,` $dest `[` $pos `]` attr-dict `:` type($value) `into` type($dest)",
    operands={"value": VECTOR, "dest": VECTOR},
    results={"result": same_type_as("dest")},
    attrs={"pos": c.I64_ATTR},
    traits=PURE | SELECTS_LANES,
    verify_signature=checks.verify_scalable_subvector,
)
FROM_ELEMENTS: Final[OpDefinition] = OpDefinition(
    "vector.from_elements",
    "$elements attr-dict `:` type($result)",
    operands={"elements": variadic(element_type_of("result"))},
    results={"result": VECTOR},
    traits=PURE | SELECTS_LANES,
    verify=checks.verify_element_count,
)
TO_ELEMENTS: Final[OpDefinition] = OpDefinition(
    "vector.to_elements",
    "$source attr-dict `:` types",
    operands={"source": VECTOR},
    results={"results": variadic(element_type_of("source"))},
    traits=PURE | SELECTS_LANES,
    custom={"types": syntax.ElementTypes()},
    verify=checks.verify_element_count,
)
TRANSPOSE: Final[OpDefinition] = OpDefinition(
    "vector.transpose",
    "$source `,` $permutation attr-dict `:` type($source) `to` type($result)",
    operands={"source": VECTOR},
    results={"result": VECTOR},
    attrs={"permutation": c.DENSE_I64_ARRAY},
    traits=PURE | SELECTS_LANES,
    verify_signature=checks.verify_transpose,
)
CONSTANT_MASK: Final[OpDefinition] = OpDefinition(
    "vector.constant_mask",
    "$mask_dim_sizes attr-dict `:` type($result)",
    results={"result": MASK_VECTOR},
    attrs={"mask_dim_sizes": c.DENSE_I64_ARRAY},
    traits=PURE,
    verify=checks.verify_constant_mask,
    changes=[create_dense_array_change(20, "mask_dim_sizes")],
)
CREATE_MASK: Final[OpDefinition] = OpDefinition(
    "vector.create_mask",
    "$sizes attr-dict `:` type($result)",
    operands={"sizes": variadic(INDEX)},
    results={"result": MASK_VECTOR},
    traits=PURE,
    verify=checks.verify_create_mask,
)
STEP: Final[OpDefinition] = OpDefinition(
    "vector.step",
    "attr-dict `:` type($result)",
    results={
        "result": TypeConstraint(
            "vector of index or signless integer",
            types.VECTOR_KIND,
            types.INDEX_KIND | types.SIGNLESS_KIND,
        )
    },
    traits=PURE,
    verify=lambda op: require(op.result.shaped_type.rank == 1, op, "result must have rank 1"),
    changes=[
        Availability(
            since(23),
            feature="integer elements",
            is_used=lambda op: op.result.type.element_kind != types.INDEX_KIND,
        )
    ],
)
VSCALE: Final[OpDefinition] = OpDefinition(
    "vector.vscale", "attr-dict", results={"result": INDEX}, traits=PURE, name_hint="vscale"
)
YIELD: Final[OpDefinition] = OpDefinition(
    "vector.yield",
    "attr-dict ($values^ `:` type($values))?",
    operands={"values": variadic(ANY)},
    traits=YIELD_TRAITS,
)
MASK: Final[OpDefinition] = OpDefinition(
    "vector.mask",
    "$mask (`,` $pass_thru^)? masked attr-dict `:` type($mask) (`->` type($results)^)?",
    operands={"mask": MASK_VECTOR, "pass_thru": optional(ANY)},
    results={"results": variadic(ANY)},
    regions=("body",),
    traits=NESTED_EFFECTS | RESTRICTED_BODY,
    terminator=YIELD,
    custom={"masked": syntax.MaskedRegion(YIELD)},
    verify=_verify_mask,
)
PRINT: Final[OpDefinition] = OpDefinition(
    "vector.print",
    "($source^ `:` type($source))? clauses attr-dict",
    operands={"source": optional(_SCALAR_OR_VECTOR)},
    attrs=syntax.PRINT_ATTRS,
    implicit_effects=OBSERVABLE,
    custom={"clauses": syntax.PrintClauses()},
)
OPS: Final[list[OpDefinition]] = vector_former_ops.OPS

introduce_ops(21, TO_ELEMENTS)
