"""The custom directives of the vector dialect."""

from typing import Final, final, override

from ir.core import types
from ir.core.attributes import ArrayAttr, Attributes, StringAttr, get_array_attr, get_string_attr
from ir.core.constraints import (
    AS_BRACKETED,
    STRING_ATTR,
    Enumeration,
    Property,
    enum_attr,
    optional_attr,
)
from ir.core.diagnostics import IRError
from ir.core.op_definition import OpDefinition
from ir.core.operation import Block, Operation
from ir.core.types import Type, VectorType
from ir.syntax.directives import AttrDirective, ContextFreeDirective, Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer

ITERATORS: Final[Enumeration] = Enumeration("parallel reduction", "vector.iterator_type")
_PUNCTUATION: Final = Enumeration("no_punctuation newline comma open close", "vector.punctuation")
PRINT_ATTRS: Final[dict[str, Property]] = {
    "punctuation": optional_attr(
        enum_attr(_PUNCTUATION, AS_BRACKETED), _PUNCTUATION.parse_attr("newline")
    ),
    "stringLiteral": optional_attr(STRING_ATTR),
}
_PRINT_CLAUSES: Final[dict[str, AttrDirective]] = {
    "str": AttrDirective("stringLiteral", PRINT_ATTRS["stringLiteral"]),
    "punctuation": AttrDirective("punctuation", PRINT_ATTRS["punctuation"]),
}


def _get_attrs_with_kind(op: Operation) -> Attributes:
    """Return the attributes of `op`, including `kind` even if it has its default value."""
    kind = op.get_attr("kind")
    assert kind is not None
    return {**op.attrs, "kind": kind}


def infer_outer_product_type(lhs: Type, rhs: Type) -> VectorType:
    if not isinstance(lhs, VectorType) or lhs.rank != 1:
        raise IRError("expected a 1-d vector for operand #0")
    if not isinstance(rhs, VectorType):
        return lhs
    return types.get_vector_type(
        lhs.shape + rhs.shape, lhs.element_type, lhs.scalable + rhs.scalable
    )


@final
class ContractionTraits(ContextFreeDirective):
    """The leading dictionary, in which iterators are strings."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start = parser.offset
        parser.add_attrs(op, parser.parse_attr_dict())
        attribute = op.attrs.get("iterator_types")
        if not isinstance(attribute, ArrayAttr):
            raise parser.create_error("expected an array 'iterator_types'", start)
        kinds = [
            ITERATORS.parse_attr(item.value) if isinstance(item, StringAttr) else item
            for item in attribute.items
        ]
        op.set_attr("iterator_types", get_array_attr(kinds))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        attrs = _get_attrs_with_kind(op)
        kinds = [
            get_string_attr(ITERATORS.get_keyword(item))
            for item in op.get_array_items("iterator_types")
        ]
        attrs["iterator_types"] = get_array_attr(kinds)
        names = [name for name in self.get_elided_attrs() if name in attrs]
        printer.write(" " + printer.format_attr_dict({name: attrs[name] for name in names}))

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["fastmath", "indexing_maps", "iterator_types", "kind"]


@final
class OuterProductTypes(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.parse_optional_attr_dict(op)
        parser.expect(":")
        lhs = parser.parse_type()
        parser.expect(",")
        rhs = parser.parse_type()
        parser.resolve_operand_types(op.op_operands[:2], [lhs, rhs])
        parser.add_result(op, infer_outer_product_type(lhs, rhs))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if len(op.op_operands) > 2:
            printer.write(" " + printer.format_attr_dict(_get_attrs_with_kind(op)))
        printer.write(" : ")
        printer.print_value_types(op.operands[:2])


@final
class ElementTypes(Directive):
    """The source type of `vector.to_elements`, which implies one result per element."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start, type = parser.offset, parser.parse_type()
        parser.resolve_operand_type(op.op_operands[0], type)
        if not isinstance(type, VectorType):
            raise parser.create_error("expected a vector type", start)
        parser.count_ops_against_limit(type.get_element_count(), start)
        parser.add_results(op, [type.element_type] * type.get_element_count())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        printer.print_value_types(op.operands)


@final
class MaskedRegion(Directive):
    """`{ op }` on one line. The implicit terminator yields the results of the op."""

    def __init__(self, terminator: OpDefinition) -> None:
        self.terminator = terminator

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        region = parser.parse_region(op, implicit=False)
        block = region.blocks[0] if region.blocks else region.add_block(Block())
        if not block.is_terminated():
            end = Operation(self.terminator, op.source_offset)
            end.set_operands([] if block.last is None else block.last.results)
            block.insert(end)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" { ")
        printer.print_custom_or_generic_op(op.body.ops[0])
        printer.write(" }")


@final
class PrintClauses(Directive):
    """`str "text"` and `punctuation <comma>`, in any order."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        while parser.is_at("str") or parser.is_at("punctuation"):
            _PRINT_CLAUSES[parser.parse_keyword()].parse(parser, op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        # MLIR prints a bare `vector.print`, and then parses the next op's result as its operand.
        if not op.op_operands and not op.attrs and op.next is not None and op.next.results:
            printer.write(" punctuation <newline>")
        for keyword, clause in _PRINT_CLAUSES.items():
            if clause.is_present(op):
                printer.write(f" {keyword} ")
                clause.print(printer, op)

    @override
    def get_elided_attrs(self) -> list[str]:
        return list(PRINT_ATTRS)
