"""Parses an op whose custom syntax has no known format, as an opaque op.

The text is split into tokens up to the start of the next op. Each `%name` is an operand, or an
argument of the next region; each `^name` is a successor; braces around ops are a region. All
other text is retained for printing.
"""

import re
from typing import TYPE_CHECKING, Final, final

from ir.core.attributes import get_array_attr, get_nested_symbol_ref_attr
from ir.core.diagnostics import IRError, truncate_text
from ir.core.interning import Attribute
from ir.core.op_definition import OpDefinition
from ir.core.opaque import SYMBOLS_KEY, SYNTAX_KEY, Fragment, FragmentKind, OpaqueSyntax
from ir.core.operation import Block, Operation, Value
from ir.core.types import UNRESOLVED
from ir.syntax import opaque_lookahead as lookahead
from ir.syntax.lexer import END_OF_INPUT, find_balanced_end, find_string_end
from ir.syntax.opaque_tokens import Token, TokenKind
from ir.syntax.opaque_types import OpaqueTypeInference, parse_type_token
from ir.syntax.unknown_ops import GENERIC_FORM_HINT

if TYPE_CHECKING:
    from mypy_extensions import i64

    from ir.syntax.parser import Parser

_CLOSERS: Final = {"(": ")", "[": "]", "{": "}"}
_MAX_BRACKET_NESTING: Final = 64  # Bounds how often type inference visits a token.
_CONTINUATIONS: Final = (",", ":", "->", "=")  # No op ends with one of these.
_STRING: Final = r'"(?:[^"\\\n]++|\\.)*+"'
_VALUE_IN_BODY: Final = re.compile(rf"{_STRING}|//[^\n]*+|(%[\w$.-]++(?:#\d++)?)", re.ASCII)
_ALIAS_OR_NEWLINE: Final = re.compile(
    rf"{_STRING}|([#!][\w$-]++(?![.<]))|((?://[^\n]*+|\n)(?:\s++|//[^\n]*+)*+)", re.ASCII
)


def parse_opaque_op(
    parser: Parser, definition: OpDefinition, start: int, result_count: int
) -> Operation:
    """Parse the rest of the op whose name starts at `start` and has just been consumed.

    The op has `definition` and `result_count` results. All operands are in group 0, in text order.
    """
    if parser.opaque_types is None:
        parser.opaque_types = OpaqueTypeInference(parser)
    op = Operation(definition, start)
    parser.count_ops_against_limit(max(result_count - 1, 0), start)
    for _ in range(result_count):
        op.add_result(UNRESOLVED)
    _OpaqueOpParser(parser, parser.opaque_types, op).parse_op()
    return op


