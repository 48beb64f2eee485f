"""The base pointers that identify allocations at run time, also through `memref.view`.

That op adds a *shift* in bytes to the base pointer of its source. The shift of a compared value is
carried beside it, also out of a private function, and subtracted again. Carrying the pointer itself
would make the buffer escape.
"""

from typing import final

from analysis.deallocation.plan import DeallocationPlan, MergePoint
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis, is_memref
from ir.analysis.call_graph import CallGraph
from ir.core.builder import Builder, create_builder_after
from ir.core.graphs import extend_closure
from ir.core.interfaces import ViewKind
from ir.core.operation import Block, Operation, Value
from ir.core.slices import OpFoldResult
from ir.core.types import INDEX
from ir.dialects import arith, memref
from ir.transforms.size_arithmetic import create_add, create_index_op


def find_view_returning_functions(ops: list[Operation], calls: CallGraph) -> set[Operation]:
    """Return the functions that may return a `memref.view` of their own or of a callee."""
    functions: set[Operation] = set()
    has_results = any(is_memref(value.type) for call in calls.callees for value in call.results)
    if not has_results or not any(_is_byte_view(op) for op in ops):
        return functions
    flows = EscapeAnalysis(calls, set()).flows

    def update_function(function: Operation) -> bool:
        returned = flows[function].resolve_reverse(flows[function].returned)
        producers = [value.defining_op for value in returned]
        if function in functions or not any(
            op is not None and (_is_byte_view(op) or calls.callees.get(op) in functions)
            for op in producers
        ):
            return False
        functions.add(function)
        return True

    calls.iterate_to_fixpoint(update_function)
    return functions


