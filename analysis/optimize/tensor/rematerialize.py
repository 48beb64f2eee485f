"""Rematerializes a cheap tensor for each user that would otherwise have to copy it."""

from typing import Final

from analysis.optimize.memref.transfers import overwrites_all_elements
from ir.analysis.side_effects import get_recursive_effects
from ir.core import op_definition
from ir.core.attributes import parse_number_attr
from ir.core.cloning import clone_op
from ir.core.dense_elements import DenseElementsAttr
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import TensorType
from ir.dialects import arith, linalg, scf, tensor
from ir.transforms.insertion_points import create_builder_before_anchor, get_insertion_anchor

_MAX_SCALAR_OPS: Final = 8
_MAX_ELEMENTS: Final = 16
_SIMPLE_DIALECTS: Final = ("arith", "index", "affine", "linalg", "tensor")
_COPYING_OPS: Final[tuple[op_definition.OpDefinition, ...]] = (
    tensor.INSERT_SLICE,
    tensor.PARALLEL_INSERT_SLICE,
    tensor.CONCAT,
    tensor.PAD,
)


def rematerialize_op(op: Operation) -> int:
    """Clone `op`, if cheap, for each user that writes or copies it. Return the number of clones."""
    if len(op.results) != 1 or not _is_cheap(op):
        return 0
    value = op.result
    if is_updated_by_slices(value):
        return 0
    count = 0
    for use in value.uses:
        is_constant = op.definition is arith.CONSTANT
        is_sole_adjacent_use = (
            not is_constant
            and value.single_use is use
            and op.next is get_insertion_anchor(use.owner)
        )
        if _writes_or_copies_operand(use) and not is_sole_adjacent_use:
            use.set(_clone_for_user(op, use.owner))
            count += 1
    if count and not value.has_uses:
        op.erase()
    return count


def is_updated_by_slices(value: Value) -> bool:
    """Return whether `value` is both the source of an extraction and an insertion's destination.

    Such a pair bufferizes in place only if both ops use the same SSA value.
    """
    definitions = {use.owner.definition for use in value.uses if use.index == 0 or use.is_init}
    return tensor.EXTRACT_SLICE in definitions and tensor.INSERT_SLICE in definitions


def _writes_or_copies_operand(use: OpOperand) -> bool:
    """Return whether the owner of `use` updates the operand, or copies it into another tensor."""
    op = use.owner
    if use.is_init:
        return not overwrites_all_elements(use)
    if op.definition in _COPYING_OPS:
        return use.index == 0 or op.definition is tensor.CONCAT
    if op.definition is scf.YIELD:
        return op.parent_block.owner.definition.loop is not None
    return op.definition.loop is not None and not op.definition.loop.is_counted


def _is_cheap(op: Operation) -> bool:
    """Return whether `op` costs about as much as a copy, and reads only constant tensors."""
    type, definition = op.result.type, op.definition
    if not isinstance(type, TensorType) or type.encoding is not None:
        return False
    if definition is arith.CONSTANT:
        return _get_splat_literal(op) is not None
    if definition is tensor.SPLAT or definition is tensor.FROM_ELEMENTS:
        return len(op.op_operands) <= _MAX_ELEMENTS
    if definition is tensor.GENERATE:
        return _has_simple_body(op)
    if (
        not linalg.is_structured(op)
        or op.op_operands[-1].value.get_defining_op(tensor.EMPTY) is None
    ):
        return False
    if not _reads_only_constants(op):
        return False
    return overwrites_all_elements(op.op_operands[-1]) and (not op.regions or _has_simple_body(op))


def _reads_only_constants(op: Operation) -> bool:
    """Return whether the structured `op` has no tensor input, or only broadcasts a constant."""
    definition = op.definition
    inputs = [use.value for use in op.op_operands[:-1] if use.value.type.is_tensor]
    if not inputs:
        return bool(op.regions) or definition is linalg.FILL
    # A broadcast of a constant, such as a bias.
    is_data_movement = (
        op.body.first is op.body.last if op.regions else definition is linalg.BROADCAST
    )
    source = inputs[0]
    is_small = (
        source.get_defining_op(arith.CONSTANT) is not None
        and source.shaped_type.rank < op.result.shaped_type.rank
    )
    return is_data_movement and len(inputs) == 1 and is_small


def _has_simple_body(op: Operation) -> bool:
    ops = op.body.ops
    for inner in ops:
        if (
            inner.regions
            or inner.definition.dialect not in _SIMPLE_DIALECTS
            or get_recursive_effects(inner)
        ):
            return False
        if any(use.value.type.is_tensor for use in inner.op_operands):
            return False
    return len(ops) <= _MAX_SCALAR_OPS


def _get_splat_literal(constant: Operation) -> str | None:
    value = constant.attrs["value"]
    return value.get_splat_literal() if isinstance(value, DenseElementsAttr) else None


def _clone_for_user(op: Operation, user: Operation) -> Value:
    builder, result = create_builder_before_anchor(user), op.result
    builder.source_offset, builder.location = op.source_offset, op.location
    mapping: dict[Value, Value] = {}
    if op.definition is arith.CONSTANT:
        scalar = arith.create_constant(
            builder,
            parse_number_attr(_get_splat_literal(op) or "", result.shaped_type.element_type),
        )
        empty = builder.create_value(tensor.EMPTY, [], result.type)
        filled = builder.create_value(linalg.FILL, [scalar, empty], result.type, group_sizes=[1, 1])
        filled.name, filled.source_offset = result.name, result.source_offset
        return filled
    if op.definition.init_group_index >= 0:
        builder.block.insert(
            clone_op(op.op_operands[-1].value.owner, mapping), builder.insertion_point
        )
    return builder.block.insert(clone_op(op, mapping), builder.insertion_point).result
