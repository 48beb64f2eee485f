"""Checks one file, locally or through a server."""

# A check that passes without a baseline skips these imports, to keep start-up fast.
# ruff: noqa: PLC0415

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from analysis.driver.request import CompileRequest
from analysis.interface.options import parse_options
from ir.core.diagnostics import IRError, Source
from ir.reader.decoding import decode_source
from service.cli.files import read_bytes
from service.cli.source_files import SourceFiles
from service.gate.budget import check_program, prepare_job
from service.gate.results import FileResult
from service.gate.source_positions import add_source_positions
from service.gate.violations import ViolationError, create_invalid_ir_violation, create_violation
from service.process import UserError, prepare_for_jobs

if TYPE_CHECKING:
    from analysis.report.schema import Finding, Report
    from service.gate.records import FileRecord
    from service.gate.server_checker import ServerChecker
    from service.server.schemas.check import Budget, Violation

_MAX_EXPLAINED_FINDINGS = 5


class CheckTask:
    """The inputs for checking one file. They are pickled and sent to a worker process."""

    def __init__(
        self,
        path: str,
        contents: bytes | None,
        options: dict[str, Any],
        models: Mapping[str, Any] | None,
        budget: Budget,
        verify: bool,
        fail_on_warning: bool,
        has_baseline: bool,
        recorded: FileRecord | None,
    ) -> None:
        self.path = path
        self.contents = contents  # Of standard input, which a worker cannot read.
        self.options = options
        self.models = models
        self.budget = budget
        self.verify = verify
        self.fail_on_warning = fail_on_warning
        self.has_baseline = has_baseline
        self.recorded = recorded


class Checker:
    def __init__(
        self,
        server: ServerChecker | None,
        is_updating: bool,
        use_color: bool,
        needs_anchors: bool,
        releases_ir: bool,
    ) -> None:
        self.server = server
        self.is_updating = is_updating
        self.use_color = use_color
        self.needs_anchors = needs_anchors
        self.releases_ir = releases_ir  # False if the process exits after one task.

    def __call__(self, task: CheckTask) -> FileResult:
        result = FileResult(task.path, [])
        source = Source("", result.name)
        try:
            data = read_bytes(task.path) if task.contents is None else task.contents
            source = decode_source(data, result.name)
            del data
            result = self._check_source(task, source)
        except IRError as error:
            source = getattr(error, "source", source)
            diagnostics = [diagnostic.to_dict() for diagnostic in source.create_diagnostics(error)]
            result.violations = [create_invalid_ir_violation(diagnostics)]
        except ViolationError as error:
            result.violations = [error.violation]
        except UserError as error:
            result.violations = [create_violation("unreadable", str(error))]
        except MemoryError:
            result.violations = [create_violation("no-answer", "out of memory")]
        except RecursionError:
            result.violations = [create_violation("invalid-ir", "the program is nested too deeply")]
        add_source_positions(result, SourceFiles(task.path))
        if self.needs_anchors:
            from service.gate.sarif import add_source_anchors

            add_source_anchors(result, source.text)
        return result

    def _check_source(self, task: CheckTask, source: Source) -> FileResult:
        job = CompileRequest(source, parse_options(task.options), task.models, prepare_for_jobs())
        job = prepare_job(job, task.budget)
        if self.server is None:
            checked = check_program(job, task.budget, task.verify, task.has_baseline)
        else:
            checked = self.server.check_source(task, source)
        report = checked.report
        result = FileResult(task.path, checked.violations, report)
        if task.has_baseline:
            from service.gate.baseline_comparison import compare_with_baseline

            compare_with_baseline(task, job, checked, result, self.is_updating)
        if result.violations:
            result.explanation = self._explain_violations(report, source, result.violations)
        if self.releases_ir and checked.release_ir is not None:
            checked.release_ir()
        return result

    def _explain_violations(
        self, report: Report, source: Source, violations: list[Violation]
    ) -> str:
        """Render the findings that contain the blamed copies.

        For a regression, omit the copies of a finding that the baseline already has.
        """
        from analysis.report.changes.comparison import create_copy_findings
        from analysis.report.text import render_finding

        copies = report["copies"]
        blamed = {
            (c["code"], c["line"], c["column"]) for entry in violations for c in entry["copies"]
        }
        indices = {n for n, c in enumerate(copies) if (c["code"], c["line"], c["column"]) in blamed}
        is_regression = all(
            entry["code"] == "regression" for entry in violations if entry["copies"]
        )
        findings: list[Finding] = []
        for finding in report["findings"]:
            selected = [index for index in finding["copies"] if index in indices]
            if is_regression and len(selected) < len(finding["copies"]):
                findings += create_copy_findings(report, selected)
            elif selected:
                findings.append(finding)
        shown = findings[:_MAX_EXPLAINED_FINDINGS]
        read_line = SourceFiles(source.name).read_line
        return "\n".join(
            render_finding(entry, source, self.use_color, read_line=read_line) for entry in shown
        )
