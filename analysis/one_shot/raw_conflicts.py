"""Decides whether one in-place write has a read-after-write (RaW) conflict with one read.

A conflict is a definition, a write and a read that can execute in that order on one buffer:

    %t = tensor.splat %x                // definition
    %u = tensor.insert %y into %t[%i]   // write
    %e = tensor.extract %t[%i]          // read, which expects the contents of the definition
"""

from typing import TYPE_CHECKING, Final, final

from analysis.interface.bufferizable_op_interface import (
    ASSUMED_REPETITIVE,
    NOT_REPETITIVE_IN_MLIR,
    ORDERED,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import AliasEdge, OperandInfo, TensorInfo
from analysis.one_shot.conflict_ranges import has_definition_outside
from analysis.one_shot.program_order import (
    BEFORE,
    EXCLUSIVE,
    NOT_BEFORE_IN_GRAPH,
    BlockContext,
    compare_program_order,
)
from analysis.one_shot.proof_budget import ProofBudget
from analysis.one_shot.repetitive_regions import EnclosingLoops
from analysis.one_shot.state import OneShotAnalysisState
from analysis.one_shot.subset_insertion import SubsetInsertion
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.core.operation import Operation
from ir.dialects import arith, tensor

if TYPE_CHECKING:
    from analysis.one_shot.disjointness import DisjointnessAnalysis

_MAX_CYCLE_SEARCH: Final = 256  # An elementwise op gets a copy if the search visits more values.
# Beyond this many proofs, the analysis inserts copies that MLIR correctly omits.
_BASE_PATH_PROOF_BUDGET: Final = 1 << 18


def is_nested_in(op: Operation, outer: Operation) -> bool:
    """Return whether `op` is `outer` or is nested in it."""
    return outer.start_index <= op.start_index <= outer.end_index


def _create_disjointness_analysis(
    linear_exprs: LinearExprAnalysis, state: OneShotAnalysisState
) -> DisjointnessAnalysis | None:
    """Return None unless the options or the LLVM release of `state` call for that analysis."""
    if not state.optimize and state.context.program.mlir_version < 23:
        return None
    from analysis.one_shot.disjointness import DisjointnessAnalysis  # noqa: PLC0415 (start-up time)

    return DisjointnessAnalysis(linear_exprs, state)


@final
class RawConflictChecker:
    """Tests pairs of a read and a write, assuming that they alias.

    Results do not depend on the in-place decisions, so they can be cached. Once a proof budget is
    exhausted, queries conservatively report a conflict.
    """

    def __init__(self, state: OneShotAnalysisState) -> None:
        self.state = state
        self.linear_exprs = LinearExprAnalysis()
        self._disjointness = _create_disjointness_analysis(self.linear_exprs, state)
        self._path_budget = ProofBudget(state.operands_by_id, _BASE_PATH_PROOF_BUDGET)
        self._sibling_overwrite_cache: dict[tuple[BlockContext, TensorInfo, TensorInfo], bool] = {}

    def find_clobbered_definition(self, read: OperandInfo, write: OperandInfo) -> TensorInfo | None:
        """Return the definition that `read` expects and `write` may overwrite, if there is one."""
        return self._find_conflicting_definition(read, write) if read.is_read else None

    def clobbers_live_operand(self, live_operand: OperandInfo, write: OperandInfo) -> bool:
        """Return whether `write` executes while the op of `live_operand` uses its buffer."""
        is_inside = (
            live_operand.is_live_throughout_op
            and live_operand is not write
            and is_nested_in(write.op, live_operand.op)
        )
        return self.state.apply_soundness_fix(
            WarningCode.SHARED_SCRATCH, sound=is_inside, mlir=False
        )

    def _find_conflicting_definition(
        self, read: OperandInfo, write: OperandInfo
    ) -> TensorInfo | None:
        definitions = read.tensor.definitions
        if not definitions:
            return None
        repetitive_region = self._find_common_repetitive_region(read, write)
        if repetitive_region is None and read is write:
            return None
        relation = compare_program_order(read.op, read.scope, write.op)
        if repetitive_region is None:
            if relation == BEFORE or relation == EXCLUSIVE:
                return None
            if read.op is write.op and self._is_elementwise_access(read, write):
                return None
        if self._are_non_conflicting_subsets(read, write, repetitive_region):
            return None
        for definition in definitions:
            if self._may_overwrite_definition(write, definition, read):
                if self._disjointness is not None:
                    insertions = self.get_subset_insertion(read), self.get_subset_insertion(write)
                    if self._disjointness.prove_no_conflict(
                        read, write, insertions, repetitive_region is not None
                    ):
                        return None
                return (
                    definition
                    if self._is_conflict_enabled(read, relation, repetitive_region)
                    else None
                )
        return None

    def _is_conflict_enabled(
        self, read: OperandInfo, relation: int, repetitive_region: BlockContext | None
    ) -> bool:
        """Return False for a conflict that MLIR misses, if its soundness fix is disabled."""
        if read.op.definition is tensor.PARALLEL_INSERT_SLICE and read.writes:
            return self.state.apply_soundness_fix(
                WarningCode.PARTIAL_PARALLEL_INSERT, sound=True, mlir=False
            )
        if relation == NOT_BEFORE_IN_GRAPH and repetitive_region is None:
            return self.state.apply_soundness_fix(
                WarningCode.UNORDERED_REGION, sound=True, mlir=False
            )
        return True

    def _find_common_repetitive_region(
        self, read: OperandInfo, write: OperandInfo
    ) -> BlockContext | None:
        """Return a region that can execute `write` and then `read` again without a redefinition.

        In such a region, dominance does not rule out a conflict.
        """
        definitions, loop = read.tensor.definitions, read.scope.repetitive_region
        while loop is not None and has_definition_outside(definitions, loop):
            if is_nested_in(write.op, loop.owner) and self._is_repetitive_region(loop):
                return loop
            loop = loop.get_outer_repetitive_region()
        scope = read.scope.cfg_region
        while scope is not None:
            if scope.contains_position(write.op.start_index) and self._are_in_same_cycle(
                read, write, scope
            ):
                return scope
            scope = scope.get_outer_cfg_region()
        return None

    def _is_repetitive_region(self, loop: BlockContext) -> bool:
        if loop.execution_flags & ASSUMED_REPETITIVE:
            return self.state.apply_soundness_fix(WarningCode.UNMODELED_OP, sound=True, mlir=False)
        is_known_to_mlir = not loop.execution_flags & NOT_REPETITIVE_IN_MLIR
        return self.state.apply_soundness_fix(
            WarningCode.REPEATED_BODY, sound=True, mlir=is_known_to_mlir
        )

    def _are_in_same_cycle(
        self, read: OperandInfo, write: OperandInfo, scope: BlockContext
    ) -> bool:
        """Return whether a CFG cycle of `scope` contains `read` and `write` but no definition."""
        cycle_info = scope.cycle_info
        assert cycle_info is not None
        for definition in read.tensor.definitions:
            cycle = cycle_info.find_enclosing_cycle(
                scope.block, cycle_info.find_block_at(definition.position)
            )
            if cycle is not None and cycle.contains_position(write.op.start_index):
                are_top_level = read.scope is scope and write.scope.cycle_info is cycle_info
                return self.state.apply_soundness_fix(
                    WarningCode.BRANCH_LOOP, sound=True, mlir=are_top_level
                )
        return False

    def _may_overwrite_definition(
        self, write: OperandInfo, definition: TensorInfo, read: OperandInfo
    ) -> bool:
        """Return whether `write` may execute after `definition` without being part of it."""
        if len(write.edges) == 1 and write.edges[0].target is definition:
            return False
        op, position = definition.value.defining_op, write.op.start_index
        if op is None:
            block = definition.scope.block
            if block.start_index < position < block.end_index:
                return True
            if not definition.scope.dominates(position):
                return False
            if _may_execute_between(write, definition, read):
                return self.state.apply_soundness_fix(
                    WarningCode.LATER_BLOCK, sound=True, mlir=False
                )
            self._path_budget.proof_count += 1
            return self._path_budget.is_exhausted()
        if op.start_index < position < op.end_index:
            return False
        relation = compare_program_order(write.op, write.scope, op)
        if relation == NOT_BEFORE_IN_GRAPH:
            return self.state.apply_soundness_fix(
                WarningCode.UNORDERED_REGION, sound=True, mlir=False
            )
        return relation != BEFORE

    # Elementwise ops.

    def _is_elementwise_access(self, read: OperandInfo, write: OperandInfo) -> bool:
        """Return whether the op of `read` and `write` accesses the same address through both."""
        if not read.model.bufferizes_to_elementwise_access(read.use, write.use):
            return False
        read_tensor, written_tensor = read.tensor, write.tensor
        early, late = (
            (read_tensor, written_tensor)
            if read_tensor.position <= written_tensor.position
            else (written_tensor, read_tensor)
        )
        if _has_equivalent_value_in_reverse_use_def_chain(late, early, True):
            return True
        if not _has_equivalent_value_in_reverse_use_def_chain(late, early, False):
            has_branches = read.scope.cfg_region is not None
            if not (
                has_branches
                and (
                    _has_equivalent_value_across_back_edges(read_tensor, written_tensor)
                    or _has_equivalent_value_across_back_edges(written_tensor, read_tensor)
                )
            ):
                return False
        # On another path, the two may be different slices of one buffer.
        are_whole_buffers = read_tensor.is_whole_buffer and written_tensor.is_whole_buffer
        return self.state.apply_soundness_fix(
            WarningCode.SHIFTED_ELEMENTWISE, sound=are_whole_buffers, mlir=True
        )

    # Subset insertions.

    def get_subset_insertion(self, access: OperandInfo) -> SubsetInsertion | None:
        """Return the `SubsetInsertion` of the op of `access`, or None if it is not an insertion."""
        if access.insertion is not None:
            return access.insertion
        uses = access.model.get_subset_insertion_operands(access.op)
        dest = None if uses is None else self.state.operand_infos.get(uses[1])
        if uses is None or dest is None:
            return None
        if dest.insertion is None:
            dest.insertion = SubsetInsertion(uses[0], dest, self.linear_exprs)
        access.insertion = dest.insertion
        return dest.insertion

    def _are_non_conflicting_subsets(
        self, read: OperandInfo, write: OperandInfo, repetitive_region: BlockContext | None
    ) -> bool:
        """Return whether the semantics of a subset insertion rule out a conflict."""
        read_insertion = self.get_subset_insertion(read)
        if read_insertion is not None:
            # `write` modifies only the subset that the insertion replaces.
            if read is read_insertion.dest and read_insertion.matches_insert_destination(
                write.tensor
            ):
                if self._is_subset_invariant(read_insertion, read, write):
                    return True
                return self.state.apply_soundness_fix(
                    WarningCode.MOVING_SLICE, sound=False, mlir=True
                )
            if (
                read is read_insertion.dest
                and repetitive_region is None
                and self._is_overwritten_by_sibling(read, write)
            ):
                return True
            # The source may already occupy the subset. Parallel insertions are unordered.
            are_siblings = write.op.definition is read.op.definition is tensor.PARALLEL_INSERT_SLICE
            if write is read_insertion.dest or (are_siblings and write.op.block is read.op.block):
                if are_siblings and read is read_insertion.dest:
                    return True
                if read.use is read_insertion.source and self._is_at_inserted_subset(
                    read_insertion, read.tensor
                ):
                    return True
                if are_siblings and write is read_insertion.dest and not write.reads:
                    # A source that covers the destination can alias only the whole buffer.
                    is_ordered = (
                        read.tensor.element_order == ORDERED and read_insertion.is_ordered()
                    )
                    return self.state.apply_soundness_fix(
                        WarningCode.REVERSED_SLICE, sound=is_ordered, mlir=True
                    )
        write_insertion = self.get_subset_insertion(write)
        if write_insertion is None or write is not write_insertion.dest:
            return False
        return read.use.value is write_insertion.source.value and self._is_at_inserted_subset(
            write_insertion, read.tensor
        )

    def _is_at_inserted_subset(self, insertion: SubsetInsertion, source: TensorInfo) -> bool:
        """Return whether each element of `source` is already where `insertion` writes it."""
        if not insertion.matches_insert_destination(source):
            return False
        if source.element_order == ORDERED or insertion.matches_insert_destination(
            source, in_order=True
        ):
            return True
        return self.state.apply_soundness_fix(WarningCode.REVERSED_SLICE, sound=False, mlir=True)

    def _is_subset_invariant(
        self, insertion: SubsetInsertion, read: OperandInfo, write: OperandInfo
    ) -> bool:
        """Return whether the subset is the same in all executions of `write` before `read`."""
        if write.scope.repetitive_region is None and write.scope.cfg_region is None:
            return True
        repetitions = EnclosingLoops(write, read.tensor.definitions)
        subset = None if repetitions.is_empty() else insertion.get_subset()
        if subset is None:
            return True
        for value in subset.get_dynamic_operands():
            for variable in self.linear_exprs.get_variables(self.linear_exprs.get_expr(value)):
                if repetitions.may_redefine(variable):
                    return False
        return True

    def _is_overwritten_by_sibling(self, dest: OperandInfo, write: OperandInfo) -> bool:
        """Return whether a parallel insertion next to `dest` replaces the subset of `write`."""
        if dest.op.definition is not tensor.PARALLEL_INSERT_SLICE or write.scope is dest.scope:
            return False
        key = (dest.scope, dest.tensor, write.tensor)
        if key not in self._sibling_overwrite_cache:
            siblings = [use for use in dest.use.value.uses if use.owner.block is dest.op.block]
            insertions = [
                self.get_subset_insertion(self.state.operand_infos[use])
                for use in siblings
                if use.index == 1
            ]
            self._sibling_overwrite_cache[key] = any(
                sibling and sibling.matches_insert_destination(write.tensor)
                for sibling in insertions
            )
        return self._sibling_overwrite_cache[key]


def _may_execute_between(write: OperandInfo, argument: TensorInfo, read: OperandInfo) -> bool:
    """Return whether a CFG path leads from `write` to `read` without redefining `argument`."""
    cycle_info = argument.scope.cycle_info
    start = None if cycle_info is None else cycle_info.find_block_at(write.op.start_index)
    target = None if cycle_info is None else cycle_info.find_block_at(read.op.start_index)
    if cycle_info is None or start is None or target is None or start is target:
        return True
    return cycle_info.may_reach(start, target, argument.scope.block)


def _has_equivalent_value_in_reverse_use_def_chain(
    late: TensorInfo, early: TensorInfo, definite_only: bool
) -> bool:
    """Return whether equivalent, shape-preserving edges lead from `early` to `late`.

    With `definite_only`, every edge must also be definite.
    """
    current = late
    # A chain that neither branches nor follows a back edge needs no worklist.
    while current is not early and len(current.incoming_edges) == 1:
        edge = current.incoming_edges[0]
        if edge.source_operand.tensor.position >= current.position:
            break
        if not _can_follow_edge(edge, early, definite_only):
            return False
        current = edge.source_operand.tensor
    if current is early or not current.incoming_edges:
        return current is early
    stack = [current]
    visited: set[TensorInfo] = set()
    while stack:
        current = stack.pop()
        if current is early:
            return True
        if current not in visited:
            visited.add(current)
            for edge in current.incoming_edges:
                if _can_follow_edge(edge, early, definite_only):
                    stack.append(edge.source_operand.tensor)
    return False


def _can_follow_edge(edge: AliasEdge, early: TensorInfo, definite_only: bool) -> bool:
    """Return whether the search for `early` continues from the target of `edge` to its source."""
    return (
        edge.target.position >= early.position
        and edge.target.model.is_known
        and edge.is_equivalent
        and (edge.is_definite or not definite_only)
        and preserves_shape(edge.source_operand, edge.target)
    )


def _has_equivalent_value_across_back_edges(start: TensorInfo, target: TensorInfo) -> bool:
    """Return whether equivalent edges, including back edges, lead from `target` to `start`.

    Positions cannot bound this search, so `_MAX_CYCLE_SEARCH` does.
    """
    worklist, visited = [start], {start}
    for current in worklist:
        if current is target:
            return True
        if not current.model.is_known:
            continue
        for edge in current.incoming_edges:
            source = edge.source_operand.tensor
            if (
                edge.is_equivalent
                and source not in visited
                and preserves_shape(edge.source_operand, current)
            ):
                if len(visited) < _MAX_CYCLE_SEARCH:
                    visited.add(source)
                    worklist.append(source)
    return False


def preserves_shape(access: OperandInfo, target: TensorInfo) -> bool:
    """Return whether `target` has the same run-time shape as `access`, which it aliases."""
    definition = access.op.definition
    is_cast = definition is tensor.CAST or definition is arith.INDEX_CAST
    return is_cast or access.use.value.type is target.value.type
