"""`BufferTypeSolver`: computes the buffer type of a value from those of its dependencies.

MLIR recurses along every path until it reaches a value on its invocation stack, which takes
exponential time in a dense CFG. Here the invocation stack is explicit, each value is visited once,
and cycles are then iterated to a fixpoint.
"""

from heapq import heappop, heappush
from typing import TYPE_CHECKING, Final, final

from analysis.interface.bufferizable_op_interface import UNKNOWN_OP_MODEL, BufferizableOpInterface
from ir.core.diagnostics import IRError
from ir.core.layouts import get_fully_dynamic_type
from ir.core.operation import Operation, Value
from ir.core.side_tables import SideTable
from ir.core.types import MemRefType, Type
from ir.dialects import bufferization

if TYPE_CHECKING:
    from analysis.bufferize.state import BufferizationState

_INCONSISTENT_SPACE_MESSAGE: Final = (
    "incoming operands of block argument have inconsistent memory spaces"
)
_NOT_CACHED: Final = -1


def find_buffer(tensor: Value) -> Value | None:
    """Return the buffer of `tensor` if it is bufferized, or is the result of a `to_tensor` op."""
    buffer = tensor.replacement
    if buffer is None:
        op = tensor.get_defining_op(bufferization.TO_TENSOR)
        return None if op is None else op.op_operands[0].value
    while buffer.replacement is not None:  # It only stood for a buffer that now exists.
        buffer = buffer.replacement
    return buffer


@final
class BufferTypeDerivation:
    """A completed frame of the invocation stack, kept for the report.

    `type` is the buffer type of `value` and was computed from those of `sources`. `parent` is the
    value whose frame invoked this one.
    """

    def __init__(
        self, value: Value, parent: Value | None, sources: list[Value], type: Type
    ) -> None:
        self.value = value
        self.parent = parent
        self.sources = sources
        self.type = type


@final
class InvocationFrame:
    """The latest invocation of `get_buffer_type` for `value`, which also caches its result."""

    def __init__(self, value: Value) -> None:
        self.value = value
        self.type: Type | None = None  # None until a source outside the cycle has a type.
        self.cache_epoch = _NOT_CACHED
        self.query_index = -1
        # The other fields are valid only during the query `query_index`.
        self.parent: InvocationFrame | None = None
        self.model: BufferizableOpInterface = UNKNOWN_OP_MODEL
        self.is_branch_argument = False
        self.sources: list[Value] = _NO_VALUES
        self.next_source_index = 0
        self.dependents: list[InvocationFrame] = _NO_FRAMES
        self.post_order_index = -1  # -1 while the frame is on the invocation stack.
        self.next_in_post_order: InvocationFrame | None = None
        self.is_queued = False  # Whether the frame is in a worklist.


# Shared empty lists, which must never be modified.
_NO_VALUES: Final[list[Value]] = []
_NO_TYPES: Final[list[Type]] = []
_NO_FRAMES: Final[list[InvocationFrame]] = []


