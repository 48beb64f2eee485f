"""The indexing maps, loops and payload of a structured op, whether or not the op stores them."""

from typing import Final, cast, final

from ir.core.affine import AffineMap, get_identity_map, get_projection_map, invert_permutation
from ir.core.attributes import get_array_attr
from ir.core.constraints import (
    Enumeration,
)
from ir.core.dense_elements import DenseElementsAttr
from ir.core.interning import Attribute
from ir.core.op_definition import OpDefinition
from ir.core.operation import Block, Operation, OpOperand, Region
from ir.core.side_tables import SideTable
from ir.dialects import linalg_syntax as syntax
from ir.dialects.linalg_checks import (
    get_operand_shape,
)
from ir.dialects.linalg_named import NamedOpSpec
from ir.dialects.linalg_payloads import (
    BINARY,
    UNARY,
    PayloadBuilder,
)

REDUCTION_ITERATOR: Final[Attribute] = syntax.ITERATORS.parse_attr("reduction")
PARALLEL_ITERATOR: Final[Attribute] = syntax.ITERATORS.parse_attr("parallel")
CASTS: Final = Enumeration("cast_signed cast_unsigned", "linalg.type_fn")
UNSIGNED_CAST: Final[Attribute] = CASTS.parse_attr("cast_unsigned")
ELEMENTWISE_KINDS: Final = Enumeration(
    " ".join([*UNARY, *BINARY, "select"]), "linalg.elementwise_kind"
)

# The structured ops that have rules of their own. The others are described by data.
OTHER_KIND: Final = 0
GENERIC_KIND: Final = 1
MAP_KIND: Final = 2
REDUCE_KIND: Final = 3
TRANSPOSE_KIND: Final = 4
BROADCAST_KIND: Final = 5
FILL_KIND: Final = 6
ELEMENTWISE_KIND: Final = 7
CONTRACT_KIND: Final = 8
SCALED_CONTRACT_KIND: Final = 9


@final
class StructuredOpInfo:
    """What the ops of one definition compute.

    A convolution, pooling or matmul op has a `spec`. An op that applies a fixed scalar function to
    its inputs has a `function`.
    """

    def __init__(self, kind: int, spec: NamedOpSpec | None = None, function: str = "") -> None:
        self.kind = kind
        self.spec = spec
        self.function = function
        # Whether the indexing maps define a sum of products.
        self.is_contraction: bool = kind in (CONTRACT_KIND, SCALED_CONTRACT_KIND)
        self.may_store_maps = False


_INFOS: Final[SideTable[OpDefinition, StructuredOpInfo]] = SideTable()


def register_structured_op(definition: OpDefinition, info: StructuredOpInfo) -> OpDefinition:
    info.may_store_maps = "indexing_maps" in definition.attrs
    _INFOS[definition] = info
    return definition


def is_structured(op: Operation) -> bool:
    return op.definition in _INFOS


def get_info(op: Operation) -> StructuredOpInfo:
    return _INFOS[op.definition]


def requires_equal_sizes(op: Operation) -> bool:
    """Return whether a loop's size must be static in all operands of `op`, or in none."""
    info = _INFOS.get(op.definition)
    return info is not None and info.kind in (MAP_KIND, REDUCE_KIND, TRANSPOSE_KIND, BROADCAST_KIND)


def get_indexing_maps(op: Operation) -> tuple[AffineMap, ...]:
    """Return, for each operand of `op`, the map from loop indices to the operand's subscripts."""
    stored = _find_stored_maps(op, get_info(op))
    return compute_default_maps(op) if stored is None else stored


def get_indexing_map(use: OpOperand) -> AffineMap:
    """Return the entry of `get_indexing_maps` for `use`, without computing the others."""
    info = get_info(use.owner)
    stored = _find_stored_maps(use.owner, info)
    return _compute_default_map(use, info) if stored is None else stored[use.index]


def _find_stored_maps(op: Operation, info: StructuredOpInfo) -> tuple[AffineMap, ...] | None:
    maps = op.get_array_items("indexing_maps") if info.may_store_maps else ()
    has_no_default = info.kind == GENERIC_KIND or info.is_contraction
    return cast(tuple[AffineMap, ...], maps) if maps or has_no_default else None


def compute_default_maps(op: Operation) -> tuple[AffineMap, ...]:
    info = get_info(op)
    if info.spec is not None:
        return _compute_named_maps(op, info.spec)
    return tuple([_compute_default_map(use, info) for use in op.op_operands])


def _compute_named_maps(op: Operation, spec: NamedOpSpec) -> tuple[AffineMap, ...]:
    return spec.get_indexing_maps(
        get_strides_or_dilations(op, spec, "strides"),
        get_strides_or_dilations(op, spec, "dilations"),
    )


