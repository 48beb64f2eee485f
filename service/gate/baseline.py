"""Reads and updates a baseline file. Every release must read all earlier format versions."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from service.cli.files import read_bytes, write_bytes
from service.gate.discovery import STANDARD_INPUT, resolve_path
from service.gate.records import Document, DocumentVersion1, FileRecord
from service.gate.search_scope import SearchScope
from service.process import UserError

LATEST_VERSION: Final = 2
_LOCK_RETRY_SECONDS = 0.05


class Baseline:
    def __init__(self, path: str, may_be_new: bool = False) -> None:
        self.path = path
        self._directory = Path(resolve_path(path)).parent
        self.version = LATEST_VERSION
        self.files: dict[str, FileRecord] = {}
        if not may_be_new or os.path.lexists(path):
            self.version, self.files = _read_baseline(path)

    def get_key(self, file: str) -> str:
        if file == STANDARD_INPUT:
            return file
        path = Path(resolve_path(file))
        if path.drive == self._directory.drive:
            path = path.relative_to(self._directory, walk_up=True)
        return os.fsencode(path.as_posix()).decode(errors="backslashreplace")

    def get_record(self, file: str) -> FileRecord | None:
        """Return None if `file` is not recorded. Version 1 omitted the files without a copy."""
        return self.files.get(
            self.get_key(file), FileRecord(version=1) if self.version == 1 else None
        )

    def find_missing_files(
        self, checked_files: Iterable[str], scope: SearchScope
    ) -> dict[str, str]:
        """Return the path, by key, of each recorded file in `scope` that was not checked."""
        unchecked_keys = self.files.keys() - {STANDARD_INPUT, *map(self.get_key, checked_files)}
        paths = {key: os.path.normpath(self._directory / key) for key in sorted(unchecked_keys)}
        return {key: path for key, path in paths.items() if path in scope}

    def update(
        self, records: Mapping[str, FileRecord | None], dropped_keys: Iterable[str] = ()
    ) -> None:
        """Write `records`, keyed by file path, remove `dropped_keys`, and keep all
        other records.
        """
        try:
            with _lock_directory(self._directory):  # Another run may be updating other records.
                files = Baseline(self.path, may_be_new=True).files
                for key in dropped_keys:
                    files.pop(key, None)
                files |= {
                    self.get_key(file): record or FileRecord() for file, record in records.items()
                }
                write_bytes(self.path, [_encode_baseline(files)])
        except OSError as error:
            raise UserError(f"cannot write the baseline '{self.path}': {error.strerror}") from None
        self.version, self.files = LATEST_VERSION, files


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if the process dies."""
    if sys.platform == "win32":
        flags = os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
        while True:
            try:
                descriptor = os.open(directory / ".oneshot.lock", flags)
                break
            except FileExistsError:
                time.sleep(_LOCK_RETRY_SECONDS)
    else:
        import fcntl  # noqa: PLC0415 (does not exist on Windows)

        descriptor = os.open(directory, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        os.close(descriptor)


def _read_baseline(path: str) -> tuple[int, dict[str, FileRecord]]:
    """Return the version of the file, and its records in the latest format."""
    if not os.path.exists(path):
        raise UserError(f"there is no baseline '{path}'; `--update-baseline` writes one")
    try:
        data = json.loads(read_bytes(path))
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > LATEST_VERSION:
            raise UserError(f"the baseline '{path}' has version {version}; upgrade oneshot")
        if version == 1:
            return 1, DocumentVersion1.model_validate(data).migrate().files
        return LATEST_VERSION, Document.model_validate(data).files
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc'])) or 'its top level'}: {first['msg']}"
    except ValueError as error:
        reason = str(error)
    raise UserError(f"'{path}' is not a baseline: {reason}")


def _encode_baseline(files: dict[str, FileRecord]) -> bytes:
    """Return sorted JSON with one number on each line, so that a change is a short diff."""
    data = Document(version=2, files=files).model_dump(exclude_defaults=True)
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")  # A symbol need not be Unicode; JSON reads this.
