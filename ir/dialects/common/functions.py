"""The syntax, attributes and verifiers that the function ops of all dialects share."""

from typing import Final, final, override

from ir.core.attributes import (
    ArrayAttr,
    Attributes,
    DictAttr,
    get_array_attr,
    get_dict_attr,
    get_string_attr,
)
from ir.core.constraints import (
    DICT_ARRAY,
    FUNCTION_TYPE_ATTR,
    STRING_ATTR,
    SYMBOL_NAME,
    Property,
    optional_attr,
)
from ir.core.operation import NO_ATTRS, Operation, Region, Value
from ir.core.symbols import is_public
from ir.core.traits import FUNCTION_RETURN, ISOLATED, MULTI_BLOCK, OPTIONAL_REGIONS, SYMBOL
from ir.core.types import FunctionType, Type, intern_function_type
from ir.core.verifier import require, require_types
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer

# Marks a leading argument as an arena, and gives the alignment that the caller must provide.
ARENA_ALIGNMENT: Final = "oneshot.arena_alignment"
# For each result of an IREE function or call, the operand whose storage it reuses, or -1.
TIED_OPERANDS: Final = "tied_operands"
CALL_ATTRS: Final[dict[str, Property]] = {
    "arg_attrs": optional_attr(DICT_ARRAY),
    "res_attrs": optional_attr(DICT_ARRAY),
}
FUNCTION_ATTRS: Final[dict[str, Property]] = {
    "sym_name": SYMBOL_NAME,
    "function_type": FUNCTION_TYPE_ATTR,
    "sym_visibility": optional_attr(STRING_ATTR),
    **CALL_ATTRS,
}
FUNCTION_TRAITS: Final = ISOLATED | SYMBOL | MULTI_BLOCK | OPTIONAL_REGIONS
FUNCTION_FORMAT: Final = "visibility $sym_name signature attr-dict-with-keyword body"


def get_function_type(function: Operation) -> FunctionType:
    """Return the signature of `function`, which must have a builtin function type."""
    interface = function.definition.function
    attribute = function.attrs["function_type" if interface is None else interface.type_attr]
    assert isinstance(attribute, FunctionType)
    return attribute


def get_semantics_name(op: Operation) -> str:
    """Return the name of `op`; for a declared call or return, that of its `func` counterpart."""
    definition = op.definition
    if definition.call is not None and not definition.call.is_indirect:
        return "func.call"
    return "func.return" if definition.has_any_trait(FUNCTION_RETURN) else definition.name


def is_external(function: Operation) -> bool:
    """Return whether `function` is a declaration without a body."""
    return not function.regions[0].blocks


def get_arg_or_result_attrs(function: Operation, key: str, index: int) -> Attributes:
    """Return the attributes of argument (`key` is "arg_attrs") or result ("res_attrs") `index`."""
    array = function.attrs.get(key)
    if not isinstance(array, ArrayAttr) or index >= len(array.items):
        return NO_ATTRS
    attribute = array.items[index]
    return attribute.entries if isinstance(attribute, DictAttr) else NO_ATTRS


def set_arg_or_result_attrs(function: Operation, key: str, attrs: list[Attributes]) -> None:
    if any(len(entries) > 0 for entries in attrs):
        function.set_attr(key, get_array_attr([get_dict_attr(entries) for entries in attrs]))
    elif key in function.attrs:
        function.set_attr(key, None)


def verify_function(op: Operation) -> None:
    type = get_function_type(op)
    _verify_arg_or_result_attrs(op, "arg_attrs", len(type.inputs))
    _verify_arg_or_result_attrs(op, "res_attrs", len(type.results))
    if is_external(op):
        require(not is_public(op), op, "symbol declaration cannot have public visibility")
    else:
        require_types(op, op.body.arguments, list(type.inputs), "entry block argument")


def _verify_arg_or_result_attrs(op: Operation, key: str, count: int) -> None:
    if key not in op.attrs:
        return
    require(len(op.get_array_items(key)) == count, op, f"expects {count} entries in '{key}'")
    for index in range(count):
        for name in get_arg_or_result_attrs(op, key, index):
            require("." in name, op, "arguments and results may only have dialect attributes")


def verify_return(op: Operation) -> None:
    require_types(
        op, op.operands, list(get_function_type(op.parent_block.owner).results), "operand"
    )


