"""Allocations that the plan cannot own: each is copied, transferred, or reported as an error."""

from typing import Final, final

from analysis.deallocation.loop_normalization import normalize_loops
from analysis.deallocation.must_free import MustFreeAnalysis
from analysis.deallocation.planner import allocates_owned_buffers, is_planned
from analysis.deallocation.table_contents import TableContents
from analysis.deallocation.tables import is_table
from analysis.deallocation.transfers import TransferAnalysis, leaves_module
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCode, create_operand_cause
from analysis.interface.ownership import ResultOwner
from analysis.passes.function_signatures import can_change_signature
from ir.analysis.buffer_handles import NO_CAPTURE
from ir.analysis.buffer_view_flow import (
    BufferViewFlow,
    is_call,
    is_memref,
    refers_to_memory,
    trace_module,
)
from ir.analysis.call_graph import CallGraph
from ir.analysis.casts import find_ranked_source
from ir.analysis.side_effects import is_allocation, is_asynchronous, is_captured
from ir.core import interfaces, traits
from ir.core.builder import create_builder_after
from ir.core.cloning import clone_op
from ir.core.diagnostics import IRError
from ir.core.dominance import DominanceInfo, number_in_text_order
from ir.core.graphs import extend_closure
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.core.types import get_tensor_type
from ir.dialects import bufferization, func
from ir.dialects import tensor as tensor_ops
from ir.dialects.common.functions import is_external

_HINT: Final = f"free it in the program, or mark its allocation `{MANUAL_DEALLOCATION}`"
_DECLARATION_HINT: Final = "declare the unknown op in `models`"
_ALLOCATION_NOTE: Final = "the buffer is allocated here"


@final
class HeapAllocations:
    """The heap allocations of a module, classified by whether the planner visits them."""

    def __init__(self, module: Operation) -> None:
        self.planned: list[Value] = []
        self.unplanned: list[Value] = []  # Outside every function, or in a graph region.
        self.manually_deallocated: list[Value] = []  # With `bufferization.manual_deallocation`.
        self._collect_allocations(module, False)

    def _collect_allocations(self, parent: Operation, is_reached: bool) -> None:
        is_reached = parent.definition.function is not None or (is_reached and is_planned(parent))
        for region in parent.regions:
            for block in region.blocks:
                for op in block.ops:
                    if op.regions:
                        self._collect_allocations(op, is_reached)
                    elif MANUAL_DEALLOCATION in op.attrs:
                        self.manually_deallocated += op.results
                    elif allocates_owned_buffers(op):
                        results = [result for result in op.results if is_memref(result.type)]
                        (self.planned if is_reached else self.unplanned).extend(results)


def copy_escaping_tensors(
    context: PassContext, calls: CallGraph, flow: BufferViewFlow, allocations: HeapAllocations
) -> bool:
    """Copy each `to_tensor` result that, or whose handle, outlives its heap buffer.

    Return whether any escapes.
    """
    uses = [use for use in flow.escaping_uses if not use.value.type.is_buffer]
    if not uses:
        return False
    transfers = TransferAnalysis(context.program.module, calls, flow, allocations.planned)
    escaping = flow.resolve_reverse([u.value for u in uses if not transfers.transfers_tensor(u)])
    if not escaping:
        return False
    for op in walk_pre_order(context.program.module):
        if op.definition is not bufferization.TO_TENSOR:
            continue
        tensor = op.result
        if tensor in escaping and tensor in transfers.aliases and tensor.type.is_tensor:
            _copy_tensor(op, context)
    return True


def _copy_tensor(to_tensor: Operation, context: PassContext) -> None:
    """Replace the result of `to_tensor` with a copy, unless the rank of its buffer is unknown."""
    use, builder = to_tensor.op_operands[0], create_builder_after(to_tensor)
    ranked = find_ranked_source(use.value) if is_memref(use.value.type) else None
    if ranked is None:
        return
    original, uses = to_tensor.result, to_tensor.result.uses
    source = original
    if not original.shaped_type.has_rank:
        type = get_tensor_type(ranked.shaped_type.shape, original.shaped_type.element_type)
        source = builder.create_value(tensor_ops.CAST, [original], type)
    copy = builder.create_value(bufferization.ALLOC_TENSOR, [], source.type)
    copy.owner.add_operand(source, copy.owner.get_group_index("copy"))
    context.copy_causes[copy.owner] = create_operand_cause(CopyCode.OWNERSHIP, use)
    if source is not original:
        copy = builder.create_value(tensor_ops.CAST, [copy], original.type)
    for each in uses:
        each.set(copy)


