"""The entry points of the `deallocate` option and of `--buffer-deallocation-pipeline`."""

from typing import NamedTuple, final

from analysis.deallocation.adoption import (
    adopt_frees,
    find_guarded_frees,
    find_manual_values,
    separate_consuming_functions,
)
from analysis.deallocation.base_pointers import BasePointers, find_view_returning_functions
from analysis.deallocation.emitter import DeallocationEmitter
from analysis.deallocation.expansions import serialize_loop
from analysis.deallocation.plan import DeallocationPlan, MergePoint
from analysis.deallocation.planner import DeallocationPlanner
from analysis.deallocation.retained_buffers import RetainedBuffers
from analysis.deallocation.tables import track_tables, untrack_tables
from analysis.deallocation.unowned import (
    HeapAllocations,
    check_frees,
    check_leaks,
    copy_escaping_tensors,
)
from analysis.interface.context import PassContext
from analysis.interface.ownership import ResultOwner, needs_ownership_flag
from analysis.passes.function_signatures import (
    add_results,
    can_change_signature,
    must_preserve_result_aliases,
)
from analysis.passes.returned_aliases import (
    check_indirect_calls,
    ensure_private_functions,
    find_alias_dependencies,
)
from ir.analysis.buffer_view_flow import (
    EscapeAnalysis,
    is_memref,
    trace_module,
)
from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import get_region_terminators
from ir.analysis.side_effects import get_freed_uses
from ir.analysis.value_numbering import BufferOriginAnalysis
from ir.core.builder import add_body, create_builder_at_end
from ir.core.dominance import block_contains, is_graph_region, number_in_text_order
from ir.core.graphs import extend_closure
from ir.core.operation import Operation, Value, walk_post_order, walk_pre_order
from ir.core.types import I1, INDEX
from ir.dialects import arith, memref, scf
from ir.dialects.common.functions import get_enclosing_function, get_function_type
from ir.transforms.cleanup import forward_returned_arguments
from ir.transforms.patterns.scf import erase_unreachable_blocks


class _Classification(NamedTuple):
    """How the plan and the program divide the buffers of a module."""

    adopted_frees: set[Operation]  # Adopted reallocations and guarded deallocations.
    # The `bufferization.manual_deallocation` allocations that the program frees.
    freed_manual_allocations: set[Value]
    unowned_values: set[Value]  # The values that may be managed manually, or escape.
    retained: RetainedBuffers


def deallocate_buffers(context: PassContext, allow_borrowed_results: bool) -> None:
    """Insert deallocations for the `deallocate` option.

    With `allow_borrowed_results`, a result that its function never owns is returned uncloned.
    """
    _run_deallocation(
        context, allow_borrowed_results, allow_borrowed_results, context.ownership.buffer_functions
    )


def run_deallocation_pipeline(
    context: PassContext, private_function_dynamic_ownership: bool = False
) -> None:
    _run_deallocation(context, False, private_function_dynamic_ownership, None)


def update_deallocations(context: PassContext) -> None:
    """Deallocate again after a pass has changed who owns a buffer. No result gets a new clone."""
    _run_deallocation(context, True, True, None)


def adopt_deallocations(context: PassContext) -> None:
    """Erase the program's own frees that `deallocate_buffers`, which must follow, would replace."""
    module = context.program.module
    ops = walk_post_order(module)
    if any(get_freed_uses(op) for op in ops):
        _erase_unreachable_code(ops)
        has_tables = track_tables(module, ops)
        consumed = separate_consuming_functions(context, CallGraph(module))
        _classify_allocations(context, CallGraph(module), consumed)
        if has_tables:
            untrack_tables(module)


def _erase_unreachable_code(ops: list[Operation]) -> None:
    for op in ops:
        for region in op.regions:
            if len(region.blocks) > 1:
                erase_unreachable_blocks(region, Operation.erase)


