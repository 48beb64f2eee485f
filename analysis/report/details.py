"""Builds the sections of the full report: each operand's decision and each value's buffer type."""

from typing import TYPE_CHECKING, final

from analysis.bufferize.state import BufferizationState
from analysis.interface.copy_causes import CopyCode
from analysis.one_shot.alias_info import AliasSet, OperandInfo, TensorInfo
from analysis.one_shot.module_analysis import needs_copy_of_contents
from analysis.report.function_names import FunctionNames
from analysis.report.source_spans import get_token_at
from ir.core.operation import Value
from ir.syntax.lexer import Lexer

if TYPE_CHECKING:
    from analysis.report.schema import BufferCost, Operand, Report, TensorValue


@final
class DetailBuilder:
    def __init__(self, state: BufferizationState, names: FunctionNames) -> None:
        """Must precede the rewrite, since it enables the recording of buffer type derivations."""
        self._state = state
        self._names = names
        self._source = state.context.program.source
        self._lexer = Lexer(self._source.text)
        self._operands: list[Operand] = []
        self._values: list[TensorValue] = []
        self._value_indices: dict[Value, int] = {}
        self._alias_set_ids: dict[AliasSet, int] = {}
        self._equivalence_class_ids: dict[TensorInfo, int] = {}
        # Copying an entry is faster than building one.
        self._default_operand: Operand = {
            "line": 0,
            "column": 0,
            "length": 0,
            "value": "",
            "definition": None,
            "op": "",
            "in_place": True,
            "code": None,
            "reason": "",
        }
        self._default_value: TensorValue = {
            "line": 0,
            "column": 0,
            "length": 0,
            "name": "",
            "function": None,
            "op": None,
            "alias_set": 0,
            "equivalence_class": 0,
            "buffer_type": None,
            "rule": "",
            "sources": [],
            "parent": None,
        }
        state.derivations = {}
        for unit in sorted(state.analysis.units, key=lambda unit: unit.op.source_offset):
            for tensor in sorted(unit.tensors, key=_get_source_order_key):
                if tensor.value.name and tensor.value.source_offset >= 0:
                    self._value_indices[tensor.value] = len(self._values)
                    self._values.append(self._describe_value(tensor))
            for operand in sorted(unit.operands, key=lambda operand: operand.use.source_offset):
                if operand.use.source_offset >= 0:
                    self._operands.append(self._describe_operand(operand, unit.copy_before_write))

    def add_details(self, report: Report) -> None:
        """Add the sections of the full report to `report`, after the rewrite."""
        self._mark_late_copies(report["copies"])
        indexes = self._value_indices
        for value, derivation in (self._state.derivations or {}).items():
            if value in indexes:
                entry = self._values[indexes[value]]
                entry["buffer_type"] = derivation.type.text
                entry["sources"] = [
                    indexes[source] for source in derivation.sources if source in indexes
                ]
                if derivation.parent is not None and derivation.parent is not value:
                    entry["parent"] = indexes.get(derivation.parent)
        self._remove_parent_cycles()
        symbols = self._state.symbol_tables
        report["operands"] = self._operands
        report["values"] = self._values
        report["symbol_table_cache"] = {"hits": symbols.hit_count, "misses": symbols.miss_count}

    def _mark_late_copies(self, copies: list[BufferCost]) -> None:
        """Mark as out of place the operands whose conflicts only the rewrite detected."""
        conflicts = {
            (copy["line"], copy["column"]): copy["message"]
            for copy in copies
            if copy["code"] == CopyCode.READ_AFTER_WRITE
        }
        lines = {line for line, _ in conflicts}
        for entry in self._operands:
            if entry["line"] not in lines:
                continue
            message = conflicts.get((entry["line"], entry["column"]))
            if message is not None and entry["in_place"]:
                entry["in_place"] = False
                entry["code"] = CopyCode.READ_AFTER_WRITE
                entry["reason"] = f"copied: {message}"

    def _remove_parent_cycles(self) -> None:
        """Remove the `parent` links that form cycles, which separate queries in a loop create."""
        values = self._values
        visited_from = [-1] * len(values)
        for start in range(len(values)):
            index: int | None = start
            while index is not None and visited_from[index] < 0:
                visited_from[index] = start
                parent: int | None = values[index]["parent"]
                if parent is not None and visited_from[parent] == start:
                    values[index]["parent"] = None
                index = parent

    def _describe_operand(self, operand: OperandInfo, copy_before_write: bool) -> Operand:
        token = get_token_at(self._lexer, operand.use.source_offset)
        line, column = self._source.get_line_and_column(operand.use.source_offset)
        entry = self._default_operand.copy()
        entry["line"], entry["column"], entry["length"] = line, column, len(token)
        entry["value"], entry["op"] = token, operand.op.name
        entry["definition"] = self._value_indices.get(operand.use.value)
        if operand.in_place:
            entry["reason"] = _explain_in_place_decision(operand)
        else:
            entry["in_place"] = False
            entry["code"], entry["reason"] = self._explain_conflict(operand, copy_before_write)
        return entry

    def _explain_conflict(self, operand: OperandInfo, copy_before_write: bool) -> tuple[str, str]:
        """Return the code and the reason of the out-of-place `operand`."""
        conflict = operand.out_of_place_reason
        action = (
            "copied" if needs_copy_of_contents(operand, copy_before_write) else "given a new buffer"
        )
        if conflict is None:
            return CopyCode.COPY_BEFORE_WRITE, f"{action}: the analysis is off here"
        name, line = conflict.tensor.value.name, self._get_line_number(conflict.write)
        value = f"`{name}`" if name else "a tensor"
        if conflict.code is CopyCode.READ_AFTER_WRITE:
            read_line = self._get_line_number(conflict.read or operand)
            reason = (
                f"the write on line {line} would overwrite {value}, which line {read_line} reads"
            )
        elif conflict.code is CopyCode.READ_ONLY:
            reason = f"the write on line {line} would change {value}, which is read-only"
        else:
            reason = f"on line {line}, all threads would write to {value}"
        return conflict.code, f"{action}: in place, {reason}"

    def _get_line_number(self, operand: OperandInfo) -> int:
        return self._source.get_line_and_column(
            max(operand.use.source_offset, operand.op.source_offset)
        )[0]

    def _describe_value(self, tensor: TensorInfo) -> TensorValue:
        value = tensor.value
        line, column = self._source.get_line_and_column(value.source_offset)
        set_ids, class_ids = self._alias_set_ids, self._equivalence_class_ids
        leader = tensor.get_equivalence_leader()
        entry = self._default_value.copy()
        entry["line"], entry["column"], entry["name"] = line, column, value.name
        group_end = value.name.find("#")
        entry["length"] = len(value.name) if group_end < 0 else group_end
        entry["function"] = self._names.get_enclosing_name(value.owner)
        if value.defining_op is not None:
            entry["op"] = value.defining_op.name
        entry["alias_set"] = set_ids.setdefault(tensor.alias_set, len(set_ids))
        entry["equivalence_class"] = class_ids.setdefault(leader, len(class_ids))
        entry["rule"], entry["sources"] = _explain_buffer_type_rule(tensor), []
        return entry


