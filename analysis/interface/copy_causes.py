"""Records why a copy or an allocation exists, before the rewrite erases the tensor IR."""

from enum import StrEnum
from typing import final

from analysis.interface.soundness_fixes import WarningCode
from ir.core.locations import Location
from ir.core.operation import Operation, OpOperand, Value


class CopyCode(StrEnum):
    """The public code of a copy, as the report and `oneshot explain` spell it."""

    # Decisions of the analysis.
    READ_AFTER_WRITE = "read-after-write"
    READ_ONLY = "read-only-buffer"
    PARALLEL_REGION = "parallel-region"
    LOOP_YIELD = "loop-yield"
    SHARED_RESULT = "shared-result"
    GLOBAL_OVERWRITTEN = "global-overwritten"
    COPY_BEFORE_WRITE = "copy-before-write"
    # Layout mismatches.
    CALL_LAYOUT = "call-layout"
    RETURN_LAYOUT = "return-layout"
    BUFFER_LAYOUT = "buffer-layout"
    STRIDED_RESHAPE = "strided-reshape"
    # Copies that are part of an op's semantics.
    INSERT_SLICE = "insert-slice"
    CONCAT = "concat"
    PAD = "pad"
    GLOBAL_STORE = "global-store"
    EXPLICIT_COPY = "explicit-copy"
    # Passes that run after the rewrite.
    OUT_PARAM = "out-param"
    OWNERSHIP = "ownership"


@final
class Label:
    """A source offset that a diagnostic points to.

    `role` is, for example, "definition", "write" or "read". `value` is the SSA name if the label is
    at the definition of a value. `location` is that of the labeled op or block argument.
    """

    def __init__(
        self, role: str, position: int, location: Location | None, value: str = ""
    ) -> None:
        self.role = role
        self.position = position
        self.location = location
        self.value = value


def create_operand_label(role: str, use: OpOperand) -> Label:
    """Create a label at `use`, or at its op if the operand does not occur in the source."""
    position = use.owner.source_offset if use.source_offset < 0 else use.source_offset
    return Label(role, position, use.owner.location)


def create_value_label(role: str, value: Value) -> Label:
    """Create a label at the definition of `value`, or at its op if the source does not name it."""
    if value.source_offset < 0:
        return create_op_label(role, value.owner)
    return Label(role, value.source_offset, value.location or value.owner.location, value.name)


def create_op_label(role: str, op: Operation) -> Label:
    return Label(role, op.source_offset, op.location)


@final
class CopyCause:
    """The reason for a copy or an allocation, with the source locations that explain it."""

    def __init__(
        self, code: CopyCode, op: Operation, primary_label: Label, secondary_labels: list[Label]
    ) -> None:
        self.code = code
        self.op_name = op.name  # The op in the input, which the rewrite replaces.
        self.op_position = op.source_offset
        self.location = op.location
        self.primary_label = primary_label
        self.secondary_labels = secondary_labels
        # If an out-of-place operand is the cause: its index in `operands_by_id` of the analysis,
        # and the name of the op that defines its value.
        self.operand_id: int | None = None
        self.producer_name = ""


def create_operand_cause(code: CopyCode, use: OpOperand, role: str = "source") -> CopyCause:
    """Create the cause of a copy of `use` that involves no other op."""
    return CopyCause(code, use.owner, create_operand_label(role, use), [])


@final
class MiscompileWarning:
    """A location at which MLIR may miscompile, or at which the input program is faulty."""

    def __init__(self, code: WarningCode, label: Label) -> None:
        self.code = code
        self.label = label
