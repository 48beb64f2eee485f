"""Inserts a `bufferization.alloc_tensor` for each operand that bufferizes out of place."""

from typing import TYPE_CHECKING, Final, final

from analysis.bufferize.state import BufferizationState
from analysis.interface import copy_causes
from analysis.interface.copy_causes import (
    CopyCause,
    CopyCode,
    Label,
    MiscompileWarning,
    create_operand_label,
    create_value_label,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import OperandInfo, OutOfPlaceReason
from analysis.one_shot.module_analysis import needs_copy_of_contents
from analysis.one_shot.state import AnalysisUnit
from ir.core import traits
from ir.core.attributes import Attributes
from ir.core.builder import Builder, create_builder_after, create_builder_before
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.operation import NO_ATTRS, Operation, OpOperand, Value
from ir.core.types import DYNAMIC, RANKED_TENSOR_KIND, UNRANKED_TENSOR_KIND, MemRefType
from ir.dialects import bufferization, func
from ir.transforms.size_arithmetic import create_tensor_dim

if TYPE_CHECKING:
    from analysis.bufferize.buffer_lifetimes import BufferLifetime

COPY_GROUP_INDEX: Final[int] = bufferization.ALLOC_TENSOR.groups["copy"].index


def reify_dynamic_sizes(builder: Builder, value: Value, state: BufferizationState) -> list[Value]:
    """Return the dynamic sizes of `value`, computed from its op's operands where possible.

    That avoids a `tensor.dim` of `value`, which would keep `value` alive.
    """
    sizes: list[Value] = []
    shaped, op = value.shaped_type, value.defining_op
    for dim in range(shaped.rank if shaped.dynamic_dim_count else 0):
        if shaped.shape[dim] == DYNAMIC:
            size = None
            if op is not None:
                size = state.analysis.models.get_unfiltered_model(op.definition).reify_result_dim(
                    builder, value, dim
                )
            sizes.append(size or create_tensor_dim(builder, value, dim))
    return sizes


def get_alloc_tensor_attrs(space: Attribute | None) -> Attributes:
    return NO_ATTRS if space is None else {"memory_space": space}


def create_alloc_tensor(
    builder: Builder, prototype: Value, sizes: list[Value], space: Attribute | None
) -> Value:
    attrs = get_alloc_tensor_attrs(space)
    return builder.create_value(bufferization.ALLOC_TENSOR, sizes, prototype.type, attrs)


@final
class TensorCopyInserter:
    """Inserts the copies of one analysis unit, while the IR is still on tensors."""

    def __init__(self, state: BufferizationState, unit: AnalysisUnit) -> None:
        self.state = state
        self.analysis = state.analysis
        self.unit = unit
        # The live ranges of the `to_buffer` ops whose operands were not copied.
        self.lifetimes: dict[OperandInfo, BufferLifetime] = {}

    def insert_copies(self) -> None:
        """Call `resolve_conflicts` on each op that may need a copy.

        Region ops and return ops may need one even if all their operands are in place.
        """
        analysis, unit = self.analysis, self.unit
        previous_op: Operation | None = None
        for operand_info in unit.operands:  # The operands of an op are adjacent.
            op = operand_info.op
            if not operand_info.in_place and op is not previous_op and not op.regions:
                previous_op = op
                self._resolve_conflicts(op)
        if unit.op.definition.function is not None and unit.op not in analysis.summaries:
            for op in func.get_return_ops(unit.op):
                infos = [analysis.operand_infos.get(use) for use in op.op_operands]
                if all(info is None or info.in_place for info in infos):
                    self._resolve_conflicts(op)
        for op in unit.region_ops:
            self._resolve_conflicts(op)

    def _resolve_conflicts(self, op: Operation) -> None:
        model = self.analysis.get_model(op)
        if model.is_known:
            model.resolve_conflicts(op, self)

    def copy_out_of_place_operands(self, op: Operation) -> None:
        for use in op.op_operands:
            if (
                use.value.type.is_tensor
                and not (operand_info := self.analysis.operand_infos[use]).in_place
            ):
                self.resolve_operand_conflict(operand_info, op)

    def resolve_operand_conflict(self, operand_info: OperandInfo, anchor: Operation) -> None:
        """Allocate a new tensor for the out-of-place `operand_info`, before `anchor`."""
        copy_contents = needs_copy_of_contents(operand_info, self.unit.copy_before_write)
        target = (
            operand_info.edges[0].target
            if len(operand_info.edges) == 1 and not operand_info.writes
            else None
        )
        # Copy the result of a view instead of its source, since the result is often smaller.
        if (
            target is not None
            and target.value.defining_op is operand_info.op
            and len(target.incoming_edges) == 1
        ):
            if target.value.type.kind == RANKED_TENSOR_KIND:
                # The result of a call may have defined contents even if its operand does not.
                copy_contents = copy_contents or (target.is_read and len(target.definitions) > 0)
                self.copy_result(target.value, copy_contents, build_copy_cause(operand_info))
                return
        self.copy_operand(operand_info.use, anchor, copy_contents, build_copy_cause(operand_info))

    def copy_operand(
        self, use: OpOperand, anchor: Operation, copy_contents: bool, cause: CopyCause
    ) -> None:
        """Replace `use` with a tensor allocated before `anchor`, a copy if `copy_contents`."""
        use.set(
            self._allocate_tensor(create_builder_before(anchor), use.value, copy_contents, cause)
        )

    def copy_result(self, value: Value, copy_contents: bool, cause: CopyCause) -> None:
        """Replace the uses of the op result `value` with a tensor allocated right after it."""
        uses = value.uses
        copy = self._allocate_tensor(create_builder_after(value.owner), value, copy_contents, cause)
        for use in uses:
            if not use.owner.definition.has_any_trait(traits.DIM_LIKE):
                use.set(copy)

    def copy_for_soundness(self, use: OpOperand, code: CopyCode, fix_code: WarningCode) -> None:
        """Copy the terminator operand `use`, which MLIR 22 incorrectly leaves in place.

        `code` is the cause of the copy, and `fix_code` is the code of the warning.
        """
        cause = copy_causes.create_operand_cause(code, use, "yield")
        self.state.context.warnings.append(MiscompileWarning(fix_code, cause.primary_label))
        self.copy_operand(use, use.owner, True, cause)

    def _allocate_tensor(
        self, builder: Builder, value: Value, copy_contents: bool, cause: CopyCause
    ) -> Value:
        is_unranked = value.type.kind == UNRANKED_TENSOR_KIND
        if value.type.kind != RANKED_TENSOR_KIND and not (
            is_unranked and self.state.options.optimize
        ):
            kind = "unranked tensors" if is_unranked else f"'{value.type}'"
            raise IRError(f"copying of {kind} is not implemented", cause.op_position)
        if copy_contents or is_unranked:  # Only a source gives an unranked allocation its shape.
            copy = builder.create_value(bufferization.ALLOC_TENSOR, [], value.type)
            copy.owner.add_operand(value, COPY_GROUP_INDEX)
        else:
            prototype = self.state.get_buffer_type(value)
            assert isinstance(prototype, MemRefType)
            copy = create_alloc_tensor(
                builder,
                value,
                reify_dynamic_sizes(builder, value, self.state),
                prototype.memory_space,
            )
        copy.name = value.name
        self.state.context.copy_causes[copy.owner] = cause
        return copy


def build_copy_cause(operand_info: OperandInfo) -> CopyCause:
    """Return the cause of the copy for `operand_info`, whose producer must not be rewritten yet."""
    reason, producer = operand_info.out_of_place_reason, operand_info.tensor.value.defining_op
    primary_label = create_operand_label(
        "write" if operand_info.writes else "view", operand_info.use
    )
    if reason is None:
        cause = CopyCause(CopyCode.COPY_BEFORE_WRITE, operand_info.op, primary_label, [])
    else:
        cause = CopyCause(
            reason.code,
            operand_info.op,
            primary_label,
            _build_conflict_labels(reason, operand_info),
        )
    cause.operand_id = operand_info.id
    cause.producer_name = "" if producer is None else producer.name
    return cause


def _build_conflict_labels(reason: OutOfPlaceReason, operand: OperandInfo) -> list[Label]:
    labels = [create_value_label("definition", reason.tensor.value)]
    if reason.write is not operand:
        labels.append(create_operand_label("write", reason.write.use))
    if reason.read is not None:
        labels.append(create_operand_label("read", reason.read.use))
    return labels
