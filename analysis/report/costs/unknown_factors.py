"""Finds the ops that give a copy or a layout change a count or size that has no exact formula.

The factor of such an op in a cost stays the same when an edit changes its value.
"""

from typing import TYPE_CHECKING

from analysis.report.costs.call_counts import CallEdge, CallNode
from analysis.report.costs.copy_ops import get_copies
from analysis.report.costs.rearrangements import get_rearrangements
from analysis.report.costs.statistics import BufferStatistics
from ir.core.operation import Operation
from ir.core.types import ShapedType

if TYPE_CHECKING:
    from analysis.report.schema import FactorKind, UnknownFactor


def find_unknown_factors(statistics: BufferStatistics) -> list[UnknownFactor]:
    """Return the report's `unknown_factors`, in source order."""
    counts = statistics.call_counts
    if not (
        counts.executions.uncounted_loops
        or any(node.is_recursive for node in counts.nodes)
        or counts.sizes.approximated_values
        or counts.sizes.find_untraced_integers()
    ):
        return []
    sites = [entry.site for entry in statistics.copies if entry.cost.dynamic_factors]
    sites += [entry.site for entry in statistics.rearrangements if entry.cost.dynamic_factors]
    edges = _collect_incoming_edges([site.caller for site in sites])
    # Evaluate these costs alone, to leave out the factors that only allocations have.
    sizes = counts.sizes.create_uncached()
    executions = counts.executions.create_uncached(sizes)
    blocks = {site.block for site in sites}
    for block in blocks:
        executions.get_block_count(block)
    for op in statistics.data_movement_ops:
        if op.block in blocks:
            get_rearrangements(op, get_copies(op, sizes), sizes, statistics.moved_values)
    for edge in edges:
        executions.get_block_count(edge.op.parent_block)
    calls = [edge.op for edge in edges if not edge.leaves_component()]
    producers = [value.owner for value in sizes.find_untraced_integers()]
    sized_ops: list[Operation] = []
    for value in sizes.approximated_values:
        (sized_ops if isinstance(value.type, ShapedType) else producers).append(value.owner)
    entries = _describe_ops("loop", list(executions.uncounted_loops), statistics)
    entries += _describe_ops("integer", producers, statistics)
    entries += _describe_ops("size", sized_ops, statistics)
    entries += _describe_ops("recursion", calls, statistics)
    return sorted(entries, key=lambda entry: (entry["line"], entry["column"]))


def _collect_incoming_edges(functions: list[CallNode]) -> list[CallEdge]:
    """Return each edge that is on a path to one of `functions`."""
    nodes = list(dict.fromkeys(functions))
    visited = set(nodes)
    found: list[CallEdge] = []
    for node in nodes:
        for edge in node.incoming:
            found.append(edge)
            if edge.caller not in visited:
                visited.add(edge.caller)
                nodes.append(edge.caller)
    return found


def _describe_ops(
    kind: FactorKind, ops: list[Operation], statistics: BufferStatistics
) -> list[UnknownFactor]:
    """Return one entry for each source position among `ops`, which passes may have cloned."""
    entries: list[UnknownFactor] = []
    for offset, op in {max(op.source_offset, 0): op for op in ops}.items():
        line, column = statistics.context.program.source.get_line_and_column(offset)
        function = statistics.names.get_enclosing_name(op)
        entries.append({"kind": kind, "function": function, "line": line, "column": column})
    return entries
