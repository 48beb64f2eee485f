"""File input and output for the commands. The path `-` is standard input or standard output."""

# A filter between two pipes needs none of these imports, which would slow down its start-up.
# ruff: noqa: PLC0415

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, BinaryIO

from ir.core.diagnostics import Diagnostic, Source
from ir.core.limits import create_limit_error
from ir.reader.decoding import decode_source
from ir.syntax.output_chunks import get_total_length, iterate_chunks
from service.process import (
    OutputTooLarge,
    UserError,
    get_max_input_bytes,
    get_max_output_bytes,
)

# The module that reads and writes a file with each extension. It is imported on first use.
COMPRESSION_MODULES = {".gz": "gzip", ".xz": "lzma", ".zst": "compression.zstd"}

_WRITE_CHUNK_LENGTH = 1 << 18
_MAX_SYMLINK_DEPTH = 40

# A regular file's device and inode, or the resolved path of a file that does not exist yet.
type _FileIdentity = tuple[int, int] | str

# Each path that `read_bytes` has opened, so that `check_output_paths` cannot miss an input.
_opened_input_paths: set[str] = set()


def strip_compression_extension(path: str) -> str:
    """Return `path` without a final `.gz`, `.xz` or `.zst`."""
    stem, extension = os.path.splitext(path)
    return stem if extension.lower() in COMPRESSION_MODULES else path


def _get_compression_module(path: str) -> Any:
    name = COMPRESSION_MODULES.get(os.path.splitext(path)[1].lower())
    return None if name is None else import_module(name)


def read_bytes(path: str) -> bytes:
    """Return the contents of `path`, decompressed if it has a compression extension."""
    _opened_input_paths.add(path)
    try:
        if path == "-":
            return sys.stdin.buffer.read()
        with open(path, "rb") as file:
            return file.read() if _get_compression_module(path) is None else _decompress(file, path)
    except OSError as error:
        raise UserError(f"cannot open input file '{path}': {error.strerror}") from None


def _decompress(file: BinaryIO, path: str) -> bytes:
    from service.compression import read_decompressed

    max_bytes = get_max_input_bytes()
    try:
        contents = read_decompressed(file, _get_compression_module(path), max_bytes)
    except ValueError as error:
        raise UserError(f"cannot decompress input file '{path}': {error}") from None
    if contents is None:
        subject = f"the decompressed size of '{path}'"
        raise UserError(create_limit_error(subject, max_bytes, "ONESHOT_MAX_INPUT_BYTES").message)
    return contents


def read_source(path: str) -> Source:
    """Read `path` as program text. Raise `DecodingError` if it is not UTF-8."""
    return decode_source(read_bytes(path), "<stdin>" if path == "-" else path)


def read_models(paths: Sequence[str], default_paths: Sequence[str] = ()) -> dict[str, Any] | None:
    """Return the declarations in the files `paths`, which override those in `default_paths`."""
    if not paths and not default_paths:
        return None
    from service.cli.declarations import read_declarations

    return read_declarations(list(paths), list(default_paths))


def split_output(pieces: list[str]) -> Iterator[str]:
    """Return the concatenation of `pieces` as chunks of bounded length.

    Raise `OutputTooLarge` immediately, not during iteration, if the total exceeds the limit.
    """
    limit = get_max_output_bytes()
    if get_total_length(pieces) > limit:
        raise OutputTooLarge(
            create_limit_error("the output", limit, "ONESHOT_MAX_OUTPUT_BYTES").message
        )
    return iterate_chunks(pieces, _WRITE_CHUNK_LENGTH)


def write_text(path: str, pieces: list[str]) -> None:
    write_bytes(path, (text.encode(errors="replace") for text in split_output(pieces)))


def write_json(path: str, data: object) -> None:
    from service.encoding import to_json

    write_bytes(path, [to_json(data, indent=True), b"\n"])


def check_output_paths(outputs: Mapping[str, str | None], inputs: Iterable[str] = ()) -> None:
    """Raise `UserError` if an output is an input, is another output, or cannot be written.

    Call it after reading and before the first write. `outputs` maps a flag, such as `-o`, to its
    path or to None. Every file that this process has read is an input; `inputs` adds others.
    """
    input_paths = {_identify_file(path, 0): path for path in [*inputs, *_opened_input_paths]}
    previous: list[tuple[str, _FileIdentity | None, int | None]] = []
    for flag, path in outputs.items():
        if path is None:
            continue
        identity, descriptor = _identify_file(path, 1), _find_descriptor(path)
        if identity is not None and identity in input_paths:
            name = "standard output" if path == "-" else f"`{flag} {path}`"
            raise UserError(f"{name} would overwrite the input file '{input_paths[identity]}'")
        for other_flag, other_identity, other_descriptor in previous:
            if descriptor is not None and other_descriptor is not None:
                is_same = descriptor == other_descriptor  # `>log 2>&1` appends both, in order.
            else:
                is_same = identity is not None and identity == other_identity
            if is_same:
                raise UserError(f"`{other_flag}` and `{flag}` both write to '{path}'")
        previous.append((flag, identity, descriptor))
        if descriptor is None:
            _check_writable(path)


def _identify_file(path: str, standard_descriptor: int) -> _FileIdentity | None:
    """Return the identity of the file at `path`, or None for a device or a pipe.

    The path `-` refers to `standard_descriptor`.
    """
    try:
        status = os.stat(standard_descriptor if path == "-" else path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _find_descriptor(path: str) -> int | None:
    """Return the open file descriptor that an output path such as `/dev/stderr` refers to."""
    if path == "-":
        return 1
    for _ in range(_MAX_SYMLINK_DEPTH):
        directory, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(directory) == os.path.realpath("/dev/fd"):
            return int(name) if os.path.lexists(path) else None
        if not os.path.islink(path):
            break
        path = os.path.join(directory, os.readlink(path))
    return None


def _check_writable(path: str) -> None:
    if os.path.isdir(path):
        reason = os.strerror(errno.EISDIR)
    elif not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        reason = os.strerror(errno.ENOENT)
    # A rename ignores the permissions of the file that it replaces, and `access` passes for root.
    elif os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        reason = "the file is read-only"
    else:
        return
    raise UserError(f"cannot write output file '{path}': {reason}")


def write_bytes(path: str, chunks: Iterable[bytes]) -> None:
    """Append to a stream, or replace a file so that a failure leaves the old contents.

    The output is compressed if `path` has a compression extension.
    """
    try:
        descriptor = _find_descriptor(path)
        if descriptor is None:
            _check_writable(path)
        else:
            sys.stdout.flush()
            sys.stderr.flush()
        if path == "-":
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        elif descriptor is not None:
            with open(descriptor, "wb", closefd=False) as stream:
                _write_chunks(stream, path, chunks)
        elif os.path.exists(path) and not os.path.isfile(path):  # Such as /dev/null, or a pipe.
            with open(path, "wb") as stream:
                _write_chunks(stream, path, chunks)
        else:
            from service.cli.file_replacement import replace_file

            replace_file(path, lambda file: _write_chunks(file, path, chunks))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write output file '{path}': {error.strerror}") from None


def _write_chunks(file: BinaryIO, path: str, chunks: Iterable[bytes]) -> None:
    module = _get_compression_module(path)
    if module is None:
        file.writelines(chunks)
        return
    from service.compression import write_compressed

    write_compressed(file, module, chunks)


def should_use_color(path: str) -> bool:
    return path == "-" and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def print_diagnostics(name: str, diagnostics: Iterable[Diagnostic]) -> None:
    sys.stderr.writelines(diagnostic.render(name) for diagnostic in diagnostics)
