"""The bufferization dialect: the ops at the boundary between tensors and buffers."""

from collections.abc import Callable
from typing import Final, final, override

from ir.core import constraints as c
from ir.core import types
from ir.core.affine import AffineMap
from ir.core.attributes import FALSE, TRUE, StringAttr
from ir.core.constraints import (
    INDEX,
    MEMREF,
    TENSOR,
    UNIT_ATTR,
    TypeConstraint,
    optional,
    optional_attr,
    variadic,
)
from ir.core.diagnostics import IRError, truncate_text
from ir.core.interfaces import ALLOCATE_HEAP, FREE, READ, WRITE
from ir.core.interning import Attribute
from ir.core.op_changes import Availability, OpChange
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.traits import MOVES_DATA, PURE
from ir.core.types import ShapedType, StridedLayout, Type, are_compatible_shapes
from ir.core.verifier import require, require_types
from ir.core.versions import VersionRange, since
from ir.dialects.common.functions import get_arg_or_result_attrs
from ir.dialects.common.history import (
    rename_op,
)
from ir.dialects.common.reshapes import verify_dynamic_sizes
from ir.syntax.directives import ContextFreeDirective, InferredResults
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.versioned_directives import PropertyDict, VersionedFormat

_ACCESSES: Final = ("none", "read", "write", "read-write")
_MEMORY_SPACE: Final[dict[str, c.Property]] = {"memory_space": optional_attr(c.ANY_ATTR)}
_EXPLICIT_TENSOR_TYPE: Final[VersionRange] = since(20)
_TENSOR_LIKE: Final = TypeConstraint("tensor-like", types.TENSOR_KINDS | types.TENSOR_LIKE_KIND)
_BUFFER_LIKE: Final = TypeConstraint("buffer-like", types.MEMREF_KINDS | types.BUFFER_LIKE_KIND)


def verify_argument_attrs(function: Operation) -> None:
    """Verify the `bufferization.*` attributes on the arguments of `function`."""
    for index in range(len(function.get_array_items("arg_attrs"))):
        for name, value in get_arg_or_result_attrs(function, "arg_attrs", index).items():
            if name.startswith("bufferization."):
                _verify_argument_attr(function, name, value)


def _verify_argument_attr(function: Operation, name: str, value: Attribute) -> None:
    if name == "bufferization.writable":
        require(value is TRUE or value is FALSE, function, f"expects '{name}' to be a boolean")
        require(
            len(function.regions[0].blocks) > 0,
            function,
            f"is external, so it cannot have '{name}'",
        )
    elif name == "bufferization.access":
        is_known = isinstance(value, StringAttr) and value.value in _ACCESSES
        require(is_known, function, f"expects '{name}' to be one of {', '.join(_ACCESSES)}")
    elif name == "bufferization.buffer_layout":
        is_layout = isinstance(value, (AffineMap, StridedLayout))
        require(is_layout, function, f"expects '{name}' to be a memref layout")
    else:
        raise function.create_error(f"has the unknown argument attribute '{truncate_text(name)}'")


def _verify_alloc_tensor(op: Operation) -> None:
    copy = op.get_optional_operand("copy")
    if copy is None:
        verify_dynamic_sizes(op)
    else:
        require(not op.get_operands("sizes"), op, "dynamic sizes not needed when copying a tensor")
        require(copy.type is op.result.type, op, "expected that `copy` and return type match")


def _verify_materialize(op: Operation) -> None:
    source, dest = op.op_operands[0].value.shaped_type, op.op_operands[1].value.shaped_type
    require_types(op, op.results, [dest] if dest.is_tensor else [], "result")
    require(
        dest.is_buffer or "restrict" not in op.attrs, op, "'restrict' needs a memref destination"
    )
    require(
        dest.is_buffer == ("writable" in op.attrs), op, "must be 'writable' exactly for a memref"
    )
    is_valid = source.has_rank == dest.has_rank and are_compatible_shapes(source, dest)
    require(is_valid, op, "source and destination shapes are incompatible")
    require(
        source.element_type is dest.element_type, op, "source and destination element types differ"
    )


def _verify_tensor_buffer_match(op: Operation, tensor: Type, buffer: Type) -> None:
    if isinstance(tensor, ShapedType):
        is_valid = isinstance(buffer, ShapedType) and tensor.element_type is buffer.element_type
        is_valid = (
            is_valid
            and isinstance(buffer, ShapedType)
            and tensor.get_shape_or_none() == buffer.get_shape_or_none()
        )
        require(is_valid, op, "tensor and buffer must have the same shape and element type")


def _verify_to_tensor(op: Operation) -> None:
    if not has_unranked_source(op):
        _verify_tensor_buffer_match(op, op.result.type, op.op_operands[0].value.type)


def has_unranked_source(to_tensor: Operation) -> bool:
    """Return whether `to_tensor` makes a tensor of rank 0 from an unranked buffer.

    MLIR 22 takes those shapes for equal, and its bufferization can leave such an op behind.
    """
    tensor, buffer = to_tensor.result.type, to_tensor.op_operands[0].value.type
    if not (isinstance(tensor, ShapedType) and isinstance(buffer, ShapedType)):
        return False
    is_scalar = tensor.has_rank and tensor.rank == 0
    return is_scalar and not buffer.has_rank and tensor.element_type is buffer.element_type


def _verify_clone(op: Operation) -> None:
    source, result = op.op_operands[0].value.shaped_type, op.result.shaped_type
    is_valid = source.element_type is result.element_type and are_compatible_shapes(source, result)
    require(is_valid, op, "requires the same shape and element type for its input and output")


def _verify_dealloc(op: Operation) -> None:
    memrefs, conditions, retained = op.get_group_sizes()
    require(memrefs == conditions, op, "must have as many conditions as memrefs to deallocate")
    require(retained == len(op.results), op, "must have one result for each retained memref")


