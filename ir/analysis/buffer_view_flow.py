"""May-alias and escape analysis on buffers, like MLIR's `BufferViewFlowAnalysis`."""

from collections.abc import Callable
from typing import Final, NamedTuple, final

from ir.analysis.buffer_edges import get_control_flow_edges, get_defined_values
from ir.analysis.call_graph import CallGraph, get_indirect_callee, is_direct_call
from ir.analysis.side_effects import (
    get_freed_uses,
    is_allocation,
    is_asynchronous,
    is_captured,
    is_named_like_free,
    takes_address,
)
from ir.analysis.trip_count import has_positive_trip_count
from ir.analysis.value_numbering import get_view_root
from ir.core import interfaces, traits
from ir.core.graphs import extend_closure
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.core.types import FLOAT_KIND, I1, MEMREF_KINDS, Type, VectorType, is_dialect_type
from ir.core.verifier import get_group_values
from ir.dialects import bufferization, func, memref, scf
from ir.dialects.common.functions import get_function_type, is_external

_MAX_UPDATE_CHAIN: Final = 64  # Bounds the search for the origin of each tensor.
# A temporary attribute of the loads and stores of a memref of memrefs whose contents are known.
# Such a load has the values that it may return as its last operands, and a store is no escape.
TRACKED_ACCESS: Final = "oneshot.tracked_access"


def refers_to_memory(type: Type) -> bool:
    """Return whether `type` is a buffer, or a tensor, which may alias the buffer that backs it."""
    return type.is_buffer or type.is_tensor


def is_memref(type: Type) -> bool:
    return type.kind & MEMREF_KINDS != 0


def is_call(op: Operation) -> bool:
    return op.definition.call is not None


def can_hold_address(type: Type) -> bool:
    """Return whether `type` may hold or identify an address, and is no buffer or tensor."""
    scalar = type.element_type if isinstance(type, VectorType) else type
    return not (scalar is I1 or scalar.kind == FLOAT_KIND or refers_to_memory(type))


class EscapeSummary(NamedTuple):
    """The effects of a function on its buffer arguments and results, by index."""

    returned: frozenset[int]
    escaped: frozenset[int]
    consumed: frozenset[int]
    # Results in one connected component of these pairs may share a buffer.
    aliasing_result_pairs: frozenset[tuple[int, int]]


@final
class BufferViewFlow:
    """A graph from each value of a function or module to the values that it may alias or view."""

    def __init__(self) -> None:
        self.sources: dict[Value, list[Value]] = {}
        self.returned: list[Value] = []
        self.escaped: list[Value] = []  # Freed or escaped, here or in a callee.
        self.consumed: list[Value] = []  # Freed unconditionally, here or in a callee.
        self.frees: list[OpOperand] = []
        self.unknown_frees: list[OpOperand] = []  # The operands that an unknown op may free.
        # Operands that are stored to memory, accessed asynchronously, or passed to an op whose
        # data flow is unknown.
        self.escaping_uses: list[OpOperand] = []
        self.opaque: list[Value] = []  # Memrefs of unknown origin, such as loaded ones.
        self.loaded_from: dict[Value, Value] = {}  # The memref that each loaded memref was in.
        self.addresses: set[Value] = set()  # Scalars that may hold the address of a buffer.
        # Sources of `memref.view`, whose result has a different base pointer.
        self.byte_view_sources: list[Value] = []
        # Values that are forwarded to the next iteration of a loop, or to another block.
        self.loop_carried: list[Value] = []

    def is_reference(self, value: Value) -> bool:
        """Return whether a use of `value` may require a buffer to be live."""
        return refers_to_memory(value.type) or value in self.addresses

    def add_dependency(self, source: Value, value: Value) -> None:
        """Record that `value` may be `source` or a view of `source`."""
        self.sources.setdefault(value, []).append(source)

    def add_dependencies(self, sources: list[Value], values: list[Value]) -> None:
        """Record that each of `values` may alias each of `sources`.

        The edges go through one placeholder, since a call can have thousands of operands and
        results.
        """
        if sources and values:
            any_source = Value(sources[0].type)
            self.sources[any_source] = sources
            for value in values:
                self.add_dependency(any_source, value)

    def add_escape(self, use: OpOperand) -> None:
        self.escaping_uses.append(use)
        self.escaped.append(use.value)

    def resolve_reverse(self, values: list[Value]) -> set[Value]:
        """Return `values` and all values that they may transitively alias or view."""
        closure: set[Value] = set()
        extend_closure(closure, values, self.sources)
        return closure

    def invert_sources(self) -> dict[Value, list[Value]]:
        """Return, for each value, the values that have it as a direct source."""
        targets: dict[Value, list[Value]] = {}
        for value, sources in self.sources.items():
            for source in sources:
                targets.setdefault(source, []).append(value)
        return targets


