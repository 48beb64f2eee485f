"""`POST /v1/bufferize`."""

from analysis.driver.pipeline import run_bufferization
from service.server.endpoints.call import (
    Endpoint,
    EndpointRequest,
    EndpointResponse,
    create_program_response,
)
from service.server.schemas.responses import ProgramResponse


def _handle_request(call: EndpointRequest) -> EndpointResponse:
    result = run_bufferization(call.create_compile_request(), report=not call.prefers_text)
    if call.prefers_text:
        return EndpointResponse({}, result.stage_seconds, result.text_chunks, result.release_ir)
    return create_program_response(result)


ENDPOINT = Endpoint("Turn tensor IR into buffer IR", _handle_request, ProgramResponse)