def check_leaks(
    module: Operation,
    calls: CallGraph,
    flow: BufferViewFlow,
    allocations: HeapAllocations,
    manual: set[Value],
    retaining_ops: dict[Value, Operation],
) -> None:
    """Raise `IRError` for an allocation that neither the plan nor the program can free.

    `retaining_ops` has the op that may retain an allocation beyond its block.
    """
    frees = [use for use in flow.frees if use.value in manual]
    freed = flow.resolve_reverse([use.value for use in frees])
    for value in allocations.unplanned:
        if value not in freed:
            raise value.owner.create_error(
                f"allocates a buffer outside the ordered regions of a `func.func`; {_HINT}"
            )
    if flow.escaping_uses:
        transfers = TransferAnalysis(module, calls, flow, allocations.planned)
        released = freed | transfers.find_transfers_by_address()
        _check_escaping_uses(calls, flow, allocations, released)
    escaping = flow.resolve_reverse([use.value for use in flow.escaping_uses])
    for value, op in retaining_ops.items():
        if value not in freed and value not in escaping:
            raise _create_retention_error(op, value)
    unfreed = {value for value in allocations.planned if value not in freed}
    visited: set[Value] = set()
    for use in flow.unknown_frees:
        for value in extend_closure(visited, [use.value], flow.sources):
            if value in unfreed:
                raise use.owner.create_error(
                    f"may free the heap buffer of operand {use.index}; if it does, mark the "
                    f"allocation `{MANUAL_DEALLOCATION}`, and otherwise {_DECLARATION_HINT}"
                ).attach_note(_ALLOCATION_NOTE, value.owner.source_offset)


def _create_retention_error(op: Operation, allocation: Value) -> IRError:
    problem, hint = "may retain a heap buffer, which a later op", _DECLARATION_HINT
    if is_call(op):
        problem = "may return a handle of a heap buffer, which a later op"
        hint = f"mark the buffers in the callee's signature `{NO_CAPTURE}` if it does not"
    return op.create_error(
        f"{problem} with unknown effects could access after it is freed; {hint}, {_HINT}"
    ).attach_note(_ALLOCATION_NOTE, allocation.owner.source_offset)


def check_frees(
    module: Operation,
    calls: CallGraph,
    allocations: list[Value],
    result_owners: dict[Operation, list[ResultOwner | None]],
    flags: dict[Value, Value],
    retained: set[Value],
) -> None:
    """Raise `IRError` if a path of the deallocated `module` may leak one of `allocations`.

    These are left to the program. `flags` has the ownership flags of those that are call results.
    `retained` has those that an unknown op may retain.
    """
    unproven = _find_unproven_allocations(module, calls, allocations, result_owners, flags)
    if unproven:
        unproven -= _prove_on_normalized_clone(module, calls, allocations, result_owners, flags)
    if not unproven:
        return
    value, flow = (
        next(each for each in allocations if each in unproven),
        trace_module(module, calls),
    )
    reason = "shares a deallocation with a manually managed buffer"
    if value in flow.resolve_reverse([use.value for use in flow.escaping_uses]):
        reason = "escapes or is accessed asynchronously"
    elif value in retained:
        reason = "an unknown op may retain"
    raise value.owner.create_error(
        f"allocates a buffer that {reason}, and that may not be freed on every path; {_HINT}"
    )


def _prove_on_normalized_clone(
    module: Operation,
    calls: CallGraph,
    allocations: list[Value],
    result_owners: dict[Operation, list[ResultOwner | None]],
    flags: dict[Value, Value],
) -> set[Value]:
    """Return those of `allocations` that are always released in a normalized clone of `module`."""
    mapping: dict[Value, Value] = {}
    clone = clone_op(module, mapping)
    functions = dict(zip(calls.functions, CallGraph(clone).functions, strict=True))
    normalize_loops(clone)
    allocations = [value for value in allocations if mapping[value].owner.block is not None]
    unproven = _find_unproven_allocations(
        clone,
        CallGraph(clone),
        [mapping[value] for value in allocations],
        {functions[function]: owners for function, owners in result_owners.items()},
        {mapping[value]: mapping[flags[value]] for value in allocations if value in flags},
    )
    return {value for value in allocations if mapping[value] not in unproven}


