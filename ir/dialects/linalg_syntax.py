"""The custom directives of the linalg dialect."""

from collections.abc import Callable
from typing import Final, cast, final, override

from ir.core.attributes import ArrayAttr, Attributes, DictAttr, StringAttr, get_array_attr
from ir.core.builder import Builder, add_body
from ir.core.constraints import Enumeration
from ir.core.diagnostics import IRError, truncate_text
from ir.core.interning import Attribute
from ir.core.operation import Operation, Value
from ir.dialects.linalg_payloads import get_payload_type
from ir.dialects.loader import lookup_definition
from ir.syntax.directives import ContextFreeDirective, Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.unknown_ops import get_unregistered_op

ITERATORS: Final[Enumeration] = Enumeration("parallel reduction", "linalg.iterator_type")
# MLIR keeps a named op's maps in this attribute, which only the generic form shows.
MEMOIZED_MAPS: Final = "linalg.memoized_indexing_maps"
_GENERIC_TRAITS: Final[frozenset[str]] = frozenset(
    ["doc", "indexing_maps", "iterator_types", "library_call"]
)


@final
class InsOuts(ContextFreeDirective):
    """`ins(...) outs(...)`. With `infers_results`, each tensor in `outs` adds a result."""

    def __init__(self, infers_results: bool = False) -> None:
        self.infers_results = infers_results

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept("<"):
            parser.add_attrs(op, parser.parse_attr_dict())
            parser.expect(">")
        parser.parse_optional_attr_dict(op)
        _parse_group(parser, op, "ins", 0)
        _parse_group(parser, op, "outs", 1)
        if self.infers_results:
            parser.add_results(op, [use.value.type for use in op.inits if use.value.type.is_tensor])

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        _print_group(printer, op, " ins(", 0)
        _print_group(printer, op, " outs(", 1)


def _parse_group(parser: Parser, op: Operation, keyword: str, group_index: int) -> None:
    if parser.accept(keyword):
        parser.expect("(")
        parser.parse_typed_operands(op, group_index)
        parser.expect(")")


def _print_group(printer: Printer, op: Operation, opening: str, group_index: int) -> None:
    if op.find_first_operand(group_index) is not None:
        printer.write(opening)
        printer.print_operands(op, group_index)
        printer.write(" : ")
        printer.print_operand_types(op, group_index)
        printer.write(")")


@final
class TrailingAttrs(ContextFreeDirective):
    """An attribute dictionary after the operands, which is parsed but never printed."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.parse_optional_attr_dict(op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        pass

    @override
    def get_elided_attrs(self) -> list[str]:
        return [MEMOIZED_MAPS]


@final
class IndexingMaps(ContextFreeDirective):
    """`indexing_maps = [...]`, which is omitted if `is_default` returns true for the op."""

    def __init__(self, is_default: Callable[[Operation], bool]) -> None:
        self.is_default = is_default

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept("indexing_maps"):
            parser.expect("=")
            op.set_attr("indexing_maps", parser.parse_attribute())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        maps = op.attrs.get("indexing_maps")
        if maps is not None and not self.is_default(op):
            printer.write(" indexing_maps = ")
            printer.print_attribute(maps)

    @override
    def is_next(self, parser: Parser) -> bool:
        return parser.is_at("indexing_maps")

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["indexing_maps"]


@final
class GenericTraits(ContextFreeDirective):
    """The leading dictionary of `linalg.generic`, in which iterator types are strings."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start = parser.offset
        attribute = parser.parse_attribute()
        attrs = parser.directive_cache.get(attribute)
        if attrs is None:
            try:
                attrs = parser.directive_cache[attribute] = _convert_iterator_types(attribute)
            except IRError as error:
                raise error.set_default_offset(start) from None
        op.attrs = cast(Attributes, attrs)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        attrs = op.attrs
        printer.write(f" {{doc = {attrs['doc'].text}, " if "doc" in attrs else " {")
        printer.write("indexing_maps = ")
        printer.print_attribute(attrs["indexing_maps"])
        iterators = attrs["iterator_types"]
        text = printer.directive_cache.get(iterators)
        if text is None:
            kinds = op.get_array_items("iterator_types")
            keywords = ", ".join([f'"{ITERATORS.get_keyword(kind)}"' for kind in kinds])
            text = printer.directive_cache[iterators] = f", iterator_types = [{keywords}]"
        printer.write(text)
        if "library_call" in attrs:
            printer.write(", library_call = " + attrs["library_call"].text)
        printer.write("}")


