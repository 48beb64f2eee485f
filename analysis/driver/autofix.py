"""Applies safe fixes to a program's text, repeatedly, until none remains.

One trial evaluates an edit in every function at once, by the costs of that function. The number of
trials is therefore independent of the number of functions.
"""

import gc
from typing import Final, NamedTuple, final

from analysis.driver.pipeline import run_analysis, select_snapshot
from analysis.driver.request import CompileRequest, parse_request
from analysis.driver.trials import MAX_EDIT_TRIALS, analyze_program, run_text_trial
from analysis.report.findings import FindingsBuilder
from analysis.report.fixes.proposals import FixProposer, get_operand_ids
from analysis.report.fixes.text_edits import Patch
from analysis.report.fixes.trial import Costs, Trial
from analysis.report.fixes.written_arguments import WrittenArgument, find_written_arguments
from analysis.report.origins import OriginResolver
from ir.core.diagnostics import Source

_MAX_ROUNDS: Final = 10
_MAX_BISECTION_TRIALS: Final = 48  # In one round, to isolate the edits that fail a whole trial.


class AutofixResult(NamedTuple):
    source: Source
    fix_count: int
    before: Costs
    after: Costs
    is_complete: bool  # False if a limit ended the search, so that safe fixes may remain.


class _Finding(NamedTuple):
    function: str | None
    operand_ids: list[int]  # The costliest first.


class _Candidate(NamedTuple):
    """An edit of `function` for the findings with the indices `findings`."""

    function: str | None
    patch: Patch
    findings: list[int]


@final
class _Measurement:
    """What the search needs from a `Trial`. It holds no IR, so that the IR can be freed."""

    def __init__(self, source: Source, trial: Trial) -> None:
        statistics = trial.statistics
        self.source = source
        self.costs: Costs = trial.costs
        self._function_costs = trial.compute_function_costs()
        self._written: dict[str | None, set[WrittenArgument]] = {}
        for argument in find_written_arguments(statistics):
            self._written.setdefault(argument[0], set()).add(argument)
        builder = FindingsBuilder(statistics, trial.analysis.operands_by_id, OriginResolver(()))
        self.findings: list[_Finding] = [
            _Finding(statistics.names.get_enclosing_name(group.costliest.function), operand_ids)
            for group in builder.groups
            if (operand_ids := get_operand_ids(group))
        ]

    def get_function_costs(self, function: str | None) -> Costs:
        return self._function_costs.get(function) or Costs()

    def writes_more(self, other: _Measurement, function: str | None) -> bool:
        """Return whether `function` writes an argument that it leaves intact in `other`."""
        return not self._written.get(function, set()) <= other._written.get(function, set())

    def is_safe_improvement(self, other: _Measurement) -> bool:
        return self.costs.is_better_than(other.costs) and not any(
            self.writes_more(other, function) for function in self._written
        )


def apply_safe_fixes(request: CompileRequest) -> AutofixResult:
    """Return the fixed source of `request`, with the costs before and after."""
    request, _ = select_snapshot(request)
    options = request.options._replace(allow_return_allocs_from_loops=True)
    trial_request = request._replace(options=options)
    current = _measure_source(trial_request, request.source)
    if current is None:
        run_analysis(request, confirm_fixes=False)  # Raises, unless only the rewrite fails.
        return AutofixResult(request.source, 0, Costs(), Costs(), True)
    before, fix_count = current.costs, 0
    for _ in range(_MAX_ROUNDS):
        search = _SearchRound(trial_request._replace(source=current.source), current)
        current, applied_count = search.apply_best_edits()
        fix_count += applied_count
        if not applied_count:
            is_complete = search.remaining_bisections > 0
            return AutofixResult(current.source, fix_count, before, current.costs, is_complete)
    return AutofixResult(current.source, fix_count, before, current.costs, not current.findings)


def _measure_source(request: CompileRequest, source: Source) -> _Measurement | None:
    gc.collect(0)  # Jobs run with the collector disabled, and the last trial's IR is cyclic.
    trial = run_text_trial(request._replace(source=source))
    return None if trial is None else _Measurement(source, trial)


