"""Models of the `bufferization` dialect, whose ops convert between tensors and buffers."""

from typing import Final, final, override

from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import COPY_GROUP_INDEX, TensorCopyInserter
from analysis.bufferize.unranked import copy_unranked
from analysis.interface import copy_causes
from analysis.interface.bufferizable_op_interface import (
    ORDERED,
    OVERLAPPING,
    AllocationOpModel,
    BufferizableOpInterface,
    DestinationStyleOpModel,
)
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.dynamic_sizes import get_explicit_size
from ir.core import interfaces
from ir.core.builder import Builder
from ir.core.layouts import has_overlapping_layout
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import MemRefType, Type
from ir.dialects import arith, bufferization, memref
from ir.transforms.size_arithmetic import create_tensor_dim


def reify_explicit_size(builder: Builder, value: Value, dim: int) -> Value | None:
    """Return the size of dimension `dim` of `value` if an operand of its defining op states it."""
    size = get_explicit_size(value, dim)
    return None if size is None else arith.create_index_constant(builder, size)


@final
class AllocTensorOpModel(AllocationOpModel):
    @override
    def has_undefined_contents(self, value: Value) -> bool:
        return value.owner.get_optional_operand("copy") is None

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        copy = value.owner.get_optional_operand("copy")
        if copy is None:
            return reify_explicit_size(builder, value, dim)
        return create_tensor_dim(builder, copy, dim)

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [] if "memory_space" in op.attrs else op.get_operands("copy")

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> MemRefType:
        space = op.attrs.get("memory_space") if op.attrs else None
        if space is None:
            source = source_types[0] if source_types else None
            space = (
                source.memory_space
                if isinstance(source, MemRefType)
                else state.get_default_memory_space(value.type, op)
            )
        return state.get_identity_layout_type(value, space)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        cause = rewriter.take_copy_cause(op)
        if not op.has_uses:
            rewriter.erase_op(op)
            return
        copy = op.find_first_operand(COPY_GROUP_INDEX)
        if copy is None:
            type = self.get_buffer_type(op, op.result, [], rewriter.state)
            if op.op_operands:
                op.set_operands(op.get_operands("sizes"))
            rewriter.convert_op_with_result(op, memref.ALLOC, type, rewriter.state.alignment_attrs)
            if cause is not None:
                rewriter.copy_causes[op] = cause
            return
        source = rewriter.get_buffer(copy.value)
        type = self.get_buffer_type(op, op.result, [source.type], rewriter.state)
        cause = cause or copy_causes.create_operand_cause(CopyCode.EXPLICIT_COPY, copy)
        buffer = (
            rewriter.clone_buffer(source, type, cause)
            if type.has_rank
            else copy_unranked(source, cause, rewriter)
        )
        rewriter.replace_op_with_bufferized_values(op, buffer)


@final
class DeallocTensorOpModel(BufferizableOpInterface):
    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return False

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        rewriter.create_op(memref.DEALLOC, rewriter.get_buffer(op.op_operands[0].value))
        rewriter.erase_op(op)


@final
class MaterializeInDestinationOpModel(DestinationStyleOpModel):
    """Always writes the buffer of its destination, so a conflict is an error and never a copy."""

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return not operand.is_init

    @override
    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        return True

    @override
    def bufferizes_to_elementwise_access(self, first: OpOperand, second: OpOperand) -> bool:
        return True

    @override
    def get_subset_insertion_operands(self, op: Operation) -> tuple[OpOperand, OpOperand] | None:
        return op.op_operands[0], op.op_operands[1]

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        return create_tensor_dim(builder, value.owner.get_operand("dest"), dim)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source, dest = op.op_operands
        target = rewriter.get_buffer(dest.value) if op.results else dest.value
        rewriter.create_memcpy(
            rewriter.get_buffer(source.value),
            target,
            copy_causes.create_operand_cause(CopyCode.EXPLICIT_COPY, source),
        )
        if op.results:
            rewriter.replace_op_with_bufferized_values(op, target)
        else:
            rewriter.erase_op(op)


@final
class ToTensorOpModel(BufferizableOpInterface):
    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        return "writable" in value.owner.attrs

    @override
    def get_element_order(self, value: Value, state: OneShotAnalysisState) -> int:
        is_overlapping = has_overlapping_layout(value.owner.op_operands[0].value.type)
        return OVERLAPPING if is_overlapping else ORDERED

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        """Keep `op`. The driver erases it once its result has no uses."""


@final
class ToBufferOpModel(BufferizableOpInterface):
    @override
    def bufferizes_to_memory_write(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        if "read_only" not in operand.owner.attrs:
            return True
        if not _is_visibly_written(operand.owner.result):
            return False
        label = copy_causes.create_operand_label("write", operand)
        state.warnings.append(copy_causes.MiscompileWarning(WarningCode.FALSE_ACCESS, label))
        return state.apply_soundness_fix(WarningCode.FALSE_ACCESS, sound=True, mlir=False)

    @override
    def must_bufferize_in_place(self, operand: OpOperand) -> bool:
        return False

    @override
    def resolve_conflicts(self, op: Operation, inserter: TensorCopyInserter) -> None:
        if not inserter.unit.copy_before_write:
            inserter.copy_out_of_place_operands(op)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        rewriter.fold_to_buffer(op)


def _is_visibly_written(buffer: Value) -> bool:
    """Return whether an op writes `buffer`, a view of it, or a writable tensor of either."""
    values, visited = [buffer], {buffer}
    for value in values:
        for use in value.uses:
            op, view = use.owner, use.owner.definition.view
            if value.type.is_tensor:
                if use.is_init:
                    return True
            elif op.definition.get_operand_effects(use) & interfaces.WRITE:
                return True
            elif (view is not None and use is view.get_source(op)) or (
                op.definition is bufferization.TO_TENSOR and "writable" in op.attrs
            ):
                values += [result for result in op.results[:1] if result not in visited]
                visited.add(op.results[0])
    return False


MODELS: Final[dict[OpDefinition, BufferizableOpInterface]] = {
    bufferization.ALLOC_TENSOR: AllocTensorOpModel(),
    bufferization.DEALLOC_TENSOR: DeallocTensorOpModel(),
    bufferization.MATERIALIZE_IN_DESTINATION: MaterializeInDestinationOpModel(),
    bufferization.TO_TENSOR: ToTensorOpModel(),
    bufferization.TO_BUFFER: ToBufferOpModel(),
}
