"""Dense constants. Small ones are canonicalized as MLIR prints them; large ones stay as text."""

from collections.abc import Sequence
from typing import Final, final

from ir.core.attributes import (
    TypedAttr,
    format_integer,
    get_float_attr,
    parse_float_literal,
    parse_integer_literal,
    wrap_integer,
)
from ir.core.diagnostics import IRError
from ir.core.floats import VERBATIM
from ir.core.interning import INTERN_TABLE, intern_attribute
from ir.core.lazy_pattern import LazyPattern
from ir.core.types import (
    BOOL_KIND,
    FLOAT_KIND,
    I1,
    INDEX_KIND,
    INTEGER_KINDS,
    SIGNLESS_KIND,
    ComplexType,
    FloatType,
    ShapedType,
    Type,
)
from ir.core.versions import VersionInference, VersionRange, since

_ARITH_SCALAR_KINDS: Final[int] = BOOL_KIND | SIGNLESS_KIND | INDEX_KIND | FLOAT_KIND
_MAX_CANONICALIZED_ELEMENTS: Final = 100
_MAX_KEY_LENGTH: Final = 4096
# The releases whose hexadecimal literals have one byte per `i1` element, instead of one bit.
_BYTE_PER_BOOLEAN: Final[VersionRange] = since(23)
_SAMPLE_COUNT: Final = 512
_HEX_CHUNK: Final = 1 << 16
_HEX_DIGITS: Final = b"0123456789abcdefABCDEF"
_DELETE_PUNCTUATION: Final = str.maketrans("", "", "[]() \t\n\r\f\v")
_COMMENT: Final[LazyPattern] = LazyPattern(r'("(?:[^"\\]|\\.)*+")|//[^\r\n]*')
_STRING: Final[LazyPattern] = LazyPattern(r'"(?:[^"\\]|\\.)*+"')
_INTEGER: Final[LazyPattern] = LazyPattern(r"(?a)-?\s*(?:0x[0-9a-fA-F]++|\d++)|true|false")
_FLOAT: Final[LazyPattern] = LazyPattern(r"(?a)0x[0-9a-fA-F]++|-?\s*\d++\.\d*+(?:[eE][-+]?\d++)?")


