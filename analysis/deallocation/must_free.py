"""Proves that the program releases an allocation on every path, where the plan does not own it.

The analysis executes the deallocated IR abstractly, from the allocation on. Each path has its own
aliases, table elements and `i1` values, so an ownership flag is tracked with its buffer. A path
ends when it frees the allocation or hands it to another owner, and leaks if it loses it first.
"""

from typing import Final, final

from analysis.deallocation.liveness import Liveness
from analysis.deallocation.path_state import PathState
from analysis.deallocation.relevant_ops import RelevantOps
from analysis.deallocation.table_contents import (
    TableContents,
    forget_stale_indices,
    list_exit_states,
    list_iteration_states,
)
from analysis.deallocation.tables import get_accessed_table, is_table
from analysis.interface.ownership import ResultOwner
from ir.analysis.buffer_view_flow import refers_to_memory
from ir.analysis.call_graph import CallGraph
from ir.analysis.region_branch import executes_at_most_once, get_after_block, is_counted_loop
from ir.analysis.side_effects import get_freed_uses, is_allocation, is_asynchronous
from ir.analysis.trip_count import has_positive_trip_count, has_trip_count_at_most
from ir.core import traits
from ir.core.dominance import DominanceInfo, find_ancestor_in_region, is_proper_ancestor
from ir.core.interfaces import ViewKind
from ir.core.operation import Block, Operation, Value
from ir.core.symbols import is_public
from ir.core.types import I1
from ir.dialects import arith, bufferization, cf, memref, scf
from ir.dialects.common.functions import is_external
from ir.dialects.common.loops import get_region_iter_args

# That a recursive function releases these arguments, with the `is_exact` of the state at the call.
type _Hypothesis = tuple[tuple[Value, ...], bool]

# Further states with the same references at one op are joined, by keeping their common conditions.
_MAX_STATES_PER_POINT: Final = 16
# The searches of one module execute at most this many ops, and so many more for each of its ops.
_BASE_STEP_BUDGET: Final = 50_000
_STEPS_PER_OP: Final = 20


@final
class MustFreeAnalysis:
    """Holds what the searches of one module share. Its ops must be numbered in text order."""

    def __init__(
        self,
        module: Operation,
        calls: CallGraph,
        dominance: DominanceInfo,
        tables: TableContents,
        result_owners: dict[Operation, list[ResultOwner | None]],
    ) -> None:
        self.calls = calls
        self.dominance = dominance
        self.tables = tables
        self.result_owners = result_owners
        self.liveness = Liveness()
        self.relevant_ops = RelevantOps()
        op_count = (module.end_index - module.start_index) // 2
        self.remaining_steps: int = _BASE_STEP_BUDGET + _STEPS_PER_OP * op_count

    def is_always_released(self, allocation: Value, flag: Value | None) -> bool:
        """Return whether no path leaks `allocation`, a new buffer whenever `flag` is true."""
        if any(
            use.owner.definition is memref.DEALLOC and use.owner.block is allocation.owner.block
            for use in allocation.uses
        ):
            return True
        return self._search_paths(allocation, flag, set())

    def is_released_by_callers(self, allocation: Value, call_results: set[Value]) -> bool:
        """Return whether no path leaks `allocation`, also after it becomes one of `call_results`.

        This relates the buffer to the other results of the call, such as the program's own flags.
        """
        return self._search_paths(allocation, None, call_results)

    def _search_paths(self, allocation: Value, flag: Value | None, followed: set[Value]) -> bool:
        op, state = allocation.owner, PathState()
        state.add_alias(allocation)
        if flag is not None:
            state.assume_condition(flag, True)
        block = op.parent_block
        while block.owner.definition.function is None and block.owner.block is not None:
            if block.owner.definition is scf.IF:
                state.assume_condition(block.owner.operands[0], block is block.owner.body)
            block = block.owner.parent_block
        search = _PathSearch(self, frozenset(), followed)
        search.continue_after_call(op, [], [allocation.index], state)
        return search.run_search()


