"""Recognizes the ops that copy data, in each of their forms.

A copy moves data to other memory, unchanged and in the same order. Element type conversions are not
copies. Transposes and broadcasts are copies only if they affect just unit dimensions.
"""

from typing import final

from analysis.report.costs.accesses import (
    get_accessed_operand,
    get_dimension_order,
    get_loaded_operand,
    get_stored_value,
    has_vector_elements,
    is_irregular,
    is_same_address,
    may_store,
    skip_ordered_ops,
)
from analysis.report.costs.cost_model import Cost, create_minimum
from analysis.report.costs.execution_counts import get_iteration_count, get_loop_dimensions
from analysis.report.costs.sizes import SizeAnalysis
from analysis.report.costs.subscripts import (
    TraversalOrder,
    find_enclosing_loop,
    get_access_order,
    get_map_order,
    get_payload_order,
    get_variable,
    varies_in,
)
from ir.analysis.identities import is_same_element, skip_identity_ops
from ir.core import traits
from ir.core.affine import AffineMap
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value
from ir.core.types import DYNAMIC, Type, VectorType
from ir.dialects import bufferization, linalg, linalg_relayout, memref
from ir.dialects.linalg_queries import get_elementwise_function


@final
class Copy:
    """One execution moves `size` bytes, described by `type`, from `source` to `target`."""

    def __init__(self, source: OpOperand, target: Value, type: Type, size: Cost) -> None:
        self.source = source
        self.target = target
        self.type = type
        self.size = size


def may_copy(definition: OpDefinition) -> bool:
    """Return whether `get_copies` can find a copy in an op of `definition`."""
    return (
        definition.copy is not None
        or definition.has_any_trait(traits.MOVES_DATA)
        or may_store(definition)
        or definition.get_counted_copies is not None
    )


