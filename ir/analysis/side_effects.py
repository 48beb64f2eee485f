"""The side effects of ops, as bit masks that are derived from their definitions."""

from typing import Final

from ir.core import interfaces, traits
from ir.core.lazy_pattern import LazyPattern
from ir.core.opaque import FragmentKind, get_opaque_syntax
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import MEMREF_KINDS
from ir.dialects import bufferization, tensor

READS: Final = 1
ALLOCATES: Final = 2
WRITES: Final = 4  # Or any other observable effect, such as a deallocation or output.
ALL_EFFECTS: Final = READS | ALLOCATES | WRITES

_MAX_CHAIN_LENGTH: Final = 64
_ASYNC_TYPE: Final[LazyPattern] = LazyPattern(r"!(\w+\.)*async\.")
_ASYNC_WORD: Final[LazyPattern] = LazyPattern(r"(.*\s)?async\b")
_FREE_WORD: Final[LazyPattern] = LazyPattern(
    r"(?i).*\.(.*[._])?(free|dealloc(ate)?|realloc(ate)?|release|destroy|delete|dispose)([._].*)?$"
)


def get_own_effects(op: Operation) -> int:
    """Return the effects of `op` itself, excluding those of the ops in its regions."""
    definition = op.definition
    declared = definition.effects
    if not declared & ~interfaces.TAKE_ADDRESS:
        return 0
    if definition.is_pure_allocation:
        return ALLOCATES
    if definition.implicit_effects or declared & (interfaces.FREE | interfaces.ALLOCATE):
        return ALL_EFFECTS
    if definition is bufferization.MATERIALIZE_IN_DESTINATION:
        if is_backed_by_buffer(op.op_operands[1].value):
            return READS | WRITES
    effects = 0
    for use in op.op_operands:
        if use.value.type.is_buffer:
            operand_effects = definition.get_operand_effects(use)
            if operand_effects & (interfaces.WRITE | interfaces.CAPTURE):
                return READS | WRITES
            if operand_effects & interfaces.READ:
                effects = READS
    return effects


def is_allocation(op: Operation) -> bool:
    """Return whether the result of `op` is new heap or stack memory, whatever its operands are."""
    return op.definition.effects & interfaces.ALLOCATE != 0


def is_allocation_result(buffer: Value) -> bool:
    """Return whether `buffer` is the result of an op whose only effect is to allocate it."""
    op = buffer.defining_op
    return op is not None and op.definition.is_pure_allocation


def creates_uninitialized_tensor(op: Operation) -> bool:
    if op.definition is bufferization.ALLOC_TENSOR:
        return op.get_optional_operand("copy") is None
    return op.definition is tensor.EMPTY


def get_freed_uses(op: Operation) -> list[OpOperand]:
    """Return the operands whose allocation `op` may free."""
    definition = op.definition
    if not definition.effects & interfaces.FREE:
        return []
    retained = op.get_operands("retained") if "retained" in definition.groups else []
    return [
        use
        for use in op.op_operands
        if definition.get_operand_effects(use) & interfaces.FREE and use.value not in retained
    ]


def is_named_like_free(op: Operation) -> bool:
    """Return whether `op` is unknown, and a word of its name suggests that it frees a buffer."""
    is_unknown = op.definition.has_any_trait(traits.UNREGISTERED)
    return is_unknown and _FREE_WORD.match(op.name) is not None


def is_captured(use: OpOperand) -> bool:
    """Return whether the op of `use` stores the value of `use` itself in memory."""
    return use.owner.definition.get_operand_effects(use) & interfaces.CAPTURE != 0


def has_unknown_effects(op: Operation) -> bool:
    return op.definition.effects & interfaces.UNKNOWN != 0


def takes_address(op: Operation) -> bool:
    """Return whether `op` exposes the address of a memref operand as a value of another type."""
    return op.definition.effects & interfaces.TAKE_ADDRESS != 0 and any(
        use.value.type.kind & MEMREF_KINDS for use in op.op_operands
    )


def find_address_origin(value: Value) -> Operation | None:
    """Return the op that takes an address from which pure ops compute `value`, if one is near."""
    values = [value]
    for current in values:
        op = current.defining_op
        if op is not None and takes_address(op):
            return op
        if op is not None and op.definition.has_any_trait(traits.PURE):
            values += op.operands[: _MAX_CHAIN_LENGTH - len(values)]
    return None


def is_asynchronous(op: Operation) -> bool:
    """Return whether `op` may still access the buffers that it uses after the next op starts.

    That holds for the start of a DMA transfer, and for an op that returns a token to wait on, such
    as an `!async.token`, an `!async.value` or a `!gpu.async.token`.
    """
    if not has_unknown_effects(op):
        return False
    if op.name.endswith(".dma_start") or any(_ASYNC_TYPE.match(r.type.text) for r in op.results):
        return True
    # Custom syntax omits the type of a token, as in `async.execute` and `gpu.memcpy async`.
    syntax = get_opaque_syntax(op) if op.results else None
    return syntax is not None and any(
        fragment.kind is FragmentKind.TEXT and _ASYNC_WORD.match(fragment.text)
        for fragment in syntax.fragments
    )


def is_backed_by_buffer(value: Value) -> bool:
    """Return whether `value` may be a view or an update of a `to_tensor writable` result."""
    for _ in range(_MAX_CHAIN_LENGTH):
        op = value.defining_op
        if not value.type.is_tensor:
            return False
        if op is None:
            op = value.owner
            inits = op.inits
            index = value.index - len(value.parent_block.arguments) + len(inits)
            if op.definition.loop is None or not 0 <= index < len(inits):
                return False
            value = inits[index].value
        elif op.definition is bufferization.TO_TENSOR:
            return "writable" in op.attrs
        elif op.definition.init_group_index >= 0:
            value = op.inits[value.index].value
        elif op.definition.has_any_trait(traits.PURE) and op.op_operands:
            value = op.op_operands[0].value
        else:
            return False
    return True


def get_recursive_effects(op: Operation) -> int:
    """Return the effects of `op` and its nested ops. The search stops once `WRITES` is set."""
    effects = get_own_effects(op)
    if op.definition.has_any_trait(traits.PURE):
        return effects
    for region in op.regions:
        for block in region.blocks:
            child = block.first
            while child is not None and not effects & WRITES:
                effects |= get_recursive_effects(child)
                child = child.next
    return effects


def depends_on_parent_op(op: Operation) -> bool:
    """Return whether the result of the pure `op` depends on which op contains it."""
    return op.definition.has_any_trait(traits.POSITION_DEPENDENT)


def would_be_trivially_dead(op: Operation) -> bool:
    """Return whether `op` has no observable effect, so that it can be erased once it is unused."""
    return (
        not op.definition.has_any_trait(traits.TERMINATOR | traits.SYMBOL)
        and not get_recursive_effects(op) & WRITES
    )


def is_trivially_dead(op: Operation) -> bool:
    return not op.has_uses and would_be_trivially_dead(op)
