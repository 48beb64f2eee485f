"""The nodes and edges of the alias graph, and the alias sets that the decisions merge."""

from typing import TYPE_CHECKING, Final, final

from analysis.interface.bufferizable_op_interface import ORDERED, BufferizableOpInterface
from analysis.interface.copy_causes import CopyCode
from analysis.one_shot.interval_index import Interval, IntervalIndex, PointIndex
from analysis.one_shot.program_order import BlockContext
from ir.core.operation import Block, Operation, OpOperand, Value

if TYPE_CHECKING:
    from analysis.one_shot.subset_insertion import SubsetInsertion


@final
class TensorInfo:
    """The analysis state of one tensor value."""

    __deletable__ = ("alias_set",)  # Otherwise mypyc rejects `del`.

    def __init__(
        self, value: Value, scope: BlockContext, model: BufferizableOpInterface, is_writable: bool
    ) -> None:
        self.value = value
        self.scope = scope
        self.model = model  # The model of the op that owns `value`.
        op = value.defining_op
        # The position at which `value` is defined.
        self.position: int = scope.block.start_index if op is None else op.end_index
        self.incoming_edges: list[AliasEdge] = NO_EDGES
        self.is_writable = is_writable
        self.is_read = False
        self.is_written = False  # Whether any use of it or of its views is a write.
        self.is_whole_buffer = True  # False if it may be a slice of a larger buffer.
        self.has_multiple_parallel_regions = False
        # The values that may have last written its contents, without those that another subsumes.
        # This is empty if the contents are undefined.
        self.definitions: tuple[TensorInfo, ...] = (self,)
        self.last_definition: int = self.position
        # The innermost parallel region around the definition of its buffer, if any.
        self.defining_parallel_region: BlockContext | None = scope.parallel_region
        self.own_element_order: int = ORDERED  # Relative to the operands of its defining op.
        self.element_order: int = ORDERED  # The worst order on any chain of alias edges to it.
        self.alias_set = AliasSet(self)
        self.next_alias: TensorInfo | None = None
        self._parent: TensorInfo | None = None  # In the union-find of equivalence classes.

    def get_equivalence_leader(self) -> TensorInfo:
        """Return the representative of the tensors that are known to have the same buffer."""
        tensor = self
        while (parent := tensor._parent) is not None:
            ancestor = tensor._parent = parent._parent or parent
            tensor = ancestor
        return tensor

    def union_equivalence_class(self, other: TensorInfo) -> None:
        leader, other_leader = self.get_equivalence_leader(), other.get_equivalence_leader()
        if leader is not other_leader:
            leader._parent = other_leader

    def break_cycles(self) -> None:
        self.value.defining_op = None  # If that op was erased, it still has `value` as a result.
        self.incoming_edges, self.definitions = NO_EDGES, ()
        self.next_alias = self._parent = None
        del self.alias_set


@final
class OperandInfo:
    """The analysis state of one tensor operand.

    Only `in_place` and `out_of_place_reason` depend on the decisions. `id` is its index in
    `OneShotAnalysisState.operands_by_id`.
    """

    def __init__(
        self,
        use: OpOperand,
        tensor: TensorInfo,
        scope: BlockContext,
        model: BufferizableOpInterface,
        id: int,
    ) -> None:
        self.use = use
        self.op: Operation = use.owner
        self.tensor = tensor
        self.scope = scope
        self.model = model
        self.id = id
        self.reads = False
        self.writes = False
        self.is_live_throughout_op = False
        self.is_read = False  # Whether `reads` holds, or the op's result is a view that is read.
        self.in_place = False
        self.has_conflict_ranges = False  # Whether `first_conflict_range` is computed.
        self.edges: list[AliasEdge] = NO_EDGES
        self.out_of_place_reason: OutOfPlaceReason | None = None
        self.first_conflict_range: Interval | None = None
        self.insertion: SubsetInsertion | None = None

    def break_cycles(self) -> None:
        self.edges = NO_EDGES
        self.out_of_place_reason = self.insertion = None
        self.scope.break_cycles()


@final
class AliasEdge:
    """States that `target` may share the buffer of `source_operand` if that operand is in place."""

    def __init__(
        self, access: OperandInfo, target: TensorInfo, is_equivalent: bool, is_definite: bool
    ) -> None:
        self.source_operand = access
        self.target = target
        self.is_equivalent = is_equivalent
        self.is_definite = is_definite


@final
class OutOfPlaceReason:
    """The conflict that makes an operand out of place.

    `tensor` is the definition that `read` needs and `write` would clobber, or the non-writable
    value that `write` would modify.
    """

    def __init__(
        self, code: CopyCode, write: OperandInfo, read: OperandInfo | None, tensor: TensorInfo
    ) -> None:
        self.code = code
        self.write = write
        self.read = read
        self.tensor = tensor
        # With `print_conflicts`, every non-writable member of the alias sets.
        self.read_only_tensors: list[TensorInfo] = []


