"""Evaluates fixes for the costliest findings, and keeps the fixes that reduce the cost."""

from typing import TYPE_CHECKING, Final, final

from analysis.driver.option_changes import OptionChange, get_option_changes
from analysis.driver.option_trials import (
    OptionOutcome,
    get_outcome_key,
    may_eliminate_empty_tensor,
    run_option_trials,
)
from analysis.driver.request import CompileRequest
from analysis.driver.trials import (
    TrialBudget,
    analyze_program,
    may_heuristic_remove_copy,
    may_heuristic_save,
    parse_edited_text,
    run_trial,
)
from analysis.interface.context import PassContext
from analysis.interface.options import (
    clear_annotation_options,
    format_mlir_opt_flags,
    has_extra_passes,
    has_mlir_equivalent,
)
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.findings import FindingGroup, create_fix_entry
from analysis.report.fixes.proposals import FixProposer, Proposal, get_operand_ids
from analysis.report.fixes.trial import Costs, Trial, get_cost_key, sum_weights_by_key
from analysis.report.fixes.written_arguments import (
    WrittenArgument,
    find_written_arguments,
)
from ir.core.diagnostics import truncate_text
from ir.core.opaque import get_opaque_syntax
from ir.core.operation import walk_pre_order
from ir.core.traits import UNREGISTERED

if TYPE_CHECKING:
    from analysis.driver.pipeline import OutcomeWaiter
    from analysis.report.schema import Fix

MAX_FINDINGS: Final = 12
MAX_OPTION_TRIALS: Final = 5
_MIN_OPS_FOR_PRUNING: Final = 1000  # From this size, a heuristic must be able to remove a copy.


