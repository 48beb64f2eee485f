"""Rewrites a concat that reassembles a tensor from its parts to insertions into that tensor."""

from typing import Final, final

from analysis.optimize.tensor.argument_origins import BorrowedTensorAnalysis
from analysis.optimize.tensor.update_chains import get_update_chain
from ir.analysis.linear_expressions import LinearExpr, LinearExprAnalysis, add_scaled
from ir.analysis.memory_spaces import selects_memory_space
from ir.analysis.region_branch import get_region_terminators
from ir.analysis.side_effects import is_backed_by_buffer
from ir.core import affine, traits
from ir.core.attributes import FALSE
from ir.core.builder import create_builder_before
from ir.core.operation import Operation, OpOperand, Value
from ir.core.slices import OpFoldResult, Slice
from ir.core.types import TensorType, are_compatible_shapes
from ir.dialects import bufferization, ml_program, tensor
from ir.dialects.common.functions import get_arg_or_result_attrs
from ir.transforms.size_arithmetic import create_affine_reduction, get_mixed_size

_MAX_BRANCH_OPERANDS: Final = 16


@final
class _Part:
    """An operand of a concat, and the `extraction` of the slice that it derives from, if any."""

    def __init__(self, use: OpOperand) -> None:
        self.value = use.value
        self.chain = get_update_chain(use)
        self.extraction: Operation | None = None
        self.is_updated = False
        chains = [self.chain]
        for chain in chains:
            start = chain[-1].value
            op = start.defining_op
            self.is_updated |= any(link.is_init for link in chain)
            if op is None or len(chains) > _MAX_BRANCH_OPERANDS:
                continue
            if op.definition is tensor.EXTRACT_SLICE and op.block is use.owner.block:
                self.extraction = op
            elif op.definition.has_any_trait(traits.EXCLUSIVE_REGIONS):
                chains += [
                    get_update_chain(terminator.op_operands[start.index])
                    for terminator in get_region_terminators(op)
                ]
        self.is_plain_view = len(chains) == 1 and not self.is_updated

    def get_extraction_from(self, base: Value) -> Operation | None:
        op = self.extraction
        return op if op is not None and op.op_operands[0].value is base else None

    def find_value_of_type(self, extracted: Value) -> Value | None:
        """Return this part, or a source of its last reshapes, if it has the type of `extracted`."""
        type = extracted.shaped_type
        for use in self.chain:
            if use.is_init:
                break
            if use.value.type is type and (use.value is self.value or type.is_static):
                return use.value
        return None


def replace_concats_with_insertions(ops: list[Operation]) -> int:
    """Rewrite each concat in `ops` that reassembles a tensor. Return how many were rewritten."""
    concats = [op for op in ops if op.definition is tensor.CONCAT]
    if not concats or any(selects_memory_space(op) for op in ops):
        return 0
    positions = {op: index for index, op in enumerate(ops)}
    linear_exprs, origins = LinearExprAnalysis(traces_all_sizes=True), BorrowedTensorAnalysis()
    return sum([_replace_concat(concat, positions, linear_exprs, origins) for concat in concats])


def _replace_concat(
    concat: Operation,
    positions: dict[Operation, int],
    linear_exprs: LinearExprAnalysis,
    origins: BorrowedTensorAnalysis,
) -> bool:
    parts = [_Part(use) for use in concat.op_operands]
    first = next((part.extraction for part in parts if part.extraction is not None), None)
    if first is None:
        return False
    base = first.op_operands[0].value
    if not _is_reassembly(concat, base, parts, linear_exprs):
        return False
    slices = [op for part in parts if (op := part.get_extraction_from(base)) is not None]
    has_new_part = len(slices) < len(parts)
    if has_new_part and is_backed_by_buffer(base):
        return False
    if not any(part.is_updated and part.get_extraction_from(base) for part in parts):
        # A pure copy must remain a separate buffer, and an argument must remain unwritten.
        if not has_new_part or origins.may_be_borrowed(base, []):
            return False
    # The steps on buffers remove the copy of a loaded global that is stored again.
    is_loaded = has_new_part and base.get_defining_op(ml_program.GLOBAL_LOAD) is not None
    if (_is_read_only(base) and not is_loaded) or not _is_consumed_by(base, slices, positions):
        return False
    _insert_parts(concat, base, parts)
    return True


