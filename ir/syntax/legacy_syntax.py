"""Suggests a replacement after a parse error in the syntax of a release before LLVM 19."""

from typing import Final

from ir.core.diagnostics import IRError, find_line_end
from ir.core.lazy_pattern import LazyPattern

_MAX_MATCH_LENGTH: Final = 2000

# A regex that matches from the op's name, the legacy construct, and its LLVM 22 replacement.
_LEGACY_PATTERNS: Final[list[tuple[str, str, str]]] = [
    (
        r"bufferization\.to_buffer(?![^\n]*\sto\s)",
        "`bufferization.to_buffer` with one type",
        "`: tensor<...> to memref<...>`",
    ),
    (
        r"vector\.extract\s(?![^\n]*\sfrom\s)",
        "`vector.extract` with one type",
        "`: RESULT from vector<...>`",
    ),
    (
        r"vector\.[^\n]*<m(in|ax)f>",
        "the kind `minf` or `maxf`",
        "`minnumf` or `maxnumf`, or `minimumf` or `maximumf` to propagate NaN",
    ),
    (r'vector\.reduction\s+"', "a quoted reduction kind", "it as in `<add>`"),
    (
        r"scf\.reduce\s*\([^:)]*\)",
        "`scf.reduce` with its type outside the parentheses",
        "`scf.reduce(%value : TYPE)`, as the terminator of the loop",
    ),
    (r"constant\s+(dense|true|false|-?\d)", "`constant` with no dialect", "`arith.constant`"),
    (
        r"[^\n]*memref<[^<>\n]*,\s*offset\s*:",
        "a layout with `offset:` and `strides:`",
        "`strided<[...], offset: ...>`",
    ),
    (r"[^\n]*[\s=]opaque<", "an `opaque<...>` constant", "`dense<...>` or `dense_resource<...>`"),
]


def format_legacy_syntax_hint(construct: str, replacement: str) -> str:
    return f"{construct} is from an older LLVM; in LLVM 22 write {replacement}"


def attach_legacy_syntax_note(error: IRError, text: str, start: int) -> IRError:
    """Add a note to `error` if the op whose name is at `start` in `text` uses legacy syntax."""
    if error.source_offset > find_line_end(text, start):
        return error
    window = text[start : start + _MAX_MATCH_LENGTH].replace("\r", "\n")
    for pattern, construct, replacement in _LEGACY_PATTERNS:
        if LazyPattern(pattern).match(window):
            hint = format_legacy_syntax_hint(construct, replacement)
            # An enclosing op on the same line can match the same pattern.
            is_new = all(hint != note for note, _ in error.notes)
            return error.attach_note(hint, start) if is_new else error
    return error
