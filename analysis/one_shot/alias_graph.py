"""Builds the alias graph of a unit by querying the model of each op.

The graph has a `TensorInfo` for each tensor, an `OperandInfo` for each of its uses, and an
`AliasEdge` for each aliasing value. It does not depend on the in-place decisions: properties
propagate along every edge, as if all operands were in place.
"""

from typing import Final, final

from analysis.interface.bufferizable_op_interface import (
    NOT_REPETITIVE_IN_MLIR,
    ORDERED,
    PARALLEL,
    BufferizableOpInterface,
    has_tensor_semantics,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import NO_EDGES, AliasEdge, OperandInfo, TensorInfo
from analysis.one_shot.irregular_strides import propagate_element_order
from analysis.one_shot.program_order import BEFORE, BlockContext, compare_program_order
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from ir.analysis.cfg_cycles import CycleInfo
from ir.core import traits
from ir.core.dominance import number_in_text_order, number_operations
from ir.core.operation import Block, Operation, OpOperand, Region, Value
from ir.core.traits import SYMBOL_TABLE
from ir.core.types import RANKED_TENSOR_KIND, UNRANKED_TENSOR_KIND

_DEFINITION_PRUNING_THRESHOLD: Final = 2
# The traits of the ops that can have a tensor type in an attribute or a function type.
_SYMBOL_TRAITS: Final[int] = traits.SYMBOL | traits.FUNCTION_REFERENCE


def build_alias_graph(state: OneShotAnalysisState, unit: AnalysisUnit) -> None:
    """Number the ops of `unit`, and add its tensors and operands to `unit` and `state`."""
    if unit.op.regions:
        unit.numbering = number_in_text_order(unit.op, "One-Shot Analysis")
    else:
        number_operations(unit.op)
    builder = _AliasGraphBuilder(state, unit)
    builder.visit_operation(unit.op, builder.outermost_context)
    if unit.has_branches:  # Block arguments are visited before their back edges.
        propagate_buffer_properties(state, unit.tensors)
    if builder.unordered_views is not None:
        state.has_unordered_views = True
        propagate_element_order(state, builder.unordered_views)


def propagate_buffer_properties(state: OneShotAnalysisState, tensors: list[TensorInfo]) -> None:
    """Propagate the buffer properties of `tensors` along alias edges until a fixpoint."""
    worklist = list(tensors)
    while worklist:
        for use in worklist.pop().value.uses:
            access = state.operand_infos.get(use)
            if access is None:
                continue
            for edge in access.edges:
                if _propagate_along_edge(edge, state):
                    worklist.append(edge.target)


def _propagate_along_edge(edge: AliasEdge, state: OneShotAnalysisState) -> bool:
    """Propagate `is_whole_buffer` and `has_multiple_parallel_regions` to `edge.target`.

    Return whether either property changed.
    """
    source, target = edge.source_operand.tensor, edge.target
    changed = target.is_whole_buffer and not source.is_whole_buffer
    if changed:
        target.is_whole_buffer = False
    # A write to an uninitialized tensor has no read-after-write conflict, so only the defining
    # region shows that threads share the buffer.
    shared = source.has_multiple_parallel_regions or (
        source.defining_parallel_region is not target.defining_parallel_region
        and not source.definitions
    )
    if shared and not target.has_multiple_parallel_regions and not edge.source_operand.writes:
        if state.apply_soundness_fix(WarningCode.REPEATED_BODY, sound=True, mlir=False):
            changed = target.has_multiple_parallel_regions = True
    return changed


@final
class _AliasGraphBuilder:
    def __init__(self, state: OneShotAnalysisState, unit: AnalysisUnit) -> None:
        self.state = state
        self.unit = unit
        self.unordered_views: list[TensorInfo] | None = None
        # A top-level op may have tensor operands and results, which also need a context.
        self.outermost_context: BlockContext | None = None
        op = unit.op
        if op.block is not None:
            scope = self.outermost_context = BlockContext(op.block, None, 0, None)
            scope.start, scope.end = op.start_index, op.end_index
        self._cfg_contexts: dict[Block, BlockContext] | None = None

    def visit_operation(self, op: Operation, scope: BlockContext | None) -> None:
        """Visit the regions of `op`, then its operands, then its results."""
        model = self.state.get_model(op)
        for region in op.regions:
            if len(region.blocks) > 1:
                self._visit_cfg_region(region, scope, model)
            elif region.blocks and _has_tensors(region.blocks[0]):
                self._visit_block(self._create_block_context(region.blocks[0], scope, model, None))
            elif region.blocks:
                self.state.scalar_blocks.add(region.blocks[0])
        if not model.has_tensor_semantics(op):
            return
        self.unit.ops.append(op)
        if not model.is_known or model.keeps_tensors(op):
            self.unit.has_unbufferizable_ops = True
        if op.regions:
            self.unit.region_ops.append(op)
        if len(op.results) > 1:
            self.unit.multi_result_ops.append(op)
        if scope is None:
            return
        for use in op.op_operands:
            if use.value.type.is_tensor:
                self._visit_operand(use, scope, model)
        for result in op.results:
            if result.type.is_tensor:
                self._compute_reaching_definitions(
                    self._get_or_create_tensor_info(result, scope, op, model), op
                )

    def _create_block_context(
        self,
        block: Block,
        parent: BlockContext | None,
        model: BufferizableOpInterface,
        cycle_info: CycleInfo | None,
    ) -> BlockContext:
        if not model.is_known and block.is_terminated():  # Nothing updates that terminator.
            self.unit.has_unbufferizable_ops = True
        flags = model.get_region_execution_flags(block.owner)
        if flags & PARALLEL and flags & NOT_REPETITIVE_IN_MLIR:
            if not self.state.apply_soundness_fix(
                WarningCode.REPEATED_BODY, sound=True, mlir=False
            ):
                flags &= ~PARALLEL
        if flags & PARALLEL:
            self.state.has_parallel_regions = True
        scope = BlockContext(block, parent, flags, cycle_info)
        for argument in block.arguments:
            if argument.type.is_tensor:
                self._get_or_create_tensor_info(argument, scope, scope.owner, model)
        return scope

    def _visit_block(self, scope: BlockContext) -> None:
        op = scope.block.first
        while op is not None:
            self.visit_operation(op, scope)
            op = op.next

    def _visit_cfg_region(
        self, region: Region, parent: BlockContext | None, model: BufferizableOpInterface
    ) -> None:
        """Visit the blocks of `region` in dominance order, but list its ops in text order."""
        self.unit.has_branches = True
        cycle_info, ops = CycleInfo(region), self.unit.ops
        ops_by_block: dict[Block, list[Operation]] = {}
        contexts = self._cfg_contexts = self._cfg_contexts or {}
        for block in cycle_info.blocks:
            contexts[block] = self._create_block_context(block, parent, model, cycle_info)
        for block in cycle_info.blocks:
            scope = contexts[block]
            self.unit.ops = ops_by_block[scope.block] = []
            self._visit_block(scope)
        for block in region.blocks:
            ops += ops_by_block[block]
        self.unit.ops = ops

    def _find_context(self, block: Block, scope: BlockContext) -> BlockContext:
        """Return the context of `block` as seen from `scope`, or `scope` if it has none."""
        current: BlockContext | None = scope
        while current is not None and current is not self.outermost_context:
            if current.block is block:
                return current
            current = current.parent
        return scope if self._cfg_contexts is None else self._cfg_contexts.get(block, scope)

    def _get_or_create_tensor_info(
        self, value: Value, scope: BlockContext, op: Operation, op_model: BufferizableOpInterface
    ) -> TensorInfo:
        """Return the info of `value`, which occurs in `scope` at `op`. `op` has `op_model`."""
        state = self.state
        tensor = state.tensor_infos.get(value)
        if tensor is None:
            scope = self._find_context(value.parent_block, scope)
            model = op_model if value.owner is op else state.get_model(value.owner)
            tensor = TensorInfo(value, scope, model, model.is_writable(value, state))
            if not tensor.is_writable and model.is_assumed_read_only(value, state):
                tensor.alias_set.has_known_constant = False
            state.tensor_infos[value] = tensor
            self.unit.tensors.append(tensor)
        return tensor

    def _visit_operand(
        self, use: OpOperand, scope: BlockContext, model: BufferizableOpInterface
    ) -> None:
        state = self.state
        access = OperandInfo(
            use,
            self._get_or_create_tensor_info(use.value, scope, use.owner, model),
            scope,
            model,
            len(state.operands_by_id),
        )
        state.operands_by_id.append(access)
        state.operand_infos[use] = access
        self.unit.operands.append(access)
        access.reads = is_read = model.bufferizes_to_memory_read(use, state)
        access.writes = is_written = model.bufferizes_to_memory_write(use, state)
        if model.must_bufferize_in_place(use) and not (
            (self.unit.may_copy_required_writes and _is_copyable_write(access))
            or (state.options.optimize and _is_unranked_write(access))
        ):
            self.unit.must_be_in_place.append(access)
        access.is_live_throughout_op = access.writes and model.is_live_throughout_op(use, state)
        for alias in model.get_aliasing_values(use, state):
            target = self._get_or_create_tensor_info(alias.value, scope, use.owner, model)
            edge = AliasEdge(access, target, alias.is_equivalent, alias.is_definite)
            access.edges = _append_edge(access.edges, edge)
            if target.model.is_known or model.is_known:
                is_only_edge = len(access.edges) == 1 and target.incoming_edges is NO_EDGES
                target.incoming_edges = (
                    access.edges if is_only_edge else _append_edge(target.incoming_edges, edge)
                )
            is_read = is_read or (target.is_read and not access.writes)
            is_written = is_written or target.is_written
        if is_written and not access.tensor.is_written:
            _mark_written(access.tensor)
        if is_read:
            _mark_read(access)
        elif access.is_live_throughout_op:
            access.tensor.alias_set.add_read(access)

    def _compute_reaching_definitions(self, tensor: TensorInfo, op: Operation) -> None:
        """Compute the definitions and the defining parallel region of `tensor`, a result of `op`.

        A result that `op` writes or allocates is its own definition. A view inherits the
        definitions of the operands that it aliases.
        """
        incoming = tensor.incoming_edges
        tensor.own_element_order = tensor.model.get_element_order(tensor.value, self.state)
        if tensor.own_element_order != ORDERED:
            self.unordered_views = self.unordered_views or []
            self.unordered_views.append(tensor)
        if not incoming:
            if tensor.model.has_undefined_contents(tensor.value):
                tensor.definitions, tensor.last_definition = (), -1
            elif (
                op.regions and WarningCode.SWITCH_ALIAS in self.state.soundness_fixes.disabled_codes
            ):
                self._inherit_yielded_definitions(tensor, op)
            return
        self.unit.aliasing_results.append(tensor)
        defines, last = False, -1
        for edge in incoming:
            source = edge.source_operand.tensor
            tensor.is_whole_buffer = (
                tensor.is_whole_buffer and source.is_whole_buffer and edge.is_equivalent
            )
            defines = defines or edge.source_operand.writes
            last = max(last, source.last_definition)
        if defines:
            return
        if last > op.start_index or (
            last < 0 and tensor.model.may_define_contents(tensor.value, self.state)
        ):
            for edge in incoming:
                _propagate_along_edge(edge, self.state)
            return
        first = incoming[0].source_operand.tensor
        tensor.definitions, tensor.last_definition = first.definitions, last
        tensor.defining_parallel_region, tensor.has_multiple_parallel_regions = (
            first.defining_parallel_region,
            first.has_multiple_parallel_regions,
        )
        for index in range(1, len(incoming)):
            source = incoming[index].source_operand.tensor
            tensor.definitions = _union_definitions(tensor.definitions, source.definitions)
            if (
                source.has_multiple_parallel_regions
                or source.defining_parallel_region is not first.defining_parallel_region
            ):
                tensor.has_multiple_parallel_regions = True

    def _inherit_yielded_definitions(self, tensor: TensorInfo, op: Operation) -> None:
        """Reproduce MLIR 22, which finds definitions through a switch `op` but no aliases."""
        if not (op.definition.has_any_trait(traits.EXCLUSIVE_REGIONS) and tensor.model.is_known):
            return
        yielded = [
            region.blocks[0].terminator.operands[tensor.value.index] for region in op.regions
        ]
        sources = [self.state.tensor_infos[value] for value in yielded]
        last_definition = max([source.last_definition for source in sources])
        if 0 <= last_definition <= op.start_index:
            tensor.definitions, tensor.last_definition = (), last_definition
            for source in sources:
                tensor.definitions = _union_definitions(tensor.definitions, source.definitions)


def _is_copyable_write(access: OperandInfo) -> bool:
    """Return whether `access` is a write for which a copy can be inserted before its op."""
    return (
        access.writes
        and access.use.value.type.kind == RANKED_TENSOR_KIND
        and not access.scope.owner.definition.has_any_trait(traits.RESTRICTED_BODY)
    )


def _is_unranked_write(access: OperandInfo) -> bool:
    """Return whether the write `access` must be in place only because its tensor is unranked."""
    return (
        access.writes
        and access.use.value.type.kind == UNRANKED_TENSOR_KIND
        and access.model.get_subset_insertion_operands(access.op) is None
    )


def _append_edge(edges: list[AliasEdge], edge: AliasEdge) -> list[AliasEdge]:
    """Return `edges` followed by `edge`. A list with fewer than two edges may be shared."""
    if len(edges) < 2:
        return [edges[0], edge] if edges else [edge]
    edges.append(edge)
    return edges


def _has_tensors(block: Block) -> bool:
    """Return whether `block` may contain tensors. Most blocks are scalar payloads, which do not."""
    for argument in block.arguments:
        if argument.type.is_tensor:
            return True
    if block.owner.definition.has_any_trait(SYMBOL_TABLE):
        return True
    op = block.first
    while op is not None:
        if op.regions or op.definition.has_any_trait(_SYMBOL_TRAITS) or has_tensor_semantics(op):
            return True
        op = op.next
    return False


def _mark_read(first: OperandInfo) -> None:
    """Mark `first` as read. If its tensor is a view, also mark the operands that it aliases."""
    worklist: list[OperandInfo] | None = None  # Needed only where a view has several sources.
    access: OperandInfo | None = first
    while access is not None:
        access.is_read = True
        tensor = access.tensor
        tensor.alias_set.add_read(access)
        access = None
        if not tensor.is_read:
            tensor.is_read = True
            for edge in tensor.incoming_edges:
                if not edge.source_operand.writes and not edge.source_operand.is_read:
                    if access is not None:
                        worklist = worklist or []
                        worklist.append(access)
                    access = edge.source_operand
                    access.is_read = True
        if access is None and worklist:
            access = worklist.pop()


def _mark_written(first: TensorInfo) -> None:
    """Mark `first` and every tensor that it transitively aliases as written."""
    worklist: list[TensorInfo] | None = None  # Needed only where a view has several sources.
    tensor: TensorInfo | None = first
    while tensor is not None:
        tensor.is_written = True
        incoming, tensor = tensor.incoming_edges, None
        for edge in incoming:
            if not edge.source_operand.tensor.is_written:
                if tensor is not None:
                    worklist = worklist or []
                    worklist.append(tensor)
                tensor = edge.source_operand.tensor
        if tensor is None and worklist:
            tensor = worklist.pop()


def _union_definitions(
    left: tuple[TensorInfo, ...], right: tuple[TensorInfo, ...]
) -> tuple[TensorInfo, ...]:
    """Return the union of `left` and `right`, without subsumed definitions if it is large."""
    merged = list(left) + [definition for definition in right if definition not in left]
    if len(merged) > _DEFINITION_PRUNING_THRESHOLD:
        merged = [
            late
            for late in merged
            if not any(_subsumes_definition(early, late) for early in merged)
        ]
    return tuple(merged)


def _subsumes_definition(early: TensorInfo, late: TensorInfo) -> bool:
    """Return whether every write that can clobber the definition `late` can clobber `early`."""
    first, second = early.value.defining_op, late.value.defining_op
    if first is not None and second is not None:
        return (
            compare_program_order(first, early.scope, second) == BEFORE
            and first.start_index < second.start_index
        )
    if first is not None or second is not None:
        return False
    if early.scope is late.scope:
        return early.value.index < late.value.index
    return early.position < late.position and early.scope.dominates(late.position)
