"""Indexes over program positions, for the conflict search.

`IntervalIndex` finds the intervals that contain a point, and `PointIndex` the points in an
interval.
"""

from bisect import bisect_left, bisect_right
from heapq import heappush
from typing import TYPE_CHECKING, Final, final, override

if TYPE_CHECKING:
    from mypy_extensions import i64

# An entry is `position << _ID_BITS | id`, so that entries compare as plain integers.
_ID_BITS: Final = 30
_ID_MASK: Final = (1 << 30) - 1
_MAX_POSITION: Final = (1 << 30) - 1
_CHUNK_SIZE: Final = 512
_RECENT_COUNT: Final = 6  # The number of newest intervals, which are scanned linearly.


@final
class Interval:
    """The positions from `start` to `end`, inclusive, of the entry `id`."""

    def __init__(self, start: int, end: int, id: int) -> None:
        self.start = start
        self.end = end
        self.id = id
        self.next: Interval | None = None  # For clients that link the intervals of one entry.


class IndexVisitor:
    """Receives the results of a search. This base class collects them in `visited_ids`."""

    def __init__(self) -> None:
        self.visited_ids: list[int] = []

    def visit_entry(self, entry_id: int) -> bool:
        """Handle the entry `entry_id`, and return whether to stop the search."""
        self.visited_ids.append(entry_id)
        return False


class _PositionIndex:
    """A set of closed intervals with ids, which are inserted into the index structure lazily.

    Decisions mostly proceed in program order, so most queries match only the newest intervals.
    Those are scanned linearly. Older ones stay pending until a query intersects their bounding
    interval.
    """

    def __init__(self) -> None:
        self._pending: list[Interval] = []
        self._recent_start: i64 = 0  # The index of the newest intervals in `_pending`.
        # The bounding interval of the older pending intervals.
        self._pending_min: int = _MAX_POSITION
        self._pending_max = -1

    def add(self, interval: Interval) -> None:
        pending = self._pending
        pending.append(interval)
        if len(pending) - self._recent_start > _RECENT_COUNT:
            older = pending[self._recent_start]
            self._recent_start += 1
            self._pending_min = min(self._pending_min, older.start)
            self._pending_max = max(self._pending_max, older.end)

    def search(self, start: int, end: int, visitor: IndexVisitor) -> bool:
        """Visit each interval that intersects `[start, end]`. Return whether `visitor` stopped."""
        pending, recent_start = self._pending, self._recent_start
        index: i64 = len(pending)
        while index > recent_start:
            index -= 1
            interval = pending[index]
            if interval.start <= end and start <= interval.end and visitor.visit_entry(interval.id):
                return True
        if self._pending_min <= end and start <= self._pending_max:
            for index in range(recent_start):
                interval = pending[index]
                self._insert_entry(interval.start, interval.end, interval.id)
            self._pending, self._recent_start = pending[recent_start:], 0
            self._pending_min, self._pending_max = _MAX_POSITION, -1
        return self._search_indexed_entries(start, end, visitor)

    def _insert_entry(self, start: int, end: int, id: int) -> None:
        raise NotImplementedError

    def _search_indexed_entries(self, start: int, end: int, visitor: IndexVisitor) -> bool:
        raise NotImplementedError


@final
class IntervalIndex(_PositionIndex):
    """An interval tree for point queries, in which `search` takes `start == end`.

    An interval is stored in the smallest aligned power-of-two block of positions that contains it,
    so it crosses the midpoint of that block. A point left of the midpoint therefore needs to
    compare only starts, and a point right of it only ends. Each half of a block has a heap with the
    farthest endpoint on top. A query takes O(log n) time plus O(1) per result.
    """

    def __init__(self) -> None:
        super().__init__()
        self._level_mask: i64 = 0  # Bit k is set if some half-block of size 2**k is in use.
        self._heaps: dict[int, list[int]] = {}

    @override
    def add(self, interval: Interval) -> None:
        # A point is often a distant loop, which would widen the bounding interval.
        if interval.start == interval.end:
            self._insert_entry(interval.start, interval.end, interval.id)
        else:
            super().add(interval)

    @override
    def _insert_entry(self, start: int, end: int, id: int) -> None:
        level: i64 = max((start ^ end).bit_length() - 1, 0)
        self._level_mask |= 1 << level
        self._push_endpoint(level, start, id)
        if end != start:
            self._push_endpoint(level, end, id)

    def _push_endpoint(self, level: i64, position: i64, id: i64) -> None:
        key, entry = (
            position >> level << 5 | level,
            _compute_heap_key(position, level) << _ID_BITS | id,
        )
        heap = self._heaps.get(key)
        if heap is None:
            self._heaps[key] = [entry]
        else:
            heappush(heap, entry)

    @override
    def _search_indexed_entries(self, start: int, end: int, visitor: IndexVisitor) -> bool:
        level: i64 = 0
        position: i64 = start
        levels = self._level_mask
        while levels:
            if levels & 1:
                heap = self._heaps.get(position >> level << 5 | level)
                if heap is not None and _search_heap(
                    heap, 0, _compute_heap_key(position, level), visitor
                ):
                    return True
            level += 1
            levels >>= 1
        return False


def _compute_heap_key(position: i64, level: i64) -> i64:
    """Return a key that decreases with the distance of `position` from its block's midpoint."""
    return _MAX_POSITION - position if position >> level & 1 else position


def _search_heap(heap: list[int], index: i64, max_key: i64, visitor: IndexVisitor) -> bool:
    """Visit the entries in the subtree at `index` whose key is at most `max_key`."""
    if index >= len(heap):
        return False
    entry: i64 = heap[index]
    return entry >> _ID_BITS <= max_key and (
        visitor.visit_entry(entry & _ID_MASK)
        or _search_heap(heap, 2 * index + 1, max_key, visitor)
        or _search_heap(heap, 2 * index + 2, max_key, visitor)
    )


@final
class PointIndex(_PositionIndex):
    """A sorted list of points for range queries, split into chunks to keep insertion cheap."""

    def __init__(self) -> None:
        super().__init__()
        self._chunks: list[list[int]] = []
        self._chunk_boundaries: list[int] = []  # The first entry of each chunk but the first.

    @override
    def _insert_entry(self, start: int, end: int, id: int) -> None:
        entry = start << _ID_BITS | id
        if not self._chunks:
            self._chunks.append([])
        index: int = bisect_right(self._chunk_boundaries, entry)
        chunk = self._chunks[index]
        chunk.insert(bisect_left(chunk, entry), entry)
        if len(chunk) > 2 * _CHUNK_SIZE:
            self._chunks[index : index + 1] = [chunk[:_CHUNK_SIZE], chunk[_CHUNK_SIZE:]]
            self._chunk_boundaries.insert(index, chunk[_CHUNK_SIZE])

    @override
    def _search_indexed_entries(self, start: int, end: int, visitor: IndexVisitor) -> bool:
        if not self._chunks:
            return False
        first: int = bisect_right(self._chunk_boundaries, start << _ID_BITS)
        offset: int = bisect_left(self._chunks[first], start << _ID_BITS)
        for chunk_index in range(first, len(self._chunks)):
            chunk = self._chunks[chunk_index]
            for index in range(offset, len(chunk)):
                if chunk[index] >> _ID_BITS > end:
                    return False
                if visitor.visit_entry(chunk[index] & _ID_MASK):
                    return True
            offset = 0
        return False
