"""Models of `arith.constant`, `arith.select` and `arith.index_cast` on tensors."""

from typing import Final, final, override

from analysis.bufferize.buffer_types import join_buffer_types
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.interface.bufferizable_op_interface import (
    AliasingValue,
    BufferizableOpInterface,
    BufferRelation,
    ViewLikeOpModel,
)
from analysis.one_shot.state import OneShotAnalysisState
from ir.core.attributes import TypedAttr
from ir.core.op_definition import OpDefinition
from ir.core.operation import NO_ATTRS, Operation, OpOperand, Value
from ir.core.types import I1, MemRefType, Type
from ir.dialects import arith, memref


@final
class ConstantOpModel(BufferizableOpInterface):
    """Bufferizes to a constant `memref.global`, which is read-only."""

    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        return False

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        value, type = (
            op.attrs["value"],
            rewriter.state.convert_tensor_type(op.result.type, op, True),
        )
        if (
            not isinstance(value, TypedAttr)
            or not isinstance(type, MemRefType)
            or not type.is_static
        ):
            raise op.create_error("can become a global only if it has a static shape")
        name = rewriter.state.get_or_create_global(op, value, type)
        rewriter.convert_op_with_result(op, memref.GET_GLOBAL, type, {"name": name})


@final
class IndexCastOpModel(ViewLikeOpModel):
    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        source = source_types[0]
        assert isinstance(source, MemRefType)
        return source.with_element_type(value.shaped_type.element_type)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = rewriter.get_buffer(op.op_operands[0].value)
        type = source.memref_type.with_element_type(op.result.shaped_type.element_type)
        rewriter.replace_op_with_bufferized_values(
            op, rewriter.create_value(arith.INDEX_CAST, [source], type)
        )


@final
class SelectOpModel(BufferizableOpInterface):
    """The result is equivalent to one of two operands, which is chosen at run time."""

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return False

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        return [AliasingValue(operand.owner.result, BufferRelation.EQUIVALENT, is_definite=False)]

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return op.operands[1:]

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        return join_buffer_types(
            source_types, op, "has an inconsistent memory space on true/false operands"
        )

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        if op.op_operands[0].value.type is not I1:
            raise op.create_error("only i1 condition values are supported")
        types = rewriter.recompute_buffer_types(op.results)
        rewriter.replace_operands_with_buffers(op.op_operands[1:], types * 2)
        op.attrs = NO_ATTRS
        rewriter.retype_results(op, types)


MODELS: Final[dict[OpDefinition, BufferizableOpInterface]] = {
    arith.CONSTANT: ConstantOpModel(),
    arith.INDEX_CAST: IndexCastOpModel(),
    arith.SELECT: SelectOpModel(),
}
