"""The entry points that every interface calls: from source text to IR text and a report."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from analysis.driver.one_shot_pipeline import Goal, OneShotPipeline, build_pipeline
from analysis.driver.pass_manager import Stage, StageTimer
from analysis.driver.request import CompileRequest, parse_request
from analysis.driver.snapshots import build_timeline
from analysis.driver.step_statistics import StepStatistics
from analysis.driver.trials import analyze_program
from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions
from analysis.interface.yield_mismatch import YieldMismatch
from analysis.one_shot.annotations import annotate_module
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.builder import Detail, ReportBuilder
from analysis.report.findings import collect_advice
from analysis.report.origins import resolve_error_origins
from ir.core.diagnostics import IRError
from ir.core.error_locations import attach_locations
from ir.core.operation import Operation
from ir.core.program import Program
from ir.syntax.opaque_printer import check_opaque_ops
from ir.syntax.printer import Printer, PrintingFlags
from ir.syntax.version_conversion import convert_module

if TYPE_CHECKING:
    from analysis.driver.option_trials import OptionOutcomes
    from analysis.report.changes.timeline import Timeline
    from analysis.report.schema import Report

# Waits for another process to finish `run_parallel_trials`. Returns None if none does.
type OutcomeWaiter = Callable[[], OptionOutcomes | None]

_MIN_PARALLEL_TEXT_LENGTH: Final = 48_000  # Shorter programs finish before a process starts.
_MAX_PARALLEL_TEXT_LENGTH: Final = 4_000_000  # Longer programs get few trials.


@final
class CompileResult:
    def __init__(self, context: PassContext, stage_seconds: dict[str, float]) -> None:
        self.program: Program = context.program
        self._context = context
        self.stage_seconds = stage_seconds
        self.text_chunks: list[str] = []  # The printed IR, in pieces.
        self.line_map: list[int] = []  # The source line of each line of the IR, or 0.
        self.optional_report: Report | None = None
        # Freeing these takes time, which a caller can defer until it has sent its output.
        self.intermediate_state: list[object] = []

    def release_ir(self) -> None:
        """Free `program` and the intermediate state now. The text and the report remain valid."""
        self.intermediate_state.clear()
        self._context.break_cycles()

    @property
    def text(self) -> str:
        return "".join(self.text_chunks)

    @property
    def report(self) -> Report:
        assert self.optional_report is not None, "the result was requested with `report=False`"
        return self.optional_report


def get_printing_flags(options: BufferizationOptions) -> PrintingFlags:
    return PrintingFlags(generic=options.print_generic, debug_info=options.print_debuginfo)


def run_bufferization(
    request: CompileRequest, *, report: bool = True, print_ir: bool = True
) -> CompileResult:
    """Return the buffer IR, or with `test_analysis_only` the annotated tensor IR.

    Without `print_ir`, the result has no text, but an op that cannot be printed is still an error.
    """
    goal = Goal.COSTS if request.options.test_analysis_only else Goal.BUFFER_IR
    compilation = _Compilation(request, goal, Detail(request.options.detail))
    result = compilation.run(lambda: _bufferize(compilation, report, print_ir))
    if report and (timeline := _build_timeline(request)) is not None:
        timeline.annotate_report(result.report, request.options.snapshot - 1)
    return result


def _bufferize(compilation: _Compilation, report: bool, print_ir: bool) -> None:
    if compilation.request.options.test_analysis_only:
        if report:
            compilation.annotate_and_report()
        else:
            compilation.print_annotated_program(compilation.pipeline.analyze().analysis)
        return
    if report:
        compilation.finish_report(compilation.start_report(), compilation.pipeline.rewrite())
    else:
        compilation.pipeline.analyze()
        compilation.pipeline.rewrite()
    if print_ir:
        compilation.print_program()
    else:
        is_generic = compilation.request.options.print_generic
        check_opaque_ops(convert_module(compilation.result.program, is_generic))


def run_analysis(
    request: CompileRequest,
    *,
    confirm_fixes: bool = True,
    list_decisions: bool = True,
    wait_for_outcomes: OutcomeWaiter | None = None,
) -> CompileResult:
    """Return the annotated tensor IR, and the full report on the buffer IR that would result.

    A loop that needs `allow_return_allocs_from_loops` is a finding, not an error. Without
    `list_decisions`, there is no annotated IR, and the report has no `operands` and no `values`.
    The result is the same with and without `wait_for_outcomes`.
    """
    request, timeline = select_snapshot(request)
    compilation = _Compilation(request, Goal.COSTS, Detail.FULL)
    compilation.pipeline.context.yield_mismatches = []
    result = compilation.run(
        lambda: _analyze(compilation, confirm_fixes, list_decisions, wait_for_outcomes)
    )
    if timeline is not None:
        timeline.annotate_report(result.report, request.options.snapshot - 1)
    return result


def is_worth_parallel_trials(text_length: int) -> bool:
    """Return whether `run_parallel_trials` saves time on a program of `text_length` characters."""
    return _MIN_PARALLEL_TEXT_LENGTH <= text_length <= _MAX_PARALLEL_TEXT_LENGTH


def run_parallel_trials(request: CompileRequest) -> tuple[OptionOutcomes, Callable[[], None]]:
    """Do a part of `run_analysis` on `request`, which another process runs at the same time.

    Return the outcomes, and a function that frees the IR.
    """
    from analysis.driver.option_trials import run_speculative_trials  # noqa: PLC0415 (start-up)

    request = select_snapshot(request)[0]
    parsed = parse_request(request)
    options = request.options._replace(mlir_version=parsed.program.mlir_version)
    return run_speculative_trials(parsed, options), parsed.break_cycles


def select_snapshot(request: CompileRequest) -> tuple[CompileRequest, Timeline | None]:
    """In a file of pass dumps, default `snapshot` to the last state that can be measured."""
    timeline = _build_timeline(request)
    if timeline is not None and not request.options.snapshot:
        options = request.options._replace(snapshot=timeline.find_last_measured() + 1)
        request = request._replace(options=options)
    return request, timeline


def _build_timeline(request: CompileRequest) -> Timeline | None:
    return build_timeline(
        request.source, request.options, lambda ranges: parse_request(request, ranges)
    )


def _analyze(
    compilation: _Compilation,
    confirm_fixes: bool,
    list_decisions: bool,
    wait_for_outcomes: OutcomeWaiter | None,
) -> None:
    context = compilation.pipeline.context
    parsed = context.clone() if confirm_fixes else None
    if parsed is not None:
        context.cycle_breakers.append(parsed.break_cycles)
    builder = compilation.annotate_and_report(list_decisions)
    request, report = compilation.request, compilation.result.report
    if parsed is not None and builder.groups and "rewrite_error" not in report:
        from analysis.driver.fix_search import FixFinder  # noqa: PLC0415 (keeps start-up fast)

        finder = FixFinder(request, parsed, builder.create_trial())
        finder.add_fixes(builder.groups, wait_for_outcomes)
        builder.add_warnings(report, finder.warnings)
    if compilation.yield_mismatches:
        builder.add_yield_findings(report, compilation.yield_mismatches, request.options)
    report["advice"] = collect_advice(report["findings"])
    compilation.timer.record_stage(Stage.REPORT)


@final
class _Compilation:
    """A parsed request, its timed pipeline, and the result that the methods fill in."""

    def __init__(self, request: CompileRequest, goal: Goal, detail: Detail) -> None:
        self.timer = StageTimer()
        try:
            context = parse_request(request)
        except IRError as error:
            resolve_error_origins(error, request.options.library_paths)
            raise
        self.timer.record_stage(Stage.PARSE)
        self.pipeline: OneShotPipeline = build_pipeline(context, request.options, goal)
        self.pipeline.instrumentations.append(self.timer)
        self.result = CompileResult(context, self.timer.stage_seconds)
        self.result.intermediate_state.append(self.pipeline)
        self.request = request
        self.yield_mismatches: list[YieldMismatch] = []
        self._detail = detail
        self._step_statistics: StepStatistics | None = None

    def run(self, steps: Callable[[], None]) -> CompileResult:
        """Call `steps`, and attribute any `IRError` to the user's source line."""
        try:
            steps()
        except IRError as error:
            attach_locations(error, self.result.program.module)
            resolve_error_origins(error, self.request.options.library_paths)
            raise
        return self.result

    def start_report(self, list_decisions: bool = True) -> ReportBuilder:
        """Run the analysis, and collect what the report needs from the tensor IR."""
        if self.request.options.optimize and self._detail is Detail.FULL:
            self._step_statistics = StepStatistics(self.request.options)
            self.pipeline.instrumentations.append(self._step_statistics)
        state = self.pipeline.analyze()
        self.yield_mismatches = list(self.pipeline.context.yield_mismatches or [])
        if self.yield_mismatches:  # Any further analysis must accept these loops too.
            options = self.request.options._replace(allow_return_allocs_from_loops=True)
            self.request = self.request._replace(options=options)
        builder = ReportBuilder(state, self._detail if list_decisions else Detail.SUMMARY)
        self.result.intermediate_state.append(builder)
        self.timer.record_stage(Stage.REPORT)
        return builder

    def finish_report(self, builder: ReportBuilder, unbufferized_ops: list[Operation]) -> None:
        self.timer.record_stage(Stage.FINISH)  # The verifier has run since the last pass.
        self._set_report(builder.build_report(unbufferized_ops))

    def annotate_and_report(self, list_decisions: bool = True) -> ReportBuilder:
        """Print the annotated tensor IR, and then rewrite the IR only to measure its costs."""
        builder = self.start_report(list_decisions)
        if list_decisions:
            self.print_annotated_program(builder.analysis)
        try:
            unbufferized_ops = self.pipeline.rewrite()
        except IRError as error:
            # The rewrite has consumed the tensor IR.
            state = analyze_program(parse_request(self.request), self.request.options)
            self._set_report(builder.build_report_without_rewrite(error, state))
        else:
            self.finish_report(builder, unbufferized_ops)
        return builder

    def print_annotated_program(self, state: OneShotAnalysisState) -> None:
        """Print the IR with the annotations of `state`, and then remove the annotations.

        Later passes would treat an op with unknown attributes differently.
        """
        self.pipeline.verify()
        original_attrs = [(op, op.attrs) for unit in state.units for op in [unit.op, *unit.ops]]
        annotate_module(state)
        self.print_program(explicit_payloads=True)
        for op, attrs in original_attrs:
            op.attrs = attrs

    def print_program(self, explicit_payloads: bool = False) -> None:
        flags = get_printing_flags(self.request.options)
        flags.explicit_payloads = explicit_payloads
        printer, source = Printer(self.result.program, flags), self.result.program.source
        printer.tracks_lines = self._detail is Detail.FULL
        self.result.text_chunks = printer.print_to_chunks()
        self.result.intermediate_state.append(printer)
        if printer.tracks_lines:
            self.result.line_map = [
                source.get_line_and_column(offset)[0] if offset >= 0 else 0
                for offset in printer.line_source_offsets
            ]
        self.timer.record_stage(Stage.PRINT)

    def _set_report(self, report: Report) -> None:
        if self._step_statistics is not None:
            report["savings"] = self._step_statistics.build_rows()
        self.result.optional_report = report
        self.timer.record_stage(Stage.REPORT)
