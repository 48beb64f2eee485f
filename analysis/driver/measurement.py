"""Measures a program for a comparison with another program, or with another pass dump."""

from analysis.driver.one_shot_pipeline import Goal, build_pipeline
from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions, clear_annotation_options
from analysis.report.builder import Detail, ReportBuilder
from analysis.report.changes.comparison import Measurement
from analysis.report.changes.fingerprints import compute_fingerprints
from analysis.report.changes.matching import create_copy_set
from analysis.report.function_names import FunctionNames
from analysis.report.origins import resolve_error_origins
from analysis.report.unknown_ops import collect_unknown_ops, select_unmeasured_ops
from ir.core.diagnostics import IRError
from ir.core.error_locations import attach_locations
from ir.core.opaque import get_signature


def measure_program(context: PassContext, options: BufferizationOptions, goal: Goal) -> Measurement:
    """Bufferize the program of `context` in place, and return its report and its copies.

    As in `run_analysis`, a loop that needs `allow_return_allocs_from_loops` is accepted.
    """
    context.yield_mismatches = []
    fingerprints = compute_fingerprints(context.program.module)
    pipeline = build_pipeline(context, clear_annotation_options(options), goal)
    try:
        state = pipeline.analyze()
        function_names = FunctionNames(context.program.module)
        tensor_functions = {
            None if unit.op.definition.function is None else function_names.get_name(unit.op)
            for unit in state.analysis.units
            if unit.tensors
        }
        builder = ReportBuilder(state, Detail.SUMMARY)
        report = builder.build_report(pipeline.rewrite())
    except IRError as error:
        attach_locations(error, context.program.module)
        resolve_error_origins(error, options.library_paths)
        raise
    op_offsets = [copy.cause.op_position for copy in builder.statistics.copies]
    copy_set = create_copy_set(report["copies"], op_offsets, fingerprints)
    names = [function["name"] for function in report["functions"]]
    totals = builder.statistics.build_function_totals(names)
    measurement = Measurement(report, copy_set, tensor_functions, totals)
    for op in select_unmeasured_ops(collect_unknown_ops(builder.statistics)):
        count = builder.statistics.get_site(op).executions.get_coefficients()
        types = [type.text for type in get_signature(op)]
        measurement.unmeasured_keys.append(f"{op.name} {types} {count}")
    return measurement
