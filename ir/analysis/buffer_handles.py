"""Follows *handles*: integers that an external function or a declared op returns for a buffer.

A handle may identify the buffer, so an op with unknown effects that receives it may access the
buffer. `BufferViewFlow` treats handles of other types as aliases.
"""

from typing import Final, final

from ir.analysis.buffer_edges import get_defined_values
from ir.analysis.buffer_view_flow import can_hold_address, is_call
from ir.analysis.call_graph import CallGraph
from ir.analysis.scalar_flow import ScalarFlow, get_defined_callee, list_data_uses
from ir.analysis.side_effects import (
    find_address_origin,
    has_unknown_effects,
    is_allocation_result,
    is_asynchronous,
)
from ir.analysis.value_numbering import get_view_root
from ir.core import traits
from ir.core.dominance import DominanceInfo, number_in_text_order
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.dialects import arith
from ir.dialects.common.functions import get_arg_or_result_attrs, is_function_argument

NO_CAPTURE: Final = "llvm.nocapture"
_MAX_BUFFERS_PER_HANDLE: Final = 16  # Further buffers escape, which keeps the search linear.


@final
class Handles:
    def __init__(self) -> None:
        # Each buffer with an op that it dominates, and that may access it through a handle.
        self.accesses: list[tuple[Value, Operation]] = []
        # The buffers whose handle may be used at an unknown time, each with the handle's producer.
        self.escapes: dict[Value, Operation] = {}
        # Those for which that needs a guess: the integer is too narrow for an address, or only an
        # unknown op may keep it.
        self.possible_escapes: list[Value] = []
        # The ops that may pass an escaping handle through memory to another entry point.
        self.memory_users: list[Operation] = []

    def list_buffers(self) -> list[Value]:
        return [*[buffer for buffer, _ in self.accesses], *self.escapes, *self.possible_escapes]


def may_return_handle(op: Operation, calls: CallGraph) -> bool:
    if not has_unknown_effects(op) or op.definition.has_any_trait(traits.UNREGISTERED):
        return False
    has_scalar_result = any(can_hold_address(result.type) for result in op.results)
    if not has_scalar_result or get_defined_callee(op, calls) is not None:
        return False
    return any(_find_buffer(value) is not None for value in op.operands + op.results)


