"""Finds the integers and pointers that may reach an op with unknown effects."""

from typing import final

from ir.analysis.buffer_edges import get_control_flow_edges, get_defined_values
from ir.analysis.buffer_view_flow import can_hold_address, is_call
from ir.analysis.call_graph import CallGraph
from ir.analysis.side_effects import (
    has_unknown_effects,
    is_captured,
)
from ir.core import interfaces, traits
from ir.core.graphs import extend_closure
from ir.core.llvm_types import is_pointer
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import INDEX
from ir.dialects import func
from ir.dialects.common.functions import is_external
from ir.dialects.common.runner_utils import get_print_suffix


@final
class ScalarFlow:
    """The data flow of a module's integers and pointers, across calls and through memory."""

    def __init__(self, ops: list[Operation], calls: CallGraph) -> None:
        self.forwarded: dict[OpOperand, list[Value]] = {}  # By control flow, buffers included.
        self.dereferenced: set[OpOperand] = set()  # The uses that may access a buffer by a handle.
        self._calls = calls
        self._sources: dict[Value, list[Value]] = {}
        self._memory = Value(INDEX)  # A placeholder for every stored scalar.
        self._roots: dict[Operation, list[Value]] = {}  # What each op may dereference.
        for op in ops:
            for use, value in get_control_flow_edges(op):
                self.forwarded.setdefault(use, []).append(value)
                self._add_edges([use.value], [value])
        for op in ops:
            if op.definition.function is None:
                self._trace_op(op)
        self.used: set[Value] = set()  # The values that may reach a use in `dereferenced`.
        extend_closure(self.used, [v for each in self._roots.values() for v in each], self._sources)
        self.stored: set[Value] = set()  # Those that may reach one through memory.
        if self._memory in self.used:
            extend_closure(self.stored, [self._memory], self._sources)

    def list_memory_users(self) -> list[Operation]:
        """Return the ops that may dereference a value that was stored."""
        targets: dict[Value, list[Value]] = {}
        for value, sources in self._sources.items():
            for source in sources:
                targets.setdefault(source, []).append(value)
        loaded = set(extend_closure(set(), [self._memory], targets))
        return [op for op, values in self._roots.items() if not loaded.isdisjoint(values)]

    def _add_edges(self, sources: list[Value], values: list[Value]) -> None:
        """The edges go through one placeholder, since an op may have many operands and results."""
        values = [value for value in values if can_hold_address(value.type)]
        if sources and values:
            any_source = Value(INDEX)
            self._sources[any_source] = sources
            for value in values:
                self._sources.setdefault(value, []).append(any_source)

    def _trace_op(self, op: Operation) -> None:
        callee = get_defined_callee(op, self._calls)
        if callee is not None:
            for use in op.op_operands:
                self._add_edges([use.value], [callee.body.arguments[use.index]])
            for use in [use for each in func.get_return_ops(callee) for use in each.op_operands]:
                self._add_edges([use.value], [op.results[use.index]])
            return
        definition, memory = op.definition, [self._memory]
        uses = [use for use in list_data_uses(op) if use not in self.forwarded]
        scalars = [use.value for use in uses]
        self._add_edges(scalars, op.results)
        if op.regions and not get_control_flow_edges(op):  # Such as a reduction.
            self._add_edges(scalars + memory, get_defined_values(op))
        if definition.has_any_trait(traits.TERMINATOR):
            if not definition.has_any_trait(traits.FUNCTION_RETURN) and not op.successors:
                self._add_edges(scalars, memory)
        has_memory = definition.global_access is not None or any(
            _may_contain_handle(value) for value in op.operands
        )
        if has_memory and definition.effects & (interfaces.READ | interfaces.UNKNOWN):
            self._add_edges(memory, op.results)
        if has_memory and definition.effects & (interfaces.WRITE | interfaces.UNKNOWN):
            self._add_edges(scalars, memory)
        if has_unknown_effects(op) and not self._is_print_call(op):
            uses = [use for use in uses if not is_captured(use)]
            self.dereferenced.update(uses)
            self._roots[op] = [use.value for use in uses]
            if has_memory and (is_call(op) or definition.has_any_trait(traits.UNREGISTERED)):
                self._roots[op] += memory

    def _is_print_call(self, op: Operation) -> bool:
        callee = self._calls.callees.get(op)
        return callee is not None and get_print_suffix(callee) is not None


def get_defined_callee(op: Operation, calls: CallGraph) -> Operation | None:
    callee = calls.callees.get(op)
    return None if callee is None or is_external(callee) else callee


def list_data_uses(op: Operation) -> list[OpOperand]:
    """Return the operands of `op` that may be handles. The indices of an access are not."""
    is_access = op.definition.has_any_trait(traits.INDEXED_ACCESS)
    uses = op.op_operands[:1] if is_access else op.op_operands
    return [use for use in uses if can_hold_address(use.value.type)]


def _may_contain_handle(value: Value) -> bool:
    if value.type.is_buffer:
        return can_hold_address(value.shaped_type.element_type)
    return is_pointer(value.type)
