"""`OneShotAnalysis`: decides for each tensor operand whether it bufferizes in place.

The invariant is that no alias set contains a conflict between a read and an in-place write. A
decision therefore tests only the pairs that its merge would add, and of those only the pairs that
an interval index returns. docs/architecture.md has a worked example.
"""

from typing import Final, final, override

from analysis.interface.bufferizable_op_interface import ORDERED, OVERLAPPING
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_graph import propagate_buffer_properties
from analysis.one_shot.alias_info import (
    AliasSet,
    OperandInfo,
    OutOfPlaceReason,
    TensorInfo,
    union_alias_sets,
)
from analysis.one_shot.conflict_ranges import get_first_conflict_range
from analysis.one_shot.heuristics import compute_analysis_order
from analysis.one_shot.interval_index import IndexVisitor, Interval, IntervalIndex, PointIndex
from analysis.one_shot.raw_conflicts import RawConflictChecker
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from ir.core.types import UNRANKED_TENSOR_KIND
from ir.dialects import bufferization, scf
from ir.dialects import tensor as tensor_ops

_MAX_LINEAR_SCAN_SIZE: Final = 2
_CONFLICT_CACHE_THRESHOLD: Final = 16
_MAX_LINEAR_SEARCH_EDGES: Final = 8


@final
class _ConflictSearch(IndexVisitor):
    """Searches an alias set for an operand that conflicts with a given read or write."""

    def __init__(self, state: OneShotAnalysisState, checker: RawConflictChecker) -> None:
        super().__init__()
        self._operands_by_id = state.operands_by_id
        self._checker = checker
        self._query_operand: OperandInfo | None = None
        self._query_is_write = False
        self._live_operand: OperandInfo | None = None  # Assumed to be in place during a query.
        self.conflict: OutOfPlaceReason | None = None

    @override
    def visit_entry(self, entry_id: int) -> bool:
        """Test the operand `entry_id` against the query operand, and store any conflict."""
        return self._test_operand(self._operands_by_id[entry_id])

    def _test_operand(self, other: OperandInfo) -> bool:
        fixed = self._query_operand
        assert fixed is not None
        read = other if self._query_is_write else fixed
        write = fixed if self._query_is_write else other
        definition = self._checker.find_clobbered_definition(read, write)
        if (
            definition is None
            and read.is_live_throughout_op
            and (read.in_place or read is self._live_operand)
        ):
            definition = read.tensor if self._checker.clobbers_live_operand(read, write) else None
        if definition is not None:
            self.conflict = OutOfPlaceReason(CopyCode.READ_AFTER_WRITE, write, read, definition)
        return definition is not None

    def find_conflicting_read(
        self, aliases: AliasSet, write: OperandInfo
    ) -> OutOfPlaceReason | None:
        """Return a conflict between `write` and a read of `aliases`, if there is one."""
        reads, read_index = aliases.reads, aliases.read_index
        self._query_operand, self._query_is_write = write, True
        if len(reads) <= _MAX_LINEAR_SCAN_SIZE:
            return self._scan_operands(reads)
        if read_index is None:
            read_index = aliases.read_index = IntervalIndex()
        for index in range(aliases.indexed_read_count, len(reads)):
            interval = get_first_conflict_range(reads[index])
            while interval is not None:
                read_index.add(interval)
                interval = interval.next
        aliases.indexed_read_count = len(reads)
        return (
            self.conflict
            if read_index.search(write.op.start_index, write.op.start_index, self)
            else None
        )

    def find_conflicting_write(
        self, aliases: AliasSet, read: OperandInfo
    ) -> OutOfPlaceReason | None:
        """Return a conflict between `read` and an in-place write of `aliases`, if there is one."""
        writes, write_index = aliases.writes, aliases.write_index
        self._query_operand, self._query_is_write = read, False
        if len(writes) <= _MAX_LINEAR_SCAN_SIZE:
            return self._scan_operands(writes)
        if write_index is None:
            write_index = aliases.write_index = PointIndex()
        for index in range(aliases.indexed_write_count, len(writes)):
            write = writes[index]
            write_index.add(Interval(write.op.start_index, write.op.start_index, write.id))
        aliases.indexed_write_count = len(writes)
        interval = get_first_conflict_range(read)
        while interval is not None:
            if write_index.search(interval.start, interval.end, self):
                return self.conflict
            interval = interval.next
        return None

    def find_write_to_live_operand(
        self, aliases: AliasSet, live_operand: OperandInfo
    ) -> OutOfPlaceReason | None:
        """Return a conflict with a write of `aliases`, assuming that `live_operand` is in place."""
        self._live_operand = live_operand
        conflict = self.find_conflicting_write(aliases, live_operand)
        self._live_operand = None
        return conflict

    def _scan_operands(self, operands: list[OperandInfo]) -> OutOfPlaceReason | None:
        for access in operands:
            if self._test_operand(access):
                return self.conflict
        return None


