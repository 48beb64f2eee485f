"""Annotates the tensor IR with the decisions, as MLIR's `test-analysis-only` does."""

from typing import Final, final

from analysis.interface.copy_causes import CopyCode
from analysis.one_shot.alias_info import AliasSet, OutOfPlaceReason, TensorInfo
from analysis.one_shot.function_summaries import (
    ACCESS_ATTR_NAME,
    find_equivalent_arguments,
    map_classes_to_arguments,
)
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from analysis.one_shot.summary import FunctionSummary
from ir.core.attributes import UNIT, Attributes, get_array_attr, get_integer_attr, get_string_attr
from ir.core.interning import Attribute
from ir.core.operation import Operation, Value
from ir.dialects import func
from ir.dialects.common.functions import (
    get_arg_or_result_attrs,
    get_function_type,
    is_external,
    set_arg_or_result_attrs,
)
from ir.syntax.ssa_names import assign_ssa_names

_IN_PLACE_ATTR_NAME: Final = "__inplace_operands_attr__"


def annotate_module(state: OneShotAnalysisState) -> None:
    """Attach the decisions in `state` as attributes, and alias sets and conflicts if requested."""
    annotator = _Annotator(state)
    for unit in state.units:
        if unit.is_analyzed:
            annotator.annotate_unit(unit)
    if state.options.print_conflicts:
        annotator.annotate_conflicts()


@final
class _Annotator:
    def __init__(self, state: OneShotAnalysisState) -> None:
        self.state = state
        module = state.context.program.module
        if state.options.dump_alias_sets:
            assign_ssa_names(module)
        self._alias_set_attrs: dict[AliasSet, Attribute] = {}
        self._decision_attrs: dict[str, Attribute] = {}
        self._markers: dict[Operation, Attributes] = {}

    def annotate_unit(self, unit: AnalysisUnit) -> None:
        for op in unit.ops:
            self._annotate_in_place_decisions(op)
            if self.state.options.dump_alias_sets:
                self._annotate_alias_sets(op)
        summary = self.state.summaries.get(unit.op)
        if summary is not None:
            self._annotate_function(unit.op, summary)

    def _annotate_in_place_decisions(self, op: Operation) -> None:
        decisions: list[str] = []
        for use in op.op_operands:
            access = self.state.operand_infos.get(use)
            decisions.append("none" if access is None else "true" if access.in_place else "false")
        if decisions.count("none") < len(decisions):
            key = " ".join(decisions)
            if key not in self._decision_attrs:
                self._decision_attrs[key] = get_array_attr(
                    [get_string_attr(decision) for decision in decisions]
                )
            op.set_attr(_IN_PLACE_ATTR_NAME, self._decision_attrs[key])

    def _build_alias_set_attrs(self, values: list[Value]) -> list[Attribute]:
        attrs_by_value: list[Attribute] = []
        for value in values:
            if value.type.is_tensor:
                aliases = self.state.tensor_infos[value].alias_set
                if aliases not in self._alias_set_attrs:
                    names = [tensor.value.printed_name for tensor in aliases.get_members()]
                    self._alias_set_attrs[aliases] = get_array_attr(
                        [get_string_attr(name) for name in names]
                    )
                attrs_by_value.append(self._alias_set_attrs[aliases])
        return attrs_by_value

    def _annotate_alias_sets(self, op: Operation) -> None:
        if results := self._build_alias_set_attrs(op.results):
            op.set_attr("__opresult_alias_set_attr__", get_array_attr(results))
        regions = [
            [self._build_alias_set_attrs(b.arguments) for b in region.blocks]
            for region in op.regions
        ]
        if any(any(blocks) for blocks in regions):
            nested = [
                get_array_attr([get_array_attr(block) for block in blocks]) for blocks in regions
            ]
            op.set_attr("__bbarg_alias_set_attr__", get_array_attr(nested))

    def _annotate_function(self, function: Operation, summary: FunctionSummary) -> None:
        attrs: list[Attributes] = []
        for index, type in enumerate(get_function_type(function).inputs):
            attrs.append(dict(get_arg_or_result_attrs(function, "arg_attrs", index)))
            if type.is_tensor:
                attrs[-1][ACCESS_ATTR_NAME] = get_string_attr(summary.get_access_kind(index))
        set_arg_or_result_attrs(function, "arg_attrs", attrs)
        if is_external(function):
            return
        returns = func.get_return_ops(function)
        arguments_by_class = map_classes_to_arguments(self.state, function.body.arguments)
        equivalents = {
            index: find_equivalent_arguments(self.state, arguments_by_class, returns, index)
            for index, type in enumerate(get_function_type(function).results)
            if type.is_tensor
        }
        for number, op in enumerate(returns):
            entries = [-1] * len(op.op_operands)
            for position, argument_indices in equivalents.items():
                entries[position] = (
                    argument_indices[number] if number < len(argument_indices) else -1
                )
            if max(entries, default=-1) >= 0:
                indices_attr = get_array_attr([get_integer_attr(entry) for entry in entries])
                op.set_attr("__equivalent_func_args__", indices_attr)

    def annotate_conflicts(self) -> None:
        """Mark the definition, write and read of each conflict, as `print-conflicts` does."""
        conflicts = unwritable = 0
        for access in self.state.out_of_place_operands:
            reason = access.out_of_place_reason
            assert reason is not None
            if reason.code == CopyCode.READ_AFTER_WRITE:
                self._annotate_conflict(f"C_{conflicts}", reason)
                conflicts += 1
            for tensor in reason.read_only_tensors:
                self._add_marker(
                    tensor.value.owner,
                    f"W_{unwritable}[NOT-WRITABLE: {_format_value_index(tensor)}]",
                )
                unwritable += 1
        for op, marks in self._markers.items():
            op.attrs = op.attrs | marks

    def _annotate_conflict(self, name: str, reason: OutOfPlaceReason) -> None:
        read, write = reason.read, reason.write
        assert read is not None
        self._add_marker(write.op, f"{name}[CONFL-WRITE: {write.use.index}]")
        self._add_marker(read.op, f"{name}[READ: {read.use.index}]")
        self._add_marker(
            reason.tensor.value.owner, f"{name}[DEF: {_format_value_index(reason.tensor)}]"
        )

    def _add_marker(self, op: Operation, name: str) -> None:
        self._markers.setdefault(op, {})[name] = UNIT


def _format_value_index(tensor: TensorInfo) -> str:
    return f"{'bbArg' if tensor.value.defining_op is None else 'result'} {tensor.value.index}"
