"""The linalg dialect.

A structured op executes a payload at each point of a loop nest. Each operand's indexing map selects
the element that the payload receives. Only `generic`, `map` and `reduce` store the payload.
"""

from collections.abc import Callable
from typing import Final

from ir.core import constraints as c
from ir.core import types
from ir.core.constraints import (
    DROP_HINT,
    TENSOR_OR_MEMREF,
    Enumeration,
    Property,
    TypeConstraint,
    enum_attr,
    introduced_in,
    optional_attr,
    variadic,
)
from ir.core.dense_elements import DenseElementsAttr
from ir.core.interfaces import READ, WRITE
from ir.core.interning import Attribute
from ir.core.op_changes import Availability, FormerEncoding, OpChange
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.traits import (
    EXTENSIBLE_PARENTS,
    MOVES_DATA,
    NESTED_EFFECTS,
    POSITION_DEPENDENT,
    PURE,
    YIELD_TRAITS,
)
from ir.core.versions import VersionRange, since, until
from ir.dialects import linalg_relayout
from ir.dialects import linalg_syntax as syntax
from ir.dialects.linalg_conversions import (
    add_init_argument,
    convert_to_elementwise,
    convert_transposed_matmul,
    generalize_op,
    has_explicit_semantics,
    has_implicit_cast,
    lacks_init_argument,
    materialize_cast,
    remove_init_argument,
)
from ir.dialects.linalg_named import NAMED_OP_SPECS, NamedOpSpec
from ir.dialects.linalg_payloads import (
    BINARY,
    NEW_UNARY,
    UNARY,
)
from ir.dialects.linalg_queries import (
    BROADCAST_KIND,
    CASTS,
    CONTRACT_KIND,
    ELEMENTWISE_KIND,
    ELEMENTWISE_KINDS,
    FILL_KIND,
    GENERIC_KIND,
    MAP_KIND,
    OTHER_KIND,
    REDUCE_KIND,
    SCALED_CONTRACT_KIND,
    TRANSPOSE_KIND,
    StructuredOpInfo,
    clone_with_payload,
    get_indexing_map,
    get_indexing_maps,
    get_loop_count,
    get_payload,
    get_reduction_dims,
    has_default_maps,
    is_structured,
    payload_uses_operand,
    register_structured_op,
    requires_equal_sizes,
)
from ir.dialects.linalg_verifiers import (
    verify_body,
    verify_contract,
    verify_dimensions,
    verify_index,
    verify_map_op,
    verify_named,
    verify_softmax,
    verify_structure,
    verify_transpose,
)
from ir.syntax.directives import AttrDirective, Directive
from ir.syntax.versioned_directives import VersionedFormat

# Clients reach these functions through this module, whose import registers the ops.
__all__ = [
    "generalize_op",
    "get_indexing_map",
    "get_indexing_maps",
    "get_loop_count",
    "get_payload",
    "get_reduction_dims",
    "is_structured",
    "payload_uses_operand",
    "requires_equal_sizes",
]

_NEW_KINDS: Final[list[Attribute]] = [
    ELEMENTWISE_KINDS.parse_attr(function) for function in NEW_UNARY
]
# The first LLVM release of each named op that some supported release predates.
_FIRST_VERSIONS: Final[dict[str, int]] = dict.fromkeys(
    ["conv_2d_nchw_fchw_q", "conv_2d_nhwgc_gfhwc", "conv_2d_nhwgc_gfhwc_q"], 20
)

