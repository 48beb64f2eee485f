"""The linalg ops that change a tensor's layout: packing and the Winograd transforms."""

from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import get_integer_attr
from ir.core.constraints import (
    INDEX,
    RANKED_TENSOR,
    TENSOR_OR_MEMREF,
    Enumeration,
    Property,
    introduced_in,
    optional_attr,
    variadic,
)
from ir.core.interfaces import READ, WRITE, Speculatability
from ir.core.op_changes import Availability, FormerEncoding
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.slices import verify_mixed_list
from ir.core.traits import MOVES_DATA
from ir.core.types import DYNAMIC, ShapedType, are_compatible_sizes
from ir.core.verifier import require
from ir.core.versions import since, until
from ir.dialects.common.history import (
    rename_op,
)
from ir.dialects.linalg_checks import verify_destinations
from ir.syntax.directives import Directive, InferredResults
from ir.syntax.versioned_directives import VersionedFormat

_TILING: Final = (
    "(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos "
    "`inner_tiles` `=` mixed($inner_tiles, $static_inner_tiles) "
    "`into` $dest attr-dict `:` type($source) `->` type($dest)"
)
_TILING_ATTRS: Final[dict[str, Property]] = {
    "outer_dims_perm": optional_attr(c.DENSE_I64_ARRAY),
    "inner_dims_pos": c.DENSE_I64_ARRAY,
    "static_inner_tiles": c.DENSE_I64_ARRAY,
}
_RESULT_SYNTAX: Final[dict[str, Directive]] = {
    "result": InferredResults(
        lambda op: [use.value.type for use in op.inits if use.value.type.is_tensor]
    )
}
_WINOGRAD_SIZES: Final = Enumeration("F_2_3 F_4_3 F_2_5", type=types.I32)


def get_outer_dims_perm(op: Operation, rank: int) -> tuple[int, ...]:
    """Return the unpacked dimension that corresponds to each outer dimension of the packed type."""
    permutation = op.get_int_array("outer_dims_perm") if "outer_dims_perm" in op.attrs else ()
    return permutation or tuple(range(rank))


