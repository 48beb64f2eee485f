"""The ml_program dialect: global state, and graphs whose effects are ordered by tokens."""

from typing import Final, final, override

from ir.core import constraints as c
from ir.core.attributes import SymbolRefAttr
from ir.core.constraints import ANY, optional_attr, variadic
from ir.core.interfaces import CAPTURE, READ, WRITE, GlobalAccess, GlobalAccessKind, GlobalVariable
from ir.core.interning import Attribute
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, Value
from ir.core.symbols import SymbolTableCollection, find_nearest_symbol_table
from ir.core.traits import GRAPH_REGIONS, MULTI_BLOCK, PURE, SYMBOL, YIELD_TRAITS
from ir.core.types import Type, get_opaque_type
from ir.core.verifier import require
from ir.dialects.bufferization import verify_argument_attrs
from ir.dialects.common.functions import (
    FUNCTION_ATTRS,
    FUNCTION_FORMAT,
    FUNCTION_SYNTAX,
    FUNCTION_TRAITS,
    VisibilityDirective,
    verify_function,
    verify_return,
)
from ir.syntax.directives import Directive
from ir.syntax.parser import Parser
from ir.syntax.printer import Printer
from ir.syntax.ssa_names import sanitize_name

TOKEN_TYPE: Final[Type] = get_opaque_type("!ml_program.token")
_TOKEN: Final = c.exact_type(TOKEN_TYPE)
_REFERENCE: Final[dict[str, c.Property]] = {"global": c.SYMBOL_REF}
_LOAD: Final = GlobalAccess(GlobalAccessKind.LOAD, "global")
_STORE: Final = GlobalAccess(GlobalAccessKind.STORE, "global")


def is_extern(value: Attribute | None) -> bool:
    """Return whether the initial `value` of a global is supplied from outside the program."""
    return value is not None and value.text.startswith("#ml_program.extern")


def get_global_type(op: Operation) -> Type:
    type = op.attrs["type"]
    assert isinstance(type, Type)
    return type


def resolve_global(op: Operation, symbols: SymbolTableCollection) -> Operation:
    """Return the global that the load or store `op` references, in any enclosing module."""
    reference, scope = op.attrs["global"], op
    while scope.parent is not None:
        global_op = symbols.lookup(scope, reference)
        if global_op is not None and global_op.definition is GLOBAL:
            return global_op
        scope = find_nearest_symbol_table(scope)
    raise op.create_error(f"undefined global: {reference}")


def _verify_global(op: Operation) -> None:
    is_valid = "is_mutable" in op.attrs or "value" in op.attrs
    require(is_valid, op, "immutable global must have an initial value")


def _verify_load(op: Operation, symbols: SymbolTableCollection) -> None:
    global_op = resolve_global(op, symbols)
    if op.definition is GLOBAL_LOAD_CONST and "is_mutable" in global_op.attrs:
        raise op.create_error(f"cannot load as const from mutable global {op.attrs['global']}")
    if get_global_type(global_op) is not op.result.type:
        raise op.create_error(
            f"cannot load from global typed '{get_global_type(global_op)}' as '{op.result.type}'"
        )


def _verify_store(op: Operation, symbols: SymbolTableCollection) -> None:
    global_op, stored_type = resolve_global(op, symbols), op.op_operands[0].value.type
    if "is_mutable" not in global_op.attrs:
        raise op.create_error(f"cannot store to an immutable global {op.attrs['global']}")
    if get_global_type(global_op) is not stored_type:
        raise op.create_error(
            f"cannot store to a global typed '{get_global_type(global_op)}' from '{stored_type}'"
        )


def _get_load_name_hint(value: Value) -> str:
    reference = value.owner.attrs["global"]
    assert isinstance(reference, SymbolRefAttr)
    return sanitize_name(reference.path[-1])


@final
class _Ordering(Directive):
    """`ordering(%token, ... -> !ml_program.token)`, with `()` for no tokens."""

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        parser.expect("ordering")
        parser.expect("(")
        if parser.accept("("):
            parser.expect(")")
        else:
            parser.parse_operand_list(op, op.get_group_index("tokens"))
        parser.expect("->")
        parser.add_result(op, parser.parse_type(), op.get_group_index("token"))
        parser.expect(")")

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        tokens = op.get_operands("tokens")
        printer.write(" ordering(" if tokens else " ordering(()")
        printer.print_values(tokens)
        printer.write(f" -> {TOKEN_TYPE})")


