"""The vector ops that access tensors and memrefs, which `ir.dialects.vector` re-exports."""

from typing import Final, final, override

from ir.core import affine, types
from ir.core import constraints as c
from ir.core.affine import AffineMap
from ir.core.attributes import FALSE, TRUE, get_array_attr
from ir.core.constraints import (
    INDEX,
    RANKED_MEMREF,
    VECTOR,
    TypeConstraint,
    optional,
    same_type_as,
    variadic,
)
from ir.core.interfaces import READ, WRITE, Speculatability
from ir.core.layouts import get_strided_layout
from ir.core.op_changes import Availability
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.traits import INDEXED_ACCESS, IRREGULAR_ACCESS
from ir.core.types import ShapedType, Type, VectorType
from ir.core.verifier import require, require_types
from ir.core.versions import since
from ir.dialects.common.reshapes import verify_indices
from ir.dialects.memref import ACCESS_ALIGNMENT, ACCESS_ATTRS, ALIGNMENT_SYNTAX
from ir.syntax.directives import ContextFreeDirective
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.versioned_directives import PropertyClauses

MASK_VECTOR: Final[TypeConstraint] = TypeConstraint(
    "vector of i1", types.VECTOR_KIND, types.BOOL_KIND
)
_INDEX_VECTOR: Final = TypeConstraint(
    "vector of integers", types.VECTOR_KIND, types.INTEGER_KINDS | types.INDEX_KIND
)
_TRANSFER_ATTRS: Final[dict[str, c.Property]] = {
    "permutation_map": c.MAP_ATTR,
    "in_bounds": c.array_of(c.BOOL_ATTR),
}
# The attributes that the printer omits, by whether the map and `in_bounds` have their defaults.
_ELIDED: Final[dict[tuple[bool, bool], frozenset[str]]] = {
    (False, False): frozenset(),
    (False, True): frozenset(["in_bounds"]),
    (True, False): frozenset(["permutation_map"]),
    (True, True): frozenset(_TRANSFER_ATTRS),
}


def get_permutation_map(op: Operation) -> AffineMap:
    attribute = op.attrs["permutation_map"]
    assert isinstance(attribute, AffineMap)
    return attribute


def get_in_bounds(op: Operation) -> list[bool]:
    return [item is TRUE for item in op.get_array_items("in_bounds")]


def get_accessed_vector_type(op: Operation) -> VectorType:
    """Return the type of the vector that the load, store or transfer `op` reads or writes."""
    type = (op.get_operand("value") if "value" in op.definition.groups else op.result).type
    assert isinstance(type, VectorType)
    return type


def infer_transfer_mask_type(op: Operation) -> VectorType:
    """Return the mask type of `op`: the non-broadcast dimensions, in the order of the base."""
    vector, dims = get_accessed_vector_type(op), get_permutation_map(op).result_dims
    order = [dims.index(dim) for dim in sorted(dims) if dim >= 0]
    shape = tuple([vector.shape[n] for n in order])
    return types.get_vector_type(
        shape or (1,), types.I1, tuple([vector.scalable[n] for n in order])
    )


def _get_transfer_rank(base: ShapedType, vector: VectorType) -> int:
    element = base.element_type
    return vector.rank - (element.rank if isinstance(element, VectorType) else 0)


def _get_minor_identity_map(base: ShapedType, vector: VectorType) -> AffineMap | None:
    rank = _get_transfer_rank(base, vector)
    if not 0 <= rank <= base.rank:
        return None
    return affine.get_projection_map(base.rank, range(base.rank - rank, base.rank))


def _get_minor_bit_width(type: Type) -> int:
    if isinstance(type, VectorType):
        return type.element_type.bit_width * (type.shape[-1] if type.rank else 1)
    return type.bit_width


def _verify_minor_bit_width(op: Operation, element: Type, vector: VectorType) -> None:
    element_bits = _get_minor_bit_width(element)
    is_multiple = not element_bits or _get_minor_bit_width(vector) % element_bits == 0
    require(is_multiple, op, "requires each 1-d vector to hold a whole number of base elements")


def _verify_transfer(op: Operation) -> None:
    base, vector, map = (
        op.get_operand("base").shaped_type,
        get_accessed_vector_type(op),
        get_permutation_map(op),
    )
    verify_indices(op, base)
    rank = _get_transfer_rank(base, vector)
    require(len(map.results) == rank, op, f"requires a permutation_map with {rank} results")
    require(
        map.dim_count == base.rank, op, f"requires a permutation_map with {base.rank} dimensions"
    )
    require(map.symbol_count == 0, op, "requires a permutation_map without symbols")
    _verify_minor_bit_width(op, base.element_type, vector)
    require(len(get_in_bounds(op)) == rank, op, f"expects {rank} entries in 'in_bounds'")
    dims = [dim for dim in map.result_dims if dim >= 0]
    broadcast_count = sum([result.is_constant(0) for result in map.results])
    is_projection = len(set(dims)) == len(dims) and len(dims) + broadcast_count == rank
    require(is_projection, op, "requires a projected permutation_map")
    if op.definition is TRANSFER_WRITE:
        require(broadcast_count == 0, op, "should not have broadcast dimensions")
        require_types(op, op.results, [base] if base.is_tensor else [], "result")
    mask = op.get_optional_operand("mask")
    if mask is not None:
        require(rank == vector.rank, op, "does not support masks with vector element type")
        expected = infer_transfer_mask_type(op)
        require(
            mask.type is expected, op, f"expects a mask of type '{expected}', not '{mask.type}'"
        )


