"""`--eliminate-empty-tensors` and `--empty-tensor-to-alloc-tensor`."""

from typing import Final, final

from analysis.interface.context import PassContext
from analysis.interface.copy_causes import MiscompileWarning, create_operand_label
from analysis.interface.options import MLIR_DEFAULTS, BufferizationOptions
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import AliasEdge, OperandInfo, TensorInfo
from analysis.one_shot.model_registry import is_function_boundary
from analysis.one_shot.module_analysis import analyze_module
from analysis.one_shot.raw_conflicts import preserves_shape
from analysis.one_shot.state import OneShotAnalysisState
from analysis.passes.visible_destinations import ObservableDestinationAnalysis
from ir.analysis.backward_slice import get_backward_slice
from ir.analysis.must_execute import MustExecuteAnalysis
from ir.analysis.region_branch import is_region_branch
from ir.analysis.speculation import is_pure, is_refinement, is_slice_in_bounds, may_trap
from ir.core import traits, types
from ir.core.attributes import UNIT, Attributes
from ir.core.builder import Builder, create_builder_after_value, create_builder_before
from ir.core.diagnostics import IRError
from ir.core.dominance import DominanceInfo, block_contains, number_in_text_order, number_operations
from ir.core.numbering import OpNumbering
from ir.core.operation import Operation, OpOperand, Value, walk_post_order
from ir.core.slices import Slice, get_dynamic_values
from ir.core.types import Type
from ir.dialects import bufferization, tensor
from ir.transforms.canonicalize import apply_patterns_greedily
from ir.transforms.insertion_points import get_insertion_anchor
from ir.transforms.patterns import arith

# The warnings for replacements that MLIR's pass makes and this pass rejects as unsound.
WARNING_CODES: Final[tuple[WarningCode, ...]] = (
    WarningCode.DESTINATION_IN_PLACE,
    WarningCode.UNGUARDED_SLICE,
)


def convert_empty_to_alloc_tensor(context: PassContext) -> None:
    """Replace each `tensor.empty` with `alloc_tensor`. As in MLIR, also fold and erase dead ops."""
    apply_patterns_greedily(context.program.module, arith.PATTERNS)
    for op in walk_post_order(context.program.module):
        if op.definition is tensor.EMPTY:
            create_builder_before(op).create(
                bufferization.ALLOC_TENSOR, op.operands, []
            ).set_results(op.results)
            op.erase()


def eliminate_empty_tensors(
    context: PassContext, base: BufferizationOptions = MLIR_DEFAULTS
) -> bool:
    """Replace each empty tensor that reaches a subset insertion with the destination subset.

    The source is then computed in the destination, and the insertion needs no copy. Return
    False only if the IR is unchanged.
    """
    options = MLIR_DEFAULTS._replace(
        bufferize_function_boundaries=True,
        allow_return_allocs_from_loops=True,
        nested_modules=base.nested_modules,
    )
    state = analyze_module(context, options)
    module = context.program.module
    numbering = number_in_text_order(module, "empty tensor elimination")
    eliminator = _EmptyTensorEliminator(state, numbering)
    for op in walk_post_order(module):
        eliminator.eliminate_for_insertion(op)
    # A conflict on a write that must be in place is an error, so analyze again and undo the
    # replacements if they introduced one.
    units_with_forced_writes = [
        unit
        for unit in state.units
        if any(operand_info.writes for operand_info in unit.must_be_in_place)
    ]
    forced_edits = [
        edit
        for unit in units_with_forced_writes
        for op in unit.ops
        for edit in eliminator.replacements.get(op, [])
    ]
    if forced_edits:
        try:
            analyze_module(context, options)
        except IRError:
            for edit in reversed(forced_edits):
                edit.undo()
    return bool(eliminator.replacements)


@final
class _Replacement:
    """The record needed to undo the replacement of `empty` in `use`."""

    def __init__(
        self,
        use: OpOperand,
        empty: Value,
        insertion: Operation,
        attrs: Attributes,
        created: list[Operation],
    ) -> None:
        self.use = use
        self.empty = empty
        self.insertion = insertion
        self.attrs = attrs  # The original attributes of `insertion`.
        self.created = created  # In reverse order of creation.

    def undo(self) -> None:
        self.use.set(self.empty)
        self.insertion.attrs = self.attrs
        for op in self.created:
            op.erase()


@final
class _EmptyTensorUse:
    """A use of an empty tensor whose value becomes the source of an insertion."""

    def __init__(self, access: OperandInfo, size_checks: tuple[Operation, ...] | None) -> None:
        self.access = access
        # Ops whose execution proves that the empty tensor and the source have equal sizes, or None
        # if no ops prove it.
        self.size_checks = size_checks

    def follow_edge(self, edge: AliasEdge) -> _EmptyTensorUse:
        op, target, checks = edge.source_operand.op, edge.target.value.shaped_type, self.size_checks
        if checks is None:
            return _EmptyTensorUse(edge.source_operand, None)
        if is_refinement(edge.source_operand.use.value.shaped_type, target):
            return _EmptyTensorUse(edge.source_operand, (*checks, op))
        if target.is_static or _preserves_sizes(edge):
            return _EmptyTensorUse(edge.source_operand, checks)
        is_branch_result = op.definition.has_any_trait(traits.RETURN_LIKE) and is_region_branch(
            op.parent_block.owner
        )
        return _EmptyTensorUse(edge.source_operand, (*checks, op) if is_branch_result else None)