def _insert_parts(concat: Operation, base: Value, parts: list[_Part]) -> None:
    """Replace `concat` with the insertions into `base` of those of `parts` that differ from it."""
    builder, axis, result = create_builder_before(concat), concat.get_int_attr("dim"), base
    rank = base.shaped_type.rank
    offsets: list[OpFoldResult] = [0] * rank
    for part in parts:
        extraction = part.get_extraction_from(base)
        source = None if extraction is None else part.find_value_of_type(extraction.result)
        if extraction is not None and (source is not None or part.is_plain_view):
            bounds = Slice.from_op(extraction)
        else:
            sizes = [get_mixed_size(builder, part.value, dim) for dim in range(rank)]
            bounds = Slice(offsets[:], sizes, [1] * rank)
        if extraction is None or not part.is_plain_view:
            operands = [source or part.value, result]
            result = bounds.create_op(builder, tensor.INSERT_SLICE, operands, [base.type]).result
        terms = [offsets[axis], bounds.sizes[axis]]
        offsets[axis] = create_affine_reduction(builder, affine.ADD, terms)
    if result.type is not concat.result.type:
        result = builder.create_value(tensor.CAST, [result], concat.result.type)
    result.name = concat.result.name
    concat.replace_with([result])


def _is_reassembly(
    concat: Operation, base: Value, parts: list[_Part], linear_exprs: LinearExprAnalysis
) -> bool:
    """Return whether `concat` has the shape of `base`, and returns each slice to its position."""
    type, result_type, axis = base.type, concat.result.type, concat.get_int_attr("dim")
    assert isinstance(type, TensorType) and isinstance(result_type, TensorType)
    if (
        not are_compatible_shapes(type, result_type)
        or type.element_type is not result_type.element_type
        or type.encoding is not result_type.encoding
    ):
        return False
    offset: LinearExpr = {}
    for part in parts:
        extraction = part.get_extraction_from(base)
        bounds = None if extraction is None else Slice.from_op(extraction)
        for dim in range(type.rank):
            size = linear_exprs.get_dim_expr(part.value, dim)
            if dim != axis and size != linear_exprs.get_dim_expr(base, dim):
                return False
            if bounds is not None and (
                linear_exprs.get_expr(bounds.offsets[dim]) != (offset if dim == axis else {})
                or linear_exprs.get_expr(bounds.strides[dim]) != {None: 1}
                or linear_exprs.get_expr(bounds.sizes[dim]) != size
            ):
                return False
        size = linear_exprs.get_dim_expr(part.value, axis)
        if not size:  # The verifier rejects an empty slice at the end of a dimension.
            return False
        offset = add_scaled(offset, size, 1)
    return offset == linear_exprs.get_dim_expr(base, axis)


def _is_consumed_by(base: Value, slices: list[Operation], positions: dict[Operation, int]) -> bool:
    """Return whether only `slices` need the buffer of `base`, from the first of them on."""
    if base.parent_block is not slices[0].block:
        return False
    start, known = min([positions[op] for op in slices]), set(slices)
    for use in base.uses:
        op = use.owner
        if op in known or op.definition.has_any_trait(traits.DIM_LIKE):
            continue
        # `move-reads` hoists a later read of an element.
        is_element_read = op.definition.has_any_trait(traits.INDEXED_ACCESS)
        if use.is_init or not (is_element_read or positions.get(op, start) < start):
            return False
    return True


def _is_read_only(value: Value) -> bool:
    owner = value.owner
    definition = owner.definition
    if definition.function is not None and value.block is owner.body:
        attrs = get_arg_or_result_attrs(owner, "arg_attrs", value.index)
        return attrs.get("bufferization.writable") is FALSE
    if definition is bufferization.TO_TENSOR:
        return "writable" not in owner.attrs
    return definition.has_any_trait(traits.CONSTANT_LIKE) or definition in (
        ml_program.GLOBAL_LOAD,
        ml_program.GLOBAL_LOAD_CONST,
    )
