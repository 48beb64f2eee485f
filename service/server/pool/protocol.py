"""The wire protocol between the server and a worker.

A frame is a 32-bit length followed by that many bytes. The worker sends an empty frame when it is
ready. The server sends a `RequestHeader` frame, then the unframed body. The worker replies with a
`ResponseHeader` frame, the response body in frames, and an empty frame. It then collects garbage
and signals that it is ready again.

A large job runs in a fork of the worker, which sends its PID in a frame before reading the body.
`PREEMPTION_SIGNAL` ends the fork of a subjob; the worker then responds without a body.

Before its `ResponseHeader`, a worker may send an empty frame to ask for the result of the job's
subjob. The server answers with one frame, which is empty if there is no result.
"""

import signal
from struct import Struct
from typing import NamedTuple

import orjson

LENGTH_PREFIX = Struct("<I")
EMPTY_FRAME = LENGTH_PREFIX.pack(0)
PREEMPTION_SIGNAL = signal.SIGUSR1
_LARGE_BODY_BYTES = 1 << 20
_COMPRESSION_RATIO = 16  # Typical of IR without weights.


class RequestHeader(NamedTuple):
    endpoint: str
    request_id: str
    query: str
    is_json: bool
    prefers_text: bool
    body_bytes: int
    is_form: bool = False  # The Content-Type is curl's default.
    body_coding: str = ""  # The Content-Encoding, if the body is compressed.
    max_body_bytes: int = 0  # The limit on its decompressed size.
    accepted_coding: str = ""  # For a large response, if the client accepts one.
    is_subjob: bool = False  # Run only the endpoint's `Subjob`.

    @property
    def estimated_bytes(self) -> int:
        """The likely size of the decompressed body."""
        return self.body_bytes * (_COMPRESSION_RATIO if self.body_coding else 1)

    @property
    def runs_in_fork(self) -> bool:
        return self.estimated_bytes > _LARGE_BODY_BYTES


class ResponseHeader(NamedTuple):
    status: int
    media_type: str
    seconds: dict[str, float]
    problem: str = ""  # The problem code, if the request failed.
    coding: str = ""  # The Content-Encoding, if the body is compressed.


def encode_frame(message: RequestHeader | ResponseHeader | int) -> bytes:
    data = orjson.dumps(message, default=list)
    return LENGTH_PREFIX.pack(len(data)) + data
