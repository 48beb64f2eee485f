"""Assembles the report: from the analysis before the rewrite, and from the buffer IR after it."""

from bisect import bisect_right
from enum import StrEnum
from typing import TYPE_CHECKING, final

from analysis.bufferize.driver import get_unbufferized_reason
from analysis.bufferize.state import BufferizationState
from analysis.interface.bufferizable_op_interface import has_tensor_semantics
from analysis.interface.copy_causes import MiscompileWarning
from analysis.interface.options import BufferizationOptions, format_mlir_opt_flags
from analysis.interface.soundness_fixes import get_warning_message
from analysis.interface.yield_mismatch import YieldMismatch
from analysis.one_shot.miscompile_warnings import find_miscompile_warnings
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.costs.inclusive_costs import InclusiveCosts
from analysis.report.costs.peak_memory import PeakMemoryAnalysis
from analysis.report.costs.statistics import BufferStatistics, count_tensor_loops
from analysis.report.costs.unknown_factors import find_unknown_factors
from analysis.report.details import DetailBuilder
from analysis.report.findings import FindingGroup, FindingsBuilder
from analysis.report.fixes.trial import Trial
from analysis.report.function_names import FunctionNames
from analysis.report.functions import describe_functions, get_functions
from analysis.report.layout_findings import build_layout_findings
from analysis.report.origins import OriginResolver, compute_origin_totals
from analysis.report.source_spans import create_span, get_token_at
from analysis.report.unknown_ops import collect_unknown_ops, describe_unknown_ops
from analysis.report.yield_findings import create_yield_finding
from ir.core.diagnostics import IRError
from ir.core.frontend_dialects import needs_lowering
from ir.core.operation import Operation
from ir.dialects.common.functions import get_function_type
from ir.syntax.lexer import Lexer

if TYPE_CHECKING:
    from analysis.report import schema
    from analysis.report.schema import Function, LeftOnTensors, Report


class Detail(StrEnum):
    """The values of the `detail` option."""

    SUMMARY = "summary"
    FULL = "full"