@final
class OneShotAnalysis:
    """Makes the in-place decisions greedily, in the heuristic's order, without backtracking."""

    def __init__(self, state: OneShotAnalysisState) -> None:
        self.state = state
        self.checker = RawConflictChecker(state)
        self._search = _ConflictSearch(state, self.checker)
        self._check_parallel: bool = state.options.check_parallel_regions
        self._print_conflicts: bool = state.options.print_conflicts
        # Alias sets only grow, so a conflict between two sets remains valid.
        self._conflict_cache: dict[tuple[AliasSet, AliasSet], OutOfPlaceReason] = {}

    def analyze_unit(self, unit: AnalysisUnit) -> None:
        """Decide every operand of `unit`, whose alias graph is built, and compute equivalences."""
        if unit.numbering is not None:
            unit.numbering.assert_current()
        has_forced_write = self.bufferize_required_operands_in_place(unit)
        self._check_pre_bufferization_assumptions(unit, has_forced_write)
        for access in compute_analysis_order(self.state, unit):
            if not access.in_place:
                self._analyze_operand(access)
        for tensor in unit.aliasing_results:
            self._union_equivalence_classes(tensor)

    def _analyze_operand(self, access: OperandInfo) -> None:
        """Bufferize `access` in place, or record the conflict that prevents it."""
        if not _involves_write(access):
            self._bufferize_in_place(access)
            return
        alias_sets = _collect_alias_sets(access)
        write = access if access.writes else None
        reason = (
            self._find_write_to_non_writable_buffer(alias_sets, write)
            or self._find_parallel_region_conflict(alias_sets, write)
            or self._find_read_after_write_interference(alias_sets, write)
            or self._find_write_to_overlapping_view(alias_sets, write)
        )
        if reason is None:
            self._bufferize_in_place(access)
        else:
            access.out_of_place_reason = reason
            self.state.out_of_place_operands.append(access)

    def _bufferize_in_place(self, access: OperandInfo) -> None:
        """Mark `access` as in place, and merge the alias sets that its edges connect."""
        access.in_place = True
        aliases = access.tensor.alias_set
        for edge in access.edges:
            aliases = union_alias_sets(edge.target.alias_set, aliases)
        if access.writes:
            aliases.add_write(access)
            if aliases.escaping_write is None and _may_write_outside_parallel_region(access):
                aliases.escaping_write = access
            if self._may_overlap(access):
                aliases.overlapping_write = access

    # Conflict checks. `alias_sets` are the sets that the decision would merge, and `write` is the
    # operand being decided, or None if that operand does not write.

    def _find_write_to_non_writable_buffer(
        self, alias_sets: list[AliasSet], write: OperandInfo | None
    ) -> OutOfPlaceReason | None:
        read_only: TensorInfo | None = None
        for aliases in alias_sets:
            read_only = read_only or aliases.read_only_member
            if write is None and aliases.writes:
                write = aliases.writes[-1]
        if read_only is None or write is None:
            return None
        reason = OutOfPlaceReason(CopyCode.READ_ONLY, write, None, read_only)
        if self._print_conflicts:
            reason.read_only_tensors = [
                t for alias_set in alias_sets for t in alias_set.get_members() if not t.is_writable
            ]
        return reason

    def _find_write_to_overlapping_view(
        self, alias_sets: list[AliasSet], write: OperandInfo | None
    ) -> OutOfPlaceReason | None:
        """Find a write to a view whose elements may share an address. Its source is writable."""
        if not self.state.has_unordered_views:
            return None
        view: TensorInfo | None = None
        if write is not None and not self._may_overlap(write):
            write = None
        for aliases in alias_sets:
            view = view or aliases.overlapping_view
            write = write or aliases.overlapping_write
        if view is None or write is None:
            return None
        if not self.state.apply_soundness_fix(WarningCode.ZERO_STRIDE, sound=True, mlir=False):
            return None
        return OutOfPlaceReason(CopyCode.READ_ONLY, write, None, view)

    def _may_overlap(self, write: OperandInfo) -> bool:
        """Return whether overlapping elements could change the result of `write` in place."""
        if write.tensor.element_order != OVERLAPPING or not write.model.is_known:
            return False
        if write.reads or write.is_live_throughout_op or len(write.edges) != 1:
            return True
        # A full overwrite that is only inserted back has the same effect with or without a copy.
        use = write.edges[0].target.value.single_use
        insertion = (
            None
            if use is None
            else self.checker.get_subset_insertion(self.state.operand_infos[use])
        )
        if insertion is None or insertion.source is not use:
            return True
        is_same_subset = insertion.matches_insert_destination(write.tensor, in_order=True)
        return not is_same_subset or insertion.dest.tensor.element_order == OVERLAPPING

    def _find_parallel_region_conflict(
        self, alias_sets: list[AliasSet], write: OperandInfo | None
    ) -> OutOfPlaceReason | None:
        """Find a write in a parallel region to a buffer that all threads share and that is read."""
        if not (self._check_parallel and self.state.has_parallel_regions):
            return None
        if write is not None and not _may_write_outside_parallel_region(write):
            write = None
        read: OperandInfo | None = None
        for aliases in alias_sets:
            write = write or aliases.escaping_write
            if aliases.reads:
                read = aliases.reads[0]
        if read is None or write is None:
            return None
        definitions = write.tensor.definitions
        return OutOfPlaceReason(
            CopyCode.PARALLEL_REGION,
            write,
            read,
            definitions[0] if definitions else write.tensor,
        )

    def _find_read_after_write_interference(
        self, alias_sets: list[AliasSet], write: OperandInfo | None
    ) -> OutOfPlaceReason | None:
        """Find a read-after-write conflict that involves `write` or spans two of `alias_sets`."""
        if write is not None:
            for aliases in alias_sets:
                if (conflict := self._search.find_conflicting_read(aliases, write)) is not None:
                    return conflict
        for write_set in alias_sets:
            if not write_set.writes:
                continue
            for read_set in alias_sets:
                if (
                    read_set is not write_set
                    and (conflict := self._find_conflict_between_sets(read_set, write_set))
                    is not None
                ):
                    return conflict
        if write is not None and write.is_live_throughout_op:
            for aliases in alias_sets:
                if aliases.writes and (
                    conflict := self._search.find_write_to_live_operand(aliases, write)
                ):
                    return conflict
        return None

    def _find_conflict_between_sets(
        self, read_set: AliasSet, write_set: AliasSet
    ) -> OutOfPlaceReason | None:
        """Find a conflict between a read of `read_set` and a write of `write_set`.

        This iterates over the shorter list and queries the index of the longer one.
        """
        should_cache = min(len(read_set.reads), len(write_set.writes)) > _CONFLICT_CACHE_THRESHOLD
        conflict = self._conflict_cache.get((read_set, write_set)) if should_cache else None
        if conflict is not None:
            return conflict
        if len(read_set.reads) <= len(write_set.writes):
            for read in read_set.reads:
                if (conflict := self._search.find_conflicting_write(write_set, read)) is not None:
                    break
        else:
            for write in write_set.writes:
                if (conflict := self._search.find_conflicting_read(read_set, write)) is not None:
                    break
        if conflict is not None and should_cache:
            self._conflict_cache[read_set, write_set] = conflict
        return conflict

    # Operands that must be in place.

    def bufferize_required_operands_in_place(self, unit: AnalysisUnit) -> bool:
        """Merge the aliases that need no decision. Return whether a required operand writes."""
        state, has_seen_write = self.state, False
        for op in unit.multi_result_ops:
            for group in state.get_model(op).get_aliasing_result_groups(op, state):
                aliasing_results = [state.tensor_infos[op.results[index]] for index in group]
                for tensor in aliasing_results:
                    tensor.is_whole_buffer = False  # The results may be different slices of it.
                    union_alias_sets(aliasing_results[0].alias_set, tensor.alias_set)
                propagate_buffer_properties(state, aliasing_results)
        has_forced_write = any(access.writes for access in unit.must_be_in_place)
        for access in unit.must_be_in_place:
            if has_forced_write and _is_switch_yield(access):
                continue
            has_seen_write = has_seen_write or access.writes
            self._force_in_place(access, has_seen_write)
        return has_seen_write

    def _force_in_place(self, access: OperandInfo, may_conflict: bool) -> None:
        is_unranked = access.use.value.type.kind == UNRANKED_TENSOR_KIND
        if not may_conflict and not is_unranked:
            self._bufferize_in_place(access)
            return
        alias_sets, state = _collect_alias_sets(access), self.state
        if is_unranked and access.op in state.callees:
            # MLIR handles unranked operands before it summarizes any callee, so it assumes
            # that they alias every result of the call.
            for result in access.op.results:
                tensor = state.tensor_infos.get(result)
                if tensor is not None and tensor.alias_set not in alias_sets:
                    alias_sets.append(tensor.alias_set)
        conflict = may_conflict and self._find_read_after_write_interference(
            alias_sets, access if access.writes else None
        )
        self._bufferize_in_place(access)
        for member in [aliases.first for aliases in alias_sets]:
            union_alias_sets(member.alias_set, access.tensor.alias_set)
        if conflict:
            access.tensor.alias_set.is_inconsistent = True

    def _check_pre_bufferization_assumptions(
        self, unit: AnalysisUnit, has_forced_write: bool
    ) -> None:
        """Raise `IRError` if `unit` is not bufferizable under any decisions."""
        state = self.state
        if not has_forced_write and not state.models.has_queried_dialect("bufferization"):
            return
        for op in unit.ops:
            if op.definition is bufferization.TO_TENSOR and "restrict" not in op.attrs:
                if op.has_uses and state.get_model(op).is_known:
                    raise op.create_error(
                        "to_tensor ops without `restrict` are not supported by One-Shot Analysis"
                    )
            if not has_forced_write:
                continue
            for use in op.op_operands:
                access = state.operand_infos.get(use)
                if access is not None and access.model.is_known:
                    self._check_operand_consistency(access)

    def _check_operand_consistency(self, access: OperandInfo) -> None:
        alias_sets = _collect_alias_sets(access)
        message = ""
        is_unordered_view = any(edge.target.element_order != ORDERED for edge in access.edges)
        if not access.in_place and (is_unordered_view or _is_switch_yield(access)):
            return  # MLIR finds no conflict here, and a copy of `access` resolves it.
        if any(s.is_inconsistent for s in alias_sets) or self._find_parallel_region_conflict(
            alias_sets, None
        ):
            message = "cannot avoid RaW conflict"
        elif self._find_read_after_write_interference(alias_sets, None):
            # MLIR 22 misses a conflict with a write in a later block. A copy resolves it.
            is_missed = WarningCode.LATER_BLOCK in self.state.soundness_fixes.applied_codes
            message = "" if is_missed and not access.in_place else "cannot avoid RaW conflict"
        elif access.in_place and (
            self._find_write_to_non_writable_buffer(alias_sets, None)
            or self._has_unavoidable_overlap(alias_sets)
        ):
            message = "would write to read-only buffer"
        if message:
            raise access.op.create_error(f"not bufferizable under the given constraints: {message}")

    def _has_unavoidable_overlap(self, alias_sets: list[AliasSet]) -> bool:
        """Return whether a required write targets an overlapping view that cannot be copied.

        A slice can be copied for its users, but the result of a call or a loop cannot.
        """
        reason = self._find_write_to_overlapping_view(alias_sets, None)
        if reason is None:
            return False
        return reason.tensor.value.get_defining_op(tensor_ops.EXTRACT_SLICE) is None

    # Equivalence.

    def _union_equivalence_classes(self, tensor: TensorInfo) -> None:
        op = tensor.incoming_edges[0].source_operand.op
        if op.regions and op is tensor.value.defining_op:
            self._update_buffer_relation(tensor)
        source = _find_equivalent_source(tensor)
        if source is not None:
            tensor.union_equivalence_class(source)

    def _update_buffer_relation(self, tensor: TensorInfo) -> None:
        """Query the relation of `tensor` again, using the equivalences in its op's regions."""
        for edge in tensor.incoming_edges:
            if edge.is_equivalent and edge.is_definite:
                continue  # No relation is more precise.
            access = edge.source_operand
            for alias in access.model.get_aliasing_values(access.use, self.state):
                if alias.value is tensor.value:
                    edge.is_equivalent, edge.is_definite = alias.is_equivalent, alias.is_definite


