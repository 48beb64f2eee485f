"""The size in bytes of an element in an allocation, as MLIR lowers it for a 64-bit target."""

from typing import Final

from ir.core.floats import FORMATS
from ir.core.lazy_pattern import LazyPattern
from ir.core.llvm_types import ArrayType, StructType
from ir.core.types import ComplexType, MemRefType, Type, VectorType, is_dialect_type

_POINTER_BYTES: Final = 8
_MAX_SCALAR_ALIGNMENT: Final = 16
_QUANTIZED: Final[LazyPattern] = LazyPattern(r"!quant[.<]\s*\w+\s*<\s*(?:[su]?i|u)?(\w+)")
_POINTER: Final[LazyPattern] = LazyPattern(r"!\w+\.ptr\b")


def get_element_size(type: Type) -> int | None:
    """Return the stride in bytes between elements of `type`, including padding.

    Return None if the size depends on the target: for a scalable vector or an opaque type.
    """
    if isinstance(type, VectorType):
        return None if True in type.scalable else get_min_vector_size(type)
    if isinstance(type, ComplexType):
        return 2 * _get_scalar_size(type.component_type.bit_width)
    if isinstance(type, MemRefType):  # The element is a memref descriptor.
        return _POINTER_BYTES * (3 + 2 * type.rank if type.has_rank else 2)
    if isinstance(type, ArrayType):
        size = get_element_size(type.element)
        return None if size is None else size * type.length
    if isinstance(type, StructType):
        return _get_struct_size(type)
    bits = _get_storage_bits(type)
    return None if bits is None else _get_scalar_size(bits)


def _get_struct_size(type: StructType) -> int | None:
    offset = 0
    for member in type.members:
        size = get_element_size(member)
        if size is None:
            return None
        offset += size + (0 if type.packed else -offset % _get_alignment(member))
    return offset + -offset % _get_alignment(type)


def _get_alignment(type: Type) -> int:
    """Return the alignment in bytes of a member of a struct, whose size must be known."""
    if isinstance(type, ArrayType):
        return _get_alignment(type.element)
    if isinstance(type, StructType):
        return 1 if type.packed else max([_get_alignment(m) for m in type.members], default=1)
    size = get_element_size(type) or 1
    return size if isinstance(type, VectorType) else min(size, _MAX_SCALAR_ALIGNMENT)


def get_min_vector_size(type: VectorType) -> int | None:
    """Return the size in bytes of `type` with a `vscale` of 1.

    The innermost dimension is bit-packed and padded to a power of two; the others are arrays.
    """
    bits = _get_storage_bits(type.element_type)
    if bits is None:
        return None
    lane_count = type.shape[-1] if type.shape else 1
    row_size = _round_up_to_power_of_two((bits * lane_count + 7) // 8)
    return type.get_element_count() // lane_count * row_size


def _get_storage_bits(type: Type) -> int | None:
    if not is_dialect_type(type):
        return type.bit_width
    quantized = _QUANTIZED.match(type.text)
    if quantized is None:
        return 8 * _POINTER_BYTES if _POINTER.match(type.text) else None
    storage: str = quantized[1]
    if storage in FORMATS:
        return FORMATS[storage].width
    return int(storage) if storage.isdecimal() and len(storage) < 9 else None


def _get_scalar_size(bits: int) -> int:
    size = (bits + 7) // 8
    if size <= _MAX_SCALAR_ALIGNMENT:
        return _round_up_to_power_of_two(size)
    return size + -size % _MAX_SCALAR_ALIGNMENT


def _round_up_to_power_of_two(size: int) -> int:
    return size if size < 3 else 1 << (size - 1).bit_length()
