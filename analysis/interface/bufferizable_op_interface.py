"""`BufferizableOpInterface`: the queries that the analysis and the rewrite make about an op.

An implementation of the interface is called a model, as in MLIR. The built-in models are in
`analysis/models/`.
"""

from enum import Enum
from typing import TYPE_CHECKING, Final, final, override

from ir.core.builder import Builder
from ir.core.operation import Operation, OpOperand, Value
from ir.core.slices import Slice
from ir.core.traits import UNREGISTERED
from ir.core.types import UNRANKED_TENSOR_KIND, Type

if TYPE_CHECKING:
    from analysis.bufferize.rewriter import BufferizationRewriter
    from analysis.bufferize.state import BufferizationState
    from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
    from analysis.one_shot.state import OneShotAnalysisState

# The flags that `get_region_execution_flags` combines.
EXECUTES_ONCE: Final = 0
REPETITIVE: Final = 1
PARALLEL: Final = 2
NOT_REPETITIVE_IN_MLIR: Final = 4  # MLIR 22 assumes `EXECUTES_ONCE` for this region.
ASSUMED_REPETITIVE: Final = 8  # The op is unregistered, so `REPETITIVE` is an assumption.

# The results of `get_element_order`, from the best case to the worst.
ORDERED: Final = 0  # Distinct elements, in the same row-major order.
REORDERED: Final = 1  # Distinct elements, as with a negative stride.
OVERLAPPING: Final = 2  # Several elements may share an address, as with a zero stride.


class BufferRelation(Enum):
    """How the buffer of an aliasing value relates to the buffer of the operand."""

    UNKNOWN = 0  # The buffers may overlap in any way, as a slice and its source do.
    EQUIVALENT = 1  # The buffers consist of the same elements.


@final
class AliasingValue:
    """A result or block argument that may share the buffer of an in-place operand.

    `is_definite` is false if `value` shares that buffer only on some executions, as the result
    of `arith.select` does. `relation` then describes those executions.
    """

    def __init__(self, value: Value, relation: BufferRelation, *, is_definite: bool = True) -> None:
        self.value = value
        self.is_equivalent: bool = relation is BufferRelation.EQUIVALENT
        self.is_definite = is_definite


NO_ALIASES: Final[list[AliasingValue]] = []  # Shared, so it must never be modified.


