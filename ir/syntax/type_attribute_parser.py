"""Parses types, attributes and locations.

The lexer finds the end of each, so that the LALR parser runs only once per distinct source text.
"""

from typing import Any, Final

from ir.core.affine import AffineExpr, AffineMap, get_affine_map
from ir.core.attributes import Attributes, DictAttr, get_nested_symbol_ref_attr
from ir.core.diagnostics import IRError
from ir.core.interning import LARGE_TEXT_LENGTH, Attribute
from ir.core.lazy_pattern import LazyPattern
from ir.core.locations import Location
from ir.core.registry import Registry
from ir.core.types import UNRESOLVED, ShapedType, Type
from ir.core.versions import VersionInference
from ir.syntax.lexer import (
    Lexer,
    find_balanced_end,
    find_elements_end,
    find_string_end,
    has_text_at,
)
from ir.syntax.type_attribute_builder import GRAMMAR, TypeAttributeBuilder, parse_elements_attr

_LONG_TEXT_LENGTH: Final = 1024
_PLAIN_LOCATION: Final[LazyPattern] = LazyPattern(
    r'(?a)\((?:#\w+|("[^"\\]*"):(\d{1,9}):(\d{1,9}))\)'
)


class TypeAttributeParser(Lexer):
    def __init__(self, text: str, registry: Registry) -> None:
        super().__init__(text)
        self.builder = TypeAttributeBuilder(registry, len(text))
        self.version_inference: VersionInference = self.builder.version_inference
        self._types: dict[str, Type] = {}
        self._latest_type: Type = UNRESOLVED
        self._attributes: dict[str, Attribute] = {}
        self._locations: dict[str, Location] = {}

    def clear_aliases(self) -> None:
        builder = self.builder
        builder.aliases, builder.location_aliases, builder.first_use_offsets = {}, {}, {}
        self._types, self._attributes, self._locations = {}, {}, {}

    def _parse_skipped_text(self, start_symbol: str, start: int) -> Any:
        """Parse the text from `start` to the end of the previous token as `start_symbol`."""
        if start == self.offset:
            raise self.create_expected_error(
                f"an {start_symbol}" if start_symbol == "attribute" else f"a {start_symbol}"
            )
        return GRAMMAR.parse(start_symbol, self.text, start, self.token_end, self.builder)

    # Types.

    def parse_type(self) -> Type:
        return self.parse_expected_type(self._latest_type)

    def _parse_unexpected_type(self) -> Type:
        start = self.offset
        self._skip_type()
        source_text = self.text[start : self.token_end]
        parsed = self._types.get(source_text)
        if parsed is None:
            parsed = self._types[source_text] = self._parse_skipped_text("type", start)
        elif len(parsed.text) > _LONG_TEXT_LENGTH:
            self._count_expansion(parsed, start)
        self._latest_type = parsed
        return parsed

    def parse_expected_type(self, expected: Type) -> Type:
        """Parse a type. This is faster if the canonical text of a shaped `expected` is next."""
        length = len(expected.text)
        if (
            self.peek_char(self.offset + length - 1) == ord(">")
            and isinstance(expected, ShapedType)
            and length <= _LONG_TEXT_LENGTH
            and has_text_at(self.text, self.offset, expected.text)
        ):
            self.advance(self.offset + length)
            return expected
        return self._parse_unexpected_type()

    def _count_expansion(self, attribute: Attribute, source_offset: int) -> None:
        try:
            self.builder.count_expansion(attribute)
        except IRError as error:
            raise error.set_default_offset(source_offset) from None

    def _skip_type(self) -> None:
        while self.char == ord("("):
            self.advance(find_balanced_end(self.text, self.offset))
            if not self.accept("->"):
                return
        if self.char == ord("!"):
            self._skip_prefixed()
        elif self.is_at_keyword():
            self.advance(self.find_word_end(self.offset))
            if self.char == ord("<"):
                self.advance(find_balanced_end(self.text, self.offset))

    def _skip_prefixed(self) -> None:
        end = self.find_name_end(self.offset + 1)
        self.advance(find_balanced_end(self.text, end) if self.peek_char(end) == ord("<") else end)

    def parse_type_list(self) -> list[Type]:
        """Parse one or more comma-separated types."""
        parsed = [self.parse_type()]
        while self.accept(","):
            parsed.append(self.parse_type())
        return parsed

    def parse_parenthesized_types(self) -> list[Type]:
        self.expect("(")
        parsed = [] if self.char == ord(")") else self.parse_type_list()
        self.expect(")")
        return parsed

    def parse_result_types(self) -> list[Type]:
        """Parse the types after `->`: a single type, or a parenthesized list."""
        return self.parse_parenthesized_types() if self.char == ord("(") else [self.parse_type()]

    # Attributes.

    def parse_attribute(self) -> Attribute:
        start = self.offset
        if self.char == ord("d") and (self.is_at("dense") or self.is_at("dense_resource")):
            return self._parse_elements_attr()
        if self.char == ord("@"):
            return self._parse_symbol_ref()
        self._skip_attribute()
        if self.token_end - start > LARGE_TEXT_LENGTH:
            attribute: Attribute = self._parse_skipped_text("attribute", start)
            return attribute
        source_text = self.text[start : self.token_end]
        parsed = self._attributes.get(source_text)
        if parsed is None:
            parsed = self._attributes[source_text] = self._parse_skipped_text("attribute", start)
        elif parsed.get_full_length() > _LONG_TEXT_LENGTH or self.peek_char(start) == ord("#"):
            self._count_expansion(parsed, start)
        return parsed

    def _parse_symbol_ref(self) -> Attribute:
        path = [self.parse_symbol_name()]
        while self.accept("::"):
            path.append(self.parse_symbol_name())
        return get_nested_symbol_ref_attr(tuple(path))

    def _parse_elements_attr(self) -> Attribute:
        """Parse a dense constant without caching: it may be large, and is rarely repeated."""
        start = self.offset
        literal = self.parse_elements_literal()
        self.expect(":")
        return self.build_elements_attr(literal, self.parse_type(), start)

    def parse_elements_literal(self) -> str:
        """Consume `dense<...>`, `dense_resource<...>` or `sparse<...>`, but not its type."""
        start = self.offset
        keyword = self.parse_keyword()
        if keyword not in ("dense", "dense_resource", "sparse") or self.char != ord("<"):
            raise self.create_error(
                "expected `dense<...>`, `dense_resource<...>` or `sparse<...>`", start
            )
        self.advance(find_elements_end(self.text, self.offset))
        return self.text[start : self.token_end]

    def build_elements_attr(self, literal: str, type: Type, source_offset: int) -> Attribute:
        try:
            return parse_elements_attr(literal, type, self.version_inference)
        except IRError as error:
            raise error.set_default_offset(source_offset) from None

    def _skip_attribute(self) -> None:
        text, char = self.text, self.char
        if char == ord("[") or char == ord("{"):
            self.advance(find_balanced_end(text, self.offset))
        elif self._skip_typeless_literal():
            if self.char == ord(":"):
                self.advance(self.offset + 1)
                self._skip_type()
        elif self.is_at("loc") or self.is_at("distinct"):
            self.parse_keyword()
            for opener in "([<":
                if self.is_at(opener):
                    self.advance(find_balanced_end(text, self.offset))
        else:
            self._skip_type()

    def _skip_typeless_literal(self) -> bool:
        """Skip the next literal if `: type` may follow it, and return whether one was skipped."""
        if self.char == ord('"'):
            self.advance(find_string_end(self.text, self.offset))
        elif self.char == ord("#"):
            self._skip_prefixed()
        elif self.is_at_integer():
            self.parse_number_literal()
        elif self.is_at("sparse"):
            self.parse_elements_literal()
        else:
            return False
        return True

    def parse_number_literal(self) -> str:
        sign = "-" if self.accept("-") else ""
        end = self.find_word_end(self.offset)
        if self.peek_char(end) in (ord("+"), ord("-")) and self.peek_char(end - 1) | 32 == ord("e"):
            end = self.find_word_end(end + 1)
        return sign + self.consume_until(end)

    def parse_attr_dict(self) -> Attributes:
        """Parse `{...}`. The result is shared between equal texts and must not be mutated."""
        start = self.offset
        if self.char != ord("{") and self.char != ord("#"):
            raise self.create_expected_error("'{'")
        parsed = self.parse_attribute()
        if not isinstance(parsed, DictAttr):
            raise self.create_error("expected a dictionary", start)
        return parsed.entries

    def parse_bare_affine_map(self) -> Attribute:
        """Parse a map without the `affine_map` keyword, such as `(i, j) -> (j, i)`."""
        start = self.offset
        self._skip_type()
        parsed: Attribute = self._parse_skipped_text("bare_map", start)
        return parsed

    def parse_affine_map_of_ssa_ids(self) -> tuple[AffineMap, list[tuple[str, int]]]:
        """Parse affine expressions of SSA values in `[...]` or `(...)`.

        Return the map, and the name and source offset of each dimension and then of each symbol.
        """
        return self._build_map_of_ssa_ids(self._parse_affine_exprs("subscripts"))

    def parse_affine_bounds(
        self, keyword: str
    ) -> tuple[AffineMap, list[int], list[tuple[str, int]]]:
        """Parse like `parse_affine_map_of_ssa_ids`, but allow entries `keyword(expr, ...)`.

        The second item of the result is the number of expressions in each entry.
        """
        start = self.offset
        groups: list[tuple[str, list[AffineExpr]]] = self._parse_affine_exprs("bounds")
        if any(word not in ("", keyword) for word, _ in groups):
            raise self.create_error(f"expected `{keyword}` to combine these bounds", start)
        map, names = self._build_map_of_ssa_ids([expr for _, group in groups for expr in group])
        return map, [len(group) for _, group in groups], names

    def _parse_affine_exprs(self, start_symbol: str) -> Any:
        start = self.offset
        if self.char != ord("[") and self.char != ord("("):
            raise self.create_expected_error("'[' or '('")
        self.consume_bracketed()
        self.builder.begin_subscripts(start_symbol == "bounds")
        return self._parse_skipped_text(start_symbol, start)

    def _build_map_of_ssa_ids(
        self, results: list[AffineExpr]
    ) -> tuple[AffineMap, list[tuple[str, int]]]:
        builder = self.builder
        names = [*builder.value_dims.items(), *builder.value_symbols.items()]
        return get_affine_map(len(builder.value_dims), len(builder.value_symbols), results), names

    def parse_optional_location(self) -> Location | None:
        start = self.offset
        if self.char != ord("l") or not self.accept("loc"):
            return None
        if self.char != ord("("):
            raise self.create_expected_error("'(' in location")
        source_text = self.consume_bracketed()
        parsed = self._locations.get(source_text)
        if parsed is None:
            parsed = self._parse_simple_location(source_text) or self._parse_skipped_text(
                "location", start
            )
            assert parsed is not None
            self._locations[source_text] = parsed
        return parsed

    def _parse_simple_location(self, source_text: str) -> Location | None:
        """Parse an alias or a `"file":line:column` location by regex, or return None.

        This is a fast path: with debug info, each op has a distinct location, which misses the
        cache.
        """
        match = _PLAIN_LOCATION.fullmatch(source_text)
        if match is None:
            return None
        self.builder.rule_offset = self.token_end - len(source_text) + 1
        if ord(source_text[1]) == ord("#"):
            return self.builder.get_location_alias([source_text[1:-1]])
        return self.builder.build_file_location(list(match.groups()))
