"""The builtin types. Create them only with the `get_*` functions, which intern them."""

from collections.abc import Sequence
from typing import Final, final, override

from librt.strings import StringWriter

from ir.core.affine import AffineMap
from ir.core.diagnostics import IRError
from ir.core.floats import FORMATS, FloatFormat
from ir.core.interning import (
    INTERN_TABLE,
    Attribute,
    Part,
    format_parts,
    intern_attribute,
    join_parts,
)
from ir.core.limits import MAX_INTEGER_WIDTH, MAX_RANK, create_limit_error

DYNAMIC: Final = -9223372036854775808  # A size, offset or stride known only at run time.

# Each type has exactly one kind bit, so a type constraint is a bit mask.
BOOL_KIND: Final = 1
SIGNLESS_KIND: Final = 2
SIGNED_KIND: Final = 4  # si8 and ui8
INDEX_KIND: Final = 8
FLOAT_KIND: Final = 16
COMPLEX_KIND: Final = 32
VECTOR_KIND: Final = 64
RANKED_TENSOR_KIND: Final = 128
UNRANKED_TENSOR_KIND: Final = 256
RANKED_MEMREF_KIND: Final = 512
UNRANKED_MEMREF_KIND: Final = 1024
FUNCTION_KIND: Final = 2048
OTHER_KIND: Final = 4096
OPAQUE_KIND: Final = 8192
TENSOR_LIKE_KIND: Final = 16384  # Opaque types that the user has declared tensor-like.
BUFFER_LIKE_KIND: Final = 32768

INTEGER_KINDS: Final = BOOL_KIND | SIGNLESS_KIND | SIGNED_KIND
TENSOR_KINDS: Final = RANKED_TENSOR_KIND | UNRANKED_TENSOR_KIND
MEMREF_KINDS: Final = RANKED_MEMREF_KIND | UNRANKED_MEMREF_KIND
ALL_KINDS: Final = 65535
_ELEMENT_KINDS: Final = (
    INTEGER_KINDS | INDEX_KIND | FLOAT_KIND | COMPLEX_KIND | VECTOR_KIND | OPAQUE_KIND
)


class Type(Attribute):
    def __init__(self, text: str, kind: int, bits: int = 0) -> None:
        super().__init__(text)
        self.kind = kind
        self.element_kind = kind  # For a shaped type, the kind of its elements.
        self.bit_width = bits  # 0 for a type that is not a scalar.
        self.is_tensor: bool = kind & (TENSOR_KINDS | TENSOR_LIKE_KIND) != 0
        self.is_buffer: bool = kind & (MEMREF_KINDS | BUFFER_LIKE_KIND) != 0

    def get_byte_size(self) -> int:
        """Return the unpadded size of a value in bytes. An unknown size counts as a pointer's."""
        return (self.bit_width + 7) // 8 if self.bit_width else 8


# During parsing, the type of a value whose type is not known yet.
UNRESOLVED: Final = Type("<unresolved>", OTHER_KIND)


@final
class FloatType(Type):
    def __init__(self, text: str, format: FloatFormat) -> None:
        super().__init__(text, FLOAT_KIND, format.width)
        self.format = format


@final
class ComplexType(Type):
    def __init__(self, text: str, component_type: Type) -> None:
        super().__init__(text, COMPLEX_KIND, 16 * component_type.get_byte_size())
        self.component_type = component_type


@final
class FunctionType(Type):
    def __init__(self, text: str, inputs: tuple[Type, ...], results: tuple[Type, ...]) -> None:
        super().__init__(text, FUNCTION_KIND)
        self.inputs = inputs
        self.results = results


class ShapedType(Type):
    """A vector, tensor or memref type. If `has_rank` is false, `shape` is empty."""

    def __init__(self, text: str, kind: int, shape: tuple[int, ...], element: Type) -> None:
        super().__init__(text, kind)
        self.shape = shape
        self.rank = len(shape)
        self.element_type = element
        self.element_kind = element.kind
        self.has_rank: bool = kind & (UNRANKED_TENSOR_KIND | UNRANKED_MEMREF_KIND) == 0
        self.dynamic_dim_count: int = shape.count(DYNAMIC)
        self.is_static: bool = self.has_rank and self.dynamic_dim_count == 0

    def get_element_count(self) -> int:
        """Return the product of the static sizes, ignoring dynamic dimensions."""
        count = 1
        for size in self.shape:
            if size != DYNAMIC:
                count *= size
        return count

    @override
    def get_byte_size(self) -> int:
        return self.get_element_count() * self.element_type.get_byte_size()

    def with_element_type(self, element: Type) -> ShapedType:
        raise NotImplementedError

    def get_shape_or_none(self) -> tuple[int, ...] | None:
        """Return `shape`, or None for an unranked type, as the `get_*_type` functions expect."""
        return self.shape if self.has_rank else None