def _convert_iterator_types(attribute: Attribute) -> Attributes:
    if not isinstance(attribute, DictAttr):
        raise IRError("expected a dictionary with `indexing_maps` and `iterator_types`")
    kinds = attribute.entries.get("iterator_types")
    if not isinstance(kinds, ArrayAttr):
        raise IRError("expected an array of `iterator_types`")
    attrs = attribute.entries.copy()
    attrs["iterator_types"] = get_array_attr(
        [
            ITERATORS.parse_attr(kind.value) if isinstance(kind, StringAttr) else kind
            for kind in kinds.items
        ]
    )
    return attrs


@final
class ExtraAttrs(ContextFreeDirective):
    """`attrs = {...}`: the attributes of `linalg.generic` outside its leading dictionary."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept("attrs"):
            parser.expect("=")
            parser.parse_optional_attr_dict(op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if len(op.attrs) > 2:
            printer.print_optional_attr_dict(op, _GENERIC_TRAITS, "attrs = ")


@final
class ShortPayload(Directive):
    """`{ arith.addf }`: a payload of one op, whose operands are the block arguments in order.

    If `accumulates` is true, the init's argument is the first operand. Otherwise it is unused.
    """

    def __init__(self, accumulates: bool) -> None:
        self.accumulates = accumulates

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not parser.accept("{"):
            return
        start = parser.offset
        name = parser.parse_keyword()
        definition = parser.registry.lookup(name)
        if definition is None and "." in name:
            definition = get_unregistered_op(name, parser.registry, start)
        elif definition is None or definition.regions or definition.successors:
            raise parser.create_error(
                f"`{truncate_text(name)}` cannot be the payload of '{op.name}'", start
            )
        inner = Operation(definition, start)
        parser.parse_optional_attr_dict(inner)
        parser.expect("}")
        add_body(op, []).insert(inner)

    def finalize_payload(self, op: Operation) -> None:
        """Add the payload's arguments, operands and yield, once the operands of `op` are parsed."""
        body = op.body
        payload_op = body.terminator
        for use in op.op_operands:
            body.add_argument(get_payload_type(use.value.type))
        operands, definition = self._get_payload_operands(op), payload_op.definition
        fixed_count = len(definition.operands) - len(definition.variadic_operands)
        is_valid = (
            len(operands) >= fixed_count
            if definition.variadic_operands
            else len(operands) == fixed_count
        )
        if not (is_valid and op.inits and len(definition.results) == 1):
            raise payload_op.create_error(f"cannot make one result from {len(operands)} operands")
        payload_op.set_operands(operands)
        result = payload_op.add_result(body.arguments[-1].type)
        Builder(body, None, payload_op).create_op(lookup_definition("linalg.yield"), result)

    def _get_payload_operands(self, op: Operation) -> list[Value]:
        arguments = op.body.arguments
        if self.accumulates:
            return arguments[-1:] + arguments[:-1]
        return arguments[: len(op.op_operands) - 1]  # Until LLVM 21, the init has no argument.

    def match_single_op(self, printer: Printer, op: Operation) -> Operation | None:
        """Return the only payload op of `op`, or None if `printer` must use the long form."""
        body = op.body
        payload_op, terminator = body.first, body.terminator
        if (
            payload_op is None
            or payload_op.next is not terminator
            or payload_op.regions
            or len(payload_op.results) != 1
        ):
            return None
        if printer.explicit_payloads and payload_op.result.name:
            return None
        if not payload_op.op_operands or payload_op.operands != self._get_payload_operands(op):
            return None
        return (
            payload_op
            if terminator.operands == payload_op.results and payload_op.definition.format
            else None
        )

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        inner = self.match_single_op(printer, op)
        if inner is None:
            return
        attrs = inner.attrs.copy()
        for name, spec in inner.definition.attrs.items():
            if spec.default is not None and name != "fastmath":
                attrs.setdefault(name, spec.default)
        attrs_text = " " + printer.format_attr_dict(attrs) if attrs else ""
        printer.write(" { " + inner.name + attrs_text + " }")


@final
class LongPayload(Directive):
    """`(%in: f32, %init: f32) {...}`, unless the payload is in the `short` form."""

    def __init__(self, short: ShortPayload) -> None:
        self.short = short

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if op.regions:
            self.short.finalize_payload(op)
            parser.version_inference.inspect_op(op.body.ops[0], is_generic=False)
        else:
            parser.parse_region(op, parser.parse_typed_arguments() if parser.is_at("(") else [])

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if self.short.match_single_op(printer, op) is None:
            printer.indent(1)
            printer.print_newline(op)
            printer.print_typed_arguments(op.body.arguments)
            printer.write(" ")
            printer.print_region(op.regions[0], arguments=False)
            printer.indent(-1)