@final
class DenseElementsAttr(TypedAttr):
    """A constant whose `literal` is the complete `dense<...>`. `text` abbreviates a long one."""

    def __init__(self, text: str, literal: str, type: ShapedType) -> None:
        super().__init__(text, type)
        self.literal = literal
        self.shaped_type = type
        if len(literal) > _MAX_KEY_LENGTH:
            self.full_chunks = [literal, " : ", type.text]

    def is_hex(self) -> bool:
        return self.literal.startswith('dense<"0x') and _is_numeric(self.shaped_type.element_type)

    def is_bit_packed(self) -> bool:
        """Return whether this is a hexadecimal literal with eight `i1` elements in each byte."""
        type = self.shaped_type
        return (
            type.element_type is I1
            and self.is_hex()
            and len(self.literal) - 11 != 2 * type.get_element_count()
        )

    def needs_reencoding(self, version: int) -> bool:
        """Return whether LLVM `version` has the other hexadecimal encoding of `i1` elements."""
        is_boolean_hex = self.shaped_type.element_type is I1 and self.is_hex()
        return is_boolean_hex and self.is_bit_packed() == _BYTE_PER_BOOLEAN.contains(version)

    def is_splat(self) -> bool:
        """Return whether the literal has a single element that applies to the whole shape."""
        if self.is_hex():
            return len(self.literal) - 11 == 2 * self.shaped_type.element_type.get_byte_size() and (
                self.shaped_type.element_type is not I1
                or self.literal[9:11].upper() in ("00", "FF")
            )
        return not self.literal.startswith(("dense<[", "dense<>"))

    def get_splat_literal(self) -> str | None:
        """Return the repeated element's literal, such as `1.0` or `true`, without its type.

        Return None unless this is a splat whose element is valid as a scalar `arith.constant`:
        a signless integer, an index or a float.
        """
        is_scalar = self.shaped_type.element_kind & _ARITH_SCALAR_KINDS != 0
        if not is_scalar or self.is_hex() or not self.is_splat():
            return None
        return self.literal[len("dense<") : -1]

    def get_raw_data(self) -> bytes:
        """Return the little-endian bytes of a hexadecimal literal. See `is_bit_packed` for `i1`."""
        return bytes.fromhex(self.literal[9:-2])

    def decode_values(self) -> list[int | float]:
        """Return the numbers in the literal: one element for a splat, two numbers per complex."""
        scalar = _get_scalar_type(self.shaped_type.element_type)
        if not self.is_hex():
            tokens = _split_elements(self.literal)
            if isinstance(scalar, FloatType):
                return [_decode_float(token, scalar) for token in tokens]
            return [parse_integer_literal(token, scalar) for token in tokens]
        if isinstance(scalar, FloatType):
            return [scalar.format.decode(bits) for bits in self._decode_bit_patterns()]
        return [wrap_integer(bits, scalar) for bits in self._decode_bit_patterns()]

    def _decode_bit_patterns(self) -> list[int]:
        data = self.get_raw_data()
        width = _get_scalar_type(self.shaped_type.element_type).get_byte_size()
        if self.is_bit_packed():
            count = 1 if self.is_splat() else self.shaped_type.get_element_count()
            return [data[n // 8] >> n % 8 & 1 for n in range(count)]
        return [int.from_bytes(data[n : n + width], "little") for n in range(0, len(data), width)]


@final
class DenseResourceAttr(TypedAttr):
    """`dense_resource<key>`. The data, if present, is in the resource section of the file."""

    def __init__(self, text: str, key: str, type: ShapedType) -> None:
        super().__init__(text, type)
        self.key = key


def get_resource_attr(key: str, type: Type) -> DenseResourceAttr:
    if not isinstance(type, ShapedType):
        raise IRError("`dense_resource` expected a shaped type")
    text = f"dense_resource<{key}> : {type.text}"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, DenseResourceAttr)
        else intern_attribute(DenseResourceAttr(text, key, type))
    )


def parse_dense_attr(literal: str, type: Type) -> DenseElementsAttr:
    """Validate `literal`, a complete `dense<...>`, against `type`, and return its attribute."""
    if not isinstance(type, ShapedType) or not type.is_static:
        raise IRError("elements literal must have a shaped type with static shape")
    scalar = _get_scalar_type(type.element_type)
    is_numeric = _is_numeric(type.element_type)
    if is_numeric and (canonical := _parse_canonical_literal(literal, type)) is not None:
        return canonical
    if not literal.startswith('dense<"0x') or not literal.endswith('">'):
        if "//" in literal:
            literal = _COMMENT.sub(r"\1", literal)
        literal = "dense<" + literal[literal.index("<") + 1 : -1].strip() + ">"
    is_small = type.get_element_count() <= _MAX_CANONICALIZED_ELEMENTS
    if is_numeric and literal.startswith('dense<"'):
        _check_hex(literal, type)
        attribute = DenseElementsAttr("", literal, type)
        if (is_small or attribute.is_splat()) and not _is_verbatim(scalar):
            return _build_dense_attr(
                [_format_bit_pattern(bits, scalar) for bits in attribute._decode_bit_patterns()],
                type,
            )
        return _intern_dense_attr(literal, type)
    is_list = literal.startswith("dense<[")
    if not is_numeric or (is_list and not is_small):
        _check_shape(literal, type)
        return _intern_dense_attr(literal, type)
    _check_shape(literal, type)
    tokens = _split_elements(literal)
    return _build_dense_attr([_canonicalize_element(token, scalar) for token in tokens], type)


