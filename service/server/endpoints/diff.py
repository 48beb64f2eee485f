"""`POST /v1/diff`."""

from time import perf_counter

from analysis.driver.diff import measure_request
from analysis.driver.request import CompileRequest
from analysis.report.changes.comparison import Measurement, compare_measurements
from analysis.report.schema import Diff
from ir.core.diagnostics import Source
from service.gate.policy import parse_warning_codes
from service.server.endpoints.call import (
    Endpoint,
    EndpointRequest,
    EndpointResponse,
    convert_ir_errors,
)
from service.server.schemas.requests import DiffRequest


def _handle_request(call: EndpointRequest) -> EndpointResponse:
    query_codes = parse_warning_codes([str(call.settings.pop("ignore_warning", ""))])
    started, job = perf_counter(), call.create_compile_request()
    old = _measure_field(job, "old", call.request.old)
    new = _measure_field(job, "new", call.request.new)
    diff = compare_measurements(old, new, call.request.ignore_warning + query_codes)

    def release_programs() -> None:
        for measurement in (old, new):
            if measurement.release_ir is not None:
                measurement.release_ir()

    seconds = {"diff": perf_counter() - started}
    return EndpointResponse(dict(diff), seconds, release_state=release_programs)


def _measure_field(job: CompileRequest, field_name: str, text: str) -> Measurement:
    source = Source(text, f"<{field_name}>")
    with convert_ir_errors(source, field_name):
        return measure_request(job._replace(source=source))


ENDPOINT = Endpoint("Compare the copies of two programs", _handle_request, Diff, DiffRequest)