@final
class EscapeAnalysis:
    """Computes a `BufferViewFlow` and an `EscapeSummary` for each function with a body."""

    def __init__(
        self,
        calls: CallGraph,
        allocating_functions: set[Operation],
        adopted: set[Operation] | None = None,
    ) -> None:
        """Analyze the functions of `calls`.

        No result of a function in `allocating_functions` aliases an argument. The `memref.realloc`
        ops in `adopted` count as reading their source instead of freeing it.
        """
        self.flows: dict[Operation, BufferViewFlow] = {}
        self.summaries: dict[Operation, EscapeSummary] = {}
        self._calls = calls
        self._allocating_functions = allocating_functions
        self._adopted: set[Operation] = adopted or set()
        # By function type, the arguments that escape in a function whose address is taken.
        self._indirect_escapes: dict[Type, set[int]] = {}
        calls.iterate_across_indirect_calls(self._update_summary)

    def _update_summary(self, function: Operation) -> bool:
        flow = self.flows[function] = BufferViewFlow()
        _trace_ops(walk_pre_order(function), self._calls, flow, self._trace_call, self._adopted)
        old = self.summaries.get(function)
        self.summaries[function] = EscapeSummary(
            _find_arguments(function, flow.resolve_reverse(flow.returned)),
            _find_arguments(function, flow.resolve_reverse(flow.escaped)),
            _find_arguments(function, flow.resolve_reverse(flow.consumed)),
            frozenset(_find_aliasing_result_pairs(function, flow)).union(
                [] if old is None else old.aliasing_result_pairs
            ),
        )
        if function in self._calls.address_taken:
            escapes = self._indirect_escapes.setdefault(get_function_type(function), set())
            escapes.update(self.summaries[function].escaped)
        return self.summaries[function] != old

    def _trace_call(self, call: Operation, uses: list[OpOperand], flow: BufferViewFlow) -> None:
        if (target := get_indirect_callee(call)) is not None:
            for index in sorted(self._indirect_escapes.get(target.value.type, set())):
                flow.escaped.append(call.op_operands[target.index + 1 + index].value)
            return
        callee = self._calls.callees[call]
        summary = self.summaries.get(callee)
        if summary is None:
            returned = [use.value for use in uses] if is_external(callee) else []
        else:
            returned = [use.value for use in uses if use.index in summary.returned]
            flow.escaped += [use.value for use in uses if use.index in summary.escaped]
            flow.consumed += [use.value for use in uses if use.index in summary.consumed]
        escaped: frozenset[int] = frozenset() if summary is None else summary.escaped
        _trace_call_conservatively(call, callee, uses, escaped, flow)
        if callee not in self._allocating_functions:
            flow.add_dependencies(
                returned, [result for result in call.results if is_memref(result.type)]
            )
            if summary is not None:
                for first, other in sorted(summary.aliasing_result_pairs):
                    flow.add_dependency(call.results[first], call.results[other])
                    flow.add_dependency(call.results[other], call.results[first])


def trace_module(module: Operation, calls: CallGraph) -> BufferViewFlow:
    """Return one context-insensitive flow graph for all functions of `module`."""
    flow = BufferViewFlow()
    results: dict[Operation, list[Value]] = {}
    for function in calls.functions:
        for return_op in func.get_return_ops(function):
            placeholders = results.setdefault(
                function, [Value(use.value.type) for use in return_op.op_operands]
            )
            for use in return_op.op_operands:
                if is_memref(use.value.type):
                    flow.add_dependency(use.value, placeholders[use.index])

    parameters: dict[Type, list[Value]] = {}  # Placeholders for the indirect calls of each type.
    for function in [each for each in calls.functions if each in calls.address_taken]:
        for argument in [] if is_external(function) else function.body.arguments:
            shared = parameters.setdefault(get_function_type(function), [])
            if argument.index == len(shared):
                shared.append(Value(argument.type))
            flow.add_dependency(shared[argument.index], argument)

    def trace_call(call: Operation, uses: list[OpOperand], flow: BufferViewFlow) -> None:
        if (target := get_indirect_callee(call)) is not None:
            for use in uses if target.value.type in parameters else []:
                parameter = parameters[target.value.type][use.index - target.index - 1]
                flow.add_dependency(use.value, parameter)
            return
        callee = calls.callees[call]
        _trace_call_conservatively(call, callee, uses, frozenset(), flow)
        if not is_external(callee):
            for use in uses:
                flow.add_dependency(use.value, callee.body.arguments[use.index])
        for index, placeholder in enumerate(results.get(callee, [])):
            if is_memref(placeholder.type):
                flow.add_dependency(placeholder, call.results[index])

    _trace_ops(walk_pre_order(module), calls, flow, trace_call, set())
    return flow