_KINDS_BY_NAME: Final[dict[str, int]] = {
    "generic": GENERIC_KIND,
    "map": MAP_KIND,
    "reduce": REDUCE_KIND,
    "transpose": TRANSPOSE_KIND,
    "broadcast": BROADCAST_KIND,
    "fill": FILL_KIND,
    "elementwise": ELEMENTWISE_KIND,
    "contract": CONTRACT_KIND,
    "scaled_contract": SCALED_CONTRACT_KIND,
}
_RESULTS: Final[dict[str, TypeConstraint]] = {"results": variadic(c.RANKED_TENSOR)}
_ANY_INPUTS: Final[dict[str, TypeConstraint]] = {
    "inputs": variadic(c.ANY),
    "inits": variadic(TENSOR_OR_MEMREF),
}
_ONE_INPUT: Final[dict[str, TypeConstraint]] = {
    "inputs": TENSOR_OR_MEMREF,
    "inits": TENSOR_OR_MEMREF,
}
_EFFECTS: Final[dict[str, int]] = {"inputs": READ, "inits": READ | WRITE}
_MAPS: Final[Property] = c.array_of(c.MAP_ATTR)
_CAST: Final[Property] = optional_attr(enum_attr(CASTS, c.AS_ATTRIBUTE))
_DIRECTIVES: Final[dict[str, Directive]] = {
    "ins-outs": syntax.InsOuts(),
    "ins-outs-results": syntax.InsOuts(infers_results=True),
    "trailing-attrs": syntax.TrailingAttrs(),
    "maps": syntax.IndexingMaps(has_default_maps),
    "kind": VersionedFormat(since(24), "$kind", "`kind` `` `=` `` full-kind"),
    "full-kind": AttrDirective("kind", enum_attr(ELEMENTWISE_KINDS, c.AS_ATTRIBUTE)),
    # LLVM 20 prints the maps last, but like later releases parses them only before the operands.
    "trailing-maps": VersionedFormat(VersionRange(20, 20), "unprinted-maps"),
    "unprinted-maps": syntax.IndexingMaps(lambda op: True),
    "traits": syntax.GenericTraits(),
    "extra-attrs": syntax.ExtraAttrs(),
}
_NAMED_FORMAT: Final = "attr-dict ins-outs trailing-attrs arrow-results"


def _define_structured_op(
    name: str,
    format: str,
    attrs: dict[str, Property],
    verify: Callable[[Operation], None],
    operands: dict[str, TypeConstraint] = _ANY_INPUTS,
    name_hint: str = "",
    output_hint: str = "",
    changes: list[OpChange] | None = None,
    traits: int = 0,
    spec: NamedOpSpec | None = None,
    function: str = "",
) -> OpDefinition:
    """Define a structured op.

    The op stores its payload if it has an `output_hint`: the name of the arguments for its inits.
    """

    def get_argument_hint(argument: Value) -> str:
        return output_hint if argument.owner.op_operands[argument.index].group_index else "in"

    short_payload = syntax.ShortPayload(accumulates=name == "reduce")
    definition = OpDefinition(
        "linalg." + name,
        format,
        operands=operands,
        results=_RESULTS,
        attrs=attrs,
        regions=("payload",) if output_hint else (),
        inits="inits",
        traits=traits | (NESTED_EFFECTS | MOVES_DATA if output_hint else 0),
        effects=_EFFECTS,
        custom={**_DIRECTIVES, "short": short_payload, "long": syntax.LongPayload(short_payload)},
        verify=verify_body if output_hint else None,
        verify_signature=verify,
        name_hint=name_hint,
        argument_hint=get_argument_hint if output_hint else None,
        implicit_regions=None if output_hint else clone_with_payload,
        segments=operands is _ANY_INPUTS,
        changes=changes,
    )
    info = StructuredOpInfo(_KINDS_BY_NAME.get(name, OTHER_KIND), spec, function)
    return register_structured_op(definition, info)


def _define_promoting_op(arity: str, functions: list[str]) -> OpDefinition:
    """Define `linalg.elemwise_unary` or `_binary`, whose default function is `functions[0]`."""
    enumeration = Enumeration(" ".join(functions), f"linalg.{arity}_fn")
    function = optional_attr(
        enum_attr(enumeration, c.AS_ATTRIBUTE), enumeration.parse_attr(functions[0])
    )
    return _define_structured_op(
        f"elemwise_{arity}",
        _NAMED_FORMAT,
        {"fun": function, "cast": _CAST},
        verify_named,
        changes=[Availability(until(20), generalize_op)],
    )