@final
class VectorType(ShapedType):
    def __init__(
        self, text: str, shape: tuple[int, ...], element: Type, scalable: tuple[bool, ...]
    ) -> None:
        super().__init__(text, VECTOR_KIND, shape, element)
        self.scalable = scalable

    @override
    def with_element_type(self, element: Type) -> VectorType:
        return get_vector_type(self.shape, element, self.scalable)


@final
class TensorType(ShapedType):
    def __init__(
        self, text: str, shape: tuple[int, ...] | None, element: Type, encoding: Attribute | None
    ) -> None:
        kind = UNRANKED_TENSOR_KIND if shape is None else RANKED_TENSOR_KIND
        super().__init__(text, kind, shape or (), element)
        self.encoding = encoding

    @override
    def with_element_type(self, element: Type) -> TensorType:
        return get_tensor_type(self.get_shape_or_none(), element, self.encoding)


@final
class MemRefType(ShapedType):
    """`layout` is None for the identity layout, and `memory_space` for the default space."""

    def __init__(
        self,
        text: str,
        shape: tuple[int, ...] | None,
        element: Type,
        layout: Attribute | None,
        memory_space: Attribute | None,
    ) -> None:
        kind = UNRANKED_MEMREF_KIND if shape is None else RANKED_MEMREF_KIND
        super().__init__(text, kind, shape or (), element)
        self.layout = layout
        self.memory_space = memory_space

    @override
    def with_element_type(self, element: Type) -> MemRefType:
        return get_memref_type(self.get_shape_or_none(), element, self.layout, self.memory_space)

    def with_layout(self, layout: Attribute | None) -> MemRefType:
        if layout is self.layout:
            return self
        return get_memref_type(
            self.get_shape_or_none(), self.element_type, layout, self.memory_space
        )


@final
class StridedLayout(Attribute):
    def __init__(self, text: str, strides: tuple[int, ...], offset: int) -> None:
        super().__init__(text)
        self.strides = strides
        self.offset = offset


def format_size(size: int) -> str:
    return "?" if size == DYNAMIC else str(size)


def _format_shape(shape: tuple[int, ...] | None) -> str:
    if shape is None:
        return "*x"
    if len(shape) > MAX_RANK:
        raise create_limit_error("the rank", MAX_RANK)
    writer = StringWriter()
    for size in shape:
        writer.write(format_size(size))
        writer.write("x")
    return writer.getvalue()


def _intern_simple_type(text: str, kind: int, bits: int = 0, key: str = "") -> Type:
    interned = INTERN_TABLE.get(key or text)
    if isinstance(interned, Type):
        return interned
    new_type = INTERN_TABLE[key or text] = Type(text, kind, bits)
    return new_type


def get_integer_type(width: int, sign: str = "") -> Type:
    """Return the integer type of `width` bits. `sign` is "s", "u", or empty for signless."""
    if width > MAX_INTEGER_WIDTH:
        raise create_limit_error("the width of an integer type", MAX_INTEGER_WIDTH)
    kind = SIGNED_KIND if sign else BOOL_KIND if width == 1 else SIGNLESS_KIND
    return _intern_simple_type(f"{sign}i{width}", kind, width)


def get_float_type(name: str) -> FloatType:
    interned = INTERN_TABLE.get(name)
    return (
        interned
        if isinstance(interned, FloatType)
        else intern_attribute(FloatType(name, FORMATS[name]))
    )


def is_dialect_type(type: Type) -> bool:
    """Return whether `type` is not builtin, so that its values may be pointers or handles."""
    return type.text.startswith("!")


def get_opaque_type(text: str, kind: int = OPAQUE_KIND) -> Type:
    """Return a dialect type such as `!llvm.ptr`.

    `kind` is part of the interning key, because requests can declare the same type differently.
    """
    return _intern_simple_type(text, kind, key=f"{kind}{text}")


def get_complex_type(component_type: Type) -> ComplexType:
    if not component_type.kind & (INTEGER_KINDS | FLOAT_KIND):
        raise IRError("invalid element type for complex")
    text = f"complex<{component_type.text}>"
    interned = INTERN_TABLE.get(text)
    return (
        interned
        if isinstance(interned, ComplexType)
        else intern_attribute(ComplexType(text, component_type))
    )


def get_tuple_type(members: Sequence[Type]) -> Type:
    return _intern_simple_type(format_parts(join_parts(list(members), "tuple<", ">")), OTHER_KIND)


def intern_function_type(inputs: Sequence[Type], results: Sequence[Type]) -> FunctionType:
    parts = join_parts(list(inputs), "(", ") -> ")
    omits_parentheses = len(results) == 1 and results[0].kind != FUNCTION_KIND
    parts += join_parts(
        list(results), "" if omits_parentheses else "(", "" if omits_parentheses else ")"
    )
    text = format_parts(parts)
    interned = INTERN_TABLE.get(text)
    input_types, result_types = tuple(inputs), tuple(results)
    if (
        isinstance(interned, FunctionType)
        and interned.inputs == input_types
        and interned.results == result_types
    ):
        return interned
    return intern_attribute(FunctionType(text, input_types, result_types), parts)