@final
class _OpaqueOpParser:
    def __init__(self, parser: Parser, types: OpaqueTypeInference, op: Operation) -> None:
        self._parser = parser
        self._types = types
        self._op = op
        self._syntax = OpaqueSyntax()
        self._tokens: list[Token] = []
        self._open_brackets: list[tuple[Token, str]] = []  # Each with the keyword before it.
        self._open_brace_count = 0
        # The source range of each fragment that is not printed as written.
        self._substitutions: list[tuple[int, int, Fragment]] = []
        self._symbols: list[Attribute] = []
        self._successors: list[Block] = []
        self._operand_indices: dict[Value, int] = {}
        self._resolved_count = 0  # The number of leading tokens whose values are resolved.
        self._has_new_names = False  # Whether an unresolved token names a value not in scope.
        self._is_after_arrow = False
        self._arguments: list[Value] = []  # The named arguments of the previous region.
        self._list_end = 0  # The end offset of the last `%a, %b` that is not a result list.
        self._indentation = -1

    def parse_op(self) -> None:
        parser, op = self._parser, self._op
        while not self._is_at_end():
            self._parse_token()
        is_global = bool(self._symbols) and not op.results and not parser.has_values_in_scope()
        self._syntax.defines_symbol = is_global and len(op.regions) > 0
        if not is_global:  # A function declaration names its arguments, without a region.
            self._resolve_values(False)
        self._types.add_op(op, self._tokens)
        self._build_fragments()
        op.successors = tuple(self._successors)
        op.set_attr(SYNTAX_KEY, self._syntax)
        if self._symbols:
            op.set_attr(SYMBOLS_KEY, get_array_attr(self._symbols))

    def _create_end_error(self, reason: str, offset: int) -> IRError:
        name = truncate_text(self._op.name, 80)
        message = f"cannot determine where the unknown op '{name}' ends: {reason}"
        return IRError(f"{message}; {GENERIC_FORM_HINT}", offset)

    def _get_indentation(self) -> int:
        if self._indentation < 0:
            self._indentation = lookahead.get_indentation(self._parser.text, self._op.source_offset)
        return self._indentation

    # Tokens.

    def _is_at_end(self) -> bool:
        parser = self._parser
        is_at_results = False
        if parser.char == ord("%") and parser.offset >= self._list_end:
            is_at_results, self._list_end = lookahead.match_result_list(parser, parser.offset)
        if self._open_brackets:
            if is_at_results or parser.char == END_OF_INPUT:
                bracket = self._open_brackets[-1][0]
                raise self._create_end_error(f"`{bracket.text}` is not closed", bracket.start)
            return False
        last = self._tokens[-1] if self._tokens else None
        is_incomplete = last is not None and last.text in _CONTINUATIONS
        if is_at_results or lookahead.is_at_scope_end(parser):
            if last is not None and is_incomplete:
                raise self._create_end_error(f"nothing follows `{last.text}`", last.start)
            return True
        if is_incomplete:
            return False
        if parser.is_at("loc") and parser.peek_char(parser.offset + 3) == ord("("):
            return True
        line_break = parser.text.rfind("\n", parser.token_end, parser.offset)
        if line_break < 0:
            return parser.is_at_keyword() and lookahead.is_at_known_terminator(parser)
        is_indented = parser.offset - line_break - 1 > self._get_indentation()
        return lookahead.is_at_next_statement(parser, is_indented)

    def _add_token(self, kind: TokenKind, text: str, start: int) -> Token:
        """Append the token from `start` to the end of the consumed text."""
        token = Token(kind, text, start, self._parser.token_end, len(self._open_brackets))
        self._tokens.append(token)
        return token

    def _add_substitution(self, start: int, fragment: Fragment) -> None:
        """Append a token from `start` to the end of the consumed text, printed as `fragment`."""
        self._substitutions.append((start, self._parser.token_end, fragment))
        self._add_token(TokenKind.OTHER, "", start)

    def _parse_token(self) -> None:
        parser = self._parser
        start = parser.offset
        char = parser.text[start]
        if char == "%" and parser.find_name_end(start + 1) > start + 1:
            end = parser.find_name_end(start + 1)
            if parser.peek_char(end) == ord("#"):
                end = parser.find_name_end(end + 1)
            parser.advance(end)
            self._add_value(start, end)
        elif char == "^" and parser.find_name_end(start + 1) > start + 1:
            fragment = Fragment(FragmentKind.SUCCESSOR, index=len(self._successors))
            self._successors.append(parser.parse_successor())
            self._add_substitution(start, fragment)
        elif char == "@":
            self._parse_symbol_reference()
        elif char == "{" and self._is_at_region():
            self._parse_region()
        elif char in "([{}])":
            self._parse_bracket(char)
        elif parser.is_at("loc") and parser.peek_char(start + 3) == ord("("):
            fragment = Fragment(FragmentKind.LOCATION)
            fragment.location = parser.parse_optional_location()
            self._add_substitution(start, fragment)
        elif char in '"#!' or parser.find_word_end(start) > start or self._opens_body(start):
            self._parse_word(char)
        else:
            text = parser.consume_until(start + (2 if parser.is_at("->") else 1))
            self._add_token(TokenKind.PUNCTUATION, text, start)

    def _add_value(self, start: int, end: int) -> None:
        name = self._parser.text[start:end]
        token = self._add_token(TokenKind.VALUE, name, start)
        token.end = end
        token.keyword = self._open_brackets[-1][1] if self._open_brackets else ""
        if self._parser.lookup_value(name) is None:
            self._has_new_names = True

    def _parse_symbol_reference(self) -> None:
        parser = self._parser
        start = parser.offset
        parser.advance(start + 1)
        if parser.char != ord('"') and not parser.is_at_keyword():
            self._add_token(TokenKind.PUNCTUATION, "@", start)
            return
        parser.advance(start)
        path = [parser.parse_symbol_name()]
        while parser.accept("::"):
            path.append(parser.parse_symbol_name())
        self._symbols.append(get_nested_symbol_ref_attr(tuple(path)))
        self._add_token(TokenKind.OTHER, "", start)

    def _parse_bracket(self, bracket: str) -> None:
        parser = self._parser
        start = parser.offset
        parser.advance(start + 1)
        if bracket in _CLOSERS:
            if len(self._open_brackets) == _MAX_BRACKET_NESTING:
                raise self._create_end_error("its brackets nest too deeply", start)
            previous = self._tokens[-1] if self._tokens else None
            is_keyword = previous is not None and previous.kind is TokenKind.WORD
            keyword = previous.text if previous is not None and is_keyword else ""
            self._open_brackets.append(
                (self._add_token(TokenKind.PUNCTUATION, bracket, start), keyword)
            )
            self._open_brace_count += bracket == "{"
            return
        opening = self._open_brackets.pop()[0].text if self._open_brackets else ""
        # A number may end a half-open interval, `[0, 4)`, or be the label of a case, `0)`.
        follows_number = bracket == ")" and opening != "{" and self._is_after_integer()
        if _CLOSERS.get(opening) != bracket and not follows_number:
            raise self._create_end_error(f"`{bracket}` has no matching bracket", start)
        self._open_brace_count -= bracket == "}"
        self._add_token(TokenKind.PUNCTUATION, bracket, start)

    def _is_after_integer(self) -> bool:
        return bool(self._tokens) and self._tokens[-1].text.isdigit()

    def _opens_body(self, offset: int) -> bool:
        """Return whether a `<` at `offset` is a bracket, and not a comparison."""
        text = self._parser.text
        if self._parser.peek_char(offset) != ord("<") or text.startswith("<=", offset):
            return False
        is_after_value = bool(self._tokens) and self._tokens[-1].kind is TokenKind.VALUE
        is_comparison = text.startswith("< ", offset) and offset == self._parser.offset
        return not (is_comparison and (is_after_value or text.startswith("< %", offset)))

    def _parse_word(self, first_char: str) -> None:
        parser = self._parser
        text, start = parser.text, parser.offset
        if first_char == '"':
            parser.advance(find_string_end(text, start))
            self._add_token(TokenKind.WORD, '"', start)
            return
        is_prefixed = first_char in "#!"
        word_end = parser.find_name_end(start + 1) if is_prefixed else parser.find_word_end(start)
        end = word_end
        if self._opens_body(word_end):
            try:
                end = find_balanced_end(text, word_end)
            except IRError:
                raise self._create_end_error("`<` is not closed", word_end) from None
        parser.advance(end)
        self._add_token(TokenKind.WORD, text[start:word_end], start)
        if text.find("%", word_end, end) >= 0:
            for match in _VALUE_IN_BODY.finditer(text, word_end, end):
                if match[1] is not None:
                    self._add_value(match.start(), match.end())

    # Values and regions.

    def _is_at_region(self) -> bool:
        if self._open_brace_count or (self._tokens and self._tokens[-1].text == "attributes"):
            return False
        return lookahead.is_at_region(self._parser, self._has_new_names and not self._open_brackets)

    def _parse_region(self) -> None:
        parser, syntax = self._parser, self._syntax
        start, index = parser.offset, len(self._op.regions)
        parser.count_ops_against_limit(1, start)
        has_label = parser.peek_char(lookahead.skip_gap(parser.text, start + 1)) == ord("^")
        arguments = self._resolve_values(not has_label)
        if has_label:
            syntax.labeled_regions.add(index)
        elif self._arguments and not arguments:
            # As in `while(%a = %b) cond {...} do {...}`, where both regions have `%a`.
            syntax.inheriting_regions.add(index)
            parser.count_ops_against_limit(len(self._arguments), start)
            arguments = [_copy_argument(argument) for argument in self._arguments]
        self._arguments = arguments
        parser.parse_opaque_region(self._op, arguments)
        self._add_substitution(start, Fragment(FragmentKind.REGION, index=index))

    def _resolve_values(self, allows_arguments: bool) -> list[Value]:
        """Resolve the value tokens since the previous region, and return the block arguments.

        Unless `allows_arguments` is set, all of them are operands.
        """
        arguments: list[Value] = []
        tokens = self._tokens
        for index in range(self._resolved_count, len(tokens)):
            token = tokens[index]
            if token.text == "->" and token.depth == 0:
                self._is_after_arrow = True
            elif token.kind is TokenKind.VALUE:
                if allows_arguments and self._is_argument(index):
                    arguments.append(self._create_argument(index, len(arguments)))
                else:
                    self._add_operand(token)
        self._resolved_count, self._has_new_names = len(tokens), False
        return arguments

    def _get_token_text(self, index: int) -> str:
        return self._tokens[index].text if index < len(self._tokens) else ""

    def _is_argument(self, index: int) -> bool:
        """Return whether the value token at `index` defines its name.

        A name that is in scope can be redefined by an op that is isolated from above.
        """
        token = self._tokens[index]
        value = self._parser.lookup_value(token.text)
        if value is None:
            return "#" not in token.text
        following = self._get_token_text(index + 1)
        if following == "=":
            return self._get_token_text(index + 2).startswith("%")
        if following != ":" or token.depth == 0 or self._tokens[index + 1].start > token.end:
            return False
        if self._tokens[index - 1].text == "," and self._tokens[index - 2].value is not None:
            return False  # The last value of `%a, %b: t, u`.
        if value in self._operand_indices:
            return True
        type = parse_type_token(self._parser, self._tokens, index + 2)
        return type is not None and self._types.get_type(value) not in (type, None)

    def _create_argument(self, index: int, argument_index: int) -> Value:
        token, tokens = self._tokens[index], self._tokens
        # In `%a, %b : t, u` and `%a = %b, %c : t`, the type after a name need not be its type.
        is_list_end = index > 1 and tokens[index - 2].kind is TokenKind.VALUE
        has_type = self._get_token_text(index + 1) == ":" and token.depth > 0 and not is_list_end
        type = parse_type_token(self._parser, tokens, index + 2) if has_type else None
        argument = Value(type or UNRESOLVED)
        argument.name, argument.source_offset = token.text, token.start
        fragment = Fragment(FragmentKind.ARGUMENT, index=argument_index)
        self._substitutions.append((token.start, token.end, fragment))
        return argument

    def _add_operand(self, token: Token) -> None:
        value = token.value = self._parser.resolve_value(token.text, token.start)
        index = self._operand_indices.get(value)
        # A repeated name among the result types refers to the operand, as a tied result does.
        if index is None or not self._is_after_arrow or token.keyword:
            use = self._op.add_operand(value, 0)
            use.source_offset = token.start
            index = self._operand_indices[value] = use.index
            self._syntax.operand_keywords.append(token.keyword)
        self._substitutions.append(
            (token.start, token.end, Fragment(FragmentKind.OPERAND, index=index))
        )

    # Fragments.

    def _build_fragments(self) -> None:
        offset = self._op.source_offset
        region_index, argument_index = 0, -1
        for start, end, fragment in sorted(self._substitutions, key=lambda item: item[0]):
            self._add_text(offset, start)
            offset = end
            if fragment.kind is FragmentKind.LOCATION and argument_index >= 0:
                entry_block = self._op.regions[region_index].blocks[0]
                entry_block.arguments[argument_index].location = fragment.location
                self._strip_trailing_whitespace()
                fragment.kind, fragment.index = FragmentKind.ARGUMENT_LOCATION, argument_index
            argument_index = fragment.index if fragment.kind is FragmentKind.ARGUMENT else -1
            region_index += fragment.kind is FragmentKind.REGION
            self._syntax.fragments.append(fragment)
        self._add_text(offset, self._parser.token_end)

    def _strip_trailing_whitespace(self) -> None:
        last = self._syntax.fragments[-1]
        if last.kind is FragmentKind.TEXT:
            last.text = last.text.rstrip()

    def _add_text(self, start: int, end: int) -> None:
        """Append the fragments of the source range from `start` to `end`, without comments."""
        parser, fragments = self._parser, self._syntax.fragments
        text = parser.text
        is_plain = _is_plain_text(text, start, end, has_aliases=len(parser.builder.aliases) > 0)
        for match in [] if is_plain else _ALIAS_OR_NEWLINE.finditer(text, start, end):
            alias, gap = match[1], match[2]
            if gap is not None:
                fragments.append(Fragment(FragmentKind.TEXT, text[start : match.start()].rstrip()))
                width = len(gap) - gap.rfind("\n") - 1 - self._get_indentation()
                fragments.append(Fragment(FragmentKind.NEWLINE, " " * width))
            elif alias is not None and (attribute := parser.builder.aliases.get(alias)) is not None:
                fragments.append(Fragment(FragmentKind.TEXT, text[start : match.start()]))
                fragments.append(Fragment(FragmentKind.ALIAS, alias))
                fragments[-1].attribute = attribute
            else:
                continue
            start = match.end()
        if start < end:
            fragments.append(Fragment(FragmentKind.TEXT, text[start:end]))


def _is_plain_text(text: str, start: i64, end: i64, has_aliases: bool) -> bool:
    """Return True only if `text[start:end]` has no line break, comment or alias."""
    for offset in range(start, end):
        code: i64 = ord(text[offset])
        if code == ord("\n") or code == ord("/") or (has_aliases and code in (ord("#"), ord("!"))):
            return False
    return True


def _copy_argument(argument: Value) -> Value:
    copy = Value(argument.type)
    copy.name, copy.source_offset = argument.name, argument.source_offset
    return copy
