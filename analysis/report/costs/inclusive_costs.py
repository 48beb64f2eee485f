"""Computes the copies and stack usage of one call of each function, including its callees."""

from typing import TYPE_CHECKING, final

from analysis.report.costs.call_counts import CallNode
from analysis.report.costs.cost_model import MAX_COUNT, ONCE
from analysis.report.costs.execution_counts import is_callable
from analysis.report.costs.memory_ops import get_allocated_size
from analysis.report.costs.stack_usage import StackFrame, add_sizes, get_largest_size, multiply_size
from analysis.report.costs.statistics import BufferStatistics
from ir.core.operation import Operation

if TYPE_CHECKING:
    from analysis.report.schema import Function


@final
class _Totals:
    """The costs of one call into a component of the call graph.

    A copy that callers reach along several paths must count once, so it has a bit in the masks.
    The others are only counted, since a bit for every copy would take quadratic space.
    """

    def __init__(self) -> None:
        self.copy_count = 0
        self.dynamic_count = 0
        self.copy_mask = 0
        self.dynamic_mask = 0
        self.bytes_copied = 0  # A lower bound, if a copy is dynamic.
        self.bytes_rearranged = 0
        self.has_dynamic_rearrangements = False
        self.stack_bytes: int | None = 0

    def add_copies(self, other: _Totals, count: int | None) -> None:
        """Add `count` calls of `other`. None is a count that is known only at run time."""
        self.copy_count += other.copy_count
        self.copy_mask |= other.copy_mask
        if count is None:
            self.has_dynamic_rearrangements |= (
                other.has_dynamic_rearrangements or other.bytes_rearranged > 0
            )
            self.dynamic_count += other.copy_count if other.bytes_copied else other.dynamic_count
            self.dynamic_mask |= other.copy_mask if other.bytes_copied else other.dynamic_mask
        elif count:
            self.dynamic_count += other.dynamic_count
            self.dynamic_mask |= other.dynamic_mask
            self.bytes_copied += min(other.bytes_copied, MAX_COUNT) * count
            self.has_dynamic_rearrangements |= other.has_dynamic_rearrangements
            self.bytes_rearranged += min(other.bytes_rearranged, MAX_COUNT) * count

    def assign_bits(self, first_bit: int) -> int:
        """Move the counted copies to the masks, from `first_bit`. Return the next unused bit."""
        next_bit = first_bit + self.copy_count
        self.copy_mask |= ((1 << self.copy_count) - 1) << first_bit
        self.dynamic_mask |= ((1 << self.dynamic_count) - 1) << first_bit
        self.copy_count = self.dynamic_count = 0
        return next_bit