def _run_deallocation(
    context: PassContext,
    allow_public_borrowed: bool,
    allow_private_borrowed: bool,
    buffer_functions: set[Operation] | None,
) -> None:
    """Plan and emit the deallocations of every function in the module.

    `buffer_functions` are those that returned memrefs before bufferization, or None if any function
    may have.
    """
    module = context.program.module
    ops = walk_post_order(module)
    _erase_unreachable_code(ops)
    selects = [op for op in ops if op.definition is arith.SELECT and op.block is not None]
    selects = [_convert_select_to_if(op) for op in selects if is_memref(op.result.type)]
    for op in ops:
        if op.definition is scf.PARALLEL and any(is_memref(item.type) for item in op.results):
            if op.block is not None:
                serialize_loop(op)
    calls = CallGraph(module)
    forward_returned_arguments(calls, BufferOriginAnalysis(module, calls))
    has_tables = track_tables(module, ops)
    consumed: list[Value] = []
    if any(get_freed_uses(op) for op in ops):
        consumed = separate_consuming_functions(context, calls)
        calls = CallGraph(module)
    candidates = set(calls.functions) if buffer_functions is None else buffer_functions
    check_indirect_calls(calls, candidates)
    dependencies = set(
        ensure_private_functions(context, find_alias_dependencies(calls, candidates), calls)
    )
    if dependencies:
        calls = CallGraph(module)
    classification = _classify_allocations(context, calls, consumed)
    temporary_uses = classification.retained.insert_uses()
    # A caller in the module needs the shift of a borrowed view, which takes another result.
    with_views = {f for f in find_view_returning_functions(ops, calls) if calls.get_calls_to(f)}
    functions_with_borrowed_results = {
        function
        for function in calls.functions
        if (
            allow_private_borrowed
            or function in dependencies
            or must_preserve_result_aliases(function, context)
        )
        and can_change_signature(
            function, calls, allow_public_borrowed and function not in with_views
        )
    }
    alias_preserving = {
        item
        for item in functions_with_borrowed_results
        if must_preserve_result_aliases(item, context) and calls.get_calls_to(item)
    }
    alias_preserving |= dependencies
    plans = _ModulePlanner(calls, functions_with_borrowed_results, alias_preserving, classification)
    flags: dict[Value, Value] = {}
    for function in alias_preserving:
        _add_flag_results(function, plans.owners[function], calls, flags)
    shifts: dict[Value, Value] = {}
    with_views = {f for f in with_views if _add_shift_results(f, plans.owners[f], calls, shifts)}
    for function, plan in plans.plans.items():
        pointers = BasePointers(plan, plans.flows[function], shifts, function in with_views)
        owners = context.ownership.result_owners[function] = plans.owners[function]
        context.ownership.result_placeholders[function] = plan.results.values
        DeallocationEmitter(context, plan, flags, pointers).emit_plan(owners)
    context.ownership.is_deallocated = True
    for op in temporary_uses:
        op.erase()
    if has_tables:
        untrack_tables(module)
    unowned = [value for plan in plans.plans.values() for value in plan.unowned_allocations]
    if unowned:
        retained = set(classification.retained.unbounded)
        check_frees(module, calls, unowned, plans.owners, flags, retained)
    for op in selects:
        _restore_select(op, context)


def _classify_allocations(
    context: PassContext, calls: CallGraph, consumed: list[Value]
) -> _Classification:
    """Decide which allocations are managed manually, and erase the frees of the others."""
    module = context.program.module
    flow, allocations = trace_module(module, calls), HeapAllocations(module)
    if copy_escaping_tensors(context, calls, flow, allocations):
        flow = trace_module(module, calls)
    unowned = consumed + allocations.unplanned + allocations.manually_deallocated
    retained = RetainedBuffers(context, calls, allocations.planned)
    unowned += flow.resolve_reverse([*retained.unbounded, *[u.value for u in flow.unknown_frees]])
    manual: set[Value] = set()
    guarded: set[Operation] = set()
    if flow.frees:
        manual = find_manual_values(flow, unowned)
        guarded = find_guarded_frees(flow, manual, allocations.planned)
    check_leaks(module, calls, flow, allocations, manual, retained.unbounded)
    freed = flow.resolve_reverse([use.value for use in flow.frees if use.value in manual])
    freed.intersection_update(allocations.manually_deallocated)
    escaping = flow.resolve_reverse([use.value for use in flow.escaping_uses])
    escaping_aliases: set[Value] = set()
    if escaping:
        extend_closure(escaping_aliases, list(escaping), flow.invert_sources())
    adopted = adopt_frees(flow, manual) | guarded
    return _Classification(adopted, freed, manual | escaping_aliases, retained)