def _parse_canonical_literal(literal: str, type: ShapedType) -> DenseElementsAttr | None:
    """Return the small or splat constant that is printed as `literal`, or None if there is none.

    Such a literal is valid, so its syntax and its shape need no check.
    """
    scalar = type.element_type
    count = type.get_element_count() if literal.startswith("dense<[") else 1
    if count > _MAX_CANONICALIZED_ELEMENTS or len(literal) > _MAX_KEY_LENGTH:
        return None
    tokens = literal[6:-1].replace("[", "").replace("]", "").split(", ")
    if len(tokens) != count or isinstance(scalar, ComplexType) or _is_verbatim(scalar):
        return None
    try:
        elements = [_canonicalize_element(token, scalar) for token in tokens]
    except IRError, ValueError:
        return None
    attribute = _build_dense_attr(elements, type)
    return attribute if attribute.literal == literal else None


def parse_boolean_attr(
    literal: str, type: ShapedType, inference: VersionInference
) -> DenseElementsAttr:
    """Call `parse_dense_attr` for a `type` with `i1` elements, and record the literal's encoding.

    `"0x01"` is a splat since LLVM 23. For 2 to 8 elements it is a valid bit mask too, so the
    requested version decides.
    """
    count = type.get_element_count() if type.is_static else 0
    if count > 1 and literal.startswith('dense<"0x'):
        if literal == 'dense<"0x01">' and (
            count > 8 or _BYTE_PER_BOOLEAN.contains(inference.requested_version)
        ):
            inference.record_spelling(_BYTE_PER_BOOLEAN)
            return parse_dense_attr("dense<true>", type)
        if len(literal) - 11 == 2 * count:
            inference.record_spelling(_BYTE_PER_BOOLEAN)
        elif len(literal) - 11 > 2:
            inference.record_other_spelling(_BYTE_PER_BOOLEAN)
    return parse_dense_attr(literal, type)