def _find_arguments(function: Operation, values: set[Value]) -> frozenset[int]:
    return frozenset([argument.index for argument in function.body.arguments if argument in values])


def _trace_ops(
    ops: list[Operation],
    calls: CallGraph,
    flow: BufferViewFlow,
    trace_call: Callable[[Operation, list[OpOperand], BufferViewFlow], None],
    adopted: set[Operation],
) -> None:
    _collect_addresses(ops, calls, flow.addresses)
    forwarded: set[OpOperand] = set()
    for op in ops:
        pairs = get_control_flow_edges(op) if op.regions or op.successors else []
        for use, value in pairs:
            forwarded.add(use)
            if is_memref(value.type):
                _trace_forwarded_operand(op, use, value, flow)
            elif flow.is_reference(use.value):
                flow.add_escape(use)
        uses = [
            use for use in op.op_operands if flow.is_reference(use.value) and use not in forwarded
        ]
        if is_call(op):
            trace_call(op, uses, flow)
            if is_direct_call(op):
                continue
        if uses and TRACKED_ACCESS in op.attrs:
            for use in uses[1:] if op.results else []:
                flow.add_dependency(use.value, op.result)
            continue
        if is_asynchronous(op):
            for use in list_outer_uses(op, flow):  # No use marks the end of the access.
                flow.add_escape(use)
        if uses and op not in adopted:
            _trace_op(op, uses, flow)
        if not pairs and not _has_known_origin(op) and not _is_buffer_of_memref(op):
            flow.opaque += [value for value in get_defined_values(op) if is_memref(value.type)]


def list_outer_uses(op: Operation, flow: BufferViewFlow) -> list[OpOperand]:
    """Return the uses, by `op` and its nested ops, of the references that are defined outside."""
    nested_ops = walk_pre_order(op)
    local_values = {value for nested in nested_ops for value in get_defined_values(nested)}
    return [
        use
        for nested in nested_ops
        for use in nested.op_operands
        if flow.is_reference(use.value) and use.value not in local_values
    ]


def is_infeasible_edge(op: Operation, use: OpOperand, value: Value) -> bool:
    """Return whether `use` is an init and `value` a result of a loop `op` that has an iteration."""
    return use.owner is op and value.defining_op is op and has_positive_trip_count(op)


def _trace_forwarded_operand(
    op: Operation, use: OpOperand, value: Value, flow: BufferViewFlow
) -> None:
    if is_infeasible_edge(op, use, value):
        return
    flow.add_dependency(use.value, value)
    if op.successors or (use.owner is not op and op.definition.loop is not None):
        flow.loop_carried.append(use.value)


def _has_known_origin(op: Operation) -> bool:
    """Return whether each memref that `op` defines is an allocation, global, argument or view."""
    definition = op.definition
    if definition.view is not None or is_allocation(op) or is_call(op):
        return True
    if definition.function is not None or definition is memref.DISTINCT_OBJECTS:
        return True
    access = definition.global_access
    return access is not None and access.kind is interfaces.GlobalAccessKind.ADDRESS


def _is_buffer_of_memref(op: Operation) -> bool:
    """Return whether `op` is a `to_buffer` of a `to_tensor` result, or of an update of one."""
    if op.definition is not bufferization.TO_BUFFER:
        return False
    tensor = op.op_operands[0].value
    for _ in range(_MAX_UPDATE_CHAIN):
        producer = tensor.defining_op
        if producer is None or tensor.index >= len(producer.inits):
            break
        tensor = producer.inits[tensor.index].value
    return tensor.get_defining_op(bufferization.TO_TENSOR) is not None


def _collect_addresses(ops: list[Operation], calls: CallGraph, addresses: set[Value]) -> None:
    """Add to `addresses` the scalars that `ops` derive from buffers, directly or indirectly."""
    pending = [value for op in ops if op.results for value in _get_address_results(op, calls)]
    for value in pending:
        if value in addresses or not can_hold_address(value.type):
            continue
        addresses.add(value)
        for op in [use.owner for use in value.uses]:
            if is_call(op):
                pending += _get_handle_results(op, calls)
            elif op.name != "llvm.load" and not op.regions:
                pending += op.results


def _get_address_results(op: Operation, calls: CallGraph) -> list[Value]:
    """Return the results of `op` that may refer to the memory of an operand, in another type."""
    definition = op.definition
    if takes_address(op):
        return op.results
    if definition.handle_results:
        groups = [definition.groups[name] for name in definition.handle_results]
        return [value for group in groups for value in get_group_values(op, group)]
    is_unknown = definition.has_any_trait(traits.UNKNOWN_BUFFER_USE)
    if not (is_unknown or is_call(op)) or is_asynchronous(op):
        return []
    types = [value.type for value in op.operands if refers_to_memory(value.type)]
    if is_unknown and any(type.is_buffer for type in types):
        return op.results
    return _get_handle_results(op, calls) if types else []