@final
class _EmptyTensorEliminator:
    def __init__(self, state: OneShotAnalysisState, numbering: OpNumbering) -> None:
        self._state = state
        self._dominance = DominanceInfo(numbering)
        self._execution = MustExecuteAnalysis(state.call_graph)
        self._destinations = ObservableDestinationAnalysis(state)
        self.replacements: dict[Operation, list[_Replacement]] = {}  # Keyed by insertion op.
        self._visited: set[TensorInfo] = set()  # Values that no empty tensor reaches.
        self._freed = {
            operand.tensor.alias_set
            for operand in state.operands_by_id
            if operand.op.definition is bufferization.DEALLOC_TENSOR
        }
        # Another function may free these.
        self._shared = {
            operand.tensor.alias_set
            for operand in (state.operands_by_id if self._freed else [])
            if is_function_boundary(operand.op.definition)
        }

    def eliminate_for_insertion(self, insertion: Operation) -> None:
        model = self._state.get_model(insertion)
        uses = model.get_subset_insertion_operands(insertion)
        source = None if uses is None else self._state.operand_infos.get(uses[0])
        if uses is None or source is None or not source.in_place:
            return
        dest, subset = uses[1].value, model.get_inserted_subset(insertion)
        for origin in _find_empty_tensor_uses(source, self._visited):
            if _is_compatible_destination(insertion, dest, origin.access.use.value):
                self._replace_empty_tensor_use(origin, source, dest, subset)

    def _replace_empty_tensor_use(
        self, origin: _EmptyTensorUse, source: OperandInfo, dest: Value, subset: Slice | None
    ) -> None:
        use, insertion = origin.access.use, source.op
        empty, user = use.value, get_insertion_anchor(use.owner)
        required_values = [dest] if subset is None else [dest, *subset.get_dynamic_operands()]
        builder = _find_valid_insertion_point(empty, required_values, user, self._dominance)
        moved = (
            []
            if builder is not None
            else _find_ops_to_hoist(required_values, user, self._dominance)
        )
        if moved is None:
            return
        size_checks = () if _has_sizes_of(empty, source.use.value, subset) else origin.size_checks
        guards = list(size_checks or ())
        is_in_bounds = (
            dest.shaped_type.is_static if subset is None else is_slice_in_bounds(subset, dest)
        )
        if not is_in_bounds or not source.use.value.shaped_type.is_static:
            guards.append(insertion)
        trapping = [op for op in moved if may_trap(op)]
        if size_checks is None or not self._must_execute_all(user, guards + trapping):
            self._emit_warning(WarningCode.UNGUARDED_SLICE, source)
            return
        is_clobbered = self._destinations.is_observable(insertion, dest) and not (
            self._must_execute_all(user, [insertion])
            and self._destinations.try_reserve(origin.access, source, dest)
        )
        if is_clobbered or source.tensor.alias_set in self._freed:
            self._emit_warning(WarningCode.DESTINATION_IN_PLACE, source)
            return
        if source.tensor.alias_set in self._shared:
            return
        if builder is None:
            _hoist_ops(moved, user)
            builder = create_builder_before(user)
        elif builder.insertion_point is not None and not self._must_execute_all(
            builder.insertion_point, guards
        ):
            if subset is not None or dest.type is not empty.type:
                self._emit_warning(WarningCode.UNGUARDED_SLICE, source)
            builder.set_insertion_point(user.parent_block, user)
        attrs = insertion.attrs
        use.set(_build_subset_extraction(builder, insertion, dest, subset, empty.type))
        edit = _Replacement(use, empty, insertion, attrs, _number_new_ops(builder))
        self.replacements.setdefault(insertion, []).append(edit)
        self._destinations.record_redirection(origin.access, dest)

    def _must_execute_all(self, start: Operation, targets: list[Operation]) -> bool:
        return all(self._execution.is_reached_from(start, target) for target in targets)

    def _emit_warning(self, code: WarningCode, source: OperandInfo) -> None:
        self._state.context.warnings.append(
            MiscompileWarning(code, create_operand_label("write", source.use))
        )


