"""The tensor dialect."""

from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.constraints import (
    INDEX,
    RANKED_TENSOR,
    TENSOR,
    element_type_of,
    same_type_as,
    variadic,
)
from ir.core.interfaces import WRITE, Speculatability, ViewKind, ViewLike
from ir.core.layouts import add_sizes
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.slices import (
    SLICE_ATTRS,
    SLICE_OPERANDS,
    SLICE_SYNTAX,
    verify_mixed_list,
    verify_slice,
)
from ir.core.traits import DIM_LIKE, NESTED_EFFECTS, PURE, YIELD_TRAITS
from ir.core.types import DYNAMIC, ShapedType, are_compatible_shapes, are_compatible_sizes
from ir.core.verifier import require, require_types
from ir.dialects import linalg_relayout
from ir.dialects.common import reshapes
from ir.dialects.common.output_shapes import create_output_shape_change
from ir.dialects.common.reshapes import verify_dynamic_sizes, verify_indices

_CAST_FORMAT: Final = "$source attr-dict `:` type($source) `to` type($result)"
_INSERT_SLICE_FORMAT: Final = (
    f"$source `into` $dest {SLICE_SYNTAX} attr-dict `:` type($source) `into` type($dest)"
)
_COORDINATES: Final = c.TypeConstraint(
    "ranked tensor of signless integers", types.RANKED_TENSOR_KIND, c.INTEGER_OR_INDEX.kinds
)


def _verify_cast(op: Operation) -> None:
    source, result = op.op_operands[0].value.shaped_type, op.result.shaped_type
    has_same_element = (
        source.element_type is result.element_type
        if op.definition is CAST
        else source.element_type.bit_width == result.element_type.bit_width
    )
    if not (has_same_element and are_compatible_shapes(source, result)):
        raise op.create_error(
            f"operand type '{source}' and result type '{result}' are cast incompatible"
        )


def _verify_concat(op: Operation) -> None:
    result, axis = op.result.shaped_type, op.get_int_attr("dim")
    require(len(op.op_operands) > 0, op, "requires at least one input")
    require(0 <= axis < result.rank, op, "concatenation dim must be less than the tensor rank")
    total, inferred_shape = 0, list(result.shape)
    for value in op.operands:
        input_type = value.shaped_type
        require(
            input_type.rank == result.rank, op, "rank of concatenated inputs must match result rank"
        )
        require(
            input_type.element_type is result.element_type,
            op,
            "inputs and result element type must match",
        )
        total = add_sizes(total, input_type.shape[axis])
        for dim, size in enumerate(input_type.shape):
            if dim != axis and size != DYNAMIC:
                require(
                    are_compatible_sizes(size, inferred_shape[dim]),
                    op,
                    f"has a size mismatch along dimension {dim}",
                )
                inferred_shape[dim] = size
    require(
        are_compatible_sizes(total, result.shape[axis]),
        op,
        f"expects {total} as result size {axis}",
    )


def verify_dim(op: Operation) -> None:
    source = op.op_operands[0].value.shaped_type
    require(source.rank > 0 or not source.has_rank, op, "operand #0 must not have rank 0")


def _verify_from_elements(op: Operation) -> None:
    result = op.result.shaped_type
    require(result.is_static, op, "result must have a static shape")
    if result.get_element_count() != len(op.op_operands):
        raise op.create_error(
            f"expects {result.get_element_count()} elements, but has {len(op.op_operands)}"
        )


def _verify_body(op: Operation) -> None:
    result = op.result.shaped_type
    require_types(op, op.body.arguments, [types.INDEX] * result.rank, "body argument")
    terminator = op.body.terminator
    require(terminator.definition is YIELD, op, "body must end with 'tensor.yield'")
    require(
        terminator.op_operands[0].value.type is result.element_type,
        op,
        "must yield the tensor's element type",
    )


def _verify_generate(op: Operation) -> None:
    verify_dynamic_sizes(op)
    _verify_body(op)