def _verify_access(op: Operation) -> None:
    base, vector = op.get_operand("base").shaped_type, get_accessed_vector_type(op)
    is_gather_or_scatter = "offsets" in op.definition.groups
    verify_indices(op, base, "offsets" if is_gather_or_scatter else "indices")
    is_masked = "mask" in op.definition.groups
    is_valid = base.element_type is vector.element_type or (
        base.element_type is vector and not is_masked
    )
    require(is_valid, op, "base and vector element types should match")
    for group in ("mask", "indices") if is_gather_or_scatter else ("mask",):
        if (
            group in op.definition.groups
            and op.get_operand(group).shaped_type.shape != vector.shape
        ):
            raise op.create_error(f"expects `{group}` to have the shape of '{vector}'")
    if op.definition is SCATTER and op.results:
        require_types(op, op.results, [base], "result")
    if is_masked:
        require(vector.rank > 0, op, "requires a vector of rank 1 or more")
    if op.definition is EXPANDLOAD or op.definition is COMPRESSSTORE:
        mask = op.get_operand("mask").type
        is_fixed = isinstance(mask, VectorType) and not any(mask.scalable)
        require(is_fixed, op, "requires a fixed-length mask")


def _verify_contiguous_access(op: Operation) -> None:
    _verify_access(op)
    base, vector = op.get_operand("base").memref_type, get_accessed_vector_type(op)
    require(base.rank >= vector.rank, op, "memref has lower rank than the vector")
    if vector.get_element_count() > 1 or any(vector.scalable):
        layout = get_strided_layout(base)
        has_unit_stride = layout is not None and layout.strides[-1:] in ((), (1,))
        require(has_unit_stride, op, "most minor memref dim must have unit stride")


