"""The retained source text of an opaque op: an op whose custom syntax has no known format."""

from enum import Enum
from typing import Final, final

from ir.core.attributes import ArrayAttr, SymbolRefAttr
from ir.core.interning import Attribute
from ir.core.locations import Location
from ir.core.operation import Operation
from ir.core.types import Type, get_opaque_type

# Keys in the `attrs` of an opaque op, so that a clone keeps them. They are never printed.
SYNTAX_KEY: Final = "\0syntax"
SYMBOLS_KEY: Final = "\0symbols"  # An array of the symbol references in the text.

# The type of a value that only opaque ops use, if their text does not determine it.
UNKNOWN_TYPE: Final[Type] = get_opaque_type("!oneshot.unknown")


class FragmentKind(Enum):
    TEXT = 0
    NEWLINE = 1  # `text` is the indentation relative to the op's first line.
    OPERAND = 2
    ARGUMENT = 3  # The name of an entry block argument of the next region.
    ARGUMENT_LOCATION = 4
    REGION = 5
    SUCCESSOR = 6
    ALIAS = 7  # `text` is the name of the alias, and `attribute` its value.
    LOCATION = 8


@final
class Fragment:
    """A part of an opaque op's text. `index` selects an operand, argument, region or successor."""

    def __init__(self, kind: FragmentKind, text: str = "", index: int = 0) -> None:
        self.kind = kind
        self.text = text
        self.index = index
        self.attribute: Attribute | None = None
        self.location: Location | None = None


@final
class OpaqueSyntax(Attribute):
    """The text of one opaque op, from its name to its end. It is not interned."""

    def __init__(self) -> None:
        super().__init__("<custom syntax>")
        self.fragments: list[Fragment] = []
        # The indices of the regions whose entry block has a label.
        self.labeled_regions: set[int] = set()
        # The indices of the regions whose arguments have the names of the previous region's.
        self.inheriting_regions: set[int] = set()
        # For each operand, the keyword before its parentheses, such as `outs`, or "".
        self.operand_keywords: list[str] = []
        # The indices of the results whose type is a guess, made only to track their aliases.
        self.guessed_results: list[int] = []
        self.defines_symbol = False  # Whether the op looks like a function or a module.
        # The operand types and then the result types, as parsed. The text is valid only for these.
        self.signature: list[Type] = []


def get_opaque_syntax(op: Operation) -> OpaqueSyntax | None:
    """Return the retained text of `op`, or None if `op` is not opaque."""
    syntax = op.attrs.get(SYNTAX_KEY)
    return syntax if isinstance(syntax, OpaqueSyntax) else None


def get_symbol_references(op: Operation) -> list[SymbolRefAttr]:
    """Return the symbol references among the attributes of `op`, or in its text if it is opaque."""
    symbols = op.attrs.get(SYMBOLS_KEY)
    if isinstance(symbols, ArrayAttr):
        return [item for item in symbols.items if isinstance(item, SymbolRefAttr)]
    return [attribute for attribute in op.attrs.values() if isinstance(attribute, SymbolRefAttr)]


def get_opaque_symbol_name(op: Operation) -> str | None:
    """Return the name of the symbol that `op` appears to define, if `op` is opaque."""
    syntax = get_opaque_syntax(op)
    is_definition = syntax is not None and syntax.defines_symbol
    return get_symbol_references(op)[0].path[0] if is_definition else None


def defines_symbol(op: Operation) -> bool:
    """Return whether `op` has a symbol name, as an attribute or in its text if it is opaque."""
    syntax = get_opaque_syntax(op)
    return "sym_name" in op.attrs or (syntax is not None and syntax.defines_symbol)


def get_signature(op: Operation) -> list[Type]:
    """Return the operand types and then the result types of `op`."""
    return [value.type for value in op.operands + op.results]
