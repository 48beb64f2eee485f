"""The lexer of the op-level syntax. It scans the source text without creating token objects.

The loops over characters use `i64`, which mypyc compiles to a machine integer.
"""

from typing import TYPE_CHECKING, Final

from ir.core.attributes import parse_integer, unquote_string
from ir.core.diagnostics import UNKNOWN_OFFSET, IRError, find_line_end, truncate_text

if TYPE_CHECKING:
    from mypy_extensions import i64

# Character class flags. They are looked up by code, for which mypyc allocates no string.
LETTER: Final = 1
DIGIT: Final = 2
IN_WORD: Final = 4
IN_NAME: Final = 8  # After `%`, `^`, `#` or `!`.
HEX_DIGIT: Final = 16
SPACE: Final = 32


def _classify_character(char: str) -> int:
    if char.isalpha() or char == "_":
        return LETTER | IN_WORD | IN_NAME | (HEX_DIGIT if char in "abcdefABCDEF" else 0)
    if char.isdigit():
        return DIGIT | IN_WORD | IN_NAME | HEX_DIGIT
    if char in " \t\n\r\f\v":
        return SPACE
    return IN_WORD | IN_NAME if char in "$." else IN_NAME if char == "-" else 0


_FLAGS: Final = bytes([_classify_character(chr(code)) for code in range(128)])
_MAX_LOOP_COMPARISON_LENGTH: Final = 5  # Above this, creating a slice is faster than a loop.
_MAX_LOOP_SEARCH_LENGTH: Final = 48  # Above this, several calls of `find` are faster.
END_OF_INPUT: Final = -1


def _has_flag(code: i64, flag: i64) -> bool:
    return 0 <= code < 128 and flag & _FLAGS[code] != 0


def skip_characters(text: str, offset: i64, flag: i64) -> i64:
    """Return the end of the run of characters at `offset` that have any bit of `flag`."""
    length: i64 = len(text)
    flags = _FLAGS
    while offset < length:
        code: i64 = ord(text[offset])
        if code > 127 or not flag & flags[code]:
            break
        offset += 1
    return offset


def skip_whitespace(text: str, offset: i64, end: i64) -> i64:
    """Return the start of the first token in `text[offset:end]`, or `end`. Comments are skipped."""
    while offset < end:
        code: i64 = ord(text[offset])
        if code == 32 or code == 10 or code == 9 or code == 13:
            offset += 1
        elif code == ord("/") and offset + 1 < end and ord(text[offset + 1]) == ord("/"):
            offset = find_line_end(text, offset)
        else:
            return offset
    return end


def has_text_at(text: str, offset: i64, expected: str) -> bool:
    """Return `text.startswith(expected, offset)`, for which mypyc has no primitive."""
    size: i64 = len(expected)
    if offset + size > len(text):
        return False
    if size > _MAX_LOOP_COMPARISON_LENGTH:
        return text[offset : offset + size] == expected
    index: i64 = 0
    while index < size and ord(text[offset + index]) == ord(expected[index]):
        index += 1
    return index == size


def _parse_digits(text: str, offset: i64, end: i64) -> i64:
    """Return `int(text[offset:end])`, which must fit in 64 bits, without creating a string."""
    value: i64 = 0
    while offset < end:
        value = 10 * value + ord(text[offset]) - ord("0")
        offset += 1
    return value


def find_string_end(text: str, start: int) -> int:
    """Return the offset after the string literal that starts at `start`."""
    end = text.find('"', start + 1)
    while end > 0:
        escapes = 0
        while ord(text[end - 1 - escapes]) == ord("\\"):
            escapes += 1
        if escapes % 2 == 0:
            break
        end = text.find('"', end + 1)
    if end < 0 or text.find("\n", start, end) >= 0:
        raise IRError("expected '\"' in string literal", start)
    return end + 1


def find_balanced_end(text: str, start: i64) -> i64:
    """Return the offset after the closing bracket that matches the bracket at `start`."""
    opener: i64 = ord(text[start])
    closer: i64 = opener + (1 if opener == ord("(") else 2)  # In ASCII order.
    depth: i64 = 0
    parentheses: i64 = 0
    length: i64 = len(text)
    offset = start
    while offset < length:
        code: i64 = ord(text[offset])
        offset += 1
        if code == opener or code == closer:
            if opener == ord("<") and _is_operator(text, offset, parentheses):
                continue
            depth += 1 if code == opener else -1
            if depth == 0:
                return offset
        elif code > ord("/"):
            continue
        elif code == ord("(") or code == ord(")"):
            parentheses += 1 if code == ord("(") else -1
        elif code == ord('"'):
            offset = find_string_end(text, offset - 1)
        elif code == ord("/") and offset < length and ord(text[offset]) == ord("/"):
            offset = find_line_end(text, offset)
    raise IRError(f"unbalanced '{text[start]}' character", start)


def find_elements_end(text: str, start: int) -> int:
    """Return `find_balanced_end(text, start)`, faster for a `<` before a list of numbers."""
    end = text.find(">", start) if has_text_at(text, start, "<[") else -1
    if end - start < _MAX_LOOP_SEARCH_LENGTH or text[end - 1] != "]":
        return find_balanced_end(text, start)
    for char in '<"/(':
        if text.find(char, start + 1, end) >= 0:
            return find_balanced_end(text, start)
    return end + 1


def _is_operator(text: str, end_offset: i64, parentheses: i64) -> bool:
    """Return whether the angle bracket before `end_offset` is part of `->`, `>=` or `<=`."""
    if ord(text[end_offset - 1]) == ord(">") and ord(text[end_offset - 2]) == ord("-"):
        return True
    return parentheses > 0 and end_offset < len(text) and ord(text[end_offset]) == ord("=")


