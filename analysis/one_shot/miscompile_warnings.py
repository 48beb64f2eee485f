"""Finds the operands that MLIR 22 may miscompile, by analyzing again without soundness fixes."""

from typing import Final

from analysis.interface.copy_causes import CopyCode, Label, MiscompileWarning, create_operand_label
from analysis.interface.soundness_fixes import MISCOMPILE_DESCRIPTIONS, WarningCode
from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.model_registry import is_in_filtered_forall
from analysis.one_shot.module_analysis import analyze_module, needs_copy_of_contents
from analysis.one_shot.races import add_race_warnings
from analysis.one_shot.state import OneShotAnalysisState
from ir.core.diagnostics import IRError
from ir.core.operation import OpOperand
from ir.core.symbols import find_nearest_symbol_table

_ALL_CODES: Final[frozenset[WarningCode]] = frozenset(
    [*MISCOMPILE_DESCRIPTIONS, WarningCode.UNMODELED_OP]
)


def find_miscompile_warnings(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    """Return a warning for each necessary copy that MLIR 22 omits, and for each data race.

    Call this before the rewrite, since it analyzes the tensor IR again.
    """
    warnings = [
        *state.warnings,
        *_find_nested_module_copies(state),
        *_find_filtered_insertions(state),
        *_find_copied_required_writes(state),
        *_find_stores_of_unmodeled_results(state),
    ]
    if _may_differ_from_mlir(state):
        warnings += _attribute_copies_to_fixes(state)
    return add_race_warnings(state, warnings)


def _create_write_warning(code: WarningCode, access: OperandInfo) -> MiscompileWarning:
    return MiscompileWarning(code, create_operand_label("write", access.use))


def _find_nested_module_copies(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    """Warn about the copies in nested modules, which MLIR 22 omits without function boundaries."""
    if state.options.bufferize_function_boundaries:
        return []
    copied = state.out_of_place_operands
    if state.options.copy_before_write:
        copied = [access for access in state.operands_by_id if not access.in_place]
    return [
        _create_write_warning(WarningCode.NESTED_MODULE, access)
        for access in copied
        if find_nearest_symbol_table(access.op) is not state.context.program.module
    ]


def _find_filtered_insertions(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    if not state.options.dialect_filter:
        return []
    return [
        _create_write_warning(WarningCode.FILTERED_FORALL, access)
        for access in state.operands_by_id
        if access.use.index == 1 and is_in_filtered_forall(access.op, state.models)
    ]


def _find_copied_required_writes(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    """Warn about the writes that MLIR 22 leaves in place, unchecked, in a filtered function."""
    warnings: list[MiscompileWarning] = []
    for unit in state.units:
        if not unit.may_copy_required_writes:
            continue
        for access in unit.operands:
            reason = access.out_of_place_reason
            if reason is not None and access.writes and _must_be_in_place(access):
                is_assumed = reason.code == CopyCode.READ_ONLY and not reason.tensor.model.is_known
                code = WarningCode.UNMODELED_OP if is_assumed else WarningCode.FILTERED_FUNCTION
                warnings.append(_create_write_warning(code, access))
    return warnings


def _find_stores_of_unmodeled_results(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    """Warn about stores to a global of a buffer that comes from a loop that only oneshot models.

    That buffer is read-only in MLIR 22, which then replaces it by an uninitialized one.
    """
    if WarningCode.GLOBAL_STORE not in state.soundness_fixes.applied_codes:
        return []
    read_only_sets = {
        state.tensor_infos[result].alias_set
        for unit in state.units
        for op in unit.region_ops
        if not state.get_model(op).is_modeled_in_mlir()
        for result in op.results
        if result.type.is_tensor
    }
    return [
        _create_write_warning(WarningCode.GLOBAL_STORE, access)
        for access in state.operands_by_id
        if access.op.definition.global_access is not None
        and access.tensor.alias_set in read_only_sets
    ]


def _must_be_in_place(access: OperandInfo) -> bool:
    return access.model.must_bufferize_in_place(access.use)


def _may_differ_from_mlir(state: OneShotAnalysisState) -> bool:
    """Return whether a soundness fix can have added a copy, or the contents of one."""
    applied_codes = state.soundness_fixes.applied_codes
    return len(applied_codes) > 0 and (
        len(state.out_of_place_operands) > 0
        or WarningCode.GLOBAL_STORE in applied_codes  # MLIR rejects stores that need no copy.
        or any(
            unit.copy_before_write or state.is_filtered_function(unit.op) for unit in state.units
        )
        or len(_find_copied_yields(state)) > 0
    )


def _attribute_copies_to_fixes(state: OneShotAnalysisState) -> list[MiscompileWarning]:
    """Return a warning for each pair of a copy and a soundness fix that causes it.

    First disable one fix at a time. That misses a copy that two fixes each cause, so then enable
    one fix at a time.
    """
    warnings: list[MiscompileWarning] = []
    explained: set[OpOperand] = set()
    codes = sorted(state.soundness_fixes.applied_codes - {WarningCode.FALSE_ACCESS})
    has_interactions = False
    for code in codes:
        trial = _analyze_without_fixes(state, frozenset([code]))
        if trial is not None:
            has_interactions = has_interactions or len(trial.soundness_fixes.applied_codes) > 0
            for use, label in _find_decision_differences(state, trial).items():
                explained.add(use)
                warnings.append(MiscompileWarning(code, label))
    reference = _analyze_without_fixes(state, _ALL_CODES) if has_interactions else None
    if reference is None:
        return warnings
    differences = _find_decision_differences(state, reference)
    unexplained = [use for use in differences if use not in explained]
    if not unexplained:
        return warnings
    for code in sorted(reference.soundness_fixes.skipped_codes):
        trial = _analyze_without_fixes(state, _ALL_CODES - {code})
        isolated = {} if trial is None else _find_decision_differences(trial, reference)
        warnings += [MiscompileWarning(code, isolated[u]) for u in unexplained if u in isolated]
    if warnings:
        return warnings
    # Only a combination of fixes causes the copy.
    return [MiscompileWarning(code, differences[use]) for use in unexplained for code in codes]


def _analyze_without_fixes(
    state: OneShotAnalysisState, disabled_codes: frozenset[WarningCode]
) -> OneShotAnalysisState | None:
    """Analyze the module of `state` again. Return None if that analysis rejects it."""
    try:
        return analyze_module(state.context, state.options, disabled_codes)
    except IRError:
        return None


def _find_decision_differences(
    fixed_state: OneShotAnalysisState, unfixed_state: OneShotAnalysisState
) -> dict[OpOperand, Label]:
    """Map each operand that only `fixed_state` copies to the location that its warning shows."""
    differences: dict[OpOperand, Label] = {}
    for unit in fixed_state.units:
        is_filtered = unit.is_analyzed and fixed_state.is_filtered_function(unit.op)
        for access in unit.operands:
            other = unfixed_state.operand_infos[access.use]
            is_in_place = _must_be_in_place(other) if is_filtered else other.in_place
            is_uncopied = is_in_place or (access.model.is_known and not other.model.is_known)
            reason = access.out_of_place_reason
            if is_uncopied and reason is not None:
                differences[access.use] = create_operand_label("write", reason.write.use)
            elif not is_in_place and needs_copy_of_contents(access, unit.copy_before_write):
                if not needs_copy_of_contents(other, unit.copy_before_write):
                    differences[access.use] = create_operand_label("write", access.use)
    unfixed_yields = set(_find_copied_yields(unfixed_state))
    for use in _find_copied_yields(fixed_state):
        if use not in unfixed_yields:
            differences.setdefault(use, create_operand_label("yield", use))
    return differences


def _find_copied_yields(state: OneShotAnalysisState) -> list[OpOperand]:
    """Return the in-place yields that a loop copies because of what they alias.

    Those alias a tensor from outside the loop or another iter_arg. They are not decisions, but
    they depend on the alias sets, and thus on the soundness fixes.
    """
    yields: list[OpOperand] = []
    for unit in state.units:
        for op in unit.region_ops:
            loop = op.definition.loop
            if loop is None or not loop.has_iter_args or not state.get_model(op).is_known:
                continue
            iter_args = op.body.arguments[len(op.body.arguments) - len(op.results) :]
            carried = {state.tensor_infos[a].alias_set for a in iter_args if a.type.is_tensor}
            for use in op.body.terminator.op_operands:
                if use.value.type.is_tensor and state.operand_infos[use].in_place:
                    aliases = state.tensor_infos[use.value].alias_set
                    own_aliases = state.tensor_infos[iter_args[use.index]].alias_set
                    if aliases.has_member_outside(op.body) or (
                        aliases in carried and aliases is not own_aliases
                    ):
                        yields.append(use)
    return yields
