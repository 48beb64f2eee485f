"""Computes the lifetime of each buffer and the peak heap usage.

The peak is exact for straight-line code. Otherwise it is the peak of the costliest path, with all
iterations of a parallel loop at their own peaks at once.
"""

# Only a program with an arena imports `arena_usage`, to keep start-up fast.
# ruff: noqa: PLC0415

from typing import TYPE_CHECKING, final

from analysis.interface.ownership import ResultOwner
from analysis.report.costs.call_counts import is_indirect_call
from analysis.report.costs.cost_model import saturate
from analysis.report.costs.execution_counts import may_run_concurrently
from analysis.report.costs.heap_trace import MAX_LIVE_BUFFERS, HeapTrace, LiveBuffers
from analysis.report.costs.memory_ops import (
    get_allocated_size,
    get_allocated_values,
    get_freed_buffer,
    may_allocate_unknown_size,
)
from analysis.report.costs.statistics import BufferStatistics
from analysis.report.default_entries import create_default_buffer
from analysis.report.origins import OriginResolver
from ir.analysis.call_graph import CallGraph
from ir.analysis.value_numbering import get_view_root
from ir.core import interfaces, traits
from ir.core.dominance import compute_reverse_post_order
from ir.core.operation import Block, Operation, Region, Value
from ir.core.types import MemRefType
from ir.dialects import linalg
from ir.dialects.common.functions import get_enclosing_function, is_external

if TYPE_CHECKING:
    from analysis.report import schema


@final
class _HeapUsage:
    """The usage of one call. `peak` is None if a size, trip count or recursion depth is dynamic."""

    def __init__(
        self,
        peak: int | None,
        retained_bytes: int,
        results: list[int],
        peak_buffers: LiveBuffers,
        retained_buffers: LiveBuffers,
    ) -> None:
        self.peak = peak
        # Allocated after the call, excluding results that the caller frees.
        self.retained_bytes = retained_bytes
        self.results = results  # The bytes whose ownership each result transfers to the caller.
        self.peak_buffers = peak_buffers
        self.retained_buffers = retained_buffers
        self.buffers: list[schema.Buffer] = []  # The function's own allocations.


def _find_reaching_seeds(seeds: list[Value], edges: dict[Value, list[Value]]) -> dict[Value, int]:
    """Map each value to the index of the first of `seeds` that reaches it along `edges`."""
    indices: dict[Value, int] = {}
    pending: list[Value] = []
    for index, seed in enumerate(seeds):
        pending.append(seed)
        while pending:
            value = pending.pop()
            if value not in indices:
                indices[value] = index
                if edges and value in edges:
                    pending += edges[value]
    return indices


def _has_unknown_usage(op: Operation) -> bool:
    return is_indirect_call(op) or may_allocate_unknown_size(op)


def _may_allocate(op: Operation) -> bool:
    return op.definition.counted_effects & interfaces.ALLOCATE_HEAP != 0 or _has_unknown_usage(op)


def _may_use_heap(statistics: BufferStatistics) -> bool:
    """Return whether the program may allocate heap memory, or receive it from an unknown callee."""
    for op in statistics.memory_ops:
        if _may_allocate(op):
            return True
    return any(call.results for call in statistics.call_counts.external_calls)


def _group_memory_ops(statistics: BufferStatistics) -> dict[Operation, list[Operation]]:
    """Return the `memory_ops` of `statistics` by function. The module has the top-level ones."""
    groups: dict[Operation, list[Operation]] = {}
    block: Block | None = None
    group: list[Operation] = []
    for op in statistics.memory_ops:
        if op.block is not block:
            function = get_enclosing_function(op) or statistics.context.program.module
            block, group = op.block, groups.setdefault(function, [])
        group.append(op)
    return groups


