"""Proposes text edits that may remove the copies of a finding. `FixFinder` validates them."""

from typing import Final, final

from analysis.bufferize.state import BufferizationState
from analysis.interface.copy_causes import CopyCode
from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.module_analysis import needs_copy_of_contents
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.findings import FindingGroup
from analysis.report.fixes.ir_edits import IRPatch
from analysis.report.fixes.read_hoisting import HoistPlan, ReadHoistPlanner
from analysis.report.fixes.text_edits import (
    Edit,
    Patch,
    SourceEditor,
    get_start_offset,
    has_source_range,
)
from analysis.report.messages import format_count
from analysis.report.source_spans import get_token_at
from ir.analysis.side_effects import creates_uninitialized_tensor
from ir.core import traits
from ir.core.dense_elements import DenseElementsAttr
from ir.core.diagnostics import IRError
from ir.core.lazy_pattern import LazyPattern
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import DYNAMIC, RANKED_TENSOR_KIND, MemRefType, TensorType
from ir.dialects import arith, bufferization, linalg, tensor
from ir.syntax.lexer import Lexer

_NOT_WRITABLE: Final[LazyPattern] = LazyPattern(r'bufferization\.writable"?\s*=\s*(false)')
_RESTRICT: Final[LazyPattern] = LazyPattern(r"\srestrict\b")


@final
class Proposal:
    """`ir_patch` is equivalent to `patch`. Without one, a trial must parse the edited text."""

    def __init__(
        self, description: str, patch: Patch, preserves_semantics: bool, ir_patch: IRPatch | None
    ) -> None:
        self.description = description
        self.patch = patch
        self.preserves_semantics = preserves_semantics
        self.ir_patch = ir_patch


def get_operand_ids(group: FindingGroup) -> list[int]:
    """Return the out-of-place operands of `group`, the costliest first.

    An operand has the same id in every analysis of a program.
    """
    members = sorted(group.members, key=lambda member: -member.weight)
    ids = dict.fromkeys([member.cause.operand_id for member in members])
    return [operand_id for operand_id in ids if operand_id is not None]


