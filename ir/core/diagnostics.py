"""Errors with source offsets, and the mapping of offsets to lines and columns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, final

from ir.core.lazy_pattern import LazyPattern

if TYPE_CHECKING:
    from mypy_extensions import i64

    from ir.core.locations import Location

UNKNOWN_OFFSET: Final = -1
_EXCERPT_WIDTH: Final = 240
_SEARCH_WINDOW_LENGTH: Final = 4096
_LINE_BREAK: Final[LazyPattern] = LazyPattern(r"\r\n?|\n")


class IRError(Exception):
    """An error in the input program, at the character offset `source_offset`."""

    def __init__(self, message: str, source_offset: int = UNKNOWN_OFFSET) -> None:
        super().__init__(message)
        self.message = message
        self.source_offset = source_offset
        # Further errors of the same stage, reported after this error.
        self.additional_errors: list[IRError] = []
        self.notes: list[tuple[str, int]] = []
        self.op_name = ""  # The innermost op whose text does not fit its definition, if any.
        # The debug location of the op at `source_offset`, and the user's frame in that location.
        self.location: Location | None = None
        self.origin: Mapping[str, Any] | None = None

    def set_default_offset(self, source_offset: int) -> IRError:
        """Locate this error at `source_offset` unless it already has an offset. Return `self`."""
        if self.source_offset == UNKNOWN_OFFSET:
            self.source_offset = source_offset
        return self

    def attach_note(self, message: str, source_offset: int) -> IRError:
        self.notes.append((message, source_offset))
        return self


class RedefinitionError(IRError):
    """A second definition of an SSA value, a symbol or an alias in one scope."""


class InternalError(Exception):
    """A bug in oneshot, such as a pass that produced invalid IR. Never caused by invalid input."""


@final
class Diagnostic:
    def __init__(
        self,
        severity: str,
        message: str,
        line: int,
        column: int,
        excerpt: str,
        caret: int,
        origin: Mapping[str, Any] | None = None,
    ) -> None:
        self.severity = severity
        self.message = message
        self.line = line
        self.column = column
        self.excerpt = excerpt  # The source line, truncated around `column` if it is long.
        self.caret = caret  # The index of `column` in `excerpt`.
        self.origin = origin  # See `IRError.origin`.

    def render(self, file: str) -> str:
        """Return the message, excerpt and caret lines in the format of mlir-opt."""
        padding = "".join(char if char == "\t" else " " for char in self.excerpt[: self.caret])
        head = f"{file}:{self.line}:{self.column}: {self.severity}: {self.message}"
        return f"{head}\n{self.excerpt}\n{padding}^\n"

    def to_dict(self) -> dict[str, Any]:
        return {
            "severity": self.severity,
            "message": self.message,
            "line": self.line,
            "column": self.column,
            "excerpt": self.excerpt,
            "caret": self.caret,
            "origin": self.origin,
        }


@final
class Source:
    """The text of a program. `first_line` exceeds 1 for a later chunk of a split file."""

    def __init__(self, text: str, name: str = "<stdin>", first_line: int = 1) -> None:
        self.text = text.removeprefix("\ufeff")
        self.name = name
        self.first_line = first_line
        self._line_offsets: list[int] = []  # Of the lines that have been scanned.
        self._has_all_lines = False
        self._last_line_index: i64 = 0  # The result of the latest query, which the next is near.

    def get_line_offsets(self) -> list[int]:
        """Return the start offset of each line. LF, CR LF and CR all terminate a line."""
        return self._scan_lines(len(self.text))

    def _scan_lines(self, source_offset: int) -> list[int]:
        """Return the start offsets of at least the lines up to `source_offset`."""
        starts, text = self._line_offsets, self.text
        if not starts:
            starts.append(0)
            if "\r" in text:
                starts += [match.end() for match in _LINE_BREAK.finditer(text)]
                self._has_all_lines = True
        start = starts[-1]
        while start <= source_offset and not self._has_all_lines:
            start = text.find("\n", start) + 1  # On long lines, much faster than a regex.
            if start:
                starts.append(start)
            else:
                self._has_all_lines = True
        return starts

    def get_line_and_column(self, source_offset: int) -> tuple[int, int]:
        """Return the 1-based line and column of `source_offset`. Columns count characters."""
        offset: i64 = max(source_offset, 0)
        starts = self._scan_lines(offset)
        index: i64 = 0
        end: i64 = len(starts)
        if starts[self._last_line_index] <= offset:  # Search forward in doubling steps.
            index = self._last_line_index
            step: i64 = 2
            while index + step < end and starts[index + step] <= offset:
                index += step
                step *= 2
            end = min(end, index + step)
        while end - index > 1:  # Under mypyc, this loop is faster than a call to `bisect`.
            middle = (index + end) >> 1
            if starts[middle] <= offset:
                index = middle
            else:
                end = middle
        self._last_line_index = index
        return index + self.first_line, offset - starts[index] + 1

    def get_line_range(self, source_offset: int) -> tuple[int, int]:
        """Return the start and end offsets of the line at `source_offset`, without the newline."""
        column = self.get_line_and_column(source_offset)[1]
        start = max(source_offset, 0) - column + 1
        return start, find_line_end(self.text, start)

    def create_diagnostic(self, severity: str, message: str, source_offset: int) -> Diagnostic:
        source_offset = max(source_offset, 0)
        line, column = self.get_line_and_column(source_offset)
        start, end = self.get_line_range(source_offset)
        if end - start > _EXCERPT_WIDTH:
            start = max(start, source_offset - _EXCERPT_WIDTH // 2)
            end = min(end, start + _EXCERPT_WIDTH)
        excerpt = replace_unprintable(self.text[start:end])
        return Diagnostic(
            severity, replace_unprintable(message), line, column, excerpt, source_offset - start
        )

    def create_diagnostics(self, error: IRError) -> list[Diagnostic]:
        """Return a diagnostic for `error`, for each additional error, and for each note."""
        diagnostics: list[Diagnostic] = []
        for current_error in [error, *error.additional_errors]:
            message, offset = current_error.message, current_error.source_offset
            diagnostic = self.create_diagnostic("error", message, offset)
            diagnostic.origin = current_error.origin
            diagnostics.append(diagnostic)
            diagnostics += [
                self.create_diagnostic("note", text, note_offset)
                for text, note_offset in current_error.notes
            ]
        return diagnostics


def find_line_end(text: str, source_offset: int) -> int:
    """Return the offset of the first CR or LF from `source_offset`, or the length of `text`."""
    start = max(source_offset, 0)
    while start < len(text):  # In windows, since `text` may have no CR, or no LF.
        end = start + _SEARCH_WINDOW_LENGTH
        line_feed = text.find("\n", start, end)
        carriage_return = text.find("\r", start, end if line_feed < 0 else line_feed)
        if carriage_return >= 0:
            return carriage_return
        if line_feed >= 0:
            return line_feed
        start = end
    return len(text)


def replace_unprintable(text: str) -> str:
    """Replace control characters in `text`, to prevent terminal escape and log injection."""
    if text.isprintable():
        return text
    return "".join(char if char == "\t" or char.isprintable() else "\ufffd" for char in text)


def truncate_text(text: str, width: int = 120) -> str:
    """Shorten `text` to at most `width` characters, for quoting in a message."""
    return text if len(text) <= width else text[: width - 3] + "..."
