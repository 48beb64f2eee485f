"""Measures one side of a comparison: `oneshot diff`, `POST /v1/diff` or a baseline."""

from typing import TYPE_CHECKING

from analysis.driver.measurement import measure_program
from analysis.driver.one_shot_pipeline import Goal
from analysis.driver.request import CompileRequest, parse_request
from analysis.report.changes.comparison import Measurement
from analysis.report.changes.factor_digests import compute_factor_digests
from ir.core.diagnostics import IRError

if TYPE_CHECKING:
    from analysis.report.schema import Report


def measure_request(request: CompileRequest) -> Measurement:
    """Measure `request`. Raise `IRError` if its copies cannot be counted.

    An empty program is an error too: a failed export would otherwise remove every copy.
    """
    context = parse_request(request)
    if context.program.is_empty():
        raise IRError("the program has no operation, so there is nothing to compare", 0)
    measurement = measure_program(context, request.options, Goal.BUFFER_IR)
    measurement.factor_digests = digest_unknown_factors(request, measurement.report)
    measurement.release_ir = context.break_cycles
    return measurement


def digest_unknown_factors(request: CompileRequest, report: Report) -> list[str]:
    """Return a digest for each of the `unknown_factors` of `report`, the report on `request`.

    Bufferization modifies the program, so this parses it again if there are any.
    """
    entries = report["unknown_factors"]
    return compute_factor_digests(parse_request(request).program, entries) if entries else []
