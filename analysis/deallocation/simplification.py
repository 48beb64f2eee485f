"""`--buffer-deallocation-simplification`: resolves the alias checks of `bufferization.dealloc`."""

from analysis.deallocation.lowering import create_bool_constant
from analysis.interface.context import PassContext
from ir.analysis.side_effects import is_allocation, is_trivially_dead
from ir.core.builder import Builder, create_builder_before
from ir.core.interfaces import ViewKind
from ir.core.operation import Operation, Value, walk_post_order
from ir.core.types import I1
from ir.dialects import arith, bufferization, memref
from ir.dialects.common.functions import is_function_argument


def simplify_deallocations(context: PassContext) -> None:
    for op in walk_post_order(context.program.module):
        if op.definition is bufferization.DEALLOC:
            _split_dealloc(op)


def _get_base(buffer: Value) -> Value:
    """Return the earliest value that has the same base pointer as `buffer` on every path."""
    while (op := buffer.defining_op) is not None:
        view = op.definition.view
        if view is None or view.kind is ViewKind.BYTE_OFFSET:
            break
        buffer = view.get_source(op).value
    return buffer


def _is_new_allocation(base: Value) -> bool:
    op = base.defining_op
    return op is not None and is_allocation(op) and op.definition is not memref.REALLOC


def _split_dealloc(op: Operation) -> None:
    """Replace `op` by at most one op for each class of operands that may alias each other.

    Each allocation is a class, and the function's arguments are another. An operand of any other
    origin may alias everything.
    """
    builder, retained = create_builder_before(op), op.get_operands("retained")
    conditions: dict[Value, Value] = {}  # By base.
    freed_buffers: dict[Value, Value] = {}
    for buffer, condition in zip(
        op.get_operands("memrefs"), op.get_operands("conditions"), strict=True
    ):
        if arith.get_constant_int(condition) != 0:
            base = _get_base(buffer)
            freed_buffers.setdefault(base, base if _is_new_allocation(base) else buffer)
            if conditions.get(base, condition) is not condition:
                condition = builder.create_value(arith.ORI, [conditions[base], condition], I1)
            conditions[base] = condition
    retained_buffers = {_get_base(buffer): buffer for buffer in retained}
    bases = list(conditions | retained_buffers)
    are_known = all(_is_new_allocation(base) or is_function_argument(base) for base in bases)
    classes: dict[Value | None, list[Value]] = {}
    for base in bases:
        classes.setdefault(base if are_known and _is_new_allocation(base) else None, []).append(
            base
        )

    ownership: dict[Value, Value] = {}
    for members in classes.values():
        kept = [base for base in members if base in retained_buffers]
        freed = [base for base in members if base in conditions]
        if not freed:
            ownership |= {base: create_bool_constant(builder, False) for base in kept}
        elif kept and len(members) == 1:
            ownership[kept[0]] = conditions[kept[0]]
        else:
            results = _create_dealloc(
                builder,
                [freed_buffers[base] for base in freed],
                [conditions[base] for base in freed],
                [retained_buffers[base] for base in kept],
            )
            ownership |= dict(zip(kept, results, strict=True))
    operands = op.operands
    op.replace_with([ownership[_get_base(buffer)] for buffer in retained])
    for value in dict.fromkeys(operands):
        producer = value.defining_op
        if producer is not None and producer.block is not None and is_trivially_dead(producer):
            producer.erase()


def _create_dealloc(
    builder: Builder, buffers: list[Value], conditions: list[Value], retained: list[Value]
) -> list[Value]:
    return builder.create(
        bufferization.DEALLOC,
        buffers + conditions + retained,
        [I1] * len(retained),
        group_sizes=[len(buffers), len(conditions), len(retained)],
    ).results
