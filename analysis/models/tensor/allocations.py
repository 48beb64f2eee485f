"""Models of the ops that allocate a new tensor.

Each is decomposed into `bufferization.alloc_tensor` and simpler tensor ops, which are bufferized
immediately if the dialect filter allows them.
"""

from itertools import product
from typing import final, override

from analysis.bufferize.pad_body import can_run_on_interior, guard_against_interior
from analysis.bufferize.rewriter import BufferizationRewriter
from analysis.bufferize.state import BufferizationState
from analysis.bufferize.tensor_copy_insertion import (
    create_alloc_tensor,
    get_alloc_tensor_attrs,
    reify_dynamic_sizes,
)
from analysis.interface import copy_causes
from analysis.interface.bufferizable_op_interface import (
    NOT_REPETITIVE_IN_MLIR,
    REPETITIVE,
    AllocationOpModel,
    has_tensor_semantics,
)
from analysis.interface.copy_causes import CopyCode
from analysis.interface.soundness_fixes import WarningCode
from analysis.models.bufferization import reify_explicit_size
from ir.core import affine
from ir.core.attributes import get_integer_attr
from ir.core.builder import Builder, add_body, create_builder_at_end
from ir.core.diagnostics import IRError
from ir.core.interning import Attribute
from ir.core.operation import Block, Operation, Value
from ir.core.slices import OpFoldResult, Slice, get_mixed_operands, get_static_values
from ir.core.types import DYNAMIC, INDEX, MemRefType, Type
from ir.dialects import arith, bufferization, linalg, memref, tensor
from ir.transforms.size_arithmetic import create_affine_reduction, get_mixed_size


def _create_affine_sum(builder: Builder, terms: list[OpFoldResult]) -> OpFoldResult:
    return create_affine_reduction(builder, affine.ADD, terms)


def _starts_past_end(offsets: list[OpFoldResult], shape: tuple[int, ...]) -> bool:
    """Return whether one of `offsets` is out of bounds for `shape`, which the verifier rejects."""
    for dim, offset in enumerate(offsets):
        if isinstance(offset, int) and shape[dim] != DYNAMIC and offset >= shape[dim]:
            return True
    return False


class AllocatingOpModel(AllocationOpModel):
    """The base class for ops that allocate their result and then initialize it."""

    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        """Create the ops that fill `allocation`, and return the replacement for the result."""
        raise NotImplementedError

    def get_memory_space(self, op: Operation, rewriter: BufferizationRewriter) -> Attribute | None:
        space = rewriter.state.get_default_memory_space(op.result.type, op)
        if space is not None and not rewriter.state.options.optimize:
            raise IRError("memory space not implemented yet", op.source_offset)
        return space

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        result, previous_op = op.result, op.previous
        allocation = create_alloc_tensor(
            rewriter,
            result,
            reify_dynamic_sizes(rewriter, result, rewriter.state),
            self.get_memory_space(op, rewriter),
        )
        allocation.name = result.name
        replacement = self.initialize_allocation(op, rewriter, allocation)
        created: list[Operation] = []
        current = op.previous
        while current is not None and current is not previous_op:
            created.append(current)
            current = current.previous
        replacement.owner.set_results([result])
        replacement.replace_all_uses_with(result)
        op.results = []
        rewriter.erase_op(op)
        for created_op in reversed(created):
            if created_op.block is not None and has_tensor_semantics(created_op):
                rewriter.bufferize_op(created_op)


class DynamicSizesOpModel(AllocatingOpModel):
    """An op whose "sizes" operands are the dynamic sizes of its result."""

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        return reify_explicit_size(builder, value, dim)


@final
class EmptyOpModel(DynamicSizesOpModel):
    @override
    def has_undefined_contents(self, value: Value) -> bool:
        return True

    @override
    def bufferize(self, op: Operation, rewriter: BufferizationRewriter) -> None:
        space = rewriter.state.get_default_memory_space(op.result.type, op) if op.has_uses else None
        rewriter.convert_op(op, bufferization.ALLOC_TENSOR, get_alloc_tensor_attrs(space))
        rewriter.bufferize_op(op)