class BufferizableOpInterface:
    """Describes how an op on tensors accesses memory, and rewrites it to an op on buffers.

    An operand is *in place* if its op uses the operand's own buffer, and *out of place* if it gets
    a new buffer. The hooks describe the op as if every operand were in place; the analysis then
    decides which ones can be. They are called in three phases:

        1. Analysis: the `bufferizes_to_*` hooks, `get_aliasing_values` and the other queries,
           then `verify_analysis`. None of them may modify the IR.
        2. Copy insertion: `resolve_conflicts`, which still works on tensors.
        3. Rewrite: `get_buffer_type` and `bufferize`.

    The defaults describe an op that only reads its tensor operands, such as `tensor.extract`.
    Derive from the closest subclass below, and override only what differs. One instance serves all
    ops of its kind, so a model stores no per-op state. Each `operand` of a hook is a tensor.
    """

    is_known = True

    def applies_to(self, op: Operation, state: OneShotAnalysisState) -> bool:
        """Return whether this model can describe `op`. If not, `op` is treated as unknown."""
        return True

    def is_modeled_in_mlir(self) -> bool:
        """Return False if MLIR treats the op as unknown, which makes its results read-only."""
        return True

    def keeps_tensors(self, op: Operation) -> bool:
        """Return whether `op` is analyzed by this model, but has no form on buffers."""
        return False

    def has_tensor_semantics(self, op: Operation) -> bool:
        """Return whether `op` needs to be bufferized.

        The default checks the types of the operands, results and block arguments. Override this if
        a tensor type occurs only in an attribute, such as the type of a global.
        """
        return has_tensor_semantics(op)

    # Queries about a tensor operand.

    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        """Return whether the op depends on the contents of `operand`.

        A partial write counts as a read: `tensor.insert` reads its destination, because the other
        elements appear in its result, but `linalg.fill` does not. A view reads nothing; the
        analysis attributes the reads of its result to it. If an out-of-place operand is not read,
        its new buffer stays uninitialized, so a wrong `False` loses data.
        """
        return True

    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        """Return whether the op may modify the buffer of `operand` if that operand is in place.

        This holds for the destination of `tensor.insert`. It does not hold for the source of
        `tensor.extract_slice`, even if a later op writes to the slice. A wrong `False` hides
        conflicts; a wrong `True` only costs copies.
        """
        return False

    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        """Return the values that may share the buffer of `operand` if that operand is in place.

        Bufferizing `operand` in place merges their alias sets with its own. For example:

            tensor.insert, destination    the result, EQUIVALENT
            tensor.extract_slice, source  the result, UNKNOWN
            arith.select, either tensor   the result, EQUIVALENT, not definite
            tensor.extract, source        no value

        For an op with regions, the analysis calls this again once the equivalence classes in those
        regions are known. The second call may refine the relations, but must return the same
        values.
        """
        return NO_ALIASES

    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        """Return whether `operand` is in place regardless of conflicts.

        Such operands are handled before any decision, and a conflict among them is an error. The
        default selects unranked tensors, for which no buffer can be allocated.
        """
        return operand.value.type.kind == UNRANKED_TENSOR_KIND

    def is_live_throughout_op(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        """Return whether the buffer of the written operand `operand` is live while its op executes.

        This holds for a loop's init and a call's argument, whose buffer the body may write and then
        read again. If so, no other in-place write by the op or inside it may alias that buffer,
        even if the original contents are never read.
        """
        return False

    def bufferizes_to_elementwise_access(self, first: OpOperand, second: OpOperand) -> bool:
        """Return whether the op accesses `first` and `second` at the same index in each step.

        Both are operands of one op, which must access each index in only one step. The op can then
        read one operand and write the other in the same buffer, as `linalg.exp ins(%t) outs(%t)`
        does.
        """
        return False

    def get_subset_insertion_operands(self, op: Operation) -> tuple[OpOperand, OpOperand] | None:
        """Return the source and destination if `op` inserts one into the other, else None.

        An insertion such as `tensor.insert_slice` does not read the subset that it replaces. That
        lets a matching extract, update and insert sequence run without a copy.
        """
        return None

    def get_inserted_subset(self, op: Operation) -> Slice | None:
        """Return the subset of its destination that the insertion `op` replaces.

        None means the whole destination.
        """
        return None

    def get_accessed_subset(self, operand: OpOperand, is_write: bool) -> Slice | None:
        """Return a slice of `operand` that contains every element that the op accesses.

        `is_write` selects the written elements instead of the read ones. None means the whole
        operand, and is always correct. `optimize` uses the slice to prove that two accesses are
        disjoint.
        """
        inserted = self.get_subset_insertion_operands(operand.owner)
        return (
            self.get_inserted_subset(operand.owner)
            if is_write and inserted and operand is inserted[1]
            else None
        )

    # Queries about the op's results and block arguments.

    def bufferizes_to_allocation(self, value: Value) -> bool:
        """Return whether the result `value` may get a new buffer, as in `tensor.empty`."""
        return False

    def has_undefined_contents(self, value: Value) -> bool:
        """Return whether the result `value` is uninitialized, as that of `tensor.empty` is.

        No write conflicts with a read of such a value, and its contents are never copied.
        """
        return False

    def may_define_contents(self, value: Value, state: OneShotAnalysisState) -> bool:
        """Return whether the result `value` may be initialized although its aliases are not.

        This is called if every operand that `value` aliases has undefined contents. It holds for a
        call whose callee returns either its argument or a new tensor.
        """
        return False

    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        """Return whether the buffer of `value`, a result or block argument of the op, is mutable.

        No alias of a non-writable value, such as a constant, is written in place. By default
        results are writable and block arguments are not.
        """
        return value.defining_op is not None

    def is_assumed_read_only(self, value: Value, state: OneShotAnalysisState) -> bool:
        """Return whether the non-writable `value` is so only because some op has no model.

        This selects the code of a warning, `unmodeled-op`, and affects no decision.
        """
        return not self.is_known

    def get_element_order(self, value: Value, state: OneShotAnalysisState) -> int:
        """Return how the result `value` maps its elements to the buffer that it views.

        The result is `ORDERED`, `REORDERED` or `OVERLAPPING`. An overlapping view is not written in
        place, since a write to one element could change another.
        """
        return ORDERED

    def get_aliasing_result_groups(
        self, op: Operation, state: OneShotAnalysisState
    ) -> list[list[int]]:
        """Return the groups of result indices of `op` that may share a buffer.

        The groups alias regardless of the decisions. A call whose callee ends in `return %t, %t`
        has the group `[0, 1]`.
        """
        return []

    def get_region_execution_flags(self, op: Operation) -> int:
        """Return `EXECUTES_ONCE`, or a mask that describes how the regions of `op` repeat.

        In a `REPETITIVE` region, a write also conflicts with the reads of the next iteration,
        including those that precede it in the text. In a `PARALLEL` region, each thread needs its
        own copy of an outer tensor that it writes.
        """
        return (
            REPETITIVE | NOT_REPETITIVE_IN_MLIR if op.definition.loop is not None else EXECUTES_ONCE
        )

    def verify_analysis(self, op: Operation, state: OneShotAnalysisState) -> None:
        """Raise `IRError` if `op` cannot be bufferized under the decisions in `state`.

        This is called for ops with regions, after all decisions in their function. `scf.for` checks
        here that each yielded value is equivalent to its iter_arg.
        """

    # Copy insertion and the rewrite.

    def resolve_conflicts(self, op: Operation, inserter: TensorCopyInserter) -> None:
        """Insert a `bufferization.alloc_tensor` for each out-of-place operand of `op`.

        This is called for ops that have an out-of-place operand or a region. Override it to insert
        the copies elsewhere, or to add copies that the op's semantics require, as a loop does for a
        yielded value that aliases an outer buffer.
        """
        inserter.copy_out_of_place_operands(op)

    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        """Build the dynamic size `dim` of the result `value` from the operands of its op.

        An allocation with the shape of `value` then does not keep `value` alive. Return None to
        fall back to `tensor.dim`.
        """
        return None

    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        """Return the values whose buffer types determine the buffer type of `value`.

        `value` is a result or block argument of `op`. Unlike in MLIR, a model does not recurse:
        `BufferizationState.get_buffer_type` resolves these values on its invocation stack, which
        handles cycles through loops and use-def chains of any length.
        """
        return []

    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        """Return the memref type that `value`, a result or block argument of `op`, will have.

        `source_types` holds the buffer types of `get_buffer_type_dependencies`, in order. On a
        cycle this is called repeatedly until the types converge, so it must not modify the IR. The
        type must match the buffer that `bufferize` creates.
        """
        return source_types[0] if source_types else state.get_unknown_buffer_type(value)

    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        """Replace `op` by ops on buffers, using the rewriter `rewriter`.

        The copies for conflicts are already in the IR, so this treats every operand as in place. A
        typical implementation calls `rewriter.get_buffer` for each tensor operand, creates the
        memref ops, and ends with `rewriter.replace_op_with_bufferized_values`.
        """
        raise NotImplementedError


class DestinationStyleOpModel(BufferizableOpInterface):
    """Reads every tensor operand, and writes each init, which is equivalent to its result."""

    @override
    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return operand.is_init

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        results = operand.owner.results
        return (
            [AliasingValue(results[operand.index_in_group], BufferRelation.EQUIVALENT)]
            if operand.is_init and results
            else NO_ALIASES
        )

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [get_tied_init(value).value] if value.defining_op is not None else []

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        rewriter.bufferize_op_in_place(op)


class ViewLikeOpModel(BufferizableOpInterface):
    """Returns a view of operand 0 without accessing it, so conflicts come from the view's users."""

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return operand.index > 0

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        return (
            NO_ALIASES
            if operand.index
            else [AliasingValue(operand.owner.result, BufferRelation.EQUIVALENT)]
        )

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [op.op_operands[0].value]


class AllocationOpModel(BufferizableOpInterface):
    """Returns each result in a new buffer."""

    @override
    def bufferizes_to_allocation(self, value: Value) -> bool:
        return True


_MAX_UNKNOWN_ALIAS_PAIRS: Final = 1024


def _get_first_tensor(values: list[Value]) -> list[Value]:
    """Return a list of the first tensor among `values`, or an empty list."""
    for value in values:
        if value.type.is_tensor:
            return [value]
    return []


@final
class UnknownOpModel(BufferizableOpInterface):
    """The conservative model of an op that has no model or that the dialect filter excludes.

    The op reads and writes every operand. Its results and block arguments may alias any operand,
    and are not writable.
    """

    is_known = False

    @override
    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return True

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        op = operand.owner
        groups = [op.results]
        groups += [region.blocks[0].arguments for region in op.regions if region.blocks]
        pair_count = len(op.op_operands) * sum([len(group) for group in groups])
        # One read-only alias puts `operand` out of place, so the others affect no decision.
        needs_all = pair_count <= _MAX_UNKNOWN_ALIAS_PAIRS or state.options.print_conflicts
        values: list[Value] = []
        for group in groups:
            values += group if needs_all else _get_first_tensor(group)
        if op.definition.has_any_trait(UNREGISTERED):
            for successor in op.successors:
                values += successor.arguments
        return [
            AliasingValue(value, BufferRelation.UNKNOWN, is_definite=False)
            for value in values
            if value.type.is_tensor
        ]

    @override
    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        return False

    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        return False

    @override
    def get_region_execution_flags(self, op: Operation) -> int:
        if op.definition.loop is not None and op.definition.loop.is_parallel:
            return REPETITIVE | PARALLEL | NOT_REPETITIVE_IN_MLIR
        if op.definition.has_any_trait(UNREGISTERED):  # The op may be a loop.
            return REPETITIVE | NOT_REPETITIVE_IN_MLIR | ASSUMED_REPETITIVE
        return super().get_region_execution_flags(op)


UNKNOWN_OP_MODEL: Final[BufferizableOpInterface] = UnknownOpModel()


def get_tied_init(result: Value) -> OpOperand:
    """Return the init operand that corresponds to `result` of a destination-style op."""
    op = result.owner
    first = op.find_first_operand(op.definition.init_group_index)
    assert first is not None
    return op.op_operands[first.index + result.index]


def has_tensor_semantics(op: Operation) -> bool:
    for use in op.op_operands:
        if use.value.type.is_tensor:
            return True
    for result in op.results:
        if result.type.is_tensor:
            return True
    for region in op.regions:
        for block in region.blocks:
            for argument in block.arguments:
                if argument.type.is_tensor:
                    return True
    return False
