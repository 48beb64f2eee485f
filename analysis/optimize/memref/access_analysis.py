"""The memory accesses of a function on memrefs, updated incrementally as the steps rewrite it.

Ops have increasing positions in program order, with gaps for insertions. Every op that executes
between two ops of a block has a position between theirs, so each query is about a position range in
one block.
"""

from bisect import bisect_left, bisect_right
from typing import Final, final

from analysis.interface.bufferizable_op_interface import OVERLAPPING
from analysis.one_shot.irregular_strides import classify_strides
from analysis.optimize.memref.alias_classes import BufferAliasClass
from ir.analysis.buffer_view_flow import is_memref
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.analysis.region_branch import get_forwarded_operands
from ir.analysis.side_effects import WRITES, get_own_effects
from ir.core import interfaces, op_definition, traits
from ir.core.interfaces import ViewKind
from ir.core.layouts import has_overlapping_layout
from ir.core.numbering import claim_numbering
from ir.core.operation import Block, Operation, OpOperand, Value
from ir.core.slices import Slice
from ir.core.symbols import SymbolTableCollection
from ir.core.types import Type
from ir.dialects import func, linalg, memref
from ir.dialects.common.functions import get_function_type, is_external

_POSITION_STRIDE: Final = 1 << 24
_INSERTION_GAP: Final = 1 << 8
_ACCESS_EFFECTS: Final[int] = interfaces.READ | interfaces.WRITE


def is_tracked_view(op: Operation) -> bool:
    """Return whether `op` is a view that can follow its source into another buffer.

    Other views depend on the base pointer, the alignment or the strides of their source.
    """
    view = op.definition.view
    return view is not None and (
        view.is_reshape or view.kind in (ViewKind.SLICE, ViewKind.PERMUTATION)
    )


def get_view_source(value: Value) -> Value | None:
    """Return the source of `value`, if `value` is a subview, reshape, transpose or cast."""
    op = value.defining_op
    if op is None or (view := op.definition.view) is None or not is_tracked_view(op):
        return None
    return view.get_source(op).value


@final
class NoAliasArguments:
    """The indices of the arguments that, if written, alias no other argument.

    It must be computed before bufferization, which erases this information.
    """

    def __init__(self, function: Operation) -> None:
        arguments = [] if is_external(function) else function.body.arguments
        self.tensors = {item.index for item in arguments if item.type.is_tensor}
        self.restricted = {item.index for item in arguments if _is_restricted(item)}


def _is_restricted(argument: Value) -> bool:
    return argument.type.is_buffer and any(
        use.owner.definition.dialect == "bufferization" and "restrict" in use.owner.attrs
        for use in argument.uses
    )


@final
class CallEffects:
    """The summary of a function for its callers. Lists are indexed by arguments, then results."""

    def __init__(
        self, alias_classes: list[BufferAliasClass | None], accesses_escaped_memory: bool
    ) -> None:
        first: dict[BufferAliasClass | None, int] = {}
        self.alias_groups = [first.setdefault(item, n) for n, item in enumerate(alias_classes)]
        self.written = [item is not None and item.writes.last >= 0 for item in alias_classes]
        self.escaping = [item is not None and item.escapes for item in alias_classes]
        self.constant = [item is not None and item.is_borrowed for item in alias_classes]
        self.overlapping = [
            item is not None and item.has_overlapping_view for item in alias_classes
        ]
        self.accesses_escaped_memory = accesses_escaped_memory


