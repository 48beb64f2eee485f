"""Finds the ops to move above a write, so that the write no longer conflicts with their reads."""

from typing import Final, final

from analysis.one_shot.alias_info import OperandInfo, OutOfPlaceReason, TensorInfo
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.fixes.text_edits import has_source_range
from ir.analysis.hoist_legality import HoistLegality
from ir.analysis.must_execute import get_start_index
from ir.core.operation import Block, Operation, Value, walk_pre_order

_MAX_SEARCH_STEPS: Final = 500_000  # For all the searches in one program.


@final
class HoistPlan:
    """Moves `ops`, which are in program order, above `anchor`."""

    def __init__(self, anchor: Operation, ops: list[Operation]) -> None:
        self.anchor = anchor
        self.ops = ops


@final
class _Node:
    """An op at `index` in its block, with what may keep it from moving up."""

    def __init__(self, op: Operation, index: int, barrier_index: int) -> None:
        self.op = op
        self.index = index
        self.barrier_index = barrier_index  # Of the nearest earlier barrier, or -1.
        # Of the nearest earlier op whose regions define the name of one of its results, or -1.
        self.collision_index = -1
        self.dependencies: list[_Node] | None = None  # The producers of the values that it uses.
        self.can_hoist: dict[bool, bool] = {}  # By whether it crosses a barrier.
        # The state of the latest search that has reached it.
        self.anchor: _Node | None = None
        self.is_movable = False
        self.checked_count = 0  # Of `dependencies`.


@final
class ReadHoistPlanner:
    """Plans moves within one block, under the rules of `HoistLegality`."""

    def __init__(self, state: OneShotAnalysisState) -> None:
        self._state = state
        self._legality = HoistLegality(state.symbols)
        self._nodes: dict[Operation, _Node] = {}
        self._remaining_steps: int = _MAX_SEARCH_STEPS

    def find_hoist_plan(self, reason: OutOfPlaceReason) -> HoistPlan | None:
        """Return a plan that resolves the conflict `reason`, or None if its read cannot move."""
        if reason.read is None or self._remaining_steps < 0:
            return None
        anchor_op = _find_ancestor_in_common_block(reason.write.op, reason.read.op)
        if anchor_op is None or not has_source_range(anchor_op):
            return None
        block = anchor_op.parent_block
        conflicting_reader = block.find_ancestor_op(reason.read.op)
        if conflicting_reader is None or conflicting_reader.start_index <= anchor_op.start_index:
            return None
        if anchor_op not in self._nodes:
            self._create_nodes(block)
        anchor, moved = self._nodes[anchor_op], [self._nodes[conflicting_reader]]
        if not self._can_move_above(moved[0], anchor):
            return None
        seen = set(moved)
        for operand in self._find_reads(reason.tensor):
            reader = block.find_ancestor_op(operand.op)
            if reader is not None and reader.start_index > anchor_op.start_index:
                node = self._nodes[reader]
                if node not in seen and self._can_move_above(node, anchor):
                    seen.add(node)
                    moved.append(node)
        for node in moved:
            self._remaining_steps -= 1
            for dependency in self._get_dependencies(node):
                if dependency.index > anchor.index and dependency not in seen:
                    seen.add(dependency)
                    moved.append(dependency)
        return HoistPlan(anchor_op, sorted([node.op for node in moved], key=get_start_index))

    def _find_reads(self, definition: TensorInfo) -> list[OperandInfo]:
        """Return the operands that read the contents of `definition`, directly or through views."""
        reads: list[OperandInfo] = []
        tensors, seen = [definition], {definition}
        for tensor in tensors:
            for use in tensor.value.uses:
                self._remaining_steps -= 1
                operand = self._state.operand_infos.get(use)
                if operand is None or (operand.writes and operand.in_place):
                    continue
                if operand.reads:
                    reads.append(operand)
                for edge in operand.edges:
                    if not operand.writes and edge.target not in seen:
                        seen.add(edge.target)
                        tensors.append(edge.target)
        return reads

    def _create_nodes(self, block: Block) -> None:
        inner_names: dict[str, int] = {}  # A hoisted result must not redefine these names.
        barrier_index = -1
        for index, op in enumerate(block.ops):
            node = self._nodes[op] = _Node(op, index, barrier_index)
            for result in op.results:
                collision_index = inner_names.get(_get_group_name(result), -1)
                node.collision_index = max(node.collision_index, collision_index)
            if op.regions:
                _record_inner_names(op, index, inner_names)
            if self._legality.is_barrier(op):
                barrier_index = index

    def _get_dependencies(self, node: _Node) -> list[_Node]:
        dependencies = node.dependencies
        if dependencies is None:
            dependencies = node.dependencies = []
            for inner in walk_pre_order(node.op):
                for use in inner.op_operands:
                    producer = use.value.defining_op
                    if producer is not None and producer.block is node.op.block:
                        dependencies.append(self._nodes[producer])
        return dependencies

    def _can_move_above(self, root: _Node, anchor: _Node) -> bool:
        """Return whether `root` and the ops after `anchor` that it depends on can move above it."""
        stack = [root]
        while stack:
            node = stack[-1]
            if node.anchor is not anchor:
                self._remaining_steps -= 1
                node.anchor, node.checked_count = anchor, 0
                node.is_movable = self._remaining_steps >= 0 and self._can_cross(node, anchor)
            dependencies = self._get_dependencies(node)
            if not node.is_movable or node.checked_count == len(dependencies):
                stack.pop()
                continue
            dependency = dependencies[node.checked_count]
            if dependency.index >= node.index:  # In a graph region.
                node.is_movable = False
            elif dependency.index < anchor.index:
                node.checked_count += 1
            elif dependency.anchor is anchor:
                node.is_movable = dependency.is_movable
                node.checked_count += 1
            else:
                stack.append(dependency)
        return root.is_movable

    def _can_cross(self, node: _Node, anchor: _Node) -> bool:
        """Return whether `node` can cross the ops from `anchor` on, its operands aside."""
        if node is anchor or node.collision_index >= anchor.index or not has_source_range(node.op):
            return False
        crosses_barrier = node.barrier_index >= anchor.index
        can_hoist = node.can_hoist.get(crosses_barrier)
        if can_hoist is None:
            can_hoist = self._legality.can_hoist(node.op, crosses_barrier)
            node.can_hoist[crosses_barrier] = can_hoist
        return can_hoist


def _get_group_name(value: Value) -> str:
    name = value.name
    return name.partition("#")[0] if "#" in name else name


def _record_inner_names(op: Operation, index: int, inner_names: dict[str, int]) -> None:
    """Map each name that the regions of `op` define to `index` in `inner_names`."""
    for region in op.regions:
        for block in region.blocks:
            for argument in block.arguments:
                inner_names[argument.name] = index
            child = block.first
            while child is not None:
                for result in child.results:
                    inner_names[_get_group_name(result)] = index
                _record_inner_names(child, index, inner_names)
                child = child.next


def _find_ancestor_in_common_block(op: Operation | None, other: Operation) -> Operation | None:
    """Return the innermost ancestor of `op`, or `op` itself, whose block also contains `other`."""
    while op is not None and op.block is not None and op.block.find_ancestor_op(other) is None:
        op = op.parent
    return None if op is None or op.block is None else op
