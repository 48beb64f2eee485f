"""Orders functions so that each callee is analyzed before its callers."""

from typing import final

from ir.analysis.call_graph import CallGraph
from ir.core.operation import Operation
from ir.dialects.common.functions import get_function_type


def has_tensor_signature(function: Operation) -> bool:
    type = get_function_type(function)
    return any(t.is_tensor for t in type.inputs) or any(t.is_tensor for t in type.results)


@final
class _FunctionNode:
    def __init__(self, function: Operation) -> None:
        self.function = function
        self.callers: list[_FunctionNode] = []  # One entry for each call.
        self.pending_call_count = 0  # Its calls to functions that are not sorted yet.


def sort_callees_first(functions: list[Operation], calls: CallGraph) -> list[Operation]:
    """Sort `functions` topologically, omitting those that are recursive or call a recursive one.

    Calls without tensor operands or results are ignored. The order is the same as MLIR's.
    """
    nodes = [_FunctionNode(function) for function in functions]
    nodes_by_function = {node.function: node for node in nodes}
    for node in nodes:
        if has_tensor_signature(node.function):
            for call in calls.get_calls_to(node.function):
                caller = nodes_by_function.get(calls.get_caller(call))
                if caller is not None:
                    node.callers.append(caller)
                    caller.pending_call_count += 1
    ordered = [node for node in nodes if node.pending_call_count == 0]
    for node in ordered:
        for caller in node.callers:
            caller.pending_call_count -= 1
            if caller.pending_call_count == 0:
                ordered.append(caller)
    return [node.function for node in ordered]
