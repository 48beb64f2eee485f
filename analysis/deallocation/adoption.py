"""Adoption of the program's own deallocations, so that each buffer is managed in one way.

A free is *adopted*, which erases it, if the plan owns every buffer that it may free. It is
*guarded* if it may free either a buffer of the plan or a manually managed one, and the two can be
distinguished in its function: it then executes only for the manually managed buffer. Any other
free is kept, and every buffer that may reach it is managed manually.
"""

from analysis.deallocation.planner import is_planned
from analysis.interface.context import PassContext
from analysis.passes.function_signatures import can_change_signature
from analysis.passes.returned_aliases import redirect_calls_to_clones
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.core.graphs import extend_closure
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.operation import Operation, Value
from ir.core.types import I1
from ir.dialects import bufferization, memref
from ir.dialects.common.functions import is_function_argument


def separate_consuming_functions(context: PassContext, calls: CallGraph) -> list[Value]:
    """Return the arguments that external callers expect to be freed. This invalidates `calls`.

    Calls in the module to a function that frees an argument are redirected to a private clone,
    which only borrows the argument.
    """
    summaries = EscapeAnalysis(calls, set(calls.functions)).summaries
    consumers = [function for function, summary in summaries.items() if summary.consumed]
    exported = [
        member for member in consumers if not can_change_signature(member, calls, public=False)
    ]
    kept = _find_reachable_functions(exported, set(consumers), calls)
    kept_set = set(kept)
    entries = [
        function
        for function in kept
        if any(calls.get_caller(call) not in kept_set for call in calls.get_calls_to(function))
    ]
    callees = {call: call.attrs["callee"] for member in kept for call in calls.get_calls_in(member)}
    redirect_calls_to_clones(context, _find_reachable_functions(entries, kept_set, calls), calls)
    for call, callee in callees.items():
        call.set_attr("callee", callee)
    return [
        member.body.arguments[index]
        for member in exported
        for index in sorted(summaries[member].consumed)
    ]


def _find_reachable_functions(
    roots: list[Operation], allowed: set[Operation], calls: CallGraph
) -> list[Operation]:
    """Return `roots` and the functions that they call through members of `allowed` only."""
    reachable, unvisited = roots[:], allowed.difference(roots)
    for function in reachable:
        for call in calls.get_calls_in(function):
            if calls.callees[call] in unvisited:
                unvisited.remove(calls.callees[call])
                reachable.append(calls.callees[call])
    return reachable


def find_manual_values(flow: BufferViewFlow, unowned: list[Value]) -> set[Value]:
    """Return the values that may alias a manually managed buffer, such as one of `unowned`."""
    targets = flow.invert_sources()
    freed = {use.value for use in flow.frees}
    returned = flow.resolve_reverse(flow.returned)
    # A guard compares a buffer with the owners in one function, so no call may come between.
    crosses_call: set[Value] = set()
    arguments = [value for value in [*flow.sources, *targets] if is_function_argument(value)]
    extend_closure(crosses_call, arguments, targets)
    unguardable = {use.value for use in flow.frees if not _can_guard_free(use.owner)}
    manual: set[Value] = set()
    released: set[Value] = set()
    pending = [use.value for use in flow.escaping_uses]
    pending += [use.value for use in flow.frees if _must_keep_free(use.owner)]
    roots = unowned + flow.opaque
    while roots or pending:
        roots += extend_closure(released, pending, flow.sources)
        added = extend_closure(manual, roots, targets)
        added += extend_closure(crosses_call, [item for item in added if item in returned], targets)
        pending = [
            value
            for value in added
            if value in freed and (value in crosses_call or value in unguardable)
        ]
        roots = []
    return manual


def _can_guard_free(free: Operation) -> bool:
    """Return whether `free` is a `memref.dealloc` that the planner visits."""
    parent = free.parent
    while parent is not None and is_planned(parent):
        parent = parent.parent
    is_visited = parent is not None and parent.definition.function is not None
    return is_visited and free.definition is memref.DEALLOC


def find_guarded_frees(
    flow: BufferViewFlow, manual: set[Value], allocations: list[Value]
) -> set[Operation]:
    """Return the frees of `manual` values that may also be one of the plan's `allocations`."""
    owned: set[Value] = set()
    roots = [value for value in allocations if value not in manual]
    extend_closure(owned, roots, flow.invert_sources())
    return {use.owner for use in flow.frees if use.value in manual and use.value in owned}


def _must_keep_free(free: Operation) -> bool:
    return MANUAL_DEALLOCATION in free.attrs or free.definition is bufferization.DEALLOC_TENSOR


def adopt_frees(flow: BufferViewFlow, manual: set[Value]) -> set[Operation]:
    """Remove the frees of values outside `manual`, and return the adopted `memref.realloc` ops."""
    reallocations: set[Operation] = set()
    for use in flow.frees:
        op = use.owner
        if use.value in manual:
            continue
        if op.definition is memref.REALLOC:
            reallocations.add(op)
        elif op.definition is bufferization.DEALLOC:
            op.add_operand(use.value, op.get_group_index("retained"))
            op.add_result(I1)
        else:
            op.erase()
    for op in {use.owner for use in flow.frees if use.owner.definition is bufferization.DEALLOC}:
        if not op.has_uses and manual.isdisjoint(op.get_operands("memrefs")):
            op.erase()
    return reallocations
