"""The worker process: decodes request bodies, runs endpoints and encodes responses."""

import gc
import marshal
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import orjson

from analysis.interface.options import OptionError
from analysis.models.builtin_models import list_supported_ops
from ir.core.diagnostics import replace_unprintable
from ir.core.interning import release_unused
from ir.core.limits import Limits
from ir.core.registry import DIALECTS
from ir.dialects.loader import load_dialect_ops
from ir.syntax.assembly_format import get_directives
from service.cli.files import split_output
from service.content_coding import MIN_COMPRESSED_BYTES, compress_chunks, decompress_body
from service.encoding import to_json
from service.process import OutputTooLarge, exit_immediately, prepare_for_jobs
from service.server import logs, problems
from service.server.endpoints import ENDPOINTS
from service.server.endpoints.call import (
    EndpointRequest,
    EndpointResponse,
    check_line_breaks,
    convert_ir_errors,
    read_body,
    read_settings,
)
from service.server.pool.heap import fill_free_blocks, retain_arenas
from service.server.pool.protocol import (
    EMPTY_FRAME,
    LENGTH_PREFIX,
    PREEMPTION_SIGNAL,
    RequestHeader,
    ResponseHeader,
    encode_frame,
)
from service.server.problems import Problem
from service.server.schemas.requests import EXAMPLE

_FRAME_BYTES = 1 << 20
type _Chunk = bytes | memoryview
type _Reply = tuple[ResponseHeader, Iterable[_Chunk]]


def main(descriptor: int, max_seconds: float) -> None:
    limits = prepare_for_jobs()
    _warm_up(limits)
    signal.signal(PREEMPTION_SIGNAL, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [PREEMPTION_SIGNAL])
    reader, writer = open(descriptor, "rb"), open(descriptor, "wb", 1 << 16, closefd=False)
    try:
        while True:
            writer.write(EMPTY_FRAME)
            writer.flush()
            frame = _read_frame(reader)
            if not frame:
                break
            request_header = RequestHeader(*orjson.loads(frame))
            responses: list[EndpointResponse] = []
            serve = partial(
                _serve_request, request_header, reader, writer, limits, max_seconds, responses
            )
            if request_header.runs_in_fork:
                _run_in_fork(serve, writer)
            else:
                serve()
                os.sched_yield()  # Let the server respond first if it shares this core.
                _release_responses(responses)
                gc.collect()
                release_unused()
    except ConnectionError:
        pass
    exit_immediately(0)


def _warm_up(limits: Limits) -> None:
    """Load all dialects, models and assembly formats, so that no request pays for lazy loading."""
    list_supported_ops()
    for dialect in DIALECTS:
        for definition in load_dialect_ops(dialect).values():
            if definition.format:
                get_directives(definition)
    for name in ("bufferize", "analyze"):
        _handle_request(
            RequestHeader(name, "warm-up", "", False, False, 0), [EXAMPLE.encode()], limits
        )
    gc.collect()
    fill_free_blocks()
    retain_arenas()
    gc.freeze()  # Later collections scan only the objects that jobs create.


def _release_responses(responses: list[EndpointResponse]) -> None:
    """Free the state of `responses` by reference counting, and clear that list."""
    for response in responses:
        if response.release_state is not None:
            response.release_state()
    responses.clear()


def _run_in_fork(serve: Callable[[], None], writer: BinaryIO) -> None:
    """Call `serve` in a forked process, whose exit frees the job's memory without a collection."""
    child = os.fork()
    if not child:
        writer.write(encode_frame(os.getpid()))
        writer.flush()
        serve()
        exit_immediately(0)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if exit_code == -PREEMPTION_SIGNAL:
        _write_reply(writer, _create_subjob_reply(b""))
    elif exit_code:
        exit_immediately(1)  # The response may be truncated, so the socket is unusable.


def _serve_request(
    request_header: RequestHeader,
    reader: BinaryIO,
    writer: BinaryIO,
    limits: Limits,
    max_seconds: float,
    responses: list[EndpointResponse],
) -> None:
    # The server enforces `max_seconds`. This alarm ends the job if the server was killed.
    signal.alarm(int(max_seconds) + 10)
    body = [reader.read(request_header.body_bytes)]
    with _allow_preemption() if request_header.is_subjob else nullcontext():
        wait_for_subjob = partial(_wait_for_subjob, reader, writer)
        reply = _handle_request(request_header, body, limits, wait_for_subjob, responses)
    _write_reply(writer, reply)
    signal.alarm(0)


