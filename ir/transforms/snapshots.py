"""Prevents folds from replacing a tensor by a view of a buffer that is overwritten later.

Partial bufferization gives an op that stays on tensors a `to_tensor`, which is a *snapshot*
of a buffer that later ops may overwrite. If a fold forwarded the snapshot to the op's
users, their `to_buffer` would fold to that buffer, and they would read the overwritten contents.
"""

from ir.core.operation import Operation, Value
from ir.dialects import bufferization


def is_snapshot(value: Value) -> bool:
    """Return whether `value` is a `to_tensor` of a buffer that a later op may overwrite."""
    op = value.get_defining_op(bufferization.TO_TENSOR)
    if op is None:
        return False
    # Once the writers of a `restrict writable` tensor are bufferized, they use its buffer.
    has_bufferized_users = "writable" in op.attrs and op.op_operands[0].value.single_use is None
    return "restrict" not in op.attrs or has_bufferized_users


def may_forward_snapshot(op: Operation) -> bool:
    """Return whether a fold of `op` could replace one of its tensors by a snapshot."""
    if not op.regions and not (op.results and op.result.type.is_tensor):
        return False
    has_tensors = False
    for use in op.op_operands:
        if is_snapshot(use.value):
            return True
        has_tensors = has_tensors or use.value.type.is_tensor
    if not op.regions or not (has_tensors or any(result.type.is_tensor for result in op.results)):
        return False
    terminators = [block.last for region in op.regions for block in region.blocks]
    return any(
        is_snapshot(use.value)
        for terminator in terminators
        if terminator
        for use in terminator.op_operands
    )
