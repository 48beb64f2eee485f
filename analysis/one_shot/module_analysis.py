"""Runs One-Shot Analysis on a module: builds, decides and summarizes each unit, callees first."""

from typing import Final

from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions
from analysis.interface.soundness_fixes import SoundnessFixes, WarningCode
from analysis.one_shot.alias_graph import build_alias_graph
from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.analysis import OneShotAnalysis
from analysis.one_shot.function_order import sort_callees_first
from analysis.one_shot.function_summaries import summarize_function
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from analysis.one_shot.summary import FunctionSummary
from ir.core.diagnostics import IRError
from ir.core.opaque import get_opaque_syntax
from ir.core.operation import Operation
from ir.core.symbols import has_single_block
from ir.core.traits import ISOLATED, SYMBOL_TABLE, UNREGISTERED
from ir.core.types import FunctionType
from ir.dialects import builtin, func
from ir.dialects.common.functions import get_function_type

_NO_CODES: Final[frozenset[WarningCode]] = frozenset()
_MAX_FIXPOINT_ITERATIONS: Final = 8
# These ops are unregistered here. In MLIR they are symbol tables, whose bodies it skips.
_UPSTREAM_SYMBOL_TABLES: Final[frozenset[str]] = frozenset(
    """emitc.class emitc.file gpu.module irdl.dialect llvm.comdat shape.function_library
    spirv.module transform.with_pdl_patterns""".split()
)


def analyze_module(
    context: PassContext,
    options: BufferizationOptions,
    disabled_codes: frozenset[WarningCode] = _NO_CODES,
) -> OneShotAnalysisState:
    """Analyze the module of `context`. This renumbers its ops, but does not otherwise modify it.

    For each soundness fix in `disabled_codes`, the analysis follows MLIR 22 instead.
    """
    state = OneShotAnalysisState(context, options, SoundnessFixes(disabled_codes))
    analysis = OneShotAnalysis(state)
    module = context.program.module
    if options.bufferize_function_boundaries:
        modules = state.modules = [module]
        for current_module in modules:
            _analyze_functions(state, analysis, current_module)
            if options.nested_modules:
                modules += [op for op in current_module.body.ops if _is_module_like(op)]
    else:
        is_skipped = options.copy_before_write
        _analyze_unit(state, analysis, AnalysisUnit(module, not is_skipped, is_skipped))
    return state


def _analyze_functions(
    state: OneShotAnalysisState, analysis: OneShotAnalysis, module: Operation
) -> None:
    options = state.options
    functions = [op for op in module.body.ops if op.definition.function is not None]
    if options.copy_before_write:
        state.unanalyzed_functions.update(functions)
    elif excluded := options.no_analysis_func_filter:
        state.unanalyzed_functions.update(
            [function for function in functions if function.get_str_attr("sym_name") in excluded]
        )
    ordered = sort_callees_first(functions, state.call_graph)
    latest_summaries: dict[FunctionType, FunctionSummary] = {}
    for function in ordered:
        if _analyze_function(state, analysis, function) and not _has_opaque_return(function):
            summary = _share_summary(summarize_function(state, function), latest_summaries)
            state.set_summary(function, summary)
    remaining = set(functions) - set(ordered) if len(ordered) < len(functions) else set()
    components = state.call_graph.compute_sccs() if remaining else []
    for component in components:
        group = [function for function in component if function in remaining]
        if not (state.optimize and _summarize_recursive_component(state, analysis, group)):
            for function in group:
                _analyze_function(state, analysis, function)
    for op in get_non_function_ops(module, options):
        # MLIR analyzes only functions. Of the other ops, a declared initializer is isolated too.
        is_initializer = op.definition.has_any_trait(ISOLATED) and state.get_model(op).is_known
        is_analyzed = is_initializer and not options.copy_before_write
        _analyze_unit(state, analysis, AnalysisUnit(op, is_analyzed, options.copy_before_write))


def _share_summary(
    summary: FunctionSummary, latest_summaries: dict[FunctionType, FunctionSummary]
) -> FunctionSummary:
    """Return the latest summary of the same type if it equals `summary`. Else record `summary`."""
    latest = latest_summaries.get(summary.type)
    if latest is not None and latest.is_equal(summary):
        return latest
    latest_summaries[summary.type] = summary
    return summary


