"""Templates of op syntax, so that ops which differ only in SSA names run their directives once.

A template covers only context-free directives; see `Directive.is_context_free`.
"""

from typing import TYPE_CHECKING, Final, final

from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.side_tables import SideTable
from ir.core.types import UNRESOLVED, Type
from ir.syntax.lexer import has_text_at, skip_whitespace

if TYPE_CHECKING:
    from mypy_extensions import i64

    from ir.syntax.parser import Parser

MAX_TEMPLATE_LENGTH: Final = 1024
MAX_TEMPLATE_COUNT: Final = 1 << 14
# Ops such as weights rarely repeat. After this many consecutive misses of one definition, only
# every `_RETRY_INTERVAL`th op of it is looked up and recorded, until the next hit.
_MAX_MISS_COUNT: Final = 32
_RETRY_INTERVAL: Final = 8


@final
class PrintTemplate:
    """A linked list of printed text: `text`, and then the name of an operand if `next` is set."""

    def __init__(self) -> None:
        self.text = ""
        self.operand_index = 0
        self.next: PrintTemplate | None = None


@final
class _ValueSlot:
    """An operand or result of a `_ParseTemplate`, in a linked list in text order."""

    def __init__(self, type: Type, index: int, following: _ValueSlot | None) -> None:
        self.type = type
        self.index = index  # The group index of an operand, or the `index` of a result.
        self.next = following


@final
class _ParseTemplate:
    """The state of `op` after its context-free directives have been parsed."""

    def __init__(self, op: Operation, key_parts: list[str], terminator: int) -> None:
        self.key_parts = key_parts  # The lookahead, the op name, and the text around SSA names.
        self.terminator = terminator  # The character after that text.
        self.successor: _ParseTemplate | None = None  # The template that last followed this one.
        self.definition = op.definition
        self.attrs = op.attrs
        # The length of the parsed text after the last operand, or else from the key's start.
        self.suffix_length: i64 = 0
        self.operands: _ValueSlot | None = None
        self.results: _ValueSlot | None = None
        for result in reversed(op.results):
            self.results = _ValueSlot(result.type, result.index, self.results)

    def instantiate(self, parser: Parser, op: Operation) -> bool:
        """Complete the new `op` and skip its text, if that has this key. Return whether it has."""
        start = parser.token_end
        if not self._match_text(parser, op):
            op.drop_operands()
            parser.advance(start)
            return False
        slot = self.results
        while slot is not None:
            op.results.append(Value(slot.type, op, slot.index))
            slot = slot.next
        op.attrs = self.attrs
        return True

    def _match_text(self, parser: Parser, op: Operation) -> bool:
        """Compare the text of `op` with the key, adding operands and advancing `parser`."""
        text, parts, slot = parser.text, self.key_parts, self.operands
        offset: i64 = _get_key_start(parser)
        operands_end = offset
        index: i64 = 2
        while True:
            part = parts[index]
            if not has_text_at(text, offset, part):
                return False
            offset += len(part)
            index += 1
            if index == len(parts):
                break
            if parser.peek_char(offset) != ord("%"):
                return False
            name_start, offset = offset, parser.find_operand_end(offset)
            if slot is not None:
                value = parser.lookup_value(text[name_start:offset])
                if value is None or value.type is not slot.type:
                    return False
                op.add_operand(value, slot.index).source_offset = name_start
                operands_end, slot = offset, slot.next
        if parser.peek_char(offset) != self.terminator:
            return False
        parser.advance(operands_end + self.suffix_length)
        if parser.offset < offset:
            return parts[0] == _get_lookahead(parser, skip_whitespace(text, offset, parser.length))
        return parts[0] == _get_lookahead(parser, parser.offset)


@final
class _LookupHistory:
    """The latest lookups for the ops of one definition."""

    def __init__(self) -> None:
        self.latest_hit: _ParseTemplate | None = None
        self.miss_count: i64 = 0  # Since the latest hit.