@final
class ReportBuilder:
    """Reads the analysis when constructed, before the rewrite, and the buffer IR afterwards."""

    def __init__(self, state: BufferizationState, detail: Detail) -> None:
        analysis = state.analysis
        self.analysis: OneShotAnalysisState = analysis
        self._state = state
        self._context = state.context
        self._source = state.context.program.source
        self._warnings = find_miscompile_warnings(analysis)
        self._origins = OriginResolver(state.options.library_paths)
        self._names = FunctionNames(state.context.program.module)
        self._symbol_tables = state.context.program.symbol_tables
        self._details = DetailBuilder(state, self._names) if detail is Detail.FULL else None
        self._functions = describe_functions(analysis, self._names)
        self._while_counts = count_tensor_loops(analysis)
        self._statistics: BufferStatistics | None = None
        self._unbufferized_ops: list[Operation] = []
        self.groups: list[FindingGroup] = []  # One for each finding of the report, in order.

    @property
    def statistics(self) -> BufferStatistics:
        """The statistics of the built report."""
        assert self._statistics is not None
        return self._statistics

    def build_report(self, unbufferized_ops: list[Operation]) -> Report:
        """Return the report on the buffer IR, in which `unbufferized_ops` remain on tensors."""
        has_same_symbols = self._context.program.symbol_tables is self._symbol_tables
        statistics = self._statistics = BufferStatistics(
            self._context,
            self._state.options.assume_dim,
            self._while_counts,
            self._names if has_same_symbols else None,
        )
        memory = PeakMemoryAnalysis(statistics.count_buffer_ops(), self._origins)
        costs = InclusiveCosts(statistics)
        entries = self._functions
        if not has_same_symbols:
            entries = entries | self._describe_clones(statistics)
        functions: list[Function] = []
        for function in sorted(entries, key=_get_source_offset):
            entry = entries[function]
            entry["signature"] = get_function_type(function).text
            costs.add_costs(entry, function)
            memory.add_usage(entry, function)
            functions.append(entry)
        self._unbufferized_ops = unbufferized_ops
        left_on_tensors = [self._describe_unbufferized_op(op) for op in unbufferized_ops]
        report = self._assemble_report(
            functions, memory.get_peak_bytes(), costs.get_stack_bytes(), left_on_tensors
        )
        report["peak_buffers"] = memory.describe_peak_buffers()
        return report

    def _describe_clones(self, statistics: BufferStatistics) -> dict[Operation, Function]:
        """Return entries for the functions of `statistics` that passes cloned after the analysis.

        A clone has the source offset of its original, and reuses the original's entry.
        """
        clones = [function for function in statistics.functions if function not in self._functions]
        if not clones:
            return {}
        originals = {op.source_offset: entry for op, entry in self._functions.items()}
        return {
            clone: {
                **originals[clone.source_offset],
                "name": statistics.names.get_name(clone),
                "symbol": clone.get_str_attr("sym_name"),
            }
            for clone in clones
            if clone.source_offset in originals
        }

    def build_report_without_rewrite(
        self, error: IRError, unmodified_state: OneShotAnalysisState
    ) -> Report:
        """Return the costs of the out-of-place decisions, after the rewrite raised `error`.

        `unmodified_state` is a new analysis of the same program, whose IR is still on tensors.
        """
        statistics = self._statistics = BufferStatistics(
            unmodified_state.context, self._state.options.assume_dim
        )
        self.analysis = unmodified_state
        costs = InclusiveCosts(statistics.count_decisions(unmodified_state))
        by_name = {
            statistics.names.get_name(function): function
            for function in get_functions(unmodified_state)
        }
        functions = [self._functions[op] for op in sorted(self._functions, key=_get_source_offset)]
        for entry in functions:
            costs.add_costs(entry, by_name[entry["name"]])
            entry["stack_bytes"] = entry["peak_bytes"] = None
        report = self._assemble_report(functions, None, None, [])
        line, column = self._source.get_line_and_column(error.source_offset)
        report["rewrite_error"] = {"message": error.message, "line": line, "column": column}
        return report

    def _assemble_report(
        self,
        functions: list[Function],
        peak_bytes: int | None,
        stack_bytes: int | None,
        left_on_tensors: list[LeftOnTensors],
    ) -> Report:
        findings = FindingsBuilder(self.statistics, self.analysis.operands_by_id, self._origins)
        self.groups = findings.groups
        report: Report = {
            "summary": {
                **self.statistics.build_totals(),
                "peak_bytes": peak_bytes,
                "stack_bytes": stack_bytes,
            },
            "left_on_tensors": left_on_tensors,
            "unknown_ops": [],
            "unmeasured_ops": [],
            "lowering_advice": [],
            "functions": functions,
            "copies": findings.copies,
            "allocations": findings.allocations,
            "findings": findings.findings,
            "layout_findings": build_layout_findings(
                self.statistics, self._origins, self._state.options
            ),
            "unknown_factors": find_unknown_factors(self.statistics),
            "advice": [],
            "peak_buffers": [],
            "origins": compute_origin_totals(findings.copies),
            "warnings": self._describe_warnings(self._locate_warnings()),
            "mlir_opt_flags": format_mlir_opt_flags(
                self._state.options, self._context.program.mlir_version
            ),
        }
        if unknown_ops := collect_unknown_ops(self.statistics):
            describe_unknown_ops(report, unknown_ops, self.statistics)
            # A front end's own tensor type hides these ops from the rewrite.
            left_on_tensors += [
                self._describe_unbufferized_op(op)
                for op in unknown_ops
                if needs_lowering(op) and not has_tensor_semantics(op)
            ]
        if self._details is not None:
            self._details.add_details(report)
        return report

    def create_trial(self) -> Trial:
        """Return the costs of the built report, as the baseline for the trials of fixes."""
        return Trial(
            self.analysis, self.statistics, self._locate_warnings(), self._unbufferized_ops
        )

    def add_warnings(self, report: Report, locations: list[tuple[int, str]]) -> None:
        """Add the (offset, code) pairs `locations`, found by trials, to the built `report`."""
        report["warnings"] = self._describe_warnings(sorted({*self._locate_warnings(), *locations}))

    def _locate_warnings(self) -> list[tuple[int, str]]:
        return get_distinct_warnings(self._warnings + self._context.warnings)

    def add_yield_findings(
        self, report: Report, mismatches: list[YieldMismatch], options: BufferizationOptions
    ) -> None:
        """Put a finding for each of `mismatches` first in `report`, which is as under `options`."""
        mismatches = sorted(mismatches, key=lambda mismatch: mismatch.position)
        names = self._find_function_names([mismatch.position for mismatch in mismatches])
        options = options._replace(mlir_version=self._context.program.mlir_version)
        report["findings"][:0] = [
            create_yield_finding(mismatch, name, self._source, self._origins, options)
            for mismatch, name in zip(mismatches, names, strict=True)
        ]
        for entry in report["copies"] + report["allocations"]:
            entry["finding"] += len(mismatches)
        report["mlir_opt_flags"] = format_mlir_opt_flags(
            options, self._context.program.mlir_version
        )

    def _find_function_names(self, positions: list[int]) -> list[str | None]:
        """Return the name of the function that contains each source offset of `positions`."""
        functions = sorted(self._functions, key=_get_source_offset) if positions else []
        starts = [function.source_offset for function in functions]
        names: list[str | None] = []
        for position in positions:
            index = bisect_right(starts, position) - 1
            is_inside = index >= 0 and position < functions[index].source_end_offset
            names.append(self._functions[functions[index]]["name"] if is_inside else None)
        return names

    def _describe_warnings(
        self, locations: list[tuple[int, str]]
    ) -> list[schema.MiscompileWarning]:
        names = self._find_function_names([position for position, _ in locations])
        lexer = Lexer(self._source.text)
        warnings: list[schema.MiscompileWarning] = []
        for (position, code), name in zip(locations, names, strict=True):
            warnings.append(
                {
                    "code": code,
                    "message": get_warning_message(code, self._context.program.mlir_version),
                    "function": name,
                    **create_span(self._source, position, get_token_at(lexer, position)),
                }
            )
        return warnings

    def _describe_unbufferized_op(self, op: Operation) -> LeftOnTensors:
        line, column = self._source.get_line_and_column(op.source_offset)
        return {
            "op": op.name,
            "function": self._names.get_enclosing_name(op),
            "line": line,
            "column": column,
            "reason": get_unbufferized_reason(op, self._state.analysis),
        }


def get_distinct_warnings(miscompile_warnings: list[MiscompileWarning]) -> list[tuple[int, str]]:
    """Return the distinct (offset, code) pairs of `miscompile_warnings`, in source order."""
    return sorted(
        {
            (max(miscompile_warning.label.position, 0), miscompile_warning.code.value)
            for miscompile_warning in miscompile_warnings
        }
    )


def _get_source_offset(op: Operation) -> int:
    return op.source_offset
