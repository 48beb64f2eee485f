"""Recognizes the ops that move elements into another order: these are not copies."""

from typing import Final, final

from analysis.interface.layout_codes import LayoutCode
from analysis.report.costs.accesses import (
    get_dimension_order,
    get_loaded_operand,
    get_stored_value,
    is_irregular,
    is_same_address,
    may_store,
    skip_ordered_ops,
)
from analysis.report.costs.copy_ops import Copy, get_loaded_order, get_stored_size, uses_loop
from analysis.report.costs.cost_model import Cost
from analysis.report.costs.execution_counts import get_loop_dimensions
from analysis.report.costs.moved_values import MovedValueAnalysis
from analysis.report.costs.sizes import SizeAnalysis
from analysis.report.costs.subscripts import (
    TraversalOrder,
    get_access_order,
    get_map_order,
    get_payload_order,
)
from ir.analysis.data_movement import is_tiling_permutation
from ir.analysis.region_branch import is_defined_in
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import ShapedType, Type, VectorType
from ir.dialects import linalg

_VECTOR_CODES: Final[dict[str, LayoutCode]] = {
    "vector.transpose": LayoutCode.TRANSPOSE,
    "vector.broadcast": LayoutCode.BROADCAST,
}


@final
class Rearrangement:
    """One execution of `op` writes `size` bytes, described by `type`.

    If there are `scalar_loads`, this is data movement only if `op` and one of them repeat.
    """

    def __init__(self, code: LayoutCode, op: Operation, type: Type, size: Cost) -> None:
        self.code = code
        self.op = op
        self.type = type
        self.size = size
        self.scalar_loads: list[Operation] = []  # For an argument of a payload, its terminator.


def get_rearrangements(
    op: Operation, copies: list[Copy], sizes: SizeAnalysis, moves: MovedValueAnalysis
) -> list[Rearrangement]:
    """Return the other data movement of `op`, whose copies are `copies`."""
    definition = op.definition
    if op.regions and linalg.is_structured(op):
        return _get_payload_rearrangements(op, copies, sizes, moves)
    if copies:
        return []
    if definition is linalg.PACK or definition is linalg.UNPACK:
        return [_create_rearrangement(LayoutCode.PACK, op.op_operands[1], sizes)]
    if definition is linalg.TRANSPOSE or definition is linalg.BROADCAST:
        source, target = op.op_operands
        return [_create_rearrangement(_classify_input(source, target), target, sizes)]
    return _get_stored_rearrangements(op, sizes, moves) if may_store(definition) else []


def _create_rearrangement(
    code: LayoutCode, target: OpOperand, sizes: SizeAnalysis
) -> Rearrangement:
    return Rearrangement(code, target.owner, target.value.type, sizes.get_byte_size(target.value))


def _get_payload_rearrangements(
    op: Operation, copies: list[Copy], sizes: SizeAnalysis, moves: MovedValueAnalysis
) -> list[Rearrangement]:
    found: list[Rearrangement] = []
    terminator = op.body.terminator
    for use in terminator.op_operands:
        target = op.op_operands[use.index - len(terminator.op_operands)]
        if copies and any(copy.target is target.value for copy in copies):
            continue
        moved = [
            value
            for value in moves.find_moved_values(use.value, terminator)
            if is_defined_in(value, op) and get_loaded_operand(value) is not target
        ]
        if moved:
            code = _classify_payload(moved, target)
            found.append(_create_rearrangement(code, target, sizes))
    return found


def _classify_payload(moved: list[Value], target: OpOperand) -> LayoutCode:
    """Return the code for a payload that yields one of the loaded values `moved` into `target`."""
    op, source = target.owner, get_loaded_operand(moved[0])
    if source is None or len(moved) > 1:
        return LayoutCode.SHUFFLE
    if source.owner is op:
        return _classify_input(source, target)
    order = get_payload_order(source.owner, op)
    loops = [entry for entry in order if isinstance(entry, int)]
    if len(loops) == len(order) and _omits_loop(loops, op):
        return LayoutCode.BROADCAST
    type = source.value.type
    if isinstance(type, ShapedType) and type.rank != target.value.shaped_type.rank:
        return LayoutCode.PACK
    return _classify_orders(order, get_map_order(linalg.get_indexing_map(target)))


def _classify_input(source: OpOperand, target: OpOperand) -> LayoutCode:
    """Return the code for a structured op that yields `source` into `target`."""
    maps = linalg.get_indexing_maps(source.owner)
    map = maps[source.index]
    if _omits_loop([loop for loop in range(map.dim_count) if uses_loop(map, loop)], source.owner):
        return LayoutCode.BROADCAST
    loops = map.result_dims
    order = [loops.index(loop) for loop in maps[target.index].result_dims if loop in loops]
    if len(set(order)) == len(loops) and is_tiling_permutation(source.value, order):
        return LayoutCode.PACK
    is_permuted = order != sorted(order) or (-1 in loops and len(loops) > 1)
    return LayoutCode.TRANSPOSE if is_permuted else LayoutCode.SHUFFLE


def _omits_loop(loops: list[int], op: Operation) -> bool:
    """Return whether `op` has a loop that is not in `loops` and may have several iterations."""
    return any(
        loop not in loops and all(value.shaped_type.shape[dim] != 1 for value, dim in dimensions)
        for loop, dimensions in enumerate(get_loop_dimensions(op))
    )


def _classify_orders(read: TraversalOrder, written: TraversalOrder) -> LayoutCode:
    if not read or read == written or not all(entry in written for entry in read):
        return LayoutCode.SHUFFLE
    is_permutation = all(entry in read for entry in written)
    return LayoutCode.TRANSPOSE if is_permutation else LayoutCode.BROADCAST


def _get_stored_rearrangements(
    store: Operation, sizes: SizeAnalysis, moves: MovedValueAnalysis
) -> list[Rearrangement]:
    """Return the rearrangement, if `store` writes only loaded elements and is no copy."""
    stored = get_stored_value(store)
    moved = [] if stored is None else moves.find_moved_values(stored, store)
    if stored is None or not moved:
        return []
    if isinstance(stored.type, VectorType):
        code = _classify_vector(stored, store)
        size = get_stored_size(store, sizes)
        return [] if code is None else [Rearrangement(code, store, stored.type, size)]
    moved = [value for value in moved if not _is_stored_back(value, store)]
    if not moved:
        return []
    code, source = LayoutCode.SHUFFLE, get_loaded_operand(moved[0])
    if source is not None and len(moved) == 1:
        code = _classify_orders(get_loaded_order(moved[0], source), get_access_order(store))
    rearrangement = Rearrangement(code, store, stored.type, get_stored_size(store, sizes))
    rearrangement.scalar_loads = [
        value.defining_op or value.parent_block.terminator for value in moved
    ]
    return [rearrangement]


def _is_stored_back(loaded: Value, store: Operation) -> bool:
    load = loaded.defining_op
    return load is not None and is_same_address(load, store)


def _classify_vector(stored: Value, store: Operation) -> LayoutCode | None:
    """Return the code for `store`, or None if it writes the vector `stored` back unchanged."""
    value = skip_ordered_ops(stored)
    op = value.owner
    if get_loaded_operand(value) is None or is_irregular(op) or is_irregular(store):
        return _VECTOR_CODES.get(op.name, LayoutCode.SHUFFLE)
    order = get_dimension_order(op, value)
    if order == get_dimension_order(store, stored):
        return None
    return LayoutCode.BROADCAST if -1 in order else LayoutCode.TRANSPOSE