@final
class VisibilityDirective(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.is_at("private") or parser.is_at("public") or parser.is_at("nested"):
            parser.set_attr(op, "sym_visibility", get_string_attr(parser.parse_keyword()))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if "sym_visibility" in op.attrs:
            printer.write(" " + op.get_str_attr("sym_visibility"))

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["sym_visibility"]


@final
class ParsedSignature:
    """`(%a: t {attrs}, ...) -> (u {attrs})`; a declaration has no names."""

    def __init__(
        self,
        parser: Parser,
        op: Operation,
        allow_variadic: bool = False,
        parses_results: bool = True,
    ) -> None:
        self.inputs: list[Type] = []
        self.results: list[Type] = []
        self.is_variadic = False
        parser.named_arguments = arguments = []
        attrs: list[Attributes] = []
        parser.expect("(")
        has_names = parser.is_at("%")
        while not parser.is_at(")") and not self.is_variadic and (not attrs or parser.accept(",")):
            self.is_variadic = allow_variadic and parser.accept("...")
            if self.is_variadic:
                break
            argument = parser.parse_typed_argument() if has_names else Value(parser.parse_type())
            attrs.append(parser.parse_attr_dict() if parser.is_at("{") else NO_ATTRS)
            argument.location = parser.parse_optional_location()
            self.inputs.append(argument.type)
            if has_names:
                arguments.append(argument)
        parser.expect(")")
        set_arg_or_result_attrs(op, "arg_attrs", attrs)
        if parses_results and parser.accept("->"):
            self._parse_results(parser, op)

    def _parse_results(self, parser: Parser, op: Operation) -> None:
        if not parser.accept("("):
            self.results.append(parser.parse_type())
            return
        attrs: list[Attributes] = []
        while not parser.is_at(")") and (not attrs or parser.accept(",")):
            self.results.append(parser.parse_type())
            attrs.append(parser.parse_attr_dict() if parser.is_at("{") else NO_ATTRS)
        parser.expect(")")
        set_arg_or_result_attrs(op, "res_attrs", attrs)


def print_signature(
    printer: Printer, op: Operation, type: FunctionType, variadic: bool = False
) -> None:
    printer.write("(")
    for index, input in enumerate(type.inputs):
        if index:
            printer.write(", ")
        attrs = get_arg_or_result_attrs(op, "arg_attrs", index)
        if is_external(op):
            _print_type(printer, input, attrs)
        else:
            printer.print_typed_argument(op.body.arguments[index], attrs)
    printer.write(")" if not variadic else ", ...)" if type.inputs else "...)")
    if "res_attrs" in op.attrs and type.results:
        for index, result in enumerate(type.results):
            printer.write(", " if index else " -> (")
            _print_type(printer, result, get_arg_or_result_attrs(op, "res_attrs", index))
        printer.write(")")
    elif type.results:
        printer.write(" -> ")
        printer.print_result_types(type.results)


def _print_type(printer: Printer, type: Type, attrs: Attributes) -> None:
    printer.print_attribute(type)
    if attrs:
        printer.write(" " + printer.format_attr_dict(attrs))


@final
class SignatureDirective(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parsed = ParsedSignature(parser, op)
        key = (tuple(parsed.inputs), tuple(parsed.results))
        type = parser.directive_cache.get(key)
        if not isinstance(type, FunctionType):
            type = parser.directive_cache[key] = intern_function_type(parsed.inputs, parsed.results)
        parser.set_attr(op, "function_type", type)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        print_signature(printer, op, get_function_type(op))

    @override
    def get_elided_attrs(self) -> list[str]:
        return ["function_type", "arg_attrs", "res_attrs"]


@final
class FunctionBodyDirective(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start = parser.offset
        if not parser.is_at("{") or parser.is_at("{-#"):
            op.add_region(Region())
        elif not parser.parse_region(op, parser.named_arguments).blocks:
            raise parser.create_error("expected non-empty function body", start)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if not is_external(op):
            printer.write(" ")
            printer.print_region(op.regions[0], arguments=False)


FUNCTION_SYNTAX: Final[dict[str, Directive]] = {
    "visibility": VisibilityDirective(),
    "signature": SignatureDirective(),
    "body": FunctionBodyDirective(),
}


def is_function_argument(value: Value) -> bool:
    """Return whether `value` is an argument of the entry block of a function."""
    block = value.block
    if block is None:
        return False
    return block.owner.definition.function is not None and block is block.owner.body


def get_enclosing_function(op: Operation | None) -> Operation | None:
    while op is not None and op.definition.function is None:
        op = op.parent
    return op
