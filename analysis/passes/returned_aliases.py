"""Finds the functions whose callers depend on a result being an alias rather than a copy."""

from typing import final

from analysis.interface.context import PassContext
from analysis.passes.function_signatures import can_change_signature
from ir.analysis.buffer_view_flow import EscapeAnalysis, is_call, is_memref
from ir.analysis.call_graph import CallGraph
from ir.analysis.side_effects import WRITES, get_own_effects, takes_address
from ir.core import interfaces, traits
from ir.core.attributes import get_string_attr, get_symbol_ref_attr
from ir.core.cloning import clone_op
from ir.core.dominance import number_in_text_order
from ir.core.layouts import are_cast_compatible
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.symbols import SymbolTableCollection
from ir.core.types import MemRefType
from ir.dialects import memref
from ir.dialects.common.functions import get_function_type, is_external


def find_alias_dependencies(call_graph: CallGraph, candidates: set[Operation]) -> list[Operation]:
    """Return the `candidates` whose direct callers could observe that a result was copied."""
    called = [
        function
        for function in call_graph.functions
        if function in candidates
        and call_graph.get_calls_to(function)
        and _returns_memref(function)
    ]
    writes = _WriteIndex(call_graph)
    observed = [
        candidate
        for candidate in called
        if any(map(writes.may_observe, call_graph.get_calls_to(candidate)))
    ]
    aliasing = _find_aliasing_functions(call_graph) if observed else set[Operation]()
    return [function for function in observed if function in aliasing]


def check_indirect_calls(call_graph: CallGraph, candidates: set[Operation]) -> None:
    """Raise IRError if an indirect call depends on an alias that one of `candidates` returns.

    Deallocation assumes that an indirect call returns new allocations.
    """
    targets = [
        candidate
        for candidate in call_graph.address_taken & candidates
        if _returns_memref(candidate)
    ]
    if not targets:
        return
    aliasing, writes = _find_aliasing_functions(call_graph), _WriteIndex(call_graph)
    signatures = {get_function_type(target) for target in targets if target in aliasing}
    for function in call_graph.functions:
        for op in walk_pre_order(function):
            call = op.definition.call
            if (
                call is not None
                and call.is_indirect
                and op.get_operand(call.callee).type in signatures
                and writes.may_observe(op)
            ):
                raise op.create_error(
                    "may return an alias of a buffer that is written afterwards, "
                    "but deallocation requires an indirect call to return a new allocation"
                )


def ensure_private_functions(
    context: PassContext, functions: list[Operation], call_graph: CallGraph
) -> list[Operation]:
    """Return, for each of `functions`, a callee for its direct calls whose signature may change.

    That callee is a private clone if the function is public or its address is taken. Cloning
    invalidates `call_graph`.
    """
    exported = [
        candidate
        for candidate in functions
        if not can_change_signature(candidate, call_graph, public=False)
    ]
    clones = redirect_calls_to_clones(context, exported, call_graph)
    return [clones.get(candidate, candidate) for candidate in functions]


def redirect_calls_to_clones(
    context: PassContext, functions: list[Operation], call_graph: CallGraph
) -> dict[Operation, Operation]:
    """Create a private clone of each of `functions`, and redirect its direct calls to the clone."""
    symbols = SymbolTableCollection()
    names: dict[Operation, str] = {}
    for function in functions:
        # Redirect all calls before cloning, so that the clones call each other.
        placeholder = Operation(function.definition)
        placeholder.set_attr(
            "sym_name", get_string_attr(function.get_str_attr("sym_name") + "_local")
        )
        names[function] = symbols.get_nearest_symbol_table(function).insert(placeholder)
        for call in call_graph.get_calls_to(function):
            assert call.definition.call is not None
            call.set_attr(call.definition.call.callee, get_symbol_ref_attr(names[function]))
    return {
        candidate: _clone_function(context, candidate, names[candidate]) for candidate in functions
    }


