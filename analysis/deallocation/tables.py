"""Tracks buffers through *tables*, which are memrefs of memrefs, so that the plan can own them.

A table is *tracked* if only its own function accesses it, and each load of it is dominated by all
the values that it may return. While deallocation runs, such a load has those values as extra
operands, which keeps them live, and a store to the table is no escape.
"""

from bisect import bisect_left
from typing import cast, final

from analysis.deallocation.index_keys import evaluate_affine_expr
from ir.analysis.buffer_view_flow import TRACKED_ACCESS, is_memref
from ir.analysis.must_execute import get_start_index
from ir.analysis.region_branch import executes_at_most_once
from ir.analysis.side_effects import is_captured
from ir.core import traits
from ir.core.attributes import get_integer_attr
from ir.core.dominance import DominanceInfo, block_contains, number_in_text_order
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.slices import OpFoldResult
from ir.core.types import INDEX
from ir.dialects import arith, memref
from ir.dialects.affine_syntax import get_map_attr

# The index in each dimension, or None where an affine expression computes it.
type ElementIndices = tuple[OpFoldResult | None, ...]


def is_table(value: Value) -> bool:
    return is_memref(value.type) and is_memref(value.memref_type.element_type)


def get_accessed_table(op: Operation) -> Value | None:
    """Return the table that `op` loads an element of or stores one to, if any."""
    if not op.definition.has_any_trait(traits.INDEXED_ACCESS):
        return None
    index = 1 if is_captured(op.op_operands[0]) else 0
    table = op.op_operands[index].value
    return table if is_table(table) else None


def get_element_indices(access: Operation) -> ElementIndices:
    operands = access.get_operands("indices")
    indices = list[OpFoldResult | None](operands)
    if "map" in access.definition.attrs:
        map = get_map_attr(access, "map")
        indices = [
            None
            if expr.operands
            else cast(OpFoldResult, evaluate_affine_expr(expr, operands, map.dim_count))
            for expr in map.results
        ]
    constants = [None if index is None else arith.get_constant_int(index) for index in indices]
    return tuple([indices[dim] if n is None else n for dim, n in enumerate(constants)])


def track_tables(module: Operation, ops: list[Operation]) -> bool:
    """Mark the accesses of the tracked tables among the results of `ops`. Return whether any is."""
    tables = [op.result for op in ops if op.definition.is_pure_allocation and is_table(op.result)]
    tables = [table for table in tables if table.owner.block is not None]
    if not tables:
        return False
    dominance = DominanceInfo(number_in_text_order(module, "deallocation"))
    for table in tables:
        accesses = _collect_accesses(table)
        stores = _ReachingStores(table.owner, [op for op in accesses if not op.results], dominance)
        sources = {op: stores.find_loaded_values(op) for op in accesses if op.results}
        if any(values is None for values in sources.values()):
            continue
        for op in accesses:
            values = sources.get(op) or []
            op.set_attr(TRACKED_ACCESS, get_integer_attr(len(values), INDEX))
            for value in values:
                op.add_operand(value, op.get_group_index("indices"))
    return True


def untrack_tables(module: Operation) -> None:
    """Undo `track_tables`, also in the functions that have been cloned since."""
    for op in walk_pre_order(module):
        if TRACKED_ACCESS in op.attrs:
            indices = op.get_operands("indices")
            del indices[len(indices) - op.get_int_attr(TRACKED_ACCESS) :]
            op.set_operand_group("indices", indices)
            op.set_attr(TRACKED_ACCESS, None)


def _collect_accesses(table: Value) -> list[Operation]:
    """Return the loads and stores of `table` in text order, or none if it has any other use."""
    accesses: list[Operation] = []
    uses = table.uses
    for use in uses:
        op = use.owner
        if op.definition is memref.CAST:
            uses.extend(op.result.uses)
        elif get_accessed_table(op) is use.value and _has_known_control_flow(op, table):
            accesses.append(op)
        elif op.definition is not memref.DEALLOC and op.definition is not memref.DIM:
            return []
    return sorted(accesses, key=get_start_index)


def _has_known_control_flow(access: Operation, table: Value) -> bool:
    """Return whether only loops and branches enclose `access` in the region of `table`."""
    block = access.parent_block
    while block.region is not table.parent_block.region:
        if block.owner.definition.loop is None and not executes_at_most_once(block.owner):
            return False
        block = block.owner.parent_block
    return True


def is_constant_element(indices: tuple[object, ...]) -> bool:
    return all(isinstance(index, int) for index in indices)


@final
class _ReachingStores:
    """The stores of one table, in text order and grouped by their indices."""

    def __init__(self, table: Operation, stores: list[Operation], dominance: DominanceInfo) -> None:
        self._table = table
        self._stores = stores
        self._dominance = dominance
        self._dynamic_stores: list[Operation] = []
        self._stores_by_indices: dict[ElementIndices, list[Operation]] = {}
        for store in stores:
            indices = get_element_indices(store)
            if None not in indices:
                self._stores_by_indices.setdefault(indices, []).append(store)
            if not is_constant_element(indices):
                self._dynamic_stores.append(store)

    def find_loaded_values(self, load: Operation) -> list[Value] | None:
        """Return the values that `load` may return, or None if one is not available at `load`.

        A value that a loop has redefined since its store is not available.
        """
        indices, dominance = get_element_indices(load), self._dominance
        same = self._stores_by_indices.get(indices, [])
        position = _count_ops_before(same, load.start_index)
        while position and not dominance.dominates(same[position - 1], load):
            position -= 1
        # Nothing that is stored before `start` is still in the element.
        start = same[position - 1] if position else self._table
        candidates = (
            [same, self._dynamic_stores] if is_constant_element(indices) else [self._stores]
        )
        is_nested = block_contains(start.parent_block, load)
        cycle = _find_outermost_cycle(load, start) if is_nested else load
        values = dict.fromkeys([start.op_operands[0].value] if position else [])
        for stores in candidates:
            first = _count_ops_before(stores, start.end_index) if is_nested else 0
            end = _count_ops_before(stores, cycle.end_index) if is_nested else len(stores)
            for store in stores[first:end]:
                value = store.op_operands[0].value
                is_outside_cycles = (
                    value.parent_block is start.parent_block
                    or dominance.value_dominates(value, start)
                    or (is_nested and dominance.value_dominates(value, cycle))
                )
                if not (is_outside_cycles and dominance.value_dominates(value, load)):
                    return None
                values[value] = None
        return list(values)


def _count_ops_before(ops: list[Operation], position: int) -> int:
    return bisect_left(ops, position, key=get_start_index)


def _find_outermost_cycle(load: Operation, start: Operation) -> Operation:
    """Return the outermost op in the block of `start` that may repeat `load`, or else `load`."""
    cycle, block = load, load.parent_block
    while block is not start.parent_block:
        if len(block.parent_region.blocks) > 1 or not executes_at_most_once(block.owner):
            cycle = block.owner
        block = block.owner.parent_block
    return cycle
