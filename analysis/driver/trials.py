"""Bufferizes variants of a program, to measure what a fix saves."""

from typing import Final, final

from analysis.driver.one_shot_pipeline import Goal, OneShotPipeline, build_pipeline
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCode
from analysis.interface.options import BufferizationOptions, has_extra_passes
from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.miscompile_warnings import find_miscompile_warnings
from analysis.one_shot.module_analysis import analyze_module
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.builder import get_distinct_warnings
from analysis.report.costs.statistics import BufferStatistics, count_tensor_loops
from analysis.report.fixes.trial import Trial
from ir.core.diagnostics import InternalError, IRError
from ir.core.operation import Value
from ir.core.program import Program

MAX_EDIT_TRIALS: Final = 12
_OPS_FOR_TRIALS: Final = 60_000  # The total op count of all trials; at least one trial runs.
_CHARACTERS_PER_OP: Final = 2000  # Converts the parse time of large constants into ops.


@final
class TrialBudget:
    """The number of trials that remain for one program. Options also get the unused edit trials."""

    def __init__(self, program: Program) -> None:
        size = program.op_count + len(program.source.text) // _CHARACTERS_PER_OP
        total = max(_OPS_FOR_TRIALS // max(size, 1), 1)
        self.edit_count: int = min(total - total // 3, MAX_EDIT_TRIALS)
        self.option_count: int = total - self.edit_count


def analyze_program(context: PassContext, options: BufferizationOptions) -> OneShotAnalysisState:
    """Run the passes that precede the rewrite on `context`, and return the analysis."""
    return build_pipeline(context, options, Goal.COSTS).analyze().analysis


def run_trial(
    context: PassContext,
    options: BufferizationOptions,
    baseline: OneShotAnalysisState | None = None,
) -> Trial | None:
    """Bufferize the program of `context` in place, and return its costs.

    Return None on failure, or without a rewrite if the decisions are those of `baseline`.
    """
    return _measure_pipeline(build_pipeline(context, options, Goal.COSTS), options, baseline)


def run_preprocessing_trial(context: PassContext, options: BufferizationOptions) -> Trial | None:
    """Like `run_trial`, but return None if the passes before the analysis change nothing."""
    pipeline = build_pipeline(context, options, Goal.COSTS)
    preprocessing_passes = pipeline.tensor_passes[:-1]
    del pipeline.tensor_passes[:-1]
    try:
        changes = [current_pass(context) for current_pass in preprocessing_passes]
    except IRError, InternalError:
        return None
    return _measure_pipeline(pipeline, options) if any(changes) else None


def _measure_pipeline(
    pipeline: OneShotPipeline,
    options: BufferizationOptions,
    baseline: OneShotAnalysisState | None = None,
) -> Trial | None:
    context = pipeline.context
    try:
        state = pipeline.analyze().analysis
        if baseline is not None and _locate_conflicts(state) == _locate_conflicts(baseline):
            return None
        miscompile_warnings = find_miscompile_warnings(state)
        while_counts = count_tensor_loops(state)
        unbufferized_ops = pipeline.rewrite(verify=False)  # The IR is measured and discarded.
    except IRError, InternalError:
        return None
    statistics = BufferStatistics(context, options.assume_dim, while_counts)
    statistics.count_buffer_ops(include_rearrangements=False)
    warnings = get_distinct_warnings(miscompile_warnings + context.warnings)
    return Trial(state, statistics, warnings, unbufferized_ops)


def _locate_conflicts(state: OneShotAnalysisState) -> set[int]:
    return {operand.use.source_offset for operand in state.out_of_place_operands}


def parse_edited_text(request: CompileRequest) -> PassContext | None:
    """Return the program of `request`, or None if an edit has made its text invalid."""
    try:
        return parse_request(request)
    except IRError, InternalError:
        return None


def run_text_trial(request: CompileRequest) -> Trial | None:
    context = parse_edited_text(request)
    return None if context is None else run_trial(context, request.options)


def may_heuristic_remove_copy(baseline: OneShotAnalysisState, statistics: BufferStatistics) -> bool:
    """Return False if every heuristic makes the copies of `baseline`, which are in `statistics`."""
    return _may_copy_depend_on_empty_tensor(baseline, statistics) or not all(
        _conflicts_in_any_order(operand) or _is_empty_tensor(operand.use.value, baseline)
        for operand in baseline.out_of_place_operands
    )


def may_heuristic_save(
    baseline: OneShotAnalysisState, statistics: BufferStatistics, options: BufferizationOptions
) -> bool:
    """Return False if the decisions under `options` cannot cost less than those of `baseline`.

    `options` differ from those of `baseline` only in the heuristic. This renumbers the IR of
    `baseline`, which must not have been rewritten, and takes a third of the time of a trial.
    """
    try:
        variant = analyze_module(baseline.context, options)
    except IRError, InternalError:
        return False
    changed = [
        old
        for old, new in zip(baseline.operands_by_id, variant.operands_by_id, strict=False)
        if old.in_place != new.in_place
    ]
    if not changed or _may_copy_depend_on_empty_tensor(baseline, statistics):
        return bool(changed)
    for operand in changed:
        if not operand.in_place and not _is_empty_tensor(operand.use.value, baseline):
            return True
    return _count_new_buffers(variant) < _count_new_buffers(baseline)


def _may_copy_depend_on_empty_tensor(
    baseline: OneShotAnalysisState, statistics: BufferStatistics
) -> bool:
    """An empty tensor is a new buffer whether it is used in place or not.

    That decision matters to a copy only through another pass, or if a loop yields that buffer.
    """
    return has_extra_passes(baseline.options) or any(
        copy.cause.code is CopyCode.LOOP_YIELD for copy in statistics.copies
    )


def _conflicts_in_any_order(operand: OperandInfo) -> bool:
    """Return whether the conflict of `operand` involves no alias, and so no other decision."""
    reason = operand.out_of_place_reason
    if reason is None or reason.write is not operand:
        return False
    return operand.tensor is (reason.tensor if reason.read is None else reason.read.tensor)


def _is_empty_tensor(value: Value, state: OneShotAnalysisState) -> bool:
    tensor = state.tensor_infos[value]
    return not tensor.definitions and tensor.model.bufferizes_to_allocation(value)


def _count_new_buffers(state: OneShotAnalysisState) -> int:
    """Return the number of out-of-place operands and of empty tensors that are used in place."""
    operands = state.operands_by_id
    used_in_place = {operand.use.value for operand in operands if operand.in_place}
    empty_count = len([value for value in used_in_place if _is_empty_tensor(value, state)])
    return empty_count + len([operand for operand in operands if not operand.in_place])
