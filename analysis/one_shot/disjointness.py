"""Proves, for `optimize`, that a read and a write do not conflict although MLIR assumes so."""

from typing import Final, final

from analysis.one_shot.accessed_subsets import AccessedSubsetAnalysis
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.proof_budget import ProofBudget
from analysis.one_shot.repetitive_regions import EnclosingLoops
from analysis.one_shot.state import OneShotAnalysisState
from analysis.one_shot.subset_insertion import SubsetInsertion
from ir.analysis.cfg_cycles import CycleInfo
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.analysis.slice_bounds import SliceBounds
from ir.core.slices import Slice
from ir.dialects import tensor
from ir.dialects.loader import lookup_definition

_MAX_VIEW_CHAIN: Final = 32
_BASE_PROOF_BUDGET: Final = 4096


@final
class DisjointnessAnalysis:
    def __init__(self, linear_exprs: LinearExprAnalysis, state: OneShotAnalysisState) -> None:
        self._tensor_infos = state.tensor_infos
        self._subsets = AccessedSubsetAnalysis(linear_exprs, state.tensor_infos)
        self._optimize: bool = state.optimize
        self._budget = ProofBudget(state.operands_by_id, _BASE_PROOF_BUDGET)

    def prove_no_conflict(
        self,
        read: OperandInfo,
        write: OperandInfo,
        insertions: tuple[SubsetInsertion | None, SubsetInsertion | None],
        is_repetitive: bool,
    ) -> bool:
        """Return whether `write` provably does not change the elements that `read` needs.

        `insertions` describes the ops of `read` and `write`, if they are subset insertions.
        `is_repetitive` means that the two may execute in different loop iterations. Without
        `optimize`, only the proofs of LLVM 24 are tried.
        """
        if self._budget.is_exhausted():
            return False
        proven = not is_repetitive and _is_read_unreachable_from_write(write, read)
        if not proven:
            # A value that is defined in a CFG cycle is visible after it, from the last iteration.
            is_repetitive = (
                is_repetitive or len(EnclosingLoops(write, read.tensor.definitions).cycles) > 0
            )
            proven = self._is_disjoint_extraction(read, write, insertions[1], is_repetitive) or (
                self._optimize
                and self._prove_by_subsets(read, write, insertions[0], insertions[1], is_repetitive)
            )
        self._budget.proof_count += proven
        return proven

    def _is_disjoint_extraction(
        self,
        read: OperandInfo,
        write: OperandInfo,
        insertion: SubsetInsertion | None,
        is_repetitive: bool,
    ) -> bool:
        """Return whether `write` inserts into one subset of a tensor, and `read` reads another."""
        if insertion is None or write is not insertion.dest:
            return False
        extraction = _find_extraction(read, write.tensor)
        if extraction is None:
            return False
        extracted = self._subsets.get_nested_subset(write.tensor, extraction)
        inserted = self._get_inserted_subset(insertion)
        if extracted is None or inserted is None:
            return False
        is_invariant = not is_repetitive or (
            extracted.box.is_constant()
            and inserted.box.is_constant()
            and _is_loop_invariant(self._tensor_infos[inserted.base], read)
        )
        return is_invariant and inserted.is_disjoint_from(extracted)

    def _prove_by_subsets(
        self,
        read: OperandInfo,
        write: OperandInfo,
        read_insertion: SubsetInsertion | None,
        write_insertion: SubsetInsertion | None,
        is_repetitive: bool,
    ) -> bool:
        written = self._subsets.get_accessed_subset(write, True)
        if is_repetitive and not (
            written.box.is_constant() and _is_loop_invariant(self._tensor_infos[written.base], read)
        ):
            return False
        read_subset = self._subsets.get_accessed_subset(read, False)
        if (not is_repetitive or read_subset.box.is_constant()) and written.is_disjoint_from(
            read_subset
        ):
            return True
        if is_repetitive:
            return False
        if read_insertion is not None and read is read_insertion.dest:
            replaced = self._get_inserted_subset(read_insertion)
            return replaced is not None and written.is_subset_of(replaced)
        if (
            write_insertion is None
            or write is not write_insertion.dest
            or read.use.value is not write_insertion.source.value
        ):
            return False
        # The insertion is a no-op if its source already occupies the inserted subset.
        replaced = self._get_inserted_subset(write_insertion)
        source = self._subsets.get_subset(read.tensor)
        return (
            replaced is not None and source.is_subset_of(replaced) and replaced.is_subset_of(source)
        )

    def _get_inserted_subset(self, insertion: SubsetInsertion) -> SliceBounds | None:
        subset = insertion.get_subset()
        if subset is None:
            return self._subsets.get_subset(insertion.dest.tensor)
        return self._subsets.get_nested_subset(insertion.dest.tensor, subset)


def _find_extraction(read: OperandInfo, source: TensorInfo) -> Slice | None:
    """Return the subset of `source` that `read` extracts, or reads through a chain of views."""
    if read.tensor is source:
        definition = read.op.definition
        is_extraction = definition is tensor.EXTRACT_SLICE or (
            definition.dialect == "vector"
            and definition is lookup_definition("vector.transfer_read")
        )
        return read.model.get_accessed_subset(read.use, False) if is_extraction else None
    value = read.tensor.value
    for _ in range(_MAX_VIEW_CHAIN):
        op = value.defining_op
        if op is None or op.definition.tensor_view is None:
            break
        value = op.definition.tensor_view.get_source(op).value
        if value is source.value and op.definition is tensor.EXTRACT_SLICE:
            return Slice.from_op(op)
    return None


def _is_loop_invariant(base: TensorInfo, read: OperandInfo) -> bool:
    """Return whether `base` is the same buffer in every iteration that repeats `read`."""
    return all(base.position <= definition.position for definition in read.tensor.definitions)


def _is_read_unreachable_from_write(write: OperandInfo, read: OperandInfo) -> bool:
    """Return whether every CFG path from `write` to `read` redefines the value that is read."""
    scope = read.scope.cfg_region
    while scope is not None and not scope.contains_position(write.op.start_index):
        scope = scope.get_outer_cfg_region()
    cycle_info: CycleInfo | None = None if scope is None else scope.cycle_info
    if scope is None or cycle_info is None:
        return False
    start = cycle_info.find_block_at(write.op.start_index)
    if start is None or start is scope.block:
        return False
    return not any(
        cycle_info.may_reach(start, scope.block, cycle_info.find_block_at(definition.position))
        for definition in read.tensor.definitions
    )
