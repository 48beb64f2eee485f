"""Models of the ops that access one element of a tensor or query its shape."""

from typing import final, override

from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.interface.bufferizable_op_interface import (
    BufferizableOpInterface,
    DestinationStyleOpModel,
)
from analysis.one_shot.state import OneShotAnalysisState
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand
from ir.core.slices import Slice
from ir.dialects import memref


def _get_element_slice(op: Operation) -> Slice:
    indices = op.get_operands("indices")
    return Slice(list(indices), [1] * len(indices), [1] * len(indices))


@final
class QueryOpModel(BufferizableOpInterface):
    """Bufferizes to the memref op `replacement`, which takes the same operands."""

    def __init__(self, replacement: OpDefinition, reads_data: bool) -> None:
        self._replacement = replacement
        self._reads_data = reads_data

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return self._reads_data

    @override
    def get_accessed_subset(self, operand: OpOperand, is_write: bool) -> Slice | None:
        return _get_element_slice(operand.owner) if self._reads_data else None

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        source = op.op_operands[0]
        source.set(rewriter.get_buffer(source.value))
        rewriter.convert_op(op, self._replacement)


@final
class InsertOpModel(DestinationStyleOpModel):
    @override
    def get_accessed_subset(self, operand: OpOperand, is_write: bool) -> Slice | None:
        return _get_element_slice(operand.owner) if is_write else None

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        dest = op.op_operands[1]
        dest.set(rewriter.get_buffer(dest.value))
        rewriter.convert_op(op, memref.STORE)
        rewriter.remove_result(op, dest.value)
