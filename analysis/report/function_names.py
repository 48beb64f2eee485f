"""Assigns each function the unique name that the report uses."""

from typing import final

from ir.core.operation import Operation
from ir.core.symbols import get_symbol_name
from ir.dialects.common.functions import get_enclosing_function


@final
class FunctionNames:
    """Qualifies a function's name with its enclosing modules, as in `a::update`.

    An unnamed module adds no qualifier. Duplicates get suffixes, as in `update#2`, in order of
    nesting depth and then of source position.
    """

    def __init__(self, module: Operation) -> None:
        self._module = module
        self._names: dict[Operation, str] = {}

    def get_name(self, function: Operation) -> str:
        name = self._names.get(function)
        if name is not None:
            return name
        self._assign_names(False)
        if function not in self._names:
            self._assign_names(True)
        return self._names[function]

    def get_enclosing_name(self, op: Operation | None) -> str | None:
        """Return the name of the `func.func` that is or contains `op`, if there is one."""
        function = get_enclosing_function(op)
        return None if function is None else self.get_name(function)

    def _assign_names(self, search_bodies: bool) -> None:
        """Name all functions. Search function bodies for modules only if `search_bodies`."""
        used_names: set[str] = set()
        last_suffixes: dict[str, int] = {}
        pending = [(self._module, "")]
        for parent, prefix in pending:
            for op in get_child_region_ops(parent):
                symbol = get_symbol_name(op)
                name = unique_name = prefix + (symbol or "")
                is_function = op.definition.function is not None or "function_type" in op.attrs
                is_function = is_function and symbol is not None
                if is_function:
                    while unique_name in used_names:
                        last_suffixes[name] = last_suffixes.get(name, 1) + 1
                        unique_name = f"{name}#{last_suffixes[name]}"
                    used_names.add(unique_name)
                    self._names[op] = unique_name
                if search_bodies or not is_function:
                    pending.append((op, prefix if symbol is None else f"{unique_name}::"))


def get_child_region_ops(parent: Operation) -> list[Operation]:
    """Return the ops with regions that are directly in a block of `parent`."""
    children: list[Operation] = []
    for region in parent.regions:
        for block in region.blocks:
            op = block.first
            while op is not None:
                if op.regions:
                    children.append(op)
                op = op.next
    return children