@final
class _ModulePlanner:
    """Plans all functions to a fixpoint, assuming at first that no result aliases other memory."""

    def __init__(
        self,
        calls: CallGraph,
        functions_with_borrowed_results: set[Operation],
        alias_preserving: set[Operation],
        classification: _Classification,
    ) -> None:
        """The functions in `alias_preserving` never clone a borrowed result, on any path."""
        self._alias_preserving_functions = alias_preserving
        self._functions_with_borrowed_results = functions_with_borrowed_results
        self.plans: dict[Operation, DeallocationPlan] = {}
        self.owners: dict[Operation, list[ResultOwner | None]] = {}
        adopted, freed_manual_allocations, self._unowned_values, retained = classification
        escapes = EscapeAnalysis(
            calls, set(calls.functions) - functions_with_borrowed_results, adopted
        )
        self.flows = escapes.flows
        for value in retained.unbounded:  # The plan must not free it, even at a guarded free.
            function = get_enclosing_function(value.owner)
            if function is not None:
                self.flows[function].escaped.append(value)
        if freed_manual_allocations:
            # A caller frees such a result, so it must be transferred: a clone would leak it.
            for function, flow in self.flows.items():
                if not escapes.summaries[function].aliasing_result_pairs:
                    flow.consumed += flow.resolve_reverse(flow.returned) & freed_manual_allocations
        self._callees = calls.callees
        for function in calls.functions:
            start = ResultOwner(function not in functions_with_borrowed_results)
            results = get_function_type(function).results
            self.owners[function] = [start if is_memref(type) else None for type in results]
        for function in self.flows:
            _sink_allocations(function)
        calls.iterate_to_fixpoint(self._update_plan)

    def _update_plan(self, function: Operation) -> bool:
        flow, old = self.flows[function], self.owners[function]
        number_in_text_order(function, "deallocation")
        planner = DeallocationPlanner(
            function,
            flow,
            self._get_call_result_owners,
            function in self._functions_with_borrowed_results,
            self._unowned_values,
        )
        plan = self.plans[function] = planner.build_plan()
        self.owners[function] = [
            None if owner is None else _widen_result_owner(owner, function, plan.results, index)
            for index, owner in enumerate(old)
        ]
        if function not in self._alias_preserving_functions:
            self.owners[function] = [
                ResultOwner(True) if needs_ownership_flag(owner) else owner
                for owner in self.owners[function]
            ]
        return self.owners[function] != old

    def _get_call_result_owners(self, call: Operation) -> list[ResultOwner | None]:
        return self.owners[self._callees[call]]


def _widen_result_owner(
    owner: ResultOwner, function: Operation, results_point: MergePoint, index: int
) -> ResultOwner:
    """Return the join of `owner` with the possible owners of result `index` in `results_point`."""
    possible_owners = results_point.possible_owners[index] - {results_point.values[index]}
    arguments = {
        candidate.index for candidate in possible_owners if candidate.block is function.body
    }
    results = {
        candidate.index
        for candidate in possible_owners
        if candidate.index < len(results_point.values)
        and results_point.values[candidate.index] is candidate
    }
    return ResultOwner(
        owner.is_caller_owned or results_point.may_own(index),
        tuple(sorted(arguments.union(owner.arguments))),
        tuple(sorted(results.union(owner.results))),
        owner.may_be_unowned or len(arguments) + len(results) < len(possible_owners),
    )


def _add_flag_results(
    function: Operation,
    owners: list[ResultOwner | None],
    calls: CallGraph,
    flags: dict[Value, Value],
) -> None:
    """Add ownership flag results to `function` and its calls, and record the calls' in `flags`."""
    flagged = [index for index, owner in enumerate(owners) if needs_ownership_flag(owner)]
    add_results(function, [I1] * len(flagged), calls)
    for call in calls.get_calls_to(function):
        for offset, index in enumerate(flagged):
            flags[call.results[index]] = call.results[len(owners) + offset]


def _add_shift_results(
    function: Operation,
    owners: list[ResultOwner | None],
    calls: CallGraph,
    shifts: dict[Value, Value],
) -> bool:
    """Add a shift for each memref result of `function`, and record those of its calls in `shifts`.

    Return whether that was necessary, which it is only if a result may be borrowed.
    """
    if all(owner is None or owner == ResultOwner(True) for owner in owners):
        return False
    indices = [index for index, owner in enumerate(owners) if owner is not None]
    add_results(function, [INDEX] * len(indices), calls)
    for call in calls.get_calls_to(function):
        for offset, index in enumerate(indices):
            shifts[call.results[index]] = call.results[offset - len(indices)]
    return True


def _convert_select_to_if(select: Operation) -> Operation:
    """Convert `select` to an `scf.if`, whose regions can free the buffer that is not selected."""
    condition, *choices = select.operands
    select.definition = scf.IF
    select.set_operands([condition])
    for choice in choices:
        create_builder_at_end(add_body(select, [])).create_op(scf.YIELD, choice)
    return select


def _restore_select(op: Operation, context: PassContext) -> None:
    """Convert the `scf.if` `op` back to an `arith.select`, unless deallocation changed it."""
    yields = get_region_terminators(op)
    if len(op.results) > 1 or any(
        e.previous or e in context.ownership.released_owners for e in yields
    ):
        return
    op.definition = arith.SELECT
    op.set_operands(
        [op.op_operands[0].value, *[yield_op.op_operands[0].value for yield_op in yields]]
    )
    for yield_op in yields:
        yield_op.erase()
    op.regions = ()


def _sink_allocations(function: Operation) -> None:
    """Move each allocation in `function` to its first use, to shorten its live range."""
    number_in_text_order(function, "deallocation")
    for op in walk_pre_order(function):
        if op.definition is not memref.ALLOC or is_graph_region(op.parent_block.parent_region):
            continue
        block = op.parent_block
        users = [use.owner for use in op.result.uses if block_contains(block, use.owner)]
        if users:
            first = min(users, key=lambda user: user.start_index)
            anchor = block.find_ancestor_op(first)
            assert anchor is not None
            op.move_before(anchor)