@final
class HandleAnalysis:
    """Pairs each handle with a value of its buffer that is in scope, as far as one is."""

    def __init__(self, module: Operation, calls: CallGraph) -> None:
        self._ops = walk_pre_order(module)
        self._calls = calls
        self._flow = ScalarFlow(self._ops, calls)
        self._dominance = DominanceInfo(number_in_text_order(module, "handles"))
        self._handles = Handles()
        self._buffers: dict[Value, list[Value]] = {}
        self._pending: list[tuple[Value, Value]] = []
        self._escaped: list[Value] = []

    def find_handles(self, tensor_functions: set[Operation]) -> Handles:
        """The external `tensor_functions` took no buffers before bufferization."""
        handles = self._handles
        origins = [
            (result, buffer, self._may_capture(op, value, tensor_functions))
            for op in self._ops
            if may_return_handle(op, self._calls)
            for value in op.operands + op.results
            if (buffer := _find_buffer(value)) is not None
            for result in op.results
        ]
        # A pair is followed once, so the origins whose escapes are errors come first.
        for result, buffer, may_capture in origins:
            if may_capture and _is_address_wide(result):
                for escaped in self._follow_handle(result, buffer):
                    handles.escapes.setdefault(escaped, result.owner)
        for result, buffer, may_capture in origins:
            escaped_buffers = self._follow_handle(result, buffer)
            handles.possible_escapes += escaped_buffers if may_capture else []
        producers = [op for op in handles.escapes.values() if self._is_any_result_stored(op)]
        if producers:
            handles.memory_users = producers + self._flow.list_memory_users()
        return handles

    def _is_any_result_stored(self, op: Operation) -> bool:
        return any(result in self._flow.stored for result in op.results)

    def _may_capture(self, op: Operation, value: Value, tensor_functions: set[Operation]) -> bool:
        """Return False if `op` is known not to capture its operand or result `value`."""
        callee = self._calls.callees.get(op)
        if callee is None or callee in tensor_functions:
            return callee is None and is_call(op)
        if value.defining_op is op:
            return NO_CAPTURE not in get_arg_or_result_attrs(callee, "res_attrs", value.index)
        return any(
            NO_CAPTURE not in get_arg_or_result_attrs(callee, "arg_attrs", use.index)
            for use in op.op_operands
            if use.value is value
        )

    def _follow_handle(self, result: Value, buffer: Value) -> list[Value]:
        """Follow `result` as a handle of `buffer`, and return the buffers that escape."""
        self._escaped = []
        self._add_pair(result, buffer)
        while self._pending:
            handle, root = self._pending.pop()
            for use in handle.uses:
                self._follow_use(use, root)
        return self._escaped

    def _add_pair(self, handle: Value, buffer: Value) -> None:
        if handle not in self._flow.used:
            return
        root, roots = get_view_root(buffer), self._buffers.setdefault(handle, [])
        if root in roots:
            return
        if handle in self._flow.stored or len(roots) == _MAX_BUFFERS_PER_HANDLE:
            self._escaped.append(root)
        if len(roots) < _MAX_BUFFERS_PER_HANDLE:
            roots.append(root)
            self._pending.append((handle, root))

    def _follow_use(self, use: OpOperand, buffer: Value) -> None:
        op, flow = use.owner, self._flow
        callee = get_defined_callee(op, self._calls)
        if use in flow.dereferenced or (callee and callee.body.arguments[use.index] in flow.used):
            self._record_access(buffer, op)
        if use in flow.forwarded:
            for value in flow.forwarded[use]:
                self._forward_handle(use, buffer, value)
        elif op.definition.has_any_trait(traits.FUNCTION_RETURN):
            for call in self._calls.get_calls_to(op.parent_block.owner):
                if is_function_argument(buffer):
                    self._add_pair(call.results[use.index], call.op_operands[buffer.index].value)
                elif is_allocation_result(buffer):
                    self._pass_with_buffer(use, buffer, call.results[use.index])
                elif call.results[use.index] in flow.used:  # The caller may receive a clone.
                    self._escaped.append(buffer)
        elif not self._is_summand(use) and use in list_data_uses(op):
            for value in get_defined_values(op):
                self._add_pair(value, buffer)

    def _record_access(self, buffer: Value, op: Operation) -> None:
        self._handles.accesses.append((buffer, op))
        if op.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE):
            self._handles.possible_escapes.append(buffer)
        ancestor: Operation | None = op
        while ancestor is not None and ancestor is not buffer.parent_block.owner:
            if is_asynchronous(ancestor):
                self._escaped.append(buffer)
            ancestor = ancestor.parent

    def _forward_handle(self, use: OpOperand, buffer: Value, target: Value) -> None:
        first = target.defining_op or target.parent_block.first
        is_sibling = buffer.block is not None and buffer.block is target.block
        if first is not None and not is_sibling and self._dominance.value_dominates(buffer, first):
            self._add_pair(target, buffer)
        else:
            self._pass_with_buffer(use, buffer, target)

    def _pass_with_buffer(self, use: OpOperand, buffer: Value, target: Value) -> None:
        """Continue at `target`, where `buffer` is out of scope, if the op of `use` passes both."""
        op = target.defining_op
        siblings = target.parent_block.arguments if op is None else op.results
        for other in use.owner.op_operands:
            index = target.index + other.index - use.index
            if 0 <= index < len(siblings) and get_view_root(other.value) is buffer:
                if siblings[index] in self._flow.forwarded.get(other, siblings):
                    self._add_pair(target, siblings[index])
                    return
        if target in self._flow.used:
            self._escaped.append(buffer)

    def _is_summand(self, use: OpOperand) -> bool:
        """Return whether `use` is added to a sum over iterations, which identifies no buffer."""
        op = use.owner
        if op.definition is not arith.ADDI:
            return False
        total = op.op_operands[1 - use.index].value
        return any(total in self._flow.forwarded.get(each, []) for each in op.result.uses)


def _find_buffer(value: Value) -> Value | None:
    """Return `value` if it is a buffer, or else the buffer whose address it is computed from."""
    if value.type.is_buffer:
        return value
    op = find_address_origin(value)
    return None if op is None else next(each for each in op.operands if each.type.is_buffer)


def _is_address_wide(value: Value) -> bool:
    return value.type.get_byte_size() >= 8