def _find_empty_tensor_uses(
    source: OperandInfo, searched: set[TensorInfo]
) -> list[_EmptyTensorUse]:
    """Return one use of each empty tensor in the reverse use-def chain of `source`.

    If there is none, add the visited values to `searched`, so that later queries skip them.
    """
    uses_by_value: dict[Value, _EmptyTensorUse] = {}
    seen: set[TensorInfo] = set()
    stack = [_EmptyTensorUse(source, ())]
    while stack:
        origin = stack.pop()
        value, current = origin.access.use.value, origin.access.tensor
        if value.get_defining_op(tensor.EMPTY) is not None:
            uses_by_value.setdefault(value, origin)
        elif current not in seen and current not in searched:
            seen.add(current)
            for edge in current.incoming_edges:
                if edge.is_equivalent and preserves_shape(edge.source_operand, current):
                    stack.append(origin.follow_edge(edge))
    if not uses_by_value:
        searched |= seen
    return list(uses_by_value.values())


def _preserves_sizes(edge: AliasEdge) -> bool:
    definition = edge.source_operand.op.definition
    may_reshape = definition is tensor.RESHAPE or definition.call is not None
    return edge.is_definite and not (may_reshape and edge.target.value.shaped_type.rank != 1)


def _has_sizes_of(empty: Value, source: Value, subset: Slice | None) -> bool:
    """Return whether `empty` has the type of `source` and the size operands of `subset`."""
    if subset is None or empty.type is not source.type:
        return False
    return empty.owner.operands == get_dynamic_values(subset.sizes)


def _is_compatible_destination(insertion: Operation, dest: Value, empty: Value) -> bool:
    """Return whether the subset of `dest` that `insertion` writes can have the type of `empty`."""
    if dest.type.is_buffer and "restrict" not in insertion.attrs:
        return False
    source = insertion.op_operands[0].value.shaped_type
    part = source if "static_sizes" in insertion.attrs else dest.shaped_type
    return part.element_type is empty.shaped_type.element_type and types.are_compatible_shapes(
        part, empty.shaped_type
    )


def _build_subset_extraction(
    builder: Builder, insertion: Operation, dest: Value, subset: Slice | None, type: Type
) -> Value:
    """Return the part of `dest` that `insertion` writes, as a tensor of `type`."""
    part = dest
    if subset is not None:
        source_type = insertion.op_operands[0].value.type
        part = subset.create_op(builder, tensor.EXTRACT_SLICE, [dest], [source_type]).result
    elif dest.type.is_buffer:
        insertion.set_attr("restrict", None)
        attrs: Attributes = {"restrict": UNIT, "writable": UNIT}
        whole = types.get_tensor_type(
            dest.shaped_type.get_shape_or_none(), dest.shaped_type.element_type
        )
        part = builder.create_value(bufferization.TO_TENSOR, [dest], whole, attrs)
    return part if part.type is type else builder.create_value(tensor.CAST, [part], type)


def _find_valid_insertion_point(
    empty: Value, required_values: list[Value], user: Operation, dominance: DominanceInfo
) -> Builder | None:
    """Return a builder at a point that `required_values` dominate and that dominates `user`."""
    for builder in [
        create_builder_before(empty.owner),
        *[create_builder_after_value(value) for value in required_values],
    ]:
        anchor = builder.insertion_point
        if anchor is None or not all(
            dominance.value_dominates(value, anchor) for value in required_values
        ):
            continue
        # Match MLIR, which treats a block argument as visible only inside its own block.
        if any(
            value.block and not block_contains(value.block, anchor) for value in required_values
        ):
            continue
        if anchor is user or user.is_nested_in(anchor) or dominance.dominates(anchor, user):
            builder.source_offset, builder.location = (
                empty.owner.source_offset,
                empty.owner.location,
            )
            return builder
    return None


def _find_ops_to_hoist(
    values: list[Value], user: Operation, dominance: DominanceInfo
) -> list[Operation] | None:
    """Return the ops after `user` that compute `values`, or None if one cannot be hoisted."""
    return get_backward_slice(
        values,
        lambda value: dominance.value_dominates(value, user),
        lambda op: op is not user and op.block is user.block and is_pure(op),
    )


def _hoist_ops(ops: list[Operation], user: Operation) -> None:
    """Move `ops` before `user`, in their original order, and renumber the affected ops."""
    moved = set(ops)
    skipped, current, start = [user], user.next, user.start_index
    hoisted: list[Operation] = []
    while current is not None and len(hoisted) < len(moved):
        (hoisted if current in moved else skipped).append(current)
        current = current.next
    for op in hoisted:
        op.move_before(user)
    for op in hoisted + skipped:
        if op.start_index < op.end_index:
            start = number_operations(op, start)
        else:
            op.start_index, op.end_index = start, start - 1


def _number_new_ops(builder: Builder) -> list[Operation]:
    """Give the ops that `builder` created empty position ranges, and return them in reverse.

    Empty ranges keep the positions of all other ops valid.
    """
    anchor = builder.insertion_point
    assert anchor is not None
    op, created = anchor.previous, list[Operation]()
    while op is not None and op.end_index == 0:
        op.start_index, op.end_index = anchor.start_index, anchor.start_index - 1
        created.append(op)
        op = op.previous
    return created
