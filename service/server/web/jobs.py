"""Forwards a request body to a worker and streams the response back, enforcing size limits."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any, override

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from service.content_coding import CODING_MODULES
from service.server import metrics
from service.server.endpoints import ENDPOINTS
from service.server.pool.pool import Reply, WorkerPool
from service.server.pool.protocol import RequestHeader
from service.server.problems import Problem, create_limit_problem
from service.server.settings import Settings
from service.server.web.middleware import RequestRecord

_MIN_PROGRESS_BYTES = 1 << 20  # The minimum transfer per `max_stall_seconds`.


class ClientDisconnected(Exception):
    pass


class AdmissionController:
    """Holds the worker pool and the total size of the bodies that the server buffers."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pool = WorkerPool(settings)
        self.buffered_bytes = 0
        metrics.QUEUE_BYTES.set_function(lambda: self.buffered_bytes)


class JobResponse(Response):
    """A response that runs its job while being sent, so that one scope accounts for its bytes."""

    def __init__(self, admission: AdmissionController, endpoint: str) -> None:
        super().__init__()
        self._admission = admission
        self._settings = admission.settings
        self._endpoint = endpoint
        self._buffered_bytes = 0

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        record: RequestRecord = scope["state"]["record"]
        headers = Headers(scope=scope)
        try:
            body_coding = _get_body_coding(headers)
            body = await self._read_body(headers, receive)
            record.body_bytes = self._buffered_bytes
            media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
            request_header = RequestHeader(
                self._endpoint,
                record.request_id,
                scope["query_string"].decode(errors="replace"),
                is_json=media_type.endswith(("/json", "+json")),
                prefers_text=ENDPOINTS[self._endpoint].returns_ir and prefers_text(headers),
                body_bytes=self._buffered_bytes,
                is_form=media_type == "application/x-www-form-urlencoded",
                body_coding=body_coding,
                max_body_bytes=self._settings.max_body_bytes,
                accepted_coding=select_response_coding(headers),
            )
            subjob = ENDPOINTS[self._endpoint].subjob
            has_subjob = subjob is not None and subjob.is_worthwhile(request_header.estimated_bytes)
            reply = await wait_for_reply_or_disconnect(
                self._admission.pool.submit(request_header, body, has_subjob), receive
            )
            record.seconds, record.problem = reply[0].seconds, reply[0].problem
            await self._send_reply(reply, send)
        except ClientDisconnected:
            # The client is gone; this only completes the ASGI exchange.
            await Response(status_code=record.status)(scope, receive, send)
        finally:
            self._set_buffered_bytes(0)

    def _set_buffered_bytes(self, size: int) -> None:
        self._admission.buffered_bytes += size - self._buffered_bytes
        self._buffered_bytes = size

    def _check_size(self, size: int) -> None:
        max_body_bytes, max_queue_bytes = (
            self._settings.max_body_bytes,
            self._settings.max_queue_bytes,
        )
        if size > max_body_bytes:
            raise create_limit_problem(
                "body-too-large", "the body", max_body_bytes, "bytes", "max_body_bytes"
            )
        other_bytes = self._admission.buffered_bytes - self._buffered_bytes
        # If nothing else is buffered, any body within `max_body_bytes` is admitted.
        if other_bytes and other_bytes + size > max_queue_bytes:
            raise create_limit_problem(
                "queue-full", "the queue", max_queue_bytes, "bytes", "max_queue_bytes"
            )

    async def _read_body(self, headers: Headers, receive: Receive) -> deque[bytes]:
        self._check_size(int(headers.get("content-length", 0)))
        self._admission.pool.check_queue_capacity()
        body: deque[bytes] = deque()
        timeout_seconds = self._settings.max_stall_seconds
        try:
            while True:
                target_bytes = self._buffered_bytes + _MIN_PROGRESS_BYTES
                async with asyncio.timeout(timeout_seconds):
                    while self._buffered_bytes < target_bytes:
                        message = await receive()
                        if message["type"] == "http.disconnect":
                            raise ClientDisconnected
                        size = self._buffered_bytes + len(message["body"])
                        self._check_size(size)
                        self._set_buffered_bytes(size)
                        body.append(message["body"])
                        if not message["more_body"]:
                            return body
        except TimeoutError:
            subject = "the wait for the next MiB of the body"
            raise create_limit_problem(
                "stalled", subject, timeout_seconds, "seconds", "max_stall_seconds"
            ) from None

    async def _send_reply(self, reply: Reply, send: Send) -> None:
        response_header, chunks = reply
        self._set_buffered_bytes(sum(map(len, chunks)))
        timing = ", ".join(
            f"{stage};dur={s * 1e3:.2f}" for stage, s in response_header.seconds.items()
        )
        headers = [
            (b"content-type", response_header.media_type.encode()),
            (b"content-length", b"%d" % self._buffered_bytes),
            (b"server-timing", timing.encode()),
            (b"vary", b"Accept, Accept-Encoding"),
        ]
        if response_header.coding:
            headers.append((b"content-encoding", response_header.coding.encode()))
        await send(
            {"type": "http.response.start", "status": response_header.status, "headers": headers}
        )
        if self._buffered_bytes <= _MIN_PROGRESS_BYTES:
            await send({"type": "http.response.body", "body": b"".join(chunks)})
            return
        # `service.server.web.connection` aborts the connection if the client stops reading.
        while chunks:
            chunk = chunks.popleft()
            await send({"type": "http.response.body", "body": chunk, "more_body": bool(chunks)})


