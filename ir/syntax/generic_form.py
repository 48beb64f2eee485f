"""The generic form, which every op has: `"name"(operands) <{properties}> (regions) : type`."""

from typing import TYPE_CHECKING, Final

from ir.core import traits
from ir.core.attributes import (
    Attributes,
    DenseIntArrayAttr,
    DictAttr,
    get_int_array_attr,
    quote_string,
)
from ir.core.constraints import KEEP_AS_DISCARDABLE, SINGLE, VARIADIC
from ir.core.dense_elements import DenseElementsAttr
from ir.core.diagnostics import IRError
from ir.core.op_definition import OpDefinition, ValueGroup, distribute_group_sizes
from ir.core.operation import Block, Operation, get_types
from ir.core.types import I32
from ir.syntax import unknown_ops
from ir.syntax.legacy_syntax import format_legacy_syntax_hint

if TYPE_CHECKING:
    from ir.syntax.parser import Parser
    from ir.syntax.printer import Printer

# The key in `attrs` of an unregistered op's properties. No attribute has an empty name.
PROPERTIES: Final = ""
_SEGMENTS: Final = "operandSegmentSizes"
_LEGACY_SEGMENTS: Final = "operand_segment_sizes"  # mlir-opt 22 still accepts this name.


def parse_generic_op(parser: Parser) -> Operation:
    start = parser.offset
    definition = _resolve_definition(parser, parser.parse_string(), start)
    op = Operation(definition, start)
    is_registered = not definition.has_any_trait(traits.UNREGISTERED)
    if not parser.templates.apply(parser, op):
        _parse_after_name(parser, op)
        is_context_free = not (op.regions or op.successors)
        if is_registered:
            apply_declaration(parser, op, definition.has_segment_sizes)
        if is_context_free:
            parser.templates.record(parser, op)
    if is_registered:
        parser.version_inference.inspect_op(op, is_generic=True)
    return op


def _parse_after_name(parser: Parser, op: Operation) -> None:
    parser.expect("(")
    uses = parser.parse_operand_list(op, 0)
    parser.expect(")")
    if parser.accept("["):
        successors = [parser.parse_successor()]
        while parser.accept(","):
            successors.append(parser.parse_successor())
        parser.expect("]")
        op.successors = tuple(successors)
    if parser.accept("<"):
        properties = parser.parse_attribute()
        parser.expect(">")
        if op.definition.has_any_trait(traits.UNREGISTERED):
            op.set_attr(PROPERTIES, properties)
        elif isinstance(properties, DictAttr):
            parser.add_attrs(op, properties.entries)
        else:
            raise op.create_error("expects a dictionary of properties")
    if parser.accept("("):
        parser.parse_region(op, implicit=False)
        while parser.accept(","):
            parser.parse_region(op, implicit=False)
        parser.expect(")")
    parser.parse_optional_attr_dict(op)
    parser.expect(":")
    parser.resolve_operand_types(uses, parser.parse_parenthesized_types())
    parser.expect("->")
    for type in parser.parse_result_types():
        op.add_result(type)


def _resolve_definition(parser: Parser, name: str, source_offset: int) -> OpDefinition:
    registry = parser.registry
    definition = registry.lookup(name)
    if definition is not None:
        return definition
    if not name:
        raise IRError("empty operation name is invalid", source_offset)
    return unknown_ops.get_unregistered_op(name, registry, source_offset)


def apply_declaration(parser: Parser, op: Operation, has_segment_sizes: bool) -> None:
    """Check the operand, result, region and successor counts of `op`, and group its operands.

    If `has_segment_sizes`, an attribute of `op` states the group sizes.
    """
    definition, uses = op.definition, op.op_operands
    if has_segment_sizes and (definition.group_operands is None or _SEGMENTS in op.attrs):
        key = _LEGACY_SEGMENTS if _LEGACY_SEGMENTS in op.attrs else _SEGMENTS
        segment_sizes = op.attrs.get(key) or get_int_array_attr([0] * len(definition.operands), I32)
        if isinstance(segment_sizes, DenseElementsAttr):
            raise op.create_error(
                format_legacy_syntax_hint(
                    f"with a dense `{key}`", f"`{_SEGMENTS} = array<i32: ...>`"
                )
            )
        if not isinstance(segment_sizes, DenseIntArrayAttr) or len(segment_sizes.values) != len(
            definition.operands
        ):
            raise op.create_error(f"requires '{_SEGMENTS}' with {len(definition.operands)} entries")
        if uses and key not in op.attrs:
            raise op.create_error(f"requires attribute '{_SEGMENTS}'")
        op.set_attr(key, None)
        sizes = list(segment_sizes.values)
    elif definition.group_operands is not None:
        sizes = definition.group_operands(op)
    else:
        sizes = distribute_group_sizes(
            len(definition.operands), definition.variadic_operands, len(uses)
        )
    _check_sizes(op, definition.operands, sizes, len(uses), "operands")
    index = 0
    for group_index, size in enumerate(sizes):
        for offset in range(size):
            uses[index].group_index, uses[index].index_in_group = group_index, offset
            index += 1
    count = len(op.results)
    sizes = distribute_group_sizes(len(definition.results), definition.variadic_results, count)
    _check_sizes(op, definition.results, sizes, count, "results")
    if definition.implicit_regions is not None:
        for region in op.regions:
            for block in region.blocks:
                parser.explicit_bodies.append((op, _compute_body_fingerprint(block)))
                for child in block.ops:
                    child.erase()
        op.regions = ()
    else:
        _check_count(op, definition.regions, len(op.regions), "regions")
    _check_count(op, definition.successors, len(op.successors), "successors")


