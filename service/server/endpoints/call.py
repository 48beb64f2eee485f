"""The request and response types of endpoint handlers, and body decoding. Runs in a worker."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic import ValidationError

from analysis.driver.pipeline import CompileResult
from analysis.driver.request import CompileRequest
from analysis.interface.options import DEFAULTS, BufferizationOptions, is_list_option, parse_options
from analysis.models.declared.validation import validate_declarations
from ir.core.diagnostics import IRError, Source, truncate_text
from ir.core.limits import Limits
from ir.reader.decoding import DecodingError, decode_source
from service.server.problems import Problem
from service.server.schemas.requests import JobRequest, ProgramRequest

SOURCE_NAME = "<request>"
# No MLIR program has this prefix, so `curl -d '{"ir": ...}'` needs no Content-Type header.
_JSON_START = re.compile(rb'\s*\{\s*["}]')
_MAX_DIAGNOSTICS = 100
# Code up to the first `//` outside a string, then a comment that contains what looks like an op.
_COMMENTED_OUT_CODE = re.compile(r'((?:[^"/]++|"(?:[^"\\]++|\\.)*+"|/(?!/))*+)//.*[{}=]')
_DATA_BINARY_HINT = "`curl -d @FILE` removes line breaks, so use `--data-binary @FILE`"


class EndpointRequest(NamedTuple):
    source: Source
    # Options from the query string, overridden by the body's. Keys are in snake_case.
    settings: dict[str, Any]
    request: Any  # An instance of the endpoint's request model.
    limits: Limits
    prefers_text: bool  # The response is the IR alone, as text/plain.
    # Returns the result of the endpoint's subjob, or None if no worker has provided one.
    wait_for_subjob: Callable[[], Any] | None = None

    def create_compile_request(self, base: BufferizationOptions = DEFAULTS) -> CompileRequest:
        options, models = parse_options(self.settings, base), self.request.models
        declarations = None if models is None else validate_declarations(models)
        return CompileRequest(self.source, options, declarations, self.limits)


class EndpointResponse(NamedTuple):
    fields: dict[str, Any]  # Plain JSON data.
    seconds: dict[str, float]  # By stage.
    ir_chunks: list[str] | None = None  # The text of the field `ir`, if there is one.
    release_state: Callable[[], None] | None = None  # Called after the response is sent.


class Subjob(NamedTuple):
    """A part of a job that an idle worker may do at the same time, from the same request."""

    # The job receives the `fields` of the response, which `marshal` must accept.
    run: Callable[[EndpointRequest], EndpointResponse]
    is_worthwhile: Callable[[int], bool]  # Takes the size of the decompressed body.


class Endpoint(NamedTuple):
    summary: str
    # May raise `Problem`, `OptionError`, or an `IRError` located in the request's source.
    run: Callable[[EndpointRequest], EndpointResponse]
    response_model: type[Any]  # A pydantic model or a TypedDict.
    request_model: type[JobRequest] = ProgramRequest
    subjob: Subjob | None = None

    @property
    def accepts_text(self) -> bool:
        return issubclass(self.request_model, ProgramRequest)

    @property
    def returns_ir(self) -> bool:
        return "ir" in self.response_model.__annotations__


def create_program_response(compile_result: CompileResult) -> EndpointResponse:
    fields: dict[str, Any] = {"report": compile_result.report}
    if compile_result.line_map:
        fields["line_map"] = compile_result.line_map
    return EndpointResponse(
        fields, compile_result.stage_seconds, compile_result.text_chunks, compile_result.release_ir
    )


def read_body(body: bytes, is_json: bool, model: type[JobRequest]) -> tuple[Source, JobRequest]:
    """Return the program in `body`, which is empty if `model` has no `ir`, and the request."""
    try:
        if is_json or _JSON_START.match(body):
            request = model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
            text = request.ir if isinstance(request, ProgramRequest) else ""
            return Source(text, SOURCE_NAME), request
        if not issubclass(model, ProgramRequest):
            raise Problem("malformed-body", "the body must be a JSON object")
        return decode_source(body, SOURCE_NAME), model(ir="")
    except DecodingError as error:
        with convert_ir_errors(error.source):
            raise
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if first["type"] == "json_invalid":
            hint = "; to send the IR itself, use another Content-Type"
            detail = first["msg"] + (hint if issubclass(model, ProgramRequest) else "")
            raise Problem("malformed-body", detail) from None
        field_path = truncate_text(".".join(map(str, first["loc"]))) or "the body"
        raise Problem("invalid-request", f"{field_path}: {first['msg']}") from None


def _is_single_line(source: Source) -> bool:
    return "\n" not in source.text and "\r" not in source.text


def get_data_binary_hint(source: Source) -> str:
    """Return a suffix for the `empty-file` message if `source` is one comment, else ""."""
    is_one_comment = _is_single_line(source) and source.text.lstrip().startswith("//")
    return f"; {_DATA_BINARY_HINT}" if is_one_comment else ""


def check_line_breaks(source: Source, allow_empty: bool) -> None:
    """Raise `Problem` if `source` has no line breaks, so that a comment extends over its ops."""
    match = _COMMENTED_OUT_CODE.match(source.text) if _is_single_line(source) else None
    if match is None:
        return
    if match[1].strip():
        message = f"this comment extends to the end of the body; {_DATA_BINARY_HINT}"
        with convert_ir_errors(source):
            raise IRError(message, match.end(1))
    if not allow_empty:
        raise Problem("empty-file", f"the whole body is one comment; {_DATA_BINARY_HINT}")


def read_settings(query: str, options: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        name = key.replace("-", "_")
        is_repeated_list = name in settings and (is_list_option(name) or name == "ignore_warning")
        settings[name] = f"{settings[name]},{value}" if is_repeated_list else value
    return settings | {key.replace("-", "_"): value for key, value in options.items()}


@contextmanager
def convert_ir_errors(source: Source, field_name: str = "") -> Iterator[None]:
    """Convert an `IRError` from the block to a `Problem` with diagnostics in `source`.

    `field_name` names the field that holds `source`, unless that is `ir`.
    """
    try:
        yield
    except IRError as error:
        del error.additional_errors[_MAX_DIAGNOSTICS:]
        diagnostics = source.create_diagnostics(error)
        detail = f"{diagnostics[0].line}:{diagnostics[0].column}: {diagnostics[0].message}"
        prefix = f"in `{field_name}`, " if field_name else ""
        raise Problem("invalid-ir", prefix + detail, diagnostics) from None