@final
class PeakMemoryAnalysis:
    """The heap usage of each function of the final buffer IR, computed callees first."""

    def __init__(self, statistics: BufferStatistics, origins: OriginResolver | None = None) -> None:
        self._origins = origins or OriginResolver(())
        self._statistics = statistics
        self.context = statistics.context
        self.executions = statistics.call_counts.executions
        self.sizes = statistics.call_counts.sizes
        self.assumed = statistics.assumed
        self.usage: dict[Operation, _HeapUsage] = {}  # Empty if the program does not use the heap.
        self.has_cycles = False
        self.allocating_launches: set[Operation] = set()  # Their thread counts are unknown.
        if statistics.call_counts.has_concurrent_calls:
            self.allocating_launches = statistics.call_counts.find_concurrent_calls(
                [op for op in statistics.memory_ops if _may_allocate(op)]
            )
        self.buffer_sizes: dict[Value, int] = {}  # Of allocations, and of the results of calls.
        self.default_buffer = create_default_buffer()
        self._live_entries: dict[tuple[Value, int], schema.LiveBuffer] = {}
        if self.context.arena_plan is not None or _may_use_heap(statistics):
            self._measure_functions(statistics)

    def _measure_functions(self, statistics: BufferStatistics) -> None:
        module, ops = self.context.program.module, _group_memory_ops(statistics)
        call_graph = CallGraph(module, statistics.call_counts.symbols)
        for function in call_graph.compute_post_order():
            if not is_external(function):
                estimator = FunctionMemoryEstimator(self, call_graph, function)
                usage = self.usage[function] = estimator.measure_usage(ops.get(function, []))
                usage.buffers = estimator.describe_buffers()
        if self.has_cycles:
            self._mark_recursion_dynamic(call_graph)
        estimator = FunctionMemoryEstimator(self, call_graph, module)
        self.usage[module] = estimator.measure_usage(ops.get(module, []))

    def _mark_recursion_dynamic(self, call_graph: CallGraph) -> None:
        """Mark the peak of each recursive function that allocates, and of its callers, dynamic."""
        pending = [
            recursive_function
            for recursive_function in call_graph.find_recursive_functions()
            if self.usage[recursive_function].peak != 0
        ]
        seen = set(pending)
        for function in pending:
            buffers = self.usage[function].buffers
            usage = self.usage[function] = _HeapUsage(None, 0, [], [], [])
            usage.buffers = buffers
            for call in call_graph.get_calls_to(function):
                caller = call_graph.get_caller(call)
                if caller in self.usage and caller not in seen:
                    seen.add(caller)
                    pending.append(caller)

    def get_peak_bytes(self) -> int | None:
        """Return the largest peak of any function or of top-level code, or None if dynamic."""
        function = self._find_costliest_function()
        return 0 if function is None else self._get_function_peak(function, self.usage[function])

    def describe_peak_buffers(self) -> list[schema.LiveBuffer]:
        """Return the largest buffers that are live at the peak of `get_peak_bytes`."""
        function = self._find_costliest_function()
        return (
            [] if function is None else self._describe_peak_buffers(function, self.usage[function])
        )

    def _find_costliest_function(self) -> Operation | None:
        """Return the first function with a dynamic peak, or else the first with the largest."""
        costliest: Operation | None = None
        largest_peak = -1
        for function, usage in self.usage.items():
            peak = self._get_function_peak(function, usage)
            if peak is None:
                return function
            if peak > largest_peak:
                costliest, largest_peak = function, peak
        return costliest

    def _describe_peak_buffers(
        self, function: Operation, usage: _HeapUsage
    ) -> list[schema.LiveBuffer]:
        """Return the buffers at the peak of `function`, with an arena's contents in its stead."""
        plan = self.context.arena_plan
        if usage.peak is None:
            return []
        if plan is None:
            return self._describe_live_buffers(usage.peak_buffers)
        from analysis.report.costs.arena_usage import describe_fullest_step

        arenas = plan.arenas.get(function, [])
        heap = [
            item for item in usage.peak_buffers if plan.allocations.get(item[0]) is not function
        ]
        entries = self._describe_live_buffers(heap)
        entries += describe_fullest_step(arenas, self.context.program.source, self._origins)
        return sorted(entries, key=lambda entry: -entry["bytes"])[:MAX_LIVE_BUFFERS]

    def _describe_live_buffers(self, buffers: LiveBuffers) -> list[schema.LiveBuffer]:
        return [self._describe_live_buffer(buffer, size) for buffer, size in buffers]

    def _describe_live_buffer(self, buffer: Value, size: int) -> schema.LiveBuffer:
        """Return the entry for `size` live bytes of `buffer`, shared among all callers."""
        entry = self._live_entries.get((buffer, size))
        if entry is None:
            op = buffer.owner
            line, column = self.context.program.source.get_line_and_column(op.source_offset)
            location = self._origins.resolve_location(op.location)
            entry = self._live_entries[buffer, size] = {
                "line": line,
                "column": column,
                "bytes": size,
                "count": max(size // self.buffer_sizes[buffer], 1),
                "shape": self._statistics.format_shape(buffer.type),
                "origin": location.origin,
                "origin_stack": location.frames,
                "origin_scope": location.scope,
            }
        return entry

    def _get_function_peak(self, function: Operation, usage: _HeapUsage) -> int | None:
        """Return the peak of `usage`, plus the arenas that the callers of `function` pass in."""
        peak, plan = usage.peak, self.context.arena_plan
        return peak if peak is None or plan is None else peak + plan.get_argument_bytes(function)

    def add_usage(self, entry: schema.FunctionMemory, function: Operation) -> None:
        """Set the heap usage of `function` in `entry`, where it is initially zero."""
        usage = self.usage.get(function)
        if usage is not None:
            entry["peak_bytes"] = self._get_function_peak(function, usage)
            entry["peak_buffers"] = self._describe_peak_buffers(function, usage)
            entry["buffers"] = usage.buffers
        elif function.block is None or is_external(function):  # A pass may have erased it.
            entry["peak_bytes"] = None
        if owners := self.context.ownership.result_owners.get(function):
            entry["result_owners"] = [
                _describe_result_owner(n, owner) for n, owner in enumerate(owners) if owner
            ]
        if self.context.arena_plan is not None:
            from analysis.report.costs.arena_usage import add_arena_fields

            add_arena_fields(entry, self.context.arena_plan, function)


def _describe_result_owner(index: int, owner: ResultOwner) -> schema.ResultOwner:
    return {
        "result": index,
        "caller_frees": owner.is_caller_owned,
        "arguments": list(owner.arguments),
        "results": list(owner.results),
        "elsewhere": owner.may_be_unowned,
    }


@final
class FunctionMemoryEstimator:
    """Walks one function, charging each owning value for the largest buffer that it may hold."""

    def __init__(
        self, memory: PeakMemoryAnalysis, call_graph: CallGraph, function: Operation
    ) -> None:
        self._memory = memory
        self._call_graph = call_graph
        self._function = function
        self._ownership = memory.context.ownership
        self._peak = 0
        self._is_dynamic = False
        self._steps: list[Operation] = []  # Allocations and frees, in order.
        self._allocations: list[tuple[int, Value, int | None]] = []  # With their steps and sizes.
        self._free_steps: list[int] = []
        self._freed_roots: dict[Operation, Value] = {}
        self._buffers: list[Value] = []  # The results of allocations and calls.
        # By owning value: the index in `_buffers` of the largest buffer that it may hold.
        self._buffer_indices: dict[Value, int] = {}
        # The paths to the op that is being measured, and to `_peak`.
        self._trace = self._peak_trace = HeapTrace(None, None, 0)
        self._ancestors: set[Operation] = set()  # Of the ops that may allocate, free or call.

    def measure_usage(self, ops: list[Operation]) -> _HeapUsage:
        """Return the function's usage. `ops` are its ops that may allocate, free or call."""
        sizes, has_calls = self._memory.buffer_sizes, False
        for op in ops:
            parent = op.parent
            while parent is not None and parent is not self._function:
                if parent in self._ancestors:
                    break
                self._ancestors.add(parent)
                parent = parent.parent
            if allocated := get_allocated_values(op, interfaces.ALLOCATE_HEAP):
                for buffer in allocated:
                    size = self._get_byte_size(buffer)
                    self._allocations.append((len(self._steps), buffer, size))
                    self._steps.append(op)
                    self._add_buffer(buffer, size or 0)
            elif _has_unknown_usage(op) or op in self._memory.allocating_launches:
                self._is_dynamic = True
            elif op.definition.call is not None:
                self._add_call_results(op)
                has_calls = True
            elif (freed := get_freed_buffer(op)) is not None:
                self._freed_roots[op] = get_view_root(freed)
                self._free_steps.append(len(self._steps))
                self._steps.append(op)
        successors = self._ownership.ownership_successors
        if successors and len(self._buffers) > 1:
            self._buffers.sort(key=sizes.__getitem__, reverse=True)
        self._buffer_indices = _find_reaching_seeds(self._buffers, successors)
        retained_bytes = 0
        if self._buffers or has_calls:
            retained_bytes = saturate(max(self._measure_region(self._function.regions[0], 0), 0))
        results: list[int] = []
        for placeholder in self._ownership.result_placeholders.get(self._function, []):
            index = self._buffer_indices.get(placeholder)
            results.append(0 if index is None else sizes[self._buffers[index]])
        if self._is_dynamic:
            return _HeapUsage(None, retained_bytes, results, [], [])
        peak_buffers = self._peak_trace.find_largest_buffers()
        retained_buffers = peak_buffers
        if self._trace is not self._peak_trace:
            is_called = len(self._call_graph.get_calls_to(self._function)) > 0
            retained_buffers = self._trace.find_largest_buffers() if is_called else []
        return _HeapUsage(self._peak, retained_bytes, results, peak_buffers, retained_buffers)

    def _add_buffer(self, buffer: Value, size: int) -> None:
        self._buffers.append(buffer)
        self._memory.buffer_sizes[buffer] = size

    def _get_byte_size(self, buffer: Value) -> int | None:
        size = get_allocated_size(buffer, self._memory.sizes).evaluate(self._memory.assumed)
        self._is_dynamic = self._is_dynamic or size is None
        return size

    def _add_call_results(self, call: Operation) -> None:
        callee = self._call_graph.callees[call]
        usage = self._memory.usage.get(callee)
        if usage is not None:
            for index, size in enumerate(usage.results):
                if size:
                    self._add_buffer(call.results[index], size)
        elif is_external(callee):
            for result in call.results:
                if isinstance(result.type, MemRefType):
                    self._add_buffer(result, self._get_byte_size(result) or 0)
        else:
            self._memory.has_cycles = True

    def describe_buffers(self) -> list[schema.Buffer]:
        """Return an entry for each allocation, on the heap or in an arena."""
        entries, context = self._describe_lifetimes(), self._memory.context
        if context.arena_plan is None:
            return entries
        from analysis.report.costs.arena_usage import merge_placed_buffers

        return merge_placed_buffers(
            context.arena_plan, self._function, context.program.source, entries, self._steps
        )

    def _describe_lifetimes(self) -> list[schema.Buffer]:
        """Return an entry for each allocation, with the last deallocation that may free it."""
        if not self._allocations:
            return []
        source, free_steps = self._memory.context.program.source, self._find_last_frees()
        entries: list[schema.Buffer] = []
        for step, buffer, size in self._allocations:
            op, entry = self._steps[step], self._memory.default_buffer.copy()
            entry["line"], entry["column"] = source.get_line_and_column(op.source_offset)
            entry["bytes"], entry["allocated_at_step"] = size, step
            if (free_step := free_steps.get(buffer)) is not None:
                offset = self._steps[free_step].source_offset
                entry["freed_after_line"] = source.get_line_and_column(offset)[0]
                entry["freed_at_step"] = free_step
            entries.append(entry)
        return entries

    def _find_last_frees(self) -> dict[Value, int]:
        """Return the step of the last deallocation that may free each buffer."""
        if not self._free_steps:
            return {}
        sources: dict[Value, list[Value]] = {}
        for owner in self._buffer_indices:
            for successor in self._ownership.ownership_successors.get(owner, []):
                sources.setdefault(successor, []).append(owner)
        steps = self._free_steps[::-1]
        roots = [self._freed_roots[self._steps[step]] for step in steps]
        return {value: steps[n] for value, n in _find_reaching_seeds(roots, sources).items()}

    # These methods take the live bytes before the code, and return the live bytes after it.

    def _measure_region(self, region: Region, live_bytes: int) -> int:
        if len(region.blocks) < 2:
            return (
                self._measure_block(region.blocks[0], live_bytes) if region.blocks else live_bytes
            )
        entry_bytes = {region.blocks[0]: live_bytes}
        entry_traces = {region.blocks[0]: self._trace}
        visited: set[Block] = set()
        exits: list[tuple[int, HeapTrace]] = []
        leaked_bytes = 0  # Leaked by all but the first iteration of each CFG cycle.
        for block in compute_reverse_post_order(region):
            self._trace = entry_traces[block]
            live_bytes = self._measure_block(block, entry_bytes[block])
            visited.add(block)
            for successor in block.successors:
                if successor in visited and live_bytes > entry_bytes[successor]:
                    count = self._memory.executions.get_cycle_count(block)
                    trip_count = count.evaluate(self._memory.assumed)
                    self._is_dynamic = self._is_dynamic or trip_count is None
                    leaked_bytes += saturate(
                        (live_bytes - entry_bytes[successor]) * max((trip_count or 0) - 1, 0)
                    )
                if live_bytes >= entry_bytes.get(successor, live_bytes):
                    entry_bytes[successor], entry_traces[successor] = live_bytes, self._trace
            if not block.successors:
                exits.append((live_bytes, self._trace))
        self._peak += leaked_bytes
        return (self._select_costliest_path(exits) if exits else live_bytes) + leaked_bytes

    def _select_costliest_path(self, paths: list[tuple[int, HeapTrace]]) -> int:
        live_bytes, self._trace = max(paths, key=lambda path: path[0])
        return live_bytes

    def _measure_block(self, block: Block, live_bytes: int) -> int:
        live_bytes = self._add_live_values(block.arguments, live_bytes)
        released = self._ownership.released_owners
        op = block.first
        while op is not None:
            definition = op.definition
            if released and op in released:
                for owner in released[op]:
                    live_bytes += self._record_event(owner, -1)
            if (
                op.regions
                and definition.function is None
                and (op in self._ancestors or not linalg.is_structured(op))
            ):
                live_bytes = self._measure_region_op(op, live_bytes)
            elif definition.call is not None and not definition.call.is_indirect:
                live_bytes = self._measure_call(op, live_bytes)
            if op.results:
                live_bytes = self._add_live_values(op.results, live_bytes)
            if definition.counted_effects & interfaces.FREE and op in self._freed_roots:
                live_bytes += self._record_event(self._freed_roots[op], -1)
            op = op.next
        return live_bytes

    def _add_live_values(self, values: list[Value], live_bytes: int) -> int:
        for value in values:
            if value.type.is_buffer:
                live_bytes += self._record_event(value, 1)
                if live_bytes > self._peak:
                    self._peak, self._peak_trace = live_bytes, self._trace
        return live_bytes

    def _record_event(self, owner: Value, sign: int) -> int:
        """Trace that `owner` acquires (`sign` 1) or releases (-1) its buffer. Return the change."""
        index = self._buffer_indices.get(owner)
        if index is None:
            return 0
        buffer = self._buffers[index]
        byte_delta = sign * self._memory.buffer_sizes[buffer]
        if byte_delta:
            self._trace = HeapTrace(self._trace, buffer, byte_delta)
        return byte_delta

    def _measure_call(self, op: Operation, live_bytes: int) -> int:
        usage = self._memory.usage.get(self._call_graph.callees[op])
        if usage is None:
            return live_bytes
        self._is_dynamic = self._is_dynamic or usage.peak is None
        if live_bytes + (usage.peak or 0) > self._peak:
            self._peak = live_bytes + (usage.peak or 0)
            self._peak_trace = self._trace.add_buffers(usage.peak_buffers)
        self._trace = self._trace.add_buffers(usage.retained_buffers)
        return live_bytes + usage.retained_bytes

    def _measure_region_op(self, op: Operation, live_bytes: int) -> int:
        start_trace = self._trace
        if op.definition.has_any_trait(traits.EXCLUSIVE_REGIONS):
            paths: list[tuple[int, HeapTrace]] = []
            for region in op.regions:
                self._trace = start_trace
                region_bytes = self._measure_region(region, live_bytes)
                paths.append((region_bytes, self._trace))
            return self._select_costliest_path(paths)
        outer_peak_trace, self._peak_trace = self._peak_trace, start_trace
        outer_peak, self._peak, end = self._peak, live_bytes, live_bytes
        # The first region that retains memory. No later region executes more often.
        leaking_region: Region | None = None
        for region in op.regions:
            end = self._measure_region(region, end)
            leaking_region = (
                region if leaking_region is None and end > live_bytes else leaking_region
            )
        growth, is_concurrent = end - live_bytes, may_run_concurrently(op)
        if is_concurrent and self._peak > live_bytes:
            threads = self._memory.executions.get_concurrent_count(op, is_retained=growth > 0)
            thread_count = threads.evaluate(self._memory.assumed)
            self._is_dynamic = self._is_dynamic or thread_count is None
            self._peak = live_bytes + saturate((self._peak - live_bytes) * (thread_count or 0))
            self._peak_trace = start_trace.add_iterations(
                start_trace, self._peak_trace, thread_count or 0
            )
        if growth > 0 and leaking_region is not None:
            trip_count = self._memory.executions.get_region_count(leaking_region).evaluate(
                self._memory.assumed
            )
            self._is_dynamic = self._is_dynamic or trip_count is None
            end = live_bytes + saturate(growth * (trip_count or 0))
            end_trace, count = self._trace, trip_count or 0
            if count > 1 and not is_concurrent:
                self._peak += saturate(growth * (count - 1))
                self._peak_trace = self._peak_trace.add_iterations(
                    start_trace, end_trace, count - 1
                )
            self._trace = start_trace.add_iterations(start_trace, end_trace, count)
        elif op.definition.loop is not None:
            end, self._trace = live_bytes, start_trace
        if outer_peak >= self._peak:
            self._peak, self._peak_trace = outer_peak, outer_peak_trace
        return end
