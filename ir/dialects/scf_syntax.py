"""The custom directives of the scf dialect."""

from typing import Final, final, override

from ir.core.attributes import get_int_array_attr
from ir.core.operation import Operation, Region, Value, get_types
from ir.core.slices import get_mixed_operands
from ir.core.types import INDEX
from ir.dialects.arith import get_constant_int
from ir.dialects.common.loops import parse_assignments, print_assignments, resolve_assignment_types
from ir.syntax.directives import Directive, MixedList
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer

_LOWER: Final = MixedList("lower", "staticLowerBound", "()")
_UPPER: Final = MixedList("upper", "staticUpperBound", "()")
_STEP: Final = MixedList("step", "staticStep", "()")


def _are_all_equal_to(op: Operation, bounds: MixedList, number: int) -> bool:
    return all(
        get_constant_int(entry) == number
        for entry in get_mixed_operands(op, bounds.group, bounds.static_attr_name)
    )


@final
class InductionVar(Directive):
    def __init__(self, prints_location: bool = False) -> None:
        self.prints_location = prints_location  # Applies only with debug information.

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.named_arguments = [parser.parse_argument(INDEX)]
        parser.named_arguments[0].location = parser.parse_optional_location()

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        printer.print_value(op.body.arguments[0])
        if self.prints_location:
            printer.print_argument_location(op.body.arguments[0])


@final
class InductionVarType(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        type = parser.named_arguments[0].type = parser.parse_type() if parser.accept(":") else INDEX
        for index in range(3):
            parser.resolve_operand_type(op.op_operands[index], type)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.op_operands[0].value.type is not INDEX:
            printer.write("  : ")
            printer.print_attribute(op.op_operands[0].value.type)


@final
class InductionVars(Directive):
    """`(%i, %j)`: the block arguments of the body, except those for shared outputs."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        induction_vars: list[Value] = []
        parser.expect("(")
        while not parser.is_at(")") and (not induction_vars or parser.accept(",")):
            induction_vars.append(parser.parse_argument(INDEX))
            induction_vars[-1].location = parser.parse_optional_location()
        parser.expect(")")
        parser.named_arguments = induction_vars

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        arguments = op.body.arguments
        printer.write(" (")
        printer.print_values(arguments[: len(arguments) - len(op.inits)])
        printer.write(")")


@final
class ForallBounds(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept("in"):
            rank = len(parser.named_arguments)
            op.set_attr(_LOWER.static_attr_name, get_int_array_attr([0] * rank))
            op.set_attr(_STEP.static_attr_name, get_int_array_attr([1] * rank))
            _UPPER.parse(parser, op)
            return
        for keyword, bounds in (("=", _LOWER), ("to", _UPPER), ("step", _STEP)):
            parser.expect(keyword)
            bounds.parse(parser, op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if _are_all_equal_to(op, _LOWER, 0) and _are_all_equal_to(op, _STEP, 1):
            printer.write(" in ")
            _UPPER.print(printer, op)
            return
        for keyword, bounds in (("=", _LOWER), ("to", _UPPER), ("step", _STEP)):
            printer.write(f" {keyword} ")
            bounds.print(printer, op)

    @override
    def get_elided_attrs(self) -> list[str]:
        return [_LOWER.static_attr_name, _UPPER.static_attr_name, _STEP.static_attr_name]


@final
class ElseRegion(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.accept("else"):
            parser.parse_region(op)
        else:
            op.add_region(Region())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.regions[1].blocks:
            printer.write(" else ")
            printer.print_region(op.regions[1])


@final
class WhileSignature(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.named_arguments = []
        uses = parse_assignments(parser, op, "inits") if parser.is_at("(") else []
        parser.expect(":")
        resolve_assignment_types(parser, uses, parser.parse_parenthesized_types())
        parser.expect("->")
        parser.add_results(op, parser.parse_result_types())

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.op_operands:
            printer.write(" ")
            print_assignments(printer, op.body.arguments, op.operands)
        printer.write(" : ")
        printer.print_function_type(get_types(op.operands), get_types(op.results))


@final
class SwitchRegions(Directive):
    """The regions of a switch. The default region is printed last, but is stored first."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        cases: list[int] = []
        while parser.accept("case"):
            cases.append(parser.parse_integer())
            parser.parse_region(op, implicit=False)  # Only the default may omit its `scf.yield`.
        parser.expect("default")
        parser.parse_region(op)
        op.set_regions(op.regions[-1:] + op.regions[:-1])
        op.set_attr("cases", get_int_array_attr(cases))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        for index, case in enumerate(op.get_int_array("cases")):
            printer.print_newline(op)
            printer.write(f"case {case} ")
            printer.print_region(op.regions[index + 1], terminator=True)
        printer.print_newline(op)
        printer.write("default ")
        printer.print_region(op.regions[0])

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["cases"]


@final
class Reductions(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        while len(op.regions) < len(op.op_operands) and (not op.regions or parser.accept(",")):
            parser.parse_region(op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        for region in op.regions:
            printer.write(", " if region.index else "")
            printer.print_region(region)