def _verify_function(op: Operation) -> None:
    verify_function(op)
    verify_argument_attrs(op)


def _define_function(name: str, traits: int) -> OpDefinition:
    return OpDefinition(
        f"ml_program.{name}",
        FUNCTION_FORMAT,
        attrs=FUNCTION_ATTRS,
        regions=("body",),
        traits=traits,
        custom=FUNCTION_SYNTAX,
        verify=_verify_function,
    )


def _define_return(name: str, parent: OpDefinition) -> OpDefinition:
    return OpDefinition(
        f"ml_program.{name}",
        "attr-dict ($operands^ `:` type($operands))?",
        operands={"operands": variadic(ANY)},
        traits=YIELD_TRAITS,
        parents=(parent.name,),
        verify=verify_return,
    )


def _define_load(name: str, *, is_constant: bool) -> OpDefinition:
    return OpDefinition(
        f"ml_program.{name}",
        "$global `:` type($result) attr-dict",
        results={"result": ANY},
        attrs=_REFERENCE,
        traits=PURE if is_constant else 0,
        implicit_effects=0 if is_constant else READ,
        global_access=_LOAD,
        verify_symbols=_verify_load,
        name_hint=_get_load_name_hint,
    )


GLOBAL: Final[OpDefinition] = OpDefinition(
    "ml_program.global",
    "visibility (`mutable` $is_mutable^)? $sym_name (`(` $value^ `)`)? `:` $type attr-dict",
    attrs={
        "sym_name": c.SYMBOL_NAME,
        "type": c.TYPE_ATTR,
        "is_mutable": c.UNIT_ATTR,
        "value": optional_attr(c.ANY_ATTR),
        "sym_visibility": optional_attr(c.STRING_ATTR),
    },
    traits=SYMBOL,
    global_variable=GlobalVariable("value", mutable_attr="is_mutable"),
    custom={"visibility": VisibilityDirective()},
    verify=_verify_global,
)
GLOBAL_LOAD: Final[OpDefinition] = _define_load("global_load", is_constant=False)
GLOBAL_LOAD_CONST: Final[OpDefinition] = _define_load("global_load_const", is_constant=True)
GLOBAL_STORE: Final[OpDefinition] = OpDefinition(
    "ml_program.global_store",
    "$global `=` $value `:` type($value) attr-dict",
    operands={"value": ANY},
    attrs=_REFERENCE,
    effects={"value": CAPTURE},
    implicit_effects=WRITE,
    global_access=_STORE,
    verify_symbols=_verify_store,
)
GLOBAL_LOAD_GRAPH: Final[OpDefinition] = OpDefinition(
    "ml_program.global_load_graph",
    "$global ordering `:` type($result) attr-dict",
    operands={"tokens": variadic(_TOKEN)},
    results={"result": ANY, "token": _TOKEN},
    attrs=_REFERENCE,
    implicit_effects=READ,
    global_access=_LOAD,
    custom={"ordering": _Ordering()},
    verify_symbols=_verify_load,
    name_hint=lambda value: "produceToken" if value.index else "result",
)
GLOBAL_STORE_GRAPH: Final[OpDefinition] = OpDefinition(
    "ml_program.global_store_graph",
    "$global `=` $value ordering `:` type($value) attr-dict",
    operands={"value": ANY, "tokens": variadic(_TOKEN)},
    results={"token": _TOKEN},
    attrs=_REFERENCE,
    effects={"value": CAPTURE},
    implicit_effects=WRITE,
    global_access=_STORE,
    custom={"ordering": _Ordering()},
    verify_symbols=_verify_store,
)
TOKEN: Final[OpDefinition] = OpDefinition(
    "ml_program.token", "attr-dict", results={"token": _TOKEN}, traits=PURE
)
FUNC: Final[OpDefinition] = _define_function("func", FUNCTION_TRAITS)
SUBGRAPH: Final[OpDefinition] = _define_function(
    "subgraph", FUNCTION_TRAITS & ~MULTI_BLOCK | GRAPH_REGIONS
)
RETURN: Final[OpDefinition] = _define_return("return", FUNC)
OUTPUT: Final[OpDefinition] = _define_return("output", SUBGRAPH)