def _has_opaque_return(function: Operation) -> bool:
    """Return whether an opaque op, such as `onnx.Return`, ends `function`."""
    return any(
        not block.terminator.successors and get_opaque_syntax(block.terminator) is not None
        for block in function.regions[0].blocks
    )


def _analyze_function(
    state: OneShotAnalysisState, analysis: OneShotAnalysis, function: Operation
) -> bool:
    """Analyze `function`. Return False if the options exclude it from the analysis."""
    is_skipped = function in state.unanalyzed_functions
    unit_count = len(state.units)
    try:
        _analyze_unit(state, analysis, AnalysisUnit(function, not is_skipped, is_skipped))
    except IRError:
        if not state.is_filtered_function(function):
            raise
        # MLIR 22 accepts this function without analysis, so resolve the conflict by a copy.
        state.discard_units(unit_count)
        unit = AnalysisUnit(function, True, False)
        unit.may_copy_required_writes = True
        _analyze_unit(state, analysis, unit)
    return not is_skipped


def _summarize_recursive_component(
    state: OneShotAnalysisState, analysis: OneShotAnalysis, group: list[Operation]
) -> bool:
    """Compute the summaries of the mutually recursive functions `group` as a least fixpoint.

    Return False, and leave `group` unanalyzed, if the iteration does not apply or does not
    converge.
    """
    if any(
        member in state.unanalyzed_functions or not func.get_return_ops(member) for member in group
    ):
        return False
    for function in group:
        state.set_summary(function, FunctionSummary(get_function_type(function)))
    for _ in range(_MAX_FIXPOINT_ITERATIONS):
        unit_count, widened = len(state.units), False
        for function in group:
            _analyze_function(state, analysis, function)
        for function in group:
            widened = (
                state.summaries[function].widen(summarize_function(state, function)) or widened
            )
        if not widened:
            return True
        state.discard_units(unit_count)
    for function in group:
        state.set_summary(function, None)
    return False


def get_non_function_ops(module: Operation, options: BufferizationOptions) -> list[Operation]:
    """Return the top-level ops of `module` that are neither functions nor symbol tables."""
    return [
        op
        for op in module.body.ops
        if op.definition.function is None
        and not is_symbol_table(op)
        and not (options.nested_modules and _is_module_like(op))
    ]


def _is_module_like(op: Operation) -> bool:
    """Return whether `op` is a module, or an unknown op that only groups functions or modules."""
    if not op.definition.has_any_trait(UNREGISTERED):
        return op.definition is builtin.MODULE
    if is_symbol_table(op) or not has_single_block(op) or op.body.arguments:
        return False
    return not (op.op_operands or op.results) and any(
        child.definition.function is not None or _is_module_like(child) for child in op.body.ops
    )


def is_symbol_table(op: Operation) -> bool:
    return op.definition.has_any_trait(SYMBOL_TABLE) or op.name in _UPSTREAM_SYMBOL_TABLES


def _analyze_unit(
    state: OneShotAnalysisState, analysis: OneShotAnalysis, unit: AnalysisUnit
) -> None:
    state.units.append(unit)
    build_alias_graph(state, unit)
    if not unit.is_analyzed:
        for access in unit.operands:
            access.in_place = unit.copy_before_write and not access.writes
        if not unit.copy_before_write:
            for access in unit.must_be_in_place:
                access.in_place = True
        return
    analysis.analyze_unit(unit)
    errors: list[IRError] = []
    # MLIR 22 verifies no loop of a filtered function. Copy insertion handles any yielded value.
    for op in unit.region_ops:
        if op.definition.loop is not None and state.is_filtered_function(unit.op):
            continue
        try:
            state.get_model(op).verify_analysis(op, state)
        except IRError as error:
            errors.append(error)
    if errors:
        errors[0].additional_errors = errors[1:]
        raise errors[0]


def needs_copy_of_contents(access: OperandInfo, copy_before_write: bool = False) -> bool:
    """Return whether the new buffer of the out-of-place `access` needs the operand's contents."""
    return access.is_read and (copy_before_write or len(access.tensor.definitions) > 0)