@final
class FixFinder:
    def __init__(self, request: CompileRequest, parsed: PassContext, before: Trial) -> None:
        """`parsed` is the unmodified program of `request`, and `before` has its costs."""
        program = parsed.program
        self._baseline = before
        self._options = request.options._replace(mlir_version=program.mlir_version)
        self._request = request._replace(options=self._options)
        self._parsed = parsed
        self._source = program.source
        self._state: OneShotAnalysisState | None = None
        self._has_opaque_ops: bool | None = None
        # The miscompilations of the MLIR passes that a trial enabled.
        self.warnings: list[tuple[int, str]] = []
        self._written_arguments: set[WrittenArgument] | None = None  # Of the baseline.
        self._budget = TrialBudget(program)
        self._edited: PassContext | None = None  # The program of the latest edit trial.
        parsed.cycle_breakers.append(self._release_edited_program)

    def add_fixes(
        self, groups: list[FindingGroup], wait_for_outcomes: OutcomeWaiter | None
    ) -> None:
        """Update the `fixes` of `groups`. Try only the options that `wait_for_outcomes` lacks."""
        groups = groups[:MAX_FINDINGS]
        edits: list[list[Fix]] = [[] for _ in groups]
        if _has_operands(groups):
            proposer = FixProposer(self._get_analysis())
            edits = [self._find_edit_fixes(proposer, get_operand_ids(group)) for group in groups]
        settings = self._find_option_fixes(groups, wait_for_outcomes)
        for index, group in enumerate(groups):
            candidates = sorted(edits[index], key=_get_saving_sort_key) + sorted(
                settings[index], key=_get_saving_sort_key
            )
            group.fixes[:] = sorted(
                candidates if edits[index] else candidates + group.fixes, key=_get_fix_sort_key
            )

    def _select_changes(self, groups: list[FindingGroup]) -> list[OptionChange]:
        codes = {group.costliest.cause.code for group in groups if group.costliest.is_copy}
        return [
            change
            for change in get_option_changes(self._options)
            if not change.codes or codes.intersection(change.codes)
        ][:MAX_OPTION_TRIALS]

    def _get_analysis(self) -> OneShotAnalysisState:
        """Return the baseline's analysis again, on IR that has not been rewritten."""
        if self._state is None:
            context = self._parsed.clone() if has_extra_passes(self._options) else self._parsed
            self._state = analyze_program(context, self._options)
        return self._state

    def _find_edit_fixes(self, proposer: FixProposer, operand_ids: list[int]) -> list[Fix]:
        """Return fixes for all `operand_ids`, or failing that for the first."""
        proposals = proposer.propose_fixes(operand_ids)
        fixes = self.validate_proposals(proposals)
        if proposals and not fixes and len(operand_ids) > 1:
            rejected = [proposal.patch.edits for proposal in proposals]
            proposals = proposer.propose_fixes(operand_ids[:1])
            return self.validate_proposals([p for p in proposals if p.patch.edits not in rejected])
        return fixes

    def validate_proposals(self, proposals: list[Proposal]) -> list[Fix]:
        """Return the `proposals` that reduce the cost. Without trials left, keep them as unsafe."""
        fixes: list[Fix] = []
        for proposal in proposals:
            fix = create_fix_entry(proposal.description)
            if self._budget.edit_count:
                self._budget.edit_count -= 1
                if not self._try_edit(proposal, fix):
                    continue
            fix["edits"] = proposal.patch.serialize_edits(self._source)
            fixes.append(fix)
        return fixes

    def _try_edit(self, proposal: Proposal, fix: Fix) -> bool:
        """Return whether `proposal` reduces the cost. If so, record its effects in `fix`."""
        self._release_edited_program()
        patch = proposal.ir_patch
        baseline: OneShotAnalysisState | None = None
        context: PassContext | None
        if patch is not None and self._can_patch_ir():
            context = patch.apply_to_clone(self._parsed)
            baseline = None if patch.duplicates else self._get_analysis()
        else:
            source = proposal.patch.apply_to_source(self._source)
            context = parse_edited_text(self._request._replace(source=source))
        if context is None:
            return False
        self._edited = context
        after = run_trial(context, self._options, baseline)
        if after is None or not after.costs.is_better_than(self._baseline.costs):
            return False
        self._record_saving(fix, after.costs)
        if proposal.preserves_semantics:
            known = self._get_written_arguments()
            _record_safety(fix, find_written_arguments(after.statistics, known))
        return True

    def _release_edited_program(self) -> None:
        """Free the latest edit trial, so that the next trial reuses its memory."""
        if self._edited is not None:
            self._edited.break_cycles()
            self._edited = None

    def _can_patch_ir(self) -> bool:
        """Return whether the proposals refer to the parsed IR, and their text means the same.

        The parser infers the extent and the types of an opaque op from the text around it.
        """
        if self._has_opaque_ops is None:
            ops = walk_pre_order(self._parsed.program.module)
            self._has_opaque_ops = any(
                op.definition.has_any_trait(UNREGISTERED) and get_opaque_syntax(op) is not None
                for op in ops
            )
        return self._get_analysis().context is self._parsed and not self._has_opaque_ops

    def _find_option_fixes(
        self, groups: list[FindingGroup], wait_for_outcomes: OutcomeWaiter | None
    ) -> list[list[Fix]]:
        """Return for each of `groups` the changes that reduce its cost. This consumes the IR."""
        options, statistics = self._options, self._baseline.statistics
        trial_count = self._budget.option_count + self._budget.edit_count
        changes = [
            item for item in self._select_changes(groups)[:trial_count] if self._may_save(item)
        ]
        outcomes = (wait_for_outcomes() if wait_for_outcomes and changes else None) or {}
        pending = [item for item in changes if get_outcome_key(options, item) not in outcomes]
        if pending:
            self._release_edited_program()
            outcomes.update(run_option_trials(self._parsed, options, pending))
        old_weights = sum_weights_by_key(statistics)
        keys = [get_cost_key(group.costliest, statistics) for group in groups]
        fixes: list[list[Fix]] = [[] for _ in groups]
        for change in changes:
            outcome = outcomes[get_outcome_key(options, change)]
            self.warnings += outcome["warnings"]
            if (fix := self._create_option_fix(change, outcome)) is not None:
                for index, key in enumerate(keys):
                    if outcome["weights"].get(key, 0) < old_weights[key]:
                        fixes[index].append(fix)
        return fixes

    def _create_option_fix(self, change: OptionChange, outcome: OptionOutcome) -> Fix | None:
        """Return the fix for `change`, or None if its `outcome` does not reduce the cost."""
        costs = Costs.deserialize(outcome["costs"]) if outcome["costs"] else None
        if costs is None or not costs.is_better_than(self._baseline.costs):
            return None
        fix = create_fix_entry(change.description)
        fix["options"] = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in change.changes.items()
        }
        if all(has_mlir_equivalent(name) for name in change.changes):
            options = clear_annotation_options(change.apply_to(self._options))
            fix["mlir_opt_flags"] = format_mlir_opt_flags(options)
        self._record_saving(fix, costs)
        if change.preserves_semantics:
            _record_safety(fix, outcome["written_arguments"] - self._get_written_arguments())
        return fix

    def _may_save(self, change: OptionChange) -> bool:
        """Return False if the trial of `change` is known not to be worthwhile."""
        options = change.apply_to(self._options)
        if "analysis_heuristic" in change.changes:
            state, statistics = self._get_analysis(), self._baseline.statistics
            is_small = self._parsed.program.op_count < _MIN_OPS_FOR_PRUNING
            return (is_small or may_heuristic_remove_copy(state, statistics)) and (
                may_heuristic_save(state, statistics, options)
            )
        if "eliminate_empty_tensors" in change.changes and not options.generalize_pad:
            return may_eliminate_empty_tensor(self._parsed, options)
        return True

    def _get_written_arguments(self) -> set[WrittenArgument]:
        if self._written_arguments is None:
            self._written_arguments = find_written_arguments(self._baseline.statistics)
        return self._written_arguments

    def _record_saving(self, fix: Fix, after: Costs) -> None:
        before = self._baseline.costs
        fix["saving"] = {
            "copies": before.copies - after.copies,
            "bytes_copied": before.bytes_copied - after.bytes_copied,
            "allocations": before.allocations - after.allocations,
            "bytes_allocated": before.bytes_allocated - after.bytes_allocated,
        }


def _record_safety(fix: Fix, new_writes: set[WrittenArgument]) -> None:
    """Mark `fix`, which preserves the semantics, safe unless it causes `new_writes`."""
    fix["safe"] = not new_writes
    if new_writes:
        function, name, _ = min(new_writes)
        fix["description"] += (
            f"; `@{truncate_text(function)}` then writes its argument `{truncate_text(name)}`"
        )


def _has_operands(groups: list[FindingGroup]) -> bool:
    """Return whether an out-of-place operand causes any of `groups`, so that an edit may help."""
    return any(group.costliest.cause.operand_id is not None for group in groups)


def _get_saving_sort_key(fix: Fix) -> list[int]:
    saving = fix["saving"]
    if saving is None:
        return [0, 0, 0]
    return [-saving["bytes_copied"], -saving["copies"], -saving["allocations"]]


def _get_fix_sort_key(fix: Fix) -> tuple[bool, bool]:
    """Sort `optimize` last, since it does not help users of mlir-opt; then safe fixes first."""
    return "optimize" in fix["options"], not fix["safe"]