class Lexer:
    """`offset` is always the start of the next token, and `char` its first character code."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.length: i64 = len(text)
        self.offset: int = 0
        self.token_end = 0  # The end offset of the previous token.
        self.char: int = END_OF_INPUT
        self.advance(0)

    def advance(self, offset: int) -> None:
        """Move to the first token at or after `offset`, skipping whitespace and comments."""
        self.token_end = offset
        text = self.text
        start: i64 = offset
        while start < self.length:  # Most tokens follow only spaces and line feeds.
            code: i64 = ord(text[start])
            if code > ord(" ") and code != ord("/"):
                self.offset, self.char = start, code
                return
            if code != ord(" ") and code != ord("\n"):
                break
            start += 1
        self.offset = skip_whitespace(text, start, self.length)
        self.char = self.peek_char(self.offset)

    def peek_char(self, offset: i64) -> int:
        return ord(self.text[offset]) if offset < self.length else END_OF_INPUT

    def create_error(self, message: str, offset: int = UNKNOWN_OFFSET) -> IRError:
        return IRError(message, self.offset if offset == UNKNOWN_OFFSET else offset)

    def create_expected_error(self, description: str) -> IRError:
        """Return the error "expected `description`", located at the next token.

        If that token is on a later line, the error is located at the end of the previous token.
        """
        end = max(skip_characters(self.text, self.offset + 1, IN_NAME), self.offset + 1)
        token = truncate_text(self.text[self.offset : end], 40)
        actual = "the end of the input" if self.char == END_OF_INPUT else f"`{token}`"
        is_on_later_line = (
            self.char == END_OF_INPUT or find_line_end(self.text, self.token_end) < self.offset
        )
        error_offset = self.token_end if is_on_later_line and self.token_end else self.offset
        return IRError(f"expected {description}, found {actual}", error_offset)

    def is_at(self, token: str) -> bool:
        """Return whether the next token is the keyword or punctuation `token`."""
        return self.char == ord(token[0]) and self._find_token_end(token) >= 0

    def _find_token_end(self, token: str) -> i64:
        """Return the end of `token` if it is next, or else -1. Its first character must be next."""
        size: i64 = len(token)
        start: i64 = self.offset
        if size > 1 and not has_text_at(self.text, start, token):
            return -1
        if _has_flag(self.char, LETTER) and self.is_in_word(start + size):
            return -1  # A conditional expression would box its `i64`.
        return start + size

    def accept(self, token: str) -> bool:
        """Consume `token` if it is next, and return whether it was."""
        if self.char != ord(token[0]):
            return False
        end = self._find_token_end(token)
        if end >= 0:
            self.advance(end)
        return end >= 0

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.create_expected_error(f"'{token}'")

    def consume_until(self, end: int) -> str:
        """Consume and return the text up to the offset `end`."""
        token = self.text[self.offset : end]
        self.advance(end)
        return token

    def is_in_word(self, offset: i64) -> bool:
        return _has_flag(self.peek_char(offset), IN_WORD)

    def find_word_end(self, offset: int) -> int:
        return skip_characters(self.text, offset, IN_WORD)

    def find_name_end(self, start: i64) -> int:
        """Return the end of the suffix-id at `start`: digits, or an identifier that allows `-`."""
        text = self.text
        is_number = start < self.length and ord("0") <= ord(text[start]) <= ord("9")
        return skip_characters(text, start, DIGIT if is_number else IN_NAME)

    def is_at_keyword(self) -> bool:
        return _has_flag(self.char, LETTER)

    def is_at_integer(self) -> bool:
        if self.char == ord("-"):
            return self.peek_char(self.offset + 1) != ord(">")
        return ord("0") <= self.char <= ord("9")

    def parse_keyword(self) -> str:
        if not self.is_at_keyword():
            raise self.create_expected_error("a keyword")
        return self.consume_until(self.find_word_end(self.offset))

    def parse_integer(self) -> int:
        """Parse an integer that fits in 64 bits."""
        start = self.offset
        end: int = skip_characters(self.text, start, DIGIT)
        if 0 < end - start < 18 and not self.is_in_word(end):
            self.advance(end)
            return _parse_digits(self.text, start, end)
        sign = -1 if self.accept("-") else 1
        if not ord("0") <= self.char <= ord("9"):
            raise self.create_expected_error("an integer")
        try:
            value = sign * parse_integer(self.consume_until(self.find_word_end(self.offset)))
        except IRError as error:
            raise error.set_default_offset(start) from None
        if abs(value) >> 63:
            raise self.create_error("integer value too large", start)
        return value

    def parse_string(self) -> str:
        start = self.offset
        if self.char != ord('"'):
            raise self.create_expected_error("a string")
        try:
            return unquote_string(self.consume_until(find_string_end(self.text, start)))
        except IRError as error:
            raise error.set_default_offset(start) from None

    def parse_symbol_name(self) -> str:
        """Parse `@name` or `@"name"`, and return the name."""
        if self.char != ord("@") or self.peek_char(self.offset + 1) <= ord(" "):
            raise self.create_expected_error("a symbol name such as `@name`")
        self.advance(self.offset + 1)
        return self.parse_string() if self.char == ord('"') else self.parse_keyword()

    def consume_bracketed(self) -> str:
        """Consume and return the text from the next bracket through its matching bracket."""
        return self.consume_until(find_balanced_end(self.text, self.offset))
