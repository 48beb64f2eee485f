"""Measures a program under other options.

An outcome does not depend on the baseline, and `marshal` accepts it. Another process can therefore
start these trials as soon as it has parsed the program.
"""

from typing import Final, TypedDict

from analysis.driver.option_changes import OptionChange, get_option_changes
from analysis.driver.trials import TrialBudget, run_preprocessing_trial, run_trial
from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions
from analysis.one_shot.model_registry import ModelRegistry
from analysis.report.builder import get_distinct_warnings
from analysis.report.fixes.trial import CostKey, sum_weights_by_key
from analysis.report.fixes.written_arguments import WrittenArgument, find_written_arguments
from ir.core.operation import Value, walk_pre_order
from ir.core.traits import INDEXED_ACCESS
from ir.dialects import linalg, tensor

_MAX_UPDATE_CHAIN: Final = 16  # The number of ops that are searched for the start of an update.


class OptionOutcome(TypedDict):
    costs: list[int]  # From `Costs.serialize`. Empty if the trial rejects the options.
    weights: dict[CostKey, int]
    written_arguments: set[WrittenArgument]
    # The source offset and the code of each miscompilation by the MLIR pass that the trial enabled.
    warnings: list[tuple[int, str]]


type OptionOutcomes = dict[str, OptionOutcome]  # By `get_outcome_key`.


def get_outcome_key(options: BufferizationOptions, change: OptionChange) -> str:
    """Return a key that is equal for two trials on one program only if their outcomes are."""
    changed = change.apply_to(options)
    if changed.optimize:  # This implies `allow_return_allocs_from_loops`.
        changed = changed._replace(allow_return_allocs_from_loops=True)
    return f"{change.description}: {changed}"


def run_speculative_trials(parsed: PassContext, options: BufferizationOptions) -> OptionOutcomes:
    """Try the changes of `options` that the fix search most likely needs. This consumes `parsed`.

    These are `optimize` and one form of empty tensor elimination, which together take about as
    long as the report and its edit trials.
    """
    selected = [{"optimize"}]
    if any(op.definition is tensor.PAD for op in walk_pre_order(parsed.program.module)):
        selected.append({"generalize_pad", "eliminate_empty_tensors"})
    elif may_eliminate_empty_tensor(parsed, options):
        selected.append({"eliminate_empty_tensors"})
    changes = [change for change in get_option_changes(options) if set(change.changes) in selected]
    return run_option_trials(parsed, options, changes[: TrialBudget(parsed.program).option_count])


def may_eliminate_empty_tensor(context: PassContext, options: BufferizationOptions) -> bool:
    """Return False if empty tensor elimination would neither change `context` nor warn."""
    models = ModelRegistry(context, options)
    for op in walk_pre_order(context.program.module):
        uses = models.get_unfiltered_model(op.definition).get_subset_insertion_operands(op)
        if uses is not None and _may_come_from_empty_tensor(uses[0].value):
            return True
    return False


def _may_come_from_empty_tensor(value: Value) -> bool:
    """Return False if `value` updates a slice or a reshape, at which that pass stops."""
    if not value.type.is_tensor:
        return False
    for _ in range(_MAX_UPDATE_CHAIN):
        op = value.defining_op
        if op is None:
            break
        view = op.definition.tensor_view
        if view is not None and not view.is_cast:
            return view.is_reshape and view.get_source(op).value.type is value.type
        is_update = linalg.is_structured(op) or op.definition.has_any_trait(INDEXED_ACCESS)
        if not is_update or op.definition.init_group_index < 0:
            break
        value = op.inits[value.index].value
    return True


def run_option_trials(
    parsed: PassContext, options: BufferizationOptions, changes: list[OptionChange]
) -> OptionOutcomes:
    """Return the outcome of each of `changes` to `options`. This consumes `parsed`."""
    outcomes: OptionOutcomes = {}
    for change in changes:
        context = parsed if change is changes[-1] else parsed.clone()
        outcomes[get_outcome_key(options, change)] = _run_option_trial(context, options, change)
        if context is not parsed:
            context.break_cycles()  # The next trial reuses this memory.
    return outcomes


def _run_option_trial(
    context: PassContext, options: BufferizationOptions, change: OptionChange
) -> OptionOutcome:
    outcome: OptionOutcome = {
        "costs": [],
        "weights": {},
        "written_arguments": set(),
        "warnings": [],
    }
    if "eliminate_empty_tensors" in change.changes:
        from analysis.passes.empty_tensor_elimination import WARNING_CODES  # noqa: PLC0415

        trial = run_preprocessing_trial(context, change.apply_to(options))
        outcome["warnings"] = get_distinct_warnings(
            [warning for warning in context.warnings if warning.code in WARNING_CODES]
        )
    else:
        trial = run_trial(context, change.apply_to(options))
    if trial is not None and not outcome["warnings"]:
        outcome["costs"] = trial.costs.serialize()
        outcome["weights"] = sum_weights_by_key(trial.statistics)
        outcome["written_arguments"] = find_written_arguments(trial.statistics)
    return outcome
