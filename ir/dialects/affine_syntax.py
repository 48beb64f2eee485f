"""The custom directives of the affine dialect."""

from typing import final, override

from ir.core import affine
from ir.core.affine import AffineExpr, AffineMap, IntegerSet
from ir.core.attributes import IntegerAttr, get_array_attr, get_integer_attr, quote_string
from ir.core.dense_elements import DenseElementsAttr, get_dense_attr
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.operation import Operation, Value
from ir.core.types import I32, INDEX, get_tensor_type
from ir.dialects.arith import ATOMIC_KINDS
from ir.syntax.directives import ContextFreeDirective, Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer


def get_map_attr(op: Operation, key: str = "map") -> AffineMap:
    attribute = op.attrs[key]
    assert isinstance(attribute, AffineMap)
    return attribute


def get_bound_group_sizes(op: Operation, side: str) -> list[int]:
    """Return the number of `side` ("lower" or "upper") bounds of each dimension of `op`."""
    attribute = op.attrs[f"{side}BoundsGroups"]
    assert isinstance(attribute, DenseElementsAttr)
    lengths = [int(length) for length in attribute.decode_values()]
    return lengths * attribute.shaped_type.get_element_count() if attribute.is_splat() else lengths


def get_parallel_operands(op: Operation, side: str) -> list[Value]:
    """Return the operands of the `side` ("lower" or "upper") bound map of `op`."""
    lower = get_map_attr(op, "lowerBoundsMap")
    split = lower.dim_count + lower.symbol_count
    return op.operands[:split] if side == "lower" else op.operands[split:]


def get_parallel_bounds(op: Operation, side: str) -> list[list[AffineExpr]]:
    """Return each dimension's `side` bounds. The maximum applies for "lower", else the minimum."""
    results, start = get_map_attr(op, f"{side}BoundsMap").results, 0
    groups: list[list[AffineExpr]] = []
    for length in get_bound_group_sizes(op, side):
        groups.append(list(results[start : start + length]))
        start += length
    return groups


def get_parallel_steps(op: Operation) -> list[int]:
    return [step.value for step in op.get_array_items("steps") if isinstance(step, IntegerAttr)]


def _get_dim_count(map_or_set: Attribute) -> int:
    if isinstance(map_or_set, AffineMap):
        return map_or_set.dim_count
    return map_or_set.dim_count if isinstance(map_or_set, IntegerSet) else -1


def _format_exprs(exprs: list[AffineExpr], dims: int, operands: list[Value]) -> str:
    names = [operand.printed_name for operand in operands]
    symbols = [f"symbol({name})" for name in names[dims:]]
    return ", ".join([expr.format(names[:dims], symbols) for expr in exprs])


@final
class MapWithOperands(ContextFreeDirective):
    """`#map(%dim, ...)[%symbol, ...]`, for a map or a set."""

    def __init__(self, key: str, group: str) -> None:
        self.key = key
        self.group = group

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start, group = parser.offset, op.get_group_index(self.group)
        map_or_set = parser.parse_attribute()
        if _get_dim_count(map_or_set) < 0:
            raise parser.create_error("expected an affine map or set", start)
        op.set_attr(self.key, map_or_set)
        parser.expect("(")
        if len(parser.parse_operand_list(op, group)) != _get_dim_count(map_or_set):
            raise parser.create_error(
                f"expected {_get_dim_count(map_or_set)} dimension operands", start
            )
        parser.expect(")")
        if parser.accept("["):
            parser.parse_operand_list(op, group)
            parser.expect("]")

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        map_or_set, operands = (
            op.attrs[self.key],
            op.get_group_operands(op.get_group_index(self.group)),
        )
        dims = _get_dim_count(map_or_set)
        printer.write(" ")
        printer.print_attribute(map_or_set)
        printer.write("(")
        printer.print_operand_list(operands[:dims])
        printer.write(")")
        if len(operands) > dims:
            printer.write("[")
            printer.print_operand_list(operands[dims:])
            printer.write("]")

    @override
    def get_elided_attrs(self) -> list[str]:
        return [self.key]