def get_copies(op: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copies that `op` makes. `may_copy` must be true of its definition."""
    definition, uses = op.definition, op.op_operands
    if definition.copy is not None:
        target = definition.copy.get_target(op).value
        return [_create_whole_buffer_copy(definition.copy.get_source(op), target, sizes)]
    if definition.get_counted_copies is not None:
        pairs = definition.get_counted_copies(op)
        return [_create_partial_copy(pair[0], pair[1], sizes) for pair in pairs]
    if definition is bufferization.MATERIALIZE_IN_DESTINATION:
        return [_create_whole_buffer_copy(uses[0], uses[1].value, sizes)]
    if linalg.is_structured(op):
        return _get_structured_copies(op, sizes)
    if may_store(definition):
        return _get_stored_copies(op, sizes)
    if definition is bufferization.CLONE:
        return [_create_whole_buffer_copy(uses[0], op.result, sizes)]
    if definition is bufferization.ALLOC_TENSOR:
        return [
            _create_whole_buffer_copy(use, op.result, sizes)
            for use in op.get_group_operands(op.get_group_index("copy"))
        ]
    if definition is memref.REALLOC:
        return _get_realloc_copies(op, sizes)
    if definition is linalg.PACK or definition is linalg.UNPACK:
        return _get_relayout_copies(op, sizes)
    if definition is memref.DMA_START:
        source = uses[0].value.shaped_type
        target = uses[1 + source.rank].value
        count = sizes.get_length(uses[2 + source.rank + target.shaped_type.rank].value)
        return [
            Copy(
                uses[0],
                target,
                source.element_type,
                sizes.get_element_cost(source.element_type).multiply(count),
            )
        ]
    size = sizes.get_length(op.get_operand("size"))  # A copy between pointers.
    return [Copy(uses[1], uses[0].value, uses[0].value.type, size)]


def _create_partial_copy(source: OpOperand, target: Value, sizes: SizeAnalysis) -> Copy:
    """Return a copy of the smaller of `source` and `target`. One of them may be a handle."""
    if not (source.value.type.is_buffer and target.type.is_buffer):
        buffer = target if target.type.is_buffer else source.value
        return Copy(source, target, buffer.type, sizes.get_byte_size(buffer))
    source_size, target_size = sizes.get_byte_size(source.value), sizes.get_byte_size(target)
    size = (
        target_size if _get_size_order(target_size) < _get_size_order(source_size) else source_size
    )
    return Copy(source, target, target.type, size)


def _get_size_order(size: Cost) -> tuple[int, int]:
    return len(size.dynamic_factors), size.get_estimate()


def _create_whole_buffer_copy(source: OpOperand, target: Value, sizes: SizeAnalysis) -> Copy:
    return Copy(source, target, target.type, sizes.get_byte_size(source.value, target))


def _get_realloc_copies(op: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copy of the old contents, unless the buffer is known not to grow."""
    source = op.op_operands[0]
    old_size, new_size = sizes.get_byte_size(source.value), sizes.get_byte_size(op.result)
    if (
        not old_size.dynamic_factors
        and not new_size.dynamic_factors
        and new_size.coefficient <= old_size.coefficient
    ):
        return []
    if old_size.dynamic_factors and not new_size.dynamic_factors:
        text = f"min({old_size.format_formula()}, {new_size.coefficient})"
        old_size = create_minimum(text, [old_size, new_size])
    return [Copy(source, op.result, source.value.type, old_size)]


def _get_structured_copies(op: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return a copy for each output of the linalg `op` that receives an input unchanged."""
    if not op.regions:
        if op.definition is linalg.ELEMENTWISE or len(op.op_operands) > 2:
            return _get_selection_copies(op, sizes)
        if _is_rearranged(op):
            return []
        return _get_operand_copies(op.op_operands[0], op.op_operands[-1], sizes)
    copies: list[Copy] = []
    body = op.body
    yielded = body.terminator.op_operands
    for use in yielded:
        value = skip_identity_ops(use.value)
        target, producer = op.op_operands[use.index - len(yielded)], value.defining_op
        if value.block is body:
            copies += _get_operand_copies(op.op_operands[value.index], target, sizes)
        elif producer is not None and producer.block is body:
            source = get_loaded_operand(value)
            if source is not None and (order := get_payload_order(producer, op)):
                copies += _get_ordered_copies(source, order, target, sizes)
    return copies


def _get_selection_copies(op: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copy, if the elementwise `op` selects between an element and itself."""
    if len(op.op_operands) < 3 or not is_same_element(op.op_operands[-3], op.op_operands[-2]):
        return []
    if not linalg.is_selection(get_elementwise_function(op)):
        return []
    return _get_operand_copies(op.op_operands[-2], op.op_operands[-1], sizes)


def _is_rearranged(op: Operation) -> bool:
    """Return whether the shapes alone show that `op` transposes or broadcasts."""
    if op.definition is linalg.COPY:
        return False
    source = [size for size in op.op_operands[0].value.shaped_type.shape if size != 1]
    target = [size for size in op.op_operands[-1].value.shaped_type.shape if size != 1]
    return source != target and DYNAMIC not in source and DYNAMIC not in target


def _get_operand_copies(source: OpOperand, target: OpOperand, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copy, if any, of an op whose payload yields `source` into `target`."""
    type = source.value.type
    if source is target or not (type.is_buffer or type.is_tensor):
        return []
    if source.value.shaped_type.element_type is not target.value.shaped_type.element_type:
        return []
    source_map, shaped = linalg.get_indexing_map(source), target.value.shaped_type
    if source_map.is_identity and linalg.get_indexing_map(target).is_identity:
        if shaped.is_static and shaped.shape == source.value.shaped_type.shape:
            return [_create_whole_buffer_copy(source, target.value, sizes)]
    return _get_ordered_copies(source, get_map_order(source_map), target, sizes)


def _get_ordered_copies(
    source: OpOperand, source_order: TraversalOrder, target: OpOperand, sizes: SizeAnalysis
) -> list[Copy]:
    """Return the copy, if the loops traverse `source` and `target` in the same order."""
    op, type = target.owner, target.value.shaped_type
    target_map = linalg.get_indexing_map(target)
    for dim, loop in enumerate(target_map.result_dims):  # An early exit for broadcasts.
        if loop >= 0 and type.shape[dim] > 1 and loop not in source_order:
            return []
    unit_loops: set[object] = set()
    for loop, dimensions in enumerate(get_loop_dimensions(op)):
        if 1 in [value.shaped_type.shape[dim] for value, dim in dimensions]:
            unit_loops.add(loop)
        elif not uses_loop(target_map, loop):
            return []
    if _omit_loops(source_order, unit_loops) != _omit_loops(get_map_order(target_map), unit_loops):
        return []
    count = get_iteration_count(op, sizes)
    if count is None:
        return [Copy(source, target.value, type, sizes.get_byte_size(target.value))]
    return [
        Copy(source, target.value, type, sizes.get_element_cost(type.element_type).multiply(count))
    ]


def uses_loop(map: AffineMap, loop: int) -> bool:
    if -1 not in map.result_dims:
        return loop in map.result_dims
    return any(loop in expr.collect_positions() for expr in map.results)


def _omit_loops(order: TraversalOrder, loops: set[object]) -> TraversalOrder:
    return [entry for entry in order if get_variable(entry) not in loops]


def _get_relayout_copies(op: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copy of a `linalg.pack` or `linalg.unpack` that only reshapes its source."""
    is_pack = op.definition is linalg.PACK
    plain, packed = (
        op.op_operands[0 if is_pack else 1].value,
        op.op_operands[1 if is_pack else 0].value,
    )
    outer = [2 * dim for dim in linalg_relayout.get_outer_dims_perm(op, plain.shaped_type.rank)]
    inner = [2 * dim + 1 for dim in op.get_int_array("inner_dims_pos")]
    order = [
        key for key, size in zip(outer + inner, packed.shaped_type.shape, strict=True) if size != 1
    ]
    if order != sorted(order):
        return []
    return [
        Copy(op.op_operands[0], op.op_operands[1].value, plain.type, sizes.get_byte_size(plain))
    ]


def _get_stored_copies(store: Operation, sizes: SizeAnalysis) -> list[Copy]:
    """Return the copy, if `store` writes a loaded vector, or a loaded scalar in a copy loop."""
    stored = get_stored_value(store)
    if stored is None:
        return []
    loaded = skip_ordered_ops(stored)
    source, load = get_loaded_operand(loaded), loaded.defining_op
    if source is None or is_irregular(store) or is_irregular(source.owner):
        return []
    if not isinstance(stored.type, VectorType):
        if not _is_in_copy_loop(loaded, source, store):
            return []
    elif get_dimension_order(loaded.owner, loaded) != get_dimension_order(store, stored):
        return []
    is_unchanged = load is not None and loaded.type is stored.type and is_same_address(load, store)
    if is_unchanged:
        return []
    size = get_stored_size(store, sizes)
    return [Copy(source, get_accessed_operand(store).value, stored.type, size)]


def get_stored_size(store: Operation, sizes: SizeAnalysis) -> Cost:
    type = store.get_operand("value").type
    if isinstance(type, VectorType) and not has_vector_elements(store):
        return sizes.get_element_cost(type.element_type).multiply(sizes.get_lane_count(type))
    return sizes.get_element_cost(type)


def get_loaded_order(loaded: Value, source: OpOperand) -> TraversalOrder:
    """Return the traversal order of `source`, from which `loaded` is read."""
    if loaded.defining_op is None:
        return get_map_order(linalg.get_indexing_map(source))
    return get_access_order(source.owner)


def _is_in_copy_loop(loaded: Value, source: OpOperand, store: Operation) -> bool:
    """Return whether one loop reads `source` and runs `store`, in the same traversal order.

    Variables of outer loops at the start of the order of `source` select the slice that is copied.
    """
    block = store.parent_block
    while block is not loaded.parent_block:  # A branch around the store counts as taken.
        if not block.owner.definition.has_any_trait(traits.EXCLUSIVE_REGIONS):
            return False
        block = block.owner.parent_block
    written, read = get_access_order(store), get_loaded_order(loaded, source)
    if not written or written != read[-len(written) :]:
        return False
    loop = find_enclosing_loop(store)
    return not any(loop is None or varies_in(entry, loop) for entry in read[: -len(written)])
