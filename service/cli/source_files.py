"""Reads the source files that a program's locations name. Only the commands may use this module.

The names come from the program, which may be untrusted, and the lines end up in CI logs. So only
source code under the current directory or under the program's directory is read.
"""

import os
from collections.abc import Mapping
from typing import Any

from analysis.report.origins import format_source_line
from ir.core.diagnostics import replace_unprintable

_SOURCE_SUFFIXES = frozenset(".py .mlir .jl .c .cc .cpp .cu .h .hpp .f90 .rs .mojo".split())
_MAX_FILE_BYTES = 16 << 20


class SourceFile:
    def __init__(self, path: str, lines: list[str]) -> None:
        self.path = path
        self.lines = lines


class SourceFiles:
    """Reads each file at most once."""

    def __init__(self, program_path: str) -> None:
        self._directories = [os.curdir, os.path.dirname(program_path)]
        self._files: dict[str, SourceFile | None] = {}

    def find_file(self, name: str, line: int) -> SourceFile | None:
        """Return the file `name` if it is readable text and has the 1-based `line`."""
        if name not in self._files:
            paths = (os.path.join(directory, name) for directory in self._directories)
            self._files[name] = next(filter(None, map(self._read_file, paths)), None)
        file = self._files[name]
        return file if file is not None and 1 <= line <= len(file.lines) else None

    def read_line(self, name: str, line: int) -> str | None:
        """Return the text of `line` in the file `name`. The caller must escape it."""
        file = self.find_file(name, line)
        return None if file is None else file.lines[line - 1]

    def render_origin_note(self, origin: Mapping[str, Any]) -> str:
        """Return a note at `origin` in the format of mlir-opt, with its line if it is readable."""
        file, line = origin["file"], origin["line"]
        note = f"{file}:{line}:{origin['column']}: note: the op is from here"
        text = format_source_line(self.read_line, file, line)
        return replace_unprintable(note) + (f"\n    {text}\n" if text else "\n")

    def _read_file(self, path: str) -> SourceFile | None:
        from pathlib import Path  # noqa: PLC0415 (slow to import, rarely needed)

        try:
            target = Path(path).resolve()
            if not (
                target.suffix.lower() in _SOURCE_SUFFIXES
                and any(target.is_relative_to(Path(root).resolve()) for root in self._directories)
                and target.is_file()
                and target.stat().st_size <= _MAX_FILE_BYTES
            ):
                return None
            text = target.read_text(encoding="utf-8-sig")
        except OSError, ValueError:  # Including a NUL in `path`, and invalid UTF-8.
            return None
        return None if "\0" in text else SourceFile(path, text.removesuffix("\n").split("\n"))