@final
class Subscripts(Directive):
    """`[%i + 1, symbol(%n)]`."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if not parser.is_at("["):
            raise parser.create_expected_error("'['")
        map, names = parser.parse_affine_map_of_ssa_ids()
        op.set_attr("map", map)
        for name, position in names:
            parser.add_named_operand(op, op.get_group_index("indices"), name, position)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        map = get_map_attr(op)
        printer.write(
            f"[{_format_exprs(list(map.results), map.dim_count, op.get_operands('indices'))}]"
        )

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["map"]


@final
class Bound(Directive):
    """A loop bound: a constant, a value or an applied map, with `keyword` as `min` or `max`."""

    def __init__(self, side: str, keyword: str) -> None:
        self.map_directive = MapWithOperands(f"{side}BoundMap", side)
        self.keyword = keyword

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        key, start = self.map_directive.key, parser.offset
        has_keyword = parser.accept(self.keyword)
        if parser.is_at("%"):
            parser.parse_operand(op, op.get_group_index(self.map_directive.group))
            op.set_attr(key, affine.get_affine_map(0, 1, [affine.create_symbol_expr(0)]))
        elif parser.is_at_integer():
            op.set_attr(
                key,
                affine.get_affine_map(0, 0, [affine.create_constant_expr(parser.parse_integer())]),
            )
        else:
            self.map_directive.parse(parser, op)
            map = op.attrs[key]
            if isinstance(map, AffineMap) and len(map.results) > 1 and not has_keyword:
                raise parser.create_error(
                    f"a bound with several results needs `{self.keyword}`", start
                )

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        map = get_map_attr(op, self.map_directive.key)
        if len(map.results) > 1:
            printer.write(" " + self.keyword)
        elif map.dim_count + map.symbol_count == 0 and map.results[0].kind == affine.CONSTANT:
            printer.write(f" {map.results[0].value}")
            return
        elif (map.dim_count, map.symbol_count) == (0, 1) and map.results[0].kind == affine.SYMBOL:
            printer.write(" ")
            printer.print_value(op.get_operand(self.map_directive.group))
            return
        self.map_directive.print(printer, op)

    @override
    def get_elided_attrs(self) -> list[str]:
        return self.map_directive.get_elided_attrs()


@final
class Step(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        op.set_attr(
            "step", get_integer_attr(parser.parse_integer() if parser.accept("step") else 1, INDEX)
        )

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if op.get_int_attr("step") != 1:
            printer.write(f" step {op.get_int_attr('step')}")

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["step"]


@final
class ParallelBounds(Directive):
    """`(0, max(%i, 4))`."""

    def __init__(self, side: str, keyword: str) -> None:
        self.side = side
        self.keyword = keyword

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        map, lengths, names = parser.parse_affine_bounds(self.keyword)
        op.set_attr(f"{self.side}BoundsMap", map)
        groups = get_dense_attr(lengths, get_tensor_type((len(lengths),), I32))
        op.set_attr(f"{self.side}BoundsGroups", groups)
        for name, position in names:
            parser.add_named_operand(op, 0, name, position)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        dims, operands = (
            get_map_attr(op, f"{self.side}BoundsMap").dim_count,
            get_parallel_operands(op, self.side),
        )
        bounds: list[str] = []
        for group in get_parallel_bounds(op, self.side):
            text = _format_exprs(group, dims, operands)
            bounds.append(text if len(group) == 1 else f"{self.keyword}({text})")
        printer.write(f" ({', '.join(bounds)})")

    @override
    def get_elided_attrs(self) -> list[str]:
        return [f"{self.side}BoundsMap", f"{self.side}BoundsGroups"]


@final
class ParallelSteps(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        steps = [1] * len(parser.named_arguments)
        if parser.accept("step"):
            start, exprs = parser.offset, parser.parse_affine_map_of_ssa_ids()[0].results
            if any(expr.kind != affine.CONSTANT for expr in exprs):
                raise parser.create_error("steps must be constant integers", start)
            steps = [expr.value for expr in exprs]
        op.set_attr("steps", get_array_attr([get_integer_attr(step) for step in steps]))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        steps = get_parallel_steps(op)
        if steps.count(1) < len(steps):
            printer.write(f" step ({', '.join(map(str, steps))})")

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["steps"]


@final
class Reductions(Directive):
    """`reduce ("addf", ...)`."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        kinds: list[Attribute] = []
        if parser.accept("reduce"):
            parser.expect("(")
            while not kinds or parser.accept(","):
                start = parser.offset
                try:
                    kinds.append(ATOMIC_KINDS.parse_attr(parser.parse_string()))
                except IRError as error:
                    raise error.set_default_offset(start) from None
            parser.expect(")")
        op.set_attr("reductions", get_array_attr(kinds))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        kinds = [
            quote_string(ATOMIC_KINDS.get_keyword(kind))
            for kind in op.get_array_items("reductions")
        ]
        if kinds:
            printer.write(f" reduce ({', '.join(kinds)})")

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["reductions"]
