"""Inserts the copies that the analysis requires, then rewrites each unit to buffers."""

from analysis.bufferize.function_boundaries import finalize_function
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
from analysis.interface.bufferizable_op_interface import has_tensor_semantics
from analysis.one_shot.function_order import has_tensor_signature
from analysis.one_shot.model_registry import is_function_boundary, is_in_filtered_forall
from analysis.one_shot.module_analysis import get_non_function_ops, is_symbol_table
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.side_effects import get_recursive_effects
from ir.core import traits
from ir.core.frontend_dialects import get_lowering_command, needs_lowering
from ir.core.operation import Operation, walk_pre_order
from ir.core.types import FunctionType
from ir.dialects import bufferization


def bufferize_module(state: BufferizationState, allow_unknown_ops: bool) -> list[Operation]:
    """Bufferize the analyzed module of `state`, and return the ops that remain on tensors."""
    _insert_copies(state)
    state.invalidate_buffer_types()
    rewriter = BufferizationRewriter(state, state.context.program.module.body)
    unbufferized_ops: list[Operation] = []
    has_filter = len(state.options.dialect_filter) > 0
    other_roots = [  # These include the inserted copies.
        op
        for module in state.analysis.modules
        for op in get_non_function_ops(module, state.options)
        if not op.definition.has_any_trait(traits.ISOLATED)
    ]
    for unit in state.analysis.units:
        if unit.op.definition.has_any_trait(traits.ISOLATED):
            # The filter may also exclude the tensor ops that models create.
            rewriter.materializes_tensors = (
                unit.has_unbufferizable_ops or has_filter or unit.op.definition.function is None
            )
            _bufferize_unit(unit.op, rewriter, allow_unknown_ops, unbufferized_ops)
    rewriter.materializes_tensors = True
    for root in other_roots:
        _bufferize_unit(root, rewriter, allow_unknown_ops, unbufferized_ops)
    # Outside functions, the last user of a `to_tensor` op may be in a later unit.
    _erase_unused_ops(rewriter.to_tensor_ops)
    return unbufferized_ops + state.uncounted_ops + _find_skipped_tables(state.analysis)


def get_unbufferized_reason(op: Operation, analysis: OneShotAnalysisState) -> str:
    """Return why `op`, an element of the result of `bufferize_module`, remains on tensors."""
    if not analysis.models.is_op_allowed(op.definition):
        return "the options leave out its dialect"
    if _is_blocked_boundary(op, analysis):
        return "an unknown op passes tensors to or from the function or one of its blocks"
    if analysis.models.get_model(op.definition).keeps_tensors(op):
        return "it has no form on buffers, so what it allocates or copies is not counted"
    return "it has no model" + ("; lower it to linalg first" if needs_lowering(op) else "")


def _is_blocked_boundary(op: Operation, analysis: OneShotAnalysisState) -> bool:
    """Return whether the unbufferized `op` is a function, call or return that has a model."""
    definition = op.definition
    return is_function_boundary(definition) and analysis.models.get_model(definition).is_known


def _find_skipped_tables(analysis: OneShotAnalysisState) -> list[Operation]:
    """Return the symbol tables of other dialects, such as `gpu.module`, that contain tensors."""
    if not analysis.call_graph.has_unregistered_ops:
        return []
    return [
        table
        for module in analysis.modules
        for table in module.body.ops
        if table.definition.has_any_trait(traits.UNREGISTERED)
        and is_symbol_table(table)
        and any(_has_tensor_types(op) for op in walk_pre_order(table))
    ]


def _insert_copies(state: BufferizationState) -> None:
    inserters = [TensorCopyInserter(state, unit) for unit in state.analysis.units]
    if state.analysis.models.has_queried_dialect("bufferization"):
        from analysis.bufferize.exposed_buffers import (  # noqa: PLC0415 (rarely needed)
            copy_conflicting_to_buffer_operands,
        )
        from analysis.bufferize.overlapping_destinations import (  # noqa: PLC0415
            copy_overlapping_sources,
        )

        for inserter in inserters:
            copy_overlapping_sources(inserter)
            copy_conflicting_to_buffer_operands(inserter)
    if state.analysis.models.has_queried_dialect("ml_program"):
        from analysis.bufferize.global_loads import GlobalLoadAnalysis  # noqa: PLC0415 (rarely needed)

        loads = GlobalLoadAnalysis(state.analysis)
        for inserter in inserters:
            loads.copy_clobbered_loads(inserter.unit, inserter)
    for inserter in inserters:
        inserter.insert_copies()


