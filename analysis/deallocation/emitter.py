"""Applies a deallocation plan: creates the frees, the ownership flags and the clones of results."""

from typing import final

from analysis.deallocation.base_pointers import BasePointers
from analysis.deallocation.clones import clone_buffer
from analysis.deallocation.expansions import expand_reallocation
from analysis.deallocation.plan import DeallocationPlan, MergePoint, OwnershipEdge
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCode, create_operand_cause
from analysis.interface.ownership import ResultOwner, needs_ownership_flag
from ir.analysis.value_numbering import get_view_root
from ir.core.attributes import FALSE, TRUE
from ir.core.builder import (
    Builder,
    add_body,
    create_builder_at_end,
    create_builder_at_start,
    create_builder_before,
)
from ir.core.dominance import compute_predecessors
from ir.core.layouts import is_strided
from ir.core.operation import Block, Operation, OpOperand, Region, Value, get_types
from ir.core.types import I1, INDEX, Type, get_memref_type
from ir.dialects import arith, cf, memref, scf

type OwnershipFlag = bool | Value


@final
class DeallocationEmitter:
    def __init__(
        self,
        context: PassContext,
        plan: DeallocationPlan,
        flags: dict[Value, Value],
        pointers: BasePointers,
    ) -> None:
        """`flags` maps call results to their ownership flags. New flags are added to it."""
        self._context = context
        self._plan = plan
        self._pointers = pointers
        self._flags = flags  # An owner without a flag always owns its buffer.
        self._predecessors: dict[Region, dict[Block, list[Block]]] = {}
        # The blocks that split critical edges, by predecessor.
        self._split_blocks: dict[Block, list[Block]] = {}

    def emit_plan(self, owners: list[ResultOwner | None]) -> None:
        """Rewrite the function. `owners` describes the ownership of each of its results."""
        flagged = [
            self._add_ownership_flags(merge_point) for merge_point in self._plan.merge_points
        ]
        shifted = [self._pointers.add_carried_shifts(each) for each in self._plan.merge_points]
        self._pointers.compute_result_shifts()
        implied = self._emit_reallocations()
        for owner, op in self._plan.frees:
            if (owner, op) not in implied:
                self._free_owner(_create_free_builder(op, owner), owner)
        for index, merge_point in enumerate(self._plan.merge_points):
            for edge in merge_point.edges:
                if edge.released or flagged[index] or shifted[index]:
                    self._emit_edge(merge_point, edge, flagged[index], shifted[index])
        for edge in self._plan.results.edges:
            self._emit_return(edge, owners)
        for free, free_owners in self._plan.guarded_frees.items():
            self._guard_free(free, free_owners)
        for region in self._predecessors:
            region.blocks = [
                new for b in region.blocks for new in [b, *self._split_blocks.get(b, [])]
            ]

    def _emit_reallocations(self) -> set[tuple[Value, Operation | None]]:
        """Keep each `memref.realloc` that can replace a planned free, and return those frees.

        Expand the other reallocations to an allocation and a copy.
        """
        implied: set[tuple[Value, Operation | None]] = set()
        frees = set(self._plan.frees) if self._plan.reallocations else implied
        for op, owner in self._plan.reallocations.items():
            if (
                owner is not None
                and (owner, op.next) in frees
                and self._get_ownership_flag(owner) is True
            ):
                implied.add((owner, op.next))
            else:
                cause = create_operand_cause(CopyCode.OWNERSHIP, op.op_operands[0])
                self._context.copy_causes[expand_reallocation(op)] = cause
        return implied

    def _guard_free(self, free: Operation, owners: list[Value]) -> None:
        """Make the program's `free` execute only if none of `owners` owns its buffer."""
        builder, buffer = create_builder_before(free), free.op_operands[0].value
        is_owned: OwnershipFlag = False
        for owner in owners:
            pointers = [
                self._pointers.create_base_pointer(builder, value) for value in (owner, buffer)
            ]
            is_same = _create_comparison(builder, "eq", pointers)
            is_owner = _create_and(builder, self._get_ownership_flag(owner), is_same)
            is_owned = _create_or(builder, is_owned, is_owner)
        if isinstance(is_owned, Value):
            true = _materialize_flag(builder, True)
            _emit_dealloc(builder, buffer, builder.create_value(arith.XORI, [is_owned, true], I1))
            free.erase()

    def _get_ownership_flag(self, owner: Value) -> OwnershipFlag:
        return self._flags.get(owner, True)

    def _add_ownership_flags(self, merge_point: MergePoint) -> list[int]:
        """Add an `i1` value for each value of `merge_point` that needs one.

        Return their indices.
        """
        indices = [
            index for index in range(len(merge_point.values)) if merge_point.needs_flag(index)
        ]
        definer, loop_op = merge_point.definer, merge_point.loop_op
        for index in indices:
            assert definer is not None
            flag = (
                definer.add_argument(I1) if isinstance(definer, Block) else definer.add_result(I1)
            )
            self._flags[merge_point.values[index]] = flag
            if loop_op is not None:
                result_flag = loop_op.add_result(I1)
                if len(merge_point.get_loop_result_owners(index)) > 1:
                    self._flags[loop_op.results[index]] = result_flag
        return indices

    def _emit_edge(
        self, merge_point: MergePoint, edge: OwnershipEdge, flagged: list[int], shifted: list[int]
    ) -> None:
        """Emit `edge`, with the flags of the indices `flagged` and the shifts of `shifted`."""
        op = edge.op
        if op.successors and op.definition is not cf.BR:
            target = op.successors[edge.successor]
            if not (
                flagged or shifted or edge.must_transfers or edge.may_transfers
            ) and self._has_single_predecessor(target):
                self._transfer_ownership(create_builder_at_start(target), edge, [])
                return
            op = self._split_critical_edge(op, edge.successor)
        builder = create_builder_before(op)
        self._record_transfers(merge_point, edge, op)
        for flag in self._transfer_ownership(builder, edge, flagged):
            op.add_operand(_materialize_flag(builder, flag), len(op.definition.operands) - 1)
        for index in shifted:
            shift = self._pointers.get_shift(builder, edge.forwarded_values[index])
            op.add_operand(shift, len(op.definition.operands) - 1)

    def _record_transfers(
        self, merge_point: MergePoint, edge: OwnershipEdge, op: Operation
    ) -> None:
        for owner in edge.released:
            indices = (
                [edge.must_transfers[owner]]
                if owner in edge.must_transfers
                else edge.may_transfers.get(owner, [])
            )
            successors = [merge_point.values[index] for index in indices]
            if merge_point.loop_op is not None:
                successors += [merge_point.loop_op.results[index] for index in indices]
            if successors:
                self._context.ownership.record_release(op, owner, successors)

    def _has_single_predecessor(self, block: Block) -> bool:
        return len(self._get_predecessors(block.parent_region)[block]) == 1

    def _get_predecessors(self, region: Region) -> dict[Block, list[Block]]:
        if region not in self._predecessors:
            self._predecessors[region] = compute_predecessors(region)
        return self._predecessors[region]

    def _split_critical_edge(self, branch: Operation, index: int) -> Operation:
        """Insert a block on the edge to successor `index` of `branch`. Return its terminator."""
        source, block = branch.parent_block, Block()
        self._get_predecessors(source.parent_region)
        block.region = source.region
        self._split_blocks.setdefault(source, []).append(block)
        for use in cf.get_successor_operands(branch, index):
            block.add_argument(use.value.type)
        jump = Builder(block, None, branch).create(cf.BR, block.arguments, [])
        successors = list(branch.successors)
        jump.successors, successors[index] = (successors[index],), block
        branch.successors = tuple(successors)
        return jump

    def _transfer_ownership(
        self, builder: Builder, edge: OwnershipEdge, flagged: list[int]
    ) -> list[OwnershipFlag]:
        """Free the buffers that `edge` releases and does not forward.

        Return, for each index in `flagged`, whether the value at that index acquires ownership.
        """
        acquired: dict[int, OwnershipFlag] = dict.fromkeys(flagged, False)
        for owner in edge.released:
            owned = self._get_ownership_flag(owner)
            if owner in edge.must_transfers:
                if (index := edge.must_transfers[owner]) in acquired:
                    acquired[index] = _create_or(builder, acquired[index], owned)
                continue
            if owner not in edge.may_transfers:
                self._free_owner(builder, owner)
                continue
            for index in edge.may_transfers[owner]:
                addresses = [
                    self._pointers.create_base_pointer(builder, owner),
                    self._pointers.create_base_pointer(builder, edge.forwarded_values[index]),
                ]
                if index in acquired:
                    acquires = _create_and(
                        builder, owned, _create_comparison(builder, "eq", addresses)
                    )
                    acquired[index] = _create_or(builder, acquired[index], acquires)
                owned = _create_and(builder, owned, _create_comparison(builder, "ne", addresses))
            _emit_dealloc(builder, owner, owned)
        return [acquired[index] for index in flagged]

    def _free_owner(self, builder: Builder, owner: Value) -> None:
        guard = _emit_dealloc(builder, owner, self._get_ownership_flag(owner))
        if guard is not None:
            self._context.ownership.record_release(guard, owner, [])

    def _emit_return(self, edge: OwnershipEdge, owners: list[ResultOwner | None]) -> None:
        builder, values = create_builder_before(edge.op), self._plan.results.values
        dynamic_indices = [
            n
            for n, possible_owners in enumerate(edge.possible_owners)
            if values[n] in possible_owners and len(possible_owners) > 1
        ]
        owned = dict(
            zip(
                dynamic_indices,
                self._transfer_ownership(builder, edge, dynamic_indices),
                strict=True,
            )
        )
        self._record_transfers(self._plan.results, edge, edge.op)
        shifts: list[Value] = []
        for use in edge.op.op_operands[:]:
            possible_owners, owner = edge.possible_owners[use.index], owners[use.index]
            is_owned = owned.get(use.index, values[use.index] in possible_owners)
            if owner is not None and self._pointers.returns_shifts:
                is_kept = is_owned if owner == ResultOwner(True) else True
                shifts.append(self._create_returned_shift(builder, use.value, is_kept))
            if needs_ownership_flag(owner):
                edge.op.add_operand(_materialize_flag(builder, is_owned), 0)
            elif possible_owners and owner is not None and owner.is_caller_owned:
                use.set(self._ensure_owned_buffer(builder, use, is_owned))
        for shift in shifts:
            edge.op.add_operand(shift, 0)

    def _create_returned_shift(
        self, builder: Builder, buffer: Value, is_kept: OwnershipFlag
    ) -> Value:
        """Return the shift of `buffer` if `is_kept` is true, and otherwise that of its clone."""
        if is_kept is False:
            return arith.create_index_constant(builder, 0)
        shift = self._pointers.get_shift(builder, buffer)
        if not isinstance(is_kept, Value):
            return shift
        zero = arith.create_index_constant(builder, 0)
        return builder.create_value(arith.SELECT, [is_kept, shift, zero], INDEX)

    def _ensure_owned_buffer(self, builder: Builder, use: OpOperand, owned: OwnershipFlag) -> Value:
        """Return the value of `use` if `owned` is true, and otherwise a clone of it."""
        if isinstance(owned, Value):
            branch = builder.create(scf.IF, [owned], get_types([use.value]))
            for is_owned in (True, False):
                branch_builder = create_builder_at_end(add_body(branch, []))
                branch_builder.create_op(
                    scf.YIELD, self._ensure_owned_buffer(branch_builder, use, is_owned)
                )
            return branch.result
        if owned:
            return use.value
        buffer, copy = clone_buffer(builder, use.value)
        self._context.copy_causes[copy] = create_operand_cause(CopyCode.OWNERSHIP, use)
        successors = [self._plan.results.values[use.index]]
        self._context.ownership.record_release(use.owner, get_view_root(buffer), successors)
        return buffer