def _verify_pad(op: Operation) -> None:
    source, result = op.op_operands[0].value.shaped_type, op.result.shaped_type
    low = verify_mixed_list(op, "low", "static_low", source.rank)
    high = verify_mixed_list(op, "high", "static_high", source.rank)
    is_valid = source.rank == result.rank and source.element_type is result.element_type
    for dim, size in enumerate(source.shape):
        padded = add_sizes(size, add_sizes(low[dim], high[dim]))
        is_valid = is_valid and padded in (DYNAMIC, result.shape[dim])
    if not is_valid:
        raise op.create_error(f"specified type '{result}' does not match the inferred type")
    _verify_body(op)


def _verify_extraction(op: Operation) -> None:
    verify_slice(op, op.op_operands[0].value.shaped_type, op.result.shaped_type)


def _verify_insertion(op: Operation) -> None:
    verify_slice(op, op.op_operands[1].value.shaped_type, op.op_operands[0].value.shaped_type)


def _verify_coordinates(
    op: Operation, key: str, base_type: ShapedType, slices_type: ShapedType
) -> None:
    dims, indices = op.get_int_array(key), op.get_operand("indices").shaped_type
    is_increasing = list(dims) == sorted(set(dims)) and len(dims) > 0
    require(is_increasing and dims[0] >= 0 and dims[-1] < base_type.rank, op, f"has invalid {key}")
    require(
        indices.shape[-1:] == (len(dims),), op, f"{key} must match the last size of the indices"
    )
    batch = list(indices.shape[:-1])
    unit = [1 if dim in dims else size for dim, size in enumerate(base_type.shape)]
    reduced = [size for dim, size in enumerate(base_type.shape) if dim not in dims]
    is_valid = (
        list(slices_type.shape) in (batch + unit, batch + reduced)
        and slices_type.element_type is base_type.element_type
    )
    if isinstance(slices_type, types.TensorType) and isinstance(base_type, types.TensorType):
        is_valid = is_valid and slices_type.encoding is base_type.encoding
    require(is_valid, op, f"type '{slices_type}' does not match the indices and '{base_type}'")


def _verify_gather(op: Operation) -> None:
    _verify_coordinates(
        op, "gather_dims", op.get_operand("source").shaped_type, op.result.shaped_type
    )


def _verify_scatter(op: Operation) -> None:
    _verify_coordinates(
        op, "scatter_dims", op.result.shaped_type, op.get_operand("source").shaped_type
    )
    require("unique" in op.attrs, op, "requires 'unique' attribute to be set")


