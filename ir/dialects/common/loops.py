"""The syntax and verifiers that ops with loop-carried values share."""

from typing import final, override

from ir.core.operation import Block, Operation, OpOperand, Value, get_types
from ir.core.types import NONE, Type
from ir.core.verifier import require_types
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer


def parse_assignments(parser: Parser, op: Operation, group: str) -> list[OpOperand]:
    """Parse `(%argument = %init, ...)`, and append untyped arguments to `named_arguments`."""
    uses: list[OpOperand] = []
    parser.expect("(")
    while not parser.is_at(")") and (not uses or parser.accept(",")):
        argument = parser.parse_argument(NONE)
        argument.location = parser.parse_optional_location()
        parser.named_arguments.append(argument)
        parser.expect("=")
        uses.append(parser.parse_operand(op, op.get_group_index(group)))
    parser.expect(")")
    return uses


def resolve_assignment_types(parser: Parser, uses: list[OpOperand], types: list[Type]) -> None:
    parser.resolve_operand_types(uses, types)
    first = len(parser.named_arguments) - len(uses)
    for index, type in enumerate(types):
        parser.named_arguments[first + index].type = type


def print_assignments(printer: Printer, arguments: list[Value], inits: list[Value]) -> None:
    printer.write("(")
    for index, init in enumerate(inits):
        if index:
            printer.write(", ")
        printer.print_value(arguments[len(arguments) - len(inits) + index])
        printer.write(" = ")
        printer.print_value(init)
    printer.write(")")


def get_region_iter_args(op: Operation) -> list[Value]:
    """Return the loop-carried block arguments of `op`: the last ones, one per result."""
    arguments = op.body.arguments
    return arguments[len(arguments) - len(op.results) :]


def verify_iter_args(op: Operation, induction_types: list[Type]) -> None:
    """Verify the block arguments and yields of `op` against `induction_types` and its results."""
    require_types(op, op.body.arguments, induction_types + get_types(op.results), "body argument")
    verify_yielded_types(op, op.body)


def verify_yielded_types(op: Operation, block: Block) -> None:
    """Verify that the terminator of `block` forwards values of the result types of `op`."""
    uses, results = block.terminator.op_operands, op.results
    if len(uses) != len(results) or any(
        use.value.type is not results[use.index].type for use in uses
    ):
        require_types(op, block.terminator.operands, get_types(results), "yielded value")


@final
class IterArgsDirective(Directive):
    """`keyword(%argument = %init, ...) -> (types)`, for the op's inits, if it has any."""

    def __init__(self, keyword: str) -> None:
        self.keyword = keyword
        self._printed_keyword = " " + keyword

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept(self.keyword):
            uses = parse_assignments(parser, op, "inits")
            types = parser.parse_result_types() if parser.accept("->") else []
            resolve_assignment_types(parser, uses, types)
            parser.add_results(op, types)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.results:
            printer.write(self._printed_keyword)
            print_assignments(printer, op.body.arguments, op.get_operands("inits"))
            printer.write(" -> ")
            printer.print_result_types(get_types(op.results), True)


@final
class BodyDirective(Directive):
    """The first region, whose block arguments were declared by preceding directives."""

    def __init__(self, prints_terminator: bool = False) -> None:
        self.prints_terminator = prints_terminator  # Even if it is implicit.

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.parse_region(op, parser.named_arguments)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        printer.print_region(op.regions[0], arguments=False, terminator=self.prints_terminator)