def _verify_tiling(op: Operation, unpacked: ShapedType, packed: ShapedType) -> None:
    verify_destinations(op)
    dims, tiles = op.get_int_array("inner_dims_pos"), op.get_int_array("static_inner_tiles")
    order = get_outer_dims_perm(op, unpacked.rank)
    verify_mixed_list(op, "inner_tiles", "static_inner_tiles", len(dims))
    require(all(tile > 0 or tile == DYNAMIC for tile in tiles), op, "needs positive tile sizes")
    are_distinct = len(set(dims) & set(range(unpacked.rank))) == len(dims)
    require(are_distinct, op, "invalid inner_dims_pos vector")
    require(
        sorted(order) == list(range(unpacked.rank)), op, "outer_dims_perm must be a permutation"
    )
    require(
        unpacked.element_type is packed.element_type,
        op,
        "source and dest must have one element type",
    )
    outer = list(unpacked.shape)
    for dim, tile in zip(dims, tiles, strict=True):
        outer[dim] = DYNAMIC if DYNAMIC in (outer[dim], tile) else -(-outer[dim] // tile)
    expected_shape = [outer[dim] for dim in order] + list(tiles)
    if len(expected_shape) != packed.rank or not all(
        map(are_compatible_sizes, expected_shape, packed.shape, strict=False)
    ):
        expected = types.get_tensor_type(tuple(expected_shape), unpacked.element_type)
        raise op.create_error(f"expected '{expected}' for the packed domain value, got '{packed}'")
    require(
        packed.shape[unpacked.rank :] == tiles, op, "inner tile sizes must match the packed type"
    )


def _verify_pack(op: Operation) -> None:
    source = op.get_operand("source").shaped_type
    _verify_tiling(op, source, op.get_operand("dest").shaped_type)
    if op.get_optional_operand("padding_value") is not None:
        return
    tiles = op.get_int_array("static_inner_tiles")
    for dim, tile in zip(op.get_int_array("inner_dims_pos"), tiles, strict=True):
        is_divisible = DYNAMIC in (source.shape[dim], tile) or source.shape[dim] % tile == 0
        require(
            is_divisible,
            op,
            f"needs a padding_value: the tile size does not divide dimension {dim}",
        )


def _merge_sizes(op: Operation) -> None:
    """Replace the attributes `m` and `r` of the Winograd transform `op` by `fmr`."""
    is_valid = "r" in op.attrs and all(c.I64_ATTR.accepts(op.attrs[name]) for name in ("m", "r"))
    keyword = f"F_{op.get_int_attr('m')}_{op.get_int_attr('r')}" if is_valid else ""
    require(keyword in _WINOGRAD_SIZES.keywords, op, "expects (m, r) of (2, 3), (4, 3) or (2, 5)")
    op.set_attr("fmr", _WINOGRAD_SIZES.parse_attr(keyword))
    op.set_attr("m", None)
    op.set_attr("r", None)


def _split_sizes(op: Operation) -> None:
    _, tile_size, filter_size = op.get_enum_keyword("fmr").split("_")
    op.set_attr("m", get_integer_attr(int(tile_size)))
    op.set_attr("r", get_integer_attr(int(filter_size)))
    op.set_attr("fmr", None)


def _define_winograd_transform(name: str, source_rank: int, dest_rank: int) -> OpDefinition:
    def verify(op: Operation) -> None:
        source, dest, result = (
            op.op_operands[0].value.shaped_type,
            op.op_operands[1].value.shaped_type,
            op.result.shaped_type,
        )
        is_valid = source.rank == source_rank and dest.rank == result.rank == dest_rank
        require(is_valid, op, f"transforms rank {source_rank} to rank {dest_rank}")
        require(
            source.element_type is dest.element_type,
            op,
            "source and dest must have one element type",
        )

    return OpDefinition(
        f"linalg.winograd_{name}_transform",
        "attr-dict sizes `ins` `(` $source `:` type($source) `)` "
        "`outs` `(` $dest `:` type($dest) `)` `->` type($result)",
        operands={"source": RANKED_TENSOR, "dest": RANKED_TENSOR},
        results={"result": RANKED_TENSOR},
        attrs={
            "fmr": introduced_in(21, c.enum_attr(_WINOGRAD_SIZES)),
            "m": optional_attr(c.I64_ATTR),  # `m` and `r` occur only before the upgrade.
            "r": optional_attr(c.I64_ATTR),
        },
        custom={
            "sizes": VersionedFormat(
                since(21), "`fmr` `(` $fmr `)`", "`m` `(` $m `)` `r` `(` $r `)`"
            )
        },
        changes=[
            FormerEncoding(
                until(20), _merge_sizes, _split_sizes, is_used=lambda op: "m" in op.attrs
            )
        ],
        inits="dest",
        verify=verify,
    )


def _verify_unpack(op: Operation) -> None:
    _verify_tiling(op, op.get_operand("dest").shaped_type, op.get_operand("source").shaped_type)


def _define_relayout_op(dialect: str, name: str) -> OpDefinition:
    """Define `pack` or `unpack` in `dialect`."""
    operands = {"source": TENSOR_OR_MEMREF, "dest": TENSOR_OR_MEMREF}
    padding_syntax = ""
    if name == "pack":
        operands["padding_value"] = c.optional(c.element_type_of("source"))
        padding_syntax = "(`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)?"
    return OpDefinition(
        f"{dialect}.{name}",
        f"$source {padding_syntax} {_TILING} result",
        operands={**operands, "inner_tiles": variadic(INDEX)},
        results={"result": c.optional(c.same_type_as("dest"))},
        attrs=_TILING_ATTRS,
        inits="dest",
        traits=MOVES_DATA if dialect == "linalg" else 0,
        effects={"source": READ, "dest": WRITE},
        speculatability=Speculatability.NEVER,
        custom=_RESULT_SYNTAX,
        verify_signature=_verify_pack if name == "pack" else _verify_unpack,
        name_hint=name,
        changes=[
            Availability(since(23), feature="memref operands", is_used=lambda op: not op.results)
        ],
    )


PACK: Final[OpDefinition] = _define_relayout_op("linalg", "pack")
UNPACK: Final[OpDefinition] = _define_relayout_op("linalg", "unpack")
TENSOR_PACK: Final[OpDefinition] = _define_relayout_op("tensor", "pack")
TENSOR_UNPACK: Final[OpDefinition] = _define_relayout_op("tensor", "unpack")
rename_op(21, TENSOR_PACK, PACK)
rename_op(21, TENSOR_UNPACK, UNPACK)
WINOGRAD: Final[list[OpDefinition]] = [
    _define_winograd_transform("filter", 4, 4),
    _define_winograd_transform("input", 4, 6),
    _define_winograd_transform("output", 6, 4),
]
