"""Tells a pass that adds or moves allocations whether deallocation has run or must follow."""

from analysis.interface.context import PassContext
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.analysis.side_effects import get_freed_uses
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.operation import Operation, walk_pre_order
from ir.dialects import memref


def has_deallocations(context: PassContext) -> bool:
    """Return whether a deallocation pass has run in `context`, or its module frees a buffer."""
    return context.ownership.is_deallocated or any(
        get_freed_uses(op) for op in walk_pre_order(context.program.module)
    )


def has_unowned_allocation(flows: dict[Operation, BufferViewFlow]) -> bool:
    """Return whether a function of `flows` has an allocation that leaks on every path."""
    for function, flow in flows.items():
        owned = flow.resolve_reverse(flow.escaped + flow.returned)
        for op in walk_pre_order(function):
            if (
                op.definition is memref.ALLOC
                and op.result not in owned
                and MANUAL_DEALLOCATION not in op.attrs
            ):
                return True
    return False


def is_deallocated(context: PassContext) -> bool:
    """Return whether deallocation has run in `context`, or its module frees all its allocations."""
    if context.ownership.is_deallocated:
        return True
    if not has_deallocations(context):
        return False
    flows = EscapeAnalysis(CallGraph(context.program.module), set()).flows
    return not has_unowned_allocation(flows)
