"""Models of `scf.if`, `scf.index_switch`, `scf.execute_region` and `scf.yield`."""

from typing import final, override

from analysis.bufferize.buffer_types import join_buffer_types
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.interface.bufferizable_op_interface import (
    NO_ALIASES,
    AliasingValue,
    BufferizableOpInterface,
    BufferRelation,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.models.scf.loops import LoopTerminatorOpModel
from analysis.one_shot.state import OneShotAnalysisState
from ir.core import traits
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import Type
from ir.dialects import scf


@final
class YieldOpModel(LoopTerminatorOpModel):
    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        parent = operand.owner.parent_block.owner
        if parent.definition is scf.INDEX_SWITCH and not state.apply_soundness_fix(
            WarningCode.SWITCH_ALIAS, sound=True, mlir=False
        ):
            return NO_ALIASES
        if parent.definition.has_any_trait(traits.REGION_BRANCH):
            return [
                AliasingValue(
                    parent.results[operand.index],
                    BufferRelation.EQUIVALENT,
                    is_definite=len(parent.regions) == 1,
                )
            ]
        return NO_ALIASES

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        """Record the result types of the parent op if `op` terminates its first region.

        MLIR computes these types at the first yield, before it rewrites the other regions.
        """
        parent = op.parent_block.owner
        is_first = (
            parent.definition.has_any_trait(traits.EXCLUSIVE_REGIONS) and op.block is parent.body
        )
        analysis = rewriter.state.analysis
        if is_first and not analysis.optimize and analysis.get_model(parent).is_known:
            rewriter.state.first_yield_types[parent] = rewriter.recompute_buffer_types(
                parent.results
            )


@final
class RegionBranchOpModel(BufferizableOpInterface):
    """Executes one of its regions. Each result is the value that this region yields."""

    def __init__(self, regions_description: str) -> None:
        self._error_message = f"has an inconsistent memory space on {regions_description}"

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [region.blocks[0].terminator.op_operands[value.index].value for region in op.regions]

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        return join_buffer_types(source_types, op, self._error_message)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        types = rewriter.recompute_buffer_types(op.results)
        for index, type in enumerate(rewriter.state.first_yield_types.pop(op, [])):
            if type is not types[index]:
                types[index] = join_buffer_types([types[index], type], op, self._error_message)
        for region in op.regions:
            rewriter.replace_operands_with_buffers(region.blocks[0].terminator.op_operands, types)
        _drop_discardable_attrs(op)
        rewriter.retype_results(op, types)


@final
class ExecuteRegionOpModel(BufferizableOpInterface):
    """Supports any number of blocks, of which exactly one must end in `scf.yield`."""

    @override
    def is_writable(self, value: Value, state: OneShotAnalysisState) -> bool:
        return True

    @override
    def verify_analysis(self, op: Operation, state: OneShotAnalysisState) -> None:
        _get_unique_yield(op)

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [_get_unique_yield(op).op_operands[value.index].value]

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        terminator = _get_unique_yield(op)
        rewriter.retype_non_entry_blocks(op)
        types = rewriter.recompute_buffer_types(terminator.operands)
        rewriter.replace_operands_with_buffers(terminator.op_operands, types)
        _drop_discardable_attrs(op)
        rewriter.retype_results(op, types)


def _get_unique_yield(op: Operation) -> Operation:
    terminators = [block.terminator for block in op.regions[0].blocks]
    yields = [terminator for terminator in terminators if terminator.definition is scf.YIELD]
    if len(yields) != 1:
        raise op.create_error("without unique scf.yield is not supported")
    return yields[0]


def _drop_discardable_attrs(op: Operation) -> None:
    if op.attrs:
        op.attrs = {name: value for name, value in op.attrs.items() if name in op.definition.attrs}