@final
class _TransferTypes(ContextFreeDirective):
    """The attributes and types of a transfer. Omitted attributes are inferred from the types."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.parse_optional_attr_dict(op)
        parser.expect(":")
        start, is_read = parser.offset, op.definition is TRANSFER_READ
        first = parser.parse_type()
        parser.expect(",")
        second = parser.parse_type()
        base, vector = (first, second) if is_read else (second, first)
        if not isinstance(base, ShapedType) or not isinstance(vector, VectorType):
            raise parser.create_error(
                "expected a vector type, and a memref or ranked tensor type", start
            )
        parser.resolve_operand_type(op.get_op_operand("base"), base)
        if not is_read:
            parser.resolve_operand_type(op.get_op_operand("value"), vector)
        if is_read or base.is_tensor:
            parser.add_result(op, second)
        if "permutation_map" not in op.attrs:
            map = _get_minor_identity_map(base, vector)
            if map is None:
                raise parser.create_error(
                    "expected a permutation_map, since none can be inferred from the ranks", start
                )
            op.set_attr("permutation_map", map)
        if "in_bounds" not in op.attrs:
            op.set_attr("in_bounds", get_array_attr([FALSE] * _get_transfer_rank(base, vector)))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        map, base, vector = (
            get_permutation_map(op),
            op.get_operand("base").type,
            get_accessed_vector_type(op),
        )
        is_minor = map.result_dims == tuple(range(map.dim_count - len(map.results), map.dim_count))
        is_minor = is_minor and len(map.results) <= map.dim_count
        printer.print_optional_attr_dict(op, _ELIDED[is_minor, True not in get_in_bounds(op)])
        printer.write(" : ")
        printer.print_types([base, vector] if op.definition is TRANSFER_READ else [vector, base])


def _define_masked_load(name: str, traits: int = 0) -> OpDefinition:
    return OpDefinition(
        f"vector.{name}",
        "$base `[` $indices `]` `,` $mask `,` $pass_thru properties attr-dict "
        "`:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)",
        operands={
            "base": RANKED_MEMREF,
            "indices": variadic(INDEX),
            "mask": MASK_VECTOR,
            "pass_thru": same_type_as("result"),
        },
        results={"result": VECTOR},
        attrs=ACCESS_ALIGNMENT,
        custom=ALIGNMENT_SYNTAX,
        traits=INDEXED_ACCESS | traits,
        effects={"base": READ},
        speculatability=Speculatability.NEVER,
        verify_signature=_verify_access,
    )


def _define_masked_store(name: str, traits: int = 0) -> OpDefinition:
    return OpDefinition(
        f"vector.{name}",
        "$base `[` $indices `]` `,` $mask `,` $value properties attr-dict "
        "`:` type($base) `,` type($mask) `,` type($value)",
        operands={
            "base": RANKED_MEMREF,
            "indices": variadic(INDEX),
            "mask": MASK_VECTOR,
            "value": VECTOR,
        },
        attrs=ACCESS_ALIGNMENT,
        custom=ALIGNMENT_SYNTAX,
        traits=INDEXED_ACCESS | traits,
        effects={"base": WRITE},
        speculatability=Speculatability.NEVER,
        verify_signature=_verify_access,
    )


TRANSFER_READ: Final[OpDefinition] = OpDefinition(
    "vector.transfer_read",
    "$base `[` $indices `]` `,` $padding (`,` $mask^)? types",
    operands={
        "base": c.TENSOR_OR_MEMREF,
        "indices": variadic(INDEX),
        "padding": c.element_type_of("base"),
        "mask": optional(MASK_VECTOR),
    },
    results={"result": VECTOR},
    attrs=_TRANSFER_ATTRS,
    traits=INDEXED_ACCESS,
    effects={"base": READ},
    speculatability=Speculatability.NEVER,
    custom={"types": _TransferTypes()},
    verify_signature=_verify_transfer,
)
TRANSFER_WRITE: Final[OpDefinition] = OpDefinition(
    "vector.transfer_write",
    "$value `,` $base `[` $indices `]` (`,` $mask^)? types",
    operands={
        "value": VECTOR,
        "base": c.TENSOR_OR_MEMREF,
        "indices": variadic(INDEX),
        "mask": optional(MASK_VECTOR),
    },
    results={"result": optional(c.RANKED_TENSOR)},
    attrs=_TRANSFER_ATTRS,
    inits="base",
    traits=INDEXED_ACCESS,
    effects={"base": WRITE},
    speculatability=Speculatability.NEVER,
    custom={"types": _TransferTypes()},
    verify_signature=_verify_transfer,
)
LOAD: Final[OpDefinition] = OpDefinition(
    "vector.load",
    "$base `[` $indices `]` properties attr-dict `:` type($base) `,` type($result)",
    operands={"base": RANKED_MEMREF, "indices": variadic(INDEX)},
    results={"result": VECTOR},
    attrs=ACCESS_ATTRS,
    custom={"properties": PropertyClauses(ACCESS_ATTRS)},
    traits=INDEXED_ACCESS,
    effects={"base": READ},
    speculatability=Speculatability.NEVER,
    verify_signature=_verify_contiguous_access,
)
STORE: Final[OpDefinition] = OpDefinition(
    "vector.store",
    "$value `,` $base `[` $indices `]` properties attr-dict `:` type($base) `,` type($value)",
    operands={"value": VECTOR, "base": RANKED_MEMREF, "indices": variadic(INDEX)},
    attrs=ACCESS_ATTRS,
    custom={"properties": PropertyClauses(ACCESS_ATTRS)},
    traits=INDEXED_ACCESS,
    effects={"base": WRITE},
    speculatability=Speculatability.NEVER,
    verify_signature=_verify_contiguous_access,
)
MASKEDLOAD: Final[OpDefinition] = _define_masked_load("maskedload")
EXPANDLOAD: Final[OpDefinition] = _define_masked_load("expandload", IRREGULAR_ACCESS)
MASKEDSTORE: Final[OpDefinition] = _define_masked_store("maskedstore")
COMPRESSSTORE: Final[OpDefinition] = _define_masked_store("compressstore", IRREGULAR_ACCESS)

_GATHER_SCATTER_OPERANDS: Final[dict[str, TypeConstraint]] = {
    "base": c.TENSOR_OR_MEMREF,
    "offsets": variadic(INDEX),
    "indices": _INDEX_VECTOR,
    "mask": MASK_VECTOR,
}
GATHER: Final[OpDefinition] = OpDefinition(
    "vector.gather",
    "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru "
    "properties attr-dict `:` type($base) "
    "`,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)",
    operands={**_GATHER_SCATTER_OPERANDS, "pass_thru": same_type_as("result")},
    results={"result": VECTOR},
    attrs=ACCESS_ALIGNMENT,
    custom=ALIGNMENT_SYNTAX,
    traits=INDEXED_ACCESS | IRREGULAR_ACCESS,
    effects={"base": READ},
    speculatability=Speculatability.NEVER,
    verify_signature=_verify_access,
)
SCATTER: Final[OpDefinition] = OpDefinition(
    "vector.scatter",
    "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $value "
    "properties attr-dict `:` type($base) "
    "`,` type($indices) `,` type($mask) `,` type($value) (`->` type($result)^)?",
    operands={**_GATHER_SCATTER_OPERANDS, "value": VECTOR},
    results={"result": optional(c.RANKED_TENSOR)},
    attrs=ACCESS_ALIGNMENT,
    custom=ALIGNMENT_SYNTAX,
    inits="base",
    traits=INDEXED_ACCESS | IRREGULAR_ACCESS,
    effects={"base": WRITE},
    speculatability=Speculatability.NEVER,
    verify_signature=_verify_access,
)
SCATTER.changes.append(
    Availability(since(22), feature="a tensor base", is_used=lambda op: len(op.results) > 0)
)
