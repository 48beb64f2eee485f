"""Models of casts and reshapes, whose result views the whole source with another type."""

from typing import final, override

from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.unranked import copy_unranked
from analysis.bufferize.view_types import is_contiguous
from analysis.interface import copy_causes
from analysis.interface.bufferizable_op_interface import ViewLikeOpModel
from analysis.interface.copy_causes import CopyCode, MiscompileWarning
from analysis.interface.soundness_fixes import WarningCode
from analysis.models.bufferization import reify_explicit_size
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.casts import find_ranked_source
from ir.core import affine, layouts, types
from ir.core.attributes import Attributes, get_int_array_attr
from ir.core.builder import Builder
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import MemRefType, Type
from ir.dialects import arith, memref
from ir.dialects.common.reshapes import get_reassociation_indices
from ir.transforms.size_arithmetic import create_affine_reduction, get_mixed_size


class ReshapeLikeOpModel(ViewLikeOpModel):
    """Bufferizes to a view of the source if its layout allows, or else of a contiguous copy."""

    def __init__(self, replacement: OpDefinition) -> None:
        self._replacement = replacement

    def infer_view_type(self, op: Operation, source: MemRefType) -> MemRefType | None:
        """Return the type of the view of `source`, or None if its layout requires a copy."""
        raise NotImplementedError

    def make_contiguous(
        self, op: Operation, source: Value, rewriter: BufferizationRewriter
    ) -> Value:
        """Return a contiguous buffer with the contents of `source`."""
        cause = copy_causes.create_operand_cause(CopyCode.STRIDED_RESHAPE, op.op_operands[0])
        return rewriter.clone_buffer(source, source.memref_type.with_layout(None), cause)

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        source = source_types[0]
        assert isinstance(source, MemRefType)
        return self.infer_view_type(op, source) or state.get_identity_layout_type(
            value, source.memory_space
        )

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = op.op_operands[0].value
        if source.type.is_tensor:
            source = rewriter.get_buffer(source)
        for use in op.op_operands:
            if use.index > 0 and use.value.type.is_tensor:
                use.set(rewriter.get_buffer(use.value))
        buffer = source
        reassociation = op.attrs.get("reassociation")
        key: tuple[object, ...] = (op.definition, source.type, op.result.type, reassociation)
        type = rewriter.view_types.get(key) or self.infer_view_type(op, source.memref_type)
        if type is not None:
            rewriter.view_types[key] = type
        else:
            buffer = self.make_contiguous(op, source, rewriter)
            type = rewriter.state.get_identity_layout_type(
                op.result, source.memref_type.memory_space
            )
        attrs = op.attrs
        if len(attrs) > len(self._replacement.attrs):
            attrs = {name: attrs[name] for name in self._replacement.attrs}
        if self._replacement is memref.CAST and type is source.type:
            rewriter.replace_op_with_bufferized_values(op, source)
        else:
            op.op_operands[0].set(buffer)
            rewriter.convert_op_with_result(op, self._replacement, type, attrs)


@final
class CastOpModel(ReshapeLikeOpModel):
    def __init__(self) -> None:
        super().__init__(memref.CAST)

    @override
    def infer_view_type(self, op: Operation, source: MemRefType) -> MemRefType | None:
        result = op.result.shaped_type
        layout = source.layout if source.has_rank else layouts.get_dynamic_layout(result.rank)
        shape = result.get_shape_or_none()
        return types.get_memref_type(
            shape, result.element_type, layout if result.has_rank else None, source.memory_space
        )


@final
class CollapseShapeOpModel(ReshapeLikeOpModel):
    def __init__(self) -> None:
        super().__init__(memref.COLLAPSE_SHAPE)

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return True

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        op = value.owner
        sizes = [
            get_mixed_size(builder, op.op_operands[0].value, part)
            for part in get_reassociation_indices(op)[dim]
        ]
        return arith.create_index_constant(
            builder, create_affine_reduction(builder, affine.MUL, sizes)
        )

    @override
    def infer_view_type(self, op: Operation, source: MemRefType) -> MemRefType | None:
        return layouts.compute_collapsed_type(source, get_reassociation_indices(op), is_strict=True)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = op.op_operands[0].value
        if op.result.shaped_type.rank == 0 and source.shaped_type.dynamic_dim_count:
            buffer = rewriter.get_buffer(source)
            op.op_operands[0].set(
                rewriter.create_cast(buffer, _with_unit_sizes(buffer.memref_type))
            )
        super().bufferize(op, rewriter)


@final
class ExpandShapeOpModel(ReshapeLikeOpModel):
    def __init__(self) -> None:
        super().__init__(memref.EXPAND_SHAPE)

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        return reify_explicit_size(builder, value, dim)

    @override
    def infer_view_type(self, op: Operation, source: MemRefType) -> MemRefType | None:
        return layouts.compute_expanded_type(
            source, get_reassociation_indices(op), op.result.shaped_type.shape
        )

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = op.op_operands[0].value
        if source.shaped_type.rank > 0 or not op.result.shaped_type.dynamic_dim_count:
            super().bufferize(op, rewriter)
            return
        buffer = rewriter.get_buffer(source)
        type = self.get_buffer_type(op, op.result, [buffer.type], rewriter.state)
        assert isinstance(type, MemRefType)
        unit_type = _with_unit_sizes(type)
        attrs: Attributes = {
            "reassociation": op.attrs["reassociation"],
            "static_output_shape": get_int_array_attr(unit_type.shape),
        }
        rewriter.replace_op_with_bufferized_values(
            op,
            rewriter.create_cast(
                rewriter.create_value(memref.EXPAND_SHAPE, [buffer], unit_type, attrs), type
            ),
        )


def _with_unit_sizes(type: MemRefType) -> MemRefType:
    """Return `type` with all sizes 1: a memref reshape to or from rank 0 needs static sizes."""
    return types.get_memref_type(
        (1,) * type.rank, type.element_type, type.layout, type.memory_space
    )


@final
class ReshapeOpModel(ReshapeLikeOpModel):
    def __init__(self) -> None:
        super().__init__(memref.RESHAPE)

    @override
    def infer_view_type(self, op: Operation, source: MemRefType) -> MemRefType | None:
        if source.layout is not None or not source.has_rank:
            return None
        result = op.result.shaped_type
        return types.get_memref_type(
            result.get_shape_or_none(), result.element_type, None, source.memory_space
        )

    @override
    def make_contiguous(
        self, op: Operation, source: Value, rewriter: BufferizationRewriter
    ) -> Value:
        if source.memref_type.has_rank:
            return super().make_contiguous(op, source, rewriter)
        ranked = find_ranked_source(source)
        if ranked is not None and is_contiguous(ranked) and _has_zero_offset(ranked.memref_type):
            return source
        cause = copy_causes.create_operand_cause(CopyCode.STRIDED_RESHAPE, op.op_operands[0])
        rewriter.state.context.warnings.append(
            MiscompileWarning(WarningCode.UNRANKED_RESHAPE, cause.primary_label)
        )
        if ranked is None:
            return copy_unranked(source, cause, rewriter).owner.get_operand("source")
        return super().make_contiguous(op, ranked, rewriter)


def _has_zero_offset(type: MemRefType) -> bool:
    layout = layouts.get_strided_layout(type)
    return layout is not None and layout.offset == 0