async def wait_for_reply_or_disconnect(reply: asyncio.Future[Reply], receive: Receive) -> Reply:
    # The body has been read, so the only remaining ASGI message is `http.disconnect`.
    disconnect: asyncio.Future[Any] = asyncio.ensure_future(receive())
    disconnect.add_done_callback(lambda _: reply.cancel())
    try:
        return await reply
    except asyncio.CancelledError:
        if disconnect.done():
            raise ClientDisconnected from None
        raise
    finally:
        disconnect.cancel()


def _get_body_coding(headers: Headers) -> str:
    """Return the `Content-Encoding`, or "" for none. Raise `Problem` if it is not supported."""
    coding = ",".join(headers.getlist("content-encoding")).strip().lower()
    if coding in ("", "identity"):
        return ""
    if coding not in CODING_MODULES:
        detail = f"Content-Encoding must be absent, or one of {', '.join(CODING_MODULES)}"
        raise Problem("unsupported-encoding", detail)
    return coding


def _parse_weights(headers: Headers, name: str) -> dict[str, float]:
    """Return the `q` value of each entry of the header `name`."""
    weights: dict[str, float] = {}
    for entry in ",".join(headers.getlist(name)).lower().replace(" ", "").split(","):
        with suppress(ValueError):
            weights[entry.partition(";")[0]] = float(entry.partition(";q=")[2] or 1)
    return weights


def select_response_coding(headers: Headers) -> str:
    """Return the coding that `Accept-Encoding` ranks highest, or "" for no compression."""
    weights = _parse_weights(headers, "accept-encoding")
    supported = {coding: weights.get(coding, weights.get("*", 0)) for coding in CODING_MODULES}
    coding = max(supported, key=supported.__getitem__)
    is_preferred = supported[coding] > 0 and supported[coding] >= weights.get("identity", 0)
    return coding if is_preferred else ""


def prefers_text(headers: Headers) -> bool:
    """Return whether the `Accept` header ranks `text/plain` above JSON."""
    weights = _parse_weights(headers, "accept")
    text = weights.get("text/plain", weights.get("text/*", 0))
    if "application/json" in weights:
        return text > weights["application/json"]
    return text > 0 and text >= weights.get("*/*", 0)