# Shared empty lists, which save an allocation per tensor. They must never be modified.
NO_EDGES: Final[list[AliasEdge]] = []
NO_OPERANDS: Final[list[OperandInfo]] = []


@final
class AliasSet:
    """Tensors that may share memory, with their reads and their in-place writes.

    The members form a linked list from `first` to `last`, through `TensorInfo.next_alias`.
    """

    def __init__(self, tensor: TensorInfo) -> None:
        self.first = tensor
        self.last = tensor
        self.size = 1
        self.read_only_member: TensorInfo | None = None if tensor.is_writable else tensor
        # Whether a member is also read-only for callers, unlike a non-writable function argument.
        self.has_constant = (
            not tensor.is_writable and tensor.value.owner.definition.function is None
        )
        # Like `has_constant`, but ignores members that are read-only for lack of a model.
        self.has_known_constant: bool = self.has_constant
        self.earliest_member: TensorInfo = tensor
        self.latest_position: int = tensor.position
        self.reads: list[OperandInfo] = NO_OPERANDS
        self.writes: list[OperandInfo] = NO_OPERANDS
        # A write to a buffer that is defined outside the write's parallel region.
        self.escaping_write: OperandInfo | None = None
        # A member whose `own_element_order` is `OVERLAPPING`.
        self.overlapping_view: TensorInfo | None = None
        # A write to a tensor that may alias such a view.
        self.overlapping_write: OperandInfo | None = None
        # The indexes are built lazily, and cover a prefix of `reads` and of `writes`.
        self.read_index: IntervalIndex | None = None
        self.indexed_read_count = 0
        self.write_index: PointIndex | None = None
        self.indexed_write_count = 0
        self.is_inconsistent = False  # Whether operands that must be in place conflict.

    def get_members(self) -> list[TensorInfo]:
        members: list[TensorInfo] = []
        tensor: TensorInfo | None = self.first
        while tensor is not None:
            members.append(tensor)
            tensor = tensor.next_alias
        return members

    def add_read(self, access: OperandInfo) -> None:
        if self.reads is NO_OPERANDS:
            self.reads = [access]
        else:
            self.reads.append(access)

    def add_write(self, access: OperandInfo) -> None:
        if self.writes is NO_OPERANDS:
            self.writes = [access]
        else:
            self.writes.append(access)

    def has_member_outside(self, block: Block) -> bool:
        """Return whether any member is defined outside `block`."""
        return (
            self.earliest_member.position < block.start_index
            or self.latest_position > block.end_index
        )

    def get_union_weight(self) -> int:
        """Return the number of entries that a union has to move if this is the smaller set."""
        return self.size + len(self.reads) + len(self.writes)


def _join_operands(first: list[OperandInfo], second: list[OperandInfo]) -> list[OperandInfo]:
    """Return the concatenation of `first` and `second`, reusing one of them."""
    if first is NO_OPERANDS:
        return second
    for access in second:
        first.append(access)
    return first


def union_alias_sets(front: AliasSet, back: AliasSet) -> AliasSet:
    """Merge the smaller set into the larger one, and return the larger.

    The members of `front` precede those of `back`, which determines the output of
    `dump-alias-sets`.
    """
    if front is back:
        return front
    larger, smaller = (
        (front, back) if front.get_union_weight() >= back.get_union_weight() else (back, front)
    )
    tensor: TensorInfo | None = smaller.first
    while tensor is not None:
        tensor.alias_set = larger
        tensor = tensor.next_alias
    front.last.next_alias = back.first
    larger.first, larger.last = front.first, back.last
    larger.size += smaller.size
    larger.reads = _join_operands(larger.reads, smaller.reads)
    larger.writes = _join_operands(larger.writes, smaller.writes)
    if larger.read_only_member is None:
        larger.read_only_member = smaller.read_only_member
    larger.has_constant = larger.has_constant or smaller.has_constant
    larger.has_known_constant = larger.has_known_constant or smaller.has_known_constant
    larger.overlapping_view = larger.overlapping_view or smaller.overlapping_view
    larger.overlapping_write = larger.overlapping_write or smaller.overlapping_write
    if larger.escaping_write is None:
        larger.escaping_write = smaller.escaping_write
    if smaller.earliest_member.position < larger.earliest_member.position:
        larger.earliest_member = smaller.earliest_member
    larger.latest_position = max(larger.latest_position, smaller.latest_position)
    larger.is_inconsistent = larger.is_inconsistent or smaller.is_inconsistent
    return larger
