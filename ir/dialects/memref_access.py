"""The atomic, prefetch and DMA ops, which `ir.dialects.memref` re-exports."""

from typing import Final, final, override

from ir.core import constraints as c
from ir.core import types
from ir.core.attributes import FALSE, TRUE
from ir.core.constraints import (
    INDEX,
    RANKED_MEMREF,
    element_type_of,
    variadic,
)
from ir.core.interfaces import OBSERVABLE, READ, WRITE, Speculatability
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.traits import MOVES_DATA, PURE, TERMINATOR
from ir.core.types import MemRefType
from ir.core.verifier import require, require_types
from ir.core.versions import until
from ir.dialects.arith import ATOMIC_KINDS, FORMER_ATOMIC_KINDS, verify_atomic_kind
from ir.dialects.common.history import (
    RenumberedEnum,
)
from ir.dialects.common.reshapes import verify_indices
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer


def _verify_access(op: Operation) -> None:
    verify_indices(op, op.get_operand("memref").shaped_type)


def _verify_prefetch(op: Operation) -> None:
    _verify_access(op)
    require(0 <= op.get_int_attr("localityHint") <= 3, op, "expects a locality from 0 to 3")


def _verify_atomic(op: Operation) -> None:
    _verify_access(op)
    verify_atomic_kind(op, op.get_enum_keyword("kind"), op.result.type)


def _verify_generic_atomic(op: Operation) -> None:
    _verify_access(op)
    require_types(op, op.body.arguments, [op.result.type], "body argument")
    require(op.body.terminator.definition is ATOMIC_YIELD, op, "must end with an atomic_yield")
    require_types(op, op.body.terminator.operands, [op.result.type], "yielded value")
    for nested_op in walk_pre_order(op)[1:]:
        definition = nested_op.definition
        is_pure = definition.has_any_trait(PURE) or not (
            definition.implicit_effects
            or definition.effects & ~(READ | WRITE)
            or any(
                use.value.type.is_buffer and definition.get_operand_effects(use)
                for use in nested_op.op_operands
            )
        )
        require(is_pure, op, f"cannot contain '{nested_op.name}', which has side effects")


def _split_dma_operands(op: Operation) -> list[list[Value]]:
    """Split the operands of `op` into source, target, count, tag and strides, with indices."""
    groups: list[list[Value]] = []
    remaining = op.operands
    for is_memref in (True, True, False, True):
        require(len(remaining) > 0, op, "has too few operands")
        type = remaining[0].type
        require(isinstance(type, MemRefType) == is_memref, op, "has an operand of the wrong type")
        length = 1 + type.rank if isinstance(type, MemRefType) else 1
        require(len(remaining) >= length, op, "has too few operands")
        groups.append(remaining[:length])
        remaining = remaining[length:]
    require(len(remaining) in (0, 2), op, "needs both stride operands or neither")
    return [*groups, remaining]


def _verify_dma_start(op: Operation) -> None:
    source, target, count, tag, strides = _split_dma_operands(op)
    indices = source[1:] + target[1:] + count + tag[1:] + strides
    require_types(op, indices, [types.INDEX] * len(indices), "index")


@final
class _BooleanKeyword(Directive):
    """A boolean attribute, written as `true_keyword` or `false_keyword`."""

    def __init__(self, key: str, true_keyword: str, false_keyword: str) -> None:
        self.key = key
        self.true_keyword = true_keyword
        self.false_keyword = false_keyword

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not (parser.is_at(self.true_keyword) or parser.is_at(self.false_keyword)):
            raise parser.create_expected_error(f"'{self.true_keyword}' or '{self.false_keyword}'")
        op.set_attr(self.key, TRUE if parser.parse_keyword() == self.true_keyword else FALSE)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(
            " " + (self.true_keyword if op.get_int_attr(self.key) else self.false_keyword)
        )

    @override
    def get_elided_attrs(self) -> list[str]:
        return [self.key]