@final
class FromElementsOpModel(AllocatingOpModel):
    @override
    def get_memory_space(self, op: Operation, rewriter: BufferizationRewriter) -> Attribute | None:
        return rewriter.state.get_default_memory_space(op.result.type, op)

    @override
    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        shape, buffer = allocation.shaped_type.shape, rewriter.get_buffer(allocation)
        index_constants = [
            arith.create_index_constant(rewriter, n)
            for n in range(max(shape, default=0) if op.op_operands else 0)
        ]
        for index, indices in enumerate(product(*[index_constants[:size] for size in shape])):
            rewriter.create(memref.STORE, [op.op_operands[index].value, buffer, *indices], [])
        return rewriter.create_to_tensor(buffer, allocation.type)


def _create_map_op(rewriter: BufferizationRewriter, allocation: Value) -> Block:
    """Create a `linalg.map` without inputs that writes `allocation`, and return its empty body."""
    op = rewriter.create(linalg.MAP, [allocation], [allocation.type], group_sizes=[0, 1])
    return add_body(op, [allocation.shaped_type.element_type])


def _move_body_into_map(op: Operation, rewriter: BufferizationRewriter, allocation: Value) -> Value:
    """Move the body of `op`, whose arguments are element indices, into a new `linalg.map`."""
    body, source_body = _create_map_op(rewriter, allocation), op.body
    builder = create_builder_at_end(body)
    for dim, argument in enumerate(source_body.arguments):
        argument.replace_all_uses_with(
            builder.create_value(linalg.INDEX, [], INDEX, {"dim": get_integer_attr(dim)})
        )
    for child in source_body.ops[:-1]:
        child.unlink()
        body.insert(child)
    builder.create_op(linalg.YIELD, source_body.terminator.op_operands[0].value)
    return body.owner.result


@final
class GenerateOpModel(DynamicSizesOpModel):
    @override
    def get_region_execution_flags(self, op: Operation) -> int:
        return REPETITIVE | NOT_REPETITIVE_IN_MLIR

    @override
    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        return _move_body_into_map(op, rewriter, allocation)


@final
class SplatOpModel(DynamicSizesOpModel):
    @override
    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        body = _create_map_op(rewriter, allocation)
        create_builder_at_end(body).create_op(linalg.YIELD, op.op_operands[0].value)
        return body.owner.result


@final
class PadOpModel(AllocatingOpModel):
    @override
    def get_region_execution_flags(self, op: Operation) -> int:
        return REPETITIVE | NOT_REPETITIVE_IN_MLIR

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        op = value.owner
        low, high = (
            get_mixed_operands(op, "low", "static_low"),
            get_mixed_operands(op, "high", "static_high"),
        )
        size = get_mixed_size(builder, op.op_operands[0].value, dim)
        return arith.create_index_constant(
            builder, _create_affine_sum(builder, [size, low[dim], high[dim]])
        )

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        return [op.op_operands[0].value]

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> MemRefType:
        source = source_types[0]
        assert isinstance(source, MemRefType)
        return state.get_identity_layout_type(value, source.memory_space)

    @override
    def get_memory_space(self, op: Operation, rewriter: BufferizationRewriter) -> Attribute | None:
        source = rewriter.state.get_buffer_type(op.op_operands[0].value)
        return self.get_buffer_type(op, op.result, [source], rewriter.state).memory_space

    @override
    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        source, rank = op.op_operands[0], allocation.shaped_type.rank
        for amount in op.get_int_array("static_low") + op.get_int_array("static_high"):
            if amount < 0 and amount != DYNAMIC:
                raise op.create_error(
                    f"has the negative padding {amount}; use `tensor.extract_slice`"
                )
        needs_guard = not can_run_on_interior(op)
        filled = _move_body_into_map(op, rewriter, allocation)
        if needs_guard:
            guard_against_interior(filled.owner, op)
            label = copy_causes.create_op_label("write", op)
            rewriter.state.context.warnings.append(
                copy_causes.MiscompileWarning(WarningCode.PAD_INTERIOR, label)
            )
        if _starts_past_end(
            get_mixed_operands(op, "low", "static_low"), allocation.shaped_type.shape
        ):
            return filled
        sizes = [get_mixed_size(rewriter, source.value, dim) for dim in range(rank)]
        interior = Slice(get_mixed_operands(op, "low", "static_low"), sizes, [1] * rank)
        insertion = interior.create_op(
            rewriter, tensor.INSERT_SLICE, [source.value, filled], [allocation.type]
        )
        rewriter.copy_causes[insertion] = copy_causes.create_operand_cause(CopyCode.PAD, source)
        return insertion.result


