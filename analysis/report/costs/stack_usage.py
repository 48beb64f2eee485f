"""Computes the peak stack usage of one call of a function.

A `memref.alloca` is live until its function returns or its `memref.alloca_scope` ends. Loops are
lowered to branches that do not restore the stack pointer, so each iteration adds to the usage.
Each thread has its own stack, so the usage of a parallel loop is the sum over its iterations.

A size is a byte count, or None if it is dynamic.
"""

from typing import final

from analysis.report.costs.cost_model import saturate
from analysis.report.costs.execution_counts import ExecutionCounts, may_run_concurrently
from ir.core import traits
from ir.core.graphs import find_strongly_connected_components
from ir.core.operation import Block, Operation, Region


def add_sizes(left: int | None, right: int | None) -> int | None:
    return None if left is None or right is None else left + right


def multiply_size(size: int | None, count: int | None) -> int | None:
    if size == 0 or count == 0:
        return 0
    return None if size is None or count is None else saturate(size * count)


def get_largest_size(sizes: list[int | None]) -> int | None:
    return None if None in sizes else max([size or 0 for size in sizes], default=0)


@final
class _Usage:
    """The `peak` usage of a piece of code, and the bytes still `retained` at its end."""

    def __init__(self, peak: int | None = 0, retained: int | None = 0) -> None:
        self.peak = peak
        self.retained = retained

    def append(self, following: _Usage) -> _Usage:
        peak = get_largest_size([self.peak, add_sizes(self.retained, following.peak)])
        return _Usage(peak, add_sizes(self.retained, following.retained))

    def join(self, alternative: _Usage) -> _Usage:
        peak = get_largest_size([self.peak, alternative.peak])
        return _Usage(peak, get_largest_size([self.retained, alternative.retained]))

    def repeat(self, count: int | None) -> _Usage:
        if count == 0:
            return _Usage()
        earlier = multiply_size(self.retained, None if count is None else count - 1)
        return _Usage(earlier, earlier).append(self)

    def replicate(self, thread_count: int | None) -> _Usage:
        peak = multiply_size(self.peak, thread_count)
        return _Usage(peak, multiply_size(self.retained, thread_count))


@final
class StackFrame:
    def __init__(self, function: Operation, executions: ExecutionCounts, assumed: int) -> None:
        self._function = function
        self._executions = executions
        self._assumed = assumed
        self._usages: dict[Operation, _Usage] = {}
        self._ancestors: set[Operation] = set()

    def add_usage(self, op: Operation, peak: int | None, retained: int | None) -> None:
        """Record that `op` needs `peak` bytes, of which `retained` stay in use after it."""
        self._usages[op] = self._usages.get(op, _Usage()).join(_Usage(peak, retained))
        while op is not self._function and (parent := op.parent) is not None:
            self._ancestors.add(parent)
            op = parent

    def measure_peak(self) -> int | None:
        return self._measure_regions(self._function).peak if self._usages else 0

    def _measure_regions(self, op: Operation) -> _Usage:
        is_exclusive = op.definition.has_any_trait(traits.EXCLUSIVE_REGIONS)
        total = _Usage()
        for region in op.regions:
            usage = self._measure_region(region)
            total = total.join(usage) if is_exclusive else total.append(usage)
        return total

    def _measure_region(self, region: Region) -> _Usage:
        """Return the usage of the costliest path through the blocks of `region`."""
        successors = {block: list(block.successors) for block in region.blocks}
        at_entry: dict[Block, _Usage] = {}
        total = _Usage()
        for component in find_strongly_connected_components(successors):
            usage = _Usage()
            for block in component:
                usage = usage.join(at_entry.get(block, usage))
            for block in component:
                count = self._executions.get_cycle_count(block).evaluate(self._assumed)
                usage = usage.append(self._measure_block(block).repeat(count))
            for block in component:
                for successor in block.successors:
                    at_entry[successor] = usage.join(at_entry.get(successor, usage))
            total = total.join(usage)
        return total

    def _measure_block(self, block: Block) -> _Usage:
        total = _Usage()
        for op in block.ops:
            if op in self._usages:
                total = total.append(self._usages[op])
            if op in self._ancestors:
                usage = self._measure_regions(op)
                if op.definition.has_any_trait(traits.ALLOCATION_SCOPE):
                    usage = _Usage(usage.peak)
                if may_run_concurrently(op):
                    threads = self._executions.get_concurrent_count(op, usage.retained != 0)
                    usage = usage.replicate(threads.evaluate(self._assumed))
                else:
                    usage = usage.repeat(
                        self._executions.get_trip_count(op).evaluate(self._assumed)
                    )
                total = total.append(usage)
        return total