@final
class _DmaOperands(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        memrefs = []
        while not op.op_operands or parser.accept(","):
            use = parser.parse_operand(op, 0)
            if parser.accept("["):
                memrefs.append(use)
                parser.parse_operand_list(op, 0)
                parser.expect("]")
        parser.parse_optional_attr_dict(op)
        parser.expect(":")
        parser.resolve_operand_types(memrefs, parser.parse_type_list())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        source, target, count, tag, strides = _split_dma_operands(op)
        for part in (source, target, count, tag):
            printer.write(" " if part is source else ", ")
            printer.print_value(part[0])
            if part is not count:
                printer.write("[")
                printer.print_values(part[1:])
                printer.write("]")
        printer.write(", " if strides else "")
        printer.print_values(strides)
        printer.print_optional_attr_dict(op, frozenset())
        printer.write(" : ")
        printer.print_value_types([source[0], target[0], tag[0]])


ATOMIC_RMW: Final[OpDefinition] = OpDefinition(
    "memref.atomic_rmw",
    "$kind $value `,` $memref `[` $indices `]` attr-dict "
    "`:` `(` type($value) `,` type($memref) `)` `->` type($result)",
    operands={
        "value": element_type_of("memref"),
        "memref": RANKED_MEMREF,
        "indices": variadic(INDEX),
    },
    results={"result": element_type_of("memref")},
    attrs={"kind": c.enum_attr(ATOMIC_KINDS)},
    effects={"memref": READ | WRITE},
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify=_verify_atomic,
    changes=[RenumberedEnum(until(21), "kind", FORMER_ATOMIC_KINDS, ATOMIC_KINDS)],
)
ATOMIC_YIELD: Final[OpDefinition] = OpDefinition(
    "memref.atomic_yield",
    "$value attr-dict `:` type($value)",
    operands={"value": c.ANY},
    traits=PURE | TERMINATOR,
    parents=("memref.generic_atomic_rmw",),
)
GENERIC_ATOMIC_RMW: Final[OpDefinition] = OpDefinition(
    "memref.generic_atomic_rmw",
    "$memref `[` $indices `]` `:` type($memref) $body attr-dict",
    operands={"memref": RANKED_MEMREF, "indices": variadic(INDEX)},
    results={"result": element_type_of("memref")},
    regions=("body",),
    effects={"memref": READ | WRITE},
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    verify=_verify_generic_atomic,
)
PREFETCH: Final[OpDefinition] = OpDefinition(
    "memref.prefetch",
    "$memref `[` $indices `]` `,` access `,` `locality` `<` $localityHint `>` `,` cache attr-dict "
    "`:` type($memref)",
    operands={"memref": RANKED_MEMREF, "indices": variadic(INDEX)},
    attrs={
        "isWrite": c.BOOL_ATTR,
        "localityHint": c.integer_attr_of(types.I32),
        "isDataCache": c.BOOL_ATTR,
    },
    effects={"memref": READ},
    implicit_effects=OBSERVABLE,
    speculatability=Speculatability.IF_INDICES_IN_BOUNDS,
    custom={
        "access": _BooleanKeyword("isWrite", "write", "read"),
        "cache": _BooleanKeyword("isDataCache", "data", "instr"),
    },
    verify=_verify_prefetch,
)
# A DMA transfer accesses its buffers asynchronously, so the effects of both ops are unknown.
DMA_START: Final[OpDefinition] = OpDefinition(
    "memref.dma_start",
    "transfer",
    operands={"operands": variadic(c.ANY)},
    custom={"transfer": _DmaOperands()},
    traits=MOVES_DATA,
    verify=_verify_dma_start,
)
DMA_WAIT: Final[OpDefinition] = OpDefinition(
    "memref.dma_wait",
    "$memref `[` $indices `]` `,` $count attr-dict `:` type($memref)",
    operands={"memref": RANKED_MEMREF, "indices": variadic(INDEX), "count": INDEX},
    verify=_verify_access,
)
