"""The scanners for the terminals that the `.lark` grammars declare.

They use no regular expression, which would be slower for each token and to compile at start-up.
"""

from typing import Final, final, override

from ir.core.diagnostics import IRError
from ir.syntax.lexer import (
    DIGIT,
    HEX_DIGIT,
    IN_NAME,
    IN_WORD,
    LETTER,
    SPACE,
    find_balanced_end,
    find_string_end,
    has_text_at,
    skip_characters,
)

_SHAPED_KEYWORDS: Final = ("tensor", "memref", "vector")
_ELEMENTS_KEYWORDS: Final = ("dense", "dense_resource", "sparse")


class Scanner:
    def scan_token(self, text: str, start: int, end: int) -> tuple[str, int]:
        """Return the terminal and the end offset of the first token of `text[start:end]`.

        The terminal is "" for punctuation, and for a character that starts no token.
        """
        raise NotImplementedError


@final
class AssemblyFormatScanner(Scanner):
    @override
    def scan_token(self, text: str, start: int, end: int) -> tuple[str, int]:
        char = text[start]
        if char == "`" and (closer := text.find("`", start + 1, end)) >= 0:
            return "LITERAL", closer + 1
        if char == "$" and (offset := _skip_identifier(text, start + 1, end, "_")) > start + 1:
            return "VARIABLE", offset
        if _skip(text, start, start + 1, LETTER) > start:
            offset = _skip_identifier(text, start, end, "_-")
            return ("CALL", offset + 1) if _is_at(text, offset, end, "(") else ("NAME", offset)
        return "", start + 1


@final
class TypeAttributeScanner(Scanner):
    @override
    def scan_token(self, text: str, start: int, end: int) -> tuple[str, int]:
        if _skip(text, start, start + 1, LETTER) > start:
            return _scan_word(text, start, end)
        code = ord(text[start])
        if ord("0") <= code <= ord("9"):
            return "NUMBER", _skip_number(text, start, end)
        if code == ord("#") or code == ord("!"):
            offset = _skip(text, start + 1, end, IN_NAME)
            if offset > start + 1:
                terminal = "HASH_BODY" if code == ord("#") else "BANG_BODY"
                return terminal, _skip_body(text, start, offset, end)
        elif code == ord('"'):
            if (offset := find_string_end(text, start)) <= end:
                return "STRING", offset
        elif code == ord("@"):
            if _skip(text, start + 1, end, LETTER) > start + 1:
                return "SYMBOL_REF", _skip(text, start + 1, end, IN_WORD)
            if _is_at(text, start + 1, end, '"'):
                if (offset := find_string_end(text, start + 1)) <= end:
                    return "SYMBOL_REF", offset
        elif code == ord("%"):
            if (offset := _skip_value_name(text, start + 1, end)) > start + 1:
                return "VALUE", offset
        elif _is_at(text, start, end, "->") or _is_at(text, start, end, "::"):
            return "", start + 2
        return "", start + 1


def _skip(text: str, offset: int, end: int, flag: int) -> int:
    """Return the end of the run of characters with `flag` in `text[offset:end]`."""
    run_end: int = skip_characters(text, offset, flag)
    return min(run_end, end)


def _is_at(text: str, offset: int, end: int, expected: str) -> bool:
    return offset + len(expected) <= end and has_text_at(text, offset, expected)


def _skip_identifier(text: str, offset: int, end: int, punctuation: str) -> int:
    """Skip letters, digits and the characters in `punctuation`."""
    while (offset := _skip(text, offset, end, LETTER | DIGIT)) < end:
        if text[offset] not in punctuation:
            break
        offset += 1
    return offset


def _scan_word(text: str, start: int, end: int) -> tuple[str, int]:
    word_end = _skip(text, start, end, IN_WORD)
    opener = _skip(text, word_end, end, SPACE)
    if _is_at(text, opener, end, "<"):
        word = text[start:word_end]
        if word in _SHAPED_KEYWORDS:
            return "SHAPE", _skip_dimensions(text, opener + 1, end)
        if word in _ELEMENTS_KEYWORDS:
            return "ELEMENTS_BODY", _skip_body(text, start, opener, end)
    return "NAME", word_end


def _skip_body(text: str, start: int, offset: int, end: int) -> int:
    """Skip the balanced `<...>` at `offset`, if any, of the token at `start`."""
    if not _is_at(text, offset, end, "<"):
        return offset
    body_end: int = find_balanced_end(text, offset)
    if body_end > end:
        raise IRError("unbalanced '<' character", start)
    return body_end


def _skip_dimensions(text: str, offset: int, end: int) -> int:
    """Skip each size that an `x` follows, as in `4x?x[8]x`."""
    while True:
        offset = _skip(text, offset, end, SPACE)
        size_end = _skip_size(text, offset, end)
        separator = _skip(text, size_end, end, SPACE)
        if size_end == offset or not _is_at(text, separator, end, "x"):
            return offset
        offset = separator + 1


def _skip_size(text: str, offset: int, end: int) -> int:
    """Skip digits, `?`, `*`, or digits in square brackets."""
    digits_end = _skip(text, offset, end, DIGIT)
    if digits_end > offset:
        return digits_end
    if _is_at(text, offset, end, "?") or _is_at(text, offset, end, "*"):
        return offset + 1
    if not _is_at(text, offset, end, "["):
        return offset
    digits_start = _skip(text, offset + 1, end, SPACE)
    digits_end = _skip(text, digits_start, end, DIGIT)
    closer = _skip(text, digits_end, end, SPACE)
    return closer + 1 if digits_end > digits_start and _is_at(text, closer, end, "]") else offset


def _skip_number(text: str, start: int, end: int) -> int:
    """Skip `0x1F`, `12`, `12.` or `12.5e-3`."""
    if _is_at(text, start, end, "0x"):
        offset = _skip(text, start + 2, end, HEX_DIGIT)
        return offset if offset > start + 2 else start + 1
    offset = _skip(text, start, end, DIGIT)
    if not _is_at(text, offset, end, "."):
        return offset
    offset = _skip(text, offset + 1, end, DIGIT)
    if offset + 1 >= end or text[offset] not in "eE":
        return offset
    return _skip_digits_after(text, offset, 2 if text[offset + 1] in "+-" else 1, end)


def _skip_value_name(text: str, start: int, end: int) -> int:
    """Skip digits or a name, and then a result number such as `#1`."""
    offset = _skip(text, start, end, DIGIT)
    if offset == start:
        offset = _skip(text, start, end, IN_NAME)
    if offset > start and _is_at(text, offset, end, "#"):
        return _skip_digits_after(text, offset, 1, end)
    return offset


def _skip_digits_after(text: str, offset: int, prefix_length: int, end: int) -> int:
    """Skip `prefix_length` characters and the digits after them, or nothing if none follows."""
    digits_end = _skip(text, offset + prefix_length, end, DIGIT)
    return digits_end if digits_end > offset + prefix_length else offset
