"""Models of the ops that extract or insert a slice."""

from typing import final, override

from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter, build_copy_cause
from analysis.bufferize.view_types import get_slice_attrs, infer_subview_type
from analysis.interface import copy_causes
from analysis.interface.bufferizable_op_interface import (
    ORDERED,
    AliasingValue,
    BufferRelation,
    DestinationStyleOpModel,
    ViewLikeOpModel,
)
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.irregular_strides import classify_strides
from analysis.one_shot.model_registry import is_in_filtered_forall
from analysis.one_shot.state import OneShotAnalysisState
from analysis.one_shot.subset_insertion import SubsetInsertion
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.core.builder import Builder
from ir.core.layouts import get_non_reduced_dims
from ir.core.operation import Operation, OpOperand, Value
from ir.core.slices import Slice
from ir.core.types import DYNAMIC, MemRefType, Type
from ir.dialects import arith, memref
from ir.transforms.size_arithmetic import create_tensor_dim


@final
class ExtractSliceOpModel(ViewLikeOpModel):
    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        # The result always lies in the buffer of `operand`, but may cover only part of it.
        return [AliasingValue(operand.owner.result, BufferRelation.UNKNOWN)]

    @override
    def get_accessed_subset(self, operand: OpOperand, is_write: bool) -> Slice | None:
        return Slice.from_op(operand.owner)

    @override
    def get_element_order(self, value: Value, state: OneShotAnalysisState) -> int:
        for stride in value.owner.get_int_array("static_strides"):
            if stride < 1:  # `DYNAMIC` is negative too.
                return classify_strides(Slice.from_op(value.owner), state.linear_exprs)
        return ORDERED

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        dims = get_non_reduced_dims(
            value.owner.get_int_array("static_sizes"), value.shaped_type.shape
        )
        assert dims is not None
        return arith.create_index_constant(builder, Slice.from_op(value.owner).sizes[dims[dim]])

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        source = source_types[0]
        assert isinstance(source, MemRefType)
        return infer_subview_type(op, source, value.shaped_type.shape)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = op.op_operands[0]
        source.set(rewriter.get_buffer(source.value))
        type = rewriter.get_subview_type(op, source.value, op.result.shaped_type)
        rewriter.convert_op_with_result(op, memref.SUBVIEW, type, get_slice_attrs(op))


class InsertSliceLikeOpModel(DestinationStyleOpModel):
    """The base class for ops that insert operand 0 into a slice of operand 1."""

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return operand.index == 0 or not overwrites_destination(operand.owner)

    @override
    def get_subset_insertion_operands(self, op: Operation) -> tuple[OpOperand, OpOperand] | None:
        return op.op_operands[0], op.op_operands[1]

    @override
    def get_inserted_subset(self, op: Operation) -> Slice | None:
        return Slice.from_op(op)

    def convert_to_copy(
        self, op: Operation, rewriter: BufferizationRewriter, is_whole: bool = False
    ) -> None:
        """Turn `op` into a copy of its source to a subview of its destination.

        If `is_whole`, the slice covers the destination and no subview is created.
        """
        source, target = op.op_operands[0], op.op_operands[1]
        dest = rewriter.get_buffer(target.value)
        subset = dest if is_whole else rewriter.create_subview_for_insertion(dest, op)
        cause = rewriter.take_copy_cause(op) or copy_causes.create_operand_cause(
            CopyCode.INSERT_SLICE, source
        )
        source.set(rewriter.get_buffer(source.value))
        target.set(subset)
        while len(op.op_operands) > 2:
            op.op_operands.pop().drop()
        rewriter.convert_op(op, memref.COPY)
        rewriter.copy_causes[op] = cause
        rewriter.remove_result(op, dest)


def overwrites_destination(op: Operation) -> bool:
    """Return whether the slice that `op` inserts statically covers its destination."""
    dest = op.op_operands[1].value.shaped_type
    if dest.dynamic_dim_count:
        return False
    for dim, size in enumerate(op.get_int_array("static_sizes")):
        if size != DYNAMIC and size != dest.shape[dim]:
            return False
    return Slice.from_op(op).covers_shape(dest.shape, arith.get_constant_int)


@final
class InsertSliceOpModel(InsertSliceLikeOpModel):
    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        return create_tensor_dim(builder, value.owner.get_operand("dest"), dim)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        self.convert_to_copy(op, rewriter)


