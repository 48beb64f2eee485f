"""Computes the owner of each buffer of a function and where it is freed, without changing the IR.

A traversal in program order propagates the possible owners. It first assumes that back edges add
none, and repeats until a fixpoint.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import Final, final

from analysis.deallocation.liveness import Liveness, OwnedBuffer, OwnershipScope
from analysis.deallocation.plan import (
    ONLY_UNOWNED,
    UNOWNED_MEMORY,
    DeallocationPlan,
    MergePoint,
    OwnershipEdge,
    PossibleOwners,
)
from analysis.interface.ownership import ResultOwner
from ir.analysis.buffer_view_flow import TRACKED_ACCESS, BufferViewFlow, is_memref
from ir.analysis.call_graph import is_direct_call
from ir.analysis.loop_carried_values import LoopCarriedValues, has_loop_carried_values
from ir.analysis.region_branch import is_region_branch
from ir.analysis.side_effects import is_allocation
from ir.analysis.trip_count import has_positive_trip_count
from ir.analysis.value_numbering import BufferOriginAnalysis
from ir.core import interfaces, traits
from ir.core.dominance import compute_reverse_post_order, is_proper_ancestor
from ir.core.graphs import extend_closure
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.operation import Block, Operation, OpOperand, Region, Value, walk_pre_order
from ir.dialects import cf, func, memref, scf
from ir.dialects.common.functions import get_function_type

# Returns the ownership of each result of a direct call.
type CallResultOwners = Callable[[Operation], list[ResultOwner | None]]

_MAX_BORROWED_OWNERS: Final = 2


def allocates_owned_buffers(op: Operation) -> bool:
    """Return whether, by MLIR's convention, the memref results of `op` are new heap buffers."""
    definition = op.definition
    if definition.call is not None:
        return True
    return (
        definition.effects & interfaces.ALLOCATE_HEAP != 0
        and is_memref(op.result.type)
        and MANUAL_DEALLOCATION not in op.attrs
    )


def is_planned(op: Operation) -> bool:
    """Return whether the regions of `op` are planned with the enclosing function."""
    if op.definition.has_any_trait(traits.UNREGISTERED):
        return all(_is_in_dependency_order(region) for region in op.regions)
    return op.definition.function is None and not op.definition.has_any_trait(traits.NO_TERMINATOR)


def _is_in_dependency_order(region: Region) -> bool:
    """Return whether no block of `region` is empty or has a use before its definition."""
    for block in region.blocks:
        pending = set(block.ops)
        if not pending:
            return False
        for op in block.ops:
            if any(
                use.value.defining_op in pending
                for item in walk_pre_order(op)
                for use in item.op_operands
            ):
                return False
            pending.remove(op)
    return True


def _find_transfers(
    function: Operation, flow: BufferViewFlow, unowned_values: set[Value]
) -> set[OpOperand]:
    """Return the manually managed return operands. A clone of one would leak the original."""
    freed = flow.resolve_reverse(flow.consumed + [use.value for use in flow.frees])
    freed &= unowned_values
    if not freed:
        return set()
    targets = flow.invert_sources()
    managed: set[Value] = set()
    extend_closure(managed, list(freed), targets)
    roots = [value for value in flow.resolve_reverse(flow.returned) if value not in flow.sources]
    borrowed: set[Value] = set()
    unowned = [
        v
        for v in roots
        if v not in freed and (v.defining_op is None or not allocates_owned_buffers(v.defining_op))
    ]
    extend_closure(borrowed, unowned, targets)
    uses = [
        use
        for terminator in func.get_return_ops(function)
        for use in terminator.op_operands
        if use.value in managed
    ]
    for use in uses:
        if use.value in borrowed:
            raise use.owner.create_error(
                f"cannot determine whether the caller owns result {use.index}: it may be either "
                "a borrowed buffer or a manually deallocated one"
            )
    return set(uses)


