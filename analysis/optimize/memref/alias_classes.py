"""Alias classes of buffers, with the positions at which a function reads and writes them."""

from typing import Final, final

from ir.core.operation import Block, OpOperand

INFINITE_POSITION: Final = 1 << 61
_INSERTION_MERGE_THRESHOLD: Final = 8


@final
class SortedAccessList:
    """The operands that access one alias class, sorted by the positions of their ops."""

    def __init__(self) -> None:
        self.positions: list[int] = []
        self.uses: list[OpOperand] = []

    @property
    def first(self) -> int:
        return self.positions[0] if self.positions else INFINITE_POSITION

    @property
    def last(self) -> int:
        return self.positions[-1] if self.positions else -1

    def _count_before(self, position: int) -> int:
        """Return the number of accesses before `position`. Under mypyc, `bisect` is slower."""
        positions = self.positions
        start, end = 0, len(positions)
        while start < end:
            middle = (start + end) >> 1
            if positions[middle] < position:
                start = middle + 1
            else:
                end = middle
        return start

    def _find_index(self, use: OpOperand) -> int:
        positions, position = self.positions, use.owner.start_index
        index = self._count_before(position)
        while index < len(positions) and positions[index] == position:
            if self.uses[index] is use:
                return index
            index += 1
        return -1

    def has_access(self, use: OpOperand) -> bool:
        return self._find_index(use) >= 0

    def add(self, use: OpOperand) -> None:
        position = use.owner.start_index
        if position >= self.last:
            self.positions.append(position)
            self.uses.append(use)
        else:
            index = self._count_before(position + 1)
            self.positions.insert(index, position)
            self.uses.insert(index, use)

    def discard(self, use: OpOperand) -> None:
        index = self._find_index(use)
        if index >= 0:
            self.positions.pop(index)
            self.uses.pop(index)

    def get_accesses_between(self, start: int, end: int, limit: int) -> list[OpOperand]:
        """Return the first `limit` accesses in the inclusive range from `start` to `end`."""
        accesses: list[OpOperand] = []
        positions, index = self.positions, self._count_before(start)
        while index < len(positions) and len(accesses) < limit and positions[index] <= end:
            accesses.append(self.uses[index])
            index += 1
        return accesses

    def find_first_position(self, start: int) -> int:
        """Return the position of the first access at or after `start`, or `INFINITE_POSITION`."""
        index = self._count_before(start)
        return self.positions[index] if index < len(self.positions) else INFINITE_POSITION

    def find_last_before(self, position: int) -> OpOperand | None:
        index = self._count_before(position)
        return self.uses[index - 1] if index else None

    def merge_accesses(self, other: SortedAccessList) -> None:
        """Move all accesses of `other` into this list."""
        if not other.uses:
            return
        if len(other.uses) > len(self.uses):
            self.positions, other.positions = other.positions, self.positions
            self.uses, other.uses = other.uses, self.uses
        if (
            len(other.uses) * _INSERTION_MERGE_THRESHOLD < len(self.uses)
            or len(other.uses) < _INSERTION_MERGE_THRESHOLD
        ):
            for use in other.uses:
                self.add(use)
        else:
            self.uses = sorted(self.uses + other.uses, key=_get_use_position)
            self.positions = [use.owner.start_index for use in self.uses]
        other.positions, other.uses = [], []


def _get_use_position(use: OpOperand) -> int:
    return use.owner.start_index


@final
class BufferAliasClass:
    """A set of buffers that may alias, as a node of a union-find forest."""

    def __init__(self) -> None:
        self._parent: BufferAliasClass | None = None
        self.reads = SortedAccessList()
        self.writes = SortedAccessList()
        # The position range of the definitions other than views: allocations, arguments and
        # results.
        self.first_definition = INFINITE_POSITION
        self.last_definition = -1
        self.is_borrowed = False  # May be an argument, a constant or a stack allocation.
        self.escapes = False  # Unknown code may access it.
        self.is_returned = False
        self.has_overlapping_view = False  # Two indices of some view may address one element.

    def find_leader(self) -> BufferAliasClass:
        root = self
        while root._parent is not None:
            root = root._parent
        node = self
        while (parent := node._parent) is not None:
            node._parent = root
            node = parent
        return root

    def merge_class(self, other: BufferAliasClass) -> None:
        """Merge `other` into this class. Both must be leaders."""
        if other is self:
            return
        other._parent = self
        self.reads.merge_accesses(other.reads)
        self.writes.merge_accesses(other.writes)
        self.first_definition = min(self.first_definition, other.first_definition)
        self.last_definition = max(self.last_definition, other.last_definition)
        self.is_borrowed = self.is_borrowed or other.is_borrowed
        self.escapes = self.escapes or other.escapes
        self.is_returned = self.is_returned or other.is_returned
        self.has_overlapping_view = self.has_overlapping_view or other.has_overlapping_view

    def record_definition(self, position: int) -> None:
        self.first_definition = min(self.first_definition, position)
        self.last_definition = max(self.last_definition, position)

    @property
    def first_access(self) -> int:
        return min(self.reads.first, self.writes.first)

    @property
    def end(self) -> int:
        last_access = max(self.reads.last, self.writes.last)  # mypyc inlines only two arguments.
        return max(last_access, self.last_definition)

    def is_local_to(self, block: Block) -> bool:
        """Return whether each execution of `block` allocates these buffers and has all accesses."""
        if self.is_borrowed or self.escapes:
            return False
        inside = block.start_index < self.first_definition and self.end < block.end_index
        return inside and block.start_index < self.first_access

    def is_temporary_in(self, block: Block) -> bool:
        """Return whether these buffers are local to `block`, and are not returned."""
        return not self.is_returned and self.is_local_to(block)