YIELD: Final[OpDefinition] = OpDefinition(
    "tensor.yield",
    "$value attr-dict `:` type($value)",
    operands={"value": c.ANY},
    traits=YIELD_TRAITS,
    parents=("tensor.generate", "tensor.pad"),
)
BITCAST: Final[OpDefinition] = OpDefinition(
    "tensor.bitcast",
    _CAST_FORMAT,
    operands={"source": TENSOR},
    results={"result": TENSOR},
    traits=PURE,
    verify_signature=_verify_cast,
)
CAST: Final[OpDefinition] = OpDefinition(
    "tensor.cast",
    _CAST_FORMAT,
    operands={"source": TENSOR},
    results={"result": TENSOR},
    traits=PURE,
    speculatability=Speculatability.IF_CAST_SAFE,
    tensor_view=ViewLike(ViewKind.CAST),
    verify_signature=_verify_cast,
    name_hint="cast",
)
CONCAT: Final[OpDefinition] = OpDefinition(
    "tensor.concat",
    "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)",
    operands={"inputs": variadic(RANKED_TENSOR)},
    results={"result": RANKED_TENSOR},
    attrs={"dim": c.I64_ATTR},
    traits=PURE,
    verify_signature=_verify_concat,
    name_hint="concat",
)
DIM: Final[OpDefinition] = OpDefinition(
    "tensor.dim",
    "attr-dict $source `,` $index `:` type($source)",
    operands={"source": TENSOR, "index": INDEX},
    results={"result": INDEX},
    traits=PURE | DIM_LIKE,
    speculatability=Speculatability.IF_DIM_IN_RANGE,
    verify=verify_dim,
    name_hint="dim",
)
RANK: Final[OpDefinition] = OpDefinition(
    "tensor.rank",
    "$source attr-dict `:` type($source)",
    operands={"source": TENSOR},
    results={"result": INDEX},
    traits=PURE,
    name_hint="rank",
)
EMPTY: Final[OpDefinition] = OpDefinition(
    "tensor.empty",
    "`(` $sizes `)` attr-dict `:` type($result)",
    operands={"sizes": variadic(INDEX)},
    results={"result": RANKED_TENSOR},
    traits=PURE,
    dynamic_sizes="sizes",
    verify_signature=verify_dynamic_sizes,
)
EXTRACT: Final[OpDefinition] = OpDefinition(
    "tensor.extract",
    "$source `[` $indices `]` attr-dict `:` type($source)",
    operands={"source": RANKED_TENSOR, "indices": variadic(INDEX)},
    results={"result": element_type_of("source")},
    traits=PURE,
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify_signature=lambda op: verify_indices(op, op.op_operands[0].value.shaped_type),
    name_hint="extracted",
)
INSERT: Final[OpDefinition] = OpDefinition(
    "tensor.insert",
    "$value `into` $dest `[` $indices `]` attr-dict `:` type($dest)",
    operands={"value": element_type_of("dest"), "dest": RANKED_TENSOR, "indices": variadic(INDEX)},
    results={"result": same_type_as("dest")},
    inits="dest",
    traits=PURE,
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify_signature=lambda op: verify_indices(op, op.result.shaped_type),
    name_hint="inserted",
)
EXTRACT_SLICE: Final[OpDefinition] = OpDefinition(
    "tensor.extract_slice",
    f"$source {SLICE_SYNTAX} attr-dict `:` type($source) `to` type($result)",
    operands={"source": RANKED_TENSOR, **SLICE_OPERANDS},
    results={"result": RANKED_TENSOR},
    attrs=SLICE_ATTRS,
    traits=PURE,
    speculatability=Speculatability.IF_SLICE_IN_BOUNDS,
    tensor_view=ViewLike(ViewKind.SLICE),
    verify_signature=_verify_extraction,
    name_hint="extracted_slice",
)
INSERT_SLICE: Final[OpDefinition] = OpDefinition(
    "tensor.insert_slice",
    _INSERT_SLICE_FORMAT,
    operands={"source": RANKED_TENSOR, "dest": RANKED_TENSOR, **SLICE_OPERANDS},
    results={"result": same_type_as("dest")},
    attrs=SLICE_ATTRS,
    inits="dest",
    traits=PURE,
    speculatability=Speculatability.IF_SLICE_IN_BOUNDS,
    verify_signature=_verify_insertion,
    name_hint="inserted_slice",
)
PARALLEL_INSERT_SLICE: Final[OpDefinition] = OpDefinition(
    "tensor.parallel_insert_slice",
    _INSERT_SLICE_FORMAT,
    operands={"source": RANKED_TENSOR, "dest": RANKED_TENSOR, **SLICE_OPERANDS},
    attrs=SLICE_ATTRS,
    implicit_effects=WRITE,
    speculatability=Speculatability.IF_SLICE_IN_BOUNDS,
    parents=("scf.forall.in_parallel",),
    verify_signature=_verify_insertion,
)
FROM_ELEMENTS: Final[OpDefinition] = OpDefinition(
    "tensor.from_elements",
    "$elements attr-dict `:` type($result)",
    operands={"elements": variadic(element_type_of("result"))},
    results={"result": RANKED_TENSOR},
    traits=PURE,
    verify=_verify_from_elements,
    name_hint="from_elements",
)
GENERATE: Final[OpDefinition] = OpDefinition(
    "tensor.generate",
    "$sizes $body attr-dict `:` type($result)",
    operands={"sizes": variadic(INDEX)},
    results={"result": RANKED_TENSOR},
    regions=("body",),
    traits=NESTED_EFFECTS,
    dynamic_sizes="sizes",
    verify=_verify_generate,
    name_hint="generated",
)
SPLAT: Final[OpDefinition] = OpDefinition(
    "tensor.splat",
    "$value (`[` $sizes^ `]`)? attr-dict `:` type($result)",
    operands={"value": element_type_of("result"), "sizes": variadic(INDEX)},
    results={"result": RANKED_TENSOR},
    traits=PURE,
    dynamic_sizes="sizes",
    verify_signature=verify_dynamic_sizes,
    name_hint="splat",
)
PAD: Final[OpDefinition] = OpDefinition(
    "tensor.pad",
    "$source (`nofold` $nofold^)? `low` `` mixed($low, $static_low) "
    "`high` `` mixed($high, $static_high) $body attr-dict `:` type($source) `to` type($result)",
    operands={"source": RANKED_TENSOR, "low": variadic(INDEX), "high": variadic(INDEX)},
    results={"result": RANKED_TENSOR},
    attrs={
        "static_low": c.DENSE_I64_ARRAY,
        "static_high": c.DENSE_I64_ARRAY,
        "nofold": c.UNIT_ATTR,
    },
    regions=("body",),
    traits=NESTED_EFFECTS,
    verify=_verify_pad,
    name_hint="padded",
)
RESHAPE: Final[OpDefinition] = OpDefinition(
    "tensor.reshape",
    reshapes.RESHAPE_FORMAT,
    operands={"source": TENSOR, "shape": RANKED_TENSOR},
    results={"result": TENSOR},
    traits=PURE,
    speculatability=Speculatability.NEVER,
    tensor_view=ViewLike(ViewKind.RESHAPE),
    verify=reshapes.verify_reshape,
    name_hint="reshape",
)
COLLAPSE_SHAPE: Final[OpDefinition] = OpDefinition(
    "tensor.collapse_shape",
    reshapes.COLLAPSE_FORMAT,
    operands={"source": RANKED_TENSOR},
    results={"result": RANKED_TENSOR},
    attrs=reshapes.COLLAPSE_ATTRS,
    traits=PURE,
    speculatability=Speculatability.ALWAYS,
    tensor_view=ViewLike(ViewKind.RESHAPE),
    verify_signature=reshapes.verify_collapse,
    name_hint="collapsed",
)
EXPAND_SHAPE: Final[OpDefinition] = OpDefinition(
    "tensor.expand_shape",
    reshapes.EXPAND_FORMAT,
    operands={"source": RANKED_TENSOR, "output_shape": variadic(INDEX)},
    results={"result": RANKED_TENSOR},
    attrs=reshapes.EXPAND_ATTRS,
    traits=PURE,
    tensor_view=ViewLike(ViewKind.RESHAPE),
    verify_signature=reshapes.verify_expand,
    name_hint="expanded",
    changes=[create_output_shape_change("tensor.dim")],
)
GATHER: Final[OpDefinition] = OpDefinition(
    "tensor.gather",
    "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? "
    "attr-dict `:` functional-type(operands, results)",
    operands={"source": RANKED_TENSOR, "indices": _COORDINATES},
    results={"result": RANKED_TENSOR},
    attrs={"gather_dims": c.DENSE_I64_ARRAY, "unique": c.UNIT_ATTR},
    traits=PURE,
    speculatability=Speculatability.NEVER,
    verify=_verify_gather,
    name_hint="gather",
)
SCATTER: Final[OpDefinition] = OpDefinition(
    "tensor.scatter",
    "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` "
    "(`unique` $unique^)? attr-dict `:` functional-type(operands, results)",
    operands={"source": RANKED_TENSOR, "dest": same_type_as("result"), "indices": _COORDINATES},
    results={"result": RANKED_TENSOR},
    attrs={"scatter_dims": c.DENSE_I64_ARRAY, "unique": c.UNIT_ATTR},
    traits=PURE,
    speculatability=Speculatability.NEVER,
    verify=_verify_scatter,
    name_hint="scatter",
)
# The former names of the linalg ops. The reader replaces them.
FORMER_PACK: Final[OpDefinition] = linalg_relayout.TENSOR_PACK
FORMER_UNPACK: Final[OpDefinition] = linalg_relayout.TENSOR_UNPACK