def _find_unproven_allocations(
    module: Operation,
    calls: CallGraph,
    allocations: list[Value],
    result_owners: dict[Operation, list[ResultOwner | None]],
    flags: dict[Value, Value],
) -> set[Value]:
    """Return those of `allocations` that may leak. Raise `IRError` if the step budget runs out."""
    flow = trace_module(module, calls)
    untraceable = [use.value for use in flow.frees if MANUAL_DEALLOCATION in use.owner.attrs]
    untraceable += [use.value for use in flow.escaping_uses if not _is_traceable(use)]
    transfers = TransferAnalysis(module, calls, flow, allocations)
    exempt = flow.resolve_reverse(untraceable) | transfers.find_transfers_by_address()
    allocations = [value for value in allocations if value not in exempt]
    unproven: set[Value] = set()
    if not allocations:
        return unproven
    dominance = DominanceInfo(number_in_text_order(module, "deallocation"))
    local_tables = _find_local_tables(calls, flow, [])
    tables = TableContents(module, calls, flow, dominance, local_tables)
    analysis = MustFreeAnalysis(module, calls, dominance, tables, result_owners)
    yielded = flow.resolve_reverse(
        [use.value for use in flow.escaping_uses if _is_freed_as_result(use, transfers, analysis)]
    )
    for value in allocations:
        if value in yielded or analysis.is_always_released(value, flags.get(value)):
            continue
        if _is_call_result(value, calls) and all(
            analysis.is_released_by_callers(origin, set(allocations))
            for origin in flow.resolve_reverse([value])
            if _is_heap_allocation(origin) and not _is_call_result(origin, calls)
        ):
            continue
        if analysis.remaining_steps < 0:
            raise value.owner.create_error(
                "allocates a buffer that the program must free, and the module has too many such "
                "buffers or paths to prove that it does; "
                f"mark their allocations `{MANUAL_DEALLOCATION}`"
            )
        unproven.add(value)
    return unproven


def _is_heap_allocation(value: Value) -> bool:
    op = value.defining_op
    return op is not None and (is_call(op) or op.definition.effects & interfaces.ALLOCATE_HEAP != 0)


def _is_call_result(value: Value, calls: CallGraph) -> bool:
    """Return whether `value` is the result of a call of a function that the module defines."""
    callee = calls.callees.get(value.owner)
    return callee is not None and not is_external(callee)


def _is_traceable(use: OpOperand) -> bool:
    """Return whether the must-free analysis decides on the buffer of the escaping `use`.

    That holds for an address, a store to a table, a yield of an unknown op, and an asynchronous
    access.
    """
    if not is_memref(use.value.type):
        return not refers_to_memory(use.value.type)
    if is_captured(use):
        return _get_store_target(use.owner) is not None
    if _is_unknown_yield(use.owner):
        return True
    return not use.owner.definition.has_any_trait(traits.TERMINATOR) and any(
        is_asynchronous(op) for op in _list_enclosing_ops(use.owner)
    )


def _is_unknown_yield(op: Operation) -> bool:
    return op.next is None and op.definition.has_any_trait(traits.UNREGISTERED)


def _is_freed_as_result(
    use: OpOperand, transfers: TransferAnalysis, analysis: MustFreeAnalysis
) -> bool:
    """Return whether an unknown op yields `use`, and the program always frees it as a result.

    Operands and results correspond by index if there are equally many. Otherwise every memref
    result must be freed.
    """
    yield_op, parent = use.owner, use.owner.parent_block.owner
    if not _is_unknown_yield(yield_op) or not is_memref(use.value.type):
        return False
    results = parent.results
    if len(results) == len(yield_op.op_operands):
        results = [results[use.index]]
    results = [result for result in results if is_memref(result.type)]
    return (
        len(results) > 0
        and any(transfers.always_reaches(use.value, op) for op in (yield_op, parent))
        and all(analysis.is_always_released(result, None) for result in results)
    )