def convert_boolean_encoding(attribute: DenseElementsAttr) -> DenseElementsAttr:
    """Return the hexadecimal `i1` constant `attribute` unpacked if it is packed, else packed."""
    bits = [bit & 1 for bit in attribute._decode_bit_patterns()]
    if attribute.is_bit_packed():
        data = bytes(bits)
    else:
        data = int("".join(map(str, reversed(bits))), 2).to_bytes((len(bits) + 7) // 8, "little")
    return _intern_dense_attr(f'dense<"0x{data.hex().upper()}">', attribute.shaped_type)


def get_dense_attr(values: Sequence[int | float], type: ShapedType) -> DenseElementsAttr:
    """Return the constant of `type` with `values` in row-major order. One value makes a splat."""
    scalar = _get_scalar_type(type.element_type)
    if isinstance(scalar, FloatType):
        tokens = [get_float_attr(float(value), scalar).text.partition(" ")[0] for value in values]
    else:
        tokens = [format_integer(wrap_integer(int(value), scalar), scalar) for value in values]
    return _build_dense_attr(tokens, type)


def _get_scalar_type(element: Type) -> Type:
    return element.component_type if isinstance(element, ComplexType) else element


def _is_numeric(element: Type) -> bool:
    scalar = _get_scalar_type(element)
    return isinstance(scalar, FloatType) or scalar.kind & (INTEGER_KINDS | INDEX_KIND) != 0


def _is_verbatim(scalar: Type) -> bool:
    return isinstance(scalar, FloatType) and scalar.format.style == VERBATIM


def _get_element_pattern(scalar: Type) -> LazyPattern:
    return _FLOAT if isinstance(scalar, FloatType) else _INTEGER if _is_numeric(scalar) else _STRING


def _split_elements(literal: str) -> list[str]:
    """Return the text of each number in the valid `literal`."""
    text = literal[6:-1].translate(_DELETE_PUNCTUATION)
    return text.split(",") if text.strip(",") else []


def _decode_float(token: str, scalar: FloatType) -> float:
    """Return the value of the validated `token`, without computing its canonical text."""
    if "x" in token or _is_verbatim(scalar):
        return parse_float_literal(token, scalar)[0]
    return scalar.format.decode(scalar.format.encode(float(token)))


def _canonicalize_element(token: str, scalar: Type) -> str:
    if isinstance(scalar, FloatType):
        return parse_float_literal(token, scalar)[1]
    return format_integer(parse_integer_literal(token, scalar), scalar)


def _format_bit_pattern(bits: int, scalar: Type) -> str:
    if isinstance(scalar, FloatType):
        return scalar.format.format_bits(bits & ((1 << scalar.bit_width) - 1))
    return format_integer(wrap_integer(bits, scalar), scalar)


def _build_dense_attr(tokens: list[str], type: ShapedType) -> DenseElementsAttr:
    if isinstance(type.element_type, ComplexType):
        tokens = [f"({tokens[n]},{tokens[n + 1]})" for n in range(0, len(tokens), 2)]
    if not tokens or (tokens[0] == tokens[-1] and tokens.count(tokens[0]) == len(tokens)):
        return _intern_dense_attr(f"dense<{tokens[0] if tokens else ''}>", type)
    for dim in range(type.rank - 1, 0, -1):
        size = type.shape[dim]
        tokens = [f"[{', '.join(tokens[n : n + size])}]" for n in range(0, len(tokens), size)]
    return _intern_dense_attr(f"dense<[{', '.join(tokens)}]>", type)


def _intern_dense_attr(literal: str, type: ShapedType) -> DenseElementsAttr:
    is_long = len(literal) > _MAX_KEY_LENGTH
    text = f"{_abbreviate_literal(literal) if is_long else literal} : {type.text}"
    while isinstance(interned := INTERN_TABLE.get(text), DenseElementsAttr):
        if interned.literal == literal:
            return interned
        text += f" {hash(literal)}"
    return intern_attribute(DenseElementsAttr(text, literal, type))


def _abbreviate_literal(literal: str) -> str:
    """Return a short interning key for `literal`, from a sample instead of a full hash."""
    # An odd stride samples every digit position within an element.
    sample = literal[:: len(literal) // _SAMPLE_COUNT | 1]
    return f"{literal[:40]}...{len(literal)}:{hash(sample)}>"


def check_hex_digits(text: str, start: int, end: int) -> None:
    """Raise `IRError` unless `text[start:end]` consists of hexadecimal digits."""
    # Process in chunks, to avoid copying a large constant.
    for offset in range(start, end, _HEX_CHUNK):
        if text[offset : min(offset + _HEX_CHUNK, end)].encode().translate(None, _HEX_DIGITS):
            raise IRError("expected string containing hex digits starting with `0x`")


def _check_hex(literal: str, type: ShapedType) -> None:
    digits = len(literal) - len('dense<"0x">')
    if digits < 0 or digits % 2 or not literal.startswith('dense<"0x'):
        raise IRError("expected string containing hex digits starting with `0x`")
    check_hex_digits(literal, 9, 9 + digits)
    attribute = DenseElementsAttr("", literal, type)
    byte_count = (
        (type.get_element_count() + 7) // 8 if attribute.is_bit_packed() else type.get_byte_size()
    )
    if digits != 2 * byte_count and not attribute.is_splat():
        raise IRError(f"elements hex data size is invalid for provided type: '{type}'")


def _check_shape(literal: str, type: ShapedType) -> None:
    """Check that the bracket structure and the element count of `literal` match `type`.

    Each element is replaced by a NUL character, and the result is compared with the text expected
    for the shape.
    """
    body = literal[6:-1]
    scalar = _get_scalar_type(type.element_type)
    actual = "" if "\0" in body else _get_element_pattern(scalar).sub("\0", body)
    actual = "".join(actual.split())
    expected = "\0" if scalar is type.element_type else "(\0,\0)"
    if actual == expected or (not body and type.get_element_count() == 0):
        return
    if actual.strip("\0[](),") or actual.count("\0") + actual.count("[") == 0:
        raise IRError(f"expected a list of '{type.element_type}' elements in the dense literal")
    for size in reversed(type.shape):
        if size * len(expected) > len(actual):  # Avoids building the text for a huge shape.
            expected = ""
            break
        expected = "[" + ",".join([expected] * size) + "]"
    if actual != expected:
        raise IRError(f"the elements of the dense literal do not match its type '{type}'")