def _clone_function(context: PassContext, function: Operation, name: str) -> Operation:
    private = function.parent_block.insert(clone_op(function, {}), function.next)
    private.set_attr("sym_name", get_string_attr(name))
    private.set_attr("sym_visibility", get_string_attr("private"))
    private.set_attr("llvm.emit_c_interface", None)
    for original, cloned in zip(walk_pre_order(function), walk_pre_order(private), strict=True):
        if original in context.copy_causes:
            context.copy_causes[cloned] = context.copy_causes[original]
    if function in context.ownership.buffer_functions:
        context.ownership.buffer_functions.add(private)
    return private


def is_layout_observed(buffer: Value) -> bool:
    """Return whether a user of `buffer` would be invalid for a contiguous copy of it."""
    type = buffer.type
    if not isinstance(type, MemRefType) or not type.has_rank:
        return False
    for op in [use.owner for use in buffer.uses]:
        if op.definition is memref.REINTERPRET_CAST:
            return True
        if op.definition is memref.CAST and op.result.memref_type.has_rank:
            if not are_cast_compatible(type.with_layout(None), op.result.memref_type):
                return True
    return False


def _returns_memref(function: Operation) -> bool:
    return not is_external(function) and any(map(is_memref, get_function_type(function).results))


def _find_aliasing_functions(call_graph: CallGraph) -> set[Operation]:
    """Return the functions with a result that may alias another value after the call."""
    escapes = EscapeAnalysis(call_graph, set())
    aliasing: set[Operation] = set()

    def update(function: Operation) -> bool:
        if function in aliasing:
            return False
        flow, summary = escapes.flows[function], escapes.summaries[function]
        shared = flow.resolve_reverse([use.value for use in flow.escaping_uses]).union(flow.opaque)
        is_aliasing = bool(summary.returned or summary.aliasing_result_pairs)
        for value in flow.resolve_reverse(flow.returned):
            op = value.defining_op
            is_global = op is not None and op.definition.global_access is not None
            is_borrowed = op is not None and call_graph.callees.get(op) in aliasing
            is_aliasing = is_aliasing or is_global or is_borrowed or value in shared
        if is_aliasing:
            aliasing.add(function)
        return is_aliasing

    call_graph.iterate_to_fixpoint(update)
    return aliasing


@final
class _WriteIndex:
    """Caches the position of the last op in each function that may write a buffer."""

    def __init__(self, call_graph: CallGraph) -> None:
        self._call_graph = call_graph
        self._last_writes: dict[Operation, int] = {}

    def may_observe(self, call: Operation) -> bool:
        """Return whether a buffer may be written while a memref result of `call` is live."""
        if not any(is_memref(result.type) and result.has_uses for result in call.results):
            return False
        if any(is_layout_observed(result) for result in call.results):
            return True
        function, earliest = call, call
        while function.definition.function is None:
            parent = function.parent
            if parent is None:
                return True
            is_cyclic = len(function.parent_block.parent_region.blocks) > 1
            if (
                is_cyclic
                or parent.definition.loop is not None
                or parent.definition.has_any_trait(traits.UNREGISTERED)
            ):
                earliest = parent
            function = parent
        if function not in self._last_writes:
            self._last_writes[function] = self._find_last_write(function)
        return self._last_writes[function] > earliest.start_index

    def _find_last_write(self, function: Operation) -> int:
        number_in_text_order(function, "returned aliases")
        is_called = (
            bool(self._call_graph.get_calls_to(function))
            or function in self._call_graph.address_taken
        )
        if is_called and _returns_memref(function):
            return function.end_index  # A caller may write a result that this function forwards.
        return max(
            [op.start_index for op in walk_pre_order(function) if self._may_write(op)], default=-1
        )

    def _may_write(self, op: Operation) -> bool:
        if op.definition.effects == interfaces.FREE or op.definition.has_any_trait(
            traits.TERMINATOR
        ):
            return False
        callee = self._call_graph.callees.get(op)
        if takes_address(op) or (is_call(op) and (callee is None or not is_external(callee))):
            return True
        return (
            any(use.value.type.is_buffer for use in op.op_operands)
            and get_own_effects(op) & WRITES != 0
        )