def _may_view_output(source: OperandInfo, dest: OperandInfo) -> bool:
    """Return whether `source` may alias a shared output of the loop that defines `dest`."""
    worklist, visited = [source.tensor], {source.tensor}
    while worklist:
        current = worklist.pop()
        if current.value.block is dest.tensor.scope.block:
            return True
        if current.position <= dest.tensor.position:
            continue
        for edge in current.incoming_edges:
            if edge.source_operand.in_place and edge.source_operand.tensor not in visited:
                visited.add(edge.source_operand.tensor)
                worklist.append(edge.source_operand.tensor)
    return False


def _is_source_at_subset(
    source: OperandInfo, dest: OperandInfo, linear_exprs: LinearExprAnalysis
) -> bool:
    """Return whether `source` already lies at the slice of `dest`, with elements in order."""
    insertion = SubsetInsertion(source.use, dest, linear_exprs)
    if source.tensor is dest.tensor:
        return insertion.is_ordered()
    return insertion.matches_insert_destination(source.tensor, in_order=True)


def _has_size_of_destination(op: Operation, linear_exprs: LinearExprAnalysis) -> bool:
    """Return whether the slice that `op` inserts provably has the sizes of its destination."""
    source, dest, slice = op.op_operands[0].value, op.op_operands[1].value, Slice.from_op(op)
    has_same_rank = source.shaped_type.rank == dest.shaped_type.rank
    for dim, size in enumerate(slice.sizes):
        extent = linear_exprs.get_dim_expr(dest, dim)
        if linear_exprs.get_expr(size) != extent and not (
            has_same_rank and linear_exprs.get_dim_expr(source, dim) == extent
        ):
            return False
    # A stride of 0 would write the same elements repeatedly.
    return all(linear_exprs.get_expr(stride) for stride in slice.strides)


def _is_identity_insertion(op: Operation, state: BufferizationState) -> bool:
    """Return whether `op` replaces its whole destination with a source of the same type."""
    dest = state.analysis.operand_infos.get(op.op_operands[1])
    if (
        dest is None
        or dest.reads
        or op.op_operands[0].value.type is not op.op_operands[1].value.type
    ):
        return False
    return all(arith.get_constant_int(stride) == 1 for stride in Slice.from_op(op).strides)


@final
class ParallelInsertSliceOpModel(InsertSliceLikeOpModel):
    """Writes a shared output of `scf.forall`, so its destination is never copied."""

    @override
    def applies_to(self, op: Operation, state: OneShotAnalysisState) -> bool:
        return not is_in_filtered_forall(op, state.models)

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        # A slice with the sizes of the destination must start at offset 0.
        return operand.index == 0 or not _has_size_of_destination(operand.owner, state.linear_exprs)

    @override
    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return operand.index == 1

    @override
    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        return False

    @override
    def resolve_conflicts(self, op: Operation, inserter: TensorCopyInserter) -> None:
        """If the destination has a conflict, copy the sources that the write could clobber."""
        operand_infos = inserter.analysis.operand_infos
        source, dest = op.op_operands[0], operand_infos[op.op_operands[1]]
        anchor = op.parent_block.owner
        if inserter.unit.copy_before_write and _may_view_output(operand_infos[source], dest):
            if not _is_source_at_subset(
                operand_infos[source], dest, inserter.analysis.linear_exprs
            ):
                label = copy_causes.create_operand_label("write", dest.use)
                warning = copy_causes.MiscompileWarning(WarningCode.UNORDERED_REGION, label)
                inserter.state.context.warnings.append(warning)
            inserter.copy_operand(source, anchor, True, build_copy_cause(dest))
        if dest.out_of_place_reason is None:
            return
        for sibling in op.parent_block.ops:
            source = sibling.op_operands[0]
            info = inserter.analysis.tensor_infos.get(source.value)
            if info is not None and info.alias_set is dest.tensor.alias_set:
                inserter.copy_operand(source, anchor, True, build_copy_cause(dest))

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        in_parallel_op = op.parent_block.owner
        rewriter.set_insertion_point(in_parallel_op.parent_block, in_parallel_op)
        # Omit a full subview: cleanup erases self-copies, but cannot compare dynamic sizes.
        self.convert_to_copy(
            op,
            rewriter,
            rewriter.state.options.cleanup and _is_identity_insertion(op, rewriter.state),
        )
        op.move_before(in_parallel_op)