def is_selection(function: str) -> bool:
    """Return whether the elementwise `function` returns one of its last two inputs."""
    return function.startswith(("max_", "min_", "select"))


def _define_elementwise_op(
    name: str, function: str, change: OpChange | None = None, traits: int = 0
) -> OpDefinition:
    attrs = {"cast": _CAST} if function == "cast" else {}
    changes = [change] if change else []
    return _define_structured_op(
        name, _NAMED_FORMAT, attrs, verify_named, changes=changes, traits=traits, function=function
    )


def _define_data_movement_op(
    name: str, key: str, verify: Callable[[Operation], None], hint: str
) -> OpDefinition:
    format = f"ins-outs-results `{key}` `=` ${key} ` ` attr-dict"
    return _define_structured_op(
        name,
        format,
        {key: c.DENSE_I64_ARRAY},
        verify,
        _ONE_INPUT,
        hint,
        traits=MOVES_DATA,
        function="identity",
    )


def _create_steps_property(count: int) -> Property:
    def accepts(attribute: Attribute) -> bool:
        if not isinstance(attribute, DenseElementsAttr):
            return False
        return (
            attribute.shaped_type.shape == (count,)
            and attribute.shaped_type.element_type is types.I64
        )

    return Property(f"{count} dense i64 elements", accepts, required=False)


def _define_named_op(spec: NamedOpSpec) -> OpDefinition:
    format = _NAMED_FORMAT
    attrs: dict[str, Property] = {}
    changes: list[OpChange] = []
    if spec.name in _FIRST_VERSIONS:
        changes.append(Availability(since(_FIRST_VERSIONS[spec.name]), generalize_op))
    if spec.is_strided:
        attrs["strides"] = attrs["dilations"] = _create_steps_property(len(spec.windows))
    elif spec.name.endswith("matmul") and spec.payload == "dot":
        format = f"maps {format} trailing-maps"
        is_batched = spec.name != "matmul"
        version = 21 if is_batched else 20
        attrs["indexing_maps"] = introduced_in(version, optional_attr(_MAPS), DROP_HINT)
        attrs["cast"] = introduced_in(version, _CAST, DROP_HINT) if is_batched else _CAST
        changes.append(Availability(since(version), generalize_op, is_used=has_explicit_semantics))
    elif "_transpose_" in spec.name:
        attrs = {} if spec.name.startswith("batch") else {"cast": _CAST}
        changes.append(Availability(until(21), convert_transposed_matmul))
    return _define_structured_op(spec.name, format, attrs, verify_named, changes=changes, spec=spec)


