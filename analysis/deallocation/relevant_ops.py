"""Finds the next op of a block that can change a `PathState`, so that a search skips the others."""

from bisect import bisect_left
from typing import final

from analysis.deallocation.path_state import PathState
from analysis.deallocation.tables import (
    ElementIndices,
    get_accessed_table,
    get_element_indices,
    is_constant_element,
    is_table,
)
from ir.analysis.must_execute import get_start_index
from ir.core.operation import Block, Operation, walk_pre_order
from ir.core.types import I1
from ir.dialects import arith


@final
class _BlockIndex:
    """The ops of one block, grouped by the states that they can change. Lists are in text order."""

    def __init__(self, block: Block) -> None:
        self.always_relevant: list[Operation] = []  # Includes the last op.
        self.table_users: list[Operation] = []  # Except for the accesses at constant indices.
        self.accesses_by_indices: dict[ElementIndices, list[Operation]] = {}
        self.accesses_by_rank: dict[int, list[Operation]] = {}
        for op in block.ops:
            if op.next is None or _computes_condition(op):
                self.always_relevant.append(op)
                continue
            for nested in walk_pre_order(op):
                table_count = len([v for v in nested.operands + nested.results if is_table(v)])
                if table_count == 1 and get_accessed_table(nested) is not None:
                    indices = get_element_indices(nested)
                    if is_constant_element(indices):
                        self.accesses_by_indices.setdefault(indices, []).append(op)
                        self.accesses_by_rank.setdefault(len(indices), []).append(op)
                        continue
                if table_count:
                    self.table_users.append(op)
                    break


def _computes_condition(op: Operation) -> bool:
    """Return whether a result of `op` is an `i1` that a state may determine without an alias."""
    return op.definition is not arith.CMPI and any(result.type is I1 for result in op.results)


@final
class RelevantOps:
    def __init__(self) -> None:
        self._indices: dict[Block, _BlockIndex] = {}

    def find_next_op(self, start: Operation, state: PathState) -> Operation:
        """Return the first op from `start` on that may change `state`, or else the block's last."""
        block, position = start.parent_block, start.start_index
        index = self._indices.get(block)
        if index is None:
            index = self._indices[block] = _BlockIndex(block)
        groups, candidates = [index.always_relevant], list[Operation]()
        for value, path in state.references:
            if path:
                groups.append(index.table_users)
            else:
                candidates += [
                    ancestor
                    for use in value.uses
                    if use.owner.start_index >= position
                    and (ancestor := block.find_ancestor_op(use.owner)) is not None
                ]
            for level in path:
                keys = tuple([each.key for each in level])
                is_constant = is_constant_element(keys)
                groups.append(index.accesses_by_indices.get(keys, []))
                for rank, accesses in index.accesses_by_rank.items():
                    if rank != len(keys) or not is_constant:
                        groups.append(accesses)
        for ops in groups:
            first = bisect_left(ops, position, key=get_start_index)
            candidates += ops[first : first + 1]
        return min(candidates, key=get_start_index)
