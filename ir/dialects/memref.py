"""The memref dialect."""

from typing import Final, final, override

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import UNIT, TypedAttr, get_opaque_attr
from ir.core.constraints import (
    INDEX,
    MEMREF,
    RANKED_MEMREF,
    element_type_of,
    introduced_in,
    optional_attr,
    variadic,
)
from ir.core.dense_elements import DenseElementsAttr
from ir.core.interfaces import (
    ALLOCATE_HEAP,
    ALLOCATE_STACK,
    CAPTURE,
    FREE,
    READ,
    WRITE,
    CopyLike,
    GlobalAccess,
    GlobalAccessKind,
    GlobalVariable,
    Speculatability,
)
from ir.core.layouts import count_layout_symbols, has_identity_layout
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, get_types
from ir.core.symbols import SymbolTableCollection
from ir.core.traits import (
    ALLOCATION_SCOPE,
    DIM_LIKE,
    EXECUTES_ONCE,
    INDEXED_ACCESS,
    MOVES_DATA,
    NESTED_EFFECTS,
    PURE,
    SYMBOL,
    YIELD_TRAITS,
)
from ir.core.types import MemRefType, ShapedType, are_compatible_shapes
from ir.core.verifier import require, require_types
from ir.dialects import builtin
from ir.dialects.common.reshapes import verify_dynamic_sizes, verify_indices
from ir.dialects.memref_access import (
    ATOMIC_RMW,
    ATOMIC_YIELD,
    DMA_START,
    DMA_WAIT,
    GENERIC_ATOMIC_RMW,
    PREFETCH,
)
from ir.dialects.memref_views import (
    ASSUME_ALIGNMENT,
    CAST,
    COLLAPSE_SHAPE,
    DISTINCT_OBJECTS,
    EXPAND_SHAPE,
    EXTRACT_ALIGNED_POINTER_AS_INDEX,
    EXTRACT_STRIDED_METADATA,
    MEMORY_SPACE_CAST,
    REINTERPRET_CAST,
    RESHAPE,
    SUBVIEW,
    TRANSPOSE,
    VIEW,
    disambiguate_dropped_dims,
)
from ir.dialects.tensor import verify_dim
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.versioned_directives import PropertyClauses

__all__ = [
    "ASSUME_ALIGNMENT",
    "ATOMIC_RMW",
    "ATOMIC_YIELD",
    "CAST",
    "COLLAPSE_SHAPE",
    "DISTINCT_OBJECTS",
    "DMA_START",
    "DMA_WAIT",
    "EXPAND_SHAPE",
    "EXTRACT_ALIGNED_POINTER_AS_INDEX",
    "EXTRACT_STRIDED_METADATA",
    "GENERIC_ATOMIC_RMW",
    "MEMORY_SPACE_CAST",
    "PREFETCH",
    "REINTERPRET_CAST",
    "RESHAPE",
    "SUBVIEW",
    "TRANSPOSE",
    "VIEW",
    "disambiguate_dropped_dims",
]

ALIGNMENT: Final[dict[str, c.Property]] = {"alignment": optional_attr(c.ALIGNMENT_ATTR)}
ACCESS_ALIGNMENT: Final[dict[str, c.Property]] = {
    "alignment": introduced_in(22, ALIGNMENT["alignment"])
}
ACCESS_ATTRS: Final[dict[str, c.Property]] = {
    **ACCESS_ALIGNMENT,
    "nontemporal": optional_attr(c.BOOL_ATTR),
}
_LOAD_ATTRS: Final[dict[str, c.Property]] = {
    **ACCESS_ATTRS,
    "invariant": introduced_in(23, optional_attr(c.BOOL_ATTR)),
}
ALIGNMENT_SYNTAX: Final[dict[str, Directive]] = {"properties": PropertyClauses(ALIGNMENT)}


def _verify_allocation(op: Operation) -> None:
    verify_dynamic_sizes(op)
    expected = count_layout_symbols(op.result.memref_type)
    if len(op.get_operands("symbols")) != expected:
        raise op.create_error(f"expects {expected} layout symbols")
    if op.definition is ALLOCA:
        scope = op.parent
        while scope is not None and scope.definition is builtin.MODULE:
            scope = scope.parent
        require(scope is not None, op, "must be in a function or another allocation scope")