def _get_source_order_key(tensor: TensorInfo) -> tuple[int, int]:
    return tensor.value.source_offset, tensor.value.index


def _explain_in_place_decision(operand: OperandInfo) -> str:
    if operand.model.must_bufferize_in_place(operand.use):
        return "this op always works in place"
    if operand.writes:
        return "written in place: nothing needs the old contents afterwards"
    if operand.edges:
        return "its buffer is passed on, which brings no conflict"
    return "only read" if operand.reads else "its contents are neither read nor written"


def _explain_buffer_type_rule(tensor: TensorInfo) -> str:
    value, incoming = tensor.value, tensor.incoming_edges
    owner = value.owner
    if not tensor.model.is_known:
        return "its op has no model, so the layout is that of `unknown-type-conversion`"
    if value.defining_op is None and (
        owner.definition.function is None or value.block is not owner.body
    ):
        return "a block's argument: a type that fits all that is passed to it"
    if value.defining_op is None:
        return "an argument: `bufferization.buffer_layout`, or `function-boundary-type-conversion`"
    if owner.definition.call is not None:
        return "the result type of the callee"
    if tensor.model.bufferizes_to_allocation(value):
        return "a new buffer, with the identity layout"
    if not incoming:
        return f"the buffer that `{owner.name}` stands for"
    if (owner.regions and incoming[0].source_operand.op is not owner) or len(incoming) > 1:
        return "a type that fits each buffer that it may be"
    if not incoming[0].source_operand.in_place:
        return "its operand is out of place, so it is in a new buffer with the identity layout"
    if incoming[0].source_operand.writes or owner.regions:
        return "the buffer of its destination"
    return "a view of its operand's buffer"
