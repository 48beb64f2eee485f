"""Proves that an escaping use hands an allocation to another owner whenever it is allocated."""

from typing import final

from analysis.deallocation.tables import get_element_indices, is_constant_element
from ir.analysis.buffer_view_flow import BufferViewFlow, is_memref
from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import get_region_terminators, is_region_branch
from ir.analysis.side_effects import is_captured, takes_address
from ir.analysis.value_numbering import BufferOriginAnalysis
from ir.core import interfaces, traits
from ir.core.graphs import extend_closure
from ir.core.llvm_types import is_pointer
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import I64, INDEX
from ir.dialects import arith, bufferization
from ir.dialects.common.functions import is_function_argument


def leaves_module(use: OpOperand, calls: CallGraph) -> bool:
    """Return whether `use` is returned to external callers only, which then own its buffer."""
    is_returned = use.owner.definition.has_any_trait(traits.FUNCTION_RETURN)
    return is_returned and _has_only_external_callers(use.owner.parent_block.owner, calls)


def _has_only_external_callers(function: Operation, calls: CallGraph) -> bool:
    return not calls.get_calls_to(function) and function not in calls.address_taken


@final
class TransferAnalysis:
    """Answers for the heap `allocations` of `module`, whose aliases `flow` describes."""

    def __init__(
        self, module: Operation, calls: CallGraph, flow: BufferViewFlow, allocations: list[Value]
    ) -> None:
        self.aliases: set[Value] = set()  # Of all allocations.
        extend_closure(self.aliases, allocations, flow.invert_sources())
        self._calls = calls
        self._flow = flow
        self._origins = BufferOriginAnalysis(module, calls)

    def transfers_tensor(self, use: OpOperand) -> bool:
        """Return whether an external caller receives each allocation behind the tensor `use`."""
        if not use.value.type.is_tensor or not leaves_module(use, self._calls):
            return False
        to_tensor = use.value.get_defining_op(bufferization.TO_TENSOR)
        if to_tensor is None:
            return use.value not in self.aliases
        return self.always_reaches(to_tensor.op_operands[0].value, use.owner)

    def find_transfers_by_address(self) -> set[Value]:
        """Return the buffers whose address leaves the module, as their only owner."""
        flow = self._flow
        returned = flow.resolve_reverse(flow.returned)
        buffers: list[Value] = []
        for use in flow.escaping_uses:
            buffer = _find_addressed_buffer(use.value) if use.value in flow.addresses else None
            if buffer is None or buffer in returned or not self.always_reaches(buffer, use.owner):
                continue
            if leaves_module(use, self._calls) or self._is_stored_for_external_code(use):
                buffers.append(buffer)
        return flow.resolve_reverse(buffers)

    def always_reaches(self, buffer: Value, user: Operation) -> bool:
        """Return whether `user` executes with `buffer` as each allocation that it may be."""
        pending = [(user, buffer)]
        for consumer, value in pending:
            origin = self._origins.get_origin(value)
            op = origin.defining_op
            if origin not in self.aliases:
                continue
            if op is not None and op.definition.view is not None:
                pending.append((consumer, op.definition.view.get_source(op).value))
            elif op is None or op.block is not consumer.block:
                return False
            elif is_region_branch(op):
                pending += [
                    (yield_op, yield_op.op_operands[origin.index].value)
                    for yield_op in get_region_terminators(op)
                ]
            elif not op.definition.effects & interfaces.ALLOCATE_HEAP:
                return False
        return True

    def _is_stored_for_external_code(self, use: OpOperand) -> bool:
        """Return whether `use` is stored once, in an argument or a global, and stays there."""
        store, function = use.owner, use.owner.parent_block.owner
        if not is_captured(use) or function.definition.function is None or len(store.operands) < 2:
            return False
        if store.block is not function.body or not _has_only_external_callers(
            function, self._calls
        ):
            return False
        target = store.operands[1]
        is_global = target.defining_op is not None and target.owner.definition.global_access
        return bool(is_global or is_function_argument(target)) and all(
            other.owner is store or _preserves_element(other.owner, store) for other in target.uses
        )


def _preserves_element(op: Operation, store: Operation) -> bool:
    """Return whether `op`, which uses the target of `store`, cannot overwrite its element."""
    if not all(each.definition.has_any_trait(traits.INDEXED_ACCESS) for each in (op, store)):
        return False
    if not op.definition.effects & interfaces.WRITE:
        return True
    first, second = get_element_indices(op), get_element_indices(store)
    is_constant = is_constant_element(first) and is_constant_element(second)
    return is_constant and op.definition is store.definition and first != second


def _find_addressed_buffer(address: Value) -> Value | None:
    """Return the memref whose address `address` is, if only lossless casts lie between them."""
    while (op := address.defining_op) is not None and len(op.op_operands) == 1:
        source = op.op_operands[0].value
        if takes_address(op):
            return source if is_memref(source.type) else None
        is_index_cast = op.definition is arith.INDEX_CAST or op.definition is arith.INDEX_CASTUI
        is_wide = address.type is INDEX or address.type is I64
        is_pure = op.definition.has_any_trait(traits.PURE)
        if not ((is_index_cast and is_wide) or (is_pure and is_pointer(address.type))):
            break
        address = source
    return None
