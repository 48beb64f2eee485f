"""The elements of an assembly format. Each directive parses and prints one part of an op."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final, override

from ir.core import constraints
from ir.core.attributes import (
    UNIT,
    DenseIntArrayAttr,
    IntegerAttr,
    StringAttr,
    get_int_array_attr,
    get_integer_attr,
    get_string_attr,
)
from ir.core.constraints import SINGLE, VARIADIC, Property
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.op_definition import ValueGroup
from ir.core.operation import Operation, get_types
from ir.core.types import DYNAMIC, I1, I64, INDEX, UNRESOLVED, Type
from ir.core.verifier import get_group_values

if TYPE_CHECKING:
    from ir.syntax.parser import Parser
    from ir.syntax.printer import Printer


_MAX_CACHED_LIST_LENGTH: Final = 80


class Directive:
    """The base class. A custom directive prints its own leading space, since it may be empty."""

    def parse(self, parser: Parser, op: Operation) -> None:
        raise NotImplementedError

    def print(self, printer: Printer, op: Operation) -> None:
        raise NotImplementedError

    def get_elided_attrs(self) -> list[str]:
        """Return the names of the attributes that this directive prints and `attr-dict` omits."""
        return []

    def is_next(self, parser: Parser) -> bool:
        """Return whether the next token starts this directive, the first of an optional group."""
        raise IRError("this directive cannot start an optional group")

    def is_present(self, op: Operation) -> bool:
        """Return whether to print the optional group of `op` that this directive anchors."""
        raise IRError("this directive cannot anchor an optional group")

    def is_context_free(self) -> bool:
        """Return whether this directive satisfies the contract of `ContextFreeDirective`."""
        return False


class ContextFreeDirective(Directive):
    """A directive whose text depends only on the op's signature and the names of its operands.

    It parses no region, successor or argument, adds one operand for each SSA name, and looks at
    most one token ahead. It prints no line break, and prints names only by `Printer.print_operand`.
    """

    @override
    def is_context_free(self) -> bool:
        return True


def are_context_free(directives: list[Directive]) -> bool:
    return all(directive.is_context_free() for directive in directives)


@final
class TemplatedPrefix(Directive):
    """The leading context-free `elements` of a format, which templates replace for similar ops."""

    def __init__(self, elements: list[Directive]) -> None:
        self.elements = elements

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not parser.templates.apply(parser, op):
            for directive in self.elements:
                directive.parse(parser, op)
            parser.templates.record(parser, op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.print_with_template(op, self.elements)


@final
class Literal(ContextFreeDirective):
    """A keyword or punctuation. With an empty `token`, it only prints whitespace."""

    def __init__(self, token: str, printed: str) -> None:
        self.token = token
        self.printed_text = printed

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if self.token:
            parser.expect(self.token)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(self.printed_text)

    @override
    def is_next(self, parser: Parser) -> bool:
        return parser.is_at(self.token)


@final
class Newline(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        pass

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.print_newline(op)


@final
class OperandsDirective(ContextFreeDirective):
    def __init__(self, group: ValueGroup) -> None:
        self.group_index = group.index
        self.arity = group.constraint.arity

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if self.arity == VARIADIC:
            parser.parse_operand_list(op, self.group_index)
        elif self.arity == SINGLE or self.is_next(parser):
            parser.parse_operand(op, self.group_index)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.print_operands(op, self.group_index)

    @override
    def is_next(self, parser: Parser) -> bool:
        return parser.char == ord("%")

    @override
    def is_present(self, op: Operation) -> bool:
        return op.find_first_operand(self.group_index) is not None


@final
class TypesDirective(ContextFreeDirective):
    """`type($group)`. For an operand group, it must follow the operands in the format."""

    def __init__(self, group: ValueGroup) -> None:
        self.group = group

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        group = self.group
        if group.is_result and group.constraint.arity == VARIADIC:
            parser.add_results(op, parser.parse_type_list(), group.index)
        elif group.is_result:
            parser.add_result(op, parser.parse_type(), group.index)
        else:
            for use in op.op_operands:
                if use.group_index == group.index:
                    if use.index_in_group:
                        parser.expect(",")
                    parser.resolve_operand_type(use, parser.parse_expected_type(use.value.type))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if self.group.is_result:
            printer.print_value_types(get_group_values(op, self.group))
        else:
            printer.print_operand_types(op, self.group.index)

    @override
    def is_present(self, op: Operation) -> bool:
        return len(get_group_values(op, self.group)) > 0


@final
class FunctionalType(ContextFreeDirective):
    """`functional-type($group, results)`. If `group` is None, the inputs are all operands."""

    def __init__(self, group: ValueGroup | None) -> None:
        self.group = group

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        uses = op.op_operands if self.group is None else op.get_group_operands(self.group.index)
        parser.resolve_operand_types(uses, parser.parse_parenthesized_types())
        parser.expect("->")
        start, types, groups = parser.offset, parser.parse_result_types(), op.definition.results
        if len(types) != len(groups) and not op.definition.variadic_results:
            raise parser.create_error(f"expected {len(groups)} result types", start)
        for index, type in enumerate(types):
            parser.add_result(op, type, min(index, len(groups) - 1))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        operands = op.operands if self.group is None else get_group_values(op, self.group)
        printer.print_function_type(get_types(operands), get_types(op.results))


@final
class ArrowResults(ContextFreeDirective):
    """`arrow-results`: `-> type` or `-> (types)`, if the op has results."""

    def __init__(self, always_parenthesized: bool) -> None:
        self.always_parenthesized = always_parenthesized

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not parser.accept("->"):
            return
        if op.op_operands and parser.char != ord("("):  # Often the type of the last operand.
            parser.add_result(op, parser.parse_expected_type(op.op_operands[-1].value.type))
        else:
            parser.add_results(op, parser.parse_result_types())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.results:
            printer.write(" -> ")
            printer.print_result_types(get_types(op.results), self.always_parenthesized)


@final
class InferredResults(ContextFreeDirective):
    """Adds the result types that `infer` computes from the parsed op. Consumes no text."""

    def __init__(self, infer: Callable[[Operation], list[Type]]) -> None:
        self.infer = infer

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.add_results(op, self.infer(op))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        pass


@final
class AttrDict(ContextFreeDirective):
    def __init__(self, keyword: str) -> None:
        self.keyword = keyword
        self.elided: frozenset[str] = frozenset()
        # Replaces `elided` if the format depends on the LLVM release.
        self.elided_by_version: dict[int, frozenset[str]] = {}

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not self.keyword:
            parser.parse_optional_attr_dict(op)
        elif parser.accept(self.keyword):
            parser.add_attrs(op, parser.parse_attr_dict())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.attrs:
            by_version = self.elided_by_version
            elided = by_version[printer.mlir_version] if by_version else self.elided
            printer.print_optional_attr_dict(op, elided, self.keyword)


@final
class AttrDirective(ContextFreeDirective):
    def __init__(self, name: str, spec: Property) -> None:
        self.name = name
        self.spec = spec

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start = parser.offset
        try:
            value = self._parse_value(parser)
        except IRError as error:
            raise error.set_default_offset(start) from None
        if value is not self.spec.default:
            parser.set_attr(op, self.name, value)

    def _parse_value(self, parser: Parser) -> Attribute:
        spec = self.spec
        if spec.syntax == constraints.AS_ATTRIBUTE:
            return parser.parse_attribute()
        if spec.syntax == constraints.AS_FLAG:
            return UNIT
        if spec.syntax == constraints.AS_SYMBOL:
            return get_string_attr(parser.parse_symbol_name())
        if spec.syntax == constraints.AS_INTEGER:
            return get_integer_attr(self._parse_integer(parser), spec.type)
        if spec.syntax == constraints.AS_LIST:
            parser.expect("[")
            values: list[int] = []
            while not parser.is_at("]") and (not values or parser.accept(",")):
                values.append(self._parse_integer(parser))
            parser.expect("]")
            return get_int_array_attr(values, spec.type)
        assert spec.enumeration is not None
        if spec.syntax == constraints.AS_KEYWORD:
            return spec.enumeration.parse_attr(
                parser.parse_string() if parser.is_at('"') else parser.parse_keyword()
            )
        if not parser.is_at("<"):
            return parser.parse_attribute()
        return spec.enumeration.parse_attr(parser.consume_bracketed()[1:-1])

    def _parse_integer(self, parser: Parser) -> int:
        if self.spec.type is I1 and (parser.is_at("true") or parser.is_at("false")):
            return int(parser.parse_keyword() == "true")
        return parser.parse_integer()

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        spec = self.spec
        if spec.syntax == constraints.AS_FLAG:
            return
        value = op.attrs.get(self.name) or spec.default
        if value is None:
            return
        if spec.enumeration is not None and spec.syntax != constraints.AS_ATTRIBUTE:
            keyword = spec.enumeration.get_keyword(value)
            printer.write(keyword if spec.syntax == constraints.AS_KEYWORD else f"<{keyword}>")
        elif spec.syntax == constraints.AS_SYMBOL and isinstance(value, StringAttr):
            printer.print_symbol_name(value.value)
        elif spec.syntax == constraints.AS_INTEGER and isinstance(value, IntegerAttr):
            printer.write(value.text.partition(" ")[0])
        elif spec.syntax == constraints.AS_LIST and isinstance(value, DenseIntArrayAttr):
            printer.write(f"[{value.elements_text}]")
        else:
            printer.print_attribute(value)

    @override
    def get_elided_attrs(self) -> list[str]:
        return [self.name]

    @override
    def is_next(self, parser: Parser) -> bool:
        spec = self.spec
        if spec.syntax == constraints.AS_KEYWORD and spec.enumeration is not None:
            keywords = spec.enumeration.keywords
            return parser.is_at_keyword() and any(parser.is_at(keyword) for keyword in keywords)
        if spec.syntax == constraints.AS_INTEGER:
            return parser.is_at_integer()
        return parser.is_at(_FIRST_CHARACTERS.get(spec.syntax, '"'))

    @override
    def is_present(self, op: Operation) -> bool:
        return self.name in op.attrs


_FIRST_CHARACTERS: Final[dict[str, str]] = {
    constraints.AS_SYMBOL: "@",
    constraints.AS_LIST: "[",
    constraints.AS_BRACKETED: "<",
}


@final
class RegionDirective(Directive):
    """`$region`. A format must list regions in their declaration order."""

    def __init__(self, index: int) -> None:
        self.index = index

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.region_templates.parse_region(parser, op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.print_region(op.regions[self.index])

    @override
    def is_next(self, parser: Parser) -> bool:
        return parser.is_at("{")

    @override
    def is_present(self, op: Operation) -> bool:
        return len(op.regions[self.index].blocks) > 0


@final
class SuccessorDirective(Directive):
    def __init__(self, index: int) -> None:
        self.index = index

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        op.successors = (*op.successors, parser.parse_successor())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(printer.get_block_name(op.successors[self.index]))


@final
class MixedList(ContextFreeDirective):
    """`mixed($group, $static)`: `[%i, 4]`, as operands and an array with `dynamic_marker`s."""

    def __init__(
        self,
        group: str,
        static: str,
        brackets: str = "[]",
        element: Type = I64,
        dynamic_marker: int = DYNAMIC,
    ) -> None:
        self.element = element
        self.dynamic_marker = dynamic_marker
        self.group = group
        self.static_attr_name = static
        self.opening = brackets[0]
        self.closing = brackets[1]

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        end = (
            parser.text.find(self.closing, parser.offset, parser.offset + _MAX_CACHED_LIST_LENGTH)
            + 1
        )
        source_text = parser.text[parser.offset : end]
        cached_array = parser.mixed_list_cache.get(source_text) if self.element is I64 else None
        if cached_array is not None and parser.is_at(self.opening):
            parser.advance(end)
            parser.set_attr(op, self.static_attr_name, cached_array)
            return
        operands = len(op.op_operands)
        parser.expect(self.opening)
        entries: list[int] = []
        while not parser.is_at(self.closing) and (not entries or parser.accept(",")):
            if parser.char == ord("%"):
                value = parser.parse_operand(op, op.get_group_index(self.group)).value
                if value.type is UNRESOLVED and self.element is I64:
                    value.type = INDEX  # A declared op's constraints do not state this.
                entries.append(self.dynamic_marker)
            else:
                entries.append(parser.parse_integer())
        parser.expect(self.closing)
        key = tuple(entries)
        array = parser.mixed_list_cache.get(key)
        if array is None or array.element is not self.element:
            array = parser.mixed_list_cache[key] = get_int_array_attr(key, self.element)
        parser.set_attr(op, self.static_attr_name, array)
        if len(op.op_operands) == operands and parser.token_end == end and self.element is I64:
            parser.mixed_list_cache[source_text] = array

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        array = op.get_attr(self.static_attr_name)
        assert isinstance(array, DenseIntArrayAttr)
        first = op.find_first_operand(op.get_group_index(self.group))
        printer.write(self.opening)
        if first is None:
            printer.write(array.elements_text)
        else:
            self._print_entries(printer, op, array.values, first.index)
        printer.write(self.closing)

    def _print_entries(
        self, printer: Printer, op: Operation, entries: tuple[int, ...], operand_index: int
    ) -> None:
        for index, entry in enumerate(entries):
            if index:
                printer.write(", ")
            if entry == self.dynamic_marker:
                printer.print_operand(op.op_operands[operand_index])
                operand_index += 1
            else:
                printer.write(str(entry))

    @override
    def is_present(self, op: Operation) -> bool:
        return self.static_attr_name in op.attrs

    @override
    def get_elided_attrs(self) -> list[str]:
        return [self.static_attr_name]


def find_first_directive(elements: list[Directive]) -> Directive:
    """Return the first of `elements` that is not whitespace."""
    return next(
        directive for directive in elements if not isinstance(directive, Literal) or directive.token
    )


@final
class OptionalGroup(Directive):
    def __init__(
        self, then_elements: list[Directive], else_elements: list[Directive], anchor: Directive
    ) -> None:
        self.then_elements = then_elements
        self.else_elements = else_elements
        self.anchor = anchor
        self.first = find_first_directive(then_elements)

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        for directive in self.then_elements if self.first.is_next(parser) else self.else_elements:
            directive.parse(parser, op)

    @override
    def is_next(self, parser: Parser) -> bool:
        return self.first.is_next(parser)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        for directive in self.then_elements if self.anchor.is_present(op) else self.else_elements:
            directive.print(printer, op)

    @override
    def is_context_free(self) -> bool:
        return are_context_free(self.then_elements + self.else_elements)

    @override
    def get_elided_attrs(self) -> list[str]:
        return [
            name
            for directive in self.then_elements + self.else_elements
            for name in directive.get_elided_attrs()
        ]
