"""Models of functions, calls and returns."""

from typing import Final, final, override

from analysis.bufferize.buffer_types import find_buffer
from analysis.bufferize.function_boundaries import (
    WRITABLE_ATTR_NAME,
    convert_boundary_type,
    get_buffer_signature,
    get_bufferized_argument_type,
)
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
from analysis.bufferize.view_types import with_tensor_shape
from analysis.interface.bufferizable_op_interface import (
    ORDERED,
    OVERLAPPING,
    AliasingValue,
    BufferizableOpInterface,
    BufferRelation,
    has_tensor_semantics,
)
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import AliasSet, TensorInfo
from analysis.one_shot.function_order import has_tensor_signature
from analysis.one_shot.state import OneShotAnalysisState
from ir.core import traits
from ir.core.attributes import FALSE
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import Type
from ir.dialects import bufferization, func
from ir.dialects.common.functions import (
    TIED_OPERANDS,
    get_arg_or_result_attrs,
    get_function_type,
    is_external,
)


@final
class FuncOpModel(BufferizableOpInterface):
    @override
    def applies_to(self, op: Operation, state: OneShotAnalysisState) -> bool:
        return not state.keeps_tensor_signature(op)

    @override
    def has_tensor_semantics(self, op: Operation) -> bool:
        return has_tensor_signature(op) or has_tensor_semantics(op)

    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        function = value.owner
        if value.block is not function.body:
            return True
        return (
            get_arg_or_result_attrs(function, "arg_attrs", value.index).get(WRITABLE_ATTR_NAME)
            is not FALSE
        )

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        return get_bufferized_argument_type(op, value.index, state)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        signature = get_buffer_signature(op, rewriter.state)
        results = signature.results
        rewriter.state.tensor_results[op] = signature.tensor_results
        type = get_function_type(op)
        op.set_attr("function_type", signature.get_function_type())
        _remove_ties(op)
        if is_external(op):
            if not any(each.is_buffer for each in type.inputs + type.results):
                rewriter.state.context.ownership.tensor_functions.add(op)
            return
        rewriter.retype_arguments(op.body, signature.inputs)
        if len(op.regions[0].blocks) > 1:
            rewriter.retype_non_entry_blocks(op)
        for terminator in func.get_return_ops(op):
            for use in terminator.op_operands:
                if use.value.type.is_tensor and find_buffer(use.value) is not None:
                    rewriter.replace_operand_with_buffer(
                        use, results[use.index], CopyCode.RETURN_LAYOUT
                    )
                elif use.value.type.is_tensor:
                    rewriter.set_insertion_point_before(terminator)
                    use.set(
                        rewriter.create_value(
                            bufferization.TO_BUFFER, [use.value], results[use.index]
                        )
                    )


@final
class ReturnOpModel(BufferizableOpInterface):
    @override
    def applies_to(self, op: Operation, state: OneShotAnalysisState) -> bool:
        return not op.op_operands or not state.keeps_tensor_signature(op.parent_block.owner)

    @override
    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        return False

    @override
    def resolve_conflicts(self, op: Operation, inserter: TensorCopyInserter) -> None:
        """Copy the operands of `op` that are read-only or alias each other, if callers require it.

        The callers of a function without a summary assume that its results are writable and do not
        alias.
        """
        inserter.copy_out_of_place_operands(op)
        state, function = inserter.analysis, op.parent_block.owner
        if (
            function in state.summaries
            or not state.is_called(function)
            or not inserter.unit.is_analyzed
        ):
            return
        returned: set[AliasSet] = set()
        for use in op.op_operands:
            tensor = state.find_tensor_info(use)
            if tensor is None:
                continue
            fix_code = _find_return_soundness_fix(tensor, returned)
            if fix_code is not None:
                inserter.copy_for_soundness(use, CopyCode.SHARED_RESULT, fix_code)
            returned.add(tensor.alias_set)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        """Do nothing: `FuncOpModel.bufferize` replaces the operands."""


def _find_return_soundness_fix(tensor: TensorInfo, returned: set[AliasSet]) -> WarningCode | None:
    """Return the code of the soundness fix that requires a copy of `tensor`, or None.

    `returned` holds the alias sets of the preceding operands of the same return op.
    """
    if tensor.alias_set.has_known_constant:
        return WarningCode.READ_ONLY_RESULT
    if tensor.alias_set in returned:
        return WarningCode.ALIASED_RESULTS
    if tensor.alias_set.has_constant:
        return WarningCode.UNMODELED_OP
    if tensor.element_order == OVERLAPPING:
        return WarningCode.ZERO_STRIDE
    return None if tensor.element_order == ORDERED else WarningCode.REVERSED_SLICE


