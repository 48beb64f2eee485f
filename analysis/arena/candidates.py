"""Decides which allocations of a function can be in an arena, and how many bytes each needs."""

from collections import Counter
from typing import Final, final

from analysis.arena.lifetimes import LifetimeAnalysis
from analysis.arena.planner import align_up
from analysis.arena.threads import ThreadDimension, count_threads, get_thread_dimensions
from analysis.interface.arena_plan import HeapReason
from ir.analysis.buffer_view_flow import BufferViewFlow, is_memref
from ir.analysis.integer_ranges import IntegerRangeAnalysis
from ir.analysis.region_branch import executes_at_most_once
from ir.core import interfaces
from ir.core.data_layout import get_element_size
from ir.core.dominance import DominatorTree
from ir.core.interfaces import MANUAL_DEALLOCATION
from ir.core.layouts import count_spanned_elements
from ir.core.operation import Block, Operation, Region, Value
from ir.core.slices import get_mixed_values
from ir.dialects import memref

# A bound or a thread count can be far above what a run needs, so it reserves at most this much.
MAX_RESERVED_BYTES: Final = 256 << 20
_MAX_BUFFER_BYTES: Final = 1 << 48  # Keeps every offset within `index`.
_MALLOC_ALIGNMENT: Final = 16  # A `memref.view` of any scalar type may rely on it.
_MAX_CARRIERS: Final = 8  # Selecting a slot takes a quadratic number of ops.
_MAX_CARRIED_ALIASES: Final = 512


@final
class Candidate:
    """An allocation that can be in an arena, where it takes `slot_count` slots of `size` bytes.

    `carriers` are the block arguments that may hold its buffers from earlier iterations, and
    `parallel_loops` are the enclosing parallel loops, outermost first.
    """

    def __init__(self, op: Operation, size: int, alignment: int) -> None:
        self.op = op
        self.size = size
        self.alignment = alignment
        self.carriers: list[Value] = []
        self.parallel_loops: list[Operation] = []

    @property
    def slot_count(self) -> int:
        return len(self.carriers) + 1

    @property
    def slot_stride(self) -> int:
        return align_up(self.size, self.alignment)

    @property
    def reserved_bytes(self) -> int:
        return self.slot_stride * len(self.carriers) + self.size


def get_direct_frees(buffer: Value) -> list[Operation]:
    return [use.owner for use in buffer.uses if use.owner.definition is memref.DEALLOC]


def is_heap_allocation(op: Operation) -> bool:
    return op.definition.effects & interfaces.ALLOCATE_HEAP != 0 and is_memref(op.result.type)


def has_known_control_flow(op: Operation) -> bool:
    """Return whether `op` is in a function, and only loops and branches enclose it there."""
    parent = op.parent
    while parent is not None and (parent.definition.loop or executes_at_most_once(parent)):
        parent = parent.parent
    return parent is not None and parent.definition.function is not None


