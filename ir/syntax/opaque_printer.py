"""Prints an opaque op as it was written, with the current names of its values and blocks."""

from typing import TYPE_CHECKING

from ir.core.diagnostics import IRError, truncate_text
from ir.core.opaque import (
    SYMBOLS_KEY,
    SYNTAX_KEY,
    UNKNOWN_TYPE,
    FragmentKind,
    OpaqueSyntax,
    get_opaque_syntax,
    get_signature,
)
from ir.core.operation import Operation, Value, walk_pre_order
from ir.syntax.unknown_ops import GENERIC_FORM_HINT

if TYPE_CHECKING:
    from ir.syntax.printer import Printer


def print_opaque_op(printer: Printer, op: Operation, syntax: OpaqueSyntax) -> None:
    """Print `op`, whose retained text is `syntax`, without its result names and its location."""
    _check_types(op, syntax)
    region_index = 0
    for fragment in syntax.fragments:
        kind, index = fragment.kind, fragment.index
        if kind is FragmentKind.TEXT:
            printer.write(fragment.text)
        elif kind is FragmentKind.OPERAND:
            printer.print_value(op.op_operands[index].value)
        elif kind is FragmentKind.NEWLINE:
            printer.print_newline(op)
            printer.write(fragment.text)
        elif kind is FragmentKind.ARGUMENT:
            printer.print_value(op.regions[region_index].blocks[0].arguments[index])
        elif kind is FragmentKind.ARGUMENT_LOCATION:
            printer.print_argument_location(op.regions[region_index].blocks[0].arguments[index])
        elif kind is FragmentKind.REGION:
            _print_region(printer, op, syntax, index)
            region_index += 1
        elif kind is FragmentKind.SUCCESSOR:
            printer.write(printer.get_block_name(op.successors[index]))
        elif fragment.attribute is not None:
            printer.write(printer.format_source_alias(fragment.text, fragment.attribute))
        elif fragment.location is not None:
            printer.write(f"loc({fragment.location.format_expanded()})")
    # The syntax may have no attribute dictionary, so added attributes become a comment.
    added_attrs = printer.format_attr_dict(op.attrs, frozenset([SYNTAX_KEY, SYMBOLS_KEY]))
    if added_attrs:
        printer.print_line_comment(op, added_attrs)


def create_unknown_type_error(value: Value) -> IRError:
    """Return the error for a `value` of an opaque op whose type is needed and not stated."""
    message = (
        f"cannot determine the type of `{truncate_text(value.name)}`, which the unknown op "
        f"'{truncate_text(value.owner.name, 80)}' defines; {GENERIC_FORM_HINT}"
    )
    return IRError(message, value.source_offset)


def check_opaque_ops(root: Operation) -> None:
    """Raise the `IRError` that printing the opaque ops in `root` would raise, if any."""
    for op in walk_pre_order(root):
        if not op.definition.format and (syntax := get_opaque_syntax(op)) is not None:
            _check_types(op, syntax)


def _check_types(op: Operation, syntax: OpaqueSyntax) -> None:
    """Raise `IRError` if `syntax` is invalid for the types of `op`, or a guess would be printed."""
    if get_signature(op) != syntax.signature:
        raise op.create_error(
            "is in unknown custom syntax, so its operand and result types cannot change; "
            f"{GENERIC_FORM_HINT}"
        )
    arguments = [
        value for region in op.regions for block in region.blocks for value in block.arguments
    ]
    untyped_values = [value for value in op.results + arguments if value.type is UNKNOWN_TYPE]
    for value in untyped_values + [op.results[index] for index in syntax.guessed_results]:
        if any(get_opaque_syntax(use.owner) is None for use in value.uses):
            raise create_unknown_type_error(value)


def _print_region(printer: Printer, op: Operation, syntax: OpaqueSyntax, index: int) -> None:
    region = op.regions[index]
    if index in syntax.inheriting_regions:
        previous_arguments = op.regions[index - 1].blocks[0].arguments
        for argument, previous in zip(region.blocks[0].arguments, previous_arguments, strict=True):
            argument.printed_name = previous.printed_name
    has_label = index in syntax.labeled_regions
    printer.print_region(region, arguments=has_label, terminator=has_label)