@final
class ConcatOpModel(AllocatingOpModel):
    """With `optimize`, a memory space that must be inferred is that of the first operand."""

    @override
    def get_buffer_type_dependencies(
        self, op: Operation, value: Value, state: BufferizationState
    ) -> list[Value]:
        infers_space = state.options.optimize and state.options.must_infer_memory_space
        return [op.op_operands[0].value] if infers_space else []

    @override
    def get_buffer_type(
        self, op: Operation, value: Value, source_types: list[Type], state: BufferizationState
    ) -> Type:
        if not source_types:
            return super().get_buffer_type(op, value, source_types, state)
        source = source_types[0]
        assert isinstance(source, MemRefType)
        return state.get_identity_layout_type(value, source.memory_space)

    @override
    def get_memory_space(self, op: Operation, rewriter: BufferizationRewriter) -> Attribute | None:
        if not self.get_buffer_type_dependencies(op, op.result, rewriter.state):
            return super().get_memory_space(op, rewriter)
        type = rewriter.state.get_buffer_type(op.op_operands[0].value)
        assert isinstance(type, MemRefType)
        return type.memory_space

    @override
    def reify_result_dim(self, builder: Builder, value: Value, dim: int) -> Value | None:
        op = value.owner
        if dim == op.get_int_attr("dim"):
            sizes = [get_mixed_size(builder, part, dim) for part in op.operands]
            return arith.create_index_constant(builder, _create_affine_sum(builder, sizes))
        static_operands = [part for part in op.operands if part.shaped_type.shape[dim] != DYNAMIC]
        return arith.create_index_constant(
            builder, get_mixed_size(builder, (static_operands or op.operands)[0], dim)
        )

    @override
    def initialize_allocation(
        self, op: Operation, rewriter: BufferizationRewriter, allocation: Value
    ) -> Value:
        axis, shape, target = (
            op.get_int_attr("dim"),
            allocation.shaped_type.shape,
            rewriter.get_buffer(allocation),
        )
        result_sizes: list[OpFoldResult] = [
            rewriter.create_dim(target, d) if n == DYNAMIC else n for d, n in enumerate(shape)
        ]
        offsets: list[OpFoldResult] = [0] * len(shape)
        for use in op.op_operands:
            source, sizes = rewriter.get_buffer(use.value), list(result_sizes)
            size = source.shaped_type.shape[axis]
            sizes[axis] = rewriter.create_dim(source, axis) if size == DYNAMIC else size
            if not _starts_past_end(offsets, shape):
                slice = Slice(offsets, sizes, [1] * len(shape))
                part = rewriter.create_subview(target, slice, get_static_values(sizes))
                rewriter.create_memcpy(
                    source, part, copy_causes.create_operand_cause(CopyCode.CONCAT, use)
                )
            if use is not op.op_operands[-1]:
                offsets[axis] = _create_affine_sum(rewriter, [offsets[axis], sizes[axis]])
        return rewriter.create_to_tensor(target, allocation.type)