@final
class DeallocationPlanner:
    """Plans one function, which must be numbered and have no unreachable blocks."""

    def __init__(
        self,
        function: Operation,
        flow: BufferViewFlow,
        get_call_result_owners: CallResultOwners,
        allow_borrowed_results: bool,
        unowned_values: set[Value],
    ) -> None:
        """With `allow_borrowed_results`, the caller need not own a buffer that is returned.

        The module leaves only `unowned_values` to the program. `flow` alone may suggest more, since
        its summary of a call does not say which result aliases which operand.
        """
        self._function = function
        self._flow = flow
        self._kept_frees = {use.owner for use in flow.frees}
        self._transfers = (
            set[OpOperand]()
            if allow_borrowed_results
            else _find_transfers(function, flow, unowned_values)
        )
        self._escaping = flow.resolve_reverse(flow.escaped) & unowned_values
        # The sources of `memref.view`, which stay in their block to avoid carrying shifts.
        self._pinned = flow.resolve_reverse(flow.byte_view_sources)
        self._get_call_result_owners = get_call_result_owners
        self._liveness = Liveness()
        self._origins = BufferOriginAnalysis(function)
        # A region with a guarded free must be visited, like a region with an allocation.
        self._allocation_positions = [
            op.start_index
            for op in walk_pre_order(function)
            if (allocates_owned_buffers(op) if op.results else self._is_guarded_free(op))
        ]
        self._results = [
            Value(type, None, n) for n, type in enumerate(get_function_type(function).results)
        ]
        # State that persists across traversals.
        self._from_back_edges: dict[Value, set[Value]] = {}
        self._borrowing_ops: set[Operation] = set()
        self._iteration_count = 0
        self._has_converged = False
        # State of the current traversal.
        self._plan = DeallocationPlan(MergePoint(self._results, None))
        self._possible_owners: dict[Value, PossibleOwners] = {}
        # For each view, a value that must alias the same allocation.
        self._bases: dict[Value, Value] = {}

    def build_plan(self) -> DeallocationPlan:
        while not self._has_converged:
            self._has_converged = True
            self._plan = DeallocationPlan(MergePoint(self._results, None))
            self._possible_owners = {
                item: frozenset([item]) for item in self._function.body.arguments
            }
            self._bases = {}
            self._visit_region(self._function.regions[0], [], self._plan.results)
            self._iteration_count += 1
        return self._plan

    # Values.

    def _get_possible_owners(self, value: Value) -> PossibleOwners:
        return self._possible_owners.get(value, ONLY_UNOWNED)

    def _union_owners(self, values: list[Value], extra: PossibleOwners) -> PossibleOwners:
        return extra.union(
            *[self._get_possible_owners(v) for v in values if self._flow.is_reference(v)]
        )

    def _define_values(
        self, scope: OwnershipScope, values: list[Value], possible_owners: list[PossibleOwners]
    ) -> None:
        for index, value in enumerate(values):
            if value in possible_owners[index]:
                scope.add_buffer(OwnedBuffer(value, []))
        for index, value in enumerate(values):
            if possible_owners[index] or is_memref(value.type):
                self._define_alias(
                    scope, value, possible_owners[index], self._origins.get_origin(value)
                )

    def _define_alias(
        self, scope: OwnershipScope, value: Value, possible_owners: PossibleOwners, source: Value
    ) -> None:
        self._possible_owners[value] = possible_owners
        if value not in possible_owners:
            self._bases[value] = self._bases.get(source, source)
        scope.add_alias(value, possible_owners)

    def _get_definite_owner(self, value: Value) -> Value:
        """Return the value whose allocation `value` must alias, which may be `value` itself."""
        possible_owners = self._get_possible_owners(value)
        return (
            next(iter(possible_owners))
            if len(possible_owners) == 1
            else self._bases.get(value, value)
        )

    # Merge points.

    def _create_merge_point(
        self, merged_values: list[Value], definer: Block | Operation
    ) -> MergePoint:
        merge_point = MergePoint(merged_values, definer)
        for index, value in enumerate(merged_values):
            merge_point.possible_owners[index].update(self._from_back_edges.get(value, ()))
        self._plan.merge_points.append(merge_point)
        return merge_point

    def _define_merged_values(self, scope: OwnershipScope, merge_point: MergePoint) -> None:
        merge_point.is_sealed = True
        self._define_values(
            scope, merge_point.values, [frozenset(item) for item in merge_point.possible_owners]
        )

    def _define_loop_results(
        self, scope: OwnershipScope, merge_point: MergePoint, loop: Operation
    ) -> None:
        """Define the results of `loop`, with the possible owners of the values of `merge_point`."""
        merge_point.loop_op, merge_point.may_have_zero_iterations = (
            loop,
            not has_positive_trip_count(loop),
        )
        result_by_argument = dict(zip(merge_point.values, loop.results, strict=True))
        possible_owners = [
            frozenset(
                [
                    result_by_argument.get(candidate, candidate)
                    for candidate in merge_point.get_loop_result_owners(index)
                ]
            )
            for index in range(len(loop.results))
        ]
        self._define_values(scope, loop.results, possible_owners)

    def _add_edge(
        self, merge_point: MergePoint, edge: OwnershipEdge, released: list[OwnedBuffer]
    ) -> None:
        """Add `edge` to `merge_point`, and decide which values acquire the `released` buffers."""
        edge.released = [buffer.owner for buffer in released]
        owners, merged_values = set(edge.released), merge_point.values
        for index, value in enumerate(edge.forwarded_values):
            if is_memref(value.type) and (owner := self._get_definite_owner(value)) in owners:
                # Prefer a value that is an owner on another edge, which may avoid a flag.
                first = edge.must_transfers.setdefault(owner, index)
                if merge_point.may_own(index) and not merge_point.may_own(first):
                    edge.must_transfers[owner] = index
        for index, value in enumerate(edge.forwarded_values):
            possible_owners: set[Value] = set()
            candidates = self._get_possible_owners(value) if is_memref(value.type) else frozenset()
            for candidate in candidates:
                if candidate not in owners:
                    possible_owners.add(candidate)
                elif candidate in edge.must_transfers:
                    possible_owners.add(merged_values[edge.must_transfers[candidate]])
                else:
                    edge.may_transfers.setdefault(candidate, []).append(index)
                    possible_owners.update(
                        [
                            merged_values[target_index]
                            for target_index in edge.may_transfers[candidate]
                        ]
                    )
            if merge_point.definer is None and edge.op.op_operands[index] in self._transfers:
                possible_owners = {merged_values[index]}
            edge.possible_owners.append(frozenset(possible_owners))
            if merge_point.is_sealed and not possible_owners <= merge_point.possible_owners[index]:
                self._from_back_edges.setdefault(merged_values[index], set()).update(
                    possible_owners
                )
                self._has_converged = False
            merge_point.possible_owners[index].update(possible_owners)
        merge_point.edges.append(edge)

    # Blocks.

    def _visit_region(
        self, region: Region, inherited: list[OwnedBuffer], exit_point: MergePoint | None
    ) -> None:
        if len(region.blocks) == 1:
            self._visit_block(
                OwnershipScope(region.blocks[0], self._liveness, inherited), exit_point
            )
            return
        order = compute_reverse_post_order(region)
        merge_points = {
            block: self._create_merge_point(block.arguments[:], block) for block in order[1:]
        }
        live_in = {order[0]: inherited}
        for block in order:
            scope = OwnershipScope(block, self._liveness, live_in[block])
            if block in merge_points:
                self._define_merged_values(scope, merge_points[block])
            self._visit_block(scope, exit_point)
            for index, successor in enumerate(block.successors):
                live_buffers = self._visit_branch(scope, index, merge_points[successor])
                live_in.setdefault(successor, live_buffers)

    def _visit_branch(
        self, scope: OwnershipScope, index: int, merge_point: MergePoint
    ) -> list[OwnedBuffer]:
        """Add the edge to successor `index`, and return the buffers that are live into it.

        That set is the same on every edge to the successor.
        """
        op = scope.block.terminator
        if not cf.is_branch(op):
            raise op.create_error(
                "is an unsupported branch: deallocation cannot follow its successor operands"
            )
        live_buffers: list[OwnedBuffer] = []
        released: list[OwnedBuffer] = []
        for buffer in scope.owned_buffers.values():
            live = any(self._liveness.is_live_in(v, op.successors[index]) for v in buffer.aliases)
            (live_buffers if live else released).append(buffer)
        forwarded = [use.value for use in cf.get_successor_operands(op, index)]
        self._add_edge(merge_point, OwnershipEdge(op, index, forwarded), released)
        return live_buffers

    def _visit_block(self, scope: OwnershipScope, exit_point: MergePoint | None) -> None:
        op, terminator = scope.block.first, scope.block.terminator
        while op is not None:
            if scope.owned_buffers:
                self._schedule_frees(scope.pop_expired(op.start_index - 1), op)
            if op is terminator:
                break
            if op.regions:
                self._visit_region_op(scope, op)
            elif op.results:
                self._visit_simple_op(scope, op)
            elif self._is_guarded_free(op):
                self._record_guarded_free(op)
            op = op.next
        if exit_point is not None and terminator.definition.has_any_trait(traits.RETURN_LIKE):
            forwarded = (
                terminator.operands[1:]
                if terminator.definition is scf.CONDITION
                else terminator.operands
            )
            self._add_edge(
                exit_point,
                OwnershipEdge(terminator, 0, forwarded),
                list(scope.owned_buffers.values()),
            )
        elif terminator.definition is scf.REDUCE and terminator.regions:
            # Each reduction runs once in an iteration, so the last one frees what is still live.
            for region in terminator.regions:
                is_last = region is terminator.regions[-1]
                self._visit_region(
                    region, list(scope.owned_buffers.values()) if is_last else [], None
                )
        elif scope.owned_buffers and not terminator.successors:
            raise terminator.create_error(
                "uses a heap buffer as the last op of a region, so no deallocation can follow it"
            )

    def _schedule_frees(self, buffers: list[OwnedBuffer], op: Operation) -> None:
        for buffer in buffers:
            self._plan.frees.append((buffer.owner, op))

    # Ops.

    def _visit_simple_op(self, scope: OwnershipScope, op: Operation) -> None:
        if len(op.results) == 1 and not self._flow.is_reference(op.results[0]):
            return
        self._plan.defining_ops.append(op)
        if op.definition is memref.REALLOC and op not in self._kept_frees:
            possible_owners = self._get_possible_owners(op.op_operands[0].value)
            self._plan.reallocations[op] = (
                next(iter(possible_owners)) if len(possible_owners) == 1 else None
            )
        if (view := op.definition.view) is not None:
            source = view.get_source(op).value
            self._define_alias(scope, op.result, self._get_possible_owners(source), source)
        else:
            self._define_values(
                scope, op.results, [self._compute_result_owners(op, r) for r in op.results]
            )

    def _is_guarded_free(self, op: Operation) -> bool:
        return op.definition is memref.DEALLOC and op not in self._kept_frees

    def _record_guarded_free(self, free: Operation) -> None:
        candidates = self._get_possible_owners(free.op_operands[0].value) - ONLY_UNOWNED
        self._plan.guarded_frees[free] = sorted(
            candidates,
            key=lambda owner: (
                owner.owner.start_index,
                owner.parent_block.start_index,
                owner.index,
            ),
        )

    def _compute_result_owners(self, op: Operation, result: Value) -> PossibleOwners:
        if not self._flow.is_reference(result):
            return frozenset()
        if is_memref(result.type) and allocates_owned_buffers(op):
            result_owner = (
                self._get_call_result_owners(op)[result.index] if is_direct_call(op) else None
            )
            if result in self._escaping and (result_owner is None or result_owner.is_caller_owned):
                self._plan.unowned_allocations.append(result)
            if result_owner is None:
                return self._get_allocation_owners(result)
            self._plan.call_result_owners[result] = result_owner
            owners = (
                (*result_owner.results, result.index)
                if result_owner.is_caller_owned
                else result_owner.results
            )
            possible_owners = ONLY_UNOWNED if result_owner.may_be_unowned else frozenset()
            possible_owners = possible_owners.union(
                *[self._get_allocation_owners(op.results[index]) for index in owners]
            )
            return self._union_owners(
                [op.op_operands[index].value for index in result_owner.arguments], possible_owners
            )
        if is_direct_call(op):  # A tensor or a handle. Its sources are behind one placeholder.
            sources = self._flow.sources
            operands = [value for each in sources.get(result, []) for value in sources[each]]
            return self._union_owners(operands, ONLY_UNOWNED)
        if TRACKED_ACCESS in op.attrs:
            return self._union_owners(op.operands[1:], frozenset()) or ONLY_UNOWNED
        if op.definition is memref.DISTINCT_OBJECTS:
            return self._get_possible_owners(op.op_operands[result.index].value)
        if is_allocation(op) or result in self._flow.loaded_from:
            return ONLY_UNOWNED
        return self._union_owners(op.operands, ONLY_UNOWNED)

    def _get_allocation_owners(self, result: Value) -> PossibleOwners:
        return frozenset([UNOWNED_MEMORY if result in self._escaping else result])

    def _contains_allocation(self, op: Operation) -> bool:
        index = bisect_left(self._allocation_positions, op.start_index)
        return (
            index < len(self._allocation_positions)
            and self._allocation_positions[index] < op.end_index
        )

    def _visit_region_op(self, scope: OwnershipScope, op: Operation) -> None:
        forwards_memrefs = any(is_memref(value.type) for value in op.results + op.operands)
        if forwards_memrefs and (
            is_region_branch(op) or op.definition.has_any_trait(traits.ALLOCATION_SCOPE)
        ):
            self._visit_region_branch(scope, op)
        elif forwards_memrefs and has_loop_carried_values(op):
            self._visit_loop(scope, LoopCarriedValues(op))
        else:
            if self._contains_allocation(op) and is_planned(op):
                for region in op.regions:
                    if region.blocks:
                        self._visit_region(region, [], None)
            if op.results:
                self._visit_simple_op(scope, op)

    def _pop_transferable_buffers(self, scope: OwnershipScope, op: Operation) -> list[OwnedBuffer]:
        """Remove from `scope` and return the buffers that are dead after `op` and not pinned."""
        expired = scope.pop_expired(op.end_index)
        for buffer in expired:
            if buffer.owner in self._pinned:
                scope.add_buffer(buffer)
        return [buffer for buffer in expired if buffer.owner not in self._pinned]

    def _visit_region_branch(self, scope: OwnershipScope, op: Operation) -> None:
        """Transfer the buffers that are dead after `op` into each of its regions."""
        moved = [] if op in self._borrowing_ops else self._pop_transferable_buffers(scope, op)
        merge_point = self._create_merge_point(op.results[:], op)
        for region in op.regions:
            self._visit_region(region, moved, merge_point)
        self._define_merged_values(scope, merge_point)
        # If transferring these buffers into the regions of `op` is the only reason for an `i1`
        # ownership result, keep their ownership in the enclosing block.
        owners = {buffer.owner for buffer in moved}
        if (
            self._iteration_count == 0
            and owners
            and all(len(self._possible_owners[item]) == 1 for item in owners)
        ):
            transferred = {
                item
                for edge in merge_point.edges
                for item in [*edge.must_transfers, *edge.may_transfers]
            }
            if transferred <= owners and any(map(merge_point.needs_flag, range(len(op.results)))):
                self._borrowing_ops.add(op)
                self._has_converged = False

    def _visit_loop(self, scope: OwnershipScope, carried: LoopCarriedValues) -> None:
        op = carried.loop
        header = exit_point = self._create_merge_point(carried.region_iter_args, op.body)
        inits = [init.value for init in carried.inits]
        self._add_edge(
            header, OwnershipEdge(op, 0, inits), self._select_loop_owned_buffers(scope, carried)
        )
        inner = OwnershipScope(op.body, self._liveness, [])
        self._define_merged_values(inner, header)
        if carried.is_while:
            exit_point = self._create_merge_point(
                carried.latch_block.arguments[:], carried.latch_block
            )
            self._visit_block(inner, exit_point)
            inner = OwnershipScope(carried.latch_block, self._liveness, [])
            self._define_merged_values(inner, exit_point)
        self._visit_block(inner, header)
        self._define_loop_results(scope, exit_point, op)

    def _select_loop_owned_buffers(
        self, scope: OwnershipScope, carried: LoopCarriedValues
    ) -> list[OwnedBuffer]:
        """Return the inits that the loop owns: those with no other use that it replaces or
        permutes.
        """
        op, source_indices = carried.loop, _find_iter_arg_sources(carried)
        inits = [init.value for init in carried.inits]
        if not source_indices and not self._contains_allocation(op):
            return []
        movable = self._pop_transferable_buffers(scope, op)
        dead_owners = {buffer.owner for buffer in movable if not _is_used_in(buffer, op)}
        if self._contains_allocation(op):
            selected = {self._get_definite_owner(init) for init in inits}
        else:
            permuted = _find_permutation_cycles(source_indices)
            selected = {self._get_definite_owner(inits[index]) for index in permuted}
            if len(selected & dead_owners) < len(permuted):
                selected = set()  # Permuting owned with borrowed buffers would need flags.
        if not has_positive_trip_count(op):
            # Otherwise the possible owners accumulate along a chain of loops, and all stay live.
            for index in source_indices:
                possible_owners = self._get_possible_owners(inits[index])
                if len(possible_owners) > _MAX_BORROWED_OWNERS:
                    selected |= possible_owners
        transferred: list[OwnedBuffer] = []
        for buffer in movable:
            if buffer.owner in selected and buffer.owner in dead_owners:
                transferred.append(buffer)
            else:
                scope.add_buffer(buffer)
        return transferred


def _is_used_in(buffer: OwnedBuffer, op: Operation) -> bool:
    return any(is_proper_ancestor(op, use.owner) for alias in buffer.aliases for use in alias.uses)


def _find_iter_arg_sources(carried: LoopCarriedValues) -> dict[int, int]:
    """Map each iter_arg index to that of the other iter_arg whose buffer is yielded to it."""
    indices: dict[int, int] = {}
    for index, yielded in enumerate(carried.yielded_operands):
        source_index = (
            carried.get_iter_arg_index(carried.resolve_source(yielded.value))
            if is_memref(yielded.value.type)
            else -1
        )
        if source_index not in (-1, index):
            indices[index] = source_index
    return indices


def _find_permutation_cycles(source_indices: dict[int, int]) -> list[int]:
    """Return the indices that lie on a cycle of the mapping `source_indices`."""
    indices: list[int] = []
    unvisited = dict(source_indices)
    for start in source_indices:
        path = [start]
        while path[-1] in unvisited:
            path.append(unvisited.pop(path[-1]))
        indices += path[path.index(path[-1]) : -1]
    return indices
