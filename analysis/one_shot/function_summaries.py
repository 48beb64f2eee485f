"""Summarizes an analyzed function, so that its calls can be analyzed without its body."""

from typing import Final

from analysis.interface.bufferizable_op_interface import OVERLAPPING, REORDERED
from analysis.interface.copy_causes import MiscompileWarning, create_value_label
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import AliasSet, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from analysis.one_shot.summary import FunctionSummary, ResultSummary
from ir.core.attributes import StringAttr
from ir.core.diagnostics import IRError
from ir.core.operation import Operation, Value
from ir.core.types import UNRANKED_TENSOR_KIND
from ir.dialects import func
from ir.dialects.common.functions import get_arg_or_result_attrs, get_function_type, is_external

ACCESS_ATTR_NAME: Final = "bufferization.access"


def summarize_function(state: OneShotAnalysisState, function: Operation) -> FunctionSummary:
    """Return the summary of `function`, which is conservative if the function is external."""
    type = get_function_type(function)
    summary = FunctionSummary(type)
    if is_external(function):
        tensors = [index for index, input in enumerate(type.inputs) if input.is_tensor]
        results = [index for index, result in enumerate(type.results) if result.is_tensor]
        for index in tensors:
            argument = summary.arguments[index]
            argument.is_read, argument.is_written, argument.aliasing_results = True, True, results
        summary.aliasing_result_groups = [results] if tensors and len(results) > 1 else []
    else:
        returns = func.get_return_ops(function)
        if not returns:
            message = (
                f"cannot bufferize {function.name} without {function.definition.dialect}.return"
            )
            raise IRError(message, function.source_offset)
        _summarize_body(state, function.body.arguments, returns, summary)
    if "arg_attrs" in function.attrs:
        for index, input in enumerate(type.inputs):
            if input.is_tensor:
                _apply_access_attribute(state, function, index, summary)
    return summary


def _summarize_body(
    state: OneShotAnalysisState,
    arguments: list[Value],
    returns: list[Operation],
    summary: FunctionSummary,
) -> None:
    returned: dict[AliasSet, list[int]] = {}  # The sorted indices of the results in each set.
    for op in returns:
        for use in op.op_operands:
            if use.value.type.is_tensor:
                tensor = state.tensor_infos[use.value]
                _summarize_returned_tensor(tensor, summary.results[use.index])
                indices = returned.get(tensor.alias_set)
                if indices is None:
                    returned[tensor.alias_set] = [use.index]
                else:
                    indices.append(use.index)
    if len(returns) > 1:
        returned = {aliases: sorted(set(indices)) for aliases, indices in returned.items()}
    if len(summary.results) > 1:
        summary.aliasing_result_groups = [group for group in returned.values() if len(group) > 1]
    for value in arguments:
        if value.type.is_tensor:
            tensor, argument = state.tensor_infos[value], summary.arguments[value.index]
            argument.is_read, argument.is_written = tensor.is_read, len(tensor.alias_set.writes) > 0
            argument.aliasing_results = returned.get(tensor.alias_set, argument.aliasing_results)
    arguments_by_class = map_classes_to_arguments(state, arguments)
    for use in returns[0].op_operands:
        if use.value.type.is_tensor:
            indices = find_equivalent_arguments(state, arguments_by_class, returns, use.index)
            if len(indices) == len(returns) and indices[0] == indices[-1] >= 0:
                summary.equivalent_argument[use.index] = indices[0]


def _summarize_returned_tensor(tensor: TensorInfo, result: ResultSummary) -> None:
    result.is_read_only = result.is_read_only or tensor.alias_set.has_constant
    result.is_constant = result.is_constant or tensor.alias_set.has_known_constant
    element_order = tensor.element_order
    if element_order == OVERLAPPING and tensor.alias_set.overlapping_view is None:
        element_order = REORDERED  # A copy separates it from every overlapping view.
    result.element_order = max(result.element_order, element_order)


def map_classes_to_arguments(
    state: OneShotAnalysisState, arguments: list[Value]
) -> dict[TensorInfo, int]:
    """Map the leader of each equivalence class to the index of its first ranked argument."""
    arguments_by_class: dict[TensorInfo, int] = {}
    for value in reversed(arguments):
        if value.type.is_tensor and value.type.kind != UNRANKED_TENSOR_KIND:
            arguments_by_class[state.tensor_infos[value].get_equivalence_leader()] = value.index
    return arguments_by_class


def find_equivalent_arguments(
    state: OneShotAnalysisState,
    arguments_by_class: dict[TensorInfo, int],
    returns: list[Operation],
    result_index: int,
) -> list[int]:
    """Return the argument to which a tensor result is equivalent at each of `returns`.

    An entry is an argument index, or -1 for none. The list ends at the first entry that is -1 or
    differs from the previous ones.
    """
    indices: list[int] = []
    for op in returns:
        tensor = state.tensor_infos[op.op_operands[result_index].value]
        index = arguments_by_class.get(tensor.get_equivalence_leader(), -1)
        indices.append(index)
        if index < 0 or index != indices[0]:
            break
    return indices


def _apply_access_attribute(
    state: OneShotAnalysisState, function: Operation, index: int, summary: FunctionSummary
) -> None:
    """Apply the `bufferization.access` of argument `index`, unless the body contradicts it."""
    attribute = get_arg_or_result_attrs(function, "arg_attrs", index).get(ACCESS_ATTR_NAME)
    if not isinstance(attribute, StringAttr):
        return
    argument = summary.arguments[index]
    is_read, is_written = "read" in attribute.value, "write" in attribute.value
    is_contradicted = (
        ((argument.is_read and not is_read) or (argument.is_written and not is_written))
        and not is_external(function)
        and state.apply_soundness_fix(WarningCode.FALSE_ACCESS, sound=True, mlir=False)
    )
    argument.is_read = is_read or (is_contradicted and argument.is_read)
    argument.is_written = is_written or (is_contradicted and argument.is_written)
    if is_contradicted:
        label = create_value_label("argument", function.body.arguments[index])
        state.warnings.append(MiscompileWarning(WarningCode.FALSE_ACCESS, label))
