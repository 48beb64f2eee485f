"""Builds the report's entry for each function from the analysis."""

from typing import TYPE_CHECKING, cast

from analysis.one_shot.alias_info import AliasSet, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from analysis.one_shot.summary import FunctionSummary
from analysis.report.default_entries import create_default_function
from analysis.report.function_names import (
    FunctionNames,
    get_child_region_ops,
)
from ir.core.operation import Operation
from ir.dialects.common.functions import get_enclosing_function, get_function_type, is_external

if TYPE_CHECKING:
    from analysis.report.schema import AccessKind, Argument, Function

_AliasNames = list[list[str]]  # The value names of an alias set, by equivalence class.


def get_functions(state: OneShotAnalysisState) -> list[Operation]:
    """Return every `func.func`, whether or not it is analyzed on its own."""
    functions: list[Operation] = []
    pending = [state.context.program.module]
    for parent in pending:
        for op in get_child_region_ops(parent):
            (functions if op.definition.function is not None else pending).append(op)
    return functions


def describe_functions(
    state: OneShotAnalysisState, names: FunctionNames
) -> dict[Operation, Function]:
    """Return an entry for each function of `state`, with an empty `signature` and no costs."""
    alias_sets = _collect_alias_sets(state)
    default_entry = create_default_function()
    entries: dict[Operation, Function] = {}
    latest_entries: dict[FunctionSummary, Function] = {}
    for function in get_functions(state):
        entry = entries[function] = default_entry.copy()
        entry["name"] = names.get_name(function)
        entry["symbol"] = function.get_str_attr("sym_name")
        entry["line"] = state.context.program.source.get_line_and_column(function.source_offset)[0]
        summary = state.summaries.get(function)
        similar = None if summary is None else latest_entries.get(summary)
        if similar is not None and _has_argument_names(function, similar["arguments"]):
            entry["arguments"] = similar["arguments"]
            entry["equivalent_results"] = similar["equivalent_results"]
        else:
            _add_summary(entry, function, summary)
            if summary is not None:
                latest_entries[summary] = entry
        if (own_sets := alias_sets.get(function)) is not None:
            entry["alias_sets"] = own_sets
    return entries


def _get_argument_name(function: Operation, index: int) -> str | None:
    return None if is_external(function) else function.body.arguments[index].name


def _has_argument_names(function: Operation, arguments: list[Argument]) -> bool:
    return all(
        argument["name"] == _get_argument_name(function, argument["index"])
        for argument in arguments
    )


def _add_summary(entry: Function, function: Operation, summary: FunctionSummary | None) -> None:
    arguments: list[Argument] = []
    for index, type in enumerate(get_function_type(function).inputs):
        if type.is_tensor:
            name = _get_argument_name(function, index)
            access = None if summary is None else cast("AccessKind", summary.get_access_kind(index))
            arguments.append({"index": index, "name": name, "access": access})
    entry["arguments"] = arguments
    if summary is not None and summary.equivalent_argument:
        entry["equivalent_results"] = [
            {"result": result, "argument": argument}
            for result, argument in summary.equivalent_argument.items()
        ]


def _collect_alias_sets(state: OneShotAnalysisState) -> dict[Operation, list[_AliasNames]]:
    """Return the alias sets of two or more values, by function."""
    alias_sets: dict[Operation, list[_AliasNames]] = {}
    for unit in state.units:
        is_function = unit.op.definition.function is not None
        for tensor in unit.tensors:
            if tensor.alias_set.first is tensor and tensor.next_alias is not None:
                function = unit.op if is_function else get_enclosing_function(tensor.value.owner)
                if function is not None:
                    classes = _get_equivalence_classes(tensor.alias_set)
                    alias_sets.setdefault(function, []).append(classes)
    return alias_sets


def _get_equivalence_classes(aliases: AliasSet) -> _AliasNames:
    """Return the value names of `aliases` by equivalence class."""
    classes: _AliasNames = []
    names: list[str] | None = None
    previous_leader: TensorInfo | None = None
    names_by_leader: dict[TensorInfo, list[str]] | None = None  # Needed only for a second class.
    for tensor in reversed(aliases.get_members()):
        if not tensor.value.name:
            continue
        leader = tensor.get_equivalence_leader()
        if names is None or leader is not previous_leader:
            if previous_leader is not None:
                names_by_leader = names_by_leader or {previous_leader: classes[0]}
            names = [] if names_by_leader is None else names_by_leader.setdefault(leader, [])
            if not names:
                classes.append(names)
            previous_leader = leader
        names.append(tensor.value.name)
    return classes