@final
class BufferAccessAnalysis:
    """Partitions the buffers of `function` into alias classes, each with its reads and writes.

    A step must edit the function through the methods of this class to keep it valid.
    """

    def __init__(
        self,
        function: Operation,
        no_alias_arguments: NoAliasArguments,
        callees: dict[Operation, CallEffects],
        symbols: SymbolTableCollection,
    ) -> None:
        self.function = function
        self.linear_exprs = LinearExprAnalysis()
        # The ops with a buffer operand or result. Erased ops stay in the list.
        self.ops: list[Operation] = []
        # The positions of the ops that may access any escaped buffer.
        self._unknown_effect_positions: list[int] = []
        # The positions of the ops that may not return, or may synchronize threads.
        self._barriers: list[int] = []
        # Each allocation with a type that its users are known not to accept.
        self.rejected_layouts: set[tuple[Operation, Type]] = set()
        # The globals that no argument can alias.
        self.confined_globals: set[Operation] = set()
        self._callees = callees
        self.symbols = symbols
        self._alias_classes: dict[Value, BufferAliasClass] = {}
        # The start and end positions of the ops with regions, by block.
        self._region_op_ranges: dict[Block, list[int]] = {}
        # The block arguments and results to which control flow forwards each operand.
        self._forwarded_values: dict[OpOperand, list[Value]] = {}
        # The ops through which a buffer operand may escape.
        self._capturing_ops: set[Operation] = set()
        self._tracked_values: set[Value] = set()
        self._reads: list[OpOperand] = []
        self._writes: list[OpOperand] = []
        self._escaped_class = BufferAliasClass()
        self._escaped_class.escapes = True
        self._position = 0
        self._has_parallel_loops = False
        self.has_overlapping_layouts = False  # Whether the type of a buffer repeats elements.
        self._tracked_values.update(function.body.arguments)
        self.numbering = claim_numbering(function, "buffer access analysis")
        self._scan_regions(function, False)
        for use in self._reads:
            self.get_alias_class(use.value).reads.add(use)
        for use in self._writes:
            self.get_alias_class(use.value).writes.add(use)
        self.effects = self._summarize_effects()
        self._classify_arguments(no_alias_arguments)
        self.has_allocations_or_copies = any(
            op.definition in (memref.ALLOC, memref.COPY) for op in self.ops
        )

    # Queries.

    def get_alias_class(self, value: Value) -> BufferAliasClass:
        alias_class = self._alias_classes.get(value)
        if alias_class is None:
            alias_class = self._alias_classes[value] = BufferAliasClass()
        return alias_class.find_leader()

    def get_enclosing_op_end(self, position: int, block: Block) -> int:
        """Return the end position of the op in `block` that contains `position`."""
        ranges = self._region_op_ranges.get(block, [])
        index = bisect_right(ranges, position)
        return ranges[index] if index % 2 else position

    def has_barrier(self, start: int, end: int) -> bool:
        """Return whether an op in the inclusive range from `start` to `end` may not return."""
        return _has_position_between(self._barriers, start, end)

    def may_have_unknown_access(self, alias_class: BufferAliasClass, start: int, end: int) -> bool:
        """Return whether unknown code or another thread may access `alias_class` in the range."""
        reachable = alias_class.escapes or self._has_parallel_loops
        return reachable and _has_position_between(self._unknown_effect_positions, start, end)

    def get_forwarded_values(self, use: OpOperand) -> list[Value] | None:
        """Return the values that alias the operand because of `use`, or None if it may escape."""
        if use.owner in self._capturing_ops:
            return None
        return self._forwarded_values.get(use) or [
            item for item in use.owner.results if item.type.is_buffer
        ]

    def get_live_ops(self, definition: op_definition.OpDefinition) -> list[Operation]:
        """Return the ops of kind `definition` that have not been erased."""
        self.numbering.assert_current()
        return [op for op in self.ops if op.definition is definition and op.block is not None]

    # Edits.

    def erase_op(self, op: Operation) -> None:
        """Erase `op` and its accesses. The regions of `op` must not use a buffer."""
        self._remove_accesses(op)
        op.erase()

    def _remove_accesses(self, op: Operation) -> None:
        for use in op.op_operands:
            if use.value.type.is_buffer:
                alias_class = self.get_alias_class(use.value)
                alias_class.reads.discard(use)
                alias_class.writes.discard(use)

    def assign_position(self, op: Operation) -> None:
        """Assign a position to `op`, which has just been created or moved."""
        op.start_index = op.end_index = _compute_new_position(op)

    def assign_positions_between(self, first: Operation, last: Operation) -> None:
        """Give the position of `first` to the new ops before `last`, which access no memory."""
        op = first.next
        while op is not None and op is not last:
            op.start_index = op.end_index = first.end_index
            op = op.next

    def add_view(self, view: Value) -> Value:
        """Record the newly created `view` in the alias class of its source, and return it."""
        op = view.owner
        self._alias_classes[view] = self.get_alias_class(op.op_operands[0].value)
        self.assign_position(op)
        self.ops.append(op)
        return view

    def set_read_operand(self, use: OpOperand, buffer: Value) -> None:
        """Make `use`, which only reads, read `buffer` instead."""
        self.get_alias_class(use.value).reads.discard(use)
        use.set(buffer)
        self.get_alias_class(buffer).reads.add(use)

    def set_read_indices(self, load: Operation, indices: list[Value]) -> None:
        """Replace the `indices` operands of `load`, whose first operand is the buffer."""
        self._remove_accesses(load)
        load.set_operand_group("indices", indices)
        self.get_alias_class(load.op_operands[0].value).reads.add(load.op_operands[0])

    def replace_by_fill(self, op: Operation, fill: Operation) -> None:
        """Erase `op`, and record the new `linalg.fill` op `fill` at its position."""
        fill.start_index, fill.end_index = op.start_index, op.end_index
        self.erase_op(op)
        self.get_alias_class(fill.op_operands[1].value).writes.add(fill.op_operands[1])
        self.ops.append(fill)

    def has_free_positions_before(self, anchor: Operation, count: int) -> bool:
        """Return whether the gap before `anchor` has distinct positions for `count` more ops."""
        return (
            anchor.start_index - _get_previous_end_position(anchor)
        ) >> 1 > count * _INSERTION_GAP

    def move_before(self, op: Operation, anchor: Operation) -> None:
        """Move `op` before `anchor`. `op` is a fill, an allocation, or pure and without regions."""
        self._remove_accesses(op)
        op.move_before(anchor)
        self.assign_position(op)
        if op.definition is linalg.FILL:
            self.get_alias_class(op.op_operands[1].value).writes.add(op.op_operands[1])
        elif op.definition is memref.ALLOC:
            self.get_alias_class(op.result).record_definition(op.start_index)

    def replace_allocation(self, alloc: Operation, buffer: Value) -> None:
        """Replace the result of `alloc` with `buffer`, and merge their alias classes."""
        self.get_alias_class(buffer).merge_class(self.get_alias_class(alloc.result))
        alloc.result.replace_all_uses_with(buffer)
        alloc.erase()

    # Construction.

    def _allocate_position(self) -> int:
        self._position += _POSITION_STRIDE
        return self._position

    def _scan_regions(self, parent: Operation, is_opaque: bool) -> None:
        for region in parent.regions:
            if len(region.blocks) > 1:
                for block in region.blocks:
                    self.record_forwarded_operands(block.terminator)
            for block in region.blocks:
                block.start_index = self._allocate_position()
                for argument in block.arguments:
                    if argument.type.is_buffer:
                        self._define_buffer(argument, block.start_index, is_opaque)
                op = block.first
                while op is not None:
                    self._scan_op(op, block, is_opaque)
                    op = op.next
                block.end_index = self._allocate_position()

    def _scan_op(self, op: Operation, block: Block, is_opaque: bool) -> None:
        op.start_index = op.end_index = self._allocate_position()
        definition = op.definition
        uses_memory = _uses_memory(op)
        is_known = not is_opaque and not definition.has_any_trait(
            traits.UNREGISTERED | traits.ISOLATED
        )
        if uses_memory:
            self.ops.append(op)
            if op.regions and is_known and not definition.effects & _ACCESS_EFFECTS:
                self.record_forwarded_operands(op)
            if not (is_known and self._record_accesses(op)):
                self._record_unknown(op)
        elif definition.call is not None:
            self._record_call(op)
        elif not definition.has_any_trait(traits.PURE) and get_own_effects(op) & WRITES:
            self._record_unknown(op)
        loop = definition.loop
        if loop is not None and not loop.is_counted:
            self._barriers.append(op.start_index)
        if op.regions:
            self._has_parallel_loops |= loop is not None and loop.is_parallel
            self._scan_regions(op, not is_known)
            op.end_index = self._allocate_position()
            self._region_op_ranges.setdefault(block, []).extend((op.start_index, op.end_index))
        if uses_memory and not is_tracked_view(op):
            for result in op.results:
                if result.type.is_buffer:
                    self._define_buffer(result, op.end_index, is_opaque)

    def _define_buffer(self, value: Value, position: int, is_opaque: bool) -> None:
        self.get_alias_class(value).record_definition(position)
        self.has_overlapping_layouts |= has_overlapping_layout(value.type)
        if is_opaque or value not in self._tracked_values:
            self._mark_escaped(value)

    def _mark_escaped(self, value: Value) -> None:
        self._escaped_class.find_leader().merge_class(self.get_alias_class(value))

    def _union_alias_classes(self, source: Value, value: Value) -> None:
        self.get_alias_class(source).merge_class(self.get_alias_class(value))
        self._tracked_values.add(value)

    def record_forwarded_operands(self, op: Operation) -> None:
        """Merge the alias class of each memref that `op` forwards with that of its target."""
        for use, value in get_forwarded_operands(op):
            if is_memref(value.type):
                self._forwarded_values.setdefault(use, []).append(value)
                self._union_alias_classes(use.value, value)

    def _record_accesses(self, op: Operation) -> bool:
        """Record the buffer accesses of `op`. Return false if it may have others."""
        definition, uses = op.definition, op.op_operands
        for use in uses:
            if use.value.type.is_tensor:
                return False
        if is_tracked_view(op):
            self._record_view(op)
        elif definition.is_pure_allocation:
            if not op.result.type.is_buffer:
                return False
            self._tracked_values.add(op.result)
            if definition.effects & interfaces.ALLOCATE_STACK:
                self.get_alias_class(op.result).is_borrowed = True
        elif (access := definition.global_access) is not None:
            if access.kind is not interfaces.GlobalAccessKind.ADDRESS:
                return False
            if not self._is_mutable_global(op, access.symbol_attr):
                self._tracked_values.add(op.result)
                self.get_alias_class(op.result).is_borrowed = True
        elif definition.call is not None:
            self._record_call(op)
        elif definition.has_any_trait(traits.FUNCTION_RETURN):
            for use in uses:
                if use.value.type.is_buffer:
                    self._reads.append(use)
                    self.get_alias_class(use.value).is_returned = True
        elif definition.has_any_trait(traits.SELECT_LIKE):
            self._union_alias_classes(uses[1].value, op.result)
            self._union_alias_classes(uses[2].value, op.result)
        elif definition.effects & _ACCESS_EFFECTS:
            if not has_only_plain_accesses(op):
                return False
            self._record_operand_effects(op)
        elif not is_shape_query(op):
            return definition.has_any_trait(traits.NESTED_EFFECTS | traits.TERMINATOR) and all(
                use in self._forwarded_values for use in uses if use.value.type.is_buffer
            )
        return True

    def _is_mutable_global(self, op: Operation, symbol_attr: str) -> bool:
        global_op = self.symbols.lookup(op, op.attrs[symbol_attr])
        assert global_op is not None
        variable = global_op.definition.global_variable
        return variable is None or variable.is_mutable(global_op)

    def _record_view(self, op: Operation) -> None:
        view = op.definition.view
        assert view is not None
        source = self.get_alias_class(view.get_source(op).value)
        if self._alias_classes.setdefault(op.result, source) is not source:
            source.merge_class(self.get_alias_class(op.result))
        if op.definition.effects:  # `memref.reshape` reads its shape operand.
            self._record_operand_effects(op)
        if view.kind is ViewKind.SLICE:
            strides = classify_strides(Slice.from_op(op), self.linear_exprs)
            source.has_overlapping_view |= strides == OVERLAPPING
            self.has_overlapping_layouts |= has_overlapping_layout(op.result.type)

    def _record_operand_effects(self, op: Operation) -> None:
        for use in op.op_operands:
            if not use.value.type.is_buffer:
                continue
            effects = op.definition.get_operand_effects(use)
            if effects & interfaces.WRITE:
                self._writes.append(use)
            if effects & interfaces.READ and (
                not use.is_init or not linalg.is_structured(op) or linalg.payload_uses_operand(use)
            ):
                self._reads.append(use)

    def _record_call(self, op: Operation) -> None:
        call, effects = op.definition.call, None
        if call is not None and not call.is_indirect:
            callee = self.symbols.lookup(op, op.attrs[call.callee])
            effects = None if callee is None else self._callees.get(callee)
        if effects is None:
            self._record_unknown(op)
            return
        self._barriers.append(op.start_index)
        if effects.accesses_escaped_memory:
            self._unknown_effect_positions.append(op.start_index)
        values = op.operands + op.results
        for index, value in enumerate(values):
            if not value.type.is_buffer:
                continue
            if effects.alias_groups[index] != index:
                self._union_alias_classes(values[effects.alias_groups[index]], value)
            if effects.escaping[index]:
                self._capturing_ops.add(op)
                self._mark_escaped(value)
            self.get_alias_class(value).is_borrowed |= effects.constant[index]
            self.get_alias_class(value).has_overlapping_view |= effects.overlapping[index]
            if index >= len(op.op_operands):
                self._tracked_values.add(value)
                continue
            self._reads.append(op.op_operands[index])
            if effects.written[index]:
                self._writes.append(op.op_operands[index])

    def _record_unknown(self, op: Operation) -> None:
        effects = op.definition.effects
        if effects == interfaces.OBSERVABLE and not _uses_memory(op):
            return
        self._barriers.append(op.start_index)
        if effects != interfaces.ABORT:
            self._unknown_effect_positions.append(op.start_index)
        for value in op.operands + op.results:
            if value.type.is_buffer:
                self._capturing_ops.add(op)
                self._mark_escaped(value)

    def _summarize_effects(self) -> CallEffects:
        returns = func.get_return_ops(self.function)
        for end in returns[1:]:
            for use in end.op_operands:
                if use.value.type.is_buffer:
                    self._union_alias_classes(returns[0].op_operands[use.index].value, use.value)
        count = len(get_function_type(self.function).results)
        values = self.function.body.arguments + (returns[0].operands if returns else [])
        alias_classes = [
            self.get_alias_class(value) if value.type.is_buffer else None for value in values
        ]
        shared = self._escaped_class.find_leader()
        accesses_escaped = bool(
            self._unknown_effect_positions or shared.reads.uses or shared.writes.uses
        )
        return CallEffects(alias_classes + [shared] * (0 if returns else count), accesses_escaped)

    def _classify_arguments(self, no_alias_arguments: NoAliasArguments) -> None:
        """Mark the arguments that may alias other memory as escaped.

        A tensor argument may be a view of a global, so it is unaliased only if no global is
        written.
        """
        buffers = [item for item in self.function.body.arguments if item.type.is_buffer]
        separate = no_alias_arguments.tensors | no_alias_arguments.restricted
        # `restrict` excludes aliasing with tensors, but not with other memref arguments.
        if self.effects.accesses_escaped_memory or any(
            item.index not in separate for item in buffers
        ):
            separate = no_alias_arguments.tensors
        changes_shared = bool(
            self._unknown_effect_positions or self._escaped_class.find_leader().writes.uses
        )
        no_alias = set() if changes_shared else separate
        for argument in buffers:
            if argument.index not in separate and self.get_alias_class(argument).writes.uses:
                no_alias = set()
        for argument in buffers:
            self.get_alias_class(argument).is_borrowed = True
            if argument.index not in no_alias:
                self._mark_escaped(argument)