def _compute_default_map(use: OpOperand, info: StructuredOpInfo) -> AffineMap:
    op, kind = use.owner, info.kind
    if info.spec is not None:
        return _compute_named_maps(op, info.spec)[use.index]
    rank = get_loop_count(op)
    if kind == (REDUCE_KIND if use.is_init else BROADCAST_KIND):
        dropped = op.get_int_array("dimensions")
        return get_projection_map(rank, [dim for dim in range(rank) if dim not in dropped])
    if kind == TRANSPOSE_KIND and not use.is_init:
        return get_projection_map(rank, invert_permutation(op.get_int_array("permutation")))
    is_broadcast_scalar = (kind in (OTHER_KIND, FILL_KIND)) and not get_operand_shape(use)
    return get_projection_map(rank, ()) if is_broadcast_scalar else get_identity_map(rank)


def get_strides_or_dilations(op: Operation, spec: NamedOpSpec, name: str) -> list[int]:
    """Return the entry of the attribute `name` for each window, or [] if all entries are 1."""
    explicit = op.attrs.get(name) if spec.is_strided else None
    if not isinstance(explicit, DenseElementsAttr) or explicit.literal == "dense<1>":
        return []
    steps = [int(step) for step in explicit.decode_values()]
    return steps * len(spec.windows) if len(steps) == 1 else steps


def get_loop_count(op: Operation) -> int:
    info = get_info(op)
    if info.kind == GENERIC_KIND:
        return len(op.get_array_items("iterator_types"))
    if info.is_contraction:
        return get_indexing_maps(op)[0].dim_count
    spec = info.spec
    if spec is not None:
        return len(spec.loops)
    return len(get_operand_shape(op.op_operands[0 if info.kind == REDUCE_KIND else -1]))


def get_reduction_dims(op: Operation) -> tuple[int, ...]:
    """Return the indices of the reduction loops of `op`."""
    info = get_info(op)
    if info.kind == GENERIC_KIND:
        kinds = op.get_array_items("iterator_types")
        if REDUCTION_ITERATOR not in kinds:
            return ()
        return tuple([loop for loop, kind in enumerate(kinds) if kind is REDUCTION_ITERATOR])
    if info.kind == REDUCE_KIND:
        return op.get_int_array("dimensions")
    if info.is_contraction:
        output = get_indexing_maps(op)[-1]
        return tuple([loop for loop in range(output.dim_count) if loop not in output.result_dims])
    spec = info.spec
    return () if spec is None else spec.reduction_dims


def payload_uses_operand(use: OpOperand) -> bool:
    """Return whether the payload uses the block argument that corresponds to `use`."""
    op = use.owner
    if op.regions:
        return op.body.arguments[use.index].first_use is not None
    info = get_info(op)
    spec = info.spec
    if use.group_index == 1:
        return info.is_contraction or (spec is not None and len(spec.reduction_dims) > 0)
    # A pooling op uses only the shape of its window.
    return spec is None or not (spec.is_pooling and use.index == 1)


def get_payload(op: Operation) -> Block:
    """Return the body of `op` or, for a named op, a newly built detached block."""
    if op.regions:
        return op.body
    spec = get_info(op).spec
    if spec is not None and spec.is_pooling:
        builder = PayloadBuilder(op, spec.payload.endswith("unsigned"))
        return builder.emit_yield(builder.emit_pooling(spec.payload))
    builder = PayloadBuilder(
        op, "cast" in op.definition.attrs and op.get_attr("cast") is UNSIGNED_CAST
    )
    if get_info(op).kind == SCALED_CONTRACT_KIND:
        return builder.emit_yield(builder.emit_scaled_multiply_add())
    if "fun" in op.definition.attrs:
        return builder.emit_yield(builder.emit_promoted_elementwise(get_elementwise_function(op)))
    if spec is None and get_info(op).kind != CONTRACT_KIND:
        return builder.emit_yield(builder.emit_elementwise(get_elementwise_function(op)))
    if spec is None or spec.payload == "dot":
        return builder.emit_yield(builder.emit_multiply_add())
    return builder.emit_yield(
        builder.emit_random() if spec.payload == "random" else builder.emit_quantized_multiply_add()
    )


def get_elementwise_function(op: Operation) -> str:
    info = get_info(op)
    return info.function or op.get_enum_keyword("kind" if info.kind == ELEMENTWISE_KIND else "fun")


def clone_with_payload(op: Operation) -> Operation:
    """Clone the named `op` with an explicit payload and maps, as MLIR's generic form has them."""
    expanded_op = Operation(op.definition, op.source_offset)
    expanded_op.attrs = op.attrs
    expanded_op.add_region(Region()).add_block(get_payload(op))
    if "indexing_maps" in op.definition.attrs:
        expanded_op.set_attr("indexing_maps", get_array_attr(get_indexing_maps(op)))
    elif get_info(op).spec is not None:
        expanded_op.set_attr(syntax.MEMOIZED_MAPS, get_array_attr(get_indexing_maps(op)))
    return expanded_op


def has_default_maps(op: Operation) -> bool:
    return not get_info(op).is_contraction and get_indexing_maps(op) == compute_default_maps(op)