@final
class CandidateAnalysis:
    """Classifies the heap allocations of `function` into `candidates` and `heap_reasons`."""

    def __init__(self, function: Operation, flow: BufferViewFlow, retained: set[Value]) -> None:
        """`retained` has the buffers that may be accessed after the last use of their aliases."""
        self._retained = retained
        self.lifetimes = LifetimeAnalysis(function, flow)
        self.candidates: list[Candidate] = []
        self.heap_reasons: dict[Operation, HeapReason] = {}
        self.thread_dimensions: dict[Operation, list[ThreadDimension]] = {}  # By parallel loop.
        self._function = function
        self._ranges = IntegerRangeAnalysis()
        self._dominator_trees: dict[Region, DominatorTree] = {}
        allocations = [op for op in self.lifetimes.ops if is_heap_allocation(op)]
        # A `memref.dealloc` of the allocation itself can be erased. Any other free must remain.
        freed = Counter(flow.escaped)
        freed.subtract([op.result for op in allocations for _ in get_direct_frees(op.result)])
        self._freed = flow.resolve_reverse([value for value, count in freed.items() if count > 0])
        self._escaping = flow.resolve_reverse(
            flow.returned + [use.value for use in flow.escaping_uses]
        )
        self._reinterpreted = flow.resolve_reverse(flow.byte_view_sources)
        self._carried = flow.resolve_reverse(flow.loop_carried)
        for op in allocations:
            result = self._classify_allocation(op)
            if isinstance(result, Candidate):
                self.candidates.append(result)
            else:
                self.heap_reasons[op] = result

    def _classify_allocation(self, op: Operation) -> Candidate | HeapReason:
        if op.result in self._escaping or op.result in self._retained:
            return HeapReason.ESCAPES
        if op.result in self._freed or MANUAL_DEALLOCATION in op.attrs:
            return HeapReason.MANUAL_DEALLOCATION
        if op.definition is not memref.ALLOC:
            return HeapReason.UNSUPPORTED_OP
        if not has_known_control_flow(op):
            return HeapReason.UNKNOWN_REGION
        candidate = self._create_candidate(op)
        if not isinstance(candidate, Candidate):
            return candidate
        if op.result in self._carried and not self._find_carriers(candidate):
            return HeapReason.LOOP_CARRIED
        thread_count = self._find_parallel_loops(candidate)
        if thread_count is None:
            return HeapReason.UNBOUNDED_THREADS
        is_exact = thread_count == 1 and op.result.memref_type.is_static
        limit = _MAX_BUFFER_BYTES if is_exact else MAX_RESERVED_BYTES
        is_too_large = thread_count * candidate.slot_stride * candidate.slot_count > limit
        return HeapReason.LARGE_BOUND if is_too_large else candidate

    def _create_candidate(self, op: Operation) -> Candidate | HeapReason:
        type = op.result.memref_type
        size = get_element_size(type.element_type)
        if size is None or type.element_type.is_buffer:
            return HeapReason.UNSUPPORTED_TYPE
        requested_alignment = op.get_int_attr("alignment") if "alignment" in op.attrs else 1
        natural_alignment = _MALLOC_ALIGNMENT if op.result in self._reinterpreted else size & -size
        alignment = max(natural_alignment, requested_alignment, 1)
        if alignment & (alignment - 1):
            return HeapReason.UNSUPPORTED_TYPE
        bounds: list[int] = []
        for extent in get_mixed_values(type.shape, op.get_operands("sizes")):
            bound = self._ranges.get_upper_bound(extent)
            if bound is None:
                return HeapReason.UNBOUNDED_SIZE
            bounds.append(max(bound, 0))
        element_count = count_spanned_elements(type, bounds)
        if element_count is None:
            return HeapReason.UNSUPPORTED_TYPE
        return Candidate(op, size * element_count, alignment)

    def _find_parallel_loops(self, candidate: Candidate) -> int | None:
        """Set `candidate.parallel_loops`, and return their total thread count if it is bounded."""
        thread_count = 1
        for loop in self._get_ancestors(candidate.op):
            if loop.definition.loop is None or not loop.definition.loop.is_parallel:
                continue
            dimensions = get_thread_dimensions(loop, self._ranges)
            if dimensions is None:
                return None
            self.thread_dimensions[loop] = dimensions
            candidate.parallel_loops.insert(0, loop)
            thread_count *= count_threads(dimensions)
        return thread_count

    def _find_carriers(self, candidate: Candidate) -> bool:
        """Set `candidate.carriers`, and return whether they hold all of its earlier buffers.

        A value that is live at the allocation dominates it. If it aliases an earlier buffer, it
        derives from a block argument that does both.
        """
        op, lifetimes = candidate.op, self.lifetimes
        ancestors = self._get_ancestors(op)
        blocks = [member.parent_block for member in [op, *ancestors]]
        cyclic_blocks = {
            block.parent_region: block for block in blocks if block in lifetimes.cyclic_blocks
        }
        loops = [ancestor for ancestor in ancestors if ancestor.definition.loop is not None]
        if not loops and not cyclic_blocks:
            return True
        aliases, visited = [op.result], {op.result}
        for alias in aliases:
            if len(aliases) > _MAX_CARRIED_ALIASES:
                return False
            block = alias.block
            if block is not None and candidate.size:
                if block in blocks or self._dominates_any(block, cyclic_blocks):
                    candidate.carriers.append(alias)
            if cyclic_blocks or alias.defining_op is not loops[-1]:  # Or it has left all loops.
                new_aliases = dict.fromkeys(lifetimes.targets.get(alias, []))
                aliases += [target for target in new_aliases if target not in visited]
                visited.update(new_aliases)
        are_memrefs = all(is_memref(carrier.type) for carrier in candidate.carriers)
        return are_memrefs and len(candidate.carriers) <= _MAX_CARRIERS

    def _dominates_any(self, block: Block, blocks: dict[Region, Block]) -> bool:
        """Return whether `block` dominates the entry of `blocks` for its region."""
        region = block.parent_region
        if region not in blocks:
            return False
        if region not in self._dominator_trees:
            self._dominator_trees[region] = DominatorTree(region)
        tree = self._dominator_trees[region]
        return blocks[region] in tree.block_indices and tree.dominates(block, blocks[region])

    def _get_ancestors(self, op: Operation) -> list[Operation]:
        """Return the ops that enclose `op` in the function, innermost first."""
        ancestors: list[Operation] = []
        while (op := op.parent_block.owner) is not self._function:
            ancestors.append(op)
        return ancestors
