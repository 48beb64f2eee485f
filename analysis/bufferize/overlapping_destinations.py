"""Copies the source of a `materialize_in_destination` if it may overlap the destination memref.

The analysis does not relate a memref to the tensor that `to_tensor` makes of it.
"""

from typing import final

from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
from analysis.interface.bufferizable_op_interface import ORDERED
from analysis.interface.copy_causes import (
    CopyCause,
    CopyCode,
    MiscompileWarning,
    create_operand_label,
    create_value_label,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import AliasSet, OperandInfo, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.casts import get_ranked_cast_source
from ir.analysis.slice_bounds import SliceBoundsAnalysis
from ir.analysis.value_numbering import get_view_root
from ir.core import traits
from ir.core.operation import Value
from ir.core.types import are_compatible_shapes
from ir.dialects import bufferization, memref, tensor

# The name of a global stands for the results of all its `memref.get_global` ops.
type _ViewsByRoot = dict[object, set[object]]


def copy_overlapping_sources(inserter: TensorCopyInserter) -> None:
    """Insert the copies for the unit of `inserter`, before those of out-of-place operands."""
    sources = [
        operand
        for operand in inserter.unit.operands
        if operand.op.definition is bufferization.MATERIALIZE_IN_DESTINATION
        if operand.model.is_known and operand.in_place and not operand.op.results
    ]
    if not sources:
        return
    overlaps = _OverlapAnalysis(inserter.analysis)
    for source in [each for each in sources if overlaps.may_overlap_destination(each)]:
        label = create_operand_label("write", source.op.op_operands[1])
        labels = [create_value_label("definition", source.use.value)]
        labels.append(create_operand_label("read", source.use))
        inserter.state.context.warnings.append(MiscompileWarning(WarningCode.REVERSED_SLICE, label))
        cause = CopyCause(CopyCode.READ_AFTER_WRITE, source.op, label, labels)
        inserter.copy_operand(source.use, source.op, True, cause)


@final
class _OverlapAnalysis:
    def __init__(self, state: OneShotAnalysisState) -> None:
        self._state = state
        self._bounds = SliceBoundsAnalysis(state.linear_exprs, self._get_source)
        self._views: dict[AliasSet, _ViewsByRoot] = {}  # Those that back each alias set.
        # By equivalence class, the `to_tensor` or `extract_slice` result that it starts with.
        self._origins: dict[TensorInfo, Value] = {}

    def may_overlap_destination(self, source: OperandInfo) -> bool:
        """Return whether `source` may share elements with the destination, and be another view."""
        dest = source.op.op_operands[1].value
        backing, views = self._find_views(source.tensor.alias_set), _trace_views([dest])
        shared = [views[root] | backing[root] for root in views if root in backing]
        is_whole = source.tensor.is_whole_buffer and source.tensor.element_order == ORDERED
        if not shared or (is_whole and all(len(each) == 1 for each in shared)):
            return False
        read, written = self._bounds.get_bounds(source.use.value), self._bounds.get_bounds(dest)
        is_same_view = (
            read.base is written.base
            and read.box.starts == written.box.starts
            and read.box.steps == written.box.steps
            and read.box.dims == written.box.dims
        )
        return not (is_same_view or read.is_disjoint_from(written))

    def _find_views(self, alias_set: AliasSet) -> _ViewsByRoot:
        if alias_set not in self._views:
            buffers: list[Value] = []
            for member in alias_set.get_members():
                op = member.value.get_defining_op(bufferization.TO_TENSOR)
                if op is not None:
                    buffers.append(op.op_operands[0].value)
                if op is not None or member.value.get_defining_op(tensor.EXTRACT_SLICE):
                    self._origins[member.get_equivalence_leader()] = member.value
            self._views[alias_set] = _trace_views(buffers)
        return self._views[alias_set]

    def _get_source(self, value: Value) -> Value | None:
        op = value.defining_op
        views = (memref.SUBVIEW, tensor.EXTRACT_SLICE, bufferization.TO_TENSOR)
        if op is not None and op.definition in views:
            return op.op_operands[0].value
        info = self._state.tensor_infos.get(value)
        if info is None:
            return get_ranked_cast_source(value)
        origin = self._origins.get(info.get_equivalence_leader())
        if origin is None or not are_compatible_shapes(origin.shaped_type, value.shaped_type):
            return None
        return origin


def _trace_views(buffers: list[Value]) -> _ViewsByRoot:
    """Return the views that `buffers` may be, apart from casts and reshapes, by their memory."""
    views: _ViewsByRoot = {}
    visited = set(buffers)
    for value in buffers:
        op = value.defining_op
        view = None if op is None else op.definition.view
        sources: list[Value] = []
        if op is not None and op.definition.has_any_trait(traits.SELECT_LIKE):
            sources = op.operands[1:]
        elif op is not None and view is not None and view.is_reshape:
            sources = [view.get_source(op).value]
        else:
            views.setdefault(_get_memory_key(get_view_root(value)), set()).add(
                _get_memory_key(value)
            )
        buffers += [source for source in sources if source not in visited]
        visited.update(sources)
    return views


def _get_memory_key(buffer: Value) -> object:
    op = buffer.get_defining_op(memref.GET_GLOBAL)
    return buffer if op is None else op.attrs["name"]
