"""`POST /v1/analyze`."""

from analysis.driver.pipeline import is_worth_parallel_trials, run_analysis, run_parallel_trials
from analysis.interface.options import BufferizationOptions
from service.server.endpoints.call import (
    Endpoint,
    EndpointRequest,
    EndpointResponse,
    Subjob,
    create_program_response,
)
from service.server.schemas.responses import ProgramResponse

_BASE_OPTIONS = BufferizationOptions(test_analysis_only=True)


def _handle_request(call: EndpointRequest) -> EndpointResponse:
    request = call.create_compile_request(_BASE_OPTIONS)
    return create_program_response(run_analysis(request, wait_for_outcomes=call.wait_for_subjob))


def _run_subjob(call: EndpointRequest) -> EndpointResponse:
    outcomes, release_ir = run_parallel_trials(call.create_compile_request(_BASE_OPTIONS))
    return EndpointResponse(outcomes, {}, release_state=release_ir)


ENDPOINT = Endpoint(
    "Annotate tensor IR with the decisions, and explain them",
    _handle_request,
    ProgramResponse,
    subjob=Subjob(_run_subjob, is_worth_parallel_trials),
)
