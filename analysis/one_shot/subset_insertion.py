"""Matches the source of a subset insertion with an extraction of the same subset."""

from typing import Final, final

from analysis.interface.bufferizable_op_interface import ORDERED
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.irregular_strides import classify_strides
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.core.operation import Operation, OpOperand
from ir.core.slices import Slice, have_identical_slices
from ir.dialects import tensor as tensor_ops

_MAX_UNCACHED_STEPS: Final = 4  # Following a chain this short is faster than caching it.


@final
class SubsetInsertion:
    """An op that replaces a subset of its operand `dest` by its operand `source`."""

    def __init__(
        self, source: OpOperand, dest: OperandInfo, linear_exprs: LinearExprAnalysis
    ) -> None:
        self.source = source
        self.dest = dest
        self._linear_exprs = linear_exprs
        self._has_subset = False  # Whether `_subset` is computed.
        self._subset: Slice | None = None
        self._identical_extraction: Operation | None = None  # The latest one that was found.
        self._match_cache: dict[TensorInfo, bool] | None = None
        self._ordered_match_cache: dict[TensorInfo, bool] | None = None

    def get_subset(self) -> Slice | None:
        """Return the replaced subset, or None if it is all of `dest`."""
        if not self._has_subset:
            self._subset, self._has_subset = self.dest.model.get_inserted_subset(self.dest.op), True
        return self._subset

    def matches_insert_destination(self, tensor: TensorInfo, in_order: bool = False) -> bool:
        """Return whether every reverse use-def chain from `tensor` ends at the inserted subset.

        The chains follow alias edges. With `in_order`, no view on them may reorder or repeat
        elements.
        """
        cache = self._ordered_match_cache if in_order else self._match_cache
        start, step_count = tensor, 0
        while True:
            if cache is not None and (cached := cache.get(tensor)) is not None:
                is_match = cached
                break
            incoming = tensor.incoming_edges
            if self._is_equivalent_subset(tensor):
                is_match = True
            elif self._is_chain_end(tensor, in_order):
                is_match = False
            elif len(incoming) > 1 or incoming[0].source_operand.tensor.position >= tensor.position:
                is_match, step_count = self._all_chains_match(tensor, in_order), step_count + 1
                self._cache_match(start, step_count, in_order, is_match)
                return is_match
            else:
                tensor = incoming[0].source_operand.tensor
                step_count += 1
                continue
            break
        if step_count > _MAX_UNCACHED_STEPS:
            self._cache_match(start, step_count, in_order, is_match)
        return is_match

    def _cache_match(self, tensor: TensorInfo, count: int, in_order: bool, is_match: bool) -> None:
        """Cache `is_match` for the first `count` values of the reverse chain from `tensor`."""
        if in_order:
            cache = self._ordered_match_cache = self._ordered_match_cache or {}
        else:
            cache = self._match_cache = self._match_cache or {}
        for _ in range(count):
            cache[tensor] = is_match
            tensor = tensor.incoming_edges[0].source_operand.tensor

    def is_ordered(self) -> bool:
        """Return whether the insertion writes the elements of its source in row-major order."""
        subset = self.get_subset()
        return subset is None or classify_strides(subset, self._linear_exprs) == ORDERED

    def _is_chain_end(self, tensor: TensorInfo, in_order: bool) -> bool:
        if not tensor.model.is_known or (in_order and tensor.own_element_order != ORDERED):
            return True
        return not tensor.incoming_edges or tensor.position <= self.dest.tensor.position

    def _all_chains_match(self, start: TensorInfo, in_order: bool) -> bool:
        """Check branching chains from `start`. As in MLIR, reaching a value twice is a mismatch."""
        stack, pending = [start], {start}
        seen: set[TensorInfo] = set()
        while stack:
            tensor = stack.pop()
            pending.remove(tensor)
            if self._is_equivalent_subset(tensor):
                continue
            if tensor in seen or self._is_chain_end(tensor, in_order):
                return False
            seen.add(tensor)
            for edge in tensor.incoming_edges:
                if edge.source_operand.tensor not in pending:
                    pending.add(edge.source_operand.tensor)
                    stack.append(edge.source_operand.tensor)
        return True

    def _is_equivalent_subset(self, tensor: TensorInfo) -> bool:
        """Return whether `tensor` is an extraction of exactly the inserted subset of `dest`."""
        op, dest = tensor.value.defining_op, self.dest.tensor
        if op is None:
            return False
        if tensor is dest and self.get_subset() is None:
            return True
        if (
            op.definition is not tensor_ops.EXTRACT_SLICE
            or op.op_operands[0].value is not dest.value
        ):
            return False
        if op is self._identical_extraction or have_identical_slices(op, self.dest.op):
            self._identical_extraction = op
            return True
        subset = self.get_subset()
        return subset is not None and self._linear_exprs.are_equal_slices(Slice.from_op(op), subset)
