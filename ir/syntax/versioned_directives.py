"""The directives for custom syntax that differs between LLVM releases.

Each parses the spelling of every release, records which one it found, and prints the spelling of
the printer's `mlir_version`.
"""

from typing import TYPE_CHECKING, Final, final, override

from ir.core.constraints import AS_FLAG, Property
from ir.core.diagnostics import truncate_text
from ir.core.op_changes import NewAttr, OpChange
from ir.core.operation import Operation
from ir.core.versions import VersionRange, since
from ir.syntax.directives import (
    AttrDirective,
    ContextFreeDirective,
    Directive,
    are_context_free,
    find_first_directive,
)

if TYPE_CHECKING:
    from ir.syntax.parser import Parser
    from ir.syntax.printer import Printer

# The releases in which `attr-dict` cannot hold an op's inherent attributes.
STRICT_PROPERTIES: Final[VersionRange] = since(24)


@final
class InspectChanges(Directive):
    """Ends the format of each op that has `changes`, so that other ops cost nothing. No text."""

    def __init__(self, changes: list[OpChange]) -> None:
        self.concerns_only_attrs = all(isinstance(change, NewAttr) for change in changes)

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if op.attrs or not self.concerns_only_attrs:
            parser.version_inference.inspect_op(op, is_generic=False)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        pass


class VersionedDirective(ContextFreeDirective):
    """A directive that prints attributes only for some releases."""

    def get_printed_attrs(self, version: int) -> list[str]:
        """Return the names of the attributes that `attr-dict` omits for LLVM `version`."""
        raise NotImplementedError


@final
class VersionedFormat(Directive):
    """A part of a format that is `format` in `versions`, and `otherwise` in the other releases.

    The first element of `format` selects between the two. The format compiler replaces this
    declaration by a `VersionSwitch`.
    """

    def __init__(self, versions: VersionRange, format: str, otherwise: str = "") -> None:
        self.versions = versions
        self.format = format
        self.otherwise = otherwise


@final
class VersionSwitch(VersionedDirective):
    """A compiled `VersionedFormat`."""

    def __init__(
        self, versions: VersionRange, elements: list[Directive], other_elements: list[Directive]
    ) -> None:
        self.versions = versions
        self.elements = elements
        self.other_elements = other_elements
        self.first = find_first_directive(elements)

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if self.first.is_next(parser):
            parser.version_inference.record_spelling(self.versions)
            for directive in self.elements:
                directive.parse(parser, op)
        elif self.other_elements:
            parser.version_inference.record_other_spelling(self.versions)
            for directive in self.other_elements:
                directive.parse(parser, op)

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        for directive in self._get_elements(printer.mlir_version):
            directive.print(printer, op)

    @override
    def get_printed_attrs(self, version: int) -> list[str]:
        elements = self._get_elements(version)
        return [name for directive in elements for name in directive.get_elided_attrs()]

    @override
    def is_context_free(self) -> bool:
        return are_context_free(self.elements + self.other_elements)

    def _get_elements(self, version: int) -> list[Directive]:
        return self.elements if self.versions.contains(version) else self.other_elements


@final
class PropertyClauses(VersionedDirective):
    """`name = value` for each of `attrs` that is set, in the releases of `STRICT_PROPERTIES`.

    With `parenthesized`, a clause is printed as `name(value)`. `separator` is printed between
    clauses. The parser accepts the clauses in any order.
    """

    def __init__(
        self, attrs: dict[str, Property], *, parenthesized: bool = False, separator: str = " "
    ) -> None:
        self.clauses = [AttrDirective(name, spec) for name, spec in attrs.items()]
        self.parenthesized = parenthesized
        self.separator = separator

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        while parser.is_at_keyword() and self.parse_clause(parser, op):
            if self.separator != " " and not parser.accept(","):
                break

    def parse_clause(self, parser: Parser, op: Operation) -> bool:
        """Parse one clause into `op` if one is next, and return whether it was."""
        for clause in self.clauses:
            if not parser.is_at(clause.name):
                continue
            if clause.name in op.attrs:
                raise parser.create_error(f"`{clause.name}` occurs more than once")
            parser.expect(clause.name)
            parser.version_inference.record_spelling(STRICT_PROPERTIES)
            is_parenthesized = parser.accept("(")
            if not is_parenthesized and clause.spec.syntax != AS_FLAG:
                parser.expect("=")
            clause.parse(parser, op)
            if is_parenthesized:
                parser.expect(")")
            return True
        return False

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if STRICT_PROPERTIES.contains(printer.mlir_version):
            self.print_clauses(printer, op, " ")

    def print_clauses(self, printer: Printer, op: Operation, prefix: str) -> bool:
        """Print `prefix` and the clauses of `op` if it has any, and return whether it has."""
        has_clauses = False
        for clause in self.clauses:
            if clause.is_present(op):
                printer.write((self.separator if has_clauses else prefix) + clause.name)
                has_clauses = True
                if clause.spec.syntax != AS_FLAG:
                    printer.write("(" if self.parenthesized else " = ")
                    clause.print(printer, op)
                    printer.write(")" if self.parenthesized else "")
        return has_clauses

    @override
    def get_printed_attrs(self, version: int) -> list[str]:
        is_printed = STRICT_PROPERTIES.contains(version)
        return [clause.name for clause in self.clauses] if is_printed else []


@final
class PropertyDict(VersionedDirective):
    """MLIR's `prop-dict` for `attrs`, in the releases of `STRICT_PROPERTIES`.

    It is `<name = value, flag>` or `<{name = value, flag}>`. `prints_braces` selects the latter,
    which MLIR requires for an attribute of arbitrary kind.
    """

    def __init__(self, attrs: dict[str, Property], *, prints_braces: bool = False) -> None:
        self.names = list(attrs)
        self.clauses = PropertyClauses(attrs, separator=", ")
        self.prints_braces = prints_braces

    @override
    def parse(self, parser: Parser, op: Operation) -> None:
        if parser.char != ord("<"):
            return
        parser.expect("<")
        parser.version_inference.record_spelling(STRICT_PROPERTIES)
        if parser.is_at("{"):
            parser.add_attrs(op, parser.parse_attr_dict())
        else:
            self.clauses.parse(parser, op)
        if parser.is_at_keyword():
            start, name = parser.offset, truncate_text(parser.parse_keyword())
            raise parser.create_error(f"'{op.name}' has no property `{name}`", start)
        parser.expect(">")

    @override
    def print(self, printer: Printer, op: Operation) -> None:
        if not STRICT_PROPERTIES.contains(printer.mlir_version):
            return
        if self.prints_braces:
            attrs = {name: op.attrs[name] for name in self.names if name in op.attrs}
            printer.write(f" <{printer.format_attr_dict(attrs)}>" if attrs else "")
        elif self.clauses.print_clauses(printer, op, " <"):
            printer.write(">")

    @override
    def get_printed_attrs(self, version: int) -> list[str]:
        return self.clauses.get_printed_attrs(version)
