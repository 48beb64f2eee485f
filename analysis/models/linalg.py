"""Models of the structured ops and of `linalg.softmax`."""

from typing import Final, final, override

from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.interface.bufferizable_op_interface import (
    NOT_REPETITIVE_IN_MLIR,
    REPETITIVE,
    BufferizableOpInterface,
    DestinationStyleOpModel,
    get_tied_init,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.state import OneShotAnalysisState
from ir.analysis.surjectivity import is_surjective
from ir.core.affine import AffineMap
from ir.core.builder import Builder
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import DYNAMIC
from ir.dialects import linalg
from ir.transforms.size_arithmetic import create_tensor_dim


def covers_all_elements(map: AffineMap, shape: tuple[int, ...]) -> bool:
    """Return whether the indexing `map` accesses every element of an operand of `shape`."""
    if map.is_identity:
        return True
    dims = [dim for index, dim in enumerate(map.result_dims) if shape[index] != 1]
    return -1 not in dims and len(set(dims)) == len(dims)


def _is_permutation(map: AffineMap) -> bool:
    return sorted(map.result_dims) == list(range(map.dim_count))


def _get_loop_sizes(op: Operation) -> tuple[int, ...]:
    """Return the trip count of each loop of `op`, or `DYNAMIC`."""
    maps = linalg.get_indexing_maps(op)
    sizes = [DYNAMIC] * maps[0].dim_count
    for use in op.op_operands:
        for index, loop in enumerate(maps[use.index].result_dims):
            if loop >= 0 and sizes[loop] == DYNAMIC:
                sizes[loop] = use.value.shaped_type.shape[index]
    return tuple(sizes)


def may_have_empty_reduction(init: OpOperand) -> bool:
    """Return whether a loop that does not index `init` may have zero iterations.

    In that case the op writes no element of `init`.
    """
    op = init.owner
    if linalg.get_indexing_map(init).is_identity:
        return False
    maps = linalg.get_indexing_maps(op)
    possibly_empty_loops = (1 << maps[init.index].dim_count) - 1  # A bit mask.
    for use in op.op_operands:
        for index, loop in enumerate(maps[use.index].result_dims):
            if loop >= 0 and (use is init or use.value.shaped_type.shape[index] > 0):
                possibly_empty_loops &= ~(1 << loop)
    return possibly_empty_loops != 0


@final
class StructuredOpModel(DestinationStyleOpModel):
    def __init__(self, *, accepts_permutations: bool) -> None:
        """With `accepts_permutations`, operands with one permutation map are elementwise too."""
        self._accepts_permutations = accepts_permutations

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        if not operand.is_init:
            return linalg.payload_uses_operand(operand)
        if linalg.payload_uses_operand(operand):
            return state.apply_soundness_fix(
                WarningCode.PARTIAL_WRITE,
                sound=True,
                mlir=operand.owner.definition is not linalg.MAP,
            )
        map, shape = (
            linalg.get_indexing_map(operand),
            operand.value.shaped_type.shape,
        )
        covered = covers_all_elements(map, shape) or is_surjective(
            map, _get_loop_sizes(operand.owner), shape
        )
        is_partial = not covered or (not map.is_identity and may_have_empty_reduction(operand))
        return state.apply_soundness_fix(WarningCode.PARTIAL_WRITE, sound=is_partial, mlir=False)

    @override
    def is_live_throughout_op(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        """Return whether the payload uses tensors, and so could write an alias of the init."""
        op = operand.owner
        # The operands in the payload have the ids just before those of `op`.
        for index in range(len(state.operands_by_id) - 1 if op.regions else -1, -1, -1):
            user = state.operands_by_id[index].op
            if user is not op:
                return op.start_index < user.start_index < op.end_index and user.is_nested_in(op)
        return False

    @override
    def bufferizes_to_elementwise_access(self, first: OpOperand, second: OpOperand) -> bool:
        maps = linalg.get_indexing_maps(first.owner)
        map = maps[first.index]
        is_elementwise = map.is_identity or (self._accepts_permutations and _is_permutation(map))
        return (
            is_elementwise
            and map is maps[second.index]
            and not linalg.get_reduction_dims(first.owner)
        )

    @override
    def get_subset_insertion_operands(self, op: Operation) -> tuple[OpOperand, OpOperand] | None:
        return (op.op_operands[0], op.op_operands[1]) if op.definition is linalg.COPY else None

    @override
    def get_region_execution_flags(self, op: Operation) -> int:
        return REPETITIVE | NOT_REPETITIVE_IN_MLIR

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        """Take the size from the first input that the same loop indexes, or else from the init."""
        op, init = value.owner, get_tied_init(value)
        maps = linalg.get_indexing_maps(op)
        loop = maps[init.index].result_dims[dim]
        for use in op.op_operands:
            if loop >= 0 and not use.is_init and loop in maps[use.index].result_dims:
                return create_tensor_dim(
                    builder, use.value, maps[use.index].result_dims.index(loop)
                )
        return create_tensor_dim(builder, init.value, dim)

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        for use in op.op_operands:
            if use.value.type.is_buffer:
                raise op.create_error("does not have pure tensor semantics")
        rewriter.bufferize_op_in_place(op)


@final
class SoftmaxOpModel(DestinationStyleOpModel):
    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return not operand.is_init

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        return create_tensor_dim(builder, value.owner.op_operands[0].value, dim)


@final
class RelayoutOpModel(DestinationStyleOpModel):
    """`linalg.pack` and `linalg.unpack`, which overwrite all of their destination."""

    @override
    def bufferizes_to_memory_read(self, operand: OpOperand, state: OneShotAnalysisState) -> bool:
        return not operand.is_init


MODELS: Final[dict[OpDefinition, BufferizableOpInterface]] = {
    **dict.fromkeys(linalg.STRUCTURED, StructuredOpModel(accepts_permutations=False)),
    linalg.SOFTMAX: SoftmaxOpModel(),
}
MODELS_SINCE_23: Final[dict[OpDefinition, BufferizableOpInterface]] = {
    **MODELS,
    **dict.fromkeys(linalg.STRUCTURED, StructuredOpModel(accepts_permutations=True)),
    **dict.fromkeys([linalg.PACK, linalg.UNPACK], RelayoutOpModel()),
}
