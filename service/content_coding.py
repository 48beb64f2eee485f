"""HTTP content codings, for the workers and the client."""

import zlib
from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from typing import Any

from service.compression import iterate_decompressed, read_decompressed

# The module of each coding, the fastest first. CPython can be built without Zstandard.
CODING_MODULES = {"zstd": "compression.zstd"} if find_spec("_zstd") else {}
CODING_MODULES["gzip"] = "gzip"
MIN_COMPRESSED_BYTES = 4096  # A smaller body fits in a few packets anyway.
_MAX_USUAL_RATIO = 32  # Of the decompressed size to the compressed size.
_LEVEL = 1  # The fastest, since the transfer that it saves is often local.
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS


def compress_chunks(chunks: Iterable[bytes | memoryview], coding: str) -> Iterator[bytes]:
    compressor: Any
    if coding == "gzip":
        compressor = zlib.compressobj(_LEVEL, wbits=_GZIP_WINDOW_BITS)
    else:
        compressor = import_module(CODING_MODULES[coding]).ZstdCompressor(_LEVEL)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def decompress_body(body: bytes, coding: str, max_bytes: int) -> bytes | None:
    """Return the contents of `body`, or None if they exceed `max_bytes`.

    Raise `ValueError` if `body` is not valid in `coding`.
    """
    codec = import_module(CODING_MODULES[coding])
    contents = read_decompressed(BytesIO(body), codec, min(_MAX_USUAL_RATIO * len(body), max_bytes))
    if contents is not None:
        return contents
    if coding == "gzip" and int.from_bytes(body[-4:], "little") > max_bytes:
        return None  # RFC 1952's ISIZE: the size of the last member, modulo 2^32.
    # Measure it before storing it, so that an oversized body takes neither memory nor page faults.
    size = sum(map(len, iterate_decompressed(BytesIO(body), codec, max_bytes)))
    return None if size > max_bytes else read_decompressed(BytesIO(body), codec, max_bytes)