def _create_free_builder(op: Operation, owner: Value) -> Builder:
    """Return a builder before `op`, with the source location of the last user of `owner`."""
    return Builder(op.parent_block, op, op.previous or owner.owner)


def _emit_dealloc(builder: Builder, owner: Value, owned: OwnershipFlag) -> Operation | None:
    """Create a `memref.dealloc` of `owner`.

    Return the enclosing `scf.if`, if `owned` is dynamic.
    """
    guard = builder.create(scf.IF, [owned], []) if isinstance(owned, Value) else None
    if guard is not None:
        builder = create_builder_before(
            create_builder_at_end(add_body(guard, [])).create_op(scf.YIELD)
        )
        guard.add_region(Region())
    builder.create_op(memref.DEALLOC, _extract_base_buffer(builder, owner))
    return guard


def _extract_base_buffer(builder: Builder, owner: Value) -> Value:
    """Return the base buffer of `owner`, which may be a view. Only a base buffer may be freed."""
    type = owner.memref_type
    if type.layout is None or not is_strided(type) or owner.get_defining_op(memref.ALLOC):
        return owner
    results: list[Type] = [get_memref_type((), type.element_type, None, type.memory_space)]
    results += [INDEX] * (1 + 2 * type.rank)
    return builder.create(memref.EXTRACT_STRIDED_METADATA, [owner], results).result


def _create_comparison(builder: Builder, predicate: str, operands: list[Value]) -> Value:
    attrs = {"predicate": arith.INTEGER_PREDICATES.parse_attr(predicate)}
    return builder.create_value(arith.CMPI, operands, I1, attrs)


def _create_and(builder: Builder, left: OwnershipFlag, right: Value) -> OwnershipFlag:
    if isinstance(left, Value):
        return builder.create_value(arith.ANDI, [left, right], I1)
    return right if left else False


def _create_or(builder: Builder, left: OwnershipFlag, right: OwnershipFlag) -> OwnershipFlag:
    if isinstance(left, Value) and isinstance(right, Value):
        return builder.create_value(arith.ORI, [left, right], I1)
    return right if left is False or right is True else left


def _materialize_flag(builder: Builder, flag: OwnershipFlag) -> Value:
    return (
        flag if isinstance(flag, Value) else arith.create_constant(builder, TRUE if flag else FALSE)
    )