@final
class BasePointers:
    """Creates the base pointers that the plan of one function compares."""

    def __init__(
        self,
        plan: DeallocationPlan,
        flow: BufferViewFlow,
        call_shifts: dict[Value, Value],
        returns_shifts: bool,
    ) -> None:
        """`call_shifts` maps call results to their shifts within the callee.

        With `returns_shifts`, this function also returns the shift of each of its memref results.
        """
        self.returns_shifts = returns_shifts
        self._plan = plan
        self._flow = flow
        self._call_shifts = call_shifts
        self._shifts: dict[Value, OpFoldResult] = {}
        self._shifted: set[Value] = set()  # The values whose shift may not be 0.
        self._required: set[Value] = set()  # Those of them that a comparison depends on.
        if flow.byte_view_sources or call_shifts:
            roots = [
                result
                for op in plan.defining_ops
                for result in op.results
                if _is_byte_view(op) or result in call_shifts
            ]
            extend_closure(self._shifted, roots, flow.invert_sources())
            returned = flow.returned if returns_shifts else []
            self._collect_required_values(_list_compared_values(plan) + returned)

    def _collect_required_values(self, pending: list[Value]) -> None:
        sources = {
            result: self._find_sources(result)
            for op in self._plan.defining_ops
            for result in op.results
            if result in self._shifted
        }
        for merge_point in self._plan.merge_points:
            for index, value in enumerate(merge_point.values):
                sources[value] = [edge.forwarded_values[index] for edge in merge_point.edges]
                if merge_point.loop_op is not None:
                    sources[merge_point.loop_op.results[index]] = [value]
        while pending:
            value = pending.pop()
            if value in self._shifted and value not in self._required:
                self._required.add(value)
                pending += sources.get(value, [])

    def _find_sources(self, result: Value) -> list[Value]:
        """Return the memrefs that the op of `result` may derive it from."""
        op, owner = result.owner, self._plan.call_result_owners.get(result)
        if owner is not None:
            return [op.op_operands[index].value for index in owner.arguments]
        sources = self._flow.sources.get(result, [])[:]
        visited = set(sources)
        for value in sources:
            if not _is_defined_memref(value):
                sources += [v for v in self._flow.sources.get(value, []) if v not in visited]
                visited.update(self._flow.sources.get(value, []))
        return [value for value in sources if _is_defined_memref(value)]

    def add_carried_shifts(self, merge_point: MergePoint) -> list[int]:
        """Add an `index` beside each value of `merge_point` that needs one. Return the indices."""
        if not self._required:
            return []
        definer, loop_op = merge_point.definer, merge_point.loop_op
        indices = [n for n, value in enumerate(merge_point.values) if value in self._required]
        for index in indices:
            assert definer is not None
            self._shifts[merge_point.values[index]] = (
                definer.add_argument(INDEX)
                if isinstance(definer, Block)
                else definer.add_result(INDEX)
            )
            if loop_op is not None:
                self._shifts[loop_op.results[index]] = loop_op.add_result(INDEX)
        return indices

    def compute_result_shifts(self) -> None:
        """Compute the other shifts, once `add_carried_shifts` has run for every merge point."""
        for op in self._plan.defining_ops if self._required else []:
            builder = create_builder_after(op)
            for result in op.results:
                if result in self._required and is_memref(result.type):
                    self._shifts[result] = self._compute_shift(builder, result)

    def _compute_shift(self, builder: Builder, result: Value) -> OpFoldResult:
        op, sources = result.owner, self._find_sources(result)
        if op.definition.view is not None:
            source = op.definition.view.get_source(op).value
            source_shift = self._shifts.get(source, 0)
            if not _is_byte_view(op):
                return source_shift
            if op.definition is memref.VIEW:
                return _add_shifts(builder, source_shift, op.op_operands[1].value)
            pointers = [_extract_pointer(builder, value) for value in (result, source)]
            distance = builder.create_value(arith.SUBI, pointers, INDEX)
            return _add_shifts(builder, source_shift, distance)
        inner: OpFoldResult = self._call_shifts.get(result, 0)
        outer: OpFoldResult = 0
        for source in [value for value in sources if value in self._shifts]:
            pointer = _subtract_shift(builder, result, inner)
            is_source = arith.create_cmpi(builder, "eq", pointer, _extract_pointer(builder, source))
            choices = [self.get_shift(builder, source), arith.create_index_constant(builder, outer)]
            outer = builder.create_value(arith.SELECT, [is_source, *choices], INDEX)
        return _add_shifts(builder, outer, inner)

    def get_shift(self, builder: Builder, buffer: Value) -> Value:
        return arith.create_index_constant(builder, self._shifts.get(buffer, 0))

    def create_base_pointer(self, builder: Builder, buffer: Value) -> Value:
        """Return an `index` that is equal for all values that alias the allocation of `buffer`."""
        return _subtract_shift(builder, buffer, self._shifts.get(buffer, 0))


def _list_compared_values(plan: DeallocationPlan) -> list[Value]:
    values: list[Value] = []
    for merge_point in [*plan.merge_points, plan.results]:
        for edge in merge_point.edges:
            for owner, indices in edge.may_transfers.items():
                values += [owner] + [edge.forwarded_values[index] for index in indices]
    for free, owners in plan.guarded_frees.items():
        values += free.operands + owners
    return values


def _is_byte_view(op: Operation) -> bool:
    view = op.definition.view
    return view is not None and view.kind is ViewKind.BYTE_OFFSET


def _is_defined_memref(value: Value) -> bool:
    """Return whether `value` is a memref of the IR, and not a placeholder of a flow graph."""
    return is_memref(value.type) and (value.defining_op is not None or value.block is not None)


def _extract_pointer(builder: Builder, buffer: Value) -> Value:
    return builder.create_value(memref.EXTRACT_ALIGNED_POINTER_AS_INDEX, [buffer], INDEX)


def _add_shifts(builder: Builder, first: OpFoldResult, second: OpFoldResult) -> OpFoldResult:
    if first == 0:
        return second
    return first if second == 0 else create_add(builder, first, second)


def _subtract_shift(builder: Builder, buffer: Value, shift: OpFoldResult) -> Value:
    pointer = _extract_pointer(builder, buffer)
    return pointer if shift == 0 else create_index_op(builder, arith.SUBI, pointer, shift)