def _bufferize_unit(
    root: Operation,
    rewriter: BufferizationRewriter,
    allow_unknown_ops: bool,
    unbufferized_ops: list[Operation],
) -> None:
    """Bufferize `root`, and append the ops in it that remain on tensors to `unbufferized_ops`."""
    unknown_ops: list[Operation] = []
    _bufferize_post_order(root, rewriter, unknown_ops)
    rewriter.resolve_conversions()
    _erase_unused_ops(rewriter.to_tensor_ops)
    if root.definition.function is not None:
        rewriter.to_tensor_ops.clear()
        finalize_function(root, rewriter.state)
    if unknown_ops:
        unbufferized_ops += _check_unknown_ops(
            unknown_ops, rewriter.state.analysis, allow_unknown_ops
        )


def _check_unknown_ops(
    unknown_ops: list[Operation], analysis: OneShotAnalysisState, allow_unknown_ops: bool
) -> list[Operation]:
    """Return the `unknown_ops` that remain on tensors, or raise IRError if one must not."""
    unbufferized_ops = [op for op in unknown_ops if op.block is not None and _has_tensor_types(op)]
    for op in unbufferized_ops:
        if (
            not allow_unknown_ops
            and analysis.models.is_op_allowed(op.definition)
            and not is_in_filtered_forall(op, analysis.models)
            and not _is_blocked_boundary(op, analysis)  # The error is at the unknown op.
            and not _is_trivially_dead(op)
        ):
            advice = "see `allow-unknown-ops` and `models`"
            if needs_lowering(op):
                command = get_lowering_command(op.definition.dialect)
                advice = f"lower the program to linalg first, with `{command}`"
            raise op.create_error(f"was not bufferized: it has no model; {advice}")
    for op in unknown_ops:
        if op.definition.has_any_trait(traits.FUNCTION_REFERENCE) and analysis.models.is_op_allowed(
            op.definition
        ):
            _check_function_value(op)
    return unbufferized_ops


def _bufferize_post_order(
    op: Operation, rewriter: BufferizationRewriter, unknown_ops: list[Operation]
) -> None:
    """Bufferize the ops nested in `op`, then `op`. Append ops without a model to `unknown_ops`."""
    for region in op.regions:
        for block in region.blocks:
            child = None if block in rewriter.state.analysis.scalar_blocks else block.first
            while child is not None:
                current, child = child, child.next
                _bufferize_post_order(current, rewriter, unknown_ops)
    definition = op.definition
    model = rewriter.state.analysis.get_model(op)
    if definition is bufferization.TO_TENSOR:
        if op.has_uses and bufferization.has_unranked_source(op):
            raise op.create_error("has an unranked buffer; `memref.cast` it to rank 0 first")
        rewriter.to_tensor_ops.append(op)
    elif definition is bufferization.TO_BUFFER:
        rewriter.to_buffer_ops.append(op)
        rewriter.bufferize_op(op)
    elif not model.is_known:
        if definition.has_any_trait(traits.FUNCTION_REFERENCE) or _has_tensor_types(op):
            unknown_ops.append(op)
    elif model.has_tensor_semantics(op):
        rewriter.set_insertion_point_before(op)
        model.bufferize(op, rewriter)


def _has_tensor_types(op: Operation) -> bool:
    return has_tensor_semantics(op) or (
        op.definition.function is not None and has_tensor_signature(op)
    )


def _check_function_value(op: Operation) -> None:
    """Raise IRError if `op` takes the address of a function with tensors in its signature.

    Indirect calls cannot be updated to the bufferized signature.
    """
    type = op.result.type
    if isinstance(type, FunctionType) and any(t.is_tensor for t in type.inputs + type.results):
        raise op.create_error("refers to a function whose tensors would become buffers")


def _erase_unused_ops(to_tensors: list[Operation]) -> None:
    for op in to_tensors:
        if not op.has_uses:
            op.erase()


def _is_trivially_dead(op: Operation) -> bool:
    return not op.has_uses and not get_recursive_effects(op)
