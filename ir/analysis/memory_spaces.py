"""Tells the transforms that create tensors in the default memory space where they must not."""

from ir.core.operation import Operation
from ir.core.types import MemRefType
from ir.dialects import bufferization


def selects_memory_space(op: Operation) -> bool:
    """Return whether `op` gives its tensor result a memory space that its type does not show."""
    if op.definition is bufferization.TO_TENSOR:
        type = op.op_operands[0].value.type
        return isinstance(type, MemRefType) and type.memory_space is not None
    return op.definition is bufferization.ALLOC_TENSOR and "memory_space" in op.attrs