@final
class ParseTemplates:
    """The templates of one parser. Call `apply`; if it fails, parse and call `record`.

    The key of an op is its name and the rest of its line, without SSA names and the location, plus
    the token after that, on which it may depend whether an optional element is present.
    """

    def __init__(self) -> None:
        self._templates: dict[str, _ParseTemplate] = {}
        self._latest: _ParseTemplate | None = None
        self._histories: SideTable[OpDefinition, _LookupHistory] = SideTable()
        self._key = ""  # Of the current op; empty if it has none, or was not looked up.
        self._key_parts: list[str] = []
        self._key_start = 0
        self._key_end = 0
        self._lookahead_offset = 0
        self._remaining_expansion = 0

    def apply(self, parser: Parser, op: Operation) -> bool:
        """Complete the new `op` from a template and skip its text. Return False on a miss."""
        previous, definition = self._latest, op.definition
        history = self._histories.get(definition)
        if history is None:
            history = self._histories[definition] = _LookupHistory()
        # Comparing the text with a predicted template is cheaper than a lookup.
        template = None if previous is None else previous.successor
        if template is None or template.definition is not definition:
            template = history.latest_hit
        if template is None or not template.instantiate(parser, op):
            template = self._find_template(parser, op, history.miss_count)
            if template is None or not template.instantiate(parser, op):
                history.miss_count += 1
                return False
        history.latest_hit, history.miss_count = template, 0
        self._set_latest(template)
        return True

    def _find_template(
        self, parser: Parser, op: Operation, miss_count: i64
    ) -> _ParseTemplate | None:
        if miss_count > _MAX_MISS_COUNT and miss_count % _RETRY_INTERVAL:
            self._key = ""
            return None
        self._key = self._compute_key(parser, op.definition)
        self._remaining_expansion = parser.builder.remaining_expansion
        template = self._templates.get(self._key)
        return template if template is not None and template.definition is op.definition else None

    def _set_latest(self, template: _ParseTemplate) -> None:
        if self._latest is not None:
            self._latest.successor = template
        self._latest = template

    def _compute_key(self, parser: Parser, definition: OpDefinition) -> str:
        text, start = parser.text, _get_key_start(parser)
        end = text.find("\n", start, min(start + MAX_TEMPLATE_LENGTH, parser.length))
        if end < 0:
            return ""
        if ord(text[end - 1]) == ord(")") or ord(text[end - 2]) == ord(")"):
            location_start = text.find(" loc(", start, end)
            end = end if location_start < 0 else location_start
        self._key_start, self._key_end = start, end
        self._lookahead_offset = skip_whitespace(text, end, parser.length)
        lookahead = _get_lookahead(parser, self._lookahead_offset)
        if not lookahead:
            return ""
        self._key_parts = parts = [lookahead, definition.name]
        while (name_start := text.find("%", start, end)) >= 0:
            parts.append(text[start:name_start])
            start = parser.find_operand_end(name_start)
        parts.append(text[start:end])
        return "%".join(parts)

    def record(self, parser: Parser, op: Operation) -> None:
        """Add a template for `op`, unless its key does not determine what has been parsed."""
        end = parser.token_end
        if (
            not self._key
            or end > self._key_end
            or parser.offset > self._lookahead_offset
            or parser.char == ord(",")  # An operand list has looked past this comma.
            # Each use of a large alias must count against the limit on expansion.
            or self._remaining_expansion - parser.builder.remaining_expansion > MAX_TEMPLATE_LENGTH
        ):
            return
        template = _ParseTemplate(op, self._key_parts, parser.peek_char(self._key_end))
        operands_end = self._key_start
        while (name_start := parser.text.rfind("%", self._key_start, end)) >= 0:
            use = _find_operand_at(op, name_start)
            if use is None or use.value.type is UNRESOLVED:
                return
            if template.operands is None:
                operands_end = parser.find_operand_end(name_start)
            template.operands = _ValueSlot(use.value.type, use.group_index, template.operands)
            end = name_start
        template.suffix_length = parser.token_end - operands_end
        if len(self._templates) == MAX_TEMPLATE_COUNT:
            self._templates.clear()
        self._templates[self._key] = template
        self._set_latest(template)
        parser.mark_attrs_shared()


def _get_key_start(parser: Parser) -> int:
    """Return the offset of the last character of the op name, which `parser` has just read.

    That character, a quote in the generic form, distinguishes the two forms of one definition.
    """
    return parser.token_end - 1


def _get_lookahead(parser: Parser, offset: int) -> str:
    """Return the word or character at `offset`, or "" unless an op or a block can start there."""
    char = parser.peek_char(offset)
    if char == ord("%") or char == ord("}") or char == ord("^") or char == ord('"'):
        return parser.text[offset]
    return parser.text[offset : parser.find_word_end(offset)]


def _find_operand_at(op: Operation, source_offset: int) -> OpOperand | None:
    """Return the operand at `source_offset`, or None if the `%` there is in a string or comment."""
    for use in op.op_operands:
        if use.source_offset == source_offset:
            return use
    return None
