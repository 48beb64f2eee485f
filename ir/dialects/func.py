"""The func dialect."""

from typing import Final, final, override

from ir.core.constraints import (
    ANY,
    FUNCTION,
    SYMBOL_REF,
    UNIT_ATTR,
    Property,
    introduced_in,
    variadic,
)
from ir.core.interfaces import CallLike, FunctionLike
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, get_types
from ir.core.symbols import SymbolTableCollection
from ir.core.traits import CONSTANT_LIKE, FUNCTION_REFERENCE, FUNCTION_RETURN, PURE, YIELD_TRAITS
from ir.core.types import FunctionType
from ir.core.verifier import require, require_types
from ir.dialects.bufferization import verify_argument_attrs
from ir.dialects.common.functions import (
    CALL_ATTRS,
    FUNCTION_ATTRS,
    FUNCTION_FORMAT,
    FUNCTION_SYNTAX,
    FUNCTION_TRAITS,
    get_function_type,
    verify_function,
    verify_return,
)
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.versioned_directives import PropertyDict


def resolve_callee(op: Operation, symbols: SymbolTableCollection, key: str = "callee") -> Operation:
    """Return the function that the attribute `key` of `op` references, or raise IRError."""
    callee = symbols.lookup(op, op.attrs[key])
    if callee is None or callee.definition.function is None:
        raise op.create_error(f"'{op.attrs[key].text[1:]}' does not reference a valid function")
    return callee


def get_return_ops(function: Operation) -> list[Operation]:
    """Return the terminators that return from `function`, in block order."""
    return [
        block.terminator
        for block in function.regions[0].blocks
        if block.terminator.definition.has_any_trait(FUNCTION_RETURN)
    ]


def _verify_function(op: Operation) -> None:
    verify_function(op)
    verify_argument_attrs(op)


def _verify_call(op: Operation, symbols: SymbolTableCollection) -> None:
    type = get_function_type(resolve_callee(op, symbols))
    require_types(op, op.operands, list(type.inputs), "operand")
    require_types(op, op.results, list(type.results), "result")


def _verify_call_indirect(op: Operation) -> None:
    type = op.get_operand("callee").type
    assert isinstance(type, FunctionType)
    require_types(op, op.get_operands("arguments"), list(type.inputs), "argument")
    require_types(op, op.results, list(type.results), "result")


def _verify_constant(op: Operation, symbols: SymbolTableCollection) -> None:
    type = get_function_type(resolve_callee(op, symbols, "value"))
    require(type is op.result.type, op, "reference to function with mismatched type")


@final
class _CalleeType(Directive):
    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        start, type = parser.offset, parser.parse_type()
        if not isinstance(type, FunctionType):
            raise parser.create_error("expected a function type", start)
        parser.resolve_operand_types(op.op_operands, [type, *type.inputs])
        parser.add_results(op, list(type.results))

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        printer.write(" ")
        printer.print_function_type(get_types(op.get_operands("arguments")), get_types(op.results))


_NO_INLINE: Final[Property] = introduced_in(20, UNIT_ATTR)
_INDIRECT_CALL_ATTRS: Final[dict[str, Property]] = {
    name: introduced_in(21, spec) for name, spec in CALL_ATTRS.items()
}
_DIRECT_CALL_ATTRS: Final[dict[str, Property]] = {**_INDIRECT_CALL_ATTRS, "no_inline": _NO_INLINE}

FUNC: Final[OpDefinition] = OpDefinition(
    "func.func",
    FUNCTION_FORMAT,
    attrs={**FUNCTION_ATTRS, "no_inline": _NO_INLINE},
    regions=("body",),
    traits=FUNCTION_TRAITS,
    function=FunctionLike(),
    custom=FUNCTION_SYNTAX,
    default_dialect="func",
    verify=_verify_function,
)
RETURN: Final[OpDefinition] = OpDefinition(
    "func.return",
    "attr-dict ($operands^ `:` type($operands))?",
    operands={"operands": variadic(ANY)},
    traits=YIELD_TRAITS | FUNCTION_RETURN,
    parents=("func.func",),
    verify=verify_return,
)
CALL: Final[OpDefinition] = OpDefinition(
    "func.call",
    "$callee `(` $operands `)` properties attr-dict `:` functional-type($operands, results)",
    operands={"operands": variadic(ANY)},
    results={"results": variadic(ANY)},
    attrs={"callee": SYMBOL_REF, **_DIRECT_CALL_ATTRS},
    custom={"properties": PropertyDict(_DIRECT_CALL_ATTRS)},
    call=CallLike("callee", "operands"),
    verify_symbols=_verify_call,
)
CALL_INDIRECT: Final[OpDefinition] = OpDefinition(
    "func.call_indirect",
    "$callee `(` $arguments `)` properties attr-dict `:` callee-type",
    operands={"callee": FUNCTION, "arguments": variadic(ANY)},
    results={"results": variadic(ANY)},
    attrs=_INDIRECT_CALL_ATTRS,
    call=CallLike("callee", "arguments", is_indirect=True),
    custom={"callee-type": _CalleeType(), "properties": PropertyDict(_INDIRECT_CALL_ATTRS)},
    verify=_verify_call_indirect,
)
CONSTANT: Final[OpDefinition] = OpDefinition(
    "func.constant",
    "attr-dict $value `:` type($result)",
    results={"result": ANY},
    attrs={"value": SYMBOL_REF},
    traits=PURE | CONSTANT_LIKE | FUNCTION_REFERENCE,
    verify_symbols=_verify_constant,
    name_hint="f",
)