def get_vector_type(
    shape: tuple[int, ...], element: Type, scalable: tuple[bool, ...] = ()
) -> VectorType:
    scalable = scalable or (False,) * len(shape)
    dimensions = _format_shape(shape)
    if True in scalable:
        dimensions = "".join([f"[{n}]x" if scalable[i] else f"{n}x" for i, n in enumerate(shape)])
    text = f"vector<{dimensions}{element.text}>"
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, VectorType):
        return interned
    if not element.kind & (INTEGER_KINDS | INDEX_KIND | FLOAT_KIND | OPAQUE_KIND):
        raise IRError("vector elements must be int/index/float type")
    if min(shape, default=1) < 1:
        raise IRError("vector types must have positive constant sizes")
    return intern_attribute(VectorType(text, shape, element, scalable))


def get_tensor_type(
    shape: tuple[int, ...] | None, element: Type, encoding: Attribute | None = None
) -> TensorType:
    parts: list[Part] = ["tensor<", _format_shape(shape), element]
    if encoding is not None:
        parts += [", ", encoding]
    parts.append(">")
    text = format_parts(parts)
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, TensorType):
        return interned
    if not element.kind & _ELEMENT_KINDS:
        raise IRError(f"invalid tensor element type: '{element}'")
    if shape is None and encoding is not None:
        raise IRError("cannot apply encoding to unranked tensor")
    return intern_attribute(TensorType(text, shape, element, encoding), parts)


def get_memref_type(
    shape: tuple[int, ...] | None,
    element: Type,
    layout: Attribute | None = None,
    memory_space: Attribute | None = None,
) -> MemRefType:
    parts: list[Part] = ["memref<", _format_shape(shape), element]
    if layout is not None:
        _check_layout(shape, layout)
        if isinstance(layout, AffineMap) and layout.is_identity:
            layout = None
        else:
            parts += [", ", layout]
    if memory_space is not None:
        if memory_space.text.startswith("0 : "):
            memory_space = None
        else:
            parts += [
                ", ",
                memory_space.text[:-6] if memory_space.text.endswith(" : i64") else memory_space,
            ]
    parts.append(">")
    text = format_parts(parts)
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, MemRefType):
        return interned
    if not element.kind & (_ELEMENT_KINDS | MEMREF_KINDS):
        raise IRError("invalid memref element type")
    return intern_attribute(MemRefType(text, shape, element, layout, memory_space), parts)


def _check_layout(shape: tuple[int, ...] | None, layout: Attribute) -> None:
    if shape is None:
        raise IRError("cannot have affine map for unranked memref type")
    if isinstance(layout, StridedLayout) and len(layout.strides) != len(shape):
        raise IRError("expected the number of strides to match the rank")
    if isinstance(layout, AffineMap) and layout.dim_count != len(shape):
        raise IRError(
            "memref layout mismatch between rank and affine map: "
            f"{len(shape)} != {layout.dim_count}"
        )


def get_strided_layout_attr(strides: tuple[int, ...], offset: int) -> StridedLayout:
    strides_text = ", ".join([format_size(stride) for stride in strides])
    text = (
        f"strided<[{strides_text}], offset: {format_size(offset)}>"
        if offset
        else f"strided<[{strides_text}]>"
    )
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, StridedLayout):
        return interned
    return intern_attribute(StridedLayout(text, strides, offset))


def get_element_type_or_self(type: Type) -> Type:
    """Return the element type if `type` is shaped, else `type`."""
    return type.element_type if isinstance(type, ShapedType) else type


def clone_with_element_type(type: Type, element: Type) -> Type:
    """Return `type` with its element type replaced if it is shaped, else `element`."""
    return type.with_element_type(element) if isinstance(type, ShapedType) else element


def are_compatible_shapes(left: ShapedType, right: ShapedType) -> bool:
    """Return whether some run-time shape matches both `left` and `right`."""
    if not (left.has_rank and right.has_rank):
        return True
    if left.rank != right.rank:
        return False
    for index in range(left.rank):
        if not are_compatible_sizes(left.shape[index], right.shape[index]):
            return False
    return True


def are_compatible_sizes(left: int, right: int) -> bool:
    return left == right or left == DYNAMIC or right == DYNAMIC


INDEX: Final[Type] = _intern_simple_type("index", INDEX_KIND, 64)
NONE: Final[Type] = _intern_simple_type("none", OTHER_KIND)
I1: Final[Type] = get_integer_type(1)
I8: Final[Type] = get_integer_type(8)
I32: Final[Type] = get_integer_type(32)
I64: Final[Type] = get_integer_type(64)
F32: Final[FloatType] = get_float_type("f32")
F64: Final[FloatType] = get_float_type("f64")

# The first LLVM release that has each builtin type, unless all supported releases have it.
SCALAR_TYPE_VERSIONS: Final[dict[str, int]] = {
    **dict.fromkeys(["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E8M0FNU"], 20),
    "token": 23,
    "f8E5M3FNU": 24,
}
