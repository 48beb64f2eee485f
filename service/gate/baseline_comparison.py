"""Compares a checked file with its record in a baseline."""

from analysis.driver.diff import digest_unknown_factors
from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest
from service.gate.budget import CheckResult
from service.gate.checker import CheckTask
from service.gate.records import (
    FileRecord,
    create_record,
    find_factor_mismatches,
    find_layout_regressions,
    find_option_mismatch,
    find_regressions,
)
from service.gate.results import FileResult
from service.gate.version1 import find_version1_regressions, is_recordable_in_version1
from service.server.schemas.check import Violation


def compare_with_baseline(
    task: CheckTask,
    job: CompileRequest,
    checked: CheckResult,
    result: FileResult,
    is_updating: bool,
) -> None:
    """Set the `record` of `result`, and add each change to its `violations` or its `accepted`."""
    digests = digest_unknown_factors(job, checked.report)
    result.record = create_record(job, checked.report, digests)
    changes = _find_changes(job, checked, result.record, task.recorded, is_updating)
    is_version1 = task.recorded is not None and task.recorded.version == 1
    # A regression or a mismatch of options already decides the comparison.
    if task.recorded is not None and not is_version1 and all(c["warning"] for c in changes):
        changes += find_factor_mismatches(checked.report, digests, result.record, task.recorded)
    for change in changes:
        if is_updating or (is_version1 and not is_recordable_in_version1(change)):
            result.accepted.append(change)
        elif change["warning"] is None or (
            task.fail_on_warning and change["warning"] not in task.budget["ignore_warning"]
        ):
            result.violations.append(change)


def _find_changes(
    job: CompileRequest,
    checked: CheckResult,
    current: FileRecord,
    recorded: FileRecord | None,
    is_updating: bool,
) -> list[Violation]:
    report = checked.report
    copies, warnings = report["copies"], report["warnings"]
    if recorded is not None and recorded.version == 1:
        module = checked.module or run_bufferization(job, report=False).program.module
        return list(find_version1_regressions(module, report, recorded, job.options.assume_dim))
    mismatches = [] if recorded is None else list(find_option_mismatch(current, recorded))
    if mismatches and not is_updating:
        return mismatches
    recorded = recorded or FileRecord()
    return [
        *mismatches,
        *find_regressions(copies, warnings, current, recorded),
        *find_layout_regressions(report, current, recorded),
    ]