def _list_enclosing_ops(op: Operation) -> list[Operation]:
    """Return `op` and its ancestors."""
    ops = [op]
    while (parent := ops[-1].parent) is not None:
        ops.append(parent)
    return ops


def _check_escaping_uses(
    calls: CallGraph, flow: BufferViewFlow, allocations: HeapAllocations, freed: set[Value]
) -> None:
    """Raise `IRError` if a heap buffer escapes to where no code can free it.

    `freed` has the values that may reach a free which the program keeps, or leave the module by
    their address.
    """
    targets = flow.invert_sources()
    unfreed: set[Value] = set()
    extend_closure(unfreed, [value for value in allocations.planned if value not in freed], targets)
    # `check_frees` decides on the tables whose elements the program may free.
    excluded = [value for value in flow.opaque if value in freed] + _list_copied_tables(calls)
    local_tables = _find_local_tables(calls, flow, excluded)
    for use in flow.escaping_uses:
        if use.value not in unfreed:
            continue
        if use.value in flow.addresses:
            raise _create_address_error(use, flow)
        if leaves_module(use, calls):
            continue
        if is_captured(use):
            is_leaked = _get_store_target(use.owner) in local_tables
        else:
            is_leaked = freed.isdisjoint(use.owner.parent_block.owner.results)
        if is_leaked:
            raise use.owner.create_error(
                f"lets the heap buffer of operand {use.index} escape, "
                f"so deallocation cannot find its last use; {_HINT}"
            )


def _create_address_error(use: OpOperand, flow: BufferViewFlow) -> IRError:
    """Return the error for `use`, through which the address of an unfreed buffer escapes."""
    is_guess = any(
        value.defining_op is not None
        and value.owner.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE)
        for value in flow.resolve_reverse([use.value])
    )
    hint = f"{_DECLARATION_HINT}, {_HINT}" if is_guess else _HINT
    return use.owner.create_error(
        f"lets operand {use.index} escape, which may hold the address of a heap buffer, "
        f"so deallocation cannot find the last use of that buffer; {hint}"
    )


def _find_local_tables(calls: CallGraph, flow: BufferViewFlow, excluded: list[Value]) -> set[Value]:
    """Return the values that may be a *local table*, or be loaded from one.

    That is an allocation that neither external callers nor the values `excluded` can reach.
    """
    contents = BufferViewFlow()  # Also has an edge from each loaded buffer to its table.
    contents.sources = {value: sources[:] for value, sources in flow.sources.items()}
    for value, table in flow.loaded_from.items():
        contents.add_dependency(table, value)
    targets = contents.invert_sources()
    stores = [
        (use.value, _get_store_target(use.owner)) for use in flow.escaping_uses if is_captured(use)
    ]
    written = [target for _, target in stores if target is not None] + _list_copied_tables(calls)
    tables = [
        value
        for value in contents.resolve_reverse(written)
        if value.defining_op is not None and is_allocation(value.defining_op)
    ]
    pending = excluded + [use.value for use in flow.escaping_uses if not is_captured(use)]
    for function in calls.functions:
        if not can_change_signature(function, calls, public=False) or not calls.get_calls_to(
            function
        ):
            pending += [value for op in func.get_return_ops(function) for value in op.operands]
    reachable: set[Value] = set()
    while True:
        extend_closure(reachable, pending, contents.sources)
        local: set[Value] = set()
        extend_closure(local, [table for table in tables if table not in reachable], targets)
        pending = [
            value for value, target in stores if target not in local and value not in reachable
        ]
        if not pending:
            return local


def _list_copied_tables(calls: CallGraph) -> list[Value]:
    """Return the sources and targets of the ops that copy the elements of a table."""
    return [
        value
        for function in calls.functions
        for op in walk_pre_order(function)
        if op.definition.copy is not None or is_allocation(op)
        if op.op_operands and is_table(op.op_operands[0].value)
        for value in op.operands + op.results
        if is_table(value)
    ]


def _get_store_target(store: Operation) -> Value | None:
    """Return the memref that `store` writes, or None if it writes a global or a pointer."""
    operands = store.operands
    return operands[1] if len(operands) > 1 and is_memref(operands[1].type) else None
