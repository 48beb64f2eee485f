"""Finds the views whose negative or zero strides reorder or repeat the elements of a buffer."""

from analysis.interface.bufferizable_op_interface import ORDERED, OVERLAPPING, REORDERED
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.linear_expressions import (
    LinearExprAnalysis,
    add_scaled,
    get_constant_value,
    is_non_negative,
)
from ir.analysis.region_branch import is_counted_loop
from ir.core.operation import OpOperand
from ir.core.slices import OpFoldResult, Slice
from ir.core.traits import RETURN_LIKE
from ir.dialects import arith


def classify_strides(slice: Slice, linear_exprs: LinearExprAnalysis) -> int:
    """Return the worst element order that the strides of `slice` can give at run time."""
    element_order = ORDERED
    for dim, stride in enumerate(slice.strides):
        if _is_positive(stride, linear_exprs) or _has_size(slice, dim, 1, linear_exprs):
            continue
        is_negative = is_non_negative(add_scaled({None: -1}, linear_exprs.get_expr(stride), -1))
        element_order = max(element_order, REORDERED if is_negative else OVERLAPPING)
    if element_order != ORDERED and any(
        _has_size(slice, dim, 0, linear_exprs) for dim in range(len(slice.sizes))
    ):
        return ORDERED
    return element_order


def _has_size(slice: Slice, dim: int, size: int, linear_exprs: LinearExprAnalysis) -> bool:
    return get_constant_value(linear_exprs.get_expr(slice.sizes[dim])) == size


def _is_positive(stride: OpFoldResult, linear_exprs: LinearExprAnalysis) -> bool:
    if isinstance(stride, int):
        return stride > 0
    if is_non_negative(add_scaled(linear_exprs.get_expr(stride), {None: 1}, -1)):
        return True
    op = stride.defining_op
    if op is None:
        return False
    is_bound = [(arith.get_constant_int(operand) or 0) > 0 for operand in op.operands]
    if op.definition is arith.SELECT:
        return all(is_bound[1:])
    return op.definition is arith.MAXSI and any(is_bound)


def propagate_element_order(state: OneShotAnalysisState, views: list[TensorInfo]) -> None:
    """Propagate the `own_element_order` of each of `views` to every tensor that may alias it."""
    worklist: list[TensorInfo] = []
    for view in views:
        _mark_view(view, view.own_element_order, worklist)
    while worklist:
        source = worklist.pop()
        for use in source.value.uses:
            access = state.operand_infos.get(use)
            if access is None:
                continue
            for target in _collect_aliases(state, access):
                if target.element_order < source.element_order:
                    target.element_order = source.element_order
                    worklist.append(target)
            if _is_counted_loop_yield(use):
                result = state.tensor_infos.get(use.owner.parent_block.owner.results[use.index])
                if result is not None and result.own_element_order < source.element_order:
                    _mark_view(result, source.element_order, worklist)


def _collect_aliases(state: OneShotAnalysisState, access: OperandInfo) -> list[TensorInfo]:
    """Return the tensors that may alias `access`, which the edges of a wide unknown op omit."""
    aliases = [edge.target for edge in access.edges]
    if not access.model.is_known:
        op = access.op
        values = list(op.results)
        for region in op.regions:
            values += region.blocks[0].arguments if region.blocks else []
        aliases += [state.tensor_infos[value] for value in values if value in state.tensor_infos]
    return aliases


def _mark_view(view: TensorInfo, element_order: int, worklist: list[TensorInfo]) -> None:
    view.own_element_order = element_order
    view.element_order = max(view.element_order, element_order)
    if element_order == OVERLAPPING:
        view.alias_set.overlapping_view = view
    worklist.append(view)


def _is_counted_loop_yield(use: OpOperand) -> bool:
    return use.owner.definition.has_any_trait(RETURN_LIKE) and is_counted_loop(
        use.owner.parent_block.owner
    )
