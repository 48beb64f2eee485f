"""The semantic actions of `type_attribute.lark`, which build types, attributes and locations."""

import math
from typing import TYPE_CHECKING, Final, final

from ir.core import affine, attributes, llvm_types, locations, types
from ir.core.affine import AffineExpr, AffineMap
from ir.core.attributes import Attributes, parse_integer, quote_string, unquote_string
from ir.core.dense_elements import get_resource_attr, parse_boolean_attr, parse_dense_attr
from ir.core.diagnostics import IRError, truncate_text
from ir.core.floats import FORMATS
from ir.core.interning import Attribute
from ir.core.lazy_pattern import LazyPattern
from ir.core.limits import MAX_ELEMENT_COUNT_BITS, MAX_RANK, MAX_TEXT_LENGTH, create_limit_error
from ir.core.locations import FilePosition, Location
from ir.core.registry import Registry, is_upstream
from ir.core.types import DYNAMIC, FloatType, StridedLayout, Type
from ir.core.versions import VersionInference, since
from ir.syntax.lalr import Actions, Children, Grammar
from ir.syntax.legacy_syntax import format_legacy_syntax_hint
from ir.syntax.terminals import TypeAttributeScanner

if TYPE_CHECKING:
    from re import Match

GRAMMAR: Final[Grammar] = Grammar("type_attribute", TypeAttributeScanner())
_MAX_LLVM_NESTING: Final = 8
_ALIAS_IN_BODY: Final[LazyPattern] = LazyPattern(r'(?a)"(?:[^"\\]|\\.)*+"|[#!][\w$-]++(?![.<])')
_BODY_TOKEN: Final[LazyPattern] = LazyPattern(r'(?a)"(?:[^"\\]|\\.)*+"|[\w$.]++|\S')
_MAX_ALIAS_EXPANSION: Final = 1 << 26


def parse_elements_attr(literal: str, type: Type, inference: VersionInference) -> Attribute:
    """Return the `dense<...>`, `dense_resource<...>` or `sparse<...>` `literal` with `type`."""
    if literal.startswith("dense_resource"):
        return get_resource_attr(literal[literal.index("<") + 1 : -1].strip(), type)
    if literal.startswith("dense"):
        if isinstance(type, types.ShapedType) and type.element_type is types.I1:
            return parse_boolean_attr(literal, type, inference)
        return parse_dense_attr(literal, type)
    if not isinstance(type, types.ShapedType) or not type.is_static:
        raise IRError("elements literal must have a shaped type with static shape")
    return attributes.get_opaque_attr(literal, type)


def _parse_int64(literal: str) -> int:
    value = parse_integer(literal)
    if abs(value) >> 63:
        raise IRError(f"integer `{truncate_text(literal, 30)}` is too large")
    return value