def _infer_tensor_type(buffer: Type) -> Type:
    if not isinstance(buffer, ShapedType) or not buffer.is_buffer:
        raise IRError(f"expected a memref type, or `to` after '{truncate_text(buffer.text)}'")
    return types.get_tensor_type(buffer.get_shape_or_none(), buffer.element_type)


def _create_tensor_type_change(get_tensor_type: Callable[[Operation], Type]) -> OpChange:
    def has_encoding(op: Operation) -> bool:
        type = get_tensor_type(op)
        return isinstance(type, types.TensorType) and type.encoding is not None

    return Availability(_EXPLICIT_TENSOR_TYPE, feature="a tensor encoding", is_used=has_encoding)


@final
class _SourceType(ContextFreeDirective):
    """`tensor<...> to`, which LLVM 19 omits."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start, type = parser.token_end, parser.parse_type()
        if parser.accept("to"):
            parser.version_inference.record_spelling(_EXPLICIT_TENSOR_TYPE)
        else:
            parser.version_inference.record_other_spelling(_EXPLICIT_TENSOR_TYPE)
            parser.advance(start)  # Backtrack: this is the result type.
            type = _infer_tensor_type(type)
        parser.resolve_operand_type(op.op_operands[0], type)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if _EXPLICIT_TENSOR_TYPE.contains(printer.mlir_version):
            printer.write(f" {printer.format_attribute(op.op_operands[0].value.type)} to")


def _define_to_buffer(name: str, type_syntax: str) -> OpDefinition:
    return OpDefinition(
        f"bufferization.{name}",
        f"$tensor (`read_only` $read_only^)? attr-dict `:` {type_syntax}",
        operands={"tensor": _TENSOR_LIKE},
        results={"result": _BUFFER_LIKE},
        attrs={"read_only": UNIT_ATTR},
        traits=PURE,
        custom={"source-type": _SourceType()},
        verify=lambda op: _verify_tensor_buffer_match(
            op, op.op_operands[0].value.type, op.result.type
        ),
        changes=[_create_tensor_type_change(lambda op: op.op_operands[0].value.type)],
    )


ALLOC_TENSOR: Final[OpDefinition] = OpDefinition(
    "bufferization.alloc_tensor",
    "`(` $sizes `)` (` ` `copy` `(` $copy^ `)`)? (` ` `size_hint` `` `=` `` $size_hint^)? "
    "properties attr-dict ` ` `:` type($result)",
    operands={"sizes": variadic(INDEX), "copy": optional(TENSOR), "size_hint": optional(INDEX)},
    results={"result": c.RANKED_TENSOR},
    attrs=_MEMORY_SPACE,
    custom={"properties": PropertyDict(_MEMORY_SPACE, prints_braces=True)},
    traits=MOVES_DATA,
    effects={"result": ALLOCATE_HEAP},
    dynamic_sizes="sizes",
    verify=_verify_alloc_tensor,
)
DEALLOC_TENSOR: Final[OpDefinition] = OpDefinition(
    "bufferization.dealloc_tensor",
    "$tensor attr-dict `:` type($tensor)",
    operands={"tensor": TENSOR},
    effects={"tensor": FREE},
)
MATERIALIZE_IN_DESTINATION: Final[OpDefinition] = OpDefinition(
    "bufferization.materialize_in_destination",
    "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest attr-dict "
    "`:` functional-type(operands, results)",
    operands={
        "source": TENSOR,
        "dest": TypeConstraint("tensor or memref", types.TENSOR_KINDS | types.MEMREF_KINDS),
    },
    results={"result": optional(TENSOR)},
    attrs={"restrict": UNIT_ATTR, "writable": UNIT_ATTR},
    inits="dest",
    traits=MOVES_DATA,
    effects={"dest": WRITE},
    verify=_verify_materialize,
)
TO_TENSOR: Final[OpDefinition] = OpDefinition(
    "bufferization.to_tensor",
    "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict "
    "`:` type($buffer) result-type",
    operands={"buffer": _BUFFER_LIKE},
    results={"result": _TENSOR_LIKE},
    attrs={"restrict": UNIT_ATTR, "writable": UNIT_ATTR},
    effects={"buffer": READ},
    custom={
        "result-type": VersionedFormat(_EXPLICIT_TENSOR_TYPE, "`to` type($result)", "inferred"),
        "inferred": InferredResults(lambda op: [_infer_tensor_type(op.op_operands[0].value.type)]),
    },
    changes=[_create_tensor_type_change(lambda op: op.result.type)],
    verify=_verify_to_tensor,
)
TO_BUFFER: Final[OpDefinition] = _define_to_buffer("to_buffer", "type($tensor) `to` type($result)")
TO_MEMREF: Final[OpDefinition] = _define_to_buffer("to_memref", "source-type type($result)")
rename_op(21, TO_MEMREF, TO_BUFFER)
CLONE: Final[OpDefinition] = OpDefinition(
    "bufferization.clone",
    "$source attr-dict `:` type($source) `to` type($result)",
    operands={"source": MEMREF},
    results={"result": MEMREF},
    traits=MOVES_DATA,
    effects={"source": READ, "result": ALLOCATE_HEAP},
    verify=_verify_clone,
)
DEALLOC: Final[OpDefinition] = OpDefinition(
    "bufferization.dealloc",
    "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)? "
    "(`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict",
    operands={
        "memrefs": variadic(MEMREF),
        "conditions": variadic(c.BOOL),
        "retained": variadic(MEMREF),
    },
    results={
        "owned": variadic(c.derived_type("retained", "an i1 for each of", lambda _: types.I1))
    },
    effects={"memrefs": FREE},
    verify=_verify_dealloc,
)