def _define_allocation(name: str, effect: int) -> OpDefinition:
    return OpDefinition(
        f"memref.{name}",
        "`(` $sizes `)` (`` `[` $symbols^ `]`)? properties attr-dict `:` type($result)",
        operands={"sizes": variadic(INDEX), "symbols": variadic(INDEX)},
        results={"result": RANKED_MEMREF},
        attrs=ALIGNMENT,
        custom=ALIGNMENT_SYNTAX,
        effects={"result": effect},
        dynamic_sizes="sizes",
        verify=_verify_allocation,
        name_hint=name,
    )


def _verify_copy(op: Operation) -> None:
    source, target = op.op_operands[0].value.memref_type, op.op_operands[1].value.memref_type
    require(
        source.element_type is target.element_type,
        op,
        "requires the same element type for all operands",
    )
    require(are_compatible_shapes(source, target), op, "requires the same shape for all operands")


def _verify_realloc(op: Operation) -> None:
    source, result = op.op_operands[0].value.memref_type, op.result.memref_type
    is_contiguous_1d = (
        source.rank == result.rank == 1
        and has_identity_layout(source)
        and has_identity_layout(result)
    )
    require(is_contiguous_1d, op, "expects 1-d memrefs with identity layouts")
    is_compatible = (
        source.element_type is result.element_type and source.memory_space is result.memory_space
    )
    require(is_compatible, op, "cannot change the element type or the memory space")
    verify_dynamic_sizes(op)


def _verify_scope(op: Operation) -> None:
    require_types(op, op.body.arguments, [], "body argument")
    require_types(op, op.body.terminator.operands, get_types(op.results), "yielded value")


def get_global_type(op: Operation) -> MemRefType:
    type = op.attrs["type"]
    assert isinstance(type, MemRefType)
    return type


def _verify_global(op: Operation) -> None:
    type, value = get_global_type(op), op.attrs.get("initial_value")
    require(type.is_static, op, "type should be static shaped memref")
    if value is not None and value is not UNIT:
        value_type = value.type if isinstance(value, TypedAttr) else None
        is_valid = (
            isinstance(value_type, ShapedType)
            and value_type.shape == type.shape
            and value_type.element_type is type.element_type
        )
        require(is_valid, op, "initial value should be elements of the global's shape and type")


def _verify_get_global(op: Operation, symbols: SymbolTableCollection) -> None:
    global_op = symbols.lookup(op, op.attrs["name"])
    if global_op is None or global_op.definition is not GLOBAL:
        raise op.create_error(
            f"'{op.attrs['name'].text[1:]}' does not reference a valid global memref"
        )
    require(
        get_global_type(global_op) is op.result.type, op, "result type does not match the global's"
    )


