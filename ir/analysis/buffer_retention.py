"""Finds the buffers that may be accessed after the last use of every value that aliases them.

An unknown op may *retain* a buffer in hidden state, where any later op with unknown effects can
access it. So does, in effect, a call whose handle of the buffer escapes.
"""

from typing import NamedTuple, final

from ir.analysis.buffer_edges import get_defined_values
from ir.analysis.buffer_handles import HandleAnalysis, Handles, may_return_handle
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis, list_outer_uses
from ir.analysis.call_graph import CallGraph, get_indirect_callee
from ir.analysis.side_effects import is_asynchronous
from ir.analysis.value_numbering import get_view_root
from ir.core import traits
from ir.core.graphs import extend_closure
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.types import Type
from ir.dialects import func
from ir.dialects.common.functions import get_function_type


class _Summary(NamedTuple):
    """The op that may retain each argument and each result of a function, by index."""

    arguments: dict[int, Operation]
    results: dict[int, Operation]


@final
class RetentionAnalysis:
    def __init__(
        self,
        module: Operation,
        calls: CallGraph,
        tensor_functions: set[Operation],
        flows: dict[Operation, BufferViewFlow] | None = None,
    ) -> None:
        """Analyze `module`. If they are needed, `flows` default to those of `EscapeAnalysis`.

        The external `tensor_functions` took no buffers before bufferization.
        """
        self.retaining_ops: dict[Value, Operation] = {}  # The op that may retain a value.
        # The retained values that their block returns, so that callers are responsible for them.
        self.returned: set[Value] = set()
        self.handles = Handles()
        self._calls = calls
        self._summaries: dict[Operation, _Summary] = {}
        self._indirect_summaries: dict[Type, _Summary] = {}  # Joined, by function type.
        self._flows: dict[Operation, BufferViewFlow] = {}
        ops = walk_pre_order(module)
        if any(may_return_handle(op, calls) for op in ops):
            self.handles = HandleAnalysis(module, calls).find_handles(tensor_functions)
        if self.handles.list_buffers() or any(_may_retain(op) for op in ops):
            self._flows = flows or EscapeAnalysis(calls, set()).flows
            calls.iterate_across_indirect_calls(self._update_summary)

    def find_retained_values(self) -> set[Value]:
        """Return the values that are retained, or that may be accessed through a handle."""
        sources = {v: each for flow in self._flows.values() for v, each in flow.sources.items()}
        values = set(self.retaining_ops)
        extend_closure(values, self.handles.list_buffers(), sources)
        return values

    def _update_summary(self, function: Operation) -> bool:
        flow, escapes = self._flows[function], self.handles.escapes
        escaping_uses = set(flow.escaping_uses)
        visited: set[Value] = set()
        for op in walk_pre_order(function):
            pairs = self._list_retained_by_callee(op)
            if _may_retain(op):
                pairs += [
                    (use.value, op)
                    for use in list_outer_uses(op, flow)
                    if not use.value.type.is_tensor and use not in escaping_uses
                ]
            if escapes:
                values = get_defined_values(op) + _list_successor_arguments(op)
                pairs += [(each, escapes[each]) for each in values if each in escapes]
            for value, retaining_op in pairs:
                for source in extend_closure(visited, [value], flow.sources):
                    self.retaining_ops.setdefault(source, retaining_op)
        arguments = {
            argument.index: self.retaining_ops[argument]
            for argument in function.body.arguments
            if argument in visited
        }
        results: dict[int, Operation] = {}
        for use in [use for op in func.get_return_ops(function) for use in op.op_operands]:
            root = get_view_root(use.value)
            if root in visited and root.defining_op is not None:
                if root.parent_block is use.owner.block:
                    self.returned.add(root)
                    results[use.index] = self.retaining_ops[root]
        old = self._summaries.get(function)
        self._summaries[function] = _Summary(arguments, results)
        if function in self._calls.address_taken:
            type = get_function_type(function)
            joined = self._indirect_summaries.setdefault(type, _Summary({}, {}))
            joined.arguments.update(arguments)
            joined.results.update(results)
        return self._summaries[function] != old

    def _list_retained_by_callee(self, op: Operation) -> list[tuple[Value, Operation]]:
        """Return the operands and results of `op` that may be retained, each with the op."""
        summary, operands = None, op.op_operands
        if (target := get_indirect_callee(op)) is not None:
            summary = self._indirect_summaries.get(target.value.type)
            operands = operands[target.index + 1 :]
        elif op in self._calls.callees:
            summary = self._summaries.get(self._calls.callees[op])
        if summary is None:
            return []
        pairs = [(operands[n].value, each) for n, each in summary.arguments.items()]
        return pairs + [(op.results[n], each) for n, each in summary.results.items()]


def _may_retain(op: Operation) -> bool:
    """The buffers of an asynchronous op escape, so the program frees them in any case."""
    return op.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE) and not is_asynchronous(op)


def _list_successor_arguments(op: Operation) -> list[Value]:
    return [argument for block in op.successors for argument in block.arguments]
