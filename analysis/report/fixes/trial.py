"""The costs of one variant of a program, for comparison with another variant."""

from bisect import bisect_right
from typing import final

from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.costs.statistics import BufferStatistics, CostEntry
from analysis.report.functions import get_functions
from ir.core.operation import Operation

# The name of a function, the code of a cause, and whether the cost is a copy.
type CostKey = tuple[str | None, str, bool]


@final
class Costs:
    """The totals that a fix must reduce, for a program or for one function."""

    def __init__(self) -> None:
        self.copies = 0
        self.bytes_copied = 0
        self.allocations = 0
        self.bytes_allocated = 0
        # Byte counts with an estimate for each dynamic factor.
        self.copy_weight = 0
        self.allocation_weight = 0
        self.warnings = 0
        self.left_on_tensors = 0

    def serialize(self) -> list[int]:
        return [
            self.copies,
            self.bytes_copied,
            self.allocations,
            self.bytes_allocated,
            self.copy_weight,
            self.allocation_weight,
            self.warnings,
            self.left_on_tensors,
        ]

    @staticmethod
    def deserialize(values: list[int]) -> Costs:
        costs = Costs()
        costs.copies, costs.bytes_copied, costs.allocations, costs.bytes_allocated = values[:4]
        costs.copy_weight, costs.allocation_weight = values[4:6]
        costs.warnings, costs.left_on_tensors = values[6:]
        return costs

    def is_better_than(self, other: Costs) -> bool:
        """Return whether `self` copies less than `other`, or copies as much and allocates less.

        It must have no more warnings and no more ops left on tensors.
        """
        if self.warnings > other.warnings or self.left_on_tensors > other.left_on_tensors:
            return False
        if self.copies != other.copies or self.copy_weight != other.copy_weight:
            return (
                self.copies <= other.copies
                and self.copy_weight <= other.copy_weight
                and self.bytes_copied <= other.bytes_copied
            )
        return (
            self.allocations < other.allocations
            and self.allocation_weight <= other.allocation_weight
        )


@final
class Trial:
    """A bufferized program. `warnings` has the source offset and the code of each warning."""

    def __init__(
        self,
        analysis: OneShotAnalysisState,
        statistics: BufferStatistics,
        warnings: list[tuple[int, str]],
        unbufferized_ops: list[Operation],
    ) -> None:
        self.analysis = analysis
        self.statistics = statistics
        self._warnings = warnings
        self._unbufferized_ops = unbufferized_ops
        self.costs: Costs = self._sum_costs(False)[None]

    def compute_function_costs(self) -> dict[str | None, Costs]:
        """Return the costs of each function by name, without its callees. None has the rest."""
        return self._sum_costs(True)

    def _sum_costs(self, by_function: bool) -> dict[str | None, Costs]:
        statistics = self.statistics
        functions = get_functions(self.analysis) if by_function else []
        functions.sort(key=lambda function: function.source_offset)
        totals: dict[str | None, Costs] = {None: Costs()}

        def get_costs(op: Operation | None) -> Costs:
            name = statistics.names.get_enclosing_name(op) if by_function else None
            if name not in totals:
                totals[name] = Costs()
            return totals[name]

        for copy in statistics.copies:
            costs = get_costs(copy.function)
            costs.copies += 1
            costs.copy_weight += copy.weight
            costs.bytes_copied += copy.cost.evaluate(statistics.assumed) or 0
        for site, cost in statistics.allocation_costs:
            costs = get_costs(site.function)
            costs.allocations += 1
            costs.bytes_allocated += cost.evaluate(statistics.assumed) or 0
            costs.allocation_weight += cost.get_estimate()
        for op in self._unbufferized_ops:
            get_costs(op).left_on_tensors += 1
        starts = [function.source_offset for function in functions]
        for offset, _ in self._warnings:
            index = bisect_right(starts, offset) - 1
            get_costs(functions[index] if index >= 0 else None).warnings += 1
        return totals


def get_cost_key(cost_entry: CostEntry, statistics: BufferStatistics) -> CostKey:
    name = statistics.names.get_enclosing_name(cost_entry.function)
    return name, cost_entry.cause.code.value, cost_entry.is_copy


def sum_weights_by_key(statistics: BufferStatistics) -> dict[CostKey, int]:
    weights: dict[CostKey, int] = {}
    for cost_entry in statistics.copies + statistics.forced_allocations:
        cost_key = get_cost_key(cost_entry, statistics)
        weights[cost_key] = weights.get(cost_key, 0) + cost_entry.weight
    return weights
