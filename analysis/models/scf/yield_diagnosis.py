"""Explains why a yielded tensor is not equivalent to its iter_arg."""

from typing import Final, final

from analysis.interface.copy_causes import Label, create_operand_label, create_value_label
from analysis.interface.yield_mismatch import YieldMismatch
from analysis.one_shot.alias_info import AliasEdge, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from ir.core.diagnostics import truncate_text
from ir.core.operation import Block, OpOperand, Value

_MAX_EXPLAINED_OPERANDS: Final = 4


@final
class _Reason:
    def __init__(
        self, predicate: str, label: Label, advice: str, read_label: Label | None = None
    ) -> None:
        self.predicate = predicate  # Completes a sentence whose subject is the yielded value.
        self.label = label
        self.advice = advice
        self.read_label = read_label


def diagnose_yield(
    operand_description: str,
    uses: list[tuple[int, OpOperand]],
    arguments: list[Value],
    state: OneShotAnalysisState,
) -> YieldMismatch:
    """Explain `uses`: the operands of one terminator, by index, that differ from `arguments`."""
    reasons = [
        _find_reason(use, arguments[index] if index < len(arguments) else None, state)
        for index, use in uses[:_MAX_EXPLAINED_OPERANDS]
    ]
    (index, use), reason = uses[0], reasons[0]
    name = _format_name(use.value)
    expected = _format_name(arguments[index]) if index < len(arguments) else "an iter_arg"
    yield_label = create_operand_label("yield", use)
    if use.value.defining_op is not None:  # The terminator only has the location of the loop.
        yield_label.location = use.value.owner.location or yield_label.location
    labels = [
        (yield_label, f"MLIR requires {name} to be in the buffer of {expected}"),
        (reason.label, f"{name} {reason.predicate}"),
    ]
    if reason.read_label is not None:
        labels.append((reason.read_label, "this read needs the original contents"))
    notes = [
        f"operand #{number} also differs: {_format_name(other.value)} {other_reason.predicate}"
        for (number, other), other_reason in zip(uses[1:], reasons[1:], strict=False)
    ]
    if len(uses) > len(reasons):
        notes.append(f"and {len(uses) - len(reasons)} more")
    message = f"{operand_description} #{index} is not equivalent to the corresponding iter bbArg"
    return YieldMismatch(message, use.owner.source_offset, labels, notes, reason.advice)


def _find_reason(use: OpOperand, argument: Value | None, state: OneShotAnalysisState) -> _Reason:
    """Follow the chain of destinations from `use` to its start, or to the edge of the loop body."""
    body = use.owner.parent_block
    tensor = state.tensor_infos.get(use.value)
    broken_edge: AliasEdge | None = None
    while tensor is not None and _has_single_source(tensor, body):
        edge = tensor.incoming_edges[0]
        source = edge.source_operand.tensor
        if source.get_equivalence_leader() is not tensor.get_equivalence_leader():
            broken_edge = edge
        tensor = source
    root = use.value if tensor is None else tensor.value
    if root is argument and broken_edge is not None:
        return _explain_broken_edge(broken_edge)
    name, label = _format_name(root), create_value_label("definition", root)
    destination = "an iter_arg" if argument is None else _format_name(argument)
    advice = f"compute {_format_name(use.value)} with {destination} as its destination"
    copy_advice = f"copy {_format_name(use.value)} into {destination} before it is yielded"
    subject = "is" if root is use.value else f"derives from {name}, which is"
    if root.defining_op is None and root.block is body:
        return _Reason(f"{subject} another iter_arg", label, copy_advice)
    if tensor is not None and tensor.model.bufferizes_to_allocation(root):
        return _Reason(f"is computed in a new buffer, from `{root.owner.name}`", label, advice)
    if not _is_defined_in(root, body):
        return _Reason(f"{subject} defined outside the loop", label, copy_advice)
    return _Reason(f"has a buffer that `{root.owner.name}` determines", label, copy_advice)


def _explain_broken_edge(edge: AliasEdge) -> _Reason:
    """Explain why the target of `edge` is not equivalent to its source."""
    operand = edge.source_operand
    name, op_name = _format_name(operand.use.value), operand.op.name
    conflict = operand.out_of_place_reason
    if conflict is None:
        return _Reason(
            f"comes from `{op_name}`, whose result may not be exactly the buffer of {name}",
            create_operand_label("view", operand.use),
            f"insert the result back into {name}, and yield that",
        )
    label = create_operand_label("write", operand.use)
    predicate = f"is in a new buffer, because `{op_name}` must keep {name} intact"
    if conflict.read is None:
        return _Reason(predicate, label, f"do not write to {name}, or to a view of it")
    read_label = create_operand_label("read", conflict.read.use)
    return _Reason(predicate, label, f"finish reading {name} before the write", read_label)


def _has_single_source(tensor: TensorInfo, body: Block) -> bool:
    is_result = tensor.value.defining_op is not None
    return is_result and len(tensor.incoming_edges) == 1 and _is_defined_in(tensor.value, body)


def _is_defined_in(value: Value, block: Block) -> bool:
    return block.find_ancestor_op(value.owner) is not None


def _format_name(value: Value) -> str:
    return f"`{truncate_text(value.name)}`" if value.name else "the tensor"
