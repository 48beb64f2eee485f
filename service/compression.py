"""Compresses and decompresses streams with a codec module such as `gzip`."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, BinaryIO

_READ_CHUNK_BYTES = 1 << 20


def read_decompressed(file: BinaryIO, codec: Any, max_bytes: int) -> bytes | None:
    """Decompress `file` with the module `codec`. Return None as soon as it exceeds `max_bytes`.

    Raise `ValueError` if the data is invalid.
    """
    contents = BytesIO()
    contents.writelines(iterate_decompressed(file, codec, max_bytes))
    return None if contents.tell() > max_bytes else contents.getvalue()


def iterate_decompressed(file: BinaryIO, codec: Any, max_bytes: int) -> Iterator[bytes]:
    """Yield the chunks of `read_decompressed`, up to the first that ends after `max_bytes`."""
    with codec.open(file) as stream:
        try:
            while stream.tell() <= max_bytes and (chunk := stream.read(_READ_CHUNK_BYTES)):
                yield chunk
        except MemoryError:
            raise
        except Exception as error:  # The codecs' exceptions have no narrower common base class.
            raise ValueError(str(error)) from None


def write_compressed(file: BinaryIO, codec: Any, chunks: Iterable[bytes]) -> None:
    # gzip would record the time and the temporary file's name, making the output irreproducible.
    is_gzip = codec.__name__ == "gzip"
    with codec.GzipFile("", "wb", 6, file, 0) if is_gzip else codec.open(file, "wb") as stream:
        stream.writelines(chunks)