def _get_handle_results(op: Operation, calls: CallGraph) -> list[Value]:
    """Return the results of a dialect's type, unless `op` calls a function that can be analyzed."""
    callee = calls.callees.get(op)
    if callee is not None and not is_external(callee):
        return []
    return [result for result in op.results if is_dialect_type(result.type)]


def _trace_call_conservatively(
    call: Operation,
    callee: Operation,
    uses: list[OpOperand],
    escaped: frozenset[int],
    flow: BufferViewFlow,
) -> None:
    """Trace the tensor and address results and operands of `call`, which summaries omit.

    A memref that `callee` returns as a tensor escapes in it. `escaped` has the indices of those
    operands, unless `flow` covers the body of `callee` too.
    """
    results = [r for r in call.results if flow.is_reference(r) and not is_memref(r.type)]
    sources = [
        use.value
        for use in uses
        if is_external(callee) or use.index in escaped or not is_memref(use.value.type)
    ]
    flow.add_dependencies(sources, results)
    if not is_external(callee):
        for use in uses:
            if use.value in flow.addresses:
                flow.add_escape(use)


def _find_aliasing_result_pairs(function: Operation, flow: BufferViewFlow) -> list[tuple[int, int]]:
    """Return the index pairs of the results of `function` that may share a buffer.

    Results that share only an argument are omitted, since a caller derives that from `returned`.
    """
    pairs: list[tuple[int, int]] = []
    result_indices: dict[Value, int] = {}
    uses = [use for return_op in func.get_return_ops(function) for use in return_op.op_operands]
    pending = [(use.value, use.index) for use in uses if is_memref(use.value.type)]
    while pending:
        value, index = pending.pop()
        if value not in result_indices:
            result_indices[value] = index
            pending += [(source, index) for source in flow.sources.get(value, [])]
        elif result_indices[value] != index and value.block is not function.body:
            pairs.append((result_indices[value], index))
    return pairs


def _may_yield(use: OpOperand) -> bool:
    """Return whether `use` may be an operand of a terminator, or of an op in `in_parallel`."""
    op = use.owner
    if op.definition.has_any_trait(traits.TERMINATOR):
        return True
    parent = op.parent_block.owner
    if parent.definition is scf.IN_PARALLEL:
        return True
    if op.next is not None or not op.definition.has_any_trait(traits.UNREGISTERED):
        return False
    return use.value.type.is_tensor or any(refers_to_memory(r.type) for r in parent.results)


def _has_ownership_flag(use: OpOperand) -> bool:
    """Return whether the deallocation of `use` is conditional on an ownership flag."""
    source = get_view_root(use.value)
    if source.defining_op is None and source.parent_block is source.owner.body:
        if source.owner.definition.function is not None:
            return False
    op = use.owner
    is_guarded = op.definition is memref.DEALLOC and op.parent_block.owner.definition is scf.IF
    return op.definition is bufferization.DEALLOC or (
        is_guarded and op.next is op.parent_block.last and not op.parent_block.owner.results
    )


def _trace_op(op: Operation, uses: list[OpOperand], flow: BufferViewFlow) -> None:
    """Add the edges, frees and escapes of the reference operands `uses` of `op` to `flow`."""
    definition, freed = op.definition, get_freed_uses(op)
    view = definition.view
    sources: list[Value] = []
    for use in uses:
        value = use.value
        if view is not None and view.kind is interfaces.ViewKind.BYTE_OFFSET:
            flow.byte_view_sources.append(value)
        if is_memref(value.type) and is_named_like_free(op):
            flow.unknown_frees.append(use)
            flow.escaped.append(value)
        if use in freed:
            flow.frees.append(use)
            flow.escaped.append(value)
            if not _has_ownership_flag(use):
                flow.consumed.append(value)
        elif definition.has_any_trait(traits.FUNCTION_RETURN) and is_memref(value.type):
            flow.returned.append(value)
        elif is_captured(use) or _may_yield(use):
            flow.add_escape(use)
        elif definition.has_any_trait(traits.INDEXED_ACCESS) and not (
            value.type.is_tensor and use.is_init
        ):
            if op.results and is_memref(op.result.type) and is_memref(value.type):
                flow.loaded_from[op.result] = value
        elif not is_allocation(op) and (view is None or use is view.get_source(op)):
            sources.append(value)
    flow.add_dependencies(
        sources, [defined for defined in get_defined_values(op) if flow.is_reference(defined)]
    )