@final
class CallOpModel(BufferizableOpInterface):
    """Answers from the `FunctionSummary` of the callee.

    Without a summary, every operand is read and written, and may alias every result.
    """

    @override
    def applies_to(self, op: Operation, state: OneShotAnalysisState) -> bool:
        may_keep_tensors = state.call_graph.has_unregistered_ops
        return not (may_keep_tensors and state.keeps_tensor_signature(state.callees[op]))

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        summary = state.get_callee_summary(operand.owner)
        return summary is None or summary.arguments[operand.index].is_read

    @override
    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        summary = state.get_callee_summary(operand.owner)
        return summary is None or summary.arguments[operand.index].is_written

    @override
    def is_live_throughout_op(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return True

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        summary, results = state.get_callee_summary(operand.owner), operand.owner.results
        if summary is None:
            return [
                AliasingValue(result, BufferRelation.UNKNOWN, is_definite=False)
                for result in results
                if result.type.is_tensor
            ]
        aliasing = summary.arguments[operand.index].aliasing_results
        source = summary.equivalent_argument.get(aliasing[0]) if len(aliasing) == 1 else None
        is_equivalent = source is not None and state.apply_soundness_fix(
            WarningCode.CALL_RESULT, sound=source == operand.index, mlir=True
        )
        relation = BufferRelation.EQUIVALENT if is_equivalent else BufferRelation.UNKNOWN
        return [
            AliasingValue(results[index], relation, is_definite=is_equivalent) for index in aliasing
        ]

    @override
    def may_define_contents(self, value: Value, state: OneShotAnalysisState) -> bool:
        summary = state.get_callee_summary(value.owner)
        if summary is not None and value.index in summary.equivalent_argument:
            return False
        return state.apply_soundness_fix(WarningCode.CALL_RESULT, sound=True, mlir=False)

    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        if self.is_assumed_read_only(value, state):
            return state.apply_soundness_fix(WarningCode.UNMODELED_OP, sound=False, mlir=True)
        summary = state.get_callee_summary(value.owner)
        if summary is None:
            may_be_read_only = state.callees[value.owner] in state.unanalyzed_functions
        else:
            may_be_read_only = summary.results[value.index].is_read_only
        return state.apply_soundness_fix(
            WarningCode.READ_ONLY_RESULT, sound=not may_be_read_only, mlir=True
        )

    @override
    def is_assumed_read_only(self, value: Value, state: OneShotAnalysisState) -> bool:
        summary = state.get_callee_summary(value.owner)
        if summary is None or summary.results[value.index].is_constant:
            return False
        return summary.results[value.index].is_read_only

    @override
    def get_element_order(self, value: Value, state: OneShotAnalysisState) -> int:
        summary = state.get_callee_summary(value.owner)
        return ORDERED if summary is None else summary.results[value.index].element_order

    @override
    def get_aliasing_result_groups(
        self, op: Operation, state: OneShotAnalysisState
    ) -> list[list[int]]:
        summary = state.get_callee_summary(op)
        if summary is None:
            results = [result.index for result in op.results if result.type.is_tensor]
            passes_tensor = any(use.value.type.is_tensor for use in op.op_operands)
            groups = [results] if passes_tensor and len(results) > 1 else []
        else:
            groups = summary.aliasing_result_groups
        groups = [group for group in groups if not _are_only_read(op, group, state)]
        may_alias = state.apply_soundness_fix(
            WarningCode.ALIASED_RESULTS, sound=bool(groups), mlir=False
        )
        return groups if may_alias else []

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        callee = state.analysis.callees[op]
        returned = convert_boundary_type(
            callee, get_function_type(callee).results[value.index], state
        )
        return with_tensor_shape(value, returned)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        state = rewriter.state
        callee = state.analysis.callees[op]
        state.rewritten_callees.add(callee)
        signature = get_buffer_signature(callee, state)
        for use in op.op_operands:
            if use.value.type.is_tensor:
                rewriter.replace_operand_with_buffer(
                    use, signature.inputs[use.index], CopyCode.CALL_LAYOUT
                )
        rewriter.retype_results(op, signature.results)
        _remove_ties(op)


def _remove_ties(op: Operation) -> None:
    """Untie the results of the declared function or call `op`: a result may be a new buffer."""
    if TIED_OPERANDS in op.definition.attrs and TIED_OPERANDS in op.attrs:
        op.set_attr(TIED_OPERANDS, None)


def _are_only_read(call: Operation, results: list[int], state: OneShotAnalysisState) -> bool:
    """Return whether the `results` of `call` are only read, so that aliasing is unobservable."""
    for index in results:
        for use in call.results[index].uses:
            operand_info = state.operand_infos[use]
            if (
                operand_info.writes
                or operand_info.edges
                or use.owner.definition.has_any_trait(traits.TERMINATOR)
            ):
                return False
    return True


MODELS: Final[dict[OpDefinition, BufferizableOpInterface]] = {
    func.FUNC: FuncOpModel(),
    func.RETURN: ReturnOpModel(),
    func.CALL: CallOpModel(),
}
