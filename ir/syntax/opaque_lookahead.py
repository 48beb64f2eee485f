"""Finds where an op or a region starts, in custom syntax that has no known format.

MLIR's grammar has no op separator. These rules rely on what every op starts with: a result list,
or a name. Line breaks decide only where the tokens do not.
"""

import re
from typing import TYPE_CHECKING, Final

from ir.core import traits
from ir.syntax.lexer import END_OF_INPUT

if TYPE_CHECKING:
    from ir.syntax.parser import Parser

_GAP: Final = r"(?:\s++|//[^\n]*+)*+"
_RESULT: Final = r"%[\w$.-]++(?:\s*+:\s*+\d++)?+"
_GENERIC_NAME: Final = r'"[\w$.]++"\s*+\('
_NAMES_AND_ASSIGNED_OP: Final = re.compile(
    rf"({_RESULT}(?:\s*+,\s*+{_RESULT})*+)(\s*+={_GAP}(?:{_GENERIC_NAME}|([A-Za-z_][\w$.]*+)))?+",
    re.ASCII,
).match
_GENERIC_OP: Final = re.compile(r'"[\w$]++\.[\w$.]++"\s*+\(', re.ASCII).match
_WORD_AND_NEXT: Final = re.compile(rf"([A-Za-z_][\w$.]*+)({_GAP})(.?)", re.ASCII).match
_BLOCK_LABEL: Final = re.compile(r"\^[\w$.-]++\s*+[(:]", re.ASCII).match
_ALIAS_DEFINITION: Final = re.compile(r"[#!][\w$-]++\s*+=", re.ASCII).match
_SKIP_GAP: Final = re.compile(_GAP).match
_INDENTATION: Final = re.compile(r"[ \t]*+").match
# Names that dialects commonly print without their prefix.
_UNQUALIFIED_OPS: Final = ("return", "yield", "call", "module")
_OPERAND_STARTS: Final = ("%", "@", '"')  # What commonly follows the name of an op.
_PREPOSITIONS: Final = ("to", "into", "in", "as", "from", "with", "at", "of", "by", "on", "step")


def skip_gap(text: str, offset: int) -> int:
    """Return the offset of the first token at or after `offset`."""
    match = _SKIP_GAP(text, offset)
    assert match is not None
    return match.end()


def get_indentation(text: str, offset: int) -> int:
    """Return the indentation of the line that contains `offset`."""
    line_start = text.rfind("\n", 0, offset) + 1
    match = _INDENTATION(text, line_start)
    assert match is not None
    return match.end() - line_start


def match_result_list(parser: Parser, offset: int) -> tuple[bool, int]:
    """Return whether `%a, %b = op` starts at `offset`, and the end offset of the list of names."""
    match = _NAMES_AND_ASSIGNED_OP(parser.text, offset)
    if match is None:
        return False, offset
    names, assignment, name = match.groups()
    is_op = assignment is not None and (
        name is None or "." in name or _is_unqualified_op(parser, name)
    )
    return is_op, offset + len(names)


def _is_at_assignment(text: str, offset: int) -> bool:
    match = _NAMES_AND_ASSIGNED_OP(text, offset)
    return match is not None and match[2] is not None


def _is_unqualified_op(parser: Parser, name: str) -> bool:
    return name in _UNQUALIFIED_OPS or parser.lookup_definition(name) is not None


def is_at_known_terminator(parser: Parser) -> bool:
    """Return whether the next token names a registered terminator."""
    name = parser.text[parser.offset : parser.find_word_end(parser.offset)]
    definition = parser.lookup_definition(name)
    return definition is not None and definition.has_any_trait(traits.TERMINATOR)


def is_at_next_statement(parser: Parser, is_indented: bool) -> bool:
    """Return whether the next token, the first of a line, starts an op, a block or an alias.

    `is_indented` is whether that line is indented more than the first line of the current op.
    """
    text, offset, char = parser.text, parser.offset, parser.char
    if char == ord('"'):
        return _GENERIC_OP(text, offset) is not None
    if char == ord("^"):
        return _BLOCK_LABEL(text, offset) is not None
    if char == ord("#") or char == ord("!"):
        return _ALIAS_DEFINITION(text, offset) is not None
    if char == ord("%"):
        # An unqualified op name is unknown here, but a continuation line would be indented.
        return not is_indented and _is_at_assignment(text, offset)
    match = _WORD_AND_NEXT(text, offset)
    if match is None:
        return False
    word, gap, following = match[1], match[2], match[3]
    if following == "=":
        return False
    if "." in word or _is_unqualified_op(parser, word):
        return True
    is_op_like = following in _OPERAND_STARTS or "\n" in gap
    return is_op_like and not is_indented and word not in _PREPOSITIONS


def is_at_region(parser: Parser, has_arguments: bool) -> bool:
    """Return whether the next `{` opens a region, and not a dictionary or a list.

    `has_arguments` is whether the op has named block arguments that await a region. It decides
    `{}` and `{name}`, which are otherwise retained as text.
    """
    text = parser.text
    offset = skip_gap(text, parser.offset + 1)
    char = parser.peek_char(offset)
    if char == ord("^"):
        return _BLOCK_LABEL(text, offset) is not None
    if char == ord("%"):
        return _is_at_assignment(text, offset)
    if char == ord('"'):
        return _GENERIC_OP(text, offset) is not None
    if char == ord("}"):
        return has_arguments and not _precedes_brace(parser, offset)
    match = _WORD_AND_NEXT(text, offset)
    if match is None:
        return False
    word, gap, following = match[1], match[2], match[3]
    if following in ("=", ","):
        return False
    if "." not in word and word not in _UNQUALIFIED_OPS:
        return following in _OPERAND_STARTS or (has_arguments and following != "}")
    if following != "}" or parser.lookup_definition(word) is not None:
        return True
    return (has_arguments or "\n" in gap) and not _precedes_brace(parser, match.end() - 1)


def _precedes_brace(parser: Parser, offset: int) -> bool:
    """Return whether `{` follows the `}` at `offset`, which then closes a dictionary."""
    return parser.text.startswith("{", skip_gap(parser.text, offset + 1))


def is_at_scope_end(parser: Parser) -> bool:
    """Return whether the next token ends the current region or the file's ops."""
    return parser.char == END_OF_INPUT or parser.char == ord("}") or parser.is_at("{-#")