@final
class _SearchRound:
    """Finds the best safe edit for each finding of `baseline`, the measurement of `request`."""

    def __init__(self, request: CompileRequest, baseline: _Measurement) -> None:
        self._request = request
        self._baseline = baseline
        self._latest = baseline
        self.remaining_bisections: int = _MAX_BISECTION_TRIALS

    def apply_best_edits(self) -> tuple[_Measurement, int]:
        """Return the measurement of the edited program, and the number of findings fixed."""
        if not self._baseline.findings:
            return self._baseline, 0
        # An edit may affect the callers of its function, so the whole program is compared too.
        current = self._baseline
        applied: list[_Candidate] = []
        pending = [self._combine_edits(self._find_best_edits())]
        while pending:
            candidates = pending.pop()
            after = self._measure_edits(applied + candidates) if candidates else None
            if after is not None and after.is_safe_improvement(current):
                current = after
                applied += candidates
            else:
                pending += self._bisect_edits(candidates)
        return current, sum([len(candidate.findings) for candidate in applied])

    def _find_best_edits(self) -> list[tuple[_Candidate, Costs]]:
        """Return the best edit for all operands of each finding, or else for the costliest."""
        gc.collect()  # The analysis of the previous round has survived its trials.
        findings = self._baseline.findings
        proposer = FixProposer(analyze_program(parse_request(self._request), self._request.options))

        def propose_edits(index: int, operand_ids: list[int]) -> list[_Candidate]:
            return [
                _Candidate(findings[index].function, proposal.patch, [index])
                for proposal in proposer.propose_fixes(operand_ids)
                if proposal.preserves_semantics
            ]

        candidates: list[_Candidate] = []
        for index, finding in enumerate(findings):
            candidates += propose_edits(index, finding.operand_ids)
        confirmed = self._confirm_edits(candidates)
        unfixed = {candidate.findings[0] for candidate in candidates}
        unfixed.difference_update([candidate.findings[0] for candidate, _ in confirmed])
        candidates = []
        for index in sorted(unfixed):
            if len(findings[index].operand_ids) > 1:
                candidates += propose_edits(index, findings[index].operand_ids[:1])
        confirmed += self._confirm_edits(candidates)
        best: dict[int, tuple[_Candidate, Costs]] = {}
        for candidate, costs in sorted(confirmed, key=_get_edit_sort_key):
            best.setdefault(candidate.findings[0], (candidate, costs))
        return list(best.values())

    def _combine_edits(self, edits: list[tuple[_Candidate, Costs]]) -> list[_Candidate]:
        """Return for each function all its `edits`, if that improves on its first, or the first."""
        first_edits: dict[str | None, tuple[_Candidate, Costs]] = {}
        combined: dict[str | None, _Candidate] = {}
        for candidate, costs in edits:
            function = candidate.function
            if function not in combined:
                first_edits[function] = (candidate, costs)
                combined[function] = _Candidate(function, Patch(), [])
            if combined[function].patch.try_add_edits(candidate.patch.edits):
                combined[function].findings.extend(candidate.findings)
        chosen = {function: edit[0] for function, edit in first_edits.items()}
        combinations = [candidate for candidate in combined.values() if len(candidate.findings) > 1]
        for candidate, costs in self._confirm_edits(combinations):
            if costs.is_better_than(first_edits[candidate.function][1]):
                chosen[candidate.function] = candidate
        return list(chosen.values())

    def _confirm_edits(self, candidates: list[_Candidate]) -> list[tuple[_Candidate, Costs]]:
        """Return the `candidates` that safely improve their function, with its new costs."""
        batches: list[list[_Candidate]] = [[] for _ in range(MAX_EDIT_TRIALS)]
        counts: dict[str | None, int] = {}
        for candidate in candidates:
            count = counts.get(candidate.function, 0)
            if count < len(batches):
                batches[count].append(candidate)
                counts[candidate.function] = count + 1
        confirmed: list[tuple[_Candidate, Costs]] = []
        for batch in batches:  # The list grows while batches fail.
            after = self._measure_edits(batch) if batch else None
            if after is None:
                batches.extend(self._bisect_edits(batch))
                continue
            for candidate in batch:
                function = candidate.function
                costs = after.get_function_costs(function)
                if costs.is_better_than(self._baseline.get_function_costs(function)):
                    if not after.writes_more(self._baseline, function):
                        confirmed.append((candidate, costs))
        return confirmed

    def _bisect_edits(self, candidates: list[_Candidate]) -> list[list[_Candidate]]:
        """Return the halves of `candidates`, the first one last, or [] if they cannot be split."""
        if len(candidates) < 2 or self.remaining_bisections <= 0:
            return []
        self.remaining_bisections -= 2
        middle = len(candidates) // 2
        return [candidates[middle:], candidates[:middle]]

    def _measure_edits(self, candidates: list[_Candidate]) -> _Measurement | None:
        patch = Patch()
        for candidate in sorted(candidates, key=lambda candidate: candidate.patch.edits[0].start):
            patch.try_add_edits(candidate.patch.edits)
        source = patch.apply_to_source(self._request.source)
        if source.text == self._latest.source.text:
            return self._latest
        measurement = _measure_source(self._request, source)
        self._latest = measurement or self._latest
        return measurement


def _get_edit_sort_key(edit: tuple[_Candidate, Costs]) -> tuple[int, int, int, int]:
    """Sort by finding, and then the largest saving first, as the report does."""
    candidate, costs = edit
    return candidate.findings[0], costs.bytes_copied, costs.copies, costs.allocations