@final
class _InitialValue(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not parser.accept("="):
            return
        start, type = parser.offset, op.attrs["type"]
        if parser.accept("uninitialized"):
            op.set_attr("initial_value", UNIT)
        elif isinstance(type, MemRefType):
            tensor = types.get_tensor_type(type.get_shape_or_none(), type.element_type)
            if parser.is_at("#"):  # An alias, or the elements attribute of a dialect.
                value = parser.parse_attribute()
                if not isinstance(value, TypedAttr):
                    value = get_opaque_attr(value.text, tensor)
            else:
                value = parser.build_elements_attr(parser.parse_elements_literal(), tensor, start)
            op.set_attr("initial_value", value)
        else:
            raise op.create_error("type should be static shaped memref")

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        value = op.attrs.get("initial_value")
        if isinstance(value, TypedAttr):
            printer.write(" = ")
            printer.write(
                value.literal
                if isinstance(value, DenseElementsAttr)
                else value.text.removesuffix(f" : {value.type}")
            )
        elif value is not None:
            printer.write(" = uninitialized")

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["initial_value"]


ALLOC: Final[OpDefinition] = _define_allocation("alloc", ALLOCATE_HEAP)
ALLOCA: Final[OpDefinition] = _define_allocation("alloca", ALLOCATE_STACK)
REALLOC: Final[OpDefinition] = OpDefinition(
    "memref.realloc",
    "$source (`(` $sizes^ `)`)? properties attr-dict `:` type($source) `to` type($result)",
    operands={"source": RANKED_MEMREF, "sizes": c.optional(INDEX)},
    results={"result": RANKED_MEMREF},
    attrs=ALIGNMENT,
    custom=ALIGNMENT_SYNTAX,
    traits=MOVES_DATA,
    effects={"source": READ | FREE, "result": ALLOCATE_HEAP},
    dynamic_sizes="sizes",
    verify=_verify_realloc,
)
ALLOCA_SCOPE_RETURN: Final[OpDefinition] = OpDefinition(
    "memref.alloca_scope.return",
    "attr-dict ($values^ `:` type($values))?",
    operands={"values": variadic(c.ANY)},
    traits=YIELD_TRAITS,
    parents=("memref.alloca_scope",),
)
ALLOCA_SCOPE: Final[OpDefinition] = OpDefinition(
    "memref.alloca_scope",
    "` ` arrow-results-list $body attr-dict",
    results={"results": variadic(c.ANY)},
    regions=("body",),
    traits=NESTED_EFFECTS | EXECUTES_ONCE | ALLOCATION_SCOPE,
    terminator=ALLOCA_SCOPE_RETURN,
    verify=_verify_scope,
)
DEALLOC: Final[OpDefinition] = OpDefinition(
    "memref.dealloc",
    "$memref attr-dict `:` type($memref)",
    operands={"memref": MEMREF},
    effects={"memref": FREE},
)
LOAD: Final[OpDefinition] = OpDefinition(
    "memref.load",
    "$memref `[` $indices `]` properties attr-dict `:` type($memref)",
    operands={"memref": RANKED_MEMREF, "indices": variadic(INDEX)},
    results={"result": element_type_of("memref")},
    attrs=_LOAD_ATTRS,
    custom={"properties": PropertyClauses(_LOAD_ATTRS, parenthesized=True)},
    traits=INDEXED_ACCESS,
    effects={"memref": READ},
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify_signature=lambda op: verify_indices(op, op.op_operands[0].value.shaped_type),
)
STORE: Final[OpDefinition] = OpDefinition(
    "memref.store",
    "$value `,` $memref `[` $indices `]` properties attr-dict `:` type($memref)",
    operands={
        "value": element_type_of("memref"),
        "memref": RANKED_MEMREF,
        "indices": variadic(INDEX),
    },
    attrs=ACCESS_ATTRS,
    custom={"properties": PropertyClauses(ACCESS_ATTRS, parenthesized=True)},
    traits=INDEXED_ACCESS,
    effects={"value": CAPTURE, "memref": WRITE},
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify_signature=lambda op: verify_indices(op, op.op_operands[1].value.shaped_type),
)
COPY: Final[OpDefinition] = OpDefinition(
    "memref.copy",
    "$source `,` $target attr-dict `:` type($source) `to` type($target)",
    operands={"source": MEMREF, "target": MEMREF},
    effects={"source": READ, "target": WRITE},
    copy=CopyLike("source", "target"),
    verify_signature=_verify_copy,
)
DIM: Final[OpDefinition] = OpDefinition(
    "memref.dim",
    "attr-dict $source `,` $index `:` type($source)",
    operands={"source": MEMREF, "index": INDEX},
    results={"result": INDEX},
    traits=PURE | DIM_LIKE,
    speculatability=Speculatability.IF_DIM_IN_RANGE,
    verify=verify_dim,
    name_hint="dim",
)
RANK: Final[OpDefinition] = OpDefinition(
    "memref.rank",
    "$source attr-dict `:` type($source)",
    operands={"source": MEMREF},
    results={"result": INDEX},
    traits=PURE,
)
GLOBAL: Final[OpDefinition] = OpDefinition(
    "memref.global",
    "($sym_visibility^)? (`constant` $constant^)? $sym_name `:` $type "
    "initial-value properties attr-dict",
    attrs={
        "sym_name": c.SYMBOL_NAME,
        "sym_visibility": optional_attr(c.STRING_ATTR),
        "type": c.attr_of_class(MemRefType, "a memref type"),
        "initial_value": optional_attr(c.ANY_ATTR),
        "constant": c.UNIT_ATTR,
        **ALIGNMENT,
    },
    traits=SYMBOL,
    global_variable=GlobalVariable("initial_value", constant_attr="constant"),
    custom={"initial-value": _InitialValue(), **ALIGNMENT_SYNTAX},
    verify=_verify_global,
)
GET_GLOBAL: Final[OpDefinition] = OpDefinition(
    "memref.get_global",
    "$name `:` type($result) attr-dict",
    results={"result": RANKED_MEMREF},
    attrs={"name": c.SYMBOL_REF},
    traits=PURE,
    global_access=GlobalAccess(GlobalAccessKind.ADDRESS, "name"),
    verify_symbols=_verify_get_global,
)