@final
class FixProposer:
    """Requires an analysis of IR that has not been rewritten, so that source ranges are valid."""

    def __init__(self, state: OneShotAnalysisState) -> None:
        self._state = state
        self._types = BufferizationState(state)
        self._source = state.context.program.source
        self._text = self._source.text
        self._lexer = Lexer(self._text)
        self._editor = SourceEditor(self._source)
        self._hoist_planner = ReadHoistPlanner(state)
        self._used_names: dict[str, set[str]] = {}  # By prefix.
        self._name_counter = 0

    def propose_fixes(self, operand_ids: list[int]) -> list[Proposal]:
        """Return alternative fixes, each for as many of `operand_ids` as possible."""
        out_of_place_operands = [self._state.operands_by_id[index] for index in operand_ids]
        proposals = [
            self._propose_read_hoisting(out_of_place_operands),
            self._propose_private_destinations(out_of_place_operands),
            self._propose_writable_buffers(out_of_place_operands),
        ]
        return [proposal for proposal in proposals if proposal is not None]

    def _get_line_number(self, position: int) -> int:
        return self._source.get_line_and_column(position)[0]

    # Hoisting reads above the write.

    def _propose_read_hoisting(self, out_of_place_operands: list[OperandInfo]) -> Proposal | None:
        patch = Patch()
        moves: list[HoistPlan] = []
        moved_ops: set[Operation] = set()
        for operand in out_of_place_operands:
            reason = operand.out_of_place_reason
            if reason is None or reason.code != CopyCode.READ_AFTER_WRITE:
                continue
            if reason.read is not None and reason.read.writes and reason.read.in_place:
                continue  # Of two writers that need the old contents, one must copy in any order.
            move = self._hoist_planner.find_hoist_plan(reason)
            if move is None or not moved_ops.isdisjoint(move.ops):
                continue
            if patch.try_add_edits(self._editor.move_before(move.anchor, move.ops)):
                moves.append(move)
                moved_ops.update(move.ops)
        if not moves:
            return None
        description = self._describe_hoist_plan(moves[0])
        if len(moves) > 1:
            description += f"; likewise in {format_count(len(moves) - 1, 'more location')}"
        ir_patch = IRPatch()
        ir_patch.moves = [(move.anchor, move.ops) for move in moves]
        return Proposal(description, patch, True, ir_patch)

    def _describe_hoist_plan(self, move: HoistPlan) -> str:
        anchor = move.anchor
        spans: list[tuple[int, int]] = []
        for op in move.ops:
            first, last = (
                self._get_line_number(get_start_offset(op)),
                self._get_line_number(op.source_end_offset - 1),
            )
            if spans and first <= spans[-1][1] + 1:
                first = spans.pop()[0]
            spans.append((first, last))
        lines = ", ".join([str(a) if a == b else f"{a}-{b}" for a, b in spans[:4]])
        subject = f"line {lines}" if lines.isdigit() else f"lines {lines}"
        subject += " and others" if len(spans) > 4 else ""
        result = anchor.results[0].name.partition("#")[0] if anchor.results else ""
        write = f"`{result}`" if result else "the write"
        line = self._get_line_number(get_start_offset(anchor))
        if spans == [(line, line)]:
            return f"move the read in front of {write}, on which it does not depend"
        return f"move {subject} above line {line}; the read does not depend on {write}"

    # Rematerializing the destination instead of copying it.

    def _propose_private_destinations(
        self, out_of_place_operands: list[OperandInfo]
    ) -> Proposal | None:
        patch, ir_patch = Patch(), IRPatch()
        replaced: dict[Value, int] = {}
        fixed_operands: list[OperandInfo] = []
        for operand in out_of_place_operands:
            use = operand.use
            if not (operand.writes and needs_copy_of_contents(operand) and _can_insert_before(use)):
                continue
            statements: list[str] = []
            name = self._rematerialize_value(use.value, statements)
            if name is not None and patch.try_add_edits(
                [
                    self._editor.insert_before(operand.op, statements),
                    self._replace_operand_name(use, name),
                ]
            ):
                replaced[use.value] = replaced.get(use.value, 0) + 1
                fixed_operands.append(operand)
                if ops := self._find_duplicated_ops(use.value.owner):
                    ir_patch.duplicates.append((use, ops))
        for value, count in replaced.items():
            if count == len(value.uses):
                unused_ops = _get_producer_chain(value.owner)
                if patch.try_add_edits([self._editor.delete_op(op) for op in unused_ops]):
                    ir_patch.erased_ops += unused_ops
        if not fixed_operands:
            return None
        description = self._describe_private_destinations(fixed_operands)
        only_duplicates = len(ir_patch.duplicates) == len(fixed_operands)
        return Proposal(description, patch, True, ir_patch if only_duplicates else None)

    def _find_duplicated_ops(self, producer: Operation) -> list[Operation]:
        """Return the ops whose text `_rematerialize_value` repeats, or [] if it has other text.

        A fill may also get a `tensor.empty` of its own type. The generic form of a fill has a
        region, whose names may be taken at the new position.
        """
        if producer.definition is tensor.SPLAT:
            return [producer]
        if producer.definition is linalg.FILL and self._text[producer.source_offset] != '"':
            init = producer.op_operands[1].value
            if (empty_op := _find_duplicable_empty_op(init)) is not None:
                return [empty_op, producer]
            type = init.type
            if isinstance(type, TensorType) and type.is_static and type.encoding is None:
                return [producer]
        return []

    def _describe_private_destinations(self, fixed_operands: list[OperandInfo]) -> str:
        first = fixed_operands[0]
        producer = first.use.value.owner
        producer_name = "tensor.splat" if producer.definition is arith.CONSTANT else producer.name
        change = f"its own `{producer_name}` as its destination"
        if len(fixed_operands) > 1:
            text = f"give each op {change}, in {len(fixed_operands)} locations"
        else:
            line, name = self._get_line_number(first.op.source_offset), first.use.value.name
            text = f"give line {line} {change}, in place of `{name}`"
        if producer.definition is arith.CONSTANT:
            return text + "; do it after the last canonicalization, which would fold it back"
        return text + "; do it after the last CSE or hoisting, which would undo it"

    def _rematerialize_value(self, value: Value, statements: list[str]) -> str | None:
        """Append `statements` that recompute a fill or splat `value`, and return the new name."""
        op = value.defining_op
        if op is None or not has_source_range(op) or not _has_single_named_result(op):
            return None
        if op.definition is tensor.SPLAT:
            return self._emit_statement(
                "splat", self._text[op.source_offset : op.source_end_offset], statements
            )
        if op.definition is arith.CONSTANT:
            return self._emit_splat(value, statements)
        if op.definition is not linalg.FILL or len(op.op_operands) != 2:
            return None
        init = op.op_operands[1]
        empty = self._emit_empty_like(init.value, statements) if init.source_offset >= 0 else None
        if empty is None:
            return None
        edit = self._replace_operand_name(init, empty)
        text = (
            self._text[op.source_offset : edit.start]
            + empty
            + self._text[edit.end : op.source_end_offset]
        )
        return self._emit_statement("fill", text, statements)

    def _emit_splat(self, constant: Value, statements: list[str]) -> str | None:
        attr = constant.owner.attrs.get("value")
        literal = attr.get_splat_literal() if isinstance(attr, DenseElementsAttr) else None
        if literal is None:
            return None
        element = constant.shaped_type.element_type
        typed = literal if literal in ("true", "false") else f"{literal} : {element.text}"
        scalar = self._emit_statement("scalar", f"arith.constant {typed}", statements)
        return self._emit_statement(
            "splat", f"tensor.splat {scalar} : {constant.type.text}", statements
        )

    def _emit_empty_like(self, value: Value, statements: list[str]) -> str | None:
        """Append `statements` that create an empty tensor like `value`, and return its name."""
        if (op := _find_duplicable_empty_op(value)) is not None:
            return self._emit_statement(
                "empty", self._text[op.source_offset : op.source_end_offset], statements
            )
        if not value.name or not self._is_in_default_space(value):
            return None
        sizes: list[str] = []
        for dim, size in enumerate(value.shaped_type.shape):
            if size == DYNAMIC:
                index = self._emit_statement("index", f"arith.constant {dim} : index", statements)
                query = f"tensor.dim {value.name}, {index} : {value.type.text}"
                sizes.append(self._emit_statement("size", query, statements))
        text = f"tensor.empty({', '.join(sizes)}) : {value.type.text}"
        return self._emit_statement("empty", text, statements)

    def _is_in_default_space(self, value: Value) -> bool:
        if value.type.kind != RANKED_TENSOR_KIND:
            return False
        try:
            type = self._types.get_buffer_type(value)
        except IRError:
            return False
        return isinstance(type, MemRefType) and type.memory_space is None

    def _emit_statement(self, prefix: str, text: str, statements: list[str]) -> str:
        """Append the op `text` to `statements` with a new, unique result name; return the name."""
        if prefix not in self._used_names:
            self._used_names[prefix] = self._find_names(f"%{prefix}_")
        name = ""
        while not name or name in self._used_names[prefix]:
            self._name_counter += 1
            name = f"%{prefix}_{self._name_counter}"
        statements.append(f"{name} = {text}")
        return name

    def _find_names(self, prefix: str) -> set[str]:
        """Return the value names in the source text that start with `prefix`."""
        names: set[str] = set()
        position = self._text.find(prefix)
        while position >= 0:
            names.add(get_token_at(self._lexer, position))
            position = self._text.find(prefix, position + 1)
        return names

    def _replace_operand_name(self, use: OpOperand, name: str) -> Edit:
        return Edit(
            use.source_offset,
            use.source_offset + len(get_token_at(self._lexer, use.source_offset)),
            name,
        )

    # Marking the buffer writable.

    def _propose_writable_buffers(
        self, out_of_place_operands: list[OperandInfo]
    ) -> Proposal | None:
        patch = Patch()
        names: list[str] = []
        reasons = [
            operand.out_of_place_reason
            for operand in out_of_place_operands
            if operand.out_of_place_reason is not None
        ]
        for value in dict.fromkeys(
            [r.tensor.value for r in reasons if r.code == CopyCode.READ_ONLY]
        ):
            edit = self._create_writable_edit(value)
            if edit is not None and patch.try_add_edits([edit]):
                names.append(f"`{value.name}`")
        if not names:
            return None
        subject = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
        description = f"mark {subject} writable, if the owner does not need the contents afterwards"
        return Proposal(description, patch, False, None)

    def _create_writable_edit(self, value: Value) -> Edit | None:
        owner = value.owner
        if owner.definition is bufferization.TO_TENSOR and has_source_range(owner):
            if self._text.startswith('"', owner.source_offset):
                return None
            match = _RESTRICT.search(self._text, owner.source_offset, owner.source_end_offset)
            return None if match is None else Edit(match.end(), match.end(), " writable")
        if owner.definition.function is None or value.block is not owner.body:
            return None
        following = owner.body.arguments[value.index + 1 : value.index + 2]
        end = following[0].source_offset if following else (owner.body.first or owner).source_offset
        match = _NOT_WRITABLE.search(self._text, value.source_offset, end)
        return None if match is None else Edit(match.start(1), match.end(1), "true")


def _can_insert_before(use: OpOperand) -> bool:
    """Return whether a text edit can insert ops before the owner of `use`."""
    op = use.owner
    is_restricted = op.parent_block.owner.definition.has_any_trait(traits.RESTRICTED_BODY)
    return use.source_offset >= 0 and has_source_range(op) and not is_restricted


def _has_single_named_result(op: Operation) -> bool:
    return len(op.results) == 1 and op.results[0].name != ""


def _find_duplicable_empty_op(value: Value) -> Operation | None:
    """Return the op that defines `value`, if it occurs in the text and leaves it uninitialized."""
    op = value.defining_op
    if op is None or not creates_uninitialized_tensor(op):
        return None
    return op if has_source_range(op) and _has_single_named_result(op) else None


def _get_producer_chain(producer: Operation) -> list[Operation]:
    """Return `producer`, preceded by its empty destination if that has no other use."""
    init = producer.op_operands[1].value if producer.definition is linalg.FILL else None
    empty_op = None if init is None or init.single_use is None else init.defining_op
    if (
        empty_op is not None
        and creates_uninitialized_tensor(empty_op)
        and has_source_range(empty_op)
    ):
        return [empty_op, producer]
    return [producer]
