"""`POST /v1/check`."""

from service import __version__
from service.gate.budget import check_program
from service.gate.policy import parse_limits, parse_warning_codes
from service.gate.settings import LIMITS
from service.server.endpoints.call import (
    Endpoint,
    EndpointRequest,
    EndpointResponse,
    get_data_binary_hint,
)
from service.server.schemas.check import CheckRequest, CheckResponse


def _handle_request(call: EndpointRequest) -> EndpointResponse:
    # With a text body, the limits arrive in the query string, among the options.
    limits = parse_limits({key: call.settings.pop(key) for key in LIMITS if key in call.settings})
    budget = call.request.budget
    unset = {key: limit for key, limit in limits.items() if budget[key] is None}
    if "ignore_warning" in call.settings:
        codes = parse_warning_codes([str(call.settings.pop("ignore_warning"))])
        unset["ignore_warning"] = budget["ignore_warning"] + codes
    result = check_program(
        call.create_compile_request(),
        budget | unset,
        call.request.verify,
        call.request.has_baseline,
    )
    for violation in result.violations:
        if violation["code"] == "empty-file":
            violation["message"] += get_data_binary_hint(call.source)
    fields = {
        "passed": not result.violations,
        "violations": result.violations,
        "report": result.report,
        "version": __version__,
    }
    return EndpointResponse(fields, result.seconds, release_state=result.release_ir)


ENDPOINT = Endpoint(
    "Check a program against a budget", _handle_request, CheckResponse, CheckRequest
)