def is_shape_query(op: Operation) -> bool:
    """Return whether `op` only returns a size or the rank of its operand."""
    return op.definition.has_any_trait(traits.DIM_LIKE) or op.definition is memref.RANK


def has_only_plain_accesses(op: Operation) -> bool:
    """Return whether `op` only reads and writes elements, so that other buffers would serve too."""
    definition = op.definition
    if definition.implicit_effects or "alignment" in op.attrs:
        return False
    if any(result.type.is_buffer for result in op.results):
        return False
    for use in op.op_operands:
        if use.value.type.is_buffer:
            effects = definition.get_operand_effects(use)
            # A read-modify-write of an operand other than an init may synchronize threads.
            is_atomic = effects == _ACCESS_EFFECTS and not use.is_init
            if is_atomic or not effects or effects & ~_ACCESS_EFFECTS:
                return False
    return True


def _uses_memory(op: Operation) -> bool:
    for use in op.op_operands:
        if use.value.type.is_buffer or use.value.type.is_tensor:
            return True
    for result in op.results:
        if result.type.is_buffer or result.type.is_tensor:
            return True
    return False


def _has_position_between(positions: list[int], start: int, end: int) -> bool:
    if not positions or positions[-1] < start:
        return False
    return positions[bisect_left(positions, start)] <= end


def _get_previous_end_position(op: Operation) -> int:
    return op.parent_block.start_index if op.previous is None else op.previous.end_index


def _compute_new_position(op: Operation) -> int:
    """Return a position after that of `op.previous`, and not after that of `op.next`."""
    start, next_op = _get_previous_end_position(op), op.next
    assert next_op is not None
    return start + min(_INSERTION_GAP, max(next_op.start_index - start, 0) >> 1)