@contextmanager
def _allow_preemption() -> Iterator[None]:
    """Let `PREEMPTION_SIGNAL` end this process. The block must not use the socket."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [PREEMPTION_SIGNAL])
    yield
    signal.pthread_sigmask(signal.SIG_BLOCK, [PREEMPTION_SIGNAL])


def _create_subjob_reply(result: bytes) -> _Reply:
    return ResponseHeader(200, "", {}), [result]


def _write_reply(writer: BinaryIO, reply: _Reply) -> None:
    response_header, chunks = reply
    writer.write(encode_frame(response_header))
    for chunk in chunks:
        for start in range(0, len(chunk), _FRAME_BYTES):
            part = memoryview(chunk)[start : start + _FRAME_BYTES]
            writer.write(LENGTH_PREFIX.pack(len(part)))
            writer.write(part)
    writer.write(EMPTY_FRAME)
    writer.flush()


def _wait_for_subjob(reader: BinaryIO, writer: BinaryIO) -> Any:
    writer.write(EMPTY_FRAME)
    writer.flush()
    result = _read_frame(reader)
    return marshal.loads(result) if result else None


def _read_frame(reader: BinaryIO) -> bytes:
    """Return the next frame, which is empty if the server has closed the socket."""
    prefix = reader.read(LENGTH_PREFIX.size)
    return prefix and reader.read(*LENGTH_PREFIX.unpack(prefix))


def _handle_request(
    request_header: RequestHeader,
    body: list[bytes],
    limits: Limits,
    wait_for_subjob: Callable[[], Any] | None = None,
    responses: list[EndpointResponse] | None = None,
) -> _Reply:
    """Run the endpoint and return its reply, or a problem document if it fails.

    `body` is a one-element list, so that its bytes can be freed as soon as they are decoded.
    The endpoint's response is appended to `responses`, so that it can be freed after it is sent.
    """
    endpoint = ENDPOINTS[request_header.endpoint]
    try:
        if request_header.body_coding:
            body.append(_decompress_request(body.pop(), request_header))
        source, request = read_body(body.pop(), request_header.is_json, endpoint.request_model)
        if request_header.is_form:
            # The gate reports a program without ops as a violation, not as a failed request.
            check_line_breaks(source, allow_empty=request_header.endpoint == "check")
        settings = read_settings(request_header.query, request.options)
        call = EndpointRequest(
            source, settings, request, limits, request_header.prefers_text, wait_for_subjob
        )
        subjob = endpoint.subjob if request_header.is_subjob else None
        with convert_ir_errors(source):
            response = (subjob or endpoint).run(call)
        if responses is not None:
            responses.append(response)
        if subjob is not None:
            return _create_subjob_reply(marshal.dumps(response.fields))
        reply = _encode_response(response, request_header.prefers_text)
        return _compress_reply(reply, request_header.accepted_coding)
    except Problem as error:
        problem = error
    except OptionError as error:
        problem = Problem("invalid-options", replace_unprintable(str(error)))
    except OutputTooLarge as error:
        problem = Problem("output-limit", str(error))
    except MemoryError:
        problem = Problem("memory-limit", "the job needs more memory than this machine has")
    except RecursionError:
        problem = Problem("invalid-ir", "the program is nested too deeply; see ONESHOT_MAX_NESTING")
    except Exception as error:
        logs.log_event(
            "internal-error",
            "error",
            request_id=request_header.request_id,
            **logs.describe_exception(error),
        )
        problem = problems.create_internal_problem()
    response_header = ResponseHeader(problem.status, problems.MEDIA_TYPE, {}, problem.code)
    return response_header, [problem.encode_document(request_header.request_id)]


def _decompress_request(body: bytes, request_header: RequestHeader) -> bytes:
    coding, max_bytes = request_header.body_coding, request_header.max_body_bytes
    try:
        contents = decompress_body(body, coding, max_bytes)
    except ValueError as error:
        raise Problem("malformed-body", f"the body is not valid {coding}: {error}") from None
    if contents is None:
        raise problems.create_limit_problem(
            "body-too-large", "the decompressed body", max_bytes, "bytes", "max_body_bytes"
        )
    return contents


def _compress_reply(reply: _Reply, coding: str) -> _Reply:
    """Return `reply` compressed with `coding`, unless that is empty or the body is small."""
    if not coding:
        return reply
    response_header, remaining, prefix = reply[0], iter(reply[1]), []
    prefix_bytes = 0
    for chunk in remaining:
        prefix.append(chunk)
        prefix_bytes += len(chunk)
        if prefix_bytes >= MIN_COMPRESSED_BYTES:
            chunks = compress_chunks(chain(prefix, remaining), coding)
            return response_header._replace(coding=coding), chunks
    return response_header, prefix


def _encode_response(response: EndpointResponse, prefers_text: bool) -> _Reply:
    if response.ir_chunks is not None and prefers_text:
        text = map(str.encode, split_output(response.ir_chunks))
        return ResponseHeader(200, "text/plain; charset=utf-8", response.seconds), text
    fields = to_json(response.fields)
    header = ResponseHeader(200, "application/json", response.seconds)
    if response.ir_chunks is None:
        return header, [fields]
    return header, _prepend_ir_field(split_output(response.ir_chunks), fields)


def _prepend_ir_field(ir_texts: Iterator[str], fields: bytes) -> Iterator[_Chunk]:
    """Yield the JSON object `fields` with a first field `ir`, the concatenation of `ir_texts`."""
    yield b'{"ir":"'
    for text in ir_texts:
        yield memoryview(to_json(text))[1:-1]
    yield b'",'
    yield memoryview(fields)[1:]