@final
class BufferTypeSolver:
    """Computes and caches buffer types. A model must not start a query during another."""

    def __init__(self) -> None:
        self.computed_type_count = 0
        self._frames: SideTable[Value, InvocationFrame] = SideTable()
        self._cache_epoch = 0  # The frames with this epoch hold the cached types.
        self._query_index = 0
        # Min-heaps of post-order indices, for this round and the next. This order updates a join
        # only after all its pending sources.
        self._current_worklist: list[int] = []
        self._next_worklist: list[int] = []

    def get_buffer_type(self, root: Value, state: BufferizationState) -> Type:
        """Return the buffer type of `root`, and cache it and those of its dependencies."""
        cached_type = self.get_cached_type(root)
        if cached_type is not None:
            return cached_type
        self._query_index += 1
        root_frame = self._enter_frame(root, None, state)
        first_frame = self._visit_dependencies(root_frame, state)
        if self._next_worklist:
            self._iterate_to_fixpoint(_list_frames(first_frame), state)
        self._cache_types(first_frame, state.derivations)
        if root_frame.type is None:
            raise _create_cyclic_type_error(root, _list_frames(first_frame))
        return root_frame.type

    def get_cached_type(self, value: Value) -> Type | None:
        """Return the buffer type of `value` if it is cached or `value` is already bufferized."""
        if not value.type.is_tensor:
            return value.type
        buffer = find_buffer(value)
        if buffer is not None:
            return buffer.type
        frame = self._frames.get(value)
        return frame.type if frame is not None and frame.cache_epoch == self._cache_epoch else None

    def invalidate_type(self, value: Value) -> None:
        frame = self._frames.get(value)
        if frame is not None:
            frame.cache_epoch = _NOT_CACHED

    def invalidate_all_types(self) -> None:
        self._cache_epoch += 1

    def _enter_frame(
        self, value: Value, parent: InvocationFrame | None, state: BufferizationState
    ) -> InvocationFrame:
        frame = self._frames.get(value)
        if frame is None:
            frame = self._frames[value] = InvocationFrame(value)
        frame.type, frame.query_index, frame.parent = None, self._query_index, parent
        frame.next_source_index, frame.post_order_index, frame.is_queued = 0, -1, False
        frame.dependents, frame.next_in_post_order = _NO_FRAMES, None
        owner = value.owner
        model = frame.model = state.analysis.get_model(owner)
        frame.is_branch_argument = model.is_known and _is_non_entry_block_argument(value)
        if frame.is_branch_argument:
            frame.sources = state.get_incoming_values(value)
        else:
            frame.sources = model.get_buffer_type_dependencies(owner, value, state)
        return frame

    def _visit_dependencies(
        self, root: InvocationFrame, state: BufferizationState
    ) -> InvocationFrame:
        """Compute each type once, ignoring the sources on the invocation stack.

        Return the first frame in post-order.
        """
        if self._next_worklist or self._current_worklist:  # The previous query raised an error.
            self._current_worklist, self._next_worklist = [], []
        first = last = root
        frame: InvocationFrame | None = root
        frame_count = 0
        while frame is not None:
            if frame.next_source_index == len(frame.sources):
                if frame_count:
                    last.next_in_post_order = frame
                else:
                    first = frame
                last, frame.post_order_index = frame, frame_count
                frame_count += 1
                self._update_frame(frame, state)
                frame = frame.parent
                continue
            source = frame.sources[frame.next_source_index]
            frame.next_source_index += 1
            if self.get_cached_type(source) is not None:
                continue
            dependent, source_frame = frame, self._frames.get(source)
            if source_frame is None or source_frame.query_index != self._query_index:
                frame = source_frame = self._enter_frame(source, dependent, state)
            if source_frame.dependents:
                source_frame.dependents.append(dependent)
            else:
                source_frame.dependents = [dependent]
        return first

    def _iterate_to_fixpoint(
        self, post_order: list[InvocationFrame], state: BufferizationState
    ) -> None:
        while self._next_worklist:
            self._current_worklist, self._next_worklist = (
                self._next_worklist,
                self._current_worklist,
            )
            while self._current_worklist:
                index: int = heappop(self._current_worklist)
                self._update_frame(post_order[index], state)

    def _update_frame(self, frame: InvocationFrame, state: BufferizationState) -> None:
        frame.is_queued = False
        type = self._compute_type(frame, state)
        if type is frame.type:
            return
        frame.type = type
        for dependent in frame.dependents:
            if dependent.post_order_index >= 0 and not dependent.is_queued:
                dependent.is_queued = True
                is_ahead = dependent.post_order_index > frame.post_order_index
                heappush(
                    self._current_worklist if is_ahead else self._next_worklist,
                    dependent.post_order_index,
                )

    def _compute_type(self, frame: InvocationFrame, state: BufferizationState) -> Type | None:
        source_types = _NO_TYPES
        for source in frame.sources:
            type = self.get_cached_type(source) or self._frames[source].type
            if type is None:
                continue
            if source_types:
                source_types.append(type)
            else:
                source_types = [type]
        if not source_types and (frame.sources or frame.is_branch_argument):
            return None
        if len(frame.sources) > 1 and frame.type is not None:
            # Joining the previous type makes the update monotonic, so the iteration terminates.
            source_types.append(frame.type)
        owner = frame.value.owner
        if frame.is_branch_argument:
            return join_buffer_types(source_types, owner, _INCONSISTENT_SPACE_MESSAGE)
        return frame.model.get_buffer_type(owner, frame.value, source_types, state)

    def _cache_types(
        self, first: InvocationFrame, derivations: dict[Value, BufferTypeDerivation] | None
    ) -> None:
        """Cache the types of the frames from `first` on, and release their lists."""
        frame: InvocationFrame | None = first
        while frame is not None:
            type = frame.type
            if type is not None:
                self.computed_type_count += 1
                frame.cache_epoch = self._cache_epoch
                if derivations is not None:
                    parent = None if frame.parent is None else frame.parent.value
                    derivations[frame.value] = BufferTypeDerivation(
                        frame.value, parent, frame.sources, type
                    )
            frame.sources, frame.dependents = _NO_VALUES, _NO_FRAMES
            frame = frame.next_in_post_order


def _list_frames(first: InvocationFrame) -> list[InvocationFrame]:
    """Return the frames of one query in post-order, given the `first`."""
    frames = [first]
    frame = first.next_in_post_order
    while frame is not None:
        frames.append(frame)
        frame = frame.next_in_post_order
    return frames


def _is_non_entry_block_argument(value: Value) -> bool:
    block = value.block
    return block is not None and block is not block.parent_region.blocks[0]


def _create_cyclic_type_error(root: Value, frames: list[InvocationFrame]) -> IRError:
    """Return the error for a cycle with no entry, as in a graph region or unreachable code."""
    if any(frame.is_branch_argument and frame.type is None for frame in frames):
        return root.owner.create_error("could not infer buffer type of block argument")
    return root.owner.create_error("cannot be bufferized: its result is defined in terms of itself")


def join_buffer_types(candidates: list[Type], op: Operation, error_message: str) -> Type:
    """Return a type to which all `candidates` can be cast.

    If their layouts differ, it has the fully dynamic layout. If their memory spaces differ, raise
    `error_message` at `op`.
    """
    joined_type, is_mixed = candidates[0], False
    for type in candidates:
        if type is joined_type:
            continue
        if not isinstance(type, MemRefType) or not isinstance(joined_type, MemRefType):
            raise op.create_error(
                f"cannot infer a common buffer type for '{joined_type}' and '{type}'"
            )
        if type.memory_space is not joined_type.memory_space:
            raise op.create_error(error_message)
        is_mixed = True
    return (
        get_fully_dynamic_type(joined_type)
        if is_mixed and isinstance(joined_type, MemRefType)
        else joined_type
    )
