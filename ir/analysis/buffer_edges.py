"""The edges along which an op forwards a buffer to another value, for may-alias analyses."""

from ir.analysis.region_branch import get_forwarded_operands
from ir.core import traits
from ir.core.operation import Operation, OpOperand, Value


def get_control_flow_edges(op: Operation) -> list[tuple[OpOperand, Value]]:
    """Return `get_forwarded_operands(op)`, or the yields and results of an allocation scope."""
    if op.definition.has_any_trait(traits.ALLOCATION_SCOPE):
        return [(use, op.results[use.index]) for use in op.body.terminator.op_operands]
    return get_forwarded_operands(op)


def get_defined_values(op: Operation) -> list[Value]:
    """Return the results of `op` and the arguments of its entry blocks."""
    if not op.regions:
        return op.results
    entries = [block for region in op.regions for block in region.blocks[:1]]
    return op.results + [argument for block in entries for argument in block.arguments]
