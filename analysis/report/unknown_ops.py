"""Finds the costs that depend on a guess about an unknown op, and the ops that hide a cost."""

from bisect import bisect_right
from typing import TYPE_CHECKING, Final, final

from analysis.interface.bufferizable_op_interface import has_tensor_semantics
from analysis.interface.copy_causes import CopyCause, CopyCode
from analysis.report.costs.statistics import BufferStatistics
from analysis.report.costs.unmeasured_ops import is_unmeasured, may_define_memory
from analysis.report.source_spans import DEFINITION
from ir.core.diagnostics import truncate_text
from ir.core.frontend_dialects import get_lowering_command, needs_lowering
from ir.core.operation import Operation
from ir.core.traits import UNREGISTERED

if TYPE_CHECKING:
    from analysis.report.schema import Report, UnknownOp

_MAX_NAMES_IN_NOTE: Final = 3
# These costs follow from the definition of a value: an unknown op's results and block arguments
# are not writable, and have a fully dynamic layout.
_CODES_OF_DEFINITIONS: Final = (
    CopyCode.READ_ONLY,
    CopyCode.CALL_LAYOUT,
    CopyCode.RETURN_LAYOUT,
    CopyCode.BUFFER_LAYOUT,
    CopyCode.STRIDED_RESHAPE,
    CopyCode.LOOP_YIELD,
    CopyCode.OWNERSHIP,
)


def collect_unknown_ops(statistics: BufferStatistics) -> list[Operation]:
    """Return the unregistered ops of the program of `statistics`, in pre-order."""
    return [op for op in statistics.memory_ops if op.definition.has_any_trait(UNREGISTERED)]


def select_unmeasured_ops(unknown_ops: list[Operation]) -> list[Operation]:
    """Return the ops of the report's `unmeasured_ops`. Those on tensors are `left_on_tensors`."""
    return [op for op in unknown_ops if is_unmeasured(op) and not has_tensor_semantics(op)]


@final
class _UnknownOpIndex:
    """Maps a source offset to the unknown op that is there, or that encloses it."""

    def __init__(self, ops: list[Operation]) -> None:
        self._users: dict[int, str] = {}
        self._definers: dict[int, str] = {}
        self._outermost_ops: list[Operation] = []  # Those with regions, in source order.
        for op in sorted(ops, key=lambda op: op.source_offset):
            self._users[op.source_offset] = op.name
            for use in op.op_operands:
                self._users[use.source_offset] = op.name
            blocks = [block for region in op.regions for block in region.blocks]
            for value in op.results + [value for block in blocks for value in block.arguments]:
                self._definers[value.source_offset] = op.name
            outermost = self._outermost_ops
            if blocks and (not outermost or outermost[-1].source_end_offset <= op.source_offset):
                outermost.append(op)
        self._start_offsets = [op.source_offset for op in self._outermost_ops]

    def find_op_names(self, cause: CopyCause) -> list[str]:
        """Return the names of the unknown ops on whose model `cause` depends."""
        names: list[str | None] = []
        for label in [cause.primary_label, *cause.secondary_labels]:
            if label.position >= 0 and label.role != DEFINITION:
                names.append(self._users.get(label.position))
            if label.position >= 0 and cause.code in _CODES_OF_DEFINITIONS:
                names.append(self._definers.get(label.position))
        index = bisect_right(self._start_offsets, cause.op_position) - 1
        if index >= 0 and cause.op_position < self._outermost_ops[index].source_end_offset:
            names.append(self._outermost_ops[index].name)  # The op may be a loop.
        return [name for name in dict.fromkeys(names) if name is not None]


def describe_unknown_ops(
    report: Report, ops: list[Operation], statistics: BufferStatistics
) -> None:
    """Fill `unknown_ops`, `unmeasured_ops` and `lowering_advice`, and annotate the findings.

    `ops` is the result of `collect_unknown_ops` for `statistics`.
    """
    source = statistics.context.program.source
    entries: dict[str, UnknownOp] = {}
    names_on_tensors: set[str] = set()
    advised_dialects: set[str] = set()
    for op in ops:
        if op.name not in entries:
            line, column = source.get_line_and_column(op.source_offset)
            entries[op.name] = {
                "op": op.name,
                "line": line,
                "column": column,
                "count": 0,
                "copies": [],
                "allocations": [],
            }
        entries[op.name]["count"] += 1
        if has_tensor_semantics(op):
            names_on_tensors.add(op.name)
        dialect = op.definition.dialect
        if dialect not in advised_dialects and needs_lowering(op):
            advised_dialects.add(dialect)
            line, column = source.get_line_and_column(op.source_offset)
            command = get_lowering_command(dialect)
            report["lowering_advice"].append(
                {"dialect": dialect, "line": line, "column": column, "command": command}
            )
    for op in select_unmeasured_ops(ops):
        line, column = source.get_line_and_column(op.source_offset)
        report["unmeasured_ops"].append(
            {
                "op": op.name,
                "function": statistics.names.get_enclosing_name(op),
                "line": line,
                "column": column,
                "may_allocate": may_define_memory(op),
            }
        )
    index = _UnknownOpIndex(ops)
    names_by_finding: dict[int, dict[str, None]] = {}
    for is_copy in (True, False):
        cost_entries = statistics.copies if is_copy else statistics.forced_allocations
        costs = report["copies"] if is_copy else report["allocations"]
        for cost_index, cost_entry in enumerate(cost_entries):
            for name in index.find_op_names(cost_entry.cause):
                entry = entries[name]
                (entry["copies"] if is_copy else entry["allocations"]).append(cost_index)
                names_by_finding.setdefault(costs[cost_index]["finding"], {})[name] = None
    for finding_index, names in names_by_finding.items():
        report["findings"][finding_index]["notes"].append(_format_guess_note(list(names)))
    report["unknown_ops"] = [
        entry
        for name, entry in entries.items()
        if name in names_on_tensors or entry["copies"] or entry["allocations"]
    ]


def _format_guess_note(names: list[str]) -> str:
    listed = ", ".join([f"`{truncate_text(name)}`" for name in names[:_MAX_NAMES_IN_NOTE]])
    if len(names) > _MAX_NAMES_IN_NOTE:
        listed += f" and {len(names) - _MAX_NAMES_IN_NOTE} more"
    noun = "op" if len(names) == 1 else "ops"
    return f"this depends on a guess about the unknown {noun} {listed}"
