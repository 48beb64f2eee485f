"""Decides whether an unknown op on buffers may have a cost that the report lacks."""

from analysis.report.costs.accesses import is_regular_access, is_regular_store
from ir.analysis.buffer_edges import get_defined_values
from ir.analysis.side_effects import find_address_origin
from ir.core import interfaces, traits
from ir.core.llvm_types import is_pointer
from ir.core.opaque import defines_symbol, get_symbol_references
from ir.core.operation import Operation, Value
from ir.core.types import INDEX, is_dialect_type


def is_unmeasured(op: Operation) -> bool:
    """Return whether `op` may copy or allocate a buffer, and nothing states whether it does.

    A copy has a source and a target. One of them is addressed directly, and the other may be a
    handle, a symbol, or a value that another op loads or stores. The arguments of an op that
    defines a symbol are taken for those of a function.
    """
    if _is_upstream_access(op, "store"):
        return any(_is_loaded_directly(value) for value in op.operands if value.type is not INDEX)
    if _is_upstream_access(op, "load"):
        return any(_is_stored(value) for value in op.results)
    if not op.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE):
        return False
    defined = [] if defines_symbol(op) else _select_memory(get_defined_values(op))
    operands = op.operands + _list_yielded_values(op)
    if not any(_is_address(value) for value in operands + defined):
        return False
    if defined or get_symbol_references(op) or any(_is_stored(value) for value in op.results):
        return True
    return len([v for v in operands if _may_own_memory(v) or _is_address(v) or _is_loaded(v)]) > 1


def may_define_memory(op: Operation) -> bool:
    return len(_select_memory(get_defined_values(op))) > 0


def _may_own_memory(value: Value) -> bool:
    return value.type.is_buffer or is_dialect_type(value.type)


def _select_memory(values: list[Value]) -> list[Value]:
    return [value for value in values if _may_own_memory(value)]


def _list_yielded_values(op: Operation) -> list[Value]:
    """Return the operands of the unknown ops that end the blocks of `op`, unless it is a symbol."""
    values: list[Value] = []
    for region in () if defines_symbol(op) else op.regions:
        for block in region.blocks:
            last = block.last
            if last is not None and last.definition.has_any_trait(traits.UNKNOWN_BUFFER_USE):
                values += last.operands
    return values


def _is_address(value: Value) -> bool:
    """Return whether `value` is a buffer, a pointer, or computed from the address of a buffer."""
    return value.type.is_buffer or is_pointer(value.type) or find_address_origin(value) is not None


def _is_loaded(value: Value) -> bool:
    """Return whether the op that defines `value` may read it from a buffer."""
    op = value.defining_op
    if op is None or not op.definition.effects & (interfaces.READ | interfaces.UNKNOWN):
        return False
    return any(_is_address(operand) for operand in op.operands)


def _is_loaded_directly(value: Value) -> bool:
    op = value.defining_op
    return op is not None and (_is_upstream_access(op, "load") or is_regular_access(op.definition))


def _is_upstream_access(op: Operation, verb: str) -> bool:
    """Return whether `op` is one of the known upstream ops that `verb`: "load" or "store"."""
    mask = traits.UNREGISTERED | traits.UNKNOWN_BUFFER_USE
    return op.definition.traits & mask == traits.UNREGISTERED and verb in op.name


def _is_stored(value: Value) -> bool:
    """Return whether a store writes `value` itself to a buffer."""
    return any(use.index == 0 and is_regular_store(use.owner.definition) for use in value.uses)
