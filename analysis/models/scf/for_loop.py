"""The model of `scf.for`, and the base class that it shares with `affine.for`."""

from typing import final, override

from analysis.bufferize.buffer_types import join_buffer_types
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
from analysis.interface.bufferizable_op_interface import (
    AliasingValue,
)
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.models.scf.loops import (
    INCONSISTENT_SPACE_MESSAGE,
    LoopOpModel,
    copy_yielded_value,
    create_loop_result_alias,
    is_overlapping,
    verify_yield_equivalence,
)
from analysis.one_shot.alias_info import AliasSet, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.loop_carried_values import get_tied_index, get_tied_init, get_tied_iter_arg
from ir.analysis.trip_count import has_positive_trip_count
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import Type
from ir.dialects import arith
from ir.dialects.common.loops import get_region_iter_args


def _yields_read_only_buffer(alias_set: AliasSet, argument: TensorInfo) -> bool:
    """Return whether the yielded `alias_set` is read-only and may be written through `argument`."""
    read_only = alias_set.read_only_member
    if read_only is None:
        return False
    return read_only.model.is_known or any(
        write.model.is_known for write in argument.alias_set.writes
    )


class CountedLoopOpModel(LoopOpModel):
    """A loop with one block, whose inits, iter_args, yielded values and results correspond."""

    def has_nonzero_trip_count(self, op: Operation) -> bool:
        return has_positive_trip_count(op)

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return not self.has_nonzero_trip_count(operand.owner) or state.is_read(
            get_tied_iter_arg(operand.owner, operand.index_in_group)
        )

    @override
    def get_aliasing_values(
        self, operand: OpOperand, state: OneShotAnalysisState
    ) -> list[AliasingValue]:
        op, index = operand.owner, operand.index_in_group
        is_equivalent = state.are_equivalent_bufferized_values(
            get_tied_iter_arg(op, index), op.body.terminator.op_operands[index].value
        )
        return [create_loop_result_alias(op.results[index], is_equivalent)]

    @override
    def verify_analysis(self, op: Operation, state: OneShotAnalysisState) -> None:
        verify_yield_equivalence(
            "Yield operand", get_region_iter_args(op), op.body.terminator, state
        )

    @override
    def resolve_conflicts(self, op: Operation, inserter: TensorCopyInserter) -> None:
        """Copy each yielded value that may alias a buffer other than that of its own iter_arg.

        The analysis assumes that a result is either its own init or a new allocation.
        """
        inserter.copy_out_of_place_operands(op)
        if inserter.unit.copy_before_write:
            return
        tensors, arguments = inserter.analysis.tensor_infos, get_region_iter_args(op)
        # The index of the iter_arg in each alias set, or -1 if the set contains several.
        iter_arg_indices: dict[AliasSet, int] = {}
        has_several = len(arguments) > 1
        for index in range(len(arguments) if has_several else 0):
            if arguments[index].type.is_tensor:
                alias_set = tensors[arguments[index]].alias_set
                iter_arg_indices[alias_set] = -1 if alias_set in iter_arg_indices else index
        yielded: set[AliasSet] = set()
        for use in op.body.terminator.op_operands:
            tensor = inserter.analysis.find_tensor_info(use)
            if tensor is None:
                continue
            alias_set = tensor.alias_set
            aliases_other_iter_arg = (
                has_several and iter_arg_indices.get(alias_set, use.index) != use.index
            )
            aliases_other_buffer = aliases_other_iter_arg or alias_set.has_member_outside(op.body)
            carried = tensors[arguments[use.index]]
            # MLIR 22 copies here too, unless the operand was already replaced by a copy.
            if aliases_other_buffer and tensor.value is use.value:
                copy_yielded_value(use, inserter)
            elif (
                aliases_other_buffer
                or alias_set in yielded
                or _yields_read_only_buffer(alias_set, carried)
            ):
                inserter.copy_for_soundness(use, CopyCode.LOOP_YIELD, WarningCode.SHARED_YIELD)
            elif is_overlapping(tensor) and carried.alias_set.writes:
                inserter.copy_for_soundness(use, CopyCode.LOOP_YIELD, WarningCode.ZERO_STRIDE)
            if has_several:
                yielded.add(alias_set)

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        index = get_tied_index(op, value)
        if value.defining_op is op:
            return [get_tied_iter_arg(op, index)]
        return [get_tied_init(op, index).value, op.body.terminator.op_operands[index].value]

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        return join_buffer_types(source_types, op, INCONSISTENT_SPACE_MESSAGE)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        types = rewriter.recompute_buffer_types(op.body.arguments)
        carried = types[len(types) - len(op.results) :]
        rewriter.replace_operands_with_buffers(op.body.terminator.op_operands, carried)
        rewriter.replace_operands_with_buffers(op.inits, carried)
        rewriter.retype_arguments(op.body, types)
        rewriter.retype_results(op, carried)


@final
class ForOpModel(CountedLoopOpModel):
    @override
    def has_nonzero_trip_count(self, op: Operation) -> bool:
        """Decide from constant bounds, which suffice even if the step is dynamic."""
        lower, upper = (
            arith.get_constant_int(op.op_operands[0].value),
            arith.get_constant_int(op.op_operands[1].value),
        )
        if lower is None or upper is None:
            return False
        return upper > lower and (lower >= 0 or "unsignedCmp" not in op.attrs)