@final
class InclusiveCosts:
    def __init__(self, statistics: BufferStatistics) -> None:
        self._statistics = statistics
        counts = self._counts = statistics.call_counts
        self._totals: list[_Totals] = [_Totals() for _ in counts.components]
        # By node: the last function whose search for callees has visited it.
        self._last_visitors: list[CallNode | None] = [None] * len(counts.nodes)
        self._allocas: dict[CallNode, list[Operation]] = {}
        for op in statistics.stack_allocations:
            self._allocas.setdefault(counts.get_caller(op), []).append(op)
        self._add_own_costs()
        is_join, next_bit = _find_joins(counts.components), 0
        for index in range(len(counts.components) - 1, -1, -1):
            self._add_callees(index)
            if is_join[index]:
                next_bit = self._totals[index].assign_bits(next_bit)

    def get_stack_bytes(self) -> int | None:
        """Return the largest stack usage of any function, or None if it is dynamic."""
        if not self._allocas:
            return 0
        return get_largest_size([totals.stack_bytes for totals in self._totals])

    def add_costs(self, entry: Function, function: Operation) -> None:
        """Set the costs of `function` in `entry`, where they are initially zero."""
        node = self._counts.nodes_by_op.get(function)
        if node is None:
            return
        totals = self._get_totals(node)
        if node.edges:
            entry["callees"] = self._get_callee_names(node)
        if copy_count := totals.copy_count + _count_bits(totals.copy_mask):
            entry["copies"] = copy_count
            entry["bytes_copied"] = totals.bytes_copied
        if bytes_moved := totals.bytes_copied + totals.bytes_rearranged:
            entry["bytes_moved"] = bytes_moved
        dynamic_count = totals.dynamic_count + _count_bits(totals.dynamic_mask)
        if dynamic_count or totals.has_dynamic_rearrangements:
            entry["dynamic_copies"] = dynamic_count
            entry["has_dynamic_moves"] = True
        if self._allocas:
            entry["stack_bytes"] = totals.stack_bytes

    def _get_callee_names(self, function: CallNode) -> list[str]:
        """Return the names of the callees of `function`, through nodes other than `func.func`."""
        callee_names: list[str] = []
        callers = [function]
        for caller in callers:
            for edge in caller.edges:
                callee = edge.callee
                if self._last_visitors[callee.index] is function:
                    continue
                self._last_visitors[callee.index] = function
                if callee.op.definition is function.op.definition:
                    callee_names.append(self._statistics.names.get_name(callee.op))
                else:
                    callers.append(callee)
        return callee_names

    def _get_totals(self, node: CallNode) -> _Totals:
        return self._totals[node.component_index]

    def _add_own_costs(self) -> None:
        assumed = self._statistics.assumed
        for cost_entry in self._statistics.copies:
            totals = self._get_totals(cost_entry.site.caller)
            size = cost_entry.evaluate_per_call(assumed)
            totals.copy_count += 1
            if size is None:
                totals.dynamic_count += 1
            else:
                totals.bytes_copied += size
        for entry in self._statistics.rearrangements:
            totals = self._get_totals(entry.site.caller)
            cost = entry.rearrangement.size.multiply(entry.site.executions_per_call)
            size = cost.evaluate(assumed)
            totals.bytes_rearranged += size or 0
            totals.has_dynamic_rearrangements |= size is None

    def _add_callees(self, index: int) -> None:
        """Add the costs of the callees of the component at `index`, after their own callees."""
        component, totals = self._counts.components[index], self._totals[index]
        assumed = self._statistics.assumed
        for node in component:
            for edge in node.edges:
                if edge.leaves_component():
                    totals.add_copies(self._get_totals(edge.callee), edge.count.evaluate(assumed))
        if self._allocas:
            for size in [self._measure_stack(node) for node in component]:
                totals.stack_bytes = add_sizes(totals.stack_bytes, size)
        depth = self._counts.get_recursion_count(component)
        if depth is not ONCE:
            repeated = self._totals[index] = _Totals()
            repeated.add_copies(totals, depth.evaluate(assumed))
            repeated.stack_bytes = multiply_size(totals.stack_bytes, depth.evaluate(assumed))

    def _measure_stack(self, node: CallNode) -> int | None:
        function, edges = node.op, node.edges
        is_dispatcher = function.block is not None and not is_callable(function)
        if is_dispatcher:
            return get_largest_size([self._get_totals(edge.callee).stack_bytes for edge in edges])
        frame = StackFrame(function, self._counts.executions, self._statistics.assumed)
        for op in self._allocas.get(node, []):
            size = get_allocated_size(op.result, self._counts.sizes).evaluate(
                self._statistics.assumed
            )
            frame.add_usage(op, size, size)
        for edge in edges:
            size = self._get_totals(edge.callee).stack_bytes
            if edge.may_run_concurrently():
                size = multiply_size(size, self._statistics.assumed or None)
            if size != 0:
                frame.add_usage(edge.op, size, 0)
        return frame.measure_peak()


def _count_bits(mask: int) -> int:
    return mask.bit_count() if mask else 0


def _find_joins(components: list[list[CallNode]]) -> list[bool]:
    """Return, for each of `components`, whether two paths from one function may meet there.

    Paths diverge at a component with several outgoing edges. They can meet only where two edges
    arrive from such components or from their descendants.
    """
    divergent_edge_counts = [0] * len(components)
    for index, component in enumerate(components):
        edge_count = 0
        for node in component:
            edge_count += len(node.edges)
        if edge_count > 1 or divergent_edge_counts[index]:
            for node in component:
                for edge in node.edges:
                    if edge.leaves_component():
                        divergent_edge_counts[edge.callee.component_index] += 1
    return [count > 1 for count in divergent_edge_counts]
