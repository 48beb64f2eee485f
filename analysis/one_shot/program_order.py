"""Program order: which of two ops executes first, and which regions execute repeatedly.

A position is an index in the numbering of a unit. Each op and block spans the positions from its
`start_index` to its `end_index`, which enclose those of its nested ops.
"""

from typing import Final, final

from analysis.interface.bufferizable_op_interface import PARALLEL, REPETITIVE
from ir.analysis.cfg_cycles import CycleInfo
from ir.core.dominance import is_graph_region
from ir.core.operation import Block, Operation
from ir.core.traits import EXCLUSIVE_REGIONS

UNORDERED: Final = 0
BEFORE: Final = 1
EXCLUSIVE: Final = 2  # The ops are in mutually exclusive regions.
NOT_BEFORE_IN_GRAPH: Final = 3  # The ops are in a graph region, for which MLIR 22 assumes `BEFORE`.


@final
class BlockContext:
    """A block, with the position range of its region and links to the enclosing regions."""

    def __init__(
        self,
        block: Block,
        parent: BlockContext | None,
        execution_flags: int,
        cycle_info: CycleInfo | None,
    ) -> None:
        self.block = block
        self.owner = block.owner
        self.parent = parent
        self.execution_flags = execution_flags
        self.cycle_info = cycle_info  # None unless the region has several blocks.
        self.start: int = block.start_index if cycle_info is None else cycle_info.start
        self.end: int = block.end_index if cycle_info is None else cycle_info.end
        # The innermost contexts, including this one, that are repetitive, parallel and multi-block.
        self.repetitive_region: BlockContext | None = (
            None if parent is None else parent.repetitive_region
        )
        self.parallel_region: BlockContext | None = (
            None if parent is None else parent.parallel_region
        )
        self.cfg_region: BlockContext | None = None if parent is None else parent.cfg_region
        if execution_flags & REPETITIVE:
            self.repetitive_region = self
        if execution_flags & PARALLEL:
            self.parallel_region = self
        if cycle_info is not None:
            self.cfg_region = self
        self.outer_ranges: list[int] | None = None  # Cached by `conflict_ranges`.

    def break_cycles(self) -> None:
        self.repetitive_region = self.parallel_region = self.cfg_region = None

    def contains_position(self, position: int) -> bool:
        """Return whether `position` is in the region of this block."""
        return self.start <= position <= self.end

    def dominates(self, position: int) -> bool:
        """Return whether `position` is in this block or in a block that it dominates."""
        cycle_info = self.cycle_info
        return self.contains_position(position) and (
            cycle_info is None or cycle_info.dominates(self.block, position)
        )

    def get_outer_repetitive_region(self) -> BlockContext | None:
        return None if self.parent is None else self.parent.repetitive_region

    def get_outer_cfg_region(self) -> BlockContext | None:
        return None if self.parent is None else self.parent.cfg_region


def compare_program_order(first: Operation, scope: BlockContext | None, second: Operation) -> int:
    """Return the order of `first`, whose context is `scope`, relative to `second`.

    `BEFORE` means that `first`, or an op that contains it, properly dominates `second`.
    """
    position, is_ancestor = second.start_index, False
    while scope is not None and not scope.contains_position(position):
        first, scope, is_ancestor = scope.owner, scope.parent, True
    if first.start_index < position <= first.end_index:
        return (
            EXCLUSIVE
            if is_ancestor and first.definition.has_any_trait(EXCLUSIVE_REGIONS)
            else UNORDERED
        )
    if scope is None:
        return UNORDERED
    block = scope.block
    if not block.start_index < position < block.end_index:
        return BEFORE if scope.dominates(position) else UNORDERED
    if first.end_index < position:
        return BEFORE
    return NOT_BEFORE_IN_GRAPH if is_graph_region(block.parent_region) else UNORDERED
