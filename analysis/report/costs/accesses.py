"""Queries on the ops that load or store a scalar or a vector, at indices or through a pointer."""

from typing import Final

from ir.analysis.identities import skip_identity_ops
from ir.core import interfaces, traits
from ir.core.affine import AffineMap
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import ShapedType, VectorType
from ir.dialects import linalg, memref

_MAX_CHAIN_LENGTH: Final = 16  # Keeps the search linear, and ends it in unreachable cycles.


def is_regular_access(definition: OpDefinition) -> bool:
    is_indexed = definition.has_any_trait(traits.INDEXED_ACCESS)
    return is_indexed and not definition.has_any_trait(traits.IRREGULAR_ACCESS)


def is_irregular(access: Operation) -> bool:
    return access.definition.has_any_trait(traits.IRREGULAR_ACCESS)


def is_regular_store(definition: OpDefinition) -> bool:
    return definition.effects & interfaces.WRITE != 0 and is_regular_access(definition)


def may_store(definition: OpDefinition) -> bool:
    """Return whether an op of `definition` may write its operand `value` to memory."""
    if definition.has_any_trait(traits.INDEXED_ACCESS):
        return definition.effects & interfaces.WRITE != 0
    if definition.has_any_trait(traits.MOVES_DATA):
        return "address" in definition.groups
    return definition is memref.ATOMIC_RMW


def get_stored_value(op: Operation) -> Value | None:
    """Return the value that `op` writes unchanged. `may_store` must be true of its definition."""
    if op.definition is memref.ATOMIC_RMW and op.get_enum_keyword("kind") != "assign":
        return None
    return op.get_operand("value")


def get_loaded_operand(value: Value) -> OpOperand | None:
    """Return the memory that `value` is read from, by a load or as the argument of a payload."""
    op = value.defining_op
    if op is None:
        owner = value.owner
        if not linalg.is_structured(owner):
            return None
        use = owner.op_operands[value.index]
        return use if use.value.type.is_buffer or use.value.type.is_tensor else None
    definition = op.definition
    if definition.has_any_trait(traits.INDEXED_ACCESS):
        return None if definition.effects & interfaces.WRITE else get_accessed_operand(op)
    is_pointer_load = len(op.op_operands) == 1 and "address" in definition.groups
    return op.op_operands[0] if is_pointer_load else None


def get_accessed_operand(access: Operation) -> OpOperand:
    groups = access.definition.groups
    return access.get_op_operand(
        "base" if "base" in groups else "memref" if "memref" in groups else "address"
    )


def is_same_address(load: Operation, store: Operation) -> bool:
    if get_accessed_operand(load).value is not get_accessed_operand(store).value:
        return False
    return "indices" not in store.definition.groups or (
        load.attrs.get("map") is store.attrs.get("map")
        and load.get_operands("indices") == store.get_operands("indices")
    )


def has_vector_elements(access: Operation) -> bool:
    """Return whether `access` is through a pointer, or to a buffer whose elements are vectors."""
    type = get_accessed_operand(access).value.type
    return not isinstance(type, ShapedType) or isinstance(type.element_type, VectorType)


def get_dimension_order(access: Operation, vector: Value) -> list[int]:
    """Return the order in which the buffer holds the dimensions of `vector`; -1 is a broadcast.

    The result is empty if that is the vector's own order.
    """
    map = access.attrs.get("permutation_map")
    if not isinstance(map, AffineMap):
        return []
    shape = vector.shaped_type.shape
    dims = [dim for dim, size in zip(map.result_dims, shape, strict=False) if size != 1]
    order = [-1 if dim < 0 else sorted(dims).index(dim) for dim in dims]
    return [] if order == list(range(len(order))) else order


def skip_ordered_ops(value: Value) -> Value:
    """Return the earliest value that has the elements of `value` in the same order."""
    for _ in range(_MAX_CHAIN_LENGTH):
        value = skip_identity_ops(value)
        op = value.defining_op
        if op is None or not isinstance(value.type, VectorType):
            break
        if op.definition.has_any_trait(traits.KEEPS_LANE_ORDER):
            value = op.op_operands[0].value
        elif op.name == "vector.mask":
            value = op.body.terminator.op_operands[value.index].value
        else:
            break
    return value
