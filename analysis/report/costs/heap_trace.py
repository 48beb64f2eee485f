"""Records the allocations and deallocations along a path, to find the buffers live at its end."""

from typing import Final, final

from analysis.report.costs.cost_model import saturate
from ir.core.operation import Value

MAX_LIVE_BUFFERS: Final = 5

# Buffers with their live bytes, in descending order. An allocation in a loop can have several.
type LiveBuffers = list[tuple[Value, int]]


@final
class HeapTrace:
    """The last event of a path. Paths share their prefixes, so saving one takes O(1) time."""

    def __init__(self, previous: HeapTrace | None, buffer: Value | None, byte_delta: int) -> None:
        self.previous = previous
        self.buffer = buffer
        self.byte_delta = byte_delta
        self.repetition: _Repetition | None = None

    def add_buffers(self, buffers: LiveBuffers) -> HeapTrace:
        """Return this path, followed by the allocation of `buffers`."""
        trace = self
        for buffer, size in buffers:
            trace = HeapTrace(trace, buffer, size)
        return trace

    def add_iterations(self, start: HeapTrace, end: HeapTrace, count: int) -> HeapTrace:
        """Return this path, followed `count` times by the events after `start` up to `end`."""
        trace = HeapTrace(self, None, 0)
        trace.repetition = _Repetition(start, end, count)
        return trace

    def find_largest_buffers(self) -> LiveBuffers:
        """Return the `MAX_LIVE_BUFFERS` buffers with the most live bytes at the end of the path."""
        if self.previous is None:
            return []
        totals: dict[Value, int] = {}
        pending = [_Repetition(None, self, 1)]
        for segment in pending:
            event: HeapTrace | None = segment.end
            while event is not None and event is not segment.start:
                buffer, nested = event.buffer, event.repetition
                if buffer is not None:
                    totals[buffer] = totals.get(buffer, 0) + event.byte_delta * segment.count
                elif nested is not None:
                    count = saturate(nested.count * segment.count)
                    pending.append(_Repetition(nested.start, nested.end, count))
                event = event.previous
        largest: LiveBuffers = []
        for buffer in reversed(list(totals)):  # Mostly in source order, so few are inserted.
            size, index = saturate(totals[buffer]), len(largest)
            while index and _precedes(buffer, size, largest[index - 1]):
                index -= 1
            if size > 0 and index < MAX_LIVE_BUFFERS:
                largest.insert(index, (buffer, size))
                if len(largest) > MAX_LIVE_BUFFERS:
                    largest.pop()
        return largest


def _precedes(buffer: Value, size: int, other: tuple[Value, int]) -> bool:
    """Order buffers by descending `size`, and then by source position."""
    if size != other[1]:
        return size > other[1]
    return buffer.owner.source_offset <= other[0].owner.source_offset


@final
class _Repetition:
    def __init__(self, start: HeapTrace | None, end: HeapTrace, count: int) -> None:
        self.start = start
        self.end = end
        self.count = count