def _involves_write(access: OperandInfo) -> bool:
    """Return whether `access`, or any set in `_collect_alias_sets(access)`, has a write."""
    if access.writes or access.tensor.alias_set.writes:
        return True
    return any(edge.target.alias_set.writes for edge in access.edges)


def _collect_alias_sets(access: OperandInfo) -> list[AliasSet]:
    """Return the distinct alias sets that bufferizing `access` in place would merge."""
    own_set = access.tensor.alias_set
    if len(access.edges) == 1:
        other_set = access.edges[0].target.alias_set
        return [own_set] if other_set is own_set else [own_set, other_set]
    alias_sets = [own_set]
    if len(access.edges) > _MAX_LINEAR_SEARCH_EDGES:
        return list(dict.fromkeys(alias_sets + [edge.target.alias_set for edge in access.edges]))
    for edge in access.edges:
        if edge.target.alias_set not in alias_sets:
            alias_sets.append(edge.target.alias_set)
    return alias_sets


def _is_switch_yield(access: OperandInfo) -> bool:
    """Return whether `access` is a ranked operand of a yield of `scf.index_switch`.

    MLIR gives it no alias. If a required write conflicts with it, it gets a copy instead of an
    error.
    """
    is_ranked = access.use.value.type.kind != UNRANKED_TENSOR_KIND
    is_yield = access.op.definition is scf.YIELD and len(access.edges) > 0
    return is_ranked and is_yield and access.scope.owner.definition is scf.INDEX_SWITCH


def _may_write_outside_parallel_region(write: OperandInfo) -> bool:
    """Return whether the buffer of `write` may be defined outside the write's parallel region."""
    return (
        write.tensor.has_multiple_parallel_regions
        or write.tensor.defining_parallel_region is not write.scope.parallel_region
    )


def _find_equivalent_source(tensor: TensorInfo) -> TensorInfo | None:
    """Return a tensor that has the same buffer as the result `tensor` on every execution."""
    first_source = tensor.incoming_edges[0].source_operand.tensor
    common: TensorInfo | None = first_source.get_equivalence_leader()
    for edge in tensor.incoming_edges:
        shared = edge.is_equivalent and edge.source_operand.in_place
        if shared and edge.is_definite:
            return edge.source_operand.tensor
        if not shared or edge.source_operand.tensor.get_equivalence_leader() is not common:
            common = None
    return None if tensor.model.bufferizes_to_allocation(tensor.value) else common
