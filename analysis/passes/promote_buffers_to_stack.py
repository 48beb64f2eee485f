"""The option `use_alloca`: allocates small buffers that do not escape on the stack."""

from typing import Final

from analysis.interface.context import PassContext
from ir.analysis.buffer_retention import RetentionAnalysis
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import is_region_branch
from ir.core.data_layout import get_element_size
from ir.core.operation import Operation, Value, walk_pre_order
from ir.dialects import memref

MAX_BUFFER_BYTES: Final = 64 * 1024
MAX_STACK_BYTES: Final = 1024 * 1024  # The total for any call chain.


def promote_buffers_to_stack(context: PassContext) -> None:
    module = context.program.module
    call_graph = CallGraph(module)
    flows = EscapeAnalysis(call_graph, set()).flows
    retention = RetentionAnalysis(module, call_graph, context.ownership.tensor_functions, flows)
    retained = retention.find_retained_values()
    reentrant = call_graph.find_recursive_functions() | call_graph.address_taken
    stack_bytes: dict[Operation, int] = {}
    for function in call_graph.compute_post_order():
        callee_bytes = [
            stack_bytes.get(call_graph.callees[call], 0)
            for call in call_graph.get_calls_in(function)
        ]
        stack_bytes[function] = max(callee_bytes, default=0)
        if function in flows and function not in reentrant:
            stack_bytes[function] = _promote_allocations(
                function, flows[function], retained, stack_bytes[function]
            )


def _promote_allocations(
    function: Operation, flow: BufferViewFlow, retained: set[Value], stack_bytes: int
) -> int:
    """Promote allocations of `function`, and return `stack_bytes` plus the promoted bytes.

    Each `memref.alloca` is placed in the entry block, so it executes once per call.
    """
    escaping = flow.resolve_reverse(flow.returned + flow.escaped)
    carried = flow.resolve_reverse(flow.loop_carried)
    entry = function.body
    for op in walk_pre_order(function):
        if op.definition is not memref.ALLOC or op.op_operands or op.result in escaping:
            continue
        if op.result in retained:  # It may be accessed in a later iteration, or after the call.
            continue
        type = op.result.memref_type
        element_size = get_element_size(type.element_type)
        if element_size is None:
            continue
        size = type.get_element_count() * element_size
        padded = size + (op.get_int_attr("alignment") if "alignment" in op.attrs else 0)
        fits = size <= MAX_BUFFER_BYTES and stack_bytes + padded <= MAX_STACK_BYTES
        if not fits or type.layout is not None or type.memory_space is not None:
            continue
        if op.block is not entry:
            # Iterations can share one stack buffer only if none uses the buffer of another.
            if op.result in carried or not _executes_sequentially(op, function):
                continue
            op.unlink()
            entry.insert(op, entry.first)
        op.definition = memref.ALLOCA
        stack_bytes += padded
    return stack_bytes


def _executes_sequentially(op: Operation, function: Operation) -> bool:
    while (parent := op.parent) is not None and parent is not function:
        loop = parent.definition.loop
        is_sequential_loop = loop is not None and not loop.is_parallel
        if not (is_sequential_loop or is_region_branch(parent)):
            return False
        op = parent
    return True
