"""The builtin attributes, except dense constants, affine maps and layouts."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Final, final

from ir.core.diagnostics import IRError, truncate_text
from ir.core.floats import VERBATIM
from ir.core.interning import (
    INTERN_TABLE,
    Attribute,
    Part,
    abbreviate_parts,
    intern_attribute,
    join_parts,
)
from ir.core.lazy_pattern import LazyPattern
from ir.core.limits import MAX_LITERAL_DIGITS, create_limit_error
from ir.core.types import F64, I1, I64, INDEX, INDEX_KIND, INTEGER_KINDS, FloatType, Type

if TYPE_CHECKING:
    from re import Match

    from mypy_extensions import i64

type Attributes = dict[str, Attribute]

_NEEDS_ESCAPE: Final[LazyPattern] = LazyPattern(r"[^ !#-\[\]-~]")
_ESCAPE: Final[LazyPattern] = LazyPattern(r"(?s)\\([0-9A-Fa-f]{2}|.)")
_ESCAPED: Final = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


class TypedAttr(Attribute):
    def __init__(self, text: str, type: Type) -> None:
        super().__init__(text)
        self.type = type


@final
class IntegerAttr(TypedAttr):
    """An integer constant. A signless `value` is stored as signed, except that `i1` is 0 or 1."""

    def __init__(self, text: str, value: int, type: Type) -> None:
        super().__init__(text, type)
        self.value = value


@final
class FloatAttr(TypedAttr):
    def __init__(self, text: str, value: float, type: FloatType) -> None:
        super().__init__(text, type)
        self.value = value


@final
class StringAttr(Attribute):
    def __init__(self, text: str, value: str) -> None:
        super().__init__(text)
        self.value = value


@final
class SymbolRefAttr(Attribute):
    """`@outer::@inner` has the path ("outer", "inner")."""

    def __init__(self, text: str, path: tuple[str, ...]) -> None:
        super().__init__(text)
        self.path = path


@final
class ArrayAttr(Attribute):
    def __init__(self, text: str, items: tuple[Attribute, ...]) -> None:
        super().__init__(text)
        self.items = items


@final
class DenseIntArrayAttr(Attribute):
    """`array<i64: 1, 2>`, of any integer type."""

    def __init__(
        self, text: str, elements_text: str, values: tuple[int, ...], element: Type
    ) -> None:
        super().__init__(text)
        self.elements_text = elements_text  # Such as `1, 2`.
        self.values = values
        self.element = element
        self._segment_offsets: list[int] = []

    def get_segment_offsets(self) -> list[int]:
        """Return the prefix sums of `values`: the start of each segment, then the total size."""
        if not self._segment_offsets:
            self._segment_offsets = list(accumulate(self.values, initial=0))
        return self._segment_offsets


@final
class DictAttr(Attribute):
    def __init__(self, text: str, entries: Attributes) -> None:
        super().__init__(text)
        self.entries = entries


@final
class DialectAttr(Attribute):
    """`#name<body>` with an unparsed body, such as the enumeration `#arith.fastmath<fast>`."""

    def __init__(self, text: str, name: str, body: str) -> None:
        super().__init__(text)
        self.name = name
        self.body = body


def quote_string(value: str) -> str:
    if value.isascii() and value.isprintable() and '"' not in value and "\\" not in value:
        return f'"{value}"'
    return '"' + _NEEDS_ESCAPE.sub(_escape_character, value) + '"'


def _escape_character(match: Match[str]) -> str:
    if match[0] == "\\":
        return "\\\\"
    return "".join([f"\\{byte:02X}" for byte in match[0].encode(errors="surrogateescape")])


def unquote_string(literal: str) -> str:
    """Return the value of the string `literal`. Invalid UTF-8 bytes become lone surrogates."""
    if "\\" not in literal:
        return literal[1:-1]
    value = _ESCAPE.sub(_unescape_character, literal[1:-1])
    return value.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _unescape_character(match: Match[str]) -> str:
    if len(match[1]) == 2:
        return bytes.fromhex(match[1]).decode(errors="surrogateescape")
    if match[1] not in _ESCAPED:
        raise IRError("unknown escape in string literal")
    return _ESCAPED[match[1]]


def format_name(name: str) -> str:
    """Return the symbol or attribute `name`, quoted unless it is a bare identifier."""
    return name if _is_bare_name(name) else quote_string(name)


def _is_bare_name(name: str) -> bool:
    """Return whether `name` matches `[A-Za-z_][A-Za-z0-9_$.]*`."""
    length: i64 = len(name)
    for index in range(length):
        code: i64 = ord(name[index])
        if ord("a") <= code | 32 <= ord("z") or code == ord("_"):
            continue
        if index == 0 or not (ord("0") <= code <= ord("9") or code == ord("$") or code == ord(".")):
            return False
    return length > 0


def parse_integer(literal: str) -> int:
    if len(literal) > MAX_LITERAL_DIGITS:
        raise create_limit_error("the number of digits", MAX_LITERAL_DIGITS)
    try:
        return int(literal, 16) if "x" in literal else int(literal)
    except ValueError:
        raise IRError(f"expected an integer, not `{truncate_text(literal)}`") from None


def wrap_integer(value: int, type: Type) -> int:
    """Truncate `value` to the width of `type`, with the signedness that `IntegerAttr` uses."""
    if 0 <= value < 128 and type.bit_width >= 8:
        return value
    value &= (1 << type.bit_width) - 1
    signed = type.bit_width > 0 and type is not I1 and not type.text.startswith("u")
    return value - (1 << type.bit_width) if signed and value >> (type.bit_width - 1) else value


def parse_integer_literal(literal: str, type: Type) -> int:
    if literal in ("true", "false"):
        if type.bit_width != 1:
            raise IRError("expected i1 type for 'true' or 'false' values")
        return int(literal == "true")
    value = parse_integer(literal)
    wrapped = wrap_integer(value, type)
    if wrapped != value:
        is_signless = type.text.startswith("i") and type is not INDEX and type.bit_width > 0
        if not (is_signless and -(1 << (type.bit_width - 1)) <= value < 1 << type.bit_width):
            raise IRError(f"integer constant out of range for '{type}'")
    return wrapped


def format_integer(value: int, type: Type) -> str:
    return str(value) if type is not I1 else "true" if value else "false"


def parse_float_literal(literal: str, type: FloatType) -> tuple[float, str]:
    """Return the value of `literal` rounded to `type`, and its canonical text."""
    is_verbatim = type.format.style == VERBATIM
    if "x" in literal:
        bits = parse_integer(literal)
        if bits < 0 or bits >> type.bit_width:
            raise IRError("hexadecimal float constant out of range for type")
        if is_verbatim:
            return float("nan"), literal
    elif "." not in literal:
        raise IRError(
            f"expected a floating point value, not `{truncate_text(literal)}`; add a trailing dot"
        )
    elif is_verbatim:
        return float(literal), literal
    else:
        bits = type.format.encode(float(literal))
    return type.format.decode(bits), type.format.format_bits(bits)


def get_integer_attr(value: int, type: Type = I64) -> IntegerAttr:
    value = wrap_integer(value, type)
    text = format_integer(value, type) if type is I1 else f"{value} : {type.text}"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, IntegerAttr)
        else intern_attribute(IntegerAttr(text, value, type))
    )


def get_float_attr(value: float, type: FloatType) -> FloatAttr:
    if type.format.style == VERBATIM:
        return _intern_float_attr(value, format(value, ".17e"), type)
    bits = type.format.encode(value)
    return _intern_float_attr(type.format.decode(bits), type.format.format_bits(bits), type)


def _intern_float_attr(value: float, literal_text: str, type: FloatType) -> FloatAttr:
    text = f"{literal_text} : {type.text}"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, FloatAttr)
        else intern_attribute(FloatAttr(text, value, type))
    )


def parse_number_attr(literal: str, type: Type | None) -> TypedAttr:
    """Return the attribute for a numeric or boolean `literal`. `type` defaults to i64 or f64."""
    if type is None:
        type = F64 if "." in literal else I64
    if isinstance(type, FloatType):
        value, literal_text = parse_float_literal(literal, type)
        return _intern_float_attr(value, literal_text, type)
    if "." in literal or not type.kind & (INTEGER_KINDS | INDEX_KIND):
        raise IRError(f"`{truncate_text(literal)}` is not a valid value of type '{type}'")
    return get_integer_attr(parse_integer_literal(literal, type), type)


def get_string_attr(value: str) -> StringAttr:
    text = quote_string(value)
    interned = INTERN_TABLE.get(text)
    return (
        interned if isinstance(interned, StringAttr) else intern_attribute(StringAttr(text, value))
    )


def get_symbol_ref_attr(name: str) -> SymbolRefAttr:
    return get_nested_symbol_ref_attr((name,))


def get_nested_symbol_ref_attr(path: tuple[str, ...]) -> SymbolRefAttr:
    text = ""
    for name in path:
        text = f"{text}::@{format_name(name)}" if text else "@" + format_name(name)
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, SymbolRefAttr)
        else intern_attribute(SymbolRefAttr(text, path))
    )


def get_array_attr(items: Sequence[Attribute]) -> ArrayAttr:
    parts = join_parts([_elide_default_type(item) for item in items], "[", "]")
    text, full_chunks = abbreviate_parts(parts)
    interned = INTERN_TABLE.get(text)
    if not isinstance(interned, ArrayAttr):
        interned = intern_attribute(ArrayAttr(text, tuple(items)), parts)
        interned.full_chunks = full_chunks
    return interned


def _elide_default_type(item: Attribute) -> Part:
    if isinstance(item, IntegerAttr) and item.type is I64:
        return str(item.value)
    if isinstance(item, FloatAttr) and item.type is F64 and "x" not in item.text:
        return item.text.removesuffix(" : f64")
    return item


def get_int_array_attr(values: Sequence[int], element: Type = I64) -> DenseIntArrayAttr:
    elements_text = ", ".join([format_integer(value, element) for value in values])
    text = f"array<{element.text}: {elements_text}>" if elements_text else f"array<{element.text}>"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, DenseIntArrayAttr)
        else intern_attribute(DenseIntArrayAttr(text, elements_text, tuple(values), element))
    )


def get_dict_attr(entries: Attributes) -> DictAttr:
    parts: list[Part] = ["{"]
    for name in sorted(entries):
        parts.append((", " if len(parts) > 1 else "") + format_name(name))
        if entries[name] is not UNIT:
            parts += [" = ", entries[name]]
    parts.append("}")
    text, full_chunks = abbreviate_parts(parts)
    interned = INTERN_TABLE.get(text)
    if not isinstance(interned, DictAttr):
        interned = intern_attribute(DictAttr(text, entries), parts)
        interned.full_chunks = full_chunks
    return interned


def get_dialect_attr(name: str, body: str | None) -> DialectAttr:
    text = f"#{name}" if body is None else f"#{name}<{body}>"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, DialectAttr)
        else intern_attribute(DialectAttr(text, name, body or ""))
    )


def get_opaque_attr(text: str, type: Type | None = None) -> Attribute:
    """Return an uninterpreted attribute, such as `sparse<...>`, printed as `text : type`."""
    if type is not None:
        text = f"{text} : {type.text}"
    return INTERN_TABLE.get(text) or intern_attribute(
        Attribute(text) if type is None else TypedAttr(text, type)
    )


UNIT: Final[Attribute] = get_opaque_attr("unit")
TRUE: Final[IntegerAttr] = get_integer_attr(1, I1)
FALSE: Final[IntegerAttr] = get_integer_attr(0, I1)