@final
class _PathSearch:
    """A search for a path that leaks one allocation."""

    def __init__(
        self, analysis: MustFreeAnalysis, assumed: frozenset[_Hypothesis], followed: set[Value]
    ) -> None:
        """With `assumed` hypotheses, the search is in a function that must not return first.

        A path ends where a caller becomes the owner, unless the call result is in `followed`.
        """
        self._followed = followed
        self._analysis = analysis
        self._tables = analysis.tables
        self._assumed = assumed
        self._pending: list[tuple[Operation, PathState]] = []
        self._visited: dict[object, list[dict[Value, bool]]] = {}
        self._may_leak = False

    def run_search(self) -> bool:
        """Return whether every path from the queued states releases the allocation."""
        analysis = self._analysis
        while self._pending and not self._may_leak:
            op, state = self._pending.pop()
            while True:
                analysis.remaining_steps -= 1
                if analysis.remaining_steps < 0:
                    return False
                op = analysis.relevant_ops.find_next_op(op, state)
                if not self._execute_op(op, state):
                    break
                if op.next is None:
                    self._exit_block(op, state)
                    break
                op = op.next
        return not self._may_leak

    # States.

    def _continue_at(self, op: Operation | None, state: PathState) -> None:
        """Queue `state` before `op`, unless a state that knows no more has been queued there."""
        if op is None:
            self._may_leak = True
            return
        if not self._remove_dead_values(op, state):
            return
        point = (op, state.calls, frozenset(state.references), state.is_exact)
        earlier = self._visited.setdefault(point, [])
        if any(each.items() <= state.conditions.items() for each in earlier):
            return
        if len(earlier) >= _MAX_STATES_PER_POINT:
            for each in earlier:
                state.conditions = dict(state.conditions.items() & each.items())
        earlier.append(state.conditions.copy())
        self._pending.append((op, state))

    def _remove_dead_values(self, op: Operation, state: PathState) -> bool:
        """Forget the values that are dead before `op`. Return whether the path continues."""
        points = [op, *state.calls]
        for value in list(state.conditions):
            if not self._is_live(value, points):
                del state.conditions[value]
        for reference in list(state.references):
            value = reference.value
            if self._is_defined(value, points) if reference.path else self._is_live(value, points):
                continue
            if reference.path and value not in self._tables.local_tables:
                return False  # The owner of that table owns the allocation.
            del state.references[reference]
        forget_stale_indices(state, lambda each: not self._is_defined(each, points))
        self._may_leak = self._may_leak or not state.references
        return bool(state.references)

    def _is_defined(self, value: Value, points: list[Operation]) -> bool:
        return any(self._analysis.dominance.value_dominates(value, op) for op in points)

    def _is_live(self, value: Value, points: list[Operation]) -> bool:
        for op in points:
            ancestor = find_ancestor_in_region(value.parent_block.parent_region, op)
            if ancestor is not None and self._analysis.dominance.value_dominates(value, op):
                last_use = self._analysis.liveness.find_last_use(value, ancestor.parent_block)
                return last_use >= ancestor.start_index
        return False

    def _fork_on(self, condition: Value, op: Operation, state: PathState) -> None:
        """Execute `op` again for each outcome of the unknown `condition`."""
        is_implied = self._tables.is_implied_by_range(condition, state)
        for outcome in [True] if is_implied else [False, True]:
            forked = state.copy()
            forked.assume_condition(condition, outcome)
            self._pending.append((op, forked))

    def _forward_values(self, sources: list[Value], targets: list[Value], state: PathState) -> None:
        """Assign `sources` to `targets` in parallel."""
        paths = [self._tables.get_paths(value, state) for value in sources]
        conditions = [state.get_condition(value) if value.type is I1 else None for value in sources]
        redefined = set(targets)
        for reference in list(state.references):
            if reference.value in redefined:
                del state.references[reference]
        for index, target in enumerate(targets[: len(sources)]):
            self._tables.add_paths(target, paths[index], state)
            _set_condition(state, target, conditions[index])
        forget_stale_indices(state, lambda value: value in redefined)

    # Ops.

    def _execute_op(self, op: Operation, state: PathState) -> bool:
        """Apply `op` to `state`. Return whether the path continues after `op` in that state."""
        definition = op.definition
        if definition is cf.COND_BR or definition is scf.IF or definition is scf.CONDITION:
            if definition is scf.IF and self._is_irrelevant(op, state):
                return True
            if state.get_condition(op.operands[0]) is None:
                self._fork_on(op.operands[0], op, state)
                return False
        if definition.has_any_trait(traits.TERMINATOR) or definition.function is not None:
            return True
        if op.regions:
            if self._is_irrelevant(op, state):
                return True
            self._enter_regions(op, state)
            return False
        callee = self._analysis.calls.callees.get(op)
        if callee is not None and not is_external(callee):
            return self._enter_call(op, callee, state)
        if definition is bufferization.DEALLOC:
            return self._execute_conditional_free(op, state)
        if definition is arith.SELECT and any(
            self._tables.get_paths(v, state) for v in op.operands
        ):
            self._execute_select(op, state)
            return False
        table = get_accessed_table(op) if op.results else None
        if table is not None and (cases := self._tables.split_on_load(op, table, state)):
            self._pending += [(op, each) for each in cases]
            return False
        if cases := state.split_on_comparison(op):
            for each in cases:
                self._continue_at(op.next, each)
            return False
        freed = [use.value for use in get_freed_uses(op)]
        if any(state.is_alias(value) for value in freed):
            return False
        self._define_results(op, state)
        for table in [value for value in freed if is_table(value)]:
            moved = self._tables.get_paths(op.result, state) if op.results else []
            self._tables.overwrite_elements(table, None, state)
            if moved:
                self._tables.add_paths(op.result, moved, state)
        return True

    def _is_irrelevant(self, op: Operation, state: PathState) -> bool:
        """Return whether the regions of `op` cannot change `state`."""
        if state.is_stored() or any(result.type is I1 for result in op.results):
            return False
        users = [use.owner for value, _ in state.references for use in value.uses]
        return not any(user is op or is_proper_ancestor(op, user) for user in users)

    def _define_results(self, op: Operation, state: PathState) -> None:
        definition, tables = op.definition, self._tables
        if (table := get_accessed_table(op)) is not None:
            if op.results:
                tables.apply_load(op, table, state)
            else:
                tables.apply_store(op, table, state)
        elif definition.copy is not None or is_allocation(op):
            self._copy_elements(op, state)
        elif definition is memref.DISTINCT_OBJECTS:
            self._forward_values(op.operands, op.results, state)
        elif (view := definition.view) is not None:
            if state.is_alias(view.get_source(op).value):
                state.add_alias(op.results[0])
                state.is_exact = state.is_exact and view.kind is not ViewKind.BYTE_OFFSET
        elif definition is memref.EXTRACT_ALIGNED_POINTER_AS_INDEX:
            self._forward_values(
                op.operands if state.is_alias(op.operands[0]) else [], op.results, state
            )
        elif len(op.results) == 1 and op.result.type is I1:
            _set_condition(state, op.result, state.evaluate_condition(op))
        else:
            _forget_results(op, state)

    def _copy_elements(self, op: Operation, state: PathState) -> None:
        """Apply `op`, which is a copy or an allocation, and may copy the elements of a table."""
        copy = op.definition.copy
        if not op.op_operands or not is_table(op.operands[0]):
            return
        source = op.operands[0] if copy is None else copy.get_source(op).value
        target = op.result if copy is None else copy.get_target(op).value
        paths = [path for path in self._tables.get_paths(source, state) if path]
        self._tables.overwrite_elements(target, None, state)
        self._tables.add_paths(target, paths, state)

    def _execute_select(self, op: Operation, state: PathState) -> None:
        outcome = state.get_condition(op.operands[0])
        if outcome is None:
            self._fork_on(op.operands[0], op, state)
        else:
            self._forward_values([op.operands[1 if outcome else 2]], op.results, state)
            self._continue_at(op.next, state)

    def _execute_conditional_free(self, op: Operation, state: PathState) -> bool:
        buffers, retained = op.get_operands("memrefs"), op.get_operands("retained")
        flags = [
            f for n, f in enumerate(op.get_operands("conditions")) if state.is_alias(buffers[n])
        ]
        is_owned = any(state.get_condition(flag) for flag in flags)
        unknown = [flag for flag in flags if state.get_condition(flag) is None]
        if unknown and not is_owned:
            self._fork_on(unknown[0], op, state)
            return False
        results = [op.results[n] for n, buffer in enumerate(retained) if state.is_alias(buffer)]
        if is_owned and not results:
            # Unless the state is exact, a retained buffer may be an unknown alias.
            self._may_leak = self._may_leak or (bool(retained) and not state.is_exact)
            return False
        for result in results if state.is_exact or is_owned else []:
            state.conditions[result] = is_owned
        return True

    # Control flow.

    def _enter_block(self, block: Block, state: PathState) -> None:
        self._continue_at(block.first, state)

    def _enter_regions(self, op: Operation, state: PathState) -> None:
        if op.definition is scf.WHILE:
            self._tables.enter_loop(op, state)
            self._forward_values(op.operands, op.body.arguments, state)
            self._enter_block(op.body, state)
        elif executes_at_most_once(op):
            regions = list(op.regions)
            if op.definition is scf.IF:
                regions = [regions[0 if state.get_condition(op.operands[0]) else 1]]
            for region in regions:
                self._continue_at(
                    region.blocks[0].first if region.blocks else op.next, state.copy()
                )
        else:
            if op.definition.loop is not None:
                self._tables.enter_loop(op, state)
            inits = [use.value for use in op.inits] if is_counted_loop(op) else []
            self._repeat_regions(op, inits, state, is_first=True)

    def _repeat_regions(
        self, op: Operation, carried: list[Value], state: PathState, is_first: bool
    ) -> None:
        """Continue in another iteration of `op` with the values `carried`, and after `op`."""
        is_async = is_asynchronous(op)  # Its region runs exactly once.
        if not (has_trip_count_at_most(op, 0 if is_first else 1) or (is_async and not is_first)):
            for block in [region.blocks[0] for region in op.regions if region.blocks]:
                for each in list_iteration_states(op, state):
                    if is_counted_loop(op):
                        self._forward_values(carried, get_region_iter_args(op), each)
                    forget_stale_indices(each, block.arguments.__contains__)
                    self._enter_block(block, each)
        if not (is_first and (has_positive_trip_count(op) or is_async)):
            for each in list_exit_states(op, state):
                if is_counted_loop(op):
                    self._forward_values(carried, op.results, each)
                else:
                    _forget_results(op, each)
                self._continue_at(op.next, each)

    def _exit_block(self, last: Operation, state: PathState) -> None:
        parent, operands = last.parent_block.owner, last.operands
        if last.successors:
            is_conditional = last.definition is cf.COND_BR
            for index, block in enumerate(last.successors):
                if not is_conditional or state.get_condition(operands[0]) == (index == 0):
                    each = state.copy()
                    sources = [use.value for use in cf.get_successor_operands(last, index)]
                    self._forward_values(sources, block.arguments, each)
                    self._enter_block(block, each)
        elif parent.definition.function is not None:
            if last.definition.has_any_trait(traits.FUNCTION_RETURN):
                self._return_from(parent, operands, state)
        elif last.definition is scf.CONDITION and state.get_condition(operands[0]):
            for each in list_iteration_states(parent, state):
                self._forward_values(operands[1:], get_after_block(parent).arguments, each)
                self._enter_block(get_after_block(parent), each)
        elif last.definition is scf.CONDITION:
            for each in list_exit_states(parent, state):
                self._forward_values(operands[1:], parent.results, each)
                self._continue_at(parent.next, each)
        elif parent.definition is scf.WHILE:
            self._tables.finish_iteration(parent, state)
            self._forward_values(operands, parent.body.arguments, state)
            self._enter_block(parent.body, state)
        elif executes_at_most_once(parent):
            self._forward_values(operands, parent.results, state)
            self._continue_at(parent.next, state)
        else:
            if parent.definition.loop is not None:
                self._tables.finish_iteration(parent, state)
            self._repeat_regions(parent, operands, state, is_first=False)

    def _enter_call(self, call: Operation, callee: Operation, state: PathState) -> bool:
        """Return whether the path continues after `call`, without a visit of `callee`."""
        arguments = callee.body.arguments
        aliases = [arguments[n] for n, value in enumerate(call.operands) if state.is_alias(value)]
        if not aliases and not (state.is_stored() and any(map(is_table, call.operands))):
            return True
        calls = self._analysis.calls
        is_recursive = any(calls.get_caller(each) is callee for each in [call, *state.calls])
        if not is_recursive and (tuple(aliases), state.is_exact) not in self._assumed:
            state.calls += (call,)
            self._forward_values(call.operands, arguments, state)
            self._enter_block(callee.body, state)
            return False
        if aliases and self._is_released_by_recursion(callee, aliases, state.is_exact):
            return False
        for table in [value for value in call.operands if is_table(value)]:
            self._tables.overwrite_elements(table, None, state)
        self.continue_after_call(call, [argument.index for argument in aliases], [], state)
        return False

    def continue_after_call(
        self, op: Operation, arguments: list[int], results: list[int], state: PathState
    ) -> None:
        """Continue after `op`, whose operands `arguments` and results `results` are aliases.

        If `op` is a call, each result that may be borrowed from one of them is an alias or is not.
        """
        states, callee = [state], self._analysis.calls.callees.get(op, op)
        for index, owner in enumerate(self._analysis.result_owners.get(callee, [])):
            if owner is None or index in results:
                continue
            sources = [n in arguments for n in owner.arguments] + [
                n in results for n in owner.results
            ]
            if not any(sources):
                continue
            if len(states) > _MAX_STATES_PER_POINT:
                for each in states:
                    each.is_exact = False
                break
            aliasing = [each.copy() for each in states]
            for each in aliasing:
                each.add_alias(op.results[index])
            is_definite = all(sources) and not (owner.is_caller_owned or owner.may_be_unowned)
            states = aliasing if is_definite else states + aliasing
        for each in states:
            self._continue_at(op.next, each)

    def _is_released_by_recursion(
        self, function: Operation, aliases: list[Value], is_exact: bool
    ) -> bool:
        """Prove by induction on the call depth that `function` releases its arguments `aliases`."""
        hypothesis = (tuple(aliases), is_exact)
        if hypothesis in self._assumed:
            return True
        entry = PathState()
        entry.is_exact = is_exact
        for argument in aliases:
            entry.add_alias(argument)
        search = _PathSearch(self._analysis, self._assumed | {hypothesis}, set())
        search._enter_block(function.body, entry)
        return search.run_search()

    def _return_from(self, function: Operation, returned: list[Value], state: PathState) -> None:
        owners, tables = self._analysis.result_owners.get(function, []), self._tables
        # Such a result is an allocation of the caller, which the plan frees or which is checked.
        owned = [n for n, owner in enumerate(owners) if owner == ResultOwner(True)]
        owned = [index for index in owned if state.is_alias(returned[index])]
        if state.calls:
            self._return_to_call(returned, owned, state)
            return
        if self._assumed:
            self._may_leak = self._may_leak or not owned
            return
        if any(path and value not in tables.local_tables for value, path in state.references):
            return
        call_sites = self._analysis.calls.get_calls_to(function)
        if is_public(function) or not call_sites:
            visible = returned + function.body.arguments
            self._may_leak = self._may_leak or not any(tables.get_paths(v, state) for v in visible)
        for call in call_sites:
            each = state.copy()
            each.calls = (call,)
            self._return_to_call(returned, owned, each)

    def _return_to_call(self, returned: list[Value], owned: list[int], state: PathState) -> None:
        call = state.calls[-1]
        if any(call.results[index] not in self._followed for index in owned):
            return
        self._tables.rename_arguments(state)
        self._forward_values(returned, call.results, state)
        state.calls = state.calls[:-1]
        self._continue_at(call.next, state)


def _set_condition(state: PathState, value: Value, outcome: bool | None) -> None:
    if outcome is None:
        state.conditions.pop(value, None)
    else:
        state.conditions[value] = outcome


def _forget_results(op: Operation, state: PathState) -> None:
    """Record that the results of `op` may alias its operands in an unknown way."""
    if any(refers_to_memory(result.type) for result in op.results):
        if op.regions or any(state.is_alias(value) for value in op.operands):
            state.is_exact = False
