"""Symbol tables, and a cache of them that stays valid across insertions and erasures."""

from typing import final

from ir.core.attributes import StringAttr, SymbolRefAttr, get_string_attr
from ir.core.diagnostics import RedefinitionError
from ir.core.interning import Attribute
from ir.core.opaque import get_opaque_symbol_name
from ir.core.operation import Operation
from ir.core.traits import SYMBOL, SYMBOL_TABLE, UNREGISTERED


def get_symbol_name(op: Operation) -> str | None:
    name = op.attrs.get("sym_name")
    return name.value if isinstance(name, StringAttr) else None


def is_public(op: Operation) -> bool:
    visibility = op.attrs.get("sym_visibility")
    return not isinstance(visibility, StringAttr) or visibility.value == "public"


def find_nearest_symbol_table(op: Operation) -> Operation:
    """Return the innermost ancestor of `op` with a symbol table, or else the top-level op."""
    while (parent := op.parent) is not None:
        op = parent
        if op.definition.has_any_trait(SYMBOL_TABLE):
            break
    return op


def update_symbols(module: Operation, symbols: list[Operation]) -> None:
    """Move each of `symbols` into `module`, in place of the outermost symbol of the same name."""
    if not symbols:
        return
    existing: dict[str | None, Operation] = {}
    pending = [module]
    for parent in pending:
        for op in [op for region in parent.regions for block in region.blocks for op in block.ops]:
            if get_symbol_name(op) is not None:
                existing.setdefault(get_symbol_name(op), op)
            if op.definition.function is None:
                pending.append(op)
    for symbol in symbols:
        symbol.unlink()
        old = existing.pop(get_symbol_name(symbol), None)
        if old is None or old.block is None:
            module.body.insert(symbol)
        else:
            old.block.insert(symbol, old)
            old.erase()


@final
class SymbolTable:
    def __init__(self, owner: Operation) -> None:
        self.owner = owner
        self.symbols: dict[str, Operation] = {}
        # The opaque ops that appear to define a symbol. `lookup` returns none of them.
        self.opaque_symbols: dict[str, Operation] = {}
        self._next_suffix = 0
        for region in owner.regions:
            for block in region.blocks:
                op = block.first
                while op is not None:
                    self._add_symbol(op)
                    op = op.next

    def _add_symbol(self, op: Operation) -> None:
        name = get_symbol_name(op)
        if name is None:
            if (name := get_opaque_symbol_name(op)) is not None:
                self.opaque_symbols.setdefault(name, op)
            return
        existing = self.symbols.setdefault(name, op)
        # An unregistered owner may scope its symbols differently.
        if existing is not op and not self.owner.definition.has_any_trait(UNREGISTERED):
            error = RedefinitionError(f"redefinition of symbol named '{name}'", op.source_offset)
            raise error.attach_note("see existing symbol definition here", existing.source_offset)

    def generate_name(self, hint: str) -> str:
        """Return `hint`, with a numeric suffix if a symbol already has that name."""
        name = hint
        while name in self.symbols:
            name = f"{hint}_{self._next_suffix}"
            self._next_suffix += 1
        return name

    def insert(self, op: Operation) -> str:
        """Register `op`, which is already in the block, under a unique name. Return that name."""
        name = op.get_str_attr("sym_name")
        if self.symbols.setdefault(name, op) is not op:
            name = self.generate_name(name)
            op.set_attr("sym_name", get_string_attr(name))
            self.symbols[name] = op
        return name

    def erase(self, op: Operation) -> None:
        del self.symbols[op.get_str_attr("sym_name")]
        op.erase()


@final
class SymbolTableCollection:
    """Caches the table of each op. Symbols must be inserted and erased through the tables."""

    def __init__(self, backing: SymbolTableCollection | None = None) -> None:
        """On a miss, take the table from `backing`, if given, instead of building it."""
        self._backing = backing
        self._tables: dict[Operation, SymbolTable] = {}
        self._latest_table: SymbolTable | None = None
        self._has_symbols: dict[Operation, bool] = {}  # By unregistered op.
        self.hit_count = 0
        self.miss_count = 0

    def get_symbol_table(self, owner: Operation) -> SymbolTable:
        table = self._latest_table
        if table is None or table.owner is not owner:
            table = self._tables.get(owner)
        if table is None:
            self.miss_count += 1
            backing = self._backing
            table = SymbolTable(owner) if backing is None else backing.get_symbol_table(owner)
            self._tables[owner] = table
        else:
            self.hit_count += 1
        self._latest_table = table
        return table

    def get_nearest_symbol_table(self, op: Operation) -> SymbolTable:
        """Return the table of the innermost ancestor of `op` that has one, or of the top-level op.

        An unregistered op has one if it contains a registered symbol, whose parent must have one.
        """
        while (parent := op.parent) is not None:
            op = parent
            if op.definition.has_any_trait(SYMBOL_TABLE) or (
                op.definition.has_any_trait(UNREGISTERED) and self._contains_symbol(op)
            ):
                break
        return self.get_symbol_table(op)

    def _contains_symbol(self, op: Operation) -> bool:
        if op not in self._has_symbols:
            self._has_symbols[op] = has_single_block(op) and any(
                child.definition.has_any_trait(SYMBOL) and "sym_name" in child.attrs
                for child in op.body.ops
            )
        return self._has_symbols[op]

    def lookup(self, user: Operation, reference: Attribute | None) -> Operation | None:
        """Resolve `reference` in the symbol table nearest to `user`. Return None if undefined.

        The lookup continues past an unregistered op, whose rules of visibility are unknown.
        """
        if not isinstance(reference, SymbolRefAttr):
            return None
        table = self.get_nearest_symbol_table(user)
        while (symbol := self._lookup_path(table, reference)) is None:
            if not table.owner.definition.has_any_trait(UNREGISTERED) or table.owner.block is None:
                break
            table = self.get_nearest_symbol_table(table.owner)
        return symbol

    def lookup_opaque(self, user: Operation, reference: SymbolRefAttr) -> Operation | None:
        """Return the opaque op that `reference` appears to name, in a scope around `user`."""
        scope = user.parent
        while scope is not None:
            if scope.definition.has_any_trait(SYMBOL_TABLE) or get_opaque_symbol_name(scope):
                table = self._find_innermost_table(self.get_symbol_table(scope), reference)
                if table is not None and reference.path[-1] in table.opaque_symbols:
                    return table.opaque_symbols[reference.path[-1]]
            scope = scope.parent
        return None

    def _lookup_path(self, table: SymbolTable, reference: SymbolRefAttr) -> Operation | None:
        innermost = self._find_innermost_table(table, reference)
        return None if innermost is None else innermost.symbols.get(reference.path[-1])

    def _find_innermost_table(
        self, table: SymbolTable, reference: SymbolRefAttr
    ) -> SymbolTable | None:
        path = reference.path
        for index in range(len(path) - 1):
            owner = table.symbols.get(path[index]) or table.opaque_symbols.get(path[index])
            if owner is None:
                return None
            table = self.get_symbol_table(owner)
        return table


def has_single_block(op: Operation) -> bool:
    """Return whether `op` has one region with one block, as a symbol table does."""
    return len(op.regions) == 1 and len(op.regions[0].blocks) == 1