@final
class TypeAttributeBuilder(Actions):
    def __init__(self, registry: Registry, source_length: int) -> None:
        super().__init__()
        self.registry = registry
        self.version_inference = VersionInference()
        self.aliases: dict[str, Attribute] = {}  # Both `#name` and `!name`.
        self.location_aliases: dict[str, Location] = {}
        self.first_use_offsets: dict[str, int] = {}  # By location alias.
        # The file name and its canonical literal, by source literal.
        self._files: dict[str, tuple[str, str]] = {}
        self.remaining_expansion = _MAX_ALIAS_EXPANSION + 16 * source_length
        self._type_spellings: dict[str, str] = {}  # The first spelling, by its tokens.
        self._llvm_nesting = 0
        self._separates_dims_and_symbols = False
        self._identifiers: dict[str, AffineExpr] = {}
        # The SSA names in the current affine subscripts, each with its source offset.
        self.value_dims: dict[str, int] = {}
        self.value_symbols: dict[str, int] = {}

    def _resolve_alias(self, name: str) -> Attribute:
        result = self.aliases.get(name)
        if result is None and name in self.location_aliases:
            result = self.build_location_attr([self.location_aliases[name]])
        if result is None:
            raise IRError(f"undefined symbol alias id '{truncate_text(name[1:])}'")
        self.count_expansion(result)
        return result

    def count_expansion(self, attribute: Attribute) -> None:
        """Charge one use of the aliased `attribute` to the limit on total alias expansion."""
        self.remaining_expansion -= attribute.get_full_length()
        if self.remaining_expansion < 0:
            raise create_limit_error("the text that aliases add to this file", _MAX_ALIAS_EXPANSION)

    def _expand_alias(self, match: Match[str]) -> str:
        return (
            self._resolve_alias(match[0]).get_full_text() if match[0] in self.aliases else match[0]
        )

    def _split_dialect_symbol(self, token: str) -> tuple[str, str | None]:
        name, bracket, body = token.partition("<")
        dialect = name[1:].partition(".")[0]
        registry = self.registry
        if not (registry.allow_unregistered or is_upstream(dialect) or name in registry.type_kinds):
            raise IRError(
                f"`{truncate_text(name)}` is of an unregistered dialect; "
                "use --allow-unregistered-dialect"
            )
        return name, _ALIAS_IN_BODY.sub(self._expand_alias, body[:-1]) if bracket else None

    # Types.

    def build_named_type(self, children: Children) -> Type:
        name: str = children[0]
        if name == "index" or name == "none":
            return types.INDEX if name == "index" else types.NONE
        if name in types.SCALAR_TYPE_VERSIONS:
            self.version_inference.record_spelling(since(types.SCALAR_TYPE_VERSIONS[name]))
        if name == "token":
            return types.get_opaque_type(name)
        if name in FORMATS:
            return types.get_float_type(name)
        signedness, _, width = name.partition("i")
        if signedness not in ("", "s", "u") or not width.isdigit() or len(width) > 9:
            raise IRError(f"expected a type, found `{truncate_text(name, 40)}`")
        return types.get_integer_type(int(width), signedness)

    def build_dialect_type(self, children: Children) -> Attribute:
        token: str = children[0]
        if "." not in token and "<" not in token:
            return self._resolve_alias(token)
        name, body = self._split_dialect_symbol(token)
        text = name if body is None else f"{name}<{body}>"
        if len(text) > MAX_TEXT_LENGTH:
            raise create_limit_error("the length of a type", MAX_TEXT_LENGTH)
        if name == "!llvm.ptr" and body is not None and not body.strip().isdigit():
            raise IRError(
                format_legacy_syntax_hint("a pointer with an element type", "`!llvm.ptr`")
            )
        if name in ("!llvm.ptr", "!llvm.array", "!llvm.struct", "!llvm.func") and body is not None:
            return self._parse_llvm_type(text)
        # A dialect's own parser ignores whitespace, so such spellings denote one type.
        text = self._type_spellings.setdefault(" ".join(_BODY_TOKEN.findall(text)), text)
        return types.get_opaque_type(text, self.registry.type_kinds.get(name, types.OPAQUE_KIND))

    def _parse_llvm_type(self, text: str) -> Type:
        if self._llvm_nesting == _MAX_LLVM_NESTING:
            raise create_limit_error("the nesting of LLVM types", _MAX_LLVM_NESTING)
        self._llvm_nesting += 1
        # An opaque struct, or a type with an unsupported member.
        try:
            result: Type = GRAMMAR.parse("llvm_type", text, len("!llvm."), len(text), self)
        except IRError:
            result = types.get_opaque_type(text)
        self._llvm_nesting -= 1
        return result

    def build_llvm_void(self, children: Children) -> Type:
        return llvm_types.VOID

    def build_llvm_pointer(self, children: Children) -> Type:
        return llvm_types.get_pointer_type(_parse_int64(children[0]) if children else 0)

    def build_llvm_array(self, children: Children) -> Type:
        return llvm_types.get_array_type(_parse_int64(children[0]), children[1])

    def build_llvm_struct(self, children: Children) -> Type:
        return llvm_types.get_struct_type(
            children[2], children[1] is attributes.TRUE, children[0] or ""
        )

    def build_llvm_function(self, children: Children) -> Type:
        inputs = [input for input in children[1] if input is not None]
        return llvm_types.get_llvm_function_type(
            inputs, children[0], len(inputs) < len(children[1])
        )

    def build_shaped_type(self, children: Children) -> Type:
        head: str = children[0]
        element: Type = children[1]
        trailing: list[Attribute] = children[2]
        literals = [literal.strip() for literal in head.partition("<")[2].split("x")[:-1]]
        is_unranked, is_vector = literals == ["*"], head.startswith("vector")
        if ("*" in head and (is_vector or not is_unranked)) or ("[" in head and not is_vector):
            raise IRError("invalid dimension")
        sizes = tuple(
            [DYNAMIC if token in "?*" else _parse_int64(token.strip("[ ]")) for token in literals]
        )
        # Type construction rejects ranks above MAX_RANK. Dynamic sizes are negative.
        element_count = math.prod([size for size in sizes[:MAX_RANK] if size > 0])
        if element_count >> MAX_ELEMENT_COUNT_BITS:
            raise create_limit_error(
                "the bit width of the type's element count", MAX_ELEMENT_COUNT_BITS
            )
        shape = None if is_unranked else sizes
        if is_vector and not trailing:
            return types.get_vector_type(
                sizes, element, tuple([token.startswith("[") for token in literals])
            )
        if head.startswith("tensor") and len(trailing) < 2:
            return types.get_tensor_type(shape, element, trailing[0] if trailing else None)
        is_layout = [isinstance(attribute, (AffineMap, StridedLayout)) for attribute in trailing]
        if is_layout == [False, False] and isinstance(trailing[0], attributes.DialectAttr):
            is_layout[0] = True  # A dialect's own layout, which is not strided.
        if not head.startswith("memref") or is_layout not in ([], [True], [False], [True, False]):
            raise IRError("unexpected attribute in this type")
        layout = trailing[0] if True in is_layout else None
        space = trailing[-1] if False in is_layout else None
        return types.get_memref_type(shape, element, layout, space)

    def build_complex_type(self, children: Children) -> Type:
        return types.get_complex_type(children[0])

    def build_tuple_type(self, children: Children) -> Type:
        return types.get_tuple_type(children[0])

    def build_function_type(self, children: Children) -> Type:
        return types.intern_function_type(children[0], children[1])

    # Attributes.

    def build_unit_attr(self, children: Children) -> Attribute:
        return attributes.UNIT

    def build_true_attr(self, children: Children) -> Attribute:
        return attributes.TRUE

    def build_false_attr(self, children: Children) -> Attribute:
        return attributes.FALSE

    def negate_literal(self, children: Children) -> str:
        return f"-{children[0]}"

    def build_number_attr(self, children: Children) -> Attribute:
        return attributes.parse_number_attr(children[0], children[1])

    def build_string_attr(self, children: Children) -> Attribute:
        attribute = attributes.get_string_attr(unquote_string(children[0]))
        return (
            attribute
            if children[1] is None
            else attributes.get_opaque_attr(attribute.text, children[1])
        )

    def build_dialect_attr(self, children: Children) -> Attribute:
        token: str = children[0]
        if "." not in token and "<" not in token:
            result = self._resolve_alias(token)
        else:
            name, body = self._split_dialect_symbol(token)
            result = attributes.get_dialect_attr(name[1:], body)
        if children[1] is not None:
            result = attributes.get_opaque_attr(result.get_full_text(), children[1])
        if token == "#ml_program.extern":
            result.parts = []  # Marks the attribute for printing as an alias.
        return result

    def build_elements_attr(self, children: Children) -> Attribute:
        return parse_elements_attr(children[0], children[1], self.version_inference)

    def build_symbol_ref_attr(self, children: Children) -> Attribute:
        tokens: list[str] = children[0]
        path = [unquote_string(token[1:]) if token[1] == '"' else token[1:] for token in tokens]
        return attributes.get_nested_symbol_ref_attr(tuple(path))

    def build_array_attr(self, children: Children) -> Attribute:
        return attributes.get_array_attr(children[0])

    def build_dictionary_attr(self, children: Children) -> Attribute:
        entries: Attributes = {}
        for name, value in children[0]:
            if name in entries:
                raise IRError(f"duplicate key '{truncate_text(name)}' in dictionary attribute")
            if not name:
                raise IRError("expected valid attribute name")
            entries[name] = value
        return attributes.get_dict_attr(entries)

    def build_unit_entry(self, children: Children) -> Children:
        return [children[0], attributes.UNIT]

    def build_entry(self, children: Children) -> Children:
        return children

    def unquote_key(self, children: Children) -> str:
        return unquote_string(children[0])

    def build_dense_array_attr(self, children: Children) -> Attribute:
        element: Type = children[0]
        literals: list[str] = children[1]
        if element.kind & types.INTEGER_KINDS:
            values = [attributes.parse_integer_literal(literal, element) for literal in literals]
            return attributes.get_int_array_attr(values, element)
        if not isinstance(element, FloatType) or any(literal[0].isalpha() for literal in literals):
            raise IRError("expected an array of integers or of floats")
        elements_text = ", ".join(
            [attributes.parse_float_literal(literal, element)[1] for literal in literals]
        )
        return attributes.get_opaque_attr(
            f"array<{element}{': ' if literals else ''}{elements_text}>"
        )

    def build_static_size(self, children: Children) -> int:
        return _parse_int64(children[0])

    def build_dynamic_size(self, children: Children) -> int:
        return DYNAMIC

    def build_strided_layout(self, children: Children) -> Attribute:
        return types.get_strided_layout_attr(tuple(children[0]), children[1] or 0)

    def build_distinct_attr(self, children: Children) -> Attribute:
        inner = attributes.get_array_attr(children[1]).get_full_text()[1:-1]
        return attributes.get_opaque_attr(f"distinct[{children[0]}]<{inner}>")

    def build_location_attr(self, children: Children) -> Attribute:
        location: Location = children[0]
        return attributes.get_opaque_attr(f"loc({location.format_expanded()})")

    # Affine expressions.

    def begin_subscripts(self, separates_dims_and_symbols: bool) -> None:
        """Reset the SSA names, before parsing affine expressions of SSA values.

        Unless `separates_dims_and_symbols` is set, the first use of a value decides whether all its
        uses are a dimension or a symbol.
        """
        self._separates_dims_and_symbols = separates_dims_and_symbols
        self._identifiers, self.value_dims, self.value_symbols = {}, {}, {}

    def declare_dims_and_symbols(self, children: Children) -> tuple[int, int]:
        dims, symbols = children
        self._identifiers = {name: affine.create_dim_expr(n) for n, name in enumerate(dims)}
        self._identifiers.update(
            {name: affine.create_symbol_expr(n) for n, name in enumerate(symbols)}
        )
        if len(self._identifiers) != len(dims) + len(symbols):
            raise IRError("redefinition of an identifier")
        self.value_dims, self.value_symbols = {}, {}
        return len(dims), len(symbols)

    def build_affine_map(self, children: Children) -> Attribute:
        self._check_no_ssa_values()
        return affine.get_affine_map(children[0][0], children[0][1], children[1])

    def build_affine_set(self, children: Children) -> Attribute:
        self._check_no_ssa_values()
        return affine.get_integer_set(children[0][0], children[0][1], children[1])

    def _check_no_ssa_values(self) -> None:
        if self.value_dims or self.value_symbols:
            raise IRError("unexpected SSA value in an affine map or set")

    def resolve_identifier(self, children: Children) -> AffineExpr:
        result = self._identifiers.get(children[0])
        if result is None:
            raise IRError(f"use of undeclared identifier `{truncate_text(children[0])}`")
        return result

    def build_affine_constant(self, children: Children) -> AffineExpr:
        return affine.create_constant_expr(_parse_int64(children[0]))

    def build_ssa_dim(self, children: Children) -> AffineExpr:
        return self._get_ssa_id_expr(children[0], self.value_dims, affine.DIM)

    def build_ssa_symbol(self, children: Children) -> AffineExpr:
        return self._get_ssa_id_expr(children[0], self.value_symbols, affine.SYMBOL)

    def _get_ssa_id_expr(self, name: str, offsets: dict[str, int], kind: str) -> AffineExpr:
        key = kind + name if self._separates_dims_and_symbols else name
        if key not in self._identifiers:
            self._identifiers[key] = AffineExpr(kind, len(offsets))
            offsets[name] = self.rule_offset
        return self._identifiers[key]

    def build_bound(self, children: Children) -> tuple[str, list[AffineExpr]]:
        return "", children

    def build_combined_bound(self, children: Children) -> tuple[str, list[AffineExpr]]:
        return children[0], children[1]

    def build_negation(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.MUL, children[0], affine.create_constant_expr(-1))

    def build_add(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.ADD, children[0], children[1])

    def build_sub(self, children: Children) -> AffineExpr:
        return affine.subtract_exprs(children[0], children[1])

    def build_mul(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.MUL, children[0], children[1])

    def build_floordiv(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.FLOORDIV, children[0], children[1])

    def build_ceildiv(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.CEILDIV, children[0], children[1])

    def build_mod(self, children: Children) -> AffineExpr:
        return affine.create_binary_expr(affine.MOD, children[0], children[1])

    def build_greater_equal(self, children: Children) -> tuple[AffineExpr, bool]:
        return affine.subtract_exprs(children[0], children[1]), False

    def build_less_equal(self, children: Children) -> tuple[AffineExpr, bool]:
        return affine.subtract_exprs(children[1], children[0]), False

    def build_equality(self, children: Children) -> tuple[AffineExpr, bool]:
        return affine.subtract_exprs(children[0], children[1]), True

    # Locations.

    def build_unknown_location(self, children: Children) -> Location:
        return Location(locations.UNKNOWN, "unknown", [])

    def get_location_alias(self, children: Children) -> Location:
        """Return the alias named `children[0]`, creating it if this is a forward reference."""
        name: str = children[0]
        if name not in self.location_aliases:
            self.location_aliases[name] = Location(locations.ALIAS, name, [])
            self.first_use_offsets[name] = self.rule_offset
        return self.location_aliases[name]

    def build_name_location(self, children: Children) -> Location:
        return Location(locations.NAME, quote_string(unquote_string(children[0])), children[1:])

    def build_file_location(self, children: Children) -> Location:
        literal: str = children[0]
        if literal not in self._files:
            self._files[literal] = (unquote_string(literal), quote_string(unquote_string(literal)))
        file, quoted = self._files[literal]
        line, *rest = [_parse_int64(token) for token in children[1:]]
        column, *end = rest or [0]
        head = f"{quoted}:{line}:{column}"
        if end:
            head += f" to {end[0] if len(end) == 2 else ''}:{end[-1]}"
        return Location(locations.FILE, head, [], FilePosition(file, line, column))

    def build_call_site_location(self, children: Children) -> Location:
        return Location(locations.CALL_SITE, "", children)

    def build_fused_location(self, children: Children) -> Location:
        metadata = f"<{children[0].get_full_text()}>" if len(children) == 2 else ""
        return Location(locations.FUSED, f"fused{metadata}", children[-1])