YIELD: Final[OpDefinition] = OpDefinition(
    "linalg.yield",
    "($values^)? attr-dict (`:` type($values)^)?",
    operands={"values": variadic(c.ANY)},
    traits=YIELD_TRAITS | EXTENSIBLE_PARENTS,
    parents=("linalg.generic", "linalg.map", "linalg.reduce"),
)
INDEX: Final[OpDefinition] = OpDefinition(
    "linalg.index",
    "$dim attr-dict `:` type($result)",
    results={"result": c.INDEX},
    attrs={"dim": c.I64_ATTR},
    traits=PURE | POSITION_DEPENDENT,
    verify=verify_index,
)
GENERIC: Final[OpDefinition] = _define_structured_op(
    "generic",
    "traits ins-outs extra-attrs $payload arrow-results",
    {
        "indexing_maps": _MAPS,
        "iterator_types": c.array_of(enum_attr(syntax.ITERATORS)),
        "doc": optional_attr(c.STRING_ATTR),
        "library_call": optional_attr(c.STRING_ATTR),
    },
    verify_structure,
    output_hint="out",
)
MAP: Final[OpDefinition] = _define_structured_op(
    "map",
    "short ins-outs-results attr-dict long",
    {},
    verify_map_op,
    {"inputs": variadic(TENSOR_OR_MEMREF), "inits": TENSOR_OR_MEMREF},
    "mapped",
    "init",
    [
        FormerEncoding(
            until(21), add_init_argument, remove_init_argument, is_used=lacks_init_argument
        )
    ],
)
REDUCE: Final[OpDefinition] = _define_structured_op(
    "reduce",
    "short ins-outs-results `dimensions` `=` $dimensions ` ` attr-dict long",
    {"dimensions": c.DENSE_I64_ARRAY},
    verify_dimensions,
    {"inputs": variadic(TENSOR_OR_MEMREF), "inits": variadic(TENSOR_OR_MEMREF)},
    "reduced",
    "init",
)
TRANSPOSE: Final[OpDefinition] = _define_data_movement_op(
    "transpose", "permutation", verify_transpose, "transposed"
)
BROADCAST: Final[OpDefinition] = _define_data_movement_op(
    "broadcast", "dimensions", verify_dimensions, "broadcasted"
)
FILL: Final[OpDefinition] = _define_elementwise_op(
    "fill",
    "identity",
    FormerEncoding(until(21), materialize_cast, is_used=has_implicit_cast, implies_version=False),
)
COPY: Final[OpDefinition] = _define_elementwise_op("copy", "cast", traits=MOVES_DATA)
ELEMENTWISE: Final[OpDefinition] = _define_structured_op(
    "elementwise",
    "kind maps " + _NAMED_FORMAT,
    {"kind": enum_attr(ELEMENTWISE_KINDS, c.AS_BRACKETED), "indexing_maps": optional_attr(_MAPS)},
    verify_named,
    traits=MOVES_DATA,
    changes=[
        Availability(since(21), generalize_op),
        Availability(
            since(23), generalize_op, is_used=lambda op: op.attrs.get("kind") in _NEW_KINDS
        ),
    ],
)
CONTRACT: Final[OpDefinition] = _define_structured_op(
    "contract",
    "maps " + _NAMED_FORMAT,
    {"indexing_maps": _MAPS, "cast": _CAST},
    verify_contract,
    changes=[Availability(since(21), generalize_op)],
)
SCALED_CONTRACT: Final[OpDefinition] = _define_structured_op(
    "scaled_contract",
    "maps " + _NAMED_FORMAT,
    {"indexing_maps": _MAPS, "cast": _CAST},
    verify_contract,
    changes=[Availability(since(24), generalize_op)],
)
SOFTMAX: Final[OpDefinition] = OpDefinition(
    "linalg.softmax",
    "attr-dict `dimension` `(` $dimension `)` ins-outs arrow-results",
    operands=_ONE_INPUT,
    results=_RESULTS,
    attrs={"dimension": c.I64_ATTR},
    inits="inits",
    effects=_EFFECTS,
    custom=_DIRECTIVES,
    verify_signature=verify_softmax,
)
PACK: Final[OpDefinition] = linalg_relayout.PACK
UNPACK: Final[OpDefinition] = linalg_relayout.UNPACK

STRUCTURED: Final[list[OpDefinition]] = [
    *[GENERIC, MAP, REDUCE, TRANSPOSE, BROADCAST, FILL, COPY, ELEMENTWISE, CONTRACT],
    SCALED_CONTRACT,
    _define_promoting_op("unary", [function for function in UNARY if function not in NEW_UNARY]),
    _define_promoting_op("binary", list(BINARY)),
    *[
        _define_elementwise_op(
            function.removesuffix("_signed"),
            function,
            Availability(until(23), convert_to_elementwise),
            MOVES_DATA if is_selection(function) else 0,
        )
        for function in ELEMENTWISE_KINDS.keywords
        if function not in ("max_unsigned", "min_unsigned") and function not in NEW_UNARY
    ],
    *[_define_named_op(spec) for spec in NAMED_OP_SPECS],
]
OPS: Final[list[OpDefinition]] = STRUCTURED + linalg_relayout.WINOGRAD
