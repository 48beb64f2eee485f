"""A worklist driver that applies rewrite patterns until none matches."""

from collections.abc import Callable
from typing import final

from ir.analysis.side_effects import is_trivially_dead
from ir.core import traits
from ir.core.op_definition import OpDefinition
from ir.core.operation import Block, Operation, OpOperand, Value, walk_pre_order
from ir.core.verifier import Verifier
from ir.transforms.snapshots import may_forward_snapshot

# A pattern edits the IR through the driver, and returns whether it changed anything.
type RewritePattern = Callable[[Operation, GreedyRewriteDriver], bool]


@final
class GreedyRewriteDriver:
    """Applies `patterns(op.definition)` to each op, and revisits the ops that an edit affects.

    It is also the rewriter that patterns use. `replace_op`, `erase_op` and `inline_block` return
    True, so that a pattern can return their result.
    """

    def __init__(self, patterns: Callable[[OpDefinition], list[RewritePattern]]) -> None:
        self._get_patterns = patterns
        self._patterns: dict[OpDefinition, list[RewritePattern]] = {}
        self._worklist: list[Operation] = []  # A queue, which grows while `run` iterates.
        self._queued: set[Operation] = set()
        self.verifier = Verifier()

    def run(self, root: Operation) -> None:
        self._worklist += walk_pre_order(root)[1:]
        self._queued.update(self._worklist)
        for op in self._worklist:
            self._queued.discard(op)
            if op.block is None or op is root:
                continue
            if is_trivially_dead(op):
                self.erase_op(op)
                continue
            patterns = self._patterns.get(op.definition)
            if patterns is None:
                patterns = self._patterns[op.definition] = self._get_patterns(op.definition)
            if patterns and may_forward_snapshot(op):
                continue
            for pattern in patterns:
                if pattern(op, self):
                    self.add_to_worklist(op)
                    break
        self._worklist = []

    def add_to_worklist(self, op: Operation | None) -> None:
        if op is not None and op.block is not None and op not in self._queued:
            self._queued.add(op)
            self._worklist.append(op)

    def _add_user_to_worklist(self, op: Operation) -> None:
        self.add_to_worklist(op)
        if op.definition.has_any_trait(traits.TERMINATOR):
            self.add_to_worklist(op.parent)

    def add_users_to_worklist(self, value: Value) -> None:
        for use in value.uses:
            self._add_user_to_worklist(use.owner)

    def notify_use_removed(self, value: Value) -> None:
        """Revisit the owner of `value`, which has lost a use and may now be dead."""
        op = value.defining_op
        if op is not None:
            self.add_to_worklist(op)
        elif value.first_use is None and value.block is not None:
            self.add_to_worklist(value.owner)

    def set_operand(self, use: OpOperand, value: Value) -> None:
        old = use.value
        use.set(value)
        self.notify_use_removed(old)
        self._add_user_to_worklist(use.owner)

    def try_set_operands(self, op: Operation, replacements: dict[OpOperand, Value]) -> bool:
        """Set operands of `op` to values of other types, unless that would make `op` invalid."""
        if not replacements or not self.verifier.accepts_operands(op, replacements):
            return False
        for use, value in replacements.items():
            self.set_operand(use, value)
        return True

    def replace_all_uses_with(self, old: Value, new: Value) -> bool:
        """Replace the uses of `old` by `new`. Return whether any use changed."""
        if old is new or not old.has_uses:
            return False
        self.add_users_to_worklist(old)
        old.replace_all_uses_with(new)
        self.add_to_worklist(new.defining_op)
        return True

    def replace_op(self, op: Operation, values: list[Value]) -> bool:
        for result in op.results:
            self.replace_all_uses_with(result, values[result.index])
        return self.erase_op(op)

    def erase_op(self, op: Operation) -> bool:
        """Erase `op`, and transitively the region-free producers that become trivially dead."""
        dead_ops = [op]
        while dead_ops:
            op = dead_ops.pop()
            nested_ops = walk_pre_order(op) if op.regions else [op]
            operands = [use.value for nested_op in nested_ops for use in nested_op.op_operands]
            self.add_to_worklist(op.parent)
            op.erase()
            for value in operands:
                producer = value.defining_op
                if (
                    producer
                    and producer.block
                    and not producer.regions
                    and is_trivially_dead(producer)
                ):
                    dead_ops.append(producer)
                else:
                    self.notify_use_removed(value)
        return True

    def inline_block(self, block: Block, op: Operation, arguments: list[Value]) -> bool:
        """Replace `op` by the ops of its `block`, with `arguments` for the block arguments."""
        for argument in block.arguments:
            self.replace_all_uses_with(argument, arguments[argument.index])
        for child in block.ops[:-1]:
            child.move_before(op)
        return self.replace_op(op, block.terminator.operands)