def _compute_body_fingerprint(block: Block) -> str:
    """Return a summary of the dataflow in `block`. Constants are ignored: they may be hoisted."""
    numbers = {value: index for index, value in enumerate(block.arguments)}
    op_signatures: list[str] = []
    for op in block.ops:
        if not op.definition.has_any_trait(traits.CONSTANT_LIKE):
            op_signatures.append(f"{op.name}{[numbers.get(value, -1) for value in op.operands]}")
            for result in op.results:
                numbers[result] = len(numbers)
    return " ".join(op_signatures)


def verify_explicit_body(op: Operation, fingerprint: str) -> None:
    """Check that the region written for `op`, with `fingerprint`, equals its implicit region."""
    build_regions = op.definition.implicit_regions
    if (
        build_regions is not None
        and _compute_body_fingerprint(build_regions(op).body) != fingerprint
    ):
        raise op.create_error("has another body than its implicit region; use 'linalg.generic'")


def _check_sizes(
    op: Operation, groups: list[ValueGroup], sizes: list[int], count: int, role: str
) -> None:
    for group in groups:
        size, arity = sizes[group.index], group.constraint.arity
        if size < (1 if arity == SINGLE else 0) or (size > 1 and arity != VARIADIC):
            raise op.create_error(f"cannot have {size} values in `{group.name}`")
    if sum(sizes) != count:
        raise op.create_error(f"expects {sum(sizes)} {role}, but has {count}")


def _check_count(op: Operation, names: tuple[str, ...], count: int, role: str) -> None:
    is_variadic = len(names) > 0 and names[-1].endswith("*")
    if count != len(names) and not (is_variadic and count >= len(names) - 1):
        raise op.create_error(f"expects {len(names) - is_variadic} {role}, but has {count}")


def _split_attrs(
    op: Operation, expanded_op: Operation, version: int
) -> tuple[Attributes, Attributes]:
    """Return the properties and the discardable attributes of `op` in LLVM `version`."""
    definition = op.definition
    properties: Attributes = {}
    discardable_attrs = expanded_op.get_discardable_attrs()
    for name, spec in definition.attrs.items():
        if version >= spec.first_version:
            if (value := expanded_op.get_attr(name)) is not None:
                properties[name] = value
        elif spec.fallback == KEEP_AS_DISCARDABLE and name in op.attrs:
            discardable_attrs[name] = op.attrs[name]
    if definition.has_segment_sizes:
        properties[_SEGMENTS] = get_int_array_attr(op.get_group_sizes(), I32)
    return properties, discardable_attrs


def print_generic_op(printer: Printer, op: Operation) -> None:
    printer.write(quote_string(op.name) + "(")
    printer.print_values(op.operands)
    printer.write(")")
    if op.successors:
        printer.write(
            "[" + ", ".join([printer.get_block_name(block) for block in op.successors]) + "]"
        )
    properties_placeholder = printer.reserve_placeholder()
    regions = printer.get_regions(op)
    for region in regions:
        printer.write(", " if region.index else " (")
        printer.print_region(region, terminator=True)
    if regions:
        printer.write(")")
    attrs_placeholder = printer.reserve_placeholder()
    printer.write(" : ")
    printer.print_function_type(get_types(op.operands), get_types(op.results))
    # The expanded op also has the attributes that are implicit in `op`.
    expanded_op = printer.names.expanded_ops.get(op, op)
    properties, discardable_attrs = _split_attrs(op, expanded_op, printer.mlir_version)
    if properties:
        printer.fill_placeholder(
            properties_placeholder, [" <", *printer.get_attr_dict_chunks(properties), ">"]
        )
    elif PROPERTIES in discardable_attrs:
        printer.fill_placeholder(
            properties_placeholder,
            [" <", *printer.get_attribute_chunks(discardable_attrs.pop(PROPERTIES)), ">"],
        )
    if discardable_attrs:
        printer.fill_placeholder(
            attrs_placeholder, [" ", *printer.get_attr_dict_chunks(discardable_attrs)]
        )
