"""Computes the subset of a buffer that an operand accesses, through any chain of slices.

`optimize` and the race detection use this.
"""

from typing import final

from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.analysis.slice_bounds import SliceBounds, SliceBoundsAnalysis
from ir.core.operation import Value
from ir.core.side_tables import SideTable
from ir.core.slices import Slice
from ir.dialects import tensor as tensor_ops


@final
class AccessedSubsetAnalysis:
    def __init__(
        self, linear_exprs: LinearExprAnalysis, tensor_infos: SideTable[Value, TensorInfo]
    ) -> None:
        self._linear_exprs = linear_exprs
        self._tensor_infos = tensor_infos
        self._slice_bounds = SliceBoundsAnalysis(linear_exprs, self._find_view_source)

    def get_subset(self, tensor: TensorInfo) -> SliceBounds:
        """Return the subset that `tensor` occupies if its chain of views is in place."""
        return self._slice_bounds.get_bounds(tensor.value)

    def get_nested_subset(self, tensor: TensorInfo, slice: Slice) -> SliceBounds | None:
        """Return the subset that `slice` of `tensor` occupies, or None if it is not linear."""
        return self.get_subset(tensor).compose_slice(slice, self._linear_exprs)

    def get_accessed_subset(self, access: OperandInfo, is_write: bool) -> SliceBounds:
        """Return a superset of the elements that `access` reads or, with `is_write`, writes."""
        slice = access.model.get_accessed_subset(access.use, is_write)
        subset = None if slice is None else self.get_nested_subset(access.tensor, slice)
        return subset or self.get_subset(access.tensor)

    def _find_view_source(self, value: Value) -> Value | None:
        """Return the tensor of which `value` is a slice or a destination-style update, if any."""
        tensor, op = self._tensor_infos[value], value.defining_op
        if op is None or len(tensor.incoming_edges) != 1:
            return None
        edge = tensor.incoming_edges[0]
        source = edge.source_operand.tensor
        is_update = edge.is_equivalent and edge.is_definite and edge.source_operand.use.is_init
        is_view = is_update or op.definition is tensor_ops.EXTRACT_SLICE
        return source.value if is_view and source.position < tensor.position else None
